"""The outliers of a training table, named by their rows in the user's own table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from mtreg.base.findings import Finding
from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats, Ints

_MOST_VALUES_SHOWN, _MOST_ROWS_SHOWN = 10, 200

_IF_REAL = "Correct or empty such a cell, or give outliers='keep' if it is real."
# For each verdict: what one such cell is, what became of it, and what the user can do.
_WORDING = {
    "code": ("code for a missing value", "Set aside as missing.", _IF_REAL),
    "decimal mark": ("misplaced decimal mark", "Set aside as missing.", _IF_REAL),
    "dropped": ("far value", "Set aside as missing, as asked.", ""),
    "in doubt": (
        "far value",
        "Kept as true, although no other row confirms it.",
        "Check such a value or repeat its run. If it is wrong, correct or empty it.",
    ),
}


@storable("outliers")
@dataclass(frozen=True)
class Outliers:
    """The cells of one column that got the same verdict."""

    column: str
    target: int | None  # the column's place among the targets; None for an input
    verdict: str  # "code", "decimal mark", "dropped" or "in doubt"
    rows: Ints  # in the user's table, from 0; −1 where that is not known
    values: Floats

    def __post_init__(self) -> None:
        require(self.rows.ndim == 1 and self.rows.shape == self.values.shape, "the outliers")
        require(self.verdict in _WORDING, "the outliers")

    @property
    def is_set_aside(self) -> bool:
        return self.verdict != "in doubt"

    def finding(self) -> Finding:
        what, outcome, remedy = _WORDING[self.verdict]
        count = "a" if len(self.rows) == 1 else f"{len(self.rows):,} cells with a"
        return Finding(
            "outliers set aside" if self.is_set_aside else "outliers in doubt",
            f"Column {self.column!r} has {count} {what}: {self._listed()}. {outcome}",
            remedy,
            columns=(self.column,),
            rows=tuple(sorted(self.rows[self.rows >= 0].tolist())),
        )

    def _listed(self) -> str:
        count, order = len(self.rows), np.argsort(self.rows)[:_MOST_ROWS_SHOWN]
        if self.rows.min() < 0:
            return ", ".join(f"{x:.12g}" for x in np.unique(self.values)[:_MOST_VALUES_SHOWN])
        if count <= _MOST_VALUES_SHOWN:
            cells = ", ".join(f"{self.values[at]:.12g} in row {self.rows[at] + 1}" for at in order)
        else:
            more = f" and {count - len(order):,} more" if count > len(order) else ""
            rows = ", ".join(map(str, self.rows[order] + 1))
            cells = f"{self.values[order[0]]:.12g} and the like in rows {rows}{more}"
        return f"{cells} (data rows count from 1)"


def agreed_on(by_fold: Sequence[Sequence[Outliers]], trained: Ints) -> list[Outliers]:
    """Return the outliers that most of the folds which trained on their rows found.

    `trained` holds the training rows of all the folds, end to end.
    """
    chances = np.bincount(trained)
    by_column = defaultdict(list)
    for cells in chain.from_iterable(by_fold):
        if cells.rows.min() >= 0:
            by_column[cells.column, cells.verdict].append(cells)
    agreed = []
    for alike in by_column.values():
        rows = np.concatenate([cells.rows for cells in alike])
        values = np.concatenate([cells.values for cells in alike])
        found, first, votes = np.unique(rows, return_index=True, return_counts=True)
        if len(kept := first[2 * votes > chances[found]]):
            agreed.append(replace(alike[0], rows=rows[kept], values=values[kept]))
    return agreed


def without_set_aside(Y: Floats, ids: Ints, outliers: Iterable[Outliers]) -> Floats:
    """Return the targets without those that were set aside, or whose row has such an input.

    `ids` holds each row's position in the user's table.
    """
    Y = Y.copy()
    for cells in outliers:
        if not cells.is_set_aside:
            continue
        is_in_row = np.isin(ids, cells.rows)
        if cells.target is None:
            Y[is_in_row & (ids >= 0)] = np.nan
        else:
            Y[is_in_row & np.isin(Y[:, cells.target], cells.values), cells.target] = np.nan
    return Y
