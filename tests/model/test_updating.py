import pickle

import numpy as np
import polars as pl
import pytest
from exported import run as run_graph
from numpy.testing import assert_allclose, assert_array_equal
from processes import fitted, process, rmse, sampled, static
from sklearn.linear_model import Ridge

import mtreg
from mtreg.evaluation.replay import replay

pytestmark = pytest.mark.filterwarnings("ignore:.*far outside")


def copy_of(model):
    return model.with_fitted(model.fitted_)


def answers(model, X, t=None):
    prediction = model.predict_distribution(X, time=t)
    return np.array([prediction.mean, prediction.std])


def replayed(model, t, X, results, delay):
    return replay(model.fitted_, model.fitted_.rows(X[400:], t[400:]), results[400:], delay, 0.9)


def held_share(outcome, truth):
    return ((truth >= outcome.lower) & (truth <= outcome.upper)).all(axis=1).mean()


@pytest.fixture(scope="module")
def plain():
    t, X, Y = static(1600)
    return fitted(t, X, Y), t, X, Y


@pytest.fixture(scope="module")
def sensor():
    """A model with history, and a log that drifts after its training rows."""
    t, X, Y = process()
    return fitted(t, X, Y, history=True), t, X, Y + (t[:, None] - 400).clip(0) / 200


@pytest.mark.parametrize(
    "change",
    [
        lambda t, X, Y: Y + (t - 400).clip(0) / 100,
        lambda t, X, Y: Y + 30 * (t > 450),
        lambda t, X, Y: Y * np.where(t > 400, 1.5, 1),
        lambda t, X, Y: Y + 3 * X[:, 2:] * (t > 400),
    ],
    ids=["drift", "jump", "slope", "input"],
)
def test_it_follows_a_change_with_intervals_that_hold(plain, change):
    model, t, X, Y = plain
    changed = change(t[:, None], X, Y)
    noise = rmse(changed - change(t[:, None], X, model.predict(X)))
    outcome = replayed(model, t, X, sampled(changed, 12), 6)
    assert (rmse(outcome.mean - changed[400:])[0] < rmse(model.predict(X) - changed)[0]).all()
    assert (rmse((outcome.mean - changed[400:])[500:]) < 1.3 * noise).all()
    assert 0.85 < held_share(outcome, changed[400:]) < 0.96


@pytest.mark.parametrize("factor", [0.3, 4])
def test_the_width_follows_the_noise(plain, factor):
    model, t, X, Y = plain
    mean = model.predict(X)
    results = sampled(mean + factor * (Y - mean), 6)
    model = copy_of(model).update(X[400:], results[400:], time=t[400:])
    assert_allclose(model.predict_distribution(X[:50]).std.mean(axis=0), factor, rtol=0.3)


def test_without_drift_it_costs_under_three_percent(plain):
    model, t, X, Y = plain
    outcome = replayed(model, t, X, sampled(Y, 15), 10)
    assert (rmse(outcome.mean - Y[400:]) < 1.03 * rmse(model.predict(X[400:]) - Y[400:])).all()


def test_a_long_delay_with_dense_results_does_not_chase_errors_that_have_passed():
    t, X, Y = static(1000)
    passing = np.random.default_rng(1).normal(size=(101, 2)).repeat(10, axis=0)[:1000]
    Y = Y + 3 * passing
    model = fitted(t, X, Y)
    results = sampled(Y, 3)
    outcome = replayed(model, t, X, results, 24)
    assert (rmse(outcome.mean - Y[400:]) < 1.12 * rmse(model.predict(X[400:]) - Y[400:])).all()
    assert held_share(outcome, Y[400:]) > 0.8


@pytest.mark.parametrize("bad_row", [400, 590])
def test_one_bad_result_changes_little(plain, bad_row):
    model, t, X, Y = plain
    results = sampled(Y, 10)
    spoiled = results.copy()
    spoiled[bad_row, 0] = 1e6
    sound, thrown = (
        answers(copy_of(model).update(X[400:600], each[400:600], time=t[400:600]), X[:50])
        for each in (results, spoiled)
    )
    assert np.abs(thrown[0] - sound[0]).max() < 0.3
    assert (thrown[1] < 1.6 * sound[1]).all()


@pytest.mark.parametrize(("correlation", "low", "high"), [(0.9, 3, 4.2), (0, -0.4, 0.4)])
def test_a_target_without_results_learns_from_one_that_errs_with_it(correlation, low, high):
    t, X, Y = static(correlation=correlation)
    model = fitted(t, X, Y)
    before = model.predict(X)
    model.update(X[400:], sampled(Y + np.array([4, np.nan]), 10)[400:], time=t[400:])
    shifts = (model.predict(X) - before).mean(axis=0)
    assert shifts[0] == pytest.approx(4, abs=0.5)
    assert low < shifts[1] < high


def test_results_may_come_late_in_any_order_by_target_and_twice(sensor):
    model, t, X, Y = sensor
    results = sampled(Y, 10)
    whole = copy_of(model).update(X[400:700], results[400:700], time=t[400:700])
    piecemeal = copy_of(model).update(X[400:700], None, time=t[400:700])
    cells = [(row, target) for row in range(400, 700, 10) for target in (0, 1)] * 2
    for row, target in np.random.default_rng(0).permutation(cells):
        own = np.where(np.arange(2) == target, Y[row], np.nan)
        inputs = X[[row]] if target else np.full((1, 3), np.nan)  # the model remembers the row
        piecemeal.update(inputs, own[None], time=t[[row]])
    assert_allclose(*(answers(each, X[700:], t[700:]) for each in (whole, piecemeal)), rtol=1e-9)


@pytest.mark.parametrize("has_time", [True, False])
def test_a_long_table_given_twice_changes_nothing(plain, has_time):
    model, t, X, Y = plain
    model, times = copy_of(model), t[400:1000] if has_time else None
    once = answers(model.update(X[400:1000], Y[400:1000] + 2, time=times), X[:9])
    assert_array_equal(answers(model.update(X[400:1000], Y[400:1000] + 2, time=times), X[:9]), once)


def test_a_corrected_result_replaces_the_first(plain):
    model, t, X, Y = plain
    right = copy_of(model).update(X[400:410], Y[400:410], time=t[400:410])
    mended = copy_of(model).update(X[400:410], Y[400:410] + 3 * np.eye(10, 2), time=t[400:410])
    mended.update(X[400:402], Y[400:402], time=t[400:402])
    assert_allclose(answers(mended, X[:9]), answers(right, X[:9]))


def test_a_slow_target_counts_however_many_results_of_another_came_between(plain):
    model, t, X, Y = plain
    model = copy_of(model).update(X[400:600], Y[400:600] + np.array([0, np.nan]), time=t[400:600])
    before = model.predict(X)
    model.update(X[400:430], Y[400:430] + np.array([np.nan, 5]), time=t[400:430])
    assert (model.predict(X) - before)[:, 1].mean() == pytest.approx(5, abs=1)


def test_results_of_the_training_period_are_not_counted_again(plain):
    model, t, X, Y = plain
    with pytest.warns(mtreg.DataWarning, match="No result was used"):
        again = copy_of(model).update(X[:400], Y[:400], time=t[:400])
    assert_array_equal(answers(again, X[:9]), answers(model, X[:9]))


@pytest.mark.parametrize("seed", range(3))
def test_whole_in_batches_and_across_a_file_give_the_same_numbers(sensor, seed, tmp_path):
    model, t, X, Y = sensor
    rng = np.random.default_rng(seed)
    t = np.append(t[:400], 399 + np.cumsum(rng.choice([0, 0.5, 1, 1, 3, 90], 500)) + 1)
    results = np.where(rng.random(Y.shape) < 0.3, Y, np.nan)
    whole = copy_of(model).update(X[400:700], results[400:700], time=t[400:700])
    expected = answers(whole, X[700:760], t[700:760])

    model = copy_of(model)
    for rows in np.split(np.arange(400, 700), np.sort(rng.choice(np.arange(1, 300), 9, False))):
        model.update(X[rows], results[rows], time=t[rows])
    mtreg.save(model, tmp_path / "m.mtr")
    model, found = mtreg.load(tmp_path / "m.mtr"), []
    for rows in np.split(np.arange(700, 760), [1, 2, 3, 4, 5, 6, 20, 21, 50]):
        found.append(answers(model, X[rows], t[rows]))
        model.update(X[rows], np.full((len(rows), 2), np.nan), time=t[rows])
    assert_allclose(np.concatenate(found, axis=1), expected, rtol=1e-9)


@pytest.mark.parametrize("delay", [0, 7])
def test_a_replay_uses_each_result_from_its_arrival_and_not_before(sensor, delay):
    model, t, X, Y = (sensor[0], *(each[:520] for each in sensor[1:]))
    results = sampled(Y, 10)
    changed = results.copy()
    changed[480] += 0.1
    first, second = (
        np.array(replayed(model, t, X, each, delay)[:3]) for each in (results, changed)
    )
    arrival = 80 + max(delay, 1)
    assert_array_equal(first[:, :arrival], second[:, :arrival])
    assert (first[:, arrival] != second[:, arrival]).all()
    by_hand = copy_of(model).update(X[400:481], results[400:481], time=t[400:481])
    assert_allclose(by_hand.predict(X[481:490], time=t[481:490])[-1], first[0, 89])


def test_predicting_changes_nothing(sensor):
    model, t, X, Y = sensor
    model = copy_of(model).update(X[400:450], Y[400:450], time=t[400:450])
    expected = answers(model, X[500:510], t[500:510])
    model.predict(X[450:], time=t[450:])
    assert_array_equal(answers(model, X[500:510], t[500:510]), expected)


def test_its_state_does_not_grow():
    t, X, Y = process(4000)
    model, sizes = fitted(t, X, Y, history=True), []
    for rows in (slice(400, 1200), slice(1200, 4000)):
        model.update(X[rows], sampled(Y, 4)[rows], time=t[rows])
        sizes.append(len(pickle.dumps(model)))
    assert sizes[1] < 1.01 * sizes[0]


def test_standards_transfer_a_calibration_despite_a_bad_one(plain):
    model, _, X, Y = plain
    other = 1.3 * Y + [200, -50]
    standards = other[400:412].copy()
    standards[0, 0] = 0
    prediction = copy_of(model).update(X[400:412], standards).predict_distribution(X[500:])
    errors = model.predict(X) - other
    by_bias = rmse(errors[500:] - errors[401:412].mean(axis=0))
    assert (rmse(prediction.mean - other[500:]) < by_bias).all()
    lower, upper = prediction.interval(0.9)
    assert 0.8 < ((other[500:] > lower) & (other[500:] < upper)).all(axis=1).mean() < 0.995


def test_a_transformed_target_keeps_intervals_that_hold():
    t, X, Y = static(1200)
    Y = np.exp(Y / 10) * np.where(t > 400, 2, 1)[:, None]
    model = fitted(t, X, Y, transforms={"y0": "log", "y1": "log"})
    outcome = replayed(model, t, X, sampled(Y, 10), 5)
    assert (rmse(np.log(outcome.mean / Y[400:])[300:]) < 0.16).all()
    assert 0.84 < held_share(outcome, Y[400:]) < 0.97


def test_an_exported_graph_includes_the_correction(plain):
    model, t, X, Y = plain
    model = copy_of(model).update(X[400:500], 2 * Y[400:500] + 5, time=t[400:500])
    table = pl.DataFrame(X[:9], schema=["x0", "x1", "x2"])
    assert_allclose(run_graph(mtreg.to_onnx(model), table), model.predict(X[:9], time=t[600:609]))


def test_a_model_with_history_says_why_it_has_no_graph(sensor):
    with pytest.raises(mtreg.InputError, match="reads 'x0', 'x1' from earlier rows"):
        mtreg.to_onnx(sensor[0])


def test_a_guarantee_lapses_but_its_level_stays(plain):
    _, _, X, Y = plain
    model, _ = mtreg.fit_and_evaluate(mtreg.make_model("br"), X[:200], Y[:200], coverage=0.8, cv=3)
    model.update(X[200:220], Y[200:220] + 9)
    assert model.coverage_ == 0.8
    assert "no guarantee" in model.guarantee()
    assert_allclose(np.mean(model.predict_interval(X[:9]), axis=0), model.predict(X[:9]), atol=0.3)


def test_bad_input_is_refused_and_loses_nothing(plain):
    model, t, X, Y = plain
    model = copy_of(model)
    before = model.fitted_
    with pytest.raises(mtreg.InputError, match="y has shape"):
        model.update(X[400:410], Y[400:409], time=t[400:410])
    with pytest.raises(mtreg.InputError, match="time is empty"):
        model.update(X[400:402], Y[400:402], time=[400, np.nan])
    assert model.fitted_ is before
    with pytest.raises(mtreg.InputError, match="no held-out errors"):
        mtreg.TableRegressor(Ridge()).fit(X, Y).update(X[:3], Y[:3])
