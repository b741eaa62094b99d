"""The standard folds of the literature."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from mtreg.base.errors import InputError
from mtreg.base.params import check_int
from mtreg.numerics.arrays import Ints


class MulanKFold(BaseCrossValidator):
    """The folds that the Mulan toolkit cuts, on which most published figures were measured.

    Rows are shuffled by Java's `Random` with seed 1 and cut into contiguous folds.

    Examples
    --------
    >>> train, test = next(MulanKFold(10).split(range(49)))
    >>> sorted(test.tolist())
    [9, 10, 14, 19, 32]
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
