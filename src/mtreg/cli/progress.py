"""Showing the library's progress: as bars in a terminal, and as a line now and then in a log."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from mtreg.cli.terminal import tell
from mtreg.core.progress import listening
from mtreg.report.text import printable

_SECONDS_BEFORE_FIRST_LINE = 2
_SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress() -> Iterator[None]:
    display = _Bars() if sys.stderr.isatty() else _Lines()
    try:
        with listening(display):
            yield
    finally:
        display.close()


class _Lines:
    def __init__(self) -> None:
        self._due = monotonic() + _SECONDS_BEFORE_FIRST_LINE

    def __call__(self, label: str, done: int, total: int | None) -> None:
        if monotonic() >= self._due:
            self._due = monotonic() + _SECONDS_BETWEEN_LINES
            tell(f"{label}: {done:,}" + ("" if total is None else f" of {total:,}"))

    def close(self) -> None:
        """Lines leave nothing to clear away."""


class _Bars:
    """One bar per unfinished label. The screen is left alone while there is none."""

    def __init__(self) -> None:
        self._bars: Any = None
        self._tasks: dict[str, Any] = {}
        self._lock = threading.Lock()

    def __call__(self, label: str, done: int, total: int | None) -> None:
        with self._lock:
            if self._bars is None:
                self._bars = _new_bars()
                self._bars.start()
            if label not in self._tasks:
                self._tasks[label] = self._bars.add_task(printable(label), total=total)
            self._bars.update(self._tasks[label], completed=done, total=total)
            if done == total:
                self._bars.remove_task(self._tasks.pop(label))
            if not self._tasks:
                self.close()

    def close(self) -> None:
        if self._bars is not None:
            self._bars.stop()
            self._bars = None


def _new_bars() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        # While bars show, warnings pass through this console, to be printed above them.
        console=Console(file=sys.stderr, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
    )
