"""Making a `Problem` from checked arrays: which rows count, how much, and their hold-outs."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from mtreg.base.params import check_int
from mtreg.data.folds import shuffled_folds
from mtreg.data.replicates import is_replicated_design
from mtreg.data.splits import splitter_folds
from mtreg.methods.contract.problem import Problem
from mtreg.numerics.arrays import Floats, Ints, row_labels

# Above this, sorting and copying the rows would cost more than repeated rows can mislead.
MOST_ROWS_TO_MERGE = 20_000
_GROUP_FOLDS = 5


def prepare(
    X: Floats, Y: Floats, weights: Floats, groups: Ints | None, *, cv: Any, seed: int, merge: bool
) -> tuple[Problem, Ints]:
    """Drop rows that teach nothing, merge repeated ones, and settle the hold-outs.

    Return the problem, and the row of it that each given row became, or -1 if it was dropped.
    """
    has_splitter = cv is not None and not isinstance(cv, Integral)
    folds = splitter_folds(cv, len(X), X, Y, groups) if has_splitter else []
    kept: Ints = np.flatnonzero((weights > 0) & ~np.isnan(Y).all(axis=1))
    some = kept[:: len(kept) // MOST_ROWS_TO_MERGE + 1]
    is_replicated = is_replicated_design(X[some], Y[some])
    problem = Problem(X, Y, weights, folds, seed, is_replicated=is_replicated, groups=groups)

    weights = weights[kept]
    places = np.full(len(X), -1)
    places[kept] = np.arange(len(kept))
    if merge and len(kept) <= MOST_ROWS_TO_MERGE and not problem.is_replicated:
        places[kept] = merged = _merge_repeats(problem, groups, kept)
        kept = kept[np.unique(merged, return_index=True)[1]]
        weights = np.bincount(merged, weights).astype(float)
        problem = problem.rows(kept)
    elif len(kept) < len(X):
        problem = problem.rows(kept)
    problem = replace(problem, weights=weights / weights.mean())

    if has_splitter or (cv is None and groups is None):
        return problem, places
    check_int("cv", cv, low=2, optional=True)
    labels = problem.duplicates if groups is None else groups[kept]
    folds = shuffled_folds(labels, cv or _GROUP_FOLDS, problem.rng())
    return replace(problem, folds=folds), places


def _merge_repeats(problem: Problem, groups: Ints | None, kept: Ints) -> Ints:
    """Return a label for each kept row, shared by identical rows, that gives a canonical order.

    For every method alike, a weight of 2 then equals a repeated row, the order of the rows does
    not matter, and no row is held out while its copy stays in.
    """
    # Rows merge only if every fold treats them alike, which a random signature tells.
    signature = np.zeros(problem.n_rows)
    marks = np.random.default_rng(0)
    for fold in problem.folds:
        signature[fold.train] += marks.random()
        signature[fold.test] += marks.random()
    keys: list[Any] = [problem.X, problem.Y, signature]
    if groups is not None:
        keys.append(groups)
    labels = row_labels(np.column_stack(keys)[kept])
    # The labels are shuffled, since the first rows of a sorted table are a biased sample.
    order = np.random.default_rng(0).permutation(labels.max() + 1)
    return np.argsort(order)[labels]
