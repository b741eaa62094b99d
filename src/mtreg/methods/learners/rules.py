"""Rules for several targets: the leaves of small random trees, and a sparse path of weights."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.clustering_tree import grow_clustering_tree
from mtreg.numerics.arrays import Bools, Floats, Ints
from mtreg.predictors.primitives import Linear

_MEAN_DEPTH = 3
_MOST_DEPTH = 6
_TREE_ROWS = 2000
_STEP = 0.2  # a step takes one term this share of the way to its best weight
_TINY = 1e-12


@storable("rules")
@dataclass(frozen=True)
class Rules:
    """Rules with their conditions stored end to end. A rule covers rows that meet them all."""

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
        """Return a mask, as (rows, rules), of the rows that each rule covers."""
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


def random_rules(problem: Problem, n_trees: int) -> Rules:
    """Return the distinct leaves of trees of random depth, grown on random rows and inputs."""
    rng = problem.rng()
    n_rows = min(_TREE_ROWS, math.ceil(0.632 * problem.n_rows))  # as many as a bootstrap holds
    found: list[list[tuple[int, bool, float, float]]] = []
    for number in range(n_trees):
        tree = grow_clustering_tree(
            problem.branch(number).rows(rng.choice(problem.n_rows, n_rows, replace=False)),
            max_depth=min(_MOST_DEPTH, 1 + rng.poisson(_MEAN_DEPTH - 1)),
            inputs_per_split=math.ceil(math.sqrt(problem.n_inputs)),
        )
        # A later condition on the same input and side is the tighter, and replaces the earlier.
        paths: list[dict[tuple[int, bool], tuple[float, float]]] = [{}]
        for split, (parent, column) in enumerate(zip(tree.parents, tree.inputs, strict=True)):
            cut = tree.thresholds[split], tree.margins[split]
            paths += [paths[parent] | {(column, is_above): cut} for is_above in (False, True)]
        leaves = (paths[node] for node in range(1, len(paths)) if not tree.splits_of(node))
        found += [[(*test, *cut) for test, cut in leaf.items()] for leaf in leaves]
    found.sort(key=len)
    flat = [condition for rule in found for condition in rule]
    inputs, is_above, thresholds, margins = np.reshape(flat, (-1, 4)).T.copy()
    lengths = np.array([len(rule) for rule in found], dtype=np.int64)
    rules = Rules(lengths, inputs.astype(np.int64), is_above > 0, thresholds, margins)
    return rules.where(_is_new(rules.cover(problem.X)))


def _is_new(covered: Bools) -> Bools:
    """Tell which rules split the rows in a new way. A rule's opposite is not new."""
    firsts: dict[bytes, int] = {}
    for rule, rows in enumerate(covered.T):
        firsts.setdefault(np.packbits(rows ^ rows[0]).tobytes(), rule)
    return np.isin(np.arange(covered.shape[1]), list(firsts.values()))


def stagewise_path(
    problem: Problem, n_rules: int, max_terms: int, stops: Sequence[int]
) -> Iterator[Linear]:
    """Yield the model after each number of steps in `stops`. The first inputs are rules, 0 or 1.

    A term is an input times a fixed direction among the targets, with one weight. A rule points
    to the mean of the rows that it covers; any other input has a term for each target. A step
    moves the weight with the steepest gradient. Once `max_terms` have moved, no other may.
    """
    features, n_targets = problem.X, problem.n_targets
    weights = problem.weights[:, None] * problem.measured
    weights /= np.maximum(weights.sum(axis=0), _TINY)  # so each target counts alike
    Y = np.nan_to_num(problem.Y)
    target_means = (weights * Y).sum(axis=0)
    means = features.T @ weights  # (features, targets), as are the covariances
    with_targets = features.T @ (weights * (Y - target_means))

    directions = with_targets[:n_rules] / np.maximum(means[:n_rules], _TINY)
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), _TINY)

    def by_term(covariances: Floats) -> Floats:
        along = np.einsum("rt,rt->r", covariances[:n_rules], directions)
        return np.concatenate([along, covariances[n_rules:].ravel()])

    def term_at(term: int) -> tuple[int, Floats]:
        if term < n_rules:
            return term, directions[term]
        column, target = divmod(term - n_rules, n_targets)
        return n_rules + column, np.eye(1, n_targets, target)[0]

    gradient = by_term(with_targets)
    may_move = np.ones(len(gradient), dtype=bool)
    gram: dict[int, Floats] = {}  # only the columns of the terms that have moved
    coef = np.zeros(means.shape)
    for n_steps in np.diff(stops, prepend=0):
        for _ in range(n_steps):
            slopes = np.abs(gradient) * may_move
            term = int(slopes.argmax())
            if slopes[term] < _TINY:
                break
            feature, direction = term_at(term)
            if term not in gram:
                centred = features[:, feature, None] - means[feature]
                gram[term] = by_term(features.T @ (weights * centred * direction))
                if len(gram) == max_terms:
                    may_move = np.isin(np.arange(len(gradient)), list(gram))
            step = _STEP * gradient[term] / max(gram[term][term], _TINY)
            coef[feature] += step * direction
            gradient -= step * gram[term]
        yield Linear(coef.copy(), target_means - (coef * means).sum(axis=0))
