"""What a server sent back, in whichever of the providers' shapes it came: an answer, or a complaint and its cause."""

import json
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from types import UnionType
from typing import Any, Literal

from harness.core.records import Reply

_CUT = re.compile(r"length|max_(?:output_)?tokens|repetition")
_FILTERED = re.compile(r"content_filter|safety|recitation|prohibited|blocklist|sensitive|refusal|guardrail")
_BROKEN_OFF = re.compile(r"abort|cancel|error|fail|insufficient|time_?out|interrupt|overload|malformed|load$")
_STATUS_OF_KIND = {"rate.?limit|resource.exhausted|too.many": 429, "overload|unavailable": 503, "invalid.api.key": 401}
_WAIT_IN_WORDS = re.compile(r"""(?:retryDelay": "|(?:retry|try again) in )(\d+(?:\.\d+)?) ?s""")
_LONGEST_ERROR = 20_000
_MOST_TOKENS = 10**12
_MOST_CHARACTERS_IN_A_TOKEN = 64
_STANDARD_TIERS = ("default", "auto", "standard", "on_demand")
_GATEWAY_GAVE_UP = (408, 424, 499)
_REJECTS = re.compile(
    r"unsupported|not support|unknown|unrecogni[sz]ed|unexpected|extra (?:input|field)|not (?:permitted|allowed)"
    r"|invalid|must be|should be|too (?:large|high)|only",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Complaint:
    """An error that a server reported."""

    status: int
    """The HTTP status. For an error inside an HTTP 200, it is the one that the error's own code stands for."""
    message: str
    details: str = ""
    """The whole error as text, with its codes and metadata."""
    param: str = ""
    wait: float | None = None
    """The seconds that the server asked to be left alone for."""
    may_be_billed: bool = False
    """The model may have worked on the request."""
    usage: Reply | None = None
    """What the server reported or wrote all the same."""


class Cause(Enum):
    """What a complaint means. A status alone misleads: 403 can be a bad key, a long prompt or moderation."""

    CUT_OFF = auto()
    """The model used up the token limit, and the server sent an error in place of the reply."""
    MODERATED = auto()
    OVER_RATE_LIMIT = auto()
    """This one request is larger than the account may send in a minute, so waiting cannot help."""
    TOO_LONG = auto()
    NO_QUOTA = auto()
    RESPONSES_ONLY = auto()
    NO_CHAT = auto()
    SYSTEM_ROLE = auto()
    BAD_KEY = auto()
    UNKNOWN_MODEL = auto()
    FORBIDDEN = auto()
    RATE_LIMITED = auto()
    UNAVAILABLE = auto()
    PASSING = auto()
    BAD_REQUEST = auto()


_REFUSED = range(400, 429)
_ANY_BUT_429 = {*range(200, 600)} - {429}
_RULES = [
    (Cause.CUT_OFF, {200, 400}, r"could not finish the .{0,80}(?:tokens|limit) was reached"),
    (
        Cause.MODERATED,
        {200, 400, 403, 451},
        r"content_filter(?!_error|ing)|content_policy|invalid_prompt|flagged|requires moderation"
        r"|content (?:management )?policy|content exists risk|prohibited_content",
    ),
    (Cause.OVER_RATE_LIMIT, {413, 429}, r"request too large"),
    (
        Cause.TOO_LONG,
        _ANY_BUT_429,
        r"context.(?:length|size|window)|prompt.(?:is.)?too.long|input token count|max_new_tokens.{0,3} must be"
        r"|maximum (?:model|input|prompt) length|input is too long",
    ),
    (
        Cause.NO_QUOTA,
        range(200, 600),
        r"insufficient_quota|insufficient (?:balance|credits)|credit.balance|spend_limit|billing_hard_limit"
        r"|specified (?:\w+ )?API usage limits|key limit exceeded|PerDayPer|models-per-day",
    ),
    (Cause.NO_QUOTA, {402}, ""),
    (Cause.RESPONSES_ONLY, _REFUSED, r"v1/responses|responses api"),
    (Cause.NO_CHAT, _REFUSED, r"not a chat model|chat template is no longer allowed"),
    (
        Cause.SYSTEM_ROLE,
        _ANY_BUT_429,
        r"system\W{0,2} (?:role|message|prompt|instruction)s?.{0,30}(?:not |un)(?:supported|allowed|enabled)"
        r"|(?:not support|unsupported|invalid role).{0,30}\bsystem\b|developer instruction is not enabled"
        r"|roles must alternate|only user and assistant roles",
    ),
    (Cause.BAD_KEY, {401}, ""),
    (
        Cause.BAD_KEY,
        {400, 403},
        r"(?:valid|incorrect|missing|no) api.key|api.key.(?:is )?(?:not |in)valid|key expired",
    ),
    (Cause.UNKNOWN_MODEL, {404}, ""),
    (
        Cause.UNKNOWN_MODEL,
        {200, *_REFUSED},
        r"model_not_(?:found|available)|not a valid model|invalid.model|model not exist|decommissioned",
    ),
    (Cause.FORBIDDEN, {403}, ""),
    (Cause.FORBIDDEN, {400}, r"location is not supported"),
    (Cause.TOO_LONG, {413}, ""),
    (Cause.RATE_LIMITED, {503}, r"\bloading\b|starting up|warming up"),
    (Cause.RATE_LIMITED, {429}, ""),
    (Cause.UNAVAILABLE, {498, 502, 503, 504, *range(520, 531)}, ""),
    (Cause.PASSING, {400}, r"content_filter_error"),
    (Cause.PASSING, {200, 408, 409, *range(500, 600)}, ""),
]
"""Each cause with its statuses and the words of its error. The first rule that fits decides."""


def read_response(status: int, payload: bytes, headers: Mapping[str, str], tier: str | None) -> Reply | Complaint:
    """`tier` is the one that was asked for. It counts where the reply names none."""
    try:
        body = json.loads(payload)
    except (ValueError, RecursionError):
        body = re.sub(r"<[^<>]*>", " ", payload[:_LONGEST_ERROR].decode(errors="replace"))
    body = body[0] if isinstance(body, list) and body else body  # Gemini puts its error in a list.
    if _field(body, "usage", dict) and not _field(body, "service_tier", str):
        body["service_tier"] = tier
    choice = next(iter(_field(body, "choices", list) or ()), None) or _output_as_choice(body)
    error = _field(body, "error", object) or _field(choice, "error", object)
    if status >= 300 or error:
        return _with_charge(_complaint(status, error or body, headers), status, body, choice)
    return _reply(body, choice) or _with_charge(_no_answer(body, choice, headers), status, body, choice)


def cause_of(complaint: Complaint) -> Cause:
    for cause, statuses, words in _RULES:
        if complaint.status in statuses and re.search(words, complaint.details, re.IGNORECASE):
            return cause
    return Cause.BAD_REQUEST


def rejected_fields(complaint: Complaint, sent: Iterable[str]) -> list[str]:
    """The fields of the request that a BAD_REQUEST names."""
    if complaint.param in (sent := list(sent)):
        return [complaint.param]
    named = [name for name in sent if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", complaint.message)]
    return named if _REJECTS.search(complaint.message) else []


def _reply(body: Any, choice: Any) -> Reply | None:
    reason = (_field(choice, "finish_reason", str) or "").lower()
    message, text = _field(choice, "message", dict), _text(choice)
    refusal = _field(message, "refusal", object)
    finish: Literal["stop", "length", "refusal"] = "length" if _CUT.search(reason) else "stop"
    if refusal or _FILTERED.search(reason):
        finish = "refusal"
    if not isinstance(choice, dict) or _BROKEN_OFF.search(reason) or text is None:
        return None
    if message is None and "text" not in choice and finish == "stop":
        return None
    if not (text or refusal or reason) and _count(body.get("usage"), "completion_tokens") == 0:  # The model never ran.
        return None
    served = _field(body, "model", str), _field(body, "system_fingerprint", str)
    return _with_usage(Reply(str(refusal or text), finish, None, None, *served), body, choice)


def _text(choice: Any) -> str | None:
    """None if there is something other than text."""
    message = _field(choice, "message", dict)
    content = _field(choice, "text", object) if message is None else message.get("content")
    if isinstance(content, list):  # Parts of other types hold reasoning.
        return _joined(content, "text")
    return content if isinstance(content, str) else None if content else ""


def _output_as_choice(body: Any) -> dict[str, Any] | None:
    """A reply of the Responses API in the shape that the chat API has."""
    if (output := _field(body, "output", list)) is None:
        return None
    items = [item for item in output if _field(item, "phase", str) != "commentary"]
    parts = [part for item in items for part in _field(item, "content", list) or ()]
    message = {
        "content": _joined(parts, "output_text"),
        "refusal": _joined(parts, "refusal", "refusal"),
        "reasoning": _joined(parts, "reasoning_text"),
    }
    status = _field(body, "status", str) or "completed"
    reason = _field(_field(body, "incomplete_details", dict), "reason", str) or status
    has_ended = status == "completed" or _CUT.search(reason) or _FILTERED.search(reason)
    return {"message": message, "finish_reason": reason if has_ended else f"interrupted, {reason}"}


def _joined(parts: list[Any], kind: str, field: str = "text") -> str:
    return "".join(_field(part, field, str) or "" for part in parts if _field(part, "type", str) == kind)


def _with_usage(reply: Reply, body: Any, choice: Any) -> Reply:
    """Counts that cannot be true are missing."""
    usage, tier = _field(body, "usage", dict), _field(body, "service_tier", str)
    prompt = _count(usage, "prompt_tokens", "input_tokens") or None
    written, reasoning = _count(usage, "completion_tokens", "output_tokens"), _count(usage, "reasoning_tokens")
    message = _field(choice, "message", dict)
    thought = _field(message, "reasoning_content", str) or _field(message, "reasoning", str) or ""
    if written is not None:  # Some servers count reasoning only in their total, or only in its own field.
        uncounted = max(0, (_count(usage, "total_tokens") or 0) - prompt - written) if prompt else 0
        written += uncounted or (reasoning if reasoning and reasoning > written else 0)
        reasoning = reasoning or uncounted or reasoning
        has_too_few = written * _MOST_CHARACTERS_IN_A_TOKEN < len(reply.text.strip() + thought)
        if has_too_few or (not written and (reply.finish == "length" or not prompt)):
            written = reasoning = None
    cached, cache_write = _count(usage, "cached_tokens", "prompt_cache_hit_tokens"), _count(usage, "cache_write_tokens")
    if (cached or 0) + (cache_write or 0) > (prompt or 0):
        cached, cache_write = None, min(cache_write or 0, prompt or 0)
    return replace(
        reply,
        prompt_tokens=prompt,
        completion_tokens=written,
        cached_tokens=cached,
        reasoning_tokens=reasoning,
        cache_write_tokens=cache_write or None,
        tier=None if tier in _STANDARD_TIERS else tier,
        charge=_charge(usage) or (0.0 if _charge(usage) == 0 and written is not None else None),
        reasoning_bytes=len(thought.encode(errors="replace")) if thought and written is None else None,
    )


def _charge(usage: Any) -> float | None:
    """With the user's own key to a provider, OpenRouter's `cost` is only its fee."""
    parts = [_field(usage, "cost", int | float)]
    if _field(usage, "is_byok", object):
        parts.append(_field(_field(usage, "cost_details", dict), "upstream_inference_cost", int | float))
    return None if None in parts else float(sum(parts))


def _count(usage: Any, *names: str) -> int | None:
    """A count that stands directly in `usage`, or in one of its groups of details."""
    groups = [_field(usage, f"{kind}_tokens_details", dict) for kind in ("prompt", "completion", "input", "output")]
    counts = (_field(record, name, int) for name in names for record in (*groups, usage))
    return next((count for count in counts if count is not None), None)


def _field(record: Any, name: str, kind: type | UnionType) -> Any:
    """An odd extra field must not cost the answer that came with it."""
    value: Any = record.get(name) if isinstance(record, dict) else None
    is_absurd = isinstance(value, int | float) and not 0 <= value < _MOST_TOKENS
    return value if isinstance(value, kind) and not is_absurd else None


def _complaint(status: int, error: Any, headers: Mapping[str, str]) -> Complaint:
    details = json.dumps(error, ensure_ascii=False)[:_LONGEST_ERROR]
    message = _message(error)
    if upstream := _field(_field(error, "metadata", dict), "raw", str):  # OpenRouter passes on a provider's error.
        message = f"{message}: {upstream}"
    if status == 200:
        codes = (str(_field(error, name, object)) for name in ("code", "status", "status_code"))
        by_code = (int(code) for code in codes if re.fullmatch(r"[45]\d\d", code))
        by_kind = (code for kind, code in _STATUS_OF_KIND.items() if re.search(kind, details, re.IGNORECASE))
        status = next(by_code, None) or next(by_kind, status)
    return Complaint(
        status, message[:_LONGEST_ERROR], details, _field(error, "param", str) or "", _wait(headers, details)
    )


def _no_answer(body: Any, choice: Any, headers: Mapping[str, str]) -> Complaint:
    if reason := _field(choice, "finish_reason", str):
        return Complaint(200, f"the server gave no whole answer (finish_reason: {reason})")
    if not _message(body) or (isinstance(body, dict) and not body.keys() & {"message", "detail"}):
        return Complaint(200, "the reply has no answer in `choices` or `output`")
    return _complaint(200, body, headers)


def _with_charge(complaint: Complaint, http_status: int, body: Any, choice: Any) -> Complaint:
    """The model may have worked on any request that the server did not plainly refuse, as it does with a 4xx."""
    usage = _with_usage(Reply(_text(choice) or ""), body, choice)
    has_worked = bool(choice) or usage.completion_tokens is not None or bool(usage.charge)
    was_refused = all(status < 500 and status not in _GATEWAY_GAVE_UP for status in (http_status, complaint.status))
    if was_refused and complaint.status >= 300 and not has_worked:
        return complaint
    return replace(complaint, may_be_billed=True, usage=usage if has_worked else None)


def _message(error: Any) -> str:
    """The words of an error. A validation error lists each field under `loc`, with its `msg`."""
    if isinstance(error, list):
        return "; ".join(map(_message, error))
    if not isinstance(error, dict):
        return str(error or "").strip()
    if "msg" in error:
        return f"{'.'.join(map(str, _field(error, 'loc', list) or ()))}: {error['msg']}".lstrip(": ")
    words = error.get("message") or error.get("detail") or error.get("error")
    return _message(words) if words else json.dumps(error, ensure_ascii=False)


def _wait(headers: Mapping[str, str], details: str) -> float | None:
    """Retry-After in seconds or as a date (RFC 9110, 10.2.3), OpenAI's milliseconds, or a wait named in the error."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return float(found[1]) if (found := _WAIT_IN_WORDS.search(details)) else None
