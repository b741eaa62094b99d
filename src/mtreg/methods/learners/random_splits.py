"""Growing many extra trees at once, with a random cut of every input tried at every node.

Nodes of about the same size, from all the trees, are padded to one size and split together. So
the search is a few passes over a dense array and one matrix product.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mtreg.numerics.arrays import Bools, Floats, Ints, row_blocks
from mtreg.predictors.forest import Forest

_LEAST_FILL = 0.6  # the least share of a padded node that is real rows
_CACHED_CELLS = 2**18
_TIE_BREAK = 1e-4


class Nodes(NamedTuple):
    """One tree. Its root is node 0, and a child comes after its parent."""

    children: Ints  # (nodes, 2); negative at a leaf
    inputs: Ints
    thresholds: Floats
    node_of_row: Ints  # the leaf of every row, whether the tree was grown on it or not


def random_trees(
    X: Floats, Y: Floats, weights: Floats, leaf_size: int, rng: np.random.Generator
) -> Iterator[Nodes]:
    """Grow a tree for each row of `weights`, (trees, rows), on the rows that have a weight."""
    n_trees, n_rows = weights.shape
    Y, cell_weights = Y.astype(np.float32), weights.astype(np.float32).ravel()
    cells = np.flatnonzero(weights)  # (tree, row) pairs. Each node owns a stretch of them.
    starts, sizes, left, inputs = np.zeros((4, 2 * len(cells) + n_trees), dtype=np.intp)
    thresholds = np.zeros(len(starts), dtype=np.float32)
    sizes[:n_trees] = np.count_nonzero(weights, axis=1)
    starts[:n_trees] = np.cumsum(sizes[:n_trees]) - sizes[:n_trees]

    waiting, n_nodes = np.arange(n_trees), n_trees
    while len(waiting := waiting[sizes[waiting] >= 2 * leaf_size]):
        size = sizes[waiting].max()
        is_due = sizes[waiting] >= _LEAST_FILL * size
        due, first_child = waiting[is_due], n_nodes
        per_block = _CACHED_CELLS // (X.shape[1] * max(size, Y.shape[1])) + 1
        for block in row_blocks(len(due), per_block):
            nodes, steps = due[block], np.arange(size)[:, None]
            is_real = steps < sizes[nodes]
            places = starts[nodes] + np.minimum(steps, sizes[nodes] - 1)
            own = cells[places]
            rows = own % n_rows
            padded = X.take(rows, axis=0), Y.take(rows, axis=0), cell_weights[own] * is_real
            is_split, inputs[nodes], thresholds[nodes] = _best_cuts(*padded, leaf_size, rng)

            goes_left = (X[rows, inputs[nodes]] <= thresholds[nodes]) & is_real
            order = np.argsort(~goes_left, axis=0, kind="stable")
            cells[places[is_real]] = np.take_along_axis(own, order, axis=0)[is_real]
            nodes, n_left = nodes[is_split], goes_left.sum(axis=0)[is_split]
            left[nodes] = new = n_nodes + 2 * np.arange(len(nodes))
            starts[new], starts[new + 1] = starts[nodes], starts[nodes] + n_left
            sizes[new], sizes[new + 1] = n_left, sizes[nodes] - n_left
            n_nodes += 2 * len(nodes)
        waiting = np.append(waiting[~is_due], np.arange(first_child, n_nodes))

    tree_of_node = cells[starts[:n_nodes]] // n_rows
    return _one_by_one(X, tree_of_node, left[:n_nodes], inputs, thresholds)


def _best_cuts(
    X: Floats, Y: Floats, weights: Floats, leaf_size: int, rng: np.random.Generator
) -> tuple[Bools, Ints, Floats]:
    """Return whether each node can be split, on which input, and at which threshold.

    The arrays are (rows, nodes, …), and X is overwritten.
    """
    low, high = X.min(axis=0), X.max(axis=0)
    draws = rng.random(low.shape, dtype=np.float32)
    cuts = low + draws * (high - low)
    np.copyto(cuts, low, where=cuts >= high)
    goes_left = np.less_equal(X, cuts, out=X)

    Y = Y - Y[0]
    is_mixed = Y.any(axis=0).any(axis=1)
    shares = weights / weights.sum(axis=0)
    Y -= np.einsum("rn,rnt->nt", shares, Y)
    moments = np.dstack([Y * shares[:, :, None], shares, weights > 0])
    sums = moments.transpose(1, 2, 0) @ goes_left.transpose(1, 0, 2)  # (nodes, moments, inputs)
    excess, left_share, n_left = sums[:, :-2], sums[:, -2], sums[:, -1]
    gains = np.einsum("nti,nti->ni", excess, excess) + 1e-20
    gains /= np.maximum(left_share * (1 - left_share), 1e-7)
    # In a small node many inputs part the rows alike, and none of them may be favoured.
    gains *= 1 + _TIE_BREAK * np.roll(draws, 1, axis=1)
    n_right = np.count_nonzero(weights, axis=0).astype(np.float32)[:, None] - n_left
    gains *= np.minimum(n_left, n_right) >= leaf_size
    best = np.arange(len(gains)), gains.argmax(axis=1)
    return is_mixed & (gains[best] > 0), best[1], cuts[best]


def _one_by_one(
    X: Floats, tree_of_node: Ints, left: Ints, inputs: Ints, thresholds: Floats
) -> Iterator[Nodes]:
    """Yield the separate trees of nodes that were numbered together. `left` is 0 at a leaf."""
    counts, splits = np.bincount(tree_of_node), np.flatnonzero(left)
    children, links = np.column_stack([left, left + 1]), ~np.arange(len(left))
    links[splits] = np.arange(len(splits))
    branches = inputs[splits], thresholds[splits], links[children[splits]]
    forest = Forest(links[: len(counts)], *branches, np.zeros((len(left), 0)), X.shape[1])

    own_numbers = np.empty(len(left), dtype=np.intp)
    trees = np.split(np.argsort(tree_of_node, kind="stable"), np.cumsum(counts)[:-1])
    for nodes, leaves in zip(trees, forest.leaves(X).T, strict=True):
        own_numbers[nodes] = np.arange(len(nodes))
        own_children = np.where(left[nodes, None] > 0, own_numbers[children[nodes]], -1)
        yield Nodes(own_children, inputs[nodes], thresholds[nodes], own_numbers[leaves])
