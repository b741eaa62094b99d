"""A specification: the limits that some targets must lie within."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mtreg.base.errors import InputError, suggestion
from mtreg.io.names import match_column
from mtreg.numerics.arrays import Floats
from mtreg.targets.bounds import low_and_high


def as_limits(spec: Any, targets: list[str]) -> Floats:
    """The user's mapping as (2, targets): the lows, then the highs, infinite where open."""
    if not isinstance(spec, Mapping):
        raise InputError(f"A spec must look like {{{targets[0]!r}: (10, None)}}, not {spec!r}.")
    limits = np.outer([-np.inf, np.inf], np.ones(len(targets)))
    for key, pair in spec.items():
        name = match_column(str(key), targets) or dict(enumerate(targets)).get(key)
        if name is None:
            hint = suggestion(str(key), targets)
            raise InputError(
                f"The spec names {str(key)!r}, which the model does not predict. {hint}"
            )
        low, high = low_and_high(pair)
        if not low <= high:
            raise InputError(
                f"The limits of {name!r} are {pair!r}. Give (low, high) with low not above high; "
                "None leaves a side open."
            )
        place = targets.index(name)
        limits[:, place] = max(low, limits[0, place]), min(high, limits[1, place])
    return limits
