"""Sizing an error model by the errors on held-out rows."""

from typing import NamedTuple

import numpy as np

from mtreg.numerics.arrays import Floats, Ints, measured_mean
from mtreg.predictors.posterior import Posterior
from mtreg.targets.discrete import are_counts, stop_at_zero
from mtreg.targets.targets import Targets
from mtreg.uncertainty.error_model import Counts, ErrorModel, Extrapolation
from mtreg.uncertainty.fit_profile import fit_profile
from mtreg.uncertainty.scale import NoiseProfile
from mtreg.uncertainty.surrogate import left_out_variance

_FEWEST_ROWS_TO_ADAPT = 80
_TUNING_ROWS = 4  # errors that have also tuned the model understate by about this over the rows
_PRIOR_INCOMPLETE_ROWS = 10
_MOST_NOISE_SHARE = 0.995
_JITTER = 0.3  # times the held-out error


class HeldOutRows(NamedTuple):
    truth: Floats
    predictions: Floats
    weights: Floats
    units: Ints
    unit: str
    has_tuned: bool  # whether the model chose its settings on these same rows


def fit_error_model(
    targets: Targets,
    rows: HeldOutRows,
    fitted: Floats,
    inputs: Floats,
    imputation: Floats,
    posteriors: list[Posterior],
    extrapolation: Extrapolation | None,
) -> ErrorModel:
    """Size the noise and the epistemic variance so that they add up to the held-out errors.

    `fitted` holds the final model's predictions of the rows, and `gaps` the variance from their
    missing inputs. With an `extrapolation`, the posteriors are surrogates. Without, they are the
    model's own, and give its spread as they are.
    """
    rmse = np.nan_to_num(np.sqrt(measured_mean((rows.truth - rows.predictions) ** 2, rows.weights)))
    truth = _finite(targets.to_error_scale(rows.truth))
    held_out, in_sample = (
        _finite(truth - targets.to_error_scale(guesses)) for guesses in (rows.predictions, fitted)
    )
    residuals = held_out * (1 + rows.has_tuned * _TUNING_ROWS / len(np.unique(rows.units)))

    epistemic = np.column_stack([left_out_variance(posterior, inputs) for posterior in posteriors])
    amplitudes: Floats = np.ones(len(rmse))
    gap_shares: Floats = np.ones(len(rmse))
    noise: Floats = np.ones(len(rmse)) * [posterior.noise for posterior in posteriors]
    if extrapolation is not None:
        size, gap_shares = _variance_components(residuals, imputation, rows.weights)
        size = np.where(np.isnan(size), extrapolation.variances, size)
        # The surrogate tells noise from what is not learned. What a model errs beyond the
        # surrogate is not known to depend on the row, and counts as noise.
        typical = epistemic.mean(axis=0)
        amplitudes = np.minimum(size / (noise + typical), extrapolation.variances)
        most = size * (1 - _least_noise_share(held_out, in_sample, rows.weights))
        amplitudes = np.minimum(amplitudes, most / np.maximum(typical, 1e-300))
        noise = np.maximum(size - amplitudes * typical, 0)

    if targets.skill is not None:  # if the model has none, all of a target's variance is noise
        scatter = measured_mean((truth - measured_mean(truth, rows.weights)) ** 2, rows.weights)
        n_rows = np.maximum((~np.isnan(truth)).sum(axis=0), 2)
        unskilled = np.maximum(np.nan_to_num(scatter) * (n_rows + 1) / (n_rows - 1), noise)
        noise = targets.skill * noise + (1 - targets.skill) * unskilled
        amplitudes = targets.skill * amplitudes

    variance, profile = noise + amplitudes * epistemic, None
    if extrapolation is not None and len(residuals) >= _FEWEST_ROWS_TO_ADAPT:
        scaled = residuals / _nonzero(np.sqrt(variance + gap_shares * imputation))
        profile, factors, ratio = _profile(rows, scaled, inputs, rmse)
        noise, amplitudes, variance = (
            noise * ratio,
            amplitudes * ratio,
            variance * ratio * factors**2,
        )
    counts = Counts(are_counts(rows.truth, rmse), np.where(stop_at_zero(rows.truth), 0.0, -np.inf))
    return ErrorModel(
        rmse=rmse,
        noise=noise,
        posteriors=posteriors,
        amplitudes=amplitudes,
        profile=profile,
        extrapolation=extrapolation,
        gap_shares=gap_shares,
        residuals=residuals,
        spreads=np.sqrt(variance + gap_shares * imputation),
        weights=rows.weights,
        units=rows.units,
        unit=rows.unit,
        counts=counts if counts.is_count.any() else None,
    )


def blurred_predictions(rows: HeldOutRows, rmse: Floats) -> Floats:
    """Return the held-out predictions with a little noise, as features for a forest.

    Beside its inputs, a row's exact leave-one-out prediction would betray its own error.
    """
    noise = np.random.default_rng(0).standard_normal(rows.predictions.shape)
    return rows.predictions + _JITTER * rmse * noise


def _profile(
    rows: HeldOutRows, scaled: Floats, inputs: Floats, rmse: Floats
) -> tuple[NoiseProfile | None, Floats, Floats]:
    """The profile, its factors, and what keeps each target's scaled errors of the same size."""
    rng, blurred = np.random.default_rng(1), blurred_predictions(rows, rmse)
    profile, factors = fit_profile(inputs, blurred, scaled, rows.units, rng)
    before, after = (measured_mean(z**2, rows.weights) for z in (scaled, scaled / factors))
    return profile, factors, np.nan_to_num(after / _nonzero(before), nan=1.0)


def _variance_components(
    residuals: Floats, imputation: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Per target, v and g such that a row's errors have the variance v + g · gaps."""
    size = measured_mean(residuals**2, weights)
    shares = np.ones(len(size))
    is_counted = ~np.isnan(residuals) * (weights / weights.mean())[:, None]
    for _ in range(30 if imputation.any() else 0):  # each step raises the likelihood
        variance = _nonzero(size + shares * imputation)
        surprise = np.nan_to_num(residuals**2 / variance)
        of_imputation = np.nan_to_num(is_counted * shares * imputation / variance)
        of_rest = is_counted - of_imputation
        size = size * (of_rest * surprise).sum(axis=0) / _nonzero(of_rest.sum(axis=0))
        seen, expected = (of_imputation * surprise).sum(axis=0), of_imputation.sum(axis=0)
        shares = (shares * seen + _PRIOR_INCOMPLETE_ROWS) / (expected + _PRIOR_INCOMPLETE_ROWS)
    return size, shares


def _least_noise_share(held_out: Floats, in_sample: Floats, weights: Floats) -> Floats:
    """Return the share of the squared held-out error that stays even when the row is trained on.

    For a linear smoother, a row's residual times its leave-one-out error estimates the noise
    without bias. A model that knows its rows by heart gets 0, which leaves it to the surrogate.
    """
    products = measured_mean(held_out * in_sample, weights)
    shares = np.nan_to_num(products / _nonzero(measured_mean(held_out**2, weights)))
    # A share of 1 means that the final model was not trained on these rows either.
    return np.where(shares < 1 - 1e-9, shares.clip(0, _MOST_NOISE_SHARE), 0)


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _nonzero(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)
