"""The values that one input may take, and how `vary` states them.

A value is held as a number, called a cell: a flag is 0 or 1, a date is seconds since 1970, and a
category is the position of its level.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Integral
from typing import Any, Self

import numpy as np

from mtreg.base.errors import InputError, suggestion
from mtreg.base.limits import MAX_CANDIDATES, check_search
from mtreg.io.values import flag_of, level_of, number_of, plain_spelling, seconds_of
from mtreg.numerics.arrays import Floats

_READERS = {
    "number": (number_of, "a number"),
    "flag": (flag_of, "true or false"),
    "date": (seconds_of, "a date such as 2024-12-31"),
}
_RANGE_KEYS = ("low", "high", "step", "log")
_LARGEST_VALUE = 1e100
_MOST_STEPS = 1e12  # with more, a float could not tell one step from the next
_LEAST_DECADES = 2


@dataclass(frozen=True)
class Input:
    """One input of a search. Its range is NaN until `vary` or a table has given it one."""

    name: str
    kind: str = "number"  # or "flag", "date" or "category"
    low: float = math.nan
    high: float = math.nan
    step: float = 0.0  # if positive, the values are low, low + step, and so on
    is_log: bool = False  # whether equal ratios count as equally far apart
    choices: Floats | None = None  # in rising order, if it takes only these values
    levels: tuple[str, ...] = ()  # of a category
    least_amount: float = 0.0  # an ingredient is either left out, or has at least this amount
    is_stated: bool = False  # whether `vary` names it
    is_step_stated: bool = False

    @property
    def decimals(self) -> int:
        """The number of decimals that the steps need."""
        exponents = [Decimal(repr(value)).as_tuple().exponent for value in (self.low, self.step)]
        return max(0, *(-int(exponent) for exponent in exponents))

    def among(self, values: Any) -> Self:
        """Return this input restricted to some values."""
        choices = np.unique(np.array(values, dtype=float))
        is_log = self.kind == "number" and spans_decades(choices)
        low, high = float(choices[0]), float(choices[-1])
        return replace(self, low=low, high=high, step=0.0, is_log=is_log, choices=choices)

    def stated_as(self, wanted: Any) -> Self:
        """Return this input as `vary` states it.

        A tuple or a mapping is a range, any other collection lists choices, and anything else is
        a fixed value.
        """
        stated = replace(self, is_stated=True, least_amount=0.0)
        if isinstance(wanted, tuple) and self.kind in ("number", "date"):
            if len(wanted) != 2:
                raise self._wrong_form(wanted)
            wanted = dict(zip(_RANGE_KEYS, wanted, strict=False))
        if isinstance(wanted, Mapping):
            return stated._with_range(wanted)
        if isinstance(wanted, str) or not isinstance(wanted, Iterable):
            wanted = [wanted]
        if not hasattr(wanted, "__len__") or not len(wanted):
            raise self._wrong_form(wanted)
        check_search(len(wanted), MAX_CANDIDATES, f"choices for {self.name!r}")
        return stated.among([self._cell(value) for value in wanted])

    def find_level(self, value: Any) -> int | None:
        """Return the position of the level that a value means, if exactly one does."""
        typed = level_of(value)
        if typed in self.levels:
            return self.levels.index(typed)
        # CSV files escape a leading + or - with a quote.
        if typed.startswith("'") and typed[1:] in self.levels:
            return self.levels.index(typed[1:])
        for meaning in (plain_spelling, number_of):
            codes = [c for c, level in enumerate(self.levels) if meaning(level) == meaning(typed)]
            if len(codes) == 1 and meaning(typed) is not None:
                return codes[0]
        return None

    def level_code(self, value: Any) -> int:
        """Return the position of the level that a value means, or refuse the value."""
        code = self.find_level(value)
        if code is None:
            hint = suggestion(level_of(value), filter(None, self.levels))
            raise InputError(f"{self.name!r} has no category {level_of(value)!r}. {hint}")
        return code

    def _with_range(self, wanted: Mapping[str, Any]) -> Self:
        if self.kind == "category" or not wanted:
            raise self._wrong_form(wanted)
        for key in wanted.keys() - set(_RANGE_KEYS):
            hint = suggestion(str(key), _RANGE_KEYS)
            raise InputError(f"vary gives {self.name!r} the unknown key {key!r}. {hint}")
        ends = wanted.get("low"), wanted.get("high")
        low, high = self._ends(*ends)
        is_log = self._is_log(wanted.get("log"), low)
        ranged = replace(self, low=low, high=high, step=0.0, is_log=is_log, choices=None)
        if wanted.get("step") is not None:
            step = self._step(wanted["step"], high - low)
            return replace(ranged, is_step_stated=True)._in_steps(step, from_zero=ends[0] is None)
        # Whole numbers and whole days stay so, unless the range is written in floats.
        are_whole = all(end is None or isinstance(end, Integral) for end in ends)
        if self.step and (are_whole or self.kind != "number"):
            return ranged._in_steps(self.step, from_zero=True)
        return ranged

    def _ends(self, stated_low: Any, stated_high: Any) -> tuple[float, float]:
        low = self.low if stated_low is None else self._cell(stated_low)
        high = self.high if stated_high is None else self._cell(stated_high)
        if math.isnan(low) or math.isnan(high):
            raise InputError(f"vary must give {self.name!r} both a low and a high end.")
        if low > high:
            is_open = stated_low is None or stated_high is None
            open_side = " An open side is that of the training rows." if is_open else ""
            raise InputError(
                f"vary gives {self.name!r} a range that runs backwards, from {low:g} to {high:g}."
                + open_side
            )
        return low, high

    def _is_log(self, stated: Any, low: float) -> bool:
        if stated is None:
            return self.is_log and low > 0
        if not isinstance(stated, bool | np.bool_):
            raise InputError(f"vary gives {self.name!r} log={stated!r}. Give true or false.")
        if stated and (low <= 0 or self.kind != "number"):
            raise InputError(
                f"vary gives {self.name!r} a log range from {low:g}. Its low end must be a number "
                "above zero."
            )
        return bool(stated)

    def _step(self, stated: Any, span: float) -> float:
        step = None if isinstance(stated, bool) else number_of(stated)
        if self.kind != "number" or step is None or not 0 < step < math.inf:
            raise InputError(
                f"vary gives {self.name!r} the step {stated!r}. A step is a number above zero, for "
                "an input that is a number."
            )
        if step > span > 0 or span > _MOST_STEPS * step:
            size = "larger than" if step > span else "too fine for"
            raise InputError(
                f"vary gives {self.name!r} a step of {step:g}, which is {size} its range of "
                f"{span:g}."
            )
        return step

    def _in_steps(self, step: float, *, from_zero: bool) -> Self:
        """Narrow the range to whole steps, in decimal arithmetic so that 3 × 0.1 is 0.3."""
        low, high, size = (Decimal(repr(value)) for value in (self.low, self.high, step))
        if from_zero:
            low = math.ceil(low / size) * size
        if low > high:
            return self
        high = low + math.floor((high - low) / size) * size
        return replace(self, low=float(low), high=float(high), step=step)

    def _cell(self, value: Any) -> float:
        if self.kind == "category":
            return self.level_code(value)
        reader, wanted = _READERS[self.kind]
        is_vast = isinstance(value, int) and abs(value) > _LARGEST_VALUE
        cell = None if is_vast else reader(value)
        if cell is None or not abs(cell) <= _LARGEST_VALUE:
            raise InputError(
                f"vary gives {self.name!r} the value {value!r}, but it takes {wanted}. Write a "
                "range as (low, high), or LOW:HIGH on the command line."
            )
        return cell

    def _wrong_form(self, wanted: Any) -> InputError:
        forms = "a range (low, high), a list of choices"
        if self.kind == "category":
            forms = "a list of its categories"
        return InputError(f"vary gives {self.name!r} {wanted!r}. Give {forms}, or one value.")


def spans_decades(values: Floats) -> bool:
    """Tell whether some values lie more evenly on a logarithmic axis than on a plain one."""
    values = np.unique(values[~np.isnan(values)])
    if len(values) < 3 or values[0] <= 0 or values[-1] < 10**_LEAST_DECADES * values[0]:
        return False
    even = np.linspace(0, 1, len(values))

    def unevenness(axis: Floats) -> float:
        return float(np.abs((axis - axis[0]) / (axis[-1] - axis[0]) - even).mean())

    return unevenness(np.log(values)) < unevenness(values) / 2
