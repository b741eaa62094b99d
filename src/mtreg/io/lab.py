"""Joining a file of lab results to a process log, by the times at which the samples were taken."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.base.text import counted
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import match_column
from mtreg.io.text.censored import is_censored
from mtreg.io.text.numbers import parse_numbers
from mtreg.io.times import time_columns_in, time_numbers, times_of
from mtreg.numerics.arrays import Bools, Floats, Ints

_OLDEST_ROW = 3  # in usual steps of the log; an older row is not matched to a sample


@dataclass(frozen=True)
class LabResults:
    """A lab's table, with one row for each sample."""

    table: LoadedTable
    times: np.ndarray
    columns: list[str]  # all columns but those of the time

    @classmethod
    def of(cls, table: LoadedTable, time_columns: list[str]) -> Self:
        """Read a lab's table. The time has the log's name for it, or is the only date column."""
        header = table.frame.columns
        found = time_columns_in(header, time_columns)
        if not found:
            found = [each.name for each in table.frame if each.dtype in (pl.Date, pl.Datetime)]
            if len(found) != 1:
                raise InputError(
                    f"{table.name!r} has no column {quoted(time_columns)} with the time of each "
                    f"sample. It has {quoted(header)}: name the time as in the log."
                )
            # A date alone would put every sample at midnight.
            if table.frame[found[0]].dtype == pl.Date:
                found += [each.name for each in table.frame if each.dtype == pl.Time]
        times = times_of(table, found)
        assert times is not None
        return cls(table, times, [name for name in header if name not in found])

    def has_numbers(self, name: str) -> bool:
        column = self.table.frame[name]
        return column.dtype.is_numeric() or name in self.table.censored or is_censored(column)

    def is_result(self, name: str) -> bool:
        """Tell whether a column is meant as a result, even if a few of its cells are words."""
        column = self.table.frame[name]
        if self.has_numbers(name) or column.dtype == pl.Boolean or name in self.table.ambiguous:
            return True
        is_text = column.dtype == pl.String
        return is_text and 2 * parse_numbers(column).count() > column.count()

    def rows_in(self, log_times: np.ndarray) -> tuple[Ints, list[Finding]]:
        """Return each sample's row in a log, or −1, and a finding if some have none."""
        if (self.times.dtype.kind == "M") != (log_times.dtype.kind == "M"):
            raise InputError(
                f"One of the log and {self.table.name!r} has dates as its times, and the other has "
                "numbers. Write them alike."
            )
        rows = rows_at(time_numbers(self.times), time_numbers(log_times))
        return rows, self.left_out(rows < 0)

    def left_out(self, is_left_out: Bools) -> list[Finding]:
        if not is_left_out.any():
            return []
        message = (
            f"Left out, as the log has no row at or shortly before that time: "
            f"{counted(int(is_left_out.sum()), 'sample')} of {self.table.name!r}, the first on "
            f"line {self.table.lines[is_left_out][0]}."
        )
        return [Finding("lab times", message, "Check that both files use the same clock.")]

    def by_row(self, names: list[str], rows: Ints, n_rows: int) -> pl.DataFrame:
        """Return some columns spread over a log's rows.

        Several results for one row are averaged. In a column with words, the last one counts.
        """
        columns = {}
        for column in self.table.measurements(names, graded=self._words(names)):
            pairs = pl.DataFrame({"row": rows, "value": column}).filter(rows >= 0).drop_nulls()
            value = pl.col("value").mean() if column.dtype.is_numeric() else pl.col("value").last()
            log_rows = pl.DataFrame({"row": np.arange(n_rows, dtype=rows.dtype)})
            merged = pairs.group_by("row").agg(value)
            joined = log_rows.join(merged, on="row", how="left", maintain_order="left")
            columns[column.name] = joined["value"]
        return pl.DataFrame(columns)

    def _words(self, names: list[str]) -> list[str]:
        """Return the columns of words, which are checked only when the joined log is read."""
        plain = [name for name in names if name not in self.table.ambiguous]
        return [name for name in plain if not self.has_numbers(name)]


def rows_at(samples: Floats, log_times: Floats) -> Ints:
    """Return the log's last row at or before each sample, or −1 if there is no recent one."""
    if not len(log_times):
        return np.full(len(samples), -1)
    order = np.argsort(log_times, kind="stable")
    times = log_times[order]
    steps = np.diff(np.unique(times))
    step = np.quantile(steps, 0.75, method="lower") if len(steps) else 0.0
    before = np.searchsorted(times, samples, side="right") - 1
    # If the log's next row is already due, the sample belongs to it, and a later call brings it.
    has_begun = (samples <= times[-1]) | (samples < times[-1] + step)
    is_covered = (before >= 0) & has_begun & (samples - times[before] <= _OLDEST_ROW * step)
    return np.where(is_covered, order[before], -1)


def with_results(log: LoadedTable, results: pl.DataFrame) -> LoadedTable:
    """Return the log with these columns, which replace any of its own of the same name."""
    replaced = {own for name in results.columns if (own := match_column(name, log.frame.columns))}

    def without_replaced(notes: Mapping[str, str]) -> dict[str, str]:
        return {name: note for name, note in notes.items() if name not in replaced}

    return replace(
        log,
        frame=log.frame.drop(replaced).hstack(results),
        ambiguous=without_replaced(log.ambiguous),
        censored=without_replaced(log.censored),
    )
