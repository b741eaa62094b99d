"""Cells that no model should learn from: slips of the hand, and glitches of a sensor.

A cell is wild if it lies beyond what its column's own tail leads one to expect, and the rest of
its row does not bear it out. The same two tests serve for values and for held-out errors.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import false_discovery_control

from mtreg.numerics.arrays import Floats, Ints, spaced_rows
from mtreg.numerics.kernels import squared_distances

FEWEST_ROWS = 10
_SAMPLE_ROWS = 2000
_MOST_WILD_SHARE = 0.05  # more far cells than this are a second population
_TAIL_SHARE = 0.2
_LIGHTEST_TAIL = 0.18  # the Pareto index that the outer fifth of a normal sample shows
_CONTEXT_ROWS, _CELLS_JUDGED = 500, 25
_PARTNERS, _NEIGHBOURS = 10, 6
_BORNE_OUT = 0.4  # of the way to a cell, that the rest of its row must predict


class Evidence(NamedTuple):
    """How much it takes to call cells wild."""

    deviations: float  # robust standard deviations from the median
    false_columns: float  # a false discovery rate, as is the next
    false_cells: float
    borne_out: float  # the share of a column's far cells from which all are taken for real


STRICT, LENIENT = Evidence(6, 0.01, 0.1, 0.5), Evidence(4, 1, 0.3, 0.8)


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
        scale = _quantile(np.abs(sample - center), counts, 0.9) / 1.645
        varies = (counts >= FEWEST_ROWS) & (scale > 1e-12 * np.abs(center))
        return cls(np.nan_to_num(center), np.where(varies, scale, 0.0))


def _quantile(values: Floats, counts: Ints, share: float) -> Floats:
    """As `np.nanquantile` with method="lower", which would loop over the columns."""
    return np.sort(values, axis=0)[(share * (counts - 1)).astype(int), np.arange(len(counts))]


def far_cells(
    values: Floats, least: Floats | float = 0.0, needed: Evidence = STRICT
) -> dict[int, Ints]:
    """By column, the rows whose cells lie beyond its tail, and at least `least` from its median."""
    bulk = Bulk.of(values)
    reach = np.maximum(needed.deviations * bulk.scale, least)
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    is_far = (bulk.scale > 0) & (np.maximum(high - bulk.center, bulk.center - low) > reach)
    tests = {}
    for column in np.flatnonzero(is_far).tolist():
        scale = bulk.scale[column]
        distances = np.abs(values[:, column] - bulk.center[column]) / scale
        tests[column] = _beyond_the_tail(distances, reach[column] / scale, needed.false_cells)
    if not tests:
        return {}
    # Among many columns with heavy tails, some will seem too heavy by chance.
    chances = false_discovery_control([chance for chance, _ in tests.values()])
    return {
        column: rows
        for (column, (_, rows)), chance in zip(tests.items(), chances, strict=True)
        if chance <= needed.false_columns and len(rows)
    }


def _beyond_the_tail(distances: Floats, reach: float, false_cells: float) -> tuple[float, Ints]:
    """The chance of distances so great under a Pareto tail, and the rows it cannot account for.

    For each count k of the farthest rows, the tail is Hill's estimate from the rows next in line.
    """
    n_filled, n_positive = int((distances >= 0).sum()), int((distances > 0).sum())
    n_far = int((distances > reach).sum())
    n_tail = min(int(min(_TAIL_SHARE * n_filled, 3 * np.sqrt(n_filled))), n_positive - n_far - 1)
    if n_tail < 1 or n_far > _MOST_WILD_SHARE * n_filled + 2:
        return 1.0, np.array([], dtype=np.intp)
    rows = np.argpartition(-distances, n_far + n_tail)[: n_far + n_tail + 1]
    rows = rows[np.argsort(-distances[rows], kind="stable")]
    logs = np.log1p(distances[rows])
    k = np.arange(1, n_far + 1)
    sums, start = np.cumsum(logs), logs[k + n_tail]
    index = np.maximum((sums[k + n_tail - 1] - sums[k - 1]) / n_tail - start, _LIGHTEST_TAIL)
    rates = n_tail * np.exp((start - logs[k - 1]) / index) / k  # rows expected over rows found
    n_wild = k[rates <= false_cells].max(initial=0)
    return float(rates.min(initial=1)), np.sort(rows[:n_wild])


def unexplained(
    far: dict[int, Ints],
    values: Floats,
    *others: Floats,
    expected: Floats | None = None,
    needed: Evidence = STRICT,
) -> dict[int, Ints]:
    """The columns of `far` whose far cells are not borne out by the rest of their rows.

    That rest is the other columns of `values`, and `others`. A cell is far from its `expected`
    value, or else from the median.
    """
    if not far:
        return {}
    context = spaced_rows(len(values), _CONTEXT_ROWS)
    ordinary = np.hstack([part[context] for part in (values, *others)])
    bulk = Bulk.of(ordinary)
    span = np.fmax.reduce(ordinary) - np.fmin.reduce(ordinary)
    unit = 2 * np.where(bulk.scale > 0, bulk.scale, np.where(span > 0, span / 6, np.inf))

    def compressed(cells: Floats, columns: int | slice = slice(None)) -> Floats:
        """The bulk stays as it is, and no far cell outweighs all the other rows."""
        return np.nan_to_num(np.arcsinh((cells - bulk.center[columns]) / unit[columns]))

    ordinary = compressed(ordinary)
    centred = ordinary - ordinary.mean(axis=0)
    squares = (centred**2).sum(axis=0)
    wild = {}
    for column, all_rows in far.items():
        rows = all_rows[spaced_rows(len(all_rows), _CELLS_JUDGED)]
        suspects = compressed(np.hstack([part[rows] for part in (values, *others)]))
        products = centred[:, column] @ centred + suspects[:, column] @ suspects
        ties = np.abs(products) / np.sqrt(squares + (suspects**2).sum(axis=0) + 1e-12)
        ties[column] = np.inf
        columns = np.argsort(-ties)[: 1 + min(_PARTNERS, len(context) // 5)]
        table = np.vstack([suspects[:, columns], ordinary[:, columns][~np.isin(context, rows)]])
        start = (
            np.zeros(len(rows)) if expected is None else compressed(expected[rows, column], column)
        )
        shares = _shares_predicted(table[:, 1:], ties[columns[1:]], table[:, 0], start)
        if np.mean(shares > _BORNE_OUT) < needed.borne_out:
            wild[column] = all_rows
    return wild


def _shares_predicted(X: Floats, relevance: Floats, y: Floats, start: Floats) -> Floats:
    """For the first rows, how much of the way from `start` to y a prediction from X goes.

    It is the greater of two, each made without the row itself: a linear model's, which carries a
    trend outward, and that of two near rows, which know a rare state.
    """
    rows = np.arange(len(start))
    design = np.column_stack([X, np.ones(len(y))])
    inverse = np.linalg.inv(design.T @ design + 0.1 * np.eye(design.shape[1]))
    leverage = ((design[rows] @ inverse) * design[rows]).sum(axis=1)
    on_line = y[rows] - (y[rows] - design[rows] @ (inverse @ (y @ design))) / (1 - leverage)

    points = X * relevance / (X.std(axis=0) + 1e-12)
    distances = squared_distances(points[rows], points)
    distances[rows, rows] = np.inf
    nearby = y[np.argpartition(distances, _NEIGHBOURS)[:, :_NEIGHBOURS]].T
    shares = (np.vstack([on_line, nearby]) - start) / (y[rows] - start + 1e-300)
    return np.maximum(shares[0], np.sort(shares[1:], axis=0)[-2])
