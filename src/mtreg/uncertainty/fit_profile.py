"""Fitting a noise profile, which tells in which rows the errors are large."""

from itertools import product

import numpy as np

from mtreg.base.params import draw_seed
from mtreg.data.folds import shuffled_folds
from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.forests import random_forest
from mtreg.methods.learners.linear import linear
from mtreg.numerics.arrays import Floats, Ints, measured_mean
from mtreg.predictors.scaling import Scaler
from mtreg.uncertainty.scale import NoiseProfile, profile_features, tempered

_TREND_FOLDS = 5
_TREES = 25
_TRIED_FEATURES = 40
_MOST_OWN_FACTORS = 32  # more targets share one factor
_LARGEST_RELATIVE_ERROR = 6.0  # a few huge errors must not choose the splits
_STRENGTHS = (0.5, 0.75, 1.0, 1.25)
_OWN_SHARES = (0.0, 0.5, 1.0)
_STANDARD_ERRORS_OF_GAIN = 2.0


def fit_profile(
    inputs: Floats, predictions: Floats, errors: Floats, units: Ints, rng: np.random.Generator
) -> tuple[NoiseProfile | None, Floats]:
    """Return a noise profile, or None unless it clearly helps, and its held-out factors."""
    errors = np.abs(errors)
    ones = np.ones(len(errors))
    typical = measured_mean(errors, ones)
    relative = np.minimum(errors / np.where(typical > 0, typical, np.nan), _LARGEST_RELATIVE_ERROR)
    relative /= measured_mean(relative, ones)
    row_means = np.nan_to_num(measured_mean(relative.T, np.ones(errors.shape[1])), nan=1.0)
    filled = np.where(np.isnan(relative), row_means[:, None], relative)
    if errors.shape[1] > _MOST_OWN_FACTORS:
        filled = row_means[:, None]

    values = profile_features(inputs, predictions)
    scaler = Scaler.fit(values, ones)
    values, seed = scaler.transform(values), draw_seed(rng)
    # The trend uses folds, since leave-one-out would leak each row's own error to the trees.
    folds = shuffled_folds(units, _TREND_FOLDS, rng)
    trend = linear(Problem(values, row_means[:, None] - 1, ones, folds, seed))
    values = np.column_stack([values, trend.held_out_or_fitted(values)])
    is_grouped = len(np.unique(units)) < len(units)
    problem = Problem(values, filled, ones, folds if is_grouped else [], seed)
    leaf_size = round(np.sqrt(len(errors)))
    share = min(_TRIED_FEATURES / values.shape[1], 1.0)
    forest, expected, *_ = random_forest(
        problem, n_trees=_TREES, max_features=share, leaf_size=leaf_size
    )
    expected = np.nan_to_num(expected, nan=1.0)

    gains = {
        setting: _gain_per_row(relative, tempered(expected, *setting))
        for setting in product(_OWN_SHARES, _STRENGTHS)
    }
    best = max(gains, key=lambda setting: gains[setting].sum())
    if not _is_clear(gains[best], units):
        return None, np.ones(errors.shape)
    return NoiseProfile(scaler, trend.predictor, forest, *best), tempered(expected, *best)


def _gain_per_row(relative: Floats, factors: Floats) -> Floats:
    """Return each row's gain in Laplace log-likelihood over a constant factor of 1."""
    return np.nansum(relative - relative / factors - np.log(factors), axis=1)


def _is_clear(gains: Floats, units: Ints) -> bool:
    per_unit = np.bincount(np.unique(units, return_inverse=True)[1], gains)
    standard_error = per_unit.std() / np.sqrt(len(per_unit))
    return len(per_unit) > 1 and per_unit.mean() > _STANDARD_ERRORS_OF_GAIN * standard_error
