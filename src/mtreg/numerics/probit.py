"""Gaussian process classification with a probit link, by expectation propagation.

The notation is that of Rasmussen and Williams (2006), section 3.6, with all sites updated at once.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr

from mtreg.numerics.arrays import Bools, Floats

_SWEEPS = 12
_DAMPING = 0.6  # the share of each update that is taken; parallel updates would overshoot


class ProbitFit(NamedTuple):
    coef: Floats  # the latent mean at a new row is its covariances times this
    precision: Floats  # of the prior plus the sites' variances
    left_out: Floats  # each row's leave-one-out chance of being positive
    log_evidence: float

    def chance(self, covariances: Floats, variances: Floats) -> Floats:
        """Return new rows' chances, from their prior variances and covariances with the old."""
        explained = ((covariances @ self.precision) * covariances).sum(axis=1)
        return ndtr(covariances @ self.coef / np.sqrt(1 + np.maximum(variances - explained, 0)))


def fit_probit(covariance: Floats, is_positive: Bools) -> ProbitFit:
    """Approximate the posterior of latent values with this prior covariance, given their signs."""
    signs = np.where(is_positive, 1.0, -1.0)
    tau, nu, mean = np.zeros((3, len(signs)))  # the sites' precisions, and those times their means
    variance: Floats = np.diag(covariance)
    for _ in range(_SWEEPS):
        cavity_variance = 1 / (1 / variance - tau)
        cavity_mean = cavity_variance * (mean / variance - nu)
        scale = np.sqrt(1 + cavity_variance)
        z = signs * cavity_mean / scale
        ratio = np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
        tilted_mean = cavity_mean + signs * cavity_variance * ratio / scale
        tilted_variance = cavity_variance * (1 - cavity_variance * ratio * (z + ratio) / scale**2)
        tau += _DAMPING * (np.maximum(1 / tilted_variance - 1 / cavity_variance, 1e-9) - tau)
        nu += _DAMPING * (tilted_mean / tilted_variance - cavity_mean / cavity_variance - nu)

        precision = np.linalg.inv(covariance + np.diag(1 / tau))
        coef = precision @ (nu / tau)
        mean[:] = covariance @ coef
        variance = np.diag(covariance) - ((covariance @ precision) * covariance).sum(axis=1)

    widths = cavity_variance + 1 / tau
    of_sites = log_ndtr(z) + np.log(widths) / 2 + (cavity_mean - nu / tau) ** 2 / (2 * widths)
    log_evidence = of_sites.sum() + (np.linalg.slogdet(precision)[1] - (nu / tau) @ coef) / 2
    return ProbitFit(coef, precision, ndtr(cavity_mean / scale), float(log_evidence))
