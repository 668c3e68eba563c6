"""OpenAI, and any server that speaks its chat or completions API."""

import json
import math
import os
import re
import time
from collections.abc import Sequence
from email.utils import parsedate_to_datetime
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit

from harness.core.errors import HarnessError, InputError, RequestError, listing
from harness.core.interfaces import Model, ModelSpec
from harness.core.records import Reply, Request

OPENAI_URL = "https://api.openai.com/v1"
_ALIASES = {"gpt-3.5": "gpt-3.5-turbo"}
_REASONING_ROOM = 2048
_FILTERED = ("content_filter", "content_policy_violation", "invalid_prompt")
_SECRET_NAME = re.compile(r"api.?key|authorization|password|secret", re.IGNORECASE)


class Endpoint(Model):
    """Sends one request a sample, with nothing but the token limit, a seed and what the user set.

    Newer models reject `n`, `stop`, `max_tokens` and sometimes `temperature`; other servers ignore them.
    """

    concurrency = 8

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.served = _ALIASES.get(spec.name, spec.name)
        self.name = f"openai:{self.served}"
        self._set_url(spec.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL)
        option = spec.options
        chat = option.choice("api", ("chat", "completions"), "chat") == "chat"
        self.style = "chat" if chat else "text"
        api = "chat" if chat else "completions"
        self.identity = {"provider": "openai", "endpoint": self.endpoint, "api": api, "model": self.served}
        limits = ("max_completion_tokens", "max_tokens")
        limit = option.choice("limit_field", limits, limits[not chat])
        params = {
            limit: option.get(
                "max_tokens",
                int,
                _REASONING_ROOM if chat else int(spec.decoding.get("max_tokens", 64)),
                within=(1, math.inf),
            ),
            "temperature": option.get("temperature", float, within=(0, math.inf)),
            "top_p": option.get("top_p", float, within=(0, 1)),
            "reasoning_effort": option.get("reasoning_effort", str),
        }
        extra = option.under("extra")
        for name in extra:
            if name in ("model", "messages", "prompt", "n", "stream", "seed") or _SECRET_NAME.search(name):
                raise InputError(f"--set extra.{name}: the harness sets this itself, or it would be stored")
        self.params = {name: value for name, value in params.items() if value is not None} | extra
        if not option.get("send_seed", bool, True):
            self.params["seed"] = None
        self._timeout = option.get("timeout", float, 120.0, within=(0.01, math.inf))

    def _set_url(self, url: str) -> None:
        try:
            parts = urlsplit(url.strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InputError("the base URL should look like http://127.0.0.1:8080/v1")
        # Credentials and query strings can hold keys, so only the rest is stored or shown.
        self.endpoint = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")
        self._url, self._query = parts._replace(query="").geturl(), dict(parse_qsl(parts.query))
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        self._secrets = [s for s in (self._key, parts.password, *self._query.values()) if s and len(s) > 5]

    def request_params(self, seed: int) -> dict[str, Any]:
        return {name: value for name, value in {"seed": seed, **self.params}.items() if value is not None}

    def check(self) -> None:
        if not self._key and self.endpoint == OPENAI_URL:
            raise InputError(
                "OPENAI_API_KEY is not set. To run without a key, use --base-url for a local server, "
                "or --model hf:HuggingFaceTB/SmolLM2-360M-Instruct"
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("OPENAI_API_KEY holds a character that no key has; copy it again")

    def load(self) -> None:
        import openai

        # The executor does the retrying: the SDK's own would repeat a quota error.
        self._client = openai.OpenAI(
            api_key=self._key or "none",
            base_url=self._url,
            default_query=self._query,
            max_retries=0,
            timeout=self._timeout,
        )

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        return [self._ask(request) for request in requests]

    def _ask(self, request: Request) -> Reply:
        import openai

        path, field = ("/chat/completions", "messages") if self.style == "chat" else ("/completions", "prompt")
        body = {"model": self.served, field: request.prompt, **request.params}
        # The SDK's errors can quote the key, so none is kept as a cause for --debug to print.
        try:
            return _reply(self._client.post(path, body=body, cast_to=bytes))
        except openai.APIStatusError as error:
            if error.status_code == 400 and error.code in _FILTERED:
                return Reply(self._redact(error.message), "refusal")
            raise self._explain(error) from None
        except openai.APITimeoutError:
            raise RequestError(f"no reply within {self._timeout:g} s (see --set timeout=SECONDS)") from None
        except openai.APIConnectionError as error:
            cause = error.__cause__ or error
            unreachable = type(cause).__name__ in ("ConnectError", "ProxyError")
            message = f"no connection to {self.endpoint}: {self._redact(str(cause))}"
            raise RequestError(message, fatal=unreachable) from None

    def _explain(self, error: Any) -> HarnessError:
        status, kind = error.status_code, f"{error.code} {error.type}"
        said = error.body.get("message") if isinstance(error.body, dict) else None
        cause = f"HTTP {status}: {self._redact(str(said or error.message))}"
        if "insufficient_quota" in kind or status == 402:
            return HarnessError(f"the account has no quota left (insufficient_quota). {cause}")
        if status == 404 or "model_not_found" in kind:
            return HarnessError(self._not_found(cause))
        if status in (401, 403):
            return HarnessError(f"{self.endpoint} refused the request; check OPENAI_API_KEY. {cause}")
        if status == 429:
            return RequestError(cause, wait=_retry_after(error.response.headers))
        if status >= 500 or status in (408, 409):
            return RequestError(cause)
        if re.search(r"context.(length|size|window)", f"{kind} {cause}", re.IGNORECASE):
            return HarnessError(f"the prompt does not fit: lower --shots, or --set max_tokens=N. {cause}")
        if error.param not in (None, "messages", "prompt") or "unsupported" in kind:
            return HarnessError(f"{self.served} rejects a parameter (docs/models.md lists them). {cause}")
        return RequestError(cause, retry=False)

    def _not_found(self, cause: str) -> str:
        message = f"{self.endpoint} does not serve {self.served} on its {self.identity['api']} API. {cause}"
        if self.served.startswith("gpt-3.5-turbo"):
            message += "\n  OpenAI announced the shutdown of gpt-3.5-turbo for 2026-10-23."
        try:
            names = sorted(model.id for model in self._client.models.list().data)
        except Exception:
            return f"{message}\n  It lists no models either: check that the base URL ends as it should (/v1)."
        names.sort(key=lambda name: not name.startswith("gpt-"))
        return f"{message}\n  It lists {self._redact(listing(names, 20))}. Choose one as --model openai:NAME."

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return " ".join(re.sub(r"\bsk-[\w*.-]+", "[key]", text).split())[:600]


def _reply(payload: bytes) -> Reply:
    try:
        body = json.loads(payload)
        choice = body["choices"][0]
        message = choice["message"] if "text" not in choice or "message" in choice else {"content": choice["text"]}
        content, refusal = message.get("content") or "", message.get("refusal")
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        if not isinstance(content, str) or choice.get("finish_reason") == "error":
            raise TypeError
    except (ValueError, LookupError, TypeError, AttributeError):
        raise RequestError("HTTP 200 without an answer in `choices`") from None
    finish: Literal["stop", "length", "refusal"] = "stop"
    if refusal or choice.get("finish_reason") == "content_filter":
        content, finish = str(refusal or content), "refusal"
    elif choice.get("finish_reason") == "length":
        finish = "length"
    usage = body.get("usage")
    tokens = (_field(usage, "prompt_tokens", int), _field(usage, "completion_tokens", int))
    return Reply(content, finish, *tokens, _field(body, "model", str), _field(body, "system_fingerprint", str))


def _field(record: Any, name: str, kind: type) -> Any:
    """An odd extra field must not cost the answer that came with it."""
    value = record.get(name) if isinstance(record, dict) else None
    return value if isinstance(value, kind) else None


def _retry_after(headers: Any) -> float:
    """Seconds or a date (RFC 9110, 10.2.3), or OpenAI's milliseconds."""
    readings = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for reading in readings:
        try:
            return max(0.0, reading())  # type: ignore[no-untyped-call]
        except (KeyError, ValueError):
            continue
    return 0.0


MODEL = Endpoint
