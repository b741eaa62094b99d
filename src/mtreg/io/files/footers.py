"""Removing the rows that are not data: empty rows, repeated headers, totals and notes."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Reversible
from itertools import islice, pairwise

import numpy as np
import polars as pl

from mtreg.io.files import grid
from mtreg.io.files.grid import CellBlock, Row, TableLayout
from mtreg.io.files.request import Request
from mtreg.io.text.cells import VALUE, Form, form_matrix

MOST_FOOTER_ROWS = 40
_TOTAL = re.compile(r"(grand )?totals?|sum|summe|gesamt|somme|合计|总计|合計", re.IGNORECASE)
_STATISTIC = re.compile(
    r"mean|average|avg\.?|median|mittelwert|moyenne|promedio|平均值?|标准差|min(imum)?|max(imum)?"
    r"|(std?\.?|standard) ?(dev(\.|iation)?)?|sd|variance|range|count|%? ?(rsd|cv)[ (%)]*",
    re.IGNORECASE,
)
_LETTERS = re.compile(r"[^\W\d]{3}")


def data_blocks(
    blocks: Iterable[CellBlock], layout: TableLayout, head: list[Row], request: Request
) -> Iterator[CellBlock]:
    """Yield the blocks with only their data, and warn of any dropped rows that may be data."""
    held: deque[CellBlock] = deque()
    for block in blocks:
        block = _without_header(block.without(grid.empty_rows(block.cells)), layout, head)
        if len(block.lines):
            held.append(block)
        while sum(len(later.lines) for later in list(held)[1:]) > MOST_FOOTER_ROWS:
            yield _checked(held.popleft())

    above = [row for row in head if row.line >= layout.first_line]
    footer = _Tail(above).footer(held) if held and above else []
    if notable := [row for row in footer if not row.is_comment]:
        request.note(
            "footer",
            f"Line {notable[0].line} ({_label(notable[0])[:40]!r}) and any below it are taken for "
            "totals or notes, and left out. If they are data, move them up.",
        )
    for block in held:
        data = block.without(pl.Series(block.lines >= footer[0].line)) if footer else block
        if len(data.lines):
            yield _checked(data)


def _without_header(block: CellBlock, layout: TableLayout, head: list[Row]) -> CellBlock:
    """Drop repeats of the header and its units, which joined files and restarted loggers have."""
    for row in (row for row in head if layout.header_line <= row.line < layout.first_line):
        typed = zip(row.cells, block.cells.dtypes, strict=False)
        if block.cells.width < 2 or any(cell and dtype != pl.String for cell, dtype in typed):
            continue
        is_same = pl.repeat(True, block.cells.height, eager=True)
        for column, cell in zip(block.cells, row.cells, strict=False):
            if is_same.any():
                is_same &= column.eq_missing(cell or None)
        block = block.without(is_same)
    return block


def _checked(block: CellBlock) -> CellBlock:
    if block.short_row is not None and block.short_row.line <= block.lines[-1]:
        raise grid.wrong_length_error(block.short_row, block.cells.width)
    return block


def _label(row: Row) -> str:
    return next(filter(None, row.cells), "")


def _rows_upward(blocks: Reversible[CellBlock]) -> Iterator[Row]:
    for block in reversed(blocks):
        for index in reversed(range(len(block.lines))):
            cells = ["" if cell is None else str(cell) for cell in block.cells.row(index)]
            yield Row(int(block.lines[index]), cells)


class _Tail:
    """A finder of footers, which judges the last rows of a table against its first rows."""

    def __init__(self, first_rows: list[Row]) -> None:
        self.first_rows = first_rows

    def footer(self, blocks: Reversible[CellBlock]) -> list[Row]:
        passed: list[Row] = []
        n_footer = 0
        for row, above in islice(pairwise(_rows_upward(blocks)), MOST_FOOTER_ROWS):
            passed.insert(0, row)
            label, n_filled = _label(row), sum(map(bool, row.cells))
            is_sparse = n_filled < len(row.cells) and n_filled <= max(len(row.cells) // 2, 2)
            is_apart = row.line > above.end + 1
            if self._is_summary(row, is_apart) or (is_sparse and row.is_comment):
                n_footer = len(passed)
            elif not is_sparse or not form_matrix([[label]], 1)[0, 0] & Form.WORD:
                break
            elif self._is_note(row, is_apart):
                n_footer = len(passed)
            elif n_filled > 1 and not self._has_word_among_values(row):
                break
        return passed[len(passed) - n_footer :]

    def _column_above(self, row: Row, column: int) -> list[str]:
        rows = (other for other in self.first_rows if other.line < row.line)
        return [other.cells[column] for other in rows if column < len(other.cells)]

    def _holds_values(self, row: Row, column: int) -> bool:
        cells = [cell for cell in self._column_above(row, column) if cell][:50]
        return 2 * int(np.count_nonzero(form_matrix([cells], len(cells)) & VALUE)) > len(cells)

    def _has_word_among_values(self, row: Row) -> bool:
        columns = [column for column, cell in enumerate(row.cells) if _LETTERS.search(cell)][:3]
        forms = form_matrix([[row.cells[column] for column in columns]], len(columns))[0]
        words = np.array(columns, dtype=np.intp)[forms & Form.WORD > 0]
        return any(self._holds_values(row, column) for column in words)

    def _is_note(self, row: Row, is_apart: bool) -> bool:
        """Tell whether a sparse row is a note, and not a sample whose values are missing."""
        label = _label(row)
        if sum(map(bool, row.cells)) > 1:
            return is_apart and self._has_word_among_values(row)
        others = self._column_above(row, row.cells.index(label))
        is_sentence = label.count(" ") > 2 + np.median([cell.count(" ") for cell in others] or [0])
        return (is_apart and " " in label) or is_sentence or self._has_word_among_values(row)

    def _is_summary(self, row: Row, is_apart: bool) -> bool:
        label = _label(row)
        column, word = row.cells.index(label), label.rstrip(": ")
        if not _TOTAL.fullmatch(word) and not _STATISTIC.fullmatch(word):
            return False
        others = self._column_above(row, column)
        if label in others:
            return False
        # "Average" may be a grade. It is a summary only below an empty line, another summary,
        # identifiers or numbers.
        is_below_summary = bool(others and _STATISTIC.fullmatch(others[-1].rstrip(": ")))
        are_identifiers = len(set(others)) == len(others) > 5
        is_sure = is_apart or is_below_summary or are_identifiers or bool(_TOTAL.fullmatch(word))
        return is_sure or self._holds_values(row, column)
