"""A table of rows to choose from."""

from collections.abc import Sized
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl

from mtreg.base.errors import InputError
from mtreg.base.limits import MAX_CANDIDATES, check_search
from mtreg.design.goal import Goal
from mtreg.design.ranges import CATEGORY_KINDS
from mtreg.design.space import Space
from mtreg.features.encoders import NEW
from mtreg.io import frames
from mtreg.io.names import match_column
from mtreg.model.fitted import FittedModel
from mtreg.model.review import review
from mtreg.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Candidates:
    table: Any  # as the user gave it
    rows: Ints  # those that `vary` and `where` allow
    cells: Floats  # of those rows

    @classmethod
    def read(
        cls, model: FittedModel, candidates: Any, goal: Goal, space: Space, is_stated: Bools
    ) -> Self:
        if is_empty(candidates):
            raise InputError("The table of candidates has no rows.")
        table = frames.as_table(candidates)
        check_search(table.shape[0], MAX_CANDIDATES, "candidates")
        cells = read_rows(model, table)
        # The training rows' ranges and whole numbers do not bind rows that the user lists.
        allowed = replace(space, is_whole=np.zeros_like(is_stated)).allows(cells)
        fails = {
            f"fail vary for {model.encoding.columns[column]!r}": ~allowed[:, column]
            for column in np.flatnonzero(is_stated)
        }
        for constraint, is_broken in zip(space.constraints, space.broken(cells).T, strict=True):
            cause = f"fail {constraint.text!r}"
            fails[cause] = fails.get(cause, False) | is_broken
        for name, _, of in goal.objectives:
            if not isinstance(of, int):
                fails[f"lack a value that {name!r} needs"] = np.isnan(of.values(cells))

        rows = np.flatnonzero(~np.any([np.zeros(len(cells)), *fails.values()], axis=0))
        if not len(rows):
            cause = max(fails, key=lambda cause: fails[cause].sum())
            raise InputError(
                f"None of the {len(cells):,} candidates meets every condition: "
                f"{fails[cause].sum():,} {cause}."
            )
        return cls(table, rows, cells[rows])

    def with_own_columns(
        self, model: FittedModel, result: pl.DataFrame, chosen: Floats
    ) -> pl.DataFrame:
        """Add what only the table knows of the chosen rows: other columns, and new categories."""
        names = frames.column_names(self.table) if model.encoding.schema.is_named else None
        if names is None:
            return result
        are_same = (np.isclose(self.cells, row, 0, 0, equal_nan=True) for row in chosen)
        rows = self.rows[[is_same.all(axis=1).argmax() for is_same in are_same]]
        table = frames.take_rows(self.table, rows)
        matches = {match_column(name, names): name for name in result.columns}
        has_new = (chosen == NEW).any(axis=0) & np.isin(model.encoding.kinds, CATEGORY_KINDS)
        for position, name in enumerate(names):
            if name not in matches or matches[name] in compress(result.columns, has_new):
                cells = frames.column_values(table, position).tolist()
                values = [cell if cell == cell else None for cell in cells]
                column = pl.Series(matches.get(name, name), values, strict=False)
                result = result.with_columns(column)
        return result


def read_rows(model: FittedModel, table: Any) -> Floats:
    """The cells of a user's table, with a warning of new categories and of gaps that matter."""
    rows = model.rows(table)
    # Unusual rows are the search's to avoid.
    replace(review(model, rows, with_spread=True), n_unusual_rows=0, n_far_rows=0).report()
    return rows.cells


def is_empty(table: Any) -> bool:
    return isinstance(table, Sized) and not len(table)
