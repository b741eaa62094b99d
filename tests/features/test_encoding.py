from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mtreg import DataWarning, InputError, make_model
from mtreg.base.findings import warn_of
from mtreg.data.dataset import Dataset
from mtreg.io.reading import load_table
from mtreg.model.diagnostics import Diagnostics, predict_checked
from mtreg.model.training import TableOptions, TrainingData


def encoded(X, y=None, *, categories=None, **options):
    """The encoding of X, and its training inputs."""
    y = np.arange(len(X)) if y is None else y
    dataset = Dataset.of(X, y, **options).typed(categories)
    data = TrainingData.of(dataset.take(dataset.counted_rows), TableOptions(categories))
    warn_of(data.findings)
    return data.encoding, data.inputs


def fitted(X):
    return make_model("mean").fit(X, np.arange(len(X)) % 2)


def column(values, dtype=None):
    return pl.DataFrame({"c": pl.Series(values, dtype=dtype)})


def test_gaps_take_the_weighted_training_mean():
    X = pl.DataFrame({"a": [1, None, 5], "on": [True, None, False], "kind": ["x", None, "y"]})
    encoding, inputs = encoded(X, sample_weight=[3, 1, 1])
    assert_allclose(inputs, [[1, 1, 0, 1, 0], [2, 0.75, 1, 0, 0], [5, 0, 0, 0, 1]])
    assert_allclose(encoding.transform(X), inputs)
    assert [label.level for label in encoding.labels] == [None, "true", "(empty)", "x", "y"]


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (column([Decimal("1.5"), None, Decimal("2.5")]), [1.5, 2, 2.5]),
        (column([timedelta(minutes=1), None, timedelta(minutes=3)]), [60, 120, 180]),
        (column([time(0, 1), None, time(0, 3)]), [60, 120, 180]),
        (column(["1.5", " ", "-2.5e0"]), [1.5, -0.5, -2.5]),
        (pd.DataFrame({"c": pd.array([1, None, 3], "Int8")}), [1, 2, 3]),
        (pd.DataFrame({"c": pd.array([1, None, 3], "double[pyarrow]")}), [1, 2, 3]),
        (pd.DataFrame({"c": pd.array([True, None, False], "boolean")}), [1, 0.5, 0]),
        (pd.DataFrame({"c": pd.to_timedelta(["1s", None, "3s"])}), [1, 2, 3]),
        (pd.DataFrame({"c": [1, pd.NA, 3.0]}, dtype=object), [1, 2, 3]),
        (column([1, None, 3]).lazy().collect().to_arrow(), [1, 2, 3]),
    ],
)
def test_numbers_of_any_type(X, expected):
    assert_allclose(encoded(X)[1].ravel(), expected)


def test_a_new_category_gets_the_average_and_one_warning():
    model = make_model("br").fit(column(["a", "a", "a", "b"] * 5), [1, 1, 1, 5] * 5)
    with pytest.warns(DataWarning, match="2 of 3 rows: 'z', 'q' in column 'c'") as caught:
        predictions = model.predict(column(["z", "a", "q"]))
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert_allclose(predictions[[0, 2]], 2)
    with pytest.warns(DataWarning, match="empty cell in 'c'"):
        assert_allclose(model.predict(column([None], pl.String)), 2)


@pytest.mark.parametrize(
    ("training", "later", "level"),
    [
        (["01", "02", "A"], [2], "02"),
        (["1", "2", "A"], [2.0], "2"),
        ([1, 2, 3], ["2.0"], "2"),
        (["yes", "no", "maybe"], [False], "no"),
        (["a", "b", "c"], [" b "], "b"),
        (["north", "south", "east"], ["South."], "south"),
    ],
)
def test_a_category_is_found_whatever_type_a_later_table_gives_it(training, later, level):
    encoding, _ = encoded(column(training), categories=["c"])
    expected = [label.level == level for label in encoding.labels]
    assert_array_equal(encoding.transform(column(later))[0], expected)


@pytest.mark.parametrize("later", ["CO", "North", "1.0", "."])
def test_a_label_that_could_mean_something_else_is_new(later):
    model = fitted(column(["Co", "north", "NORTH", "1", "01", None]))
    with pytest.warns(DataWarning, match="A new category"):
        model.predict(column([later]))


def test_a_file_is_read_with_the_training_schema(tmp_path):
    encoding, _ = encoded(column(["1.1", "1.10", "NA", "other"]))
    path = tmp_path / "new.csv"
    path.write_text("c,n\n1.10,0\nNA,0\n1.1,0\n")
    later = load_table(path, as_text=encoding.schema.text_names).frame
    assert_array_equal(encoding.transform(later), np.eye(4)[[1, 2, 0]])


def test_codes_are_categories_if_declared_or_typed_so():
    codes = [3, 1, 2]
    for X, categories in [
        (column(codes), ["c"]),
        (np.array(codes)[:, None], [0]),
        (pd.DataFrame({"c": pd.Categorical(codes)}), None),
        (column(["3", "1", "2"]), None),
    ]:
        assert_array_equal(encoded(X, categories=categories)[1], np.eye(3)[[2, 0, 1]])


def test_many_levels_become_target_means_that_generalise():
    rng = np.random.default_rng(0)
    effects, levels = rng.normal(size=(100, 2)), rng.integers(100, size=3000)
    X, Y = column([f"lot {level}" for level in levels]), effects[levels]
    model = make_model("br").fit(X[:2500], Y[:2500] + 0.5 * rng.normal(size=(2500, 2)))
    assert len(model.encoding_.labels) == 2
    assert model.score(X[2500:], Y[2500:]) > 0.97


def test_target_means_do_not_leak_a_rows_own_target():
    rng = np.random.default_rng(0)
    X, noise = column([f"lot {row // 4}" for row in range(2000)]), rng.normal(size=2000)
    encoding, inputs = encoded(X, noise)
    assert abs(np.corrcoef(inputs[:, 0], noise)[0, 1]) < 0.1
    assert np.corrcoef(encoding.transform(X)[:, 0], noise)[0, 1] > 0.4
    # Nor the targets of its group.
    assert not encoded(X, noise, groups=np.arange(2000) // 4)[1].any()


def test_target_means_stay_few_with_many_targets_and_gaps():
    Y = np.random.default_rng(0).normal(size=(200, 40))
    Y[Y > 1] = np.nan
    _, inputs = encoded(column([f"lot {row % 50}" for row in range(200)]), Y)
    assert inputs.shape == (200, 10)
    assert np.isfinite(inputs).all()


def test_dates_carry_trend_season_and_weekday():
    days = np.arange(900)
    X = column(np.datetime64("2020-01-01") + days)
    y = days / 100 + np.sin(2 * np.pi * days / 365.2425 + 1) + np.cos(2 * np.pi * days / 7)
    model = make_model("br").fit(X[:800], y[:800])
    assert_allclose(model.predict(X[800:]), y[800:], atol=0.01)
    assert len(model.encoding_.labels) == 5  # no time of day


def test_dates_of_any_type_agree():
    moments = [datetime(2024, 1, 1) + timedelta(days=3 * day) for day in range(5)]
    encoding, inputs = encoded(column(moments))
    for X in [
        column([moment.date() for moment in moments]),
        column([moment.isoformat() for moment in moments]),
        pd.DataFrame({"c": pd.to_datetime(moments).as_unit("ns")}),
        pd.DataFrame({"c": pd.to_datetime(moments, utc=True).tz_convert("Africa/Accra")}),
        pd.DataFrame({"c": pd.to_datetime(moments).to_period("D")}),
    ]:
        assert_allclose(encoding.transform(X), inputs)
        assert_allclose(encoded(X)[1], inputs)
    assert_allclose(encoding.transform(column([None]))[0], inputs.mean(axis=0))


def test_identifiers_and_free_text_are_left_out_with_a_warning():
    notes = [f"the valve was stuck {row % 15} times" for row in range(20)]
    X = pl.DataFrame({"a": range(20), "id": [f"S{row}" for row in range(20)], "note": notes})
    with pytest.warns(DataWarning, match="identifier or free text: columns 'id', 'note'"):
        model = make_model("br").fit(X, range(20))
    assert_array_equal(model.predict(X.select("a")), model.predict(X))
    assert encoded(X.select("id"), categories=["id"])[1].shape == (20, 20)
    with pytest.raises(InputError, match="No input can be used"):
        encoded(X.select("id"))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (column([*map(str, range(20)), "<0.05"]), "holds numbers, but also '<0.05'"),
        (column(["0.1", "0.2", "0.3", "0.4", "12 mg"]), "holds numbers, but also '12 mg'"),
        (column([1.0, np.inf]), "'c' holds infinity"),
        (column([[1], [2]]), "'c' holds lists"),
        (column([{"a": 1, "b": 2}] * 2), "'c' holds lists"),
        ([[1, 2], [3]], "differ in length"),
    ],
)
def test_faulty_training_columns_are_named(X, message):
    with pytest.raises(InputError, match=message):
        encoded(X)


@pytest.mark.parametrize(
    ("training", "later", "message"),
    [
        ([1.0, 2.0], ["1,5"], "should hold numbers, but has '1,5'"),
        ([1.0, 2.0], [date(2024, 1, 1)], "should hold numbers"),
        ([1.0, 2.0], [-np.inf], "holds infinity"),
        ([True, False], [2], "true or false"),
        ([date(2024, 1, 1), date(2024, 1, 2)], ["03/04/2024"], "dates such as"),
        ([date(2024, 1, 1), date(2024, 1, 2)], [45000], "dates such as"),
    ],
)
def test_a_later_column_of_another_kind_is_refused(training, later, message):
    with pytest.raises(InputError, match=message):
        encoded(column(training))[0].transform(column(later))


@pytest.mark.parametrize("as_table", [np.asarray, pl.DataFrame])
def test_rows_far_outside_are_counted_with_their_columns(as_table):
    X = np.random.default_rng(0).uniform(10, 20, size=(200, 4))
    X[:, 3] = 20
    model = fitted(as_table(X))
    X[0, 0] = 21  # outside, but not far
    X[1:3, 1] *= 1000
    X[2:4, 3] = 293
    with pytest.warns(DataWarning, match=r"3 of 200 rows lie far outside .* in '\w+1', '\w+3'\."):
        model.predict(as_table(X))


@pytest.mark.parametrize("law", ["normal", "exponential", "lognormal"])
def test_ordinary_rows_seldom_raise_the_alarm(law):
    X = getattr(np.random.default_rng(0), law)(size=(10_300, 10))
    model = fitted(X[:300]).fitted_
    _, tally = predict_checked(model, model.rows(X[300:]))
    assert tally.n_far_rows < 0.005 * tally.n_rows


def test_batches_are_tallied_into_one_warning_of_each_kind():
    model = fitted(pl.DataFrame({"a": [1.0, 2.0], "c": ["x", "y"]}))
    tally = Diagnostics()
    for a, c in [(1e3, "x"), (1.0, "z"), (1e3, "z")]:
        rows = model.fitted_.rows(pl.DataFrame({"a": [a], "c": [c]}))
        tally.add(predict_checked(model.fitted_, rows)[1])
    new, far = map(str, tally.findings())
    assert "2 of 3 rows: 'z' in column 'c'" in new
    assert far.startswith("2 of 3 rows lie far outside")


CELLS = {
    "number": st.floats(-1e9, 1e9),
    "count": st.integers(-5, 5),
    "flag": st.booleans(),
    "label": st.sampled_from(["a", "NA", "é", " a"]),
    "day": st.dates(date(1900, 1, 1), date(2100, 1, 1)),
}
ROWS = st.fixed_dictionaries({name: st.none() | cells for name, cells in CELLS.items()})


@given(st.lists(ROWS, min_size=1, max_size=12))
def test_any_table_encodes_alike_in_each_library_and_row_by_row(rows):
    X = pl.DataFrame(rows).with_columns(one=1)
    encoding, inputs = encoded(X)
    assert np.isfinite(inputs).all()
    assert_allclose(encoded(X.to_pandas())[1], inputs)
    assert_allclose(np.vstack([encoding.transform(row) for row in X.iter_slices(1)]), inputs)
