"""The past of a process's inputs, as further inputs.

A *lag* is a weighted mean of one column's earlier values, less its present value. The weights are
those of a dead time followed by a first-order response. In a steady state every lag is 0.

Taking off the present value changes nothing for a linear model. Trees and kernels gain much from
it, since a transient then looks the same at every operating point.

Times are numbers here, and dates are seconds since 1970.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.data.labels import InputLabel
from mtreg.numerics.arrays import Floats, Ints, row_blocks

_BLOCK_CELLS = 2**20


@storable("process-log")
@dataclass(frozen=True)
class Log:
    """Rows of a process in time order, with one row for each time."""

    columns: list[str]
    times: Floats
    cells: Floats

    def __post_init__(self) -> None:
        require(self.cells.shape == (len(self.times), len(self.columns)), "the recent rows")

    @classmethod
    def of(cls, columns: list[str], times: Floats, cells: Floats) -> Self:
        """Return a sorted log of the non-empty rows. Of several at one time, the last counts."""
        rows = np.flatnonzero(~np.isnan(cells).all(axis=1) & ~np.isnan(times))
        rows = rows[np.argsort(times[rows], kind="stable")]
        rows = rows[np.diff(times[rows], append=np.inf) > 0]
        return cls(columns, times[rows], cells[rows])

    def joined(self, times: Floats, cells: Floats) -> "Log":
        """Return the log with more rows, which replace its own of the same times."""
        all_times, all_cells = np.append(self.times, times), np.concatenate([self.cells, cells])
        goes_on = (np.diff(all_times[max(len(self.times) - 1, 0) :]) > 0).all()
        if goes_on and not (np.isnan(cells).all(axis=1) | np.isnan(times)).any():
            return Log(self.columns, all_times, all_cells)
        return Log.of(self.columns, all_times, all_cells)

    def since(self, time: float) -> Self:
        start = np.searchsorted(self.times, time)
        return replace(self, times=self.times[start:], cells=self.cells[start:])

    def earlier_rows(self, times: Floats, ages: Floats) -> Ints:
        """Return the row that is nearest to each age before each time, as (times, ages).

        Only rows before the time itself count. The answer is −1 where none of them is as near as
        the time itself, as at the start of a log or after a shutdown. The row then stands for its
        own past, which is a steady state.
        """
        wanted = times[:, None] - ages
        padded = np.concatenate([[-np.inf], self.times, [np.inf]])
        after = np.searchsorted(self.times, wanted, side="right")
        next_times = np.minimum(padded[after + 1], times[:, None])
        is_before_nearer = wanted - padded[after] <= next_times - wanted
        following = np.where(next_times < times[:, None], after, -1)
        return np.where(is_before_nearer, after - 1, following)

    def changes_since(self, rows: Ints, own: Floats, places: list[int]) -> Floats:
        """Return earlier values less the rows' own, as (times, ages, columns).

        `rows` comes from `earlier_rows`. An empty cell counts as no change.
        """
        if not len(self.times):
            return np.zeros((*rows.shape, len(places)))
        changes = self.cells[rows[:, :, None], places] - own[:, None]
        return np.where((rows[:, :, None] < 0) | np.isnan(changes), 0.0, changes)


class Timing(NamedTuple):
    """The times of some rows, NaN for one in a steady state, and a log that holds their past."""

    times: Floats
    log: Log

    def take(self, rows: Ints | slice) -> "Timing":
        return Timing(self.times[rows], self.log)


@storable("history")
@dataclass(frozen=True)
class History:
    """The lags that a model takes beside each row's own inputs."""

    columns: list[str]  # the columns that have lags
    means: Floats  # of those columns, which stand in for a row's empty cells
    delays: Floats  # for each of them, the time in which half of its effect arrives
    ages: Floats  # how long before a row its past is read, in rising order
    weights: Floats  # (lags, ages)
    sources: Ints  # each lag's place among the columns

    def __post_init__(self) -> None:
        require(self.means.shape == self.delays.shape == (len(self.columns),), "the history")
        require(self.weights.shape == (len(self.sources), len(self.ages)), "the history")
        require(len(self.ages) > 0 and (np.diff(self.ages, prepend=0) > 0).all(), "the history")
        require(np.isfinite(self.weights).all() and np.isfinite(self.ages).all(), "the history")
        require(set(self.sources.tolist()) == set(range(len(self.columns))), "the history")

    @property
    def reach(self) -> float:
        """The age beyond which no row matters. The row nearest to an age may be twice as old."""
        return 2 * float(self.ages[-1])

    @property
    def labels(self) -> list[InputLabel]:
        """The label of each lag, which says what it means."""
        names = (self.columns[source] for source in self.sources)
        ages = zip(names, self.weights @ self.ages, strict=True)
        return [InputLabel(f"{name} (at an age of {age:.4g}, less now)") for name, age in ages]

    def lags(self, columns: list[str], cells: Floats, timing: Timing) -> Floats:
        """Return the lags of rows with these columns, as (rows, lags).

        Each row is worked out on its own, so that no rounding depends on the rows beside it.
        """
        times, log = timing
        own = cells[:, [columns.index(name) for name in self.columns]]
        own = np.where(np.isnan(own), self.means, own)
        places = [log.columns.index(name) for name in self.columns]
        lags = np.empty((len(times), len(self.sources)))
        for block in row_blocks(len(times), max(_BLOCK_CELLS // (len(self.ages) * len(places)), 1)):
            rows = log.earlier_rows(times[block], self.ages)
            means = self.weights @ log.changes_since(rows, own[block], places)
            lags[block] = means[:, np.arange(len(self.sources)), self.sources]
        return lags
