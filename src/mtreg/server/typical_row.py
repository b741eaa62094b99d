"""The setting at which the page starts: like the training rows, but none of them."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from mtreg.model.fitted import FittedModel
from mtreg.numerics.arrays import Bools, Floats

_FEWEST_ROWS_AVERAGED = 5
_LEAST_ZERO_SHARE = 0.2  # an ingredient is left out of at least this share of the rows
_MOST_LEVELS_TRIED = 10
_STEPS_PER_RANGE = 200  # at least, so that rounding breaks no total by much
_MINUTE, _DAY = 60.0, 86_400.0


def typical_row(fitted: FittedModel) -> Floats:
    """Make up a row of cells from averages and counts over many training rows."""
    training, kinds = fitted.require_training("a typical setting"), np.array(fitted.encoding.kinds)
    _, first_of_each = np.unique(np.nan_to_num(training.cells), return_index=True, axis=0)
    cells = training.cells[first_of_each]
    is_quantity = np.isin(kinds, ["number", "date"])
    steps = _round_steps(cells, training.high - training.low, is_date=kinds == "date")

    def rounded(row: Floats) -> Floats:
        # Printing takes off the binary noise of the product.
        multiples = np.array([float(f"{value:.15g}") for value in np.round(row / steps) * steps])
        return np.where(is_quantity, multiples.clip(training.low, training.high), row)

    # An average keeps any total among the inputs. Medians are for those with very long tails.
    central = _central_rows(cells)
    average, medians = (_summary(central, is_quantity, middle) for middle in (np.mean, np.median))
    is_ingredient = (kinds == "number") & (training.low == 0) & (training.high > 0)
    is_ingredient &= (cells == 0).mean(axis=0) >= _LEAST_ZERO_SHARE
    proposed = map(
        rounded, [*_with_few_ingredients(average, cells, is_ingredient), average, medians]
    )
    usual = (row for row in proposed if not fitted.distribution(row[None]).unusual[0])
    row = next(usual, rounded(average))

    # The middle may have been run, as a design's centre point is. Then one input moves off it.
    # If all those settings were run too, the design is a full grid, which hides nothing anyway.
    neighbours = map(rounded, _neighbours(row, cells, steps, is_quantity))
    unseen = (each for each in chain([row], neighbours) if not training.contains(each[None])[0])
    return next(unseen, row)


def _central_rows(cells: Floats) -> Floats:
    """Return the quarter of the rows whose cells rank nearest to the middle of their columns."""
    distances = np.zeros(len(cells))
    for column in cells.T:
        values = np.sort(column[~np.isnan(column)])
        ranks = np.searchsorted(values, column) + np.searchsorted(values, column, side="right")
        distances += np.where(np.isnan(column), 1, (ranks / max(2 * len(values), 1) - 0.5) ** 2)
    n_averaged = max(len(cells) // 4, _FEWEST_ROWS_AVERAGED)
    return cells[np.argsort(distances, stable=True)[:n_averaged]]


def _summary(cells: Floats, is_quantity: Bools, middle: Callable[[Floats], float]) -> Floats:
    """Return the middle of each number and date, and the commonest level of each category."""
    row = np.full(cells.shape[1], np.nan)
    for place, column in enumerate(cells.T):
        values = column[~np.isnan(column)]
        if len(values) and is_quantity[place]:
            row[place] = middle(values)
        elif len(values):
            levels, counts = np.unique(values, return_counts=True)
            row[place] = levels[counts.argmax()]
    return row


def _with_few_ingredients(average: Floats, cells: Floats, is_ingredient: Bools) -> Iterator[Floats]:
    """Yield the average with only as many ingredients as a recipe has, since it uses them all.

    Each next ingredient is the one that most often occurs together with all those chosen so far.
    They first get their usual amounts, and then amounts that keep the average's total.
    """
    amounts = np.nan_to_num(cells[:, is_ingredient])
    is_used = amounts > 0
    counts, chosen = is_used.sum(axis=0), np.zeros(is_used.shape[1], dtype=bool)
    usual_amounts = amounts.sum(axis=0) / np.maximum(counts, 1)
    for _ in range(int(np.median(is_used.sum(axis=1)))):
        best = np.where(chosen, -1, counts).argmax()
        chosen[best] = True
        counts = np.minimum(counts, is_used[is_used[:, best]].sum(axis=0))

    row = average.copy()
    row[is_ingredient] = np.where(chosen, usual_amounts, 0)
    yield row.copy()
    if chosen.any():
        row[is_ingredient] *= np.nansum(average[is_ingredient]) / row[is_ingredient].sum()
        yield row


def _neighbours(row: Floats, cells: Floats, steps: Floats, is_quantity: Bools) -> Iterator[Floats]:
    """Yield the rows in which one input has moved by a step, or to another level."""
    for place, value in enumerate(row):
        others = value + steps[place] * np.array([1, -1])
        if not is_quantity[place]:
            others = np.unique(cells[:, place])[:_MOST_LEVELS_TRIED]
        for other in others[~np.isnan(others)]:
            yield np.where(np.arange(len(row)) == place, other, row)


def _round_steps(cells: Floats, spans: Floats, *, is_date: Bools) -> Floats:
    """Choose a power of ten to round each column to. Whole numbers and whole days stay whole."""
    steps = 10.0 ** np.floor(np.log10(np.where(spans > 0, spans, 1) / _STEPS_PER_RANGE))
    steps = np.where((cells % 1 > 0).any(axis=0), steps, np.maximum(steps, 1))
    return np.where(is_date, np.where((cells % _DAY > 0).any(axis=0), _MINUTE, _DAY), steps)
