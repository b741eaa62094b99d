"""The fast route: Polars splits and parses a block of lines that has nothing odd about it.

Polars is lenient where we must not be, so each check here closes one way in which it could differ
from `delimited` and `columns`. Anything else gives None, and the block takes the slow route.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from mtreg.io.files import grid
from mtreg.io.files.decoding import Lines, places
from mtreg.io.files.grid import Plain
from mtreg.io.text.dates import parse_iso_dates
from mtreg.numerics.arrays import Ints

_UNEVEN_SPACES = (b"\t", b"  ", b" \n", b"\n ")


def split_regular(
    lines: Lines, separator: str, width: int, plain: Mapping[int, Plain]
) -> pl.DataFrame | None:
    """Return the cells, or None unless each line is one full row and quotes wrap whole cells."""
    data = lines.data
    if not separator.isascii():
        return None
    if separator == " " and (data[:1] == b" " or any(run in data for run in _UNEVEN_SPACES)):
        return None
    quotes = places(data if b'"' in data else b"", '"')  # `in` is far quicker
    if not _wrap_whole_cells(data, quotes, separator):
        return None
    cells = _read_plain(data, separator, width, plain) if plain else None
    cells = _read(data, separator, grid.text_schema(width)) if cells is None else cells
    if cells is None or cells.height != len(lines.numbers):
        return None
    # Polars refuses a long row, but fills a short one with nulls.
    may_be_short = cells.to_series(-1).has_nulls()
    if may_be_short and _count_separators(data, quotes, separator) != cells.height * (width - 1):
        return None
    return grid.without_padding(cells)


def _read_plain(
    data: bytes, separator: str, width: int, plain: Mapping[int, Plain]
) -> pl.DataFrame | None:
    marks = {column.decimal for column in plain.values() if column.dtype == pl.Float64}
    # Told of decimal commas, Polars would still take the point in 1.234 for a decimal one.
    if "," in marks and ("." in marks or separator == "," or b"." in data):
        return None
    schema = grid.text_schema(width)
    dated = {str(i): column.dtype for i, column in plain.items() if column.dtype.is_temporal()}
    schema |= {str(i): column.dtype for i, column in plain.items() if str(i) not in dated}
    codes = {str(i): column.missing_code for i, column in plain.items() if column.missing_code}
    cells = _read(data, separator, schema, null_values=codes or None, decimal_comma="," in marks)
    if cells is None:
        return None
    if codes and grid.empty_rows(cells).any():  # a row of NA is kept, but an empty row is not
        return None
    for name, dtype in dated.items():  # left to itself, Polars would guess at 01/02/2024
        dates = parse_iso_dates(cells[name])
        if dates is None or dates.dtype != dtype or dates.null_count() > cells[name].null_count():
            return None
        cells = cells.replace_column(int(name), dates)
    return cells


def _read(
    data: bytes, separator: str, schema: dict[str, pl.DataType], **options: Any
) -> pl.DataFrame | None:
    try:
        return pl.read_csv(data, has_header=False, separator=separator, schema=schema, **options)
    except (pl.exceptions.PolarsError, OSError):  # OSError: it took "x^" for compression
        return None


def _wrap_whole_cells(data: bytes, quotes: Ints, separator: str) -> bool:
    characters = np.frombuffer(data, np.uint8)
    is_edge = np.zeros(256, dtype=bool)
    is_edge[list(f'{separator}"\n'.encode())] = True
    # For a quote in the first byte, index -1 wraps round to the last line feed.
    before, after = characters[quotes[::2] - 1], characters[quotes[1::2] + 1]
    return len(before) == len(after) and bool(is_edge[before].all() and is_edge[after].all())


def _count_separators(data: bytes, quotes: Ints, separator: str) -> int:
    """Count the separators that lie outside quotations."""
    separators = places(data, separator)
    before = np.searchsorted(separators, quotes)
    return len(separators) - int((before[1::2] - before[::2]).sum())
