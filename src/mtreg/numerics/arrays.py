"""Array types, and small array helpers that the whole package shares."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def row_blocks(n_rows: int, size: int) -> Iterator[slice]:
    """Yield consecutive slices of at most `size` rows."""
    for start in range(0, n_rows, size):
        yield slice(start, min(start + size, n_rows))


def spaced_rows(n_rows: int, count: int) -> Ints:
    """Return at most `count` sorted rows from all over a table, the same at every call.

    They are random, since evenly spaced rows could follow a period in the table.
    """
    if n_rows <= count:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, count, replace=False))


def measured_mean(values: Floats, weights: Floats) -> Floats:
    """Return each column's weighted mean over its cells that are not NaN, or NaN if none are."""
    measured = ~np.isnan(values)
    totals = weights @ measured
    sums = weights @ np.where(measured, values, 0.0)
    return np.divide(sums, totals, out=np.full(len(sums), np.nan), where=totals > 0)


def row_labels(table: Floats) -> Ints:
    """Number the distinct rows in sorted order. Equal rows, NaN for NaN, share a label."""
    labels = np.zeros(len(table), dtype=np.intp)
    for column in table.T:
        if labels.max(initial=0) == len(table) - 1:  # all rows are distinct already
            break
        ranks = np.unique(column, return_inverse=True)[1]
        labels = np.unique(labels * len(table) + ranks, return_inverse=True)[1]
    return labels


def fingerprints(table: Floats) -> Floats:
    """Return one number per row, equal for equal rows. It is far cheaper than `row_labels`."""
    directions = np.random.default_rng(0).standard_normal(table.shape[1:])
    # Unlike a matrix product, this rounds each row the same way wherever it stands.
    return np.einsum("ij,j->i", table, directions.astype(table.dtype))


def correlation(A: Floats, B: Floats) -> Floats:
    """Return Pearson's r of each column of A with each of B, on the rows where both are finite.

    It is NaN for a pair that shares fewer than five rows, or does not vary in them.
    """
    in_a, in_b = (np.isfinite(M).astype(float) for M in (A, B))
    with np.errstate(all="ignore"):
        a, b = (np.where(np.isfinite(M), M, np.nan) for M in (A, B))
        a, b = (np.nan_to_num(M - measured_mean(M, np.ones(len(M)))) for M in (a, b))
        counts, sums_a, sums_b = in_a.T @ in_b, a.T @ in_b, in_a.T @ b
        squares_a, squares_b = (a**2).T @ in_b, in_a.T @ b**2
        spread_a, spread_b = squares_a - sums_a**2 / counts, squares_b - sums_b**2 / counts
        r = (a.T @ b - sums_a * sums_b / counts) / np.sqrt(spread_a) / np.sqrt(spread_b)
    varies = (spread_a > 1e-9 * squares_a) & (spread_b > 1e-9 * squares_b)
    return np.where(varies & (counts >= 5), np.clip(r, -1, 1), np.nan)


def autocorrelation(series: Floats) -> Floats:
    """Return each column's lag-1 autocorrelation, skipping NaN, or 0 where it is undefined."""
    weights = np.ones(len(series))
    centred = series - measured_mean(series, weights)
    products = measured_mean(centred[1:] * centred[:-1], weights[1:])
    variances = measured_mean(centred**2, weights)
    ratios = np.divide(products, variances, out=np.zeros(len(products)), where=variances > 0)
    return np.nan_to_num(ratios).clip(-1, 1)
