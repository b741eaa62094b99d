"""Learning how much each input matters to a kernel."""

import numpy as np

from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.kernel import fit_kernel
from mtreg.numerics.arrays import Floats
from mtreg.numerics.kernels import mean_distance
from mtreg.numerics.relevance import TIGHT, Metric, Patch, learn_metric

_PATCH_ROWS = 250
_MOST_EQUAL_SHARE = 0.8


def learned_metric(
    problem: Problem,
    *,
    rows: int = 500,
    rough: bool = False,
    start: Metric | None = None,
    tolerance: float = TIGHT,
) -> Metric:
    """Return the Matérn metric of greatest marginal likelihood on a sample of `rows`.

    The likelihood has several optima: without a `start`, `rough` finds the one with short length
    scales and little noise.
    """
    useful = np.flatnonzero(problem.measured.any(axis=1))
    if 1 < len(useful) < problem.n_rows:
        problem = problem.rows(useful)
    sample = problem.sample(rows)
    width, noise = (0.3, 1e-3) if rough else (1.0, 0.1)
    start = start or Metric(np.full(sample.n_inputs, 1 / (width * mean_distance(sample.X))), noise)
    return learn_metric([_without_missing(sample, start.scales)], start, tolerance)


def refined_metric(problem: Problem, metric: Metric, n_patches: int) -> Metric:
    """Refine a metric on patches of neighbouring rows, which show what a thin sample misses."""
    parts = [problem.branch(1).sample(_PATCH_ROWS), *_patches(problem, metric.scales, n_patches)]
    return learn_metric([_without_missing(part, metric.scales) for part in parts], metric)


def _patches(problem: Problem, metric: Floats, count: int) -> list[Problem]:
    points = problem.X * metric
    half_norms = np.einsum("ij,ij->i", points, points) / 2
    patches = []
    for center in problem.rng().choice(problem.n_rows, count):
        # Rounded, so that the last digits do not choose among rows that are equally far.
        remoteness = np.round(half_norms - points @ points[center], 6)
        patch = problem.rows(np.argsort(remoteness, kind="stable")[:_PATCH_ROWS])
        # A target that is flat here has a likelihood without a maximum.
        varying = [target for target, values in enumerate(patch.Y.T) if _varies_enough(values)]
        if varying:
            patches.append(patch.targets(varying))
    return patches


def _varies_enough(values: Floats) -> bool:
    _, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return len(counts) > 1 and counts.max() <= _MOST_EQUAL_SHARE * counts.sum()


def _without_missing(sample: Problem, metric: Floats) -> Patch:
    Y = sample.Y
    if not sample.measured.all():
        filling = fit_kernel(sample, "matern", metric).as_fit().held_out_or_fitted(sample.X)
        Y = np.where(sample.measured, Y, filling)
    return Patch(sample.X, Y, sample.weights)
