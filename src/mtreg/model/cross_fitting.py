"""Fitting any regressor on some rows of a table, and predicting the others."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from mtreg.base.errors import InputError, ignoring_warnings
from mtreg.base.progress import listening, track
from mtreg.base.threads import parallel_map, using_threads
from mtreg.data.dataset import Dataset
from mtreg.data.folds import Fold
from mtreg.data.splits import ForwardFolds
from mtreg.features.outliers import WildCells, taking_rows
from mtreg.io import frames
from mtreg.methods.contract.estimator import GapAwareRegressor
from mtreg.methods.learners.any_regressor import check_regressor, fit_any_regressor
from mtreg.model.point_model import points_only
from mtreg.numerics.arrays import Bools, Floats, Ints, measured_mean


class FoldFit(NamedTuple):
    """A model that never saw `test`, and what it says of those rows."""

    model: Any
    test: Ints
    predictions: Floats  # NaN for a target that the training rows never measured
    train_mean: Floats
    wild_cells: Sequence[WildCells] = ()  # that the model found among its training rows

    def without_model(self) -> Self:
        """The same figures, so that the model's memory can be freed."""
        return self._replace(model=None)


class HeldOut(NamedTuple):
    """Predictions of rows by models that never saw them. A row may occur more than once."""

    rows: Ints
    predictions: Floats

    @classmethod
    def of(cls, fits: Sequence[FoldFit], dataset: Dataset) -> Self:
        """The tested rows that count and have something measured."""
        rows = np.concatenate([fit.test for fit in fits])
        return cls(rows, np.concatenate([fit.predictions for fit in fits])).counted_in(dataset)

    def counted_in(self, dataset: Dataset) -> Self:
        is_measured = ~np.isnan(self.residuals(dataset)).all(axis=1)
        return self.where(is_measured & (dataset.weights_of(self.rows) > 0))

    def where(self, selection: Bools | Ints) -> Self:
        return self._replace(rows=self.rows[selection], predictions=self.predictions[selection])

    def at_most(self, n_rows: int, rng: np.random.Generator) -> Self:
        if len(self.rows) <= n_rows:
            return self
        return self.where(np.sort(rng.choice(len(self.rows), n_rows, replace=False)))

    def residuals(self, dataset: Dataset) -> Floats:
        return dataset.Y[self.rows] - self.predictions


def fit_rows(model: Any, dataset: Dataset, rows: Ints | None = None) -> Any:
    """A clone fitted on some rows, or all. Groups and time order reach its own hold-outs."""
    groups = dataset.groups
    if dataset.time is not None:
        rows = np.arange(dataset.n_rows) if rows is None else rows
        rows = rows[np.argsort(dataset.time[rows], kind="stable")]
        groups = dataset.time if groups is None else groups
        model = _tuned_forward(model)
    X, Y, weights = dataset.X, dataset.Y, dataset.weights
    if rows is not None:
        X, Y, weights, groups = (frames.take_rows(part, rows) for part in (X, Y, weights, groups))
        # A constant stands in for a target that these rows lack; `fit_fold` discards its forecast.
        for target in np.flatnonzero(~dataset.measured_in(rows)):
            Y[:, target] = np.nanmedian(dataset.Y[:, target])

    if dataset.censored is not None:
        if not hasattr(model, "predict_table"):
            raise InputError(
                f"A {type(model).__name__} takes no targets past a detection limit. Wrap it in "
                "mtreg.TableRegressor, or give a model from mtreg.make_model."
            )
        Y = dataset.censored.written(Y, slice(None) if rows is None else rows)
    with taking_rows(rows):
        y: Any = Y[:, 0] if dataset.y_ndim == 1 else Y
        if not isinstance(model, GapAwareRegressor):
            return fit_any_regressor(model, X, y, weights, groups)
        if dataset.has_target_names:
            named = pl.DataFrame(dict(zip(dataset.targets, Y.T, strict=True)))
            y = named.to_series() if dataset.y_ndim == 1 else named
        if dataset.remainder is not None:
            return clone(model)._fit_sample(X, y, weights, groups, dataset.remainder.for_rows(rows))
        return clone(model).fit(X, y, sample_weight=weights, groups=groups)


def predict_matrix(model: Any, X: Any) -> Floats:
    """Any regressor's predictions as float64 (rows, targets)."""
    predictions = np.asarray(model.predict(X), dtype=np.float64)
    return predictions.reshape(len(predictions), -1)


def predict_quietly(model: Any, X: Any) -> Floats:
    """As `predict_matrix`, with no warning about rows that are new to this model."""
    with points_only():
        return predict_matrix(model, X)


def fit_fold(model: Any, dataset: Dataset, fold: Fold) -> FoldFit:
    with listening(None), points_only():
        fitted = fit_rows(model, dataset, fold.train)
        predictions = predict_matrix(fitted, frames.take_rows(dataset.X, fold.test))
    if predictions.shape[1] != len(dataset.targets) or not np.isfinite(predictions).all():
        raise InputError(
            f"{type(model).__name__} did not predict one finite number for each held-out row and "
            "target. Check its settings."
        )
    train_mean = measured_mean(dataset.Y[fold.train], dataset.weights_of(fold.train))
    predictions = np.where(np.isnan(train_mean), np.nan, predictions)
    wild_cells = fitted.fitted_.wild_cells if hasattr(fitted, "fitted_") else ()
    return FoldFit(fitted, fold.test, predictions, train_mean, wild_cells)


def fit_folds(
    model: Any, dataset: Dataset, folds: Sequence[Fold], n_jobs: int | None = None
) -> Iterator[FoldFit]:
    """Each fold's fit, in order. With `n_jobs` None they run in turn, on the model's threads."""
    check_regressor(model)
    folds = [fold for fold in folds if dataset.measured_in(fold.train).any()]
    if not folds:
        raise InputError("No fold has a measured row to learn from. Give more rows.")
    apply = map if n_jobs is None else parallel_map
    with nullcontext() if n_jobs is None else using_threads(n_jobs):
        fits = apply(lambda fold: fit_fold(model, dataset, fold), folds)
        yield from track(fits, "Folds", len(folds))


def held_out_by_folds(
    model: Any, dataset: Dataset, folds: Sequence[Fold], n_jobs: int | None = None
) -> HeldOut:
    """For a model whose fit on all rows has given its warnings already."""
    with ignoring_warnings():
        fits = [fit.without_model() for fit in fit_folds(model, dataset, folds, n_jobs)]
    return HeldOut.of(fits, dataset)


def _tuned_forward(model: Any) -> Any:
    """A clone in which every `cv` that was left open, or is a count, follows the time order."""
    params = model.get_params()
    splitters = {
        key: ForwardFolds() if value is None else ForwardFolds(int(value))
        for key, value in params.items()
        if key.rpartition("__")[2] == "cv"
        and isinstance(value, Integral | None)
        and (value is not None or f"{key[:-2]}regressor" not in params)  # there None is no folds
    }
    return clone(model).set_params(**splitters)
