"""The methods' account of the data sets and the corpora."""

from collections.abc import Iterator, Mapping, Sequence

from harness.analysis.groups import grouped
from harness.analysis.names import split_name
from harness.analysis.ranking import Board
from harness.core.records import Item
from harness.core.text import joined
from harness.data.corpus import named_corpora
from harness.data.manifests import Manifest, manifests
from harness.overlap.queries import EXACT, NORMALIZED, SIZES
from harness.overlap.runs import Overlap
from harness.report.methods.prose import Draft, listed, so_many
from harness.store.workspace import Workspace

_OWN = "nc-harness"
"""The citation of the data that ships with the harness, all of which is model-written."""
_PROPER_NAMES = {
    **{name: name.upper() for name in ("nci", "ncc", "cogs", "scan", "men", "c4")},
    "semeval2013": "SemEval-2013 Task 4",
    "two-word-test": "Two Word Test",
    "simlex999": "SimLex-999",
    "wordsim353": "WordSim-353",
    "wikitext-103": "WikiText-103",
}
_LANGUAGES = {"en": "English", "zh": "Chinese", "de": "German", "nl": "Dutch", "fr": "French", "es": "Spanish"}
_MATCHING = {EXACT: " Words were matched exactly.", NORMALIZED: " Case and punctuation were ignored."}


def source_of_examples(files: Mapping[str, str], draft: Draft) -> str:
    names = []
    for name, sha256 in files.items():
        manifest, split = draft.known_files.get(sha256, (None, ""))
        if manifest and manifest.name == "starter-probes":  # Each of its files holds every split of a task.
            manifest, split = manifests()["starter"], "train"
        names.append(_split_of(manifest.name, split, [manifest], draft) if manifest else f"the file {draft.name(name)}")
    return listed(names)


def _split_of(name: str, split: str, known: Sequence[Manifest], draft: Draft, cited_already: str = "") -> str:
    """`known` has the manifests of the files that were read."""
    citations, data = [manifest.citation for manifest in known], f"“{draft.name(name)}” data"
    if known and (proper := _PROPER_NAMES.get(known[0].name)):
        data = f"{proper} data" if name == known[0].name else f"{data} from {proper}"
    cited = draft.cite_source(each for each in citations if each not in (_OWN, cited_already))
    return f"the {draft.name(split_name(split))} split of the {'model-written ' * (_OWN in citations)}{data}{cited}"


def corpus_name(name: str, draft: Draft) -> str:
    stem, _, part = name.partition(":")
    if stem == "infini-gram":
        return f"the index “{draft.name(part)}” of infini-gram{draft.cite('liu2024')}"
    if stem not in named_corpora():
        return f"the corpus “{draft.name(name.removeprefix('datasets:'))}”"
    if (citation := named_corpora()[stem]["citation"]) == _OWN:
        return f"the model-written “{stem}” corpus"
    chosen = f"the part “{draft.name(part)}” of " if part else ""
    return chosen + _PROPER_NAMES.get(stem, stem) + draft.cite_source([citation])


def _title(board: Board, draft: Draft) -> str:
    title = draft.name(board.about.title)
    return title.removeprefix("The task ") if title.startswith("The task “") else f"“{title}”"


def task_name(board: Board, draft: Draft) -> str:
    """The task's title, with what tells its data from that of the other leaderboards."""
    data = draft.name(board.title).removeprefix(draft.name(board.about.title)).removeprefix(", ")
    return _title(board, draft) + (data and f" ({data})")


def data_sentences(store: Workspace, boards: Sequence[Board], draft: Draft) -> Iterator[str]:
    by_task = grouped(boards, lambda board: (_title(board, draft), board.about.citation))
    for (task, citation), own in by_task.items():
        sets = listed(_data_set(store, board, draft) for board in own)
        yield f"For the task {task}{draft.cite_source([citation])}, we used {sets}."
    yield from (draft.name(note) for board in boards for note in board.data_notes)


def _data_set(store: Workspace, board: Board, draft: Draft) -> str:
    rows, item_set = board.all_rows, board.run.item_set
    hashes = dict.fromkeys(value for row in rows for value in row.run.provenance.data.files.values())
    known = [draft.known_files[each][0] for each in hashes if each in draft.known_files]
    name = _split_of(board.run.provenance.data.name, item_set.split, known, draft, board.about.citation)
    whole = next((row for row in rows if not row.run.item_set.limit), None)
    items = [item for item, _ in whole.results[0].wanted] if whole else store.dataset_items(item_set.data_hash) or []
    size = so_many(len(items), "item", draft.name(board.about.items)) if items else ""
    if (references := sum(len(item.references) for item in items)) > len(items):
        size += f" with {references:,} references"
    facts = joined(", ", size, _language(board, items, draft))
    return f"{name}, which has {facts}" if size and draft.cited([name]) else name + (facts and f" ({facts})")


def _language(board: Board, items: Sequence[Item], draft: Draft) -> str:
    """English goes without saying. The harness's guess at another language is not given as a fact."""
    stated = [row.run for row in board.all_rows if "language" in row.run.item_set.task_settings]
    code = (stated[-1] if stated else board.run).provenance.data.language
    language = listed(_LANGUAGES.get(each) or f"the language “{draft.name(each)}”" for each in code.split("+"))
    is_sure = stated or code == "zh" or any(item.columns.get("language") for item in items)
    return "" if code == "en" else f"in {language}" if is_sure else f"automatically identified as {language}"


def overlap_sentences(overlap: Overlap, draft: Draft) -> Iterator[str]:
    scope = overlap.scope
    yield (
        f"For {so_many(len(overlap.runs), 'run')}, we counted how often the outputs' {SIZES[0]}- to {SIZES[-1]}-grams "
        f"occur in {corpus_name(scope.corpus, draft)}."
    )
    if not scope.shards:
        yield "The service counts sequences of Llama-2 tokens, not of words."
    else:
        size = f"{scope.bytes / 1e6:,.0f} MB" if scope.bytes >= 1e6 else "less than 1 MB"
        yield f"The count covered {so_many(scope.documents, 'document')} ({size} of text).{_MATCHING[scope.tokens]}"
    if scope.counted < scope.shards:
        yield (
            f"This is only {scope.counted:,} of the corpus's {scope.shards:,} shards"
            f"{', as others could not be read' if scope.failures else ''}, "
            "so each count is a lower bound for the whole corpus."
        )
    if overlap.tests:
        yield (
            "To test for parroting, we took the share of each distinct text's n-grams that the corpus has, among those "
            "with a noun of the compound. Each test used one size of n-gram, and was a t-test over compounds with no "
            f"correction. The comparisons were {listed(test.question for test in overlap.tests)}."
        )
    if overlap.tests and not overlap.is_exact:
        yield "These tests ignored case, and the punctuation around an n-gram."
