import errno
import subprocess
import sys
from datetime import date, datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from mtreg import InputError, read_table
from mtreg.base.atomic import replacing
from mtreg.io.names import find_column
from mtreg.io.writing import write_table

SUFFIXES = [".csv", ".tsv", ".xlsx", ".parquet"]
TABLE = pl.DataFrame(
    {
        "id": [123456789012345678, 2, 3],
        "site": ["Zürich", 'a, "b"\nc', None],
        "day": [date(2024, 1, 31)] * 3,
        "y": [0.1234567890123, None, -1e-20],
    }
)
HOSTILE = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "{=A1}", "http://example.org", "\x1b[2J", "-1.5"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_table_written_in_pieces_reads_back(tmp_path, suffix):
    write_table(TABLE.iter_slices(2), path := tmp_path / f"out{suffix}")
    assert_frame_equal(read_table(path), TABLE, check_exact=True)
    assert list(tmp_path.iterdir()) == [path]


def test_text_in_a_csv_is_neither_formula_nor_terminal_code(capsys):
    write_table(pl.DataFrame({"=y": HOSTILE}), None)
    name, *cells = capsys.readouterr().out.splitlines()
    assert cells == [*(f"'{text}" for text in HOSTILE[:4]), *HOSTILE[4:6], "\\x1b[2J", "-1.5"]
    assert find_column("=y", [name]) == "'=y"


def test_text_in_a_workbook_stays_text(tmp_path):
    write_table(pl.DataFrame({"=y": HOSTILE}), tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}
    assert [cell.value for cell in cells[:7]] == ["=y", *HOSTILE[:6]]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_interrupted_write_leaves_the_old_file(tmp_path, suffix):
    def interrupted():
        yield TABLE
        raise KeyboardInterrupt

    (path := tmp_path / f"out{suffix}").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(interrupted(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_full_disk_is_an_os_error(tmp_path, suffix):
    (path := tmp_path / f"out{suffix}").symlink_to("/dev/full")
    with pytest.raises(OSError) as caught:
        write_table(TABLE, path)
    assert caught.value.errno == errno.ENOSPC


def test_an_input_is_never_overwritten_even_by_another_name(tmp_path):
    (source := tmp_path / "in.csv").write_text("old")
    (link := tmp_path / "link.csv").symlink_to(source)
    with pytest.raises(InputError, match="is an input"):
        write_table(TABLE, link, inputs=[source])
    assert source.read_text() == "old"


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("out.xls", TABLE, r"cannot be written as \.xls"),
        ("absent/out.csv", TABLE, "no folder"),
        ("out.xlsx", pl.DataFrame({"a": ["x" * 40_000]}), "Row 2 does not fit"),
        ("out.csv", pl.DataFrame({"a": [[1]]}), "holds lists"),
    ],
)
def test_what_cannot_be_written_is_refused(tmp_path, name, table, message):
    with pytest.raises(InputError, match=message):
        write_table(table, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_times_and_durations_read_back(tmp_path, suffix):
    table = pl.DataFrame(
        {
            "zoned": [datetime(2024, m, 11, 6, tzinfo=ZoneInfo("Europe/Berlin")) for m in (1, 7)],
            "local": [datetime(2024, 1, 11, 6), datetime(2024, 1, 11)],
            "clock": [time(7, 30), time(23, 59, 59)],
            "long": [timedelta(hours=36), timedelta(days=400, seconds=1.5)],
            "short": [timedelta(0), timedelta(minutes=-90)],
        }
    )
    write_table(table, path := tmp_path / f"out{suffix}")
    assert read_table(path).rows() == table.rows()


def test_too_many_rows_for_a_sheet_are_refused_before_it_is_filled(tmp_path, monkeypatch):
    monkeypatch.delattr("xlsxwriter.Workbook")
    with pytest.raises(InputError, match="1,048,576 rows and a header"):
        write_table([pl.DataFrame({"a": pl.zeros(2**19, eager=True)})] * 2, tmp_path / "out.xlsx")


def test_a_name_with_a_control_character_finds_its_written_self(tmp_path):
    write_table(pl.DataFrame({"x": [1], "y\x1b[1m": [2]}), path := tmp_path / "out.csv")
    assert find_column("y\x1b[1m", read_table(path).columns) == "y\\x1b[1m"


@pytest.mark.parametrize("kind", [date, datetime])
def test_dates_before_march_1900_go_into_a_sheet_as_text(tmp_path, kind):
    days = [kind(1850, 6, 1), kind(1900, 1, 15), kind(1900, 2, 28), kind(1900, 3, 1)]
    write_table(pl.DataFrame({"day": days, "y": [1, 2, 3, 4]}), tmp_path / "old.xlsx")
    cells = [row[0] for row in openpyxl.load_workbook(tmp_path / "old.xlsx").active.values]
    assert [isinstance(cell, str) for cell in cells[1:]] == [True, True, True, False]
    assert read_table(tmp_path / "old.xlsx")["day"].cast(kind).to_list() == days


def test_the_next_run_removes_what_a_killed_one_left(tmp_path):
    path = tmp_path / "out.parquet"
    script = """
import os, sys, polars
from mtreg.io.writing import write_table
def pieces():
    yield polars.DataFrame({"a": [1]})
    os._exit(9)  # as under kill -9, nothing is cleaned up
write_table(pieces(), sys.argv[1])
"""
    subprocess.run([sys.executable, "-c", script, path], check=False)
    assert len(list(tmp_path.iterdir())) == 2
    write_table(TABLE, path)
    assert list(tmp_path.iterdir()) == [path]


def test_a_scratch_file_that_is_in_use_is_left_alone(tmp_path):
    path = tmp_path / "out.csv"
    with replacing(path) as scratch:
        scratch.write_text("the slower writer")
        write_table(TABLE, path)
    assert path.read_text() == "the slower writer"
