"""One relevance weight per input, by Gaussian-process marginal likelihood."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from mtreg.numerics.arrays import Floats
from mtreg.numerics.kernels import squared_distances

_PRIOR_SPREAD = 1.5


class Patch(NamedTuple):
    """Rows that are modelled together, and apart from the other blocks."""

    X: Floats
    Y: Floats
    weights: Floats


class Metric(NamedTuple):
    scales: Floats  # one over the length scale of each input
    noise: float  # the variance of the noise over that of the signal


def learn_metric(blocks: Sequence[Patch], start: Metric, steps: int = 15) -> Metric:
    """The Matérn-3/2 kernel, shared by all targets, that L-BFGS reaches from `start`."""
    spread = _PRIOR_SPREAD * np.sqrt(len(blocks))  # each block bears its part of the prior

    def objective(logs: Floats) -> tuple[float, Floats]:
        terms = [negative_log_posterior(logs, *block, spread) for block in blocks]
        values, gradients = zip(*terms, strict=True)
        return sum(values), np.sum(gradients, axis=0)

    result = minimize(
        objective,
        np.log(np.append(*start)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-12.0, 4.0)] * len(start.scales) + [(-18.0, 5.0)],
        options={"maxiter": steps, "maxfun": steps + 5},
    )
    return Metric(np.exp(result.x[:-1]), float(np.exp(result.x[-1])))


def negative_log_posterior(
    logs: Floats, X: Floats, Y: Floats, weights: Floats, spread: float
) -> tuple[float, Floats]:
    """Value and gradient per cell of Y, at the logs of the metric and, last, of the noise.

    Each target's signal variance is at its optimum, which leaves
    Σ_j (n/2) log(y_jᵀ C⁻¹ y_j) + (m/2) log det C, with C the kernel plus the noise.
    A prior of standard deviation `spread` holds the log weights together.
    """
    n_rows, n_targets = Y.shape
    scaled, noise = X * np.exp(logs[:-1]), np.exp(logs[-1]) / weights
    radii = np.sqrt(3 * squared_distances(scaled, scaled))
    decay = np.exp(-np.minimum(radii, 40))
    covariance = (1 + radii) * decay
    covariance.flat[:: n_rows + 1] += noise

    factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed:
        return np.inf, np.zeros(len(logs))
    log_determinant = 2 * np.log(np.diag(factor)).sum()
    triangle, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    inverse = triangle + triangle.T
    inverse.flat[:: n_rows + 1] /= 2
    solved = inverse @ Y
    fits = np.einsum("ij,ij->j", Y, solved) + 1e-12
    value = n_rows / 2 * np.log(fits).sum() + n_targets / 2 * log_determinant

    sensitivity = n_targets * inverse - (solved * (n_rows / fits)) @ solved.T  # 2 ∂value/∂C
    noise_gradient = np.diag(sensitivity) @ noise / 2
    sensitivity *= decay  # ∂C/∂r² is −1.5 times the decay
    own = sensitivity.sum(axis=1) @ scaled**2
    metric_gradient = -3 * (own - np.einsum("ij,ij->j", scaled, sensitivity @ scaled))

    deviations = logs[:-1] - logs[:-1].mean()
    value += deviations @ deviations / (2 * spread**2)
    metric_gradient += deviations / spread**2
    return value / Y.size, np.append(metric_gradient, noise_gradient) / Y.size
