"""A table of rows to choose from."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted
from mtreg.base.limits import MAX_CANDIDATES, check_search
from mtreg.design.ranges import CATEGORY_KINDS
from mtreg.design.space import Space
from mtreg.io import frames
from mtreg.io.names import match_column
from mtreg.numerics.arrays import Bools, Floats, Ints
from mtreg.preprocessing.encoders import NEW
from mtreg.table_model.fitted import FittedModel


@dataclass(frozen=True)
class Candidates:
    table: Any  # as the user gave it
    rows: Ints  # those that `vary` and `where` allow
    cells: Floats  # of those rows

    @classmethod
    def read(cls, model: FittedModel, candidates: Any, space: Space, is_stated: Bools) -> Self:
        table = frames.as_table(candidates)
        check_search(table.shape[0], MAX_CANDIDATES, "candidates")
        cells = model.encoding.read(table)
        # The training rows' ranges and whole numbers do not hold for rows that the user lists.
        allowed = replace(space, is_whole=np.zeros_like(is_stated)).allows(cells)
        fails = np.hstack([~allowed[:, is_stated], space.broken(cells)])
        if fails.any(axis=1).all():
            conditions = [
                *(f"vary {name}" for name in np.array(model.encoding.columns)[is_stated]),
                *(constraint.text for constraint in space.constraints),
            ]
            worst = int(fails.sum(axis=0).argmax())
            raise InputError(
                f"None of the {len(cells):,} candidates meets every condition: "
                f"{fails[:, worst].sum():,} fail {quoted([conditions[worst]])}. Loosen it."
            )
        rows = np.flatnonzero(~fails.any(axis=1))
        return cls(table, rows, cells[rows])

    def with_own_columns(
        self, model: FittedModel, result: pl.DataFrame, chosen: Floats
    ) -> pl.DataFrame:
        """Add what only the table knows of the chosen rows: other columns, and new categories."""
        are_same = (np.isclose(self.cells, row, 0, 0, equal_nan=True) for row in chosen)
        table = frames.take_rows(
            self.table, self.rows[[same.all(axis=1).argmax() for same in are_same]]
        )
        names = frames.column_names(table) if model.encoding.schema.is_named else None
        if names is None:
            return result
        matches = {match_column(name, names): name for name in result.columns}
        has_new = (chosen == NEW).any(axis=0) & np.isin(model.encoding.kinds, CATEGORY_KINDS)
        for position, name in enumerate(names):
            if name not in matches or matches[name] in compress(result.columns, has_new):
                values = frames.column_values(table, position).tolist()
                result = result.with_columns(
                    pl.Series(matches.get(name, name), values, strict=False)
                )
        return result
