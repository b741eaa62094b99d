"""Conditioning the errors of a row's unknown targets on those of its measured targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.data.folds import shuffled_folds
from mtreg.numerics.arrays import Bools, Floats, Ints, measured_mean, row_labels

_TUNING_FOLDS = 10
_TRIED_HALVINGS = 3
_MOST_TRIED_ROWS = 2_000
_MOST_TRIED_CELLS = 100_000
_PRIOR_ROWS = 10
_STANDARD_ERRORS = 2.5
_FAR = 10  # a known value is far at this many times the RMSE
_DEGREES_OF_FREEDOM = 4
_NOISES = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)


@storable("error-coupling")
@dataclass(frozen=True)
class ErrorCorrelation:
    """How the targets' errors move together, as a Gaussian that can be conditioned.

    With C the correlation of the errors, the known errors e_k shift the other targets u by
    trust_u · C_uk (C_kk + noise · I)⁻¹ e_k, in units of each target's RMSE.
    """

    scale: Floats  # each target's held-out RMSE; 0 if it made no error
    correlation: Floats
    noise: float
    trust: Floats  # per target, from 0 (never shifted) to 1

    def __post_init__(self) -> None:
        n_targets = len(self.scale)
        require(self.scale.shape == self.trust.shape == (n_targets,), "the scale of the errors")
        require(self.correlation.shape == (n_targets, n_targets), "the correlation of the errors")
        parts = (self.scale, self.correlation, self.trust, self.noise)
        require(all(np.isfinite(part).all() for part in parts), "the correlation of the errors")
        require(self.noise > 0, "the correlation of the errors")

    @classmethod
    def fit(cls, residuals: Floats, weights: Floats, units: Ints, rng: np.random.Generator) -> Self:
        """Learn from held-out errors; `noise` and `trust` are cross-validated on those in turn."""
        scale = np.nan_to_num(np.sqrt(measured_mean(residuals**2, weights)))
        errors = residuals / np.where(scale > 0, scale, np.nan)
        noise, trust = _tune(errors, weights, units, rng)
        return cls(scale, correlation_about_zero(errors, weights), noise, trust)

    def shifts(self, residuals: Floats) -> Floats:
        """Return the shift of each target's prediction, given the residuals that are not NaN."""
        errors = residuals / np.where(self.scale > 0, self.scale, np.nan)
        return self.trust * self.scale * _shifts(errors, self.correlation, [self.noise])[0]

    def are_far(self, residuals: Floats) -> Bools:
        return (np.abs(residuals) > _FAR * self.scale) & (self.scale > 0)


def known_patterns(is_known: Bools) -> list[tuple[Ints, Bools]]:
    """Return the rows that share each set of known targets, with that set as a mask.

    Rows in which no target or every target is known are left out.
    """
    if not is_known.any():
        return []
    labels = row_labels(np.packbits(is_known, axis=1).astype(np.float32))
    order = np.argsort(labels, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    pairs = [(rows, is_known[rows[0]]) for rows in parts]
    return [(rows, pattern) for rows, pattern in pairs if pattern.any() and not pattern.all()]


def _shifts(errors: Floats, correlation: Floats, noises: Sequence[float]) -> Floats:
    """Predict every error from those that are not NaN, as (noises, rows, targets)."""
    shifts = np.zeros((len(noises), *errors.shape))
    for rows, is_known in known_patterns(~np.isnan(errors)):
        ridges = np.multiply.outer(noises, np.eye(is_known.sum()))
        among_known = correlation[np.ix_(is_known, is_known)] + ridges
        slopes = np.linalg.solve(among_known, correlation[None, is_known])
        shifts[:, rows] = errors[np.ix_(rows, is_known)] @ slopes
    return shifts


def correlation_about_zero(errors: Floats, weights: Floats) -> Floats:
    """Return the uncentred correlation of the errors, as a positive semi-definite matrix.

    Each pair of targets is judged on the rows that have both.
    """
    measured, filled = (~np.isnan(errors)).astype(float), np.nan_to_num(errors)
    # As under Student's t, a row that is far off in every target does not outweigh the rest.
    mean_square = (filled**2).sum(axis=1) / np.maximum(measured.sum(axis=1), 1)
    weighted = (weights / (_DEGREES_OF_FREEDOM + mean_square))[:, None] * filled
    squares = (weighted * filled).T @ measured  # of target i, where target j is measured
    norms = np.sqrt(squares * squares.T)
    correlation = np.divide(weighted.T @ filled, norms, out=np.zeros(norms.shape), where=norms > 0)
    if not measured.all():
        # A pair seldom measured together would look perfectly correlated.
        together, alone = measured.T @ measured, measured.sum(axis=0)
        excess = 1 / np.maximum(together, 1) - 1 / np.maximum(np.minimum.outer(alone, alone), 1)
        correlation /= 1 + _PRIOR_ROWS * excess
        values, vectors = np.linalg.eigh(correlation)
        correlation = (vectors * np.maximum(values, 0)) @ vectors.T
    return correlation


def _tune(
    errors: Floats, weights: Floats, units: Ints, rng: np.random.Generator
) -> tuple[float, Floats]:
    """Return the `noise` and `trust` that best predict hidden targets' errors from the others."""
    n_rows, n_targets = errors.shape
    # Summed over the trials, per noise, row and target: error × shift, and shift².
    agreement, size = np.zeros((2, len(_NOISES), n_rows, n_targets))
    tried = rng.permutation(n_rows) < min(_MOST_TRIED_ROWS, _MOST_TRIED_CELLS // n_targets)
    for train, test in shuffled_folds(units, _TUNING_FOLDS, rng):
        correlation, test = correlation_about_zero(errors[train], weights[train]), test[tried[test]]
        for is_hidden in _halves(n_targets, rng) if len(test) else []:
            shifts = _shifts(np.where(is_hidden, np.nan, errors[test]), correlation, _NOISES)
            shifts *= is_hidden & ~np.isnan(errors[test])
            weighted = weights[test, None] * shifts
            agreement[:, test] += weighted * np.nan_to_num(errors[test])
            size[:, test] += weighted * shifts

    # Trust is the best multiple of the shifts, less a margin for chance so that it seldom harms.
    total, total_size = agreement.sum(axis=1), size.sum(axis=1)
    best = np.divide(total, total_size, out=np.zeros(total.shape), where=total_size > 0)
    chance = np.sqrt(((agreement - best[:, None] * size) ** 2).sum(axis=1))
    error = np.divide(chance, total, out=np.ones(total.shape), where=total > 0)
    trust = np.clip(best * (1 - (_STANDARD_ERRORS * error) ** 2), 0, 1) * (total > 0)
    gains = (2 * trust * total - trust**2 * total_size).sum(axis=1)
    return _NOISES[gains.argmax()], trust[gains.argmax()]


def _halves(n_targets: int, rng: np.random.Generator) -> Iterator[Bools]:
    """Yield masks of random halves of the targets, each followed by the other half."""
    for _ in range(_TRIED_HALVINGS):
        half = rng.permutation(n_targets) < n_targets // 2
        yield from (half, ~half)
