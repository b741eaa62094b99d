"""A text file or a sheet as rows of cells, before anything is known of their types."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import polars as pl

from mtreg.numerics.arrays import Ints

HEAD_ROWS, HEAD_CELLS = 1_000, 50_000  # how much of a table is searched for its header
FEWEST_HEAD_ROWS = 12

# Not "#12", "#N/A" or "#DIV/0!", which are cells.
_COMMENT = re.compile(r"#(?!\d|N/A$|[A-Z/0]+[!?]$)|%|//|```")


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
        return bool(self.cells and _COMMENT.match(self.cells[0]))


@dataclass(frozen=True)
class Layout:
    """Where the table is."""

    names: list[str]  # as written: some may be empty or repeated
    first_line: int  # of the data
    has_header: bool = True
    warning: str | None = None


@dataclass(frozen=True)
class Block:
    """Consecutive rows. Columns are named by position; text has no padding, and gaps are null."""

    cells: pl.DataFrame
    lines: Ints
    # The first line that has one cell only, which is a fault unless it is a note below the table.
    lone_cell_line: int | None = None


class Plain(NamedTuple):
    """A column that is expected to hold plainly written values of one type."""

    dtype: pl.DataType
    gap: str | None = None  # how it spells a missing value, if not by an empty cell


class Grid(Protocol):
    head: list[Row]  # the first rows that are not empty

    @property
    def separator(self) -> str | None:
        """None for a sheet."""

    def blocks(self, layout: Layout, plain: Mapping[int, Plain]) -> Iterator[Block]:
        """The data rows as text. A `plain` column may come in its type, where all its cells fit."""
        ...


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


def without_padding(cells: pl.DataFrame) -> pl.DataFrame:
    texts = [name for name, dtype in cells.schema.items() if dtype == pl.String]
    if not texts:
        return cells
    stripped = pl.col(texts).str.strip_chars()
    return cells.with_columns(pl.when(stripped != "").then(stripped).name.keep())


def filled_rows(cells: pl.DataFrame) -> pl.Series:
    return cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()


def has_empty_rows(cells: pl.DataFrame) -> bool:
    return all(column.has_nulls() for column in cells) and not filled_rows(cells).all()
