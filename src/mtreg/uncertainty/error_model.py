"""The error model, which splits a prediction's variance into noise, epistemic and extrapolation."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Bools, Floats, Ints, measured_mean
from mtreg.predictors.posterior import Posterior
from mtreg.targets.outcome import Outcome
from mtreg.targets.targets import Targets
from mtreg.uncertainty.conditioning import ErrorCorrelation
from mtreg.uncertainty.scale import NoiseProfile
from mtreg.uncertainty.scaled_errors import ScaledErrors
from mtreg.uncertainty.shape import Neighbours, Shape


@storable("counts")
@dataclass(frozen=True)
class Counts:
    """The targets that were found to be counts. A new measurement of one is a whole number too."""

    is_count: Bools
    least: Floats  # 0 for a count that ends there, else minus infinity

    def __post_init__(self) -> None:
        require(self.is_count.shape == self.least.shape, "the targets that are counts")


@storable("extrapolation")
@dataclass(frozen=True)
class Extrapolation:
    """A variance that starts where an input leaves its training range, and grows without end."""

    low: Floats
    high: Floats
    factor: Floats  # one over each input's standard deviation
    slopes: Floats  # (inputs, 1 or targets): a relative variance per squared standard deviation
    variances: Floats  # of the targets

    def variance(self, inputs: Floats) -> Floats:
        excess = np.minimum(np.abs(inputs - inputs.clip(self.low, self.high)) * self.factor, 1e30)
        # Growth starts slowly, since the model is still good just past the edge.
        eased = excess**2 / (1 + excess)
        return eased**2 @ self.slopes * self.variances


class Variances(NamedTuple):
    """The three parts of the predictive variance, each as (rows, targets)."""

    noise: Floats
    epistemic: Floats  # from having few training rows nearby
    extrapolation: Floats  # from lying outside the range of the training rows


@storable("error-model")
@dataclass(frozen=True)
class ErrorModel:
    """The size and shape of a model's errors. All but `rmse` are on the targets' error scale."""

    rmse: Floats
    noise: Floats  # each target's variance at an average row
    posteriors: list[Posterior]  # one for each target, or one for all
    amplitudes: Floats  # what each target multiplies its posterior's variance by
    profile: NoiseProfile | None
    extrapolation: Extrapolation | None
    # The share of the imputation variance that counts, in columns that had missing values in
    # training.
    gap_shares: Floats
    residuals: Floats  # (held-out rows, targets), NaN where a target is missing
    spreads: Floats  # the standard deviation that this model gives each residual
    weights: Floats
    units: Ints  # a label per row, shared within a group
    unit: str  # "rows" or "groups"
    counts: Counts | None = None
    shapes: dict[int, Shape] = field(default_factory=dict)  # of the targets that need one
    neighbours: Neighbours | None = None

    def __post_init__(self) -> None:
        n_rows, n_targets = self.residuals.shape
        per_target = np.array([self.rmse, self.noise, self.amplitudes, self.gap_shares])
        require(per_target.shape == (4, n_targets), "the size of the errors")
        require(np.isfinite(per_target).all() and per_target.min() >= 0, "the size of the errors")
        require(len(self.posteriors) in (1, n_targets), "the size of the errors")
        require(self.spreads.shape == self.residuals.shape, "the held-out errors")
        require(np.isfinite(self.spreads).all(), "the held-out errors")
        require(self.weights.shape == self.units.shape == (n_rows,), "the held-out errors")
        require(n_rows > 0 and not np.isinf(self.residuals).any(), "the held-out errors")

    def variances(self, inputs: Floats, predictions: Floats) -> Variances:
        epistemic = np.column_stack([posterior.variance(inputs) for posterior in self.posteriors])
        factors: Floats = np.ones(predictions.shape)
        if self.profile is not None:
            factors = self.profile.factors(inputs, predictions) ** 2
        extrapolation: Floats = np.zeros(predictions.shape)
        if self.extrapolation is not None:
            extrapolation = self.extrapolation.variance(inputs)
        return Variances(factors * self.noise, factors * self.amplitudes * epistemic, extrapolation)

    def outcome(self, targets: Targets, target: int, greatest: float) -> Outcome:
        """Return one target's `Outcome`: what was declared of it, and whether it is a count."""
        if self.counts is None or not self.counts.is_count[target]:
            return targets.outcome(target, greatest)
        return targets.outcome(target, greatest, count_from=self.counts.least[target])

    def correlation_between(self, inputs: Floats, others: Floats) -> Floats:
        """Return the correlation of the epistemic errors, as (1 or targets, rows, other rows)."""
        return np.array([posterior.correlation(inputs, others) for posterior in self.posteriors])

    @cached_property
    def typical_variance(self) -> Floats:
        return np.median(self.spreads, axis=0) ** 2

    @cached_property
    def scaled(self) -> ScaledErrors:
        return ScaledErrors(self._scale(self.residuals), self.units, self.unit)

    @cached_property
    def correlation(self) -> ErrorCorrelation:
        """The correlation of the errors. It is learned at first use, at a cost cubic in targets."""
        rng = np.random.default_rng(0)
        return ErrorCorrelation.fit(self.residuals, self.weights, self.units, rng)

    def given(self, is_known: Bools) -> tuple[ScaledErrors, Floats]:
        """Return the other targets' errors once these are known, and the ratio of their sizes."""
        shifts = self.correlation.shifts(np.where(is_known, self.residuals, np.nan))
        remaining = self._scale(self.residuals - shifts)[:, ~is_known]
        ones = np.ones(len(remaining))
        before = measured_mean(self.scaled.values[:, ~is_known] ** 2, ones)
        after = measured_mean(remaining**2, ones)
        ratios = np.sqrt(np.divide(after, before, out=np.ones(len(after)), where=before > 0))
        scaled = ScaledErrors(remaining / np.where(ratios > 0, ratios, 1), self.units, self.unit)
        # The shifts were fitted to these same rows, so the remaining errors are optimistic.
        optimism = 1 + (is_known.sum() + 1) / len(ones)
        return scaled, np.minimum(ratios * optimism, np.maximum(ratios, 1))

    def _scale(self, residuals: Floats) -> Floats:
        return residuals / np.where(self.spreads > 0, self.spreads, np.inf)
