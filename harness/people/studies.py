"""Design a study: which outputs are judged or compared, or which compounds are paraphrased."""

import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from harness.core.errors import InputError, brief, listing
from harness.core.records import Item, Sample, derive_seed, digest
from harness.core.runs import Run, WrittenSpec
from harness.core.text import match_key, short, tidy
from harness.people.questions import (
    ACCEPTABILITY,
    PREFERENCE,
    WRITING,
    Question,
    read_known_answers,
    read_prose,
    shipped,
)
from harness.runs.pipeline import store_and_score
from harness.runs.result import Result
from harness.runs.session import Setup
from harness.runs.settings import Settings
from harness.store.studies import Drawn, Match, Study, Unit
from harness.store.votes import Ballots
from harness.store.workspace import Workspace
from harness.tables.reader import FileOptions
from harness.tables.rows import counted

LANGUAGES = ("en", "zh")


@dataclass(frozen=True)
class Design:
    compounds: int | None = None
    samples: int = 1
    votes: int = 3
    seed: int = 0
    checks: int = 0
    checks_file: Path | None = None
    question: Path | None = None
    name: str = ""
    read: Mapping[str, str] | None = None


def require_texts(result: Result, purpose: str) -> None:
    if not result.complete:
        raise InputError(f"run {result.id} ({result.run.name}) is incomplete; finish it first")
    if not result.outputs:
        raise InputError(f"run {result.id} ({result.run.name}) has no text to {purpose}")


def unit_of(item: Item, text: str) -> Unit:
    """Texts that look the same on a screen are one unit."""
    return Unit(item.input, tidy(text))


def judging_study(results: Sequence[Result], design: Design) -> Study:
    units, drawn = dict[str, Unit](), []
    for group in _by_data(results):
        for item, by_run in _samples(group, design):
            for run, samples in by_run.items():
                for sample in samples:
                    unit = unit_of(item, sample.text)
                    drawn.append(Drawn(run, item.id, sample.index, unit.id if unit.text else None))
                    units |= {unit.id: unit} if unit.text else {}
    if not units:
        raise InputError("every sampled output is empty, so there is nothing to judge")
    study = _study(ACCEPTABILITY, design, units.values(), _language(results))
    return replace(study, drawn=sorted(drawn, key=lambda d: (d.run, d.item, d.index)))


def preference_study(results: Sequence[Result], design: Design) -> Study:
    """Every two runs on the same data meet on every compound, once for each sample that is drawn."""
    units, matches = dict[str, Unit](), []
    for group in _by_data(results):
        if len(group) < 2:
            raise InputError(f"--prefer compares runs on the same data, and {group[0].run.name} has no such partner")
        for item, by_run in _samples(group, design):
            for one, other in combinations(by_run, 2):
                for first, second in zip(by_run[one], by_run[other], strict=False):
                    match, unit = _match(item, {one: tidy(first.text), other: tidy(second.text)}, design.seed)
                    matches.append(match)
                    units |= {unit.id: unit} if match.unit else {}
    if not units:
        raise InputError("the runs' sampled outputs are the same or empty, so there is nothing to compare")
    return replace(_study(PREFERENCE, design, units.values(), _language(results)), matches=matches)


def writing_study(settings: Settings, design: Design) -> Study:
    if design.checks or design.checks_file:
        raise InputError("check items need a known answer, which a writing study does not have")
    setup = Setup(replace(settings, metrics=()))
    paths = {"task": settings.task, "data": str(settings.data or setup.task.data)}
    source = {key: str(Path(value).resolve()) if Path(value).is_file() else value for key, value in paths.items()}
    units = [Unit(item.input) for item in _draw(setup.items, design)]
    source |= {"split": settings.split, "data_hash": setup.dataset.hash}
    return replace(_study(WRITING, design, units, setup.dataset.language), source=source)


def _by_data(results: Sequence[Result]) -> list[list[Result]]:
    groups = defaultdict(list)
    for result in {result.id: result for result in results}.values():
        require_texts(result, "judge")
        groups[result.run.item_set.data_hash].append(result)
    return [sorted(groups[data], key=lambda result: result.id) for data in sorted(groups)]


def _language(results: Sequence[Result]) -> str:
    return "zh" if all(result.run.provenance.data.language == "zh" for result in results) else "en"


def _samples(group: Sequence[Result], design: Design) -> Iterator[tuple[Item, dict[str, list[Sample]]]]:
    """The same compounds for every run, each with the same number of samples by run. Only people may have fewer."""
    answered = {result.id: {item.id: found for item, found in result.answered} for result in group}
    shared = [item for item, _ in group[0].outputs if all(item.id in each for each in answered.values())]
    for item in _draw(shared, design):
        by_run = {}
        for result in group:
            found, spec = answered[result.id][item.id], result.run.spec
            if (spec.samples if isinstance(spec, WrittenSpec) else len(found)) < design.samples:
                raise InputError(
                    f"--samples {design.samples}: {result.run.name} has only {len(found)} for {item.input!r}"
                )
            order = sorted(found, key=lambda sample: derive_seed("sample", design.seed, item.input, sample.index))
            by_run[result.id] = order[: design.samples]
        yield item, by_run


def _match(item: Item, text_of: dict[str, str], seed: int) -> tuple[Match, Unit]:
    """The sides follow from the texts alone, so a pair that several runs share is one unit."""
    a, b = sorted(
        text_of, key=lambda run: derive_seed("side", seed, item.input, text_of[run], *sorted(text_of.values()))
    )
    unit = Unit(item.input, text_of[a], other=text_of[b])
    if match_key(unit.text) == match_key(unit.other):
        return Match(item.id, a, b, None, "tie"), unit
    if not (unit.text and unit.other):
        return Match(item.id, a, b, None, "a" if unit.text else "b"), unit
    return Match(item.id, a, b, unit.id), unit


def _draw(items: Sequence[Item], design: Design) -> list[Item]:
    if (design.compounds or 0) > len(items):
        raise InputError(f"--compounds {design.compounds}: only {len(items)} are available")
    return sorted(items, key=lambda item: derive_seed("compound", design.seed, item.input))[: design.compounds]


def _shuffled(units: Iterable[Unit], seed: int) -> list[Unit]:
    return sorted(units, key=lambda unit: (derive_seed("order", seed, unit.id), unit.id))


def _study(question: Question, design: Design, items: Iterable[Unit], language: str) -> Study:
    path = design.question or shipped(f"{question.stem}.toml", language)
    try:
        fields = tomllib.loads(read_prose(path))
        guidelines = read_prose(path.parent / fields["guidelines"])
        wording, kind, spoken = str(fields["question"]), fields["kind"], fields.get("language", language)
    except (OSError, ValueError, KeyError, TypeError, InputError) as error:
        raise InputError(f"{path}: expected TOML with kind, question and guidelines: {brief(error)}") from error
    if kind != question.kind:
        raise InputError(f"{path}: its kind is {kind!r}, and this study needs {question.kind!r}")
    if spoken not in LANGUAGES:
        raise InputError(f"{path}: its language is {spoken!r}; choose from {', '.join(LANGUAGES)}")
    items = list(items)
    units = _shuffled([*items, *_checks(question, design, {unit.id for unit in items}, language)], design.seed)
    return Study(kind, wording, guidelines, design.votes, design.seed, units, name=design.name, language=spoken)


def _checks(question: Question, design: Design, taken: set[str], language: str) -> list[Unit]:
    if not design.checks and not design.checks_file:
        return []
    options = FileOptions(design.read, {"checks": design.checks_file}).named("checks")
    path = design.checks_file or shipped(question.checks_file, language)
    known = {each.unit.id: each.unit for each in read_known_answers(question, path, options)}
    checks = _shuffled([unit for unit in known.values() if unit.id not in taken], design.seed)
    if design.checks > len(checks):
        raise InputError(f"--checks {design.checks}: {path.name} has only {len(checks)}")
    return balanced(checks)[: design.checks or None]


def balanced(checks: Sequence[Unit]) -> list[Unit]:
    """Checks in an order whose every start has each answer about equally often, so that one fixed answer fails."""
    turn, so_far = {}, Counter[str]()
    for unit in checks:
        turn[unit.id] = so_far[unit.expected]
        so_far[unit.expected] += 1
    return sorted(checks, key=lambda unit: turn[unit.id])


# A writing study's paraphrases as a run, to be scored and judged like any model's.


def collect(store: Workspace, study: Study, name: str | None, metrics: str | None, read: Mapping[str, str]) -> Result:
    if not study.source:
        raise InputError(f"{study.name} collects verdicts, not paraphrases: see `harness annotate status`")
    task, data, split = (study.source[key] for key in ("task", "data", "split"))
    folder = store.db.folder
    setup = Setup(Settings(task=task, data=data, split=split, name=name, metrics=metrics, read=read, workspace=folder))
    if setup.dataset.hash != study.source["data_hash"]:
        raise InputError(
            f"{data} no longer gives the study's items. Put the earlier file back, "
            "or give the --read options that the study was made with"
        )
    texts, unfit = defaultdict[str, list[str]](list), list[str]()
    for vote in sorted(Ballots(store).counted(study.id), key=lambda vote: digest(vote.unit, vote.annotator)):
        unit = study.by_id[vote.unit]
        (texts[unit.input] if WRITING.accepts(vote.answer, unit) else unfit).append(vote.answer)
    if not texts:
        raise InputError(f"{study.name} has no paraphrases yet")
    items = [item for item in setup.items if item.input in texts]
    samples = [
        Sample(item.id, index, text, text, "ok") for item in items for index, text in enumerate(texts[item.input])
    ]
    texts_hash = digest([(sample.item, sample.text) for sample in samples])
    spec = WrittenSpec(setup.item_set(items), study.id, texts_hash, study.votes)
    warnings = (*setup.dataset.warnings, *_gaps(study, [len(texts.get(unit.input, ())) for unit in study.items]))
    if unfit:
        shown = listing((repr(short(text)) for text in unfit), 5)
        warnings += (f"left out {counted(len(unfit), 'answer')} with no paraphrase: {shown}",)
    run = Run(f"people:{study.name}", f"people:{study.id}", spec, setup.provenance(), warnings)
    store.want_no_more(run.id)  # Store format 1 kept a run with gaps as an incomplete one.
    return store_and_score(setup, run, [(item, len(texts[item.input])) for item in items], samples)


def _gaps(study: Study, written: list[int]) -> Iterator[str]:
    """`written` has the number of paraphrases of each compound."""
    if short := sum(0 < number < study.votes for number in written):
        yield f"fewer than {study.votes} paraphrases were written for {counted(short, 'compound')} of {len(written):,}"
    if none := written.count(0):
        yield f"left out {counted(none, 'compound')} of {len(written):,}, for which nothing was written"
