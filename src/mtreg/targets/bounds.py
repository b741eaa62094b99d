"""Bounds that a target cannot pass, such as 0 and 100 for a percentage."""

import math
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.findings import Finding
from mtreg.data.schema import positions_of
from mtreg.numerics.arrays import Floats

_MOST_VALUES_SHOWN = 5


def as_bounds(bounds: Any, names: list[str]) -> Floats | None:
    """Return the user's bounds as (2, targets): the lows, then the highs, infinite where open."""
    if bounds is None:
        return None
    if not isinstance(bounds, Mapping):
        raise InputError(f"bounds must look like {{{names[0]!r}: (0, None)}}, not {bounds!r}.")
    limits = np.repeat([[-math.inf], [math.inf]], len(names), axis=1)
    for target, pair in zip(positions_of(bounds, names, "bounds"), bounds.values(), strict=True):
        low, high = limits[:, target] = low_and_high(pair)
        if not low < high:
            raise InputError(
                f"The bounds of {names[target]!r} are {pair!r}. Give (low, high) with low below "
                "high; None leaves a side open."
            )
    return limits


def values_outside(bounds: Floats, Y: Floats, names: list[str]) -> list[Finding]:
    """Return a finding for each target that has training values outside its bounds."""
    findings = []
    for name, y, (low, high) in zip(names, Y.T, bounds.T, strict=True):
        outside = y[(y < low) | (y > high)]
        if len(outside):
            values = list(dict.fromkeys(outside.tolist()))
            shown = ", ".join(f"{value:.12g}" for value in values[:_MOST_VALUES_SHOWN])
            more = ", ..." if len(values) > _MOST_VALUES_SHOWN else ""
            message = (
                f"Target {name!r} is outside its bounds, {low:g} to {high:g}, in {len(outside):,} "
                f"of {len(y):,} training rows: {shown}{more}."
            )
            remedy = "Check those values, or the bounds."
            findings.append(Finding("bounds", message, remedy, columns=(name,)))
    return findings


def low_and_high(pair: Any) -> tuple[float, float]:
    """Read a user's range as (low, high), infinite where open. Both are NaN if it is no range."""
    if isinstance(pair, Mapping) and pair and set(pair) <= {"low", "high"}:
        pair = pair.get("low"), pair.get("high")
    if isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2:
        low = -math.inf if pair[0] is None else pair[0]
        high = math.inf if pair[1] is None else pair[1]
        if isinstance(low, Real) and isinstance(high, Real):
            with suppress(OverflowError):  # a whole number beyond any float
                return float(low), float(high)
    return math.nan, math.nan
