"""Long work in a terminal: its progress and warnings on stderr, and stopping it so that paid work is stored first."""

import io
import logging
import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from harness.core.text import visible

T = TypeVar("T")
log = logging.getLogger("harness")
FILE_LOG = "harness.files"
"""The logger for what was read. A command may read a file twice, and shows each of these messages once."""
_OUTER: ContextVar[Any] = ContextVar("outer", default=None)
_HANG_UP = getattr(signal, "SIGHUP", None)


def progress(label: str, total: float | None, unit: str, done: float = 0, **more: Any) -> Any:
    """A tqdm bar that shows only once work has taken a while, and seldom redraws in a log file."""
    from tqdm import tqdm

    label = visible(label)  # It may be the name of a model or a corpus, as the user typed it.
    if (outer := _OUTER.get()) is not None:
        form = "{desc}: {n_fmt} of {total_fmt}"
        return tqdm(desc=label, total=total, initial=done, file=_Postfix(outer), bar_format=form, position=0, **more)
    live = sys.stderr.isatty()
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=unit,
        delay=1 if live else 5,
        mininterval=0.2 if live else 15,
        maxinterval=60,
        dynamic_ncols=True,
        **more,
    )


def tracked(label: str, items: Collection[T], unit: str) -> Iterator[T]:
    """The items, with a bar that counts them."""
    yield from progress(label, len(items), unit, iterable=items)


@contextmanager
def one_display(label: str, total: int, unit: str) -> Iterator[Any]:
    """A bar at whose end every bar that is opened meanwhile shows its count."""
    with progress(label, total, unit, miniters=0, smoothing=0) as bar:
        token = _OUTER.set(bar)
        try:
            yield bar
        finally:
            _OUTER.reset(token)


@contextmanager
def ticking(bar: Any) -> Iterator[None]:
    """Keep a bar's clock going while this thread is busy. The bar needs `miniters=0`."""
    done = threading.Event()

    def tick() -> None:
        while not done.wait(1):
            bar.update(0)

    (thread := threading.Thread(target=tick, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def clear_display() -> None:
    """Make room for a message. The display comes back at its next step."""
    if (bar := _OUTER.get()) is not None and not bar.disable and bar.last_print_t > bar.start_t:
        bar.clear()


class _Postfix(io.TextIOBase):
    def __init__(self, bar: Any) -> None:
        self._bar = bar

    def write(self, text: str) -> int:
        if text.strip():
            self._bar.set_postfix_str(text.strip(), refresh=False)
            self._bar.update(0)
        return len(text)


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
