"""Finding where a table starts, below titles, comments and settings, and its column names."""

import re
from collections import Counter

import numpy as np
import polars as pl

from mtreg.base.errors import InputError
from mtreg.base.limits import check_column_count
from mtreg.io.files.grid import Grid, Row, TableLayout, is_optional, no_rows_error, usual_length
from mtreg.io.names import tidy
from mtreg.io.text.cells import NEAR_NUMBER, VALUE, Form, form_matrix
from mtreg.io.text.numbers import parse_numbers
from mtreg.numerics.arrays import Bools, Ints

_SYMBOL = (
    r"[nuµμmcdhkMG]?(?:m|g|s|l|L|A|V|W|Wh|J|N|Pa|Hz|K|S|T|mol|bar|Ω|ohm|eV|Nm)"
    r"|°[CF]?|℃|C|F|deg ?[CF]?|%|‰|pp[mbt]|rpm|psi|atm|dB|min|h|hr|d|t|sec|ft|in|lb|mph|kcal|pH"
    r"|(?:wt|vol|at|mol)\.? ?%|days?|years?|hours?|units?|counts?|pcs|EUR|USD|[$€£]|a\.u\.|1"
)
_FACTOR = rf"(?:{_SYMBOL})(?:\^?-?[1-4]|[²³])?"
_UNIT = re.compile(rf"\[.*\]|\(.*\)|:?[-=]+:?|(?:in )?{_FACTOR}(?:[/·*. ]{_FACTOR}){{0,4}}")
_MOST_SETTINGS_LIKE_DATA = 6  # rows; more than these are a table of their own


def find_layout(grid: Grid, header_row: int | None) -> TableLayout:
    if not grid.head and header_row:
        raise InputError(f"--header-row names line {header_row}, but the table has ended by then.")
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
        later = self._later_rows()
        self.width = usual_length([self.rows[i].cells for i in later])
        check_column_count(self.width)
        self.body = [i for i in later if len(self.rows[i].cells) == self.width]

        self.forms = form_matrix([row.cells for row in self.rows], self.width)
        self.is_filled = self.forms > 0
        kinds = np.bitwise_or.reduce(self.forms[self.body]) & VALUE
        self.is_value = self.forms & np.where(kinds, kinds, VALUE) > 0
        # 400nm may be a name, and so may a date above numbers.
        self.is_word = (self.forms & (Form.WORD | Form.QUANTITY | VALUE) > 0) & ~self.is_value
        values, words = self.is_value[self.body].sum(0), self.is_word[self.body].sum(0)
        self.holds_values = (values > 0) & (values >= words)
        self.n_values = self.is_value[:, self.holds_values].sum(1)
        self.n_words = self.is_word[:, self.holds_values].sum(1)
        self.is_labels = self.n_words > self.n_values
        self.n_filled = self.is_filled.sum(1)
        self.is_used: Bools = self.is_filled[self.body].sum(0) > 0
        self.usual_fill = int(np.median(self.n_filled[self.body]))

    def find_header(self) -> TableLayout:
        half_full = np.flatnonzero(2 * self.n_filled >= self.usual_fill).tolist()
        wide = [i for i in half_full if not self._is_aside(i)] or [0]
        if not self.holds_values.any():
            fullest = next((i for i in wide if self.n_filled[i] >= self.usual_fill - 1), wide[0])
            return self.below(fullest, self.names_in(fullest))

        first_data = next((i for i in wide if self._is_full_of_data(i)), self.body[0])
        labels = [i for i in wide if i < first_data and self.is_labels[i]]
        labels = [i for i in labels if not (i - 1 in labels and self._holds_units_of(i, i - 1))]
        stop = min(first_data + _MOST_SETTINGS_LIKE_DATA, len(self.rows) - 1)
        labels += [i for i in range(first_data, stop) if self._is_late_header(i)]
        if labels:
            return self._warning_of_rows_above(self._with_second_row(self._best_of(labels)))

        first = next((i for i in wide if self._fits(i)), wide[0])
        # Of two comments that fit, the one that repeats itself is the units.
        comments = [self._names_in_comment(i) for i in range(max(first - 2, 0), first)]
        if comments and comments[-1]:
            names = max(reversed(comments), key=lambda names: len(set(names)))
            return self.below(first - 1, names)
        n_words, n_values = self.n_words[first], self.n_values[first]
        if (n_words > 0 and n_words >= n_values) or self._is_numbered_header(first):
            return self.below(first, self.names_in(first))
        is_sparse_data = ~self.is_comment & (self.n_values > 0) & (self.n_words == 0)
        while first > 0 and is_sparse_data[first - 1]:
            first -= 1
        warning = (
            f"Line {self.rows[first].line} looks like data, so the columns are named column_1, "
            f"column_2 and so on. If it is the header, give --header-row {self.rows[first].line}; "
            "--header-row 0 says that there is none."
        )
        return self.without_header(first)._replace(warning=warning)

    def without_header(self, first: int) -> TableLayout:
        return TableLayout([""] * self.width, self.rows[first].line, self.rows[first].line)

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

    def below(self, header: int, names: list[str]) -> TableLayout:
        """Return the layout whose data follows this header row and any rows of units or notes."""
        check_column_count(len(names))
        last, warning = header, None
        for i in range(header + 1, len(self.rows)):
            if not self._holds_units(i):
                if i + 1 == len(self.rows) or not self._describes_columns(i):
                    break
                line = self.rows[i].line
                warning = warning or (
                    f"Line {line} has only words, so it is taken for units or notes and left "
                    f"out. If it holds the names, give --header-row {line}."
                )
            last = i
        return TableLayout(names, self.rows[header].line, self.rows[last].end + 1, warning)

    def _later_rows(self) -> Ints:
        """Return the later half of the rows, not counting comments or settings on top."""
        rows = np.flatnonzero(~self.is_comment) if not self.is_comment.all() else np.array([0])
        is_wide = np.array([len(list(filter(None, self.rows[i].cells))) > 2 for i in rows])
        start = int(is_wide.argmax())
        if len(rows) - start > 3 and is_wide[start:].mean() > 0.75:
            rows = rows[start:]
        return rows[len(rows) // 2 :]

    def _warning_of_rows_above(self, layout: TableLayout) -> TableLayout:
        for i in range(sum(row.line < layout.header_line for row in self.rows)):
            if self.n_values[i] > 1 and self._is_full_of_data(i) and not self.is_comment[i]:
                warning = (
                    f"The header is taken to be line {layout.header_line}, so the values above "
                    f"it, as on line {self.rows[i].line}, are left out. If not, give --header-row."
                )
                return layout._replace(warning=warning)
        return layout

    def _is_comment(self, row: Row) -> bool:
        names_a_column = row.cells[0] in ("#", "%") and self.separator != " " and len(row.cells) > 1
        return row.is_comment and not names_a_column

    def _is_aside(self, i: int) -> bool:
        """Tell whether the row is a comment or a title."""
        is_lone = self.n_filled[i] == 1 and self.usual_fill > 1
        return bool(self.is_comment[i] or (is_lone and self.is_filled[i, self.is_used.argmax()]))

    def _fits(self, i: int) -> bool:
        cells = self.rows[i].cells
        n_used = self.width - self.is_used[::-1].argmax()
        return len(cells) >= int(n_used) and all(
            map(is_optional, filter(None, cells[self.width :]))
        )

    def _is_full_of_data(self, i: int) -> bool:
        is_full = self.n_filled[i] >= self.usual_fill
        return bool(is_full and self.n_values[i] > self.n_words[i] and not self._is_setting(i))

    def _is_setting(self, i: int) -> bool:
        """Tell whether the row is a setting like "Gain, 2, 5", where data starts with a value."""
        first = self.is_used.argmax()
        return bool(self.holds_values[first] and self.is_word[i, first] and self.n_values[i])

    def _is_late_header(self, i: int) -> bool:
        """Tell whether the row names every column of values and follows an empty line.

        Such a row is a header even if the rows above the empty line look like data.
        """
        is_named = self.n_words[i] == self.holds_values.sum() > 1
        is_new = all(row.cells != self.rows[i].cells for row in self.rows[:i])
        return bool(is_named and is_new and self._fits(i) and not self._follows(i))

    def _follows(self, i: int) -> bool:
        return 0 < i < len(self.rows) and self.rows[i].line == self.rows[i - 1].end + 1

    def _best_of(self, labels: list[int]) -> int:
        """Return the row with the most names. A tie goes to the first after the last settings."""
        paragraph = np.cumsum(
            [not self._follows(i) or self._is_setting(i - 1) for i in range(labels[-1] + 1)]
        )

        def merit(i: int) -> tuple[bool, int, int, int]:
            n_names = len(set(self.rows[i].cells) - {""})
            return self._fits(i), n_names, -self.n_values[i], paragraph[i]

        return max(labels, key=merit)

    def _with_second_row(self, header: int) -> TableLayout:
        """Return the layout, with missing or repeated names completed from an adjacent row."""
        names = self.names_in(header)
        counts = Counter(names)
        lacking = [
            column
            for column, name in enumerate(names[: self.width])
            if self.is_used[column] and (not name or counts[name] > 1)
        ]
        above, under = header - 1, header + 1
        if lacking and self._follows(under) and self._completes(under, lacking):
            layout = self.below(under, _joined(names, self.names_in(under)))
            return layout._replace(header_line=self.rows[header].line)
        if lacking and self._follows(header) and self._fits(above) and not self._is_aside(above):
            layout = self.below(header, _joined(self.names_in(above), names))
            return layout._replace(header_line=self.rows[above].line)
        return self.below(header, names)

    def _completes(self, i: int, lacking: list[int]) -> bool:
        if not self._fits(i) or not self.is_filled[i, lacking].any():
            return False
        if self.n_values[i] or self._holds_units(i):
            return self._subdivides(i, lacking)
        return bool(self.is_labels[i])

    def _subdivides(self, i: int, lacking: list[int]) -> bool:
        """Tell whether cells such as 7, 14, 28 or C, N lie under group names, and only there."""
        is_named = self.is_filled[i - 1]
        is_grouped = np.isin(np.arange(self.width), lacking) & ~is_named
        is_grouped[: is_named.argmax()] = False  # row labels have no name either
        is_grouped[:-1] |= is_grouped[1:]
        others = self.is_used & ~is_grouped
        is_whole = is_grouped.any() and self.is_filled[i, is_grouped & self.is_used].all()
        return bool(is_whole and others.any() and not self.is_filled[i, others].any())

    def _names_in_comment(self, i: int) -> list[str]:
        """Return the names in a commented header, as `numpy.savetxt` writes one, if any."""
        names = [tidy(cell) for cell in self.rows[i].cells]
        if self.separator == " " and names[0] in ("#", "%"):
            del names[0]
        else:
            names[0] = re.sub("^#+ *|^% " if self.separator == " " else "^#+ *", "", names[0])
        return names if self.is_comment[i] and len(names) == self.width else []

    def _is_numbered_header(self, i: int) -> bool:
        """Tell whether a row of numbers names the columns: 0, 1, 2, or years, or wavelengths."""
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
        if first[0] in (0, 1) and (np.diff(first) == 1).all():
            has_fractions = rest % 1 > 0
            if first[0] == 0:  # as pandas numbers the columns
                return bool(has_fractions.any() or len(first) > 3)
            return bool(has_fractions.mean() > 0.5 and len(first) > 2 and len(later) > 4)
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
        is_blank = set(cells) <= {"-", ""} and self.width > 1
        return (self.n_words[i] > 0 or is_blank) and not has_values and 2 * n_units > len(written)

    def _holds_units_of(self, i: int, header: int) -> bool:
        is_named = self.is_filled[header] | ~self.is_filled[i] | ~self.holds_values
        return self._holds_units(i) and bool(is_named.all())

    def _describes_columns(self, i: int) -> bool:
        """Tell whether the row describes the columns in words.

        A first sample that says "failed" in every column does not count.
        """
        words = {self.rows[i].cells[j] for j in np.flatnonzero(self.holds_values & self.is_word[i])}
        is_varied = len(words) > max(1, self.n_words[i] // 2)
        has_label = self.is_filled[i, ~self.holds_values].any()
        has_numbers = (self.forms[i] & (VALUE | NEAR_NUMBER)).any()
        is_description = is_varied or (self.n_words[i] > 1 and not has_label)
        return bool(is_description and not has_numbers and not self.is_comment[i])


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    """Return the lower names, each with its group's name in front if it is not enough alone."""
    counts, group, names = Counter(lower), "", []
    for above, name in zip(upper + [""] * len(lower), lower, strict=False):
        group = above or (group if name else "")  # a merged cell is written once, on its left
        is_enough = name and counts[name] == 1 and not name[0].isdigit()
        names.append(name if is_enough else f"{group} {name}".strip())
    return names
