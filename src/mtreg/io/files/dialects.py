"""Which separator a text table uses, judged on its first lines."""

import csv
import re
from itertools import chain
from typing import TypeVar

import numpy as np

from mtreg.base.errors import InputError
from mtreg.io.files.cells import VALUE, form_matrix
from mtreg.io.files.grid import is_comment, usual_length
from mtreg.io.files.splitting import (
    ALIGNED_CELLS,
    WORDS,
    Dialect,
    Splitter,
    csv_rows,
    unwrapped,
)

_SEPARATORS = "\t;|,"  # a tie goes to the first, which is the rarest within a cell
_SPACE_MERIT = 0.9  # at best, since spaces also lie between words
_SAMPLE_CHARACTERS = 2**17
_SAMPLE_ROWS = _SAMPLE_COLUMNS = 50
_UNSPLIT = re.compile(r'[\t;|]|,(?! \D)|\d +[-+\d]|" +"')
_LIKE_A_NUMBER = re.compile(r"\s*[-+.]?\d")

_Item = TypeVar("_Item")


def find_dialect(texts: list[str], separator: str | None) -> Dialect:
    size = np.searchsorted(np.cumsum([len(text) for text in texts]), _SAMPLE_CHARACTERS)
    texts = [text for text in texts[: max(int(size), 4)] if text.strip()]
    texts = [text for text in texts if not is_comment(text.strip())] or texts
    is_wrapped = bool(texts) and all(unwrapped(t) != t and _UNSPLIT.search(t) for t in texts)
    if is_wrapped:
        texts = list(map(unwrapped, texts))
    separator = separator or _best_separator(texts)
    width = _width_between_spaces(texts) if separator == " " else 0
    first = "".join(texts[:1]).rstrip()
    is_padded = {separator, first[-1:]} == {",", ";"} and separator in first
    return Dialect(separator, width, is_wrapped, first[-1] if is_padded else "")


def _best_separator(texts: list[str]) -> str:
    """The one that gives the most even rows, and leaves the least unsplit within cells."""
    merits = {separator: _merit(texts, separator) for separator in _SEPARATORS}
    if max(merits.values()) < _SPACE_MERIT:
        merits[" "] = _merit(texts, " ")
    best = max(merits, key=merits.__getitem__)
    if merits[best] == 0:
        return ","
    return "\t" if best in ", " and _is_one_column(texts, best) else best


def _later(rows: list[_Item]) -> list[_Item]:
    """Those that are likely to be data."""
    return rows[min(len(rows) // 2, max(len(rows) - 4, 0)) :][-_SAMPLE_ROWS:]


def _are_names(cells: list[str]) -> bool:
    cells = cells[:_SAMPLE_COLUMNS]
    return 2 * sum(bool(_LIKE_A_NUMBER.match(cell)) for cell in cells) < len(cells) > 1


def _width_between_spaces(texts: list[str]) -> int:
    """Any space parts cells, unless only the wider gaps give even rows under a header."""
    for pattern in (WORDS, ALIGNED_CELLS):
        rows = [pattern.findall(text) for text in texts]
        lengths = {len(row) for row in _later(rows[1:])}
        if len(lengths) == 1 and any(len(row) in lengths and _are_names(row) for row in rows):
            return lengths.pop()
    return usual_length([WORDS.findall(text) for text in _later(texts[1:] or texts)])


def _is_one_column(texts: list[str], separator: str) -> bool:
    """Whether the separator is only part of cells such as 1,5 or of a name such as "dry weight"."""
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
            return [row for row in csv_rows(texts, separator) if any(row)]
    except (csv.Error, InputError):
        pass  # its quotation marks do not work with this separator
    return []
