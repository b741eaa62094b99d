"""Reading Parquet, whose columns keep the types that the file gives them."""

import binascii
import json
import re
from base64 import b64decode
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from mtreg.base import limits
from mtreg.base.errors import InputError
from mtreg.io.files.request import Request, declared_table
from mtreg.io.files.source import Source
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import distinct_names, tidy

_BATCH_CELLS = 4_000_000
_MOST_CELLS_PER_BYTE = 100
_READS_PER_BATCH = 8
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")  # an index without a name
_ODD_OFFSET = re.compile(rb"\x06\0\0\0([+-]\d\d:(?!00)\d\d)\0")  # as Arrow's schema stores it
_MOST_DECIMAL_DIGITS = 38
# pandas counts periods from 1970, as numpy does in these units.
_PERIOD_UNITS = {"Y-DEC": "Y", "Q-DEC": "3M", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}


def is_parquet(source: Source) -> bool:
    return source.start.startswith(b"PAR1") and not source.start[4:].isalnum()


def read_parquet(source: Source, request: Request) -> Iterator[LoadedTable]:
    try:
        yield from _batches(source, request)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, binascii.Error) as error:
        cause = str(error).partition("\n")[0][:100]
        raise InputError(f"The Parquet file is damaged ({cause!r}). Write it again.") from None


def _batches(source: Source, request: Request) -> Iterator[LoadedTable]:
    contents = source.contents
    size = len(contents) if isinstance(contents, bytes) else contents.stat().st_size
    path = contents if isinstance(contents, bytes) else contents.resolve()
    _check_zones(path)
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    schema = scan.collect_schema()
    _check_decimals(schema)
    # An index of whole numbers only counts the rows. Any other comes first, as in a CSV file.
    index = [name for name in schema if _PANDAS_INDEX.fullmatch(name)]
    written = [name for name in index if not schema[name].is_integer()]
    written += [name for name in schema if name not in index]
    limits.check_column_count(len(written))
    n_rows = scan.select(pl.len()).collect().item()
    if not n_rows or not written:
        return
    if n_rows * len(written) > _MOST_CELLS_PER_BYTE * size:
        source.check_span(n_rows, len(written))

    names = distinct_names(["index" if name in index else tidy(name) for name in written])
    height = n_rows if request.is_whole else max(_BATCH_CELLS // len(names), 1)
    # For any slice, Polars loads whole row groups of the columns asked for, so we ask for a few.
    positions = np.arange(len(schema))
    n_reads = 1 if n_rows <= height else min(_READS_PER_BATCH, len(positions))
    scans = [scan.select(pl.nth(some.tolist())) for some in np.array_split(positions, n_reads)]
    for start in range(0, n_rows, height):
        rows = {c.name: c for some in scans for c in some.slice(start, height).collect()}
        frame = pl.DataFrame(
            {name: _plain(rows[old]) for name, old in zip(names, written, strict=True)}
        )
        ambiguous = {
            name: f"Column {name!r} holds lists, records or bytes. Flatten it, or drop it."
            for name, dtype in frame.schema.items()
            if dtype.is_nested() or dtype == pl.Binary
        }
        table = declared_table(frame, start + 2 + np.arange(frame.height), request)
        yield replace(table, ambiguous=ambiguous, n_rows_in_file=n_rows)


def _check_zones(file: Path | bytes) -> None:
    """Refuse a time zone offset that is not a whole number of hours, at which Polars panics."""
    metadata = pl.read_parquet_metadata(file)
    if found := _ODD_OFFSET.search(b64decode(metadata.get("ARROW:schema", ""))):
        raise InputError(
            f"A column of times has the zone {found[1].decode()}, which cannot be read from "
            "Parquet. Write it in UTC or in a named zone, such as Asia/Kolkata."
        )


def _check_decimals(schema: pl.Schema) -> None:
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Decimal) and dtype.precision > _MOST_DECIMAL_DIGITS:
            raise InputError(
                f"Column {name!r} holds decimals of {dtype.precision} digits, and "
                f"{_MOST_DECIMAL_DIGITS} can be read. Write it as floats."
            )


def _plain(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if not isinstance(dtype, pl.Extension):
        return column.cast(pl.Float64) if dtype.is_decimal() else column
    stored = column.alias("").ext.storage()
    if dtype.ext_name() != "pandas.period":
        return stored
    frequency = json.loads(dtype.ext_metadata() or "{}").get("freq")
    if frequency not in _PERIOD_UNITS:
        raise InputError(
            f"Column {column.name!r} holds periods of {frequency!r}. Write it as dates, with "
            ".dt.to_timestamp()."
        )
    counts = stored.fill_null(np.iinfo(np.int64).min).to_numpy()  # which is numpy's NaT
    return pl.Series(
        counts.view(f"datetime64[{_PERIOD_UNITS[frequency]}]").astype("datetime64[us]")
    )
