"""Choosing among models that one fit per fold gives all at once, such as the stages of a path."""

from collections.abc import Callable, Iterable

import numpy as np

from mtreg.core.folds import Fold
from mtreg.core.problem import Problem
from mtreg.core.threads import parallel_map
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Predictor


def best_stage(
    problem: Problem, stages: Callable[[Problem], Iterable[Predictor]], n_stages: int, n_folds: int
) -> int:
    """The number of the stage with the least held-out loss; of several, the middle one."""

    def predict_fold(fold: Fold) -> list[Floats]:
        X = problem.X[fold.test]
        return [model.predict(X) for model in stages(problem.rows(fold.train))]

    folds = problem.splits(n_folds)
    held_out = np.full((n_stages, *problem.Y.shape), np.nan, dtype=np.float32)
    for fold, predictions in zip(folds, parallel_map(predict_fold, folds), strict=True):
        held_out[:, fold.test] = predictions
    losses = np.array([problem.loss(predictions) for predictions in held_out])
    tied = np.flatnonzero(losses <= losses.min() + 1e-6)
    return int(tied[len(tied) // 2])
