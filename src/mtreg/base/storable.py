"""Which classes may go into a model file, and under what name."""

from collections.abc import Callable
from typing import Any, TypeVar

from mtreg.base.errors import InputError

_Class = TypeVar("_Class", bound=Callable[..., Any])

STORABLE: dict[str, Any] = {}


def storable(tag: str) -> Callable[[_Class], _Class]:
    """Let a class be saved under `tag`, which stays fixed when the class moves or is renamed.

    A dataclass is saved as its fields and rebuilt through its constructor, so `__post_init__`
    is where it refuses impossible values. An estimator is saved as its parameters and its
    attributes that end in an underscore. Those names are part of the file format.
    A function may be registered for a removed class, to build a replacement from its fields.
    """

    def register(cls: _Class) -> _Class:
        STORABLE[tag] = cls
        return cls

    return register


def require(condition: object, what: str) -> None:
    """Refuse an impossible fitted state, such as a damaged file may hold."""
    if not condition:
        raise InputError(f"The model is inconsistent: {what}.")
