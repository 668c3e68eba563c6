"""--model NAME -> a Model."""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from harness.core.errors import InputError
from harness.core.hashing import file_sha256
from harness.core.interfaces import Model, ModelSpec
from harness.core.plugins import find_plugin

_PROVIDERS = {
    "openai": "harness.models.openai_api",
    "hf": "harness.models.local",
    "baseline": "harness.models.baselines",
}


def load_model(spec: ModelSpec) -> Model:
    """`spec.name` is --model as typed."""
    provider, name = _split(spec.name)
    if not name:
        raise InputError(f"--model {spec.name!r} names no model")
    if spec.base_url and provider in ("hf", "baseline"):
        raise InputError(f"--base-url is for OpenAI-compatible endpoints: use --model openai:{name}")
    if provider in _PROVIDERS:
        model: Model = import_module(_PROVIDERS[provider]).MODEL(replace(spec, name=name))
        return model
    plugin = find_plugin("model", provider, Model)  # type: ignore[type-abstract]
    if plugin is None:
        raise InputError(f"unknown model provider {provider!r}: use openai:NAME, hf:NAME, baseline:NAME or a .py file")
    model = plugin(replace(spec, name=name))
    # An edited plugin file is another model.
    source = file_sha256(Path(provider)) if provider.endswith(".py") else provider
    model.identity = {**model.identity, "plugin": source}
    if model.name == name != provider:
        model.name = spec.name
    return model


def _split(name: str) -> tuple[str, str]:
    if name.endswith(".py"):
        return name, name
    if Path(name).is_dir():
        return "hf", name
    provider, colon, rest = name.partition(":")
    if colon:
        return provider, rest
    return ("openai" if re.match(r"gpt-|o\d(-|$)", name) else "hf"), name
