"""Gets the one reply that answers each request of a run or of a judge. Start at `Asker.ask`.

An answer is bought in three steps. `Asker.ask` decides what the store lacks, `Executor.execute` pays for it and commits
it, and the model's `generate` sends it: in api_model.py for an API, and in local/model.py for a local network.

A reply that ended by itself serves every higher limit. One that was cut before its answer is asked for again with
more room. Each reply is stored under the request that was really sent, so the way to an answer can be retraced.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from harness.core.errors import ModelChangedError, NoRoomError, RequestError, listing
from harness.core.records import Reply, Request, digest
from harness.models.executor import Executor, Results
from harness.models.protocols import MOST_TOKENS, limits, token_limit, with_limit
from harness.reading.reasoning import separate
from harness.store.answers import Answers

_REFUSAL = Reply("", "length", 0, 0)
"""What is stored where a server does not allow a higher limit."""


@dataclass(slots=True)
class Attempts:
    """How far the asking for one planned request has come."""

    planned: Request
    to_send: Request | None
    """None once there is nothing more to ask."""
    replies: dict[str, Reply] = field(default_factory=dict)
    """All so far, by the key under which each is stored."""
    key: str = ""
    """The key of the reply that counts."""
    error: RequestError | None = None
    reached: int = 0
    """The tokens that have not been enough."""
    allowed: int = MOST_TOKENS
    """The highest limit that the server may still take."""

    @property
    def reply(self) -> Reply:
        return self.replies[self.key]


class Asker:
    def __init__(
        self, executor: Executor, is_cut: Callable[[Request, Reply], bool], used: Collection[str] = ()
    ) -> None:
        """`is_cut` says whether a reply that reached its limit lacks its answer. Answers whose keys are `used` win."""
        self.executor, self._is_cut, self._used = executor, is_cut, used
        self._answers = Answers(executor.store)
        self.attempts: list[Attempts] = []

    def ask(self, requests: Sequence[Request], deliver: Callable[[list[Attempts]], None]) -> None:
        """Call `deliver` with the attempts that have ended, in an answer or in a failure."""
        self.executor.recover()
        pending = self.look_up(requests)
        try:
            while pending:
                self._require_one_model()
                deliver([each for each in pending if not each.to_send])
                self._buy(pending, deliver)
                pending = [each for each in pending if each.to_send and not each.error]
                self._follow_stored(pending)
        finally:
            meter = self.executor.meter
            meter.budget.note_used(self.replies, self.executor.take, meter.price)

    def look_up(self, requests: Sequence[Request]) -> list[Attempts]:
        """How far the stored answers go, for the first request with each key. Nothing is written."""
        first: dict[str, Request] = {}
        for request in requests:
            first.setdefault(request.key, request)
        self.attempts = [Attempts(request, request) for request in first.values()]
        self._follow_stored(self.attempts)
        return self.attempts

    @property
    def replies(self) -> dict[str, Reply]:
        """By their keys, with those that were cut off."""
        return {key: reply for each in self.attempts for key, reply in each.replies.items()}

    def _require_one_model(self) -> None:
        served = self.executor.served
        served |= {reply.served_model: None for reply in self.replies.values()}
        if len(names := [repr(name) for name in served if name]) > 1:
            raise ModelChangedError(
                f"the stored answers of {self.executor.model.name} came from different models, which the server "
                f"called {listing(names)}. They are all kept, but do not make one score"
            )

    def _buy(self, attempts: Sequence[Attempts], deliver: Callable[[list[Attempts]], None]) -> None:
        by_key = {each.to_send.key: each for each in attempts if each.to_send}

        def take_in(results: Results) -> None:
            for request, reply in results:
                if isinstance(reply, NoRoomError):  # It is stored, so that a repeated command sends nothing.
                    self.executor.keep([(_refusal_key(request), request, _REFUSAL)], self.executor.take)
                elif isinstance(reply, RequestError):
                    by_key[request.key].error = reply
                else:
                    self._advance(by_key[request.key], request.key, reply)
            arrived = [by_key[request.key] for request, _ in results]
            deliver([each for each in arrived if each.error or not each.to_send])

        if by_key:
            self.executor.execute([each.to_send for each in by_key.values() if each.to_send], take_in)

    def _follow_stored(self, attempts: Iterable[Attempts]) -> None:
        """Advance through the stored replies, from limit to limit, until the next one would have to be bought."""
        while waiting := [(each, each.to_send) for each in attempts if each.to_send]:
            found = self._serving([request for _, request in waiting])
            refusals = self._stored(_refusal_key(request) for each, request in waiting if each.replies)
            attempts = []
            for each, request in waiting:
                if request.key in found:
                    self._advance(each, *found[request.key])
                elif each.replies and _refusal_key(request) in refusals:
                    each.replies[_refusal_key(request)] = _REFUSAL
                    each.allowed = (token_limit(request.params) or 0) // 2
                    each.to_send = self._roomier(each)
                else:
                    continue
                attempts.append(each)

    def _advance(self, each: Attempts, key: str, reply: Reply) -> None:
        assert each.to_send
        each.replies[key], each.key = reply, key
        each.reached = max(token_limit(each.to_send.params) or 0, reply.completion_tokens or 0)
        each.to_send = self._roomier(each) if reply.finish == "length" and self._is_cut(each.planned, reply) else None

    def _roomier(self, each: Attempts) -> Request | None:
        """The request under the next higher limit, if there is one."""
        thinks = bool(each.reply.reasoning_tokens) or separate(each.reply.text).had_thought
        higher = (min(limit, each.allowed) for limit in limits(self.executor.model, each.planned, thinks=thinks)[1:])
        return next((with_limit(each.planned, limit) for limit in higher if limit > each.reached), None)

    def _serving(self, requests: Sequence[Request]) -> dict[str, tuple[str, Reply]]:
        """By the request's key, the stored answer with its own key. That of the highest limit comes first."""
        found = {key: (key, reply) for key, reply in self._stored(request.key for request in requests).items()}
        open_ = [each for each in requests if each.key not in found or (self._used and each.key not in self._used)]
        others = [
            (request, limit, with_limit(request, limit).key)
            for request in open_
            if (own := token_limit(request.params))
            for limit in self._stored_limits
            if limit != own
        ]
        stored = self._stored(key for _, _, key in others)
        # A reply under a higher limit serves too, but only if the asking for it began under a lower one.
        begun = {each.key for each, limit, key in others if key in stored and limit < (token_limit(each.params) or 0)}
        for request, limit, key in others:
            is_better = request.key in begun and (request.key not in found or key in self._used)
            if is_better and key in stored and _ended_by_itself(stored[key], limit, request):
                found[request.key] = key, stored[key]
        return found

    def _stored(self, keys: Iterable[str]) -> dict[str, Reply]:
        return self._answers.replies(keys, self.executor.take)

    @cached_property
    def _stored_limits(self) -> list[int]:
        return self._answers.limits()


def _refusal_key(request: Request) -> str:
    return digest(request.key, "no room", length=32)


def _ended_by_itself(reply: Reply, limit: int, request: Request) -> bool:
    """Whether a reply that had `limit` tokens is also the reply to this request. A plugin need not report a cut."""
    own = token_limit(request.params) or 0
    if (written := reply.completion_tokens) is None:
        return reply.finish != "length" and "plugin" not in request.model and limit < own
    return reply.finish != "length" and written != limit and written <= own
