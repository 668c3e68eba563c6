"""Labelled paraphrases: from a shipped set, a published set, a user's file or a study's votes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.core.errors import InputError
from harness.core.options import Options, Read
from harness.core.plugins import load_task
from harness.core.records import CONTEXT, Dataset, Item, Outputs, derive_seed
from harness.core.text import match_key, tidy
from harness.data.compounds import compound_item, load_compounds
from harness.data.manifests import manifests
from harness.metrics.phrases import Phrase
from harness.people.questions import ACCEPTABILITY
from harness.people.tally import Tally
from harness.store.votes import open_study
from harness.tables.memory import Data, as_file
from harness.tables.pairs import short_text
from harness.tables.reader import FileOptions, read_table

REAL_ANSWERS, CONTRAST, LI_2022, VOTES = "real-answers", "contrast", "li2022", "relation-votes"
_DATA = "nci"
_COLUMNS = ("compound", "paraphrase", "acceptable")
_LI_REJECTIONS = ("?", "exclude")
_LI_HALVES = ("dev", "test")
_SHIPPED = (None, REAL_ANSWERS, CONTRAST)
PEOPLE = "people's references"
_TURNS = 3
"""The number of each compound's references that are left out in turn."""


@dataclass(frozen=True)
class Labelled:
    compound: str
    paraphrase: str
    acceptable: bool | None
    """None if the label is "unsure", which has no part in the AUC and counts as half in a system's share."""
    style: str = ""
    systems: tuple[str, ...] = ()
    """The systems that gave this paraphrase, each as often as it did."""
    share: float | None = None
    """Where people chose among a compound's paraphrases, the share who chose this one."""
    context: str = ""


@dataclass(frozen=True)
class LabelSet:
    name: str
    note: str
    """Who gave the labels."""
    rows: Sequence[Labelled]
    left_out: Mapping[str, int] = field(default_factory=dict)
    """The rows that have no part, by cause."""
    datasets: Sequence[Dataset] | None = None
    """Where the compounds' references are, if the labels bring their own data or have none."""

    @property
    def decided(self) -> list[Labelled]:
        return [row for row in self.rows if row.acceptable is not None]


@dataclass(frozen=True)
class Group:
    """The labelled compounds of one data set, so that a scorer sees their references as it does in a run."""

    dataset: Dataset
    labelled: Sequence[tuple[Item, Sequence[Labelled]]]
    has_all_references: bool = True

    @property
    def outputs(self) -> Outputs:
        return [(item, [row.paraphrase for row in rows]) for item, rows in self.labelled]


def load_labels(
    labels: Data | None,
    study: str | None,
    data: Data | None,
    split: str | None,
    workspace: str | Path | None,
    read: Mapping[str, str] | None,
    limit: int | None,
    *,
    needs_references: bool,
) -> tuple[LabelSet, list[Group]]:
    """What the flags of `validate` name. A judge needs no references, so none are downloaded for it unasked."""
    labels = labels if isinstance(labels, Path | None) else as_file(labels, "labels")
    data = None if data is None else as_file(data, "data")
    source = data or _DATA
    if study and (labels or data or split):
        raise InputError("--study brings its own labels and data, so it takes no --labels, --data or --split")
    if labels in (LI_2022, VOTES) and data:
        raise InputError(f"{labels} has no references, so it takes no --data")
    if split not in (None, "dev") and source == _DATA and labels in _SHIPPED:
        raise InputError(f"--split {split}: the shipped labels cover only the dev split of {source}")
    files = FileOptions(read, {"data": data, "labels": labels})
    if study:
        found = _study_labels(study, workspace)
    elif labels == LI_2022:
        found = li_2022(split)
    elif labels == VOTES:
        found = _relation_votes(split or "test")
    elif labels is None or labels in _SHIPPED:
        found = _shipped_set(labels and str(labels), source)
    else:
        found = _labels_file(Path(labels), split, files.named("labels"))
    if limit is not None:
        if limit < 2:
            raise InputError(f"--limit {limit}: must be at least 2")
        drawn = {*sorted({match_key(row.compound) for row in found.rows}, key=derive_seed)[:limit]}
        found = replace(found, rows=[row for row in found.rows if match_key(row.compound) in drawn])
    datasets = found.datasets
    if datasets is None and (needs_references or data or split):
        datasets = _splits_with(found.rows, source, split, files.named("data"))
    groups = _groups(found.rows, datasets or ())
    if found.name == REAL_ANSWERS and datasets:
        labelled = tuple(item for item, _ in groups[0].labelled)
        groups += _references_left_out(replace(groups[0].dataset, items=labelled) if limit else groups[0].dataset)
        found = replace(found, rows=[row for group in groups for _, rows in group.labelled for row in rows])
    return found, groups


def _shipped_set(name: str | None, data: str) -> LabelSet:
    """Without a name, it is the real answers if there are any for this data, and else the contrast set."""
    name = name or (REAL_ANSWERS if data in manifests()[REAL_ANSWERS].files else CONTRAST)
    manifest = manifests()[name]
    if data not in manifest.files:
        raise InputError(f"the set {name} covers {', '.join(manifest.files)}. For {data}, give --labels FILE")
    return replace(_labels_file(manifest.fetch(data)), name=name, note=manifest.note)


def _labels_file(path: Path, half: str | None = None, read: Read = None) -> LabelSet:
    """A paraphrase that has several rows takes the label that most of them give. `half` is for Li's own file."""
    if not path.exists():
        raise InputError(f"--labels {path}: no such file, and not {REAL_ANSWERS}, {CONTRAST}, {LI_2022} or {VOTES}")
    if manifests()[LI_2022].has_file(path):
        return li_2022(half, path)
    table = read_table(path, _COLUMNS, read=read)
    columns = [table.input_column(_COLUMNS[0]), *map(table.column, _COLUMNS[1:])]
    votes, left_out = [], Counter[str]()
    for row in table.rows:
        compound, paraphrase, label = (short_text(row, name) for name in columns)
        if not compound:
            raise InputError(f"{row.where}: the compound is missing")
        if not (paraphrase and label):
            left_out["without a label" if paraphrase else "without a paraphrase"] += 1
            continue
        acceptable = None if match_key(label) == "unsure" else ACCEPTABILITY.typed_answer(label, row.where) == "yes"
        system = tidy(row.text("system"))
        style, context = match_key(row.text("style")), tidy(row.text(CONTEXT))
        votes.append(Labelled(compound, paraphrase, acceptable, style, (system,), context=context))
    rows = []
    for same in _by_paraphrase(votes):
        labels = Counter(each.acceptable for each in same)
        if labels[True] != labels[False] or labels[None] == len(same):
            systems = tuple(system for each in same for system in each.systems if system)
            acceptable = None if labels[None] == len(same) else labels[True] > labels[False]
            rows.append(replace(same[0], acceptable=acceptable, systems=systems))
            left_out["as a repeat of another row"] += len(same) - max(1, len(systems))
        else:
            left_out["with tied labels"] += len(same)
    table.report(len(rows))
    return LabelSet(path.name, "", rows, +left_out)


def li_2022(half: str | None, path: Path | None = None) -> LabelSet:
    """Three people named each definition's relation. It is rejected if most of them wrote "?" or "EXCLUDE".

    The compounds alternate between dev and test in alphabetical order. The local judge was designed on dev.
    """
    if half not in (None, *_LI_HALVES):
        raise InputError(f"--split {half}: {LI_2022} has the halves {' and '.join(_LI_HALVES)}")
    manifest = manifests()[LI_2022]
    table = read_table(path or manifest.fetch("all"), ["compound"])
    votes = [
        Labelled(
            short_text(row, "compound"),
            short_text(row, "generated_answer"),
            match_key(row.text(by)) not in _LI_REJECTIONS,
        )
        for row in table.rows
        for by in table.matching(r"annotator_#\d")
    ]
    compounds = sorted({each.compound for each in votes}, key=str.casefold)
    chosen = compounds[_LI_HALVES.index(half) :: 2] if half else compounds
    rows = [
        replace(same[0], acceptable=2 * sum(bool(each.acceptable) for each in same) >= len(same))
        for same in _by_paraphrase(each for each in votes if each.compound in chosen)
    ]
    note = f"People's labels, from {manifest.citation}. Reading their marks as rejections is our choice."
    return LabelSet(f"{LI_2022} ({half})" if half else LI_2022, note, rows, datasets=())


def _relation_votes(split: str) -> LabelSet:
    """Every relation of every compound in the task novel-relations."""
    task, rows = load_task("novel-relations", Options()), []
    for item in task.load(VOTES, split).items:
        votes, options = item.meta["votes"], task.choices(item)
        shares = {option: votes.get(option, 0) / sum(votes.values()) for option in options}
        rows += [Labelled(item.input, text, share > 1 / len(options), share=share) for text, share in shares.items()]
    note = (
        f"People's votes, from {manifests()[VOTES].citation}. A relation counts as accepted if more of them chose it "
        "than would by chance, which is our choice."
    )
    return LabelSet(VOTES, note, rows, datasets=())


def _study_labels(name: str, workspace: str | Path | None) -> LabelSet:
    """People's majority on each output. Check items and excluded annotators have no part."""
    with open_study(workspace, name) as (ballots, study):
        if not study.drawn:
            raise InputError(f"study {study.name} does not ask if paraphrases are acceptable, so it has no verdicts")
        store, datasets = ballots.store, {}
        tally, rows, left_out = Tally(store, study), [], Counter[str]()
        for run in map(store.find_run, tally.runs):
            items = store.dataset_items(run.item_set.data_hash) or [item for item, _ in store.items(run.id)]
            datasets[run.item_set.data_hash] = run.dataset(items)
    for unit in study.items:
        if (verdict := tally.majority(unit.id)) in (0, 1):
            rows.append(Labelled(unit.input, unit.text, verdict == 1, context=unit.context))
        else:
            left_out["without votes" if verdict is None else "with tied votes"] += 1
    return LabelSet(f"study {study.name}", "The majority of the study's votes.", rows, left_out, [*datasets.values()])


def _by_paraphrase(votes: Iterable[Labelled]) -> list[list[Labelled]]:
    grouped = defaultdict(list)
    for vote in votes:
        grouped[match_key(vote.compound), match_key(vote.context), vote.paraphrase].append(vote)
    return list(grouped.values())


def _splits_with(rows: Sequence[Labelled], data: str, split: str | None, read: Read) -> list[Dataset]:
    """Reading stops as soon as every compound has been found. Test comes first, for one that stands in two splits."""
    manifest = manifests().get(data)
    splits = list(reversed([*manifest.files])) if manifest and not split else [split or "test"]
    missing, datasets = {match_key(row.compound) for row in rows}, []
    for name in splits:
        if missing:
            datasets.append(load_compounds(data, name, read=read))
            missing -= {match_key(item.input) for item in datasets[-1].items}
    return datasets


def _groups(rows: Sequence[Labelled], datasets: Sequence[Dataset]) -> list[Group]:
    """The compounds that no data set has form a last group, without references."""
    by_compound = defaultdict(list)
    for row in rows:
        by_compound[match_key(row.compound), match_key(row.context)].append(row)
    groups = []
    for dataset in datasets:
        keyed = ((item, (match_key(item.input), match_key(item.context))) for item in dataset.items)
        if found := [(item, by_compound.pop(key)) for item, key in keyed if key in by_compound]:
            groups.append(Group(dataset, found))
    if unknown := [(compound_item(same[0].compound, context=same[0].context), same) for same in by_compound.values()]:
        groups.append(Group(Dataset("labels", "all", tuple(item for item, _ in unknown)), unknown))
    return groups


def _references_left_out(dataset: Dataset) -> list[Group]:
    """People's own references as right answers, with a group for each turn.

    Each is scored against the other references, without those that differ from it only in articles or number.
    """
    groups = []
    for turn in range(_TURNS):
        labelled = []
        for item in dataset.items:
            skeletons = {text: Phrase(item, text).skeleton for text in sorted(item.references)}
            distinct = sorted({own: text for text, own in skeletons.items()}.values(), key=derive_seed)
            if len(distinct) > max(turn, 1):
                others = tuple(text for text in item.references if skeletons[text] != skeletons[distinct[turn]])
                row = Labelled(item.input, distinct[turn], acceptable=True, systems=(PEOPLE,))
                labelled.append((replace(item, references=others, frequencies=()), [row]))
        groups.append(Group(replace(dataset, items=tuple(item for item, _ in labelled)), labelled, False))
    return groups
