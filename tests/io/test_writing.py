import errno
from datetime import date
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from mtreg import InputError, read_table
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
