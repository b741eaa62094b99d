"""Specifications: the limits that targets, or summaries of several targets, must lie within."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mtreg.base.errors import InputError, quoted, suggestion
from mtreg.data.levels import Levels
from mtreg.io.names import find_columns, match_column
from mtreg.io.values import flag_of, is_flag_word
from mtreg.numerics.arrays import Bools, Floats, Ints
from mtreg.targets.bounds import low_and_high

_STATISTICS: dict[str, Any] = {"max": np.max, "min": np.min, "mean": np.mean, "sum": np.sum}
_SUMMARY = re.compile(rf"\s*({'|'.join(_STATISTICS)})\s*\((.*)\)\s*", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Quantity:
    """One figure for each row: a target, or a summary of several targets such as their peak."""

    name: str
    targets: Ints  # the positions of the targets that it depends on
    statistic: str | None = None  # "max", "min", "mean" or "sum"; None for a single target

    def of(self, values: Floats) -> Floats:
        """Compute the figure from predictions or draws whose last axis holds all the targets."""
        if self.statistic is None:
            return values[..., self.targets[0]]
        return _STATISTICS[self.statistic](values[..., self.targets], axis=-1)


@dataclass(frozen=True)
class Spec:
    """Some quantities, each with the range that it must lie in."""

    quantities: list[Quantity]
    limits: Floats  # (2, quantities): the lows, then the highs, infinite where open

    @property
    def has_summaries(self) -> bool:
        return any(quantity.statistic for quantity in self.quantities)

    def passes(self, values: Floats) -> Bools:
        """Tell which predictions or draws, with targets on the last axis, meet the spec."""
        passes = np.ones(values.shape[:-1], dtype=bool)
        for quantity, (low, high) in zip(self.quantities, self.limits.T, strict=True):
            figures = quantity.of(values)
            passes &= (figures >= low) & (figures <= high)
        return passes

    def target_limits(self, n_targets: int) -> Floats:
        """Return the limits as (2, targets), for a specification that names single targets."""
        limits = np.outer([-np.inf, np.inf], np.ones(n_targets))
        for quantity, (low, high) in zip(self.quantities, self.limits.T, strict=True):
            if quantity.statistic is not None:
                raise InputError(f"Only single targets can be limited here, not {quantity.name!r}.")
            place = quantity.targets[0]
            limits[:, place] = max(low, limits[0, place]), min(high, limits[1, place])
        return limits


def read_quantity(text: str, targets: list[str]) -> Quantity | None:
    """Read a target's name or a summary such as "max(p_*)". Return None if it is neither.

    The brackets hold names, ranges FIRST:LAST or patterns with * and ?, between commas. A target
    that is itself called "max(p)" takes precedence over a summary.
    """
    if name := match_column(text, targets):
        return Quantity(name, np.array([targets.index(name)]))
    summary = _SUMMARY.fullmatch(text)
    if summary is None:
        return None
    statistic, inside = summary[1].lower(), summary[2]
    parts = [inside] if match_column(inside, targets) else inside.split(",")
    try:
        names = find_columns([part.strip().strip("`") for part in parts], targets)
    except InputError as error:
        raise InputError(f"{text!r} must summarise targets of the model. {error}") from None
    place_of = {name: place for place, name in enumerate(targets)}
    return Quantity(text.strip(), np.array([place_of[name] for name in names]), statistic)


def read_spec(spec: Any, targets: list[str], levels: Mapping[int, Levels] | None = None) -> Spec:
    """Read the user's {quantity: (low, high)}. A target may also be given by its position.

    A target with `levels` may be limited to one of them, as in {"stable": True}, or by their names.
    """
    if not isinstance(spec, Mapping):
        raise InputError(f"A spec must look like {{{targets[0]!r}: (10, None)}}, not {spec!r}.")
    quantities = [_quantity_of_key(key, targets) for key in spec]
    limits = np.empty((2, len(quantities)))
    for place, (quantity, pair) in enumerate(zip(quantities, spec.values(), strict=True)):
        own_levels = None if quantity.statistic else (levels or {}).get(int(quantity.targets[0]))
        limits[:, place] = _read_range(pair, quantity, own_levels)
    return Spec(quantities, limits)


def _quantity_of_key(key: Any, targets: list[str]) -> Quantity:
    if quantity := read_quantity(str(key), targets):
        return quantity
    if key in range(len(targets)):
        return Quantity(targets[int(key)], np.array([int(key)]))
    hint = suggestion(str(key), targets)
    raise InputError(f"The spec names {str(key)!r}, which the model does not predict. {hint}")


def _read_range(pair: Any, quantity: Quantity, levels: Levels | None) -> tuple[float, float]:
    if levels is not None:
        low, high = low_and_high(_in_numbers(pair, quantity.name, levels))
    elif isinstance(pair, bool | np.bool_ | str) and is_flag_word(pair):
        flag = flag_of(pair) or 0.0  # a target of zeros and ones
        low, high = flag - 0.5, flag + 0.5
    else:
        low, high = low_and_high(pair)
    if not low <= high:
        raise InputError(
            f"The limits of {quantity.name!r} are {pair!r}. Give (low, high) with low not above "
            "high; None leaves a side open."
        )
    return low, high


def _in_numbers(given: Any, name: str, levels: Levels) -> Any:
    """Convert a range of named levels to numbers. It reaches halfway to the levels outside it."""

    def range_of(level: Any) -> tuple[float, float]:
        value = levels.value_of(level)
        if value is None:
            raise InputError(
                f"The spec gives {level!r} for {name!r}, whose levels are {quoted(levels.labels)}."
            )
        return levels.range_around(value)

    def end(level: Any, side: int) -> Any:
        return range_of(level)[side] if isinstance(level, str | bool | np.bool_) else level

    if isinstance(given, Mapping):
        return {key: end(level, 1 if key == "high" else 0) for key, level in given.items()}
    if not isinstance(given, tuple | list | np.ndarray):
        return range_of(given)
    return [end(level, side) for side, level in enumerate(given)] if len(given) == 2 else given
