"""Keeping keys out of the store, the logs and the reports."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from harness.core.records import digest

HIDDEN = "[key]"
WITHHELD = "[withheld "
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:api|access|auth|secret|private)?_?(?:key|token)s?|secrets?|passw(?:or)?d|authorization|auth"
    r"|credentials?|bearer|cookie|jwt|signature)$"
)
_HARMLESS_NAME = re.compile(r"(?:cache|routing)_key$|(?:bos|eos|pad|unk|sep|stop|end|start|special|bad)_tokens?$")
_SECRET_VALUE = re.compile(r"\bsk-[\w*.-]+|\b(?:Bearer|Basic) (?=\S*[\d=+/_-]|\S{16})[\w+/=.~%-]{8,}")
_SHORTEST = 6
"""A shorter value, such as the "none" that local servers take as a key, is no secret and may be part of any message."""


def masked(params: Mapping[str, Any]) -> dict[str, Any]:
    """A request's parameters as they may be stored and shown. Keys are hidden at any depth."""
    return dict(_masked(params, False, []))


def withheld(value: Any, *words: str) -> str:
    """What stands for a private value in what is published. Its short hash tells different values apart."""
    if isinstance(value, str) and value.startswith((WITHHELD, HIDDEN)):
        return value
    return f"{WITHHELD}{' '.join([digest(value, length=4), *words])}]"


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def public_url(url: str) -> str:
    """Credentials and query strings can hold keys, so only the rest of an address is stored or shown."""
    parts = urlsplit(url.strip())
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")


def secrets_in(value: Any) -> list[str]:
    """The values that `masked` hides."""
    hidden: list[str] = []
    _masked(value, False, hidden)
    return hidden


def _masked(value: Any, under_secret_name: bool, hidden: list[str]) -> Any:
    if isinstance(value, Mapping):
        return {name: _masked(inner, under_secret_name or _is_secret(name), hidden) for name, inner in value.items()}
    if isinstance(value, list):
        return [_masked(inner, under_secret_name, hidden) for inner in value]
    if isinstance(value, str):
        is_key = under_secret_name or _holds_a_secret(value)
    else:  # A count of tokens never has eight digits.
        is_key = under_secret_name and type(value) is int and len(str(value)) >= 8
    if is_key:
        hidden.append(str(value))
        return HIDDEN
    return value


def _holds_a_secret(text: str) -> bool:
    """True of a key, and of a text that names one, as JSON with a typing error may."""
    return bool(_SECRET_VALUE.match(text)) or any(map(_is_secret, re.findall(r"""([\w-]{1,40})["']? ?[:=]""", text)))


def _is_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name).lower()
    return bool(_SECRET_NAME.search(words)) and not _HARMLESS_NAME.search(words)


class Redactor:
    """Hides known keys in a server's message, also where the server has percent-encoded or escaped them."""

    def __init__(self, secrets: Iterable[str | None], login: tuple[str, str] | None = None) -> None:
        """`login` is a URL's user and password, which HTTP sends joined and in Base64."""
        known = {form for secret in secrets if secret for form in (secret, unquote(secret))}
        joined = [":".join(map(unquote, login))] if login else []
        encoded = {base64.b64encode(text.encode()).decode().rstrip("=") for text in (*known, *joined)}
        forms = {form for form in known if len(form) >= _SHORTEST} | {form for form in encoded if len(form) > 8}
        patterns = [_any_spelling(form) for form in sorted(forms, key=len, reverse=True)]
        self._pattern = re.compile("|".join([*patterns, _SECRET_VALUE.pattern]))
        self._unmistakable = [form for form in known if len(form) >= 12 and not form.isalpha()]

    def __call__(self, text: str) -> str:
        return self._pattern.sub(HIDDEN, text)

    def in_answer(self, text: str) -> str:
        """An answer is changed only where it holds a whole key that cannot be an ordinary word."""
        for secret in self._unmistakable:
            text = text.replace(secret, HIDDEN)
        return text


def _any_spelling(secret: str) -> str:
    def spellings(character: str) -> str:
        percent = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode())
        escaped = re.escape(json.dumps(character)[1:-1])
        space = r"|\+" if character == " " else ""
        return rf"(?:\\?{re.escape(character)}|{escaped}|(?i:{percent}|\\u{ord(character):04x}){space})"

    return "".join(map(spellings, secret))
