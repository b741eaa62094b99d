"""A text table as a grid of cells, block by block. `regular` has the fast route."""

import re
from collections.abc import Iterable, Iterator, Mapping

from mtreg.base.errors import InputError
from mtreg.base.limits import MAX_LINE_BYTES, long_cell_error
from mtreg.io.files import grid
from mtreg.io.files.decoding import Lines, TextFile
from mtreg.io.files.grid import CellBlock, Plain, Row, TableLayout
from mtreg.io.files.regular import split_regular
from mtreg.io.files.splitting import Splitter, find_dialect, open_quote_error
from mtreg.io.loaded import ReadOptions

_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_NO_TABLE = re.compile(r"\s*(\{\s*\"|\[\s*[{\[]|<\?xml|<!doctype|<html|<table|%PDF)", re.IGNORECASE)


class TextGrid:
    separator: str | None

    def __init__(self, file: TextFile, options: ReadOptions, start: Lines) -> None:
        self.file = file
        if _NO_TABLE.match(start.data[:200].decode(errors="ignore")):
            raise InputError("The file is JSON, HTML, XML or PDF. Save the table as CSV or xlsx.")
        declared = _SEP_LINE.fullmatch("".join(start.texts(1)))
        first = options.header_row or (2 if declared else 1)
        if first > 1:
            start = next(file.lines(first), Lines(b"", first))
        texts = start.texts(grid.HEAD_ROWS)
        self.dialect = find_dialect(texts, options.separator or (declared[1] if declared else None))
        self.separator = self.dialect.separator
        self._spare_cells = options.spare_cells
        self.head = grid.head_of(self._trimmed(Splitter(texts, first, self.dialect), set()))

    def blocks(self, layout: TableLayout, plain: Mapping[int, Plain]) -> Iterator[CellBlock]:
        width = len(layout.names)
        data_rows = [row.cells for row in self.head if row.line >= layout.first_line]
        length = max(width, grid.usual_length(data_rows))  # lines may end in a separator
        separator, unfinished = self.dialect.separator, Lines(b"", 0)
        for lines in self.file.lines(layout.first_line):
            if unfinished.data:
                lines = Lines(unfinished.data + lines.data, unfinished.first)
                unfinished = Lines(b"", 0)
            is_padded = self.dialect.padding != ""
            cells = None if is_padded else split_regular(lines, separator, length, plain)
            if cells is not None and all(extra.is_null().all() for extra in cells[:, width:]):
                cells = cells.drop(cells.columns[width:]) if length > width else cells
                yield CellBlock(cells, lines.numbers)
                continue
            splitter = Splitter(lines.texts(), lines.first, self.dialect)
            yield _block_of(self._trimmed(splitter, {width}), layout.names)
            unfinished = lines.from_line(splitter.next_line)
            if len(unfinished.data) > MAX_LINE_BYTES:
                raise long_cell_error(unfinished.first)
        if unfinished.data:
            raise open_quote_error(unfinished.first)

    def _trimmed(self, rows: Iterable[Row], lengths: set[int]) -> Iterator[Row]:
        """Drop the spare cells of each row that is longer than an earlier row by just that many."""
        for row in rows:
            length = len(row.cells) - self._spare_cells
            if self._spare_cells and length > 1 and length in lengths:
                row = row._replace(cells=row.cells[:length])
            lengths.add(len(row.cells))
            yield row


def _block_of(rows: Iterable[Row], names: list[str]) -> CellBlock:
    width = len(names)
    n_named = max((i + 1 for i, name in enumerate(names) if name), default=width)
    n_needed = n_named
    if n_named > 2 and grid.is_optional(names[n_named - 1]):
        n_needed -= 1
    kept, short_row = [], None
    for row in rows:
        cells = row.cells
        if not any(cells):
            continue
        if len(cells) != width:
            if row.is_comment or row.is_rule:
                continue
            if any(cells[n_named:]):
                raise grid.wrong_length_error(short_row or row, width)
            if len(cells) < n_needed:
                short_row = short_row or row
            row = Row(row.line, cells + [""] * width)
        kept.append(row)
    return grid.text_block(kept, width)._replace(short_row=short_row)
