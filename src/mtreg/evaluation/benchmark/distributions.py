"""Scoring a method's predictive distribution on a fold: CRPS, the energy score and coverage."""

from collections.abc import Iterator, Sequence
from inspect import signature
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from mtreg import metrics
from mtreg.base.errors import InputError
from mtreg.base.params import check_choice
from mtreg.data.dataset import Dataset
from mtreg.evaluation.results import defined_mean
from mtreg.io import frames
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.model.cross_fitting import FoldFit
from mtreg.model.estimator import TableModel
from mtreg.model.held_out import cells_of
from mtreg.model.regressor import TableRegressor
from mtreg.numerics.arrays import Floats, Ints, measured_mean, row_blocks
from mtreg.predictors.primitives import SideBySide

METRIC_NAMES = {"rrmse": "aRRMSE", "crps": "CRPS", "energy": "energy score"}
COVERAGE = 0.9
_N_DRAWS = 200
_BLOCK_CELLS = 20_000  # rows × targets that are drawn at a time
_INNER_FOLDS = 5


def check_metric(metric: str) -> None:
    check_choice("metric", metric, METRIC_NAMES)


class DistributionScores(NamedTuple):
    """Mean scores of some rows, with the weight behind each so that they can be pooled.

    Each array holds the CRPS of every target, then the coverage of every target, and last the
    energy score. The targets are divided by their standard deviations in the whole table.
    """

    means: Floats
    weights: Floats

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        weights = np.sum([part.weights for part in parts], axis=0)
        totals = np.nansum([part.means * part.weights for part in parts], axis=0)
        return cls(totals / np.where(weights > 0, weights, np.nan), weights)

    @property
    def crps_per_target(self) -> Floats:
        return np.split(self.means[:-1], 2)[0]

    @property
    def coverage_per_target(self) -> Floats:
        return np.split(self.means[:-1], 2)[1]

    def overall(self) -> dict[str, float]:
        """Return the CRPS and the coverage as means over the targets, and the energy score."""
        return {
            "crps": defined_mean(self.crps_per_target),
            "energy": float(self.means[-1]),
            "coverage": defined_mean(self.coverage_per_target),
        }


def with_distribution(model: Any) -> Any:
    """Return the model, or if it has no distribution, one that learns mtreg's from inner folds."""
    if _has_own_std(model):
        return model
    if not isinstance(model, TableModel):
        model = TableRegressor(model)
    is_foreign = isinstance(model, TableRegressor) and not isinstance(
        model.regressor, MultiTargetRegressor
    )
    return clone(model).set_params(cv=_INNER_FOLDS) if is_foreign and model.cv is None else model


def score_distribution(fit: FoldFit, dataset: Dataset) -> DistributionScores:
    """Score the fold's model, which `with_distribution` prepared, on the rows that it left out."""
    centre = measured_mean(dataset.Y, dataset.row_weights)
    spread = np.sqrt(measured_mean((dataset.Y - centre) ** 2, dataset.row_weights))
    is_scored = (spread > 1e-12 * np.abs(centre)) & ~np.isnan(fit.train_mean)
    spread = np.where(is_scored, spread, 1.0)
    size = 2 * len(dataset.targets) + 1
    parts = [DistributionScores(np.zeros(size), np.zeros(size))]
    for rows, draws, (lower, upper) in _forecasts(fit, dataset):
        truth, weights = np.where(is_scored, dataset.Y[rows], np.nan), dataset.weights_of(rows)
        if not weights.any():
            continue
        is_measured = ~np.isnan(truth)
        is_covered = np.where(is_measured, (lower <= truth) & (truth <= upper), np.nan)
        scaled = truth / spread, draws / spread
        crps = metrics.crps(*scaled, sample_weight=weights, multioutput="raw_values", fair=True)
        energy = metrics.energy_score(*scaled, sample_weight=weights, fair=True)
        per_target, of_rows = weights @ is_measured, weights @ is_measured.any(axis=1)
        means = np.r_[crps, measured_mean(is_covered, weights), energy]
        parts.append(DistributionScores(means, np.r_[per_target, per_target, of_rows]))
    return DistributionScores.pooled(parts)


def _forecasts(fit: FoldFit, dataset: Dataset) -> Iterator[tuple[Ints, Floats, Sequence[Floats]]]:
    """Yield blocks of the test rows, each with its draws and each target's own interval."""
    rng = np.random.default_rng(0)
    for block in row_blocks(len(fit.test), _BLOCK_CELLS // len(dataset.targets) + 1):
        rows = fit.test[block]
        std = _own_std(fit.model, frames.take_rows(dataset.X, rows))
        if std is None:
            model = fit.model.fitted_
            prediction = model.distribution(cells_of(model, dataset, rows))
            yield rows, prediction.sample(_N_DRAWS, rng), prediction.interval(COVERAGE, joint=False)
            continue
        mean = fit.predictions[block]
        if std.shape[1] not in (1, mean.shape[1]) or not (np.isfinite(std) & (std >= 0)).all():
            raise InputError(
                "predict(X, return_std=True) must give one standard deviation for each row and "
                "target, finite and not negative."
            )
        reach = ndtri(0.5 + COVERAGE / 2) * std
        draws = mean + std * rng.standard_normal((_N_DRAWS, *mean.shape))
        yield rows, draws, (mean - reach, mean + reach)


def _has_own_std(model: Any) -> bool:
    """Return whether this is another library's regressor whose `predict` takes `return_std`.

    Inside a `TableRegressor`, that holds only if it is given the table's own inputs and targets.
    """
    if isinstance(model, TableRegressor):
        is_reshaped = model.transforms or model.total or model.spectrum or model.bounds
        return not is_reshaped and model.cv is None and _has_own_std(model.regressor)
    if isinstance(model, Pipeline):
        return _has_own_std(model[-1])
    if isinstance(model, SideBySide):
        return _has_own_std(model.parts[0].regressor)  # type: ignore[attr-defined]
    if isinstance(model, TableModel) or not hasattr(model, "predict"):
        return False
    return "return_std" in signature(model.predict).parameters


def _own_std(fitted: Any, X: Any) -> Floats | None:
    """Return the regressor's own standard deviations, or None if it has none."""
    if not _has_own_std(fitted):
        return None
    if isinstance(fitted, TableRegressor):
        return _own_std(fitted.regressor_, fitted.points.rows(X).inputs)
    if isinstance(fitted, SideBySide):
        parts: list[Any] = fitted.parts
        stds: list[Any] = [_own_std(part.regressor, X) for part in parts]
        return np.hstack(stds)
    _, std = fitted.predict(X, return_std=True)
    return np.asarray(std, dtype=np.float64).reshape(len(std), -1)
