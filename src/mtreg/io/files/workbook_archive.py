"""Reading from a workbook's archive what calamine does not tell: sizes, formulas and merges."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from mtreg.io.files.request import Request
from mtreg.io.files.source import Source

_FILLED_CELL = r'<(?:\w+:)?c [^>]*?\br="[A-Z]{1,3}[0-9]{1,9}"(?:[^>]*[^/>])?><[^/]'
_FORMULA_WITHOUT_VALUE = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_FORMULA_WITH_ZERO = b"</f><v>0</v>"
_TO_BE_CALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')
_EMPTY_TEXT_RESULT = re.compile(rb't="str"[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)')
_ODS_TAG = re.compile(rb"<table:(?:covered-)?(table|table-row|table-cell)((?: [^>]*)?)/?>")
_ODS_REPEATS = re.compile(rb'-repeated="([0-9]{1,18})"')
_ODS_ROWS_SPANNED = re.compile(rb'rows-spanned="([0-9]{1,9})"')
_XLSB_ROW, _XLSB_FILLED_CELLS = 0, {*range(2, 12), 62}  # types of record in [MS-XLSB]

Merge = tuple[tuple[int, int], tuple[int, int]]  # the first and last (row, column), from 0


def checked_workbook(source: Source, request: Request) -> IO[bytes]:
    """Open a workbook, unless it would exhaust memory, and warn of uncalculated formulas.

    calamine lays out every cell up to the farthest one, so a small file can be too large.
    """
    n_empty = n_zeros = 0
    with source.archive() as archive:
        text_sizes = np.zeros(1, dtype=np.intp)
        for name in archive.namelist():
            if name.lower().endswith("sharedstrings.xml"):
                with archive.open(name) as part:
                    text_sizes = _shared_text_sizes(part)
        for name in archive.namelist():
            # Each part is read to its end, which also reveals a false size.
            with archive.open(name) as part:
                if name == "content.xml":
                    _check_ods_span(part, source)
                elif re.search(r"sheets/sheet[^/]*\.bin$", name.lower()):
                    _check_xlsb_span(part.read(), source)
                elif name.lower().endswith(".xml"):
                    for piece in _checked_rows(part, text_sizes, source):
                        n_empty += _count_formulas_without_value(piece)
                        n_zeros += piece.count(_FORMULA_WITH_ZERO)
        # A program that cannot calculate formulas stores 0, and flags them for recalculation.
        has_stand_ins = n_zeros > 0 and _asks_to_be_calculated(archive)
        n_uncalculated = n_empty
        if has_stand_ins:
            n_uncalculated += n_zeros
        if n_uncalculated:
            request.note(
                "formulas",
                f"The workbook has {n_uncalculated:,} formulas without a stored value, which read "
                "as empty. Have a spreadsheet program recalculate it, and save it.",
            )
        return _without_stored_zeros(archive) if has_stand_ins else source.open()


def _count_formulas_without_value(xml: bytes) -> int:
    if b"</f>" not in xml:
        return 0
    return len(_FORMULA_WITHOUT_VALUE.findall(xml)) - len(_EMPTY_TEXT_RESULT.findall(xml))


def _asks_to_be_calculated(archive: zipfile.ZipFile) -> bool:
    name = "xl/workbook.xml"
    return name in archive.namelist() and bool(_TO_BE_CALCULATED.search(archive.read(name)))


def _without_stored_zeros(archive: zipfile.ZipFile) -> IO[bytes]:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
        for name in set(archive.namelist()):
            copy.writestr(name, archive.read(name).replace(_FORMULA_WITH_ZERO, b"</f>"))
    packed.seek(0)
    return packed


def _pieces(part: IO[bytes], end: bytes) -> Iterator[bytes]:
    """Yield the XML in pieces that each stop after `end`, where there is one."""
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


def _checked_rows(part: IO[bytes], text_sizes: np.ndarray, source: Source) -> Iterator[bytes]:
    """Yield a sheet's XML in pieces, checking its span and its text against the size limits."""
    n_rows = n_columns = n_text_bytes = 0
    for piece in _pieces(part, b"row>"):
        xml = pl.Series([piece.decode(errors="replace")])
        places = xml.str.extract_all(_FILLED_CELL).explode().drop_nulls()
        if places.is_empty():
            continue
        letters, rows = places.str.extract_groups(r'\br="([A-Z]+)([0-9]+)"').struct.unnest()
        n_rows = max(n_rows, int(rows.cast(pl.Int64).to_numpy().max()))
        n_columns = max(n_columns, *map(_column_number, letters.unique()))
        source.check_span(n_rows, n_columns)
        if text_sizes.max() > 200:  # a long text is stored once, but unpacked for every cell
            used = np.array(re.findall(rb't="s"[^>]*><v>([0-9]{1,9})<', piece), dtype=np.intp)
            n_text_bytes += int(text_sizes[np.minimum(used, len(text_sizes) - 1)].sum())
            source.check_size(n_text_bytes)
        yield piece


def _check_ods_span(part: IO[bytes], source: Source) -> None:
    widths: dict[int, int] = {}
    for sheet, row, column, _ in _filled_ods_cells(part):
        widths[sheet] = max(widths.get(sheet, 0), column)
        source.check_span(row, widths[sheet])


def ods_merges(source: Source, sheet: int) -> list[Merge]:
    """Return the cells that are merged down in an ODS sheet, or none for another format."""
    with source.archive() as archive:
        if "content.xml" not in archive.namelist():
            return []
        with archive.open("content.xml") as part:
            return [
                ((row - 1, column - 1), (row + int(found[1]) - 2, column - 1))
                for number, row, column, attributes in _filled_ods_cells(part)
                if number == sheet and (found := _ODS_ROWS_SPANNED.search(attributes))
            ]


def _filled_ods_cells(part: IO[bytes]) -> Iterator[tuple[int, int, int, bytes]]:
    """Yield the sheet, last row, last column and attributes of each filled cell.

    An ODS cell has no address and may be repeated, so its place has to be counted.
    """
    sheet, row, column = -1, 0, 0
    for piece in _pieces(part, b">"):
        for tag, attributes in _ODS_TAG.findall(piece):
            count = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
            if tag == b"table":
                sheet, row = sheet + 1, 0
            elif tag == b"table-row":
                row, column = row + count, 0
            else:
                column += count
                if b"value-type" in attributes:
                    yield sheet, row, column, attributes


def _check_xlsb_span(data: bytes, source: Source) -> None:
    """Check the span of an XLSB sheet against the size limit.

    A row's record starts with its number, and a cell's record with its column.
    """
    row = n_rows = n_columns = end = 0
    while end < len(data):
        kind, start = _varint(data, end)
        size, start = _varint(data, start)
        number, end = int.from_bytes(data[start : start + 4], "little") + 1, start + size
        if kind == _XLSB_ROW:
            row = number
        elif kind in _XLSB_FILLED_CELLS:
            n_rows, n_columns = max(n_rows, row), max(n_columns, number)
    source.check_span(n_rows, n_columns)


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """Return a number of up to four bytes, with seven bits in each, and where it ends."""
    value = length = 0
    for length, byte in enumerate(data[start : start + 4], start=1):
        value |= (byte & 0x7F) << 7 * (length - 1)
        if byte < 0x80:
            break
    return value, start + length


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters)))
