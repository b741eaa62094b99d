from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from formulas import model_of

import mtreg


def normal(n_rows, n_columns):
    return np.random.default_rng(0).normal(size=(n_rows, n_columns))


def test_a_product_is_shared_as_in_the_closed_form():
    X = normal(40, 3) + 1
    found = mtreg.attribute(model_of(lambda X: X[:, 0] * X[:, 1], X), X[:2])
    (a, b, _), means, base = X[:2].T, X.mean(axis=0), (X[:, 0] * X[:, 1]).mean()
    of_a = ((a * means[1] - base) + (a * b - means[0] * b)) / 2
    assert found.is_exact
    np.testing.assert_allclose(found.base, [base])
    np.testing.assert_allclose(found.values[:, 0, 0], of_a)
    np.testing.assert_allclose(found.values[:, 1, 0], a * b - base - of_a)
    np.testing.assert_allclose(found.values[:, 2], 0, atol=1e-12)


def test_sampled_orders_are_exact_for_pairs_and_close_for_more():
    X = normal(60, 11)

    def compare(function):
        model = model_of(function, X, function(X))
        exact, sampled = (mtreg.attribute(model, X[:2], effort=effort) for effort in (2, 1))
        assert exact.is_exact
        assert not sampled.is_exact
        return np.abs(exact.values - sampled.values).max() / function(X).std()

    assert compare(lambda X: X[:, 0] * X[:, 1] + np.sin(X[:, 2]) * X[:, 7]) < 1e-12
    assert 0 < compare(lambda X: np.tanh(X.sum(axis=1))) < 0.02


def test_sampling_stops_as_soon_as_it_is_precise_enough():
    X = normal(200, 12)

    def predictions_for(function):
        counts = []
        model = model_of(lambda X: counts.append(len(X)) or function(X), X, function(X))
        mtreg.attribute(model, X[:1])
        return sum(counts)

    one_round = 200 * 2 * 11
    assert predictions_for(lambda X: X[:, 0] * X[:, 1]) < 3 * one_round
    assert predictions_for(lambda X: np.sin(X.sum(axis=1))) > 10 * one_round


def test_a_deep_tree_is_sampled_until_it_is_within_two_percent():
    X = np.random.default_rng(0).normal(size=(1500, 10))
    Y = np.c_[X[:, :3].prod(axis=1) + X[:, 3], X.max(axis=1), np.sin(X.sum(axis=1))]
    model = mtreg.make_model("pct", significance=1).fit(X, Y)
    sampled, exact = (mtreg.attribute(model, X[3:4], effort=effort) for effort in (1, 30))
    assert (sampled.is_exact, exact.is_exact) == (False, True)
    assert (abs(sampled.values - exact.values) < 0.02 * Y.std(axis=0)).all()


def test_a_wide_table_costs_a_bounded_number_of_predictions_and_adds_up():
    rng = np.random.default_rng(0)
    X = normal(300, 5) @ rng.normal(size=(5, 700))  # like a spectrum
    slopes = rng.normal(size=700)
    counts = []
    model = model_of(lambda X: counts.append(len(X)) or X @ slopes, X)
    found = mtreg.attribute(model, X[:1], effort=0.5)
    assert 10_000 < sum(counts) < 26_000
    np.testing.assert_allclose(found.predictions[0], X[0] @ slopes, rtol=1e-12)
    true = slopes * (X[0] - X.mean(axis=0))
    assert np.linalg.norm(found.values[0, :, 0] - true) < 0.1 * np.linalg.norm(true)
    assert abs(found.base[0] - (X @ slopes).mean()) < 0.1 * (X @ slopes).std()


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    X = pl.DataFrame(
        {
            "id": [f"batch {number}" for number in range(60)],
            "line": rng.choice(["north", "south", "east"], 60),
            "heat": pl.Series(np.where(rng.random(60) < 0.1, np.nan, rng.normal(size=60))),
            "day": [date(2024, 1, 1) + timedelta(days=day) for day in range(60)],
            "dried": rng.random(60) < 0.5,
        }
    )
    ph = np.nan_to_num(X["heat"]) + 5 * (X["line"] == "north").to_numpy()
    Y = pl.DataFrame({"ph": ph + rng.normal(0, 0.1, 60), "yield": rng.normal(size=60)})
    return X, Y


@pytest.mark.filterwarnings("ignore::mtreg.DataWarning")
@pytest.mark.parametrize("method", ["br", "pct", "fca"])
@pytest.mark.parametrize("effort", [1, 0.002])
def test_the_tables_own_columns_add_up_to_the_prediction(mixed, method, effort):
    X, Y = mixed
    model = mtreg.make_model(method, bounds={"ph": (0, 5)}, random_state=0).fit(X, Y)
    rows = X[:3].with_columns(line=pl.Series(["north", "west", None])).drop("id")[:, ::-1]
    found = mtreg.attribute(model, rows, effort=effort)
    assert (found.columns, found.targets) == (["line", "heat", "day", "dried"], ["ph", "yield"])
    np.testing.assert_allclose(found.base + found.values.sum(1), model.predict(rows), atol=1e-12)
    assert np.abs(found.values[0, :, 0]).argmax() == 0


def test_a_row_gets_the_same_values_alone_and_for_the_same_seed():
    X = normal(50, 12)
    model = model_of(lambda X: np.tanh(X.sum(axis=1)), X)
    together, alone = (mtreg.attribute(model, rows, effort=0.05) for rows in (X[:3], X[2:3]))
    other = mtreg.attribute(model, X[2:3], effort=0.05, random_state=1)
    np.testing.assert_allclose(together.values[2], alone.values[0], atol=1e-12)
    assert np.abs(other.values - alone.values).max() > 1e-4


def test_a_new_category_is_warned_of_once(mixed):
    X, Y = mixed
    model = mtreg.make_model("br").fit(X.drop("id"), Y)
    with pytest.warns(mtreg.DataWarning, match="'west'") as caught:
        mtreg.attribute(model, X[:1].with_columns(line=pl.lit("west")))
    assert len(caught) == 1


def test_partial_dependence_of_scikit_learn_takes_a_model():
    from sklearn.inspection import partial_dependence

    X = pl.DataFrame(normal(50, 2), schema=["a", "b"]).to_pandas()
    model = mtreg.make_model("br").fit(X, np.column_stack([3 * X["a"], X["b"]]))
    for table, column in ((X, "a"), (X.to_numpy(), 0)):
        found = partial_dependence(model, table, [column], grid_resolution=3)
        slopes = np.diff(found["average"]) / np.diff(found["grid_values"][0])
        np.testing.assert_allclose(slopes, [[3, 3], [0, 0]], atol=0.01)
