"""Kernels on whitened principal components, for inputs as collinear as spectra."""

from collections.abc import Callable

import numpy as np

from mtreg.methods.auto.budget import Budget, Stages
from mtreg.methods.auto.kernels import metric_kernel, width_kernel
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.linear import PENALTIES
from mtreg.methods.learners.tuned_ridge import fit_ridge
from mtreg.predictors.primitives import Composition, Linear

_MOST_COMPONENTS = 25
_SAMPLE_ROWS = 4000
_LEAST_STRETCH = 8
_CHEAP_ROWS = 150


def component_metric(problem: Problem, budget: Budget) -> Stages:
    """Fit kernel ridge on the components, with a relevance weight for each."""
    whitening = _whitening(problem.sample(_SAMPLE_ROWS))
    scales = np.linalg.norm(whitening.coef, axis=0)
    # If whitening stretches no component by much, this would mostly repeat the plain kernel.
    if scales.max() > _LEAST_STRETCH * scales.min() or problem.n_rows < _CHEAP_ROWS:
        yield from _on_components(whitening, metric_kernel, problem, budget)


def component_gaussian(problem: Problem, budget: Budget) -> Stages:
    """Fit kernel ridge with one width for all components, which suits a small table."""
    if budget.hold_out is None:
        whitening = _whitening(problem)
        yield from _on_components(whitening, width_kernel, problem, budget)


def _on_components(
    whitening: Linear, member: Callable[[Problem, Budget], Stages], problem: Problem, budget: Budget
) -> Stages:
    for fit in member(problem.with_inputs(whitening.predict(problem.X)), budget):
        yield Fit(Composition([whitening, fit.predictor]), fit.held_out)


def _whitening(sample: Problem) -> Linear:
    """Scale each component by 1 / √(its variance + a floor).

    The floor is the penalty that a linear model chooses, which marks where components turn to
    noise. Those above it come out alike in size, and those below stay small.
    """
    design = sample.X * np.sqrt(sample.weights)[:, None]
    _, sizes, directions = np.linalg.svd(design, full_matrices=False)
    count = max(1, min(_MOST_COMPONENTS, int(np.sum(sizes > 1e-7 * sizes[0]))))
    floor = np.exp(np.log(fit_ridge(sample.X, sample, PENALTIES).penalties).mean())
    scales = np.sqrt(sample.n_rows / (sizes[:count] ** 2 + floor))
    return Linear(directions[:count].T * scales, np.zeros(count))
