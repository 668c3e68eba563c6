"""Create a study from runs or from compounds, and make a run of the paraphrases that people wrote."""

import shutil
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from harness.core.arguments import public
from harness.core.errors import InputError, brief, listing, without_hidden
from harness.core.languages import TRANSLATED, unsupported
from harness.core.plugins import refuse_folder, source_of
from harness.core.progress import log
from harness.core.records import Item, Sample, derive_seed, digest
from harness.core.runs import GivenSpec, Run
from harness.core.text import counted, match_key, short, tidy
from harness.metrics.registry import MetricChoice
from harness.people import questions
from harness.people.annotators import Outcome
from harness.people.prolific import effort
from harness.people.questions import Question, read_prose, shipped
from harness.runs import conditions
from harness.runs.pipeline import store_and_score
from harness.runs.result import Result, require_texts
from harness.runs.session import Setup
from harness.runs.settings import Settings
from harness.runs.stored import NamedRuns, RunName
from harness.store.studies import Drawn, Match, Study, Terms, Unit
from harness.store.votes import Ballots, open_study
from harness.store.workspace import Workspace
from harness.tables.memory import Data, as_file
from harness.tables.reader import FileOptions


@dataclass(frozen=True)
class _Design:
    """The arguments of `create` that decide what a study of any kind holds."""

    compounds: int | None
    samples: int
    votes: int
    seed: int
    checks: int
    checks_file: Path | None
    question: Path | None
    read: Mapping[str, str] | None


@public
def create(
    runs: RunName | Iterable[RunName] = (),
    *,
    name: str = "",
    compounds: int | None = None,
    samples: int = 1,
    votes: int = 3,
    checks: int = 0,
    checks_file: Data | None = None,
    question: str | Path | None = None,
    write: bool = False,
    prefer: bool = False,
    new_panel: bool = False,
    quota: int | None = None,
    hourly_pay: float | None = None,
    task: str | Path = "ncc",
    data: Data | None = None,
    split: str = "test",
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    workspace: str | Path | None = None,
    read: Mapping[str, str] | None = None,
) -> Outcome:
    """Create a study in which people judge or compare the outputs of runs, or write their own paraphrases."""
    for key, value in {"compounds": compounds, "samples": samples, "votes": votes, "quota": quota}.items():
        if value is not None and value < 1:
            raise InputError(f"{key}={value}: must be at least 1")
    if min(checks, hourly_pay or 0) < 0:
        raise InputError("checks and hourly_pay must be at least 0")
    named = NamedRuns.of(runs, workspace)
    if bool(write) == bool(named.names) or (write and prefer):
        raise InputError("give the runs to judge, or --write to ask for paraphrases, but not both")
    if new_panel and not name:
        raise InputError("--new-panel needs a --name for the new study")
    known = None if checks_file is None else Path(as_file(checks_file, "checks"))
    sizes = compounds and int(compounds), int(samples), int(votes), int(seed), int(checks)
    design = _Design(*sizes, known, Path(question) if question else None, read)
    if write:
        settings = Settings.of(task, data=data, split=split, options=options, metrics=(), read=read)
        study = _writing_study(settings, design, named.folder)
    else:
        with Workspace(named.folder) as store:
            results = [Result.load(store, run) for run in named.find(store)]
        study = _preference_study(results, design) if prefer else _judging_study(results, design)
    with Workspace(named.folder, create=True) as store:
        study = Ballots(store).add_study(replace(study, name=name, terms=Terms(quota, hourly_pay)), new_panel=new_panel)
    warning = (
        f"this study exists as {study.name!r}, and keeps that name and its votes. "
        f"To put the same items to new people as {name!r}, add --new-panel"
    )
    return Outcome(
        study=study.id,
        name=study.name,
        kind=study.kind,
        units=len(study.items),
        samples=len(study.drawn),
        pairs=len(study.matches),
        checks=len(study.checks),
        votes_wanted=len(study.items) * study.votes,
        estimate=asdict(effort(study)),
        warnings=[] if name in ("", study.name) else [warning],
    )


def unit_of(item: Item, text: str = "") -> Unit:
    """Texts that look the same on a screen are one unit."""
    return Unit(item.input, tidy(text), context=item.context)


def _judging_study(results: Sequence[Result], design: _Design) -> Study:
    units, drawn = {}, []
    for item, by_run in _samples(_by_data(results), design):
        for run, samples in by_run.items():
            for sample in samples:
                unit = unit_of(item, sample.text)
                drawn.append(Drawn(run, item.id, sample.index, unit.id if unit.text else None))
                if unit.text:
                    units[unit.id] = unit
    if not units:
        raise InputError("every sampled output is empty, so there is nothing to judge")
    study = _study(questions.ACCEPTABILITY, design, units.values(), _language(results))
    return replace(study, drawn=sorted(drawn, key=lambda d: (d.run, d.item, d.index)))


def _preference_study(results: Sequence[Result], design: _Design) -> Study:
    """Every two runs on the same data meet on every compound, once for each sample that is drawn."""
    units, matches, groups = {}, [], _by_data(results)
    if alone := [group[0] for group in groups if len(group) < 2]:
        raise InputError(f"--prefer compares runs on the same data, and {alone[0].run.name} has no such partner")
    for item, by_run in _samples(groups, design):
        for one, other in combinations(by_run, 2):
            for first, second in zip(by_run[one], by_run[other], strict=False):
                match, unit = _match(item, {one: tidy(first.text), other: tidy(second.text)}, design.seed)
                matches.append(match)
                if match.unit:
                    units[unit.id] = unit
    if not units:
        raise InputError("the runs' sampled outputs are the same or empty, so there is nothing to compare")
    return replace(_study(questions.PREFERENCE, design, units.values(), _language(results)), matches=matches)


def _writing_study(settings: Settings, design: _Design, workspace: Path) -> Study:
    if design.checks or design.checks_file:
        raise InputError("check items need a known answer, which a writing study does not have")
    setup = Setup(settings)
    if others := sorted(settings.options.keys() - set(conditions.KEYS)):
        raise InputError(f"--set {others[0]}: a study takes only {' and '.join(conditions.KEYS)}")
    data = str(settings.data or setup.task.data)
    if without_hidden(data) != data:  # A table in memory must still be there when the paraphrases are collected.
        (folder := workspace / "tables" / setup.dataset.hash).mkdir(parents=True, exist_ok=True)
        data = str(shutil.copy(data, folder))
    data = str(Path(data).resolve()) if Path(data).is_file() else data
    task = source_of("task", settings.task)
    source = {"task": task, "data": data, "split": settings.split, "data_hash": setup.dataset.hash}
    source |= setup.conditions.settings
    units = [unit_of(item) for item in _draw(setup.items, design)]
    return replace(_study(questions.WRITING, design, units, setup.dataset.language), source=source)


def _by_data(results: Sequence[Result]) -> list[list[Result]]:
    groups = defaultdict(list)
    for result in {result.id: result for result in results}.values():
        require_texts(result, "judge")
        groups[result.run.item_set.data_hash].append(result)
    return [sorted(groups[data], key=lambda result: result.id) for data in sorted(groups)]


def _language(results: Sequence[Result]) -> str:
    return "+".join(sorted({result.language for result in results}))


def _samples(groups: Iterable[Sequence[Result]], design: _Design) -> Iterator[tuple[Item, dict[str, list[Sample]]]]:
    """The same compounds for every run of a group, each with as many samples by run. Only people may have fewer."""
    for group in groups:
        answered = {result.id: {item.id: found for item, found in result.answered} for result in group}
        shared = [item for item, _ in group[0].outputs if all(item.id in each for each in answered.values())]
        for item in _draw(shared, design):
            yield item, {result.id: _drawn(result.run, item, answered[result.id][item.id], design) for result in group}


def _drawn(run: Run, item: Item, found: Sequence[Sample], design: _Design) -> list[Sample]:
    if (int(run.spec.samples or 0) if run.spec.written_in else len(found)) < design.samples:
        raise InputError(f"--samples {design.samples}: {run.name} has only {len(found)} for {item.input!r}")
    order = sorted(found, key=lambda sample: derive_seed("sample", design.seed, item.input, sample.index))
    return order[: design.samples]


def _match(item: Item, text_of: dict[str, str], seed: int) -> tuple[Match, Unit]:
    """The sides follow from the texts alone, so a pair that several runs share is one unit."""
    a, b = sorted(
        text_of, key=lambda run: derive_seed("side", seed, item.input, text_of[run], *sorted(text_of.values()))
    )
    unit = Unit(item.input, text_of[a], other=text_of[b], context=item.context)
    if match_key(unit.text) == match_key(unit.other):
        return Match(item.id, a, b, None, "tie"), unit
    if not (unit.text and unit.other):
        return Match(item.id, a, b, None, "a" if unit.text else "b"), unit
    return Match(item.id, a, b, unit.id), unit


def _draw(items: Sequence[Item], design: _Design) -> list[Item]:
    """A compound is drawn with all its contexts."""
    by_compound = defaultdict(list)
    for item in sorted(items, key=lambda item: (derive_seed("compound", design.seed, item.original), item.context)):
        by_compound[match_key(item.original) if item.context else item.id].append(item)
    if (design.compounds or 0) > len(by_compound):
        raise InputError(f"--compounds {design.compounds}: only {len(by_compound)} are available")
    return [item for own in list(by_compound.values())[: design.compounds] for item in own]


def _shuffled(units: Iterable[Unit], seed: int) -> list[Unit]:
    return sorted(units, key=lambda unit: (derive_seed("order", seed, unit.id), unit.id))


def _study(question: Question, design: _Design, items: Iterable[Unit], language: str) -> Study:
    foreign = "" if language in TRANSLATED else language
    if foreign and not design.question:
        remedy = f"Give --question FILE, with a translation of annotation/{question.stem}.toml and its guidelines"
        raise unsupported("the question for people is English", language, remedy)
    if foreign and design.checks and not design.checks_file:
        raise unsupported("the attention checks are English", language, "Give your own with --checks-file FILE")
    path = design.question or shipped(f"{question.stem}.toml", language)
    try:
        fields = tomllib.loads(read_prose(path))
        guidelines = read_prose(path.parent / fields["guidelines"])
        wording, kind, spoken = str(fields["question"]), fields["kind"], fields.get("language", language)
    except (OSError, ValueError, KeyError, TypeError, InputError) as error:
        raise InputError(f"{path}: expected TOML with kind, question and guidelines: {brief(error)}") from error
    if kind != question.kind:
        raise InputError(f"{path}: its kind is {kind!r}, and this study needs {question.kind!r}")
    if spoken not in TRANSLATED:
        raise InputError(f"{path}: its language, which is that of the buttons, is {spoken!r}; choose from en, zh")
    items = list(items)
    if any(unit.context for unit in items) and not design.question:
        guidelines += f"\n\n{read_prose(shipped('context.md', language))}"
    units = _shuffled([*items, *_checks(question, design, items, language)], design.seed)
    return Study(kind, wording, guidelines, design.votes, design.seed, units, language=spoken, data_language=foreign)


def _checks(question: Question, design: _Design, items: list[Unit], language: str) -> list[Unit]:
    if not design.checks and not design.checks_file:
        return []
    options = FileOptions(design.read, {"checks": design.checks_file}).named("checks")
    path = design.checks_file or shipped(question.checks_file, language)
    known = [unit for unit, _ in questions.read_known_answers(question, path, options)]
    if not design.checks_file and not any(unit.context for unit in items):  # A check must look like the items.
        known = [replace(unit, context="") for unit in known]
    taken = {unit.id for unit in items}
    checks = _shuffled({unit.id: unit for unit in known if unit.id not in taken}.values(), design.seed)
    if design.checks > len(checks):
        raise InputError(f"--checks {design.checks}: {path.name} has only {len(checks)}")
    return questions.balanced(checks)[: design.checks or None]


@public
def collect(
    study: str | None = None,
    *,
    name: str | None = None,
    metrics: Iterable[MetricChoice] | MetricChoice | None = None,
    workspace: str | Path | None = None,
    read: Mapping[str, str] | None = None,
) -> Result:
    """The paraphrases that people wrote in a study, as a run that is scored and judged like any model's."""
    with open_study(workspace, study) as (ballots, found):
        if not found.source:
            raise InputError(f"{found.name} collects verdicts, not paraphrases: see `harness annotate status`")
        source: dict[str, Any] = {key: found.source[key] for key in ("task", "data", "split")}
        source["options"] = {key: found.source[key] for key in conditions.KEYS if key in found.source}
        refuse_folder(source["task"])
        setup = Setup(Settings(**source, name=name, metrics=metrics, read=read, workspace=workspace))
        result = _written_run(ballots, found, setup)
        if sum(run.name == result.run.name for run in ballots.store.runs()) > 1:
            log.warning("an earlier run is also called %r, so name this one by its id, %s", result.run.name, result.id)
    return result


def _written_run(ballots: Ballots, study: Study, setup: Setup) -> Result:
    if setup.dataset.hash != study.source["data_hash"]:
        raise InputError(
            f"{study.source['data']} no longer gives the study's items. Put the earlier file back, "
            "or give the --read options that the study was made with"
        )
    texts, unfit = defaultdict[str, list[str]](list), list[str]()
    votes = [vote for each in ballots.count(study).counted.values() for vote in each]
    for vote in sorted(votes, key=lambda vote: digest(vote.unit, vote.annotator)):
        unit = study.by_id[vote.unit]
        (texts[unit.id] if questions.WRITING.accepts(vote.answer, unit) else unfit).append(vote.answer)
    if not texts:
        raise InputError(f"{study.name} has no paraphrases yet")
    outputs = [(item, texts[key]) for item in setup.items if (key := unit_of(item).id) in texts]
    items = [item for item, _ in outputs]
    samples = [Sample(item.id, index, text, text, "ok") for item, own in outputs for index, text in enumerate(own)]
    texts_hash = digest([(sample.item, sample.text) for sample in samples])
    spec = GivenSpec(setup.item_set(items), {"provider": "people", "study": study.id}, texts_hash, study.votes)
    warnings = (*setup.dataset.warnings, *_gaps(study, texts, unfit))
    run = Run(f"people:{study.name}", f"people:{study.id}", spec, setup.provenance(), warnings)
    ballots.store.want_no_more(run.id)  # Store format 1 kept a run with gaps as an incomplete one.
    return store_and_score(setup, run, [(item, len(own)) for item, own in outputs], samples)


def _gaps(study: Study, texts: Mapping[str, list[str]], unfit: Sequence[str]) -> Iterator[str]:
    written = [len(texts.get(unit.id, ())) for unit in study.items]
    if few := sum(0 < number < study.votes for number in written):
        yield f"fewer than {study.votes} paraphrases were written for {counted(few, 'compound')} of {len(written):,}"
    if none := written.count(0):
        yield f"left out {counted(none, 'compound')} of {len(written):,}, for which nothing was written"
    if unfit:
        shown = listing((repr(short(text)) for text in unfit), 5)
        yield f"left out {counted(len(unfit), 'answer')} with no paraphrase: {shown}"
