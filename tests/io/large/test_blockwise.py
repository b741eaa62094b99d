"""The tuned sums against the same model written plainly: all rows at once, in float64."""

import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit

from mtreg import metrics
from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.basis import Basis
from mtreg.models import FCARegressor


def waves(n_rows, n_inputs=3, n_targets=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_inputs))
    return X, np.sin(X[:, :n_targets] + X[:, -1:]) + rng.normal(0, 0.2, (n_rows, n_targets))


def plain_tsf(model, X, Y, weights, X_new):
    """Weighted ridge on Gaussian features, with only the centres and widths taken from `model`."""
    spread = model.predictor_.scaler.scale
    columns = []
    for centers, width, y in zip(model.centers_, model.widths_, Y.T, strict=True):
        seen, new = (
            np.exp(-cdist(rows / spread, centers / spread, "sqeuclidean") / (2 * width**2))
            for rows in (X, X_new)
        )
        rows = ~np.isnan(y)
        ridge = Ridge(model.penalty).fit(seen[rows], y[rows], (weights / weights.mean())[rows])
        columns.append(ridge.predict(new))
    return np.column_stack(columns)


@pytest.mark.parametrize(("n_rows", "tolerance"), [(9_000, 1e-8), (30_000, 2e-3)])
@pytest.mark.parametrize("is_ragged", [False, True])
def test_blockwise_equals_all_at_once(n_rows, tolerance, is_ragged):
    """The longer table is multiplied in float32."""
    X, Y = waves(n_rows)
    X = X * [1, 1e3, 1e-3] + [0, 1e6, 5]
    weights = np.ones(n_rows)
    if is_ragged:
        weights = np.random.default_rng(1).exponential(size=n_rows)
        Y[::7, 0] = np.nan
    model = FCARegressor(n_centers=60, width=0.35, penalty=0.5, low_rank=False, random_state=0)
    expected = plain_tsf(model.fit(X, Y, weights), X, Y, weights, X[:500])
    assert expected.std() > 0.5
    np.testing.assert_allclose(model.predict(X[:500]), expected, atol=tolerance)


@pytest.mark.parametrize("kernel", ["gaussian", "matern"])
def test_summed_moments_solve_as_the_whole_design_does(kernel):
    X, Y = waves(9_000)
    weights = np.random.default_rng(1).uniform(0.5, 1.5, len(X))
    problem = Problem(X, Y, weights, folds=[], seed=0)
    basis = Basis(kernel, X[:25], np.ones(3), whitened=kernel == "matern", linear=0.5)
    moments = basis.moments(problem, np.arange(len(X)), np.float64)
    summed = basis.validate(moments, problem.rows(np.arange(10)), 2.0, np.float64)
    whole = basis.fit(problem, np.array([2.0]))
    np.testing.assert_allclose(summed.predict(X[:100]), whole.predict(X[:100]), atol=1e-8)

    lone = basis.leave_one_out(summed, moments, problem.rows(np.arange(100)), np.float64)
    np.testing.assert_allclose(lone, whole.held_out[:100], atol=1e-8)


def test_the_number_of_threads_changes_nothing():
    X, Y = waves(25_000)
    one, three = (FCARegressor(n_centers=50, random_state=0, n_jobs=n).fit(X, Y) for n in (1, 3))
    np.testing.assert_array_equal(one.predict(X[:9000]), three.predict(X[:9000]))


@pytest.mark.parametrize(
    "trouble", ["wild value", "rare target", "time order", "groups", "float32", "matern"]
)
def test_the_error_stays_near_the_noise(trouble):
    X, Y = waves(25_000)
    model, groups = FCARegressor(n_centers=100, random_state=0), None
    if trouble == "wild value":
        X[np.arange(0, 25_000, 5_000), 1] = [30, -30, 30, -30, 30]
    elif trouble == "rare target":
        Y[1_000:, 1] = np.nan
    elif trouble == "time order":
        model.set_params(cv=TimeSeriesSplit(3))
    elif trouble == "groups":
        groups = np.arange(len(X)) // 500
    elif trouble == "float32":
        X = X.astype(np.float32)
    else:
        model.set_params(basis="matern")
    X_new, Y_new = waves(2_000, seed=1)
    predictions = model.fit(X, Y, groups=groups).predict(X_new)
    assert metrics.rmse(Y_new, predictions, multioutput="raw_values").max() < 0.24


def test_100_000_rows_need_far_less_than_their_features_would():
    """One target's features alone, 100,000 × 700 in float32, would take 280 MB."""
    X, Y = waves(100_000, n_inputs=50, n_targets=4)
    tracemalloc.start()
    try:
        FCARegressor(random_state=0, n_jobs=1).fit(X, Y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 150e6
