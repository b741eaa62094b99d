"""Ways to cut rows into folds."""

from typing import NamedTuple

import numpy as np

from mtreg.numerics.arrays import Ints


class Fold(NamedTuple):
    train: Ints
    test: Ints


def shuffled_folds(labels: Ints, n_folds: int, rng: np.random.Generator) -> list[Fold]:
    """Return random folds of nearly equal size in which rows that share a label stay together.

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
