"""Where an API model's requests go, and which key may go with them."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from harness.core.errors import InputError
from harness.core.options import Options
from harness.core.secrets import Redactor, public_url
from harness.models.names import OPENAI, PROVIDERS, is_this_computer, provider_at

_OPENAI_KEY = PROVIDERS[OPENAI].key_variable


@dataclass(frozen=True)
class Route:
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
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise InputError("the base URL should look like http://127.0.0.1:8080/v1")


def _usual_variable(url: str, owner: str | None, provider: str) -> str | None:
    """A provider's own service gets its own key. OpenAI's goes elsewhere only where the user has sent it."""
    own = PROVIDERS[owner or provider].key_variable
    if own != _OPENAI_KEY and os.environ.get(own):
        return own
    if public_url(url) == public_url(os.environ.get("OPENAI_BASE_URL", "")) and os.environ.get(_OPENAI_KEY):
        return _OPENAI_KEY
    is_here = is_this_computer(urlsplit(url).hostname or "")
    return own if own != _OPENAI_KEY or owner or is_here else None
