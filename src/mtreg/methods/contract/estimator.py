"""The base classes of every method, which check and standardise the data."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mtreg import metrics
from mtreg.base.params import draw_seed
from mtreg.base.threads import parallel_map, using_threads
from mtreg.io.validation import as_group_labels, as_targets, as_weights, check_measured
from mtreg.methods.contract.preparation import prepare
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.numerics.arrays import Floats, Ints, row_blocks
from mtreg.predictors.primitives import (
    Composition,
    Foreign,
    Linear,
    Predictor,
    Readable,
    SideBySide,
)
from mtreg.predictors.scaling import Scaler

_PREDICTION_BLOCK_ROWS = 8192


class PartialTargetRegressor(RegressorMixin, BaseEstimator):
    """The base of methods and wrappers: several targets, missing values, and groups in `fit`."""

    # Under metadata routing, groups reach `fit` without being asked for.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return R² on the measured cells, averaged over the targets."""
        return metrics.r2(y, self.predict(X), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def lowered(self) -> Predictor:
        """Return the fitted model as a `Predictor`, without checks or warnings where possible."""
        return Foreign(self)

    def _forget_fit(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)


class MultiTargetRegressor(PartialTargetRegressor, ABC):
    """The base of the methods. A subclass writes `__init__`, `_check_params` and `_fit`.

    `_fit` gets standardised targets, none of them constant, and returns a predictor of those,
    or a `Fit` if it has held-out predictions too. It may assume two rows and one target at least.
    """

    random_state: Any
    n_jobs: int | None

    # False hands `_fit` and its predictor the inputs as given: not copied, and maybe float32.
    _standardises_inputs: ClassVar[bool] = True

    def _check_params(self) -> None:
        """Raise `InputError` for a parameter that cannot be used."""

    def _merges_repeated_rows(self) -> bool:
        """Tell whether repeated rows may be merged into one weighted row, and reordered."""
        return True

    @abstractmethod
    def _fit(self, problem: Problem) -> Fit | Predictor: ...

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from X and y, which may hold NaN where a target was not measured.

        A weight counts a row that many times, relative to the others. Rows of one group stay
        together whenever the method holds rows out to tune itself.
        """
        self._learn(X, y, sample_weight, groups, hold_out=False)
        return self

    def fit_and_hold_out(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Floats:
        """Fit as `fit` does, and predict each row of X as if it had not been learned.

        The result is (rows, targets), also where y is missing. It is NaN where the method held
        nothing out: rows of no weight, most rows of a large table, the oldest under time order.

        Examples
        --------
        >>> from mtreg.models import MeanRegressor
        >>> MeanRegressor().fit_and_hold_out([[0], [1], [2]], [0, 3, 6]).round(9).ravel().tolist()
        [4.5, 3.0, 1.5]
        """
        held_out, places = self._learn(X, y, sample_weight, groups, hold_out=True)
        targets = self.target_scaler_
        standardised = np.zeros((len(held_out), len(targets.mean)))
        standardised[:, targets.varies] = held_out
        if targets.varies.any():
            standardised[np.isnan(held_out).all(axis=1)] = np.nan
        predictions = targets.inverse_transform(standardised)[places]
        predictions[places < 0] = np.nan

        # No method learns from a missing target, so its ordinary prediction there is a held-out
        # one.
        is_empty = np.isnan(as_targets(y, len(places))).reshape(predictions.shape)
        is_open = is_empty & np.isnan(predictions)
        is_open[as_weights(sample_weight, len(places)) == 0] = False
        if (rows := np.flatnonzero(is_open.any(axis=1))).size:
            predictions[is_open] = self._predict(self._check_new_inputs(X)[rows])[is_open[rows]]
        return predictions

    def predict(self, X: ArrayLike) -> Floats:
        """Return predictions as float64: (rows, targets), or (rows,) if y was one-dimensional."""
        predictions = self._predict(self._check_new_inputs(X))
        return predictions[:, 0] if self.y_ndim_ == 1 else predictions

    def lowered(self) -> Predictor:
        """Return the fitted model as primitives, from inputs to targets in their own units."""
        model, targets = self.predictor_, self.target_scaler_
        if model is None:
            return Linear.constant(targets.mean, self.n_features_in_)
        if isinstance(model, Readable):
            model = model.lowered
        if not targets.varies.all():
            model = SideBySide([model], [np.flatnonzero(targets.varies)], len(targets.mean))
        first = [self.input_scaler_.forward] if self._standardises_inputs else []
        return Composition([*first, model, targets.backward])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def _learn(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, *, hold_out: bool
    ) -> tuple[Floats, Ints]:
        """Fit, and return the problem's held-out predictions and each given row's place in them."""
        self._check_params()
        self._forget_fit()
        with using_threads(self.n_jobs):
            problem, places = self._problem(X, y, sample_weight, groups)
            problem = self._prepare(replace(problem, needs_held_out=hold_out))
            fit = self._fit(problem) if problem.n_targets else None
        if isinstance(fit, Fit):
            self.predictor_: Predictor | None = fit.predictor
            return fit.held_out, places
        self.predictor_ = fit
        return np.broadcast_to(np.nan, problem.Y.shape), places

    def _problem(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Problem, Ints]:
        X = validate_data(self, X, dtype=[np.float64, np.float32])
        Y = as_targets(y, len(X))
        self.y_ndim_ = Y.ndim
        Y = Y.reshape(len(X), -1)
        weights = as_weights(sample_weight, len(X))
        check_measured(Y, weights, getattr(y, "columns", None))
        return prepare(
            X,
            Y,
            weights,
            None if groups is None else as_group_labels(groups, len(X)),
            cv=getattr(self, "cv", None),
            seed=draw_seed(self.random_state),
            merge=self._merges_repeated_rows(),
        )

    def _prepare(self, problem: Problem) -> Problem:
        """Standardise the problem, and set its constant targets aside."""
        self.target_scaler_ = Scaler.fit(problem.Y, problem.weights)
        varying = self.target_scaler_.transform(problem.Y)[:, self.target_scaler_.varies]
        if not self._standardises_inputs:
            return replace(problem, Y=varying)
        self.input_scaler_ = Scaler.fit(problem.X, problem.weights)
        return replace(problem, X=self.input_scaler_.transform(problem.X), Y=varying)

    def _check_new_inputs(self, X: Any) -> Floats:
        # For a few rows, scikit-learn's checks take longer than the prediction.
        is_plain = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and len(X) > 0
        is_ready = self.__sklearn_is_fitted__() and not hasattr(self, "feature_names_in_")
        if is_plain and is_ready and X.shape[1] == self.n_features_in_ and np.isfinite(X).all():
            return X
        check_is_fitted(self)
        return validate_data(self, X, dtype=[np.float64, np.float32], reset=False)

    def _predict(self, X: Floats) -> Floats:
        predict = self.lowered().predict
        if len(X) <= _PREDICTION_BLOCK_ROWS:
            return predict(X)
        blocks = (X[rows] for rows in row_blocks(len(X), _PREDICTION_BLOCK_ROWS))
        with using_threads(self.n_jobs):
            return np.concatenate(list(parallel_map(predict, blocks)))
