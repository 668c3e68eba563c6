"""OpenAI, and any server that speaks its chat, Responses or completions API.

`Endpoint._ask` sends one request through api_client.py, and api_replies.py says what came back.
"""

import math
import re
import weakref
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.core.errors import HarnessError, InputError, NoRoomError, RequestError, UnavailableError, listing
from harness.core.interfaces import Model, ModelSpec
from harness.core.progress import log
from harness.core.prompts import as_text, without_system_role
from harness.core.records import LIMIT_FIELDS, Item, Prompt, Reply, Request
from harness.core.secrets import secrets_in
from harness.models.api_replies import Cause, Complaint, cause_of, read_response, rejected_fields
from harness.models.budget import asked_tier, most_prompt_tokens
from harness.models.names import OPENAI, PROVIDERS, Route, ignored_settings, provider_at
from harness.models.protocols import token_limit, usual_ceiling, with_limit

_APIS = {
    "chat": ("/chat/completions", "messages"),
    "responses": ("/responses", "input"),
    "completions": ("/completions", "prompt"),
}
"""Each API's path, and its field for the prompt."""
_ALIASES = {"gpt-3.5": "gpt-3.5-turbo"}
_HAS_NO_CHAT = re.compile(r"gpt-[\d.]+-(pro|codex)|o\d-pro")
_HAS_NO_COMPLETIONS = re.compile(r"gpt-[5-9]|o\d")
"""If OpenAI says that such a model is no chat model, it has only the Responses API."""
_WRITES_NO_TEXT = re.compile(r"embed|tts|whisper|transcri|audio|realtime|image|dall-e|sora|moderation")
_LONG_PROMPT_BYTES, _SMALLEST_CONTEXT = 4096, 128
_REASONING_ROOM = 2048
_USUAL_SECONDS = 120.0
"""The default timeout. A reply that is asked for again with more room gets this much for every 2,048 tokens."""
_OWN_FIELDS = ("model", "messages", "prompt", "input", "n", "stream", "seed")
_LOGIN_FIELD = re.compile(r"api.?key|authorization|password|secret", re.IGNORECASE)
_UNKNOWN_FIELD = re.compile(r"(?i)unknown|unrecogni|unexpected|extra|unsupported|not (?:supp|perm|allow)")
"""With these words a server objects to a field's name, and not to its value."""
_REMEDIES = {
    Cause.OVER_RATE_LIMIT: "one request is larger than the account's rate limit allows, so waiting cannot help: "
    "lower --shots, or --set max_tokens=N",
    Cause.TOO_LONG: "the prompt does not fit: lower --shots, or --set max_tokens=N",
    Cause.NO_QUOTA: "the account has no quota left for this request. Repeat the command once it has",
    Cause.RESPONSES_ONLY: "{model} needs the Responses API for this request: add --set api=responses",
    Cause.NO_CHAT: "{model} is not served as a chat model: add --set api=completions",
    Cause.SYSTEM_ROLE: "{model} rejects the system role: add --set system_role=false, which puts the instruction "
    "into the first user message",
    Cause.BAD_KEY: "{endpoint} refused the key; {key}",
    Cause.FORBIDDEN: "{endpoint} forbids the request. If the message is about access, {key}",
}


class Endpoint(Model):
    """Sends one request a sample, with nothing but the token limit, a seed and what the user set.

    Newer models reject `n`, `stop`, `max_tokens` and sometimes `temperature`; other servers ignore them.
    """

    concurrency = 8

    def __init__(self, spec: ModelSpec, prefix: str = OPENAI) -> None:
        super().__init__(spec)
        self.served = _ALIASES.get(spec.name, spec.name) if prefix == OPENAI else spec.name
        self.name, option = f"{prefix}:{self.served}", spec.options
        self.route = Route.of(prefix, spec.base_url, option)
        self.provider = PROVIDERS[self.route.provider]
        has_no_chat = provider_at(self.route.url) == OPENAI and _HAS_NO_CHAT.match(self.served)
        self._api = option.choice("api", _APIS, "responses" if has_no_chat else "chat")
        chat = self._api != "completions"
        self.style = "chat" if chat else "text"
        self.identity = {"provider": OPENAI, "endpoint": self.route.endpoint, "api": self._api, "model": self.served}
        if not option.get("system_role", bool, True) and chat:
            self.identity["system_role"] = False
        limit = option.choice("limit_field", LIMIT_FIELDS[:2], "max_completion_tokens" if chat else "max_tokens")
        # A provider's own name for the limit is only used in sending, so that stored answers keep their keys.
        self._limit_is_named = not chat or option.get("limit_field", str) is not None
        self._sent_limit = limit if self._limit_is_named else self.provider.limit_field
        usual_limit = _REASONING_ROOM if chat else int(spec.decoding.get("max_tokens", 64))
        params = {
            limit: option.get("max_tokens", int, usual_limit, within=(1, math.inf)),
            "temperature": option.get("temperature", float, within=(0, math.inf)),
            "top_p": option.get("top_p", float, within=(0, 1)),
            "reasoning_effort": option.get("reasoning_effort", str),
        }
        extra = option.under("extra")
        for name in extra:
            if name in _OWN_FIELDS:
                raise InputError(f"--set extra.{name}: the harness sets this field itself")
            if _LOGIN_FIELD.search(name):
                raise InputError(f"--set extra.{name}: put the key into a variable, and name that with api_key_env")
        self.params = {name: value for name, value in params.items() if value is not None} | extra
        for name, reason in ignored_settings(self.route.provider, self.served, self.params).items():
            setting = f"extra.{name}" if name in extra else name
            raise InputError(f"--set {setting} would have no effect, so leave it out: {self.name} {reason}")
        if not option.get("send_seed", bool, True):
            self.params["seed"] = None
        self._limit = token_limit(self.params) or 0
        self._limit_is_the_users = option.get("max_tokens", int) is not None or bool(extra.keys() & {*LIMIT_FIELDS})
        self._timeout = option.get("timeout", float, within=(0.01, 86_400 * 365))
        self._redactor = self.route.redactor(secrets_in(extra))

    def check(self) -> None:
        self.route.check()

    def load(self) -> None:
        from harness.models.api_client import Client

        self._client = Client(self.route, self._redactor)
        weakref.finalize(self, self._client.close).atexit = False
        self._has_answered = False
        self._tier: str | None = None
        self._whole_bytes = 0
        """The length of the longest prompt that the server is known to have read whole."""

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        [request] = requests
        reply = self._ask(request)
        if self.provider.drops_messages and self._was_shortened(request, reply.prompt_tokens or 0):
            fault = HarnessError(
                f"the prompt does not fit: {self.name} read only {reply.prompt_tokens:,} tokens of it, and dropped "
                "its start. Lower --shots, or start Ollama with a higher OLLAMA_CONTEXT_LENGTH"
            )
            fault._usage = reply
            raise fault
        return [reply]

    def _ask(self, request: Request) -> Reply:
        api, limit = self._api, token_limit(request.params) or 0
        (path, field), sent = _APIS[api], self.as_sent(request, api)
        seconds = self._timeout or _USUAL_SECONDS * max(1, limit / _REASONING_ROOM if limit > self._limit else 1)
        prompt: Any = sent.prompt
        if api == "responses" and not isinstance(prompt, str):
            prompt = [{"type": "message", **message} for message in prompt]
        raw = self._client.post(path, {"model": self.served, field: prompt, **sent.params}, seconds)
        response = read_response(raw.status_code, raw.content, raw.headers, asked_tier(request))
        if isinstance(response, Complaint):
            return self._after_complaint(response, request, api, sent)
        self._has_answered, self._tier = True, response.tier
        # llama.cpp's Responses API calls every reply completed.
        is_used_up = response.finish == "stop" and response.completion_tokens == limit
        finish = "length" if is_used_up and (api == "responses" or not response.text) else response.finish
        if response.cache_write_tokens and "12h" in str(request.params.get("prompt_cache_options")):
            response = replace(response, tier="12-hour cache")  # No list has its rate, so its cost is unknown.
        texts = {name: value for name, value in vars(response).items() if isinstance(value, str)}
        safe: dict[str, Any] = {name: self._redactor.in_answer(text) for name, text in texts.items()}
        return replace(replace(response, **safe), finish=finish)

    def request_params(self, seed: int) -> dict[str, Any]:
        return {name: value for name, value in {"seed": seed, **self.params}.items() if value is not None}

    def highest_limit(self, prompt: Prompt, thinks: bool) -> int:
        return 0 if self._limit_is_the_users else usual_ceiling(self._limit, thinks)

    def as_sent(self, request: Request, api: str | None = None) -> Request:
        """The request in the provider's own terms."""
        names = {"seed": self.provider.seed_field, "max_completion_tokens": self._sent_limit}
        params = dict(request.params)
        if (api or self._api) == "responses":  # It takes no seed, and by default the provider would keep the reply.
            names = {"seed": "", **dict.fromkeys(LIMIT_FIELDS, "max_output_tokens")}
            params = {"store": False, **params}
            if effort := params.pop("reasoning_effort", None):
                others = params.get("reasoning")
                params["reasoning"] = {"effort": effort, **(others if isinstance(others, dict) else {})}
        for name, sent_name in names.items():
            if name in params and name != sent_name:
                value = params.pop(name)
                params = {sent_name: value, **params} if sent_name else params
        keeps_roles = self.identity.get("system_role", True)
        prompt = request.prompt if keeps_roles else without_system_role(request.prompt)
        return replace(request, params=params, prompt=prompt)

    def warnings(self, items: Sequence[Item]) -> list[str]:
        if (self.provider.seed_field and self._api != "responses") or "seed" in self.params:
            return []
        return ["this API takes no seed, so none is sent, and --seed only picks the examples"]

    def _after_complaint(self, complaint: Complaint, request: Request, api: str, sent: Request) -> Reply:
        """Some complaints stand for a reply, and some say how to ask again. All others are raised."""
        cause, limit = cause_of(complaint), token_limit(request.params) or 0
        if cause is Cause.CUT_OFF:
            if complaint.usage and complaint.usage.completion_tokens:
                return replace(complaint.usage, text="", finish="length")
            return Reply("", "length", most_prompt_tokens(request), limit, tier=asked_tier(request) or self._tier)
        if cause is Cause.MODERATED:
            return Reply(self._redact(complaint.message), "refusal")
        is_no_chat_model = cause is Cause.NO_CHAT and _HAS_NO_COMPLETIONS.match(self.served)
        if api == "chat" and complaint.param in ("", "model") and (cause is Cause.RESPONSES_ONLY or is_no_chat_model):
            if self._api == "chat":
                log.info("%s has only the Responses API, so that is used. It takes no seed.", self.served)
            self._api = "responses"
            return self._ask(request)
        if api == "responses" and cause is Cause.RESPONSES_ONLY:  # Any error here may name that API.
            cause = Cause.UNKNOWN_MODEL if complaint.status == 404 else Cause.BAD_REQUEST
        rejected = rejected_fields(complaint, sent.params) if cause is Cause.BAD_REQUEST else []
        is_unknown_limit = "max_completion_tokens" in rejected and _UNKNOWN_FIELD.search(complaint.message)
        if is_unknown_limit and not self._limit_is_named:
            if self._sent_limit != "max_tokens":
                log.info("The server rejects max_completion_tokens, so the limit is sent as max_tokens.")
            self._sent_limit = "max_tokens"
            return self._ask(request)
        names_tokens = cause is Cause.BAD_REQUEST and "token" in complaint.details.lower()
        if limit > self._limit and (names_tokens or cause in (Cause.TOO_LONG, Cause.OVER_RATE_LIMIT)):
            raise NoRoomError(self._redact(complaint.message))
        fault = self._explain(complaint, cause, rejected)
        fault.may_be_billed, fault._usage = complaint.may_be_billed, complaint.usage
        raise fault

    def _explain(self, complaint: Complaint, cause: Cause, rejected: Sequence[str]) -> HarnessError:
        """A RequestError concerns one request or passes. Any other error stops the run."""
        said = f"HTTP {complaint.status}: {self._redact(complaint.message) or 'no message'}"
        said += " (insufficient_quota)" if "insufficient_quota" in complaint.details else ""
        if cause in _REMEDIES:
            remedy = _REMEDIES[cause].format(model=self.served, endpoint=self.route.endpoint, key=self.route.key_advice)
            return HarnessError(f"{remedy}. {said}")
        if cause is Cause.UNKNOWN_MODEL and self._has_answered and complaint.status == 404:
            return UnavailableError(said)  # A tunnel or a proxy has lost the server behind it.
        if cause is Cause.UNKNOWN_MODEL:
            return HarnessError(self._not_found(said))
        if cause is Cause.RATE_LIMITED or (complaint.wait is not None and complaint.status > 500):
            return RequestError(said, wait=complaint.wait or 0.0)
        if cause is not Cause.BAD_REQUEST:
            return UnavailableError(said) if cause is Cause.UNAVAILABLE else RequestError(said)
        if rejected:
            return HarnessError(f"{self.served} rejects {listing(rejected)}: {_remedy(rejected[0])}. {said}")
        names_a_parameter = complaint.param not in ("", "prompt") and not complaint.param.startswith("messages")
        if names_a_parameter or re.search(r"unsupported_(?:parameter|value)", complaint.details):
            return HarnessError(f"{self.served} rejects a part of the request. {said}")
        return RequestError(said, retry=False)

    def _not_found(self, cause: str) -> str:
        message = f"{self.route.endpoint} does not serve {self.served} on its {self._api} API. {cause}"
        if self.served.startswith("gpt-3.5-turbo"):
            message += "\n  OpenAI announced the shutdown of gpt-3.5-turbo for 2026-10-23."
        if not (names := [name for name in self._client.live_models() if not _WRITES_NO_TEXT.search(name)]):
            return f"{message}\n  It lists no models either: check that the base URL ends as it should (/v1)."
        how = f"Choose one as {self.name.partition(':')[0]}:NAME"
        return f"{message}\n  Its newest live models are {self._redact(listing(names, 20))}. {how}."

    def _was_shortened(self, request: Request, read: int) -> bool:
        """In doubt, the start of the prompt is padded. If the server then reads no more, it drops that part."""
        text = as_text(request.prompt)
        size, is_too_few = len(text.encode()), _SMALLEST_CONTEXT <= read < len(text.split())
        if not read or size <= self._whole_bytes or not (size >= _LONG_PROMPT_BYTES or is_too_few):
            return False
        trial = replace(with_limit(request, 1), prompt=_padded(request.prompt))
        if (self._ask(trial).prompt_tokens or math.inf) <= read:
            return True
        self._whole_bytes = max(self._whole_bytes, size)
        return False

    def _redact(self, text: str) -> str:
        return " ".join(self._redactor(text).split())[:600]


def _padded(prompt: Prompt) -> Prompt:
    """With a few more words in the oldest message that a server may drop."""
    if isinstance(prompt, str):
        return f"a b c d {prompt}"
    at = next(at for at, message in enumerate(prompt) if message["role"] != "system")
    return [*prompt[:at], {**prompt[at], "content": f"a b c d {prompt[at]['content']}"}, *prompt[at + 1 :]]


def _remedy(field: str) -> str:
    if field in ("seed", "random_seed"):
        return "add --set send_seed=false"
    if field == "max_output_tokens":
        return "change --set max_tokens=N, which must be at least 16"
    if field in LIMIT_FIELDS:
        other = "max_tokens" if field == "max_completion_tokens" else "max_completion_tokens"
        return f"lower --set max_tokens=N, or send the limit under its other name with --set limit_field={other}"
    if field.startswith("reasoning"):
        return "change --set reasoning_effort or extra.reasoning, or leave it out"
    setting = field if field in ("temperature", "top_p") else f"extra.{field}"
    return f"change --set {setting}, or leave it out"
