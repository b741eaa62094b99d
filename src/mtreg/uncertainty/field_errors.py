"""The errors to expect in a whole field, taken from the held-out runs that resemble it.

A draw is the error of one held-out run, with a random sign, and a little of a second run's. So
it is a whole field, and a peak or an integral of it errs as it did in those runs. Runs with a
similar field are picked more often: their errors have the right size, and lie in the right places.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Bools, Floats, Ints
from mtreg.numerics.kernels import squared_distances
from mtreg.uncertainty.quantiles import check_coverage, conformal_scores, units_needed

# The second run's share of a draw's variance, so that draws are not limited to the runs' own
# errors.
_SECOND_SHARE = 0.2
_POOLED_TARGETS = 200
_RELATIVE_PENALTIES = np.logspace(-5, 2, 8)


@storable("field-errors")
@dataclass(frozen=True)
class FieldErrors:
    """The errors of the held-out runs, as `loadings @ basis` plus noise of the size `remainder`.

    Both are in units of each target's standard deviation over the training rows.
    """

    basis: Floats  # (components, targets)
    loadings: Floats  # (runs, components)
    remainder: Floats  # (targets,): the standard deviation of what the basis leaves out
    places: Floats  # (runs, coordinates), near each other where the predicted fields are alike
    units: Ints  # a label per run, shared within a group
    unit: str  # "rows" or "groups"

    def __post_init__(self) -> None:
        n_runs = len(self.units)
        require(self.basis.ndim == self.places.ndim == 2, "the errors of the field")
        require(self.loadings.shape == (n_runs, len(self.basis)), "the errors of the field")
        require(self.remainder.shape == self.basis.shape[1:], "the errors of the field")
        require(len(self.places) == n_runs > 0, "the errors of the field")
        parts = (self.basis, self.loadings, self.remainder, self.places)
        require(all(np.isfinite(part).all() for part in parts), "the errors of the field")

    def weights(self, places: Floats) -> Floats:
        """Return the chance that each row draws each held-out run's error, as (rows, runs)."""
        return _by_rank(squared_distances(places, self.places))

    def variance(self, weights: Floats) -> Floats:
        """Return the variance of the draws, as (rows, targets)."""
        return weights.astype(np.float32) @ self._smooth_squares + self.remainder**2

    def draw_loadings(self, weights: Floats, n_draws: int, rng: np.random.Generator) -> Floats:
        """Draw errors along the basis for the row with these weights, as (draws, components)."""
        runs = np.searchsorted(np.cumsum(weights)[:-1], rng.random((2, n_draws)))
        first = np.sqrt(1 - _SECOND_SHARE) * np.where(rng.random((n_draws, 1)) < 0.5, -1, 1)
        second = np.sqrt(_SECOND_SHARE) * rng.standard_normal((n_draws, 1))
        return first * self.loadings[runs[0]] + second * self.loadings[runs[1]]

    def radius(self, coverage: float, *, joint: bool) -> float:
        """Return the half-width, in standard deviations, of a band with this coverage.

        The band covers a whole field at once, or with `joint=False` each of its points on its own.
        """
        check_coverage(coverage)
        worst, pooled = self._scores
        if not joint and len(np.unique(self.units)) >= units_needed(coverage):
            return float(np.quantile(pooled, coverage))
        found = conformal_scores(
            worst[:, None], self.units, coverage, joint=True, unit_name=self.unit
        )
        return found[0].radius

    @property
    def largest_radius(self) -> float:
        """The half-width, in standard deviations, of the band that holds every held-out run."""
        return float(self._scores[0].max())

    def given(self, is_known: Bools) -> tuple[Self, Floats]:
        """Return the errors that remain once some targets are measured, and the slopes.

        The slopes, as (known targets, components), say how the known targets' errors move the
        components. They come from a ridge regression over the held-out runs, whose leave-one-out
        errors are those that remain.
        """
        from mtreg.numerics.ridge import leave_one_out  # a plain prediction needs no SciPy

        known = self._with_remainder(np.flatnonzero(is_known))
        vectors, sizes, directions = np.linalg.svd(known, full_matrices=False)
        variances = np.sum(self.basis**2, axis=1)
        options = [(self.loadings, np.zeros(len(sizes)))]
        for penalty in _RELATIVE_PENALTIES * max(sizes[0] ** 2, np.finfo(np.float32).tiny):
            shrinkage = sizes**2 / (sizes**2 + penalty)
            fitted = (vectors * shrinkage) @ (vectors.T @ self.loadings)
            held_out = leave_one_out(self.loadings, fitted, (vectors**2 @ shrinkage)[:, None])
            options.append((self.loadings - held_out, sizes / (sizes**2 + penalty)))
        remaining, gains = min(options, key=lambda one: np.sqrt(one[0] ** 2 @ variances).mean())
        slopes = (directions.T * gains) @ (vectors.T @ self.loadings)
        return replace(self, loadings=remaining), slopes

    @cached_property
    def _smooth_squares(self) -> Floats:
        """The squared errors of the runs without the remainder, as (runs, targets)."""
        return np.square(self.loadings.astype(np.float32) @ self.basis)

    @cached_property
    def _scores(self) -> tuple[Floats, Floats]:
        """The conformal scores: each run's worst, and every run's at a sample of the targets.

        A score is a run's absolute error over the spread that the other runs give it.
        """
        distances = squared_distances(self.places, self.places)
        is_apart = self.units[:, None] != self.units
        spreads = np.sqrt(self.variance(_by_rank(distances, is_apart)))
        scores = np.abs(self._with_remainder(np.arange(len(self.remainder))))
        scores /= np.where(spreads > 0, spreads, np.inf)
        varying = np.flatnonzero(spreads.any(axis=0))
        pooled = np.random.default_rng(0).permutation(varying)[:_POOLED_TARGETS]
        return scores.max(axis=1), scores[:, pooled] if len(pooled) else scores

    def _with_remainder(self, targets: Ints) -> Floats:
        """Return the runs' errors at some targets, with noise in place of what was not kept."""
        noise = np.random.default_rng(0).standard_normal((len(self.units), len(targets)))
        return self.loadings @ self.basis[:, targets] + noise * self.remainder[targets]


def _by_rank(distances: Floats, is_allowed: Bools | bool = True) -> Floats:
    """Return weights that sum to 1 in each row. The √n nearest of n runs get about half."""
    ranks = np.where(is_allowed, distances, np.inf).argsort(axis=1, kind="stable").argsort(axis=1)
    weights = is_allowed / (ranks + np.sqrt(distances.shape[1])) ** 2
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)
