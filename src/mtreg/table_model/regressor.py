"""A regressor that takes a table as it comes."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags

from mtreg.base.storable import storable
from mtreg.core.threads import using_threads
from mtreg.io.large.dask_tables import is_dask, sample_dask
from mtreg.io.large.remainder import Remainder, sums_remainder
from mtreg.learners.any_regressor import fit_any_regressor, lower
from mtreg.table_model.estimator import TableModel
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
        data = self._begin_fit(X, y, sample_weight, groups)
        self.regressor_ = fit_any_regressor(self.regressor, *data.arguments)
        self.fitted_ = data.fitted_model(lower(self.regressor_))
        return self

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
        self.regressor_ = clone(self.regressor)._fit_sample(*data.arguments, remainder)
        self.fitted_ = data.fitted_model(lower(self.regressor_))
        return self

    def _begin_fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> TrainingData:
        self._forget_fit()
        return TrainingData.of(
            X, y, sample_weight, groups, categories=self.categories, bounds=self.bounds
        )

    def _threads(self) -> AbstractContextManager[None]:
        n_jobs = getattr(getattr(self, "regressor_", None), "n_jobs", None)
        return nullcontext() if n_jobs is None else using_threads(n_jobs)
