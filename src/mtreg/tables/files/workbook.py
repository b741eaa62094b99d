"""Workbooks: choosing the sheet, and its cells as text that loses nothing."""

import re
import warnings
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np
import polars as pl

from mtreg import limits
from mtreg.errors import DataWarning, InputError, quoted, suggestion
from mtreg.tables.files import grid
from mtreg.tables.files.cells import Form
from mtreg.tables.files.decoding import ZIP, Source, open_archive
from mtreg.tables.files.grid import Block, Layout, Plain, Row
from mtreg.tables.files.layout import Head
from mtreg.tables.files.numbers import POINT_OR_THOUSANDS
from mtreg.tables.loaded import ReadOptions
from mtreg.tables.names import match_column

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_BLOCK_CELLS = 1_000_000
_FILLED_CELL = r'<(?:\w+:)?c [^>]*?\br="[A-Z]{1,3}[0-9]{1,9}"(?:[^>]*[^/>])?><[^/]'
_FORMULA_WITHOUT_VALUE = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_EMPTY_TEXT_RESULT = re.compile(rb't="str"[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)')


def is_workbook(source: Source) -> bool:
    if not source.start.startswith(ZIP):
        return source.start.startswith(_OLD_EXCEL)
    with source.open() as file, open_archive(file) as archive:
        return any(name.startswith(("xl/", "content.xml")) for name in archive.namelist())


def open_sheet(source: Source, options: ReadOptions) -> "SheetGrid":
    import fastexcel

    if source.start.startswith(ZIP):
        _inspect_archive(source)
    try:
        with source.open() as file:  # as bytes, so that the extension does not matter
            workbook = fastexcel.read_excel(file.read())
        name = _named_sheet(workbook, options.sheet) if options.sheet else _table_sheet(workbook)
        return SheetGrid(_sheet_cells(workbook, name), options.header_row)
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:100]
        raise InputError(
            f"The workbook is damaged, or needs a password ({cause!r}). Open it and save it again."
        ) from None


class SheetGrid:
    separator: str | None = None

    def __init__(self, cells: pl.DataFrame, header_row: int | None = None) -> None:
        self.cells = cells
        filled = cells.with_row_index("line", 1).slice((header_row or 1) - 1)
        filled = filled.filter(pl.any_horizontal(False, pl.exclude("line").is_not_null()))
        n_rows = max(grid.HEAD_CELLS // max(cells.width, 1), grid.FEWEST_HEAD_ROWS)
        self.head = [
            Row(line, [cell or "" for cell in row])
            for line, *row in filled.head(min(n_rows, grid.HEAD_ROWS)).iter_rows()
        ]

    def blocks(self, layout: Layout, plain: Mapping[int, Plain]) -> Iterator[Block]:
        height = max(_BLOCK_CELLS // self.cells.width, 1)
        for start in range(layout.first_line - 1, self.cells.height, height):
            cells = self.cells.slice(start, height)
            yield Block(cells, start + 1 + np.arange(cells.height))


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


def _inspect_archive(source: Source) -> None:
    """Refuse what would exhaust memory: the library lays out every cell up to the farthest one."""
    n_formulas = 0
    with source.open() as file, open_archive(file) as archive:
        parts = [name for name in archive.namelist() if name.lower().endswith(".xml")]
        text_sizes = np.zeros(1, dtype=np.intp)
        for name in parts:
            if name.lower().endswith("sharedstrings.xml"):
                with archive.open(name) as part:
                    text_sizes = _shared_text_sizes(part)
        for name in parts:
            with archive.open(name) as part:  # to its end, which shows a false size too
                n_formulas += _inspect_sheet(part, text_sizes)
    if n_formulas:
        warnings.warn(
            f"The workbook has {n_formulas:,} formulas without a stored value, which read as "
            "empty. Open it in a spreadsheet program and save it, so that they are calculated.",
            DataWarning,
            stacklevel=2,
        )


def _pieces(part: IO[bytes], end: bytes) -> Iterator[bytes]:
    """The XML in pieces that each stop after `end`, where there is one."""
    rest = b""
    while chunk := part.read(2**22):
        piece, found, rest = (rest + chunk).rpartition(end)
        if not found and len(rest) > 2**23:
            piece, rest = rest, b""
        yield piece + found
    yield rest


def _shared_text_sizes(part: IO[bytes]) -> np.ndarray:
    texts = (text for piece in _pieces(part, b"</si>") for text in piece.split(b"</si>")[:-1])
    return np.array([*map(len, texts), 0])


def _inspect_sheet(part: IO[bytes], text_sizes: np.ndarray) -> int:
    """Check the sheet's span and the size of its text, and count the formulas without a value."""
    n_rows = n_columns = n_formulas = n_text_bytes = 0
    for piece in _pieces(part, b"row>"):
        xml = pl.Series([piece.decode(errors="replace")])
        places = xml.str.extract_all(_FILLED_CELL).explode().drop_nulls()
        if places.is_empty():
            continue
        letters, rows = places.str.extract_groups(r'\br="([A-Z]+)([0-9]+)"').struct.unnest()
        n_rows = max(n_rows, int(rows.cast(pl.Int64).to_numpy().max()))
        n_columns = max(n_columns, *map(_column_number, letters.unique()))
        limits.check_expanded_cells(n_rows, n_columns)
        if text_sizes.max() > 200:  # a long text is stored once, but unpacked for every cell
            used = np.array(re.findall(rb't="s"[^>]*><v>([0-9]{1,9})<', piece), dtype=np.intp)
            n_text_bytes += int(text_sizes[np.minimum(used, len(text_sizes) - 1)].sum())
            limits.check_unpacked_size(n_text_bytes)
        if b"</f>" in piece:
            n_formulas += len(_FORMULA_WITHOUT_VALUE.findall(piece))
            n_formulas -= len(_EMPTY_TEXT_RESULT.findall(piece))
    return n_formulas


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters)))
