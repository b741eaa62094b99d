"""Growing a multi-target tree on binned inputs, a level at a time, in numpy.

Each input has 8,192 fine bins, which make up 32 coarse ones. Histograms of the coarse bins choose
a split, and the rows near it then settle its place among the fine bins. So the search is small,
and yet a sharp step is found almost exactly.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mtreg.numerics.arrays import Floats, Ints, row_blocks

_COARSE_BINS = 32
_FINE_PER_COARSE = 256
_FINE_BINS = _COARSE_BINS * _FINE_PER_COARSE
_EDGE_ROWS = 50_000
_BLOCK_ROWS = 2**15
_RUNNING_SUM = np.tri(_COARSE_BINS, dtype=np.float32)  # far quicker as a product than as cumsum


class Bins(NamedTuple):
    """Binned inputs. A value is ≤ `edges[input, k]` exactly if its code is ≤ k."""

    edges: Floats  # (inputs, fine bins)
    codes: Ints  # (inputs, rows)


def bin_inputs(X: Floats, train: Ints, rows: Ints) -> Bins:
    """Return the codes of some rows, in bins that are learned from the rows `train`."""
    sample = train[:: len(train) // _EDGE_ROWS + 1]
    edges = np.array([_edges(column[sample].astype(np.float64)) for column in X.T])
    codes = np.empty((X.shape[1], len(rows)), dtype=np.int16)
    for block in row_blocks(len(rows), _BLOCK_ROWS):
        for column, values in enumerate(X[rows[block]].T):
            order = np.argsort(values)  # sorting and then searching is quicker than searching
            codes[column, block][order] = np.searchsorted(edges[column, :-1], values[order])
    return Bins(edges, codes)


def _edges(values: Floats) -> Floats:
    """Space the edges half by rows and half by distinct values, so a rare level gets a bin."""
    distinct, counts = np.unique(values, return_counts=True)
    shares = np.cumsum(counts / len(values) + 1 / len(distinct)) / 2
    below = np.searchsorted(shares, (np.arange(_FINE_BINS) + 0.5) / _FINE_BINS)
    between = distinct[:-1] / 2 + distinct[1:] / 2
    between = np.where(between < distinct[1:], between, distinct[:-1])  # adjacent floats
    return np.append(between, np.inf)[below]


class Level(NamedTuple):
    """The splits at one depth. Nodes are numbered in the order of their making, roots first."""

    nodes: Ints
    inputs: Ints
    cuts: Ints  # the last code that goes left
    left: Ints  # the left child; the right one follows it


@dataclass(frozen=True)
class BinnedTree:
    """A tree on bin codes. Several trees that were grown together are one with several roots."""

    levels: list[Level]
    n_roots: int

    @property
    def n_nodes(self) -> int:
        return self.n_roots + 2 * sum(len(level.nodes) for level in self.levels)

    def leaves(self, codes: Ints, roots: Ints) -> Ints:
        """Return the node at which each row ends, if it starts at its entry of `roots`."""
        n_rows, cells = codes.shape[1], codes.ravel()
        # A leaf is a split that sends every row left, to itself.
        starts = np.zeros(self.n_nodes, dtype=np.intp)
        cuts = np.full(self.n_nodes, _FINE_BINS, dtype=codes.dtype)
        left = np.arange(self.n_nodes)
        for level in self.levels:
            starts[level.nodes] = level.inputs * n_rows
            cuts[level.nodes] = level.cuts
            left[level.nodes] = level.left
        leaves = np.empty(n_rows, dtype=np.intp)
        for block in row_blocks(n_rows, _BLOCK_ROWS):
            rows = np.arange(block.start, block.stop)
            at = roots[block]
            for _ in self.levels:
                at = left.take(at) + (cells.take(starts.take(at) + rows) > cuts.take(at))
            leaves[block] = at
        return leaves


def sums_by_label(labels: Ints, values: Floats, n_labels: int) -> Floats:
    """Add each row of `values` to each of its `labels`, and return sums as (labels, columns).

    It is `bincount` for all columns at once, in one compiled pass and without a copy.
    """
    starts = np.arange(0, labels.size + 1, labels.size // len(values), dtype=labels.dtype)
    ones = np.ones(labels.size, dtype=values.dtype)
    return sparse.csc_array((ones, labels.ravel(), starts), shape=(n_labels, len(values))) @ values


def grow_tree(
    codes: Ints,
    inputs: Ints,
    moments: Floats,
    roots: Ints,
    *,
    n_roots: int,
    depth: int,
    leaf_weight: float,
    least_gain: float,
) -> BinnedTree:
    """Grow the tree whose splits most reduce the squared error, summed over some targets.

    `codes` is (rows, inputs), and `inputs` names its columns. `moments` has, in float32, each
    row's weighted targets and then its weight. Rows with different `roots` grow separate trees.
    """
    levels: list[Level] = []
    coarse = (codes // _FINE_PER_COARSE).astype(np.int8)
    nodes, rows = np.arange(n_roots), np.arange(len(codes))
    slots = roots  # each row's node, as an index into `nodes`
    sums = _running_sums(coarse, moments, slots, n_roots)
    while True:
        gains, columns, bins = _best_splits(sums, leaf_weight)
        splits = gains > least_gain
        if not splits.any():
            return BinnedTree(levels, n_roots)
        if not splits.all():
            goes_on = splits.take(slots)
            rows, slots = rows[goes_on], (np.cumsum(splits) - 1).take(slots[goes_on])
            sums, columns, bins = sums.compress(splits, axis=1), columns[splits], bins[splits]
        each = np.arange(len(columns))
        values = codes.ravel().take(rows * len(inputs) + columns.take(slots))
        left, total = sums[bins, each, columns], sums[-1, each, columns]
        cuts = _fine_cuts(values, moments, rows, slots, bins, left, total - left)
        first_child = nodes[-1] + 1
        levels.append(Level(nodes[splits], inputs[columns], cuts, first_child + 2 * each))
        if len(levels) == depth:
            return BinnedTree(levels, n_roots)
        nodes = first_child + np.arange(2 * len(each))
        slots = 2 * slots + (values > cuts.take(slots))
        sums = _children_sums(sums, coarse, moments, rows, slots)


def _running_sums(coarse: Ints, moments: Floats, slots: Ints, n_slots: int) -> Floats:
    """Sum the moments of the rows up to each coarse bin, as (bins, slots, inputs, moments)."""
    n_inputs = coarse.shape[1]
    n_cells = n_slots * n_inputs
    first_cells = np.arange(n_cells, dtype=np.int32).reshape(n_slots, n_inputs)
    sums = np.zeros((_COARSE_BINS * n_cells, moments.shape[1]), dtype=np.float32)
    for block in row_blocks(len(slots), _BLOCK_ROWS // 4):
        labels = np.multiply(coarse[block], n_cells, dtype=np.int32)
        labels += first_cells.take(slots[block], axis=0)
        sums += sums_by_label(labels, moments[block], len(sums))
    running = _RUNNING_SUM @ sums.reshape(_COARSE_BINS, -1)
    return running.reshape(_COARSE_BINS, n_slots, n_inputs, -1)


def _children_sums(
    parents: Floats, coarse: Ints, moments: Floats, rows: Ints, slots: Ints
) -> Floats:
    """Return the children's running sums. The smaller child is summed, and the other subtracted."""
    n_parents = parents.shape[1]
    sizes = np.bincount(slots, minlength=2 * n_parents).reshape(n_parents, 2)
    smaller = 2 * np.arange(n_parents) + sizes.argmin(axis=1)
    is_smaller = np.zeros(2 * n_parents, dtype=bool)
    is_smaller[smaller] = True
    summed = np.flatnonzero(is_smaller.take(slots))
    rows, slots = rows.take(summed), slots.take(summed)
    sums = _running_sums(
        coarse.take(rows, axis=0), moments.take(rows, axis=0), slots >> 1, n_parents
    )
    children = np.empty((_COARSE_BINS, 2 * n_parents, *parents.shape[2:]), dtype=np.float32)
    children[:, smaller] = sums
    children[:, smaller ^ 1] = parents - sums
    return children


def _best_splits(sums: Floats, leaf_weight: float) -> tuple[Floats, Ints, Ints]:
    """Return the gain, the column and the last left-hand coarse bin of each slot's best split."""
    left = np.ascontiguousarray(np.moveaxis(sums, 3, 0))  # (moments, bins, slots, inputs)
    weight, left_weight = left[-1, -1], left[-1, :-1]
    right_weight = weight - left_weight
    means = left[:-1, -1:] / np.maximum(weight, leaf_weight)
    excess = left[:-1, :-1] - left_weight * means
    gains = np.einsum("m...,m...->...", excess, excess)
    gains *= np.minimum(left_weight, right_weight) >= leaf_weight
    gains *= weight / np.maximum(left_weight * right_weight, leaf_weight**2)
    slots = np.arange(sums.shape[1])
    columns = gains.max(axis=0).argmax(axis=1)
    bins = gains[:, slots, columns].argmax(axis=0)
    return gains[bins, slots, columns], columns, bins


def _fine_cuts(
    values: Ints, moments: Floats, rows: Ints, slots: Ints, bins: Ints, left: Floats, right: Floats
) -> Ints:
    """Move each cut, within the coarse bins beside it, to where the two sides' means fit best."""
    width = 2 * _FINE_PER_COARSE
    left_mean, right_mean = left[:, :-1] / left[:, -1:], right[:, :-1] / right[:, -1:]
    # A row's moments times this is half the squared error that it saves by going left.
    saving = np.column_stack([left_mean - right_mean, (right_mean**2 - left_mean**2).sum(1) / 2])
    starts = bins * _FINE_PER_COARSE
    places = values - starts.take(slots)
    near = np.flatnonzero((places >= 0) & (places < width))
    slots = slots.take(near)
    saved = np.einsum("ij,ij->i", moments.take(rows.take(near), axis=0), saving.take(slots, axis=0))
    totals = np.bincount(slots * width + places.take(near), saved, len(bins) * width)
    totals = totals.reshape(-1, width).cumsum(axis=1)
    # Empty bins tie, and the middle of them is the safest place for rows to come.
    first, last = totals.argmax(axis=1), width - 1 - totals[:, ::-1].argmax(axis=1)
    return starts + (first + last) // 2
