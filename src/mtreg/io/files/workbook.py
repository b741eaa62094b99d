"""Reading workbooks: choosing the sheet, and turning its cells into text without loss."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from itertools import islice
from typing import Any

import numpy as np
import python_calamine as calamine

from mtreg.base import limits
from mtreg.base.errors import InputError, quoted, suggestion
from mtreg.io.files import grid
from mtreg.io.files.grid import CellBlock, Plain, Row, TableLayout
from mtreg.io.files.layout import Head
from mtreg.io.files.request import Request
from mtreg.io.files.source import ZIP, Source
from mtreg.io.files.workbook_archive import Merge, checked_workbook, ods_merges
from mtreg.io.names import match_column
from mtreg.io.text.cells import Form

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_DAY_ZERO = datetime(1899, 12, 31)


def is_workbook(source: Source) -> bool:
    if not source.start.startswith(ZIP):
        return source.start.startswith(_OLD_EXCEL)
    with source.archive() as archive:
        return any(name.startswith(("xl/", "content.xml")) for name in archive.namelist())


def open_sheet(source: Source, request: Request) -> "SheetGrid":
    options, is_zip = request.options, source.start.startswith(ZIP)
    try:
        # The file is passed open, and not by its path, so that its extension does not matter.
        with checked_workbook(source, request) if is_zip else source.open() as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        sheet = _named_sheet(book, options.sheet) if options.sheet else _table_sheet(book)
    except calamine.CalamineError as error:
        cause = str(error).partition("\n")[0][:100]
        raise InputError(
            f"The workbook is damaged, or needs a password ({cause!r}). Open it and save it again."
        ) from None
    limits.check_column_count(sheet.width)
    source.check_span(sheet.height, sheet.width)
    merges = sheet.merged_cell_ranges
    if merges is None and is_zip:
        merges = ods_merges(source, book.sheet_names.index(sheet.name))
    return SheetGrid(sheet, options.header_row or 1, merges or [])


class SheetGrid:
    """The cells of a sheet, from its first row and its first filled column on."""

    separator: str | None = None

    def __init__(
        self, sheet: calamine.CalamineSheet, first_line: int = 1, merges: Sequence[Merge] = ()
    ) -> None:
        self.sheet, self.merges = sheet, merges
        self.head = grid.head_of(self._rows(first_line))

    def blocks(self, layout: TableLayout, plain: Mapping[int, Plain]) -> Iterator[CellBlock]:
        return grid.in_blocks(self._filled_down(self._rows(layout.first_line)), self.sheet.width)

    def _rows(self, first_line: int) -> Iterator[Row]:
        for line, cells in islice(enumerate(self.sheet.iter_rows(), 1), first_line - 1, None):
            yield Row(line, list(map(_as_text, cells)))

    def _filled_down(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Copy a cell that is merged down several rows, and stored in the first, into each."""
        _, left = self.sheet.start or (0, 0)
        merges = defaultdict(list)
        for (top, column), (bottom, _) in self.merges:
            if 0 <= column - left < self.sheet.width:
                merges[top + 1].append((column - left, bottom + 1))
        shared: dict[int, tuple[str, int]] = {}  # by column: the cell, and its last line
        for line, cells, *_ in rows:
            shared |= {column: (cells[column], last) for column, last in merges.get(line, [])}
            for column, (cell, last) in shared.items():
                if line <= last:
                    cells[column] = cell
            yield Row(line, cells)


def _named_sheet(book: calamine.CalamineWorkbook, wanted: str) -> calamine.CalamineSheet:
    names = book.sheet_names
    if (name := match_column(wanted, names)) is not None:
        return book.get_sheet_by_name(name)
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return book.get_sheet_by_index(int(wanted) - 1)
    raise InputError(f"There is no sheet {wanted!r}. {suggestion(wanted, names)}")


def _table_sheet(book: calamine.CalamineWorkbook) -> calamine.CalamineSheet:
    """Return the one sheet that is most like a table, and not notes, a chart or empty."""
    best, merits = None, {}
    for entry in book.sheets_metadata:
        sheet = book.get_sheet_by_name(entry.name)
        rows, is_visible = SheetGrid(sheet), entry.visible == calamine.SheetVisibleEnum.Visible
        merits[entry.name] = (_has_table(rows), is_visible, sheet.width > 1) if rows.head else ()
        if merits[entry.name] == max(merits.values()):
            best = sheet
    if best is None or not merits[best.name]:
        raise grid.no_rows_error()
    if len(tied := [name for name in merits if merits[name] == merits[best.name]]) > 1:
        raise InputError(f"Several sheets hold a table: {quoted(tied, most=30)}. Give --sheet.")
    return best


def _has_table(rows: SheetGrid) -> bool:
    """Tell whether the sheet has a column of numbers. Settings mix numbers, dates and words."""
    head = Head(rows)
    data = head.forms[len(head.rows) // 4 + 1 :]
    n_numbers = (data & Form.NUMBER > 0).sum(0)
    n_needed = np.maximum(np.clip(len(data), 1, 2), 0.75 * (data > 0).sum(0))
    return head.usual_fill > 1 and bool((n_numbers >= n_needed).any())


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A stored 1.234 is written as 1.2340, so that its point is not read as thousands.
        return text + "0" if text[-4:-3] == "." and 1 <= abs(cell) < 1000 else text
    if isinstance(cell, date) and (cell.year, cell.month) == (1900, 1):  # a time past 24:00
        cell = datetime(*cell.timetuple()[:6]) - _DAY_ZERO
    if isinstance(cell, datetime):
        return str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, timedelta):
        sign = "-" if cell.days < 0 else ""
        return f"{sign}PT{abs(cell).total_seconds():.3f}S"
    return str(cell).lower() if isinstance(cell, bool) else str(cell).strip()
