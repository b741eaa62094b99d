"""The options that a reader takes, and the table that it returns."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from mtreg.base import limits
from mtreg.base.errors import InputError
from mtreg.base.findings import Finding
from mtreg.base.params import check_choice, check_int
from mtreg.io.text.censored import is_censored, respelled
from mtreg.io.values import flag_of, is_flag_word, is_missing_word
from mtreg.numerics.arrays import Floats, Ints

_SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


class Upload(NamedTuple):
    """The bytes of a file, to be read in place of a path. The name is only shown."""

    name: str
    data: bytes
    max_bytes: int = limits.MAX_UNPACKED_BYTES
    max_cells: int = limits.MAX_EXPANDED_CELLS


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. None leaves the choice to the file itself; see `read_table`."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    na: str | float | Sequence[str | float] | None = None
    date_order: str | None = None
    # A line of text may have exactly this many cells more than the header, and they are dropped.
    spare_cells: int = 0

    def __post_init__(self) -> None:
        separator = self.separator
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise InputError(f"--sep takes one character, 'tab' or 'space', not {self.sep!r}.")
        if self.decimal is not None:
            check_choice("--decimal", self.decimal, (".", ","))
        if self.date_order is not None:
            check_choice("--date-order", self.date_order, ("dmy", "mdy", "ymd"))
        check_int("--header-row", self.header_row, low=0, optional=True)
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(
                    f"There is no encoding {self.encoding!r}. Give --encoding a name such as "
                    "utf-8, cp1252 or shift_jis."
                ) from None

    @property
    def separator(self) -> str | None:
        return None if self.sep is None else _SEPARATOR_NAMES.get(self.sep.lower(), self.sep)

    @property
    def missing_codes(self) -> list[str]:
        if self.na is None:
            return []
        codes = [self.na] if isinstance(self.na, str | int | float) else self.na
        return [str(code).strip() for code in codes]


@dataclass(frozen=True)
class Roles:
    """What each column is for, under the table's own spelling."""

    targets: list[str]
    inputs: list[str]
    categories: list[str]
    weight: str | None
    group: str | None
    time: list[str]  # none, one, or a date and a time of day
    spectrum: list[str] = field(default_factory=list)  # among the inputs
    # Inputs that were named, and so are used even if they look like a row counter.
    numbers: list[str] = field(default_factory=list)
    levels: dict[str, list[str]] = field(default_factory=dict)  # the grades of some targets


@dataclass(frozen=True)
class LoadedTable:
    """A table, or one batch of it, with what is known about its place in the file."""

    frame: pl.DataFrame
    lines: Ints  # each row's line in the file, or its row in the sheet, from 1
    name: str
    targets: tuple[str, ...] = ()  # those that the file or the data set declares
    # Columns left as text because reading them would be a guess, each with cause and remedy.
    ambiguous: Mapping[str, str] = field(default_factory=dict)
    kept: pl.DataFrame = field(default_factory=pl.DataFrame)  # the `keep` columns, as written
    # The ambiguous columns that hold only numbers and detection limits, each with its decimal mark.
    censored: Mapping[str, str] = field(default_factory=dict)
    missing_codes: Sequence[str] = ()
    n_rows_in_file: int | None = None  # of all batches, where the reader knows it
    separator: str | None = None  # of a text file
    decimal: str = "."  # "," if any column of numbers has decimal commas
    findings: tuple[Finding, ...] = ()  # warnings about how the file was read, up to this batch

    @staticmethod
    def joined(batches: Sequence["LoadedTable"]) -> "LoadedTable":
        return replace(
            batches[0],
            frame=pl.concat([batch.frame for batch in batches]),
            lines=np.concatenate([batch.lines for batch in batches]),
            kept=pl.concat([batch.kept for batch in batches]),
            findings=batches[-1].findings,
        )

    def __getitem__(self, rows: slice) -> "LoadedTable":
        return replace(self, frame=self.frame[rows], lines=self.lines[rows], kept=self.kept[rows])

    def check(self, columns: Iterable[str]) -> None:
        """Refuse to go on with a column that is ambiguous or infinite. Others may be ignored."""
        for fault in self.faults(columns):
            raise InputError(fault)

    def faults(self, columns: Iterable[str]) -> Iterator[str]:
        """Yield the reasons why some of these columns cannot be used, each with its remedy."""
        for name in columns:
            if name in self.ambiguous:
                yield self.ambiguous[name]
            column = self.frame[name]
            if column.dtype.is_float() and np.isinf(values := column.to_numpy()).any():
                yield (
                    f"Line {self.lines[np.isinf(values).argmax()]} has an infinite value in "
                    f"{name!r}. Correct it, or mark it as missing with --na inf --na -inf."
                )

    def numbers(self, columns: Iterable[str]) -> pl.DataFrame:
        """Return these columns as Float64, or raise an error that names a cell with no number."""
        columns = list(columns)
        self.check(columns)
        return pl.DataFrame([self._as_numbers(self.frame[column]) for column in columns])

    def measurements(self, columns: Iterable[str], graded: Collection[str] = ()) -> pl.DataFrame:
        """Return columns of targets as numbers, except those that numbers cannot represent.

        Those are pass/fail results, the `graded` columns, and columns with detection limits, which
        become text such as "1.25", "<0.5" or "<LOD".
        """
        return pl.DataFrame({name: self._measured(name, name in graded) for name in columns})

    def _measured(self, name: str, is_graded: bool) -> pl.Series:
        column = self.frame[name]
        if is_graded or _holds_pass_fail(column):
            return column
        if name in self.censored or (name not in self.ambiguous and is_censored(column)):
            return respelled(column, self.censored.get(name, "."), self.missing_codes)
        return self.numbers([name]).to_series()

    def weights(self, column: str) -> Floats:
        """Return a column of row weights, or raise an error that names an unusable one's line."""
        weights = self.numbers([column]).to_series().to_numpy()
        unusable = np.flatnonzero(~(weights >= 0))
        if len(unusable):
            row = unusable[0]
            raise InputError(
                f"The weight in {column!r} is empty or negative on line {self.lines[row]}. "
                "Use 0 to leave a row out."
            )
        return weights

    def _as_numbers(self, column: pl.Series) -> pl.Series:
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            return column.cast(pl.Float64)
        text = column.cast(pl.String)  # a declared category may have numbers as its labels
        if _holds_pass_fail(column):
            flags = {word: flag_of(word) for word in text.drop_nulls().unique()}
            return text.replace_strict(flags, return_dtype=pl.Float64)
        numbers = text.cast(pl.Float64, strict=False)
        is_misfit = numbers.is_null() & text.is_not_null()
        if is_misfit.any():
            row = is_misfit.arg_true()[0]
            remedy = "Choose another column, or mark such cells missing with --na."
            if not numbers.count():
                remedy = "Choose another column or, for grades, give their order with --levels."
            raise InputError(
                f"Column {column.name!r} must hold numbers, but line {self.lines[row]} has "
                f"{text[row][:40]!r}. {remedy}"
            )
        return numbers


def _holds_pass_fail(column: pl.Series) -> bool:
    if column.dtype not in (pl.Boolean, pl.String, pl.Categorical, pl.Enum) or not column.count():
        return False
    words = [word for word in column.drop_nulls().unique() if not is_missing_word(word)]
    return bool(words) and all(map(is_flag_word, words))
