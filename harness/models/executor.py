"""Buys the answers that the store lacks, and commits each as it arrives.

Worker threads only call the model. One loop decides what is sent and commits what comes back, and it sends
nothing new until it has committed, so a kill loses at most the requests in flight.
"""

import heapq
import queue
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby

from harness.core.errors import HarnessError, RequestError
from harness.core.interfaces import Model
from harness.core.progress import log, progress
from harness.core.records import Reply, Request
from harness.core.text import well_formed
from harness.models.capabilities import Capabilities
from harness.store import rescue
from harness.store.answers import Answers
from harness.store.workspace import Workspace

DELIVERY_INTERVAL = 0.3
"""Answers are committed one by one; what is derived from them can wait this many seconds."""
ATTEMPTS = 4
FIRST_BACKOFF = 0.5
PATIENCE = 600.0
"""Seconds of rate limiting without one answer, after which the run stops."""
FAILING_ITEMS = 10
"""Items that fail in a row before the endpoint counts as down."""

Results = list[tuple[Request, Reply | RequestError]]
Deliver = Callable[[Results], None]


@dataclass(order=True)
class _Job:
    ready: float
    requests: list[Request] = field(compare=False)
    attempts: int = field(default=0, compare=False)


class Executor:
    def __init__(self, model: Model, store: Workspace, take: int = 0, concurrency: int | None = None) -> None:
        self.model, self.store, self.take = model, store, take
        self.bought: list[Reply] = []
        self._answers = Answers(store)
        self._cacheable = Capabilities.of(model).cacheable
        self._most = (concurrency or model.concurrency) if model.concurrency else 1
        self._window = float(self._most)
        self._waiting: deque[_Job] = deque()
        self._retries: list[_Job] = []
        self._finished: queue.SimpleQueue[tuple[_Job, list[Reply] | Exception]] = queue.SimpleQueue()
        self._in_flight = 0
        self._paused_until = 0.0
        self._limited_since: float | None = None
        self._failing: set[str] = set()
        self._stop: BaseException | None = None

    def stored(self, requests: Sequence[Request]) -> dict[str, Reply]:
        return self._answers.replies((r.key for r in requests), self.take) if self._cacheable else {}

    def execute(self, requests: Sequence[Request], deliver: Deliver) -> None:
        """Call `deliver` with every reply, stored or bought, and with every request that failed for good."""
        rescue.recover(self.store)
        known = self.stored(requests)
        deliver([(request, known[request.key]) for request in requests if request.key in known])
        missing = [request for request in requests if not known or request.key not in known]
        if not missing:
            return
        self.model.check()
        self.model.load()
        self._waiting.extend(_Job(0.0, batch) for batch in _batches(missing, self.model.batch_size))
        with progress(self.model.name, len(requests), "request", len(known)) as bar, self._gentle_interrupt():
            while self._busy():
                results, until = [], time.monotonic() + DELIVERY_INTERVAL
                while self._busy() and time.monotonic() < until:
                    results += self._step()
                try:
                    deliver(results)
                except Exception as error:  # what is in flight is paid for, so it is still collected
                    self._stop = self._stop or error
                bar.update(len(results))
        if self._stop:
            raise self._stop

    def _busy(self) -> bool:
        return bool(self._in_flight or ((self._waiting or self._retries) and not self._stop))

    def _step(self) -> Results:
        """Take in one finished job or, if there is none, send one."""
        now = time.monotonic()
        free = self._in_flight < int(self._window) and now >= self._paused_until and not self._stop
        if free and self._finished.empty():
            if self._retries and self._retries[0].ready <= now:
                return self._send(heapq.heappop(self._retries))
            if self._waiting:
                return self._send(self._waiting.popleft())
        try:
            job, result = self._finished.get(timeout=0.05)
        except queue.Empty:
            return []
        self._in_flight -= 1
        if isinstance(result, RequestError):
            return self._failed(job, result)
        if isinstance(result, Exception):
            self._stop = self._stop or result
            return []
        return self._answered(job, result)

    def _send(self, job: _Job) -> Results:
        known = self.stored(job.requests)  # another run may have bought some meanwhile
        results: Results = [(r, known[r.key]) for r in job.requests if r.key in known] if known else []
        job.requests = [request for request in job.requests if not known or request.key not in known]
        if job.requests:
            self._in_flight += 1
            if self.model.concurrency:
                threading.Thread(target=self._call, args=(job,), daemon=True).start()
            else:
                self._call(job)
        return results

    def _call(self, job: _Job) -> None:
        try:
            replies = self.model.generate(job.requests)
            if len(replies) != len(job.requests):
                raise HarnessError(f"{self.model.name} gave {len(replies)} replies to {len(job.requests)} requests")
            self._finished.put((job, [replace(reply, text=well_formed(reply.text)) for reply in replies]))
        except Exception as error:
            self._finished.put((job, error))

    def _answered(self, job: _Job, replies: list[Reply]) -> Results:
        if self._cacheable:
            answers = list(zip(job.requests, replies, strict=True))
            try:
                self._answers.add(answers, self.take)
            except HarnessError as error:
                rescue.put_aside(self.store, answers, self.take)
                self._stop = self._stop or error
                return []
            self.bought += replies
            first = self.stored(job.requests)  # if two runs bought one answer, both use the first
            replies = [first[request.key] for request in job.requests]
        self._failing.clear()
        self._limited_since = None
        self._window = min(self._most, self._window + 1 / self._window)
        return list(zip(job.requests, replies, strict=True))

    def _failed(self, job: _Job, error: RequestError) -> Results:
        if error.wait is not None:
            self._slow_down(error)
            self._waiting.appendleft(job)
            return []
        job.attempts += 1
        if error.retry and job.attempts < ATTEMPTS:
            job.ready = time.monotonic() + FIRST_BACKOFF * 2 ** (job.attempts - 1)
            heapq.heappush(self._retries, job)
            return []
        self._failing.update(request.item.id for request in job.requests)
        if error.fatal:
            self._stop = self._stop or HarnessError(str(error))
        elif len(self._failing) >= FAILING_ITEMS:
            self._stop = self._stop or HarnessError(f"{FAILING_ITEMS} items in a row failed: {error}")
        return [(request, error) for request in job.requests]

    def _slow_down(self, error: RequestError) -> None:
        """Pause everything and halve the concurrency, once for each burst of refusals."""
        now = time.monotonic()
        self._limited_since = self._limited_since or now
        wait = error.wait or min(60.0, max(FIRST_BACKOFF, now - self._limited_since))
        if now + wait - self._limited_since > PATIENCE:
            self._stop = self._stop or HarnessError(f"rate limited for over {PATIENCE:g} s: {error}")
        elif now >= self._paused_until:
            self._window = max(1.0, self._window / 2)
            log.info("Rate limited: waiting %.1f s, then sending %d at a time.", wait, self._window)
        self._paused_until = max(self._paused_until, now + wait)

    @contextmanager
    def _gentle_interrupt(self) -> Iterator[None]:
        """The first Ctrl-C lets the requests in flight finish, since they are paid for. The second quits."""

        def interrupt(*_: object) -> None:
            if isinstance(self._stop, KeyboardInterrupt):
                raise KeyboardInterrupt
            self._stop = KeyboardInterrupt()
            log.info("Stopping once the answers in flight are stored. Ctrl-C again drops them.")

        if threading.current_thread() is not threading.main_thread():
            yield
            return
        before = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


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
