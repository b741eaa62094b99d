"""A typing slip or a sensor's glitch cannot be learned, but it would spoil the rows near it."""

import numpy as np

from mtreg.core.problem import Problem

_LEAST_DEVIATIONS = 20
_MOST_WILD_CELLS = 2  # per target; more of them may be a pattern
_LEAST_LEAP = 5


def tamed(problem: Problem) -> Problem:
    """The problem with each lone, wild target value drawn in to the size of the next largest."""
    sizes = np.abs(np.nan_to_num(problem.Y))
    if sizes.max() < _LEAST_DEVIATIONS or problem.n_rows <= _MOST_WILD_CELLS:
        return problem
    position = problem.n_rows - 1 - _MOST_WILD_CELLS
    largest_tame = np.partition(sizes, position, axis=0)[position]
    is_wild = sizes >= np.maximum(_LEAST_DEVIATIONS, _LEAST_LEAP * largest_tame)
    return problem.with_targets(np.where(is_wild, np.sign(problem.Y) * largest_tame, problem.Y))
