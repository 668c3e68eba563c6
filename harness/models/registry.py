"""Loads the model that --model names.

The baselines are here too. They understand nothing, so a model has to beat them before its score means much.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from harness.core.arguments import PYTHON, given
from harness.core.errors import HarnessError, InputError
from harness.core.extras import require
from harness.core.interfaces import Model, ModelSpec
from harness.core.plugins import blamed_on, find_plugin
from harness.core.records import Dataset, Item, Reply, Request, digest, file_sha256
from harness.core.text import counted, has_chinese
from harness.models.api_model import Endpoint
from harness.models.names import API, BASELINE, LOCAL, ModelName

HEAD, MODIFIER = "<head>", "<modifier>"
TEMPLATE, CHINESE_TEMPLATE = f"{HEAD} of {MODIFIER}", f"{MODIFIER}的{HEAD}"
_SEMEVAL_LINKS = ("of", "in", "for", "with", "on", "about", "has", "to", "used for", "used in")
"""What stands between the head and the modifier in the baseline of SemEval-2013 Task 4, in the paper's order."""
IN_ENGLISH = tuple(f"{BASELINE}:{name}" for name in ("template", "frequent", "semeval"))
_SLOT = re.compile(f"{HEAD}|{MODIFIER}")


def load_model(spec: ModelSpec) -> Model:
    """`spec.name` is --model as typed."""
    parsed = resolve(spec.name, spec.base_url)
    if spec.base_url and parsed.provider in (LOCAL, BASELINE):
        raise InputError(f"--base-url is for OpenAI-compatible endpoints: use --model openai:{parsed.name}")
    own = replace(spec, name=parsed.name)
    if parsed.provider == API:
        return Endpoint(own, parsed.prefix)
    if parsed.provider == BASELINE:
        return Baseline(own)
    if parsed.provider == LOCAL:
        require("local", _as_local_model(parsed))
        from harness.local.model import load_local

        return load_local(own)
    if parsed.provider == PYTHON:
        return _given_in_python(spec)
    model: Model = find_plugin("model", parsed.provider, Model)(own)
    # An edited plugin file is another model.
    source = file_sha256(Path(parsed.provider)) if parsed.provider.endswith(".py") else parsed.provider
    model.identity = {**model.identity, "plugin": source}
    if model.name == parsed.name != parsed.provider:
        model.name = spec.name
    return model


def _given_in_python(spec: ModelSpec) -> Model:
    """Its identity is a hash of its code and of all that it refers to, so that an edit makes another model."""
    value, identity = given(spec.name).value, given(spec.name).identity
    if isinstance(value, type):
        value = find_plugin("model", spec.name, Model)(spec)
    model = value if isinstance(value, Model) else FunctionModel(spec, value)
    own = {key: each for key, each in getattr(model, "identity", {}).items() if key != "model"}
    model.name, model.params = spec.name, getattr(model, "params", {})
    model.identity = {**own, "model": spec.name, "plugin": identity}
    return model


class FunctionModel(Model):
    """A function from the text of a prompt to that of a reply."""

    def __init__(self, spec: ModelSpec, function: Callable[[str], Any]) -> None:
        super().__init__(spec)
        self._function = function

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        [request] = requests
        with blamed_on(self.name, request.item.input):
            reply = self._function(str(request.prompt))
        if not isinstance(reply, str | Real | Reply):
            raise HarnessError(f"{self.name} must return a text, but gave {reply!r:.80} for {request.item.input!r}")
        return [reply if isinstance(reply, Reply) else Reply(str(reply))]


def resolve(typed: str, base_url: str | None) -> ModelName:
    """OPENAI_BASE_URL stays set from one command to the next, so it claims only names that the hub cannot have."""
    from_environment = ":" in typed and bool(os.environ.get("OPENAI_BASE_URL"))
    return ModelName.parse(typed, has_server=bool(base_url) or from_environment)


def _as_local_model(parsed: ModelName) -> str:
    """A mistyped name of an API's model ends up here too, and installing torch would not help with that."""
    if not parsed.guessed or "/" in parsed.name:
        return f"the local model {parsed.name}"
    return (
        f"no API is known to have {parsed.name}. Names on an API look like gpt-3.5, gpt-4o or ollama:llama3, or come "
        f"with --base-url. As a local model, {parsed.name}"
    )


class Baseline(Model):
    """One of a task's `own_baselines`, or else a list of frames, of which sample i fills frame i."""

    stored = False
    batch_size = 100_000
    template = "{input}"

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.name, self.identity = f"{BASELINE}:{spec.name}", {"provider": BASELINE, "model": spec.name}
        self._own = spec.own_baselines.get(spec.name)
        self.samples = len(_SEMEVAL_LINKS) if spec.name == "semeval" and not self._own else None
        """The number of samples without --samples. None leaves that to the task."""
        if not self._own:
            self._frames = _frames(spec)
            self.identity["frames"] = digest(self._frames)

    def warnings(self, items: Sequence[Item]) -> list[str]:
        if not self._own and (single := sum(not item.meta.get("modifier") for item in items)):
            return [f"the baseline repeats {counted(single, 'input')} without a modifier and a head to fill in"]
        return []

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        if self._own:
            with blamed_on(self.name):
                return [Reply(str(self._own(request.item))) for request in requests]
        return [Reply(_fill(self._frames[r.index % len(self._frames)], r.item)) for r in requests]


def _frames(spec: ModelSpec) -> list[str]:
    if spec.name == "template":
        return [TEMPLATE]
    if spec.name == "semeval":
        return [f"{HEAD} {link} {MODIFIER}" for link in _SEMEVAL_LINKS]
    if spec.name != "frequent":
        known = [*(f"{BASELINE}:{name}" for name in spec.own_baselines), *IN_ENGLISH]
        raise InputError(f"unknown baseline {spec.name!r}: choose {', '.join(known[:-1])} or {known[-1]}")
    if spec.training_data is None:
        raise InputError(f"{spec.name} needs a task's training data")
    return common_frames(spec.training_data())


def common_frames(train: Dataset) -> list[str]:
    """References with both nouns blanked out, by the number of compounds that have them."""
    counts: Counter[str] = Counter()
    for item in train.items:
        slots = {item.meta.get("head"): HEAD, item.meta.get("modifier"): MODIFIER}
        if len(slots) < 2 or not all(slots):
            continue
        either = "|".join(re.escape(str(word)) for word in slots)
        noun = re.compile(either if train.language == "zh" else rf"(?<!\w)(?:{either})(?!\w)")
        frames = {noun.sub(lambda found: slots[found[0]], " ".join(text.split())) for text in item.references}  # noqa: B023
        counts.update(frame for frame in frames if HEAD in frame and MODIFIER in frame)
    if not counts:
        raise InputError(f"{train.name}: no training reference names both nouns, so there are no frames")
    return sorted(counts, key=lambda frame: (-counts[frame], frame))


def _fill(frame: str, item: Item) -> str:
    if not item.meta.get("modifier"):
        return item.input
    frame = CHINESE_TEMPLATE if frame == TEMPLATE and has_chinese(item.input) else frame
    return _SLOT.sub(lambda slot: str(item.meta[slot[0].strip("<>")]), frame)
