import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from mtreg import importance, make_model
from mtreg.evaluation import permutation


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_each_target_is_led_by_its_own_original_column(frame):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 120))
    colour = rng.choice(["red", "green", "blue"], 120)
    X = frame({"a": a, "colour": colour, "b": b})
    Y = frame({"y1": a, "y2": b, "y3": 1.0 * (colour == "red")})
    table = importance(make_model("br"), X, Y, cv=3).to_dict()
    assert [list(row) for row in table.values()] == [["a", "colour", "b"]] * 3
    leaders = {target: max(row, key=row.get) for target, row in table.items()}
    assert leaders == {"y1": "a", "y2": "b", "y3": "colour"}


def test_values_match_the_closed_form():
    # Shuffling an input with slope b adds 2b² to a squared error of 0, against a variance of 5.
    X = np.random.default_rng(0).normal(size=(4000, 3))
    Y = np.column_stack([X @ [2, 1, 0], np.full(4000, 0.1)])
    Y[::4, 0] = np.nan
    for result in (
        importance(LinearRegression(), X, Y),
        permutation.importance_of_fitted(make_model("br").fit(X, Y), X, Y),
    ):
        assert_allclose(result.values[0], np.sqrt([8 / 5, 2 / 5, 0]), atol=0.05)
        assert result.to_dict()["y1"] == {"x0": None, "x1": None, "x2": None}


def test_memorised_noise_is_not_important():
    X, Y = np.random.default_rng(0).normal(size=(2, 300, 2))
    assert np.abs(importance(DecisionTreeRegressor(random_state=0), X, Y, cv=3)).max() < 0.15


def test_a_column_that_is_constant_in_each_fold_still_counts():
    groups = np.arange(80) // 10
    X = np.column_stack([groups, np.random.default_rng(0).normal(size=80)])
    ((by_group, by_noise),) = importance(LinearRegression(), X, 2.0 * groups, groups=groups).values
    assert by_group > 1
    assert by_noise == pytest.approx(0, abs=1e-9)


def test_batches_and_threads_change_nothing(monkeypatch):
    X = np.random.default_rng(0).normal(size=(50, 5))
    together = importance(LinearRegression(), X, X[:, :2] ** 3, cv=2)
    monkeypatch.setattr(permutation, "_BATCH_CELLS", 1)
    one_by_one = importance(LinearRegression(), X, X[:, :2] ** 3, cv=2, n_jobs=2)
    assert_allclose(together.values, one_by_one.values, atol=1e-10)
