"""Kernels on whitened principal components, for inputs as collinear as spectra."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mtreg.core.problem import Fit, Problem
from mtreg.learners.kernel import fit_best_width
from mtreg.learners.linear import PENALTIES
from mtreg.learners.tuned_ridge import fit_ridge
from mtreg.models.auto.budget import Budget
from mtreg.models.auto.kernels import metric_kernel
from mtreg.predictors.primitives import Composition, Linear

_MOST_COMPONENTS = 25
_SAMPLE_ROWS = 4000


def component_metric(problem: Problem, budget: Budget) -> Fit | None:
    """A relevance weight for each component."""
    return _on_components(problem, partial(metric_kernel, budget=budget))


def component_gaussian(problem: Problem, budget: Budget) -> Fit | None:
    """One width for all components: less to learn, for when rows are few."""
    if budget.hold_out is not None:
        return None
    return _on_components(problem, lambda whitened: fit_best_width(whitened)[1].as_fit())


def _on_components(problem: Problem, learner: Callable[[Problem], Fit | None]) -> Fit | None:
    whitening = _whitening(problem.sample(_SAMPLE_ROWS))
    fit = learner(problem.with_inputs(whitening.predict(problem.X)))
    return fit and Fit(Composition([whitening, fit.predictor]), fit.held_out)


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
