"""What the report shows of a pass/fail or graded target, whose residuals would say little."""

from typing import NamedTuple

import numpy as np

from mtreg.data.levels import Levels
from mtreg.evaluation.results import Evaluation
from mtreg.numerics.arrays import Floats, Ints
from mtreg.report import plots

_MOST_BINS = 10
_LEAST_ROWS_PER_BIN = 15
_MOST_LEVELS = 8  # a table with more would not fit beside the plot


class LevelCard(NamedTuple):
    levels: Levels
    counts: Ints  # the numbers of rows, as (actual level, predicted level)
    reliability: plots.Scatter | None  # the reliability diagram of a pass/fail target


def level_card(evaluation: Evaluation, column: int) -> LevelCard | None:
    """Count one target's predicted levels against its actual ones, if it has a few levels."""
    levels = evaluation.levels.get(column)
    if levels is None or len(levels.values) > _MOST_LEVELS:
        return None
    actual, predicted = evaluation.truth[:, column], evaluation.predictions[:, column]
    is_scored = np.isfinite(actual - predicted)
    if evaluation.weights is not None:
        is_scored &= evaluation.weights > 0
    actual, predicted = actual[is_scored], predicted[is_scored]

    counts = np.zeros((len(levels.values),) * 2, dtype=np.intp)
    places = (np.searchsorted(levels.values, levels.nearest(each)) for each in (actual, predicted))
    np.add.at(counts, tuple(places), 1)
    if not levels.is_pass_fail:
        return LevelCard(levels, counts, None)
    return LevelCard(levels, counts, plots.shares_against_chances(*reliability(actual, predicted)))


def reliability(outcomes: Floats, chances: Floats) -> tuple[Floats, Floats]:
    """Bin rows by their stated chance, and return each bin's mean chance and share of passes."""
    n_bins = int(np.clip(len(chances) // _LEAST_ROWS_PER_BIN, 1, _MOST_BINS))
    # Equal chances share a bin, or the order of the table would show as a false trend.
    edges = np.quantile(chances, np.linspace(0, 1, n_bins + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, chances), return_inverse=True)[1]
    sizes = np.bincount(bins)
    return np.bincount(bins, chances) / sizes, np.bincount(bins, outcomes) / sizes
