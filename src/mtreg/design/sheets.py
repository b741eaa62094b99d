"""The tables of a campaign, given as files or as frames, and the inputs that they define."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, suggestion
from mtreg.data.schema import counts_rows
from mtreg.design.candidates import is_empty
from mtreg.design.inputs import Input, spans_decades
from mtreg.features.encoders import DAY
from mtreg.io import frames, values
from mtreg.io.files.grid import NoRowsError
from mtreg.io.loaded import LoadedTable, ReadOptions
from mtreg.io.names import match_column
from mtreg.io.reading import load_table
from mtreg.numerics.arrays import Floats

_CONVERTERS = {"number": values.as_numbers, "flag": values.as_flags, "date": values.as_seconds}


@dataclass(frozen=True)
class Sheet:
    """A table with named columns."""

    table: Any
    names: list[str]
    file: LoadedTable | None = None  # if it was read from one
    path: Any = None
    options: ReadOptions | None = None
    as_text: tuple[str, ...] = ()

    @classmethod
    def read(cls, source: Any, options: ReadOptions, as_text: Sequence[str] = ()) -> Self | None:
        """Read a file or take a frame. Return None if it has no rows."""
        if isinstance(source, str | os.PathLike):
            try:
                file = load_table(source, options, as_text=as_text)
            except NoRowsError:
                return None
            return cls(file.frame, file.frame.columns, file, source, options, tuple(as_text))
        if source is None or is_empty(source):
            return None
        table = frames.as_table(source)
        names = frames.column_names(table)
        if names is None:
            raise InputError("The table needs names for its columns. Give a frame or a file.")
        return cls(table, frames.check_distinct(names))

    @property
    def n_rows(self) -> int:
        return self.table.shape[0]

    @property
    def label(self) -> str | None:
        return None if self.path is None else repr(Path(self.path).name)

    def without(self, codes: list[str]) -> Self:
        """Return the sheet read again with more missing-value codes, so that its numbers parse."""
        if self.options is None or not codes:
            return self
        options = replace(self.options, na=[*self.options.missing_codes, *codes])
        file = load_table(self.path, options, as_text=self.as_text)
        return replace(self, table=file.frame, file=file)

    def has(self, name: str) -> bool:
        return match_column(name, self.names) is not None

    def find(self, name: str) -> str:
        """Return the table's own spelling of a column's name."""
        found = match_column(name, self.names)
        if found is None:
            raise InputError(f"There is no column {name!r}. {suggestion(name, self.names)}")
        return found

    def as_written(self, name: str) -> np.ndarray:
        return frames.column_values(self.table, self.names.index(self.find(name)))

    def column(self, name: str) -> np.ndarray:
        """Return a column's cells, or raise an error if the file leaves their meaning ambiguous."""
        if self.file is not None:
            self.file.check([self.find(name)])
        return self.as_written(name)

    def numbers(self) -> Floats:
        """Return the whole table as numbers, with NaN for each column that holds anything else."""
        if self.file is not None:
            self.file.check(name for name in self.names[1:] if name in self.file.ambiguous)
        numbers = np.full(self.table.shape, np.nan)
        for position in range(len(self.names)):
            if (column := frames.column_values(self.table, position)).dtype.kind in "fiub":
                numbers[:, position] = column
        return numbers

    def place(self, row: int) -> str:
        """Return how a message names a row."""
        return f"row {row + 1}" if self.file is None else f"line {self.file.lines[row]}"

    def cells(self, inputs: Sequence[Input]) -> tuple[list[Input], Floats]:
        """Return the cells of some inputs, and those inputs with any further levels added."""
        inputs, cells = list(inputs), np.empty((self.n_rows, len(inputs)))
        for place, one in enumerate(inputs):
            if one.kind == "category":
                inputs[place], cells[:, place] = _level_codes(one, self.as_written(one.name))
            else:
                cells[:, place] = _CONVERTERS[one.kind](self.column(one.name), one.name)
        frames.refuse_infinite(cells, [one.name for one in inputs])
        return inputs, cells

    def as_input(self, name: str, *, is_category: bool = False) -> Input:
        """Return the input whose values are those of one column."""
        column = self.as_written(name) if is_category else self.column(name)
        if column.dtype.kind in "fiu" and not is_category:
            one = Input(name)
        else:
            distinct = values.distinct_cells(column, name).distinct
            one = _input_of_kind(name, distinct, is_category=is_category)
        cells = self.cells([one])[1][:, 0]
        if np.isnan(cells).all():
            raise InputError(f"Column {name!r} is empty. Delete it, or name it in a goal.")
        if one.kind == "category":
            return one.among(cells[~np.isnan(cells)])
        is_log = one.kind == "number" and spans_decades(cells)
        return replace(
            one, low=float(np.nanmin(cells)), high=float(np.nanmax(cells)), is_log=is_log
        )

    def is_identifier(self, name: str) -> bool:
        """Tell whether a column only labels the rows: it never repeats, and is words or a count."""
        column = self.as_written(name)
        cells = values.distinct_cells(column, name).distinct
        if len(self.names) == 1 or len(cells) < max(self.n_rows, 3):
            return False
        return column.dtype.kind == "O" or counts_rows(column, name)


def stated_input(name: str, wanted: Any, *, is_category: bool = False) -> Input:
    """Return the input that one entry of `vary` states, where there is no model to define it."""
    if isinstance(wanted, dict):
        examples = [wanted[end] for end in ("low", "high") if wanted.get(end) is not None]
    elif isinstance(wanted, str) or not isinstance(wanted, Iterable):
        examples = [wanted]
    else:
        examples = [value for value in wanted if value is not None]
    one = _input_of_kind(name, examples, is_category=is_category)
    if isinstance(wanted, dict) and one.kind in ("category", "flag") and not is_category:
        one = Input(name)  # so that the message is about the range
    if one.kind == "category" and isinstance(wanted, str) and re.fullmatch(r"[-+.\d :,]+", wanted):
        raise InputError(
            f"vary gives {name!r} the text {wanted!r}. Write a range as {{low = 0, high = 10}}, "
            "and choices as a list."
        )
    return one.stated_as(wanted)


def _input_of_kind(name: str, examples: list[Any], *, is_category: bool) -> Input:
    if any(isinstance(value, dict | list | tuple) or values.is_empty(value) for value in examples):
        raise InputError(f"vary gives {name!r} {examples!r}. Each choice is a number or a word.")
    if not is_category:
        if examples and all(isinstance(value, bool | np.bool_) for value in examples):
            return Input(name, "flag", step=1.0)
        if not any(isinstance(v, str) or values.number_of(v) is None for v in examples):
            return Input(name)
        if None not in (seconds := [values.seconds_of(value) for value in examples]):
            are_days = not any(moment % DAY for moment in filter(None, seconds))
            return Input(name, "date", step=DAY if are_days else 0.0)
    return Input(name, "category", levels=tuple(dict.fromkeys(map(values.level_of, examples))))


def _level_codes(one: Input, column: np.ndarray) -> tuple[Input, Floats]:
    cells, codes = values.distinct_cells(column, one.name), []
    known = {level: code for code, level in enumerate(one.levels)}
    for cell in cells.distinct:
        code = known.get(values.level_of(cell))
        if code is None:
            code = one.find_level(cell)
        if code is None:
            code = len(one.levels)
            one = replace(one, levels=(*one.levels, values.level_of(cell)))
        codes.append(float(code))
    return one, cells.spread(codes, np.nan)


def as_column(one: Input, cells: Floats) -> pl.Series:
    """Return an input's cells as a user would write them."""
    numbers = pl.Series(one.name, cells, dtype=pl.Float64).fill_nan(None)
    if one.kind == "category":
        return pl.Series(one.name, one.levels, dtype=pl.String).gather(numbers.cast(pl.Int64))
    if one.kind == "flag":
        return numbers.cast(pl.Boolean)
    possible = np.array([one.low, one.step or 0.5]) if one.choices is None else one.choices
    if one.kind == "date":
        moments = (numbers * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return moments if (possible % DAY).any() else moments.cast(pl.Date)
    is_whole = not (possible % 1).any() and max(-one.low, one.high) < 2**53
    return numbers.cast(pl.Int64) if is_whole and not (cells % 1 > 0).any() else numbers
