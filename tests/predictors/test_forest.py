from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mtreg.base.errors import InputError
from mtreg.predictors.forest import Forest

TREE = Forest(
    roots=np.array([0]),
    inputs=np.array([0, 1]),
    thresholds=np.array([1.0, 5.0]),
    children=np.array([[~0, 1], [~1, ~2]]),
    values=np.array([[1.0, 10.0], [2.0, 20.0], [3.0, 30.0]]),
    n_inputs=2,
)


def random_forest(rng, n_splits, n_trees):
    children = rng.integers(-5, 0, (n_splits, 2))
    later = np.arange(n_splits)[:, None] + rng.integers(1, 4, (n_splits, 2))
    children = np.where((later < n_splits) & (rng.random((n_splits, 2)) < 0.8), later, children)
    roots = rng.integers(-5, n_splits, n_trees)
    splits = rng.integers(3, size=n_splits), rng.normal(size=n_splits)
    return Forest(roots, *splits, children, rng.normal(size=(5, 2)), 3)


def walk(forest, link, row):
    while link >= 0:
        link = forest.children[link, int(row[forest.inputs[link]] > forest.thresholds[link])]
    return forest.values[~link]


def test_a_value_on_the_threshold_goes_left():
    X = np.array([[1.0, 9.0], [1.5, 5.0], [1.5, 5.1]])
    assert_array_equal(TREE.predict(X), TREE.values)


@given(st.integers(0, 999), st.integers(0, 40), st.integers(1, 6))
def test_it_predicts_as_a_plain_walk(seed, n_splits, n_trees):
    rng = np.random.default_rng(seed)
    forest, X = random_forest(rng, n_splits, n_trees), rng.normal(size=(10, 3))
    sums = np.array([sum(walk(forest, root, row) for root in forest.roots) for row in X])
    assert_allclose(forest.predict(X), sums / n_trees)
    assert_allclose(replace(forest, averaged=False).predict(X), sums)


def test_blocks_of_rows_and_trees_do_not_matter():
    rng = np.random.default_rng(0)
    forest, X = random_forest(rng, 30, 20), rng.normal(size=(4100, 3))
    assert_allclose(forest.predict(X)[::41], forest.predict(X[::41]))


def test_joined_forests_add_up():
    rng = np.random.default_rng(1)
    parts = [replace(random_forest(rng, size, 3), averaged=False) for size in (7, 0, 12)]
    X = rng.normal(size=(30, 3))
    joined = Forest.joined(parts, averaged=False)
    assert_allclose(joined.predict(X), sum(part.predict(X) for part in parts))


@pytest.mark.parametrize(
    "damage",
    [
        {"children": np.array([[~0, 1], [0, ~2]])},
        {"children": np.array([[~0, 1], [1, ~2]])},
        {"children": np.array([[~0, 2], [~1, ~2]])},
        {"children": np.array([[~0, 1], [~1, ~3]])},
        {"roots": np.array([2])},
        {"roots": np.array([0.0])},
        {"roots": np.zeros(0, dtype=int)},
        {"inputs": np.array([0, 2])},
        {"inputs": np.array([0, -1])},
        {"thresholds": np.array([1.0, np.nan])},
        {"values": np.full((3, 2), np.inf)},
    ],
)
def test_an_impossible_forest_is_refused(damage):
    with pytest.raises(InputError, match="inconsistent"):
        replace(TREE, **damage)
