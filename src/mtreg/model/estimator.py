"""A `FittedModel` under scikit-learn's interface. Its subclasses differ only in how they fit."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from mtreg import metrics
from mtreg.base.errors import InputError
from mtreg.data.censoring import read_targets
from mtreg.data.dataset import Dataset
from mtreg.data.schema import Schema, match_names
from mtreg.features.encoding import Encoding, without_codes
from mtreg.features.fit_encoding import TrainingCells, fit_encoding
from mtreg.io import frames
from mtreg.io.large.dask_tables import is_dask, predict_lazily, predict_table_lazily
from mtreg.methods.contract.estimator import GapAwareRegressor, MultiTargetRegressor
from mtreg.methods.learners.lowering import lower, takes_table
from mtreg.model.fitted import FittedModel
from mtreg.model.prediction import Prediction
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Predictor
from mtreg.targets.targets import Targets

_USUAL_COVERAGE = 0.9


class TableModel(GapAwareRegressor):
    fitted_: FittedModel

    def predict(self, X: Any, *, known: Any = None, return_std: bool = False) -> Any:
        """Predictions as float64: (rows, targets), or (rows,). For Dask input, a lazy array.

        X may also be a dict (one row), a list of dicts, or a dict of columns. `return_std` adds
        the standard deviation of a new measurement, as a second array.
        `known` holds targets that are measured already, which sharpen the others and come back
        unchanged: (rows, targets) with NaN elsewhere, or a frame that is matched by name.
        """
        targets = self._fitted.targets
        if return_std:
            prediction = self.predict_distribution(X, known=known)
            return prediction.mean, prediction.std
        if is_dask(X) and known is None:
            return predict_lazily(self, X, () if targets.is_vector else (len(targets.names),))
        with self._threads():
            return self._fitted.predict_distribution(X, known, with_spread=False, like_y=True).mean

    def predict_distribution(self, X: Any, known: Any = None) -> Prediction:
        """What new measurements of these rows would be: mean, std, intervals, draws and chances."""
        if self._fitted.calibration is None:
            self._fitted.require_errors()
        with self._threads():
            return self._fitted.predict_distribution(X, known, like_y=True)

    def predict_table(self, X: Any, *, known: Any = None) -> Any:
        """Predictions under their names: pandas or Dask like X, with its index; else polars."""
        if is_dask(X) and known is None:
            return predict_table_lazily(self, X, self.target_names_)
        return frames.table_like(X, self.predict(X, known=known), self.target_names_)

    def predict_interval(
        self, X: Any, *, coverage: float | None = None, joint: bool = True, known: Any = None
    ) -> tuple[Floats, Floats]:
        """The lower and upper limits, shaped as `predict`. joint=False covers each on its own."""
        return self.predict_distribution(X, known).interval(self._coverage(coverage), joint=joint)

    def guarantee(self, coverage: float | None = None) -> str:
        """What the intervals promise, in words."""
        coverage = self._coverage(coverage)
        if (calibration := self._fitted.calibration) is not None:
            return calibration.guarantee(coverage)
        return (
            f"Boxes are sized to hold all of a row's targets {coverage:.0%} of the time, by the "
            f"errors on held-out {self._fitted.require_errors().unit}. That is no guarantee."
        )

    def describe(self) -> str | None:
        """The fitted method in the table's own names and units, or None if it has no such form."""
        inner = getattr(self, "estimator_", None)
        return inner.describe() if isinstance(inner, TableModel) else None

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """R², averaged over the targets, on the measured cells. A frame is matched by name."""
        predictions = self.predict(frames.as_table(X))
        if self._fitted.targets.is_named and frames.is_frame(y):
            y = frames.take_columns(y, match_names(self.target_names_, frames.input_names(y)))
        truth = without_codes(read_targets(y, len(predictions)).Y, self.encoding_.missing)
        return metrics.r2(truth, predictions, sample_weight=sample_weight)

    def lowered(self) -> Predictor:
        is_numeric = set(self.encoding_.schema.kinds) == {"number"}
        return self._fitted.point_model() if is_numeric else super().lowered()

    @property
    def encoding_(self) -> Encoding:
        return self._fitted.encoding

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
        return self._fitted.targets.names

    @property
    def target_means_(self) -> Floats | None:
        return self._fitted.targets.means

    @property
    def coverage_(self) -> float | None:
        """The level that `mtreg fit --coverage` was given."""
        calibration = self._fitted.calibration
        return None if calibration is None else calibration.coverage

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_")

    @property
    def _fitted(self) -> FittedModel:
        # For one row, scikit-learn's own check takes longer than the encoding.
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.fitted_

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


def adopt(model: Any, dataset: Dataset | None = None) -> FittedModel:
    """Any fitted regressor as a `FittedModel`. Another library's needs the rows it was given."""
    if isinstance(model, TableModel):
        return model._fitted
    if dataset is not None:
        targets = Targets(dataset.targets, dataset.has_target_names, dataset.y_ndim == 1)
    elif isinstance(model, MultiTargetRegressor):
        check_is_fitted(model)
        names = [f"y{column}" for column in range(len(model.target_scaler_.mean))]
        targets = Targets(names, is_named=False, is_vector=model.y_ndim_ == 1)
    else:
        raise InputError(
            f"A {type(model).__name__} is not one of mtreg's models. Give one from "
            "mtreg.make_model, or wrap it in mtreg.TableRegressor, and fit that."
        )
    if dataset is None or isinstance(model, MultiTargetRegressor):
        columns = list(getattr(model, "feature_names_in_", []))
        schema = Schema.of_numbers(model.n_features_in_, columns)
        encoding = Encoding(schema, np.zeros(len(schema.names)), [], allows_gaps=False)
        return FittedModel(encoding, lower(model), targets)
    cells = TrainingCells.read(dataset.X, Schema.of_numeric_columns(dataset.X))
    encoding, _ = fit_encoding(cells, dataset.Y, dataset.targets, np.ones(dataset.n_rows), None)
    predictor = lower(model)
    return FittedModel(encoding, predictor, targets, takes_table=takes_table(predictor))
