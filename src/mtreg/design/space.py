"""Where a search may look, as plain data: the inputs with their values, and the rules among them.

Rows are arrays of cells (see inputs.py), with a column for each input.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.limits import MAX_SEARCH_INPUTS, check_search
from mtreg.design.inputs import Input
from mtreg.design.question import under_key
from mtreg.design.rules import Combinations, Constraint, CountRule, Rule, read_rules
from mtreg.io.names import find_column
from mtreg.numerics.arrays import Bools, Floats

_DIGITS = 4  # the digits kept of an input's range: more could not be weighed out
_LOG_DIGITS = 3  # the digits kept of each value, in a range over decades


@dataclass(frozen=True)
class Space:
    inputs: list[Input]
    rules: list[Rule] = field(default_factory=list)

    @classmethod
    def read(cls, inputs: list[Input], where: list[str], targets: Sequence[str]) -> Self:
        """Return the space of these inputs under the rules of `where`."""
        check_search(len(inputs), MAX_SEARCH_INPUTS, "inputs")
        barred = dict.fromkeys(targets, "is a target. Give its limits in the spec")
        with under_key("where"):
            return cls(inputs, read_rules(where, inputs, barred))

    @cached_property
    def names(self) -> list[str]:
        return [one.name for one in self.inputs]

    @cached_property
    def low(self) -> Floats:
        return np.array([one.low for one in self.inputs], dtype=float)

    @cached_property
    def high(self) -> Floats:
        return np.array([one.high for one in self.inputs], dtype=float)

    @cached_property
    def span(self) -> Floats:
        return self.high - self.low

    @cached_property
    def step(self) -> Floats:
        return np.array([one.step for one in self.inputs], dtype=float)

    @cached_property
    def least_amount(self) -> Floats:
        return np.array([one.least_amount for one in self.inputs], dtype=float)

    @cached_property
    def choices(self) -> dict[int, Floats]:
        return {at: one.choices for at, one in enumerate(self.inputs) if one.choices is not None}

    @cached_property
    def is_category(self) -> Bools:
        return np.array([one.kind == "category" for one in self.inputs])

    @cached_property
    def is_log(self) -> Bools:
        return np.array([one.is_log for one in self.inputs])

    @cached_property
    def is_stated(self) -> Bools:
        return np.array([one.is_stated for one in self.inputs])

    @cached_property
    def is_listed(self) -> Bools:
        return np.array([one.choices is not None for one in self.inputs])

    @cached_property
    def is_discrete(self) -> Bools:
        return self.is_listed | (self.step > 0)

    @cached_property
    def can_be_zero(self) -> Bools:
        return self.allows(np.zeros((1, len(self.inputs))))[0]

    @cached_property
    def constraints(self) -> list[Constraint]:
        return [rule for rule in self.rules if isinstance(rule, Constraint)]

    @cached_property
    def counts(self) -> list[CountRule]:
        return [rule for rule in self.rules if isinstance(rule, CountRule)]

    @cached_property
    def combinations(self) -> list[Combinations]:
        return [rule for rule in self.rules if isinstance(rule, Combinations)]

    def named_in(self, rules: Sequence[Rule]) -> Bools:
        """Tell which inputs these rules bind."""
        is_named = np.zeros(len(self.inputs), dtype=bool)
        for rule in rules:
            is_named[rule.columns] = True
        return is_named

    def allows(self, cells: Floats) -> Bools:
        """Tell for each cell whether its input may take that value."""
        allowed = (self.low <= cells) & (cells <= self.high)
        allowed &= (self.least_amount == 0) | (cells == 0) | (cells >= self.least_amount)
        if (stepped := self.step > 0).any():
            n_steps = (cells[:, stepped] - self.low[stepped]) / self.step[stepped]
            allowed[:, stepped] &= np.isclose(n_steps, np.round(n_steps), rtol=1e-14, atol=1e-6)
        for column, choices in self.choices.items():
            allowed[:, column] = np.isin(cells[:, column], choices)
        return allowed

    def breaks_a_rule(self, cells: Floats) -> Bools:
        is_broken = np.zeros(len(cells), dtype=bool)
        for rule in self.rules:
            is_broken |= rule.is_broken(cells)
        return is_broken

    def contains(self, cells: Floats) -> Bools:
        return np.asarray(self.allows(cells).all(axis=1) & ~self.breaks_a_rule(cells))

    def snap(self, cells: Floats) -> Floats:
        """Return the nearest value that each input may take, to a few digits, ignoring rules."""
        cells = np.clip(cells, self.low, self.high)
        if (stepped := self.step > 0).any():
            low, step = self.low[stepped], self.step[stepped]
            cells[:, stepped] = low + np.round((cells[:, stepped] - low) / step) * step
        scale = 10.0 ** self._decimals(cells)
        rounded = np.clip(np.round(cells * scale) / scale, self.low, self.high) + 0.0  # no −0
        # An end of a range may have more digits, and a step too many digits to round.
        is_kept = (cells == self.low) | (cells == self.high) | (np.abs(cells) * scale > 2**53)
        rounded = np.where(is_kept, cells + 0.0, rounded)
        for column, choices in self.choices.items():
            midpoints = (choices[1:] + choices[:-1]) / 2
            rounded[:, column] = choices[np.searchsorted(midpoints, cells[:, column])]
        return rounded

    def resolution(self, cells: Floats) -> Floats:
        """Return the distance between neighbouring values that `snap` gives, near these cells."""
        return np.where(self.step > 0, self.step, 10.0 ** -self._decimals(cells))

    def scales(self, cells: Floats) -> Floats:
        """Return each input's range as seen from a cell. On a log axis it grows with the cell."""
        return np.where(self.is_log, cells, 1) * self.axis_span

    def to_axes(self, cells: Floats) -> Floats:
        """Return the rows with each range over decades as its logarithm."""
        axes = np.array(cells, dtype=float)
        floor = self.low[self.is_log] / 10  # for a run that was made without the ingredient
        logged = axes[..., self.is_log]
        axes[..., self.is_log] = np.log(np.where(logged <= 0, floor, logged))
        return axes

    def from_axes(self, axes: Floats) -> Floats:
        cells = axes.copy()
        cells[:, self.is_log] = np.exp(np.minimum(axes[:, self.is_log], 700))
        return cells

    @cached_property
    def axis_span(self) -> Floats:
        return self.to_axes(self.high) - self.to_axes(self.low)

    def distances(self, cells: Floats, row: Floats) -> Floats:
        """Return each row's RMS distance from `row`, in shares of the free inputs' ranges."""
        free = self.span > 0
        differences = np.abs(self.to_axes(cells) - self.to_axes(row))[:, free]
        shares = np.where(
            self.is_category[free], differences > 0, differences / self.axis_span[free]
        )
        return np.sqrt(np.nansum(shares**2, axis=1) / max(free.sum(), 1))

    def _decimals(self, cells: Floats) -> Floats:
        is_relative = self.is_log & (self.step == 0)
        if not is_relative.any():
            return self._fixed_decimals
        sizes = np.where(is_relative, np.maximum(cells, self.low), 1.0)
        relative = np.clip(_LOG_DIGITS - np.ceil(np.log10(sizes)), 0, 300)
        # A narrow range needs its own digits, whatever its scale.
        return np.where(
            is_relative, np.maximum(relative, self._fixed_decimals), self._fixed_decimals
        )

    @cached_property
    def _fixed_decimals(self) -> Floats:
        of_range = _DIGITS - np.ceil(np.log10(np.where(self.span > 0, self.span, 1.0)))
        of_steps = [one.decimals if one.step else 0 for one in self.inputs]
        return np.clip(np.where(self.step > 0, of_steps, of_range), 0, 300)


def by_input(
    given: Mapping[Any, Any], key: str, names: list[str], others: Mapping[str, str]
) -> dict[int, Any]:
    """Return the values of an argument such as `vary`, by the positions of the inputs they name.

    `others` says of each other known name what it is.
    """
    known, found = [*names, *others], {}
    for typed, value in given.items():
        with under_key(key):
            name = find_column(str(typed), known)
        if name not in names:
            raise InputError(f"{key} names {name!r}, which is {others[name]}.")
        if names.index(name) in found:
            raise InputError(f"{key} names {name!r} twice. Keep one.")
        found[names.index(name)] = value
    return found
