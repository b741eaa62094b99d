"""What a method says of its training rows, as if it had not seen them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, TimeSeriesSplit, cross_val_predict

import mtreg
from mtreg.model.making import model_from_text
from mtreg.models import LinearRegressor, MeanRegressor, SingleTargetRegressor

QUICK = {"erc": "n_chains=2", "fire": "n_trees=10", "morf": "n_trees=50", "rlc": "n_combinations=6"}
QUICK |= {"auto": "effort=0.25"}
TEXTS = [f"{name}:{QUICK.get(name, '')}" for name in mtreg.model_names()]
TEXTS += ["sst:inputs=true", "erc:inputs=train,n_chains=1", "pct:significance=1"]


def table(n_rows, seed):
    """The targets share much of their noise, so a method that peeks at a row is far too good."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 3))
    Y = np.c_[X[:, 0] + np.sin(2 * X[:, 1]), 100 * (X[:, 0] - X[:, 2]), np.tanh(2 * X[:, 1])]
    return X, Y + [0.2, 20, 0.2] * (2 * rng.normal(size=(n_rows, 1)) + rng.normal(size=Y.shape))


@pytest.mark.parametrize("text", TEXTS)
def test_held_out_errors_match_those_on_new_rows(text):
    (X, Y), (X_new, Y_new) = table(200, seed=0), table(1000, seed=1)
    model = model_from_text(text, random_state=0).regressor
    held_out = model.fit_and_hold_out(X, Y)
    ratios = np.std(held_out - Y, axis=0) / np.std(model.predict(X_new) - Y_new, axis=0)
    assert 0.88 < ratios.mean() < 1.15


@pytest.mark.parametrize("text", TEXTS)
def test_it_fits_the_same_model_as_fit_even_with_a_rare_target(text):
    X, Y = table(24, seed=0)
    Y[2:, 2] = np.nan
    model = model_from_text(text, random_state=0).regressor
    held_out = model.fit_and_hold_out(X, Y)
    assert np.isfinite(held_out[:, :2]).all() and np.isfinite(held_out[2:]).all()
    assert_allclose(model.predict(X), clone(model).fit(X, Y).predict(X), rtol=1e-9)


def test_the_mean_of_the_other_rows():
    X, Y = table(8, seed=0)
    expected = cross_val_predict(MeanRegressor(), X, Y, cv=LeaveOneOut())
    assert_allclose(MeanRegressor().fit_and_hold_out(X, Y), expected)


def test_rows_come_back_in_their_order_and_copies_are_held_out_together():
    X, Y = table(30, seed=0)
    counts = np.arange(30) % 3 + 1
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(30), counts))
    weighted = LinearRegressor().fit_and_hold_out(X, Y, sample_weight=counts)
    assert_allclose(LinearRegressor().fit_and_hold_out(X[rows], Y[rows]), weighted[rows])
    assert np.corrcoef(weighted[:, 1], Y[:, 1])[0, 1] > 0.8


def test_gaps_are_predicted_and_rows_without_weight_are_not():
    X, Y = table(30, seed=0)
    Y[:, 2], Y[0], Y[1, 0] = 7, np.nan, np.nan
    model = LinearRegressor()
    held_out = model.fit_and_hold_out(X, Y, sample_weight=np.arange(30) != 2)
    assert_allclose(held_out[np.isnan(Y)], model.predict(X)[np.isnan(Y)])
    assert_array_equal(np.isnan(held_out).any(axis=1), np.arange(30) == 2)
    assert_array_equal(held_out[3:, 2], 7)


def test_under_time_order_the_oldest_rows_are_never_held_out():
    held_out = LinearRegressor(cv=TimeSeriesSplit(3)).fit_and_hold_out(*table(40, seed=0))
    assert_array_equal(np.isnan(held_out).any(axis=1), np.arange(40) < 10)


@pytest.mark.parametrize("text", ["fca:n_centers=30", "pls", "mean"])
def test_a_large_table_holds_out_a_few_thousand_rows(text):
    (X, Y), (X_new, Y_new) = table(21_000, seed=0), table(4000, seed=1)
    model = model_from_text(text, random_state=0).regressor
    errors = model.fit_and_hold_out(X, Y) - Y
    assert 3000 <= np.isfinite(errors).all(axis=1).sum() <= 6000
    assert_allclose(np.nanstd(errors, axis=0), np.std(model.predict(X_new) - Y_new, axis=0), 0.06)


def test_a_users_regressor_is_not_refitted_unasked():
    class Counted(Ridge):
        def fit(self, X, y):
            fits.append(len(X))
            return super().fit(X, y)

    fits = []
    held_out = SingleTargetRegressor(estimator=Counted()).fit_and_hold_out(*table(30, seed=0))
    assert np.isnan(held_out).all()
    assert fits == [30] * 3


def test_a_table_in_parts_takes_its_errors_from_its_sample():
    da = pytest.importorskip("dask.array")
    (X, Y), (X_new, Y_new) = table(110_000, seed=0), table(4000, seed=1)
    model = mtreg.make_model("fca", n_centers=10, width=1, random_state=0)
    model.fit(da.from_array(X, chunks=(60_000, 3)), Y)
    assert_allclose(model.fitted_.errors.rmse, np.std(model.predict(X_new) - Y_new, axis=0), 0.06)
