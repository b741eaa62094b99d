"""A table of rows to choose from."""

from collections.abc import Sized
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from mtreg.base.errors import InputError
from mtreg.base.limits import MAX_CANDIDATES, check_search
from mtreg.design.inputs import Input
from mtreg.design.objectives import Goal, InputObjective
from mtreg.design.search import row_keys
from mtreg.design.space import Space
from mtreg.io import frames
from mtreg.io.values import as_numbers
from mtreg.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Candidates:
    table: Any  # as the user gave it
    rows: Ints  # the positions of the rows that `vary` and `where` allow
    cells: Floats  # one row for each of `rows`

    @classmethod
    def allowed(cls, table: Any, cells: Floats, space: Space, goal: Goal) -> Self:
        """Keep the rows of a table that `vary` and `where` allow, given the cells of all."""
        # Steps that the user did not state, such as whole numbers, do not filter the candidates.
        inputs = [
            replace(one, step=one.step if one.is_step_stated else 0.0) for one in space.inputs
        ]
        allowed = Space(inputs).allows(cells)
        fails = {
            f"fail vary for {space.names[column]!r}": ~allowed[:, column]
            for column in np.flatnonzero(space.is_stated)
        }
        for rule in space.rules:
            cause = f"fail {rule.text!r}"
            fails[cause] = fails.get(cause, False) | rule.is_broken(cells)
        for objective in goal.objectives:
            if isinstance(objective, InputObjective):
                is_unknown = ~np.isfinite(objective.formula.values(cells))
                fails[f"lack a value that {objective.name!r} needs"] = is_unknown

        rows = np.flatnonzero(~np.any([np.zeros(len(cells)), *fails.values()], axis=0))
        if not len(rows):
            cause = max(fails, key=lambda cause: fails[cause].sum())
            raise InputError(
                f"None of the {len(cells):,} candidates meets every condition: "
                f"{fails[cause].sum():,} {cause}."
            )
        return cls(table, rows, cells[rows])

    def columns_of(self, chosen: Floats) -> list[pl.Series]:
        """Return the table's own columns at the chosen rows, as they were given."""
        table = frames.take_rows(self.table, self.rows[first_matches(chosen, self.cells)])
        if isinstance(table, pl.DataFrame):
            return table.get_columns()
        columns = []
        for position, name in enumerate(frames.column_names(table) or []):
            cells = frames.column_values(table, position).tolist()
            columns.append(pl.Series(name, [c if c == c else None for c in cells], strict=False))
        return columns


def as_candidate_table(candidates: Any) -> Any:
    if is_empty(candidates):
        raise InputError("The table of candidates has no rows.")
    table = frames.as_table(candidates)
    check_search(table.shape[0], MAX_CANDIDATES, "candidates")
    return table


def read_figures(table: Any, names: list[str]) -> tuple[list[Input], Floats]:
    """Read some columns of numbers that are known for each candidate, such as its cost."""
    all_names = frames.column_names(table) or []
    values = np.empty((table.shape[0], len(names)))
    inputs = []
    for place, name in enumerate(names):
        values[:, place] = as_numbers(frames.column_values(table, all_names.index(name)), name)
        low, high = (float(f.reduce(values[:, place])) for f in (np.fmin, np.fmax))
        inputs.append(Input(name, low=low, high=high))
    return inputs, values


def with_figures(cells: Floats, listed: Floats) -> Floats:
    """Add to some rows the further columns that `listed` has for them, or NaN if it lacks a row."""
    n_own = cells.shape[1]
    if listed.shape[1] == n_own:
        return cells
    places = first_matches(cells, listed[:, :n_own])
    return np.hstack([cells, np.where(places[:, None] >= 0, listed[places, n_own:], np.nan)])


def first_matches(cells: Floats, listed: Floats) -> Ints:
    """Return for each row the position of its first occurrence in `listed`, or −1."""
    keys, first = np.unique(row_keys(listed), return_index=True)
    wanted = row_keys(cells)
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[places] == wanted, first[places], -1)


def is_empty(table: Any) -> bool:
    return isinstance(table, Sized) and not len(table)
