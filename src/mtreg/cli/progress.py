"""Showing the library's progress: as bars in a terminal, and as a line now and then in a log."""

import math
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from time import monotonic

from mtreg.base.progress import listening
from mtreg.base.text import printable
from mtreg.cli.terminal import tell

_SECONDS_BEFORE_FIRST_LINE = 2
_SECONDS_BETWEEN_LINES = 10


def showing_progress() -> AbstractContextManager[None]:
    return _bars() if sys.stderr.isatty() else listening(_Lines())


class _Stopwatch:
    """A record of when each unfinished task began, for estimating the time that it has left."""

    def __init__(self) -> None:
        self._started: dict[str, float] = {}

    def time_left(self, label: str, done: int, total: int | None) -> str:
        """Return the time left as text, or "" if no step is done or the total is unknown."""
        if done == 0:
            self._started[label] = monotonic()
        if done == 0 or total is None:
            return ""
        seconds = (monotonic() - self._started[label]) * (total - done) / done
        if seconds < 100:
            return f"about {math.ceil(seconds)} s left"
        minutes = seconds / 60
        return (
            f"about {minutes:.0f} min left" if minutes < 100 else f"about {minutes / 60:.1f} h left"
        )


class _Lines:
    """A listener that prints a line now and then for lasting work, and nothing for a short job."""

    def __init__(self) -> None:
        self._stopwatch = _Stopwatch()
        self._due: float | None = None

    def __call__(self, label: str, done: int, total: int | None) -> None:
        self._due = self._due or monotonic() + _SECONDS_BEFORE_FIRST_LINE
        left = self._stopwatch.time_left(label, done, total)
        is_under_way = done > 1 if total is None else 0 < done < total
        if is_under_way and monotonic() >= self._due:
            self._due = monotonic() + _SECONDS_BETWEEN_LINES
            tell(f"{label}: {done:,}" + ("" if total is None else f" of {total:,}, {left}"))


@contextmanager
def _bars() -> Iterator[None]:
    """Show one bar for each unfinished task, and leave the screen alone while there is none."""
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[left]}"),
        # While bars show, warnings pass through this console, to be printed above them.
        console=Console(file=sys.stderr, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
    )
    tasks: dict[str, progress.TaskID] = {}
    stopwatch, lock = _Stopwatch(), threading.Lock()

    def update(label: str, done: int, total: int | None) -> None:
        with lock:
            if label not in tasks:
                tasks[label] = bars.add_task(printable(label), total=total, left="")
            left = stopwatch.time_left(label, done, total)
            bars.update(tasks[label], completed=done, total=total, left=left)
            if done == total:
                bars.remove_task(tasks.pop(label))
            if tasks:
                bars.live.start(refresh=True)
            else:
                bars.live.stop()

    try:
        with listening(update):
            yield
    finally:
        bars.live.stop()
