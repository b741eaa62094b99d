"""Growing many trees on one problem, and keeping them as a `Forest`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.random_splits import Nodes, random_trees
from mtreg.numerics.arrays import Floats, Ints
from mtreg.predictors.forest import Forest, shift_links

_GRID_BITS = 8
_WEIGHT_BITS = 16
_SPREAD_ROWS = 2000
_LARGEST_INPUT = 1e30


def on_grid(Y: Floats) -> Floats:
    """Round standardised targets to about 1/256 of their typical spread, for choosing splits.

    Trees meet many equally good splits. Unrounded, the last digits of a target would choose among
    them, and a change of its units would grow another tree.
    """
    steps = np.empty(Y.shape[1])
    for column, values in enumerate(Y[:: len(Y) // _SPREAD_ROWS + 1].T):
        distinct = np.unique(np.round(values[~np.isnan(values)], 4))
        spread = (
            distinct[3 * len(distinct) // 4] - distinct[len(distinct) // 4] if len(distinct) else 1
        )
        steps[column] = 2.0 ** (np.round(np.log2(np.clip(spread, 2**-10, 1))) - _GRID_BITS)
    return np.round(Y / steps) * steps


def short_weights(weights: Floats) -> Floats:
    """Round off the weights' last digits, for the same reason as `on_grid`."""
    fractions, exponents = np.frexp(weights)
    return np.ldexp(np.round(fractions * 2**_WEIGHT_BITS), exponents - _WEIGHT_BITS)


class GrownTree(NamedTuple):
    """One tree, in arrays as in `Forest`.

    A leaf link below −rows points into `values`, and any other leaf link points to a row.
    """

    root: Ints
    inputs: Ints
    thresholds: Floats
    children: Ints
    values: Floats  # of the leaves that hold several rows
    leaves: Ints  # where each row of the problem lands, as an index into [Y; values]


class Grower:
    """A grower of trees on a problem with no missing target, set as `DecisionTreeRegressor` is."""

    def __init__(self, problem: Problem, **settings: Any) -> None:
        self._problem, self._settings = problem, settings
        self._grows_together = settings.get("splitter") == "random" and not settings["max_features"]
        self._Y = np.ascontiguousarray(on_grid(problem.Y))
        self._weights = short_weights(problem.weights)
        # scikit-learn works in float32 and cannot part values within 1e-7 of each other, so the
        # bulk of each input is brought to about ±1, whatever its units, offset and outliers.
        sample = np.sort(problem.X[:: problem.n_rows // _SPREAD_ROWS + 1], axis=0)
        self._centres = sample[len(sample) // 2].astype(np.float64)
        distances = np.sort(np.abs(sample - self._centres), axis=0)
        # The median of the nonzero distances.
        middle = (len(sample) - 1 + (distances == 0).sum(axis=0)) // 2
        self._scales = np.ldexp(1.0, np.frexp(distances[middle, np.arange(problem.n_inputs)])[1])
        self._X = np.empty(
            problem.X.shape, dtype=np.float32, order="C" if self._grows_together else "F"
        )
        for column, values in enumerate(problem.X.T):
            scaled = (values - self._centres[column]) / self._scales[column]
            self._X[:, column] = np.clip(scaled, -_LARGEST_INPUT, _LARGEST_INPUT)

    def grow(self, counts: Ints, random_state: np.random.RandomState) -> GrownTree:
        """Grow one tree, in which each row counts as many times as `counts` says."""
        model = DecisionTreeRegressor(random_state=random_state, **self._settings)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            model.fit(self._X, self._Y, sample_weight=counts * self._weights, check_input=False)
        tree = model.tree_
        children = np.column_stack([tree.children_left, tree.children_right])
        nodes = Nodes(children, tree.feature, tree.threshold, tree.apply(self._X))
        return self._linked(nodes, counts)

    def grow_many(self, samples: Sequence[Ints], seed: int) -> list[GrownTree]:
        """Grow a tree for each array of counts. Extra trees on all inputs are grown together."""
        if not self._grows_together:
            # Seeding takes longer than growing a small tree, so it is done once.
            random_state = np.random.RandomState(seed)
            return [self.grow(counts, random_state) for counts in samples]
        weights, leaf_size = np.array(samples) * self._weights, self._settings["min_samples_leaf"]
        trees = random_trees(self._X, self._Y, weights, leaf_size, np.random.default_rng(seed))
        return list(map(self._linked, trees, samples))

    def _linked(self, tree: Nodes, counts: Ints) -> GrownTree:
        value_of_node, values = self._leaf_values(tree.node_of_row, counts, len(tree.children))
        splits = np.flatnonzero(tree.children[:, 0] >= 0)
        links = ~value_of_node
        links[splits] = np.arange(len(splits))
        inputs = tree.inputs[splits].astype(np.int32)
        thresholds = tree.thresholds[splits] * self._scales[inputs] + self._centres[inputs]
        children, leaves = links[tree.children[splits]], value_of_node[tree.node_of_row]
        return GrownTree(links[:1], inputs, thresholds, children, values, leaves)

    def predict(self, tree: GrownTree, rows: Ints) -> Floats:
        """Return a tree's predictions for some rows of the problem."""
        leaves, n_rows = tree.leaves[rows], self._problem.n_rows
        predictions = self._problem.Y.take(leaves, axis=0, mode="clip")
        crowded = leaves >= n_rows
        predictions[crowded] = tree.values[leaves[crowded] - n_rows]
        return predictions

    def forest(self, trees: Sequence[GrownTree]) -> Forest:
        """Return the mean of the trees. Leaves that hold the same single row share its value."""
        n_rows = self._problem.n_rows
        links = []
        n_splits = n_values = 0
        for tree in trees:
            own = np.concatenate([tree.root, tree.children.ravel()])
            links.append(
                np.where((own < 0) & (~own < n_rows), own, shift_links(own, n_splits, n_values))
            )
            n_splits += len(tree.inputs)
            n_values += len(tree.values)
        roots = [own[0] for own in links]
        joined = np.concatenate([roots, *(own[1:] for own in links)], dtype=np.int32)
        used = np.bincount(~joined[joined < 0], minlength=n_rows).astype(bool)
        joined[joined < 0] = -used.cumsum(dtype=np.int32)[~joined[joined < 0]]
        return Forest(
            joined[: len(trees)],
            np.concatenate([tree.inputs for tree in trees]),
            np.concatenate([tree.thresholds for tree in trees]),
            joined[len(trees) :].reshape(-1, 2),
            np.concatenate([self._problem.Y[used[:n_rows]], *(tree.values for tree in trees)]),
            self._problem.n_inputs,
        )

    def _leaf_values(self, node_of_row: Ints, counts: Ints, n_nodes: int) -> tuple[Ints, Floats]:
        """Return each leaf's index into [Y; values], and the values: means of unrounded targets."""
        problem = self._problem
        rows = np.flatnonzero(counts)
        nodes = node_of_row[rows]
        crowded = np.bincount(nodes, minlength=n_nodes) > 1
        value_of_node = np.zeros(n_nodes, dtype=np.int32)
        value_of_node[nodes] = rows
        value_of_node[crowded] = problem.n_rows + np.arange(np.count_nonzero(crowded))

        rows = rows[crowded[nodes]]
        leaves = value_of_node[node_of_row[rows]] - problem.n_rows
        weights = counts[rows] * problem.weights[rows]
        cells = leaves[:, None] * np.intp(problem.n_targets) + np.arange(problem.n_targets)
        sums = np.bincount(cells.ravel(), (weights[:, None] * problem.Y[rows]).ravel())
        totals = np.bincount(leaves, weights)
        return value_of_node, sums.reshape(-1, problem.n_targets) / totals[:, None]
