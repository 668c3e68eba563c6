"""Stopping gently, so that work which is paid for can be stored first."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness.core.progress import log

_HANG_UP = getattr(signal, "SIGHUP", None)


@contextmanager
def gentle_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C, SIGTERM or SIGHUP calls `stop`. A second Ctrl-C or SIGTERM quits at once."""
    is_stopping = False

    def interrupt(number: int, _frame: object) -> None:
        nonlocal is_stopping
        if is_stopping and number != _HANG_UP:  # A dropped connection sends SIGHUP twice: the shell passes it on.
            raise KeyboardInterrupt
        if not is_stopping:
            is_stopping = True
            stop()
            log.info("Stopping once the answers in flight are stored. Ctrl-C again drops them.")

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [signal.SIGINT, signal.SIGTERM]
    if _HANG_UP and signal.getsignal(_HANG_UP) is not signal.SIG_IGN:  # Under nohup, the run goes on.
        numbers.append(_HANG_UP)
    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
