"""Try scorers and a judge on labelled paraphrases, and on the systems that cheat."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness.core.arguments import ModelChoice, as_name, public
from harness.core.display import Shown
from harness.core.errors import InputError, ModelUnavailableError, UnsupportedLanguageError
from harness.core.languages import TRANSLATED
from harness.core.money import Forecast
from harness.core.options import Options
from harness.core.plugins import load_task
from harness.core.records import ISOMORPHIC, JUDGE, Item, Outputs, derive_seed
from harness.core.stats import aggregate, exact_mean, make_score
from harness.core.text import match_key
from harness.judges import judging
from harness.judges.interface import CREDIT, Cases, Judge, Verdicts
from harness.judges.labels import Group, Labelled, LabelSet, load_labels
from harness.metrics.phrases import Phrase, nouns_of
from harness.metrics.registry import MetricChoice, listed
from harness.metrics.rouge_l import words
from harness.metrics.scorer import Scorer, prepare
from harness.models.budget import Budget, MaxCost
from harness.people.studies import unit_of
from harness.reading.verdicts import UNCLEAR
from harness.runs.result import Tokens
from harness.runs.session import Session
from harness.store.workspace import Workspace
from harness.tables.memory import Data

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
"""What each of the systems that cheat writes, by language."""
_NEGATED = {"en": "not a {}", "zh": "不是{}"}
_TOPIC_WORDS, _SHORTEST_TOPIC_WORD = 6, 5
_MOST_CHEATED = 200
_MOST_CHEATED_FOR_A_JUDGE = 30
"""The number of compounds on which the cheating systems are scored. A judge gets few, since its verdicts may cost."""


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


@dataclass(frozen=True)
class Correlation:
    value: float
    """Spearman's correlation with people's vote shares within a compound, as a mean over the compounds."""
    low: float
    high: float
    compounds: int
    undecided: int
    """The compounds whose paraphrases all got the same value. Each counts as 0, so that not deciding does not pay."""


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
    correlation: Correlation | None = None

    def to_json(self) -> dict[str, Any]:
        beside = {"signature": self.signature, "cheats": dict(self.cheats), "systems": dict(self.systems)}
        beside |= {"correlation": asdict(self.correlation)} if self.correlation else {}
        return {**asdict(self.separation), **beside, **self.counts}


@dataclass(frozen=True)
class Validation(Shown):
    labels: LabelSet
    scorers: Mapping[str, Validated]
    """By name. The last is the length baseline, by which shorter is better."""
    bought: Tokens
    warnings: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        rows = self.labels.decided
        about = {"name": self.labels.name, "note": self.labels.note, "left_out": dict(self.labels.left_out)}
        counts = {"unsure": len(self.labels.rows) - len(rows), "paraphrases": len(rows)}
        return {
            "labels": {**about, **counts, "rejected": sum(not row.acceptable for row in rows)},
            "scorers": {name: each.to_json() for name, each in self.scorers.items()},
            "bought": asdict(self.bought),
            "warnings": list(self.warnings),
        }


@public
def validate(
    *,
    metrics: Iterable[MetricChoice] | MetricChoice | None = None,
    judge: ModelChoice | None = None,
    labels: Data | None = None,
    study: str | None = None,
    data: Data | None = None,
    split: str | None = None,
    limit: int | None = None,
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
    others, named = judging.optional_judge(as_name(judge or ""), options or {}, base_url, session)
    settings, model_judge, are_defaults = Options(others), named.judge if named else None, metrics is None
    if metrics is None:
        metrics = () if model_judge else load_task("nci", Options()).metrics
    scorers, skipped = session.scorers(listed(metrics), settings, are_defaults=are_defaults)
    warnings = [f"{name} was skipped: {error}" for name, error in skipped.items()]
    settings.refuse_unknown()
    if not scorers and not model_judge:
        raise InputError("there is nothing to validate: give --metrics or --judge")
    found, groups = load_labels(labels, study, data, split, workspace, read, limit, needs_references=bool(scorers))
    trial = _Trial(found, groups, warnings, with_cheats=cheats)
    for loaded in scorers:
        trial.try_scorer(loaded.scorer)
    if model_judge:
        with Workspace(workspace, create=True) as store, judging.naming_the_judges_settings():
            trial.try_judge(model_judge, store, session.budget, concurrency)
    return trial.result()


class Point(NamedTuple):
    """What a scorer gave one labelled paraphrase. Merits are ranked, with higher as better, and scores are averaged."""

    row: Labelled
    merit: float
    score: float


@dataclass
class _Values:
    """What one score has given so far, over the groups."""

    signatures: dict[str, None] = field(default_factory=dict)
    points: list[Point] = field(default_factory=list)
    cheats: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    counts: Counter[str] = field(default_factory=Counter)


class _Trial:
    def __init__(self, labels: LabelSet, groups: Sequence[Group], warnings: list[str], *, with_cheats: bool) -> None:
        if not labels.rows:
            raise InputError(f"{labels.name}: no paraphrase has a label or a majority of votes yet")
        if len({row.acceptable for row in labels.decided}) < 2:
            raise InputError(f"{labels.name}: AUC needs both accepted and rejected paraphrases")
        self.labels, self.groups, self.with_cheats = labels, groups, with_cheats
        self._values: dict[str, _Values] = defaultdict(_Values)
        self._bought = Tokens()
        left_out = [f"{labels.name}: left out {cause}: {count:,}" for cause, count in labels.left_out.items()]
        self._warnings = [*warnings, *left_out]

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
        scores = {name: score for name, score in scorer.score_run(outputs).items() if not score.coverage_of}
        for name, score in scores.items():
            values, sign = self._values[name], -1 if score.lower_is_better else 1
            values.signatures[score.signature] = None
            for item, rows in group.labelled:
                for row, (value, _) in zip(rows, score.matches.get(item.id, ()), strict=False):
                    values.points.append(Point(row, sign * value, value))
            values.counts.update(score.counts)
        for system, written in self._cheats(group, _MOST_CHEATED, whole_split=True).items():
            cheated = scorer.score_run(applying) if (applying := _applying(scorer, written)) else {}
            for name in cheated.keys() & scores.keys():
                self._values[name].cheats[system] += cheated[name].per_item.values()

    def try_judge(self, judge: Judge, store: Workspace, budget: Budget, concurrency: int | None) -> None:
        cheats = [self._cheats(group, _MOST_CHEATED_FOR_A_JUDGE, whole_split=False) for group in self.groups]
        cases = [
            [Cases.of(outputs, group.dataset.language) for outputs in (group.outputs, [*chain(*written.values())])]
            for group, written in zip(self.groups, cheats, strict=True)
        ]
        budget.forecast = lambda: Forecast.total(judge.estimate(store, each).cost for each in chain(*cases))
        for group, written, (labelled, of_cheats) in zip(self.groups, cheats, cases, strict=True):
            verdicts = judge.verdicts(store, labelled, concurrency)
            judging.require_clear(verdicts, "the labelled paraphrases")
            cheated = judge.verdicts(store, of_cheats, concurrency)
            self._bought += verdicts.bought + cheated.bought
            self._note_verdicts(JUDGE, group, verdicts, written, cheated)
            for name, member in verdicts.members.items():
                self._note_verdicts(f"{JUDGE}:{name}", group, member, written, cheated.members[name])

    def _note_verdicts(
        self, name: str, group: Group, verdicts: Verdicts, cheats: Mapping[str, Outputs], cheated: Verdicts
    ) -> None:
        values = self._values[name]
        values.signatures[verdicts.signature] = None
        values.counts[UNCLEAR] += judging.judge_score(verdicts, group.outputs).counts[UNCLEAR]
        for item, rows in group.labelled:
            for row in rows:
                if (unit := unit_of(item, row.paraphrase).id) in verdicts.strengths:
                    values.points.append(Point(row, verdicts.strengths[unit], 100 * CREDIT[verdicts.answers[unit]]))
        for system, written in cheats.items():
            if credits := judging.credits_by_item(cheated, written):
                values.cheats[system] += [100 * exact_mean(each) for each in credits.values()]

    def _cheats(self, group: Group, most: int, *, whole_split: bool) -> dict[str, Outputs]:
        if not (self.with_cheats and group.has_all_references and group.dataset.language in TRANSLATED):
            return {}
        items = group.dataset.items if whole_split else [item for item, _ in group.labelled]
        drawn = sorted(items, key=lambda item: derive_seed("cheated", item.input))[:most]
        return _cheating_outputs(drawn, group.dataset.language)

    def _correlation(self, points: Sequence[Point]) -> Correlation | None:
        pairs: dict[str, list[Any]] = {row.compound: [] for row in self.labels.rows if row.share is not None}
        if not pairs:
            return None
        for row, merit, _ in points:
            pairs[row.compound].append((merit, row.share))
        within = {compound: aggregate(np.array(own), "spearman") if own else np.nan for compound, own in pairs.items()}
        mean = make_score({compound: 50 + 50 * np.nan_to_num(each) for compound, each in within.items()}, "|agg:mean")
        value, low, high = (figure / 50 - 1 for figure in (mean.value, mean.low, mean.high))
        return Correlation(value, low, high, len(within), int(np.isnan([*within.values()]).sum()))

    def result(self) -> Validation:
        scorers, warnings, total = {}, list(self._warnings), len(self.labels.decided)
        covered: dict[Labelled, Point] = {}
        for name, values in self._values.items():
            decided = [point for point in values.points if point.row.acceptable is not None]
            covered |= {row: Point(row, -len(row.paraphrase), len(row.paraphrase)) for row, _, _ in decided}
            if (left_out := total - len(decided)) and UNCLEAR not in values.counts:
                warnings.append(
                    f"{name} does not apply to {left_out:,} of the {total:,} labelled paraphrases. "
                    "If it needs references, name their data with --data"
                )
            if len({point.row.acceptable for point in decided}) < 2:
                warnings.append(f"{name} has no AUC, since the paraphrases that it applies to all have one label")
                continue
            cheats = {system: exact_mean(scores) for system, scores in values.cheats.items()}
            signature, counts = " ".join(values.signatures), {"left_out": left_out, **values.counts}
            scorers[name] = Validated(
                separation(decided), signature, cheats, counts, _by_system(values.points), self._correlation(decided)
            )
        if not scorers:
            raise InputError(f"nothing could be validated. {'. '.join(warnings)}")
        length = Validated(separation([*covered.values()]), "length|characters|lower-is-better", {}, {})
        scorers["length_baseline" if "length" in scorers else "length"] = length
        return Validation(self.labels, scorers, self._bought, warnings)


def separation(points: Sequence[Point]) -> Separation:
    """The points must have both accepted and rejected rows, and no other."""
    compounds = {str(at): match_key(point.row.compound) for at, point in enumerate(points)}
    pairs = {str(at): (point.merit, point.row.acceptable) for at, point in enumerate(points)}
    auc, count = make_score(pairs, "", "auc", clusters=compounds), len(set(compounds.values()))
    styles = sorted({point.row.style for point in points} - {""})
    by_style = {style: _means([point for point in points if point.row.style == style]) for style in styles}
    return Separation(auc.value, auc.low, auc.high, len(points), count, **_means(points), by_style=by_style)


def _means(points: Sequence[Point]) -> dict[str, float]:
    accepted = [point.score for point in points if point.row.acceptable]
    rejected = [point.score for point in points if not point.row.acceptable]
    return {side: exact_mean(scores) for side, scores in (("accepted", accepted), ("rejected", rejected)) if scores}


def _by_system(points: Sequence[Point]) -> dict[str, dict[str, float]]:
    labels, scores = defaultdict(list), defaultdict(list)
    for row, _, score in points:
        for system in row.systems:
            labels[system].append({True: 100, None: 50, False: 0}[row.acceptable])
            scores[system].append(score)
    return {name: {"labelled": exact_mean(labels[name]), "score": exact_mean(scores[name])} for name in labels}


def _applying(scorer: Scorer, outputs: Outputs) -> Outputs:
    return [(item, texts) for item, texts in outputs if scorer.applies_to(item)]


def _cheating_outputs(items: Sequence[Item], language: str) -> dict[str, Outputs]:
    """By system. They understand nothing or say nothing true, so a score that can be trusted gives them little.

    The last three copy from references, so they cover only the items that have some.
    """
    systems: dict[str, Outputs] = {}
    nouns = [dict(zip(("modifier", "head"), nouns_of(item), strict=True)) for item in items]
    for name, frames in _FRAMES.items():
        systems[name] = [(item, [frames[language].format(**own)]) for item, own in zip(items, nouns, strict=True)]
    known = sorted((item for item in items if item.references), key=lambda item: derive_seed("cheat", item.input))
    if len(known) > 1:
        others = zip(known, [*known[1:], known[0]], strict=True)
        systems["other_compound"] = [(item, [_reference(other).about(*nouns_of(item))]) for item, other in others]
    if known:
        systems["negation"] = [(item, [_NEGATED[language].format(_reference(item).text)]) for item in known]
    if known and language == "en":
        systems["topic_words"] = [(item, [_topic_words(item)]) for item in known]
    return systems


def _reference(item: Item) -> Phrase:
    return Phrase(item, min(item.references, key=lambda text: derive_seed("reference", text)))


def _topic_words(item: Item) -> str:
    """The nouns and the references' commonest long words, in alphabetical order."""
    found = (word for text in sorted(item.references) for word in words(Phrase(item, text).relation))
    common = Counter(word for word in found if len(word) >= _SHORTEST_TOPIC_WORD).most_common(_TOPIC_WORDS)
    return ", ".join(sorted({*nouns_of(item), *(word for word, _ in common)}))
