"""Tests of whether other rows confirm an extreme value.

Entry errors strike rows at random. A real extreme has a cause, so it comes again when its run is
repeated, and in the rows near it.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import comb, gammaincc
from scipy.stats import rankdata

from mtreg.numerics.arrays import Bools, Floats, Ints, measured_mean, spaced_rows

_ALIKE_RATIO = 3.0  # deviations within this ratio of each other count as alike
_REPEAT_RATIO = 0.2  # a repeat lies within this share of the distance to the nearest ordinary row
_MOST_FAR_ROWS, _MOST_ORDINARY_ROWS = 30, 1000
_MOST_BOX_COLUMNS = 3


def alike_groups(deviations: Floats) -> list[Ints]:
    """Group the positions of deviations that lie on the same side and are of a similar size."""
    order = np.argsort(deviations, kind="stable")
    signs, sizes = np.sign(deviations[order]), np.log(np.abs(deviations[order]) + 1e-300)
    is_break = (np.diff(signs) != 0) | (np.abs(np.diff(sizes)) > np.log(_ALIKE_RATIO))
    return np.split(order, np.flatnonzero(is_break) + 1)


def standardising_factors(context: Floats) -> Floats:
    """Return one over each column's standard deviation, or 0 for a column that does not vary."""
    ones = np.ones(len(context))
    variances = measured_mean((context - measured_mean(context, ones)) ** 2, ones)
    return np.divide(1, np.sqrt(variances), out=np.zeros(len(variances)), where=variances > 0)


def are_repeats(far: Floats, ordinary: Floats) -> Bools:
    """Tell for each far row whether another lies much nearer to it than any ordinary row does.

    Both arrays hold the columns by which rows are near each other.
    """
    if len(far) < 2 or not len(ordinary):
        return np.zeros(len(far), dtype=bool)
    table = np.vstack([far, ordinary])
    table = (table - measured_mean(table, np.ones(len(table)))) * standardising_factors(table)
    distances = cdist(np.nan_to_num(table[: len(far)]), np.nan_to_num(table))
    np.fill_diagonal(distances, np.inf)
    to_far, to_ordinary = np.split(distances, [len(far)], axis=1)
    return to_far.min(axis=1) < _REPEAT_RATIO * to_ordinary.min(axis=1)


def chance_of_gathering(far: Floats, ordinary: Floats) -> float:
    """Return the chance that rows picked at random would lie as near each other as the far ones.

    It is the lesser of two tests on the columns' ranks: one for a single region that a few columns
    mark out, and one for any number of places.
    """
    far = far[spaced_rows(len(far), _MOST_FAR_ROWS)]
    ordinary = ordinary[spaced_rows(len(ordinary), _MOST_ORDINARY_ROWS)]
    if len(far) < 2 or not len(ordinary):
        return 1.0
    table = np.vstack([far, ordinary])
    counts = np.maximum(np.count_nonzero(~np.isnan(table), axis=0), 1)
    ranks = np.nan_to_num(rankdata(table, axis=0, nan_policy="omit") / counts, nan=0.5)
    far, ordinary = np.split(ranks, [len(far)])
    return min(_chance_of_one_box(far, ordinary), _chance_of_neighbours(far, ordinary))


def _chance_of_one_box(far: Floats, ordinary: Floats) -> float:
    """Return the chance that random rows would fit in as small a box as the far rows do.

    The box is narrowed column by column, and its size is the share of the rows inside it.
    """
    count, n_columns = far.shape
    is_within = (ordinary >= far.min(axis=0)) & (ordinary <= far.max(axis=0))
    chance, inside = 1.0, is_within
    for size in range(1, min(_MOST_BOX_COLUMNS, n_columns) + 1):
        inside = inside[inside[:, inside.sum(axis=0).argmin()]]
        share = (len(inside) + count) / (len(ordinary) + count)
        # Bonferroni's bound, over the choices of columns and of the rows that make the edges.
        chance = min(chance, comb(n_columns, size) * count**size * share ** (count - 1))
    return float(chance)


def _chance_of_neighbours(far: Floats, ordinary: Floats) -> float:
    """Rank each far row among the ordinary ones by its distance to the other far rows.

    Fisher's method combines the ranks. Near rows come in pairs, so two count as one test.
    """
    log_evidence = 0.0
    for row in range(len(far)):
        candidates, others = np.vstack([far[row], ordinary]), np.delete(far, row, axis=0)
        distances = cdist(candidates, others).min(axis=1)
        log_evidence -= np.log(np.mean(distances <= distances[0]))
    return float(gammaincc(len(far) / 2, log_evidence / 2))


def chance_of_equal_values(far: Floats, ordinary: Floats) -> Floats:
    """Return for each far value of a column the chance that so many of them would be equal.

    That takes them for ordinary values of the column that all met with the same error.
    """
    counts = np.unique(ordinary[~np.isnan(ordinary)], return_counts=True)[1].astype(float)
    share_of_equal_pairs = (counts @ (counts - 1)) / max(counts.sum() * (counts.sum() - 1), 1)
    _, value_of, copies = np.unique(far, return_inverse=True, return_counts=True)
    copies = np.minimum(copies, _MOST_FAR_ROWS)
    chances = comb(len(far), copies) * share_of_equal_pairs ** (copies - 1)
    return np.minimum(chances, 1)[value_of]
