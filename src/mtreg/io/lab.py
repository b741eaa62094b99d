"""Joining a file of lab results to a process log, by the times at which the samples were taken."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.base.text import counted
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import match_column
from mtreg.io.times import times_of
from mtreg.numerics.arrays import Floats, Ints

_OLDEST_ROW = 3  # in usual steps of the log; an older row says nothing of the sample


def sample_times(lab: LoadedTable, time_columns: list[str]) -> tuple[list[str], np.ndarray]:
    """Return the lab's columns of time, and the times.

    They have the names of the log's. Failing that, the lab's only column of dates is taken.
    """
    header = lab.frame.columns
    found = [name for wanted in time_columns if (name := match_column(wanted, header))]
    if not found or len(found) < len(time_columns):
        found = [column.name for column in lab.frame if column.dtype in (pl.Date, pl.Datetime)]
        if len(found) != 1:
            raise InputError(
                f"{lab.name!r} has no column {quoted(time_columns)} with the time of each sample. "
                f"It has {quoted(header)}: name the time as in the log."
            )
    times = times_of(lab, found)
    assert times is not None
    return found, times


def rows_at(samples: Floats, log_times: Floats) -> Ints:
    """Return the log's last row at or before each sample, or −1 if there is no recent one."""
    order = np.argsort(log_times, kind="stable")
    times = log_times[order]
    steps = np.diff(np.unique(times))
    reach = _OLDEST_ROW * np.quantile(steps, 0.75, method="lower") if len(steps) else 0.0
    before = np.searchsorted(times, samples, side="right") - 1
    # The log may go on after its last row, and a later call will bring the right one.
    is_covered = (before >= 0) & (samples <= times[-1]) & (samples - times[before] <= reach)
    return np.where(is_covered, order[before], -1)


def results_by_row(results: pl.DataFrame, rows: Ints, n_rows: int) -> pl.DataFrame:
    """Return the lab's results spread over a log's rows.

    Several results for one row are averaged. If the column has detection limits, the last counts.
    """
    columns = {}
    for column in results:
        pairs = pl.DataFrame({"row": rows, "value": column}).drop_nulls().filter(pl.col("row") >= 0)
        value = pl.col("value")
        merged = pairs.group_by("row").agg(
            value.mean() if column.dtype.is_numeric() else value.last()
        )
        empty = pl.repeat(None, n_rows, dtype=merged["value"].dtype, eager=True)
        columns[column.name] = empty.scatter(merged["row"], merged["value"])
    return pl.DataFrame(columns)


def with_results(log: LoadedTable, results: pl.DataFrame) -> LoadedTable:
    """Return the log with these columns, which replace any of its own of the same name."""
    header = log.frame.columns
    replaced = {match_column(name, header) for name in results.columns}

    def without_replaced(notes: Mapping[str, str]) -> dict[str, str]:
        return {name: note for name, note in notes.items() if name not in replaced}

    return replace(
        log,
        frame=log.frame.drop(replaced - {None}).with_columns(results),
        ambiguous=without_replaced(log.ambiguous),
        censored=without_replaced(log.censored),
    )


def unmatched(lab: LoadedTable, is_left_out: np.ndarray) -> list[Finding]:
    if not is_left_out.any():
        return []
    message = (
        f"The log has no row at or shortly before {counted(int(is_left_out.sum()), 'sample')} of "
        f"{lab.name!r}, the first on line {lab.lines[is_left_out][0]}. They are left out."
    )
    return [Finding("lab times", message, "Check that both files use the same clock.")]
