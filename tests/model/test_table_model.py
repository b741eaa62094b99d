import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from mtreg import DataWarning, InputError, TableRegressor, make_model
from mtreg.data.dataset import Dataset
from mtreg.model.training import TableOptions, TrainingData
from mtreg.models import LinearRegressor


def plant(n_rows=60):
    """Targets that are exactly linear in a number, a category and a flag."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "heat": rng.normal(size=n_rows),
            "furnace": rng.choice(["east", "west", "NA"], n_rows),
            "night": rng.random(n_rows) < 0.5,
        }
    )
    Y = pd.DataFrame({"ph": 2 * X.heat + 3 * (X.furnace == "NA"), "yield": X.heat - X.night})
    return X, Y


def exact(**params):
    return TableRegressor(LinearRegression(), **params)


@parametrize_with_checks([TableRegressor(LinearRegressor()), TableRegressor(Ridge())])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("train", ["pandas", "polars", "array", "list"])
@pytest.mark.parametrize("predict", ["pandas", "polars", "array", "list"])
def test_every_kind_of_table_gives_the_same_numbers(train, predict):
    X, Y = plant()
    forms = {"pandas": X, "polars": pl.from_pandas(X), "array": X.to_numpy()}
    forms["list"] = forms["array"].tolist()
    assert_allclose(exact().fit(forms[train], Y).predict(forms[predict]), Y, atol=1e-10)


def test_columns_are_matched_by_name():
    X, Y = plant()
    model = exact().fit(X, Y)
    other = X[["night", "furnace", "heat"]].assign(extra=[[1]] * len(X))
    assert_array_equal(model.predict(other), model.predict(X))
    assert_array_equal(model.predict(other.rename(columns={"heat": " Heat"})), model.predict(X))
    assert model.score(other, Y[["yield", "ph"]]) == pytest.approx(1)


def test_a_missing_or_doubled_column_is_named():
    X, Y = plant()
    model = exact().fit(X, Y)
    with pytest.raises(InputError, match=r"lacks column 'heat'.*Did you mean 'heet'"):
        model.predict(X.rename(columns={"heat": "heet"}))
    with pytest.raises(InputError, match="Several columns are named 'heat'"):
        model.predict(pd.concat([X, X[["heat"]] + 1], axis=1))


def test_one_column_does_not_stand_in_for_two():
    X = pd.DataFrame(np.eye(3)[:, :2], columns=["t", "T"])
    with pytest.raises(InputError, match="lacks column 'T'"):
        exact().fit(X, [1, 2, 3]).predict(X[["t"]])


def test_rows_pair_by_position_and_predict_table_keeps_the_index():
    X, Y = plant()
    X.index = X.index[::-1]
    with pytest.warns(DataWarning, match="same labels in another order"):
        model = exact().fit(X, Y)
    pd.testing.assert_frame_equal(model.predict_table(X), Y.set_index(X.index), atol=1e-10)
    assert model.predict_table(X.to_numpy()).schema == {"ph": pl.Float64, "yield": pl.Float64}
    assert exact().fit(X, Y.ph.set_axis(X.index)).predict_table(X).columns.tolist() == ["ph"]


@pytest.mark.parametrize("regressor", [LinearRegressor(), Ridge(), SVR()], ids=repr)
@pytest.mark.parametrize("shape", [(5,), (5, 1), (5, 20)])
def test_predictions_have_the_shape_of_y(regressor, shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5, 2))
    predictions = TableRegressor(regressor).fit(X, rng.integers(9, size=shape)).predict(X)
    assert (predictions.shape, predictions.dtype) == (shape, np.float64)


@pytest.mark.parametrize("model", [make_model("mean"), TableRegressor(DummyRegressor())], ids=repr)
@pytest.mark.parametrize(
    "Y",
    [
        [[1, None], [3, 10], [None, 20]],
        pl.DataFrame({"a": [1, 3, None], "b": [None, 10, 20]}),
        pd.DataFrame({"a": [1, 3, pd.NA], "b": [pd.NA, 10, 20]}, dtype="Int64"),
        np.ma.masked_equal([[1, 0], [3, 10], [0, 20]], 0),
    ],
    ids=["list", "polars", "pandas", "masked"],
)
def test_gaps_in_the_targets(model, Y):
    assert_allclose(model.fit([[0], [1], [2]], Y).predict([[1]]), [[2, 15]])
    assert_allclose(model.target_means_, [2, 15])


@pytest.mark.parametrize("name", ["erc", "svrcc"])
def test_a_chain_takes_text_and_an_empty_cell(name):
    X, Y = plant()
    X.loc[0, "heat"] = None
    assert make_model(name, random_state=0).fit(X, Y).score(X, Y) > 0.9


def test_faulty_targets_are_named():
    X, Y = plant()
    with pytest.raises(InputError, match="'ph' should hold numbers, but has 'high'"):
        exact().fit(X, Y.assign(ph="high"))
    with pytest.raises(InputError, match="'ph' has no measured value"):
        exact().fit(X, Y.assign(ph=np.nan))
    with pytest.raises(InputError, match="'ph' holds infinity"):
        exact().fit(X, Y.assign(ph=np.inf))
    with pytest.raises(InputError, match="60 rows but y has 59"):
        exact().fit(X, Y[1:])


def test_rows_of_weight_zero_teach_nothing():
    X, Y = plant()
    X.loc[:9, ["heat", "furnace"]] = [1e9, "scrapped"]
    X.loc[10, "heat"] = np.nan
    weighted = make_model("br").fit(X, Y, sample_weight=X.index >= 10)
    assert_allclose(weighted.predict(X[10:]), make_model("br").fit(X[10:], Y[10:]).predict(X[10:]))


def test_pipeline_search_and_pickle():
    X, Y = plant()
    Y.iloc[::7, 0] = np.nan
    pipeline = make_pipeline(FunctionTransformer(), TableRegressor(Ridge()))
    search = GridSearchCV(pipeline, {"tableregressor__regressor__alpha": [1e3, 1e-6]}).fit(X, Y)
    assert search.best_index_ == 1
    assert pickle.loads(pickle.dumps(search)).score(X, Y) == pytest.approx(1)


def test_groups_reach_the_method_under_metadata_routing():
    X, Y = plant()
    model = make_model("br", cv=GroupKFold(2))  # it fails without groups
    search = GridSearchCV(model, {"bounds": [None]}, cv=GroupKFold(3), error_score="raise")
    with sklearn.config_context(enable_metadata_routing=True):
        assert search.fit(X, Y, groups=np.arange(60) // 5).best_score_ > 0.99


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_array_of_floats_is_not_copied(dtype):
    X = np.random.default_rng(0).random((200_000, 40), dtype=dtype)
    tracemalloc.start()
    data = TrainingData.of(Dataset.of(X, X[:, 0]), TableOptions())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.inputs is X
    assert data.encoding.transform(X) is X
    assert peak < X.nbytes / 2


def test_the_users_array_is_left_as_it_was():
    X = np.array([[1.0], [np.nan], [3.0]])
    assert_allclose(exact().fit(X, [1, 2, 3]).predict(X), [1, 2, 3])
    assert np.isnan(X[1, 0])


def test_an_encoding_from_a_sample_serves_batches():
    X, Y = plant(200)
    encoding = TrainingData.of(Dataset.of(X[:50], Y[:50]), TableOptions()).encoding
    batches = [encoding.transform(X[start : start + 7]) for start in range(0, 200, 7)]
    model = LinearRegression().fit(np.vstack(batches), Y)
    assert_allclose(model.predict(encoding.transform(X)), Y, atol=1e-10)


def test_pandas_works_without_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd, mtreg
X = pd.DataFrame({"kind": ["a", "b", None] * 4, "day": pd.date_range("2024", periods=12, tz="UTC")})
y = pd.Series([1, 2, 3] * 4, dtype="Int64", name="y")
assert mtreg.make_model("br").fit(X, y).predict_table(X).y.round().tolist() == y.tolist()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_predictions_stay_within_bounds():
    X = np.arange(11.0)[:, None]
    Y = pd.DataFrame({"share": 10 * X[:, 0], "rest": 100 - 10 * X[:, 0], "free": X[:, 0]})
    with pytest.warns(DataWarning, match="add up to 100"):
        model = exact(bounds={"share": (0, 100), 1: (0, None)}).fit(X, Y)
    expected = [[0, 120, -2], [50, 50, 5], [100, 0, 12]]
    assert_allclose(model.predict([[-2], [5], [12]]), expected)
    assert_allclose(exact(bounds={0: (None, 100)}).fit(X, Y.share).predict([[12]]), [100])


def test_training_values_outside_the_bounds_are_named():
    with pytest.warns(DataWarning, match=r"'y0' is outside .* 2 of 4 training rows: -1, 101\.5"):
        exact(bounds={"y0": (0, 100)}).fit([[0], [1], [2], [3]], [-1, 5, 101.5, np.nan])


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({"yeild": (0, 1)}, "Did you mean 'yield'"),
        ({2: (0, 1)}, "0 to 1"),
        ({"ph": (1, 0)}, "low below high"),
        ({"ph": (np.nan, 1)}, "low below high"),
        ({"ph": 3}, "low below high"),
        ((0, 1), "must look like"),
    ],
)
def test_faulty_bounds(bounds, message):
    with pytest.raises(InputError, match=message):
        exact(bounds=bounds).fit(*plant())


def test_a_columns_name_as_the_weights_is_refused_with_the_remedy():
    columns, y = {"a": [1, 2, 3], "w": [1, 1, 2]}, [1, 2, 3]
    with pytest.raises(InputError, match="not its name 'w'"):
        make_model("mean").fit(columns, y, sample_weight="w")
