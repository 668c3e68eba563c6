"""The scorer that a name in --metrics stands for, and what a reader is told of a stored score."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from harness.core.errors import InputError
from harness.core.fingerprints import Fingerprint, is_installed
from harness.core.interfaces import Metric, Task
from harness.core.options import Options
from harness.core.plugins import find_plugin, installed, source_of
from harness.core.records import HUMAN, ISOMORPHIC, JUDGE, MEANING, NONISOMORPHIC, AboutScore, Dataset, Score
from harness.core.text import capitalised
from harness.metrics.scorer import MetricScorer, Scorer, prepare

_BUILT_IN = {
    MEANING: "meaning.Meaning",
    "meteor": "meteor.Meteor",
    "rouge_l": "rouge_l.RougeL",
    "bertscore": "bertscore.BertScore",
    "exact_match": "exact.ExactMatch",
    "accuracy": "exact.Accuracy",
    "macro_f1": "exact.MacroF1",
    ISOMORPHIC: "semeval.Isomorphic",
    NONISOMORPHIC: "semeval.NonIsomorphic",
}
_COMES_WITH = {"entailment": MEANING, "specificity": MEANING}
_EVALUATE = "evaluate:"
_WORDS = {"spearman": "Spearman", "f1": "F1", "cv": "(cross-validated)"}

MetricChoice = str | Path | Scorer | Metric | type[Scorer] | type[Metric]
"""A name or a path as --metrics takes it, an object in Python, or a class that a task brings."""


class LoadedScorer:
    """One entry of --metrics. Runs share it, and it keeps a scorer for each kind of data that needs its own."""

    def __init__(self, choice: MetricChoice, options: Options) -> None:
        self._choice, self._options = choice, options
        self._by_scope: dict[str, Scorer] = {}
        self.scorer = _scorer_of(choice, options)
        """It has the name and the kind of them all."""
        self.source = self.scorer.name if isinstance(choice, type) else None
        """What --metrics takes to load it again. None for an object that was given in Python."""
        is_live = isinstance(choice, type) and not choice.__module__.startswith("harness_plugin")
        self._code = (
            [f"code:{Fingerprint(choice).value[:8]}"] if is_live and not is_installed(choice.__module__) else []
        )
        """A notebook's class may be edited and keep its signature, so its scores also bear a hash of its code."""
        if isinstance(choice, str):
            self.source = choice if choice.startswith(_EVALUATE) else source_of("metric", choice)

    def prepared_for(self, dataset: Dataset) -> Scorer:
        """A Metric knows only the data's language, and meaning can be prepared again. A plugin's Scorer may not."""
        is_by_language = isinstance(self.scorer, MetricScorer) or self.scorer.name == MEANING
        if (scope := dataset.language if is_by_language else dataset.hash) not in self._by_scope:
            self._by_scope[scope] = _scorer_of(self._choice, self._options) if self._by_scope else self.scorer
        if getattr(scorer := self._by_scope[scope], "dataset", None) is not dataset:
            prepare(scorer, dataset)
        return scorer

    def described(self, name: str, score: Score) -> Score:
        """The score as it is stored: with what a plugin says of it, since the report must work without the plugin."""
        about = self.scorer.about
        score = replace(score, signature=str(score.signed.plus(*self._code))) if self._code else score
        if self.source in _BUILT_IN or not isinstance(about, AboutScore) or score.coverage_of:
            return score
        return replace(score, about=_of_part(about, name) if name != self.scorer.name else about)


def listed(metrics: Iterable[MetricChoice] | MetricChoice) -> list[MetricChoice]:
    """--metrics as a list. One text may hold several names between commas."""
    if isinstance(metrics, str):
        return [name.strip() for name in metrics.split(",") if name.strip()]
    given = list(metrics) if isinstance(metrics, Iterable) else [metrics]
    return [str(each) if isinstance(each, Path) else each for each in given]


def distinct_choices(choices: Iterable[MetricChoice]) -> list[MetricChoice]:
    """Without "none", and with each name once. The name of a part stands for its whole score."""
    distinct: list[MetricChoice] = []
    for each in choices:
        if isinstance(each, str) and each not in installed("metric"):
            each = _COMES_WITH.get(each, each)
        if each != "none" and each not in distinct:
            distinct.append(each)
    return distinct


def metric_names(task: Task) -> list[str]:
    """The task's default metrics, in the order in which they lead."""
    return [each if isinstance(each, str) else each.name for each in task.metrics]


def own_scorers(task: Task) -> dict[str, MetricChoice]:
    """The classes among a task's `metrics`, by their names."""
    own: dict[str, MetricChoice] = {}
    for each in task.metrics:
        if isinstance(each, str):
            continue
        if not (isinstance(each, type) and issubclass(each, Scorer | Metric) and hasattr(each, "name")):
            raise InputError(f"{task.name}: its `metrics` must be names, or scorers' classes with a `name`: {each!r}")
        if missing := sorted(each.__abstractmethods__):
            raise InputError(f"{task.name}: its scorer {each.name} does not define {', '.join(missing)}")
        if is_loadable(each.name):
            raise InputError(f"{task.name}: its scorer needs another `name`, since {each.name!r} is taken")
        own[each.name] = each
    return own


def is_loadable(name: str) -> bool:
    """Whether the name leads to a scorer without the help of a task."""
    return name in (*_BUILT_IN, *_COMES_WITH, *installed("metric")) or name.startswith(_EVALUATE) or ".py" in name


def load_scorers(choices: Iterable[MetricChoice], options: Options) -> list[LoadedScorer]:
    return [LoadedScorer(each, options) for each in distinct_choices(choices)]


def about_score(name: str, score: Score | None = None) -> AboutScore:
    """What a reader is told of a stored score, or of a score's name. It always has a heading."""
    whole = _COMES_WITH.get(name, name)
    if score and score.about:
        about = score.about
    elif whole in _BUILT_IN and (not score or score.signed.kind == name):
        about = _built_in(whole).about if whole == name else _of_part(_built_in(whole).about, name)
    else:
        about = AboutScore()
    words = " ".join(_WORDS.get(word, word) for word in name.split("_"))
    return replace(about, heading=about.heading or (name if ":" in name else capitalised(words)))


def _of_part(whole: AboutScore, name: str) -> AboutScore:
    return AboutScore(explanation=whole.parts.get(name, ""))


def _built_in(name: str) -> Any:
    module, _, kind = _BUILT_IN[name].rpartition(".")
    return getattr(import_module(f"harness.metrics.{module}"), kind)


def _load(name: str, options: Options) -> Any:
    if name in _BUILT_IN:
        return _built_in(name)(options)
    if name.startswith(_EVALUATE):
        from harness.metrics.hf_evaluate import Evaluate

        return Evaluate(options, name)
    if plugin := find_plugin("metric", name, Metric, Scorer):
        return plugin(options)
    raise InputError(f"unknown metric {name!r}: choose from {', '.join(_BUILT_IN)}, evaluate:NAME, a .py file, or none")


def _scorer_of(found: MetricChoice, options: Options) -> Scorer:
    if isinstance(found, str):
        found = _load(found, options)
    elif isinstance(found, type) and issubclass(found, Scorer | Metric):
        found = found(options)
    if not isinstance(found, Scorer | Metric):
        raise InputError(f"metrics: expected a name, a path, or an instance of a Scorer or a Metric, not {found!r}")
    if not getattr(found, "name", ""):
        raise InputError(f"{type(found).__name__} needs a `name` for its score")
    try:
        if isinstance(found.about, AboutScore):
            msgspec.convert(asdict(found.about), AboutScore)
    except msgspec.ValidationError as error:
        raise InputError(f"{found.name}: its `about` must hold texts: {error}") from error
    if isinstance(found, Metric):
        return MetricScorer(found)
    if found.name in (HUMAN, JUDGE):
        raise InputError(f"{type(found).__name__} needs another `name`: {found.name!r} is kept for verdicts")
    if found.name.endswith("_coverage"):
        raise InputError(f"{type(found).__name__} needs another `name`: the ending _coverage is kept for metrics")
    return found
