"""The p-value of Friedman's test, by exact counting or by random permutations.

If the methods are equal, every order of a data set's ranks, ties included, is equally likely.
"""

import math
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from mtreg.numerics.arrays import Floats, Ints

MOST_CELLS = 600  # about a second's work; for larger tables the F distribution is close
_DRAWS = 100_000
_MOST_SUMS = 500_000  # the most rank sums that an exact count may form


class _NullDistribution(NamedTuple):
    squares: Ints  # the sum of the squared rank sums, which orders tables as Friedman's χ² does
    chances: Floats
    kind: str


def permutation_p(ranks: Floats) -> tuple[float, str]:
    """Return the p-value of (data sets, methods) ranks, and "exact" or "permutation"."""
    doubled = np.rint(2 * ranks).astype(np.int64)  # ties share halves
    rows = tuple(sorted(map(tuple, np.sort(doubled, axis=1).tolist())))
    null = _null_distribution(rows)
    is_as_wide = null.squares >= np.sum(doubled.sum(axis=0) ** 2)
    p = 1.0 if is_as_wide.all() else float(null.chances[is_as_wide].sum())
    if null.kind == "permutation":
        p = (p * _DRAWS + 1) / (_DRAWS + 1)  # the table itself is one more draw
    return p, null.kind


@lru_cache(maxsize=16)
def _null_distribution(rows: tuple[tuple[int, ...], ...]) -> _NullDistribution:
    return _counted(rows) or _drawn(rows)


def _counted(rows: tuple[tuple[int, ...], ...]) -> _NullDistribution | None:
    """Count the exact null distribution, or return None if that is too much work.

    Data sets are added one at a time. Methods are interchangeable, so sorted sums are merged.
    """
    n_methods = len(rows[0])
    n_orders = math.factorial(n_methods)
    sums, work = np.array(rows[:1]), 0
    chances: np.ndarray = np.ones(1)
    for row in rows[1:]:
        work += len(sums) * n_orders
        if work > _MOST_SUMS:
            return None
        grown = np.sort((sums[:, None] + list(permutations(row))).reshape(-1, n_methods), axis=1)
        codes = np.ravel_multi_index(tuple(grown.T), grown.max(axis=0) + 1)
        _, first, merged = np.unique(codes, return_index=True, return_inverse=True)
        sums, chances = grown[first], np.bincount(merged, np.repeat(chances / n_orders, n_orders))
    return _NullDistribution(np.sum(sums**2, axis=1), chances, "exact")


def _drawn(rows: tuple[tuple[int, ...], ...]) -> _NullDistribution:
    """Draw random tables. The seed is fixed, so that a table always gets the same p."""
    rng = np.random.default_rng(0)
    shape = (_DRAWS // 10, len(rows[0]))  # a tenth at a time bounds the memory
    squares = [
        np.sum(sum(rng.permuted(np.broadcast_to(row, shape), axis=1) for row in rows) ** 2, axis=1)
        for _ in range(10)
    ]
    values, counts = np.unique(squares, return_counts=True)
    return _NullDistribution(values, counts / _DRAWS, "permutation")
