"""A parsed formula as a tree of plain data, and its value for many rows at once."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from mtreg.numerics.arrays import Floats


class Function(NamedTuple):
    apply: Callable[..., Any]
    takes_several: bool = False


FUNCTIONS = {
    "count": Function(lambda *values: sum(value != 0 for value in values), takes_several=True),
    "sum": Function(lambda *values: sum(values), takes_several=True),
    "min": Function(lambda *values: reduce(np.minimum, values), takes_several=True),
    "max": Function(lambda *values: reduce(np.maximum, values), takes_several=True),
    "abs": Function(np.abs),
    "sqrt": Function(np.sqrt),
    "exp": Function(np.exp),
    "log": Function(np.log),
    "log10": Function(np.log10),
}
RELATIONS: dict[str, Callable[..., Any]] = {
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "=": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
}
_LOGIC: dict[str, Callable[..., Any]] = {
    "and": lambda *tests: reduce(np.logical_and, tests),
    "or": lambda *tests: reduce(np.logical_or, tests),
    "not": np.logical_not,
}
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_OPERATIONS = {name: function.apply for name, function in FUNCTIONS.items()}
_OPERATIONS |= RELATIONS | _LOGIC | {"^": np.power}


class Formula(NamedTuple):
    """An operation on other formulas. A test has the value 1 where it holds, and 0 elsewhere.

    Four operations have a `value`: a "number" is that value, an "input" has its position, "in" has
    the codes of some levels, and a "chain" such as a + b - c has the signs between its operands.
    """

    operation: str
    operands: tuple["Formula", ...] = ()
    value: Any = None

    @property
    def is_test(self) -> bool:
        return self.operation in (*RELATIONS, *_LOGIC, "in")

    def values(self, cells: Floats) -> Floats:
        """Return the formula's value for each row, or NaN where it has none, as for 0/0."""
        with np.errstate(all="ignore"):
            return self._evaluate(cells) + np.zeros(len(cells))

    def columns(self) -> set[int]:
        """Return the positions of the inputs that occur in the formula."""
        if self.operation == "input":
            return {self.value}
        return set().union(*(operand.columns() for operand in self.operands))

    def size(self) -> int:
        """Return the number of numbers, names and operations in the formula."""
        return 1 + sum(operand.size() for operand in self.operands)

    def difference(self) -> "Formula":
        """Return the left side of a comparison minus its right side."""
        return Formula("chain", self.operands, ("-",))

    def linear_form(self, n_inputs: int) -> Floats | None:
        """Return a coefficient for each input and then a constant, or None if it is not linear."""
        form = np.zeros(n_inputs + 1)
        if self.operation == "input":
            form[self.value] = 1
            return form
        if not self.columns():
            form[-1] = self.values(np.empty((1, 0)))[0]
            return form
        if self.operation not in ("chain", "sum"):
            return None
        total = self.operands[0].linear_form(n_inputs)
        signs = self.value or ["+"] * (len(self.operands) - 1)
        for sign, operand in zip(signs, self.operands[1:], strict=True):
            total = _combined(total, sign, operand.linear_form(n_inputs))
        return total

    def _evaluate(self, cells: Floats) -> Any:
        if self.operation == "number":
            return np.float64(self.value)
        if self.operation == "input":
            return cells[:, self.value]
        operands = [operand._evaluate(cells) for operand in self.operands]
        if self.operation == "in":
            return np.isin(operands[0], self.value).astype(float)
        if self.operation == "chain":
            result = operands[0]
            for sign, operand in zip(self.value, operands[1:], strict=True):
                result = _ARITHMETIC[sign](result, operand)
            return result
        return np.asarray(_OPERATIONS[self.operation](*operands), dtype=float)


def _combined(left: Floats | None, sign: str, right: Floats | None) -> Floats | None:
    """Return the linear form of `left sign right`, or None if that is not linear."""
    if left is None or right is None:
        return None
    with np.errstate(all="ignore"):
        if sign in "+-":
            return _ARITHMETIC[sign](left, right)
        if not right[:-1].any():
            return _ARITHMETIC[sign](left, right[-1])
        return right * left[-1] if sign == "*" and not left[:-1].any() else None
