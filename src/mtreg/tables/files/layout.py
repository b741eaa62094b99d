"""Where the table lies among titles, comments, group names, units, totals and notes."""

import re
import warnings
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from mtreg.errors import DataWarning, InputError
from mtreg.limits import check_column_count
from mtreg.tables.files.cells import NEAR_NUMBER, VALUE, Form, form_matrix
from mtreg.tables.files.grid import Block, Grid, Layout, Row, filled_rows, has_empty_rows
from mtreg.tables.files.numbers import parse_numbers
from mtreg.tables.names import tidy

_SYMBOL = (
    r"[nuµμmcdhkMG]?(?:m|g|s|l|L|A|V|W|Wh|J|N|Pa|Hz|K|S|T|mol|bar|Ω|ohm|eV|Nm)"
    r"|°[CF]?|℃|C|F|deg ?[CF]?|%|‰|pp[mbt]|rpm|psi|atm|dB|min|h|hr|d|t|sec|ft|in|lb|mph|kcal|pH"
    r"|(?:wt|vol|at|mol)\.? ?%|days?|years?|hours?|units?|counts?|pcs|EUR|USD|[$€£]|a\.u\.|1"
)
_FACTOR = rf"(?:{_SYMBOL})(?:\^?-?[1-4]|[²³])?"
_UNIT = re.compile(rf"\[.*\]|\(.*\)|:?[-=]+:?|(?:in )?{_FACTOR}(?:[/·*. ]{_FACTOR}){{0,4}}")
_TOTAL = re.compile(r"(grand )?totals?|sum|summe|gesamt|somme|合计|总计|合計", re.IGNORECASE)
_SUMMARY = re.compile(r"mean|average|avg\.?|median|std\.?|stdev|sd|min|max|平均值?", re.IGNORECASE)
_MOST_FOOTER_ROWS = 20


def no_rows_error() -> InputError:
    return InputError("The table has no rows of data. Check that the file is the right one.")


def usual_length(rows: list[list[str]]) -> int:
    """The length of the rows that hold the most cells between them."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda length: length * counts[length])


def find_layout(grid: Grid, header_row: int | None) -> Layout:
    if not grid.head:
        raise no_rows_error()
    head = Head(grid)
    if header_row == 0:
        return head.without_header(int(np.argmin(head.is_comment)))
    if header_row is not None:
        if grid.head[0].line != header_row:
            raise InputError(f"--header-row names line {header_row}, which is empty.")
        return head.below(0, head.names_in(0))
    return head.find_header()


class Head:
    """The first rows of a table. Its header has words where the rows below have values."""

    def __init__(self, grid: Grid) -> None:
        self.rows, self.separator = grid.head, grid.separator
        self.is_comment = np.array([self._is_comment(row) for row in self.rows])
        others = np.flatnonzero(~self.is_comment) if not self.is_comment.all() else np.array([0])
        later = others[len(others) // 2 :]
        self.width = usual_length([self.rows[i].cells for i in later])
        check_column_count(self.width)
        self.body = [i for i in later if len(self.rows[i].cells) == self.width]

        self.forms = form_matrix([row.cells for row in self.rows], self.width)
        self.is_filled = self.forms > 0
        self.is_value = self.forms & VALUE > 0
        self.is_word = self.forms & (Form.WORD | Form.QUANTITY) > 0  # 400nm may be a name
        values, words = self.is_value[self.body].sum(0), self.is_word[self.body].sum(0)
        self.holds_values = (values > 0) & (values >= words)
        self.n_values = self.is_value[:, self.holds_values].sum(1)
        self.n_words = self.is_word[:, self.holds_values].sum(1)
        self.n_filled = self.is_filled.sum(1)
        self.is_used = self.is_filled[self.body].any(0)
        self.usual_fill = int(np.median(self.n_filled[self.body]))

    def find_header(self) -> Layout:
        wide = [i for i in range(len(self.rows)) if self._is_wide(i)] or [0]
        if not self.holds_values.any():
            fullest = next((i for i in wide if self.n_filled[i] >= self.usual_fill - 1), wide[0])
            return self.below(fullest, self.names_in(fullest))

        first_data = next((i for i in wide if self._is_full_of_data(i)), self.body[0])
        labels = [i for i in wide if i < first_data and self._is_labels(i)]
        labels = [i for i in labels if not (i - 1 in labels and self._holds_units_of(i, i - 1))]
        if labels:
            return self._with_second_row(self._best_of(labels))

        first = next((i for i in wide if self._fits(i)), wide[0])
        if first > 0 and (names := self._names_in_comment(first - 1)):
            return self.below(first - 1, names)
        if 0 < self.n_words[first] >= self.n_values[first] or self._is_numbered_header(first):
            return self.below(first, self.names_in(first))
        while first > 0 and self._is_sparse_data(first - 1):
            first -= 1
        warning = (
            f"Line {self.rows[first].line} looks like data, so the columns are named column_1, "
            f"column_2 and so on. If it is the header, give --header-row {self.rows[first].line}; "
            "--header-row 0 says that there is none."
        )
        return replace(self.without_header(first), warning=warning)

    def without_header(self, first: int) -> Layout:
        return Layout([""] * self.width, self.rows[first].line, has_header=False)

    def names_in(self, index: int) -> list[str]:
        names = [tidy(cell) for cell in self.rows[index].cells]
        # R and pandas give no name to the column of row names.
        lacks_first = len(names) == self.width - 1 and self.is_filled[self.body, -1].any()
        row_names = [self.rows[i].cells[0] for i in self.body]
        numbers = [str(i - index + shift) for shift in (0, -1) for i in self.body]
        is_counted = row_names in (numbers[: len(row_names)], numbers[len(row_names) :])
        is_named = self.is_word[self.body, 0].all() and len(set(row_names)) == len(row_names)
        is_marked = self.separator == " " or all(self.rows[i].is_quoted for i in self.body)
        return ["", *names] if lacks_first and is_marked and (is_counted or is_named) else names

    def below(self, header: int, names: list[str]) -> Layout:
        """The layout whose data follows this row, and the row of units if there is one."""
        check_column_count(len(names))
        last, warning = header, None
        while last + 1 < len(self.rows) and self._holds_units(last + 1):
            last += 1
        if last == header and last + 2 < len(self.rows) and self._describes_columns(last + 1):
            last += 1
            warning = (
                f"Line {self.rows[last].line} has only words, so it is taken for units or notes "
                f"and left out. If it holds the names, give --header-row {self.rows[last].line}."
            )
        return Layout(names, self.rows[last].end + 1, warning=warning)

    def _is_comment(self, row: Row) -> bool:
        names_a_column = row.cells[0] in ("#", "%") and self.separator != " " and len(row.cells) > 1
        return row.is_comment and not names_a_column

    def _is_wide(self, i: int) -> bool:
        return not self._is_aside(i) and 2 * self.n_filled[i] >= self.usual_fill

    def _is_aside(self, i: int) -> bool:
        """Whether the row is a comment or a title."""
        is_lone = self.n_filled[i] == 1 < self.usual_fill
        return bool(self.is_comment[i] or (is_lone and self.is_filled[i, self.is_used.argmax()]))

    def _fits(self, i: int) -> bool:
        cells = self.rows[i].cells
        n_used = self.width - self.is_used[::-1].argmax()
        return len(cells) >= n_used and not any(cells[self.width :])

    def _is_labels(self, i: int) -> bool:
        return bool(self.n_words[i] > self.n_values[i])

    def _is_full_of_data(self, i: int) -> bool:
        return bool(self.n_values[i] > self.n_words[i] and self.n_filled[i] >= self.usual_fill)

    def _is_sparse_data(self, i: int) -> bool:
        return not self.is_comment[i] and bool(self.n_values[i]) and not self.n_words[i]

    def _follows(self, i: int) -> bool:
        return 0 < i < len(self.rows) and self.rows[i].line == self.rows[i - 1].end + 1

    def _best_of(self, labels: list[int]) -> int:
        """The row with the most names. A tie goes to the first row after the last empty line."""
        paragraph = np.cumsum([not self._follows(i) for i in range(labels[-1] + 1)])

        def merit(i: int) -> tuple[bool, int, int]:
            return self._fits(i), len(set(self.rows[i].cells) - {""}), paragraph[i]

        return max(labels, key=merit)

    def _with_second_row(self, header: int) -> Layout:
        """Names that are missing or repeated are completed from the row below or above."""
        names = self.names_in(header)
        counts = Counter(names)
        lacking = [
            column
            for column, name in enumerate(names[: self.width])
            if self.is_used[column] and (not name or counts[name] > 1)
        ]
        above, under = header - 1, header + 1
        if lacking and self._follows(under) and self._completes(under, lacking):
            return self.below(under, _joined(names, self.names_in(under)))
        if lacking and self._follows(header) and self._fits(above) and not self._is_aside(above):
            return self.below(header, _joined(self.names_in(above), names))
        return self.below(header, names)

    def _completes(self, i: int, lacking: list[int]) -> bool:
        is_names = self._fits(i) and self._is_labels(i) and not self.n_values[i]
        return is_names and self.is_filled[i, lacking].any() and not self._holds_units(i)

    def _names_in_comment(self, i: int) -> list[str] | None:
        """As `numpy.savetxt` writes a header."""
        names = [tidy(cell) for cell in self.rows[i].cells]
        if self.separator == " " and names[0] in ("#", "%"):
            del names[0]
        elif names[0].startswith("#"):
            names[0] = names[0].lstrip("# ")
        return names if self.is_comment[i] and len(names) == self.width else None

    def _is_numbered_header(self, i: int) -> bool:
        """Whether a row of numbers names the columns: 0, 1, 2, or years, or wavelengths."""
        columns = np.flatnonzero(self.holds_values & self.is_value[i])
        later = [j for j in self.body if j > i]
        if len(columns) < 2 or not later:
            return False
        cells = [self.rows[j].cells[column] for j in (i, *later) for column in columns]
        numbers = parse_numbers(pl.Series(cells)).to_numpy().reshape(-1, len(columns))
        first, rest = numbers[0], numbers[1:]
        if not ((np.diff(first) > 0).all() or (np.diff(first) < 0).all()):
            return False
        if self.n_words[i]:
            return True
        if np.array_equal(first, np.arange(len(first))):
            return bool((rest % 1 > 0).any() or len(first) > 3)
        is_far = (np.abs(first) > 2 * np.nan_to_num(np.abs(rest)).max(0)).all()
        has_label = self.is_word[i].any() or not self.is_filled[i].all()
        return bool(is_far and (has_label or len(first) > 3))

    def _holds_units(self, i: int) -> bool:
        cells = (self.rows[i].cells + [""] * self.width)[: self.width]
        written = [
            cells[column] for column in np.flatnonzero(self.holds_values & self.is_filled[i])
        ]
        if written and all(cell.startswith(("---", ":--", "===")) for cell in filter(None, cells)):
            return True  # a rule under the header
        n_units = sum(bool(_UNIT.fullmatch(cell)) for cell in written)
        has_values = self.n_values[i] > written.count("1")
        # Dashes alone say "no unit", unless the row has a label and so is a sample without values.
        is_blank = set(cells) <= {"-", ""} and self.width > 2
        return (self.n_words[i] > 0 or is_blank) and not has_values and 2 * n_units > len(written)

    def _holds_units_of(self, i: int, header: int) -> bool:
        is_named = self.is_filled[header] | ~self.is_filled[i] | ~self.holds_values
        return self._holds_units(i) and bool(is_named.all())

    def _describes_columns(self, i: int) -> bool:
        """Different words over all the values, unlike a first sample that is all `n.d.`."""
        words = {self.rows[i].cells[j] for j in np.flatnonzero(self.holds_values & self.is_word[i])}
        is_varied = len(words) > max(1, self.n_words[i] // 2)
        has_numbers = (self.forms[i] & (VALUE | NEAR_NUMBER)).any()
        return is_varied and not has_numbers and not self.is_comment[i]


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    """The lower names, with their group's name in front where they are empty or repeated."""
    counts, group, names = Counter(lower), "", []
    for above, name in zip(upper + [""] * len(lower), lower, strict=False):
        group = above or (group if name else "")  # a merged cell is written once, on its left
        names.append(name if name and counts[name] == 1 else f"{group} {name}".strip())
    return names


def data_blocks(blocks: Iterator[Block], head: list[Row], *, warn: bool) -> Iterator[Block]:
    """The blocks without their empty rows, and without the totals and notes below the table."""
    held: deque[Block] = deque()
    for block in map(_without_empty_rows, blocks):
        if len(block.lines):
            held.append(block)
        while sum(len(later.lines) for later in list(held)[1:]) > _MOST_FOOTER_ROWS:
            yield _checked(held.popleft())

    tail = [row for block in held for row in _last_rows(block)][-_MOST_FOOTER_ROWS - 1 :]
    footer = tail[_footer_start(tail, head) :]
    if warn and (notable := [row for row in footer if not row.is_comment]):
        warnings.warn(
            f"Line {notable[0].line} ({_label(notable[0])[:40]!r}) and any below it are taken for "
            "totals or notes, and left out. If they are data, move them up.",
            DataWarning,
            stacklevel=2,
        )
    for block in held:
        height = int(np.searchsorted(block.lines, footer[0].line)) if footer else len(block.lines)
        if height:
            yield _checked(replace(block, cells=block.cells[:height], lines=block.lines[:height]))


def _without_empty_rows(block: Block) -> Block:
    if not has_empty_rows(block.cells):
        return block
    is_filled = filled_rows(block.cells)
    lines = block.lines[is_filled.to_numpy()]
    return replace(block, cells=block.cells.filter(is_filled), lines=lines)


def _checked(block: Block) -> Block:
    if block.lone_cell_line is not None and block.lone_cell_line <= block.lines[-1]:
        raise wrong_length_error(block.lone_cell_line, 1, block.cells.width)
    return block


def wrong_length_error(line: int, length: int, width: int) -> InputError:
    return InputError(
        f"Line {line} has {length:,} {'cell' if length == 1 else 'cells'}, but the table has "
        f"{width:,} columns. Correct that line, or give the right --sep or --header-row."
    )


def _last_rows(block: Block) -> list[Row]:
    count = _MOST_FOOTER_ROWS + 1
    rows = zip(block.lines[-count:].tolist(), block.cells.tail(count).rows(), strict=True)
    return [Row(line, ["" if cell is None else str(cell) for cell in row]) for line, row in rows]


def _label(row: Row) -> str:
    return next(filter(None, row.cells), "")


def _footer_start(tail: list[Row], head: list[Row]) -> int:
    start = len(tail)
    for index, (above, row) in reversed(list(enumerate(pairwise(tail), start=1))):
        is_lone = len(row.cells) > 1 and sum(map(bool, row.cells)) == 1
        if _is_total(row, head):
            start = index
        elif not is_lone or not form_matrix([[_label(row)]], 1)[0, 0] & Form.WORD:
            break
        elif row.is_comment or (row.line > above.line + 1 and " " in _label(row)):
            start = index  # without the gap above, it may be a row whose values are missing
    return start


def _is_total(row: Row, head: list[Row]) -> bool:
    label = _label(row)
    column, word = row.cells.index(label), label.rstrip(": ")
    if not _TOTAL.fullmatch(word) and not _SUMMARY.fullmatch(word):
        return False
    above = [r.cells[column] for r in head if r.line < row.line and column < len(r.cells)]
    if label in above:
        return False
    # "Average" may be a grade; it is a summary under identifiers or numbers only.
    is_category = form_matrix([above[1:]], len(above[1:]))[0] & VALUE == 0
    return (
        bool(_TOTAL.fullmatch(word)) or not is_category.all() or len(set(above)) == len(above) > 5
    )
