"""Text tables: finding the separator, and splitting lines into cells.

Python's `csv` module says what a line means. `regular` has the fast route.
"""

import csv
import re
from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np

from mtreg.errors import InputError
from mtreg.limits import MAX_CELL_CHARACTERS, MAX_LINE_BYTES, check_column_count, long_cell_error
from mtreg.tables.files import grid
from mtreg.tables.files.cells import VALUE, form_matrix
from mtreg.tables.files.decoding import Lines, Source, read_lines
from mtreg.tables.files.grid import Block, Layout, Plain, Row
from mtreg.tables.files.layout import usual_length, wrong_length_error
from mtreg.tables.files.regular import split_regular
from mtreg.tables.loaded import ReadOptions

_SEPARATORS = "\t;|, "  # a tie goes to the first, which is the rarest within a cell
_NO_LINES = Lines(b"", 0, 0)
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_UNSPLIT = re.compile(r"[\t;|]|,(?! \D)|\d +[-+\d]")
_NO_TABLE = re.compile(r"\s*(\{\s*\"|\[\s*[{\[]|<\?xml|<!doctype|<html|<table|%PDF)", re.IGNORECASE)


class TextGrid:
    def __init__(self, source: Source, options: ReadOptions, start: Lines) -> None:
        self.source, self.encoding = source, options.encoding
        if _NO_TABLE.match(start.data[:200].decode(errors="ignore")):
            raise InputError("The file is JSON, HTML, XML or PDF. Save the table as CSV or xlsx.")
        declared = _SEP_LINE.fullmatch("".join(start.texts(1)))
        first = options.header_row or (2 if declared else 1)
        if first > 1:
            start = next(read_lines(source, self.encoding, first), Lines(b"", first, 0))
        texts = start.texts(grid.HEAD_ROWS)
        self.separator = options.separator or (declared[1] if declared else _find_separator(texts))

        self.head: list[Row] = []
        n_cells = 0
        for row in _Splitter(texts, first, self.separator):
            check_column_count(len(row.cells))
            if n_cells > grid.HEAD_CELLS and len(self.head) >= grid.FEWEST_HEAD_ROWS:
                break
            if any(row.cells):
                self.head.append(row)
                n_cells += len(row.cells)

    def blocks(self, layout: Layout, plain: Mapping[int, Plain]) -> Iterator[Block]:
        width = len(layout.names)
        data_rows = [row.cells for row in self.head if row.line >= layout.first_line]
        length = max(width, usual_length(data_rows or [[]]))  # lines may end in a separator
        unfinished = _NO_LINES
        for lines in read_lines(self.source, self.encoding, layout.first_line):
            if unfinished.n_lines:
                n_lines = unfinished.n_lines + lines.n_lines
                lines = Lines(unfinished.data + lines.data, unfinished.first, n_lines)
                unfinished = _NO_LINES
            cells = split_regular(lines, self.separator, length, plain)
            if cells is not None and all(extra.is_null().all() for extra in cells[:, width:]):
                cells = cells.drop(cells.columns[width:]) if length > width else cells
                yield Block(cells, lines.first + np.arange(lines.n_lines))
                continue
            splitter = _Splitter(lines.texts(), lines.first, self.separator)
            yield _block_of(splitter, layout)
            unfinished = lines.from_line(splitter.next_line)
            if len(unfinished.data) > MAX_LINE_BYTES:
                raise long_cell_error(unfinished.first)
        if unfinished.n_lines:
            raise _quote_error(unfinished.first)


class _Splitter:
    """The rows of some lines. It stops before a row whose quotation runs on beyond them."""

    def __init__(self, texts: list[str], first: int, separator: str) -> None:
        if separator == " ":
            texts = [_with_tabs_as_spaces(text).strip(" \n") + "\n" for text in texts]
        self.texts, self.first, self.next_line, self.separator = texts, first, first, separator

    def __iter__(self) -> Iterator[Row]:
        texts, separator = self.texts, self.separator
        while (start := self.next_line - self.first) < len(texts):
            text, n_lines = texts[start], 1
            if '"' not in text and separator != " ":
                cells = text.split(separator)
            elif (found := self._split_quoted(start)) is not None:
                cells, n_lines = found
            else:
                return
            yield Row(self.next_line, list(map(str.strip, cells)), n_lines - 1, text[0] == '"')
            self.next_line += n_lines

    def _split_quoted(self, start: int) -> tuple[list[str], int] | None:
        lines = (self.texts[i] for i in range(start, len(self.texts)))
        reader = _reader(lines, self.separator, strict=True)
        try:
            return next(reader), reader.line_num
        except csv.Error as error:
            if "end of data" in str(error):
                return None
            if "field limit" in str(error):
                raise long_cell_error(self.next_line) from None
        # Text after a closing mark, as in "Big" pipe, does no harm if the line keeps to itself.
        text = self.texts[start]
        if text.count('"') % 2 or len(text) > MAX_CELL_CHARACTERS:
            raise _quote_error(self.next_line)
        return next(_reader(iter([text]), self.separator)), 1


def _with_tabs_as_spaces(text: str) -> str:
    parts = text.split('"')
    parts[::2] = [unquoted.replace("\t", " ") for unquoted in parts[::2]]
    return '"'.join(parts)


def _reader(lines: Iterator[str], separator: str, *, strict: bool = False) -> "csv.Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _quote_error(line: int) -> InputError:
    return InputError(f"Line {line} opens a quotation mark that is not closed. Close or remove it.")


def _block_of(rows: _Splitter, layout: Layout) -> Block:
    width = len(layout.names)
    n_named = max((i + 1 for i, name in enumerate(layout.names) if name), default=width)
    kept, lines, lone_cell_line = [], [], None
    for row in rows:
        cells = row.cells
        if not any(cells):
            continue
        if len(cells) != width:
            if row.is_comment:
                continue
            if len(cells) == 1 < n_named:
                lone_cell_line = lone_cell_line or row.line
            elif len(cells) < n_named or any(cells[n_named:]):
                raise wrong_length_error(row.line, len(cells), width)
            cells = (cells + [""] * width)[:width]
        kept.append([cell or None for cell in cells])
        lines.append(row.line)
    return Block(grid.text_frame(kept, width), np.array(lines, dtype=np.intp), lone_cell_line)


def _find_separator(texts: list[str]) -> str:
    """The one that gives the most even rows, and leaves the least unsplit within cells."""
    size = np.searchsorted(np.cumsum([len(text) for text in texts]), 2**17)
    texts = [text for text in texts[: max(int(size), 4)] if text.strip()]
    texts = [text for text in texts if not Row(0, [text.strip()]).is_comment] or texts
    merits = {separator: _merit(texts, separator) for separator in _SEPARATORS}
    best = max(merits, key=merits.__getitem__)
    if merits[best] == 0:
        return ","
    return "\t" if best in ", " and _is_one_column(texts, best) else best


def _is_one_column(texts: list[str], separator: str) -> bool:
    """Whether the separator is only part of cells such as 1,5 or of a name such as "dry weight"."""
    name, *cells = map(str.strip, texts)
    if not cells or (separator in name) == any(separator in cell for cell in cells):
        return False
    return bool(np.mean(form_matrix([cells], len(cells)) & VALUE > 0) > 0.9)


def _merit(texts: list[str], separator: str) -> float:
    if not any(separator in text for text in texts):
        return 0
    try:
        lines = _Splitter(texts, 1, separator).texts
        rows = [row for row in _reader(iter(lines), separator) if any(row)]
    except csv.Error:
        return 0
    rows = rows[min(len(rows) // 2, max(len(rows) - 4, 0)) :][-50:]
    width = usual_length([row for row in rows if len(row) > 1] or [[]])
    even = [[cell.strip() for cell in row[:50]] for row in rows if len(row) == width]
    if not even:
        return 0
    cells = list(chain.from_iterable(even))
    is_whole = is_value = np.array([not _UNSPLIT.search(cell) for cell in cells])
    if separator == " " or not is_whole.all():
        is_value = form_matrix([cells], len(cells))[0] & VALUE > 0
        is_whole = is_whole | is_value
    evenness = sum(abs(len(row) - width) < len(row) - 1 or len(row) == width for row in rows)
    evenness = (evenness + 3 * len(even)) / (4 * len(rows))
    merit = evenness * (0.01 + is_whole.mean())
    if separator == " ":  # spaces also lie between words
        return 0.9 * merit if is_value.mean() >= 0.25 else 0
    return merit if len(even) > 1 or len(rows) <= 2 else merit / 100
