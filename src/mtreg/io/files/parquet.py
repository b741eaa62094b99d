"""Parquet, whose columns keep the types that the file gives them."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from mtreg.base import limits
from mtreg.base.errors import InputError
from mtreg.io.files.decoding import Source
from mtreg.io.files.request import Request, declared_table
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import distinct_names, tidy

_BATCH_CELLS = 4_000_000
_MOST_CELLS_PER_BYTE = 100
_READS_PER_BATCH = 8
_PANDAS_ROW_NUMBERS = re.compile(r"__index_level_\d+__")


def is_parquet(source: Source) -> bool:
    return source.start.startswith(b"PAR1") and not source.start[4:].isalnum()


def read_parquet(source: Source, request: Request) -> Iterator[LoadedTable]:
    try:
        yield from _batches(source, request)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:100]
        raise InputError(f"The Parquet file is damaged ({cause!r}). Write it again.") from None


def _batches(source: Source, request: Request) -> Iterator[LoadedTable]:
    contents = source.contents
    size = len(contents) if isinstance(contents, bytes) else contents.stat().st_size
    path = contents if isinstance(contents, bytes) else contents.resolve()
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    written = [name for name in scan.collect_schema() if not _PANDAS_ROW_NUMBERS.fullmatch(name)]
    limits.check_column_count(len(written))
    n_rows = scan.select(pl.len()).collect().item()
    if not n_rows or not written:
        return
    if n_rows * len(written) > _MOST_CELLS_PER_BYTE * size:
        limits.check_expanded_cells(n_rows, len(written))

    names = distinct_names([tidy(name) for name in written])
    height = n_rows if request.is_whole else max(_BATCH_CELLS // len(names), 1)
    # For any slice, Polars loads whole row groups of the columns asked for, so we ask for a few.
    positions = np.arange(len(scan.collect_schema()))
    n_reads = 1 if n_rows <= height else min(_READS_PER_BATCH, len(positions))
    scans = [scan.select(pl.nth(some.tolist())) for some in np.array_split(positions, n_reads)]
    for start in range(0, n_rows, height):
        rows = {c.name: c for some in scans for c in some.slice(start, height).collect()}
        frame = pl.DataFrame({name: rows[old] for name, old in zip(names, written, strict=True)})
        frame = frame.cast({pl.selectors.decimal(): pl.Float64})
        ambiguous = {
            name: f"Column {name!r} holds lists, records or bytes. Flatten it, or drop it."
            for name, dtype in frame.schema.items()
            if dtype.is_nested() or dtype == pl.Binary
        }
        table = declared_table(frame, start + 2 + np.arange(frame.height), request)
        yield replace(table, ambiguous=ambiguous)
