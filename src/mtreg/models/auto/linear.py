"""The linear member: it extrapolates, and it falls back on the mean where there is no signal."""

from mtreg.core.problem import Fit, Problem
from mtreg.learners.linear import linear
from mtreg.models.auto.plan import Plan

_MOST_ROWS = 50_000


def ridge(problem: Problem, plan: Plan) -> Fit:
    return plan.fit_on_at_most(_MOST_ROWS, linear, problem)
