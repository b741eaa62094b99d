"""Work that is done only if its result is asked for."""

from collections.abc import Callable
from typing import Any


class Deferred:
    """Stands for what `compute` returns. A model file holds the result in its place."""

    def __init__(self, compute: Callable[[], Any]) -> None:
        self._compute: Callable[[], Any] | None = compute
        self._result: Any = None

    def result(self) -> Any:
        # Two threads may both compute it, and get the same.
        if (compute := self._compute) is not None:
            self._result, self._compute = compute(), None
        return self._result


def resolved(value: Any) -> Any:
    return value.result() if isinstance(value, Deferred) else value
