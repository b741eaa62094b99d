"""A text file or a sheet as rows of cells, before anything is known of their types."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl

from mtreg.base.errors import InputError
from mtreg.base.limits import check_column_count
from mtreg.numerics.arrays import Ints

HEAD_ROWS, _HEAD_CELLS = 1_000, 50_000  # how much of a table is searched for its header
_FEWEST_HEAD_ROWS = 12
_BLOCK_CELLS = 1_000_000

# Not "#12", "#N/A" or "#DIV/0!", which are cells.
_COMMENT = re.compile(r"#(?!\d|N/A$|[A-Z/0]+[!?]$)|%|//|```")
_RULE = re.compile(r"[-=+:]*[-=]{3}[-=+:]*")

_Key = TypeVar("_Key", bound=Hashable)


class Row(NamedTuple):
    line: int
    cells: list[str]  # without padding; "" if empty
    n_breaks: int = 0  # line breaks within its cells
    is_quoted: bool = False  # whether its first cell is quoted

    @property
    def end(self) -> int:
        return self.line + self.n_breaks

    @property
    def is_comment(self) -> bool:
        return bool(self.cells) and is_comment(self.cells[0])

    @property
    def is_rule(self) -> bool:
        """Whether the row is a line drawn across the table, as databases print one."""
        return len(self.cells) == 1 and bool(_RULE.fullmatch(self.cells[0]))


class TableLayout(NamedTuple):
    """The names of a table's columns, and the lines at which its header and its data start."""

    names: list[str]  # as written: some may be empty or repeated
    header_line: int  # the same as `first_line` if there is no header
    first_line: int  # the first line of data
    warning: str | None = None


class CellBlock(NamedTuple):
    """A run of rows. Columns are named by position, text is stripped, and empty cells are null."""

    cells: pl.DataFrame
    lines: Ints
    # The first row with too few cells. It is an error, unless it is a note below the table.
    short_row: Row | None = None

    def without(self, rows: pl.Series) -> "CellBlock":
        if not rows.any():
            return self
        return self._replace(cells=self.cells.filter(~rows), lines=self.lines[~rows.to_numpy()])


class Plain(NamedTuple):
    """A column that is expected to hold plainly written values of one type."""

    dtype: pl.DataType
    missing_code: str | None = None  # how it spells a missing value, if not by an empty cell
    decimal: str = "."


class Grid(Protocol):
    head: list[Row]  # the first rows that are not empty
    separator: str | None  # None for a sheet

    def blocks(self, layout: TableLayout, plain: Mapping[int, Plain]) -> Iterator[CellBlock]:
        """Yield the data rows as text. A `plain` column may come typed, if all its cells fit."""


def head_of(rows: Iterable[Row]) -> list[Row]:
    """Return the first rows that are not empty, as many as are searched for a header."""
    head: list[Row] = []
    n_cells = 0
    for row in rows:
        check_column_count(len(row.cells))
        if len(head) == HEAD_ROWS or (n_cells > _HEAD_CELLS and len(head) >= _FEWEST_HEAD_ROWS):
            break
        if any(row.cells) and not row.is_rule:
            head.append(row)
            n_cells += len(row.cells)
    return head


def is_comment(text: str) -> bool:
    return bool(_COMMENT.match(text))


def is_optional(last_name: str) -> bool:
    """Tell whether a last column is for comments, whose cell loggers leave out if it is empty."""
    return last_name.lower().removesuffix("s") in ("comment", "note", "remark")


def usual_length(rows: list[list[str]]) -> int:
    """Return the row length that accounts for the most cells."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda length: length * counts[length], default=0)


class NoRowsError(InputError):
    """The error for a table with at most a header, which a table of pending runs may well be."""


def no_rows_error() -> InputError:
    return NoRowsError("The table has no rows of data. Check that the file is the right one.")


def wrong_length_error(row: Row, width: int) -> InputError:
    length = len(row.cells)
    return InputError(
        f"Line {row.line} has {length:,} {'cell' if length == 1 else 'cells'}, but the table has "
        f"{width:,} columns. Correct that line, or give the right --sep or --header-row."
    )


def text_block(rows: Sequence[Row], width: int) -> CellBlock:
    cells = [[cell or None for cell in row.cells[:width]] for row in rows]
    lines = np.array([row.line for row in rows], dtype=np.intp)
    return CellBlock(pl.DataFrame(cells, schema=text_schema(width), orient="row"), lines)


def in_blocks(rows: Iterator[Row], width: int) -> Iterator[CellBlock]:
    while some := list(islice(rows, _BLOCK_CELLS // width)):
        yield text_block(some, width)


def text_schema(width: int) -> dict[str, pl.DataType]:
    return {str(position): pl.String() for position in range(width)}


def parse_alike(
    cells: pl.DataFrame, keys: Mapping[int, _Key], parse: Callable[[pl.Series, _Key], pl.Series]
) -> list[pl.Series]:
    """Return all columns, with those that have a key parsed.

    The columns that share a key are laid end to end and parsed in one call.
    """
    columns, alike = cells.get_columns(), defaultdict(list)
    for position, key in keys.items():
        alike[key].append(position)
    for key, positions in alike.items():
        values = parse(pl.concat([columns[i] for i in positions], rechunk=True), key)
        for number, position in enumerate(positions):
            columns[position] = values.slice(number * cells.height, cells.height)
    return columns


def without_padding(cells: pl.DataFrame) -> pl.DataFrame:
    stripped = pl.col(pl.String).str.strip_chars()
    return cells.with_columns(pl.when(stripped != "").then(stripped).name.keep())


def empty_rows(cells: pl.DataFrame) -> pl.Series:
    if not all(column.has_nulls() for column in cells):  # far quicker than a look at each row
        return pl.repeat(False, cells.height, eager=True)
    return cells.select(pl.all_horizontal(pl.all().is_null())).to_series()
