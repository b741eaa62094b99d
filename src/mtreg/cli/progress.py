"""Showing the library's progress: as bars in a terminal, and as a line now and then in a log."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from time import monotonic

from mtreg.base.text import printable
from mtreg.cli.terminal import tell
from mtreg.core.progress import listening

_SECONDS_BEFORE_FIRST_LINE = 2
_SECONDS_BETWEEN_LINES = 10


def showing_progress() -> AbstractContextManager[None]:
    return _bars() if sys.stderr.isatty() else listening(_Lines())


class _Lines:
    def __init__(self) -> None:
        self._due = monotonic() + _SECONDS_BEFORE_FIRST_LINE

    def __call__(self, label: str, done: int, total: int | None) -> None:
        if monotonic() >= self._due:
            self._due = monotonic() + _SECONDS_BETWEEN_LINES
            tell(f"{label}: {done:,}" + ("" if total is None else f" of {total:,}"))


@contextmanager
def _bars() -> Iterator[None]:
    """One bar per unfinished label. The screen is left alone while there is none."""
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        # While bars show, warnings pass through this console, to be printed above them.
        console=Console(file=sys.stderr, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
    )
    tasks: dict[str, progress.TaskID] = {}
    lock = threading.Lock()

    def update(label: str, done: int, total: int | None) -> None:
        with lock:
            if label not in tasks:
                tasks[label] = bars.add_task(printable(label), total=total)
            bars.update(tasks[label], completed=done, total=total)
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
