"""Kernel ridge members with a learned metric or a tuned width, for any number of rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np

from mtreg.data.folds import Fold
from mtreg.methods.auto.budget import Budget, Stages, few_folds, fit_with_fold, mean_over_folds
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.basis import Basis, BasisFit, OrthonormalBasis
from mtreg.methods.learners.kernel import PENALTIES, fit_best_width, fit_kernel
from mtreg.methods.learners.metric import learned_metric, refined_metric
from mtreg.numerics.arrays import Floats, fingerprints
from mtreg.numerics.relevance import TIGHT, Metric

_METRIC_ROWS, _FIRST_METRIC_ROWS = 300, 200
# The tolerance of the search for a metric on few rows, whose noise outweighs finer steps.
_TOLERANCE = 2e-4
_ROWS_PER_INPUT = 5
_PILOT_ROWS = 300
_LEAST_ROWS_TO_PROBE = 250
_CLEAR_SIGNAL = 0.5  # a squared error below which a pilot's penalties hold for all rows
_LITTLE_NOISE = 0.1  # as a share of the variance
_MISSED_OPTIMUM = 1.25  # a fold missed the optimum if its error is this many times another's
_PATCHES = 6
_SAMPLE_ROWS = 20_000
# The landmarks and the rows of each stage. Summing costs rows × landmarks².
_SIZES = ((150, 3000), (450, 12_000), (1000, 25_000), (1900, 50_000), (1900, 200_000))


class _Shape(NamedTuple):
    kernel: str
    stretch: float  # multiplies the metric, which was learned for the Matérn kernel


_SHAPES = (_Shape("matern", 1.0), _Shape("gaussian", 1.5), _Shape("gaussian", 4.0))
_MARGIN = 0.97  # the Gaussian kernel fails badly where it fails, so it must win clearly


def metric_kernel(problem: Problem, budget: Budget, *, rough: bool = False) -> Stages:
    """Fit kernel ridge with a relevance weight for each input, which the targets share.

    With `rough`, the search for the weights starts at short length scales and little noise.
    """
    if budget.hold_out is None:
        return _cross_fitted(problem, budget.effort, rough)

    def bases(sample: Problem) -> Iterator[Basis]:
        metric = learned_metric(sample, rows=_FIRST_METRIC_ROWS, rough=rough)
        yield _best_basis(sample.sample(_FIRST_METRIC_ROWS), metric.scales)
        metric = refined_metric(sample, metric, n_patches=0)
        yield _best_basis(sample, metric.scales)
        metric = refined_metric(sample, metric, _PATCHES)
        yield from repeat(_best_basis(sample, metric.scales))

    return _on_landmarks(problem, budget.hold_out, budget.effort, bases)


def width_kernel(problem: Problem, budget: Budget) -> Stages:
    """Fit Gaussian kernel ridge with one width for all inputs, which leaves little to learn.

    It is hard to beat on a smooth target without noise.
    """

    def bases(sample: Problem) -> Iterator[Basis]:
        return repeat(fit_best_width(sample.sample(_PILOT_ROWS))[1].basis)

    if budget.hold_out is not None:
        yield from _on_landmarks(problem, budget.hold_out, budget.effort, bases)
        return
    is_long = problem.n_rows > _PILOT_ROWS
    _, trial = fit_best_width(problem, n_landmarks=_SIZES[0][0] if is_long else problem.n_rows)
    yield trial.as_fit()
    if is_long and problem.loss(trial.held_out) < 0.5:  # a noisy target needs no more centres
        yield fit_kernel(problem, "gaussian", trial.basis.metric).as_fit()


def _cross_fitted(problem: Problem, effort: float, rough: bool) -> Stages:
    """Average a few fits on all rows, each scored on rows that its metric has not seen.

    A metric learned on all rows would make leave-one-out optimistic, and the member would get too
    much weight in the blend.
    """
    rows = round(_METRIC_ROWS * effort**0.5)
    folds = few_folds(problem, 3 if problem.n_rows < 2 * rows or problem.folds else 2)
    # With many inputs, the first steps are short although much is left to gain.
    tolerance = _TOLERANCE if problem.n_rows >= _ROWS_PER_INPUT * problem.n_inputs else TIGHT

    def metric_of(number: int, start: Metric | None = None) -> Metric:
        training = problem.rows(folds[number].train).branch(number)
        return learned_metric(training, rows=rows, rough=rough, start=start, tolerance=tolerance)

    metrics, fits = [], []
    candidates: dict[_Shape, Floats] = {}
    for number, fold in enumerate(folds):
        metrics.append(metric_of(number))
        candidates = candidates or _candidates(problem, metrics[0])
        shape, fit = _fit_best(problem, fold, metrics[-1], candidates)
        candidates = {shape: candidates[shape]}
        fits.append(fit)
        if number == 0 and len(folds) > 1 and problem.n_rows >= _LEAST_ROWS_TO_PROBE:
            yield mean_over_folds(folds[:1], fits)
    # A thin sample can miss the optimum that another fold found. It then starts again from there.
    losses = [
        problem.loss(mean_over_folds([fold], [fit]).held_out)
        for fold, fit in zip(folds, fits, strict=True)
    ]
    for number, loss in enumerate(losses):
        if rough and loss > _MISSED_OPTIMUM * min(losses) and min(losses) ** 2 < _LITTLE_NOISE:
            metric = metric_of(number, start=metrics[np.argmin(losses)])
            candidates = _candidates(problem, metric)
            _, fits[number] = _fit_best(problem, folds[number], metric, candidates)
    if fits:
        yield mean_over_folds(folds, fits)


def _fit_best(
    problem: Problem, fold: Fold, metric: Metric, candidates: dict[_Shape, Floats]
) -> tuple[_Shape, Fit]:
    """Fit the best shape on all rows. Of prescribed folds, only those in `fold` are tested."""
    own_folds = [own for own in problem.folds if np.isin(own.test, fold.test).all()]
    tested = replace(problem, folds=own_folds)
    tried = {}
    for shape, penalties in candidates.items():
        if shape.kernel == "matern" and len(penalties) < len(PENALTIES):
            penalties = np.union1d(penalties, max(metric.noise, PENALTIES[0]))
        tried[shape] = fit_kernel(tested, shape.kernel, shape.stretch * metric.scales, penalties)
    best = _best(problem, tried)
    return best, tried[best].as_fit()


def _candidates(problem: Problem, metric: Metric) -> dict[_Shape, Floats]:
    """Return the shapes and penalties that a pilot finds worth trying on all rows.

    The Matérn kernel stays among them with the likelihood's own noise, as a pilot may be too thin
    to show fine structure.
    """
    if problem.n_rows <= _PILOT_ROWS and not problem.folds:  # a pilot would be the fit itself
        return dict.fromkeys(_SHAPES, PENALTIES)
    pilot, fits = _pilot_fits(problem, metric.scales)
    best = _best(pilot, fits)
    if problem.n_rows <= _PILOT_ROWS or pilot.errors(fits[best].held_out).max() > _CLEAR_SIGNAL:
        return {best: PENALTIES}
    return {_SHAPES[0]: np.array([]), best: np.unique(fits[best].penalties)}


def _best_basis(sample: Problem, metric: Floats) -> Basis:
    pilot, fits = _pilot_fits(sample, metric)
    return fits[_best(pilot, fits)].basis


def _pilot_fits(problem: Problem, metric: Floats) -> tuple[Problem, dict[_Shape, BasisFit]]:
    pilot = problem.branch(2).sample(_PILOT_ROWS)
    return pilot, {one: fit_kernel(pilot, one.kernel, one.stretch * metric) for one in _SHAPES}


def _best(problem: Problem, fits: dict[_Shape, BasisFit]) -> _Shape:
    margins = {"matern": _MARGIN, "gaussian": 1}
    return min(fits, key=lambda shape: margins[shape.kernel] * problem.loss(fits[shape].held_out))


def _on_landmarks(
    problem: Problem, hold_out: Fold, effort: float, bases: Callable[[Problem], Iterator[Basis]]
) -> Stages:
    """Fit Nyström kernel ridge on ever more landmarks, tuned on the hold-out and solved on all.

    `bases` gives each stage's kernel and metric, from a sample of the training rows.
    """
    useful = hold_out.train[problem.measured[hold_out.train].any(axis=1)]
    if len(useful) < 2:
        return
    sample = problem.rows(problem.sample_of(useful, _SAMPLE_ROWS))
    distinct = np.unique(fingerprints(sample.X), return_index=True)[1]
    landmarks = sample.X[sample.rng().permutation(np.sort(distinct))]
    # Each pattern of missing values has a system of its own, which costs landmarks³.
    scale = min(effort, 6) ** 0.5 / len(list(problem.complete_parts())) ** 0.25
    sizes = dict.fromkeys(
        (min(round(count * scale) + 1, len(landmarks)), min(round(rows * effort), problem.n_rows))
        for count, rows in _SIZES
    )
    for (count, rows), basis in zip(sizes, bases(sample), strict=False):
        fit = partial(_fit_in_blocks, basis, landmarks[:count])
        yield fit_with_fold(fit, problem, hold_out, rows)


def _fit_in_blocks(like: Basis, centers: Floats, problem: Problem) -> Fit:
    kind = OrthonormalBasis if like.kernel == "gaussian" else Basis
    basis = kind(like.kernel, centers, like.metric, whitened=True)
    return basis.fit_in_blocks(problem, problem.folds).as_fit()
