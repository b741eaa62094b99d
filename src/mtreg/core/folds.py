"""Ways to cut rows into folds."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from mtreg.base.errors import InputError
from mtreg.core.params import check_int
from mtreg.numerics.arrays import Ints


class Fold(NamedTuple):
    train: Ints
    test: Ints


def shuffled_folds(labels: Ints, n_folds: int, rng: np.random.Generator) -> list[Fold]:
    """Random folds of nearly equal size in which rows that share a label stay together.

    There are fewer folds if there are fewer labels, and none if there is only one.
    """
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    n_folds = min(n_folds, len(sizes))
    if n_folds < 2:
        return []
    # Dealing the labels out from the largest down, back and forth, keeps the folds even.
    order = np.lexsort((rng.random(len(sizes)), -sizes))
    rounds, seats = np.divmod(np.arange(len(sizes)), n_folds)
    fold_of_label = np.empty(len(sizes), dtype=np.intp)
    fold_of_label[order] = np.where(rounds % 2 == 0, seats, n_folds - 1 - seats)
    fold_of_row = fold_of_label[labels]
    return [
        Fold(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in range(n_folds)
    ]


class MulanKFold(BaseCrossValidator):
    """The folds that the Mulan toolkit cuts, on which most published figures were measured.

    Rows are shuffled by Java's `Random` with seed 1 and cut into contiguous folds.
    """

    def __init__(self, n_splits: int = 10) -> None:
        check_int("n_splits", n_splits, low=2)
        self.n_splits = n_splits

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Yield the training and test rows of each fold, the test rows in shuffled order."""
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        if n_rows < self.n_splits:
            raise InputError(f"{n_rows} rows cannot make {self.n_splits} folds. Ask for fewer.")
        order = list(range(n_rows))
        java = _JavaRandom(1)
        for last in range(n_rows - 1, 0, -1):
            other = java.next_int(last + 1)
            order[last], order[other] = order[other], order[last]
        for test in np.array_split(order, self.n_splits):
            yield np.setdiff1d(np.arange(n_rows), test), test


class _JavaRandom:
    """The 48-bit linear congruential generator that `java.util.Random` documents."""

    _MULTIPLIER = 0x5DEECE66D

    def __init__(self, seed: int) -> None:
        self._state = seed ^ self._MULTIPLIER

    def next_int(self, bound: int) -> int:
        if bound.bit_count() == 1:
            return (bound * self._next_31_bits()) >> 31
        unbiased_below = 2**31 - 2**31 % bound
        while (bits := self._next_31_bits()) >= unbiased_below:
            pass
        return bits % bound

    def _next_31_bits(self) -> int:
        self._state = (self._state * self._MULTIPLIER + 0xB) % 2**48
        return self._state >> 17
