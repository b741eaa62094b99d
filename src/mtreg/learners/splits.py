"""The exact search for the splits that most reduce the variance summed over targets."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from mtreg.numerics.arrays import Floats, Ints, row_blocks

_BLOCK_CELLS = 2**17
# Gains this close are a tie, which the first input wins. Else rounding would settle it, and a
# change of units would grow another tree.
_TIE = 1 - 1e-5
_PAST_MIDDLE = 1 + 1e-6  # likewise, so that a new value just midway always goes left
_LEAST_VARIANCE = 1e-12


class Split(NamedTuple):
    input: int
    threshold: float  # midway between two values
    margin: float  # from there to either of them
    p_value: float


def best_splits(
    X: Floats, Y: Floats, weights: Floats, *, leaf_size: int, most: int = 1, share: float = 1.0
) -> list[Split]:
    """Up to `most` splits on different inputs, with at least `share` of the best gain, best first.

    `Y` is centred and finite. `weights` has one column, or one per target with 0 in the gaps.
    """
    weighted = weights * Y
    squares = float(np.vdot(weighted, Y))
    if len(X) < 2 * leaf_size or squares <= _LEAST_VARIANCE * weights.mean() * len(X):
        return []
    blocks = row_blocks(X.shape[1], max(1, _BLOCK_CELLS // Y.size))
    found = [_best_cuts(X[:, block], weighted, weights, leaf_size) for block in blocks]
    gains, below, above = np.concatenate(found, axis=1)

    counts = np.count_nonzero(weights, axis=0)
    freedom = max(counts[counts > 0].mean() - 2, 1)
    least_gain = max(_TIE * share * gains.max(), _LEAST_VARIANCE * squares)
    splits: list[Split] = []
    while len(splits) < most and gains.max() >= least_gain:
        best = int(np.argmax(gains >= _TIE * gains.max()))
        f = freedom * gains[best] / max(squares - gains[best], _LEAST_VARIANCE * squares)
        margin = above[best] / 2 - below[best] / 2
        # Between adjacent floats, the middle may round up to the upper one.
        threshold = min(below[best] + _PAST_MIDDLE * margin, np.nextafter(above[best], -np.inf))
        splits.append(Split(best, threshold, margin, fdtrc(1, freedom, f)))
        gains[best] = 0
    return splits


def _best_cuts(X: Floats, weighted: Floats, weights: Floats, leaf_size: int) -> Floats:
    """For each input, the gain of its best cut and the values on both sides; (3, inputs)."""
    columns = np.arange(X.shape[1])
    order: Ints = np.argsort(X, axis=0)
    ordered = X[order, columns]
    cuts = slice(leaf_size - 1, len(X) - leaf_size)  # the last row on the left
    below, above = ordered[cuts], ordered[1:][cuts]

    sums = weighted.take(order, axis=0).cumsum(axis=0)[cuts]  # (cuts, inputs, targets)
    running = weights.take(order, axis=0).cumsum(axis=0)
    left, total = running[cuts], running[-1]
    balance = left * (total - left)
    factors = np.divide(total, balance, out=np.zeros(balance.shape), where=balance > 0)
    gains = np.einsum("cit,cit,cit->ci", sums, sums, factors) * (below < above)
    best = np.argmax(gains >= _TIE * gains.max(axis=0), axis=0)
    return np.array([gains[best, columns], below[best, columns], above[best, columns]])
