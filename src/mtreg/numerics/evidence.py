"""The hyperparameters of one Gaussian process, by marginal likelihood and priors."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from mtreg.numerics.arrays import Floats
from mtreg.numerics.cholesky import lower_factor, lower_half_of_inverse
from mtreg.numerics.kernels import KERNELS, squared_distances

# Log-normal priors as (median, spread of the logarithm), for standardised inputs and target.
# The length scales' geometric mean goes with √inputs, so that more inputs are no rougher.
_LENGTH, _AMPLITUDE, _NOISE = (4.0, 0.8), (10.0, 1.5), (0.05, 1.7)
# Each log length scale has a Student's t prior about their mean. So they stay alike on few rows,
# yet an input is free to drop out.
_OWN_SPREAD, _TAIL_DEGREES = 0.5, 4

_LENGTH_BOUNDS, _AMPLITUDE_BOUNDS, _NOISE_BOUNDS = (1e-2, 1e4), (1e-3, 1e4), (1e-6, 10.0)
_MOST_STEPS = 50


class Hyperparameters(NamedTuple):
    kernel: str
    lengths: Floats  # one for each input
    amplitude: float  # the variance of the signal
    noise: float  # the variance of a measurement of weight 1


def most_probable(
    kernels: list[str], X: Floats, y: Floats, weights: Floats, fixed: Floats
) -> Hyperparameters:
    """Return the hyperparameters at the mode of the posterior, with the best of the kernels.

    `fixed` holds the length scales, the amplitude and the noise, with NaN for those to be found.
    """
    n_inputs = X.shape[1]
    start = np.log([*[np.sqrt(n_inputs)] * n_inputs, 1.0, 0.05])
    bounds = np.log([*[_LENGTH_BOUNDS] * n_inputs, _AMPLITUDE_BOUNDS, _NOISE_BOUNDS])
    is_fixed = ~np.isnan(fixed)
    start[is_fixed] = np.log(fixed[is_fixed])
    bounds[is_fixed] = start[is_fixed, None]

    modes = []
    for kernel in kernels:
        mode = minimize(
            negative_log_posterior,
            start,
            args=(kernel, X, y, weights),
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options={"maxiter": _MOST_STEPS, "ftol": 1e-5},
        )
        modes.append((mode.fun, kernel, np.exp(mode.x)))
        start = mode.x
    _, kernel, values = min(modes, key=lambda mode: mode[0])
    if not is_fixed[-2:].any():
        # Tuning makes the fit overconfident. This widens the spread, and leaves the mean as it is.
        values[-2:] *= 1 + min(np.count_nonzero(~is_fixed) / len(y), 1)
    return Hyperparameters(kernel, values[:-2], float(values[-2]), float(values[-1]))


def negative_log_posterior(
    logs: Floats, kernel: str, X: Floats, y: Floats, weights: Floats
) -> tuple[float, Floats]:
    """Return the value and gradient per row, at the logs of the lengths, amplitude and noise.

    The likelihood's part is (yᵀ C⁻¹ y + log det C) / 2, with C the signal plus the noise.
    """
    scaled = X * np.exp(-logs[:-2])
    amplitude, noise = np.exp(logs[-2]), np.exp(logs[-1]) / weights
    signal, slope = _kernel_and_slope(kernel, squared_distances(scaled, scaled))
    covariance = amplitude * signal
    np.fill_diagonal(covariance, amplitude + noise)

    try:
        factor = lower_factor(covariance.T)
    except np.linalg.LinAlgError:
        return np.inf, np.zeros(len(logs))
    half_log_determinant = np.log(np.diag(factor)).sum()
    triangle = lower_half_of_inverse(factor)
    inverse = triangle + triangle.T
    inverse.flat[:: len(y) + 1] /= 2
    solved = inverse @ y

    sensitivity = inverse - np.outer(solved, solved)  # 2 ∂value/∂C
    by_noise = np.diag(sensitivity) @ noise / 2
    by_amplitude = amplitude * np.vdot(sensitivity, signal) / 2
    sensitivity *= slope
    spreads = sensitivity.sum(axis=1) @ scaled**2 - (scaled * (sensitivity @ scaled)).sum(axis=0)
    gradient = np.append(amplitude * spreads, [by_amplitude, by_noise])

    prior, prior_gradient = _negative_log_prior(logs)
    value = y @ solved / 2 + half_log_determinant + prior
    return value / len(y), (gradient + prior_gradient) / len(y)


def _kernel_and_slope(kernel: str, squares: Floats) -> tuple[Floats, Floats]:
    """Return the kernel k(r), and its slope −2 ∂k/∂r²."""
    if kernel == "gaussian":
        values = KERNELS[kernel](squares)
        return values, values
    radii = np.sqrt(3 * squares)
    decay = np.exp(-np.minimum(radii, 40))
    return (1 + radii) * decay, 3 * decay


def _negative_log_prior(logs: Floats) -> tuple[float, Floats]:
    lengths = logs[:-2] - np.log(len(logs) - 2) / 2
    medians, spreads = np.transpose([_LENGTH, _AMPLITUDE, _NOISE])
    scores = (np.append(lengths.mean(), logs[-2:]) - np.log(medians)) / spreads
    by_common, by_amplitude, by_noise = scores / spreads

    deviations = lengths - lengths.mean()
    widths = _TAIL_DEGREES * _OWN_SPREAD**2
    own = (_TAIL_DEGREES + 1) / 2 * np.log1p(deviations**2 / widths).sum()
    by_own = (_TAIL_DEGREES + 1) * deviations / (widths + deviations**2)
    by_lengths = by_own - by_own.mean() + by_common / len(lengths)
    return scores @ scores / 2 + own, np.append(by_lengths, [by_amplitude, by_noise])
