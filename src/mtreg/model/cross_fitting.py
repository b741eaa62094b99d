"""Fitting any regressor on some rows of a dataset, and predicting the others."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from mtreg.base.errors import InputError
from mtreg.base.findings import Finding
from mtreg.base.progress import listening, track
from mtreg.base.threads import parallel_map, using_threads
from mtreg.data.cells import Cells
from mtreg.data.dataset import Dataset
from mtreg.data.folds import Fold
from mtreg.data.schema import Schema
from mtreg.data.splits import tuned_forward
from mtreg.features.encoding import EncodedRows
from mtreg.features.fit_encoding import fit_encoding
from mtreg.features.outliers import Outliers
from mtreg.io import frames
from mtreg.methods.contract.estimator import MultiTargetRegressor, PartialTargetRegressor
from mtreg.methods.learners.any_regressor import check_regressor, fit_any_regressor
from mtreg.methods.learners.lowering import lower, takes_table
from mtreg.model.estimator import TableModel
from mtreg.model.fitted import FittedModel, fitted_model
from mtreg.model.held_out import HeldOut, cells_of
from mtreg.model.time_steps import timing_in
from mtreg.numerics.arrays import Floats, Ints, measured_mean
from mtreg.targets.targets import Targets


class FoldFit(NamedTuple):
    """A model that never saw the rows `test`, and its predictions of them."""

    model: Any
    test: Ints
    predictions: Floats  # NaN for a target that the training rows never measured
    train_mean: Floats
    findings: Sequence[Finding] = ()  # about the model's training rows
    outliers: Sequence[Outliers] = ()  # found among the model's training rows

    def without_model(self) -> Self:
        """Return the fit without its model, so that the model's memory can be freed."""
        return self._replace(model=None)


def fit_clone(model: Any, dataset: Dataset, *, points_only: bool = False) -> Any:
    """Fit a clone of any regressor, and pass the groups and time order on to its hold-outs."""
    if isinstance(model, TableModel):
        return clone(model).fit_dataset(dataset, points_only=points_only)
    if dataset.censored is not None:
        raise InputError(
            f"A {type(model).__name__} takes no targets past a detection limit. Wrap it in "
            "mtreg.TableRegressor, or give a model from mtreg.make_model."
        )
    if dataset.time is not None:
        model, dataset = tuned_forward(model), dataset.take(dataset.time_order)
    weights, groups = dataset.weights, dataset.hold_out_labels
    y: Any = dataset.Y[:, 0] if dataset.y_ndim == 1 else dataset.Y
    if not isinstance(model, PartialTargetRegressor):
        return fit_any_regressor(model, dataset.X, y, weights, groups)
    if dataset.has_target_names:
        named = pl.DataFrame(dict(zip(dataset.targets, dataset.Y.T, strict=True)))
        y = named.to_series() if dataset.y_ndim == 1 else named
    return clone(model).fit(dataset.X, y, sample_weight=weights, groups=groups)


def typed_for(model: Any, dataset: Dataset) -> Dataset:
    """Read the inputs as the model takes them, so that no fold has to read them again."""
    return model.typed(dataset) if isinstance(model, TableModel) else dataset


def predict_matrix(model: Any, X: Any, time: Any = None) -> Floats:
    """Return any regressor's predictions as (rows, targets), without mtreg's data warnings."""
    if isinstance(model, TableModel):
        return model.points.predict_rows(model.points.rows(X, time))
    predictions = np.asarray(model.predict(X), dtype=np.float64)
    return predictions.reshape(len(predictions), -1)


def fit_fold(model: Any, dataset: Dataset, fold: Fold, *, points_only: bool = True) -> FoldFit:
    """Fit the model on the fold's training rows, and predict its test rows."""
    dataset = typed_for(model, dataset)
    training = dataset.take(fold.train)
    train_mean = measured_mean(training.Y, training.row_weights)
    is_unmeasured = np.isnan(train_mean)
    if is_unmeasured.any():
        # A constant stands in for a target that these rows lack, and its forecast is discarded.
        stand_ins = np.nanmedian(dataset.Y, axis=0)
        training = replace(training, Y=np.where(is_unmeasured, stand_ins, training.Y))

    with listening(None):
        fitted = fit_clone(model, training, points_only=points_only)
        if dataset.cells is not None and isinstance(fitted, TableModel):
            points = fitted.points
            timing = None if points.history is None else timing_in(dataset, fold.test)
            cells = cells_of(points, dataset, fold.test)
            predictions = points.predict_rows(
                EncodedRows(points.encoding, cells=cells, timing=timing)
            )
        else:
            predictions = predict_matrix(fitted, frames.take_rows(dataset.X, fold.test))
    if predictions.shape[1] != len(dataset.targets) or not np.isfinite(predictions).all():
        raise InputError(
            f"{type(model).__name__} did not predict one finite number for each held-out row and "
            "target. Check its settings."
        )
    fit = FoldFit(fitted, fold.test, np.where(is_unmeasured, np.nan, predictions), train_mean)
    if not isinstance(fitted, TableModel):
        return fit
    return fit._replace(findings=fitted.findings_, outliers=fitted.points.outliers)


def fit_folds(
    model: Any,
    dataset: Dataset,
    folds: Sequence[Fold],
    n_jobs: int | None = None,
    *,
    points_only: bool = True,
) -> Iterator[FoldFit]:
    """Yield each fold's fit, in order. Without `n_jobs`, the threads are left to the model."""
    check_regressor(model)
    dataset = typed_for(model, dataset)
    folds = [fold for fold in folds if dataset.measured_in(fold.train).any()]
    if not folds:
        raise InputError("No fold has a measured row to learn from. Give more rows.")
    apply = map if n_jobs is None else parallel_map
    with nullcontext() if n_jobs is None else using_threads(n_jobs):
        fits = apply(lambda fold: fit_fold(model, dataset, fold, points_only=points_only), folds)
        yield from track(fits, "Folds", len(folds))


def held_out_by_folds(
    model: Any, dataset: Dataset, folds: Sequence[Fold], n_jobs: int | None = None
) -> HeldOut:
    """Return the held-out predictions of these folds, and keep none of their models."""
    fits = [fit.without_model() for fit in fit_folds(model, dataset, folds, n_jobs)]
    return HeldOut.of(fits, dataset)


def adopt(model: Any, dataset: Dataset) -> FittedModel:
    """Return a `FittedModel` that predicts as a regressor that was fitted to this dataset."""
    if isinstance(model, TableModel):
        return model.points
    targets = Targets(dataset.targets, dataset.has_target_names, dataset.y_ndim == 1)
    if isinstance(model, MultiTargetRegressor):
        return replace(fitted_model(model), targets=targets)
    cells = Cells.read(dataset.X, Schema.of_numeric_columns(dataset.X))
    encoding, _ = fit_encoding(cells, dataset.Y, dataset.targets, np.ones(dataset.n_rows), None)
    predictor = lower(model)
    return FittedModel(encoding, predictor, targets, takes_table=takes_table(predictor))
