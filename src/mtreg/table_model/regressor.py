"""A regressor that takes a table as it comes."""

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags

from mtreg import metrics
from mtreg.base import limits
from mtreg.base.errors import InputError, quoted, warn
from mtreg.base.storable import storable
from mtreg.core.estimator import GapAwareRegressor
from mtreg.core.validation import as_group_labels, as_weights, check_measured
from mtreg.io import frames
from mtreg.io.large.dask_tables import is_dask, predict_lazily, predict_table_lazily, sample_dask
from mtreg.io.large.remainder import Remainder, sums_remainder
from mtreg.learners.any_regressor import fit_any_regressor
from mtreg.numerics.arrays import Floats, Ints, measured_mean
from mtreg.predictors.primitives import Predictor
from mtreg.preprocessing.bounds import as_bounds, warn_of_values_outside
from mtreg.preprocessing.encoding import Encoding, fit_encoding
from mtreg.preprocessing.schema import Schema, left_out_message, match_names
from mtreg.preprocessing.surprises import tallying_surprises


class TrainingData(NamedTuple):
    """The arguments of the regressor's `fit`."""

    X: Floats
    Y: Floats  # (rows, targets)
    weights: Floats | None
    groups: Ints | None


@storable("table")
class TableRegressor(GapAwareRegressor):
    """Any regressor, on tables with text, boolean and date columns and with empty cells.

    Frames are matched by column name at prediction. Rows of X and y pair by position.

    Parameters
    ----------
    regressor : estimator
        It is cloned, and gets finite numbers in the columns' own units. One that takes a single
        target, or no gaps in y, is fitted once per target on that target's measured rows.
    categories : list of names or positions, optional
        Columns whose numbers are codes, such as furnace 1, 2, 3.
    bounds : {target: (low, high)}, optional
        Limits that predictions stay within. None leaves a side open.

    Attributes
    ----------
    regressor_ : the fitted regressor
    feature_names_in_ : the columns of X, if it was a frame
    target_names_ : the columns of y; y0, y1, ... if it had no names
    target_means_ : the weighted training mean of each target
    """

    regressor_: Predictor
    encoding_: Encoding
    target_names_: list[str]
    target_means_: Floats
    has_target_names_: bool
    y_ndim_: int
    bounds_: Floats | None  # (2, targets): the lows, then the highs
    n_features_in_: int
    feature_names_in_: np.ndarray

    def __init__(
        self,
        regressor: Any,
        *,
        categories: Sequence[str | int] | None = None,
        bounds: Mapping[Any, tuple[float | None, float | None]] | None = None,
    ) -> None:
        self.regressor = regressor
        self.categories = categories
        self.bounds = bounds

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn the encoding and the regressor. y may have gaps where it was not measured."""
        if is_dask(X) and sums_remainder(self.regressor):
            seed = self.regressor.random_state
            return self._fit_sample(*sample_dask(X, y, sample_weight, groups, seed))
        data = prepare_training(self, X, y, sample_weight, groups)
        Y = data.Y[:, 0] if self.y_ndim_ == 1 else data.Y
        self.regressor_ = fit_any_regressor(self.regressor, data.X, Y, data.weights, data.groups)
        return self

    def predict(self, X: Any) -> Floats:
        """Predictions as float64: (rows, targets), or (rows,). For Dask input, a lazy array."""
        self._check_fitted()
        if is_dask(X):
            return predict_lazily(self, X, self.target_means_.shape if self.y_ndim_ == 2 else ())
        inputs = self.encoding_.transform(X)
        predictions = np.asarray(self.regressor_.predict(inputs), dtype=np.float64)
        shape = (len(inputs),) if self.y_ndim_ == 1 else (len(inputs), len(self.target_names_))
        return self._clip(predictions.reshape(shape))

    def predict_table(self, X: Any) -> Any:
        """Predictions under their names: pandas or Dask like X, with its index; else polars."""
        if is_dask(X):
            self._check_fitted()
            return predict_table_lazily(self, X, self.target_names_)
        return frames.table_like(X, self.predict(X), self.target_names_)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """R², averaged over the targets, on the measured cells. A frame is matched by name."""
        predictions = self.predict(frames.as_table(X))
        if self.has_target_names_ and frames.is_frame(y):
            y = frames.take_columns(y, match_names(self.target_names_, frames.input_names(y)))
        truth, _ = frames.target_matrix(y, len(predictions))
        return metrics.r2(truth, predictions, sample_weight=sample_weight)

    def describe(self) -> str | None:
        """The fitted method in the table's own names and units, or None if it has no such form."""
        self._check_fitted()
        if not hasattr(self.regressor_, "describe"):
            return None
        return self.regressor_.describe(self.encoding_.labels, self.target_names_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "regressor_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        if hasattr(self.regressor, "__sklearn_tags__"):
            inner = get_tags(self.regressor)
            tags.non_deterministic = inner.non_deterministic
            tags.regressor_tags.poor_score = getattr(inner.regressor_tags, "poor_score", False)
        return tags

    def _fit_sample(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, remainder: Remainder | None
    ) -> Self:
        """Fit a table that is kept elsewhere. Its sample alone settles the encoding."""
        data = prepare_training(self, X, y, sample_weight, groups)
        if remainder is not None:
            remainder = remainder.encoded_by(partial(_encode_quietly, self.encoding_))
        Y = data.Y[:, 0] if self.y_ndim_ == 1 else data.Y
        regressor = clone(self.regressor)
        self.regressor_ = regressor._fit_sample(data.X, Y, data.weights, data.groups, remainder)
        return self

    def _clip(self, values: Floats) -> Floats:
        """Values whose last axis is the targets, held within the bounds."""
        return values if self.bounds_ is None else np.clip(values, *self.bounds_)

    def _check_fitted(self) -> None:
        # For one row, scikit-learn's own check takes longer than the encoding.
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This TableRegressor is not fitted yet. Call fit first.")


def prepare_training(
    model: TableRegressor, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
) -> TrainingData:
    """Set every fitted attribute of `model` but `regressor_`, and encode the data for that."""
    for name in [name for name in vars(model) if name.endswith("_")]:
        delattr(model, name)
    table = frames.as_table(X)
    n_rows = table.shape[0]
    Y, model.target_names_ = frames.target_matrix(y, n_rows)
    limits.check_target_count(Y.shape[1])
    model.y_ndim_ = 1 if frames.is_one_dimensional(y) else 2
    model.has_target_names_ = frames.column_names(y) is not None
    weights = as_weights(sample_weight, n_rows)
    labels = None if groups is None else as_group_labels(groups, n_rows)
    check_measured(Y, weights, model.target_names_)
    model.target_means_ = measured_mean(Y, weights)
    model.bounds_ = as_bounds(model.bounds, model.target_names_)

    counted: Ints | slice = slice(None) if weights.all() else np.flatnonzero(weights)
    counted_table = table if weights.all() else frames.take_rows(table, counted)
    schema = Schema.of(counted_table, model.categories)
    _check_usable(schema)
    if model.bounds_ is not None:
        warn_of_values_outside(model.bounds_, Y[counted], model.target_names_)
    model.encoding_, inputs = fit_encoding(
        counted_table,
        schema,
        Y[counted],
        model.target_names_,
        weights[counted],
        frames.take_rows(labels, counted),
    )
    if len(inputs) < n_rows:  # rows of weight 0 keep their places, to which `cv=` may refer
        inputs = inputs[np.maximum(np.cumsum(weights > 0) - 1, 0)]

    model.n_features_in_ = len(schema.names)
    if schema.is_named:
        model.feature_names_in_ = np.array(schema.names, dtype=object)
    return TrainingData(inputs, Y, None if sample_weight is None else weights, labels)


def table_model_in(model: Any) -> TableRegressor | None:
    """The fitted `TableRegressor` that `model` is or wraps, if there is one."""
    if isinstance(model, TableRegressor):
        return model if model.__sklearn_is_fitted__() else None
    if isinstance(model, list | tuple):
        parts = list(model)
    elif is_dataclass(model):
        parts = list(vars(model).values())
    elif isinstance(model, BaseEstimator):
        parts = [part for name, part in vars(model).items() if name.endswith("_")]
    else:
        return None
    return next((found for found in map(table_model_in, parts) if found is not None), None)


def _encode_quietly(encoding: Encoding, X: Any) -> Floats:
    """For training rows, which are no surprise even where the sample had none like them."""
    with tallying_surprises():
        return encoding.transform(X)


def _check_usable(schema: Schema) -> None:
    if not schema.used_names:
        raise InputError(
            f"No input can be used: {quoted(schema.names)} hold identifiers, free text or nothing. "
            "Give a column of numbers, dates or categories."
        )
    if texts := schema.names_of("text"):
        warn(left_out_message(texts), kind="free text", columns=texts)
