"""What `mtreg fit` does: fit a model, and run folds once for its scores and its importance."""

from collections.abc import Sequence
from dataclasses import replace
from time import process_time, thread_time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mtreg.base.errors import InputError
from mtreg.base.findings import Finding, warn_of
from mtreg.base.params import draw_seed
from mtreg.base.text import number
from mtreg.base.threads import using_threads
from mtreg.data.dataset import Dataset
from mtreg.data.folds import Fold
from mtreg.data.levels import declared_levels
from mtreg.evaluation.held_out import model_label, summarise
from mtreg.evaluation.permutation import Shuffler
from mtreg.evaluation.results import Evaluation
from mtreg.model.calibrating import (
    calibrate_cv_plus,
    calibrate_split,
    check_enough_rows,
    default_method,
    without_models,
)
from mtreg.model.calibration import Calibration
from mtreg.model.cross_fitting import FoldFit, fit_clone, fit_folds
from mtreg.model.held_out import HeldOut, scored_truth
from mtreg.model.meta_estimator import with_uncertainty
from mtreg.model.regressor import TableRegressor
from mtreg.model.time_steps import history_hint
from mtreg.numerics.arrays import measured_mean

_FEWEST_ROWS_TO_SPLIT = 400
_RESULTS_FOR_HISTORY, _MOST_DEFAULT_FOLDS = 40, 10
_NOTABLY_LOWER = 0.9
_MOST_TARGETS_SHOWN = 8


def fit_and_evaluate(
    model: TableRegressor,
    X: Any,
    Y: Any,
    *,
    cv: Any = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    coverage: float | None = None,
    with_importance: bool = True,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> tuple[TableRegressor, Evaluation | None]:
    """Do what `mtreg fit` does: return a fitted clone of the model, and its evaluation.

    The clone is the model that `model.fit` gives. The folds, which are those of `evaluate`, add
    its scores and the importance of its inputs. With `coverage`, they also give its intervals a
    guarantee. `cv=0` skips the folds, and gives no evaluation.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model, evaluation = mtreg.fit_and_evaluate(mtreg.make_model("br"), X, Y, coverage=0.9)
    >>> model.coverage_, evaluation.scheme
    (0.9, '10 shuffled folds')
    """
    fitted, evaluation = fit_and_evaluate_dataset(
        model,
        Dataset.of(X, Y, sample_weight, groups, time, levels=declared_levels(model)),
        cv=cv,
        coverage=coverage,
        with_importance=with_importance,
        seed=draw_seed(random_state),
        n_jobs=n_jobs,
    )
    warn_of(fitted.findings_ if evaluation is None else evaluation.findings)
    return fitted, evaluation


def fit_and_evaluate_dataset(
    model: TableRegressor,
    dataset: Dataset,
    *,
    cv: Any,
    coverage: float | None,
    with_importance: bool,
    seed: int,
    n_jobs: int | None,
) -> tuple[TableRegressor, Evaluation | None]:
    """Do what `fit_and_evaluate` does for a dataset that is already read, without warning."""
    dataset = model.typed(dataset)
    if cv == 0:
        if coverage is not None:
            raise InputError("A guarantee needs folds. Leave out either cv=0 or the coverage.")
        return fit_clone(model, dataset), None

    if cv is None and model.history:
        cv = _folds_for_history(dataset)
    plan = dataset.plan(cv, seed)
    calibrating = [] if coverage is None else _calibrating_folds(dataset, plan.folds)
    if coverage is not None:
        check_enough_rows(dataset, calibrating, coverage)
    fitted = fit_clone(model, dataset)

    shuffler = Shuffler(dataset, sum(len(fold.test) for fold in plan.folds), seed)
    fits: list[FoldFit] = []
    started, shuffling_seconds = process_time(), 0.0
    with using_threads(n_jobs):  # cores are best shared by running whole folds in parallel
        for fit in fit_folds(model, dataset, plan.folds, n_jobs or -1):
            if with_importance:
                shuffling_seconds -= thread_time()
                shuffler.add(fit)
                shuffling_seconds += thread_time()
            is_needed = any(fit.test is fold.test for fold in calibrating)
            fits.append(fit if is_needed else fit.without_model())
    cpu_seconds = process_time() - started - shuffling_seconds

    held_out = HeldOut.of(fits, dataset)
    truth = scored_truth(fitted.points, dataset, held_out)
    evaluation = summarise(model_label(model), dataset, plan, fits, cpu_seconds, fitted.findings_)
    hints = [] if model.history else history_hint(dataset)
    evaluation = replace(
        evaluation,
        importance=shuffler.result() if with_importance else None,
        findings=evaluation.findings + hints + _errors_without_outliers(fitted, evaluation, truth),
    )

    whole = fitted.fitted_
    if not whole.has_errors:  # the regressor holds no rows out for itself
        whole = with_uncertainty(fitted, dataset, held_out)
        fitted = fitted.with_fitted(whole)
    if coverage is not None:
        kept = [fit for fit in fits if fit.model is not None]
        calibration = _calibrate(fitted, truth, kept, np.random.default_rng(seed))
        # This raises at once any error that prediction would raise.
        calibration.scores(coverage, joint=True)
        calibration = replace(calibration, coverage=coverage)
        fitted = fitted.with_fitted(replace(whole, calibration=calibration))
    return fitted, evaluation


def _folds_for_history(dataset: Dataset) -> int | None:
    """Return fewer folds than usual, if the first would have too few results to find the lags."""
    n_results = int((~np.isnan(dataset.Y)).sum(axis=0).max())
    count = max(n_results // _RESULTS_FOR_HISTORY - 1, 2)
    return count if count < _MOST_DEFAULT_FOLDS else None


def _errors_without_outliers(
    model: TableRegressor, evaluation: Evaluation, sound: Dataset
) -> list[Finding]:
    """Return a finding with the RMSE without the outliers set aside, if it is notably lower."""
    if not any(cells.is_set_aside for cells in model.points.outliers):
        return []
    errors = np.where(np.isnan(sound.Y), np.nan, evaluation.residuals)
    rmse = np.sqrt(measured_mean(errors**2, sound.row_weights))
    lower = np.flatnonzero(rmse < _NOTABLY_LOWER * evaluation.scores.rmse)[:_MOST_TARGETS_SHOWN]
    if not len(lower):
        return []
    figures = ", ".join(f"{number(rmse[at])} for {sound.targets[at]!r}" for at in lower)
    message = f"The errors count the cells that were set aside. Without them the RMSE is {figures}."
    return [Finding("scored outliers", message)]


def _calibrating_folds(dataset: Dataset, folds: Sequence[Fold]) -> Sequence[Fold]:
    """Return the folds to calibrate on: only the last, if it has enough rows.

    One fold keeps the model file small and prediction quick.
    """
    is_plenty = default_method(dataset) == "split" and len(folds[-1].test) >= _FEWEST_ROWS_TO_SPLIT
    return folds[-1:] if is_plenty else folds


def _calibrate(
    fitted: TableRegressor, dataset: Dataset, fits: list[FoldFit], rng: np.random.Generator
) -> Calibration:
    if dataset.time is not None:
        # Models of the distant past must not centre the prediction intervals, and they would give
        # no guarantee anyway.
        fits = [fit._replace(model=fitted) for fit in fits]
    if len(fits) == 1:
        calibration = calibrate_split(fitted.fitted_, dataset, fits[0], adaptive=True, rng=rng)
    else:
        calibration = calibrate_cv_plus(fitted.fitted_, dataset, fits, adaptive=True, rng=rng)
    if dataset.time is None:
        return calibration
    return replace(without_models(calibration), method="forward")
