"""What a model remembers of its training table."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Bools, Floats, Ints, row_blocks

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 2_000, 500_000, 100
_MOST_HASHED_ROWS = 100_000
_BLOCK_CELLS = 2**17
_ODD = np.uint64(0x9E3779B97F4A7C15)


@storable("training-rows")
@dataclass(frozen=True)
class TrainingRows:
    """A sample of the rows, in their order, and a summary of each column over all of them."""

    cells: Floats
    Y: Floats  # NaN where a target is missing
    n_rows: int
    low: Floats
    high: Floats
    is_whole: Bools
    has_gaps: Bools
    hashes: Ints  # of the distinct rows among the first 100,000

    def __post_init__(self) -> None:
        require(self.cells.ndim == self.Y.ndim == 2, "the training rows")
        require(0 < len(self.cells) == len(self.Y) <= self.n_rows, "the training rows")
        require(not np.isinf(self.cells).any(), "the training rows")
        summaries = (self.low, self.high, self.is_whole, self.has_gaps)
        require({part.shape for part in summaries} == {self.cells.shape[1:]}, "the training ranges")

    @classmethod
    def of(cls, cells: Floats, Y: Floats) -> Self:
        kept = kept_rows(*cells.shape)
        low, high = (f.reduce(cells, axis=0).astype(np.float64) for f in (np.fmin, np.fmax))
        is_whole = _are_whole(cells[kept])
        if len(kept) < len(cells):
            for column in np.flatnonzero(is_whole):
                is_whole[column] = _are_whole(cells[:, column])
        has_gaps = np.isnan(cells.sum(axis=0, dtype=np.float64))
        hashes = np.unique(_hashes(cells[:_MOST_HASHED_ROWS]))
        sample = cells[kept].astype(np.float64)
        return cls(sample, Y[kept], len(cells), low, high, is_whole, has_gaps, hashes)

    def contains(self, cells: Floats) -> Bools:
        """Return a mask of the rows that are training rows."""
        return np.isin(_hashes(cells), self.hashes)

    def contains_results(self, cells: Floats, Y: Floats, targets: list[int]) -> Bools:
        """Tell which rows are training rows with the same results, and not new runs of a setting.

        `Y` has the columns `targets`. Results can be compared only for the rows that are kept.
        """
        kept_results = _hashes(np.hstack([self.cells, self.Y[:, targets]]))
        has_same_results = np.isin(_hashes(np.hstack([cells, Y])), kept_results)
        is_kept = np.isin(_hashes(cells), _hashes(self.cells))
        return np.where(is_kept, has_same_results, self.contains(cells))


def kept_rows(n_rows: int, n_columns: int) -> Ints:
    size = np.clip(_MOST_CELLS // max(n_columns, 1), _FEWEST_ROWS, _MOST_ROWS)
    return np.sort(np.random.default_rng(0).choice(n_rows, min(size, n_rows), replace=False))


def _are_whole(cells: Floats) -> Bools:
    return np.count_nonzero(cells % 1 > 0, axis=0) == 0


def _hashes(cells: Floats) -> Ints:
    """Return a hash of each row, by integer arithmetic that is the same on every machine."""
    factors = np.full(cells.shape[1], _ODD).cumprod()
    hashes = np.empty(len(cells), dtype=np.uint64)
    for rows in row_blocks(len(cells), 1 + _BLOCK_CELLS // (1 + cells.shape[1])):
        # Adding zero gives -0 the bits of 0.
        bits = (np.nan_to_num(cells[rows].astype(np.float64), nan=np.inf) + 0.0).view(np.uint64)
        hashes[rows] = ((bits ^ (bits >> np.uint64(32))) * factors).sum(axis=1)
    return hashes
