import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from mtreg.numerics.ridge import RidgeEigenbasis

PENALTIES = np.array([0.01, 1, 30])


def table(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns)) + 3
    return X, X[:, :2] + rng.standard_normal((n_rows, 2)), rng.uniform(0.2, 3, n_rows)


def decompose(form, X, weights):
    if form == "kernel":
        return RidgeEigenbasis.of_kernel(X @ X.T, weights)
    return RidgeEigenbasis.of_features(X, weights)


@pytest.mark.parametrize("shape", [(20, 4), (12, 30)])
def test_the_solution_is_scikit_learns(shape):
    X, Y, weights = table(*shape)
    coef, intercept = RidgeEigenbasis.of_features(X, weights).solve(Y, PENALTIES[:2])
    expected = Ridge(PENALTIES[:2]).fit(X, Y, sample_weight=weights)
    assert_allclose(coef, expected.coef_.T, atol=1e-9)
    assert_allclose(intercept, expected.intercept_, atol=1e-9)


@pytest.mark.parametrize("form", ["features", "kernel"])
@pytest.mark.parametrize("shape", [(20, 4), (12, 30)])
@pytest.mark.parametrize("copies", [1, 2])
def test_leave_one_out_equals_real_refits(form, shape, copies):
    X, Y, weights = table(*shape)
    duplicates = np.arange(len(X)) // copies
    X = X[duplicates]
    fast = decompose(form, X, weights).leave_one_out(Y, PENALTIES, duplicates)
    for label in np.unique(duplicates):
        out = duplicates == label
        for position, penalty in enumerate(PENALTIES):
            refit = Ridge(penalty).fit(X[~out], Y[~out], sample_weight=weights[~out])
            assert_allclose(fast[out, position], refit.predict(X[out]), atol=1e-6)
