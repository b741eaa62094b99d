"""The past of a process's inputs, as further inputs.

A *lag* is a weighted mean of one column's earlier values, less its present value. The weights are
those of a dead time followed by a first-order response. In a steady state every lag is 0.

Taking off the present value changes nothing for a linear model. Trees and kernels gain much from
it, since a transient then looks the same at every operating point.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats, Ints, row_blocks

_BLOCK_CELLS = 2**20


@storable("history")
@dataclass(frozen=True)
class History:
    """The lags that a model takes beside each row's own inputs. Times are numbers or seconds."""

    ages: Floats  # how long before a row its past is read, in rising order
    weights: Floats  # (lags, ages)
    columns: Ints  # the place of each lag's column among the cells
    means: Floats  # of each column of the cells, which stand in for a row's empty cells
    delays: Floats  # for each of those, the time in which half of its effect arrives

    def __post_init__(self) -> None:
        require(self.weights.shape == (len(self.columns), len(self.ages)), "the history")
        require(len(self.ages) > 0 and (np.diff(self.ages, prepend=0) > 0).all(), "the history")
        require(np.isfinite(self.weights).all() and np.isfinite(self.ages).all(), "the history")
        require(set(self.columns) <= set(range(len(self.delays))), "the history")
        require(self.means.shape == self.delays.shape == (len(self.delays),), "the history")

    @property
    def span(self) -> float:
        """How far back a prediction looks."""
        return float(self.ages[-1])

    def lags(self, times: Floats, cells: Floats, log_times: Floats, log_cells: Floats) -> Floats:
        """Return the lags of some rows as (rows, lags), read from a log that is in time order.

        Each row is worked out on its own, so that no rounding depends on the rows beside it. An
        empty cell of the log counts as no change.
        """
        used, places = self._used_columns
        own = np.where(np.isnan(cells), self.means, cells)[:, used]
        lags = np.empty((len(times), len(self.columns)))
        for block in row_blocks(len(times), max(_BLOCK_CELLS // (len(self.ages) * len(used)), 1)):
            rows = earlier_rows(times[block], self.ages, log_times)
            changes = changes_since(rows, own[block], log_cells, used)
            lags[block] = (self.weights @ changes)[:, np.arange(len(places)), places]
        return lags

    @cached_property
    def _used_columns(self) -> tuple[Ints, Ints]:
        """The distinct columns that have lags, and each lag's place among those."""
        return np.unique(self.columns, return_inverse=True)


def earlier_rows(times: Floats, ages: Floats, log_times: Floats) -> Ints:
    """Return the row of a log that is nearest to each age before each time, as (times, ages).

    Only rows before the time itself count. The answer is -1 where none of them is as near as the
    time itself, as at the start of a log or after a shutdown: the row then stands for its own past.
    """
    if not len(log_times):
        return np.full((len(times), len(ages)), -1)
    wanted = times[:, None] - ages
    before = np.searchsorted(log_times, wanted, side="right") - 1
    next_times = log_times[np.minimum(before + 1, len(log_times) - 1)]
    # Of several rows with one time, the last stands for all.
    after = np.searchsorted(log_times, next_times, side="right") - 1
    has_after = (after > before) & (next_times < times[:, None])
    wait = np.where(has_after, next_times - wanted, ages)
    is_before_nearer = (before >= 0) & (wanted - log_times[before] <= wait)
    return np.where(is_before_nearer, before, np.where(has_after, after, -1))


def changes_since(rows: Ints, own: Floats, log_cells: Floats, columns: Ints) -> Floats:
    """Return the cells of `earlier_rows` less the rows' own, as (times, ages, columns)."""
    if not len(log_cells):
        return np.zeros((*rows.shape, len(columns)))
    changes = log_cells[rows[:, :, None], columns] - own[:, None]
    return np.where((rows[:, :, None] < 0) | np.isnan(changes), 0.0, changes)
