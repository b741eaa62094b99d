"""Joint prediction intervals around any regressor."""

from dataclasses import replace
from typing import Any

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.params import check_choice, draw_seed
from mtreg.base.storable import storable
from mtreg.data.dataset import Dataset
from mtreg.data.folds import Fold, shuffled_folds
from mtreg.data.splits import random_part
from mtreg.model.calibrating import (
    calibrate_cv_plus,
    calibrate_split,
    default_method,
    without_models,
)
from mtreg.model.calibration import Calibration
from mtreg.model.cross_fitting import fit_clone, fit_folds, held_out_by_folds
from mtreg.model.fitted import FittedModel
from mtreg.model.held_out import HeldOut, scored_truth
from mtreg.model.meta_estimator import MetaEstimator, with_uncertainty
from mtreg.numerics.arrays import Floats
from mtreg.uncertainty.quantiles import check_coverage

_HELD_OUT_SHARE = 0.25
_MOST_HELD_OUT_ROWS = 20_000
_FEWEST_UNITS_TO_SHARE = 100  # fewer held-out rows or groups are all needed for calibration
_SCALE_FOLDS = 3

_Fitted = tuple[Any, FittedModel, Calibration]


@storable("joint-intervals-shell")
class JointIntervals(MetaEstimator):
    """Joint prediction intervals around any regressor, which cover all of a row's targets at once.

    Split conformal covers with probability at least `coverage`. CV+ uses every row and lands near
    it in practice, but theory promises only about 2 × coverage − 1. Both assume that new rows
    (or groups) are exchangeable with the training rows, and hold on average, not for each row.
    In calibration, a row of any positive weight counts once.

    Parameters
    ----------
    estimator : regressor
    method : "auto", "split" or "cv+"
        "auto" is CV+ up to 2,000 rows or 500 groups, and split conformal beyond.
    cv : None, int or splitter
        The folds of CV+, as in `evaluate`. Split conformal holds out the last of them, or by
        default a random quarter of the rows.
    adaptive : bool
        Let the width follow the row, where at least 200 held-out errors show that it should.
    n_jobs : int, optional
        The folds fitted at once.

    Attributes
    ----------
    estimator_
        The model behind `predict`, fitted on all rows but those that "split" holds out.
    method_
        "split" or "cv+".

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.JointIntervals(mtreg.make_model("br"), random_state=0).fit(X, Y)
    >>> lower, upper = model.predict_interval(X[:2], coverage=0.9)
    >>> model.method_, lower.shape
    ('cv+', (2, 3))
    """

    def __init__(
        self,
        estimator: Any,
        *,
        method: str = "auto",
        cv: Any = None,
        adaptive: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.cv = cv
        self.adaptive = adaptive
        self.random_state = random_state
        self.n_jobs = n_jobs

    def predict_interval(
        self,
        X: Any,
        *,
        coverage: Any = 0.9,
        joint: bool = True,
        known: Any = None,
        time: Any = None,
    ) -> tuple[Floats, Floats]:
        check_coverage(coverage)
        return super().predict_interval(X, coverage=coverage, joint=joint, known=known, time=time)

    def _fit(self, dataset: Dataset, rng: np.random.Generator) -> None:
        check_choice("method", self.method, ("auto", "split", "cv+"))
        check_choice("adaptive", self.adaptive, (True, False))
        self.method_ = default_method(dataset) if self.method == "auto" else self.method
        fit = self._fit_split if self.method_ == "split" else self._fit_cv_plus
        self.estimator_, fitted, calibration = fit(dataset, rng)
        if dataset.time is not None:  # later rows are not exchangeable with earlier ones
            calibration = replace(calibration, method="forward")
        self.fitted_ = replace(fitted, calibration=calibration)

    def _fit_cv_plus(self, dataset: Dataset, rng: np.random.Generator) -> _Fitted:
        folds = dataset.plan(self.cv, draw_seed(rng), allow_single=False).folds
        if len(folds) < 2:
            raise InputError("CV+ needs at least 2 folds. Give more, or use method='split'.")
        estimator = fit_clone(self.estimator, dataset)
        fits = list(fit_folds(self.estimator, dataset, folds, self.n_jobs))
        fitted = with_uncertainty(estimator, dataset, HeldOut.of(fits, dataset))
        truth = scored_truth(fitted, dataset, HeldOut.of(fits, dataset))
        calibration = calibrate_cv_plus(fitted, truth, fits, adaptive=self.adaptive, rng=rng)
        return estimator, fitted, calibration

    def _fit_split(self, dataset: Dataset, rng: np.random.Generator) -> _Fitted:
        fold = self._hold_out(dataset, rng)
        if not dataset.measured_in(fold.train).all():
            raise InputError(
                f"Too few rows (n_samples={dataset.n_rows}) to set some aside and still learn "
                "every target. Give more rows, or use method='cv+'."
            )
        (fit,) = fit_folds(self.estimator, dataset, [fold], self.n_jobs)
        is_scarce = len(np.unique(dataset.units_of(fold.test))) < _FEWEST_UNITS_TO_SHARE
        errors = None
        if is_scarce and len(dataset.targets) > 1:
            errors = self._training_errors(dataset, fold, rng)
        fitted = with_uncertainty(fit.model, dataset, HeldOut.of([fit], dataset))
        truth = scored_truth(fitted, dataset, HeldOut.of([fit], dataset))
        calibration = calibrate_split(
            fitted, truth, fit, adaptive=self.adaptive, rng=rng, training_errors=errors
        )
        return fit.model, fitted, without_models(calibration)

    def _hold_out(self, dataset: Dataset, rng: np.random.Generator) -> Fold:
        if self.cv is not None or dataset.time is not None:
            return dataset.plan(self.cv, draw_seed(rng)).folds[-1]
        share = min(_HELD_OUT_SHARE, _MOST_HELD_OUT_ROWS / dataset.n_rows)
        is_test = random_part(dataset.units_of(np.arange(dataset.n_rows)), share, rng)
        return Fold(np.flatnonzero(~is_test), np.flatnonzero(is_test))

    def _training_errors(
        self, dataset: Dataset, fold: Fold, rng: np.random.Generator
    ) -> HeldOut | None:
        """Return held-out errors among the training rows, which give each target its scale."""
        inner = shuffled_folds(dataset.units_of(fold.train), _SCALE_FOLDS, rng)
        folds = [Fold(fold.train[train], fold.train[test]) for train, test in inner]
        return held_out_by_folds(self.estimator, dataset, folds, self.n_jobs) if folds else None
