import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from processes import NOISE, fitted, process, rmse, sampled, static
from sklearn.linear_model import Ridge

import mtreg
from mtreg.features.history import History, Log, Timing

pytestmark = pytest.mark.filterwarnings("ignore:.*far outside")


def later_error(model, t, X, Y, start=400):
    return rmse(model.predict(X[start:], time=t[start:]) - Y[start:])


@pytest.fixture(scope="module")
def sensor():
    t, X, Y = process()
    return fitted(t, X, Y, history=True), t, X, Y


def test_lags_equal_a_search_of_the_nearest_row_by_hand():
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.choice([0.3, 1, 1, 2.5, 40], 200))
    cells, ages, weights = rng.normal(size=(200, 1)), np.arange(1.0, 6), rng.dirichlet(np.ones(5))
    history = History(["a"], np.zeros(1), np.zeros(1), ages, weights[None], np.array([0]))
    expected = [
        weights @ [cells[np.abs(times[: row + 1] - (time - age)).argmin(), 0] for age in ages]
        for row, time in enumerate(times)
    ]
    lags = history.lags(["a"], cells, Timing(times, Log.of(["a"], times, cells)))
    assert_allclose(lags[:, 0], expected - cells[:, 0], atol=1e-12)


@pytest.mark.parametrize(("dead_time", "persistence"), [(1, 0), (7, 0.5), (45, 0), (20, 0.95)])
def test_it_finds_dead_time_and_averaging(dead_time, persistence):
    t, X, Y = process(dead_time=dead_time, persistence=persistence)
    model = fitted(t, X, Y, history=True)
    assert (later_error(model, t, X, Y) < 1.5 * NOISE).all()
    assert model.fitted_.delays["x0"] == dead_time
    assert 3 <= model.fitted_.delays["x1"] <= 6  # 0.85 ** 4.3 is a half
    assert f"x0 {dead_time}," in model.describe()


def test_it_needs_only_rare_results():
    t, X, Y = process(2000)
    model = fitted(t, X, sampled(Y, 20), 1500, history=True)
    assert (later_error(model, t, X, Y, 1500) < 2 * NOISE).all()


@pytest.mark.parametrize("seed", range(6))
def test_a_process_without_memory_gets_no_history(seed):
    t, X, Y = static(150, seed)
    assert fitted(t, X, Y, history=True).fitted_.history is None


def test_it_serves_a_regressor_of_another_library(sensor):
    _, t, X, Y = sensor
    model = mtreg.TableRegressor(Ridge(1e-3), history=True).fit(X[:400], Y[:400], time=t[:400])
    assert (later_error(model, t, X, Y) < 1.5 * NOISE).all()


def test_the_order_of_the_rows_does_not_matter(sensor):
    model, t, X, Y = sensor
    order = np.random.default_rng(0).permutation(400)
    shuffled = fitted(t[order], X[order], Y[order], history=True)
    expected = model.predict(X[400:800], time=t[400:800])
    assert_allclose(shuffled.predict(X[400 + order], time=t[400 + order]), expected[order])


def test_no_prediction_depends_on_a_later_row(sensor):
    model, _, X, _ = sensor
    rng = np.random.default_rng(0)
    for cut in rng.integers(1, 500, 8):
        times = 400 + np.cumsum(rng.exponential(size=500))
        changed = np.vstack([X[400 : 400 + cut], rng.normal(size=(500 - cut, 3))])
        first, second = (model.predict(each, time=times)[:cut] for each in (X[400:], changed))
        assert_array_equal(first, second)
    # Nor on later rows that the model remembers.
    alone = model.predict(X[:1], time=[-5])
    assert_allclose(alone, model.predict(X[:1]))


def test_a_row_without_a_time_or_after_a_shutdown_is_a_steady_state(sensor):
    model, _, X, _ = sensor
    steady = model.predict(X[500:501])
    assert_allclose(steady[0, 0], X[500] @ [2, 3, 1], atol=0.15)
    assert_allclose(model.predict(X[500:501], time=[np.nan]), steady)
    assert_allclose(model.predict(X[500:501], time=[10_000]), steady)
    held = np.tile(X[500], (300, 1))
    assert_allclose(model.predict(held, time=400 + np.arange(300))[-1:], steady)


def test_uneven_times_lost_rows_and_empty_cells_cost_little():
    t, X, Y = process(1500, persistence=0.97)
    rng = np.random.default_rng(1)
    t = t + rng.uniform(-0.2, 0.2, len(t))
    X = np.where(rng.random(X.shape) < [0.02, 0.02, 0], np.nan, X)
    kept = (rng.random(len(t)) > 0.2) & ((t < 300) | (t > 380))
    t, X, Y = t[kept], X[kept], Y[kept]
    plain, dynamic = (fitted(t, X, Y, 700, history=history) for history in (False, True))
    assert (later_error(dynamic, t, X, Y, 700) < 0.3 * later_error(plain, t, X, Y, 700)).all()


def test_the_time_may_be_a_column_of_dates(sensor):
    model, t, X, Y = sensor
    table = pl.DataFrame(X).with_columns(when=np.datetime64("2025", "ms") + 60_000 * t.astype(int))
    dated = mtreg.make_model("br", history=True).fit(table[:400], Y[:400], time="when")
    assert_allclose(dated.predict(table[400:]), model.predict(X[400:], time=t[400:]))
    assert "column_0 7 min" in dated.describe()
    with pytest.raises(mtreg.InputError, match="fitted with dates"):
        dated.predict(table[400:], time=t[400:])


def test_history_needs_a_time(sensor):
    _, _, X, Y = sensor
    with pytest.raises(mtreg.InputError, match="time="):
        mtreg.make_model("br", history=True).fit(X, Y)


def test_folds_and_importance_count_an_input_with_its_lags(sensor):
    _, t, X, Y = sensor
    model = mtreg.make_model("br", history=True)
    assert (mtreg.evaluate(model, X, Y, time=t, cv=2).scores.rmse < 1.5 * NOISE).all()
    found = mtreg.importance(model, X, Y, time=t, cv=2)
    assert found.columns == ["x0", "x1", "x2"]
    assert found.values[1, 0] > 0.5 > 0.01 > abs(found.values[1, 2])
