"""SST: stacked single target (Spyromitros-Xioufis, Tsoumakas, Groves and Vlahavas, 2016)."""

from typing import Any

import numpy as np

from mtreg.base.params import check_choice
from mtreg.base.storable import storable
from mtreg.base.threads import parallel_map
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.base_models import BaseModels
from mtreg.methods.learners.named import DEFAULT_LEARNER, base_models
from mtreg.methods.wrapping import (
    ADDED_INPUTS,
    WrapperRegressor,
    added_inputs_kind,
    fit_links,
    stand_ins,
)
from mtreg.predictors.primitives import Predictor
from mtreg.predictors.wiring import stack


@storable("sst")
class StackedRegressor(WrapperRegressor):
    """SST: each target is fitted again on X and a first stage's predictions of the others.

    Parameters
    ----------
    estimator : str or regressor
        The learner of both stages, as in `SingleTargetRegressor`.
    inputs : "cv", "train" or "true"
        What the second stage sees of the other targets in training: held-out predictions,
        in-sample predictions, or the measured values.
    cv : None, int or splitter
        The hold-outs. None is a named learner's cheapest, and 10 folds for any other.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("sst", estimator="ridge").fit(X, Y)
    >>> round(model.score(X, Y), 1)
    0.8
    """

    def __init__(
        self,
        *,
        estimator: Any = DEFAULT_LEARNER,
        inputs: str = "cv",
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.inputs = inputs
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("inputs", added_inputs_kind(self.inputs), ADDED_INPUTS)

    def _fit(self, problem: Problem) -> Fit | Predictor:
        kind = added_inputs_kind(self.inputs)
        return fit_links(
            lambda part: fit_stack(base_models(self.estimator, part), kind), problem, kind
        )


def fit_stack(models: BaseModels, kind: str) -> Fit:
    problem = models.problem
    if problem.n_targets == 1:
        return models.alone(held_out=problem.needs_held_out)
    first = models.alone(held_out=kind == "cv")
    guesses = stand_ins(kind, first, problem)

    def refit(target: int) -> Fit:
        others = np.delete(guesses, target, axis=1)
        return models.extended(target, others, held_out=problem.needs_held_out, variant=1)

    second = list(parallel_map(refit, range(problem.n_targets)))
    model = stack(first.predictor, [fit.predictor for fit in second])
    return Fit(model, np.hstack([fit.held_out for fit in second]))
