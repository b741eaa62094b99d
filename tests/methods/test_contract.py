"""What every method in the catalog promises alike."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import mtreg
from mtreg.models import TargetSpecificFeatures

# Smaller ensembles of the same kind, to keep these many fits quick.
QUICK = {
    "erc": {"n_chains": 2},
    "fire": {"n_trees": 10},
    "morf": {"n_trees": 20},
    "rlc": {"n_combinations": 20},
}


def method(name, **params):
    return mtreg.make_model(name, random_state=0, **QUICK.get(name, {}), **params).regressor


@pytest.fixture(params=mtreg.model_names())
def name(request):
    return request.param


def table(n_rows=60, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 3))
    Y = np.column_stack([X[:, 0] + 0.3 * X[:, 1] ** 2, X[:, 0] - X[:, 2], np.tanh(2 * X[:, 1])])
    return X, Y + 0.05 * rng.standard_normal(Y.shape)


X, Y = table()
X_NEW, Y_NEW = table(100, seed=1)


def assert_has_learned(name, predictions, truth):
    errors = mtreg.metrics.rrmse(truth, predictions, multioutput="raw_values")
    assert errors.max() < (1.2 if name == "mean" else 0.95)


@parametrize_with_checks([*map(method, mtreg.model_names()), TargetSpecificFeatures()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_search_over_a_pipeline(name):
    pipeline = make_pipeline(StandardScaler(), method(name))
    seed = f"{pipeline.steps[-1][0]}__random_state"
    search = GridSearchCV(pipeline, {seed: [1]}, cv=2, error_score="raise").fit(X, Y)
    assert_has_learned(name, search.predict(X_NEW), Y_NEW)


def test_the_mean_skips_gaps():
    model = method("mean").fit([[0], [1], [2]], [[1, np.nan], [3, 10], [np.nan, 20]])
    assert_allclose(model.predict([[5]]), [[2, 15]])


def test_targets_that_were_never_measured_together(name):
    X, Y = table(120)
    Y[:60, 0] = Y[60:, 1] = np.nan
    assert_has_learned(name, method(name).fit(X, Y[:, :2]).predict(X_NEW), Y_NEW[:, :2])


def test_the_units_of_a_target_do_not_matter(name):
    expected = method(name).fit(X, Y).predict(X_NEW)
    for factor, offset in [(2.0**20, 0), (1e-10, 0), (1, 1e9)]:
        factors, offsets = np.array([factor, 1, 1]), np.array([offset, 0, 0])
        predictions = method(name).fit(X, Y * factors + offsets).predict(X_NEW)
        moved = ((predictions - offsets) / factors - expected) / Y.std(axis=0)
        assert np.abs(moved).max() < 1e-3, (factor, offset)


@pytest.mark.parametrize("shape", [(12,), (12, 1), (5, 20), (2, 2), (1, 3)])
def test_predictions_have_the_shape_of_y(name, shape):
    y = np.random.default_rng(0).integers(9, size=shape)
    predictions = method(name).fit(X[: len(y)], y).predict(X_NEW[: len(y)])
    assert (predictions.shape, predictions.dtype) == (shape, np.float64)
    assert np.isfinite(predictions).all()


def test_a_constant_target_is_predicted_exactly(name):
    predictions = method(name).fit(X, np.insert(Y, 1, 0.1, axis=1)).predict(X_NEW)
    assert_array_equal(predictions[:, 1], 0.1)
    assert_has_learned(name, np.delete(predictions, 1, axis=1), Y_NEW)


def test_constant_inputs_give_about_the_mean(name):
    predictions = method(name).fit(np.ones((60, 2)), Y).predict(np.ones((1, 2)))
    assert_allclose(predictions[0], Y.mean(axis=0), atol=0.35)


def test_a_seed_gives_the_same_model_on_any_number_of_threads(name):
    one, two = (method(name, n_jobs=n_jobs).fit(X, Y).predict(X_NEW) for n_jobs in (1, 2))
    assert_allclose(one, two, atol=1e-9)


def test_weights_decide_between_rows_that_disagree(name):
    weights = np.repeat([1, 1e-4], len(X))
    model = method(name).fit(np.vstack([X, X]), np.vstack([Y, 5 - Y]), sample_weight=weights)
    assert_has_learned(name, model.predict(X_NEW), Y_NEW)


def test_hold_outs_by_group_and_by_time(name):
    model = method(name)
    grouped = clone(model).fit(X, Y, groups=np.arange(len(X)) // 6)
    assert_has_learned(name, grouped.predict(X_NEW), Y_NEW)
    if "cv" in model.get_params():
        timed = model.set_params(cv=TimeSeriesSplit(3)).fit(X, Y)
        assert_has_learned(name, timed.predict(X_NEW), Y_NEW)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_few_settings_with_many_replicates(name, noise):
    levels, means = np.eye(3), np.array([[1, 20], [5, 10], [9, 40]])
    Y = np.tile(means, (12, 1)) + np.random.default_rng(0).normal(0, noise, (36, 2))
    model = method(name).fit(np.tile(levels, (12, 1)), Y)
    assert_has_learned(name, model.predict(levels), means)
