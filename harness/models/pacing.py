"""How fast requests go out, and what follows from a failure: a retry, a pause for all, or the end of the run."""

import time
from collections.abc import Sequence
from enum import Enum, auto

from harness.core.errors import HarnessError, NoConnectionError, RequestError, TimedOutError, UnavailableError
from harness.core.progress import log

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


class Next(Enum):
    WAIT = auto()
    """The request is not at fault. It goes back into the queue, and all requests pause."""
    RETRY = auto()
    GIVE_UP = auto()


def backoff(attempts: int) -> float:
    return FIRST_BACKOFF * 2.0 ** (attempts - 1)


class Pacer:
    def __init__(self, most: int) -> None:
        self.stop: HarnessError | None = None
        """Why the run cannot go on."""
        self._most, self._window = most, float(most)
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

    def failed(self, items: Sequence[str], attempts: int, error: RequestError) -> Next:
        """`attempts` counts this one."""
        if error.wait is not None:
            self._slow_down(error)
            return Next.WAIT
        if isinstance(error, UnavailableError) and self._has_answered:
            self._unavailable.update(items if attempts == 1 else ())
            # One item that keeps failing says nothing about the server.
            if self._is_away or isinstance(error, NoConnectionError) or len(self._unavailable) > 1:
                self._wait_for_server(error)
                return Next.WAIT
        if isinstance(error, TimedOutError):
            self._note_timeout(items, error)
        self._stumbling.update(items)
        if error.retry and attempts < (TIMED_OUT_ATTEMPTS if isinstance(error, TimedOutError) else ATTEMPTS):
            return Next.RETRY
        self._failing.update(items)
        if error.fatal:
            self._stop(str(error))
        elif len(self._failing) >= FAILING_ITEMS:
            self._stop(f"{FAILING_ITEMS} items in a row failed: {error}")
        return Next.GIVE_UP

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
        self.stop = self.stop or HarnessError(message)
