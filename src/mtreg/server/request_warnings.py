"""Each request's own warnings, while other requests run in other threads.

`warnings.catch_warnings` swaps state that all threads share. So it is entered once, for the life
of the server, and each warning finds its request through a context variable.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from mtreg.base.errors import DataWarning

_caught: ContextVar[list[DataWarning] | None] = ContextVar("caught_warnings", default=None)


@contextmanager
def routing_warnings() -> Iterator[None]:
    """Inside this block, `catching_warnings` works in any thread."""
    show_others = warnings.showwarning

    def route(warning: Any, *details: Any) -> None:
        if isinstance(warning, DataWarning) and (caught := _caught.get()) is not None:
            caught.append(warning)
        else:
            show_others(warning, *details)

    with warnings.catch_warnings(action="always", category=DataWarning):
        warnings.showwarning = route  # type: ignore[assignment]
        yield


@contextmanager
def catching_warnings() -> Iterator[list[DataWarning]]:
    caught: list[DataWarning] = []
    token = _caught.set(caught)
    try:
        yield caught
    finally:
        _caught.reset(token)
