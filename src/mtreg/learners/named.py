"""The values of `estimator=`: a short name, or any scikit-learn regressor."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mtreg.base.errors import InputError, suggestion
from mtreg.core.problem import Problem
from mtreg.learners.base_models import BaseModels, LearnerModels
from mtreg.learners.foreign import ForeignModels
from mtreg.learners.forests import bagged_trees, extra_trees, random_forest
from mtreg.learners.linear import linear
from mtreg.learners.settled_kernel import KernelModels

LEARNERS: dict[str, Callable[[Problem], BaseModels]] = {
    "kernel-ridge": KernelModels,
    "ridge": partial(LearnerModels, learner=linear),
    "bagged-trees": partial(LearnerModels, learner=bagged_trees),
    "random-forest": partial(LearnerModels, learner=random_forest),
    "extra-trees": partial(LearnerModels, learner=extra_trees),
}
DEFAULT_LEARNER = "kernel-ridge"


def check_estimator(estimator: Any) -> None:
    """A known name, or an instance that can be cloned, fitted and asked to predict."""
    if isinstance(estimator, str):
        if estimator not in LEARNERS:
            raise InputError(
                f"There is no learner {estimator!r}. {suggestion(estimator, LEARNERS)}"
            )
    elif isinstance(estimator, type):
        raise InputError(f"estimator is a class. Pass an instance: {estimator.__name__}().")
    elif not all(hasattr(estimator, method) for method in ("fit", "predict", "get_params")):
        raise InputError(
            f"estimator must be a scikit-learn regressor or a name such as {DEFAULT_LEARNER!r}, "
            f"not {estimator!r}."
        )


def base_models(estimator: Any, problem: Problem) -> BaseModels:
    if isinstance(estimator, str):
        return LEARNERS[estimator](problem)
    return ForeignModels(problem, estimator)
