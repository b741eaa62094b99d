"""Signs in a table that its rows are not independent: they come in lots, or form a series.

These are only suspicions, which cost little to raise. Held-out errors confirm or dismiss them.
"""

import re
from itertools import islice
from typing import NamedTuple

import numpy as np

from mtreg.data.cells import Cells
from mtreg.data.schema import USED_KINDS
from mtreg.numerics.arrays import (
    Floats,
    Ints,
    autocorrelation,
    fingerprints,
    row_labels,
    spaced_rows,
)

_FEWEST_LOTS = 5
_FEWEST_ROWS_PER_LOT = 2.5  # on average
_MOST_SINGLES = 0.2  # the share of lots with one row; the tails of a rounded input have more
_LARGEST_LOT = 0.35  # as a share of the rows; a value that most rows have is a default, such as 0
# The share of neighbours in a lot that may differ in one of the lot's columns.
_MOST_DIFFERING = 0.5
_SEARCHED_ROWS = 3_000
_MOST_CANDIDATES = 8
_FEWEST_VALUES_WITHIN = 15  # an input with fewer values may be a factor of a design
_SPARSE = 5  # measured values fill less than 1 in this many of the steps of their last digit

# With fewer, a model of half the rows errs for lack of data, not from drift.
_FEWEST_ROWS_OF_SERIES = 60
_LEAST_AUTOCORRELATION = 0.6
_TIME_NAME = re.compile(r"(?i)^t$|time|date|year|month|week|day|hour|step|cycle|index")


class Lots(NamedTuple):
    """Sets of rows that share the values of some inputs, as samples of one batch or patient do."""

    labels: Ints  # each row's lot, from 0 in the order in which the lots first appear
    columns: list[int]  # the places among the cells of the inputs that belong to the lot
    is_certain: bool  # False if a single input of few values could explain it as well


def find_lots(cells: Cells, Y: Floats) -> Lots | None:
    """Return the lots that the table seems to come in.

    Lots show as numbers that are constant together over many rows, while other inputs vary freely.
    The levels of a designed experiment do not count: they are round, and the other inputs repeat.
    """
    measured = np.flatnonzero(~np.isnan(Y).all(axis=1))
    sample = cells.values[measured[spaced_rows(len(measured), _SEARCHED_ROWS)]]
    ordered = np.sort(sample, axis=0)
    n_values = 1 + (ordered[1:] > ordered[:-1]).sum(axis=0)
    is_repeated = (n_values > 1) & (n_values <= len(sample) / _FEWEST_ROWS_PER_LOT)
    is_number = np.equal(_kinds(cells), "number")
    repeated = np.flatnonzero(is_repeated)
    candidates = np.flatnonzero(is_repeated & is_number & (n_values >= _FEWEST_LOTS))
    candidates = candidates[np.argsort(-n_values[candidates], kind="stable")]
    seeds = (int(seed) for seed in candidates if _are_like_lots(sample[:, [seed]]))

    found = []
    for seed in islice(seeds, _MOST_CANDIDATES):
        columns = _constant_together(sample, seed, repeated)
        shared = sample[:, columns]
        is_certain = _has_unrelated_pair(shared)
        is_likely = all(map(_are_measured, shared.T)) or _come_in_runs(sample[:, seed])
        if (is_certain or is_likely) and _are_like_lots(shared):
            found.append((is_certain, len(columns), columns))
    if not found:
        return None
    is_certain, _, columns = max(found, key=lambda each: each[:2])

    others = np.delete(np.arange(sample.shape[1]), columns)
    is_varied = n_values[others].max(initial=0) >= min(_FEWEST_VALUES_WITHIN, len(sample) / 2)
    if not is_varied or _count(row_labels(sample[:, others])) <= len(sample) / 2:
        return None
    labels = row_labels(cells.values[:, columns])
    first_rows = np.unique(labels, return_index=True)[1]
    return Lots(np.argsort(np.argsort(first_rows))[labels], columns, is_certain)


def series_order(cells: Cells, Y: Floats) -> Ints | None:
    """Return the order in which the rows seem to follow each other in time, if there is one.

    It is that of a date among the inputs, or the table's own. A target must be autocorrelated.
    """
    if len(Y) < _FEWEST_ROWS_OF_SERIES:
        return None
    kinds, names = _kinds(cells), cells.schema.used_names
    if "date" in kinds:
        order = np.argsort(cells.values[:, kinds.index("date")], kind="stable")
        if _follows_its_past(Y[order[:_SEARCHED_ROWS]]):
            return order
    # Replicates that stand together are alike without any time.
    is_new_setting = np.diff(fingerprints(np.nan_to_num(cells.values[:_SEARCHED_ROWS]))) != 0
    if not _follows_its_past(Y[1:_SEARCHED_ROWS][is_new_setting]):
        return None
    measures = [
        cells.values[:, place]
        for place, (name, kind) in enumerate(zip(names, kinds, strict=True))
        if kind == "number" and not is_named_like_a_time(name)
    ]
    return None if any(map(sorts_the_table, [*measures, *Y.T])) else np.arange(len(Y))


def is_named_like_a_time(name: str) -> bool:
    return _TIME_NAME.search(name) is not None


def sorts_the_table(values: np.ndarray) -> bool:
    """Tell whether the rows are sorted by a measurement, which also puts like rows side by side."""
    if values.dtype.kind not in "fiu":
        return False
    steps = np.diff(values[np.isfinite(values)].astype(np.float64))
    is_monotone = (steps >= 0).all() or (steps <= 0).all()
    is_row_counter = (steps == 1).all()
    return bool(is_monotone and steps.any() and not is_row_counter)


def _follows_its_past(Y: Floats) -> bool:
    n_pairs = (~np.isnan(Y[1:] + Y[:-1])).sum(axis=0)
    by_chance = 4 / np.sqrt(n_pairs + 1)
    return bool((autocorrelation(Y) > np.maximum(_LEAST_AUTOCORRELATION, by_chance)).any())


def _are_like_lots(columns: Floats) -> bool:
    """Tell whether the rows that agree in these columns form sets of comparable size."""
    sizes = np.bincount(row_labels(columns))
    is_filled = sizes.mean() >= _FEWEST_ROWS_PER_LOT and np.mean(sizes == 1) <= _MOST_SINGLES
    return bool(is_filled and sizes.max() <= _LARGEST_LOT * len(columns))


def _constant_together(sample: Floats, seed: int, repeated: Ints) -> list[int]:
    """Return the seed column, and those that hardly vary among the rows that agree in it.

    Two lots may share a rounded value, so a column may split the rows a little further. It must
    split them far less than it would in a random order.
    """
    columns, labels = [seed], row_labels(sample[:, [seed]])
    shuffled = np.random.default_rng(0).permutation(len(sample))
    # Most columns differ between neighbours of one value, and need no closer look.
    order = np.argsort(labels, kind="stable")
    is_pair = np.diff(labels[order]) == 0
    differs = np.abs(np.diff(sample[order][:, repeated], axis=0)[is_pair]) > 0
    for place in repeated[(repeated != seed) & (differs.mean(axis=0) < _MOST_DIFFERING)]:
        ranks = np.unique(sample[:, place], return_inverse=True)[1]
        joined = np.unique(labels * len(sample) + ranks, return_inverse=True)[1]
        n_by_chance = len(np.unique(labels * len(sample) + ranks[shuffled]))
        n_more, n_more_by_chance = _count(joined) - _count(labels), n_by_chance - _count(labels)
        is_telling = n_more_by_chance >= max(_count(labels) / 2, _FEWEST_LOTS)
        if is_telling and n_more <= min(n_more_by_chance / 4, _count(labels) / 2):
            columns.append(int(place))
            labels = joined
    return sorted(columns)


def _has_unrelated_pair(columns: Floats) -> bool:
    """Tell whether the columns are more than one quantity and monotone functions of it."""
    distinct = np.unique(np.nan_to_num(columns), axis=0)
    steps = np.diff(distinct[:, 1:], axis=0)  # as the first column rises
    return bool(((steps > 0).any(axis=0) & (steps < 0).any(axis=0)).any())


def _are_measured(column: Floats) -> bool:
    """Tell whether few distinct values are too irregular to be rounded, counted or chosen."""
    values = np.unique(column[~np.isnan(column)])
    scales = [values, np.log(values)] if values[0] > 0 else [values]
    for scale in scales:
        steps = np.diff(scale) / np.diff(scale).min()
        if np.abs(steps - steps.round()).max() < 0.05 and steps.sum() < _SPARSE * len(values):
            return False
    is_round = [float(f"{value:.2g}") == value for value in values]
    return bool(np.mean(is_round) < 0.5)


def _come_in_runs(column: Floats) -> bool:
    """Tell whether equal values stand together in the table, though it is not sorted by them."""
    values = column[~np.isnan(column)]
    n_runs = 1 + np.count_nonzero(np.diff(values))
    is_seldom_resumed = n_runs <= min(2 * len(np.unique(values)), len(values) / 4)
    return bool(is_seldom_resumed and not sorts_the_table(values))


def _kinds(cells: Cells) -> list[str]:
    return [kind for kind in cells.schema.kinds if kind in USED_KINDS]


def _count(labels: Ints) -> int:
    return int(labels.max()) + 1
