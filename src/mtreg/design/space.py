"""Where a search may look, as plain data. A row is a model's cells: numbers and level codes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mtreg.design.expressions import Constraint
from mtreg.numerics.arrays import Bools, Floats

_TOLERANCE = 1e-10
_STRICT_MARGIN = 1e-4  # in units of the input that moves the sum least
_DIGITS = 4  # of an input's range: more could not be weighed out, and would only clutter


@dataclass(frozen=True)
class Space:
    low: Floats
    high: Floats
    is_whole: Bools
    is_category: Bools  # its codes have no order
    choices: dict[int, Floats]  # sorted, for the inputs that take only some values
    constraints: list[Constraint]

    @cached_property
    def span(self) -> Floats:
        return self.high - self.low

    @cached_property
    def is_discrete(self) -> Bools:
        return self.is_whole | np.isin(np.arange(len(self.low)), list(self.choices))

    @cached_property
    def matrix(self) -> Floats:
        """(constraints, inputs)."""
        return np.reshape([constraint.coef for constraint in self.constraints], (-1, len(self.low)))

    @cached_property
    def is_equality(self) -> Bools:
        return np.array([constraint.relation == "=" for constraint in self.constraints], dtype=bool)

    @cached_property
    def bounds(self) -> Floats:
        """Those of the constraints. A strict one is drawn in a little, so that none is strict."""
        bounds = np.array([constraint.bound for constraint in self.constraints], dtype=float)
        units = np.where((self.span > 0) & (self.span < 1), self.span, 1.0)
        for number, (_, coef, relation, _) in enumerate(self.constraints):
            if relation == "<":
                bounds[number] -= _STRICT_MARGIN * np.abs(coef * units)[coef != 0].min()
        return bounds

    @cached_property
    def steps(self) -> Floats:
        """The distance between neighbouring values that `snap` gives."""
        return 1 / self._steps_per_unit

    def excess(self, cells: Floats) -> Floats:
        """(rows, constraints): by how much each sum is over its bound."""
        used = self.matrix.any(axis=0)  # the other inputs may be empty
        return cells[:, used] @ self.matrix[:, used].T - self.bounds

    def broken(self, cells: Floats) -> Bools:
        """(rows, constraints)."""
        excess, used = self.excess(cells), self.matrix.any(axis=0)
        excess = np.where(self.is_equality, np.abs(excess), excess)
        size = np.abs(cells[:, used]) @ np.abs(self.matrix[:, used].T)
        rounding = 2 * np.finfo(float).eps * size
        return ~(excess <= np.maximum(_TOLERANCE * np.minimum(size, 1), rounding))

    def allows(self, cells: Floats) -> Bools:
        """(rows, inputs): whether each cell is a value that its input may take."""
        allowed = (self.low <= cells) & (cells <= self.high)
        allowed &= ~self.is_whole | (cells == np.round(cells))
        for column, choices in self.choices.items():
            allowed[:, column] = np.isin(cells[:, column], choices)
        return allowed

    def contains(self, cells: Floats) -> Bools:
        return np.asarray(self.allows(cells).all(axis=1) & ~self.broken(cells).any(axis=1))

    def snap(self, cells: Floats) -> Floats:
        """The nearest value that each input may take, to a few digits. Constraints aside."""
        rounded = np.round(cells * self._steps_per_unit) / self._steps_per_unit + 0.0  # no −0
        rounded = np.where(cells <= self.low, self.low, np.minimum(rounded, self.high))
        rounded = np.where(cells >= self.high, self.high, np.maximum(rounded, self.low))
        for column, choices in self.choices.items():
            midpoints = (choices[1:] + choices[:-1]) / 2
            rounded[:, column] = choices[np.searchsorted(midpoints, cells[:, column])]
        return rounded

    def distances(self, cells: Floats, row: Floats) -> Floats:
        """The root mean square over the free inputs, each as a share of its range."""
        free = self.span > 0
        gaps = np.abs(cells - row)[:, free]
        shares = np.where(self.is_category[free], gaps > 0, gaps / self.span[free])
        return np.sqrt(np.nansum(shares**2, axis=1) / max(free.sum(), 1))

    @cached_property
    def _steps_per_unit(self) -> Floats:
        digits = _DIGITS - np.ceil(np.log10(np.where(self.span > 0, self.span, 1.0)))
        return 10.0 ** np.where(self.is_whole, 0, np.clip(digits, 0, 300))
