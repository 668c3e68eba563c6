"""The one parser of --model, for runs, judges, probes and training."""

import re
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import InputError
from harness.core.plugins import installed

API, LOCAL, BASELINE = "openai", "hf", "baseline"
STATIC = "static"
UNTRAINED = "untrained"
"""The name under which `harness train` starts from random weights."""
_OPENAI_NAME = re.compile(r"gpt-|o\d(-|:|$)|ft:")


@dataclass(frozen=True)
class ModelName:
    provider: str
    """API, LOCAL, BASELINE, or a plugin's name or path."""
    name: str
    """The model's name at that provider."""
    guessed: bool = False
    """True for a name such as `llama3`, which a server and the Hugging Face hub could both have."""

    @classmethod
    def parse(cls, typed: str, *, has_server: bool = False) -> "ModelName":
        """`has_server` says that the user gave a URL, so that a name which no provider claims is the server's."""
        if typed.endswith(".py"):
            return cls(typed, typed)
        if typed and Path(typed).is_dir():
            return cls(LOCAL, typed)
        prefix, colon, rest = typed.partition(":")
        if not (rest if colon else prefix):
            raise InputError(f"--model {typed!r} names no model")
        if colon and (prefix in (API, LOCAL, BASELINE) or prefix in installed("model")):
            return cls(prefix, rest)
        if _OPENAI_NAME.match(typed):
            return cls(API, typed)
        if not colon:
            return cls(API if has_server else LOCAL, typed, guessed=True)
        if has_server:  # Ollama's names, such as llama3.1:8b, hold a colon.
            return cls(API, typed)
        if prefix == STATIC:
            raise InputError(
                f"{typed}: static vectors write no text. Only a probe, such as word-similarity, reads them"
            )
        raise InputError(
            f"unknown model provider {prefix!r}: use openai:NAME, hf:NAME, baseline:NAME or a .py file. "
            f"If a server offers {typed}, give its address with --base-url"
        )

    @property
    def is_plugin(self) -> bool:
        return self.provider not in (API, LOCAL, BASELINE)


def static_file(typed: str) -> Path | None:
    """The file, if --model is static:FILE."""
    prefix, _, rest = typed.partition(":")
    return Path(rest).expanduser() if prefix == STATIC and rest else None


def checkpoint_name(typed: str, need: str) -> str:
    """The hub name or folder of a model whose weights are needed. `need` says why, for the error message."""
    parsed = ModelName.parse(typed)
    if parsed.provider != LOCAL:
        raise InputError(f"{need}; {typed} is not a folder or a name on the Hugging Face hub")
    return parsed.name
