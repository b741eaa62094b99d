"""A metric for each target, or for each family of related ones, as their causes may differ."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage

from mtreg.base.threads import parallel_map
from mtreg.methods.auto.budget import Budget, Stages
from mtreg.methods.auto.kernels import metric_kernel
from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.base_models import side_by_side
from mtreg.numerics.arrays import Ints

_FAMILIES = 4
_LEAST_ROWS_PER_INPUT = 10
_ROWS_PER_INPUT_FOR_A_ROUGH_START = 30
# The most unexplained variance, in the best target and in the median one. If both are exceeded, a
# metric per target is mostly noise.
_MOST_LEFT_OF_ONE, _MOST_LEFT_OF_MOST = 0.25, 0.5


def target_kernels(problem: Problem, budget: Budget) -> Stages:
    rows_per_input = problem.n_rows / problem.n_inputs
    rough = rows_per_input >= _ROWS_PER_INPUT_FOR_A_ROUGH_START
    if rows_per_input < _LEAST_ROWS_PER_INPUT or (problem.n_targets == 1 and not rough):
        return
    left = np.zeros(1) if budget.to_beat is None else budget.to_beat
    is_noisy = left.min() > _MOST_LEFT_OF_ONE and np.median(left) > _MOST_LEFT_OF_MOST
    if budget.hold_out is None and is_noisy:
        return
    families = _families(problem, round(_FAMILIES * max(budget.effort, 1)))
    if budget.hold_out is not None:
        budget = replace(budget, effort=budget.effort / len(families) ** 0.5)
    stages = [
        metric_kernel(problem.targets(columns).branch(number), budget, rough=rough)
        for number, columns in enumerate(families)
    ]
    while all(fits := list(parallel_map(lambda own: next(own, None), stages))):
        yield side_by_side(list(filter(None, fits)), families)


def _families(problem: Problem, count: int) -> list[Ints]:
    """Return at most `count` sets of targets, clustered by the size of their correlations."""
    labels = np.arange(problem.n_targets)
    if problem.n_targets > count:
        sample = problem.sample(5000)
        Y = np.nan_to_num(sample.Y) * np.sqrt(sample.weights)[:, None]
        Y /= np.maximum(np.linalg.norm(Y, axis=0), 1e-12)
        correlations = np.abs(Y.T @ Y)[np.triu_indices(problem.n_targets, k=1)]
        tree = linkage(np.sqrt(np.maximum(1 - correlations, 0)), method="ward")
        labels = cut_tree(tree, n_clusters=count).ravel()
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]
