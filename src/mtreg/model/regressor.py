"""`TableRegressor`, which fits any regressor to a table of mixed types."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from mtreg.base.storable import storable
from mtreg.base.threads import using_threads
from mtreg.data.dataset import Dataset
from mtreg.io.large.dask_tables import is_dask, sample_dask
from mtreg.methods.contract.out_of_core import OutOfCoreRegressor
from mtreg.model.cross_fitting import held_out_by_folds
from mtreg.model.estimator import TableModel
from mtreg.model.field import FieldModel
from mtreg.model.fit import fit_points, with_domain
from mtreg.model.held_out import sample_errors
from mtreg.model.method_fit import can_hold_out
from mtreg.model.time_steps import describe_history
from mtreg.model.training import TableOptions

TABLE_OPTIONS = tuple(option.name for option in fields(TableOptions))


@storable("table-regressor")
class TableRegressor(TableModel):
    """Any regressor, on tables with text, boolean and date columns and with empty cells.

    Frames are matched by column name at prediction. Rows of X and y pair by position. A cell of y
    may be past a detection limit, as in "<0.5".

    Parameters
    ----------
    regressor : estimator
        It is cloned, and gets finite numbers in the columns' own units. One that takes a single
        target, or no missing values in y, is fitted once per target on its measured rows.
    categories : list of names or positions, optional
        Columns whose numbers are codes, such as furnace 1, 2, 3.
    bounds : dict of {target: (low, high)}, optional
        Bounds that predictions stay within. None leaves a side open.
    transforms : dict of {target: "log", "sqrt", "logit" or "none"}, optional
        The scale on which a target is fitted. Predictions stay means, in its own units. For a
        target that is not named, `auto` chooses, and no other method does.
    total : (targets, value), optional
        Predictions and samples of these targets add up to the value.
    spectrum : list of names or positions, optional
        Inputs that are one curve, in order. Held-out error chooses how it is pretreated.
        By default, `auto` looks for one; `[]` says that there is none.
    levels : dict of {target: grades}, optional
        The grades of a target from the lowest to the highest, which are fitted as 1, 2, 3. A target
        of booleans, or of pass/fail, yes/no or true/false, needs no entry.
    numbers : list of names or positions, optional
        Columns that are real inputs, although they look like a row counter or an identifier.
    outliers : "auto", "keep" or "drop"
        Which far values are set aside as missing: only proven entry errors, none, or all.
    history : bool
        Whether a prediction may use the inputs of earlier rows. It needs `time=` in `fit`, which
        then finds each input's dead time and averaging.
    cv : int or splitter, optional
        Folds to run for `predict_distribution`. mtreg's own methods need none, as they hold rows
        out in their one fit.

    Attributes
    ----------
    regressor_
        The fitted regressor.
    feature_names_in_
        The columns of X, if it was a frame.
    target_names_
        The columns of y; y0, y1, ... if it had no names.
    target_means_
        The weighted training mean of each target.
    findings_
        What may mislead in the training table, as `fit` has warned of it.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> X = {"heat": [600, 700, 800, 600, 700, 800], "furnace": [*"AAABBB"]}
    >>> model = TableRegressor(LinearRegression()).fit(X, [60, 70, 80, 63, 73, 83])
    >>> model.predict({"heat": 750, "furnace": "B"}).round(6)
    array([78.])
    """

    regressor_: Any

    def __init__(
        self,
        regressor: Any,
        *,
        categories: Sequence[str | int] | None = None,
        bounds: Mapping[Any, tuple[float | None, float | None]] | None = None,
        transforms: Mapping[Any, str] | None = None,
        total: tuple[Sequence[str | int], float] | None = None,
        spectrum: Sequence[str | int] | None = None,
        levels: Mapping[Any, Sequence[Any]] | None = None,
        numbers: Sequence[str | int] | None = None,
        outliers: str = "auto",
        history: bool = False,
        cv: Any = None,
    ) -> None:
        self.regressor = regressor
        self.categories = categories
        self.bounds = bounds
        self.transforms = transforms
        self.total = total
        self.spectrum = spectrum
        self.levels = levels
        self.numbers = numbers
        self.outliers = outliers
        self.history = history
        self.cv = cv

    def fit_dataset(self, dataset: Dataset, *, points_only: bool = False) -> Self:
        """Fit the point predictions, and keep the held-out rows that give the uncertainty."""
        options = TableOptions(**{name: getattr(self, name) for name in TABLE_OPTIONS})
        dataset = self.typed(dataset)
        model, regressor, held_out = fit_points(
            self.regressor, dataset, options, points_only=points_only
        )
        sample = None
        if not points_only:
            model = with_domain(model, dataset)
            # If a method's own `cv` gave no held-out predictions, folds are run with that `cv`.
            cv = self.cv
            if cv is None and not len(held_out.rows) and can_hold_out(regressor):
                cv = getattr(self.regressor, "cv", None)
            if cv is not None:
                held_out = held_out_by_folds(self, dataset, dataset.plan(cv, seed=0).folds)
            sample = sample_errors(
                model, dataset, held_out, regressor=regressor, has_tuned=cv is None
            )
        self._forget_fit()
        self.regressor_, self._points_, self._error_sample_ = regressor, model, sample
        return self

    def typed(self, dataset: Dataset) -> Dataset:
        return dataset.typed(self.categories, self.numbers)

    def describe(self) -> str | None:
        """Return the fitted method as text in the table's terms, or None if it has no text."""
        labels, pretreatment, parts = self.encoding_.labels, self.points.pretreatment, []
        if self.history:
            parts.append(describe_history(self.points))
        if self.points.history is not None:
            labels = labels + self.points.history.labels
        if pretreatment is not None:
            labels = pretreatment.labels(labels)
            parts.append(f"The spectrum is taken {pretreatment}.")
        if isinstance(self.points, FieldModel):
            parts.append(self.points.describe())
        elif hasattr(self.regressor_, "describe"):
            parts.append(self.regressor_.describe(labels, self.points.targets.fitted_names))
        return "\n\n".join(filter(None, parts)) or None

    def __sklearn_tags__(self) -> Tags:
        tags = self._tags_like(self.regressor)
        tags.input_tags.allow_nan = True
        return tags

    def _dataset(self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any) -> Dataset:
        """Return the dataset: only a sample of a Dask table, if the method can stream the rest."""
        if time is not None or not (is_dask(X) and isinstance(self.regressor, OutOfCoreRegressor)):
            return Dataset.of(X, y, sample_weight, groups, time, levels=self.levels)
        *sample, other_rows = sample_dask(X, y, sample_weight, groups, self.regressor.random_state)
        dataset = Dataset.of(*sample, levels=self.levels)
        return replace(dataset, ids=np.full(dataset.n_rows, -1), other_rows=other_rows)

    def _threads(self) -> AbstractContextManager[None]:
        n_jobs = getattr(getattr(self, "regressor_", None), "n_jobs", None)
        return nullcontext() if n_jobs is None else using_threads(n_jobs)
