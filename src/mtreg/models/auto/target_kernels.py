"""A metric for each target, or for each family of related ones, as their causes may differ."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage

from mtreg.core.problem import Fit, Problem
from mtreg.models.auto.kernels import metric_kernel
from mtreg.models.auto.plan import Plan
from mtreg.numerics.arrays import Ints
from mtreg.predictors.primitives import SideBySide

_FAMILIES = 4
_LEAST_ROWS_PER_INPUT = 8
_ROWS_PER_INPUT_FOR_A_ROUGH_START = 30
_MOST_UNEXPLAINED_SHARE = 0.5  # with less signal, a metric per target is mostly noise


def target_kernels(problem: Problem, plan: Plan) -> Fit | None:
    rows_per_input = problem.n_rows / problem.n_inputs
    rough = rows_per_input >= _ROWS_PER_INPUT_FOR_A_ROUGH_START
    if rows_per_input < _LEAST_ROWS_PER_INPUT or (problem.n_targets == 1 and not rough):
        return None
    if plan.to_beat is not None and problem.errors(plan.to_beat).min() > _MOST_UNEXPLAINED_SHARE:
        return None
    families = _families(problem, round(_FAMILIES * max(plan.effort, 1)))
    if plan.hold_out is not None:
        plan = replace(plan, effort=plan.effort / len(families) ** 0.5)
    held_out = np.empty(problem.Y.shape)
    parts = []
    for number, columns in enumerate(families):
        fit = metric_kernel(problem.targets(columns).branch(number), plan, rough=rough)
        if fit is None:
            return None
        held_out[:, columns] = fit.held_out
        parts.append(fit.predictor)
    return Fit(SideBySide(parts, families, problem.n_targets), held_out)


def _families(problem: Problem, count: int) -> list[Ints]:
    """At most `count` sets of targets, by the size of their correlations."""
    labels = np.arange(problem.n_targets)
    if problem.n_targets > count:
        sample = problem.sample(5000)
        Y = np.nan_to_num(sample.Y) * np.sqrt(sample.weights)[:, None]
        Y /= np.maximum(np.linalg.norm(Y, axis=0), 1e-12)
        correlations = np.abs(Y.T @ Y)[np.triu_indices(problem.n_targets, k=1)]
        tree = linkage(np.sqrt(np.maximum(1 - correlations, 0)), method="ward")
        labels = cut_tree(tree, n_clusters=count).ravel()
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]
