"""Finding the best of a few ordered settings without trying them all."""

from collections.abc import Callable, Sequence
from typing import TypeVar

_Setting = TypeVar("_Setting")
_Outcome = TypeVar("_Outcome")


def descend(
    attempt: Callable[[_Setting], tuple[float, _Outcome]], settings: Sequence[_Setting], start: int
) -> tuple[float, _Outcome]:
    """Walk from `settings[start]` while the error falls, and return the best attempt.

    `attempt` takes a setting and returns (error, outcome).
    """
    best = attempt(settings[start])
    for neighbours in (settings[start + 1 :], settings[:start][::-1]):
        moved = False
        for setting in neighbours:
            tried = attempt(setting)
            if not tried[0] < best[0] * (1 - 1e-4):
                break
            best, moved = tried, True
        if moved:
            break
    return best
