"""The values of `estimator=`: a short name, or any scikit-learn regressor."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from mtreg.base.errors import InputError, suggestion
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.any_regressor import check_regressor, fit_any_regressor
from mtreg.methods.learners.base_models import BaseModels, LearnerModels
from mtreg.methods.learners.forests import bagged_trees, extra_trees, random_forest
from mtreg.methods.learners.linear import linear
from mtreg.methods.learners.lowering import lower
from mtreg.methods.learners.settled_kernel import KernelModels
from mtreg.predictors.primitives import Linear, Predictor

LEARNERS: dict[str, Callable[[Problem], BaseModels]] = {
    "kernel-ridge": KernelModels,
    "ridge": partial(LearnerModels, learner=linear),
    "bagged-trees": partial(LearnerModels, learner=bagged_trees),
    "random-forest": partial(LearnerModels, learner=random_forest),
    "extra-trees": partial(LearnerModels, learner=extra_trees),
}
DEFAULT_LEARNER = "kernel-ridge"
_INNER_FOLDS = 10


def check_estimator(estimator: Any) -> None:
    """Raise `InputError` unless the estimator is a known learner's name or a regressor."""
    if not isinstance(estimator, str):
        check_regressor(estimator)
    elif estimator not in LEARNERS:
        raise InputError(f"There is no learner {estimator!r}. {suggestion(estimator, LEARNERS)}")


def base_models(estimator: Any, problem: Problem) -> BaseModels:
    if isinstance(estimator, str):
        return LEARNERS[estimator](problem)
    return LearnerModels(problem, partial(_foreign, estimator))


def _foreign(regressor: Any, problem: Problem) -> Fit:
    """Fit a clone of a user's regressor. Held-out predictions cost a refit for each inner fold."""
    fit = partial(_fit_clone, _seeded_clone(regressor, problem.seed))
    if not problem.needs_held_out:
        return Fit(fit(problem), np.full(problem.Y.shape, np.nan))
    return Fit(fit(problem), problem.cross_predict(fit, _INNER_FOLDS))


def _fit_clone(regressor: Any, problem: Problem) -> Predictor:
    if not problem.measured.any():
        return Linear.constant(np.zeros(1), problem.n_inputs)
    weights = problem.weights if np.ptp(problem.weights) else None
    try:
        return lower(fit_any_regressor(regressor, problem.X, problem.Y[:, 0], weights, None))
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"{type(regressor).__name__} cannot fit {problem.measured.sum():,} rows of a "
            f"target that is standardised to mean 0: {error}"
        ) from error


def _seeded_clone(regressor: Any, seed: int) -> Any:
    """Return a clone in which every `random_state` that the user left at None is set."""
    unseeded = [
        name
        for name, value in regressor.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return clone(regressor).set_params(**dict.fromkeys(unseeded, seed))
