"""Workbooks: choosing the sheet, and its cells as text that loses nothing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from mtreg.base import limits
from mtreg.base.errors import InputError, quoted, suggestion
from mtreg.io.files import grid
from mtreg.io.files.cells import Form
from mtreg.io.files.decoding import ZIP, Source, open_archive
from mtreg.io.files.grid import Block, Layout, Plain, Row
from mtreg.io.files.layout import Head
from mtreg.io.files.numbers import POINT_OR_THOUSANDS
from mtreg.io.files.workbook_xml import Merge, inspect_archive, merged_rows
from mtreg.io.loaded import ReadOptions
from mtreg.io.names import match_column
from mtreg.numerics.arrays import Ints

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_BLOCK_CELLS = 1_000_000


def is_workbook(source: Source) -> bool:
    if not source.start.startswith(ZIP):
        return source.start.startswith(_OLD_EXCEL)
    with source.open() as file, open_archive(file) as archive:
        return any(name.startswith(("xl/", "content.xml")) for name in archive.namelist())


def open_sheet(source: Source, options: ReadOptions) -> "SheetGrid":
    import fastexcel

    if source.start.startswith(ZIP):
        inspect_archive(source)
    try:
        with source.open() as file:  # as bytes, so that the extension does not matter
            workbook = fastexcel.read_excel(file.read())
        name = _named_sheet(workbook, options.sheet) if options.sheet else _table_sheet(workbook)
        merges = merged_rows(source, name) if source.start.startswith(ZIP) else []
        return SheetGrid(_sheet_cells(workbook, name), options.header_row, merges)
    except (fastexcel.FastExcelError, ParseError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:100]
        raise InputError(
            f"The workbook is damaged, or needs a password ({cause!r}). Open it and save it again."
        ) from None


class SheetGrid:
    separator: str | None = None

    def __init__(
        self, cells: pl.DataFrame, header_row: int | None = None, merges: Sequence[Merge] = ()
    ) -> None:
        self.cells, self.merges = cells, merges
        filled = cells.with_row_index("line", 1).slice((header_row or 1) - 1)
        filled = filled.filter(pl.any_horizontal(False, pl.exclude("line").is_not_null()))
        n_rows = max(grid.HEAD_CELLS // max(cells.width, 1), grid.FEWEST_HEAD_ROWS)
        self.head = [
            Row(line, [cell or "" for cell in row])
            for line, *row in filled.head(min(n_rows, grid.HEAD_ROWS)).iter_rows()
        ]

    def blocks(self, layout: Layout, plain: Mapping[int, Plain]) -> Iterator[Block]:
        height = max(_BLOCK_CELLS // self.cells.width, 1)
        merges = [merge for merge in self.merges if merge.first >= layout.first_line]
        filled = _filled_down(self.cells, merges)
        for start in range(layout.first_line - 1, filled.height, height):
            cells = filled.slice(start, height)
            yield Block(cells, start + 1 + np.arange(cells.height))


def _filled_down(cells: pl.DataFrame, merges: list[Merge]) -> pl.DataFrame:
    """A cell that is merged down several rows is stored in the first, but belongs to each."""
    sources: dict[str, Ints] = defaultdict(lambda: np.arange(cells.height))
    for column, first, last in merges:
        if column <= cells.width:
            sources[str(column - 1)][first - 1 : last] = first - 1
    return cells.with_columns(cells[name].gather(rows) for name, rows in sources.items())


def _named_sheet(workbook: Any, wanted: str) -> str:
    names = workbook.sheet_names
    if (name := match_column(wanted, names)) is not None:
        return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"There is no sheet {wanted!r}. {suggestion(wanted, names)}")


def _table_sheet(workbook: Any) -> str:
    """The one sheet that is most like a table, as against notes, charts and empty sheets."""
    if len(workbook.sheet_names) == 1:
        return workbook.sheet_names[0]
    merits = {name: _likeness_to_table(workbook, name) for name in workbook.sheet_names}
    best = [name for name, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1 and any(merits[best[0]]):
        raise InputError(f"Several sheets hold a table: {quoted(best, most=30)}. Give --sheet.")
    if not best:
        raise InputError("The workbook has no sheets. Check that the file is the right one.")
    return best[0]


def _likeness_to_table(workbook: Any, name: str) -> tuple[bool, bool, bool]:
    sheet = _load(workbook, name, "string", grid.HEAD_ROWS)
    rows = SheetGrid(_numbered(sheet))
    if not rows.head:
        return False, False, False
    head = Head(rows)
    # A table has a column of numbers, whereas a list of settings mixes them with dates and words.
    data = head.forms[len(head.rows) // 4 + 1 :]
    n_numbers = (data & Form.NUMBER > 0).sum(0)
    has_numbers = (
        (n_numbers >= np.clip(len(data), 1, 2)) & (n_numbers >= 0.75 * (data > 0).sum(0))
    ).any()
    is_table = head.usual_fill > 1 and bool(has_numbers)
    return is_table, sheet.visible == "visible", True


def _load(workbook: Any, name: str, dtype: str, n_rows: int | None = None) -> Any:
    return workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype, n_rows=n_rows)


def _numbered(sheet: Any) -> pl.DataFrame:
    cells = pl.DataFrame(sheet) if sheet.width else pl.DataFrame()
    cells.columns = [str(position) for position in range(cells.width)]
    return grid.without_padding(cells)


def _sheet_cells(workbook: Any, name: str) -> pl.DataFrame:
    sheet = _load(workbook, name, "string")
    limits.check_column_count(sheet.width)
    limits.check_expanded_cells(sheet.height, sheet.width)
    columns = _numbered(sheet).get_columns()
    del sheet
    if not columns:
        return pl.DataFrame()

    def stacked_as(dtype: str) -> pl.Series:
        return grid.stack(_numbered(_load(workbook, name, dtype)).get_columns())

    # As text, a stored number is rounded to nine decimals.
    text, values = grid.stack(columns), stacked_as("float")
    is_rounded = (text.cast(pl.Float64, strict=False) != values).fill_null(False)
    text = values.cast(pl.String).zip_with(is_rounded, text)
    # A stored 1.234 has no thousands, and 1.2340 says so. Only stored numbers convert to dates.
    is_unsure = text.str.contains(POINT_OR_THOUSANDS).fill_null(False)
    if is_unsure.any():
        text = (text + "0").zip_with(is_unsure & stacked_as("datetime").is_not_null(), text)
    return pl.DataFrame(grid.unstack(_without_made_up_parts(text), columns))


def _without_made_up_parts(text: pl.Series) -> pl.Series:
    """A time comes with a day at the start of 1900, and a day comes with midnight."""
    text = text.str.replace(r"^1899-12-31 ([0-9:.]+)$", "$1")
    long_time = r"^1900-01-([0-9]{2}) ([0-9]{2})(:[0-9:.]+)$"
    if text.str.contains(long_time).any():
        days, hours, rest = text.str.extract_groups(long_time).struct.unnest()
        spans = (days.cast(pl.Int64) * 24 + hours.cast(pl.Int64)).cast(pl.String) + rest
        text = spans.zip_with(spans.is_not_null(), text)
    return text.str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$", "$1")
