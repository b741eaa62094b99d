import json
from datetime import date, time, timedelta

import numpy as np
import polars as pl
import pytest

from mtreg import DataWarning, make_model, read_table
from mtreg.data.diagnostics import data_warnings, summarise

rng = np.random.default_rng(0)
X = pl.DataFrame({"heat": rng.normal(20, 5, 100), "kind": rng.choice(["a", "b"], 100)})
Y = pl.DataFrame({"ph": 0.3 * X["heat"] + rng.normal(0, 0.1, 100)})
ROW = pl.int_range(100)


def test_clean_data_gets_no_warning():
    ordinary = X.with_columns(sign=ROW % 3 - 1, step=ROW % 9 * 100 - 300, percent=ROW % 34 * 3)
    assert data_warnings(ordinary, Y) == []


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        (pl.format("S-{}", ROW), "identifier or free text: column 'extra'"),
        (pl.Series(["north", "NORTH", "Co", "CO"] * 25), "'NORTH', 'north' count as different"),
        (pl.Series([*"ab" * 49, "b Total", "a"]), "'b Total'. If such a row is a subtotal"),
        (ROW + 1, "own whole number in column 'extra'"),
        (Y["ph"], "input 'extra' is a copy of target 'ph'"),
        ((Y["ph"] * -1.8 + 1e6).round(3), "input 'extra' is a copy of target 'ph'"),
        (pl.when(ROW < 30).then(Y["ph"]), "input 'extra' is a copy of target 'ph'"),
        (pl.lit(3.5), "constant column 'extra'"),
        (pl.lit("a"), "constant column 'extra'"),
        (pl.lit(np.nan), "from empty column 'extra'"),
        (pl.when(ROW < 3).then("heat"), "almost empty column 'extra'"),
        (pl.when(ROW < 2).then(-200).otherwise("heat"), "--na -200."),
        (pl.when(ROW < 9).then(-1).otherwise("heat"), "--na -1."),
        (pl.when(ROW < 1).then(999.9).otherwise("heat"), "--na 999.9."),
    ],
)
def test_each_fault_gets_one_warning(extra, expected):
    (message,) = data_warnings(X.with_columns(extra=extra), Y)
    assert expected in message


def test_dates_that_a_spreadsheet_saved_as_numbers_are_found():
    (message,) = data_warnings(X.with_columns(date=45_294 + 3 * ROW, days=ROW % 7), Y)
    assert "column 'date' look like a spreadsheet's day numbers" in message


def test_a_total_without_a_label_is_found():
    with_totals = (pl.concat([frame, frame.sum()]) for frame in (X.select("heat"), Y))
    assert any("last row is the sum" in message for message in data_warnings(*with_totals))


def test_a_code_in_a_target_is_found():
    (message,) = data_warnings(X, Y.select(pl.when(ROW > 5).then("ph").otherwise(-9999)))
    assert "-9999 stands far from the other values in column 'ph'" in message


def test_duplicates_are_rows_equal_in_inputs_and_targets():
    twice = pl.concat([X, X[:7]])
    (message,) = data_warnings(twice, pl.concat([Y, Y[:7]]))
    assert message.startswith("7 of 107 rows are duplicates")
    assert data_warnings(twice, pl.concat([Y, Y[:7] + 0.01])) == []
    assert data_warnings(pl.concat([X, X.clear(7)]), pl.concat([Y, Y.clear(7)])) == []


def test_fit_and_inspect_word_free_text_alike():
    table = X.with_columns(id=pl.format("S-{}", ROW))
    with pytest.warns(DataWarning) as caught:
        make_model("mean").fit(table, Y)
    assert [str(warning.message) for warning in caught] == data_warnings(table)
    assert data_warnings(table, categories=["id"]) == []


def test_summary():
    frame = pl.DataFrame(
        {
            "binary": [0, 1, 1, None] * 3,
            "gappy": [1.0, np.nan, np.inf, 2.0] * 3,
            "flag": [True, False, None, True] * 3,
            "label": ["NA", "EU", "NA", "EU"] * 3,
            "day": [date(2024, 1, 1)] * 12,
            "clock": [time(18)] * 12,
            "lasted": [timedelta(minutes=2)] * 12,
            "id": list("abcdefghijkl"),
        }
    )
    columns = json.loads(json.dumps([c.to_dict() for c in summarise(frame)], allow_nan=False))
    assert [(c["kind"], c["missing"], c.get("mean")) for c in columns] == [
        ("number", 3, pytest.approx(2 / 3)),
        ("number", 3, 1.5),
        ("category", 3, None),
        ("category", 0, None),
        ("date", 0, None),
        ("date", 0, None),
        ("number", 0, 120),
        ("text", 0, None),
    ]


@pytest.mark.parametrize("n_rows", [0, 1])
def test_a_table_too_short_to_judge(n_rows):
    assert data_warnings(X[:n_rows], Y[:n_rows]) == []
    assert [column.missing for column in summarise(X[:n_rows])] == [0, 0]


def test_the_air_quality_code_is_found(real_files):
    path = real_files / "AirQualityUCI.csv"
    (message,) = data_warnings(read_table(path))
    assert "--na -200" in message
    (message,) = data_warnings(read_table(path, na=-200))
    assert "almost empty column 'NMHC(GT)'" in message
