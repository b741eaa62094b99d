"""The cells of one column, as numbers, yes-or-no flags, moments in time or categories."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from narwhals.dependencies import get_pandas

from mtreg.base.errors import InputError, quoted
from mtreg.numerics.arrays import Floats, Ints

MISSING = -1
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?", re.ASCII)
_WRITTEN_TIME = re.compile(r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{6})?", re.ASCII)
FLAG_WORDS = (("false", "true"), ("no", "yes"), ("fail", "pass"))
_FLAGS = {word: float(flag) for pair in FLAG_WORDS for flag, word in enumerate(pair)}
_SECOND = np.timedelta64(1, "s")


class CellTypeError(InputError, TypeError):
    """The error for a cell that holds a list or the like. scikit-learn expects a TypeError."""


def containers_error(name: str) -> CellTypeError:
    return CellTypeError(
        f"Column {name!r} holds lists or other containers. Each cell of the argument must be a "
        "string, a date or a number."
    )


def words_among_numbers_message(name: str, words: Sequence[Any]) -> str:
    return (
        f"Column {name!r} has numbers, but also {quoted(words)}, so it counts as a category. If "
        f"that stands for a missing value, empty those cells or give --na {quoted(words[:1])}; if "
        "not, declare the column with --category (categories= in Python)."
    )


class Cells(NamedTuple):
    """A column as its distinct cells, so that each is looked at only once."""

    distinct: list[Any]  # without the empty ones
    codes: Ints  # for each row its place in `distinct`, or MISSING

    def counts(self) -> Ints:
        return np.bincount(self.codes[self.codes != MISSING], minlength=len(self.distinct))

    def spread(self, values: Any, missing: Any) -> np.ndarray:
        """Expand one value per distinct cell to one per row, with `missing` in the empty rows."""
        return np.array([*values, missing])[self.codes]


def distinct_cells(values: np.ndarray, name: str) -> Cells:
    cells = values.astype("datetime64[us]" if values.dtype.kind == "M" else values.dtype).tolist()
    try:
        code_of = dict.fromkeys(cells, MISSING)
    except TypeError as error:
        raise containers_error(name) from error
    distinct = [cell for cell in code_of if not is_empty(cell)]
    code_of.update(zip(distinct, range(len(distinct)), strict=True))
    return Cells(distinct, np.fromiter(map(code_of.__getitem__, cells), np.intp, len(cells)))


def as_numbers(values: np.ndarray, name: str) -> Floats:
    """Return a column as numbers, NaN where missing. Durations and times of day are in seconds."""
    if values.dtype.kind in "fiub":
        return values.astype(np.float64, copy=False)
    if values.dtype.kind == "m":
        return values / _SECOND
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported. Split column {name!r} into two.")
    return _convert(values, name, _number_or_clock, "numbers")


def _number_or_clock(cell: Any) -> float | None:
    """Read "14:30" as seconds since midnight, as it is read in a file."""
    if isinstance(cell, str) and (clock := _CLOCK.fullmatch(cell.strip())):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3] or 0)
    return number_of(cell)


def is_time_of_day(cell: Any) -> bool:
    """Tell whether a cell is a time, or text as Python writes one, which Dask turns it into."""
    is_text = isinstance(cell, str) and _WRITTEN_TIME.fullmatch(cell) is not None
    return is_text or isinstance(cell, time)


def as_flags(values: np.ndarray, name: str) -> Floats:
    """Return a column as 1 for true, 0 for false, and NaN where a value is missing."""
    if values.dtype.kind == "b":
        return values.astype(np.float64)
    return _convert(values, name, flag_of, "true or false")


def as_seconds(values: np.ndarray, name: str) -> Floats:
    """Return dates as seconds since 1970, with NaN where a value is missing."""
    if values.dtype.kind == "M":
        return (values.astype("datetime64[us]") - np.datetime64(0, "us")) / _SECOND
    return _convert(values, name, seconds_of, "dates such as 2024-12-31")


def number_of(cell: Any) -> float | None:
    if isinstance(cell, str):
        return float(cell) if _NUMBER.fullmatch(cell.strip()) else None
    if isinstance(cell, Real | Decimal | np.bool_):
        return math.inf if isinstance(cell, int) and cell.bit_length() > 1023 else float(cell)
    if isinstance(cell, time):
        cell = datetime.combine(date.min, cell, tzinfo=None) - datetime.min
    return cell.total_seconds() if isinstance(cell, timedelta) else None


def seconds_of(cell: Any) -> float | None:
    """Return a date as seconds since 1970, or None for another cell. UTC is the default zone."""
    moment = _moment_of(cell)
    if moment is None:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def has_offset(cell: Any) -> bool:
    return getattr(_moment_of(cell), "tzinfo", None) is not None


def _moment_of(cell: Any) -> datetime | None:
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]").item()
    if isinstance(cell, str) and _ISO_DATE.match(cell.strip()):
        try:
            return datetime.fromisoformat(cell.strip())
        except ValueError:
            return None
    if isinstance(cell, datetime):
        return cell
    return datetime.combine(cell, time()) if isinstance(cell, date) else None


def level_of(cell: Any) -> str:
    """Return a cell's name as a category, which is the same for 1, 1.0 and "1"."""
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    if isinstance(cell, Real | Decimal) and not isinstance(cell, Integral):
        if (number := float(cell)).is_integer():
            return str(int(number))
        # 4.6 that was once held as a float32 is 4.599999904632568, and still the same code.
        short = np.float32(number)
        return str(float(str(short)) if float(short) == number else number)
    return str(cell).strip()


def plain_spelling(level: str) -> str:
    """Return the spelling that "north", "NORTH" and "North." share.

    In short labels, such as Co and CO, letter case counts.
    """
    plain = " ".join(unicodedata.normalize("NFKC", level).removesuffix(".").split())
    return plain.casefold() if len(plain) > 2 else plain


def flag_of(cell: Any) -> float | None:
    flag = _FLAGS.get(level_of(cell).lower(), number_of(cell))
    return flag if flag in (0, 1) else None


def is_flag_word(cell: Any) -> bool:
    """Tell whether a cell is a boolean, or a word for one such as "yes" or "fail"."""
    return level_of(cell).lower() in _FLAGS


def is_missing_word(cell: Any) -> bool:
    """Tell whether a cell says that there is no result. Among other words, it may be a name."""
    return isinstance(cell, str) and cell.strip().lower() in ("na", "n/a", "n.a.", "nan", "-", "–")


def is_empty(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    pandas = get_pandas()
    # NaN and NaT, of whatever type, differ from themselves.
    return cell is None or (pandas is not None and cell is pandas.NA) or bool(cell != cell)


def _convert(
    values: np.ndarray, name: str, convert: Callable[[Any], float | None], expected: str
) -> Floats:
    cells = distinct_cells(values, name)
    converted = [convert(cell) for cell in cells.distinct]
    misfits = [cell for cell, value in zip(cells.distinct, converted, strict=True) if value is None]
    if misfits:
        raise InputError(
            f"Column {name!r} should hold {expected}, but has {quoted(misfits, most=5)}. "
            "Correct those cells, or leave them empty."
        )
    return cells.spread(converted, math.nan)
