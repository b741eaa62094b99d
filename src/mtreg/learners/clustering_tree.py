"""The predictive clustering tree: one tree for all targets, whose nodes may keep several splits."""

from collections import defaultdict, deque
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.core.problem import Problem
from mtreg.learners.splits import Split, best_splits
from mtreg.numerics.arrays import Floats, Ints
from mtreg.predictors.forest import Branch, Forest
from mtreg.predictors.primitives import Readable

_OPTION_LEVELS = 3
_OPTION_SLACK = 0.1
_OPTION_DECAY = 0.9


@storable("clustering-tree")
@dataclass(frozen=True)
class ClusteringTree(Readable):
    """Node 0 is the root. Split k leads to node 2k + 1 if its input is ≤ the threshold, or 2k + 2.

    A node with no split predicts its values. One with several predicts the mean of these options.
    """

    parents: Ints  # (splits,) the node that each one divides, in order
    inputs: Ints
    thresholds: Floats
    margins: Floats  # from a threshold to the nearest training value
    p_values: Floats
    values: Floats  # (nodes, outputs)
    shares: Floats  # (nodes,) of the training rows' weight
    n_inputs: int

    def __post_init__(self) -> None:
        n_splits = self.parents.size
        reals = (self.thresholds, self.margins, self.p_values)
        require(all(a.shape == (n_splits,) for a in (self.parents, self.inputs, *reals)), "splits")
        require(self.parents.dtype.kind == self.inputs.dtype.kind == "i", "tree indices")
        require(((self.inputs >= 0) & (self.inputs < self.n_inputs)).all(), "a split on no input")
        require((np.diff(self.parents, prepend=0) >= 0).all(), "splits out of order")
        require((self.parents <= 2 * np.arange(n_splits)).all(), "a tree with a cycle")
        require(self.values.ndim == 2 and len(self.values) == 2 * n_splits + 1, "node values")
        require(self.shares.shape == (len(self.values),), "node sizes")
        require(all(np.isfinite(a).all() for a in (*reals, self.values, self.shares)), "a tree")

    def splits_of(self, node: int) -> range:
        return range(self._first_splits[node], self._first_splits[node + 1])

    def _lower(self) -> Forest:
        """A sum of trees without options, in which a leaf counts by its share of the vote."""
        votes = np.ones((len(self.values), 1))
        for split, parent in enumerate(self.parents):
            votes[2 * split + 1 : 2 * split + 3] = votes[parent] / len(self.splits_of(parent))
        values = np.vstack([votes * self.values, np.zeros(self.values.shape[1])])
        branches: list[Branch] = []
        trees_below: dict[int, list[int]] = defaultdict(list)
        for split in reversed(range(len(self.parents))):
            sides = (trees_below.pop(node, [~node]) for node in (2 * split + 1, 2 * split + 2))
            for left, right in zip_longest(*sides, fillvalue=~len(self.values)):
                trees_below[self.parents[split]].append(len(branches))
                branches.append((self.inputs[split], self.thresholds[split], left, right))
        return Forest.summed(trees_below.get(0, [~0]), branches, values, self.n_inputs)

    @cached_property
    def _first_splits(self) -> Ints:
        return np.searchsorted(self.parents, np.arange(len(self.values) + 1))


class _Node(NamedTuple):
    rows: Ints
    depth: int
    inherited: Floats  # stands in for a target that none of the rows measured


def grow_clustering_tree(
    problem: Problem,
    *,
    significance: float = 1.0,
    leaf_size: int = 2,
    max_depth: int | None = None,
    max_options: int = 1,
    inputs_per_split: int | None = None,
) -> ClusteringTree:
    """Split while an F-test passes at `significance`. Each target counts on its measured rows.

    With `inputs_per_split`, each node sees only that many inputs, drawn at random.
    """
    Y, rng = np.nan_to_num(problem.Y), problem.rng()
    cell_weights = problem.weights[:, None]
    if not problem.measured.all():
        cell_weights = cell_weights * problem.measured

    def choose_splits(node: _Node, centred: Floats, weights: Floats) -> list[Split]:
        inputs = np.arange(problem.n_inputs)
        if inputs_per_split is not None:
            inputs = rng.permutation(inputs)[:inputs_per_split]
        found = best_splits(
            problem.X[node.rows[:, None], inputs],
            centred,
            weights,
            leaf_size=leaf_size,
            most=max_options if node.depth < _OPTION_LEVELS else 1,
            share=1 - _OPTION_SLACK * _OPTION_DECAY**node.depth,
        )
        return [s._replace(input=inputs[s.input]) for s in found if s.p_value <= significance]

    parents, splits, values, sizes = [], [], [], []
    waiting = deque([_Node(np.arange(problem.n_rows), 0, np.zeros(problem.n_targets))])
    while waiting:
        node = waiting.popleft()
        targets, weights = Y[node.rows], cell_weights[node.rows]
        totals = weights.sum(axis=0)
        sums = (weights * targets).sum(axis=0)
        means = np.divide(sums, totals, out=node.inherited.copy(), where=totals > 0)
        values.append(means)
        sizes.append(problem.weights[node.rows].sum())
        if node.depth == max_depth:
            continue
        for split in choose_splits(node, targets - means, weights):
            parents.append(len(values) - 1)
            splits.append(split)
            goes_left = problem.X[node.rows, split.input] <= np.float64(split.threshold)
            for side in (goes_left, ~goes_left):
                waiting.append(_Node(node.rows[side], node.depth + 1, means))

    inputs, thresholds, margins, p_values = np.reshape(splits, (-1, len(Split._fields))).T.copy()
    return ClusteringTree(
        np.array(parents, dtype=np.int64),
        inputs.astype(np.int64),
        thresholds,
        margins,
        p_values,
        np.array(values),
        np.array(sizes) / sizes[0],
        problem.n_inputs,
    )
