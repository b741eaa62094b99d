"""A table's input columns as numbers.

A flag is 0 or 1, a date is in seconds since 1970, a category is the code of its level, and an empty
cell is NaN. Searches and explanations move cells, so they speak of the user's own columns.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from mtreg.data.schema import USED_KINDS, Schema
from mtreg.io import frames
from mtreg.io.values import (
    MISSING,
    as_flags,
    as_numbers,
    as_seconds,
    distinct_cells,
    level_of,
    number_of,
)
from mtreg.numerics.arrays import Floats, Ints, row_blocks

EMPTY_LEVEL = ""  # an empty cell of a category is a level of its own in training

_CONVERTERS = {"number": as_numbers, "flag": as_flags, "date": as_seconds}
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Cells:
    """The typed input columns of a training table."""

    schema: Schema
    values: Floats  # (rows, the schema's used columns)
    levels: dict[str, list[str]]  # the levels of each category, in the order of their codes

    @classmethod
    def read(cls, table: Any, schema: Schema) -> Self:
        """Read the columns that the schema uses, and find the levels of its categories."""
        levels = {}

        def codes_of(values: np.ndarray, name: str) -> Ints:
            levels[name], codes = _levels_and_codes(values, name)
            return codes

        return cls(schema, read_cells(table, schema, codes_of), levels)

    def take(self, rows: Ints) -> Self:
        """Return some rows, without the levels and the columns that only other rows have."""
        values = self.values[rows]
        is_empty = np.isnan(np.fmax.reduce(values, axis=0))
        levels = {}
        for place, name in enumerate(self.schema.used_names):
            if name in self.levels:
                present, values[:, place] = np.unique(values[:, place], return_inverse=True)
                levels[name] = [self.levels[name][code] for code in as_codes(present)]
                is_empty[place] = levels[name] == [EMPTY_LEVEL]
        if not is_empty.any():
            return replace(self, values=values, levels=levels)

        emptied = {self.schema.used_names[place] for place in np.flatnonzero(is_empty)}
        columns = zip(self.schema.names, self.schema.kinds, strict=True)
        kinds = ["empty" if name in emptied else kind for name, kind in columns]
        levels = {name: each for name, each in levels.items() if name not in emptied}
        schema = replace(self.schema, kinds=kinds)
        return replace(self, schema=schema, values=values[:, ~is_empty], levels=levels)


def as_codes(cells: Floats) -> Ints:
    """Return the cells of a category as whole numbers."""
    return np.nan_to_num(cells, nan=MISSING).astype(np.intp)


def read_cells(
    table: Any,
    schema: Schema,
    codes_of: Callable[[np.ndarray, str], Ints],
    missing: Sequence[str] = (),
) -> Floats:
    """Return the cells of the schema's used columns. An array of floats is not copied."""
    places, positions = schema.locate(table), schema.positions(*USED_KINDS)
    is_float_array = type(table) is np.ndarray and table.dtype.char in "df"
    if is_float_array and not missing and set(schema.kinds) == {"number"}:
        frames.refuse_infinite(table, schema.names)
        return table

    cells = np.empty((table.shape[0], len(positions)))
    numeric = [at for at, position in enumerate(positions) if schema.kinds[position] == "number"]
    sources = [places[positions[at]] for at in numeric]
    is_plain = not missing and _copy_numbers(table, sources, cells, numeric)
    for at, position in enumerate(positions):
        name, kind = schema.names[position], schema.kinds[position]
        if is_plain and kind == "number":
            continue
        values = without_codes(frames.column_values(table, places[position]), missing)
        if kind in _CONVERTERS:
            cells[:, at] = _CONVERTERS[kind](values, name)
        else:
            codes = codes_of(values, name)
            cells[:, at] = np.where(codes == MISSING, np.nan, codes)
    frames.refuse_infinite(cells, schema.used_names)
    return cells


def without_codes(values: np.ndarray, codes: Sequence[str]) -> np.ndarray:
    """Return the values with each code for a missing value emptied. "-200" also finds -200.0."""
    if not codes or values.dtype.kind not in "fiuO":
        return values
    numbers = [number for number in map(number_of, codes) if number is not None]
    if values.dtype.kind == "O":
        spellings = {*codes, *numbers}
        is_code = [isinstance(cell, str | Real) and cell in spellings for cell in values]
        return np.where(is_code, np.array(None), values)
    precision = values.dtype if values.dtype.kind == "f" else np.float64
    return np.where(np.isin(values, np.array(numbers, dtype=precision)), np.nan, values)


def _copy_numbers(table: Any, places: list[int], cells: Floats, columns: list[int]) -> bool:
    """Copy plain numbers into `cells`, and return False if the columns are not plain numbers.

    The rows are copied in blocks, so that there is never a whole second copy.
    """
    for rows in row_blocks(len(cells), max(256, _BLOCK_CELLS // max(len(places), 1))):
        part = table if rows.stop - rows.start == len(cells) else frames.take_rows(table, rows)
        numbers = frames.plain_numbers(frames.take_columns(part, places)) if places else None
        if numbers is None:
            return False
        cells[rows, columns if len(columns) < cells.shape[1] else slice(None)] = numbers
    return True


def _levels_and_codes(values: np.ndarray, name: str) -> tuple[list[str], Ints]:
    """Return the sorted levels of a column, and each row's place among them."""
    cells = distinct_cells(values, name)
    names = [level_of(cell) for cell in cells.distinct]
    levels = sorted({*names, *([EMPTY_LEVEL] if (cells.codes == MISSING).any() else [])})
    code_of = {level: code for code, level in enumerate(levels)}
    return levels, cells.spread([code_of[name] for name in names], 0)
