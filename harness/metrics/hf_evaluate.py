"""Any metric of the `evaluate` library that compares a text with a reference."""

import inspect
import json
from numbers import Real
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError, InputError, brief
from harness.core.extras import require
from harness.core.interfaces import Metric
from harness.core.options import Options
from harness.core.records import file_sha256

_SAME, _OTHER = "oil that is pressed from ripe olives", "jump by a dog"


class Evaluate(Metric):
    """`evaluate` states neither a metric's scale nor its direction, so two fixed pairs find them out.

    The data plays no part in that, and the signature says what was found.
    """

    def __init__(self, options: Options, name: str) -> None:
        require("evaluate", name)
        import evaluate

        self.name, path = name, name.removeprefix("evaluate:")
        self.short = Path(path).stem
        self.arguments = options.under(self.short)
        self.key = self.arguments.pop("key", None)
        scale = self.arguments.pop("scale", None)
        try:
            self.module = evaluate.load(path, self.arguments.pop("config", None), keep_in_memory=True)
        except Exception as error:
            raise InputError(f"{name} could not be loaded: {brief(error)}") from error
        features = self.module.features
        features = features[0] if isinstance(features, list) else features
        self.nested = hasattr(features.get("references"), "feature")
        same, other = self._compute(_SAME, _SAME), self._compute(_OTHER, _SAME)
        self.lower_is_better = same < other
        if scale not in (None, 1, 100):
            raise InputError(f"--set {self.short}.scale={scale}: give the top of the metric's range, 1 or 100")
        self.scale = scale or (100 if max(same, other) > 10 else 1)

    @property
    def signature(self) -> str:
        script = file_sha256(Path(inspect.getfile(type(self.module))))[:12]
        arguments = json.dumps(self.arguments, sort_keys=True, separators=(",", ":"))
        settings = f"config:{self.module.config_name}|key:{self.key}|range:{self.scale}|args:{arguments}"
        return f"evaluate:{self.short}|script:{script}|{settings}"

    def pair(self, output: str, reference: str) -> float:
        return self._compute(output, reference) / float(self.scale)

    def _compute(self, output: str, reference: str) -> float:
        references = [[reference]] if self.nested else [reference]
        try:
            result = self.module.compute(predictions=[output], references=references, **self.arguments)
        except Exception as error:
            raise HarnessError(f"{self.name} failed on {output!r} and {reference!r}: {brief(error)}") from error
        result = result if isinstance(result, dict) else {self.short: result}
        numbers = {key: value for key in result if (value := _number(result[key])) is not None}
        if self.key is None:
            usual = [key for key in (self.short, "score", "f1") if key in numbers]
            self.key = usual[0] if usual else next(iter(numbers)) if len(numbers) == 1 else None
        if self.key not in numbers:
            raise InputError(f"{self.name} gives {', '.join(numbers)}: choose with --set {self.short}.key=NAME")
        return numbers[self.key]


def _number(value: Any) -> float | None:
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return float(value) if isinstance(value, Real) else None
