"""Extra trees, for many interacting inputs, and inputs of very uneven spread."""

from functools import partial

from mtreg.core.problem import Fit, Problem
from mtreg.learners.forests import extra_trees
from mtreg.models.auto.budget import Budget

_LEAST_TREES = 14  # so that every row is left out of two
_MOST_FOREST_ROWS = 40_000
_MOST_LEAVES = 15_000
_MOST_INPUTS_PER_SPLIT = 100


def forest(problem: Problem, budget: Budget) -> Fit:
    if budget.hold_out is None:
        return extra_trees(problem, n_trees=max(_LEAST_TREES, round(100 * budget.effort)))
    learner = partial(
        extra_trees,
        n_trees=max(_LEAST_TREES, round(60 * budget.effort)),
        max_features=min(problem.n_inputs, _MOST_INPUTS_PER_SPLIT),
        leaf_size=1 + min(problem.n_rows, _MOST_FOREST_ROWS) // _MOST_LEAVES,
    )
    return budget.fit_on_at_most(_MOST_FOREST_ROWS, learner, problem)
