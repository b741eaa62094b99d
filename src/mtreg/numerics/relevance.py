"""One relevance weight per input, by Gaussian-process marginal likelihood."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import minimize

from mtreg.numerics.arrays import Floats
from mtreg.numerics.cholesky import lower_factor, lower_half_of_inverse
from mtreg.numerics.kernels import squared_distances

TIGHT = 2.2e-9  # the tolerance that SciPy has by default
_PRIOR_SPREAD = 1.5
_MOST_STEPS = 15


class Patch(NamedTuple):
    """A block of rows that is modelled together, and independently of the other blocks."""

    X: Floats
    Y: Floats
    weights: Floats


class Metric(NamedTuple):
    scales: Floats  # one over the length scale of each input
    noise: float  # the variance of the noise over that of the signal


def learn_metric(blocks: Sequence[Patch], start: Metric, tolerance: float = TIGHT) -> Metric:
    """Return the Matérn-3/2 metric, shared by all targets, that L-BFGS reaches from `start`.

    The search ends early at a step that improves the objective by less than `tolerance` of it.
    """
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
        options={"maxiter": _MOST_STEPS, "maxfun": _MOST_STEPS + 5, "ftol": tolerance},
    )
    return Metric(np.exp(result.x[:-1]), float(np.exp(result.x[-1])))


def negative_log_posterior(
    logs: Floats, X: Floats, Y: Floats, weights: Floats, spread: float
) -> tuple[float, Floats]:
    """Return the value and gradient per cell of Y, at the logs of the metric and of the noise.

    Each target's signal variance is at its optimum, which leaves
    Σ_j (n/2) log(y_jᵀ C⁻¹ y_j) + (m/2) log det C, with C the kernel plus the noise.
    A prior of standard deviation `spread` holds the log weights together.
    """
    n_rows, n_targets = Y.shape
    scaled, noise = X * np.exp(logs[:-1]), np.exp(logs[-1]) / weights
    # Two n × n arrays serve all steps, as fresh memory costs more than the arithmetic on it.
    radii = squared_distances(np.sqrt(3) * scaled, np.sqrt(3) * scaled).T
    np.sqrt(radii, out=radii).clip(0, 40, out=radii)
    decay = np.negative(radii)
    np.exp(decay, out=decay)
    covariance = np.multiply(np.add(radii, 1, out=radii), decay, out=radii)
    covariance.flat[:: n_rows + 1] += noise

    try:
        factor = lower_factor(covariance)
    except np.linalg.LinAlgError:
        return np.inf, np.zeros(len(logs))
    solved, _ = lapack.dpotrs(factor, Y, lower=True)
    fits = np.einsum("ij,ij->j", Y, solved) + 1e-12
    value = n_rows / 2 * np.log(fits).sum() + n_targets * np.log(np.diag(factor)).sum()

    # The lower triangle of 2 ∂value/∂C.
    inverse = lower_half_of_inverse(factor)
    sensitivity = blas.dsyrk(
        -n_rows, solved / np.sqrt(fits), beta=n_targets, c=inverse, lower=True, overwrite_c=True
    )
    noise_gradient = np.diag(sensitivity) @ noise / 2
    sensitivity *= decay  # ∂C/∂r² is −1.5 times the decay
    own = (sensitivity.sum(axis=0) + sensitivity.sum(axis=1)) @ scaled**2
    metric_gradient = -3 * (own - 2 * np.einsum("ij,ij->j", scaled, sensitivity @ scaled))

    deviations = logs[:-1] - logs[:-1].mean()
    value += deviations @ deviations / (2 * spread**2)
    metric_gradient += deviations / spread**2
    return value / Y.size, np.append(metric_gradient, noise_gradient) / Y.size
