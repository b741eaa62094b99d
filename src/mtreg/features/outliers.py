"""Slips of the hand and glitches of a sensor, named by their rows in the user's own table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from mtreg.base.findings import Finding
from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats, Ints

_MOST_VALUES_SHOWN, _MOST_ROWS_SHOWN = 10, 200


@storable("wild-cells")
@dataclass(frozen=True)
class WildCells:
    """Those of one column."""

    column: str
    target: int | None  # the column's place among the targets; None for an input
    rows: Ints  # in the user's table, from 0
    values: Floats
    is_mispredicted: bool = False  # ordinary for the column, yet not for its row

    def __post_init__(self) -> None:
        require(self.rows.ndim == 1 and self.rows.shape == self.values.shape, "wild cells")

    def __str__(self) -> str:
        count, order = len(self.rows), np.argsort(self.rows)[:_MOST_ROWS_SHOWN]
        if count <= _MOST_VALUES_SHOWN:
            cells = ", ".join(f"{self.values[at]:.12g} in row {self.rows[at] + 1}" for at in order)
        else:
            more = f" and {count - len(order):,} more" if count > len(order) else ""
            cells = f"rows {', '.join(map(str, self.rows[order] + 1))}{more}"
        found, them = ("a wild cell", "it") if count == 1 else (f"{count:,} wild cells", "them")
        cause, remedy = "far from its other values", f"Correct or empty {them}"
        if self.is_mispredicted:
            cause = "far from what other rows predict"
            remedy = f"Check {them}, and the inputs beside {them}"
        return (
            f"Column {self.column!r} has {found}, {cause}: {cells} (data rows count from 1). "
            f"{remedy}: only auto keeps {them} from bending the fit."
        )

    def finding(self) -> Finding:
        kind = "wild errors" if self.is_mispredicted else "wild values"
        return Finding(kind, str(self), columns=(self.column,), rows=tuple(self.rows.tolist()))


def agreed_on(by_fold: Sequence[Sequence[WildCells]], trained: Ints) -> list[WildCells]:
    """The cells that most folds found, each once. `trained` has their training rows, end to end."""
    chances = np.bincount(trained)
    by_column = defaultdict(list)
    for cells in chain.from_iterable(by_fold):
        by_column[cells.column, cells.is_mispredicted].append(cells)
    agreed = []
    for alike in by_column.values():
        rows = np.concatenate([cells.rows for cells in alike])
        values = np.concatenate([cells.values for cells in alike])
        found, first, votes = np.unique(rows, return_index=True, return_counts=True)
        if len(kept := first[2 * votes > chances[found]]):
            agreed.append(replace(alike[0], rows=rows[kept], values=values[kept]))
    return agreed


def without_wild_cells(Y: Floats, numbers: Ints, found: Iterable[WildCells]) -> Floats:
    """The targets with a gap at each wild one, and in each row with a wild input."""
    Y = Y.copy()
    for cells in found:
        columns = slice(None) if cells.target is None else cells.target
        Y[np.isin(numbers, cells.rows), columns] = np.nan
    return Y
