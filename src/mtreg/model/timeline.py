"""What a model that was fitted with times remembers of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.storable import require, storable
from mtreg.features.encoding import EncodedRows
from mtreg.features.history import History, Log, Timing
from mtreg.io import frames
from mtreg.io.names import find_column
from mtreg.io.times import as_times, time_columns_in, time_numbers, times_in, written_duration
from mtreg.numerics.arrays import Bools, Floats

# Beyond what the history needs, rows are kept for the results that will come late.
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 100, 3000, 100_000


@storable("timeline")
@dataclass(frozen=True)
class Timeline:
    """The latest rows that `fit` and `update` have seen, and each target's last training result."""

    has_dates: bool  # if False, the times are plain numbers
    log: Log
    n_kept: int  # the number of latest rows whose own past is kept too
    last_times: Floats  # of each target's last result in training
    held_values: Floats  # the last result of each target that is repeated between samples; else NaN

    def __post_init__(self) -> None:
        require(self.n_kept > 0 and (np.diff(self.log.times) > 0).all(), "the recent rows")
        require(self.last_times.shape == self.held_values.shape, "the last results")

    @classmethod
    def of(
        cls,
        columns: list[str],
        times: np.ndarray,
        cells: Floats,
        Y: Floats,
        is_held: Bools,
        history: History | None,
    ) -> Self:
        """Return the timeline at the end of training rows that are in time order."""
        numbers = time_numbers(times)
        last = len(Y) - 1 - np.argmax(~np.isnan(Y[::-1]), axis=0)
        held_values = np.where(is_held, Y[last, np.arange(Y.shape[1])], np.nan)
        n_kept = max(min(len(Y), _MOST_ROWS, _MOST_CELLS // len(columns)), _FEWEST_ROWS)
        start = np.searchsorted(numbers, _oldest_needed(numbers, n_kept, history))
        log = Log.of(columns, numbers[start:], cells[start:].astype(np.float64))
        return cls(times.dtype.kind == "M", log, n_kept, numbers[last], held_values)

    def remembering(self, log: Log, history: History | None) -> Self:
        """Return the timeline with the end of a longer log as its rows."""
        if not len(log.times):
            return self
        recent = log.since(_oldest_needed(log.times, self.n_kept, history))
        if len(log.times) > 2 * len(recent.times):  # a view would keep the whole log alive
            recent = replace(recent, times=recent.times.copy(), cells=recent.cells.copy())
        return replace(self, log=recent)

    def duration(self, length: float) -> str:
        """Return a length of time as text, with a unit if the times are dates."""
        return written_duration(length) if self.has_dates else f"{length:.4g}"


def times_of_rows(table: Any, time: Any, time_columns: list[str]) -> np.ndarray | None:
    """Return the times that are given, named, or in the usual columns; None if there are none."""
    if time is not None and not isinstance(time, str):
        return as_times(time, table.shape[0], allows_gaps=True)
    header = frames.input_names(table)
    names = time_columns_in(header, time_columns) if time is None else [find_column(time, header)]
    return times_in(table, names) if names else None


def checked_times(times: np.ndarray, timeline: Timeline | None) -> Floats:
    """Return times as numbers, if they are of the kind that the model was fitted with."""
    numbers = time_numbers(times)
    if timeline is None or np.isnan(numbers).all():
        return numbers
    if (times.dtype.kind == "M") != timeline.has_dates:
        fitted, given = ("dates", "numbers") if timeline.has_dates else ("numbers", "dates")
        raise InputError(
            f"The model was fitted with {fitted} as its times, but these are {given}. "
            "Write the times as in training."
        )
    return numbers


def timing_of(
    rows: EncodedRows, times: Floats, timeline: Timeline | None, history: History | None
) -> Timing:
    """Return the rows' times, with a log of their past: the remembered rows and these rows."""
    columns = rows.encoding.columns
    if timeline is None or history is None:
        return Timing(times, Log(columns, np.zeros(0), np.zeros((0, len(columns)))))
    before = timeline.log.since(np.fmin.reduce(times, initial=np.inf) - history.reach)
    return Timing(times, before.joined(times, rows.cells))


def _oldest_needed(times: Floats, n_kept: int, history: History | None) -> float:
    return float(times[-min(n_kept, len(times))]) - (0 if history is None else history.reach)
