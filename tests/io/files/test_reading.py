"""Real files, targets, Parquet, and batches."""

import io
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

from mtreg import InputError, read_table, read_xy
from mtreg.io.files import parquet
from mtreg.io.loaded import ReadOptions, Upload
from mtreg.io.reading import load_table, read_batches


def test_air_quality(real_files):
    table = read_table(real_files / "AirQualityUCI.csv", na=-200)
    expected = pd.read_csv(real_files / "AirQualityUCI.csv", sep=";", decimal=",")
    expected = expected.iloc[:9357, 2:15].replace(-200, np.nan)
    assert table.shape == (9357, 15)
    assert table["Date"][0] == date(2004, 3, 10)
    np.testing.assert_allclose(table[:, 2:].to_numpy(), expected, rtol=1e-15)


def test_energy_efficiency(real_files):
    X, Y = read_xy(real_files / "ENB2012_data.xlsx", ["y1", "Y2"])
    expected = pd.read_excel(real_files / "ENB2012_data.xlsx", engine="openpyxl").iloc[:768, :10]
    assert Y.columns == ["Y1", "Y2"]
    np.testing.assert_array_equal(np.hstack([X, Y]), expected)


def test_football(real_files):
    table = read_table(real_files / "football_gbk.csv")
    assert (table.shape, table.columns[0], table.row(0)) == ((20, 4), "国家", ("中国", 73, 40, 7))


def test_real_arff_files(real_files):
    X, Y = read_xy(real_files / "meka_solar_flare.arff")
    assert (X.shape, Y.columns) == ((323, 10), ["c-class", "m-class", "x-class"])
    assert_frame_equal(Y, read_xy("dataset:sf1")[1])

    sparse = read_table(real_files / "Corel5k-test-sparse.arff")
    assert sparse.shape == (500, 873)
    assert np.flatnonzero(sparse.row(-1))[:3].tolist() == [55, 56, 78]

    wine = read_table(real_files / "wine_date.arff")
    assert (wine.shape, wine["Date"][-1]) == ((187, 7), date(1995, 7, 1))


def test_a_data_set_knows_its_targets():
    X, Y = read_xy("dataset:demo")
    assert (X.shape, Y.dtypes) == ((178, 11), [pl.Float64] * 3)
    assert read_xy("dataset:demo", "Proline")[0].width == 13


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (None, "Name the targets"),
        ("yeild", "Did you mean 'yield'"),
        ("site", "line 2 has 'north 1'"),
    ],
)
def test_faults_in_the_targets(saved, targets, message):
    with pytest.raises(InputError, match=message):
        read_xy(saved("site,yield\nnorth 1,1\n"), targets)


def test_infinity_is_named_by_its_line(saved):
    path = saved("x,y\n1,2\n-Inf,3\n")
    with pytest.raises(InputError, match="Line 3 has an infinite value in 'x'"):
        read_xy(path, "y")
    assert read_xy(path, "y", na=["inf", "-inf"])[0]["x"].to_list() == [1, None]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_names_are_never_patterns(tmp_path, suffix):
    frame = pl.DataFrame({"^a.*$": [1.5, np.nan], "*": [-200, 2], "ab": [3.5, 4.5]})
    path = tmp_path / f"runs [1]*{suffix}"
    with path.open("wb") as file:
        frame.write_csv(file) if suffix == ".csv" else frame.write_parquet(file)
    X, Y = read_xy(path, "^a.*$", na=-200)
    assert (X.rows(), Y.rows()) == ([(None, 3.5), (2, 4.5)], [(1.5,), (None,)])


def test_parquet_keeps_its_types(tmp_path):
    columns = {
        " a ": [1.5, np.nan],
        "b": [Decimal("0.5"), None],
        "c": ["007", "NA"],
        "d": [[1], []],
    }
    pd.DataFrame(columns, index=[4, 2]).iloc[[0, 1, 0]].to_parquet(tmp_path / "table.parquet")
    table = load_table(tmp_path / "table.parquet")
    assert table.frame.columns == ["a", "b", "c", "d"]
    assert table.frame.rows()[:2] == [(1.5, 0.5, "007", [1]), (None, None, "NA", [])]
    assert list(table.ambiguous) == ["d"]


@pytest.mark.parametrize("kind", ["csv", "arff", "parquet"])
def test_batches_are_the_whole_table(saved, small_blocks, monkeypatch, kind):
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 300)
    rows = [f"{i},{i % 7 - 1},{'ab'[i % 2]}\n" for i in range(600)] + ["600,0.5,a\n"]
    header = "@relation r\n@attribute id real\n@attribute x real\n@attribute c {a,b}\n@data\n"
    path = saved((header if kind == "arff" else "id,x,c\n") + "".join(rows))
    if kind == "parquet":
        pl.read_csv(path, infer_schema_length=None).write_parquet(path)
    request = {"options": ReadOptions(na=-1), "as_text": ["id"], "keep": ["x"]}
    whole, batches = load_table(path, **request), list(read_batches(path, **request))
    assert len(batches) > 3
    assert whole.frame[[0, 600]].rows() == [("0", None, "a"), ("600", 0.5, "a")]
    assert_frame_equal(pl.concat(batch.frame for batch in batches), whole.frame)
    assert_frame_equal(pl.concat(batch.kept for batch in batches), whole.kept)
    assert np.concatenate([batch.lines for batch in batches]).tolist() == whole.lines.tolist()


def read_from_pandas(frame):
    return load_table(Upload("table.parquet", frame.to_parquet()), keep=frame.columns[:1])


def test_an_unnamed_index_that_holds_data_is_the_first_column():
    frame = pd.DataFrame({"y": [1.5, 2.5]}, index=pd.to_datetime(["2024-01-31", "2024-02-01"]))
    table = read_from_pandas(frame).frame
    assert table.row(0, named=True) == {"index": datetime(2024, 1, 31), "y": 1.5}
    assert table.columns == ["index", "y"]


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "D", "h", "min", "s"])
def test_periods_are_the_dates_on_which_they_start(frequency):
    periods = pd.Series(
        [pd.Period("2024-05-17 13:14:15", frequency), None], dtype=f"period[{frequency}]"
    )
    table = read_from_pandas(periods.to_frame("when"))
    assert table.frame["when"].to_list() == [periods[0].start_time, None]
    assert_frame_equal(table.kept, table.frame)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (pd.to_datetime(["2024-01-31 06:00+05:30"]), r"the zone \+05:30"),
        (pd.array([Decimal(1)], dtype=pd.ArrowDtype(pa.decimal256(50, 2))), "'x' .* 50 digits"),
        (pd.period_range("2024-01-31", periods=1, freq="W"), "'x' holds periods of 'W-SUN'"),
    ],
)
def test_parquet_that_cannot_be_read_gets_its_true_cause(capfd, column, cause):
    with pytest.raises(InputError, match=cause):
        read_from_pandas(pd.DataFrame({"x": column}))
    assert capfd.readouterr() == ("", "")


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("é;y\n1,5;2\n".encode())))
    assert read_table("-").to_dict(as_series=False) == {"é": [1.5], "y": [2]}
    with pytest.raises(InputError, match="'standard input': There is no column 'z'"):
        load_table("-", keep=["z"])


@pytest.mark.parametrize("name", ["dataset:demo", "-", __file__])
def test_the_name_of_an_upload_is_never_opened(name):
    assert load_table(Upload(name, b"x,y\n1,2\n")).frame.rows() == [(1, 2)]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_the_first_batch_knows_the_number_of_rows(small_blocks, monkeypatch, kind):
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 300)
    getattr(pl.DataFrame({"x": range(900), "y": 0.5}), f"write_{kind}")(file := io.BytesIO())
    first = next(read_batches(Upload("table", file.getvalue())))
    assert first.frame.height < first.n_rows_in_file == 900
