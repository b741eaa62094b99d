import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from mtreg.base.threads import using_threads
from mtreg.data.folds import Fold, shuffled_folds
from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.forests import bagged_trees, extra_trees, random_forest
from mtreg.methods.learners.growing import Grower

LEARNERS = pytest.mark.parametrize("learner", [bagged_trees, random_forest, extra_trees])


def waves(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, np.sin(2 * X[:, :2]) + X[:, [2]] + 0.2 * rng.normal(size=(n_rows, 2))


def problem_of(X, Y, folds=()):
    return Problem(X, Y, np.ones(len(X)), folds, 0)


def rmse(predictions, Y):
    return np.sqrt(np.mean((predictions - Y) ** 2))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-12, 0), (1e45, 0), (1, 1e9)])
def test_a_grown_tree_is_scikit_learns_in_any_units(scale, offset):
    X, Y = waves(200)
    Y = np.round(Y * 64) / 64  # already on the grower's grid
    counts = np.random.default_rng(0).integers(3, size=200)
    grower = Grower(problem_of(X * scale + offset, Y), min_samples_leaf=8)
    tree = grower.grow(counts, np.random.RandomState(0))
    expected = DecisionTreeRegressor(min_samples_leaf=8).fit(X, Y, counts).predict(X)
    assert_allclose(grower.forest([tree]).predict(X * scale + offset), expected, atol=1e-12)
    assert_allclose(grower.predict(tree, np.arange(200)), expected, atol=1e-12)


def test_out_of_bag_error_is_that_on_new_rows_and_of_scikit_learn():
    (X, Y), (X_new, Y_new) = waves(500), waves(2000, seed=1)
    fit = bagged_trees(problem_of(X, Y), n_trees=60)
    peer = RandomForestRegressor(60, min_samples_leaf=3, random_state=0).fit(X, Y)
    error = rmse(fit.predictor.predict(X_new), Y_new)
    assert error == pytest.approx(rmse(peer.predict(X_new), Y_new), rel=0.03)
    assert error == pytest.approx(rmse(fit.held_out, Y), rel=0.1)


@LEARNERS
@pytest.mark.parametrize("hold_out", ["free", "folds", "gaps"])
def test_a_held_out_prediction_ignores_its_row_and_its_twin(learner, hold_out):
    X, Y = waves(60)
    X[1] = X[0]
    rng = np.random.default_rng(0)
    folds = shuffled_folds(problem_of(X, Y).duplicates, 3, rng) if hold_out == "folds" else ()
    if hold_out == "gaps":
        Y[10:30, 0] = np.nan
    spiked = Y.copy()
    spiked[:2] = 1e4
    fit = learner(problem_of(X, spiked, folds), n_trees=30)
    assert np.abs(fit.held_out[:2]).max() < 5
    assert fit.predictor.predict(X[:1]).min() > 1000
    assert np.isfinite(fit.held_out).all()


@LEARNERS
def test_in_time_order_the_future_is_not_used_but_the_model_learns_it(learner):
    X, Y = np.arange(90.0)[:, None], np.repeat([[0.0], [1.0], [2.0]], 30, axis=0)
    folds = [Fold(np.arange(stop), np.arange(stop, stop + 30)) for stop in (30, 60)]
    fit = learner(problem_of(X, Y, folds), n_trees=10)
    assert_allclose(fit.held_out[:, 0], np.repeat([np.nan, 0, 1], 30))
    assert fit.predictor.predict(X[-1:]) == pytest.approx(2)


@LEARNERS
def test_threads_do_not_change_the_trees(learner):
    problem = problem_of(*waves(80))
    with using_threads(2):
        threaded = learner(problem, n_trees=25)
    assert_array_equal(threaded.held_out, learner(problem, n_trees=25).held_out)


@pytest.mark.parametrize("leaf_size", [1, 5])
def test_extra_trees_grown_together_are_as_good_and_as_large_as_scikit_learns(leaf_size):
    (X, Y), (X_new, Y_new) = waves(300), waves(1000, seed=1)
    ours = extra_trees(problem_of(X, Y), n_trees=400, leaf_size=leaf_size, row_share=1).predictor
    theirs = ExtraTreesRegressor(400, min_samples_leaf=leaf_size, random_state=0).fit(X, Y)
    ratio = rmse(ours.predict(X_new), Y_new) / rmse(theirs.predict(X_new), Y_new)
    assert ratio == pytest.approx(1, abs=0.03)
    n_splits = sum(tree.get_n_leaves() - 1 for tree in theirs.estimators_)
    assert len(ours.inputs) == pytest.approx(n_splits, rel=0.03)
    sizes = np.bincount(ours.leaves(X)[:, 0])
    assert sizes[sizes > 0].min() == leaf_size
