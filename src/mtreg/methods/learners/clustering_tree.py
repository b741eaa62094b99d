"""The predictive clustering tree: one tree for all targets, whose nodes may keep several splits."""

from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from mtreg.base.storable import require, storable
from mtreg.methods.contract.problem import Problem
from mtreg.numerics.arrays import Floats, Ints, row_blocks
from mtreg.predictors.forest import Branch, Forest
from mtreg.predictors.primitives import Readable

_OPTION_LEVELS = 3
_OPTION_SLACK = 0.1
_OPTION_DECAY = 0.9
_BLOCK_CELLS = 2**17
# Gains this close are a tie, which the first input wins. Else rounding would settle it, and a
# change of units would grow another tree.
_TIE = 1 - 1e-5
_PAST_MIDDLE = 1 + 1e-6  # likewise, so that a new value just midway always goes left
_LEAST_VARIANCE = 1e-12


@storable("clustering-tree")
@dataclass(frozen=True)
class ClusteringTree(Readable):
    """A tree for all targets, whose nodes may keep several splits as options.

    Node 0 is the root. Split k leads to node 2k + 1 if its input is ≤ the threshold, or else to
    node 2k + 2. A node with no split predicts its values. One with several predicts the mean of
    these options.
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
        return range(*np.searchsorted(self.parents, [node, node + 1]))

    def _lower(self) -> Forest:
        """Return a sum of trees without options, with each leaf weighted by its vote."""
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


def grow_clustering_tree(
    problem: Problem,
    *,
    significance: float = 1.0,
    leaf_size: int = 2,
    max_depth: int | None = None,
    max_options: int = 1,
    inputs_per_split: int | None = None,
) -> ClusteringTree:
    """Grow a tree while its splits pass an F-test. Each target counts on its measured rows.

    With `inputs_per_split`, each node sees only that many inputs, drawn at random.
    """
    Y, rng = np.nan_to_num(problem.Y), problem.rng()
    cell_weights = problem.weights[:, None]
    if not problem.measured.all():
        cell_weights = cell_weights * problem.measured

    parents, splits, values, sizes = [], [], [], []
    # A node inherits its parent's mean of a target that none of its own rows measured.
    waiting = deque([(np.arange(problem.n_rows), 0, np.zeros(problem.n_targets))])
    while waiting:
        rows, depth, inherited = waiting.popleft()
        weights = cell_weights[rows]
        totals, sums = weights.sum(axis=0), (weights * Y[rows]).sum(axis=0)
        means = np.divide(sums, totals, out=inherited.copy(), where=totals > 0)
        values.append(means)
        sizes.append(problem.weights[rows].sum())
        if depth == max_depth:
            continue
        seen = np.arange(problem.n_inputs)
        if inputs_per_split is not None:
            seen = rng.permutation(seen)[:inputs_per_split]
        X = problem.X[rows[:, None], seen]
        most = max_options if depth < _OPTION_LEVELS else 1
        share = 1 - _OPTION_SLACK * _OPTION_DECAY**depth
        for split in best_splits(X, Y[rows] - means, weights, leaf_size, most, share):
            if split.p_value <= significance:
                parents.append(len(values) - 1)
                splits.append(split._replace(input=seen[split.input]))
                goes_left = X[:, split.input] <= np.float64(split.threshold)
                waiting += [(rows[side], depth + 1, means) for side in (goes_left, ~goes_left)]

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


class Split(NamedTuple):
    input: int
    threshold: float  # midway between two values
    margin: float  # from there to either of them
    p_value: float


def best_splits(
    X: Floats, Y: Floats, weights: Floats, leaf_size: int, most: int, share: float
) -> list[Split]:
    """Return up to `most` splits on different inputs, with `share` of the best gain or more.

    The best comes first. `Y` is centred and finite. `weights` has one column, or one per target
    with 0 where it is missing.
    """
    weighted = weights * Y
    squares = float(np.vdot(weighted, Y))
    if len(X) < 2 * leaf_size or squares <= _LEAST_VARIANCE * weights.mean() * len(X):
        return []
    blocks = row_blocks(X.shape[1], max(1, _BLOCK_CELLS // Y.size))
    found = [_best_cuts(X[:, block], weighted, weights, leaf_size) for block in blocks]
    gains, below, above = np.concatenate(found, axis=1)

    counts = np.count_nonzero(weights, axis=0)
    freedom = max(counts[counts > 0].mean() - 2, 1)
    least_gain = max(_TIE * share * gains.max(), _LEAST_VARIANCE * squares)
    splits: list[Split] = []
    while len(splits) < most and gains.max() >= least_gain:
        best = int(np.argmax(gains >= _TIE * gains.max()))
        f = freedom * gains[best] / max(squares - gains[best], _LEAST_VARIANCE * squares)
        margin = above[best] / 2 - below[best] / 2
        # Between adjacent floats, the middle may round up to the upper one.
        threshold = min(below[best] + _PAST_MIDDLE * margin, np.nextafter(above[best], -np.inf))
        splits.append(Split(best, threshold, margin, fdtrc(1, freedom, f)))
        gains[best] = 0
    return splits


def _best_cuts(X: Floats, weighted: Floats, weights: Floats, leaf_size: int) -> Floats:
    """Return each input's best gain and the values on both sides of that cut, as (3, inputs)."""
    columns = np.arange(X.shape[1])
    order: Ints = np.argsort(X, axis=0)
    ordered = X[order, columns]
    cuts = slice(leaf_size - 1, len(X) - leaf_size)  # the last row on the left
    below, above = ordered[cuts], ordered[1:][cuts]

    sums = weighted.take(order, axis=0).cumsum(axis=0)[cuts]  # (cuts, inputs, targets)
    running = weights.take(order, axis=0).cumsum(axis=0)
    left, total = running[cuts], running[-1]
    balance = left * (total - left)
    factors = np.divide(total, balance, out=np.zeros(balance.shape), where=balance > 0)
    gains = np.einsum("cit,cit,cit->ci", sums, sums, factors) * (below < above)
    best = np.argmax(gains >= _TIE * gains.max(axis=0), axis=0)
    return np.array([gains[best, columns], below[best, columns], above[best, columns]])
