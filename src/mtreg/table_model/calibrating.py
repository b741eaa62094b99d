"""Teaching a fitted model its errors, from the folds of its training rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mtreg.base.errors import InputError
from mtreg.core.fold_plans import random_part
from mtreg.core.folds import Fold
from mtreg.io import frames
from mtreg.numerics.arrays import Floats, Ints
from mtreg.preprocessing.encoding import EncodedRows
from mtreg.table_model.calibration import Calibration, CalibrationFold
from mtreg.table_model.cross_fitting import FoldFit, HeldOut, Sample
from mtreg.table_model.estimator import adopt
from mtreg.table_model.fitted import FittedModel
from mtreg.table_model.row_errors import RowErrors
from mtreg.uncertainty.fit_profile import fit_profile
from mtreg.uncertainty.quantiles import TooFewRows, conformal_scores
from mtreg.uncertainty.scale import tail_sizes

_MOST_ROWS_FOR_CV_PLUS = 2_000
_FEWEST_GROUPS_TO_SPLIT = 500
_FEWEST_ROWS_TO_ADAPT = 200
_MOST_ROWS = 10_000
_MOST_CELLS = 400_000


def default_method(sample: Sample) -> str:
    """Split conformal where rows, and groups if any, are plenty enough to set some aside."""
    has_few_groups = sample.groups is not None and sample.groups.max() < _FEWEST_GROUPS_TO_SPLIT
    n_rarest = (~np.isnan(sample.Y)).sum(axis=0).min()
    return "cv+" if n_rarest <= _MOST_ROWS_FOR_CV_PLUS or has_few_groups else "split"


def check_enough_rows(sample: Sample, folds: Sequence[Fold], coverage: float) -> None:
    """Refuse, before anything is fitted, folds that cannot reach the coverage."""
    rows = np.unique(np.concatenate([fold.test for fold in folds]))
    rows = rows[sample.weights_of(rows) > 0]
    units = sample.units_of(rows)
    try:
        conformal_scores(sample.Y[rows], units, coverage, joint=True, unit_name=sample.unit)
    except TooFewRows as error:
        gaps = np.isnan(sample.Y[rows]).sum(axis=0)
        if not gaps.any():
            raise
        rarest = sample.targets[gaps.argmax()]
        raise TooFewRows(f"{error} The held-out rows most often lack {rarest!r}.") from None


def calibrate_split(
    whole: FittedModel,
    sample: Sample,
    fit: FoldFit,
    *,
    adaptive: bool,
    rng: np.random.Generator,
    training_errors: HeldOut | None = None,
) -> Calibration:
    """The guarantee needs rows that the scale has not seen either.

    So the scale learns from `training_errors`, or else from a part of the held-out rows.
    """
    scored = _held_out([fit], sample)
    adaptive &= training_errors is None and len(scored.rows) >= 2 * _FEWEST_ROWS_TO_ADAPT
    seen = training_errors
    if seen is None and (adaptive or len(sample.targets) > 1):
        teaches = random_part(sample.units_of(scored.rows), 1 / 2 if adaptive else 1 / 3, rng)
        seen, scored = scored.where(teaches), scored.where(~teaches)
    scored = scored.at_most(min(_MOST_ROWS, max(_MOST_CELLS // len(sample.targets), 1_000)), rng)
    fold = _calibrate(
        fit, sample, seen, scored, _gap_widening(whole, sample, fit.test), adaptive, rng
    )
    return Calibration("split", [fold], sample.unit)


def calibrate_cv_plus(
    whole: FittedModel,
    sample: Sample,
    fits: Sequence[FoldFit],
    *,
    adaptive: bool,
    rng: np.random.Generator,
) -> Calibration:
    """Each fold's errors are divided by a scale that learned from the other folds."""
    pooled = _held_out(fits, sample)
    kept_share = _MOST_ROWS_FOR_CV_PLUS / len(pooled.rows)  # each one costs time at prediction
    widening = _gap_widening(whole, sample, pooled.rows)
    folds = []
    for fit in fits:
        others = pooled.where(~np.isin(pooled.rows, fit.test))
        scored = HeldOut.of([fit], sample)
        scored = scored.at_most(int(np.ceil(kept_share * len(scored.rows))), rng)
        folds.append(_calibrate(fit, sample, others, scored, widening, adaptive, rng))
    return Calibration("cv+", folds, sample.unit)


def without_models(calibration: Calibration) -> Calibration:
    """The same errors, to be laid around the point predictions."""
    return replace(calibration, folds=[replace(fold, model=None) for fold in calibration.folds])


def _calibrate(
    fit: FoldFit,
    sample: Sample,
    seen: HeldOut | None,
    scored: HeldOut,
    widening: Floats,
    adaptive: bool,
    rng: np.random.Generator,
) -> CalibrationFold:
    """Learn a scale from the errors `seen`, and measure those `scored` by it."""
    model = adopt(fit.model, sample).point_model()
    profile = None
    scale: Floats = np.ones(1)  # a single constant scale cancels out
    if seen is not None:
        seen = seen.at_most(_MOST_ROWS, rng)
        errors = seen.residuals(sample) / widening[seen.rows]
        if adaptive and len(errors) >= _FEWEST_ROWS_TO_ADAPT:
            inputs = model.encoding.transform(frames.take_rows(sample.X, seen.rows))
            units = sample.units_of(seen.rows)
            profile, factors = fit_profile(inputs, seen.predictions, errors, units, rng)
            errors = errors / factors
        scale = tail_sizes(errors)
        # Where no error was seen, a later row may yet have one.
        scale = np.where(scale > 0, scale, np.nanmax(sample.Y, 0) - np.nanmin(sample.Y, 0))

    scores = np.abs(scored.residuals(sample)) / widening[scored.rows]
    scores /= np.where(scale > 0, scale, np.inf)
    if profile is not None and len(scores):
        inputs = model.encoding.transform(frames.take_rows(sample.X, scored.rows))
        scores /= profile.factors(inputs, scored.predictions)
    units = sample.units_of(scored.rows)
    return CalibrationFold(model, scale, profile, model.encoding, scores, units)


def _gap_widening(whole: FittedModel, sample: Sample, rows: Ints) -> Floats:
    """A row with an empty cell gets a wider box, so here its errors count for that much less."""
    widening = np.ones(sample.Y.shape)
    if whole.require_training("intervals").has_gaps.any():
        cells = whole.encoding.read(frames.take_rows(sample.X, rows))
        if (has_gap := np.isnan(cells).any(axis=1)).any():
            errors = RowErrors.of(whole, EncodedRows(whole.encoding, cells=cells[has_gap]))
            typical = whole.require_errors().typical_variance
            widening[rows[has_gap]] = np.sqrt(
                1 + errors.gaps / np.where(typical > 0, typical, np.inf)
            )
    return widening


def _held_out(fits: Sequence[FoldFit], sample: Sample) -> HeldOut:
    held_out = HeldOut.of(fits, sample)
    if not len(held_out.rows):
        raise InputError("No held-out row has a measured target. Give more rows, or other folds.")
    return held_out
