"""The members made of trees."""

from functools import partial

import numpy as np

from mtreg.methods.auto.budget import Budget, Stages, few_folds, fit_with_fold
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.boosting import boosted_trees
from mtreg.methods.learners.forests import extra_trees

_LEAST_TREES = 14  # so that every row is left out of two
_VOTES = 14  # the trees that leave each row out; more trees can each see more rows
_MOST_LEAVES = 15_000
_MOST_INPUTS = 600  # up to this many inputs, every split tries them all
_CELLS_OF_ALL_TREES = 1.5e6  # a small table affords more trees
_BOOSTING_FOLDS = 5
_LEAST_ROWS_TO_BOOST = 150


def forest(problem: Problem, budget: Budget) -> Stages:
    """Grow extra trees, which suit many interacting inputs and inputs of very uneven spread."""
    # The trees and the rows of each stage.
    if budget.hold_out is None:
        n_trees = np.clip(_CELLS_OF_ALL_TREES / problem.X.size, 60, 120) * budget.effort
        sizes = [(_LEAST_TREES, problem.n_rows), (round(n_trees), problem.n_rows)]
    else:
        sizes = [(6, 1000), (_LEAST_TREES, 3000), (round(60 * budget.effort), 40_000)]
    for n_trees, most_rows in sizes:
        n_trees = max(n_trees, 1 if most_rows < problem.n_rows else _LEAST_TREES)
        learner = partial(
            extra_trees,
            n_trees=n_trees,
            row_share=np.clip(1 - _VOTES / n_trees, 0.85, 0.95),
            max_features=None if problem.n_inputs <= _MOST_INPUTS else _MOST_INPUTS // 3,
            leaf_size=1 + min(problem.n_rows, most_rows) // _MOST_LEAVES,
        )
        yield budget.fit_on_at_most(most_rows, learner, problem)


def boosting(problem: Problem, budget: Budget) -> Stages:
    """Grow gradient-boosted trees, which suit targets that are sums of steps and thresholds."""
    if budget.hold_out is None:
        yield from _cross_fitted(problem, budget.effort)
        return
    full = (max(50, round(500 * budget.effort)), min(0.4, 0.13 / budget.effort**0.7))
    stages = [(25, 0.6, 3000), (70, 0.4, 12_000), (*full, problem.n_rows)]
    for n_trees, rate, most_rows in stages:
        learner = partial(_boost_on_own_folds, n_trees=n_trees, learning_rate=rate)
        yield fit_with_fold(learner, problem, budget.hold_out, most_rows)


def _boost_on_own_folds(problem: Problem, n_trees: int, learning_rate: float) -> Fit:
    return boosted_trees(problem, problem.folds, n_trees=n_trees, learning_rate=learning_rate)


def _cross_fitted(problem: Problem, effort: float) -> Stages:
    """Yield a quick fit and then the full fit, each the mean of a model per fold."""
    boost = partial(boosted_trees, problem, max_depth=4)
    folds = few_folds(problem, _BOOSTING_FOLDS)
    if problem.n_rows >= max(_LEAST_ROWS_TO_BOOST, 2 * problem.n_inputs) and folds:
        yield boost(folds, n_trees=20, learning_rate=0.6)
        scale = effort**0.5
        yield boost(folds, n_trees=round(150 * scale) + 1, learning_rate=min(0.5, 0.2 / scale))
