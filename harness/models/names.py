"""What --model names: the provider, its address, and the key that may go there.

Runs, judges, probes and training share this one parser. The table of providers is in providers.toml.
"""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from harness.core.arguments import PYTHON
from harness.core.errors import InputError
from harness.core.options import Options
from harness.core.plugins import installed
from harness.core.secrets import WITHHELD, Redactor, is_web_address, public_url

OPENAI = "openai"
API, LOCAL, BASELINE, STATIC = OPENAI, "hf", "baseline", "static"
UNTRAINED = "untrained"
"""The name under which `harness train` starts from random weights."""
SERVER_SETTINGS = ("base_url", "api_key_env", "provider")
"""The settings that are for one server, and must not reach another provider's model by being shared."""
SAME_MACHINE = "on the same machine"
"""What a published run says of a server on this computer, in place of its address."""

_GEMINI_WITHOUT_SAMPLING = re.compile(r"gemini-(3\.[6-9]|3\.\d\d|[4-9]|3\.5-flash-lite|flash-(lite-)?latest)")
_ALWAYS_THINKS = re.compile(r"gemini-([3-9]|2\.5-pro)|gpt-oss")

_OPENAI_NAME = re.compile(r"gpt-|o\d(-|:|$)|ft:")
_ON_OLLAMA = re.compile(r"mistral:(latest|instruct|text|v?\d)")
"""Ollama has a model named mistral, and these are its tags."""


@dataclass(frozen=True)
class Provider:
    """What is particular to one provider of an OpenAI-compatible API."""

    url: str
    """The address that its prefix brings. Azure has none, because each user has their own."""
    key_variable: str
    hosts: Sequence[str] = ()
    """The domains, or the ports, by which a base URL is known to be this provider's."""
    limit_field: str = "max_tokens"
    """The name under which its chat API applies a token limit."""
    seed_field: str = "seed"
    """Empty if it rejects or ignores a seed."""
    ignores: Sequence[str] = ()
    """The fields that it accepts and does not apply."""
    sells: str | None = None
    """A pattern for the models that come from nobody else, whose price is also taken for a gateway's."""
    states_charge: bool = False
    drops_messages: bool = False
    """It shortens a prompt that exceeds its context, and does not say so."""


_TABLE = tomllib.loads(Path(__file__).with_name("providers.toml").read_text(encoding="utf-8"))
PROVIDERS = {name: Provider(**row) for name, row in _TABLE.items()}
_OPENAI_KEY = PROVIDERS[OPENAI].key_variable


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
        if colon and (prefix in (API, LOCAL, BASELINE, PYTHON) or prefix in installed("model")):
            return cls(prefix, rest)
        if colon and prefix in PROVIDERS and not _ON_OLLAMA.match(typed):
            return cls(API, rest, prefix=prefix)
        if _OPENAI_NAME.match(typed):
            return cls(API, typed)
        if not has_server and (seller := seller_of(typed)):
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
    def needs_url(self) -> bool:
        """Whether it is on an API and names no provider but OpenAI, so that a shared --base-url is meant for it."""
        return self.provider == API and self.prefix == OPENAI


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


@dataclass(frozen=True)
class Route:
    """Where an API model's requests go, and which key may go with them."""

    url: str = field(repr=False)
    """As it was given. Its login and its query may hold keys."""
    provider: str
    """The provider whose ways the server has. An unknown server is spoken to as OpenAI is."""
    variable: str | None
    """The environment variable whose key is sent, if there is one that may go to this address."""
    needs_key: bool

    @classmethod
    def of(cls, prefix: str, base_url: str | None, options: Options) -> "Route":
        url = _checked((base_url or _address(prefix)).strip())
        owner = provider_at(url)
        if owner == "azure" and not urlsplit(url).path.strip("/"):
            url = _azure_api(url)
        provider = options.choice("provider", PROVIDERS, prefix if prefix != OPENAI else owner or OPENAI)
        if (named := options.get("api_key_env", str)) is None:
            is_hosted = bool(owner) and urlsplit(url).scheme == "https"
            return cls(url, provider, _usual_variable(url, owner if is_hosted else None, provider), is_hosted)
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", named) and named not in os.environ:
            raise InputError("--set api_key_env takes the name of an environment variable, such as MY_KEY, not a key")
        return cls(url, provider, named, True)

    @property
    def endpoint(self) -> str:
        return public_url(self.url)

    @property
    def key(self) -> str:
        return os.environ.get(self.variable or "", "").strip()

    @property
    def takes_openais_variables(self) -> bool:
        """Whether the organisation, the project and the headers from the SDK's other variables may be sent."""
        return self.variable == _OPENAI_KEY

    @property
    def key_advice(self) -> str:
        if not self.variable:
            return f"no key was sent. Name the variable that holds it, as in --set api_key_env={_OPENAI_KEY}"
        return f"check {self.variable}" if self.key else f"no key was sent, because {self.variable} is not set"

    def redactor(self, other_secrets: list[str]) -> Redactor:
        parts = urlsplit(self.url)
        login = (parts.username or "", parts.password or "") if "@" in parts.netloc else None
        in_url = [parts.password or parts.username, *(value for _, value in parse_qsl(parts.query))]
        return Redactor([self.key, *in_url, *other_secrets], login)

    def check(self) -> None:
        if self.needs_key and not self.key and not urlsplit(self.url).query and "@" not in self.url:
            raise InputError(
                f"{self.variable} is not set. To run without a key, use a server of your own, "
                "or --model hf:HuggingFaceTB/SmolLM2-360M-Instruct"
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{self.variable} holds a character that no key has; copy it again")


def _usual_variable(url: str, owner: str | None, provider: str) -> str | None:
    """A provider's own service gets its own key. OpenAI's goes elsewhere only where the user has sent it."""
    own = PROVIDERS[owner or provider].key_variable
    if own != _OPENAI_KEY and os.environ.get(own):
        return own
    if public_url(url) == public_url(os.environ.get("OPENAI_BASE_URL", "")) and os.environ.get(_OPENAI_KEY):
        return _OPENAI_KEY
    is_here = is_this_computer(urlsplit(url).hostname or "")
    return own if own != _OPENAI_KEY or owner or is_here else None


def _address(prefix: str) -> str:
    if prefix != "azure":
        return (prefix == OPENAI and os.environ.get("OPENAI_BASE_URL")) or PROVIDERS[prefix].url
    if not (resource := os.environ.get("AZURE_OPENAI_ENDPOINT", "").strip()):
        raise InputError("AZURE_OPENAI_ENDPOINT is not set. It should look like https://NAME.openai.azure.com")
    return _azure_api(_checked(resource))


def _azure_api(resource: str) -> str:
    """The portal shows a resource's address with or without the path of a deployment."""
    parts = urlsplit(resource)
    return parts._replace(path=f"{parts.path}/".partition("/openai/")[0].rstrip("/") + "/openai/v1", query="").geturl()


def _checked(url: str) -> str:
    if not is_web_address(url):
        raise InputError("the base URL should look like http://127.0.0.1:8080/v1")
    return url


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


def provider_of(identity: Mapping[str, Any], name: str) -> str | None:
    """The provider of a model with this identity and this name. None if it is not asked through an API."""
    if identity.get("provider") != OPENAI or "plugin" in identity:
        return None
    prefix = name.partition(":")[0]
    return provider_at(identity["endpoint"]) or (prefix if prefix in PROVIDERS else OPENAI)


def seller_of(model: str) -> str | None:
    """The provider that alone has a model of this name."""
    return next((name for name, each in PROVIDERS.items() if each.sells and re.match(each.sells, model)), None)


def is_this_computer(host: str) -> bool:
    return bool(re.fullmatch(r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0", host))


def ignored_settings(name: str | None, model: str, params: Mapping[str, Any]) -> dict[str, str]:
    """The parameters that this provider's model is known not to apply, each with the reason."""
    if not (provider := PROVIDERS.get(name or "")):
        return {}
    reasons = dict.fromkeys(provider.ignores, "ignores it")
    temperature, effort = params.get("temperature"), params.get("reasoning_effort")
    if name == "anthropic" and isinstance(temperature, int | float) and temperature > 1:
        reasons["temperature"] = "takes every temperature above 1 for 1"
    if name == "deepseek":
        if not is_thinking_off(params):
            advice = "To turn thinking off, add --set reasoning_effort=none"
            reasons |= dict.fromkeys(("temperature", "top_p"), f"ignores it while it thinks. {advice}")
        elif "flash" in model:
            reasons["top_p"] = "ignores it"
        if effort not in ("none", "low", "high", "max"):
            efforts = "none, low, high and max"
            reasons["reasoning_effort"] = f"has only the efforts {efforts}, and takes others for one of those"
    if _GEMINI_WITHOUT_SAMPLING.search(model):  # This holds through any gateway too.
        reasons |= dict.fromkeys(("temperature", "top_p", "top_k"), "ignores it")
    if _ALWAYS_THINKS.search(model) and effort == "none":
        reasons["reasoning_effort"] = "cannot stop thinking"
    return {field: reason for field, reason in reasons.items() if params.get(field) is not None}


def is_thinking_off(params: Mapping[str, Any]) -> bool:
    """Whether a request turns thinking off, in any provider's words."""
    if isinstance(thinking := params.get("thinking"), dict):
        return thinking.get("type") == "disabled"
    return (
        params.get("reasoning_effort") == "none"
        or params.get("reasoning") in ({"effort": "none"}, {"enabled": False})
        or params.get("chat_template_kwargs") == {"enable_thinking": False}
    )
