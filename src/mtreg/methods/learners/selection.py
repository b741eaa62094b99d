"""Refits on folds: to choose among the stages of a path, or for held-out predictions alone."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from mtreg.base.threads import parallel_map
from mtreg.data.folds import Fold
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Predictor

MOST_ROWS_FOR_FOLDS = 15_000
_FOLD_ROWS = 5000
# The share of a larger table that is refitted: most of the accuracy, in under half the time.
_REFITTED_SHARE = 0.4


def best_stage(
    problem: Problem, stages: Callable[[Problem], Iterable[Predictor]], n_stages: int, n_folds: int
) -> tuple[int, Floats]:
    """Return the stage of least held-out loss, and its predictions. A tie goes to the middle."""

    def predict_fold(fold: Fold) -> list[Floats]:
        X = problem.X[fold.test]
        return [model.predict(X) for model in stages(problem.rows(fold.train))]

    folds = problem.splits(n_folds)
    held_out = np.full((n_stages, *problem.Y.shape), np.nan, dtype=np.float32)
    for fold, predictions in zip(folds, parallel_map(predict_fold, folds), strict=True):
        held_out[:, fold.test] = predictions
    losses = np.array([problem.loss(predictions) for predictions in held_out])
    tied = np.flatnonzero(losses <= losses.min() + 1e-6)
    best = int(tied[len(tied) // 2])
    return best, held_out[best]


def with_folds(
    model: Predictor, problem: Problem, fit: Callable[[Problem], Predictor], n_folds: int = 3
) -> Fit | Predictor:
    """Return a model with held-out predictions from refits on samples, if they are needed."""
    if not problem.needs_held_out:
        return model

    def refit(training: Problem) -> Predictor:
        # A fold may hold every measurement of a rare target.
        return fit(training.with_targets(np.where(training.measured.any(axis=0), training.Y, 0)))

    problem = replace(problem, needs_held_out=False)
    if problem.n_rows <= MOST_ROWS_FOR_FOLDS:
        rows = problem.sample_index(_FOLD_ROWS)
        return Fit.of_rows(model, problem, rows, problem.rows(rows).cross_predict(refit, n_folds))
    train, test = problem.last_fold(_FOLD_ROWS)
    train = problem.sample_of(train, int(_REFITTED_SHARE * problem.n_rows))
    return Fit.of_rows(model, problem, test, refit(problem.rows(train)).predict(problem.X[test]))
