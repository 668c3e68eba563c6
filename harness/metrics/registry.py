"""--metrics NAME -> a Scorer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.interfaces import Metric
from harness.core.options import Options
from harness.core.plugins import find_plugin, installed, source_of
from harness.core.records import HUMAN, ISOMORPHIC, JUDGE, MEANING, NONISOMORPHIC, AboutScore, Score
from harness.metrics.scorer import MetricScorer, Scorer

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

MetricChoice = str | Path | Scorer | Metric
"""A name or a path as --metrics takes it, or in Python an object."""


@dataclass(frozen=True)
class LoadedScorer:
    scorer: Scorer
    source: str | None
    """What --metrics takes to load it again. None for an object that was given in Python."""


def listed(metrics: Iterable[MetricChoice] | MetricChoice) -> list[MetricChoice]:
    """--metrics as a list. One text may hold several names between commas."""
    if isinstance(metrics, str):
        return [name.strip() for name in metrics.split(",") if name.strip()]
    given = list(metrics) if isinstance(metrics, Iterable) else [metrics]
    return [str(each) if isinstance(each, Path) else each for each in given]


def distinct_wanted(wanted: Iterable[MetricChoice]) -> list[MetricChoice]:
    """Without "none", and with each name once."""
    distinct: list[MetricChoice] = []
    for each in wanted:
        if not isinstance(each, str):
            distinct.append(each)
        elif (name := _meant_by(each)) != "none" and name not in distinct:
            distinct.append(name)
    return distinct


def load_scorers(wanted: Iterable[MetricChoice], options: Options) -> list[LoadedScorer]:
    loaded = []
    for each in distinct_wanted(wanted):
        if isinstance(each, str):
            source = each if each.startswith(_EVALUATE) else source_of("metric", each)
            loaded.append(LoadedScorer(_as_scorer(_load(each, options)), source))
        else:
            loaded.append(LoadedScorer(_as_scorer(each), None))
    return loaded


def _meant_by(name: str) -> str:
    return name if name in installed("metric") else _COMES_WITH.get(name, name)


def about_score(name: str, score: Score | None = None) -> AboutScore:
    """What a reader is told of a stored score, or of a score's name. It always has a heading."""
    whole = _COMES_WITH.get(name, name)
    if score and score.about:
        about = score.about
    elif whole in _BUILT_IN:
        about = _built_in(whole).about
        about = about if whole == name else AboutScore(explanation=about.parts[name])
    else:
        about = AboutScore()
    words = " ".join(_WORDS.get(word, word) for word in name.split("_"))
    return replace(about, heading=about.heading or (name if ":" in name else words[:1].upper() + words[1:]))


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


def _as_scorer(found: Any) -> Scorer:
    if not isinstance(found, Scorer | Metric):
        raise InputError(f"metrics: expected a name, a path, or an instance of a Scorer or a Metric, not {found!r}")
    if not getattr(found, "name", ""):
        raise InputError(f"{type(found).__name__} needs a `name` for its score")
    if isinstance(found, Metric):
        return MetricScorer(found)
    if found.name in (HUMAN, JUDGE):
        raise InputError(f"{type(found).__name__} needs another `name`: {found.name!r} is kept for verdicts")
    if found.name.endswith("_coverage"):
        raise InputError(f"{type(found).__name__} needs another `name`: the ending _coverage is kept for metrics")
    return found
