"""Calibration of a fitted model's conformal intervals on folds of its training rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mtreg.base.errors import InputError
from mtreg.data.dataset import Dataset
from mtreg.data.folds import Fold
from mtreg.data.splits import random_part
from mtreg.features.encoding import EncodedRows
from mtreg.io import frames
from mtreg.model.calibration import Calibration, CalibrationFold
from mtreg.model.cross_fitting import FoldFit, adopt
from mtreg.model.fitted import FittedModel
from mtreg.model.held_out import HeldOut
from mtreg.model.row_errors import RowErrors
from mtreg.numerics.arrays import Floats, Ints
from mtreg.uncertainty.fit_profile import fit_profile
from mtreg.uncertainty.quantiles import TooFewRows, conformal_scores
from mtreg.uncertainty.scale import tail_sizes

_MOST_ROWS_FOR_CV_PLUS = 2_000
_FEWEST_GROUPS_TO_SPLIT = 500
_FEWEST_ROWS_TO_ADAPT = 200
_MOST_ROWS = 10_000
_MOST_CELLS = 400_000


def default_method(dataset: Dataset) -> str:
    """Return "split" if there are enough rows and groups to set some aside, and else "cv+"."""
    has_few_groups = dataset.groups is not None and dataset.groups.max() < _FEWEST_GROUPS_TO_SPLIT
    n_rarest = (~np.isnan(dataset.Y)).sum(axis=0).min()
    return "cv+" if n_rarest <= _MOST_ROWS_FOR_CV_PLUS or has_few_groups else "split"


def check_enough_rows(dataset: Dataset, folds: Sequence[Fold], coverage: float) -> None:
    """Raise `TooFewRows`, before any fit, if the folds are too small to reach the coverage."""
    rows = np.unique(np.concatenate([fold.test for fold in folds]))
    rows = rows[dataset.weights_of(rows) > 0]
    units = dataset.units_of(rows)
    try:
        conformal_scores(dataset.Y[rows], units, coverage, joint=True, unit_name=dataset.unit)
    except TooFewRows as error:
        n_missing = np.isnan(dataset.Y[rows]).sum(axis=0)
        if not n_missing.any():
            raise
        rarest = dataset.targets[n_missing.argmax()]
        raise TooFewRows(f"{error} The held-out rows most often lack {rarest!r}.") from None


def calibrate_split(
    whole: FittedModel,
    dataset: Dataset,
    fit: FoldFit,
    *,
    adaptive: bool,
    rng: np.random.Generator,
    training_errors: HeldOut | None = None,
) -> Calibration:
    """Return the split conformal calibration from the held-out rows of one fold.

    The guarantee needs rows that neither the model nor the scale has seen. So the scale is learned
    from `training_errors`, or else from a part of the held-out rows.
    """
    scored = _held_out([fit], dataset)
    adaptive &= training_errors is None and len(scored.rows) >= 2 * _FEWEST_ROWS_TO_ADAPT
    seen = training_errors
    if seen is None and (adaptive or len(dataset.targets) > 1):
        teaches = random_part(dataset.units_of(scored.rows), 1 / 2 if adaptive else 1 / 3, rng)
        seen, scored = scored.where(teaches), scored.where(~teaches)
    most_rows = min(_MOST_ROWS, max(_MOST_CELLS // len(dataset.targets), 1_000))
    scored = scored.at_most(most_rows, rng)
    widening = _imputation_widening(whole, dataset, fit.test)
    fold = _calibrate(fit, dataset, seen, scored, widening, adaptive, rng)
    return Calibration("split", [fold], dataset.unit)


def calibrate_cv_plus(
    whole: FittedModel,
    dataset: Dataset,
    fits: Sequence[FoldFit],
    *,
    adaptive: bool,
    rng: np.random.Generator,
) -> Calibration:
    """Return the CV+ calibration. Each fold's errors are scaled by those of the other folds."""
    pooled = _held_out(fits, dataset)
    # Each calibration row costs time at prediction.
    kept_share = _MOST_ROWS_FOR_CV_PLUS / len(pooled.rows)
    widening = _imputation_widening(whole, dataset, pooled.rows)
    folds = []
    for fit in fits:
        others = pooled.where(~np.isin(pooled.rows, fit.test))
        scored = HeldOut.of([fit], dataset)
        scored = scored.at_most(int(np.ceil(kept_share * len(scored.rows))), rng)
        folds.append(_calibrate(fit, dataset, others, scored, widening, adaptive, rng))
    return Calibration("cv+", folds, dataset.unit)


def without_models(calibration: Calibration) -> Calibration:
    """Return the calibration without its folds' models, to centre it on the point predictions."""
    return replace(calibration, folds=[replace(fold, model=None) for fold in calibration.folds])


def _calibrate(
    fit: FoldFit,
    dataset: Dataset,
    seen: HeldOut | None,
    scored: HeldOut,
    widening: Floats,
    adaptive: bool,
    rng: np.random.Generator,
) -> CalibrationFold:
    """Learn a scale from the errors of the rows `seen`, and divide those of `scored` by it."""
    model = adopt(fit.model, dataset).point_model()
    profile = None
    scale: Floats = np.ones(1)  # a single constant scale cancels out
    if seen is not None:
        seen = seen.at_most(_MOST_ROWS, rng)
        errors = seen.residuals(dataset) / widening[seen.rows]
        if adaptive and len(errors) >= _FEWEST_ROWS_TO_ADAPT:
            inputs = model.encoding.transform(frames.take_rows(dataset.X, seen.rows))
            units = dataset.units_of(seen.rows)
            profile, factors = fit_profile(inputs, seen.predictions, errors, units, rng)
            errors = errors / factors
        scale = tail_sizes(errors)
        # A target without any error so far may have one later, so its range serves as its scale.
        scale = np.where(scale > 0, scale, np.nanmax(dataset.Y, 0) - np.nanmin(dataset.Y, 0))

    scores = np.abs(scored.residuals(dataset)) / widening[scored.rows]
    scores /= np.where(scale > 0, scale, np.inf)
    if profile is not None and len(scores):
        inputs = model.encoding.transform(frames.take_rows(dataset.X, scored.rows))
        scores /= profile.factors(inputs, scored.predictions)
    units = dataset.units_of(scored.rows)
    return CalibrationFold(model, scale, profile, model.encoding, scores, units)


def _imputation_widening(whole: FittedModel, dataset: Dataset, rows: Ints) -> Floats:
    """Return the factor by which missing inputs widen each interval, as (rows, targets).

    Calibration divides the errors by it, because prediction widens such rows again.
    """
    widening = np.ones(dataset.Y.shape)
    if whole.errors is not None and whole.require_training("intervals").has_gaps.any():
        cells = whole.encoding.read(frames.take_rows(dataset.X, rows))
        if (is_incomplete := np.isnan(cells).any(axis=1)).any():
            errors = RowErrors.of(whole, EncodedRows(whole.encoding, cells=cells[is_incomplete]))
            typical = whole.require_errors().typical_variance
            widening[rows[is_incomplete]] = np.sqrt(
                1 + errors.imputation / np.where(typical > 0, typical, np.inf)
            )
    return widening


def _held_out(fits: Sequence[FoldFit], dataset: Dataset) -> HeldOut:
    held_out = HeldOut.of(fits, dataset)
    if not len(held_out.rows):
        raise InputError("No held-out row has a measured target. Give more rows, or other folds.")
    return held_out
