"""A measured value is true until it is proven an entry error."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mtreg
from mtreg import InputError, make_model

pytestmark = pytest.mark.filterwarnings("ignore::mtreg.DataWarning")


def auto(**options):
    return make_model("auto", members="linear+whitened-gaussian", random_state=0, **options)


def process(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((n_rows, 3))
    return Z * [1, 1, 5] + [0, 0, 70], 50 + Z @ [2, -1, 1] + rng.normal(0, 0.3, n_rows)


X_NEW, Y_NEW = process(300, seed=99)


def error(model):
    return np.sqrt(np.mean((model.predict(X_NEW) - Y_NEW) ** 2))


def named(model, kind="outliers set aside"):
    return {f.columns[0]: list(f.rows) for f in model.findings_ if f.kind == kind}


@pytest.mark.parametrize("method", ["br", "auto"])
@pytest.mark.parametrize("factor", [100, 1000, 0.01, 10])
def test_a_misplaced_decimal_mark_is_named_and_is_a_missing_value(method, factor):
    X, y = process(100)
    make = auto if method == "auto" else lambda: make_model(method)
    emptied = np.where(np.arange(100) == 17, np.nan, y)
    y[17] = round(y[17], 1) * factor
    with pytest.warns(mtreg.DataWarning, match=f"decimal mark: {y[17]:g} in row 18 "):
        model = make().fit(X, y)
    assert_allclose(model.predict(X_NEW), make().fit(X, emptied).predict(X_NEW))
    assert_allclose(np.median(model.predict_distribution(X_NEW).std), 0.3, rtol=0.25)


def test_errors_in_inputs_do_not_bend_the_fit_and_no_cell_is_rewritten():
    X, y = process(120)
    X[[3, 40], 2] *= 100
    X[7, 0] *= 1000
    given = X.copy()
    model = auto().fit(X, y)
    assert named(model) == {"x0": [7], "x2": [3, 40]} and error(model) < 0.33
    assert_array_equal(X, given)
    assert np.isnan(model.fitted_.training.cells).sum() == 3
    far = np.array([[0.0, 0.0, 120.0]])  # new rows are not clipped
    assert make_model("br").fit(X, y).predict(far)[0] == pytest.approx(60, abs=0.5)


@pytest.mark.parametrize("code", [-999, 9999, -99.9, 65535, -3.4028235e38])
def test_a_code_is_set_aside_however_often_it_comes_and_also_in_new_rows(code, tmp_path):
    X, y = process(120)
    X[20:50, 1], y[[5, 60]] = code, code
    mtreg.save(make_model("br").fit(X, y), tmp_path / "m.mtr")
    model = mtreg.load(tmp_path / "m.mtr")
    assert named(model) == {"x1": list(range(20, 50)), "y0": [5, 60]} and error(model) < 0.4
    assert model.predict([[0, code, 70]]) == model.predict([[0, np.nan, 70]])


def test_nines_among_their_like_and_a_reading_off_the_scale_are_real():
    X, y = process(200)
    y[y.argmax()] = 999
    assert not named(make_model("br").fit(X, np.where(y == 999, 999, 17 * y)))
    assert not named(make_model("br").fit(X, np.where(X[:, 0] > 1.6, 9999, process(200)[1])))


def test_keep_sets_nothing_aside_and_drop_every_far_value():
    X, y = process(100)
    y[3], y[9] = 100 * y[3], 170
    kept = make_model("br", outliers="keep").fit(X, y)
    assert_allclose(kept.predict(X), mtreg.models.LinearRegressor().fit(X, y).predict(X))
    assert not kept.findings_
    default = make_model("br").fit(X, y)
    assert (named(default), named(default, "outliers in doubt")) == ({"y0": [3]}, {"y0": [9]})
    assert error(make_model("br", outliers="drop").fit(X, y)) < 0.33
    with pytest.raises(InputError, match="outliers"):
        make_model("br", outliers="mend").fit(X, y)


def test_near_a_value_in_doubt_the_model_is_not_sure():
    X, y = process(200)
    y[9] = 170
    model = make_model("br").fit(X, y)
    spec = {0: (None, 70)}
    near = model.predict_distribution(X[[9]] + 0.02)
    assert near.probability(spec) < 0.8 and near.interval(0.9)[1] > 120
    assert np.median(model.predict_distribution(X_NEW).probability(spec)) > 0.97


@pytest.mark.parametrize("factor", [56 / 6, 10, 100])
def test_a_rare_regime_is_never_set_aside(factor):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.random((400, 4))
        y = rng.normal(6, 0.5, 400) * np.where((X[:, :2] > 0.85).all(axis=1), factor, 1)
        assert not make_model("mean").fit(X, y).findings_


@pytest.mark.parametrize("seed", range(3))
def test_a_peak_that_was_measured_twice_is_learned(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.random((40, 3)), rng.normal(10, 1, 40)
    X[1], y[:2] = X[0], [79, 81]
    model = auto().fit(X, y)
    p = model.predict_distribution(X[:1])
    assert 70 < p.mean < 90 and p.probability({0: (50, None)}) > 0.8
    assert np.median(model.predict(X[2:])) < 15 and not model.findings_


def test_random_failures_count_in_the_mean_and_the_chances():
    rng = np.random.default_rng(0)
    X, fails = rng.random((600, 3)), rng.random(600) < 0.035
    y = 12 + 6 * X[:, 0] + rng.normal(0, 1, 600) + fails * rng.uniform(100, 300, 600)
    model = auto().fit(X, y)
    p = model.predict_distribution(rng.random((300, 3)))
    assert p.mean.mean() == pytest.approx(y.mean(), abs=1.5) and not named(model)
    assert p.probability({0: (None, 50)}).mean() == pytest.approx(1 - fails.mean(), abs=0.02)


def test_a_far_row_on_the_trend_is_real_and_one_off_it_is_not():
    rng = np.random.default_rng(0)
    X = 1 + rng.random((60, 3))
    y = X[:, 0] * (8 + X[:, 1]) * rng.normal(1, 0.02, 60)
    X[7, 0] *= 100
    assert named(make_model("br").fit(X, y)) == {"x0": [7]}
    y[7] *= 100
    assert not named(make_model("br").fit(X, y))


def test_an_error_within_the_range_of_a_skewed_target_is_found_by_its_row():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 2))
    y = np.exp(X @ [1.5, 1] + rng.normal(0, 0.2, 300))
    row = int(np.argsort(y)[60])
    y[row] *= 100
    assert y[row] < y.max() and named(make_model("br").fit(X, y)) == {"y0": [row]}


def test_clean_tables_heavy_tails_and_rare_counts_lose_no_cell():
    rng = np.random.default_rng(0)
    targets = [
        lambda: rng.standard_t(2, 100),
        lambda: rng.lognormal(0, 1.5, 100),
        lambda: rng.poisson(rng.gamma(0.2, 5, 100)),
        lambda: 1.0 * (rng.random(100) < 0.03),
    ]
    fits = [make_model("mean").fit(X_NEW[:100], draw()) for draw in targets for _ in range(10)]
    assert sum(bool(named(model)) for model in fits) <= 1
    assert not any(make_model("br").fit(*process(50, seed)).findings_ for seed in range(20))


def test_rows_keep_their_numbers_through_weights_time_order_and_folds():
    X, y = process(150)
    y[[40, 90]] *= 100
    y[2], weights = 1e6, np.r_[np.zeros(10), np.ones(140)]
    assert named(make_model("br").fit(X, y, sample_weight=weights)) == {"y0": [40, 90]}
    shuffled = mtreg.evaluate(make_model("br"), X, y, sample_weight=weights, cv=3)
    timed = mtreg.evaluate(make_model("br"), X[10:], y[10:], time=-np.arange(140))
    assert [shuffled.findings[0].rows, timed.findings[0].rows] == [(40, 90), (30, 80)]


def test_a_floor_at_zero_comes_from_a_pile_of_zeros_and_not_from_skew():
    rng = np.random.default_rng(0)
    cost = rng.uniform(0.5, 1.5, 200)
    X = pl.DataFrame({"price": cost + rng.lognormal(-0.5, 0.8, 200), "cost": cost})
    margin = (X["price"] - X["cost"]).to_numpy() + rng.normal(0, 0.01, 200)
    loss = {"price": [1.2], "cost": [1.4]}
    assert auto().fit(X, margin).predict(loss)[0] == pytest.approx(-0.2, abs=0.03)
    payout = np.maximum(margin - 0.4, 0)
    assert auto().fit(X, payout).predict_distribution(loss).sample(100).min() == 0
