"""Estimates that the folds flatter are pointed out, and honest ones are not."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from command_line import run
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from mtreg import DataWarning, evaluate, make_model


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("n_cases", "width", "jitter"), [(20, 2, 0.01), (100, 5, 0.1), (2000, 30, 0.01)]
)
def test_near_copies_point_to_groups(rng, n_cases, width, jitter):
    cases = rng.permutation(np.repeat(np.arange(n_cases), 3))
    X = rng.normal(size=(n_cases, width))[cases] + rng.normal(0, jitter, (len(cases), width))
    Y = rng.normal(size=(n_cases, 2))[cases] + rng.normal(0, 0.1, (len(cases), 2))
    X = np.column_stack([X, rng.permutation(len(X))])  # an identifier, which copies do not share
    with pytest.warns(DataWarning, match="near-copies.*groups="):
        evaluate(Ridge(), X, Y)
    assert evaluate(Ridge(), X, Y, groups=cases).warnings == []


@pytest.mark.parametrize("n_rows", [30, 200])
@pytest.mark.parametrize(("n_fine", "n_coarse"), [(1, 0), (2, 0), (1, 4), (8, 1)])
def test_rows_that_are_near_by_chance_are_no_copies(rng, n_rows, n_fine, n_coarse):
    X = np.hstack([rng.lognormal(size=(n_rows, n_fine)), rng.integers(3, size=(n_rows, n_coarse))])
    assert evaluate(Ridge(), X, np.log1p(X).sum(axis=1), cv=3).warnings == []


def test_separate_measurements_of_a_few_suppliers_are_no_repeats(rng, tmp_path):
    supplier = np.repeat(np.arange(12), 15)
    strength = (10 * rng.normal(size=12)[supplier] + rng.normal(size=180)).round(1)
    table = {"supplier": [f"S{i}" for i in supplier], "price": 1.5 * supplier, "y": strength}
    pl.DataFrame(table).write_csv(tmp_path / "t.csv")
    assert run("fit -t y -m br --json", tmp_path / "t.csv").json()["warnings"] == []


def daily(values):
    return pd.DataFrame(values).assign(day=pd.date_range("2024-01-01", periods=len(values)))


def test_random_walks_beside_a_date_point_to_time(rng):
    order = rng.permutation(150)
    X, Y = daily(rng.normal(size=(150, 2)).cumsum(axis=0)), rng.normal(size=(150, 2)).cumsum(axis=0)
    with pytest.warns(DataWarning, match="time='day'"):
        evaluate(make_model("br"), X.iloc[order], Y[order], cv=3)
    assert evaluate(make_model("br"), X, Y, cv=3, time=X["day"]).warnings == []


def test_a_model_that_follows_a_walk_closely_is_noticed_without_a_date(rng):
    X, y = np.arange(200.0)[:, None], rng.normal(size=200).cumsum()
    with pytest.warns(DataWarning, match="Neighbouring rows.*time="):
        errors = evaluate(
            GaussianProcessRegressor(Matern(50, nu=0.5), optimizer=None), X, y
        ).residuals
    assert pd.Series(errors[:, 0]).autocorr() < 0  # they alternate


def test_a_series_that_the_inputs_explain_is_not_warned_of(rng):
    walks = rng.normal(size=(300, 2)).cumsum(axis=0)
    assert (
        evaluate(make_model("br"), daily(walks), walks + rng.normal(0, 0.5, (300, 2))).warnings
        == []
    )


def test_a_table_sorted_by_an_input_or_a_target_is_no_series(rng):
    x = np.sort(rng.uniform(0, 9, 100))
    assert evaluate(Ridge(), x[:, None], np.sin(x)).warnings == []
    assert evaluate(KNeighborsRegressor(), rng.normal(size=(100, 2)), x).warnings == []


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_a_targets_own_column_among_the_inputs_is_named_once(rng, frame):
    table = frame(dict(zip(["a", "ph", "u"], rng.normal(size=(3, 50)), strict=True)))
    for call in (
        lambda: make_model("br").fit(table, table[["ph"]]),
        lambda: evaluate(make_model("br"), table, table["ph"], cv=3),
        lambda: evaluate(Ridge(), table, table["ph"], cv=3),
    ):
        with pytest.warns(DataWarning, match="input 'ph' is a copy of target 'ph'") as caught:
            call()
        assert len(caught) == 1
    make_model("br").fit(table, frame({"ph": rng.normal(size=50)}))  # say, that of the next day
