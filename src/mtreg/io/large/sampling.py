"""A uniform sample of a table in one pass, however its rows are sorted.

Each row draws a random key, and the least keys make the sample. A later pass draws the same keys
again, and so knows which cells the sample holds.
"""

from typing import NamedTuple

import numpy as np

from mtreg.io.large.parts import Rows
from mtreg.numerics.arrays import Bools, Floats

_CELLS = 10**7
_LEAST_ROWS, _MOST_ROWS = 25_000, 100_000
_LEAST_CELLS_PER_TARGET = 8000  # enough to place its centres


class Drawn(NamedTuple):
    """The sample of the parts seen so far."""

    rows: Rows
    keys: Floats
    # For each target, the key below which its cells are sampled, and so about their share.
    limits: Floats
    n_rows_seen: int

    def sample(self) -> Rows:
        """The rows, without the cells that only came along with those of a rarer target."""
        return self.rows._replace(Y=np.where(self.keys[:, None] < self.limits, self.rows.Y, np.nan))


def row_keys(seed: int, number: int, rows: Rows) -> Floats:
    return np.random.default_rng([seed, number]).random(len(rows.Y))


def draw(seed: int, number: int, rows: Rows) -> Drawn:
    return _thin(Drawn(rows, row_keys(seed, number, rows), np.ones(rows.Y.shape[1]), len(rows.Y)))


def merge(first: Drawn, second: Drawn) -> Drawn:
    """The sample of two stretches of a table, from the sample of each."""
    both = Drawn(
        Rows.concatenate([first.rows, second.rows]),
        np.concatenate([first.keys, second.keys]),
        np.minimum(first.limits, second.limits),
        first.n_rows_seen + second.n_rows_seen,
    )
    return _thin(both)


def counted_cells(rows: Rows) -> Bools:
    """The measured cells of rows that have any weight."""
    measured = ~np.isnan(rows.Y)
    return measured if rows.weights is None else measured & (rows.weights > 0)[:, None]


def _thin(drawn: Drawn) -> Drawn:
    rows, keys = drawn.rows, drawn.keys
    counted = counted_cells(rows)
    size = int(np.clip(_CELLS // (rows.X.shape[1] + rows.Y.shape[1]), _LEAST_ROWS, _MOST_ROWS))
    shared = _limit_for(size, keys[counted.any(axis=1)])
    own = [_limit_for(_LEAST_CELLS_PER_TARGET, keys[is_counted]) for is_counted in counted.T]
    limits = np.minimum(drawn.limits, np.maximum(shared, own))
    kept = np.flatnonzero((counted & (keys[:, None] < limits)).any(axis=1))
    return Drawn(rows.take(kept), keys[kept], limits, drawn.n_rows_seen)


def _limit_for(count: int, keys: Floats) -> float:
    """The number that `count` of the keys are below; 1 if there are no more."""
    return float(np.partition(keys, count)[count]) if len(keys) > count else 1.0
