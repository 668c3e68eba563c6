"""Buys the answers that the store lacks, and commits them as they arrive. Start at `Executor.execute`.

Worker threads only call the model. One loop decides what is sent, and commits all that has come back in one
transaction. It sends nothing in their place until then, so a kill loses at most the requests in flight.
"""

import heapq
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

from harness.core.errors import (
    HarnessError,
    InputError,
    ModelChangedError,
    NoConnectionError,
    NoRoomError,
    RequestError,
    TimedOutError,
    UnavailableError,
)
from harness.core.progress import gentle_interrupt, log, progress, ticking
from harness.core.records import Reply, Request
from harness.core.text import well_formed
from harness.models.budget import Meter
from harness.models.protocols import OnStep, as_recorded
from harness.store.answers import Answer, Answers, Rescue, claimed
from harness.store.workspace import Workspace

ATTEMPTS = 4
TIMED_OUT_ATTEMPTS = 2
"""A reply that came too late may have been paid for, so it is asked for only once more."""
FIRST_BACKOFF = 0.5
PATIENCE = 600.0
"""Seconds of rate limiting, or without a connection, after which the run stops."""
GATEWAY_PATIENCE = 120.0
"""The same for errors such as 502, which may be the fault of the last items and not of the server."""
FAILING_ITEMS = 10
"""Items that fail in a row before the endpoint counts as down."""

DELIVERY_INTERVAL = 1.0
"""Answers are committed at once; what is derived from them can wait this many seconds."""

Results = list[tuple[Request, Reply | RequestError]]
Deliver = Callable[[Results], None]
Spare = Callable[[Request], tuple[Request, int]]
"""The request and the take under which an answer from another model is kept, so that a new take can use it."""


@dataclass(order=True)
class _Job:
    """The requests of one call of the model."""

    ready: float
    """The time before which it is not sent again."""
    requests: list[Request] = field(compare=False)
    attempts: int = field(default=0, compare=False)
    set_aside: float = field(default=0.0, compare=False)
    """The dollars that the budget holds for it while it is in flight."""
    is_part: bool = field(default=False, compare=False)
    """It holds the requests that have ended out of a job which is still in flight."""


class Executor:
    def __init__(
        self, meter: Meter, store: Workspace, take: int = 0, concurrency: int | None = None, spare: Spare | None = None
    ) -> None:
        model = meter.model
        self.model, self.meter, self.store, self.take = model, meter, store, take
        self.bought: list[Reply] = []
        self.served: dict[str | None, None] = {}
        """What the server has called the model. With `spare`, answers under a second name stop the work."""
        self._spare = spare
        self._answers = Answers(store)
        self._pacer = _Pacer((concurrency or model.concurrency) if model.concurrency else 1, self._halt)
        self._waiting: deque[_Job] = deque()
        self._retries: list[_Job] = []
        self._sent: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._finished: queue.SimpleQueue[tuple[_Job, list[Reply] | Exception]] = queue.SimpleQueue()
        self._undelivered: Results = []
        self._workers = self._in_flight = self._tokens = 0
        self._stop: BaseException | None = None
        self._failure: RequestError | None = None

    def execute(self, requests: Sequence[Request], deliver: Deliver) -> None:
        """Call `deliver` with every reply, stored or bought, and with every request that failed for good."""
        missing = list(requests)
        with ExitStack() as held:
            if self.model.stored:
                self.store.db.check_room()
                held.enter_context(claimed(self.store, {f"{self.take}:{request.key}" for request in missing}))
                self.recover()  # Another process may have bought some meanwhile.
                known = self._answers.replies((request.key for request in requests), self.take)
                deliver([(request, known[request.key]) for request in requests if request.key in known])
                missing = [request for request in requests if request.key not in known]
            if missing:
                self.model.check()
                self.meter.budget.announce(self.meter)
                if not self.model._was_loaded_by_harness:  # One model may serve many runs.
                    self.model.load()
                    self.model._was_loaded_by_harness = True
                self._buy(self._unasked_first(missing), len(requests), deliver)
        if self._stop:
            raise self._stop

    def recover(self) -> None:
        """Store the answers that an earlier command had to put aside."""
        self._rescue = Rescue(self.store)  # Not earlier: it knows a workspace by its first run, which may be this one.
        self._rescue.recover()

    def _buy(self, missing: Sequence[Request], total: int, deliver: Deliver) -> None:
        self._waiting.extend(_Job(0.0, batch) for batch in _batches(missing, self.model.batch_size))
        self._bar = progress(self.model.name, total, "request", total - len(missing), miniters=0)
        self._deliver, self._due = deliver, time.monotonic() + DELIVERY_INTERVAL
        with self._bar, gentle_interrupt(lambda: self._halt(KeyboardInterrupt())):
            while self._in_flight or ((self._waiting or self._retries) and not self._stop):
                self._send()
                self._take_in()
                self._pass_on()
            self._pass_on(at_once=True)
        for _ in range(self._workers):
            self._sent.put(None)
        self._workers = 0

    def _pass_on(self, *, at_once: bool = False) -> None:
        """Give the results to the caller and to the progress bar, at most once in each interval."""
        if at_once or time.monotonic() >= self._due:
            results, self._undelivered = self._undelivered, []
            try:
                self._deliver(results)
                self._bar.update(len(results))
            except Exception as error:  # What is in flight is paid for, so it is still collected.
                self._halt(error)
            self._due = time.monotonic() + DELIVERY_INTERVAL

    def _send(self) -> None:
        while not self._stop and self._pacer.may_send(self._in_flight) and (job := self._next_job()):
            if not self._afford(job):
                self._waiting.appendleft(job)
                return
            self._in_flight += 1
            if self.model.concurrency:
                if self._workers < self._in_flight:
                    self._workers += 1
                    threading.Thread(target=self._work, daemon=True).start()
                self._sent.put(job)
            elif hasattr(self.model, "write_in_steps"):
                self._call_in_steps(self.model.write_in_steps, job)
            else:
                self._call(job)

    def _next_job(self) -> _Job | None:
        if self._retries and self._retries[0].ready <= time.monotonic():
            return heapq.heappop(self._retries)
        is_held_back = self._retries and self._pacer.retries_come_first
        return self._waiting.popleft() if self._waiting and not is_held_back else None

    def _afford(self, job: _Job) -> bool:
        """Set the job's ceiling aside. If it does not fit, the replies in flight may still leave room for it."""
        budget, needed = self.meter.budget, self.meter.needed_for(job.requests)
        is_model_in_doubt = self._served_as and not self.bought  # It may have changed since the stored answers.
        if self._in_flight and (self.meter.sends_one_at_a_time or is_model_in_doubt):
            return False
        if not budget.has_room_for(needed):
            self._halt(None if self._in_flight else self.meter.stop_before(needed, self._failure))
            return False
        job.set_aside = needed
        budget.set_aside += needed
        return True

    def _work(self) -> None:
        while job := self._sent.get():
            self._call(job)

    def _call(self, job: _Job) -> None:
        try:
            replies = self.model.generate(job.requests)
            if len(replies) != len(job.requests) or not all(isinstance(reply, Reply) for reply in replies):
                raise HarnessError(f"{self.model.name}'s `generate` must give one harness.Reply for each request")
            self._finished.put((job, [replace(reply, text=well_formed(reply.text)) for reply in replies]))
        except Exception as error:
            self._finished.put((job, error))

    def _call_in_steps(self, write: Callable[[Sequence[Request], OnStep], None], job: _Job) -> None:
        """Unfinished replies cost nothing, so a stop does not wait for them."""

        def on_step(ended: Mapping[int, Reply], tokens: int) -> None:
            if tokens:
                self._tokens += tokens
                self._bar.set_postfix_str(f"{self._tokens:,} tokens written", refresh=False)
            if ended:
                part = _Job(0.0, [job.requests[at] for at in ended], is_part=True)
                self._finished.put((part, [replace(reply, text=well_formed(reply.text)) for reply in ended.values()]))
                self._take_in()
            self._pass_on()
            if self._stop:
                raise HarnessError("stopped")

        try:
            with ticking(self._bar):  # Reading a batch of long prompts is one step, which can take minutes.
                write(job.requests, on_step)
            self._finished.put((replace(job, requests=[]), []))
        except Exception as error:
            self._finished.put((job, error))

    def _take_in(self) -> None:
        """Wait briefly for a job to finish, and settle all that have."""
        try:
            finished = [self._finished.get(timeout=0.05)]
        except queue.Empty:
            return
        finished += [self._finished.get() for _ in range(self._finished.qsize())]
        self._in_flight -= sum(not job.is_part for job, _ in finished)
        answered: list[tuple[Request, Reply]] = []
        failures: Results = []
        for job, result in finished:
            try:
                self._charge(job, result)
            except InputError as error:  # The cap cannot be kept. The answer is paid for, so it is still stored.
                self._halt(error)
            self._failure = result if isinstance(result, RequestError) else None
            if isinstance(result, RequestError):
                failures += self._failed(job, result)
            elif isinstance(result, Exception):
                self._halt(result)
            else:
                self._pacer.answered()
                answered += zip(job.requests, result, strict=True)
        self._undelivered += [*(self._commit(answered) if answered and self.model.stored else answered), *failures]

    def _charge(self, job: _Job, result: list[Reply] | Exception) -> None:
        self.meter.budget.set_aside -= job.set_aside
        if not isinstance(result, Exception):
            for request, reply in zip(job.requests, result, strict=True):
                self.meter.charge(request, reply, job.set_aside / len(result))
        elif isinstance(result, HarnessError) and result._usage:
            self.meter.charge(job.requests[0], result._usage, job.set_aside, is_answer=False)
        elif not isinstance(result, HarnessError) or result.may_be_billed:
            self.meter.charge_in_doubt(job.requests)

    def _commit(self, answered: list[tuple[Request, Reply]]) -> list[tuple[Request, Reply]]:
        answered = [each for each in answered if not self._is_from_another_model(*each)]
        if not (first := self.keep([(request.key, request, reply) for request, reply in answered], self.take)):
            return []
        self.bought += [reply for _, reply in answered]
        try:
            self.store.db.check_room()
        except HarnessError as error:
            self._halt(error if self._waiting or self._retries else None)
        return [(request, first[request.key]) for request, _ in answered]

    def keep(self, answered: Sequence[tuple[str, Request, Reply]], take: int) -> dict[str, Reply]:
        """Store replies under these keys, and return those that count. It is empty if they had to be rescued."""
        answers = []
        for key, request, reply in answered:
            sent = as_recorded(self.model, request)
            answers.append(Answer(key, dict(sent.model), sent.prompt, sent.params, sent.index, reply))
        try:
            with self.store.db.transaction():
                self._answers.add(answers, take)
                # Where locks do not work and two runs bought one answer, both use the first.
                return self._answers.replies((answer.key for answer in answers), take)
        except HarnessError as error:
            self._rescue.put_aside(answers, take)
            self._halt(error)
            return {}

    def _failed(self, job: _Job, error: RequestError) -> Results:
        if isinstance(error, NoRoomError):
            return [(request, error) for request in job.requests]
        step = self._pacer.failed([request.item.id for request in job.requests], job.attempts + 1, error)
        if step == "wait":
            # It goes to the back, so that a request which fails by its own fault does not hold up the others.
            if error.wait is None:
                job.attempts = max(job.attempts, 1)
            self._waiting.append(job)
        elif step == "retry":
            job.attempts += 1
            job.ready = time.monotonic() + FIRST_BACKOFF * 2.0 ** (job.attempts - 1)
            heapq.heappush(self._retries, job)
        return [(request, error) for request in job.requests] if step == "give up" else []

    def _halt(self, cause: BaseException | None) -> None:
        """Send nothing more. The first cause is the one that is reported."""
        self._stop = self._stop or cause

    @property
    def _served_as(self) -> str | None:
        """The name that all further answers must have, once there is one."""
        return next((name for name in self.served if name), None) if self._spare else None

    def _unasked_first(self, missing: list[Request]) -> list[Request]:
        """If the server still has the other model, what that one has answered is not bought from it again."""
        if not (self._served_as and self._spare):
            return missing
        keys = {request.key: self._spare(request)[0].key for request in missing}
        spares = self._answers.replies(keys.values(), self._spare(missing[0])[1])
        return sorted(missing, key=lambda request: keys[request.key] in spares)

    def _is_from_another_model(self, request: Request, reply: Reply) -> bool:
        """If it is, the reply is kept apart and the work stops."""
        self.served.setdefault(reply.served_model)
        if not (self._spare and reply.served_model) or reply.served_model == self._served_as:
            return False
        spare, take = self._spare(request)
        self.keep([(spare.key, spare, reply)], take)
        self.bought.append(reply)
        message = (
            f"the server now answers for {self.model.name} as {reply.served_model!r}, where the earlier answers came "
            f"from {self._served_as!r}. All are kept, but two models do not make one score. If the server goes back "
            f"to {self._served_as!r}, repeat the command"
        )
        self._halt(ModelChangedError(message))
        return True


class _Pacer:
    """How fast requests go out, and what follows a failure: a retry, a pause for all, or the end of the run."""

    def __init__(self, most: int, halt: Callable[[HarnessError], None]) -> None:
        self._most, self._window, self._halt = most, float(most), halt
        self._paused_until = 0.0
        self._has_answered = False
        self._forget_trouble()

    def _forget_trouble(self) -> None:
        """All of this counts from the last answer."""
        self._troubled_since: float | None = None
        self._is_away = False
        self._stumbling: set[str] = set()
        self._unavailable: set[str] = set()
        self._failing: set[str] = set()
        self._timed_out: list[str] = []

    def may_send(self, in_flight: int) -> bool:
        """A server that is away gets one request at a time."""
        return in_flight < (1 if self._is_away else int(self._window)) and time.monotonic() >= self._paused_until

    @property
    def retries_come_first(self) -> bool:
        """So many items are failing that new ones would only flood the server."""
        return len(self._stumbling) >= FAILING_ITEMS

    def answered(self) -> None:
        if self._is_away and time.monotonic() >= self._paused_until:  # An earlier answer was already on its way.
            log.info("The server is back.")
        self._has_answered = True
        self._window = min(self._most, self._window + 1 / self._window)
        self._forget_trouble()

    def failed(self, items: Sequence[str], attempts: int, error: RequestError) -> Literal["wait", "retry", "give up"]:
        """`attempts` counts this one. With "wait", the request is not at fault, and all requests pause."""
        if error.wait is not None:
            self._slow_down(error)
            return "wait"
        if isinstance(error, UnavailableError) and self._has_answered:
            self._unavailable.update(items if attempts == 1 else ())
            # One item that keeps failing says nothing about the server.
            if self._is_away or isinstance(error, NoConnectionError) or len(self._unavailable) > 1:
                self._wait_for_server(error)
                return "wait"
        if isinstance(error, TimedOutError):
            self._note_timeout(items, error)
        self._stumbling.update(items)
        if error.retry and attempts < (TIMED_OUT_ATTEMPTS if isinstance(error, TimedOutError) else ATTEMPTS):
            return "retry"
        self._failing.update(items)
        if error.fatal:
            self._stop(str(error))
        elif len(self._failing) >= FAILING_ITEMS:
            self._stop(f"{FAILING_ITEMS} items in a row failed: {error}")
        return "give up"

    def _slow_down(self, error: RequestError) -> None:
        """Pause everything and halve the concurrency, once for each burst of refusals."""
        now, troubled = time.monotonic(), self._troubled_for()
        wait = error.wait or min(60.0, max(FIRST_BACKOFF, troubled))
        if troubled + wait > PATIENCE:
            self._stop(f"rate limited for over {PATIENCE:g} s, counting the wait of {wait:.0f} s now due: {error}")
        elif now >= self._paused_until:
            self._window = max(1.0, self._window / 2)
            log.info("Rate limited: waiting %.1f s, then sending %d at a time. (%s)", wait, self._window, error)
        self._paused_until = max(self._paused_until, now + wait)

    def _wait_for_server(self, error: RequestError) -> None:
        troubled = self._troubled_for()
        patience = PATIENCE if isinstance(error, NoConnectionError) else GATEWAY_PATIENCE
        if troubled > patience:
            self._stop(f"the server has been away for over {patience:g} s: {error}")
        elif not self._is_away:
            log.info("The server is away. Waiting up to %g s for it. (%s)", patience, error)
        self._is_away = True
        self._paused_until = max(self._paused_until, time.monotonic() + min(5.0, max(FIRST_BACKOFF, troubled / 4)))

    def _note_timeout(self, items: Sequence[str], error: RequestError) -> None:
        self._timed_out += items
        count = len(self._timed_out)
        if count >= FAILING_ITEMS or (count >= 3 and len(set(self._timed_out)) > 1):
            self._stop(f"{count} requests in a row timed out, and a server may charge for those: {error}")

    def _troubled_for(self) -> float:
        self._troubled_since = self._troubled_since or time.monotonic()
        return time.monotonic() - self._troubled_since

    def _stop(self, message: str) -> None:
        self._halt(HarnessError(message))


def _batches(requests: Sequence[Request], size: int) -> list[list[Request]]:
    """A model that batches gets all the samples of a prompt together, so that it encodes the prompt once."""
    if size == 1:
        return [[request] for request in requests]
    batches: list[list[Request]] = [[]]
    for _, group in groupby(requests, key=lambda request: request.prompt):
        samples = list(group)
        if batches[-1] and len(batches[-1]) + len(samples) > size:
            batches.append([])
        batches[-1] += samples
    return batches
