"""Finding a text table's separator, and splitting its lines into rows by the rules of `csv`."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.limits import MAX_CELL_CHARACTERS, long_cell_error
from mtreg.io.files.grid import Row, is_comment, usual_length
from mtreg.io.text.cells import VALUE, form_matrix

_WORDS = re.compile(r"[^ \t\n]+")
_ALIGNED_CELLS = re.compile(r"[^ \t\n]+(?: [^ \t\n]+)*")  # one space does not part them
_WORDS_WITH_UNITS = re.compile(r"[^ \t\n]+(?: \([^()]*\)| \[[^][]*\])?")
_ONE_QUOTATION = re.compile(r'"(?:[^"]|"")*+"\n')
_SEPARATORS = "\t;|,"  # a tie goes to the first, which is the rarest within a cell
_SPACE_MERIT = 0.9  # the highest merit of a space, since spaces also lie between words
_SAMPLE_CHARACTERS = 2**17
_SAMPLE_ROWS = _SAMPLE_COLUMNS = 50
_UNSPLIT = re.compile(r'[\t;|]|,(?! \D)|\d +[-+\d]|" +"')
_LIKE_A_NUMBER = re.compile(r"\s*[-+.]?\d")


class Dialect(NamedTuple):
    separator: str  # " " stands for runs of spaces and tabs
    width: int = 0  # between spaces, the number of cells that a row should have
    # A spreadsheet that opened the file with another separator, and saved it, leaves these:
    is_wrapped: bool = False  # each line is quoted as a whole
    padding: str = ""  # that separator, at the ends of lines


class Splitter:
    """An iterator over the rows of some lines. It stops before a quotation that runs past them."""

    def __init__(self, texts: list[str], first: int, dialect: Dialect) -> None:
        if dialect.padding:
            texts = [text.rstrip(dialect.padding + "\n") + "\n" for text in texts]
        self.texts = list(map(_unwrapped, texts)) if dialect.is_wrapped else texts
        self.first, self.next_line, self.dialect = first, first, dialect

    def __iter__(self) -> Iterator[Row]:
        texts, separator, width = self.texts, self.dialect.separator, self.dialect.width
        while (start := self.next_line - self.first) < len(texts):
            text, n_lines = texts[start], 1
            if '"' not in text:
                cells = _at_spaces(text, width) if separator == " " else text.split(separator)
            elif (found := self._split_quoted(start)) is not None:
                cells, n_lines = found
            else:
                return
            yield Row(self.next_line, list(map(str.strip, cells)), n_lines - 1, text[0] == '"')
            self.next_line += n_lines

    def _split_quoted(self, start: int) -> tuple[list[str], int] | None:
        lines = (self.texts[i] for i in range(start, len(self.texts)))
        rows = _csv_rows(lines, self.dialect.separator, strict=True)
        try:
            return next(rows), rows.line_num
        except csv.Error as error:
            if "end of data" in str(error):
                return None
            if "field limit" in str(error):
                raise long_cell_error(self.next_line) from None
        # Text after a closing quote, as in "Big" pipe, is harmless if all quotes close on the line.
        text = self.texts[start]
        if text.count('"') % 2 or len(text) > MAX_CELL_CHARACTERS:
            raise open_quote_error(self.next_line)
        return next(_csv_rows([text], self.dialect.separator)), 1


def _csv_rows(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    lines = _with_plain_blanks(lines) if separator == " " else lines
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _unwrapped(text: str) -> str:
    return text[1:-2].replace('""', '"') + "\n" if _ONE_QUOTATION.fullmatch(text) else text


def open_quote_error(line: int) -> InputError:
    return InputError(f"Line {line} opens a quotation mark that is not closed. Close or remove it.")


def _at_spaces(text: str, width: int) -> list[str]:
    """Split a line at spaces.

    Cells may hold spaces, as "dry weight" and "Time (s)" do, if that gives `width` cells.
    """
    words = _WORDS.findall(text)
    if len(words) > width:
        for pattern in (_ALIGNED_CELLS, _WORDS_WITH_UNITS):
            if len(cells := pattern.findall(text)) == width:
                return cells
    return words


def _with_plain_blanks(lines: Iterable[str]) -> Iterator[str]:
    """Yield the lines with tabs turned to spaces and trailing spaces cut, outside quotations."""
    is_quoted = False
    for text in lines:
        parts = text.split('"')
        parts[is_quoted::2] = [outside.replace("\t", " ") for outside in parts[is_quoted::2]]
        is_quoted ^= len(parts) % 2 == 0
        text = '"'.join(parts)
        yield text if is_quoted else text.rstrip(" \n") + "\n"


def find_dialect(texts: list[str], separator: str | None) -> Dialect:
    size = np.searchsorted(np.cumsum([len(text) for text in texts]), _SAMPLE_CHARACTERS)
    texts = [text for text in texts[: max(int(size), 4)] if text.strip()]
    texts = [text for text in texts if not is_comment(text.strip())] or texts
    is_wrapped = bool(texts) and all(_unwrapped(t) != t and _UNSPLIT.search(t) for t in texts)
    if is_wrapped:
        texts = list(map(_unwrapped, texts))
    separator = separator or _best_separator(texts)
    width = _width_between_spaces(texts) if separator == " " else 0
    first = "".join(texts[:1]).rstrip()
    is_padded = {separator, first[-1:]} == {",", ";"} and separator in first
    return Dialect(separator, width, is_wrapped, first[-1] if is_padded else "")


def _best_separator(texts: list[str]) -> str:
    """Return the separator that gives the most even rows and leaves the fewest cells unsplit."""
    merits = {separator: _merit(texts, separator) for separator in _SEPARATORS}
    if max(merits.values()) < _SPACE_MERIT:
        merits[" "] = _merit(texts, " ")
    best = max(merits, key=merits.__getitem__)
    if merits[best] == 0:
        return ","
    return "\t" if best in ", " and _is_one_column(texts, best) else best


def _later(rows: list[Any]) -> list[Any]:
    """Return the later rows, which are likely to be data."""
    return rows[min(len(rows) // 2, max(len(rows) - 4, 0)) :][-_SAMPLE_ROWS:]


def _are_names(cells: list[str]) -> bool:
    cells = cells[:_SAMPLE_COLUMNS]
    n_numbers = sum(bool(_LIKE_A_NUMBER.match(cell)) for cell in cells)
    return len(cells) > 1 and 2 * n_numbers < len(cells)


def _width_between_spaces(texts: list[str]) -> int:
    """Return the number of columns in a table that is separated by spaces.

    Any space separates cells, unless only runs of spaces give even rows under a header.
    """
    for pattern in (_WORDS, _ALIGNED_CELLS):
        rows = [pattern.findall(text) for text in texts]
        lengths = {len(row) for row in _later(rows[1:])}
        if len(lengths) == 1 and any(len(row) in lengths and _are_names(row) for row in rows):
            return lengths.pop()
    return usual_length([_WORDS.findall(text) for text in _later(texts[1:] or texts)])


def _is_one_column(texts: list[str], separator: str) -> bool:
    """Tell whether the separator is only part of cells such as 1,5 or a name like "dry weight"."""
    name, *cells = map(str.strip, texts)
    if not cells or (separator in name) == any(separator in cell for cell in cells):
        return False
    return bool(np.mean(form_matrix([cells], len(cells)) & VALUE > 0) > 0.9)


def _merit(texts: list[str], separator: str) -> float:
    is_spaced = separator == " "
    all_rows = _rows(texts, separator)
    rows = _later(all_rows)
    width = usual_length([row for row in rows if len(row) > 1])
    even = [[cell.strip() for cell in row[:_SAMPLE_COLUMNS]] for row in rows if len(row) == width]
    if not even:
        return 0
    cells = list(chain.from_iterable(even))
    is_whole = is_value = np.array([not _UNSPLIT.search(cell) for cell in cells])
    if is_spaced or not is_whole.all():
        is_value = form_matrix([cells], len(cells))[0] & VALUE > 0
        is_whole = is_whole | is_value
    n_split = sum(abs(len(row) - width) < len(row) - 1 or len(row) == width for row in rows)
    merit = (n_split + 3 * len(even)) / (4 * len(rows)) * (0.01 + is_whole.mean())
    slack = 0 if is_spaced else 1  # a line may end in a separator
    if not any(abs(len(row) - width) <= slack and _are_names(row) for row in all_rows):
        merit /= 2
    if is_spaced:
        return _SPACE_MERIT * merit if is_value.mean() >= 0.25 else 0
    return merit if len(even) > 1 or len(rows) <= 2 else merit / 100


def _rows(texts: list[str], separator: str) -> list[list[str]]:
    try:
        if separator == " ":
            dialect = Dialect(" ", _width_between_spaces(texts))
            return [row.cells for row in Splitter(texts, 1, dialect)]
        if any(separator in text for text in texts):
            return [row for row in _csv_rows(texts, separator) if any(row)]
    except (csv.Error, InputError):
        pass  # its quotation marks do not work with this separator
    return []
