"""The methods' account of the data sets and the corpora."""

from collections.abc import Mapping, Sequence

from harness.analysis.groups import grouped
from harness.analysis.names import split_name
from harness.analysis.ranking import Board
from harness.data.corpus import named_corpora
from harness.overlap.queries import EXACT, NORMALIZED, SIZES
from harness.overlap.scan import Scope
from harness.report.methods.prose import Draft, listed, so_many
from harness.store.workspace import Workspace

_OWN = "nc-harness"
"""The citation of the data that ships with the harness, all of which is model-written."""
_PROPER_NAMES = {
    "nci": "NCI",
    "ncc": "NCC",
    "semeval2013": "SemEval-2013 Task 4",
    "two-word-test": "Two Word Test",
    "cogs": "COGS",
    "scan": "SCAN",
    "men": "MEN",
    "simlex999": "SimLex-999",
    "wordsim353": "WordSim-353",
    "c4": "C4",
    "wikitext-103": "WikiText-103",
}
_MATCHING = {EXACT: " Words were matched exactly.", NORMALIZED: " Case and punctuation were ignored."}


def source_of_examples(files: Mapping[str, str], draft: Draft) -> str:
    """The files that a prompt's examples came from."""
    names = []
    for name, sha256 in files.items():
        if sha256 not in draft.known_files:
            names.append(f"the file {draft.name(name)}")
            continue
        manifest, split = draft.known_files[sha256]
        if manifest.citation != _OWN:
            data = _PROPER_NAMES.get(manifest.name, f"“{manifest.name}”")
            cited = draft.cite_source([manifest.citation])
            names.append(f"the {split_name(split)} split of the {data} data{cited}")
        elif manifest.kind == "compounds":
            names.append(f"the {split_name(split)} split of the model-written “{manifest.name}” data")
        else:
            names.append("the training split of the model-written “starter” data")
    return listed(names)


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
    return _title(board, draft) + draft.name(board.title).removeprefix(draft.name(board.about.title))


def data_sentences(store: Workspace, boards: Sequence[Board], draft: Draft) -> list[str]:
    sentences = []
    by_task = grouped(boards, lambda board: (_title(board, draft), board.about.citation))
    for (task, citation), own in by_task.items():
        sets = listed(_data_set(store, board, draft, citation) for board in own)
        sentences.append(f"For the task {task}{draft.cite_source([citation])}, we used {sets}.")
    return sentences + list(dict.fromkeys(draft.name(note) for board in boards for note in board.data_notes))


def _data_set(store: Workspace, board: Board, draft: Draft, task_citation: str) -> str:
    rows, own_name = board.all_rows, board.run.provenance.data.name
    hashes = dict.fromkeys(value for row in rows for value in row.run.provenance.data.files.values())
    known = [draft.known_files[each][0] for each in hashes if each in draft.known_files]
    citations = [manifest.citation for manifest in known]
    cited = draft.cite_source(each for each in citations if each not in (_OWN, task_citation))
    kind = "model-written " if _OWN in citations else ""
    data = f"“{draft.name(own_name)}” data"
    if known and (proper := _PROPER_NAMES.get(known[0].name)):
        data = f"{proper} data" if own_name == known[0].name else f"{data} from {proper}"
    name = f"the {draft.name(split_name(board.run.item_set.split))} split of the {kind}{data}{cited}"
    data_hash = board.run.item_set.data_hash
    whole = next((row for row in rows if not row.run.item_set.limit), None)
    items = [item for item, _ in whole.results[0].wanted] if whole else store.dataset_items(data_hash)
    if not items:
        return name
    references = sum(len(item.references) for item in items)
    size = so_many(len(items), "item", draft.name(board.about.items))
    with_references = f" with {references:,} references" if references > len(items) else ""
    return f"{name}, which has {size}{with_references}" if cited else f"{name} ({size}{with_references})"


def overlap_sentences(scope: Scope, runs: int, draft: Draft) -> str:
    text = (
        f"For {so_many(runs, 'run')}, we counted how often the outputs' {SIZES[0]}- to {SIZES[-1]}-grams occur in "
        f"{corpus_name(scope.corpus, draft)}."
    )
    if not scope.shards:
        return f"{text} The service counts sequences of Llama-2 tokens, not of words."
    size = f"{scope.bytes / 1e6:,.0f} MB" if scope.bytes >= 1e6 else "less than 1 MB"
    text += f" The count covered {so_many(scope.documents, 'document')} ({size} of text)."
    if scope.counted < scope.shards:
        text += (
            f" This is only {scope.counted:,} of the corpus's {scope.shards:,} shards, "
            "so each count is a lower bound for the whole corpus."
        )
    return text + _MATCHING.get(scope.tokens, "")
