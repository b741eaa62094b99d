"""What surrounds every command: its warnings and progress, and the ways in which it can end."""

import errno
import io
import os
import re
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NoReturn

from mtreg.base.errors import DataWarning, InputError
from mtreg.base.findings import Finding, warn_of
from mtreg.cli.progress import showing_progress
from mtreg.cli.terminal import tell

PARTLY_FAILED = 1
USER_FAULT = 2
# These are the statuses that a shell reports for a program that the signal ended.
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

# The remedy of a finding names a setting as Python does. Most options have the same name.
_SETTING = re.compile(r"""(?<![\w'"-])([a-z]+)=(True|"[^"]*"|'[^']*'|(?![\w(\[{]))""")
_TOTAL = re.compile(r"total=\(names, (.+)\)")
_FLAGS = {
    "groups": "--group",
    "categories": "--category",
    "transforms": "--transform",
    "numbers": "-x",
}
_MOST_PARTS_SHOWN = 8

_shown: dict[str, Finding | None] = {}  # each warning of this command; None if not about the data


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """Turn an error that is not a bug in mtreg into one message and an exit status."""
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
    """Show the progress, and each warning once, as it comes and without a source location."""
    _shown.clear()

    def show_warning(warning: Warning | str, *_: Any) -> None:
        finding = _finding_of(warning)
        text = str(finding or warning)
        if text not in _shown:
            _shown[text] = finding
            tell(f"Warning: {text}")

    progress = nullcontext() if quiet else showing_progress()
    with warnings.catch_warnings(action="always", category=DataWarning), progress:
        warnings.showwarning = show_warning  # type: ignore[assignment]
        yield


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Hold back the data warnings, and yield a list of the first for each kind and columns."""
    messages: list[str] = []
    seen = set()
    show_others = warnings.showwarning

    def hold(warning: Any, *details: Any) -> None:
        finding = _finding_of(warning)
        if finding is None:
            show_others(warning, *details)
        elif (key := (warning.kind or str(warning), warning.columns)) not in seen:
            seen.add(key)
            messages.append(str(finding))

    with warnings.catch_warnings(action="always", category=DataWarning):
        warnings.showwarning = hold  # type: ignore[assignment]
        yield messages


def warn(*messages: str) -> None:
    """Show warnings that a command has worded itself."""
    warn_of(Finding("", message) for message in messages)


def findings_so_far() -> list[Finding]:
    """Return what this command has said about the data, for its report."""
    return [finding for finding in _shown.values() if finding is not None]


def warnings_so_far() -> list[str]:
    """Return this command's warnings about the data as text, for its JSON."""
    return list(map(str, findings_so_far()))


def with_flags(finding: Finding) -> Finding:
    """Return the finding with its remedy reworded to name command-line options."""

    def flag(setting: re.Match[str]) -> str:
        name, value = setting.groups()
        option = _FLAGS.get(name, f"--{name}")
        return option if value in ("", "True") else f"{option} {value}"

    parts = "+".join(finding.columns) if len(finding.columns) <= _MOST_PARTS_SHOWN else "A+B+C"
    remedy = _SETTING.sub(flag, finding.remedy)
    remedy = _TOTAL.sub(lambda total: f"--total {parts}={total[1]}", remedy)
    return replace(finding, remedy=remedy)


def _finding_of(warning: Warning | str) -> Finding | None:
    if not isinstance(warning, DataWarning):
        return None
    if warning.finding is None:
        return Finding(warning.kind or "warning", str(warning), columns=warning.columns)
    return with_flags(warning.finding)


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
