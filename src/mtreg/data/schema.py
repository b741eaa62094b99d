"""What kind of column each input is, and where to find it in a later table."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from difflib import get_close_matches
from numbers import Integral
from typing import Any, Self

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.base.storable import require, storable
from mtreg.io import frames
from mtreg.io.names import find_column, match_column
from mtreg.io.values import (
    MISSING,
    Cells,
    distinct_cells,
    is_time_of_day,
    number_of,
    seconds_of,
    words_among_numbers_message,
)

# "codes" are categories written as numbers; "text" is an identifier or free text.
USED_KINDS = ("number", "flag", "date", "category", "codes")
UNUSED_KINDS = ("text", "empty")

FEWEST_ROWS_TO_JUDGE = 10
_IDENTIFIER_SHARE = 0.9  # in an identifier, more than this share of the cells are distinct
_FREE_TEXT_SHARE = 0.5  # the same for free text, whose cells also average _FREE_TEXT_WORDS words
_FREE_TEXT_WORDS = 4
_MOSTLY_NUMBERS_SHARE = 0.8
_FIRST_ROWS = 50  # enough to show at once that most columns are not counters
_DENSE_COUNTER, _FIRST_COUNT = 0.7, 5
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])id$)|[a-z]I[Dd]$")
_COUNTER_NAME = re.compile(
    r"(?i)(^|[\W_])(no|nr|number|index|row|run|sample|counter|#)\.?$|^unnamed|^column_1$"
)
_TIME_NAME = re.compile(
    r"(?i)(^|[\W_])(t|time|age|(second|minute|min|hour|day|week|month|year|cycle|step)s?)($|[\W_])"
)
_EMPTY_SHARE_OF_A_MARK = 0.1  # with fewer empty cells, the column is a constant with missing values


@storable("schema")
@dataclass(frozen=True)
class Schema:
    names: list[str]
    kinds: list[str]
    is_named: bool  # False for an array, whose names we made up
    zoned: list[str] | None = None  # the dates that came with a time zone, if that was noted
    clocks: list[str] = field(default_factory=list)  # the numbers that were times of day
    # The named zone, such as Europe/Berlin, of each date that has one.
    zones: dict[str, str] = field(default_factory=dict)
    counters: list[str] = field(default_factory=list)  # the "text" that only numbers the rows

    def __post_init__(self) -> None:
        require(len(set(self.names)) == len(self.names) == len(self.kinds), "column names")
        require(set(self.kinds) <= {*USED_KINDS, *UNUSED_KINDS}, "an unknown kind of column")

    @classmethod
    def of(cls, table: Any, categories: Any = None, numbers: Any = None) -> Self:
        """Return the schema of a table.

        `categories` names the columns that hold codes, and `numbers` those that are inputs even if
        they look like a row counter. Both also take positions.
        """
        names = frames.input_names(table)
        declared = positions_of(_as_list(categories), names, "categories")
        wanted = positions_of(_as_list(numbers), names, "numbers")
        kinds = [
            kind_of(table, position, name, is_category=position in declared)
            for position, name in enumerate(names)
        ]
        counters = [at for at in _counters(table, names, kinds) if at not in wanted]
        kinds = ["text" if at in counters else kind for at, kind in enumerate(kinds)]
        dates = [position for position, kind in enumerate(kinds) if kind == "date"]
        zoned = [names[position] for position in dates if frames.has_time_zone(table, position)]
        numeric = [position for position, kind in enumerate(kinds) if kind == "number"]
        clocks = [names[at] for at in numeric if frames.holds_clock_times(table, at)]
        zones = {names[at]: zone for at in dates if (zone := frames.named_time_zone(table, at))}
        return cls(
            names,
            kinds,
            frames.is_frame(table),
            zoned,
            clocks,
            zones,
            [names[at] for at in counters],
        )

    @classmethod
    def of_numbers(cls, count: int, names: list[str]) -> Self:
        return cls(names or [f"x{at}" for at in range(count)], ["number"] * count, bool(names))

    @classmethod
    def of_numeric_columns(cls, table: Any) -> Self:
        """Return a schema of the finite numeric columns, for a model that reads tables itself."""
        kinds = []
        for position in range(table.shape[1]):
            values = frames.column_values(table, position)
            is_number = values.dtype.kind in "fiub" and not np.isinf(values).any()
            kinds.append("number" if is_number and not np.isnan(values).all() else "text")
        return cls(frames.input_names(table), kinds, frames.is_frame(table))

    def positions(self, *kinds: str) -> list[int]:
        return [position for position, kind in enumerate(self.kinds) if kind in kinds]

    def names_of(self, *kinds: str) -> list[str]:
        return [self.names[position] for position in self.positions(*kinds)]

    @property
    def used_names(self) -> list[str]:
        """The columns that a prediction needs."""
        return self.names_of(*USED_KINDS)

    @property
    def text_names(self) -> list[str]:
        """The columns to read from a file as text, however much they look like numbers."""
        return self.names_of("category")

    def zone_findings(self, table: Any) -> list[Finding]:
        """Warn of times that have a zone here but had none in training, or the reverse.

        Times without a zone count as UTC, so the two may be hours apart.
        """
        if self.zoned is None or "date" not in self.kinds:
            return []
        places, findings = self.locate(table), []
        for position in self.positions("date"):
            name, has_zone = self.names[position], frames.has_time_zone(table, places[position])
            if has_zone == (name in self.zoned):
                continue
            if distinct_cells(frames.column_values(table, places[position]), name).distinct:
                now, then = ("a", "none") if has_zone else ("no", "one")
                message = (
                    f"The times in {name!r} have {now} time zone, but in training they had "
                    f"{then}. Times without a zone count as UTC, so they may be off by hours."
                )
                findings.append(
                    Finding("time zone", message, "Write them as in training.", (name,))
                )
        return findings

    def left_out(self) -> list[Finding]:
        """Return findings that name the columns which are left out of the inputs."""
        findings = []
        if texts := tuple(name for name in self.names_of("text") if name not in self.counters):
            findings.append(Finding("free text", left_out_message(texts), columns=texts))
        if self.counters:
            message = (
                "Left out of the inputs, as a row counter or identifier: "
                f"{columns_phrase(self.counters)}."
            )
            remedy = "Drop such a column or, if it is a real input, name it in numbers=."
            findings.append(Finding("row counter", message, remedy, tuple(self.counters)))
        return findings

    def locate(self, table: Any) -> Sequence[int]:
        """Return each column's position in `table`, by name if both have names, else by order."""
        names = frames.column_names(table) if self.is_named else None
        if names is None and table.shape[1] != len(self.names):
            raise InputError(
                f"X has {table.shape[1]} features, but TableRegressor is expecting "
                f"{len(self.names)} features as input. Give the columns of the training table."
            )
        if names is None or names == self.names:
            return range(len(self.names))
        found = dict(zip(self.used_names, match_names(self.used_names, names), strict=True))
        return [found.get(name, -1) for name in self.names]


def match_names(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the position of each wanted column in `names`. Case and padding may differ."""
    place_of = {name: place for place, name in enumerate(names)}
    spare = place_of.keys() - set(wanted)  # one column never stands in for two
    found, missing = [], []
    for name in wanted:
        match = name if name in place_of else match_column(name, sorted(spare))
        if match is None:
            missing.append(name)
        else:
            spare.discard(match)
            found.append(match)
    if missing:
        close = get_close_matches(missing[0], spare, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else " Add what is missing."
        raise InputError(f"The table lacks {columns_phrase(missing)}, which the model needs.{hint}")
    if len(place_of) < len(names):
        frames.check_distinct([name for name in names if name in found])
    return [place_of[name] for name in found]


def positions_of(keys: Collection[Any], names: list[str], parameter: str) -> list[int]:
    """Return the positions of the columns that a parameter names, or numbers from 0."""
    positions = []
    for key in keys:
        if not isinstance(key, Integral) or (str(key) in names):
            positions.append(names.index(find_column(str(key), names)))
        elif 0 <= int(key) < len(names):
            positions.append(int(key))
        else:
            raise InputError(
                f"{parameter} refers to column {key}. Give a name, or 0 to {len(names) - 1}."
            )
    return positions


def kind_of(table: Any, position: int, name: str, *, is_category: bool = False) -> str:
    """Return the kind of one column, judged on all its rows."""
    values = frames.column_values(table, position)
    letter = values.dtype.kind
    if letter in "fmM" and np.isnan(values[0]) and np.isnan(values).all():
        return "empty"
    has_category_type = frames.is_declared_category(table, position)
    if letter in "fiu":
        return "codes" if is_category or has_category_type or _is_mark(values) else "number"
    if letter == "b":
        return "flag"
    if letter in "mMc" and not is_category:
        return "date" if letter == "M" else "number"

    cells = distinct_cells(values, name)
    if not cells.distinct:
        return "empty"
    if all(isinstance(cell, bool | np.bool_) for cell in cells.distinct):
        return "codes" if cells.distinct == [True] and (cells.codes == MISSING).any() else "flag"
    if not is_category and not has_category_type:
        if all(seconds_of(cell) is not None for cell in cells.distinct):
            return "date"
        if _are_numbers(cells, name, keeps_digits=frames.is_frame(table)):
            return "number"
    if not is_category and _is_text(cells):
        return "text"
    is_typed = not any(isinstance(cell, str) for cell in cells.distinct)
    return "codes" if is_typed else "category"


def _as_list(columns: Any) -> Collection[Any]:
    if columns is None:
        return []
    return [columns] if isinstance(columns, str | Integral) else columns


def _counters(table: Any, names: list[str], kinds: list[str]) -> list[int]:
    """Return the columns that only number the rows, unless the table has no other input.

    An array has no such column, because whoever made it has chosen its columns.
    """
    if not frames.is_frame(table):
        return []
    counters = [
        position
        for position, (name, kind) in enumerate(zip(names, kinds, strict=True))
        if kind == "number" and counts_rows(frames.column_values(table, position), name)
    ]
    return counters if len(counters) < sum(kind in USED_KINDS for kind in kinds) else []


def counts_rows(values: np.ndarray, name: str) -> bool:
    """Tell whether a column gives each row a whole number of its own, as its name or place.

    That takes the name of an identifier, or numbers that count up from about 1. A few may be left
    out, as in a fold. A count of days or cycles is a real input, and so is a shuffled design.
    """
    if values.dtype.kind not in "fiu" or len(values) < FEWEST_ROWS_TO_JUDGE:
        return False
    head = values[:_FIRST_ROWS]
    if (head % 1).any() or len(np.unique(head)) < len(head):
        return False
    if (values % 1).any() or len(np.unique(values)) < len(values):
        return False
    if _IDENTIFIER_NAME.search(name):
        return True
    is_rising = bool((values[1:] > values[:-1]).all())
    is_dense = _DENSE_COUNTER * (float(values.max()) - float(values.min())) < len(values)
    starts_at_one = 0 <= values.min() <= _FIRST_COUNT
    if _COUNTER_NAME.search(name):
        return is_dense
    return bool(is_rising and is_dense and starts_at_one and not _TIME_NAME.search(name))


def _is_mark(values: np.ndarray) -> bool:
    """Tell whether a column holds one number or nothing, so that an empty cell means "no".

    Filled with its mean, it would be constant. As a category, empty is a level of its own.
    """
    if values.dtype.kind != "f" or np.fmin.reduce(values) != (mark := np.fmax.reduce(values)):
        return False
    empty_share = np.isnan(values).mean()
    return bool(empty_share > (0 if mark == 1 else _EMPTY_SHARE_OF_A_MARK))


def _are_numbers(cells: Cells, name: str, *, keeps_digits: bool) -> bool:
    """Tell whether a column of Python objects holds measurements. Refuse a few stray words."""
    if all(is_time_of_day(cell) or isinstance(cell, timedelta) for cell in cells.distinct):
        return True
    is_number = np.array([number_of(cell) is not None for cell in cells.distinct])
    if is_number.all():
        # A frame could have held "007" as a number, so the text is meant as a code.
        are_digits = all(isinstance(cell, str) and cell.isdigit() for cell in cells.distinct)
        return not (keeps_digits and are_digits)
    counts = cells.counts()
    is_mostly_numbers = counts[is_number].sum() >= _MOSTLY_NUMBERS_SHARE * counts.sum()
    numbers = [number_of(cells.distinct[code]) or 0.0 for code in np.flatnonzero(is_number)]
    words = [cells.distinct[code] for code in np.flatnonzero(~is_number)]
    if is_mostly_numbers and not _are_labels(numbers):
        raise InputError(
            f"Column {name!r} holds numbers, but also {quoted(words, most=5)}. Correct those "
            "cells or leave them empty, or declare the column a category."
        )
    return False


def _are_labels(numbers: list[float]) -> bool:
    """Tell whether numbers beside a word are few and whole, and so labels as in 1, 2, "more"."""
    return len(numbers) < FEWEST_ROWS_TO_JUDGE and all(map(float.is_integer, numbers))


def words_among_numbers(
    table: Any, levels: Mapping[str, list[str]], categories: Any
) -> list[Finding]:
    """Name the undeclared categories that hold numbers but for a word or two, such as "n/a"."""
    names, findings = frames.input_names(table), []
    declared = positions_of(_as_list(categories), names, "categories")
    for name, own in levels.items():
        position = names.index(name)
        if position in declared or frames.is_declared_category(table, position):
            continue
        words = [level for level in own if level and number_of(level) is None]
        numbers = [number for number in map(number_of, own) if number is not None]
        if 0 < len(words) <= 2 < len(numbers) and not _are_labels(numbers):
            message = words_among_numbers_message(name, words)
            findings.append(Finding("words among numbers", message, columns=(name,)))
    return findings


def _is_text(cells: Cells) -> bool:
    n_filled, n_distinct = cells.counts().sum(), len(cells.distinct)
    if n_filled < FEWEST_ROWS_TO_JUDGE or n_distinct <= _FREE_TEXT_SHARE * n_filled:
        return False
    words = np.mean([len(str(cell).split()) for cell in cells.distinct[:1000]])
    return bool(n_distinct > _IDENTIFIER_SHARE * n_filled or words >= _FREE_TEXT_WORDS)


def columns_phrase(names: Sequence[str]) -> str:
    return f"column{'' if len(names) == 1 else 's'} {quoted(names)}"


def left_out_message(names: Sequence[str]) -> str:
    return (
        f"Left out of the inputs, as an identifier or free text: {columns_phrase(names)}. "
        "Drop such a column, or declare it a category to use it."
    )
