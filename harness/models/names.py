"""The one parser of --model, for runs, judges, probes and training."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness.core.errors import InputError
from harness.core.plugins import installed
from harness.core.secrets import WITHHELD

# What is particular to each provider of an OpenAI-compatible API. docs/models.md gives the sources.

OPENAI = "openai"
SAME_MACHINE = "on the same machine"
Params = Mapping[str, Any]
_PENALTIES = ("presence_penalty", "frequency_penalty")
_GEMINI_WITHOUT_SAMPLING = re.compile(r"gemini-(3\.[6-9]|3\.\d\d|[4-9]|3\.5-flash-lite|flash-(lite-)?latest)")
_ALWAYS_THINKS = re.compile(r"gemini-([3-9]|2\.5-pro)|gpt-oss")


def is_thinking_off(params: Params) -> bool:
    """Whether a request turns thinking off, in any provider's words."""
    if isinstance(thinking := params.get("thinking"), dict):
        return thinking.get("type") == "disabled"
    return (
        params.get("reasoning_effort") == "none"
        or params.get("reasoning") in ({"effort": "none"}, {"enabled": False})
        or params.get("chat_template_kwargs") == {"enable_thinking": False}
    )


def _ignored_by_deepseek(model: str, params: Params) -> Iterator[tuple[str, str]]:
    if not is_thinking_off(params):
        for name in ("temperature", "top_p"):
            yield name, "ignores it while it thinks. To turn thinking off, add --set reasoning_effort=none"
    elif "flash" in model:
        yield "top_p", "ignores it"
    if params.get("reasoning_effort") not in ("none", "low", "high", "max"):
        yield "reasoning_effort", "has only the efforts none, low, high and max, and takes others for one of those"


def _ignored_by_anthropic(model: str, params: Params) -> Iterator[tuple[str, str]]:
    if isinstance(temperature := params.get("temperature"), int | float) and temperature > 1:
        yield "temperature", "takes every temperature above 1 for 1"


@dataclass(frozen=True)
class Provider:
    url: str
    """The address that its prefix brings. Azure has none, because each user has their own."""
    key_variable: str
    hosts: tuple[str, ...] = ()
    """The domains, or the ports, by which a base URL is known to be this provider's."""
    limit_field: str = "max_tokens"
    """The name under which its chat API applies a token limit."""
    seed_field: str | None = "seed"
    """None if it rejects or ignores a seed."""
    ignores: tuple[str, ...] = ()
    """The fields that it accepts and does not apply."""
    also_ignores: Callable[[str, Params], Iterator[tuple[str, str]]] | None = None
    """Those that it does not apply for this model and these parameters, each with the reason."""
    sells: str | None = None
    """A pattern for the models that come from nobody else, whose price is also taken for a gateway's."""
    states_charge: bool = False
    drops_messages: bool = False
    """It shortens a prompt that exceeds its context, and does not say so."""


PROVIDERS = {
    OPENAI: Provider(
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        ("api.openai.com",),
        "max_completion_tokens",
        sells=r"gpt-\d|o\d(-|$)|ft:",
    ),
    "anthropic": Provider(
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        ("api.anthropic.com",),
        seed_field=None,
        ignores=("reasoning_effort", "logprobs", "top_logprobs", "logit_bias", "service_tier", *_PENALTIES),
        also_ignores=_ignored_by_anthropic,
        sells=r"claude-[\w.-]+$",
    ),
    "azure": Provider(
        "",
        "AZURE_OPENAI_API_KEY",
        ("openai.azure.com", "services.ai.azure.com", "cognitiveservices.azure.com"),
        "max_completion_tokens",
    ),
    "deepseek": Provider(
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        ("api.deepseek.com",),
        ignores=_PENALTIES,
        also_ignores=_ignored_by_deepseek,
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        ("generativelanguage.googleapis.com",),
        seed_field=None,
        sells=r"gemini-[\w.-]+$",
    ),
    "mistral": Provider("https://api.mistral.ai/v1", "MISTRAL_API_KEY", ("api.mistral.ai",), seed_field="random_seed"),
    "ollama": Provider(
        "http://127.0.0.1:11434/v1",
        "OLLAMA_API_KEY",
        ("ollama.com", "11434"),
        ignores=("logit_bias", "num_ctx", "options"),
        drops_messages=True,
    ),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", ("openrouter.ai",), states_charge=True
    ),
    "together": Provider("https://api.together.ai/v1", "TOGETHER_API_KEY", ("api.together.ai", "api.together.xyz")),
    "vllm": Provider("http://127.0.0.1:8000/v1", "VLLM_API_KEY", limit_field="max_completion_tokens"),
}


def provider_at(url: str) -> str | None:
    """The name of the provider that a base URL belongs to, if that is known."""
    if url.startswith(WITHHELD):
        return next((name for name in PROVIDERS if f" at {name}" in url), None)
    try:
        endings = f".{urlsplit(url.strip()).hostname}", f".{urlsplit(url.strip()).port}"
    except ValueError:
        return None
    for name, provider in PROVIDERS.items():
        if any(ending.endswith(f".{host}") for ending in endings for host in provider.hosts):
            return name
    return None


def is_this_computer(host: str) -> bool:
    return bool(re.fullmatch(r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0", host))


def provider_of(identity: Mapping[str, Any], name: str) -> str | None:
    """The provider of a model with this identity and this name. None if it is not asked through an API."""
    if identity.get("provider") != OPENAI or "plugin" in identity:
        return None
    prefix = name.partition(":")[0]
    return provider_at(identity["endpoint"]) or (prefix if prefix in PROVIDERS else OPENAI)


def ignored_settings(name: str | None, model: str, params: Params) -> dict[str, str]:
    """The parameters that this provider's model is known not to apply, each with the reason."""
    if not (provider := PROVIDERS.get(name or "")):
        return {}
    reasons = dict.fromkeys(provider.ignores, "ignores it")
    if provider.also_ignores:
        reasons.update(provider.also_ignores(model, params))
    if _GEMINI_WITHOUT_SAMPLING.search(model):  # This holds through any gateway too.
        reasons |= dict.fromkeys(("temperature", "top_p", "top_k"), "ignores it")
    if _ALWAYS_THINKS.search(model) and params.get("reasoning_effort") == "none":
        reasons["reasoning_effort"] = "cannot stop thinking"
    return {field: reason for field, reason in reasons.items() if params.get(field) is not None}


API, LOCAL, BASELINE = OPENAI, "hf", "baseline"
STATIC = "static"
UNTRAINED = "untrained"
"""The name under which `harness train` starts from random weights."""
_OPENAI_NAME = re.compile(r"gpt-|o\d(-|:|$)|ft:")
_ON_OLLAMA = re.compile(r"mistral:(latest|instruct|text|v?\d)")
"""Ollama has a model named mistral, and these are its tags."""


@dataclass(frozen=True)
class ModelName:
    provider: str
    """API, LOCAL, BASELINE, or a plugin's name or path."""
    name: str
    """The model's name at that provider."""
    guessed: bool = False
    """True for a name such as `llama3`, which a server and the Hugging Face hub could both have."""
    prefix: str = OPENAI
    """For a model behind an API, its row in the table of providers."""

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
        if colon and prefix in PROVIDERS and not _ON_OLLAMA.match(typed):
            return cls(API, rest, prefix=prefix)
        if _OPENAI_NAME.match(typed):
            return cls(API, typed)
        seller = next((name for name, each in PROVIDERS.items() if each.sells and re.match(each.sells, typed)), None)
        if seller and not has_server:
            return cls(API, typed, prefix=seller)
        if not colon:
            return cls(API if has_server else LOCAL, typed, guessed=True)
        if has_server:  # Ollama's names, such as llama3.1:8b, hold a colon.
            return cls(API, typed)
        if prefix == STATIC:
            raise InputError(
                f"{typed}: static vectors write no text. Only a probe, such as word-similarity, reads them"
            )
        raise InputError(
            f"no provider has the model {typed}: a prefix is one of {', '.join(PROVIDERS)}, {LOCAL} and {BASELINE}. "
            f"Write ollama:{typed} for Ollama, or give another server's address with --base-url"
        )

    @property
    def is_plugin(self) -> bool:
        return self.provider not in (API, LOCAL, BASELINE)

    @property
    def needs_url(self) -> bool:
        """Whether it is on an API and names no provider but OpenAI, so that a shared --base-url is meant for it."""
        return self.provider == API and self.prefix == OPENAI


SERVER_SETTINGS = ("base_url", "api_key_env", "provider")
"""The settings that are for one server, and must not reach another provider's model by being shared."""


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
