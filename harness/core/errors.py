"""Errors that reach the user as a message, without a traceback."""

import logging
import os
import zlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from harness.core.progress import FILE_LOG, log

if TYPE_CHECKING:
    from harness.core.records import Reply

UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, zlib.error)
"""What reading a damaged record of the store may raise."""
_HIDDEN: set[str] = set()


class HarnessError(Exception):
    """The work could not be done."""

    exit_code = 1
    may_be_billed = False
    """A server may have done the work and charged for it, although no answer came of it."""
    _usage: "Reply | None" = None
    """What it reported of that work."""

    def __str__(self) -> str:
        return without_hidden(super().__str__())


class InputError(HarnessError):
    """A bad file, option or name."""

    exit_code = 2


class DamagedError(InputError):
    """A stored run or study cannot be read."""


class MissingSplitError(InputError):
    """The data set has no split of that name."""


class MissingExtraError(InputError):
    """An optional part of the harness is not installed."""

    def __init__(self, what: str, extra: str) -> None:
        self.remedy = f"pip install '.[{extra}]'"
        super().__init__(
            f"{what} needs the extra `{extra}`, which is not installed. In the harness's folder, run {self.remedy}, "
            f"or repeat your install from git with nc-harness[{extra}]"
        )


class UnsupportedLanguageError(InputError):
    """A scorer or a judge cannot read the data's language."""


class UndefinedScoreError(HarnessError):
    """The values give no score, as when every answer in a correlation is the same."""


class ModelUnavailableError(HarnessError):
    """A model that a scorer needs could be neither found nor downloaded."""


class ModelChangedError(HarnessError):
    """A server has named different models in answers that would make one score."""


class RequestError(HarnessError):
    """One request failed, and the others may still succeed. Any other error from a model stops the run.

    `wait` marks a rate limit: all requests pause for at least that many seconds. `fatal` stops the run
    once the retries are used up.
    """

    def __init__(self, message: str, *, retry: bool = True, wait: float | None = None, fatal: bool = False) -> None:
        super().__init__(message)
        self.retry, self.wait, self.fatal = retry, wait, fatal


class NoRoomError(RequestError):
    """The server does not allow the higher token limit under which a cut-off reply was asked for again."""


class UnavailableError(RequestError):
    """The server may be away for a while, as behind a gateway's 502."""


class NoConnectionError(UnavailableError):
    """Nothing answers at the address. That is a wrong URL, unless the server has answered before."""

    def __init__(self, message: str) -> None:
        super().__init__(message, fatal=True)


class TimedOutError(RequestError):
    """The reply came too late. It may have been paid for all the same."""

    may_be_billed = True


def perhaps_billed(error: RequestError) -> RequestError:
    error.may_be_billed = True
    return error


def hide_folder(folder: os.PathLike[str]) -> None:
    """From now on, errors and logged messages call a file in this folder by its name alone."""
    _HIDDEN.add(f"{folder}{os.sep}")
    for logger in (log, logging.getLogger(FILE_LOG)):
        logger.addFilter(_hide_in_log)


def without_hidden(text: str) -> str:
    for folder in tuple(_HIDDEN):
        text = text.replace(folder, "")
    return text


def _hide_in_log(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_hidden(record.getMessage()), ()
    return True


def listing(names: Iterable[str], most: int = 8) -> str:
    """Names for a message: 'a, b, c and 5 more'."""
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def brief(error: BaseException) -> str:
    """A library's error in one line."""
    return " ".join(str(error).split())[:400] or type(error).__name__
