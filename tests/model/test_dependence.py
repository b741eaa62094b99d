"""Lots and series are noticed with no groups or time given, and honest tables are left alone."""

import itertools

import numpy as np
import onnxruntime
import polars as pl
import pytest
from command_line import run
from numpy.testing import assert_allclose, assert_array_equal
from quiet import ignoring_warnings

import mtreg
from mtreg.data.dataset import Dataset
from mtreg.data.dependence import find_lots, series_order

RNG = np.random.default_rng(0)
KNOWN, NEW = ((RNG.normal(size=(n, 3)).round(3), 2 * RNG.normal(size=n)) for n in (15, 150))


def rows_of(lots, count, seed):
    """Three inputs and an offset belong to the lot, and two inputs to the row."""
    rng, (inputs, offsets) = np.random.default_rng(seed), lots
    lot = np.repeat(np.arange(len(offsets)), count)
    own = rng.normal(size=(len(lot), 2))
    y = 2 * own[:, 0] + inputs[lot, 0] + offsets[lot] + 0.2 * rng.normal(size=len(lot))
    return np.hstack([inputs[lot], own]), y, lot


def held(model, X, y):
    with ignoring_warnings():
        lower, upper = model.predict_interval(X, coverage=0.9)
    return np.mean((lower <= y) & (y <= upper)), np.mean(upper - lower)


def cells_of(X):
    return Dataset.of(X, np.zeros(len(X))).typed().cells


@pytest.fixture(scope="module")
def unaware():
    X, y, _ = rows_of(KNOWN, 12, seed=1)
    with pytest.warns(mtreg.DataWarning, match="15 lots.*'x0', 'x1', 'x2'.*groups="):
        return mtreg.make_model(random_state=0).fit(X, y)


def test_a_new_lot_gets_a_wide_interval_and_a_known_one_keeps_its_narrow_one(unaware):
    assert held(unaware, *rows_of(NEW, 2, seed=2)[:2])[0] >= 0.8
    share, width = held(unaware, *rows_of(KNOWN, 20, seed=3)[:2])
    assert share >= 0.8 and width < 2.5  # a quarter of what a new lot needs


def test_a_new_lot_is_predicted_as_if_the_groups_had_been_given(unaware):
    X, y, lot = rows_of(KNOWN, 12, seed=1)
    told = mtreg.make_model(random_state=0).fit(X, y, groups=lot)
    new = rows_of(NEW, 1, seed=2)[0]
    with ignoring_warnings():
        assert_allclose(unaware.predict(new), told.predict(new))


def test_lots_are_kept_in_a_file_and_in_a_graph(unaware, tmp_path):
    X = np.vstack([rows_of(KNOWN, 1, seed=4)[0], rows_of(NEW, 1, seed=4)[0][:15]])
    mtreg.save(unaware, tmp_path / "m.mtr")
    with ignoring_warnings():
        before = unaware.predict_distribution(X)
        after = mtreg.load(tmp_path / "m.mtr").predict_distribution(X)
        assert_allclose(unaware.predict(X.astype(np.float32)), before.mean, atol=1e-3)
    assert_array_equal(before.std, after.std)
    graph = mtreg.to_onnx(unaware, exact=True).SerializeToString()
    session = onnxruntime.InferenceSession(graph)
    feed = {f"x{place}": X[:, [place]] for place in range(X.shape[1])}
    assert_allclose(session.run(None, feed)[0].ravel(), before.mean, atol=1e-6)


def test_the_command_prints_both_errors_and_a_classic_method_keeps_its_points(tmp_path):
    X, y, _ = rows_of(KNOWN, 12, seed=1)
    pl.DataFrame(np.column_stack([X, y]), schema=[*"abcdey"]).write_csv(tmp_path / "t.csv")
    line = "fit -t y -m fca --folds 3"
    outcome = run(line, tmp_path / "t.csv", "-o", tmp_path / "m.mtr", "--json")
    answer = outcome.json()
    assert answer["dependence"]["columns"] == [*"abc"] and "--group" in outcome.err
    assert answer["dependence"]["rmse"]["y"] > 1.2 * answer["targets"]["y"]["rmse"]
    assert "In a new lot, expect" in run(line, tmp_path / "t.csv").out
    bare = mtreg.models.FCARegressor(random_state=0).fit(X, y)
    new = rows_of(NEW, 1, seed=2)[0]
    with ignoring_warnings():
        assert_allclose(mtreg.load(tmp_path / "m.mtr").predict(new).ravel(), bare.predict(new))


def test_patients_are_found_by_a_rounded_age_that_two_may_share():
    rng = np.random.default_rng(0)
    patients = np.column_stack([rng.integers(50, 75, 30), rng.integers(55, 100, 30)])
    X = np.hstack([patients.repeat(10, axis=0), rng.normal(size=(300, 3))])[rng.permutation(300)]
    lots = find_lots(cells_of(X), X[:, -1:])
    assert lots.columns == [0, 1]
    assert lots.labels.max() + 1 == len(np.unique(patients, axis=0))


@pytest.mark.parametrize("seed", range(5))
def test_rounded_inputs_and_designs_are_not_taken_for_lots(seed):
    rng = np.random.default_rng(seed)
    free, level = rng.normal(size=(128, 3)), rng.choice([1, 2, 5, 10, 20, 50], 128)
    grid = np.array(list(itertools.product(np.linspace(0, 1, 7), repeat=3)))
    crossed = np.tile(list(itertools.product(range(4), repeat=2)), (8, 1))
    tables = [
        (free[:, :1] + 0.1 * rng.normal(size=(128, 4))).round(1),
        np.column_stack([free, level, np.log(level), 1 / level]),
        np.column_stack([grid, rng.normal(size=len(grid))]),
        np.hstack([rng.normal(size=(8, 4)).repeat(16, axis=0), crossed]),
        free[:20].repeat(4, axis=0),
    ]
    assert [find_lots(cells_of(X), X[:, :1]) for X in tables] == [None] * len(tables)


def test_lots_without_an_offset_of_their_own_change_nothing():
    X, y, _ = rows_of((KNOWN[0], np.zeros(15)), 12, seed=1)
    assert mtreg.make_model("br").fit(X, y).findings_ == []


def drifting(seed, drift):
    """The inputs wander slowly, and so does a disturbance that nobody measures."""
    rng = np.random.default_rng(seed)
    waves = np.sin(np.arange(900)[:, None] / rng.uniform(8, 25, 5) + rng.uniform(0, 6, 5))
    return waves[:, :4], waves[:, 0] + drift * waves[:, 4] + 0.05 * rng.normal(size=900)


def test_later_rows_of_a_series_get_the_intervals_that_they_need():
    train, between = np.flatnonzero(np.arange(500) % 5), np.arange(0, 500, 5)
    figures = []
    for X, y in (drifting(seed, drift=1) for seed in range(4)):
        with pytest.warns(mtreg.DataWarning, match="follow each other in time.*time="):
            model = mtreg.make_model("fca", random_state=0).fit(X[train], y[train])
        figures.append([held(model, X[500:], y[500:]), held(model, X[between], y[between])])
    later, within = np.mean(figures, axis=0)
    assert later[0] >= 0.8 and within[0] >= 0.8
    assert within[1] < later[1] / 2


def test_smooth_inputs_with_independent_errors_change_nothing():
    assert mtreg.make_model("br").fit(*drifting(0, drift=0)).findings_ == []


def test_a_sorted_table_is_no_series():
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = X[:, :1] + 0.1 * X[:, 1:2]
    for order in (np.argsort(X[:, 0]), np.argsort(y[:, 0])):
        assert series_order(cells_of(X[order]), y[order]) is None
