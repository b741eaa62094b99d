"""The type of each column, decided from the forms of all its cells."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import NamedTuple

import polars as pl

from mtreg.base.errors import quoted
from mtreg.base.limits import MAX_CELL_CHARACTERS, long_cell_error
from mtreg.io.files.grid import CellBlock, Plain
from mtreg.io.loaded import ReadOptions
from mtreg.io.text.cells import CURRENCIES, NEAR_NUMBER, ORDERS, VALUE, Form, forms_of
from mtreg.io.values import words_among_numbers_message
from mtreg.numerics.arrays import Ints

_EXAMPLES, _CELLS_FOR_EXAMPLES = 3, 100
_MANY_CELLS = 10
_KIND_NAMES = {
    Form.NUMBER: "numbers",
    Form.DATE: "dates",
    Form.FLAG: "true and false",
    Form.TIME: "times",
}


class ColumnType(NamedTuple):
    dtype: pl.DataType
    decimal: str = "."
    date_order: str = "dmy"


TEXT = ColumnType(pl.String())


class Inference(NamedTuple):
    type: ColumnType
    ambiguity: str | None = None  # why the column stays text
    warning: str | None = None
    censored: str | None = None  # the decimal mark, if only detection limits keep it from numbers


@dataclass
class FormCounts:
    """How many cells of each form a column has, and the first few distinct ones, by text."""

    counts: dict[int, int] = field(default_factory=lambda: defaultdict(int))
    # For each form, the text of each example and its line in the file.
    examples: dict[int, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))

    @property
    def forms(self) -> int:
        return reduce(or_, self.counts, 0)

    def count(self, wanted: int, but: int = 0) -> int:
        wanted, but = int(wanted), int(but)  # an enum's own & is slow, and a table may be wide
        return sum(n for form, n in self.counts.items() if form & wanted and not form & but)

    def cells(self, wanted: int, but: int = 0) -> list[tuple[int, str]]:
        """Return example cells of the wanted forms with their lines, in the file's order."""
        forms = [form for form in self.examples if form & wanted and not form & but]
        return sorted((line, text) for form in forms for text, line in self.examples[form].items())

    def cite(self, wanted: int, most: int = _EXAMPLES, but: int = 0) -> str:
        cells = self.cells(wanted, but)[:most]
        return ", ".join(f"{text[:40]!r} on line {line}" for line, text in cells)


class Survey:
    def __init__(self, width: int, options: ReadOptions, separator: str | None) -> None:
        self.columns = [FormCounts() for _ in range(width)]
        self.options, self.separator = options, separator

    def of_only(self, positions: Collection[int]) -> "Survey":
        """Return a new survey that starts from this one's counts in the given columns."""
        survey = Survey(len(self.columns), self.options, self.separator)
        for position in positions:
            survey.columns[position].counts.update(self.columns[position].counts)
        return survey

    def add(self, block: CellBlock) -> None:
        """Count the cells of the block's text columns."""
        texts = block.cells.select(pl.col(pl.String)).get_columns()
        check_cell_lengths(texts, block.lines)
        texts = [column for column in texts if not self._add_more_words(column)]
        if not texts or not len(block.lines):
            return
        height, cells = len(block.lines), pl.concat(texts, rechunk=True)
        forms = forms_of(cells)
        if codes := self.options.missing_codes:
            forms[cells.is_in(codes).fill_null(False).to_numpy()] = Form.MISSING
        forms[cells.is_null().to_numpy()] = 0

        table = pl.DataFrame({"form": forms}).with_row_index()
        by_form = ["form", (pl.col("index") // height).alias("column")]
        groups = table.filter(pl.col("form") > 0).group_by(by_form)
        counts = groups.agg(pl.len(), pl.col("index").head(_CELLS_FOR_EXAMPLES))
        for form, column, count in counts.drop("index").iter_rows():
            self.columns[int(texts[column].name)].counts[form] += count

        early = counts.drop("len").explode("index")
        early = early.with_columns(text=cells.gather(early["index"]))
        shown = early.unique(["form", "column", "text"], keep="first", maintain_order=True)
        shown = shown.group_by("form", "column").head(_EXAMPLES)
        for form, column, place, text in shown.iter_rows():
            examples = self.columns[int(texts[column].name)].examples[form]
            if len(examples) < _EXAMPLES:
                examples.setdefault(text, int(block.lines[place % height]))

    def _add_more_words(self, column: pl.Series) -> bool:
        """Count a column as words without a closer look if that is safe, and tell if it was.

        It is safe if the column has held only words, and these cells all start with letters.
        """
        seen = self.columns[int(column.name)]
        is_words = seen.forms & ~Form.MISSING.value == Form.WORD and str(column.min()) >= "A"
        if is_words:
            seen.counts[Form.WORD] += column.count()
        return is_words

    def plain_columns(self, excluded: Collection[int]) -> dict[int, Plain]:
        """Return the columns that so far hold only values that Polars parses as mtreg does."""
        plain = {}
        for position, seen in enumerate(self.columns):
            kind = _PLAIN_TYPES.get(seen.forms & ~_MISSING_OR_PADDED)
            if kind is None or position in excluded:
                continue
            if kind.dtype != pl.Float64 or self.options.decimal in (None, kind.decimal):
                code = next(iter(seen.examples.get(Form.MISSING, {})), None)
                plain[position] = kind._replace(missing_code=code)
        return plain

    def spoiled(self, plain: Collection[int], inferred: list[Inference]) -> set[int]:
        """Return the plain columns to read again as text, as their spelling may matter."""
        has_commas = any(seen.forms & _ANY_COMMA for seen in self.columns)
        return {
            position
            for position in plain
            if inferred[position].type.dtype == pl.String
            or inferred[position].warning is not None
            or (has_commas and self.columns[position].forms & Form.POINT_OR_THOUSANDS)
        }

    def infer(self, names: list[str]) -> list[Inference]:
        kinds = [_main_kind(seen) for seen in self.columns]
        marks = orders = 0
        for seen, kind in zip(self.columns, kinds, strict=True):
            marks |= self._marks(seen) if kind == Form.NUMBER else 0
            orders |= seen.forms if kind == Form.DATE and not seen.forms & Form.UNORDERED else 0
        inferred = [
            self._infer(name, seen, kind, marks, orders)
            for name, seen, kind in zip(names, self.columns, kinds, strict=True)
        ]
        return self._blaming_lines(inferred)

    def _blaming_lines(self, inferred: list[Inference]) -> list[Inference]:
        """Reword the ambiguities to blame a line, if it holds the only word of several columns."""
        lone_words = {
            position: seen.cells(Form.WORD)[0]
            for position, seen in enumerate(self.columns)
            if inferred[position].ambiguity and seen.count(Form.WORD) == seen.count(_NO_VALUE) == 1
        }
        n_words = Counter(line for line, _ in lone_words.values())
        causes = {
            line: f"Line {line} has words such as {word[:40]!r} in {n_words[line]:,} columns where "
            "every other line has values. If it is a second header or a note, delete it; if it "
            "is a sample, mark its words as missing with --na."
            for line, word in lone_words.values()
            if n_words[line] > 1
        }
        for position, (line, _) in lone_words.items():
            if line in causes:
                inferred[position] = Inference(TEXT, causes[line])
        return inferred

    def _infer(self, name: str, seen: FormCounts, kind: Form, marks: int, orders: int) -> Inference:
        misfits = _ANY_CELL & ~kind
        if not seen.count(misfits | kind):
            return Inference(ColumnType(pl.Float64()))
        if _holds_dotted_times(seen):
            return Inference(_time_type(seen))
        if seen.forms & Form.UNORDERED and not seen.count(_ANY_CELL, but=_ANY_DATE):
            return self._infer_unordered_date(name, seen)
        if seen.forms & Form.LIMIT and not seen.count(_ANY_CELL, but=Form.NUMBER | Form.LIMIT):
            return self._infer_censored(name, seen, marks)
        if kind == Form.WORD:
            return Inference(TEXT, warning=_units_warning(name, seen) or _words_warning(name, seen))
        if count := seen.count(misfits, but=Form.LIMIT) or seen.count(misfits):
            cited = seen.cite(misfits, but=Form.LIMIT) or seen.cite(misfits)
            return Inference(TEXT, _misfits_message(name, kind, count, cited))
        if kind == Form.NUMBER:
            return self._infer_number(name, seen, marks)
        if kind == Form.DATE:
            return self._infer_date(name, seen, orders)
        if kind == Form.FLAG:
            return Inference(ColumnType(pl.Boolean()))
        return Inference(_time_type(seen))

    def _marks(self, seen: FormCounts) -> int:
        """Return the decimal marks that a column of numbers is sure to use."""
        marks = seen.forms & (Form.POINT | Form.COMMA)
        if self.separator is None and not seen.forms & Form.GROUPED:
            return marks & ~Form.POINT  # a sheet's stored numbers have points in every country
        return marks

    def _infer_censored(self, name: str, seen: FormCounts, file_marks: int) -> Inference:
        """Infer the type of a column with detection limits, which only a target may hold."""
        number = self._infer_number(name, seen, file_marks)
        if not seen.forms & Form.NUMBER:  # <18 and >65 may be labels
            decimal = None if number.ambiguity else number.type.decimal
            return Inference(TEXT, warning=_units_warning(name, seen), censored=decimal)
        if number.ambiguity:
            return number
        count, cited = seen.count(Form.LIMIT), seen.cite(Form.LIMIT)
        ambiguity = _misfits_message(name, Form.NUMBER, count, cited)
        ambiguity += " In a target they can stay, as detection limits."
        return Inference(TEXT, ambiguity, number.warning, number.type.decimal)

    def _infer_number(self, name: str, seen: FormCounts, file_marks: int) -> Inference:
        forms, decimal, warning = seen.forms, self.options.decimal, None
        if not forms & Form.NOT_INTEGER:
            return Inference(ColumnType(pl.Int64()))
        if (forms & CURRENCIES).bit_count() > 1:
            cited = ", ".join(seen.cite(sign, 1) for sign in Form(forms & CURRENCIES))
            return Inference(
                TEXT, f"Column {name!r} mixes currencies: {cited}. Convert them to one."
            )
        if 0 < seen.count(Form.PERCENT) < seen.count(Form.NUMBER):
            warning = (
                f"Only some numbers of column {name!r} have a percent sign, such as "
                f"{seen.cite(Form.PERCENT, 1)}. Only those are divided by 100."
            )

        unsure = forms & (Form.POINT_OR_THOUSANDS | Form.COMMA_OR_THOUSANDS)
        if unsure and decimal is None:
            own_marks = self._marks(seen)
            decimal = _MARKS.get(own_marks or file_marks)
            cause = f"In column {name!r}, the mark in {seen.cite(unsure, 1)}"
            if decimal is None and not own_marks and (self.separator, unsure) in _CUSTOMS:
                decimal, meaning = _CUSTOMS[self.separator, unsure]
                other = "," if decimal == "." else "."
                warning = f"{cause} is read as {meaning}. If not, give --decimal '{other}'."
            elif decimal is None:
                has_commas = file_marks & Form.COMMA or self.separator == ";"
                if unsure & Form.COMMA_OR_THOUSANDS or has_commas:
                    remedy = "Give --decimal '.' or --decimal ','."
                    return Inference(TEXT, f"{cause} may be for decimals or thousands. {remedy}")
        return Inference(ColumnType(pl.Float64(), decimal or "."), warning=warning)

    def _infer_date(self, name: str, seen: FormCounts, file_orders: int) -> Inference:
        if self.options.date_order == "ymd" and not seen.count(Form.DATE, but=Form.YEAR_FIRST):
            return Inference(_date_type(seen, "ymd"))
        both = Form.DAY_FIRST | Form.MONTH_FIRST
        given = ORDERS.get(self.options.date_order or "", 0) & both
        order = seen.forms & both or given or file_orders & both
        if seen.forms & both == both:
            ambiguity = (
                f"Column {name!r} has the day first in {seen.cite(Form.DAY_FIRST, 1)}, and the "
                f"month first in {seen.cite(Form.MONTH_FIRST, 1)}. Write all dates one way."
            )
            return Inference(TEXT, ambiguity)
        if seen.forms & Form.EITHER_FIRST and order in (0, both):
            ambiguity = (
                f"In column {name!r}, {seen.cite(Form.EITHER_FIRST, 1)} may have the day or the "
                "month first, and no other date tells. Give --date-order dmy or --date-order mdy."
            )
            return Inference(TEXT, ambiguity)
        return Inference(_date_type(seen, "mdy" if order == Form.MONTH_FIRST else "dmy"))

    def _infer_unordered_date(self, name: str, seen: FormCounts) -> Inference:
        """Infer the type of dates such as 24-01-15, whose order is given and never guessed."""
        order = self.options.date_order
        if order is None and not seen.forms & Form.DATE:
            return Inference(TEXT)
        if order is None:
            ambiguity = (
                f"In column {name!r}, {seen.cite(Form.UNORDERED, 1)} may have the day, the month "
                "or the year first. Give --date-order dmy, mdy or ymd."
            )
            return Inference(TEXT, ambiguity)
        ordered = Form.UNORDERED | Form.DAY_FIRST | Form.MONTH_FIRST
        if misfit := seen.cite(ordered, 1, but=ORDERS[order]):
            if not seen.forms & Form.DATE:  # codes, beside another column of dates
                return Inference(TEXT)
            ambiguity = (
                f"In column {name!r}, {misfit} is no date in the order {order}. Correct it, or "
                "give another --date-order."
            )
            return Inference(TEXT, ambiguity)
        return Inference(_date_type(seen, order))


def _date_type(seen: FormCounts, order: str) -> ColumnType:
    zone = "UTC" if seen.count(Form.WITH_ZONE) == seen.count(_ANY_CELL) else None
    dtype = pl.Datetime("us", zone) if seen.forms & Form.WITH_TIME else pl.Date()
    return ColumnType(dtype, date_order=order)


def _time_type(seen: FormCounts) -> ColumnType:
    return ColumnType(pl.Duration("us") if seen.forms & Form.DURATION else pl.Time())


def _holds_dotted_times(seen: FormCounts) -> bool:
    """Tell whether every cell can be a time such as 18.00.00, and most cannot be dates."""
    n_cells = seen.count(_ANY_CELL)
    return seen.count(Form.DOTTED_TIME) == n_cells and 2 * seen.count(Form.DATE) < n_cells


_DECIMALS = Form.NUMBER | Form.NOT_INTEGER
_ANY_CELL = int(VALUE | NEAR_NUMBER | Form.WORD)
_ANY_DATE = int(Form.DATE | Form.UNORDERED)
_NO_VALUE = int(NEAR_NUMBER | Form.WORD)
_MISSING_OR_PADDED = int(Form.MISSING | Form.PADDED)
_ANY_COMMA = int(Form.COMMA | Form.COMMA_OR_THOUSANDS)
_PLAIN_TYPES: dict[int, Plain] = {
    Form.NUMBER: Plain(pl.Int64()),
    _DECIMALS | Form.POINT: Plain(pl.Float64()),
    _DECIMALS | Form.POINT_OR_THOUSANDS: Plain(pl.Float64()),
    _DECIMALS | Form.POINT | Form.POINT_OR_THOUSANDS: Plain(pl.Float64()),
    _DECIMALS | Form.COMMA: Plain(pl.Float64(), decimal=","),
    _DECIMALS | Form.COMMA | Form.COMMA_OR_THOUSANDS: Plain(pl.Float64(), decimal=","),
    Form.FLAG: Plain(pl.Boolean()),
    Form.DATE: Plain(pl.Date()),
    Form.DATE | Form.WITH_TIME: Plain(pl.Datetime("us")),
}
_MARKS: dict[int, str] = {Form.POINT: ".", Form.COMMA: ","}
# What the programs that write each separator mean by 1,234.
_CUSTOMS: dict[tuple[str | None, int], tuple[str, str]] = {
    (",", Form.COMMA_OR_THOUSANDS): (".", "a thousands separator"),
    (";", Form.COMMA_OR_THOUSANDS): (",", "a decimal comma"),
}


def _main_kind(seen: FormCounts) -> Form:
    """Return the kind of at least half of the cells, or else WORD."""
    forms = seen.forms
    kinds = [kind for kind in _KIND_NAMES if forms & kind]
    if not kinds:
        return Form.WORD
    if len(kinds) == 1 and not forms & _NO_VALUE:
        return kinds[0]
    kind = max(kinds, key=seen.count)
    alike = kind | NEAR_NUMBER if kind == Form.NUMBER else kind
    others = seen.count(_ANY_CELL & ~alike)
    # A column with many measurements holds numbers, even if more of its cells say "n.d.".
    has_measurements = kind == Form.NUMBER and seen.count(Form.POINT | Form.COMMA) >= _MANY_CELLS
    return kind if seen.count(alike) >= others or has_measurements else Form.WORD


def _misfits_message(name: str, kind: Form, count: int, cited: str) -> str:
    return (
        f"Column {name!r} holds {_KIND_NAMES[kind]}, but {count:,} of its cells "
        f"{'is' if count == 1 else 'are'} something else: {cited}. Correct them, mark them as "
        "missing with --na, or declare the column with --category."
    )


def _words_warning(name: str, seen: FormCounts) -> str | None:
    """Return a warning if one or two words, such as PENDING, outnumber a column's numbers."""
    words = [text for _, text in seen.cells(Form.WORD)]
    if not 0 < len(words) < _EXAMPLES or len(seen.cells(Form.NUMBER)) < 2:
        return None
    return words_among_numbers_message(name, words)


def _units_warning(name: str, seen: FormCounts) -> str | None:
    """Return a warning if no cell is a bare number but most are close, such as 12 mg or ~5."""
    examples = {text for _, text in seen.cells(NEAR_NUMBER)}
    # Labels such as 2nd.
    are_labels = not seen.forms & Form.ROUGH_NUMBER and all(map(str.isalnum, examples))
    if are_labels or seen.count(NEAR_NUMBER) <= seen.count(Form.WORD):
        return None
    return (
        f"Column {name!r} has cells such as {quoted(sorted(examples))}, so it is read as text. "
        "If they are measurements, leave only the numbers; if not, declare it with --category."
    )


def check_cell_lengths(texts: list[pl.Series], lines: Ints) -> None:
    cells = pl.concat(texts) if texts else pl.Series(dtype=pl.String)
    if (cells.str.len_bytes() > MAX_CELL_CHARACTERS).any():
        for place in (cells.str.len_chars() > MAX_CELL_CHARACTERS).arg_true().head(1):
            raise long_cell_error(int(lines[place % len(lines)]))
