"""Any scikit-learn regressor as a base learner."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from mtreg.base.errors import InputError
from mtreg.base.storable import storable
from mtreg.core.problem import Fit, Problem
from mtreg.learners.base_models import BaseModels
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Linear, Predictor

_INNER_FOLDS = 10


@storable("single-output")
@dataclass(frozen=True)
class SingleOutput:
    """A fitted regressor of one target. A file can hold it only if it is one of mtreg's own."""

    regressor: Any

    def predict(self, X: Floats) -> Floats:
        return np.asarray(self.regressor.predict(X), dtype=np.float64).reshape(len(X), 1)


class ForeignModels(BaseModels):
    """Clones of a regressor. Held-out predictions cost a refit for each inner fold."""

    def __init__(self, problem: Problem, regressor: Any) -> None:
        super().__init__(problem)
        self._regressor = regressor

    def extended(self, target: int, added: Floats, *, held_out: bool, variant: int = 0) -> Fit:
        problem = self._extended_problem(target, added, variant)
        predictor = self._fit_clone(problem)
        if not held_out:
            return Fit(predictor, np.full(problem.Y.shape, np.nan))
        return Fit(predictor, problem.cross_predict(self._fit_clone, _INNER_FOLDS))

    def _fit_clone(self, problem: Problem) -> Predictor:
        rows = problem.measured[:, 0]
        if not rows.any():
            return Linear(np.zeros((problem.n_inputs, 1)), np.zeros(1))
        regressor = _seeded_clone(self._regressor, problem.seed)
        weights = problem.weights[rows]
        options = {_weight_keyword(regressor): weights} if np.ptp(self.problem.weights) else {}
        try:
            regressor.fit(problem.X[rows], problem.Y[rows, 0], **options)
        except ValueError as error:
            raise InputError(
                f"{type(regressor).__name__} cannot fit {len(weights):,} rows of a target that "
                f"is standardised to mean 0: {error}"
            ) from error
        return SingleOutput(regressor)


def _seeded_clone(regressor: Any, seed: int) -> Any:
    """A clone in which every `random_state` that the user left open is set."""
    regressor = clone(regressor)
    unseeded = [
        name
        for name, value in regressor.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return regressor.set_params(**dict.fromkeys(unseeded, seed))


def _weight_keyword(regressor: Any) -> str:
    if isinstance(regressor, Pipeline):
        name, last = regressor.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    is_search = hasattr(regressor, "refit") and hasattr(regressor, "estimator")
    if is_search:
        return _weight_keyword(regressor.estimator)
    if not has_fit_parameter(regressor, "sample_weight"):
        raise InputError(
            f"{type(regressor).__name__} does not take sample weights. "
            "Fit without them, or choose another estimator."
        )
    return "sample_weight"
