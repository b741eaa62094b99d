"""Fitting any regressor on some rows of a table, and predicting the others."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from mtreg.base.errors import InputError, ignoring_warnings
from mtreg.core.estimator import GapAwareRegressor
from mtreg.core.fold_plans import ForwardFolds, Plan, as_times, in_order_of_start, plan_folds
from mtreg.core.folds import Fold
from mtreg.core.progress import listening, track
from mtreg.core.threads import parallel_map, using_threads
from mtreg.core.validation import as_group_labels, as_weights, check_measured
from mtreg.io import frames
from mtreg.io.large.remainder import Remainder
from mtreg.learners.any_regressor import check_regressor, fit_any_regressor
from mtreg.numerics.arrays import Bools, Floats, Ints, measured_mean
from mtreg.preprocessing.detection_limits import Censored, read_targets
from mtreg.preprocessing.wild_cells import WildCells, taking_rows
from mtreg.table_model.point_model import points_only


@dataclass(frozen=True)
class Sample:
    """A checked table with everything that is known of its rows."""

    X: Any  # as it came: a frame or an array
    Y: Floats  # (rows, targets), NaN in the gaps
    targets: list[str]
    y_ndim: int
    has_target_names: bool
    weights: Floats | None
    groups: Ints | None  # with a time, numbered in the order in which they begin
    time: Ints | None  # ranks
    remainder: Remainder | None = None  # if these rows are drawn from a table too large to hold
    times_as_given: np.ndarray | None = None
    censored: Censored | None = None  # the gaps of Y that lie past a detection limit

    @classmethod
    def of(
        cls, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        table = frames.as_table(X)
        n_rows = table.shape[0]
        Y, targets, censored = read_targets(y, n_rows)
        frames.check_index_order(X, y)
        weights = as_weights(sample_weight, n_rows)
        check_measured(Y, weights, targets)
        labels = None if groups is None else as_group_labels(groups, n_rows)
        times = None if time is None else as_times(time, n_rows)
        moments = None if times is None else np.unique(times, return_inverse=True)[1]
        if labels is not None and moments is not None:
            labels = in_order_of_start(labels, moments)
        return cls(
            X=table,
            Y=Y,
            targets=targets,
            y_ndim=1 if frames.is_one_dimensional(y) else 2,
            has_target_names=frames.column_names(y) is not None,
            weights=None if sample_weight is None else weights,
            groups=labels,
            time=moments,
            times_as_given=times,
            censored=censored,
        )

    @property
    def n_rows(self) -> int:
        return len(self.Y)

    @property
    def unit(self) -> str:
        """What is independent, for messages."""
        return "rows" if self.groups is None else "groups"

    def weights_of(self, rows: Ints) -> Floats:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def units_of(self, rows: Ints) -> Ints:
        """A label per row, shared by rows that are not independent of each other."""
        return rows if self.groups is None else self.groups[rows]

    def measured_in(self, rows: Ints) -> Bools:
        """Which targets these rows have anything to teach about."""
        return self.weights_of(rows) @ ~np.isnan(self.Y[rows]) > 0

    def plan(self, cv: Any, seed: int, *, allow_single: bool = True) -> Plan:
        """The folds for `cv`. With a time, a splitter sees the rows in that order."""
        if self.time is None or not hasattr(cv, "split"):
            return plan_folds(
                cv,
                self.n_rows,
                groups=self.groups,
                time=self.time,
                seed=seed,
                X=self.X,
                Y=self.Y,
                allow_single=allow_single,
            )
        order = np.argsort(self.time, kind="stable")
        X, Y, groups = (frames.take_rows(part, order) for part in (self.X, self.Y, self.groups))
        folds, scheme = plan_folds(cv, self.n_rows, groups=groups, X=X, Y=Y)
        return Plan([Fold(order[train], order[test]) for train, test in folds], scheme)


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
    def of(cls, fits: Sequence[FoldFit], sample: Sample) -> Self:
        """The tested rows that count and have something measured."""
        rows = np.concatenate([fit.test for fit in fits])
        return cls(rows, np.concatenate([fit.predictions for fit in fits])).counted_in(sample)

    def counted_in(self, sample: Sample) -> Self:
        is_measured = ~np.isnan(self.residuals(sample)).all(axis=1)
        return self.where(is_measured & (sample.weights_of(self.rows) > 0))

    def where(self, selection: Bools | Ints) -> Self:
        return self._replace(rows=self.rows[selection], predictions=self.predictions[selection])

    def at_most(self, n_rows: int, rng: np.random.Generator) -> Self:
        if len(self.rows) <= n_rows:
            return self
        return self.where(np.sort(rng.choice(len(self.rows), n_rows, replace=False)))

    def residuals(self, sample: Sample) -> Floats:
        return sample.Y[self.rows] - self.predictions


def fit_rows(model: Any, sample: Sample, rows: Ints | None = None) -> Any:
    """A clone fitted on some rows, or all. Groups and time order reach its own hold-outs."""
    groups = sample.groups
    if sample.time is not None:
        rows = np.arange(sample.n_rows) if rows is None else rows
        rows = rows[np.argsort(sample.time[rows], kind="stable")]
        groups = sample.time if groups is None else groups
        model = _tuned_forward(model)
    X, Y, weights = sample.X, sample.Y, sample.weights
    if rows is not None:
        X, Y, weights, groups = (frames.take_rows(part, rows) for part in (X, Y, weights, groups))
        # A constant stands in for a target that these rows lack; `fit_fold` discards its forecast.
        for target in np.flatnonzero(~sample.measured_in(rows)):
            Y[:, target] = np.nanmedian(sample.Y[:, target])

    if sample.censored is not None:
        if not hasattr(model, "predict_table"):
            raise InputError(
                f"A {type(model).__name__} takes no targets past a detection limit. Wrap it in "
                "mtreg.TableRegressor, or give a model from mtreg.make_model."
            )
        Y = sample.censored.written(Y, slice(None) if rows is None else rows)
    with taking_rows(rows):
        y: Any = Y[:, 0] if sample.y_ndim == 1 else Y
        if not isinstance(model, GapAwareRegressor):
            return fit_any_regressor(model, X, y, weights, groups)
        if sample.has_target_names:
            named = pl.DataFrame(dict(zip(sample.targets, Y.T, strict=True)))
            y = named.to_series() if sample.y_ndim == 1 else named
        if sample.remainder is not None:
            return clone(model)._fit_sample(X, y, weights, groups, sample.remainder.for_rows(rows))
        return clone(model).fit(X, y, sample_weight=weights, groups=groups)


def predict_matrix(model: Any, X: Any) -> Floats:
    """Any regressor's predictions as float64 (rows, targets)."""
    predictions = np.asarray(model.predict(X), dtype=np.float64)
    return predictions.reshape(len(predictions), -1)


def predict_quietly(model: Any, X: Any) -> Floats:
    """As `predict_matrix`, with no warning about rows that are new to this model."""
    with points_only():
        return predict_matrix(model, X)


def fit_fold(model: Any, sample: Sample, fold: Fold) -> FoldFit:
    with listening(None), points_only():
        fitted = fit_rows(model, sample, fold.train)
        predictions = predict_matrix(fitted, frames.take_rows(sample.X, fold.test))
    if predictions.shape[1] != len(sample.targets) or not np.isfinite(predictions).all():
        raise InputError(
            f"{type(model).__name__} did not predict one finite number for each held-out row and "
            "target. Check its settings."
        )
    train_mean = measured_mean(sample.Y[fold.train], sample.weights_of(fold.train))
    predictions = np.where(np.isnan(train_mean), np.nan, predictions)
    wild_cells = fitted.fitted_.wild_cells if hasattr(fitted, "fitted_") else ()
    return FoldFit(fitted, fold.test, predictions, train_mean, wild_cells)


def fit_folds(
    model: Any, sample: Sample, folds: Sequence[Fold], n_jobs: int | None = None
) -> Iterator[FoldFit]:
    """Each fold's fit, in order. With `n_jobs` None they run in turn, on the model's threads."""
    check_regressor(model)
    folds = [fold for fold in folds if sample.measured_in(fold.train).any()]
    if not folds:
        raise InputError("No fold has a measured row to learn from. Give more rows.")
    apply = map if n_jobs is None else parallel_map
    with nullcontext() if n_jobs is None else using_threads(n_jobs):
        fits = apply(lambda fold: fit_fold(model, sample, fold), folds)
        yield from track(fits, "Folds", len(folds))


def held_out_by_folds(
    model: Any, sample: Sample, folds: Sequence[Fold], n_jobs: int | None = None
) -> HeldOut:
    """For a model whose fit on all rows has given its warnings already."""
    with ignoring_warnings():
        fits = [fit.without_model() for fit in fit_folds(model, sample, folds, n_jobs)]
    return HeldOut.of(fits, sample)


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
