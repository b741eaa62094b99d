"""One run of the folds for the errors, the intervals, the known targets and the importance."""

from collections.abc import Sequence
from dataclasses import replace
from time import process_time, thread_time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mtreg.base.errors import InputError, collecting_warnings, ignoring_warnings, warn
from mtreg.base.params import draw_seed
from mtreg.base.text import number
from mtreg.base.threads import using_threads
from mtreg.data.dataset import Dataset
from mtreg.data.folds import Fold
from mtreg.evaluation.held_out import model_label, summarise
from mtreg.evaluation.permutation import Shuffler
from mtreg.evaluation.results import Evaluation
from mtreg.features.outliers import without_wild_cells
from mtreg.io.large.remainder import Remainder
from mtreg.model.calibrating import (
    calibrate_cv_plus,
    calibrate_split,
    check_enough_rows,
    default_method,
    without_models,
)
from mtreg.model.calibration import Calibration
from mtreg.model.cross_fitting import FoldFit, HeldOut, fit_folds, fit_rows
from mtreg.model.fit_errors import own_posteriors, with_censored_drawn, with_errors
from mtreg.model.point_model import points_only
from mtreg.model.regressor import TableRegressor
from mtreg.numerics.arrays import measured_mean

_FEWEST_ROWS_TO_SPLIT = 400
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
    remainder: Remainder | None = None,
) -> tuple[TableRegressor, Evaluation | None]:
    """Fit a clone on all rows, and learn from its folds all that they can tell.

    With `coverage` the model holds the fold models that its guarantee needs: all of them for CV+,
    one for split conformal, none in time order. `cv=0` skips the folds, and gives no evaluation.
    With a `remainder`, X and Y are its sample: every fit also sums it, and the sample is scored.
    """
    dataset = replace(Dataset.of(X, Y, sample_weight, groups, time), remainder=remainder)
    if cv == 0:
        if coverage is not None:
            raise InputError("Intervals need held-out errors. Drop --folds 0, or --coverage.")
        return fit_rows(model, dataset), None

    seed = draw_seed(random_state)
    plan = dataset.plan(cv, seed)
    calibrating = [] if coverage is None else _calibrating_folds(dataset, plan.folds)
    if coverage is not None:
        check_enough_rows(dataset, calibrating, coverage)
    with collecting_warnings() as messages, points_only():
        fitted = fit_rows(model, dataset)

    shuffler = Shuffler(dataset, sum(len(fold.test) for fold in plan.folds), seed)
    fits: list[FoldFit] = []
    started, shuffling_seconds = process_time(), 0.0
    with ignoring_warnings(), using_threads(n_jobs):  # whole folds share cores best
        for fit in fit_folds(model, dataset, plan.folds, n_jobs or -1):
            if with_importance:
                shuffling_seconds -= thread_time()
                shuffler.add(fit)
                shuffling_seconds += thread_time()
            is_needed = any(fit.test is fold.test for fold in calibrating)
            fits.append(fit if is_needed else fit.without_model())
    cpu_seconds = process_time() - started - shuffling_seconds

    wild_cells = fitted.fitted_.wild_cells
    label = model_label(model)
    evaluation = summarise(label, dataset, plan, fits, cpu_seconds, messages, wild_cells)
    dataset = with_censored_drawn(dataset, fitted.fitted_.targets, evaluation.predictions)
    if wild_cells:
        dataset = replace(dataset, Y=without_wild_cells(dataset.Y, wild_cells))
        evaluation.warnings.extend(_errors_of_sound_cells(evaluation, dataset))
    if with_importance:
        evaluation = replace(evaluation, importance=shuffler.result())
    rng = np.random.default_rng(seed)
    fitted.fitted_ = with_errors(
        fitted.fitted_,
        dataset,
        HeldOut.of(fits, dataset),
        posteriors=own_posteriors(fitted.regressor_, fitted.fitted_),
    )
    if coverage is not None:
        calibration = _calibrate(fitted, dataset, [f for f in fits if f.model is not None], rng)
        calibration.scores(coverage, joint=True)  # refuses now what prediction would refuse
        calibration = replace(calibration, coverage=coverage)
        fitted.fitted_ = replace(fitted.fitted_, calibration=calibration)
    warn(*evaluation.warnings)
    return fitted, evaluation


def _errors_of_sound_cells(evaluation: Evaluation, sound: Dataset) -> list[str]:
    """The scores count wild cells, so that all methods are scored alike."""
    errors = np.where(np.isnan(sound.Y), np.nan, evaluation.truth - evaluation.predictions)
    rmse = np.sqrt(measured_mean(errors**2, sound.weights_of(np.arange(sound.n_rows))))
    lower = np.flatnonzero(rmse < _NOTABLY_LOWER * evaluation.scores.rmse)[:_MOST_TARGETS_SHOWN]
    figures = ", ".join(f"{number(rmse[at])} for {sound.targets[at]!r}" for at in lower)
    return [f"The errors count the wild cells. Without them the RMSE is {figures}."] * bool(figures)


def _calibrating_folds(dataset: Dataset, folds: Sequence[Fold]) -> Sequence[Fold]:
    """The last fold alone where that is plenty, which keeps the file small and prediction quick."""
    is_plenty = default_method(dataset) == "split" and len(folds[-1].test) >= _FEWEST_ROWS_TO_SPLIT
    return folds[-1:] if is_plenty else folds


def _calibrate(
    fitted: TableRegressor, dataset: Dataset, fits: list[FoldFit], rng: np.random.Generator
) -> Calibration:
    if dataset.time is not None:
        # Models of the distant past must not place the box, and no guarantee would come of it.
        fits = [fit._replace(model=fitted) for fit in fits]
    if len(fits) == 1:
        calibration = calibrate_split(fitted.fitted_, dataset, fits[0], adaptive=True, rng=rng)
    else:
        calibration = calibrate_cv_plus(fitted.fitted_, dataset, fits, adaptive=True, rng=rng)
    if dataset.time is None:
        return calibration
    return replace(without_models(calibration), method="forward")
