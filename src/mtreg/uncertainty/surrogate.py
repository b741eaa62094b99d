"""A small Gaussian process fitted beside any model, to estimate its epistemic variance."""

import numpy as np

from mtreg.numerics.arrays import Floats
from mtreg.numerics.kernels import kernel_matrix, squared_distances
from mtreg.predictors.posterior import LEAST_NOISE, Posterior

LANDMARKS = 200
_KERNEL = "matern"
_LOG_METRICS = np.log([1 / 8, 1 / 4, 1 / 2, 1, 2])
_LOG_NOISES = np.log(np.logspace(-5, 1, 19))  # as a share of the amplitude
# The mean and standard deviation of the normal prior on each of those two logarithms.
_METRIC_PRIOR, _NOISE_PRIOR = (np.log(0.5), 1.0), (np.log(0.02), 2.5)


def fit_surrogate(inputs: Floats, Y: Floats, metric: Floats, n_rows: int) -> Posterior:
    """Return a posterior for complete, standardised targets at a few of the `n_rows` rows.

    The marginal likelihood chooses a multiple of `metric`, the amplitude and the noise.
    """
    scaled = (inputs - inputs.mean(axis=0)) * metric
    noises = np.exp(_LOG_NOISES)
    amplitudes, losses = np.empty((2, len(_LOG_METRICS), len(noises)))
    for place, multiple in enumerate(np.exp(_LOG_METRICS)):
        points = scaled * multiple
        values, vectors = np.linalg.eigh(kernel_matrix(_KERNEL, points, points))
        variances = np.maximum(values, 0) + noises[:, None]  # (noises, rows)
        squares = ((vectors.T @ Y) ** 2).mean(axis=1)
        amplitudes[place] = np.maximum((squares / variances).mean(axis=1), 1e-12)
        losses[place] = len(Y) * np.log(amplitudes[place]) + np.log(variances).sum(axis=1)
    metric_penalty = _surprisal(_LOG_METRICS, *_METRIC_PRIOR)
    noise_penalty = _surprisal(_LOG_NOISES, *_NOISE_PRIOR)
    losses += metric_penalty[:, None] + noise_penalty
    best = np.unravel_index(losses.argmin(), losses.shape)
    amplitude = float(amplitudes[best])
    noise = amplitude * float(noises[best[1]])
    # Each landmark stands for several rows, and so is as if measured more precisely.
    at_landmarks = np.full(len(Y), noise * len(Y) / n_rows)
    metric = metric * np.exp(_LOG_METRICS[best[0]])
    return Posterior(_KERNEL, inputs, metric, amplitude, at_landmarks, noise)


def left_out_variance(posterior: Posterior, inputs: Floats) -> Floats:
    """Return the variance at each row, as it would be if the row were not among the centres."""
    variance = posterior.variance(inputs)
    if posterior.amplitude == 0:
        return variance
    rows = (inputs - posterior.centers[0]) * posterior.metric
    centers = (posterior.centers - posterior.centers[0]) * posterior.metric
    noise = np.maximum(posterior.center_noise / posterior.amplitude, LEAST_NOISE)
    precision = np.linalg.inv(kernel_matrix(posterior.kernel, centers, centers) + np.diag(noise))
    left_out = posterior.amplitude * np.maximum(1 / np.diag(precision) - noise, 0)
    distances = squared_distances(rows, centers)
    return np.where(distances.min(axis=1) < 1e-10, left_out[distances.argmin(axis=1)], variance)


def _surprisal(values: Floats, mean: float, deviation: float) -> Floats:
    return ((values - mean) / deviation) ** 2
