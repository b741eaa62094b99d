"""Finding the cells that lie beyond the tail of their own column.

This is a statement about distance alone. It does not say whether such a cell is true.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from mtreg.numerics.arrays import Bools, Floats, Ints, spaced_rows

FEWEST_VALUES = 8  # in a column; fewer show no spread to measure against
_SAMPLE_ROWS = 2000
_NORMAL_DEVIATION = 1.645  # nine tenths of a normal sample lie this near its median
_LEAST_DEVIATIONS = 4.0
_MOST_FAR_SHARE = 0.1  # more far cells than this are a second population
_TAIL_SHARE = 0.2
_LIGHTEST_TAIL = 0.18  # the Pareto index that the outer fifth of a normal sample shows
_FALSE_DISCOVERY_RATE = 0.1


@dataclass(frozen=True)
class Bulk:
    """Each column's median, and a standard deviation that a tenth of its cells cannot inflate."""

    center: Floats
    scale: Floats  # 0 where nearly all cells are equal, or too few are filled

    @classmethod
    def of(cls, values: Floats) -> Self:
        sample = values[spaced_rows(len(values), _SAMPLE_ROWS)]
        counts = np.count_nonzero(~np.isnan(sample), axis=0)
        center = _quantile(sample, counts, 0.5)
        scale = _quantile(np.abs(sample - center), counts, 0.9) / _NORMAL_DEVIATION
        varies = (counts >= FEWEST_VALUES) & (scale > 1e-12 * np.abs(center))
        return cls(np.nan_to_num(center), np.where(varies, scale, 0.0))


def _quantile(values: Floats, counts: Ints, share: float) -> Floats:
    """Do what `np.nanquantile` does with method="lower", without its loop over the columns."""
    return np.sort(values, axis=0)[(share * (counts - 1)).astype(int), np.arange(len(counts))]


class FarCells(NamedTuple):
    """Cells of a table, with one entry for each in every array."""

    rows: Ints
    columns: Ints
    expected: Floats  # how many cells so far out the column's own tail would give

    def where(self, is_kept: Bools | Ints) -> "FarCells":
        return FarCells(self.rows[is_kept], self.columns[is_kept], self.expected[is_kept])


NO_CELLS = FarCells(np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp), np.empty(0))


def end_to_end(parts: Iterable[FarCells]) -> FarCells:
    rows, columns, expected = zip(NO_CELLS, *parts, strict=True)
    return FarCells(np.concatenate(rows), np.concatenate(columns), np.concatenate(expected))


def joined(parts: Iterable[FarCells]) -> FarCells:
    """Return the cells of all parts once each, with their least `expected`, by column and row."""
    cells = end_to_end(parts)
    cells = cells.where(np.lexsort((cells.expected, cells.rows, cells.columns)))
    is_new_row = np.diff(cells.rows, prepend=-1) != 0
    return cells.where(is_new_row | (np.diff(cells.columns, prepend=-1) != 0))


def far_cells(values: Floats) -> FarCells:
    """Find the cells that lie further from their column's median than its tail accounts for.

    The tail is a Pareto distribution, fitted by Hill's estimator to the next farthest values. So a
    skewed or heavy-tailed column needs far more distance than a normal one. NaN is a missing value.
    """
    bulk = Bulk.of(values)
    reach = np.maximum(np.fmax.reduce(values) - bulk.center, bulk.center - np.fmin.reduce(values))
    columns = np.flatnonzero((bulk.scale > 0) & (reach > _LEAST_DEVIATIONS * bulk.scale))
    if not len(columns):
        return NO_CELLS

    distances = np.abs(values[:, columns] - bulk.center[columns]) / bulk.scale[columns]
    n_filled = np.count_nonzero(distances >= 0, axis=0)
    n_far = np.count_nonzero(distances > _LEAST_DEVIATIONS, axis=0)
    n_far = np.minimum(n_far, _MOST_FAR_SHARE * n_filled + 1).astype(int)
    n_tail = np.minimum(_TAIL_SHARE * n_filled, 3 * np.sqrt(n_filled)).astype(int)
    rows = _largest_rows(np.nan_to_num(distances), int((n_far + n_tail).max()) + 1)
    logs = np.log1p(np.nan_to_num(np.take_along_axis(distances, rows, axis=0)))
    sums = np.cumsum(logs, axis=0)

    # Suppose that the farthest k cells do not belong, for each k, and fit the tail to the next.
    k = np.minimum(np.arange(1, n_far.max() + 1)[:, None], n_far)
    each = np.arange(len(columns))
    start = logs[k + n_tail, each]
    mean_log = (sums[k + n_tail - 1, each] - sums[k - 1, each]) / n_tail
    index = np.maximum(mean_log - start, _LIGHTEST_TAIL)
    expected = n_tail * np.exp((start - logs[k - 1, each]) / index)
    n_beyond = np.where(expected <= _FALSE_DISCOVERY_RATE * k, k, 0).max(axis=0)

    ranks, places = np.nonzero(np.arange(len(k))[:, None] < n_beyond)
    last = n_beyond[places] - 1
    # So far out, a heavy tail's index must not be too small, so take an upper confidence limit.
    index = index[last, places]
    index += (index - _LIGHTEST_TAIL) * 4 / np.sqrt(n_tail[places])
    expected = n_tail[places] * np.exp((start[last, places] - logs[ranks, places]) / index)
    return FarCells(rows[ranks, places], columns[places], expected)


def _largest_rows(values: Floats, count: int) -> Ints:
    """Return the rows of each column's `count` largest values, the largest first."""
    rows = np.argpartition(-values, count - 1, axis=0)[:count]
    order = np.argsort(-np.take_along_axis(values, rows, axis=0), axis=0, kind="stable")
    return np.take_along_axis(rows, order, axis=0)
