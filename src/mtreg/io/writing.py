"""Writing a table as CSV, xlsx or Parquet: whole or not at all, and with text kept as text."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from mtreg.base.atomic import check_writable, replacing
from mtreg.base.errors import InputError
from mtreg.io.names import ESCAPES

_Path = str | os.PathLike[str]

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL_CHARACTERS = 1_048_576, 16_384, 32_767
_SHEET_DIGITS = 15
_FIRST_SHEET_DAY = date(1900, 3, 1)  # spreadsheets disagree on the serial numbers of earlier days
_CSV_PIECE_CELLS = 1_000_000
_NOT_WRITTEN = {
    *(".xls", ".xlsm", ".xlsb", ".ods", ".arff", ".json"),
    *(".gz", ".bz2", ".xz", ".zip"),
    *(".mtr", ".html"),  # a mistake that would replace a model or a report
}
_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^\s*[+\-][\d.,\s]*([eE][+\-]?\d+)?%?$"  # a signed number, or a lone dash
_SHEET_FORMATS = {date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


def write_table(
    table: pl.DataFrame | Iterable[pl.DataFrame],
    path: _Path | None,
    *,
    inputs: Iterable[_Path] = (),
) -> None:
    """Write a frame, or its pieces one by one, in the format that the extension names.

    None writes CSV to standard output. `inputs` are files that must not be overwritten.
    """
    frames = iter([table] if isinstance(table, pl.DataFrame) else table)
    if path is None:
        for text in as_csv(frames):
            sys.stdout.write(text)
        sys.stdout.flush()
        return
    check_table_output(path, inputs=inputs)
    write = _WRITERS.get(Path(path).suffix.lower(), _write_csv)
    with replacing(path) as scratch:
        try:
            write(frames, scratch)
        except pl.exceptions.ComputeError as error:  # how Polars reports a full disk
            if found := re.search(r"\(os error (\d+)\)", str(error)):
                raise OSError(int(found[1]), os.strerror(int(found[1])), str(path)) from None
            raise


def check_output(path: _Path, *, inputs: Iterable[_Path] = ()) -> None:
    """Refuse an output of any kind that cannot be written, or that is one of the inputs."""
    check_writable(path)
    if Path(path).is_file() and any(Path(i).exists() and Path(i).samefile(path) for i in inputs):
        raise InputError(f"{str(path)!r} is an input, and would be lost. Choose another name.")


def check_table_output(path: _Path, *, inputs: Iterable[_Path] = ()) -> None:
    """Refuse what `write_table` would refuse, before work is spent on the table."""
    check_output(path, inputs=inputs)
    if Path(path).suffix.lower() in _NOT_WRITTEN:
        raise InputError(
            f"A table cannot be written as {Path(path).suffix}. Use .csv, .tsv, .xlsx or .parquet."
        )


def check_rows_fit(path: _Path | None, n_rows: int | None) -> None:
    """Refuse more rows than the file's format holds, as soon as their number is known."""
    is_sheet = path is not None and Path(path).suffix.lower() == ".xlsx"
    if is_sheet and (n_rows or 0) >= _SHEET_ROWS:
        raise InputError(
            f"{n_rows:,} rows and a header do not fit a sheet, which holds {_SHEET_ROWS:,} rows. "
            "Write .csv or .parquet."
        )


def _write_csv(frames: Iterator[pl.DataFrame], path: Path, separator: str = ",") -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(as_csv(frames, separator))


def as_csv(
    frames: Iterable[pl.DataFrame], separator: str = ",", *, decimal: str = "."
) -> Iterator[str]:
    """Yield the CSV text of a table that comes in pieces."""
    for number, frame in enumerate(frames):
        if number == 0:
            names = _inert(pl.Series(frame.columns, dtype=pl.String))
            header = pl.DataFrame([names.to_list()], orient="row")
            yield header.write_csv(include_header=False, separator=separator)
        cells = pl.DataFrame({str(i): _for_csv(column) for i, column in enumerate(frame)})
        for rows in cells.iter_slices(max(_CSV_PIECE_CELLS // cells.width, 1)):
            yield rows.write_csv(
                include_header=False, separator=separator, decimal_comma=decimal == ","
            )


def _for_csv(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return _inert(column.cast(pl.String))
    _check_flat(column)
    return column.dt.to_string("iso") if column.dtype == pl.Duration else column


def _check_flat(column: pl.Series) -> None:
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise InputError(f"Column {column.name!r} holds lists, records or bytes. Write .parquet.")


def _inert(text: pl.Series) -> pl.Series:
    """Escape text so that neither a terminal nor a spreadsheet will act on it."""
    text = text.str.replace_many(ESCAPES)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return ("'" + text).zip_with(is_formula, text).alias(text.name)


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> None:
    # Polars appends to no file, but it does join files in bounded memory. The pieces lie
    # beside the output because the system's temporary folder may itself be memory.
    with TemporaryDirectory(prefix=f"{path.name}-", dir=path.parent) as folder:
        pieces = []
        for number, frame in enumerate(frames):
            pieces.append(Path(folder, f"{number}.parquet"))
            with pieces[-1].open("wb") as file:
                frame.write_parquet(file, compression="lz4")
        with path.open("wb") as file:
            pl.scan_parquet(pieces, glob=False).sink_parquet(file)


def _write_xlsx(frames: Iterator[pl.DataFrame], path: Path) -> None:
    import xlsxwriter

    pieces: list[pl.DataFrame] = []
    for frame in frames:
        pieces.append(frame)
        check_rows_fit(path, sum(map(len, pieces)))
    packed = io.BytesIO()  # on a full disk, xlsxwriter would leave its own file open
    with TemporaryDirectory() as folder:
        options = {"constant_memory": True, "tmpdir": folder, "nan_inf_to_errors": True}
        options["default_date_format"] = "yyyy-mm-dd hh:mm:ss"
        try:
            with xlsxwriter.Workbook(packed, options) as workbook:
                _fill_sheet(workbook, pieces)
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
    path.write_bytes(packed.getbuffer())


def _fill_sheet(workbook: Any, frames: list[pl.DataFrame]) -> None:
    sheet = workbook.add_worksheet()
    for kind in (str, int, datetime):
        sheet.add_write_handler(kind, _write_as_text)
    for temporal, pattern in _SHEET_FORMATS.items():
        style = workbook.add_format({"num_format": pattern})
        sheet.add_write_handler(temporal, partial(_write_in_format, style))
    for column in frames[0]:
        _check_flat(column)
    rows = (row for frame in frames for row in frame.iter_rows())
    for number, row in enumerate(chain([frames[0].columns], rows)):
        if sheet.write_row(number, 0, [None if cell != cell else cell for cell in row]):
            raise InputError(
                f"Row {number + 1:,} does not fit a sheet, which holds {_SHEET_ROWS:,} rows, "
                f"{_SHEET_COLUMNS:,} columns and {_SHEET_CELL_CHARACTERS:,} characters a cell. "
                "Write .csv or .parquet."
            )


def _write_as_text(sheet: Any, row: int, column: int, value: Any, *_: Any) -> int | None:
    """Write as text what a sheet would change, and return None to leave the rest to xlsxwriter.

    That is text which looks like a formula, a long integer, a time's zone and an early date.
    """
    is_long = isinstance(value, int) and abs(value) >= 10**_SHEET_DIGITS
    is_early = isinstance(value, date) and value.toordinal() < _FIRST_SHEET_DAY.toordinal()
    is_text = is_long or is_early or isinstance(value, str) or getattr(value, "tzinfo", None)
    return sheet.write_string(row, column, str(value)) if is_text else None


def _write_in_format(style: Any, sheet: Any, row: int, column: int, value: Any, *_: Any) -> int:
    status = _write_as_text(sheet, row, column, value)
    return sheet.write_datetime(row, column, value, style) if status is None else status


_WRITERS: dict[str, Callable[[Iterator[pl.DataFrame], Path], None]] = {
    ".parquet": _write_parquet,
    ".pq": _write_parquet,
    ".tsv": lambda frames, path: _write_csv(frames, path, "\t"),
    ".xlsx": _write_xlsx,
}
