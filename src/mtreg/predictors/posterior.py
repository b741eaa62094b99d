"""The posterior covariance of a Gaussian process, which gives its epistemic variance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # loads linalg when first used, which a plain prediction never does

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats, row_blocks
from mtreg.numerics.kernels import KERNELS, kernel_matrix

# The least noise variance, as a share of the amplitude. Less would be lost in rounding.
LEAST_NOISE = 1e-10
_BLOCK_CELLS = 2**20


@storable("posterior")
@dataclass(frozen=True)
class Posterior:
    """The covariance of true values under the prior amplitude · k(x ∘ metric, x′ ∘ metric).

    It depends on where the centres were measured and how precisely, but not on the values found.
    """

    kernel: str
    centers: Floats  # (centres, inputs)
    metric: Floats  # one over the length scale of each input
    amplitude: float  # the variance of a true value far from every centre
    center_noise: Floats  # the variance of the measurement at each centre
    noise: float = 0.0  # the variance of a new measurement's noise

    def __post_init__(self) -> None:
        require(self.kernel in KERNELS, "an unknown kernel")
        require(self.centers.ndim == 2 and len(self.centers) > 0, "posterior centres")
        require(self.metric.shape == self.centers.shape[1:], "posterior length scales")
        require(self.center_noise.shape == self.centers.shape[:1], "posterior noise")
        require(np.isfinite(self.centers).all() and np.isfinite(self.metric).all(), "posterior")
        variances = np.append(self.center_noise, [self.amplitude, self.noise])
        require(np.isfinite(variances).all() and variances.min() >= 0, "posterior variances")

    def variance(self, inputs: Floats) -> Floats:
        """Return the variance of the true value at each row, without the noise of measuring it."""
        explained = np.empty(len(inputs))
        for block in row_blocks(len(inputs), max(64, _BLOCK_CELLS // len(self.centers))):
            whitened = self._whiten(self._scale(inputs[block]))
            explained[block] = np.einsum("ij,ij->j", whitened, whitened)
        return self.amplitude * np.maximum(1 - explained, 0)

    def correlation(self, inputs: Floats, others: Floats) -> Floats:
        """Return the correlation of the true values at two sets of rows, as (rows, other rows).

        It is 0 where either value is certain.
        """
        scaled, cut = self._scale(np.vstack([inputs, others])), [len(inputs)]
        whitened = self._whiten(scaled)
        left, right = np.hsplit(whitened, cut)
        covariance = kernel_matrix(self.kernel, *np.split(scaled, cut)) - left.T @ right
        stds = np.sqrt(np.maximum(1 - np.einsum("ij,ij->j", whitened, whitened), 0))
        norms = np.outer(*np.split(stds, cut))
        return np.divide(covariance, norms, out=np.zeros(norms.shape), where=norms > 0).clip(-1, 1)

    def _scale(self, inputs: Floats) -> Floats:
        # Without centring, a large offset such as a date's would cost the distances their
        # precision.
        return (inputs - self.centers[0]) * self.metric

    def _whiten(self, scaled: Floats) -> Floats:
        prior = kernel_matrix(self.kernel, scaled, self._scaled_centers)
        return scipy.linalg.solve_triangular(self._factor, prior.T, lower=True, check_finite=False)

    @cached_property
    def _scaled_centers(self) -> Floats:
        return self._scale(self.centers)

    @cached_property
    def _factor(self) -> Floats:
        """The lower Cholesky factor of the measurements' covariance, over the amplitude."""
        covariance = kernel_matrix(self.kernel, self._scaled_centers, self._scaled_centers)
        noise = self.center_noise / (self.amplitude or 1.0)
        np.fill_diagonal(covariance, 1 + np.maximum(noise, LEAST_NOISE))
        return scipy.linalg.cholesky(covariance, lower=True, check_finite=False)
