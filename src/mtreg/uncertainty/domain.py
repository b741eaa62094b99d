"""The domain distance, which tells whether a row is like the training rows.

A row has three distances: Hotelling's T² within the principal components, Q away from them, and the
distance of its farthest column, which a sum over hundreds of columns would hide. Each has a control
limit that held-out training rows seldom exceed.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Bools, Floats, Ints, fingerprints, row_blocks
from mtreg.predictors.primitives import Predictor

_FALSE_ALARMS = 0.003  # the false-alarm rate of each of the three distances
_FOLDS = 5
_SAMPLED_CELLS = 600_000
_FITTED_CELLS = 40_000
_COMPONENT_CELLS = 10_000  # enough to keep every component of up to 100 columns
_BLOCK_CELLS = 2**16

# A column's scale is the deviation from its median that only this share of its values exceed.
_OUTER_SHARE = 0.03
_LEAST_SPREAD = 0.01  # a row may break an exact relation by this much, as rounding does
# The least control limits. They are widened for small tables, whose few rows understate them.
_LEAST_LIMITS = np.array([3.0, 3 * _LEAST_SPREAD, 1.5])
_PRETREATED_SLACK = 1.25
_FAR_OUT = 10.0
_FARTHEST = 1e100  # so that squares stay finite


@storable("domain")
@dataclass(frozen=True)
class Domain:
    """The region of the training rows. About 1 ordinary row in 100 lies outside it."""

    is_watched: Bools  # (inputs,); the other arrays cover the watched inputs only
    center: Floats
    scale: Floats
    components: Floats  # (watched, kept), orthonormal
    spreads: Floats  # the standard deviation along each component
    limits: Floats  # the control limits of √T², √Q and the farthest column

    def __post_init__(self) -> None:
        require(self.is_watched.dtype == bool and self.is_watched.ndim == 1, "the watched inputs")
        width, kept = int(self.is_watched.sum()), self.spreads.size
        arrays = (self.center, self.components, self.scale, self.spreads, self.limits)
        shapes = [(width,), (width, kept), (width,), (kept,), (3,)]
        require([array.shape for array in arrays] == shapes, "the training domain")
        require(all(np.isfinite(array).all() for array in arrays), "the training domain")
        require(all((array > 0).all() for array in arrays[2:]), "the training domain")

    @classmethod
    def fit(
        cls,
        inputs: Floats,
        is_watched: Bools,
        weights: Floats | None = None,
        groups: Ints | None = None,
    ) -> Self:
        """Learn from a sample of the rows whose weight is not zero. Groups are held out whole."""
        if not is_watched.any():
            nothing = np.empty(0)
            return cls(is_watched, nothing, nothing, np.empty((0, 0)), nothing, _LEAST_LIMITS)
        sampler, rng = np.random.default_rng(0).spawn(2)
        width = int(is_watched.sum())
        n_fitted = int(np.clip(_FITTED_CELLS // width, 100, 1000))
        n_sampled = int(np.clip(_SAMPLED_CELLS // width, 200, 4000))
        rows = np.arange(len(inputs)) if weights is None else np.flatnonzero(weights)
        rows = sampler.choice(rows, min(len(rows), n_sampled), replace=False)
        X = inputs[rows].compress(is_watched, axis=1).astype(np.float64, copy=False)
        kept = rng.permutation(_distinct_rows(X))
        kept = kept[_are_ordinary(X[kept], n_fitted)]
        X = X[kept]
        folds = _folds(len(kept), None if groups is None else groups[rows[kept]], rng)

        if len(X) > 2 * n_fitted:  # enough rows to set the limits on others than those fitted
            is_held_out = folds % 2 == 1
            domain = cls._without_limits(X[~is_held_out][:n_fitted], is_watched)
            held_out = [domain._distances(X[is_held_out])]
        else:
            domain = cls._without_limits(X, is_watched)
            held_out = [
                cls._without_limits(X[folds != fold], is_watched)._distances(X[folds == fold])
                for fold in np.unique(folds)
                if len(X) > 1
            ]
        limits = _rarely_passed(np.vstack(held_out)) if held_out else 0
        return replace(domain, limits=np.maximum(limits, _LEAST_LIMITS * (1 + 10 / len(X))))

    def distance(self, inputs: Floats) -> Floats:
        """Return each row's greatest distance as a multiple of its limit. Over 1 is unusual."""
        distances = np.empty(len(inputs))
        for rows in row_blocks(len(inputs), 1 + _BLOCK_CELLS // inputs.shape[1]):
            watched = inputs[rows].compress(self.is_watched, axis=1)
            distances[rows] = (self._distances(watched) / self.limits).max(axis=1)
        return distances

    def unusual(self, inputs: Floats) -> Bools:
        return self.distance(inputs) > 1

    def blame(self, inputs: Floats) -> Floats:
        """Return each input's share of each row's distance, as (rows, inputs).

        Columns that are too far out by themselves take it all. Otherwise it goes by how much
        T² and Q would fall if that column alone were corrected.
        """
        Z = _standardised(inputs[:, self.is_watched], self.center, self.scale)
        # The sum of T² and Q, each over its limit, is z M z with M = away I + P diag(within) Pᵀ.
        P, away = self.components, self.limits[1] ** -2
        within = (self.spreads * self.limits[0]) ** -2 - away
        falls = (away * Z + (Z @ P * within) @ P.T) ** 2 / (away + P**2 @ within)
        is_far = np.abs(Z) > self.limits[2]
        parts = np.where(is_far.any(axis=1, keepdims=True), is_far * Z**2, falls)
        totals = parts.sum(axis=1, keepdims=True)
        shares = np.zeros(inputs.shape)
        shares[:, self.is_watched] = parts / np.where(totals > 0, totals, 1)
        return shares

    @classmethod
    def _without_limits(cls, X: Floats, is_watched: Bools) -> Self:
        center, scale = (X / len(X)).sum(axis=0), _median_and_scale(X)[1]
        Z = _standardised(X, center, scale) / np.sqrt(len(X))
        is_wide = Z.shape[1] > len(Z)
        variances, vectors = np.linalg.eigh(Z @ Z.T if is_wide else Z.T @ Z)
        most = min(len(X) // 3, max(_COMPONENT_CELLS // X.shape[1], 5))
        kept = np.flatnonzero(variances > _LEAST_SPREAD**2)[::-1][:most]
        spreads = np.sqrt(variances[kept])
        components = Z.T @ vectors[:, kept] / spreads if is_wide else vectors[:, kept]
        return cls(is_watched, center, scale, components, spreads, _LEAST_LIMITS)

    def _distances(self, X: Floats) -> Floats:
        """Return √T², √Q and the farthest column's distance for each row, as (rows, 3)."""
        Z = _standardised(X, self.center, self.scale)
        squares = Z**2
        scores = (Z @ self.components) ** 2
        t2, q = scores @ self.spreads**-2, squares.sum(axis=1) - scores.sum(axis=1)
        return np.sqrt([t2, np.abs(q), squares.max(axis=1, initial=0)]).T


@storable("spectrum-domain")
@dataclass(frozen=True)
class SpectrumDomain:
    """The region of the training rows, judged both before and after the spectral pretreatment.

    Scatter and baselines make the measured curves so unlike each other that even a flat line lies
    among them. After the pretreatment, a flat line is far from every one.
    """

    measured: Domain
    pretreatment: Predictor  # from the inputs to the pretreated spectrum
    pretreated: Domain

    def distance(self, inputs: Floats) -> Floats:
        """Return the greater of the two distances, with the second reduced to limit alarms."""
        pretreated = self.pretreated.distance(self.pretreatment.predict(inputs))
        return np.maximum(self.measured.distance(inputs), pretreated / _PRETREATED_SLACK)

    def blame(self, inputs: Floats) -> Floats:
        return self.measured.blame(inputs)


def _standardised(X: Floats, center: Floats, scale: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return ((X - center) / scale).clip(-_FARTHEST, _FARTHEST)


def _median_and_scale(X: Floats) -> tuple[Floats, Floats]:
    """Return each column's median, and a robust scale around it.

    The scale is a high quantile of the deviations from the median, but never the greatest.
    Deviations of zero do not count, so a column that is seldom used has the scale of its uses. The
    scale of a constant column is a quarter of its value, or 1 if that is zero.
    """
    median = np.sort(X, axis=0)[len(X) // 2]
    deviations = np.sort(np.abs(X - median), axis=0)[::-1]
    n_varying = (deviations > 1e-13 * np.abs(median)).sum(axis=0)
    place = np.ceil(_OUTER_SHARE * (n_varying - 1)).astype(int)
    scale = deviations[place, np.arange(X.shape[1])]
    return median, np.where(n_varying > 0, scale, np.where(median == 0, 1, np.abs(median) / 4))


def _distinct_rows(X: Floats) -> Ints:
    """Return the position of each distinct row, in an order that does not depend on the units.

    A duplicate row would make its held-out copy look nearer than a new row is.
    """
    span = np.ptp(X, axis=0)
    return np.unique(fingerprints(X / np.where(span > 0, span, np.inf)), return_index=True)[1]


def _are_ordinary(X: Floats, n_fitted: int) -> Bools:
    """Tell which rows have no cell far beyond those of most rows.

    One entry error among the training rows would otherwise widen every control limit.
    """
    farthest = np.abs(_standardised(X, *_median_and_scale(X[: 2 * n_fitted]))).max(axis=1)
    return farthest <= _FAR_OUT * max(np.quantile(farthest, 0.75), 1)


def _folds(n_rows: int, groups: Ints | None, rng: np.random.Generator) -> Ints:
    if groups is None or np.ptp(groups) == 0:
        return np.arange(n_rows) % _FOLDS
    names, labels = np.unique(groups, return_inverse=True)
    return rng.permutation(len(names))[labels] % _FOLDS


def _rarely_passed(distances: Floats) -> Floats:
    """Return the value of each column that a new row exceeds with a chance of `_FALSE_ALARMS`.

    A small sample does not reach that far, so its greatest values are taken as an exponential tail.
    The result is that tail's predictive quantile, which allows for its scale being an estimate.
    """
    n_rows = len(distances)
    n_tail = min(max(n_rows // 50, 8), (n_rows + 1) // 2, n_rows - 1)
    if n_tail == 0:
        return distances[0]
    top = np.sort(distances, axis=0)[-n_tail - 1 :]
    rarity = (n_tail + 1) / (n_rows + 1) / _FALSE_ALARMS
    return top[0] + (top - top[0]).sum(axis=0) * (rarity ** (1 / n_tail) - 1)
