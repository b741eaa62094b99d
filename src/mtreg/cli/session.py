"""What surrounds every command: its warnings and progress, and the ways in which it can end."""

import errno
import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NoReturn

from mtreg.base.errors import DataWarning, InputError
from mtreg.cli.progress import showing_progress
from mtreg.cli.terminal import tell

PARTLY_FAILED = 1
USER_FAULT = 2
# As a shell reports a program that the signal ended.
INTERRUPTED = 130
PIPE_CLOSED = 141
TERMINATED = 143

_REMEDIES = {
    errno.ENOSPC: "Free some space, or write to another disk.",
    errno.EDQUOT: "Free some space, or write to another disk.",
    errno.EFBIG: "Write to a disk that takes larger files.",
    errno.EACCES: "Check its permissions, and close it in other programs.",
    errno.EROFS: "Write to another folder.",
}

_shown: dict[str, bool] = {}  # each warning of this command, and whether it is about the data


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """Turn what is no fault of ours into one message and an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file or pipe gets UTF-8, and a terminal an escape for whatever it cannot show.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    # An exception, unlike the signal itself, removes half-written files on its way out.
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except InputError as error:
        _end(USER_FAULT, f"Error: {error}")
    except MemoryError:
        _end(USER_FAULT, "Error: Out of memory. Use fewer rows or columns, or -m fca.")
    except BrokenPipeError:
        _end(PIPE_CLOSED)
    except OSError as error:
        _end(USER_FAULT, f"Error: {_explained(error)}")
    except KeyboardInterrupt:
        _end(INTERRUPTED, "Interrupted.")
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def reporting(*, quiet: bool) -> Iterator[None]:
    """Show each warning once, as it comes and without Python's trimmings; and the progress."""
    _shown.clear()

    def show_warning(message: Warning | str, *_: Any) -> None:
        if str(message) not in _shown:
            _shown[str(message)] = isinstance(message, DataWarning)
            tell(f"Warning: {message}")

    progress = nullcontext() if quiet else showing_progress()
    with warnings.catch_warnings(action="always", category=DataWarning), progress:
        warnings.showwarning = show_warning  # type: ignore[assignment]
        yield


def warnings_so_far() -> list[str]:
    """Those about the data, for a command's JSON or its report."""
    return [message for message, is_about_data in _shown.items() if is_about_data]


def _explained(error: OSError) -> str:
    # The scratch file beside an output would mean nothing to the user.
    is_named = error.filename is not None and ".mtreg-" not in str(error.filename)
    place = f": {str(error.filename)!r}" if is_named else ""
    remedy = _REMEDIES.get(error.errno or 0, "Check the file's name and its disk.")
    return f"{error.strerror or error}{place}. {remedy}"


def _end(status: int, message: str | None = None) -> NoReturn:
    if message is not None:
        tell(message)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python flushes once more as it exits, and would complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
