"""Bagged trees, random forests and extra trees, with held-out predictions from the same trees.

`max_features` is as in scikit-learn: a count, a share, "sqrt", "log2", or None for all inputs.
`leaf_size` is the least number of distinct rows in a leaf.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from mtreg.base.threads import parallel_map
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.growing import Grower, GrownTree
from mtreg.numerics.arrays import Ints, measured_mean
from mtreg.predictors.primitives import Linear, SideBySide

MaxFeatures = int | float | str | None

_ROWS_PER_TASK = 40_000  # a parallel task grows trees on about this many rows in all
_MOST_TREES_PER_TASK = 50
# Trees that leave a fold out also make the model, if each row trains at least this share of them.
_LEAST_TRAINING_SHARE = 0.65
_LEAST_TREES_PER_FOLD = 8


@dataclass(frozen=True)
class _Bagging:
    """The settings of a bagged ensemble of trees.

    Best splits go with bootstrap samples. Random splits go with rows drawn without replacement, so
    that every row is left out equally often, give or take one tree.
    """

    splitter: str
    leaf_size: int
    max_features: MaxFeatures = None
    row_share: float = 1.0  # of the rows, for each tree
    n_trees: int = 100


class _Bag(NamedTuple):
    counts: Ints  # how often the tree counts each row
    tested: Ints  # the rows that it gives held-out predictions for
    in_model: bool = True


def forest(problem: Problem, **settings: Any) -> Fit:
    """Fit a forest with the settings of `_Bagging`. Targets measured together share trees.

    Imputing the missing targets instead would leak a row's own value, through its neighbours'
    imputed values, into its held-out prediction.
    """
    recipe = _Bagging(**settings)
    if problem.measured.all():
        return _grow_all(problem, recipe)
    held_out, scatter = np.zeros(problem.Y.shape), np.zeros(problem.n_targets)
    parts, part_columns = [], []
    for rows, columns in problem.complete_parts():
        part = _grow_all(problem.targets(columns).rows(rows), recipe)
        missing = np.flatnonzero(~problem.measured[:, columns[0]])
        held_out[np.ix_(rows, columns)] = part.held_out
        held_out[np.ix_(missing, columns)] = part.predictor.predict(problem.X[missing])
        scatter[columns] = part.scatter
        parts.append(part.predictor)
        part_columns.append(columns)
    if not parts:
        return Fit(Linear.constant(np.zeros(problem.n_targets), problem.n_inputs), held_out)
    if problem.folds:
        untested = np.ones(problem.n_rows, dtype=bool)
        untested[np.concatenate([fold.test for fold in problem.folds])] = False
        held_out[untested[:, None] & problem.measured] = np.nan
    return Fit(SideBySide(parts, part_columns, problem.n_targets), held_out, scatter)


bagged_trees = partial(forest, splitter="best", leaf_size=3)
random_forest = partial(forest, splitter="best", leaf_size=2, max_features=1 / 3)
extra_trees = partial(forest, splitter="random", leaf_size=1, row_share=0.85)


def _grow_all(problem: Problem, recipe: _Bagging) -> Fit:
    samples = _by_folds(problem, recipe) if problem.folds else _out_of_bag(problem, recipe)
    grower = Grower(
        problem,
        splitter=recipe.splitter,
        max_features=recipe.max_features,
        min_samples_leaf=recipe.leaf_size,
    )

    def grow(task: tuple[int, list[_Bag]]) -> list[tuple[_Bag, GrownTree]]:
        number, batch = task
        grown = grower.grow_many([sample.counts for sample in batch], problem.branch(number).seed)
        return list(zip(batch, grown, strict=True))

    trees = []
    sums, squares = np.zeros((2, *problem.Y.shape))
    votes = np.zeros((problem.n_rows, 1))
    per_task = min(_ROWS_PER_TASK // problem.n_rows + 1, _MOST_TREES_PER_TASK)
    batches = iter(lambda: list(islice(samples, per_task)), [])
    for grown in parallel_map(grow, enumerate(batches)):
        for sample, tree in grown:
            predictions = grower.predict(tree, sample.tested)
            sums[sample.tested] += predictions
            squares[sample.tested] += predictions**2
            votes[sample.tested] += 1
            if sample.in_model:
                trees.append(tree._replace(leaves=tree.leaves[:0].copy()))
    votes[votes == 0] = np.nan
    held_out = sums / votes
    variances = (squares - sums * held_out) / np.maximum(votes - 1, 1)
    scatter = measured_mean(variances * np.maximum(1 / votes - 1 / len(trees), 0), problem.weights)
    return Fit(grower.forest(trees), held_out, np.nan_to_num(scatter))


def _out_of_bag(problem: Problem, recipe: _Bagging) -> Iterator[_Bag]:
    for counts in _draws(problem, recipe, np.arange(problem.n_rows), recipe.n_trees, problem.rng()):
        yield _Bag(counts, np.flatnonzero(counts == 0))


def _by_folds(problem: Problem, recipe: _Bagging) -> Iterator[_Bag]:
    """Yield a bag for each tree, drawn from one fold's training rows and tested on the rest."""
    folds, rng = problem.folds, problem.rng()
    trained = np.bincount(np.concatenate([fold.train for fold in folds]), minlength=problem.n_rows)
    # Under time order the newest rows train no fold, so the model needs trees of its own.
    is_even = trained.min() >= _LEAST_TRAINING_SHARE * len(folds)
    per_fold = math.ceil(recipe.n_trees / len(folds))
    if not is_even:
        per_fold = max(per_fold, min(recipe.n_trees, _LEAST_TREES_PER_FOLD))
        for counts in _draws(problem, recipe, np.arange(problem.n_rows), recipe.n_trees, rng):
            yield _Bag(counts, np.arange(0))
    for fold in folds:
        for counts in _draws(problem, recipe, fold.train, per_fold, rng):
            yield _Bag(counts, fold.test, in_model=is_even)


def _draws(
    problem: Problem, recipe: _Bagging, rows: Ints, n_trees: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Yield each tree's count of each row, drawn from `rows`. Duplicate rows are drawn together."""
    units, unit_of_row = np.unique(problem.duplicates[rows], return_inverse=True)
    n_units = len(units)
    # The share is of all rows, so those that a fold holds out count as left out already.
    size = max(1, round(recipe.row_share * n_units * problem.n_rows / len(rows)))
    if recipe.row_share < 1 and not problem.folds:
        size = min(size, max(1, n_units - 1))
    times_drawn = np.zeros(n_units)
    for _ in range(n_trees):
        if recipe.splitter == "best":
            drawn = rng.integers(n_units, size=size)
        else:
            drawn = np.argsort(times_drawn + rng.random(n_units))[:size]
            times_drawn[drawn] += 1
        counts = np.zeros(problem.n_rows, dtype=np.int32)
        counts[rows] = np.bincount(drawn, minlength=n_units)[unit_of_row]
        yield counts
