"""The chance that a run gives a result at all, learned from the runs that gave none.

It is a Gaussian process classifier, with a linear and a smooth part. The evidence chooses how sharp
the boundary is, from a mere tendency to a cliff, and whether a few inputs decide it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from mtreg.data.levels import Levels
from mtreg.numerics.arrays import Bools, Floats
from mtreg.numerics.kernels import kernel_matrix
from mtreg.numerics.probit import ProbitFit, fit_probit

_MOST_RUNS = 200
_AMPLITUDES = (0.5, 4.0, 32.0, 256.0)
_LENGTHS = (0.7, 1.6)  # relative to the root of the runs' total variance
_SMOOTH, _LINEAR, _CONSTANT = 0.4, 0.6, 0.3  # the parts of the amplitude
_EVEN_SHARE = 0.1  # the share of the variance that all inputs keep when a few are stretched
# The best gains lie just where runs begin to fail, so a search goes as far out as it is allowed.
_SHARE_OF_THE_SAFEST = 0.9
_LEAST_SKILL = 0.2
_OPTIMISM = 0.25


@dataclass(frozen=True)
class _Prior:
    centre: Floats
    metric: Floats
    amplitude: float = 1.0
    length: float = 1.0

    def points(self, inputs: Floats) -> Floats:
        return (inputs - self.centre) * self.metric

    def covariance(self, inputs: Floats, others: Floats) -> Floats:
        left, right = self.points(inputs), self.points(others)
        smooth = kernel_matrix("matern", left / self.length, right / self.length)
        return 1 + self.amplitude * (_SMOOTH * smooth + _LINEAR * left @ right.T + _CONSTANT)

    def variance(self, inputs: Floats) -> Floats:
        squares = (self.points(inputs) ** 2).sum(axis=1)
        return 1 + self.amplitude * (_SMOOTH + _LINEAR * squares + _CONSTANT)

    def weighted(self, weights: Floats, inputs: Floats) -> Self:
        """Return this prior with each input stretched, and the runs' total variance at 1."""
        metric = self.metric * weights
        return replace(self, metric=metric / (np.sqrt((inputs * metric).var(axis=0).sum()) or 1))


@dataclass(frozen=True)
class SuccessModel:
    prior: _Prior
    inputs: Floats
    succeeded: Bools
    posterior: ProbitFit

    @classmethod
    def fit(cls, inputs: Floats, succeeded: Bools) -> "SuccessModel":
        """Learn from the encoded inputs of some runs, of which at least one failed."""
        rows = np.random.default_rng(0).permutation(len(inputs))[:_MOST_RUNS]
        inputs, succeeded = inputs[rows], succeeded[rows]

        def most_probable(prior: _Prior) -> SuccessModel:
            priors = [
                replace(prior, amplitude=a, length=b) for a, b in product(_AMPLITUDES, _LENGTHS)
            ]
            fits = [fit_probit(each.covariance(inputs, inputs), succeeded) for each in priors]
            best = int(np.argmax([fit.log_evidence for fit in fits]))
            return cls(priors[best], inputs, succeeded, fits[best])

        spans = np.ptp(inputs, axis=0)
        even = _Prior(inputs.mean(axis=0), 1 / np.where(spans > 0, spans, np.inf))
        first = most_probable(even.weighted(np.ones(len(spans)), inputs))
        slopes = first.posterior.coef @ first.prior.points(inputs)
        weights = np.sqrt(_EVEN_SHARE + slopes**2 / ((slopes**2).mean() or 1))
        second = most_probable(first.prior.weighted(weights, inputs))
        # The weights were fitted to these same runs, which inflates the evidence by about this
        # much.
        optimism = np.count_nonzero(spans) * _OPTIMISM
        is_better = second.posterior.log_evidence - optimism > first.posterior.log_evidence
        return second if is_better else first

    def chance(self, inputs: Floats) -> Floats:
        covariances = self.prior.covariance(inputs, self.inputs)
        return self.posterior.chance(covariances, self.prior.variance(inputs))

    @property
    def least_chance(self) -> float:
        """The chance below which a run is not worth making while others can be."""
        return _SHARE_OF_THE_SAFEST * float(np.quantile(self.posterior.left_out, 0.9))

    @property
    def has_skill(self) -> bool:
        """Whether the model predicts the failures better than their overall share does."""
        brier_score = ((self.posterior.left_out - self.succeeded) ** 2).mean()
        return bool(brier_score < (1 - _LEAST_SKILL) * self.succeeded.var())


def are_spoilt(results: Floats, levels: Mapping[int, Levels]) -> Bools:
    """Tell which runs failed a pass/fail test and have no other result, as an unstable mix has."""
    is_test = np.zeros(results.shape[1], dtype=bool)
    is_test[[target for target, own in levels.items() if own.is_pass_fail]] = True
    has_failed = (results[:, is_test] == 0).any(axis=1)
    return has_failed & np.isnan(results[:, ~is_test]).all(axis=1) & ~is_test.all()
