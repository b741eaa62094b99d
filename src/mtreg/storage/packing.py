"""Storable objects as JSON and arrays, and back.

None, booleans, numbers, text and lists stand for themselves. Anything else is a JSON object
with one key that says what it is. Storable objects and arrays are listed once and referred to by
number. An object can only refer to earlier ones, so a file cannot describe a cycle.
"""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.storable import STORABLE, require
from mtreg.storage.annotations import built, check_attributes
from mtreg.storage.archive import Refusal

_ESTIMATORS = "mtreg.storage.estimators"  # imported only when needed, as it takes a second
_LONGEST_DESCRIPTION = 200
_MOST_SHARING = 100  # the objects that a walk of the model visits, per reference in the file


class Unstorable(InputError):
    """The error for a model that holds something which a model file cannot store."""


class Packer:
    """A converter of values to JSON, which collects the objects and arrays that they refer to."""

    def __init__(self) -> None:
        import_module(_ESTIMATORS)
        self.objects: list[dict[str, Any]] = []
        self.arrays: list[np.ndarray] = []
        self._tags = {cls: tag for tag, cls in STORABLE.items()}
        # References are stored by id. Each value is held too, or a later one could be given its id.
        self._references: dict[int, tuple[Any, dict[str, int]]] = {}

    def pack(self, value: Any) -> Any:
        match value:
            case np.bool_() | np.integer() | np.floating() | np.str_():
                return self.pack(float(value) if isinstance(value, np.floating) else value.item())
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | bool() | int() | float() | str():
                return value
            case _ if type(value) in self._tags or _is_numeric_array(value):
                return self._refer_to(value)
            case list():
                return [self.pack(item) for item in value]
            case tuple() if type(value) is tuple:
                return {"tuple": [self.pack(item) for item in value]}
            case Mapping():
                return {"dict": [[self.pack(key), self.pack(item)] for key, item in value.items()]}
            case np.ndarray(ndim=1) if all(isinstance(item, str) for item in value):
                return {"names": value.tolist()}
        if (stand_in := as_stand_in(value)) is not None:
            return self._refer_to(stand_in)
        raise Unstorable(
            f"This model holds a {type(value).__name__}, which a model file cannot store: it "
            "holds no code, only mtreg's own methods. Use a built-in learner, as in "
            "make_model('st', estimator='bagged-trees'), or save this model with joblib.dump."
        )

    def _refer_to(self, value: Any) -> dict[str, int]:
        if id(value) not in self._references:
            if isinstance(value, np.ndarray):
                self.arrays.append(value)
                reference = {"array": len(self.arrays) - 1}
            else:
                self.objects.append(self._pack_object(value))
                reference = {"object": len(self.objects) - 1}
            self._references[id(value)] = value, reference
        return self._references[id(value)][1]

    def _pack_object(self, value: Any) -> dict[str, Any]:
        if dataclasses.is_dataclass(value):
            names = [field.name for field in dataclasses.fields(value) if field.init]
            arguments = {name: self.pack(getattr(value, name)) for name in names}
            return {"type": self._tags[type(value)], "arguments": arguments}
        params = value.get_params(deep=False)
        return {
            "type": self._tags[type(value)],
            "arguments": {name: self._pack_param(param) for name, param in params.items()},
            "fitted": {
                name: self.pack(attribute)
                for name, attribute in vars(value).items()
                if _is_fitted_name(name)
            },
        }

    def _pack_param(self, param: Any) -> Any:
        """Pack a parameter, or a placeholder if it cannot be stored. Predicting needs none."""
        if isinstance(param, np.random.RandomState | np.random.Generator):
            return None  # like the generator, None gives other numbers at each fit
        try:
            return self.pack(param)
        except Unstorable:
            return self.pack(STORABLE["not-stored"](described(param)))


class Unpacker:
    """A builder of what a `Packer` listed, on demand. It calls only storable constructors."""

    def __init__(self, objects: list[dict[str, Any]], arrays: list[np.ndarray]) -> None:
        self._entries, self._arrays = objects, arrays
        self._objects: dict[int, Any] = {}
        # Limit the sharing of parts. Forty blends, each of two references to the one before, would
        # never finish a prediction.
        sizes: list[int] = []  # the size of each object, counting shared parts at every use
        parts = [list(_references(entry)) for entry in objects]
        most = _MOST_SHARING * (sum(map(len, parts)) + 1)
        for numbers in parts:
            require(all(0 <= number < len(sizes) for number in numbers), "a part of itself")
            sizes.append(1 + sum(sizes[number] for number in numbers))
            require(sizes[-1] <= most, "parts that multiply without end")

    def unpack(self, value: Any) -> Any:
        match value:
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.unpack(item) for item in value]
            case {"float": "nan" | "inf" | "-inf" as text}:
                return float(text)
            case {"tuple": list(items)}:
                return tuple(self.unpack(items))
            case {"dict": list(pairs)}:
                return dict(self.unpack(pairs))
            case {"names": list(names)} if all(isinstance(name, str) for name in names):
                return np.array(names, dtype=object)
            case {"array": int(number)} if 0 <= number < len(self._arrays):
                return self._arrays[number]
            case {"object": int(number)} if 0 <= number < len(self._entries):
                if number not in self._objects:
                    self._objects[number] = self._unpack_object(self._entries[number])
                return self._objects[number]
        require(False, "a value of no known kind")

    def _unpack_object(self, entry: dict[str, Any]) -> Any:
        if entry["type"] not in STORABLE:
            import_module(_ESTIMATORS)
        if entry["type"] not in STORABLE:
            raise Refusal(
                f"holds a part of type {str(entry['type'])[:40]!r}, which only a newer mtreg or "
                "another package knows. Upgrade mtreg, or import that package first."
            )
        cls = STORABLE[entry["type"]]
        arguments = {name: self.unpack(value) for name, value in entry["arguments"].items()}
        fitted = {name: self.unpack(value) for name, value in entry.get("fitted", {}).items()}
        require(all(map(_is_fitted_name, fitted)), "an attribute that is not a fitted one")
        if not hasattr(cls, "get_params"):
            return built(cls, **arguments, **fitted)
        check_attributes(cls, fitted)
        estimator = cls(**arguments)
        vars(estimator).update(fitted)
        return estimator


def _references(value: Any) -> Iterator[int]:
    """Yield the numbers of the objects that a piece of the document refers to."""
    match value:
        case {"object": int(number)}:
            yield number
        case dict() | list():
            for item in value.values() if isinstance(value, dict) else value:
                yield from _references(item)


def as_stand_in(value: Any) -> Any:
    """Return a stand-in for another library's model, or None unless it lowers to primitives."""
    import_module(_ESTIMATORS)
    return STORABLE["stand-in"].of(value)


def described(value: Any) -> str:
    return " ".join(repr(value).split())[:_LONGEST_DESCRIPTION]


def _is_numeric_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
