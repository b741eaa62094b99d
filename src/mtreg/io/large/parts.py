"""A table that is only ever seen one part at a time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import narwhals as nw
import numpy as np

from mtreg.core.validation import as_weights
from mtreg.io.frames import take_rows
from mtreg.numerics.arrays import Floats, Ints

_Result = TypeVar("_Result")


class Rows(NamedTuple):
    """Some rows of a table, with all that is known of them."""

    X: Any  # as it came: a frame or an array
    Y: Floats  # (rows, targets), NaN in the gaps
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
    """Where the rows are kept. Every pass meets the same parts, each with at least one row."""

    def map_reduce(
        self,
        function: Callable[[int, Rows], _Result],
        combine: Callable[[_Result, _Result], _Result],
        label: str,
    ) -> _Result:
        """`function` of each part's number and rows, with the results combined in order.

        Both functions may run on another machine. `label` names the pass in reports of progress.
        """


def part_weights(values: Any) -> Floats:
    """Checked weights. Unlike those of a whole table, they may all be 0."""
    weights = np.asarray(values, dtype=np.float64)
    return as_weights(weights, len(weights)) if weights.any() else weights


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
