"""What the library that reads workbooks does not tell, found in the XML of its archive."""

import re
from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from mtreg.base import limits
from mtreg.base.errors import warn
from mtreg.io.files.decoding import Source, open_archive

_FILLED_CELL = r'<(?:\w+:)?c [^>]*?\br="[A-Z]{1,3}[0-9]{1,9}"(?:[^>]*[^/>])?><[^/]'
_FORMULA_WITHOUT_VALUE = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_EMPTY_TEXT_RESULT = re.compile(rb't="str"[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)')
_ODS_TAG = re.compile(rb"<table:(?:covered-)?(table|table-row|table-cell)((?: [^>]*)?)/?>")
_ODS_REPEATS = re.compile(rb'-repeated="([0-9]{1,18})"')


def inspect_archive(source: Source) -> None:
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
                if name == "content.xml":
                    _check_ods_spans(part)
                else:
                    n_formulas += _inspect_sheet(part, text_sizes)
    if n_formulas:
        warn(
            f"The workbook has {n_formulas:,} formulas without a stored value, which read as "
            "empty. Open it in a spreadsheet program and save it, so that they are calculated."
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


def _check_ods_spans(part: IO[bytes]) -> None:
    """OpenDocument gives no addresses, but says how often each row and cell repeats."""
    row = column = width = 0
    for piece in _pieces(part, b">"):
        for tag, attributes in _ODS_TAG.findall(piece):
            count = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
            if tag == b"table":
                row = width = 0
            elif tag == b"table-row":
                row, column = row + count, 0
            else:
                column += count
                if b"value-type" in attributes:
                    width = max(width, column)
                    limits.check_expanded_cells(row, width)


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters)))
