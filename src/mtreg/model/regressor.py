"""A regressor that takes a table as it comes."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags

from mtreg.base.errors import InputError, warn
from mtreg.base.storable import storable
from mtreg.base.threads import using_threads
from mtreg.data.dataset import Dataset
from mtreg.features.encoding import Encoding
from mtreg.features.outliers import warn_of_wild_cells
from mtreg.io.large.dask_tables import is_dask, sample_dask
from mtreg.io.large.remainder import Remainder, sums_remainder
from mtreg.methods.auto.regressor import AutoRegressor
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.learners.any_regressor import fit_any_regressor
from mtreg.model.cross_fitting import HeldOut, held_out_by_folds
from mtreg.model.estimator import TableModel
from mtreg.model.fit_errors import own_posteriors, with_censored_drawn, with_errors
from mtreg.model.fit_steps import fit_table
from mtreg.model.fitted import FittedModel
from mtreg.model.point_model import wants_points_only
from mtreg.model.scaled_fit import Learned, ScaledFit
from mtreg.model.training import TrainingData
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Composition, Predictor

TABLE_OPTIONS = ("categories", "spectrum", "bounds", "transforms", "total")


@storable("table-regressor")
class TableRegressor(TableModel):
    """Any regressor, on tables with text, boolean and date columns and with empty cells.

    Frames are matched by column name at prediction. Rows of X and y pair by position. A cell of y
    may be past a detection limit, as in "<0.5".

    Parameters
    ----------
    regressor : estimator
        It is cloned, and gets finite numbers in the columns' own units. One that takes a single
        target, or no gaps in y, is fitted once per target on that target's measured rows.
    categories : list of names or positions, optional
        Columns whose numbers are codes, such as furnace 1, 2, 3.
    bounds : dict of {target: (low, high)}, optional
        Limits that predictions stay within. None leaves a side open.
    transforms : dict of {target: "log", "sqrt", "logit" or "none"}, optional
        The scale on which a target is fitted. Predictions stay means, in its own units. For a
        target that is not named, `auto` chooses, and no other method does.
    total : (targets, value), optional
        Predictions and samples of these targets add up to the value.
    spectrum : list of names or positions, optional
        Inputs that are one curve, in order. Held-out error chooses how it is pretreated.
        Left unsaid, `auto` looks for one; `[]` says that there is none.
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
        cv: Any = None,
    ) -> None:
        self.regressor = regressor
        self.categories = categories
        self.bounds = bounds
        self.transforms = transforms
        self.total = total
        self.spectrum = spectrum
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
            return self._fit_sample(
                *sample_dask(X, y, sample_weight, groups, seed), knows_rows=False
            )
        data = self._begin_fit(X, y, sample_weight, groups)
        is_auto = isinstance(self.regressor, AutoRegressor)
        # What the predictions rest on must not depend on whether a distribution is wanted.
        holds_out = _holds_out(self.regressor) and (
            is_auto or data.uses_held_out or (self.cv is None and not wants_points_only())
        )

        def learn(data: TrainingData, T: Floats) -> Learned:
            if holds_out:
                regressor = clone(self.regressor)
                held_out = regressor.fit_and_hold_out(*data.arguments(T))
            else:
                regressor, held_out = fit_any_regressor(self.regressor, *data.arguments(T)), None
            return Learned.of(regressor, held_out, T)

        return self._end_fit(fit_table(data, learn, is_auto=is_auto))

    def describe(self) -> str | None:
        """The fitted method in the table's own names and units, or None if it has no such form."""
        labels, pretreatment, parts = self.encoding_.labels, self.fitted_.pretreatment, []
        if pretreatment is not None:
            labels = pretreatment.labels(labels)
            parts.append(f"The spectrum is taken {pretreatment}.")
        if hasattr(self.regressor_, "describe"):
            parts.append(self.regressor_.describe(labels, self.fitted_.targets.fitted_names))
        return "\n\n".join(filter(None, parts)) or None

    def __sklearn_tags__(self) -> Tags:
        tags = self._tags_like(self.regressor)
        tags.input_tags.allow_nan = True
        return tags

    def _fit_sample(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        remainder: Remainder | None,
        *,
        knows_rows: bool = True,
    ) -> Self:
        """Fit a table that is kept elsewhere. Its sample alone settles the encoding.

        `knows_rows=False` names no wild cells, as their places in that table are not known.
        """
        data = self._begin_fit(X, y, sample_weight, groups)
        if remainder is not None and data.targets.is_transformed:
            raise InputError(
                "Transforms need the whole table in memory. Call .compute() on it, or transform "
                "that column yourself."
            )

        def learn(data: TrainingData, T: Floats) -> Learned:
            encode = partial(_prepared, data.encoding, data.input_steps)
            rest = None if remainder is None else remainder.encoded_by(encode)
            regressor = clone(self.regressor)
            return Learned.of(regressor, regressor._hold_out_sample(*data.arguments(T), rest), T)

        fit = fit_table(data, learn, is_auto=False)
        return self._end_fit(fit if knows_rows else replace(fit, data=replace(fit.data, wild=[])))

    def _begin_fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> TrainingData:
        self._forget_fit()
        options = {name: getattr(self, name) for name in TABLE_OPTIONS}
        return TrainingData.of(X, y, sample_weight, groups, **options)

    def _end_fit(self, fit: ScaledFit) -> Self:
        fitted, dataset = fit.data.fitted_model(fit.predictor), fit.data.dataset
        if not wants_points_only():  # the caller of folds names each cell once
            _name_cells(fitted, dataset)
            learn = partial(with_errors, fitted, posteriors=own_posteriors(fit.regressor, fitted))
            if self.cv is not None:
                folds = dataset.plan(self.cv, seed=0).folds
                fitted = learn(dataset, held_out_by_folds(self, dataset, folds))
            elif len(rows := np.flatnonzero(~np.isnan(fit.held_out).all(axis=1))):
                dataset = with_censored_drawn(dataset, fitted.targets, fit.held_out_means)
                held_out = HeldOut(rows, fitted.targets.constrain(fit.held_out_means[rows]))
                fitted = learn(dataset, held_out.counted_in(dataset), has_tuned=True)
        self.regressor_, self.fitted_ = fit.regressor, fitted
        return self

    def _threads(self) -> AbstractContextManager[None]:
        n_jobs = getattr(getattr(self, "regressor_", None), "n_jobs", None)
        return nullcontext() if n_jobs is None else using_threads(n_jobs)


def _name_cells(fitted: FittedModel, dataset: Dataset) -> None:
    warn_of_wild_cells(fitted.wild_cells)
    if dataset.censored is not None:
        for name, message in dataset.censored.unstated_limits(dataset.Y, dataset.targets).items():
            warn(message, kind="detection limit", columns=[name])


def _prepared(encoding: Encoding, steps: list[Predictor], X: Any) -> Floats:
    inputs = encoding.transform(X)
    return Composition(steps).predict(inputs) if steps else inputs


def _holds_out(regressor: Any) -> bool:
    """A user's subclass with a `fit` of its own must be fitted by that."""
    is_method = isinstance(regressor, MultiTargetRegressor)
    return is_method and type(regressor).fit.__module__.startswith("mtreg.")
