"""What a server's complaint means. A status alone misleads: 403 can be a bad key, a long prompt or moderation."""

import re
from collections.abc import Iterable
from enum import Enum, auto

from harness.models.api_replies import Complaint


class Cause(Enum):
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
        r"|key limit exceeded|PerDayPer|models-per-day",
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
_REJECTS = re.compile(
    r"unsupported|not support|unknown|unrecogni[sz]ed|unexpected|extra (?:input|field)|not (?:permitted|allowed)"
    r"|invalid|must be|should be|too (?:large|high)|only",
    re.IGNORECASE,
)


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
