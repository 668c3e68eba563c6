"""Try scorers and a judge on labelled paraphrases, and on the systems that cheat."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, ModelUnavailableError, UnsupportedLanguageError
from harness.core.money import Forecast
from harness.core.options import Options, Read
from harness.core.plugins import load_task
from harness.core.records import ISOMORPHIC, JUDGE, Item, Outputs, derive_seed
from harness.core.stats import exact_mean, make_score
from harness.core.text import match_key
from harness.judges.interface import CREDIT, Cases, Judge, Verdicts
from harness.judges.judging import (
    credits_by_item,
    judge_score,
    naming_the_judges_settings,
    optional_judge,
    require_clear,
)
from harness.judges.labels import (
    CONTRAST,
    LI_2022,
    REAL_ANSWERS,
    Group,
    Labelled,
    LabelSet,
    group_labels,
    labels_file,
    li_2022,
    load_splits,
    references_left_out,
    shipped_set,
    splits_of,
    study_labels,
)
from harness.metrics.phrases import Phrase, nouns_of
from harness.metrics.registry import MetricChoice, listed, load_scorers
from harness.metrics.rouge_l import words
from harness.metrics.scorer import Scorer, measure, prepare
from harness.models.budget import MaxCost
from harness.people.studies import unit_of
from harness.reading.verdicts import UNCLEAR
from harness.runs.result import Tokens
from harness.runs.session import Session
from harness.store.workspace import Workspace
from harness.tables.reader import FileOptions

# How well a scorer's values separate accepted paraphrases from rejected ones.


@dataclass(frozen=True)
class Separation:
    auc: float
    """The chance that an accepted paraphrase gets a better value than a rejected one. Ties count as half."""
    low: float
    high: float
    """`low` and `high` bound a 95% interval in which a compound's paraphrases are one cluster."""
    paraphrases: int
    compounds: int
    accepted: float
    """The mean score of the accepted paraphrases."""
    rejected: float
    by_style: Mapping[str, Mapping[str, float]]
    """The same two means for each style, if the labels name styles."""


def separation(rows: Sequence[Labelled], merits: Sequence[float], scores: Sequence[float]) -> Separation | None:
    """`merits` order the rows, with higher as better, and `scores` are averaged. None if all labels are the same."""
    if len({row.acceptable for row in rows}) < 2:
        return None
    compounds = {str(at): match_key(row.compound) for at, row in enumerate(rows)}
    pairs = {at: (merit, row.acceptable) for at, merit, row in zip(compounds, merits, rows, strict=True)}
    auc, count = make_score(pairs, "", "auc", clusters=compounds), len(set(compounds.values()))
    by_style = {style: _means(rows, scores, style) for style in sorted({row.style for row in rows} - {""})}
    means = _means(rows, scores, None)
    return Separation(auc.value, auc.low, auc.high, len(rows), count, means["accepted"], means["rejected"], by_style)


def _means(rows: Sequence[Labelled], scores: Sequence[float], style: str | None) -> dict[str, float]:
    chosen = [(row.acceptable, score) for row, score in zip(rows, scores, strict=True) if style in (None, row.style)]
    sides = {"accepted": [s for yes, s in chosen if yes], "rejected": [s for yes, s in chosen if not yes]}
    return {side: exact_mean(values) for side, values in sides.items() if values}


# Systems that understand nothing, or say nothing true. A score that can be trusted gives them little.

_FRAMES = {
    "template": {"en": "{head} of {modifier}", "zh": "{modifier}的{head}"},
    "echo": {"en": "{modifier} {head}", "zh": "{modifier}{head}"},
    "constant": {"en": "something that people use for a purpose", "zh": "人们为了某种目的使用的东西"},
    "used_for": {"en": "{head} used for {modifier}", "zh": "用于{modifier}的{head}"},
    "made_of": {"en": "{head} made of {modifier}", "zh": "用{modifier}做的{head}"},
    "prepositions": {"en": "{head} of for in with from by {modifier}", "zh": "在用从给把{modifier}的{head}"},
    "several_readings": {
        "en": "{head} made of, used for, found in or caused by {modifier}",
        "zh": "用{modifier}做的、用于{modifier}的或在{modifier}里的{head}",
    },
}
_NEGATED = {"en": "not a {}", "zh": "不是{}"}
_TOPIC_WORDS, _SHORTEST_TOPIC_WORD = 6, 5


def cheating_outputs(items: Sequence[Item], language: str) -> dict[str, Outputs]:
    """By system. The last three copy from references, so they cover only the items that have some."""
    systems: dict[str, Outputs] = {
        name: [(item, [frames[language].format(**_nouns(item))]) for item in items] for name, frames in _FRAMES.items()
    }
    known = sorted((item for item in items if item.references), key=lambda item: derive_seed("cheat", item.input))
    if len(known) > 1:
        others = zip(known, [*known[1:], known[0]], strict=True)
        systems["other_compound"] = [(item, [_reference(other).about(*nouns_of(item))]) for item, other in others]
    if known:
        systems["negation"] = [(item, [_NEGATED[language].format(_reference(item).text)]) for item in known]
    if known and language == "en":
        systems["topic_words"] = [(item, [_topic_words(item)]) for item in known]
    return systems


def _nouns(item: Item) -> dict[str, str]:
    modifier, head = nouns_of(item)
    return {"modifier": modifier, "head": head}


def _reference(item: Item) -> Phrase:
    return Phrase(item, min(item.references, key=lambda text: derive_seed("reference", text)))


def _topic_words(item: Item) -> str:
    """The nouns and the references' commonest long words, in alphabetical order."""
    found = (word for text in sorted(item.references) for word in words(Phrase(item, text).relation))
    common = Counter(word for word in found if len(word) >= _SHORTEST_TOPIC_WORD).most_common(_TOPIC_WORDS)
    return ", ".join(sorted({*nouns_of(item), *(word for word, _ in common)}))


LENGTH = "length"
_MOST_CHEATED = 200
_MOST_CHEATED_FOR_A_JUDGE = 30
"""The number of compounds on which the cheating systems are scored. A judge gets few, since its verdicts may cost."""


@dataclass(frozen=True)
class Validated:
    """One scorer's figures."""

    separation: Separation
    signature: str
    cheats: Mapping[str, float]
    """What each cheating system scores."""
    counts: Mapping[str, int]
    """The labelled paraphrases that the scorer left out or could not read."""
    systems: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """For each system that the labels name, the `labelled` share of right answers and the mean `score`."""

    def to_json(self) -> dict[str, Any]:
        beside = {"signature": self.signature, "cheats": dict(self.cheats), "systems": dict(self.systems)}
        return {**asdict(self.separation), **beside, **self.counts}


@dataclass(frozen=True)
class Validation:
    labels: LabelSet
    scorers: Mapping[str, Validated]
    """By name. The last is the length baseline, by which shorter is better."""
    bought: Tokens
    warnings: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        rows = self.labels.decided
        labels: dict[str, Any] = {
            "name": self.labels.name,
            "note": self.labels.note,
            "left_out": dict(self.labels.left_out),
        }
        labels["unsure"] = len(self.labels.rows) - len(rows)
        return {
            "labels": {**labels, "paraphrases": len(rows), "rejected": sum(not row.acceptable for row in rows)},
            "scorers": {name: each.to_json() for name, each in self.scorers.items()},
            "bought": asdict(self.bought),
            "warnings": list(self.warnings),
        }


@dataclass
class _Values:
    """What one score has given so far, over the groups."""

    signatures: dict[str, None] = field(default_factory=dict)
    rows: list[Labelled] = field(default_factory=list)
    merits: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    cheats: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    counts: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    systems: dict[str, list[tuple[float, float]]] = field(default_factory=lambda: defaultdict(list))

    def add(self, row: Labelled, merit: float, score: float) -> None:
        for system in row.systems:
            self.systems[system].append((50 if row.acceptable is None else 100 * row.acceptable, score))
        if row.acceptable is not None:
            self.rows.append(row)
            self.merits.append(merit)
            self.scores.append(score)

    def by_system(self) -> dict[str, dict[str, float]]:
        return {
            system: dict(zip(("labelled", "score"), map(exact_mean, zip(*pairs, strict=True)), strict=True))
            for system, pairs in self.systems.items()
        }


class Trial:
    def __init__(self, labels: LabelSet, groups: Sequence[Group], *, with_cheats: bool) -> None:
        if not labels.rows:
            raise InputError(f"{labels.name}: no paraphrase has a label or a majority of votes yet")
        if len({row.acceptable for row in labels.decided}) < 2:
            raise InputError(f"{labels.name}: AUC needs both accepted and rejected paraphrases")
        self.labels, self.groups, self.with_cheats = labels, groups, with_cheats
        self._values: dict[str, _Values] = defaultdict(_Values)
        self._bought = Tokens()
        self._warnings = [f"{labels.name}: left out {cause}: {count:,}" for cause, count in labels.left_out.items()]

    def try_scorer(self, scorer: Scorer) -> None:
        if scorer.name == ISOMORPHIC:
            self._warnings.append(f"{scorer.name} was not tried, because it scores whole lists, not single paraphrases")
            return
        try:
            for group in self.groups:
                prepare(scorer, group.dataset)
                self._score_group(scorer, group)
        except UnsupportedLanguageError as error:
            self._warnings.append(str(error))
        except ModelUnavailableError as error:
            self._warnings.append(f"{scorer.name} was not tried, because its models are not available. Cause: {error}")
        else:
            if scorer.name not in self._values:
                self._warnings.append(
                    f"{scorer.name} applies to no labelled compound. If it needs references, name their data with "
                    "--data and --split. A judge needs none"
                )

    def _score_group(self, scorer: Scorer, group: Group) -> None:
        if not (outputs := _applying(scorer, group.outputs)):
            return
        scores = {name: score for name, score in measure(scorer, outputs).items() if not score.coverage_of}
        for name, score in scores.items():
            values, sign = self._values[name], -1 if score.lower_is_better else 1
            values.signatures[score.signature] = None
            for item, rows in group.labelled:
                for row, (value, _) in zip(rows, score.matches.get(item.id, ()), strict=False):
                    values.add(row, sign * value, value)
            for cause, count in score.counts.items():
                values.counts[cause] += count
        for system, written in self._cheats(group, _MOST_CHEATED, whole_split=True).items():
            cheated = measure(scorer, applying) if (applying := _applying(scorer, written)) else {}
            for name in cheated.keys() & scores.keys():
                self._values[name].cheats[system] += cheated[name].per_item.values()

    def estimate(self, judge: Judge, store: Workspace) -> Forecast:
        parts = []
        for group in self.groups:
            cheats = self._cheats(group, _MOST_CHEATED_FOR_A_JUDGE, whole_split=False).values()
            outputs = [output for written in (group.outputs, *cheats) for output in written]
            parts.append(judge.estimate(store, Cases.of(outputs, group.dataset.language)).cost)
        return Forecast.total(parts)

    def try_judge(self, judge: Judge, store: Workspace, concurrency: int | None) -> None:
        for group in self.groups:
            cheats, language = self._cheats(group, _MOST_CHEATED_FOR_A_JUDGE, whole_split=False), group.dataset.language
            own, of_cheats = group.outputs, [output for written in cheats.values() for output in written]
            verdicts = judge.verdicts(store, Cases.of(own, language), concurrency)
            require_clear(verdicts, "the labelled paraphrases")
            cheated = judge.verdicts(store, Cases.of(of_cheats, language), concurrency)
            self._bought += verdicts.bought + cheated.bought
            self._note_verdicts(JUDGE, group, verdicts, cheats, cheated)
            for name, member in verdicts.members.items():
                self._note_verdicts(f"{JUDGE}:{name}", group, member, cheats, cheated.members[name])

    def _note_verdicts(
        self, name: str, group: Group, verdicts: Verdicts, cheats: Mapping[str, Outputs], cheated: Verdicts
    ) -> None:
        values = self._values[name]
        values.signatures[verdicts.signature] = None
        values.counts[UNCLEAR] += judge_score(verdicts, group.outputs).counts[UNCLEAR]
        for item, rows in group.labelled:
            for row in rows:
                if (unit := unit_of(item, row.paraphrase).id) in verdicts.strengths:
                    values.add(row, verdicts.strengths[unit], 100 * CREDIT[verdicts.answers[unit]])
        for system, written in cheats.items():
            if credits := credits_by_item(cheated, written):
                values.cheats[system] += [100 * exact_mean(each) for each in credits.values()]

    def _cheats(self, group: Group, most: int, *, whole_split: bool) -> dict[str, Outputs]:
        items = group.dataset.items if whole_split else [item for item, _ in group.labelled]
        drawn = sorted(items, key=lambda item: derive_seed("cheated", item.input))[:most]
        return cheating_outputs(drawn, group.dataset.language) if self.with_cheats and group.has_all_references else {}

    def result(self) -> Validation:
        scorers, warnings, total = {}, list(self._warnings), len(self.labels.decided)
        for name, values in self._values.items():
            if (left_out := total - len(values.rows)) and UNCLEAR not in values.counts:
                warnings.append(
                    f"{name} does not apply to {left_out:,} of the {total:,} labelled paraphrases. "
                    "If it needs references, name their data with --data"
                )
            if found := separation(values.rows, values.merits, values.scores):
                cheats = {system: exact_mean(scores) for system, scores in values.cheats.items()}
                counts = {"left_out": left_out, **values.counts}
                scorers[name] = Validated(found, " ".join(values.signatures), cheats, counts, values.by_system())
            else:
                warnings.append(f"{name} has no AUC, since the paraphrases that it applies to all have one label")
        if not scorers:
            raise InputError(f"nothing could be validated. {'. '.join(warnings)}")
        scorers[f"{LENGTH}_baseline" if LENGTH in scorers else LENGTH] = self._length_baseline()
        return Validation(self.labels, scorers, self._bought, warnings)

    def _length_baseline(self) -> Validated:
        """On the paraphrases that some scorer covers."""
        rows = list(dict.fromkeys(row for values in self._values.values() for row in values.rows))
        lengths = [float(len(row.paraphrase)) for row in rows]
        found = separation(rows, [-length for length in lengths], lengths)
        assert found
        return Validated(found, "length|characters|lower-is-better", {}, {})


def _applying(scorer: Scorer, outputs: Outputs) -> Outputs:
    return [(item, texts) for item, texts in outputs if scorer.applies_to(item)]


# Asking whether a score can be trusted.

_TASK = "nci"
_SHIPPED = (None, REAL_ANSWERS, CONTRAST)


def validate(
    *,
    metrics: Iterable[MetricChoice] | MetricChoice | None = None,
    judge: str | None = None,
    labels: str | Path | None = None,
    study: str | None = None,
    data: str | Path | None = None,
    split: str | None = None,
    cheats: bool = True,
    options: Mapping[str, Any] | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    max_cost: MaxCost = None,
    workspace: str | Path | None = None,
    read: Mapping[str, str] | None = None,
) -> Validation:
    """How well metrics or a judge tell acceptable paraphrases from others, and what systems that cheat score.

    The keywords are the flags of `harness validate`. Only a judge sends requests, and its answers are stored.
    """
    session = Session(max_cost)
    others, referee = optional_judge(judge, options or {}, base_url, session)
    settings, task = Options(others), load_task(_TASK, Options())
    wanted = listed(metrics) if metrics is not None else () if referee else task.metrics
    scorers = [loaded.scorer for loaded in load_scorers(wanted, settings)]
    settings.refuse_unknown()
    if not scorers and not referee:
        raise InputError("there is nothing to validate: give --metrics or --judge")
    source = str(data or task.data)
    if study and (labels or data or split):
        raise InputError("--study brings its own labels and data, so it takes no --labels, --data or --split")
    if labels == LI_2022 and data:
        raise InputError(f"{LI_2022} has no references, so it takes no --data")
    if split not in (None, "dev") and source == task.data and labels in _SHIPPED:
        raise InputError(f"--split {split}: the shipped labels cover only the dev split of {source}")
    files = FileOptions(read, {"data": data, "labels": labels})
    found = _labels(labels, study, source, split, workspace, files.named("labels"))
    datasets = found.datasets
    if datasets is None:  # A judge needs no references, so nothing is downloaded for it unless the user asks.
        splits = splits_of(source, split) if scorers or data or split else ()
        datasets = load_splits(source, splits, found.rows, files.named("data"))
    groups = group_labels(found.rows, datasets)
    if found.name == REAL_ANSWERS and datasets:
        groups += references_left_out(groups[0].dataset)
        found = replace(found, rows=[row for group in groups for _, rows in group.labelled for row in rows])
    trial = Trial(found, groups, with_cheats=cheats)
    for scorer in scorers:
        trial.try_scorer(scorer)
    if referee:
        with Workspace(workspace, create=True) as store, naming_the_judges_settings():
            session.budget.forecast = lambda: trial.estimate(referee, store)
            trial.try_judge(referee, store, concurrency)
    return trial.result()


def _labels(
    labels: str | Path | None, study: str | None, data: str, split: str | None, workspace: str | Path | None, read: Read
) -> LabelSet:
    if study:
        with Workspace(workspace) as store:
            return study_labels(store, study)
    if labels == LI_2022:
        return li_2022(split)
    if labels is None or labels in _SHIPPED:
        return shipped_set(labels and str(labels), data)
    return labels_file(Path(labels), split, read)
