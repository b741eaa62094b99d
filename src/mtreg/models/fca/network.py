"""A fitted FCA-MTR model as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.learners.basis import BasisFit
from mtreg.numerics.arrays import Floats, Ints, row_blocks
from mtreg.numerics.kernels import KERNELS, lift_centers, lift_rows
from mtreg.predictors.scaling import Scaler

_BLOCK_CELLS = 2**16  # rows × centres that stay in the cache
_LEAST_BLOCK_ROWS = 32


@storable("fca-network")
@dataclass(frozen=True)
class Network:
    """z(x) S, with z_j(x) = Σ_l coef_jl · k(‖(x − c_jl) ∘ metric‖ / width_j) + linear terms.

    The centres of all targets stand in one array, so that one product serves them all.
    """

    scaler: Scaler
    kernel: str
    metric: Floats  # (inputs,)
    centers: Floats  # (all centres, inputs), standardised
    counts: Ints  # (targets,) how many of the centres each has
    widths: Floats  # (targets,)
    coef: Floats  # (all centres,)
    linear_coef: Floats  # (inputs, targets)
    intercept: Floats  # (targets,)
    S: Floats  # (targets, targets)

    def __post_init__(self) -> None:
        n_inputs, n_targets = len(self.scaler.mean), len(self.intercept)
        require(self.kernel in KERNELS, "an unknown kernel")
        require(self.counts.dtype.kind == "i" and (self.counts > 0).all(), "centre counts")
        require(self.counts.shape == self.widths.shape == (n_targets,), "one basis per target")
        require((self.widths > 0).all(), "a width that is not positive")
        require(self.metric.shape == (n_inputs,), "the metric")
        require(self.centers.shape == (self.counts.sum(), n_inputs), "the centres")
        require(self.coef.shape == (len(self.centers),), "the coefficients")
        require(self.linear_coef.shape == (n_inputs, n_targets), "the linear coefficients")
        require(self.S.shape == (n_targets, n_targets), "the low-rank layer")

    @classmethod
    def of(cls, scaler: Scaler, metric: Floats, fits: Sequence[BasisFit], S: Floats) -> Self:
        """Join one fit per target. Each basis has a multiple of `metric`."""
        bases = [fit.basis for fit in fits]
        return cls(
            scaler,
            bases[0].kernel,
            metric,
            centers=np.concatenate([basis.centers for basis in bases]),
            counts=np.array([len(basis.centers) for basis in bases]),
            widths=np.array([metric.max() / basis.metric.max() for basis in bases]),
            coef=np.concatenate([fit.coef[: len(fit.basis.centers), 0] for fit in fits]),
            linear_coef=np.hstack([fit.linear_coef for fit in fits]),
            intercept=np.concatenate([fit.intercept for fit in fits]),
            S=S,
        )

    def predict(self, X: Floats) -> Floats:
        X = self.scaler.transform(X)
        hidden = X @ self.linear_coef + self.intercept
        for block in row_blocks(len(X), max(_LEAST_BLOCK_ROWS, _BLOCK_CELLS // len(self.coef))):
            features = self.features(X[block])
            features *= self.coef
            hidden[block] += np.add.reduceat(features, self.starts, axis=1)
        return hidden @ self.S

    def features(self, standardised: Floats) -> Floats:
        """The basis functions of all targets, side by side."""
        return KERNELS[self.kernel](lift_rows(standardised * self.metric) @ self._lifted)

    @cached_property
    def starts(self) -> Ints:
        """Where each target's centres begin."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def _lifted(self) -> Floats:
        return lift_centers(self.centers * self.metric) / np.repeat(self.widths**2, self.counts)
