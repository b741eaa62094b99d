"""Rules for several targets: the leaves of many small random trees."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.core.problem import Problem
from mtreg.learners.clustering_tree import ClusteringTree, grow_clustering_tree
from mtreg.numerics.arrays import Bools, Floats, Ints

_MEAN_DEPTH = 3
_MOST_DEPTH = 6
_TREE_ROWS = 2000


@storable("rules")
@dataclass(frozen=True)
class Rules:
    """A rule covers the rows that meet all its conditions, which lie one after another."""

    lengths: Ints  # (rules,) the number of conditions
    inputs: Ints  # (conditions,)
    is_above: Bools  # input > threshold, or else input ≤ threshold
    thresholds: Floats
    margins: Floats  # from a threshold to the nearest value that its tree saw

    def __post_init__(self) -> None:
        require(self.lengths.dtype.kind == self.inputs.dtype.kind == "i", "rule indices")
        require(self.lengths.ndim == 1 and (self.lengths > 0).all(), "a rule without conditions")
        shape = (sum(self.lengths.tolist()),)
        arrays = (self.inputs, self.is_above, self.thresholds, self.margins)
        require(all(array.shape == shape for array in arrays), "conditions")
        require(self.is_above.dtype == bool and (self.inputs >= 0).all(), "conditions")
        require(
            np.isfinite(self.thresholds).all() and np.isfinite(self.margins).all(), "thresholds"
        )

    def __len__(self) -> int:
        return len(self.lengths)

    def conditions_of(self, rule: int) -> range:
        start = int(self.lengths[:rule].sum())
        return range(start, start + self.lengths[rule])

    def cover(self, X: Floats) -> Bools:
        """(rows, rules)."""
        is_met = (X.T[self.inputs] > self.thresholds[:, None]) == self.is_above[:, None]
        covered = np.ones((len(self), len(X)), dtype=bool)
        starts = self.lengths.cumsum() - self.lengths
        for place in range(self.lengths.max(initial=0)):
            covered &= is_met[starts + np.minimum(place, self.lengths - 1)]
        return covered.T

    def where(self, is_kept: Bools) -> Self:
        kept = np.repeat(is_kept, self.lengths)
        return replace(
            self,
            lengths=self.lengths[is_kept],
            inputs=self.inputs[kept],
            is_above=self.is_above[kept],
            thresholds=self.thresholds[kept],
            margins=self.margins[kept],
        )


class _Condition(NamedTuple):
    input: int
    is_above: bool
    threshold: float
    margin: float


def random_rules(problem: Problem, n_trees: int) -> Rules:
    """The leaves of trees of random depth, on random rows and inputs, less those that repeat."""
    rng = problem.rng()
    n_rows = min(_TREE_ROWS, math.ceil(0.632 * problem.n_rows))  # as many as a bootstrap holds
    found: list[list[_Condition]] = []
    for number in range(n_trees):
        tree = grow_clustering_tree(
            problem.branch(number).rows(rng.choice(problem.n_rows, n_rows, replace=False)),
            max_depth=min(_MOST_DEPTH, 1 + rng.poisson(_MEAN_DEPTH - 1)),
            inputs_per_split=math.ceil(math.sqrt(problem.n_inputs)),
        )
        found += _leaf_conditions(tree)
    found.sort(key=len)
    flat = [condition for rule in found for condition in rule]
    inputs, is_above, thresholds, margins = np.reshape(flat, (-1, 4)).T.copy()
    lengths = np.array([len(rule) for rule in found], dtype=np.int64)
    rules = Rules(lengths, inputs.astype(np.int64), is_above > 0, thresholds, margins)
    return rules.where(_is_new(rules.cover(problem.X)))


def _leaf_conditions(tree: ClusteringTree) -> list[list[_Condition]]:
    # A later condition on the same input and side is the tighter one, and replaces the earlier.
    paths: list[dict[tuple[int, bool], _Condition]] = [{}]
    for split, parent in enumerate(tree.parents):
        column = int(tree.inputs[split])
        for is_above in (False, True):
            condition = _Condition(column, is_above, tree.thresholds[split], tree.margins[split])
            paths.append(paths[parent] | {(column, is_above): condition})
    leaves = (node for node in range(1, len(paths)) if not tree.splits_of(node))
    return [list(paths[leaf].values()) for leaf in leaves]


def _is_new(covered: Bools) -> Bools:
    """Which rules are the first to part the rows in their way. A rule's opposite adds nothing."""
    firsts: dict[bytes, int] = {}
    for rule, rows in enumerate(covered.T):
        firsts.setdefault(np.packbits(rows ^ rows[0]).tobytes(), rule)
    return np.isin(np.arange(covered.shape[1]), list(firsts.values()))
