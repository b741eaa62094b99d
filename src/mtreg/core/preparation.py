"""From checked arrays to a `Problem`: which rows count, how much, and how they are held out."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from mtreg.core.fold_plans import splitter_folds
from mtreg.core.folds import shuffled_folds
from mtreg.core.params import check_int
from mtreg.core.problem import Problem
from mtreg.numerics.arrays import Floats, Ints, row_labels

# Above this, sorting and copying the rows would cost more than repeated rows can mislead.
MOST_ROWS_TO_MERGE = 20_000
_GROUP_FOLDS = 5


def prepare(
    X: Floats, Y: Floats, weights: Floats, groups: Ints | None, *, cv: Any, seed: int, merge: bool
) -> Problem:
    """Drop rows that teach nothing, merge repeated ones, and settle the hold-outs."""
    has_splitter = cv is not None and not isinstance(cv, Integral)
    folds = splitter_folds(cv, len(X), X, Y, groups) if has_splitter else []
    problem = Problem(X, Y, weights, folds, seed)

    kept: Ints = np.flatnonzero((weights > 0) & problem.measured.any(axis=1))
    weights = weights[kept]
    if merge and len(kept) <= MOST_ROWS_TO_MERGE and not problem.rows(kept).is_replicated:
        kept, weights = _merge_repeats(problem, groups, kept)
        problem = problem.rows(kept)
    elif len(kept) < len(X):
        problem = problem.rows(kept)
    problem = replace(problem, weights=weights / weights.mean())

    if has_splitter or (cv is None and groups is None):
        return problem
    check_int("cv", cv, low=2, optional=True)
    labels = problem.twins if groups is None else groups[kept]
    return replace(problem, folds=shuffled_folds(labels, cv or _GROUP_FOLDS, problem.rng()))


def _merge_repeats(problem: Problem, groups: Ints | None, kept: Ints) -> tuple[Ints, Floats]:
    """One row for each set of identical ones, with their summed weight, in a canonical order.

    For every method alike, a weight of 2 then equals a repeated row, the order of the rows does
    not matter, and no row is held out while its copy stays in.
    """
    # Rows merge only if every fold treats them alike, which a random signature tells.
    signature = np.zeros(problem.n_rows)
    marks = np.random.default_rng(0)
    for fold in problem.folds:
        signature[fold.train] += marks.random()
        signature[fold.test] += marks.random()
    keys = [problem.X, problem.Y, signature, *([] if groups is None else [groups])]
    labels = row_labels(np.column_stack(keys)[kept])
    _, first = np.unique(labels, return_index=True)
    order = np.random.default_rng(0).permutation(len(first))  # sorted rows would bias a prefix
    return kept[first][order], np.bincount(labels, problem.weights[kept]).astype(float)[order]
