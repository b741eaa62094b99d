"""Whether any row meets the constraints, settled by integer programming; and if none does, why."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, OptimizeResult, milp

from mtreg.base.errors import InputError, quoted
from mtreg.design.sampling import project, scatter
from mtreg.design.space import Space
from mtreg.numerics.arrays import Floats

_INFEASIBLE = 2  # a status of `milp`
# Unlike a limit on time, these give the same rows on every machine. Any row that is near will do.
_SOLVER_OPTIONS = {"node_limit": 2000, "mip_rel_gap": 0.5}


def check_feasible(space: Space) -> None:
    """Refuse constraints that nothing can meet, naming no more of them than conflict."""
    if not space.constraints or not _is_infeasible(space):
        return
    for constraint in list(space.constraints):
        others = replace(space, constraints=[c for c in space.constraints if c is not constraint])
        if others.constraints and _is_infeasible(others):
            space = others

    texts = list(dict.fromkeys(constraint.text for constraint in space.constraints))
    what = quoted(texts) + (" together" if len(texts) > 1 else "")
    if not _is_infeasible(replace(space, is_whole=np.zeros_like(space.is_whole), choices={})):
        raise InputError(
            f"No row can meet {what} with whole numbers and the listed choices. To free an input "
            "from whole numbers, vary it over a range with a decimal point, such as 0.0 to 10.0."
        )
    miss = ""
    if len(space.constraints) == 1:
        ends = space.matrix * [space.low, space.high]
        bound = space.constraints[0].bound
        gap = max(ends.min(axis=0).sum() - bound, bound - ends.max(axis=0).sum(), 0)
        miss = f": the nearest misses it by {gap:.6g}"
    raise InputError(
        f"No row can meet {what} within the ranges of the inputs{miss}. Loosen a limit, or vary "
        "the inputs more widely; by default they keep to their training ranges."
    )


def solved_rows(space: Space, count: int, rng: np.random.Generator) -> Floats:
    """Rows of a space so thin that repairs miss it, each solved for near a random row."""
    rows = space.snap(scatter(space, count, rng))
    used = space.matrix.any(axis=0)
    for row in rows:
        if (solution := _solve(space, row).x) is not None:
            row[used] = solution[: used.sum()]
    # The solver is content with six digits.
    rows = np.where(space.is_discrete, space.snap(rows), np.clip(rows, space.low, space.high))
    rows = project(space, rows, ~space.is_discrete)
    return rows[space.contains(rows)]


def _is_infeasible(space: Space) -> bool:
    return bool(_solve(space, None).status == _INFEASIBLE)


def _solve(space: Space, near: Floats | None) -> OptimizeResult:
    """Solve for the constrained inputs, their distances from `near`, and 0 or 1 per choice."""
    used = np.flatnonzero(space.matrix.any(axis=0))
    lists = [
        (place, space.choices[c]) for place, c in enumerate(used.tolist()) if c in space.choices
    ]
    n_used, n_choices = len(used), sum(len(choices) for _, choices in lists)
    unknowns = sparse.eye_array(2 * n_used + n_choices, format="csr")
    inputs, distances = unknowns[:n_used], unknowns[n_used : 2 * n_used]

    sizes = np.abs(space.matrix).max(axis=1)
    upper = space.bounds / sizes
    sums = sparse.csr_array(space.matrix[:, used] / sizes[:, None]) @ inputs
    conditions = [LinearConstraint(sums, np.where(space.is_equality, upper, -np.inf), upper)]
    start = 2 * n_used
    for place, choices in lists:
        is_taken = unknowns[start : start + len(choices)]
        value = sparse.csr_array(choices[None]) @ is_taken
        conditions.append(LinearConstraint(value - inputs[[place]], 0, 0))
        conditions.append(LinearConstraint(is_taken.sum(axis=0), 1, 1))
        start += len(choices)

    costs = np.zeros(unknowns.shape[0])
    if near is not None:
        costs[n_used : 2 * n_used] = 1 / np.where(space.span > 0, space.span, 1)[used]
        conditions.append(LinearConstraint(inputs - distances, ub=near[used]))
        conditions.append(LinearConstraint(inputs + distances, lb=near[used]))
    return milp(
        costs,
        integrality=np.r_[space.is_whole[used], np.zeros(n_used), np.ones(n_choices)],
        bounds=Bounds(
            np.r_[space.low[used], np.zeros(n_used + n_choices)],
            np.r_[space.high[used], np.full(n_used, np.inf), np.ones(n_choices)],
        ),
        constraints=conditions,
        options=dict(_SOLVER_OPTIONS),
    )
