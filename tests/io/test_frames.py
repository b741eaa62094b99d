"""Tables as Python programs hold them."""

import subprocess
import sys
from datetime import date, datetime
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.dummy import DummyRegressor

from mtreg import DataWarning, InputError, evaluate, load, make_model, read_table, save
from mtreg.io import frames

ROWS = [
    {"heat": 700, "supplier": "south", "day": date(2024, 1, 31), "wet": True},
    {"heat": 712.5, "supplier": None, "day": "2024-03-01", "wet": False},
    {"supplier": "north", "day": datetime(2024, 2, 9, 6), "wet": None},
]
FRAME = pl.DataFrame(
    {
        "heat": [700.0, 712.5, None],
        "supplier": ["south", None, "north"],
        "day": [datetime(2024, 1, 31), datetime(2024, 3, 1), datetime(2024, 2, 9, 6)],
        "wet": [True, False, None],
    }
)


def fitted(X, y, **options):
    return make_model("br", **options).fit(X, y)


@pytest.fixture(scope="module")
def model():
    return fitted(pl.concat([FRAME] * 4), [1.0, 5.0, 12.0] * 4)


def test_dicts_predict_as_the_frame_does(model):
    expected = model.predict(FRAME)
    columns = {name: [row.get(name) for row in ROWS] for name in ROWS[0]}
    pandas_columns = dict(FRAME.to_pandas().items())
    arrays = {column.name: column.to_numpy() for column in FRAME}
    for table in (ROWS, tuple(ROWS), columns, pandas_columns, arrays, FRAME.to_dict()):
        np.testing.assert_array_equal(model.predict(table), expected)
    for row, value in zip(FRAME.to_dicts(), expected, strict=True):
        np.testing.assert_allclose(model.predict(row), [value], rtol=1e-12)
    np.testing.assert_allclose(fitted(ROWS * 4, [1.0, 5.0, 12.0] * 4).predict(FRAME), expected)


def test_a_single_value_holds_for_every_row():
    table = frames.as_table({"heat": range(3), "supplier": "south", "gap": np.nan})
    assert table.rows() == [(heat, "south", None) for heat in range(3)]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": [1, 2], "b": [1]}, "'b' has length 1, but 'a' has 2"),
        ([{"a": 1}, [2]], "Only some of the rows are dicts"),
        ([{"a": [1, 2]}], "'a' holds lists"),
        ({"a": {0: 1}}, "'a' holds lists"),
        ({"a": []}, "no rows"),
        ({}, "at least one input column"),
        ({1: 2, "1": 3}, "Several columns are named '1'"),
    ],
)
def test_faults_in_dicts_are_named(table, message):
    with pytest.raises(InputError, match=message):
        frames.as_table(table)


def test_a_vast_integer_is_refused_as_infinite(model):
    with pytest.raises(InputError, match="'heat' holds infinity"):
        model.predict(ROWS[0] | {"heat": 10**400})


def in_pandas(cells, arrow_type):
    return pd.DataFrame({"x": pd.arrays.ArrowExtensionArray(pa.array(cells, arrow_type))})


DAYS = [date(2024, 1, 31), None, date(2024, 6, 1)] * 4
LABELS, COUNTS = ["a", None, "b"] * 4, [1, None, 7] * 4


@pytest.mark.parametrize(
    ("table", "cells"),
    [
        (in_pandas(DAYS, pa.date32()), DAYS),
        (in_pandas(DAYS, pa.date64()), DAYS),
        (in_pandas(LABELS, pa.string_view()), LABELS),
        (pl.DataFrame({"x": COUNTS}, {"x": pl.Int128}), COUNTS),
        (pl.DataFrame({"x": COUNTS}, {"x": pl.UInt128}), COUNTS),
    ],
    ids=["date32", "date64", "string_view", "Int128", "UInt128"],
)
def test_rare_types_fit_as_their_plain_kin(table, cells):
    plain, y = pl.DataFrame({"x": cells}), pl.Series([1, 5, 12] * 4, dtype=pl.Int128)
    expected = fitted(plain, y.to_list()).predict(plain)
    np.testing.assert_array_equal(fitted(table, y).predict(table), expected)
    assert frames.take_rows(table, np.array([2, 0])).shape == (2, 1)


def test_category_codes_are_the_same_in_any_precision():
    codes, y = np.array([4.6, 8.8, 10.9] * 5), np.array([10.0, 30, 20] * 5)
    forms = [codes, codes.astype(np.float32), codes.astype(np.float32).astype(np.float64)]
    for at_fit, later in product(forms, repeat=2):
        model = fitted(pl.DataFrame({"code": at_fit}), y, categories=["code"])
        np.testing.assert_allclose(model.predict(pl.DataFrame({"code": later})), y, atol=0.1)


def test_only_the_same_labels_in_another_order_get_a_warning():
    X = pd.DataFrame({"a": np.arange(12.0)}, index=range(5, 17))
    y = X["a"] ** 2
    with pytest.warns(DataWarning, match=r"y\.loc\[X\.index\]"):
        fitted(X, y.iloc[::-1])
    with pytest.warns(DataWarning, match="another order"):
        evaluate(DummyRegressor(), X, y.iloc[::-1], cv=2)
    for paired in (y, y.reset_index(drop=True), y.to_numpy()):
        fitted(X, paired)


@pytest.mark.filterwarnings("ignore:The rows follow each other")
def test_a_time_zone_on_only_one_side_is_named(tmp_path):
    local = pd.DataFrame({"t": pd.date_range("2024-01-10", periods=48, freq="h")})
    zoned, y = local.assign(t=local["t"].dt.tz_localize("+09:00")), np.arange(48.0) % 24
    zoned.to_csv(tmp_path / "zoned.csv", index=False)
    from_file = read_table(tmp_path / "zoned.csv")
    save(fitted(from_file, y), tmp_path / "model.mtr")
    model = load(tmp_path / "model.mtr")
    for same in (from_file, zoned, zoned.astype(str), zoned.to_dict("records")):
        np.testing.assert_allclose(model.predict(same), fitted(zoned, y).predict(zoned))
    for row in (local[30:31], {"t": "2024-01-11 06:00"}):
        with pytest.warns(DataWarning, match="'t' have no time zone, but in training they had one"):
            model.predict(row)
    with pytest.warns(DataWarning, match="'t' have a time zone"):
        fitted(local, y).predict(zoned[30:31])


def test_a_word_that_outnumbers_the_numbers_is_named():
    X, y = pd.DataFrame({"x": ["4.1", "3.8", "5.2"] + ["PENDING"] * 9}), np.arange(12.0)
    with pytest.warns(DataWarning, match="'x' has numbers, but also 'PENDING'"):
        fitted(X, y)
    fitted(X, y, categories=["x"])


def test_reading_and_writing_import_no_heavy_library():
    program = (
        "import sys, mtreg.io.streaming, mtreg.io.writing, mtreg.data.diagnostics\n"
        "print({'sklearn', 'scipy', 'matplotlib', 'pooch', 'dask'} & set(sys.modules))"
    )
    found = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert found.stdout == "set()\n"
