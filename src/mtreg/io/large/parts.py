"""A table that is only ever seen one part at a time, and a uniform sample of it in one pass.

Each row draws a random key, and the least keys make the sample. A later pass draws the same keys
again, and so knows which cells the sample holds.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import narwhals as nw
import numpy as np

from mtreg.io.frames import take_rows
from mtreg.numerics.arrays import Bools, Floats, Ints

_CELLS = 10**7
_LEAST_ROWS, _MOST_ROWS = 25_000, 100_000
_LEAST_CELLS_PER_TARGET = 8000  # enough to place the target's cluster centres

_Result = TypeVar("_Result")


class Rows(NamedTuple):
    """Some rows of a table, with all that is known of them."""

    X: Any  # as it came: a frame or an array
    Y: Floats  # (rows, targets), NaN where a value is missing
    weights: Floats | None = None
    groups: np.ndarray | None = None  # as text, so that labels compare across parts
    time: np.ndarray | None = None  # numbers or dates
    origins: Ints | None = None  # (rows, 2): the position in the table, and the line in the file

    def take(self, rows: Ints) -> Self:
        return type(self)(*(take_rows(values, rows) for values in self))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(_stack, zip(*parts, strict=True)))


class Parts(Protocol):
    """A table in parts. Every pass meets the same parts, each with at least one row."""

    def map_reduce(
        self,
        function: Callable[[int, Rows], _Result],
        combine: Callable[[_Result, _Result], _Result],
        label: str,
    ) -> _Result:
        """Apply `function` to each part's number and rows, and combine the results in order.

        Both functions may run on another machine. `label` names the pass in reports of progress.
        """


class Drawn(NamedTuple):
    """The sample of the parts seen so far."""

    rows: Rows
    keys: Floats
    # For each target, the key below which its cells are sampled, and so about their share.
    limits: Floats
    n_rows_seen: int


def row_keys(seed: int, number: int, rows: Rows) -> Floats:
    return np.random.default_rng([seed, number]).random(len(rows.Y))


def draw(seed: int, number: int, rows: Rows) -> Drawn:
    return _thin(rows, row_keys(seed, number, rows), np.ones(rows.Y.shape[1]), len(rows.Y))


def merge(first: Drawn, second: Drawn) -> Drawn:
    """Return the sample of two stretches of a table, given the sample of each."""
    return _thin(
        Rows.concatenate([first.rows, second.rows]),
        np.concatenate([first.keys, second.keys]),
        np.minimum(first.limits, second.limits),
        first.n_rows_seen + second.n_rows_seen,
    )


def counted_cells(rows: Rows) -> Bools:
    """Return which cells are measured and lie in rows of positive weight."""
    measured = ~np.isnan(rows.Y)
    return measured if rows.weights is None else measured & (rows.weights > 0)[:, None]


def _thin(rows: Rows, keys: Floats, limits: Floats, n_rows_seen: int) -> Drawn:
    counted = counted_cells(rows)
    size = int(np.clip(_CELLS // (rows.X.shape[1] + rows.Y.shape[1]), _LEAST_ROWS, _MOST_ROWS))
    shared = _limit_for(size, keys[counted.any(axis=1)])
    own = [_limit_for(_LEAST_CELLS_PER_TARGET, keys[is_counted]) for is_counted in counted.T]
    limits = np.minimum(limits, np.maximum(shared, own))
    kept = np.flatnonzero((counted & (keys[:, None] < limits)).any(axis=1))
    return Drawn(rows.take(kept), keys[kept], limits, n_rows_seen)


def _limit_for(count: int, keys: Floats) -> float:
    """Return the threshold that `count` of the keys are below, or 1 if there are no more keys."""
    return float(np.partition(keys, count)[count]) if len(keys) > count else 1.0


def _stack(pieces: Sequence[Any]) -> Any:
    if pieces[0] is None:
        return None
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    stacked = nw.concat([nw.from_native(piece) for piece in pieces]).to_native()
    if not nw.dependencies.is_pandas_dataframe(stacked):
        return stacked
    # pandas forgets that a column holds categories if the parts know different ones.
    declared = pieces[0].select_dtypes("category").columns
    return stacked.astype(dict.fromkeys(declared, "category"))
