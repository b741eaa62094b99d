import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import mtreg
from mtreg import InputError, KnownTargets, make_model
from mtreg.models import LinearRegressor

COVARIANCE = np.array([[1, 0.8, 0.5], [0.8, 1, 0.1], [0.5, 0.1, 1]]) * np.outer(*[[1, 2, 3]] * 2)


def gaussian(n_rows, seed=0, covariance=COVARIANCE):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, len(covariance)))
    return X, X + rng.multivariate_normal(np.zeros(len(covariance)), covariance, n_rows)


def hiding(Y, columns):
    known = Y.copy()
    known[:, columns] = np.nan
    return known


def rmse(predictions, Y):
    return np.sqrt(((predictions - Y) ** 2).mean(axis=0))


@pytest.fixture(scope="module")
def named():
    X, Y = gaussian(200)
    targets = pl.DataFrame(Y, schema=["u", "v", "w"])
    inner = make_model("br", bounds={"v": (-20, None)})
    return KnownTargets(inner, cv=3, random_state=0).fit(X, targets), X, targets


@pytest.mark.parametrize("gap_share", [0, 0.3])
def test_the_error_reaches_that_of_gaussian_conditioning(gap_share):
    X, Y = gaussian(3000)
    Y[np.random.default_rng(1).random(Y.shape) < gap_share] = np.nan
    model = KnownTargets(LinearRegressor(), random_state=0).fit(X, Y)
    X, Y = gaussian(4000, seed=2)
    best = np.diag(np.linalg.inv(COVARIANCE)) ** -0.5
    for target in range(3):
        error = rmse(model.predict(X, known=hiding(Y, target)), Y)[target]
        assert error == pytest.approx(best[target], rel=0.06)


def test_independent_errors_are_left_alone():
    X, Y = gaussian(1000, seed=1, covariance=np.eye(10))
    ratios = []
    for seed in range(5):
        model = KnownTargets(Ridge(), random_state=0).fit(*gaussian(50, seed + 2, np.eye(10)))
        sharp = model.predict(X, known=hiding(Y, slice(0, 5)))
        ratios.append(rmse(sharp, Y)[:5].mean() / rmse(model.predict(X), Y)[:5].mean())
    assert np.mean(ratios) < 1.01


def test_each_row_has_its_own_known_targets(named):
    model, X, Y = named
    known = np.where(np.random.default_rng(0).random(Y.shape) < 0.5, Y, np.nan)
    sharp = model.predict(X, known=known)
    is_known = ~np.isnan(known)
    assert_array_equal(sharp[is_known], known[is_known])
    nothing = ~is_known.any(axis=1)
    assert nothing.any()
    assert_array_equal(sharp[nothing], model.predict(X)[nothing])
    for row in range(20):
        assert_allclose(model.predict(X[[row]], known=known[[row]]), sharp[[row]])
    assert_array_equal(model.predict(X, known=np.full(Y.shape, np.nan)), model.predict(X))


def test_frames_are_matched_by_name(named):
    model, X, Y = named
    expected = model.predict(X, known=hiding(Y.to_numpy(), 1))
    for known in (
        Y.select("w", pl.lit("text").alias("note"), "u"),
        Y.select("w", pl.lit(None).alias("v"), "u"),
        pd.DataFrame({"W": Y["w"].to_numpy(), "u": Y["u"].to_numpy()}),
    ):
        assert_array_equal(model.predict(X, known=known), expected)
    assert_array_equal(model.predict(X, known=Y["w"]), model.predict(X, known=Y.select("w")))


def test_bounds_hold_for_what_is_predicted_and_not_for_what_is_known(named):
    model, X, _ = named
    with pytest.warns(mtreg.DataWarning, match="far from anything"):
        sharp = model.predict(X[:2], known=[[-100, None, None], [None, -30, None]])
    assert sharp[:, 1].tolist() == [-20, -30]


def test_model_files_give_the_same_numbers(named, tmp_path):
    model, X, Y = named
    mtreg.save(model, tmp_path / "model.mtr")
    loaded = mtreg.load(tmp_path / "model.mtr")
    assert_array_equal(loaded.predict(X, known=Y["u"]), model.predict(X, known=Y["u"]))


@pytest.mark.parametrize(
    ("known", "message"),
    [
        (np.zeros((200, 2)), r"\(200, 2\), not \(200, 3\)"),
        (np.zeros((1, 3)), r"\(1, 3\), not \(200, 3\)"),
        (pl.DataFrame({"other": np.zeros(200)}), "no column named 'u', 'v', 'w'"),
        (np.full((200, 3), np.inf), "inf"),
    ],
)
def test_bad_known_values_are_named(named, known, message):
    model, X, _ = named
    with pytest.raises(InputError, match=message):
        model.predict(X, known=known)


def test_constant_copied_and_never_paired_targets():
    X, Y = gaussian(120)
    Y = np.column_stack([Y, np.full(120, 0.1), 1e9 * Y[:, 0]])
    gappy = Y.copy()
    gappy[:60, 1] = gappy[60:, 2] = np.nan
    model = KnownTargets(LinearRegressor(), random_state=0).fit(X, gappy)
    assert (model.predict(X, known=hiding(Y, 3))[:, 3] == 0.1).all()
    assert rmse(model.predict(X, known=hiding(Y, slice(1, None))), Y)[4] < 0.15e9
    only_constant = model.predict(X, known=hiding(Y + 1, [0, 1, 2, 4]))
    assert_array_equal(only_constant[:, :3], model.predict(X)[:, :3])


def test_one_dimensional_targets():
    X, Y = gaussian(30)
    model = KnownTargets(Ridge()).fit(X, Y[:, 0])
    assert model.predict(X[:2], known=[np.nan, 7]).tolist() == [model.predict(X[:2])[0], 7]


@pytest.mark.parametrize("name", ["andro", "slump"])
def test_half_the_targets_cut_the_error_on_standard_sets(standard_sets, name):
    X, Y = (frame.to_numpy() for frame in mtreg.read_xy(f"dataset:{name}"))
    known, plain, sharp = hiding(Y, slice(1, None, 2)), np.empty(Y.shape), np.empty(Y.shape)
    for train, test in mtreg.MulanKFold(5).split(X):
        model = KnownTargets(LinearRegressor(), random_state=0).fit(X[train], Y[train])
        plain[test], sharp[test] = model.predict(X[test]), model.predict(X[test], known=known[test])
    assert (rmse(sharp, Y) / rmse(plain, Y))[1::2].mean() < 0.85


@parametrize_with_checks([KnownTargets(LinearRegressor(), cv=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
