"""The contract that every method keeps, written once."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mtreg import metrics
from mtreg.core.params import draw_seed
from mtreg.core.preparation import prepare
from mtreg.core.problem import Problem
from mtreg.core.threads import parallel_map, using_threads
from mtreg.core.validation import as_group_labels, as_targets, as_weights, check_measured
from mtreg.numerics.arrays import Floats, row_blocks
from mtreg.predictors.primitives import Composition, Linear, Predictor, Readable, SideBySide
from mtreg.predictors.scaling import Scaler

_PREDICTION_BLOCK_ROWS = 8192


class GapAwareRegressor(RegressorMixin, BaseEstimator):
    """What methods and wrappers share: several targets, gaps in them, and groups in `fit`."""

    # Under metadata routing, groups reach `fit` without being asked for.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """R², averaged over the targets, on the measured cells."""
        return metrics.r2(y, self.predict(X), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _forget_fit(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)


class MultiTargetRegressor(GapAwareRegressor, ABC):
    """A method is `__init__`, `_check_params` and `_fit`; the rest is done here.

    `_fit` gets standardised targets, none of them constant, and returns a predictor of those.
    It may assume two rows and one target at least.
    """

    random_state: Any
    n_jobs: int | None

    # False hands `_fit` and its predictor the inputs as given: not copied, and maybe float32.
    _standardises_inputs: ClassVar[bool] = True

    def _check_params(self) -> None:
        """Raise `InputError` for a parameter that cannot be used."""

    def _merges_repeated_rows(self) -> bool:
        """False keeps the rows and their order, for a learner that may not take weights."""
        return True

    @abstractmethod
    def _fit(self, problem: Problem) -> Predictor: ...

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
        self._check_params()
        self._forget_fit()
        with using_threads(self.n_jobs):
            problem = self._prepare(X, y, sample_weight, groups)
            self.predictor_ = self._fit(problem) if problem.n_targets else None
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Predictions as float64: (rows, targets), or (rows,) if y was one-dimensional."""
        inputs, predict = self._check_new_inputs(X), self.lowered().predict
        if len(inputs) <= _PREDICTION_BLOCK_ROWS:
            predictions = predict(inputs)
        else:
            blocks = (inputs[rows] for rows in row_blocks(len(inputs), _PREDICTION_BLOCK_ROWS))
            with using_threads(self.n_jobs):
                predictions = np.concatenate(list(parallel_map(predict, blocks)))
        return predictions[:, 0] if self.y_ndim_ == 1 else predictions

    def lowered(self) -> Predictor:
        """The fitted model as primitives, from inputs to (rows, targets) in their own units."""
        model, targets = self.predictor_, self.target_scaler_
        if model is None:
            return Linear(np.zeros((self.n_features_in_, len(targets.mean))), targets.mean)
        if isinstance(model, Readable):
            model = model.lowered
        if not targets.varies.all():
            model = SideBySide([model], [np.flatnonzero(targets.varies)], len(targets.mean))
        first = [self.input_scaler_.forward] if self._standardises_inputs else []
        return Composition([*first, model, targets.backward])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def _prepare(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Problem:
        X = validate_data(self, X, dtype=[np.float64, np.float32])
        Y = as_targets(y, len(X))
        self.y_ndim_ = Y.ndim
        Y = Y.reshape(len(X), -1)
        weights = as_weights(sample_weight, len(X))
        check_measured(Y, weights, getattr(y, "columns", None))
        problem = prepare(
            X,
            Y,
            weights,
            None if groups is None else as_group_labels(groups, len(X)),
            cv=getattr(self, "cv", None),
            seed=draw_seed(self.random_state),
            merge=self._merges_repeated_rows(),
        )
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
