"""Kernel ridge with a learned metric, held out honestly at any number of rows."""

from typing import NamedTuple

import numpy as np

from mtreg.core.folds import Fold
from mtreg.core.problem import Fit, Problem
from mtreg.learners.basis import Basis
from mtreg.learners.kernel import fit_kernel
from mtreg.learners.metric import learned_metric
from mtreg.models.auto.budget import Budget, few_folds, mean_over_folds
from mtreg.numerics.arrays import Floats

_CROSS_FITS = 3
_METRIC_ROWS = 400
_PATCHES = 7
_PILOT_ROWS = 400
_SAMPLE_ROWS = 50_000
_MOST_SUMMED_ROWS = 200_000
_SUMMING_OPERATIONS = 1.5e11
_LEAST_LANDMARKS, _MOST_LANDMARKS = 800, 2000


class _Shape(NamedTuple):
    kernel: str
    stretch: float  # multiplies the metric, which was learned for the Matérn kernel


_SHAPES = (_Shape("matern", 1.0), _Shape("gaussian", 1.5), _Shape("gaussian", 4.0))
_MARGIN = 0.97  # the Gaussian kernel fails badly where it fails, so it must win clearly


def metric_kernel(problem: Problem, budget: Budget, *, rough: bool = False) -> Fit | None:
    """One relevance weight per input, shared by the targets. `rough` is `learned_metric`'s."""
    if budget.hold_out is None:
        return _cross_fitted(problem, budget.effort, rough)
    return _on_landmarks(problem, budget.hold_out, budget.effort, rough)


def _cross_fitted(problem: Problem, effort: float, rough: bool) -> Fit | None:
    """The mean of a few fits on all rows, each scored on rows that its metric has not seen.

    A metric learned on all rows would flatter leave-one-out, and so take too much of the blend.
    """
    folds = few_folds(problem, _CROSS_FITS)
    if not folds:
        return None
    rows = round(_METRIC_ROWS * effort**0.5)
    metrics = [
        learned_metric(problem.rows(fold.train).branch(number), rows=rows, rough=rough)
        for number, fold in enumerate(folds)
    ]
    shape = _best_shape(problem, metrics[0])
    fits = [fit_kernel(problem, shape.kernel, shape.stretch * metric) for metric in metrics]
    return mean_over_folds(folds, fits)


def _best_shape(problem: Problem, metric: Floats) -> _Shape:
    pilot = problem.branch(2).sample(_PILOT_ROWS)
    fits = [fit_kernel(pilot, shape.kernel, shape.stretch * metric) for shape in _SHAPES]
    losses = np.array([pilot.loss(fit.held_out) for fit in fits])
    losses[0] *= _MARGIN
    return _SHAPES[losses.argmin()]


def _on_landmarks(problem: Problem, hold_out: Fold, effort: float, rough: bool) -> Fit | None:
    """Nyström kernel ridge from summed matrices: tuned without the hold-out, then solved on all."""
    most_rows = round(_MOST_SUMMED_ROWS * effort)
    useful = hold_out.train[problem.measured[hold_out.train].any(axis=1)]
    training = problem.sample_of(useful, most_rows)
    rest = np.delete(np.arange(problem.n_rows), hold_out.train)
    others = problem.sample_of(rest, round(most_rows * len(rest) / len(hold_out.train)) + 1)
    if len(training) < 2:
        return None

    sample = problem.rows(problem.sample_of(training, _SAMPLE_ROWS))
    n_patches = round(_PATCHES * min(effort, 2) ** 0.5)
    metric = learned_metric(sample, rows=_METRIC_ROWS, rough=rough, n_patches=n_patches)
    shape = _best_shape(sample, metric)

    parts = list(problem.gapless_parts())
    summed_rows = sum(min(len(rows), most_rows) for rows, _ in parts)
    landmarks = sample.X[sample.sample_index(_landmark_count(summed_rows, len(parts), effort))]
    basis = Basis(shape.kernel, np.unique(landmarks, axis=0), shape.stretch * metric, whitened=True)

    rows = np.union1d(np.union1d(training, others), hold_out.test)
    fold = Fold(np.searchsorted(rows, training), np.searchsorted(rows, hold_out.test))
    fit = basis.fit_in_blocks(problem.rows(rows), [fold]).as_fit()
    held_out = np.full(problem.Y.shape, np.nan)
    held_out[rows] = fit.held_out
    return fit._replace(held_out=held_out)


def _landmark_count(summed_rows: int, n_systems: int, effort: float) -> int:
    """Summing costs rows × landmarks², and solving each system landmarks³."""
    affordable = np.sqrt(_SUMMING_OPERATIONS / (summed_rows + n_systems * 4 * _MOST_LANDMARKS))
    return round(np.clip(affordable, _LEAST_LANDMARKS, _MOST_LANDMARKS) * min(effort, 6) ** 0.5)
