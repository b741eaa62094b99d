"""When each row of a table was measured: from one column, or from a date and a time of day."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted
from mtreg.io import frames
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import match_column
from mtreg.io.validation import typed_times
from mtreg.numerics.arrays import Floats

_SECONDS_IN = {"w": 604_800, "d": 86_400, "h": 3600, "min": 60, "s": 1}

_TIME_OF_DAY = r"^\s*([01]?\d|2[0-4])[:.h]([0-5]\d)(?:[:.]([0-5]\d(?:\.\d+)?))?\s*$"
_DURATION = re.compile(
    r"(\d+\.?\d*|\.\d+)\s*(|w|weeks?|d|days?|h|hours?|m|min|minutes?|s|seconds?)"
)


def times_of(
    table: LoadedTable, names: Sequence[str], *, allows_gaps: bool = False
) -> np.ndarray | None:
    """Return a file's times as numbers or datetime64, or None if no column is named."""
    if not names:
        return None
    table.check(names)
    columns = [table.frame[name] for name in names]
    for column in columns:
        if not allows_gaps and column.has_nulls():
            row = column.is_null().arg_true()[0]
            raise InputError(
                f"The time is empty on line {table.lines[row]}. Fill it in, or drop that row."
            )
    if len(columns) == 1:
        return as_times(columns[0].to_numpy(), table.frame.height, allows_gaps=allows_gaps)
    date, *others = sorted(columns, key=lambda column: column.dtype not in (pl.Date, pl.Datetime))
    if len(others) > 1 or date.dtype not in (pl.Date, pl.Datetime):
        raise InputError(
            f"The time is one column, or a date and a time of day, not {quoted(names)}. "
            "Join them into one column."
        )
    return date.to_numpy() + _since_midnight(others[0], table.lines)


def time_columns_in(columns: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Return a table's spelling of the wanted columns, or none if it lacks one of them."""
    found = [name for each in wanted if (name := match_column(each, columns))]
    return found if len(found) == len(wanted) else []


def times_in(table: Any, names: Sequence[str]) -> np.ndarray:
    """Return the times in a frame's column, or in its date and time of day. They may be empty."""
    header = frames.input_names(table)
    columns = [frames.column_values(table, header.index(name)) for name in names]
    if len(columns) == 1:
        return as_times(columns[0], len(table), allows_gaps=True)
    texts = [
        pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)
        for name, cells in zip(names, columns, strict=True)
    ]
    is_clock = [
        c.dtype.kind == "m" or t.str.contains(_TIME_OF_DAY).any()
        for c, t in zip(columns, texts, strict=True)
    ]
    clock = int(np.argmax(is_clock))
    dates = as_times(columns[1 - clock], len(table), allows_gaps=True)
    if dates.dtype.kind != "M":
        raise InputError(
            f"The model takes its time from {quoted(names)}: a date and a time of day."
        )
    if columns[clock].dtype.kind == "m":
        return dates + columns[clock]
    return dates + _since_midnight(texts[clock], np.arange(len(table)) + 1)


def as_times(time: Any, n_rows: int, *, allows_gaps: bool = False) -> np.ndarray:
    """Return one number or date for each row."""
    values = np.atleast_1d(np.asarray(time))
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"time has shape {values.shape}. Give one time for each of the rows.")
    values = values.ravel()
    if values.dtype.kind in "OUS":
        values = typed_times(values.tolist())
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise InputError("A time is infinite. Correct it, or drop that row.")
    if not allows_gaps and values.dtype.kind in "fmM" and (n_empty := np.isnan(values).sum()):
        raise InputError(f"The time is empty in {n_empty:,} rows. Fill it in, or drop those rows.")
    return values


def time_numbers(times: np.ndarray) -> Floats:
    """Return numbers as they are, dates as seconds since 1970, and durations as seconds."""
    if times.dtype.kind not in "mM":
        return times.astype(np.float64)
    microseconds = times.astype(f"{times.dtype.kind}8[us]").view(np.int64)
    return np.where(np.isnat(times), np.nan, microseconds / 1e6)


def read_duration(text: str) -> tuple[float, bool]:
    """Return the length of a text such as 30, 30min or 2h, and whether it is in seconds."""
    match = _DURATION.fullmatch(text.strip().lower())
    if match is None:
        raise InputError(f"Cannot read {text!r} as a length of time. Write it as 30, 30min or 2h.")
    length, unit = float(match[1]), match[2]
    if not unit:
        return length, False
    return length * _SECONDS_IN["min" if unit[0] == "m" else unit[0]], True


def written_duration(seconds: float) -> str:
    """Write a length of time in the largest unit of which it has two or more."""
    unit = next((unit for unit, length in _SECONDS_IN.items() if seconds >= 2 * length), "s")
    return f"{seconds / _SECONDS_IN[unit]:.3g} {unit}"


def _since_midnight(column: pl.Series, lines: np.ndarray) -> np.ndarray:
    if column.dtype == pl.Duration:
        return column.to_numpy()
    text = column.cast(pl.String)
    parts = text.str.extract_groups(_TIME_OF_DAY).struct.unnest().cast(pl.Float64)
    is_misfit = parts.to_series().is_null() & text.is_not_null()
    if is_misfit.any():
        row = is_misfit.arg_true()[0]
        raise InputError(
            f"Beside a date, the time is a time of day such as 18:30, but line {lines[row]} has "
            f"{text[row][:40]!r} in {column.name!r}. Give the date alone."
        )
    seconds = parts.fill_null(0).to_numpy() @ np.array([3600, 60, 1])
    durations = np.rint(1e6 * seconds).astype("timedelta64[us]")
    return np.where(text.is_null().to_numpy(), np.timedelta64("NaT", "us"), durations)
