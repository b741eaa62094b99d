"""Lines of text as rows of cells. Python's `csv` module says what quotation marks mean."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from mtreg.base.errors import InputError
from mtreg.base.limits import MAX_CELL_CHARACTERS, long_cell_error
from mtreg.io.files.grid import Row

WORDS = re.compile(r"[^ \t\n]+")
ALIGNED_CELLS = re.compile(r"[^ \t\n]+(?: [^ \t\n]+)*")  # one space does not part them
_WORDS_WITH_UNITS = re.compile(r"[^ \t\n]+(?: \([^()]*\)| \[[^][]*\])?")
_ONE_QUOTATION = re.compile(r'"(?:[^"]|"")*+"\n')


class Dialect(NamedTuple):
    separator: str  # " " stands for runs of spaces and tabs
    width: int = 0  # between spaces, the number of cells that a row should have
    # A spreadsheet that opened the file with another separator, and saved it, leaves these:
    is_wrapped: bool = False  # each line is quoted as a whole
    padding: str = ""  # that separator, at the ends of lines


class Splitter:
    """The rows of some lines. It stops before a row whose quotation runs on beyond them."""

    def __init__(self, texts: list[str], first: int, dialect: Dialect) -> None:
        if dialect.padding:
            texts = [text.rstrip(dialect.padding + "\n") + "\n" for text in texts]
        self.texts = list(map(unwrapped, texts)) if dialect.is_wrapped else texts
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
        rows = csv_rows(lines, self.dialect.separator, strict=True)
        try:
            return next(rows), rows.line_num
        except csv.Error as error:
            if "end of data" in str(error):
                return None
            if "field limit" in str(error):
                raise long_cell_error(self.next_line) from None
        # Text after a closing mark, as in "Big" pipe, does no harm if the line keeps to itself.
        text = self.texts[start]
        if text.count('"') % 2 or len(text) > MAX_CELL_CHARACTERS:
            raise open_quote_error(self.next_line)
        return next(csv_rows([text], self.dialect.separator)), 1


def csv_rows(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    lines = _with_plain_gaps(lines) if separator == " " else lines
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def unwrapped(text: str) -> str:
    return text[1:-2].replace('""', '"') + "\n" if _ONE_QUOTATION.fullmatch(text) else text


def open_quote_error(line: int) -> InputError:
    return InputError(f"Line {line} opens a quotation mark that is not closed. Close or remove it.")


def _at_spaces(text: str, width: int) -> list[str]:
    """Cells may hold spaces, as "dry weight" and "Time (s)" do, if that gives the right number."""
    words = WORDS.findall(text)
    if len(words) > width:
        for pattern in (ALIGNED_CELLS, _WORDS_WITH_UNITS):
            if len(cells := pattern.findall(text)) == width:
                return cells
    return words


def _with_plain_gaps(lines: Iterable[str]) -> Iterator[str]:
    """Outside quotations, tabs become spaces and lines do not end in spaces."""
    is_quoted = False
    for text in lines:
        parts = text.split('"')
        parts[is_quoted::2] = [outside.replace("\t", " ") for outside in parts[is_quoted::2]]
        is_quoted ^= len(parts) % 2 == 0
        text = '"'.join(parts)
        yield text if is_quoted else text.rstrip(" \n") + "\n"
