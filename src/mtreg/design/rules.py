"""The rules that link several inputs: constraints, counts and fixed combinations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mtreg.base.limits import MAX_NONLINEAR_TERMS, check_search
from mtreg.design.expressions import Clause, parse_rule
from mtreg.design.formulas import Formula
from mtreg.design.inputs import Input
from mtreg.numerics.arrays import Bools, Floats, Ints

_TOLERANCE, _ROUNDING = 1e-10, 2 * np.finfo(float).eps
_STRICT_MARGIN = 1e-4  # the margin of a strict linear inequality, in units of its weakest input
_RELATIVE_STRICT_MARGIN = 1e-7  # the relative margin of any other strict inequality
_MIRRORED = {"<=": ">=", ">=": "<=", "<": ">", ">": "<", "=": "="}
_TRUE = Formula("number", value=1.0)


@dataclass(frozen=True, eq=False)
class Rule:
    """Something that a row must meet. `text` is how the user wrote it, or would write it."""

    text: str
    columns: Ints
    condition: Formula | None  # if there is one, the rule binds only the rows that meet it

    def applies(self, cells: Floats) -> Bools:
        if self.condition is None:
            return np.ones(len(cells), dtype=bool)
        return self.condition.values(cells) != 0

    def is_broken(self, cells: Floats) -> Bools:
        return self.applies(cells) & ~self._holds(cells)

    def _holds(self, cells: Floats) -> Bools:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Constraint(Rule):
    """A rule that a figure, called the excess, is at most zero or else exactly zero."""

    is_equality: bool

    def excess(self, cells: Floats) -> Floats:
        return self._excess_and_size(cells)[0]

    def gradient(self, cells: Floats, scales: Floats) -> Floats:
        """Return the slopes of the excess along `columns`. `scales` are the inputs' own sizes."""
        raise NotImplementedError

    def _excess_and_size(self, cells: Floats) -> tuple[Floats, Floats]:
        """Return the excess, and the size of its terms, which tells how much rounding can do."""
        raise NotImplementedError

    def _holds(self, cells: Floats) -> Bools:
        excess, size = self._excess_and_size(cells)
        rounding = np.where(np.isfinite(size), _ROUNDING * size, 0)
        slack = np.maximum(_TOLERANCE * np.minimum(size, 1), rounding)
        return (np.abs(excess) if self.is_equality else excess) <= slack


@dataclass(frozen=True, eq=False)
class LinearConstraint(Constraint):
    """The constraint coef · inputs ≤ bound, or coef · inputs = bound."""

    coef: Floats  # one for each of `columns`
    bound: float

    def gradient(self, cells: Floats, scales: Floats) -> Floats:
        return self.coef

    def _excess_and_size(self, cells: Floats) -> tuple[Floats, Floats]:
        used = cells[:, self.columns]
        return used @ self.coef - self.bound, np.abs(used) @ np.abs(self.coef)


@dataclass(frozen=True, eq=False)
class NonlinearConstraint(Constraint):
    """The constraint left ≤ right, or left = right. A test such as "or" is written 1 ≤ test."""

    left: Formula
    right: Formula
    is_strict: bool = False

    def gradient(self, cells: Floats, scales: Floats) -> Floats:
        slopes = np.zeros((len(cells), len(self.columns)))
        if self.right.is_test:
            return slopes
        excess, moved = self.excess(cells), cells.copy()
        for place, column in enumerate(self.columns):
            step = 1e-7 * scales[:, column]
            moved[:, column] += step
            with np.errstate(all="ignore"):
                slopes[:, place] = (self.excess(moved) - excess) / step
            moved[:, column] = cells[:, column]
        return np.where(np.isfinite(slopes), slopes, 0)

    def _excess_and_size(self, cells: Floats) -> tuple[Floats, Floats]:
        left, right = self.left.values(cells), self.right.values(cells)
        with np.errstate(all="ignore"):
            size = np.abs(left) + np.abs(right)
            # An infinite side, as after a division by zero, gives NaN and so breaks the rule.
            margin = self.is_strict * (_RELATIVE_STRICT_MARGIN * size + 1e-300)
            return left - right + margin, size


@dataclass(frozen=True, eq=False)
class CountRule(Rule):
    """The rule that between `fewest` and `most` of these inputs are not zero."""

    fewest: int
    most: int

    def _holds(self, cells: Floats) -> Bools:
        counts = np.count_nonzero(cells[:, self.columns], axis=1)
        return (self.fewest <= counts) & (counts <= self.most)


@dataclass(frozen=True, eq=False)
class Combinations(Rule):
    """The rule that these inputs take only listed combinations. The first determines the rest."""

    allowed: Floats  # (combinations, columns), in rising order of the first

    def nearest(self, cells: Floats) -> Floats:
        """Return the allowed combination that is nearest to each row in the first input."""
        keys = self.allowed[:, 0]
        return self.allowed[np.searchsorted((keys[1:] + keys[:-1]) / 2, cells[:, self.columns[0]])]

    def _holds(self, cells: Floats) -> Bools:
        return np.asarray((self.nearest(cells) == cells[:, self.columns]).all(axis=1))


def read_rules(where: list[str], inputs: Sequence[Input], barred: Mapping[str, str]) -> list[Rule]:
    """Read the texts of `where`. `barred` says why a known name cannot be used in one."""
    return [
        _as_rule(text, clause, inputs)
        for text in where
        for clause in parse_rule(text, inputs, barred)
    ]


def _as_rule(text: str, clause: Clause, inputs: Sequence[Input]) -> Rule:
    test, condition = clause
    columns = np.array(sorted(test.columns()))
    if condition is not None:
        check_search(condition.size(), MAX_NONLINEAR_TERMS, "terms in one condition")
    left, relation, right = _TRUE, "<=", test
    if test.operation in _MIRRORED:
        left, right = test.operands
        relation = test.operation
    if counts := _count_range(left, relation, right):
        return CountRule(text, columns, condition, *counts)

    if ">" in relation:
        left, relation, right = right, _MIRRORED[relation], left
    is_equality, is_strict = relation == "=", relation == "<"
    form = Formula("chain", (left, right), ("-",)).linear_form(len(inputs))
    if form is None:
        check_search(test.size(), MAX_NONLINEAR_TERMS, "terms in a rule that is not linear")
        return NonlinearConstraint(text, columns, condition, is_equality, left, right, is_strict)
    columns = np.flatnonzero(form[:-1])
    coef, bound = form[columns], -float(form[-1])
    if is_strict:  # tightened a little, so that the search has a bound to reach
        spans = np.array([inputs[column].high - inputs[column].low for column in columns.tolist()])
        bound -= _STRICT_MARGIN * np.abs(coef * np.where((spans > 0) & (spans < 1), spans, 1)).min()
    return LinearConstraint(text, columns, condition, is_equality, coef, bound)


def _count_range(left: Formula, relation: str, right: Formula) -> tuple[int, int] | None:
    """Return (fewest, most) if this compares a count of inputs with a number, and else None."""
    if right.operation == "count":
        left, relation, right = right, _MIRRORED[relation], left
    are_inputs = all(operand.operation == "input" for operand in left.operands)
    if left.operation != "count" or not are_inputs or right.operation != "number":
        return None
    n_counted = len(left.operands)
    limit = min(right.value, n_counted + 1)
    fewest = {">=": math.ceil(limit), "=": math.ceil(limit), ">": math.floor(limit) + 1}
    most = {"<=": math.floor(limit), "=": math.floor(limit), "<": math.ceil(limit) - 1}
    return fewest.get(relation, 0), min(most.get(relation, n_counted), n_counted)
