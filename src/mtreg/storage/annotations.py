"""Checking what a file contains against the type annotations of the class that it is for."""

import inspect
from collections.abc import Mapping, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import numpy as np

from mtreg.base.storable import STORABLE, require
from mtreg.numerics.arrays import Bools, Floats, Ints
from mtreg.predictors.primitives import Predictor

_ARRAY_KINDS = {Floats: "fiu", Ints: "iu", Bools: "b"}


def built(cls: Any, *arguments: Any, **keywords: Any) -> Any:
    """Call `cls` with these arguments, after checking that they have the types it declares."""
    check_attributes(cls, dict(zip(_annotations(cls), arguments, strict=False)) | keywords)
    return cls(*arguments, **keywords)


def check_attributes(cls: type, attributes: Mapping[str, Any]) -> None:
    """Refuse a value that contradicts its annotation. One without an annotation may be anything."""
    annotations = _annotations(cls)
    for name, value in attributes.items():
        if name in annotations:
            require(_fits(value, annotations[name]), f"the type of {cls.__name__}.{name}")


@cache
def _annotations(cls: type) -> dict[str, Any]:
    bases = reversed(getattr(cls, "__mro__", [cls]))
    return {name: hint for base in bases for name, hint in inspect.get_annotations(base).items()}


def _fits(value: Any, hint: Any) -> bool:
    origin, parts = get_origin(hint), get_args(hint)
    if hint in _ARRAY_KINDS:
        return isinstance(value, np.ndarray) and value.dtype.kind in _ARRAY_KINDS[hint]
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin in (list, Sequence) or (origin is tuple and parts[-1] is ...):
        return isinstance(value, list | tuple) and all(_fits(item, parts[0]) for item in value)
    if origin is tuple:
        is_whole = isinstance(value, tuple) and len(value) == len(parts)
        return is_whole and all(map(_fits, value, parts))
    if origin in (dict, Mapping):
        return isinstance(value, dict) and all(_fits(item, parts[1]) for item in value.values())
    if hint is float:
        return isinstance(value, int | float)
    if hint is Predictor:
        return hasattr(value, "predict")
    if hint in (NoneType, bool, int, str, np.ndarray) or hint in STORABLE.values():
        return isinstance(value, hint)
    return True
