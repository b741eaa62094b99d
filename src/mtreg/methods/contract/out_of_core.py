"""The contract of the methods that can learn from a table that is not in memory."""

from abc import ABC
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from mtreg.base.errors import InputError
from mtreg.io.large.dask_tables import is_dask, predict_lazily, sample_dask
from mtreg.io.large.other_rows import OutOfCoreRows
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.contract.problem import Problem
from mtreg.numerics.arrays import Floats, Ints


class OutOfCoreRegressor(MultiTargetRegressor, ABC):
    """A method whose `_fit` may get only a sample of a table, and then reads `_other_rows` too."""

    cv: Any
    _other_rows: OutOfCoreRows | None = None  # set only while `fit_sample` runs

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from X and y, which may hold NaN where a target was not measured.

        A Dask array or frame is never gathered whole: the workers send samples and sums of it.
        """
        if not is_dask(X):
            return super().fit(X, y, sample_weight, groups)
        self._check_params()
        self.fit_sample(*sample_dask(X, y, sample_weight, groups, self.random_state))
        return self

    def fit_sample(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, other_rows: OutOfCoreRows | None
    ) -> Floats:
        """Fit a table from its sample and its other rows, and return the sample's predictions.

        The predictions are held-out ones, as from `fit_and_hold_out`.
        """
        is_splitter = not isinstance(self.cv, Integral | None)
        # The one splitter that can be followed is the order of time, if the rows have times.
        if is_splitter and other_rows is not None and other_rows.sample.time is None:
            raise InputError(
                "A splitter cannot cut a table that is not in memory. "
                "Leave cv at None or give a count; groups are kept together either way."
            )
        self._other_rows = other_rows
        try:
            return self.fit_and_hold_out(X, y, sample_weight, groups)
        finally:
            del self._other_rows

    def predict(self, X: ArrayLike) -> Floats:
        """Predict as float64: (rows, targets), or (rows,). Dask input gives a lazy array."""
        if not is_dask(X):
            return super().predict(X)
        check_is_fitted(self)
        return predict_lazily(self, X, self.target_scaler_.mean.shape if self.y_ndim_ == 2 else ())

    def _merges_repeated_rows(self) -> bool:
        return self._other_rows is None  # `_other_rows` knows the sample's rows by position

    def _problem(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Problem, Ints]:
        problem, places = super()._problem(X, y, sample_weight, groups)
        if self._other_rows is not None:
            self._other_rows = self._other_rows.beside(np.flatnonzero(places >= 0))
        return problem, places
