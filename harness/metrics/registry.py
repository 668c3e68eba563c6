"""--metrics NAME -> a Metric."""

from collections.abc import Iterable
from importlib import import_module

from harness.core.errors import InputError
from harness.core.interfaces import Metric
from harness.core.options import Options
from harness.core.plugins import find_plugin

_BUILT_IN = {
    "meteor": "meteor.Meteor",
    "rouge_l": "rouge_l.RougeL",
    "bertscore": "bertscore.BertScore",
    "exact_match": "exact_match.ExactMatch",
    "accuracy": "exact_match.Accuracy",
}


def load_metrics(names: Iterable[str], options: Options) -> list[Metric]:
    return [_load(name, options) for name in dict.fromkeys(names) if name != "none"]


def _load(name: str, options: Options) -> Metric:
    if name in _BUILT_IN:
        module, kind = _BUILT_IN[name].split(".")
        metric: Metric = getattr(import_module(f"harness.metrics.{module}"), kind)(options)
        return metric
    if name.startswith("evaluate:"):
        from harness.metrics.hf_evaluate import Evaluate

        return Evaluate(options, name)
    if plugin := find_plugin("metric", name, Metric):  # type: ignore[type-abstract]
        return plugin(options)
    raise InputError(f"unknown metric {name!r}: choose from {', '.join(_BUILT_IN)}, evaluate:NAME, a .py file, or none")
