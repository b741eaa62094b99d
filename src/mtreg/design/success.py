"""The chance that a run gives a result at all, learned from the runs that gave none.

It is a Gaussian process on +1 for success and −1 for failure, whose chance of lying above zero
stands for that of success (least-squares classification).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from mtreg.numerics.arrays import Bools, Floats
from mtreg.numerics.evidence import most_probable
from mtreg.numerics.kernels import kernel_matrix
from mtreg.predictors.posterior import Posterior
from mtreg.predictors.scaling import Scaler

_KERNEL = "matern"
_MOST_RUNS = 300


@dataclass(frozen=True)
class SuccessModel:
    rate: float  # the share of the runs that succeeded, drawn a little toward one half
    scaler: Scaler
    posterior: Posterior
    coef: Floats

    @classmethod
    def fit(cls, inputs: Floats, succeeded: Bools) -> Self:
        """Learn from the encoded inputs of some runs, of which at least one failed."""
        rows = np.random.default_rng(0).permutation(len(inputs))[:_MOST_RUNS]
        rate = (succeeded.sum() + 1) / (len(succeeded) + 2)
        weights = np.ones(len(rows))
        scaler = Scaler.fit(inputs[rows], weights)
        X, y = scaler.transform(inputs[rows]), 2.0 * (succeeded[rows] - rate)
        found = most_probable([_KERNEL], X, y, weights, np.full(X.shape[1] + 2, np.nan))
        metric, noise = 1 / found.lengths, found.noise * weights
        covariance = found.amplitude * kernel_matrix(_KERNEL, X * metric, X * metric)
        coef = found.amplitude * np.linalg.solve(covariance + np.diag(noise), y)
        posterior = Posterior(_KERNEL, X, metric, found.amplitude, noise, found.noise)
        return cls(float(rate), scaler, posterior, coef)

    def chance(self, inputs: Floats) -> Floats:
        X, posterior = self.scaler.transform(inputs), self.posterior
        kernel = kernel_matrix(_KERNEL, X * posterior.metric, posterior.centers * posterior.metric)
        mean = kernel @ self.coef + 2 * self.rate - 1
        return ndtr(mean / np.sqrt(posterior.variance(X) + posterior.noise))

    @property
    def least_chance(self) -> float:
        """Return the chance below which a run is not worth making while others can be."""
        return min(0.5, 0.75 * self.rate)
