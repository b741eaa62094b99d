"""The members made of trees."""

from dataclasses import replace
from functools import partial

import numpy as np

from mtreg.core.folds import Fold
from mtreg.core.problem import Fit, Problem
from mtreg.learners.boosting import boosted_trees
from mtreg.learners.forests import extra_trees
from mtreg.models.auto.budget import HELD_OUT_ROWS, Budget, few_folds, mean_over_folds

_LEAST_TREES = 14  # so that every row is left out of two
_MOST_FOREST_ROWS = 40_000
_MOST_LEAVES = 15_000
_MOST_INPUTS_PER_SPLIT = 100
_FOLDS = 5
_LEAST_ROWS = 150
_PROMISING_GAIN = 0.04  # the mean fall in error if each target took the better of the two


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


def boosting(problem: Problem, budget: Budget) -> Fit | None:
    if budget.hold_out is None:
        return _cross_fitted(problem, budget)
    return boosted_trees(
        problem,
        n_trees=max(50, round(500 * budget.effort)),
        learning_rate=min(0.4, 0.13 / budget.effort**0.7),
        most_test_rows=HELD_OUT_ROWS,
    )


def _cross_fitted(problem: Problem, budget: Budget) -> Fit | None:
    """The mean of a model per fold. Few small tables need it, so a rough trial decides."""

    def fit_fold(fold: Fold, n_trees: int, learning_rate: float) -> Fit:
        part = replace(problem, folds=[fold])
        return boosted_trees(part, n_trees=n_trees, learning_rate=learning_rate, max_depth=4)

    folds = few_folds(problem, _FOLDS)
    if problem.n_rows < _LEAST_ROWS or not folds:
        return None
    if budget.to_beat is not None:
        trial = fit_fold(folds[-1], n_trees=40, learning_rate=0.4).held_out
        rivals = np.where(np.isnan(trial), np.nan, budget.to_beat)
        ratios = np.sqrt(problem.errors(trial) / (problem.errors(rivals) + 1e-300))
        if np.maximum(1 - ratios, 0).mean() < _PROMISING_GAIN:
            return None
    return mean_over_folds(folds, [fit_fold(fold, 150, 0.2) for fold in folds])
