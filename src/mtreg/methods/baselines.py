"""The two models that every other must beat."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from mtreg.base.storable import storable
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.linear import linear
from mtreg.methods.learners.selection import with_folds
from mtreg.numerics.arrays import measured_mean
from mtreg.predictors.primitives import Linear, Predictor


@storable("mean")
class MeanRegressor(MultiTargetRegressor):
    """A regressor that predicts the training mean of each target, whatever the inputs.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("mean").fit(X, Y)
    >>> model.predict(X[:1]).round(1).tolist()
    [[2.0, 5.1, 746.9]]
    """

    _standardises_inputs = False

    def __init__(self, *, random_state: Any = None, n_jobs: int | None = None) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, problem: Problem) -> Fit | Predictor:
        mean = Linear.constant(np.zeros(problem.n_targets), problem.n_inputs)
        return with_folds(mean, problem, _mean, n_folds=10)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


def _mean(problem: Problem) -> Linear:
    return Linear.constant(measured_mean(problem.Y, problem.weights), problem.n_inputs)


@storable("br")
class LinearRegressor(MultiTargetRegressor):
    """MTR-BR: one ridge model per target on the standardised inputs.

    Parameters
    ----------
    cv : None, int or splitter
        The hold-outs that choose each target's penalty. None is exact leave-one-out.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("br").fit(X, Y)
    >>> round(model.score(X, Y), 1)
    0.8
    """

    def __init__(
        self, *, cv: Any = None, random_state: Any = None, n_jobs: int | None = None
    ) -> None:
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, problem: Problem) -> Fit:
        return linear(problem)
