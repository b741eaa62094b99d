import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

from mtreg.data.folds import Fold
from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.boosting import boosted_trees
from mtreg.methods.learners.histogram_trees import bin_inputs, grow_tree

QUICK = {"n_trees": 60, "learning_rate": 0.3}


def steps(n_rows, seed=0, n_targets=2):
    """Three steps for each target, on inputs of its own or shared ones."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    columns = np.arange(3 * n_targets).reshape(n_targets, 3) % 6
    Y = (X[:, columns] > [-0.53, 0.11, 0.97]) @ [1.0, -1.5, 0.7]
    return Problem(X, Y + 0.1 * rng.normal(size=Y.shape), np.ones(n_rows), [], 0)


def boost(problem, **settings):
    return boosted_trees(problem, [problem.last_fold(20_000)], **settings)


def errors_on_new_rows(predict, n_targets=2):
    new = steps(3000, seed=1, n_targets=n_targets)
    return np.sqrt(new.errors(predict(new.X)))


@given(arrays(float, (12, 2), elements=st.floats(allow_nan=False, allow_infinity=False)))
def test_codes_and_edges_agree_on_any_numbers(X):
    edges, codes = bin_inputs(X, np.arange(8), np.arange(12))
    for column in range(2):
        cuts = np.arange(0, edges.shape[1] - 1, 97)
        assert_array_equal(X[:, [column]] <= edges[column, cuts], codes[column, :, None] <= cuts)
        assert len(set(codes[column, :8])) == len(set(X[:8, column]))


def test_with_a_bin_for_each_value_each_root_grows_the_exact_tree():
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(2000, 4)).astype(float)
    Y = np.sin(X @ rng.normal(size=(4, 2))) + X[:, :2]
    weights = rng.uniform(0.5, 2, 2000)
    codes = bin_inputs(X, np.arange(2000), np.arange(2000)).codes
    moments = np.column_stack([Y * weights[:, None], weights]).astype(np.float32)
    roots = np.arange(2000) // 1000
    settings = {"n_roots": 2, "depth": 3, "leaf_weight": 0.1, "least_gain": 0}
    leaves = grow_tree(codes.T.copy(), np.arange(4), moments, roots, **settings).leaves(
        codes, roots
    )
    for own in (roots == 0, roots == 1):
        exact = DecisionTreeRegressor(max_depth=3).fit(X[own], Y[own], weights[own]).apply(X[own])
        pairs = set(zip(leaves[own], exact, strict=True))
        assert len(pairs) == len(set(leaves[own])) == len(set(exact)) == 8


def test_it_learns_steps_better_than_scikit_learns_boosting():
    problem = steps(6000)
    peers = [HistGradientBoostingRegressor(random_state=0).fit(problem.X, y) for y in problem.Y.T]
    theirs = errors_on_new_rows(lambda X: np.column_stack([peer.predict(X) for peer in peers]))
    assert (errors_on_new_rows(boost(problem).predictor.predict) < theirs).all()


def test_many_targets_share_the_search():
    fit = boost(steps(3000, n_targets=30), **QUICK)
    assert errors_on_new_rows(fit.predictor.predict, n_targets=30).max() < 0.14


def test_only_the_last_folds_test_rows_are_held_out_and_they_train_nothing():
    folds = [Fold(np.arange(200), np.arange(200, 500)), Fold(np.arange(500), np.arange(500, 700))]
    problem = replace(steps(800), folds=folds)
    problem.Y[690:] = 1000
    fit = boost(problem, **QUICK)
    assert_array_equal(np.flatnonzero(~np.isnan(fit.held_out[:, 0])), folds[-1].test)
    assert_allclose(fit.held_out[500:700], fit.predictor.predict(problem.X[500:700]))
    assert np.abs(fit.predictor.predict(problem.X)).max() < 3


def test_folds_that_are_boosted_together_learn_only_from_their_own_rows():
    problem = steps(1200)
    problem.Y[600:] *= -1
    first, second = np.arange(600), np.arange(600, 1200)
    folds = [Fold(first[:500], first[500:]), Fold(second[:500], second[500:])]
    fit = boosted_trees(problem, folds, **QUICK)
    assert problem.loss(fit.held_out) < 0.3
    assert np.std(fit.predictor.predict(problem.X)) < 0.2  # the two models cancel


def test_a_target_of_pure_noise_stops_early():
    problem = steps(2000)
    problem.Y[:, 1] = np.random.default_rng(5).normal(size=2000)
    predictions = boost(problem).predictor.predict(problem.X)
    assert predictions[:, 1].std() < 0.1 < 0.8 < predictions[:, 0].std()


def test_no_row_need_be_complete():
    problem = steps(4000)
    problem.Y[::2, 0] = problem.Y[1::2, 1] = np.nan
    assert errors_on_new_rows(boost(problem, **QUICK).predictor.predict).max() < 0.15


def test_a_target_that_no_test_row_measured_is_learned_too():
    problem = replace(steps(2400), folds=[Fold(np.arange(2000), np.arange(2000, 2400))])
    problem.Y[2000:, 1] = np.nan
    assert errors_on_new_rows(boost(problem, **QUICK).predictor.predict).max() < 0.15


def test_weights_give_a_weighted_mean():
    problem = steps(3000)
    is_heavy = np.arange(3000) % 2 == 0
    problem = replace(problem, Y=problem.Y + is_heavy[:, None], weights=0.2 + 1.6 * is_heavy)
    shift = boost(problem, **QUICK).predictor.predict(problem.X) - steps(3000).Y
    assert_allclose(shift.mean(axis=0), 0.9, atol=0.03)


@pytest.mark.parametrize("X", [[[0.0], [1.0]], [[1.0]] * 9, [[0.0], [1.0], [1.0], [1.0], [1.0]]])
def test_tiny_and_constant_tables_give_finite_predictions(X):
    X = np.array(X)
    problem = Problem(X, np.linspace(-1, 1, len(X))[:, None], np.ones(len(X)), [], 0)
    assert np.abs(boost(problem).predictor.predict(X)).max() <= 1


def test_float32_inputs_are_not_copied_as_float64():
    X = np.random.default_rng(0).standard_normal((150_000, 40), dtype=np.float32)
    X[:, 1:30] = X[:, :1]
    problem = Problem(X, np.sign(X[:, :1]).astype(float), np.ones(len(X)), [], 0)
    tracemalloc.start()
    fit = boost(problem, n_trees=2, learning_rate=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes
    assert problem.loss(fit.held_out) < 0.05
