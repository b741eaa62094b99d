"""Sharper predictions for rows in which some targets are already measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mtreg.base.errors import InputError, ignoring_warnings, quoted
from mtreg.base.storable import require, storable
from mtreg.core.folds import shuffled_folds
from mtreg.core.params import check_n_jobs, draw_seed
from mtreg.io import frames
from mtreg.io.names import match_column
from mtreg.numerics.arrays import Bools, Floats, Ints, measured_mean, row_labels
from mtreg.table_model.cross_fitting import (
    HeldOut,
    Sample,
    fit_folds,
    fit_rows,
    shaped,
)
from mtreg.table_model.shell import Wrapper

_MOST_ROWS = 20_000
_MOST_CELLS = 2_000_000
_TUNING_FOLDS = 10
_TRIED_HALVINGS = 3
_MOST_TRIED_ROWS = 2_000
_MOST_TRIED_CELLS = 100_000
_PRIOR_ROWS = 10
_STANDARD_ERRORS = 2.5
_DEGREES_OF_FREEDOM = 4
_NOISES = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)


@storable("error-coupling")
@dataclass(frozen=True)
class Coupling:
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
        require(all(np.isfinite(part).all() for part in parts) and self.noise > 0, "the coupling")

    @classmethod
    def fit(cls, sample: Sample, held_out: HeldOut, rng: np.random.Generator) -> Self:
        """Learn from held-out errors; `noise` and `trust` are cross-validated on those in turn."""
        held_out = held_out.at_most(min(_MOST_ROWS, _MOST_CELLS // len(sample.targets)), rng)
        residuals, weights = held_out.residuals(sample), sample.weights_of(held_out.rows)
        scale = np.nan_to_num(np.sqrt(measured_mean(residuals**2, weights)))
        errors = residuals / np.where(scale > 0, scale, np.nan)
        noise, trust = _tune(errors, weights, sample.units_of(held_out.rows), rng)
        return cls(scale, _correlation(errors, weights), noise, trust)

    def sharpen(self, predictions: Floats, known: Floats, bounds: Floats | None) -> Floats:
        """The known values as they are, and the other targets shifted by what those reveal."""
        errors = (known - predictions) / np.where(self.scale > 0, self.scale, np.nan)
        (shifts,) = _shifts(errors, self.correlation, [self.noise])
        sharpened = predictions + self.trust * self.scale * shifts
        if bounds is not None:
            sharpened = np.clip(sharpened, *bounds)
        return np.where(np.isnan(known), sharpened, known)


@storable("known-targets")
class KnownTargets(Wrapper):
    """Any regressor, made sharper by whichever targets are already measured in a row.

    It learns how the model's held-out errors on the targets move together. At prediction, the
    error on a known target then tells part of the error on the others.

    Parameters
    ----------
    estimator : regressor
    cv : None, int or splitter
        The folds that give the held-out errors, as in `evaluate`.
    n_jobs : int, optional
        The folds fitted at once.

    Attributes
    ----------
    estimator_ : the regressor, fitted on all rows
    """

    def __init__(
        self, estimator: Any, *, cv: Any = None, random_state: Any = None, n_jobs: int | None = None
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the regressor on each fold, and on all rows."""
        check_n_jobs(self.n_jobs)
        sample = self._begin_fit(X, y, sample_weight, groups)
        rng = np.random.default_rng(draw_seed(self.random_state))
        folds = sample.plan(self.cv, draw_seed(rng)).folds
        fitted = fit_rows(self.estimator, sample)
        with ignoring_warnings():
            fits = fit_folds(self.estimator, sample, folds, self.n_jobs)
            held_out = HeldOut.of([fit.without_model() for fit in fits], sample)
        self.coupling_ = Coupling.fit(sample, held_out, rng)
        self._end_fit(fitted, sample)
        return self

    def predict(self, X: Any, *, known: Any = None) -> Floats:
        """Predictions, sharpened by `known`, whose values come back unchanged.

        `known` is (rows, targets) with NaN where not measured. A frame is matched by name, and
        may lack some targets.
        """
        predictions = self._predict_matrix(X)
        if known is not None:
            values = as_known(known, len(predictions), self.target_names_, self.has_target_names_)
            predictions = self.coupling_.sharpen(predictions, values, self.bounds_)
        return shaped(predictions, self.y_ndim_)


def as_known(known: Any, n_rows: int, targets: list[str], by_name: bool) -> Floats:
    """The measured targets as (rows, targets), NaN elsewhere."""
    names = frames.column_names(known)
    places: Any = slice(None)
    if names is not None and (by_name or set(names) <= set(targets)):
        spare = [name for name in names if name not in targets]
        matches = [t if t in names else match_column(t, spare) for t in targets]
        places = [place for place, match in enumerate(matches) if match is not None]
        if not places:
            raise InputError(
                f"No known value can be used: there is no column named {quoted(targets)}. "
                "Add a column for each target that is measured, under that target's name."
            )
        if frames.is_frame(known):
            known = frames.take_columns(known, [names.index(m) for m in matches if m is not None])

    given, _ = frames.target_matrix(known)
    values = np.full((n_rows, len(targets)), np.nan)
    if given.shape != values[:, places].shape:
        raise InputError(
            f"known has shape {given.shape}, not {values[:, places].shape}. Give one row for each "
            "row of X and one column for each target, with NaN where it is not measured."
        )
    values[:, places] = given
    return values


def _patterns(is_known: Bools) -> list[tuple[Ints, Bools]]:
    """The rows that share each set of known targets, unless that is none or all."""
    labels = row_labels(np.packbits(is_known, axis=1).astype(np.float32))
    order = np.argsort(labels, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    pairs = [(rows, is_known[rows[0]]) for rows in parts]
    return [(rows, pattern) for rows, pattern in pairs if pattern.any() and not pattern.all()]


def _shifts(errors: Floats, correlation: Floats, noises: Sequence[float]) -> Floats:
    """Every error as foretold by those that are not NaN: (noises, rows, targets)."""
    shifts = np.zeros((len(noises), *errors.shape))
    for rows, is_known in _patterns(~np.isnan(errors)):
        ridges = np.multiply.outer(noises, np.eye(is_known.sum()))
        among_known = correlation[np.ix_(is_known, is_known)] + ridges
        slopes = np.linalg.solve(among_known, correlation[None, is_known])
        shifts[:, rows] = errors[np.ix_(rows, is_known)] @ slopes
    return shifts


def _correlation(errors: Floats, weights: Floats) -> Floats:
    """Correlation about zero, each pair on the rows that have both; positive semi-definite."""
    measured, filled = (~np.isnan(errors)).astype(float), np.nan_to_num(errors)
    # As under Student's t, a row that is far off in every target does not outvote the rest.
    wildness = (filled**2).sum(axis=1) / np.maximum(measured.sum(axis=1), 1)
    weighted = (weights / (_DEGREES_OF_FREEDOM + wildness))[:, None] * filled
    squares = (weighted * filled).T @ measured  # of target i, where target j is measured
    norms = np.sqrt(squares * squares.T)
    correlation = np.divide(weighted.T @ filled, norms, out=np.zeros(norms.shape), where=norms > 0)
    if not measured.all():
        # A pair seldom measured together would look perfectly correlated.
        together, alone = measured.T @ measured, measured.sum(axis=0)
        excess = 1 / np.maximum(together, 1) - 1 / np.maximum(np.minimum.outer(alone, alone), 1)
        correlation /= 1 + _PRIOR_ROWS * excess
    values, vectors = np.linalg.eigh(correlation)
    return (vectors * np.maximum(values, 0)) @ vectors.T


def _tune(
    errors: Floats, weights: Floats, units: Ints, rng: np.random.Generator
) -> tuple[float, Floats]:
    """Hide half of the targets in held-out rows, and see what foretells their errors best."""
    n_rows, n_targets = errors.shape
    # Summed over the trials, per noise, row and target: error × shift, and shift².
    agreement, size = np.zeros((2, len(_NOISES), n_rows, n_targets))
    tried = rng.permutation(n_rows) < min(_MOST_TRIED_ROWS, _MOST_TRIED_CELLS // n_targets)
    for train, test in shuffled_folds(units, _TUNING_FOLDS, rng):
        correlation, test = _correlation(errors[train], weights[train]), test[tried[test]]
        for is_hidden in _halves(n_targets, rng) if len(test) else []:
            shifts = _shifts(np.where(is_hidden, np.nan, errors[test]), correlation, _NOISES)
            shifts *= is_hidden & ~np.isnan(errors[test])
            weighted = weights[test, None] * shifts
            agreement[:, test] += weighted * np.nan_to_num(errors[test])
            size[:, test] += weighted * shifts

    # The best multiple of the shifts, less a margin for chance, so that it seldom does harm.
    total, total_size = agreement.sum(axis=1), size.sum(axis=1)
    best = np.divide(total, total_size, out=np.zeros(total.shape), where=total_size > 0)
    chance = np.sqrt(((agreement - best[:, None] * size) ** 2).sum(axis=1))
    error = np.divide(chance, total, out=np.ones(total.shape), where=total > 0)
    trust = np.clip(best * (1 - (_STANDARD_ERRORS * error) ** 2), 0, 1) * (total > 0)
    gains = (2 * trust * total - trust**2 * total_size).sum(axis=1)
    return _NOISES[gains.argmax()], trust[gains.argmax()]


def _halves(n_targets: int, rng: np.random.Generator) -> Iterator[Bools]:
    """Random halves of the targets, each followed by the other half."""
    for _ in range(_TRIED_HALVINGS):
        half = rng.permutation(n_targets) < n_targets // 2
        yield from (half, ~half)
