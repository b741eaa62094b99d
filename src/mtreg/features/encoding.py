"""From a table as it comes to a matrix of finite numbers, in two steps.

*Cells* are the table's own columns as numbers: a flag as 0 or 1, a date in seconds since 1970, a
category as its level's code, and NaN where empty. *Inputs* are what a regressor takes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from mtreg.base.errors import InputError
from mtreg.base.storable import require, storable
from mtreg.data.labels import InputLabel
from mtreg.data.schema import USED_KINDS, Schema
from mtreg.features.encoders import CategoryEncoder, DateEncoder
from mtreg.io import frames
from mtreg.io.values import GAP, as_flags, as_numbers, as_seconds, number_of
from mtreg.numerics.arrays import Bools, Floats, Ints, row_blocks

DIRECT_KINDS = ("number", "flag")  # one input each
_CONVERTERS = {"number": as_numbers, "flag": as_flags, "date": as_seconds}
_BLOCK_CELLS = 2**20


@storable("table-encoding")
@dataclass(frozen=True)
class Encoding:
    """The inputs are the numbers and flags in the table's order, then the dates and categories."""

    schema: Schema
    fill: Floats  # the training mean of each number and flag
    encoders: list[DateEncoder | CategoryEncoder]
    missing: list[str] = field(default_factory=list)  # codes for an empty cell, such as "-200"
    allows_gaps: bool = True

    def __post_init__(self) -> None:
        require(self.fill.shape == (len(self._direct),), "the means of the inputs")
        require(np.isfinite(self.fill).all(), "the means of the inputs")
        are_dates = [kind == "date" for kind in self.kinds if kind not in DIRECT_KINDS]
        require(are_dates == [isinstance(e, DateEncoder) for e in self.encoders], "the encoders")

    @cached_property
    def columns(self) -> list[str]:
        """The columns that a prediction needs, in training order."""
        return self.schema.used_names

    @cached_property
    def kinds(self) -> list[str]:
        return [kind for kind in self.schema.kinds if kind in USED_KINDS]

    @cached_property
    def labels(self) -> list[InputLabel]:
        """What each input means."""
        return [label for _, label in self._sources_and_labels()]

    @cached_property
    def sources(self) -> Ints:
        """For each input, the place of its column."""
        return np.array([place for place, _ in self._sources_and_labels()], dtype=np.intp)

    @cached_property
    def is_quantity(self) -> Bools:
        """Which inputs can lie far out: the numbers, and the days since a date."""
        is_first = np.diff(self.sources, prepend=-1) != 0
        return is_first & np.isin(self.kinds, ["number", "date"])[self.sources]

    def levels(self, name: str) -> list[str]:
        """A category's levels, by code."""
        return self._categories[name].levels

    def read(self, X: Any) -> Floats:
        """The cells of any table that has the training columns."""
        return EncodedRows(self, table=frames.as_table(X)).cells

    def expand(self, cells: Floats) -> Floats:
        """The inputs. Plain numbers without gaps are not copied."""
        direct = cells[:, self._direct] if self.encoders else cells
        if (is_gap := np.isnan(direct)).any():
            direct = np.where(is_gap, self.fill, direct)
        if not self.encoders:
            return direct
        inputs = np.empty((len(cells), len(self.labels)))
        inputs[:, : len(self.fill)] = direct
        for place, encoder in self._encoder_at.items():
            column = cells[:, place]
            values: Any = column if isinstance(encoder, DateEncoder) else as_codes(column)
            inputs[:, self.sources == place] = encoder.transform(values)
        return inputs

    def transform(self, X: Any) -> Floats:
        return self.expand(self.read(X))

    def table(self, cells: Floats) -> pl.DataFrame:
        """The cells as the values that a user would write."""
        columns = zip(self.columns, self.kinds, cells.T, strict=True)
        return pl.DataFrame({name: self._values(name, kind, c) for name, kind, c in columns})

    def _values(self, name: str, kind: str, cells: Floats) -> pl.Series:
        numbers = pl.Series(cells, dtype=pl.Float64).fill_nan(None)
        if kind in DIRECT_KINDS:
            return numbers.cast(pl.Boolean) if kind == "flag" else numbers
        if kind == "date":
            moments = (numbers * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
            if name in (self.schema.zoned or []):
                return moments.dt.replace_time_zone("UTC")
            return moments if (numbers % 86_400 != 0).any() else moments.cast(pl.Date)
        levels = pl.Series([level or None for level in self.levels(name)], dtype=pl.String)
        if kind == "category":
            return levels.append(pl.Series(["(new)", None]))[as_codes(cells)]
        is_whole = levels.cast(pl.Int64, strict=False).null_count() == levels.null_count()
        codes = levels.cast(pl.Int64 if is_whole else pl.Float64, strict=False)
        if codes.null_count() > levels.null_count():
            codes = levels  # such as dates that were declared categories
        return codes.extend_constant(None, 2)[as_codes(cells)]

    def _sources_and_labels(self) -> list[tuple[int, InputLabel]]:
        pairs = [
            (at, InputLabel(self.columns[at], "true" if self.kinds[at] == "flag" else None))
            for at in self._direct
        ]
        for place, encoder in self._encoder_at.items():
            pairs += [(place, label) for label in encoder.labels(self.columns[place])]
        return pairs

    @cached_property
    def _direct(self) -> list[int]:
        return [place for place, kind in enumerate(self.kinds) if kind in DIRECT_KINDS]

    @cached_property
    def _encoder_at(self) -> dict[int, DateEncoder | CategoryEncoder]:
        places = [place for place, kind in enumerate(self.kinds) if kind not in DIRECT_KINDS]
        return dict(zip(places, self.encoders, strict=True))

    @cached_property
    def _categories(self) -> dict[str, CategoryEncoder]:
        encoders = self._encoder_at.items()
        return {self.columns[at]: e for at, e in encoders if isinstance(e, CategoryEncoder)}


class EncodedRows:
    """Rows to predict, from a table or from cells. Each other form is made when first needed."""

    def __init__(self, encoding: Encoding, *, table: Any = None, cells: Any = None) -> None:
        self.encoding, self._table, self._cells = encoding, table, cells
        self.new_levels: dict[str, list[str]] = {}  # by column, once the cells are read

    def __len__(self) -> int:
        return len(self._table if self._cells is None else self._cells)

    @property
    def cells(self) -> Floats:
        if self._cells is None:
            encoding = self.encoding
            cells = read_cells(self._table, encoding.schema, self._codes, encoding.missing)
            if not encoding.allows_gaps and np.isnan(cells).any():
                raise InputError(
                    f"Column {encoding.columns[np.isnan(cells).any(axis=0).argmax()]!r} has an "
                    "empty cell (NaN), and this model takes no gaps. Fill it in, or fit a model "
                    "from mtreg.make_model."
                )
            self._cells = cells
        return self._cells

    @cached_property
    def inputs(self) -> Floats:
        return self.encoding.expand(self.cells)

    @property
    def table(self) -> Any:
        """With every column of the training table, and no code for an empty cell."""
        if self._table is not None and not self.encoding.missing:
            return self._table
        used = self.encoding.table(self.cells).to_dict()
        empty = pl.repeat(None, len(self), eager=True)
        return pl.DataFrame({name: used.get(name, empty) for name in self.encoding.schema.names})

    def check_zones(self) -> None:
        if self._table is not None:
            self.encoding.schema.check_zones(self._table)

    def under(self, encoding: Encoding) -> "EncodedRows":
        """The same rows for another encoding of the same columns, such as a fold's."""
        return self if encoding is self.encoding else EncodedRows(encoding, table=self.table)

    def take(self, rows: Ints | slice) -> "EncodedRows":
        table, cells = (frames.take_rows(form, rows) for form in (self._table, self._cells))
        return EncodedRows(self.encoding, table=table, cells=cells)

    def _codes(self, values: np.ndarray, name: str) -> Ints:
        codes, new_levels = self.encoding._categories[name].codes(values, name)
        if new_levels:
            self.new_levels[name] = new_levels
        return codes


def as_codes(cells: Floats) -> Ints:
    """The cells of a category as whole numbers."""
    return np.nan_to_num(cells, nan=GAP).astype(np.intp)


def read_cells(
    table: Any,
    schema: Schema,
    codes_of: Callable[[np.ndarray, str], Ints],
    missing: Sequence[str] = (),
) -> Floats:
    """The cells of the schema's used columns. An array of floats is not copied."""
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
            cells[:, at] = np.where(codes == GAP, np.nan, codes)
    frames.refuse_infinite(cells, schema.used_names)
    return cells


def without_codes(values: np.ndarray, codes: Sequence[str]) -> np.ndarray:
    """Empty cells in place of the codes for missing. "-200" also finds -200.0."""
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
    """Copy plain numbers in blocks, so that no second copy is ever whole. False if they are not."""
    for rows in row_blocks(len(cells), max(256, _BLOCK_CELLS // max(len(places), 1))):
        part = table if rows.stop - rows.start == len(cells) else frames.take_rows(table, rows)
        numbers = frames.plain_numbers(frames.take_columns(part, places)) if places else None
        if numbers is None:
            return False
        cells[rows, columns if len(columns) < cells.shape[1] else slice(None)] = numbers
    return True
