"""RLC: random linear target combinations (Tsoumakas et al., 2014)."""

from typing import Any

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.params import check_int
from mtreg.base.storable import storable
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.named import DEFAULT_LEARNER, base_models
from mtreg.methods.wrapping import WrapperRegressor, filled_targets
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Composition, Linear
from mtreg.predictors.scaling import Scaler


@storable("rlc")
class RandomCombinationsRegressor(WrapperRegressor):
    """RLC: fit random weighted sums of the targets, and solve for the targets by least squares.

    Parameters
    ----------
    estimator : str or regressor
        The learner of each sum, as in `SingleTargetRegressor`.
    n_combinations : int or None
        How many sums, at least as many as targets. None is 100, or twice the targets if more.
    combination_size : int
        The targets in each sum, if there are that many.
    cv : None, int or splitter
        The hold-outs on which a named learner tunes itself. None is its cheapest.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("rlc", estimator="ridge", n_combinations=6, random_state=0)
    >>> model = model.fit(X, Y)
    >>> round(model.score(X, Y), 1)
    0.8
    """

    def __init__(
        self,
        *,
        estimator: Any = DEFAULT_LEARNER,
        n_combinations: int | None = None,
        combination_size: int = 2,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_combinations = n_combinations
        self.combination_size = combination_size
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        super()._check_params()
        check_int("n_combinations", self.n_combinations, optional=True)
        check_int("combination_size", self.combination_size)

    def _fit(self, problem: Problem) -> Fit:
        if problem.n_targets == 1:
            return self._fit_each(problem)
        count = self.n_combinations or max(100, 2 * problem.n_targets)
        if count < problem.n_targets:
            raise InputError(
                f"{count} combinations cannot determine {problem.n_targets} targets. "
                f"Set n_combinations to at least {problem.n_targets}."
            )
        filler = None if problem.measured.all() else self._fit_each(problem)
        Y = problem.Y if filler is None else filled_targets(problem, filler.predictor)
        weights = _random_weights(problem.n_targets, count, self.combination_size, problem.rng())
        # As published, the weights apply to targets on [0, 1].
        spans = np.nanmax(problem.Y, axis=0) - np.nanmin(problem.Y, axis=0)
        sums = (Y / spans) @ weights
        scaler = Scaler.fit(sums, problem.weights)
        combinations = self._fit_each(problem.with_targets(scaler.transform(sums)))
        inverse = np.linalg.pinv(weights) * spans
        decoder = Linear(scaler.scale[:, None] * inverse, scaler.mean @ inverse)
        # Imputed targets leak a row's own value to other rows, so the filler's errors stand in.
        held_out = decoder.predict(combinations.held_out) if filler is None else filler.held_out
        return Fit(Composition([combinations.predictor, decoder]), held_out)

    def _fit_each(self, problem: Problem) -> Fit:
        return base_models(self.estimator, problem).alone(held_out=problem.needs_held_out)


def _random_weights(n_targets: int, count: int, size: int, rng: np.random.Generator) -> Floats:
    """Return uniform weights as (targets, count). Each column takes the least used targets."""
    weights = np.zeros((n_targets, count))
    uses = np.zeros(n_targets)
    for column in weights.T:
        chosen = np.argsort(uses + rng.random(n_targets))[:size]
        column[chosen] = 1 - rng.random(len(chosen))
        uses[chosen] += 1
    return weights
