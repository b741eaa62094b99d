"""Gradient-boosted trees that all targets share.

A tree is grown on a sample of the rows and inputs, and on a few mixtures of the targets' residuals
(as in SketchBoost, Iosipoi and Vakhrushev 2022), so its search costs the same however long or
wide Y is. Its values come from all training rows. A target takes from each split only what stands
out from its noise, so targets with nothing in common do each other little harm.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mtreg.data.folds import Fold
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.histogram_trees import (
    BinnedTree,
    Bins,
    bin_inputs,
    grow_tree,
    sums_by_label,
)
from mtreg.numerics.arrays import Bools, Floats, Ints
from mtreg.predictors.forest import Forest

_SEARCH_ROWS = 2**15
_SEARCH_INPUTS = 64
_ROW_SHARE = 0.8
_INPUT_SHARE = 1 / 3
_LEAST_INPUTS = 8
_MERIT = 0.3
_MIXTURES = 4
_LEAF_WEIGHT = 2.0
_LEAST_GAIN = 1.5  # this and `_NOISE_GAIN` are in units of the residual variance
_NOISE_GAIN = 2.0
_TINY = 1e-12
_FIRST_DEPTH = 2
# Progress is the share by which the test error falls, per tree and unit of learning rate.
_DEEPENING_PROGRESS = 0.07
_STOPPING_PROGRESS = 2e-4
_DEEPENING_TREES = 5
_STOPPING_TREES = 30


def boosted_trees(
    problem: Problem,
    folds: Sequence[Fold],
    *,
    n_trees: int = 500,
    learning_rate: float = 0.13,
    max_depth: int = 8,
) -> Fit:
    """Boost at most `n_trees` trees on each fold's training rows, and average the folds' models.

    Each target stops where its error on the test rows is least, and only those rows get held-out
    predictions. Time is about proportional to `n_trees`; with fewer, raise the rate.

    The folds are boosted in step, as one tree with a root for each. On a small table the cost lies
    in the number of NumPy calls, so that is much quicker than one fold after another.
    """
    parts = [fold.train for fold in folds] + [fold.test for fold in folds]
    rows = np.concatenate(parts)
    roots = np.repeat(np.tile(np.arange(len(folds)), 2), [len(part) for part in parts])
    n_train = sum(len(fold.train) for fold in folds)
    bins = bin_inputs(problem.X, rows[:n_train], rows)
    residuals = _Residuals(problem, rows, n_train)
    search = _Search(bins, roots[:n_train], problem.rng())

    trees: list[BinnedTree] = []
    values, errors = [], [residuals.test_errors()]
    depth = min(_FIRST_DEPTH, max_depth)
    learning = np.ones(problem.n_targets, dtype=bool)

    def progress(n_last: int) -> Floats:
        return (1 - errors[-1] / errors[-1 - n_last]) / (n_last * learning_rate)

    while len(trees) < n_trees and learning.any():
        tree, variances = search.grow(residuals, learning, depth)
        leaves = tree.leaves(bins.codes, roots)
        steps = _node_values(tree, *residuals.sums(leaves, tree.n_nodes), variances)
        steps *= learning_rate * learning
        residuals.subtract(steps, leaves)
        trees.append(tree)
        values.append(steps)
        errors.append(residuals.test_errors())
        # Deep trees would learn a sum of simple effects piecemeal, with noise that stays.
        if depth < max_depth and len(trees) % _DEEPENING_TREES == 0:
            if progress(_DEEPENING_TREES).mean() < _DEEPENING_PROGRESS:
                depth += 1
        elif depth == max_depth and len(trees) >= 2 * _STOPPING_TREES:
            learning &= progress(_STOPPING_TREES) > _STOPPING_PROGRESS

    best_counts = np.argmin(errors, axis=0)
    kept = [
        _as_forest(trees[number], values[number] * (number < best_counts), bins)
        for number in range(max(1, best_counts.max()))
    ]
    forest = Forest.joined(kept, averaged=False)
    held_out = np.full(problem.Y.shape, np.nan)
    for number, fold in enumerate(folds):
        own_trees = replace(forest, roots=forest.roots[number :: len(folds)])
        held_out[fold.test] = own_trees.predict(problem.X[fold.test])
    mean_of_folds = replace(forest, values=forest.values / len(folds))
    least = np.minimum.accumulate(errors)
    return Fit(mean_of_folds, held_out, trend=np.sqrt(least[-1] / least[len(least) // 2]))


class _Residuals:
    """The residuals times their cells' weights, with the training rows before the test rows."""

    def __init__(self, problem: Problem, rows: Ints, n_train: int) -> None:
        self.n_train = n_train
        self.row_weights = problem.weights[rows, None].astype(np.float32)
        self.weights = self.row_weights
        if not problem.measured.all():
            self.weights = self.row_weights * problem.measured[rows]
        self.weighted = np.nan_to_num(problem.Y[rows].astype(np.float32)) * self.weights
        self._is_tested = problem.measured[rows[n_train:]].any(axis=0)

    def sums(self, leaves: Ints, n_nodes: int) -> tuple[Floats, Floats]:
        """Sum the weighted residuals and the weights of the training rows in each leaf."""
        train = slice(self.n_train)
        return (
            sums_by_label(leaves[train], self.weighted[train], n_nodes),
            sums_by_label(leaves[train], self.weights[train], n_nodes),
        )

    def subtract(self, values: Floats, leaves: Ints) -> None:
        steps = values.astype(np.float32).take(leaves, axis=0)
        steps *= self.weights
        self.weighted -= steps

    def mean_squares(self, rows: Ints | slice) -> Floats:
        weighted, weights = self.weighted[rows], self.weights[rows]
        squares = (1 / np.maximum(self.row_weights[rows, 0], _TINY)) @ weighted**2
        return squares / (weights.sum(axis=0) + _TINY) + _TINY

    def test_errors(self) -> Floats:
        """Return each target's test error. One with no test cell gets the mean of all."""
        errors = self.mean_squares(slice(self.n_train, None))
        return np.where(self._is_tested, errors, errors.mean())


class _Search:
    """A sampler of the rows, inputs and mixtures of targets on which each tree is grown."""

    def __init__(self, bins: Bins, roots: Ints, rng: np.random.Generator) -> None:
        """Prepare the search. `roots` holds the number of the fold of each training row."""
        self._codes = np.ascontiguousarray(bins.codes[:, : len(roots)].T)
        self._roots = roots
        self._rng = rng
        self._merits = np.ones(len(bins.codes))  # useful inputs are drawn more often

    def grow(self, residuals: _Residuals, learning: Bools, depth: int) -> tuple[BinnedTree, Floats]:
        rng = self._rng
        n_rows, n_inputs = self._codes.shape
        size = min(_SEARCH_ROWS, int(np.ceil(_ROW_SHARE * n_rows)))
        rows = np.sort(rng.choice(n_rows, size, replace=False, shuffle=False))
        size = min(_SEARCH_INPUTS, max(_LEAST_INPUTS, round(_INPUT_SHARE * n_inputs)))
        inputs = np.argsort(rng.exponential(size=n_inputs) / self._merits)[:size]

        variances = residuals.mean_squares(rows)
        mixtures = np.eye(len(learning))[:, learning]
        if learning.sum() > _MIXTURES:
            mixtures = mixtures @ np.linalg.qr(rng.standard_normal((learning.sum(), _MIXTURES)))[0]
        mixtures /= np.sqrt(variances * mixtures.shape[1])[:, None]
        mixed = residuals.weighted.take(rows, axis=0) @ mixtures.astype(np.float32)
        tree = grow_tree(
            self._codes.take(rows, axis=0).take(inputs, axis=1),
            inputs,
            np.column_stack([mixed, residuals.row_weights[rows]]),
            self._roots[rows],
            n_roots=self._roots[-1] + 1,
            depth=depth,
            leaf_weight=_LEAF_WEIGHT,
            least_gain=_LEAST_GAIN,
        )
        for level in tree.levels[:1]:
            np.add.at(self._merits, level.inputs, _MERIT * n_inputs / len(inputs) / tree.n_roots)
        return tree, variances


def _node_values(tree: BinnedTree, sums: Floats, weights: Floats, variances: Floats) -> Floats:
    """Return the nodes' mean residuals, with each split shrunk by the share that is noise."""
    sums, weights = sums.astype(np.float64), weights.astype(np.float64) + _TINY
    for level in reversed(tree.levels):
        sums[level.nodes] = sums[level.left] + sums[level.left + 1]
        weights[level.nodes] = weights[level.left] + weights[level.left + 1]
    means = sums / weights
    values = means.copy()
    for nodes, _, _, left in tree.levels:
        right = left + 1
        gains = (means[left] - means[right]) ** 2 * weights[left] * weights[right] / weights[nodes]
        noise = _NOISE_GAIN * variances
        kept = 1 - noise / np.maximum(gains, noise)
        for child in (left, right):
            values[child] = values[nodes] + kept * (means[child] - means[nodes])
    return values


def _as_forest(tree: BinnedTree, values: Floats, bins: Bins) -> Forest:
    no_splits = np.zeros((4, 0), dtype=np.intp)
    nodes, inputs, cuts, left = np.concatenate([no_splits, *map(np.array, tree.levels)], axis=1)
    is_leaf = np.ones(tree.n_nodes, dtype=bool)
    is_leaf[nodes] = False
    links = -np.cumsum(is_leaf)
    links[nodes] = np.arange(len(nodes))
    children = links[np.column_stack([left, left + 1])]
    roots, thresholds = links[: tree.n_roots], bins.edges[inputs, cuts]
    return Forest(roots, inputs, thresholds, children, values[is_leaf], len(bins.edges))
