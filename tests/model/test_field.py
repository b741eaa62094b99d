"""Many related targets, fitted as one field."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

import mtreg
from mtreg.model.field import FieldModel

pytestmark = pytest.mark.filterwarnings("error::mtreg.DataWarning")

PLACES = np.linspace(0, 1, 120)


def bumps(n_rows, seed=0, places=PLACES):
    """A peak whose position and height are the inputs."""
    X = np.random.default_rng(seed).uniform([0.3, 1], [0.7, 3], size=(n_rows, 2))
    return X, 1 + X[:, [1]] * np.exp(-(((places - X[:, [0]]) / 0.12) ** 2))


def fit(X, Y, **options):
    return mtreg.make_model("auto", effort=0.25, random_state=0, **options).fit(X, Y)


def relative_l2(truth, predictions):
    return np.mean(np.linalg.norm(truth - predictions, axis=1) / np.linalg.norm(truth, axis=1))


def worst_rrmse(truth, predictions):
    return mtreg.metrics.rrmse(truth, predictions, multioutput="raw_values").max()


@pytest.fixture(scope="module")
def model():
    return fit(*bumps(100))


@pytest.fixture(scope="module")
def noisy():
    """A field with an error that moves the whole curve, and noise at each point."""
    rng = np.random.default_rng(1)
    X, Y = bumps(500)
    Y += 0.1 * rng.normal(size=(500, 1)) + 0.03 * rng.normal(size=Y.shape)
    return fit(X[:150], Y[:150]), X[150:], Y[150:]


def test_a_curve_is_as_close_as_by_cubic_interpolation(model):
    (X, Y), (new, truth) = bumps(100), bumps(60, seed=1)
    spline = RBFInterpolator(X / X.std(axis=0), Y, kernel="cubic")(new / X.std(axis=0))
    assert isinstance(model.fitted_, FieldModel)
    assert relative_l2(truth, model.predict(new)) < 1.05 * relative_l2(truth, spline)


def test_components_that_are_noise_are_left_out_and_count_in_the_spread(noisy):
    model, X, _ = noisy
    assert 3 <= model.fitted_.n_components <= 15
    prediction = model.predict_distribution(X)
    assert np.median(prediction.std) == pytest.approx(np.hypot(0.1, 0.03), rel=0.15)
    draws = prediction.sample(20, random_state=0)
    assert np.diff(draws[..., :5]).std() == pytest.approx(np.sqrt(2) * 0.03, rel=0.2)
    assert draws.std(axis=0, ddof=1).mean() == pytest.approx(prediction.std.mean(), rel=0.05)


@pytest.mark.parametrize("statistic", ["max", "min", "mean", "sum"])
def test_intervals_and_chances_of_a_summary_hold(noisy, statistic):
    model, X, Y = noisy
    summary, prediction = getattr(np, statistic), model.predict_distribution(X)
    drawn, true = summary(prediction.sample(100, random_state=0), axis=2), summary(Y, axis=1)
    lower, upper = np.quantile(drawn, [0.05, 0.95], axis=0)
    assert 0.8 < np.mean((lower <= true) & (true <= upper)) < 0.97

    limit = np.median(drawn[:, 0])
    few = model.predict_distribution(X[:10])
    shares = (summary(few.sample(4000, random_state=0), axis=2) <= limit).mean(axis=0)
    assert few.probability({f"{statistic}(y*)": (None, limit)}) == pytest.approx(shares, abs=0.04)


def test_bands_hold_the_whole_field_or_each_point(noisy):
    model, X, Y = noisy
    lower, upper = model.predict_interval(X, coverage=0.9)
    assert 0.83 < np.mean(((lower <= Y) & (upper >= Y)).all(axis=1)) < 0.97
    lower, upper = model.predict_interval(X, coverage=0.9, joint=False)
    assert 0.85 < np.mean((lower <= Y) & (upper >= Y)) < 0.95


def test_a_few_measured_points_sharpen_the_rest(noisy):
    model, X, Y = noisy
    known = np.full(Y.shape, np.nan)
    known[:, ::20] = Y[:, ::20]
    prediction = model.predict_distribution(X, known=known)
    errors = (prediction.mean - Y)[np.isnan(known)]
    assert errors.std() < 0.5 * (model.predict(X) - Y).std()
    assert np.sqrt(np.mean(prediction.std[np.isnan(known)] ** 2)) == pytest.approx(
        errors.std(), rel=0.25
    )
    assert (prediction.sample(2)[:, :, ::20] == Y[:, ::20]).all()
    assert not prediction.std[:, ::20].any()


def test_the_spread_grows_outside_the_runs_and_with_a_missing_input(model):
    std = model.fitted_.distribution(np.array([[0.5, 2], [0.5, 8], [np.nan, 2]])).std.max(axis=1)
    assert min(std[1:]) > 20 * std[0]


def test_targets_in_unlike_units_are_each_predicted_well():
    X, Y = bumps(160)
    other_field = 1e-4 * np.sin(3 * X[:, [1]] + 2 * PLACES)
    Y = np.column_stack([1e5 * Y[:, 30:90], other_field, 1e-9 * np.cos(12 * X[:, 0]) * X[:, 1]])
    model = fit(X[:120], Y[:120])
    assert isinstance(model.fitted_, FieldModel)
    assert worst_rrmse(Y[120:], model.predict(X[120:])) < 0.15


def test_missing_cells_and_empty_rows_are_passed_over():
    (X, Y), (new, truth) = bumps(100), bumps(60, seed=1)
    Y[np.random.default_rng(0).random(Y.shape) < 0.1] = np.nan
    Y[:3] = np.nan
    prediction = fit(X, Y).predict_distribution(new)
    assert relative_l2(truth, prediction.mean) < 0.01
    lower, upper = prediction.interval(0.9, joint=False)
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.8


def test_entry_errors_do_not_become_components():
    (X, Y), (new, truth) = bumps(100), bumps(60, seed=1)
    Y[5, 60] *= 100
    Y[np.random.default_rng(0).random(Y.shape) < 0.01] = -999
    with pytest.warns(mtreg.DataWarning) as caught:
        model = fit(X, Y)
    assert [warning.message.kind for warning in caught] == ["outliers set aside"] * 2
    assert relative_l2(truth, model.predict(new)) < 0.01


def test_unrelated_targets_are_fitted_one_by_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3))
    Y = 0.3 * X[:, [0]] + rng.normal(size=(40, 60))
    assert not isinstance(fit(X, Y, outliers="keep").fitted_, FieldModel)


def test_a_common_factor_does_not_hide_each_targets_own_cause():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 25))
    Y = 2 * X[:, [0]] + np.tile(X, 2) + 0.05 * rng.normal(size=(60, 50))
    assert mtreg.metrics.rmse(Y, fit(X[:45], Y[:45]).points.predict(X)) < 0.08


def test_more_targets_than_can_be_fitted_apart_need_auto(tmp_path):
    X, Y = bumps(40, places=np.linspace(0, 1, 5000))
    with pytest.raises(mtreg.InputError, match="as one field: auto takes"):
        mtreg.make_model("br").fit(X, Y)
    with pytest.raises(mtreg.InputError, match="limit is 100,000"):
        fit(X[:3], np.ones((3, 100_001)))
    model = fit(X, Y, outliers="keep")
    mtreg.save(model, tmp_path / "field.mtr")
    before, after = (
        m.predict_distribution(X[:3]) for m in (model, mtreg.load(tmp_path / "field.mtr"))
    )
    np.testing.assert_array_equal(before.sample(3, random_state=0), after.sample(3, random_state=0))


def test_bounds_hold_in_every_view():
    X, Y = bumps(60)
    bounds = dict.fromkeys(range(120), (1, None))
    prediction = fit(X, Y, bounds=bounds, outliers="keep").predict_distribution(X[:20] + 0.01)
    views = (prediction.mean, prediction.interval()[0], prediction.sample(20, random_state=0))
    assert all(view.min() == 1 for view in views)
    assert not prediction.probability({"min(*)": (None, 0.999)}).any()


def test_a_search_meets_a_limit_on_the_peak(model):
    rows = mtreg.suggest(model, maximize=["mean(y*)"], spec={"max(y*)": (None, 3)}, n=2)
    assert rows.width == 2 + 2 * 3 + 2
    assert 1.9 < rows["x1"][0] < 2.005  # the peak is 1 + x1, and may fall between two points
    assert rows["max(y*)_lower"][0] < rows["max(y*)"][0] < rows["max(y*)_upper"][0] < 3.01
    assert rows["p_pass"][0] > 0.85


def test_shapley_values_of_a_field_are_those_of_each_target(model):
    X, _ = bumps(100)
    found = mtreg.attribute(model, X[:1])
    with_first, with_second = (np.where(mask, X[0], X) for mask in ([True, False], [False, True]))
    none, first, second = (
        model.fitted_.predict(rows).mean(axis=0) for rows in (X, with_first, with_second)
    )
    expected = (first - none + model.predict(X[:1])[0] - second) / 2
    np.testing.assert_allclose(found.values[0, 0], expected, atol=1e-6)


def test_the_airfoil_is_as_close_as_by_cubic_interpolation():
    path = Path(os.environ.get("MTREG_DATA", "")).parent / "fields" / "airfoil.npz"
    if not path.exists():
        pytest.skip("the simulations of Smithers are not at hand")
    X, Y = (part.to_numpy() for part in mtreg.read_xy(path))
    test, train = np.split(np.random.default_rng(0).permutation(100), [20])
    spline = RBFInterpolator(X[train], Y[train], kernel="cubic")(X[test])
    predictions = fit(X[train], Y[train]).points.predict(X[test])
    assert relative_l2(Y[test], predictions) < 1.05 * relative_l2(Y[test], spline)
