"""A typing slip or a sensor's glitch cannot be learned, but it would spoil the rows near it.

`TableRegressor` names such cells, and mends those of the inputs too. This guards the bare method.
"""

import numpy as np

from mtreg.methods.contract.problem import Problem
from mtreg.numerics.outliers import far_cells, unexplained


def without_wild_targets(problem: Problem) -> Problem:
    """The problem with a gap at each wild target value."""
    wild = unexplained(far_cells(problem.Y), problem.Y, problem.X)
    if not wild:
        return problem
    Y = problem.Y.copy()
    for target, rows in wild.items():
        Y[rows, target] = np.nan
    return problem.with_targets(Y)
