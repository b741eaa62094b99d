"""Progress of long work. The library reports it; whoever is listening shows it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

_Item = TypeVar("_Item")

# Called with a label, the steps done, and the steps in all (None while that is unknown).
Listener = Callable[[str, int, int | None], None]

_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send progress to `listener` inside this block. None silences it."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(items: Iterable[_Item], label: str, total: int | None = None) -> Iterator[_Item]:
    """Yield the items, and report each one as done when the next is asked for."""
    listener = _listener.get() or (lambda *_: None)
    done = 0
    listener(label, done, total)
    for done, item in enumerate(items, start=1):
        yield item
        listener(label, done, total)
    if done != total:
        listener(label, done, done)
