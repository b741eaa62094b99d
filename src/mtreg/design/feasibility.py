"""Finding rows that meet every rule, and explaining the conflict if there are none.

Random rows and their repair nearly always find some. Where they do not, integer programming
settles the linear constraints and the counts.
"""

from dataclasses import replace

import numpy as np
from scipy import optimize, sparse

from mtreg.base.errors import InputError, quoted
from mtreg.design.repair import least_amounts, project, repair
from mtreg.design.rules import LinearConstraint, Rule
from mtreg.design.sampling import scatter
from mtreg.design.space import Space
from mtreg.numerics.arrays import Floats

_INFEASIBLE = 2  # a status of `milp`
# Unlike a limit on time, these give the same rows on every machine. Any row that is near will do.
_SOLVER_OPTIONS = {"node_limit": 2000, "mip_rel_gap": 0.5}
_FIRST_TRIES, _LAST_TRIES = 100, 3000
_SOLVED_ROWS = 16


def feasible_rows(space: Space, count: int, rng: np.random.Generator) -> Floats:
    """Return up to about `count` random rows of a space. They may repeat, and there may be none."""
    rows = repair(space, scatter(space, count, rng), rng)
    if len(rows) >= min(count, _SOLVED_ROWS) or _Programme(space).is_infeasible():
        return rows
    more = repair(space, scatter(space, _LAST_TRIES, rng), rng)
    if len(more) >= _SOLVED_ROWS:
        return np.vstack([rows, more[:count]])
    return np.vstack([rows, more, _solved_rows(space, rng)])


def is_feasible(space: Space) -> bool:
    rng = np.random.default_rng(0)
    if not space.rules or len(repair(space, scatter(space, _FIRST_TRIES, rng), rng)):
        return True
    return len(feasible_rows(space, _FIRST_TRIES, rng)) > 0


def check_feasible(space: Space) -> None:
    """Raise an error if no row can meet the rules, and name only the rules that conflict."""
    if is_feasible(space):
        return
    is_proven = _Programme(space).is_infeasible()
    for rule in space.rules:
        others = replace(space, rules=[other for other in space.rules if other is not rule])
        conflicts = _Programme(others).is_infeasible() if is_proven else not is_feasible(others)
        if conflicts:
            space = others

    texts = list(dict.fromkeys(rule.text for rule in space.rules))
    what = quoted(texts) + (" together" if len(texts) > 1 else "")
    if not is_proven:
        raise InputError(
            f"No row can meet {what}, as far as a search could find. Loosen that rule in where, "
            "turn an equality into a narrow range, or vary the inputs more widely or finely."
        )
    smooth = [replace(one, step=0.0, choices=None) for one in space.inputs]
    if not _Programme(replace(space, inputs=smooth)).is_infeasible():
        raise InputError(
            f"No row can meet {what} with whole numbers, steps and the listed choices. Change that "
            "rule in where, or vary the inputs more finely, as over a range such as 0.0 to 10.0."
        )
    by_default = "" if space.is_stated.all() else "; by default they keep to their training ranges"
    raise InputError(
        f"No row can meet {what} within the ranges of the inputs{_nearest_miss(space)}. Loosen "
        f"that rule in where, or vary the inputs more widely{by_default}."
    )


def _nearest_miss(space: Space) -> str:
    rule = space.rules[0]
    if len(space.rules) > 1 or not isinstance(rule, LinearConstraint):
        return ""
    ends = rule.coef * [space.low[rule.columns], space.high[rule.columns]]
    miss = max(ends.min(axis=0).sum() - rule.bound, rule.bound - ends.max(axis=0).sum(), 0)
    return f": the nearest misses it by {miss:.6g}"


def _solved_rows(space: Space, rng: np.random.Generator) -> Floats:
    """Return rows of a space too thin for `repair`, each solved to lie near a random row."""
    programme = _Programme(space)
    rows = space.snap(scatter(space, _SOLVED_ROWS, rng))
    if not len(programme.columns):
        return rows[:0]
    for row in rows:
        if (solution := programme.nearest(row)) is not None:
            row[programme.columns] = solution
    # The solver is exact only to about six digits.
    is_zero = space.can_be_zero & (np.abs(rows) < 1e-6 * space.span) & ~space.is_discrete
    rows = np.where(space.is_discrete, space.snap(rows), np.clip(rows, space.low, space.high))
    rows[is_zero] = 0
    is_settled = space.is_discrete | is_zero
    bounds = np.array([np.where(is_settled, rows, end) for end in (space.low, space.high)])
    if space.constraints:
        rows = project(space, rows, bounds)
    return rows[space.contains(rows)]


class _Programme:
    """The linear constraints and the counts that bind every row, as an integer programme.

    The solver drops tiny coefficients and refuses huge ones, so it never sees the user's units.
    Each input's share of its range is a sum over its own unknowns: a real number, a whole number of
    steps, or a 0 or 1 for each choice. Each input also has a 0 or 1 that tells whether it is used,
    and a distance from the row that the solution should be near.
    """

    def __init__(self, space: Space) -> None:
        linear = [rule for rule in space.constraints if isinstance(rule, LinearConstraint)]
        linear = [rule for rule in linear if rule.condition is None]
        counts = [rule for rule in space.counts if rule.condition is None]
        self.columns = columns = np.flatnonzero(space.named_in([*linear, *counts]))
        self._low = space.low[columns]
        self._span = np.where(space.span > 0, space.span, 1.0)[columns]
        self._conditions: list[optimize.LinearConstraint] = []
        if not len(columns):
            return
        self._add_unknowns(space)
        for rule in linear:
            self._add_linear(rule)
        self._tie_use_to_amount(space)
        for count in counts:
            n_used = sparse.csr_array(self._weights(count, 1.0)[None]) @ self._is_used
            self._require(n_used, count.fewest, np.inf)
            self._require(n_used, -np.inf, count.most)

    def is_infeasible(self) -> bool:
        if not len(self.columns):
            return False
        return bool(self._solve(np.zeros(len(self._upper)), []).status == _INFEASIBLE)

    def nearest(self, row: Floats) -> Floats | None:
        """Return values of `columns` that meet the rules and are near those of a row, if any."""
        near = (row[self.columns] - self._low) / self._span
        conditions = [
            optimize.LinearConstraint(self._shares - self._distances, ub=near),
            optimize.LinearConstraint(self._shares + self._distances, lb=near),
        ]
        solution = self._solve(self._distances.sum(axis=0), conditions).x
        return None if solution is None else self._low + self._span * (self._shares @ solution)

    def _add_unknowns(self, space: Space) -> None:
        weights, upper, is_whole = [], [], []
        for column, span in zip(self.columns, self._span, strict=True):
            one = space.inputs[column]
            if one.choices is not None:
                weights.append((one.choices - one.low) / span)
                upper.append(np.ones(len(one.choices)))
            else:
                weights.append(np.array([(one.step or span) / span]))
                upper.append(np.round([(one.high - one.low) / (one.step or span)]))
            is_whole.append(np.full(len(weights[-1]), space.is_discrete[column]))
        n_inputs, n_own = len(self.columns), sum(map(len, weights))
        self._upper = np.r_[*upper, np.ones(n_inputs), np.full(n_inputs, np.inf)]
        self._is_whole = np.r_[*is_whole, np.ones(n_inputs), np.zeros(n_inputs)]
        unknowns = sparse.eye_array(len(self._upper), format="csr")
        self._is_used = unknowns[n_own : n_own + n_inputs]
        self._distances = unknowns[n_own + n_inputs :]
        own = sparse.csr_array(sparse.block_diag([row[None] for row in weights]))
        self._shares = own @ unknowns[:n_own]
        members = sparse.csr_array(sparse.block_diag([np.ones((1, len(row))) for row in weights]))
        if (is_listed := space.is_listed[self.columns]).any():
            self._require((members @ unknowns[:n_own])[np.flatnonzero(is_listed)], 1, 1)

    def _add_linear(self, rule: LinearConstraint) -> None:
        coef = self._weights(rule, rule.coef)
        terms = sparse.csr_array((coef * self._span)[None]) @ self._shares
        size = np.abs(terms.data).max(initial=0) or np.abs(coef * self._low).max() or 1.0
        bound = float(np.clip((rule.bound - coef @ self._low) / size, -1e15, 1e15))
        self._require(terms / size, bound if rule.is_equality else -np.inf, bound)

    def _tie_use_to_amount(self, space: Space) -> None:
        """Require an unused input to be zero, and a used one to have its least amount or more."""
        # Each input's value at a share of zero, in units of its range.
        amounts = space.low / np.where(space.span > 0, space.span, 1.0)
        least = least_amounts(space)
        for place, column in enumerate(self.columns):
            share, is_used = self._shares[[place]], self._is_used[[place]]
            if not space.can_be_zero[column]:
                self._require(is_used, 1, 1)
            elif space.span[column] == 0:
                self._require(is_used, 0, 0)
            else:
                ends = np.array([least[column], space.high[column]]) / space.span[column]
                self._require(share - ends[0] * is_used, -amounts[column], np.inf)
                self._require(share - ends[1] * is_used, -np.inf, -amounts[column])

    def _weights(self, rule: Rule, values: Floats | float) -> Floats:
        weights = np.zeros(len(self.columns))
        weights[np.searchsorted(self.columns, rule.columns)] = values
        return weights

    def _require(self, terms: sparse.csr_array, low: float, high: float) -> None:
        self._conditions.append(optimize.LinearConstraint(terms, low, high))

    def _solve(
        self, costs: Floats, more: list[optimize.LinearConstraint]
    ) -> optimize.OptimizeResult:
        return optimize.milp(
            costs,
            integrality=self._is_whole,
            bounds=optimize.Bounds(0, self._upper),
            constraints=[*self._conditions, *more],
            options=dict(_SOLVER_OPTIONS),
        )
