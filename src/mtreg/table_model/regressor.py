"""A regressor that takes a table as it comes."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags

from mtreg.base.storable import storable
from mtreg.core.estimator import MultiTargetRegressor
from mtreg.core.threads import using_threads
from mtreg.io.large.dask_tables import is_dask, sample_dask
from mtreg.io.large.remainder import Remainder, sums_remainder
from mtreg.learners.any_regressor import fit_any_regressor
from mtreg.learners.lowering import lower
from mtreg.numerics.arrays import Floats
from mtreg.table_model.cross_fitting import HeldOut, held_out_by_folds
from mtreg.table_model.estimator import TableModel
from mtreg.table_model.fit_errors import own_posteriors, with_errors
from mtreg.table_model.point_model import wants_points_only
from mtreg.table_model.training import TrainingData


@storable("table-regressor")
class TableRegressor(TableModel):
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
    cv : int or splitter, optional
        Folds to run for `predict_distribution`. mtreg's own methods need none, as they hold rows
        out in their one fit.

    Attributes
    ----------
    regressor_ : the fitted regressor
    feature_names_in_ : the columns of X, if it was a frame
    target_names_ : the columns of y; y0, y1, ... if it had no names
    target_means_ : the weighted training mean of each target
    """

    regressor_: Any

    def __init__(
        self,
        regressor: Any,
        *,
        categories: Sequence[str | int] | None = None,
        bounds: Mapping[Any, tuple[float | None, float | None]] | None = None,
        cv: Any = None,
    ) -> None:
        self.regressor = regressor
        self.categories = categories
        self.bounds = bounds
        self.cv = cv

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
        data = self._begin_fit(X, y, sample_weight, groups)
        if self.cv is not None or wants_points_only() or not _holds_out(self.regressor):
            return self._end_fit(data, fit_any_regressor(self.regressor, *data.arguments), None)
        regressor = clone(self.regressor)
        return self._end_fit(data, regressor, regressor.fit_and_hold_out(*data.arguments))

    def describe(self) -> str | None:
        """The fitted method in the table's own names and units, or None if it has no such form."""
        labels = self.encoding_.labels
        if not hasattr(self.regressor_, "describe"):
            return None
        return self.regressor_.describe(labels, self.target_names_)

    def __sklearn_tags__(self) -> Tags:
        tags = self._tags_like(self.regressor)
        tags.input_tags.allow_nan = True
        return tags

    def _fit_sample(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, remainder: Remainder | None
    ) -> Self:
        """Fit a table that is kept elsewhere. Its sample alone settles the encoding."""
        data = self._begin_fit(X, y, sample_weight, groups)
        if remainder is not None:
            remainder = remainder.encoded_by(data.encoding.transform)
        regressor = clone(self.regressor)
        return self._end_fit(
            data, regressor, regressor._hold_out_sample(*data.arguments, remainder)
        )

    def _begin_fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> TrainingData:
        self._forget_fit()
        return TrainingData.of(
            X, y, sample_weight, groups, categories=self.categories, bounds=self.bounds
        )

    def _end_fit(self, data: TrainingData, regressor: Any, predictions: Floats | None) -> Self:
        """`predictions` are the regressor's own, of rows that it held out."""
        fitted, sample = data.fitted_model(lower(regressor)), data.sample
        learn = partial(with_errors, fitted, sample, posteriors=own_posteriors(regressor))
        if predictions is not None:
            rows = np.flatnonzero(~np.isnan(predictions).all(axis=1))
            held_out = HeldOut(rows, data.targets.constrain(predictions[rows]))
            fitted = learn(held_out.counted_in(sample), has_tuned=True)
        elif self.cv is not None and not wants_points_only():
            fitted = learn(held_out_by_folds(self, sample, sample.plan(self.cv, seed=0).folds))
        self.regressor_, self.fitted_ = regressor, fitted
        return self

    def _threads(self) -> AbstractContextManager[None]:
        n_jobs = getattr(getattr(self, "regressor_", None), "n_jobs", None)
        return nullcontext() if n_jobs is None else using_threads(n_jobs)


def _holds_out(regressor: Any) -> bool:
    """A user's subclass with a `fit` of its own must be fitted by that."""
    is_method = isinstance(regressor, MultiTargetRegressor)
    return is_method and type(regressor).fit.__module__.startswith("mtreg.")
