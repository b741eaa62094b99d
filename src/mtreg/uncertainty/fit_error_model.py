"""Fitting an error model to the errors on held-out rows."""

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
# Errors that also tuned the model are too small, by a share of about this over the number of rows.
_TUNING_ROWS = 4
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
    """Return an error model whose noise and epistemic variance add up to the held-out errors.

    `fitted` holds the final model's predictions of the rows, and `imputation` the variance from
    their missing inputs. With an `extrapolation`, the posteriors are surrogates and are rescaled.
    Without one, they are the model's own, and give its spread as they are.
    """
    rmse = np.nan_to_num(np.sqrt(measured_mean((rows.truth - rows.predictions) ** 2, rows.weights)))
    truth = _finite(targets.to_error_scale(rows.truth))
    held_out, in_sample = (
        _finite(truth - targets.to_error_scale(guesses)) for guesses in (rows.predictions, fitted)
    )
    optimism = _TUNING_ROWS / len(np.unique(rows.units)) if rows.has_tuned else 0.0
    residuals = held_out * (1 + optimism)

    epistemic = np.column_stack([left_out_variance(posterior, inputs) for posterior in posteriors])
    amplitudes: Floats = np.ones(len(rmse))
    gap_shares: Floats = np.ones(len(rmse))
    noise: Floats = np.ones(len(rmse)) * [posterior.noise for posterior in posteriors]
    if extrapolation is not None:
        size, gap_shares = _variance_components(residuals, imputation, rows.weights)
        size = np.where(np.isnan(size), extrapolation.variances, size)
        # The surrogate splits the variance into noise and an epistemic part. Any error beyond the
        # surrogate's is not known to depend on the row, and counts as noise.
        typical = epistemic.mean(axis=0)
        amplitudes = np.minimum(size / (noise + typical), extrapolation.variances)
        most = size * (1 - _least_noise_share(held_out, in_sample, rows.weights))
        amplitudes = np.minimum(amplitudes, most / np.maximum(typical, 1e-300))
        noise = np.maximum(size - amplitudes * typical, 0)

    if targets.skill is not None:  # for a model without skill, all the variance is noise
        scatter = measured_mean((truth - measured_mean(truth, rows.weights)) ** 2, rows.weights)
        n_rows = np.maximum((~np.isnan(truth)).sum(axis=0), 2)
        unskilled = np.maximum(np.nan_to_num(scatter) * (n_rows + 1) / (n_rows - 1), noise)
        noise = targets.skill * noise + (1 - targets.skill) * unskilled
        amplitudes = targets.skill * amplitudes

    variance, profile = noise + amplitudes * epistemic, None
    if extrapolation is not None and len(residuals) >= _FEWEST_ROWS_TO_ADAPT:
        scaled = residuals / _nonzero(np.sqrt(variance + gap_shares * imputation))
        profile, factors, ratio = _profile(rows, scaled, inputs, rmse)
        noise = noise * ratio
        amplitudes = amplitudes * ratio
        variance = variance * ratio * factors**2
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

    Together with its inputs, a row's exact leave-one-out prediction would leak its own error.
    """
    noise = np.random.default_rng(0).standard_normal(rows.predictions.shape)
    return rows.predictions + _JITTER * rmse * noise


def _profile(
    rows: HeldOutRows, scaled: Floats, inputs: Floats, rmse: Floats
) -> tuple[NoiseProfile | None, Floats, Floats]:
    """Return the noise profile, its factors, and the ratio that restores each target's variance."""
    rng, blurred = np.random.default_rng(1), blurred_predictions(rows, rmse)
    profile, factors = fit_profile(inputs, blurred, scaled, rows.units, rng)
    before, after = (measured_mean(z**2, rows.weights) for z in (scaled, scaled / factors))
    return profile, factors, np.nan_to_num(after / _nonzero(before), nan=1.0)


def _variance_components(
    residuals: Floats, imputation: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Return v and g for each target, such that a row's error variance is v + g · imputation."""
    size = measured_mean(residuals**2, weights)
    shares = np.ones(len(size))
    is_counted = ~np.isnan(residuals) * (weights / weights.mean())[:, None]
    if not imputation.any():
        return size, shares
    for _ in range(30):  # each step raises the likelihood
        variance = _nonzero(size + shares * imputation)
        standardised_squares = np.nan_to_num(residuals**2 / variance)
        of_imputation = np.nan_to_num(is_counted * shares * imputation / variance)
        of_rest = is_counted - of_imputation
        size = size * (of_rest * standardised_squares).sum(axis=0) / _nonzero(of_rest.sum(axis=0))
        seen, expected = (
            (of_imputation * standardised_squares).sum(axis=0),
            of_imputation.sum(axis=0),
        )
        shares = (shares * seen + _PRIOR_INCOMPLETE_ROWS) / (expected + _PRIOR_INCOMPLETE_ROWS)
    return size, shares


def _least_noise_share(held_out: Floats, in_sample: Floats, weights: Floats) -> Floats:
    """Return the share of the squared held-out error that stays even when the row is trained on.

    For a linear smoother, a row's residual times its leave-one-out error estimates the noise
    without bias. A model that interpolates its rows gets 0, which leaves the split to the
    surrogate.
    """
    products = measured_mean(held_out * in_sample, weights)
    shares = np.nan_to_num(products / _nonzero(measured_mean(held_out**2, weights)))
    # A share of 1 means that the final model was not trained on these rows either.
    return np.where(shares < 1 - 1e-9, shares.clip(0, _MOST_NOISE_SHARE), 0)


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _nonzero(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)
