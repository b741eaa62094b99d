"""A text file or a sheet as rows of cells, before anything is known of their types."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import polars as pl

from mtreg.base.errors import InputError
from mtreg.numerics.arrays import Ints

HEAD_ROWS, HEAD_CELLS = 1_000, 50_000  # how much of a table is searched for its header
FEWEST_HEAD_ROWS = 12

# Not "#12", "#N/A" or "#DIV/0!", which are cells.
_COMMENT = re.compile(r"#(?!\d|N/A$|[A-Z/0]+[!?]$)|%|//|```")
_RULE = re.compile(r"[-=+:]*[-=]{3}[-=+:]*")


class Row(NamedTuple):
    line: int
    cells: list[str]  # without padding; "" if empty
    n_breaks: int = 0  # line breaks within its cells
    is_quoted: bool = False  # its first cell

    @property
    def end(self) -> int:
        return self.line + self.n_breaks

    @property
    def is_comment(self) -> bool:
        return bool(self.cells) and is_comment(self.cells[0])

    @property
    def is_rule(self) -> bool:
        """A line drawn across the table, as databases print one."""
        return len(self.cells) == 1 and bool(_RULE.fullmatch(self.cells[0]))


@dataclass(frozen=True)
class Layout:
    """Where the table is."""

    names: list[str]  # as written: some may be empty or repeated
    header_line: int  # the same as `first_line` if there is no header
    first_line: int  # of the data
    warning: str | None = None


@dataclass(frozen=True)
class Block:
    """Consecutive rows. Columns are named by position; text has no padding, and gaps are null."""

    cells: pl.DataFrame
    lines: Ints
    short_row: Row | None = None  # the first: a fault, unless it is a note below the table

    def where(self, is_kept: pl.Series) -> "Block":
        return replace(self, cells=self.cells.filter(is_kept), lines=self.lines[is_kept.to_numpy()])


class Plain(NamedTuple):
    """A column that is expected to hold plainly written values of one type."""

    dtype: pl.DataType
    gap: str | None = None  # how it spells a missing value, if not by an empty cell
    decimal: str = "."


class Grid(Protocol):
    head: list[Row]  # the first rows that are not empty

    @property
    def separator(self) -> str | None:
        """None for a sheet."""

    def blocks(self, layout: Layout, plain: Mapping[int, Plain]) -> Iterator[Block]:
        """The data rows as text. A `plain` column may come in its type, where all its cells fit."""
        ...


def is_comment(text: str) -> bool:
    return bool(_COMMENT.match(text))


def is_optional(last_name: str) -> bool:
    """Loggers name a last column of comments, and leave out its cell where there is none."""
    return last_name.lower().removesuffix("s") in ("comment", "note", "remark")


def usual_length(rows: list[list[str]]) -> int:
    """The length of the rows that hold the most cells between them."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda length: length * counts[length], default=0)


def no_rows_error() -> InputError:
    return InputError("The table has no rows of data. Check that the file is the right one.")


def wrong_length_error(row: Row, width: int) -> InputError:
    length = len(row.cells)
    return InputError(
        f"Line {row.line} has {length:,} {'cell' if length == 1 else 'cells'}, but the table has "
        f"{width:,} columns. Correct that line, or give the right --sep or --header-row."
    )


def text_frame(rows: Sequence[Sequence[str | None]], width: int) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=text_schema(width), orient="row")


def text_schema(width: int) -> dict[str, pl.DataType]:
    return {str(position): pl.String() for position in range(width)}


def stack(columns: Sequence[pl.Series]) -> pl.Series:
    """Columns end to end, so that the work on them does not grow with their number."""
    return pl.concat(columns, rechunk=True)


def unstack(stacked: pl.Series, like: Sequence[pl.Series]) -> list[pl.Series]:
    height = len(like[0])
    return [stacked.slice(i * height, height).alias(column.name) for i, column in enumerate(like)]


def text_names(cells: pl.DataFrame) -> list[str]:
    return cells.select(pl.col(pl.String)).columns


def without_padding(cells: pl.DataFrame) -> pl.DataFrame:
    texts = text_names(cells)
    if not texts:
        return cells
    stripped = pl.col(texts).str.strip_chars()
    return cells.with_columns(pl.when(stripped != "").then(stripped).name.keep())


def filled_rows(cells: pl.DataFrame) -> pl.Series:
    return cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()


def has_empty_rows(cells: pl.DataFrame) -> bool:
    return all(column.has_nulls() for column in cells) and not filled_rows(cells).all()
