"""What the estimators that add something to any regressor have in common."""

from typing import Any

import numpy as np
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from mtreg.core.estimator import GapAwareRegressor
from mtreg.io import frames
from mtreg.learners.any_regressor import check_regressor
from mtreg.numerics.arrays import Floats
from mtreg.table_model.cross_fitting import Sample, predict_matrix, shaped


class Wrapper(GapAwareRegressor):
    """Predicts as `estimator_` does, and shows that model's columns and bounds as its own."""

    estimator: Any
    estimator_: Any
    bounds_: Floats | None

    def predict(self, X: Any) -> Floats:
        """Predictions as float64: (rows, targets), or (rows,) if y was one-dimensional."""
        return shaped(self._predict_matrix(X), self.y_ndim_)

    def predict_table(self, X: Any, **options: Any) -> Any:
        """`predict` under the targets' names: pandas with X's index for pandas, else polars."""
        return frames.table_like(X, self.predict(X, **options), self.target_names_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets, on the measured cells, as the wrapped model has it."""
        check_is_fitted(self)
        if isinstance(self.estimator_, GapAwareRegressor):
            return self.estimator_.score(X, y, sample_weight)
        return super().score(X, y, sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            inner = get_tags(self.estimator)
            tags.input_tags.allow_nan = inner.input_tags.allow_nan
            tags.non_deterministic = inner.non_deterministic
            tags.regressor_tags.poor_score = getattr(inner.regressor_tags, "poor_score", False)
        return tags

    def _begin_fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Sample:
        check_regressor(self.estimator)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        return Sample.of(X, y, sample_weight, groups)

    def _end_fit(self, fitted: Any, sample: Sample) -> None:
        self.target_names_ = sample.targets
        self.has_target_names_ = sample.has_target_names
        self.y_ndim_ = sample.y_ndim
        self.n_features_in_ = sample.X.shape[1]
        if frames.is_frame(sample.X):
            self.feature_names_in_ = np.array(frames.input_names(sample.X), dtype=object)
        self.bounds_ = getattr(fitted, "bounds_", None)
        self.estimator_ = fitted

    def _predict_matrix(self, X: Any) -> Floats:
        check_is_fitted(self)
        return predict_matrix(self.estimator_, X)
