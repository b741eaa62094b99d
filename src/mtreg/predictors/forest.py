"""An ensemble of binary trees as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats, Ints, row_blocks

_BLOCK_ROWS = 2048
_BLOCK_VALUES = 2**20  # bounds trees × rows × outputs held at once
_WALKERS = 2**14  # rows × trees that descend together, few enough to stay in the cache
_STEPS_PER_SWEEP = 4  # steps down between two checks for the rows that reached a leaf

Branch = tuple[int, float, int, int]  # a split's input, threshold and two links


@storable("forest")
@dataclass(frozen=True)
class Forest:
    """The mean, or the sum, of some trees.

    A link k ≥ 0 leads to split k. A link k < 0 is a leaf that predicts `values[~k]`, so leaves
    can share a value. A row takes the first link of a split if its input is ≤ the threshold.
    """

    roots: Ints  # (trees,) links
    inputs: Ints  # (splits,)
    thresholds: Floats  # (splits,)
    children: Ints  # (splits, 2) links, each to a leaf or to a later split
    values: Floats  # (distinct leaves, outputs)
    n_inputs: int
    averaged: bool = True

    def __post_init__(self) -> None:
        indices = (self.roots, self.inputs, self.children)
        require(all(array.dtype.kind == "i" for array in indices), "tree indices")
        require(self.roots.ndim == 1 and len(self.roots) > 0, "a forest without trees")
        require(self.inputs.ndim == 1 and self.thresholds.shape == self.inputs.shape, "tree splits")
        require(self.children.shape == (len(self.inputs), 2), "tree branches")
        require(self.thresholds.dtype.kind == "f", "tree thresholds")
        require(not np.isnan(self.thresholds).any(), "tree thresholds")
        require(self.values.ndim == 2 and self.values.dtype.kind == "f", "leaf values")
        require(np.isfinite(self.values).all(), "leaf values")
        require(((self.inputs >= 0) & (self.inputs < self.n_inputs)).all(), "a split on no input")
        for links in (self.roots, self.children):
            in_range = (links >= -len(self.values)) & (links < len(self.inputs))
            require(in_range.all(), "a branch that leads nowhere")
        leads_on = self.children > np.arange(len(self.inputs))[:, None]
        require((leads_on | (self.children < 0)).all(), "a tree with a cycle")

    @classmethod
    def joined(cls, forests: Sequence[Self], *, averaged: bool = True) -> Self:
        """Return one forest with all the trees of forests that share their inputs and outputs."""
        roots, children = [], []
        n_splits = n_values = 0
        for forest in forests:
            roots.append(shift_links(forest.roots, n_splits, n_values))
            children.append(shift_links(forest.children, n_splits, n_values))
            n_splits += len(forest.inputs)
            n_values += len(forest.values)
        return cls(
            np.concatenate(roots, dtype=np.int32),
            np.concatenate([forest.inputs for forest in forests], dtype=np.int32),
            np.concatenate([forest.thresholds for forest in forests]),
            np.concatenate(children, dtype=np.int32),
            np.concatenate([forest.values for forest in forests]),
            forests[0].n_inputs,
            averaged,
        )

    @classmethod
    def summed(cls, roots: list[int], splits: list[Branch], values: Floats, n_inputs: int) -> Self:
        """Return the sum of trees whose splits are listed and numbered from the leaves up."""
        inputs, thresholds, *sides = np.reshape(splits[::-1], (-1, 4)).T
        links = [np.array(roots), np.column_stack(sides).astype(np.intp)]
        first, children = (np.where(link < 0, link, len(splits) - 1 - link) for link in links)
        return cls(first, inputs.astype(np.intp), thresholds, children, values, n_inputs, False)

    @property
    def n_trees(self) -> int:
        return len(self.roots)

    def predict(self, X: Floats) -> Floats:
        predictions = np.empty((len(X), self.values.shape[1]))
        n_rows = _BLOCK_VALUES // (self.n_trees * self.values.shape[1])
        for block in row_blocks(len(X), max(1, min(_BLOCK_ROWS, n_rows))):
            predictions[block] = self.values.take(self.leaves(X[block]).T, axis=0).sum(axis=0)
        return predictions / self.n_trees if self.averaged else predictions

    def leaves(self, X: Floats) -> Ints:
        """Return the row of `values` that each tree gives to each row of X, as (rows, trees)."""
        require(X.shape[1] == self.n_inputs, "trees for another number of inputs")
        leaves = np.empty((len(X), self.n_trees), dtype=np.intp)
        for rows in row_blocks(len(X), _BLOCK_ROWS):
            block = np.ascontiguousarray(X[rows])
            for trees in row_blocks(self.n_trees, _WALKERS // len(block)):
                leaves[rows, trees] = self._descend(block, self.roots[trees]).T
        return leaves

    def _descend(self, X: Floats, roots: Ints) -> Ints:
        inputs, thresholds, children = self._walk
        cells = X.ravel()
        links = np.repeat(roots.astype(np.intp), len(X))
        row_starts = np.tile(np.arange(len(X)) * X.shape[1], len(roots))
        walking = np.flatnonzero(links >= 0)
        while len(walking):
            at, starts = links.take(walking), row_starts.take(walking)
            for _ in range(_STEPS_PER_SWEEP):
                goes_right = cells.take(starts + inputs.take(at)) > thresholds.take(at)
                at = children.take(2 * at + goes_right)
            links[walking] = at
            walking = walking.compress(at >= 0)
        return ~links.reshape(len(roots), len(X))

    @cached_property
    def _walk(self) -> tuple[Ints, Floats, Ints]:
        """The arrays of the splits, followed by one that leads to itself for each leaf, in reverse.

        A negative link then indexes its own entry, and a step needs no test for leaves.
        """
        n_values = len(self.values)
        loops = np.repeat(np.arange(-n_values, 0), 2)
        return (
            np.concatenate([self.inputs, np.zeros(n_values, dtype=np.int32)]),
            np.concatenate([self.thresholds, np.zeros(n_values)]),
            np.concatenate([self.children.ravel(), loops]),
        )


def shift_links(links: Ints, n_splits: int, n_values: int) -> Ints:
    """Return the links of a tree that is stored after so many other splits and values."""
    return np.where(links >= 0, links + n_splits, links - n_values)
