"""One run of the folds for the errors, the intervals, the known targets and the importance."""

from collections.abc import Sequence
from dataclasses import replace
from time import process_time, thread_time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mtreg.base.errors import InputError, collecting_warnings, ignoring_warnings, warn
from mtreg.base.text import number
from mtreg.core.folds import Fold
from mtreg.core.params import draw_seed
from mtreg.core.results import Evaluation
from mtreg.core.threads import using_threads
from mtreg.evaluation.held_out import model_label, summarise
from mtreg.evaluation.permutation import Shuffler
from mtreg.io.large.remainder import Remainder
from mtreg.numerics.arrays import measured_mean
from mtreg.preprocessing.wild_cells import without_wild_cells
from mtreg.table_model.calibrating import (
    calibrate_cv_plus,
    calibrate_split,
    check_enough_rows,
    default_method,
    without_models,
)
from mtreg.table_model.calibration import Calibration
from mtreg.table_model.cross_fitting import (
    FoldFit,
    HeldOut,
    Sample,
    fit_folds,
    fit_rows,
)
from mtreg.table_model.fit_errors import own_posteriors, with_censored_drawn, with_errors
from mtreg.table_model.point_model import points_only
from mtreg.table_model.regressor import TableRegressor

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
    sample = replace(Sample.of(X, Y, sample_weight, groups, time), remainder=remainder)
    if cv == 0:
        if coverage is not None:
            raise InputError("Intervals need held-out errors. Drop --folds 0, or --coverage.")
        return fit_rows(model, sample), None

    seed = draw_seed(random_state)
    plan = sample.plan(cv, seed)
    calibrating = [] if coverage is None else _calibrating_folds(sample, plan.folds)
    if coverage is not None:
        check_enough_rows(sample, calibrating, coverage)
    with collecting_warnings() as messages, points_only():
        fitted = fit_rows(model, sample)

    shuffler = Shuffler(sample, sum(len(fold.test) for fold in plan.folds), seed)
    fits: list[FoldFit] = []
    started, shuffling_seconds = process_time(), 0.0
    with ignoring_warnings(), using_threads(n_jobs):  # whole folds share cores best
        for fit in fit_folds(model, sample, plan.folds, n_jobs or -1):
            if with_importance:
                shuffling_seconds -= thread_time()
                shuffler.add(fit)
                shuffling_seconds += thread_time()
            is_needed = any(fit.test is fold.test for fold in calibrating)
            fits.append(fit if is_needed else fit.without_model())
    cpu_seconds = process_time() - started - shuffling_seconds

    wild_cells = fitted.fitted_.wild_cells
    label = model_label(model)
    evaluation = summarise(label, sample, plan, fits, cpu_seconds, messages, wild_cells)
    sample = with_censored_drawn(sample, fitted.fitted_.targets, evaluation.predictions)
    if wild_cells:
        sample = replace(sample, Y=without_wild_cells(sample.Y, wild_cells))
        evaluation.warnings.extend(_errors_of_sound_cells(evaluation, sample))
    if with_importance:
        evaluation = replace(evaluation, importance=shuffler.result())
    rng = np.random.default_rng(seed)
    fitted.fitted_ = with_errors(
        fitted.fitted_,
        sample,
        HeldOut.of(fits, sample),
        posteriors=own_posteriors(fitted.regressor_, fitted.fitted_),
    )
    if coverage is not None:
        calibration = _calibrate(fitted, sample, [f for f in fits if f.model is not None], rng)
        calibration.scores(coverage, joint=True)  # refuses now what prediction would refuse
        calibration = replace(calibration, coverage=coverage)
        fitted.fitted_ = replace(fitted.fitted_, calibration=calibration)
    warn(*evaluation.warnings)
    return fitted, evaluation


def _errors_of_sound_cells(evaluation: Evaluation, sound: Sample) -> list[str]:
    """The scores count wild cells, so that all methods are scored alike."""
    errors = np.where(np.isnan(sound.Y), np.nan, evaluation.truth - evaluation.predictions)
    rmse = np.sqrt(measured_mean(errors**2, sound.weights_of(np.arange(sound.n_rows))))
    lower = np.flatnonzero(rmse < _NOTABLY_LOWER * evaluation.scores.rmse)[:_MOST_TARGETS_SHOWN]
    figures = ", ".join(f"{number(rmse[at])} for {sound.targets[at]!r}" for at in lower)
    return [f"The errors count the wild cells. Without them the RMSE is {figures}."] * bool(figures)


def _calibrating_folds(sample: Sample, folds: Sequence[Fold]) -> Sequence[Fold]:
    """The last fold alone where that is plenty, which keeps the file small and prediction quick."""
    is_plenty = default_method(sample) == "split" and len(folds[-1].test) >= _FEWEST_ROWS_TO_SPLIT
    return folds[-1:] if is_plenty else folds


def _calibrate(
    fitted: TableRegressor, sample: Sample, fits: list[FoldFit], rng: np.random.Generator
) -> Calibration:
    if sample.time is not None:
        # Models of the distant past must not place the box, and no guarantee would come of it.
        fits = [fit._replace(model=fitted) for fit in fits]
    if len(fits) == 1:
        calibration = calibrate_split(fitted.fitted_, sample, fits[0], adaptive=True, rng=rng)
    else:
        calibration = calibrate_cv_plus(fitted.fitted_, sample, fits, adaptive=True, rng=rng)
    if sample.time is None:
        return calibration
    return replace(without_models(calibration), method="forward")
