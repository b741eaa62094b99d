"""When each row of a table was measured: from one column, or from a date and a time of day."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted
from mtreg.io.loaded import LoadedTable
from mtreg.io.validation import typed_times
from mtreg.numerics.arrays import Floats

_TIME_OF_DAY = r"^\s*([01]?\d|2[0-4])[:.h]([0-5]\d)(?:[:.]([0-5]\d(?:\.\d+)?))?\s*$"


def times_of(table: LoadedTable, names: Sequence[str]) -> np.ndarray | None:
    """Numbers or datetime64, with no gap. None if no column is named."""
    if not names:
        return None
    table.check(names)
    columns = [table.frame[name] for name in names]
    for column in columns:
        for row in column.is_null().arg_true().head(1):
            raise InputError(
                f"The time is empty on line {table.lines[row]}. Fill it in, or drop that row."
            )
    if len(columns) == 1:
        times = columns[0].to_numpy()
        return typed_times(times.tolist()) if times.dtype == object else times
    date, *others = sorted(columns, key=lambda column: column.dtype not in (pl.Date, pl.Datetime))
    if len(others) > 1 or date.dtype not in (pl.Date, pl.Datetime):
        raise InputError(
            f"--time takes one column, or a date and a time of day, not {quoted(names)}. "
            "Join them into one column."
        )
    return date.to_numpy() + _since_midnight(others[0], table)


def as_times(time: Any, n_rows: int) -> np.ndarray:
    """Return one number or date for each row."""
    values = np.atleast_1d(np.asarray(time))
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"time has shape {values.shape}. Give one time for each of the rows.")
    values = values.ravel()
    if values.dtype.kind in "OUS":
        values = typed_times(values.tolist())
    if values.dtype.kind in "fmM" and (n_empty := (~np.isfinite(values)).sum()):
        raise InputError(f"The time is empty in {n_empty:,} rows. Fill it in, or drop those rows.")
    return values


def time_numbers(times: np.ndarray) -> Floats:
    """Return numbers as they are, dates as seconds since 1970, and durations as seconds."""
    if times.dtype.kind in "mM":
        return times.astype(f"{times.dtype.kind}8[us]").view(np.int64) / 1e6
    return times.astype(np.float64)


def _since_midnight(column: pl.Series, table: LoadedTable) -> np.ndarray:
    if column.dtype == pl.Duration:
        return column.to_numpy()
    text = column.cast(pl.String)
    parts = text.str.extract_groups(_TIME_OF_DAY).struct.unnest().cast(pl.Float64)
    for row in parts.to_series().is_null().arg_true().head(1):
        raise InputError(
            f"Beside a date, --time takes a time of day such as 18:30, but line "
            f"{table.lines[row]} has {text[row][:40]!r} in {column.name!r}. Give the date alone."
        )
    seconds = parts.fill_null(0).to_numpy() @ np.array([3600, 60, 1])
    return np.rint(1e6 * seconds).astype("timedelta64[us]")
