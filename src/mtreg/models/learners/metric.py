"""Learning how much each input matters to a kernel."""

import numpy as np

from mtreg.core.problem import Problem
from mtreg.models.learners.kernel import fit_kernel
from mtreg.numerics.arrays import Floats
from mtreg.numerics.kernels import mean_distance
from mtreg.numerics.relevance import learn_metric


def learned_metric(
    problem: Problem, *, rows: int = 500, width: float = 1.0, noise: float = 0.1
) -> Floats:
    """The Matérn metric of greatest marginal likelihood on a sample, near the given start."""
    sample = problem.sample(rows)
    start = np.full(sample.n_inputs, 1 / (width * mean_distance(sample.X)))
    Y = sample.Y
    if not sample.measured.all():
        filling = fit_kernel(sample, "matern", start).held_out_or_fitted(sample.X)
        Y = np.where(sample.measured, Y, filling)
    return learn_metric(sample.X, Y, sample.weights, start=start, noise=noise)[0]
