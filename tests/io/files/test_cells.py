"""From the cells of a column to its type and values."""

from datetime import UTC, date, datetime, time, timedelta

import polars as pl
import pytest

from mtreg import DataWarning, InputError, read_table, read_xy
from mtreg.io.loaded import ReadOptions
from mtreg.io.reading import load_table


@pytest.fixture
def column_file(saved):
    def save(cells, separator="\t"):
        rows = [f'{number}{separator}"{cell}"\n' for number, cell in enumerate(cells)]
        return saved(f"n{separator}x\n" + "".join(rows))

    return save


DAY = date(2024, 1, 31)
COLUMNS = [
    (["1", "+2", "007", "-4"], [1, 2, 7, -4]),
    (["9007199254740993"], [9007199254740993]),
    (["1", "2.5", ".5", "1e3", "1.5D+02", "-inf"], [1.0, 2.5, 0.5, 1e3, 150.0, -float("inf")]),
    (["1,5", "1,234", "2.000", "1.234.567,8", "1,5E-03"], [1.5, 1.234, 2000.0, 1234567.8, 0.0015]),
    (["1.5", "1,234", "1,234,567.8", "12,34,567"], [1.5, 1234.0, 1234567.8, 1234567.0]),
    (["1.234", "12.500"], [1.234, 12.5]),
    (["1 234,567", "1\u00a0234", "1'234.5"], [1234.567, 1234.0, 1234.5]),
    (["12%", "12.3 %", "-0.7%", "1e2%"], [0.12, 0.123, -0.007, 1.0]),
    (["1.5×10^-3", "2 x 10^2"], [0.0015, 200.0]),
    (["12,5%"], [0.125]),
    (
        ["12 ± 3", "-1.5±0.25", "7 +/- 1", "1.20(3)", "4", "2e3 ± 1e2"],
        [12.0, -1.5, 7.0, 1.2, 4.0, 2e3],
    ),
    (["12,5 ± 0,3"], [12.5]),
    (["12% ± 3%"], [0.12]),
    (["18.00.00", "9.30.00", "10.10.10", "NA"], [time(18), time(9, 30), time(10, 10, 10), None]),
    (["18.01.24", "10.10.10"], [date(2024, 1, 18), date(2010, 10, 10)]),
    (["24-01-15", "24-01-16"], ["24-01-15", "24-01-16"]),
    (["−3.5", "(3.5)", "3.5-", "－３．５", "1e−2"], [-3.5, -3.5, -3.5, -3.5, 0.01]),
    (["$1,234.50", "-$5", "($5.25)"], [1234.5, -5.0, -5.25]),
    (["12,50 €", "€ 3"], [12.5, 3.0]),
    (["1", "", "NA", "n/a", "NaN", "None", "NULL", "?", "-", "#DIV/0!", "#N/A"], [1] + [None] * 10),
    (["NA", "EU", "None", "", "#N/A", "N/A"], ["NA", "EU", "None", None, None, None]),
    (["TRUE", "false", "NA", "Wahr"], [True, False, None, True]),
    (["A1", "B2", "7", "C3"], ["A1", "B2", "7", "C3"]),
    (["1st", "2nd"], ["1st", "2nd"]),
    (["1.2.10", "1.3.0"], ["1.2.10", "1.3.0"]),
    (["2024-01-31", "2024/1/31", "2024.01.31", "2024年1月31日", "NA"], [DAY] * 4 + [None]),
    (
        ["31 Jan 2024", "31-JAN-24", "January 31st, 2024", "Wed, 31 Jan 2024", "31JAN2024"],
        [DAY] * 5,
    ),
    (["31/01/2024", "1/2/2024"], [DAY, date(2024, 2, 1)]),
    (["1/31/24", "1/2/99"], [DAY, date(1999, 1, 2)]),
    (["01.02.2024"], [date(2024, 2, 1)]),
    (["01/01/2024"], [date(2024, 1, 1)]),
    (
        ["2024-01-31 14:05", "1/31/2024 2:05:00 PM", "2024-01-31T15:35:00+01:30"],
        [datetime(2024, 1, 31, 14, 5)] * 3,
    ),
    (
        ["2024-01-31", "2024-01-31T00:00:00.25Z", "2024-01-30 19:00:00-0500"],
        [datetime(2024, 1, 31), datetime(2024, 1, 31, 0, 0, 0, 250_000), datetime(2024, 1, 31)],
    ),
    (
        ["2024-01-31T14:05:00Z", "2024-01-31 23:05:00+09:00", "31 Jan 2024 2:05 PM UTC"],
        [datetime(2024, 1, 31, 14, 5, tzinfo=UTC)] * 3,
    ),
    (["PT3H", "P1DT12H", "-PT1.5S"], [timedelta(seconds=s) for s in (10_800, 129_600, -1.5)]),
    (["P", "PT", "P1", "PT100"], ["P", "PT", "P1", "PT100"]),
    (["7:05", "12:30:15 AM"], [time(7, 5), time(0, 30, 15)]),
    (["7:05", "36:00"], [timedelta(hours=7, minutes=5), timedelta(hours=36)]),
]


@pytest.mark.parametrize(("cells", "values"), COLUMNS, ids=[cells[0] for cells, _ in COLUMNS])
def test_cells(column_file, cells, values):
    found = read_table(column_file(cells))["x"].to_list()
    assert found == values
    assert list(map(type, found)) == list(map(type, values))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["<0.05", "0.2", "0.3"], r"'<0\.05' on line 2.*--na.*--category"),
        (["11", "12 mg", "13"], "'12 mg' on line 3"),
        (["<1", "<1", "<1", "2"], "3 of its cells"),
        (["n.d.", "0.2", "0.3"], r"'n\.d\.' on line 2"),
        (["bdl"] * 30 + [f"{i}.5" for i in range(10)], "'bdl' on line 2"),
        (["1", "2", "10²"], "'10²' on line 4"),
        (["1.5", "2.5", "1,23,4"], "'1,23,4' on line 4"),
        (["$1", "€2"], "mixes currencies"),
        (["1,234", "5,678"], "'1,234' on line 2.*--decimal"),
        (["1,5", "2.5", "1.234"], r"'1\.234' on line 4.*--decimal"),
        (["01/02/2024", "03/04/2024"], "'01/02/2024' on line 2.*--date-order"),
        (["31/01/2024", "01/31/2024"], "day first in .* line 2.*month first in .* line 3"),
        (["2024-01-31", "2024-02-29", "2024-02-30"], "'2024-02-30' on line 4"),
    ],
)
def test_a_column_in_doubt_is_never_read_silently(column_file, cells, message):
    path = column_file(cells)
    with pytest.warns(DataWarning, match=message):
        assert read_table(path)["x"].to_list() == cells
    with pytest.raises(InputError, match=message):
        read_xy(path, "n")
    assert not load_table(path, as_text=["X"]).ambiguous


def test_options_settle_doubts(column_file):
    def first(cell, **options):
        return read_table(column_file([cell, "NA"]), **options)["x"][0]

    assert first("1,234", decimal=",") == first("1.234", decimal=".") == 1.234
    assert first("1,234", decimal=".") == first("1.234", decimal=",") == 1234
    assert first("01/02/2024", date_order="dmy") == date(2024, 2, 1)
    assert first("01/02/2024", date_order="mdy") == date(2024, 1, 2)
    assert first("<0.05", na="<0.05") is None


def test_other_columns_settle_doubts(saved):
    assert read_table(saved("a;b\n1.234;0,5\n")).row(0) == (1234, 0.5)
    assert read_table(saved("a;b\n1.234;0.5\n")).row(0) == (1.234, 0.5)
    assert read_table(saved("a,b\n1/2/2024,1/31/2024\n"))["a"][0] == date(2024, 1, 2)


@pytest.mark.parametrize(("separator", "value"), [(",", 1234), (";", 1.234)])
def test_the_separator_suggests_the_decimal_mark(column_file, separator, value):
    with pytest.warns(DataWarning, match="'1,234' on line 2.*--decimal"):
        assert read_table(column_file(["1,234"], separator))["x"][0] == value


def test_units_and_partial_percent_signs_get_a_warning(column_file):
    with pytest.warns(DataWarning, match="'12 mg'"):
        assert read_table(column_file(["12 mg", "15 mg"]))["x"].dtype == pl.String
    for cells in (["12 ± 3%", "15 ± 2%"], ["998 kg/m3", "997 kg/m3"], ["12(3)", "15(2)"]):
        with pytest.warns(DataWarning, match="If they are measurements"):
            read_table(column_file(cells))
    with pytest.warns(DataWarning, match="'12%' on line 2"):
        assert read_table(column_file(["12%", "15"]))["x"].to_list() == [0.12, 15]


def test_a_missing_code_matches_by_value(saved):
    table = read_table(saved("a;b;c\n-200;-200,0;x\n1;1,5;-200\n2;2;y\n"), na=-200)
    assert table.rows() == [(None, None, "x"), (1, 1.5, None), (2, 2, "y")]


@pytest.mark.parametrize(
    ("first", "last", "values"),
    [
        ("1", "2.5", (1, 2.5)),
        ("", "word", (None, "word")),
        ("0,5", "1.234", (0.5, 1234)),
        ("0,5", "1,234", (0.5, 1.234)),
        ("1.500", "2,5", (1500, 2.5)),
        ("01/02/2024", "01/13/2024", (date(2024, 1, 2), date(2024, 1, 13))),
        ("2024-01-31", "2024-01-31 10:00", (datetime(2024, 1, 31), datetime(2024, 1, 31, 10))),
    ],
)
def test_the_last_row_counts_too(column_file, small_blocks, first, last, values):
    column = read_table(column_file([first] * 500 + [last]))["x"]
    assert (column[0], column[-1]) == values


def test_a_late_misfit_leaves_the_earlier_cells_as_written(column_file, small_blocks):
    table = load_table(column_file(["1.50"] * 500 + ["<0.05"]))
    assert table.frame["x"][0] == "1.50"
    assert "'<0.05' on line 502" in table.ambiguous["x"]


def test_text_and_kept_columns_stay_as_written(saved):
    path = saved("Code,id,n,v\n01,007,1,1.50\n2,8,2,-200\n")
    table = load_table(
        path, ReadOptions(na=-200), as_text=["code", "absent"], keep=["ID", "n", "v"]
    )
    assert table.frame.rows() == [("01", 7, 1, 1.5), ("2", 8, 2, None)]
    assert table.kept.rows() == [("007", 1, "1.50"), ("8", 2, "-200")]


@pytest.mark.parametrize(
    ("cells", "options", "measurements"),
    [
        (["1.25", "<0.5", "> 200", "≤ 1", "NA"], {}, ["1.25", "<0.5", ">200.0", "<1.0", None]),
        (["1,250", "<0,5", ">=1.000", "7"], {}, ["1.25", "<0.5", ">1000.0", "7.0"]),
        (["1,250.5", ">2,000"], {}, ["1250.5", ">2000.0"]),
        (["n.d.", "<LOD", "ND", "bdl", "3"], {}, ["<LOD"] * 4 + ["3.0"]),
        (["<5%", "12%"], {}, ["<0.05", "0.12"]),
        (["-200,0", "n.d.", "<1", "2,5"], {"na": [-200, "n.d."]}, [None, None, "<1.0", "2.5"]),
        (["<0,5", "<0,5"], {}, ["<0.5", "<0.5"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*If they are measurements")
def test_a_target_keeps_its_detection_limits(column_file, cells, options, measurements):
    assert read_xy(column_file(cells), "x", **options)[1]["x"].to_list() == measurements


def test_detection_limits_in_a_declared_column_of_text(tmp_path):
    pl.DataFrame({"n": [1, 2, 3], "x": ["1.5", " <0.5", None]}).write_parquet(tmp_path / "t.pq")
    assert read_xy(tmp_path / "t.pq", "x")[1]["x"].to_list() == ["1.5", "<0.5", None]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["<1", "<2", "<3", "4", "PENDING"], "1 of its cells .* 'PENDING' on line 6.*--na"),
        (["1,234", "<5,000"], "--decimal"),
        (["1", "<2 mg"], "'<2 mg' on line 3"),
    ],
)
def test_what_is_no_detection_limit_is_refused_in_a_target_too(column_file, cells, message):
    with pytest.raises(InputError, match=message):
        read_xy(column_file(cells), "x")


@pytest.mark.parametrize("words", [["PENDING"], ["PENDING", "failed"]])
def test_numbers_outnumbered_by_a_word_get_a_warning(column_file, small_blocks, words):
    path = column_file(["41", "38", *words * 200])
    with pytest.warns(DataWarning, match="also 'PENDING'.*--na 'PENDING'"):
        read_table(path)
    assert read_table(path, na=words)["x"].drop_nulls().to_list() == [41, 38]
    assert load_table(path, as_text=["x"]).frame["x"][0] == "41"


def test_a_second_line_of_labels_is_named_as_the_cause(saved):
    path = saved("kind,a,b,c\nTYPE,DATA,DATA,DATA\n" + "run,1,2,3\nrun,4,5,6\n" * 3)
    with pytest.warns(DataWarning, match="Line 2 has words such as 'DATA' in 3 col") as caught:
        read_table(path)
    assert len(caught) == 1
    with pytest.raises(InputError, match=r"Line 2 has .* second header"):
        read_xy(path, "c")


@pytest.mark.parametrize(
    "cell",
    [
        "31-Jan-24 18:05:09",
        "31.01.2024 18.05.09",
        "31-JAN-24 06.05.09.000000 PM",
        "2024-01-31-18.05.09.000000",
        "2024-01-31_18-05-09",
        "2024-01-31_18:05:09",
        "2024-01-31 18:05:09:000",
        "2024-01-31 18:05:09,000",
        "20240131T180509",
        "20240131 180509",
        "20240131_180509",
        "20240131 18:05:09",
        "31JAN2024:18:05:09",
        "31/Jan/2024:18:05:09",
        "1/31/2024 6:05:09 p.m.",
        "18:05:09 31/01/2024",
        "6:05:09 PM 1/31/2024",
        "Wed Jan 31 18:05:09 2024",
    ],
)
def test_times_as_historians_and_loggers_write_them(column_file, cell):
    assert read_table(column_file([cell] * 2))["x"][0] == datetime(2024, 1, 31, 18, 5, 9)


@pytest.mark.parametrize(
    ("order", "day"), [("dmy", (2013, 2, 1)), ("mdy", (2013, 1, 2)), ("ymd", (2001, 2, 13))]
)
@pytest.mark.parametrize("day_text", ["01-02-13", "01/02/13"])
def test_a_short_date_is_read_in_the_order_given(column_file, day_text, order, day):
    times = read_table(column_file([day_text, f"{day_text} 0:05"]), date_order=order)["x"]
    assert times.to_list() == [datetime(*day), datetime(*day, 0, 5)]
    assert read_table(column_file([day_text] * 2), date_order=order)["x"][0] == date(*day)


def test_the_order_of_a_short_date_with_dashes_is_never_guessed(column_file):
    path = column_file(["1-01-13 0:05", "24-01-13 0:05"])
    with pytest.raises(InputError, match=r"'1-01-13 0:05' on line 2 .* dmy, mdy or ymd"):
        read_xy(path, "n")
    with pytest.raises(InputError, match="'24-01-13 0:05' on line 3 is no date in the order mdy"):
        read_xy(path, "n", date_order="mdy")
    assert read_table(path, date_order="dmy")["x"][0] == datetime(2013, 1, 1, 0, 5)


def test_doubts_are_values_on_the_loaded_table(saved):
    table = load_table(saved("a,b\n" + '1,"1,234"\n2,"2,345"\n3,"3,456"\n' + "Total,\n"))
    assert ("spelling", ("b",)) in [(found.kind, found.columns) for found in table.findings]
