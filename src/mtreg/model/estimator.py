"""A `FittedModel` under scikit-learn's interface. Its subclasses differ only in how they fit."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags

from mtreg import metrics
from mtreg.base.errors import InputError
from mtreg.base.findings import Finding, warn_of
from mtreg.data.cells import without_codes
from mtreg.data.censoring import read_targets
from mtreg.data.dataset import Dataset
from mtreg.data.levels import declared_levels
from mtreg.data.schema import match_names
from mtreg.features.encoding import EncodedRows, Encoding
from mtreg.io import frames
from mtreg.io.large.dask_tables import is_dask, predict_lazily, predict_table_lazily
from mtreg.methods.contract.estimator import PartialTargetRegressor
from mtreg.model.diagnostics import predict_checked
from mtreg.model.fit import fit_uncertainty
from mtreg.model.fitted import FittedModel
from mtreg.model.held_out import ErrorSample
from mtreg.model.prediction import Prediction
from mtreg.model.updating import read_results, updated
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Predictor

_USUAL_COVERAGE = 0.9


class TableModel(PartialTargetRegressor, ABC):
    """The base of `TableRegressor` and the meta-estimators, which supply `fit_dataset`."""

    _points_: FittedModel  # the model as `fit` left it, perhaps without its error model
    _error_sample_: ErrorSample | None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        time: Any = None,
    ) -> Self:
        """Learn from the table X and the targets y, which may be empty where not measured.

        Rows of one group stay together whenever rows are held out. With `time`, which holds numbers
        or dates or names a column of X, only later rows are held out. What may mislead in the table
        is raised as a `DataWarning`, and kept in `findings_`.
        """
        self._forget_fit()
        self.fit_dataset(self._dataset(X, y, sample_weight, groups, time))
        warn_of(self.findings_)
        return self

    @abstractmethod
    def fit_dataset(self, dataset: Dataset, *, points_only: bool = False) -> Self:
        """Fit to a dataset without warning. `points_only` skips what only the uncertainty needs."""

    @abstractmethod
    def typed(self, dataset: Dataset) -> Dataset:
        """Return the dataset with its inputs read as this model takes them."""

    @cached_property
    def fitted_(self) -> FittedModel:
        """The whole model as plain data, which is what a model file holds.

        Its error model can cost ten times as much as a linear fit, so it is learned here, when it
        is first needed. A search over parameters never needs it.
        """
        points, sample = self.points, self._error_sample_
        return points if sample is None else fit_uncertainty(points, sample)

    @property
    def points(self) -> FittedModel:
        """The model for point predictions, which may still lack its error model."""
        # For one row, scikit-learn's own check takes longer than the encoding.
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.fitted_ if "fitted_" in vars(self) else self._points_

    def with_fitted(self, fitted: FittedModel) -> Self:
        """Return a copy of this estimator that predicts by `fitted`."""
        other = copy(self)
        other.fitted_ = fitted
        return other

    def predict(
        self, X: Any, *, known: Any = None, return_std: bool = False, time: Any = None
    ) -> Any:
        """Return predictions as float64: (rows, targets), or (rows,).

        X may also be a dict (one row), a list of dicts, or a dict of columns. Dask input gives a
        lazy array. `return_std` adds a new measurement's standard deviation, as a second array.
        `known` holds targets that are measured already, which sharpen the others and come back
        unchanged: (rows, targets) with NaN elsewhere, or a frame that is matched by name.
        `time` is as in `fit`. With history, a row without a time is taken as a steady state.
        """
        points = self.points
        if return_std:
            prediction = self.predict_distribution(X, known=known, time=time)
            return prediction.mean, prediction.std
        if self._stays_lazy(X, known, time):
            shape = () if points.targets.is_vector else (len(points.targets.names),)
            return predict_lazily(self, X, shape)
        rows = points.rows(X, time)
        # The error model tells what known targets add, and which empty cells matter.
        needs_errors = known is not None or points.takes_table or np.isnan(rows.cells).any()
        model = self.fitted_ if needs_errors else points
        return self._predict(model, rows, known, with_spread=False).mean

    def predict_distribution(self, X: Any, known: Any = None, *, time: Any = None) -> Prediction:
        """Return the predictive distribution of the rows: spread, intervals, draws and chances."""
        model = self.fitted_
        if model.calibration is None:
            model.leading.require_errors()
        return self._predict(model, model.rows(X, time), known, with_spread=True)

    def predict_table(self, X: Any, *, known: Any = None, time: Any = None) -> Any:
        """Return named predictions: a pandas or Dask frame if X is one, and else a polars frame."""
        if self._stays_lazy(X, known, time):
            return predict_table_lazily(self, X, self.target_names_)
        return frames.table_like(X, self.predict(X, known=known, time=time), self.target_names_)

    def predict_interval(
        self,
        X: Any,
        *,
        coverage: float | None = None,
        joint: bool = True,
        known: Any = None,
        time: Any = None,
    ) -> tuple[Floats, Floats]:
        """Return the lower and upper ends of the rows' prediction intervals.

        They cover all of a row's targets at once, or with `joint=False` each target on its own.
        """
        prediction = self.predict_distribution(X, known, time=time)
        return prediction.interval(self._coverage(coverage), joint=joint)

    def update(self, X: Any, y: Any, *, time: Any = None) -> Self:
        """Correct the predictions and their spread by new results, and fit nothing again.

        X holds the rows since the last call, and y is empty wherever there is no result yet. A
        result may come late or out of order, with its own row and time. Giving one twice changes
        nothing. Without times the rows are one batch, such as the standards of a transfer.

        Examples
        --------
        >>> import mtreg
        >>> X, Y = mtreg.read_xy("dataset:demo")
        >>> model = mtreg.make_model("br").fit(X, Y)
        >>> before = model.predict(X)[:, -1]
        >>> after = model.update(X[::10], Y[::10] + 1000).predict(X)[:, -1]
        >>> round((after - before).mean(), -2).item()
        1000.0
        """
        model = self.fitted_
        rows = model.rows(X, time, needs_time=True)
        results = read_results(model, y, len(rows))
        self.fitted_, findings = updated(model, rows, results.values)
        warn_of([*results.findings, *findings])
        return self

    def guarantee(self, coverage: float | None = None) -> str:
        """Return a sentence that states what the intervals promise."""
        coverage = self._coverage(coverage)
        if (calibration := self.points.calibration) is not None:
            return calibration.guarantee(coverage)
        unit = self.fitted_.leading.require_errors().unit
        return (
            f"Joint intervals are sized to cover all of a row's targets {100 * coverage:g}% of the "
            f"time, by the errors on held-out {unit}. That is no guarantee."
        )

    def describe(self) -> str | None:
        """Return the fitted method as text in the table's terms, or None if it has no text."""
        inner = getattr(self, "estimator_", None)
        return inner.describe() if isinstance(inner, TableModel) else None

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return R² on the measured cells, averaged over targets. A frame is matched by name."""
        predictions = self.predict(frames.as_table(X))
        if self.points.targets.is_named and frames.is_frame(y):
            y = frames.take_columns(y, match_names(self.target_names_, frames.input_names(y)))
        truth = read_targets(y, len(predictions), self.points.targets.levels).Y
        truth = without_codes(truth, self.encoding_.missing)
        return metrics.r2(truth, predictions, sample_weight=sample_weight)

    def lowered(self) -> Predictor:
        is_numeric = set(self.encoding_.schema.kinds) == {"number"}
        return self.points.point_model() if is_numeric else super().lowered()

    @property
    def encoding_(self) -> Encoding:
        return self.points.encoding

    @property
    def n_features_in_(self) -> int:
        return len(self.encoding_.schema.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.encoding_.schema.is_named:
            raise AttributeError("This model was fitted to inputs without names.")
        return np.array(self.encoding_.schema.names, dtype=object)

    @property
    def target_names_(self) -> list[str]:
        return self.points.targets.names

    @property
    def target_means_(self) -> Floats | None:
        return self.points.targets.means

    @property
    def findings_(self) -> list[Finding]:
        """The findings about the training table. Each has a `kind`, `columns` and `rows`."""
        return self.points.findings

    @property
    def coverage_(self) -> float | None:
        """The level that `mtreg fit --coverage` was given."""
        return self.points.coverage

    def __sklearn_is_fitted__(self) -> bool:
        return "fitted_" in vars(self) or "_points_" in vars(self)

    def _dataset(self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any) -> Dataset:
        return Dataset.of(X, y, sample_weight, groups, time, levels=declared_levels(self))

    def _predict(
        self, model: FittedModel, rows: EncodedRows, known: Any, *, with_spread: bool
    ) -> Prediction:
        with self._threads():
            prediction, diagnostics = predict_checked(
                model, rows, known, with_spread=with_spread, like_y=True
            )
        warn_of(diagnostics.findings())
        return prediction

    def _stays_lazy(self, X: Any, known: Any, time: Any) -> bool:
        """Tell whether the prediction is a lazy Dask result.

        A model with history refuses a Dask table, since a row's past may lie in another partition.
        """
        if is_dask(X) and self.points.history is not None:
            raise InputError(
                "A model with history takes no Dask table. Call .compute() on it, or stream its "
                "file with `mtreg predict`."
            )
        return is_dask(X) and known is None and time is None

    def _coverage(self, asked: float | None) -> float:
        return (self.coverage_ or _USUAL_COVERAGE) if asked is None else asked

    def _threads(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _tags_like(self, regressor: Any) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(regressor, "__sklearn_tags__"):
            inner = get_tags(regressor)
            tags.input_tags.allow_nan = inner.input_tags.allow_nan
            tags.non_deterministic = inner.non_deterministic
            tags.regressor_tags.poor_score = getattr(inner.regressor_tags, "poor_score", False)
        return tags
