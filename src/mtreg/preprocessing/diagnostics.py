"""What a table's columns hold, and what in them may mislead a model."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted
from mtreg.io.values import as_numbers, plain_spelling
from mtreg.numerics.arrays import Bools, Floats, measured_mean, row_blocks
from mtreg.preprocessing.schema import (
    FEWEST_ROWS_TO_JUDGE,
    columns_phrase,
    kind_of,
    left_out_message,
)

_PUBLIC_KINDS = {"flag": "category", "codes": "category", "empty": "text"}
_ALMOST_EMPTY_SHARE = 0.9
_COPY_CORRELATION = 0.99999  # leaves room for rounding after a change of units
_COPY_SAMPLE_ROWS = 2000
_COPY_BLOCK_COLUMNS = 500
_MOST_COPIES_SHOWN = 5
_MOST_LABELS_COMPARED = 10_000
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|no|nr|index)\.?$)|[a-z]I[Dd]$")
_DATE_NAME = re.compile(r"(?i)date|datum|\bday\b|timestamp|日期")
_SERIAL_DAYS = (25_569, 54_789)  # 1970 to 2050
_SUBTOTAL = r"(?i)(^| |sub-?)total:?$|小计|汇总$"
_NINES = re.compile(r"-?9{2,}(\.9+)?")


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    kind: str  # "number", "category", "date" or "text"
    missing: int
    distinct: int
    mean: float | None = None  # these three for numbers only
    low: float | None = None
    high: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """One of the columns that `mtreg inspect --json` prints."""
        absent = () if self.kind == "number" else ("mean", "low", "high")
        return {key: value for key, value in asdict(self).items() if key not in absent}


def summarise(frame: pl.DataFrame, *, categories: Collection[str] = ()) -> list[ColumnSummary]:
    """Each column, of the kind that a model would take it for."""
    return [_summary(column, column.name in categories) for column in _with_null_gaps(frame)]


def data_warnings(
    X: pl.DataFrame, Y: pl.DataFrame | None = None, *, categories: Collection[str] = ()
) -> list[str]:
    """Warnings about the inputs X and the targets Y, each with its remedy."""
    X = _with_null_gaps(X)
    Y = pl.DataFrame() if Y is None else _with_null_gaps(Y)
    columns = [*X, *Y]
    if not columns or X.height < 2:
        return []
    measures = [column for column in X if _is_measure(column) and column.name not in categories]
    targets = [column for column in Y if _is_measure(column)]
    return [
        *_missing_codes([*measures, *targets]),
        *_copies_of_targets(measures, targets),
        *_free_text(X, categories),
        *_respelled_labels(X),
        *_row_numbers(measures),
        *_serial_dates(measures),
        *_totals([*measures, *targets], X),
        *_repeated_rows(columns),
        *_columns_without_information(columns),
    ]


def _with_null_gaps(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([c.fill_nan(None) if c.dtype.is_float() else c for c in frame])


def _is_measure(column: pl.Series) -> bool:
    return column.dtype.is_numeric()


def _as_floats(column: pl.Series) -> Floats:
    return column.cast(pl.Float64).to_numpy()


def _kind(column: pl.Series, is_category: bool) -> str | None:
    """None for a column that `fit` refuses, with a message of its own."""
    try:
        return kind_of(column.to_frame(), 0, column.name, is_category=is_category)
    except InputError:
        return None


def _summary(column: pl.Series, is_category: bool) -> ColumnSummary:
    counts = column.null_count(), column.drop_nulls().n_unique()
    if is_category or not _is_measure(column):
        kind = "date" if column.dtype == pl.Time else _kind(column, is_category) or "text"
        if kind != "number":
            return ColumnSummary(column.name, _PUBLIC_KINDS.get(kind, kind), *counts)
    values = _as_floats(column) if _is_measure(column) else as_numbers(column.to_numpy(), "")
    values = values[np.isfinite(values)]
    if not len(values):
        return ColumnSummary(column.name, "number", *counts)
    figures = pl.Series(values).mean(), values.min(), values.max()
    mean, low, high = (float(x) if np.isfinite(x) else None for x in np.array(figures))
    return ColumnSummary(column.name, "number", *counts, mean, low, high)


def _free_text(X: pl.DataFrame, categories: Collection[str]) -> Iterator[str]:
    if names := [c.name for c in X if _kind(c, c.name in categories) == "text"]:
        yield left_out_message(names)


def _respelled_labels(X: pl.DataFrame) -> Iterator[str]:
    for column in X:
        if column.dtype != pl.String:
            continue
        labels = column.drop_nulls().unique()
        if len(labels) > _MOST_LABELS_COMPARED:
            continue
        spellings = defaultdict(set)
        for label in labels:
            spellings[plain_spelling(label)].add(label.strip())
        if alike := sorted(sorted(group) for group in spellings.values() if len(group) > 1):
            yield (
                f"{quoted(alike[0])} count as different categories in column {column.name!r}. "
                "If they mean the same, spell them alike."
            )


def _row_numbers(measures: list[pl.Series]) -> Iterator[str]:
    if names := [column.name for column in measures if numbers_the_rows(column)]:
        yield (
            f"Every row has its own whole number in {columns_phrase(names)}, as in an "
            "identifier. Drop such a column, unless it is a real input."
        )


def numbers_the_rows(column: pl.Series) -> bool:
    """Whether a column of numbers looks like a row counter or an identifier."""
    values = _as_floats(column)
    if len(values) < FEWEST_ROWS_TO_JUDGE or not np.array_equal(values, values.round()):
        return False
    counts_up = values.min() in (0, 1) and np.ptp(values) == len(values) - 1
    is_suspect = counts_up or _IDENTIFIER_NAME.search(column.name)
    return bool(is_suspect) and column.n_unique() == len(column)


def _serial_dates(measures: list[pl.Series]) -> Iterator[str]:
    dated = [column for column in measures if _DATE_NAME.search(column.name)]
    if names := [c.name for c in dated if c.count() and c.is_between(*_SERIAL_DAYS).all()]:
        yield (
            f"The numbers in {columns_phrase(names)} look like a spreadsheet's day numbers. "
            "Format them as dates, so that weeks and seasons can be learned."
        )


def _totals(measures: list[pl.Series], X: pl.DataFrame) -> Iterator[str]:
    """Those that the reader cannot know by a label in the last rows."""
    ends = [(_as_floats(column[:-1]), column[-1]) for column in measures if column[-1]]
    n_sums = sum(np.isclose(np.nansum(above), last, rtol=1e-3, atol=0) for above, last in ends)
    if X.height >= FEWEST_ROWS_TO_JUDGE and n_sums >= max(2, len(ends) / 2):
        yield "The last row is the sum of the others. If it is a total, remove it."
    for column in X:
        if column.dtype == pl.String:
            labels = column.filter(column.str.contains(_SUBTOTAL)).to_list()
            if 0 < len(labels) == len(set(labels)) < X.height / 2:
                yield (
                    f"Column {column.name!r} has {quoted(labels, most=3)}. If such a row is a "
                    "subtotal, remove it."
                )


def _repeated_rows(columns: list[pl.Series]) -> Iterator[str]:
    frame = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])
    if n_repeats := frame.height - frame.hash_rows().n_unique():
        yield (
            f"{n_repeats:,} of {frame.height:,} rows are duplicates of an earlier row. "
            "Remove them, unless they are separate measurements."
        )


def _columns_without_information(columns: list[pl.Series]) -> Iterator[str]:
    names_by_fault = defaultdict(list)
    for column in columns:
        filled = column.drop_nulls()
        if filled.is_empty():
            names_by_fault["empty"].append(column.name)
        elif column.null_count() >= _ALMOST_EMPTY_SHARE * len(column):
            names_by_fault["almost empty"].append(column.name)
        elif filled.head(100).n_unique() == 1 and filled.n_unique() == 1:
            names_by_fault["constant"].append(column.name)
    for fault, names in names_by_fault.items():
        yield f"Little can be learned from {fault} {columns_phrase(names)}. Check the data."


def _missing_codes(columns: list[pl.Series]) -> Iterator[str]:
    names_by_code = defaultdict(list)
    for column in columns:
        values = _as_floats(column)
        values = values[np.isfinite(values)]
        for extreme in (values.min(), values.max()) if len(values) else ():
            if _is_missing_code(float(extreme), values):
                names_by_code[f"{extreme:.12g}"].append(column.name)
    for code, names in names_by_code.items():
        yield (
            f"{code} stands far from the other values in {columns_phrase(names)}. If it is a code "
            f"for a missing value, read the file with --na {code}."
        )


def _is_missing_code(extreme: float, values: Floats) -> bool:
    """Whether a column's least or greatest value looks like a code, and stands apart."""
    is_nines = _NINES.fullmatch(f"{extreme:.12g}") is not None
    if not is_nines and not (extreme < 0 and (extreme == -1 or extreme % 100 == 0)):
        return False
    others = np.unique(values[values != extreme])
    is_repeated = np.count_nonzero(values == extreme) > 1
    if len(others) < 2 or not (is_nines or is_repeated):
        return False
    gap = np.abs(others - extreme).min()
    is_the_only_negative = extreme < 0 <= others[0] and is_repeated
    if gap <= 10 * np.median(np.diff(others)):
        return False
    return bool(is_the_only_negative or gap > np.ptp(others))


def _copies_of_targets(inputs: list[pl.Series], targets: list[pl.Series]) -> Iterator[str]:
    if not inputs or not targets:
        return
    step = 1 + len(inputs[0]) // _COPY_SAMPLE_ROWS
    sampled_targets = _matrix(targets, step)
    copies: list[str] = []
    for block in row_blocks(len(inputs), _COPY_BLOCK_COLUMNS):
        suspects = np.argwhere(_are_collinear(_matrix(inputs[block], step), sampled_targets))
        for column, target in ((inputs[block][i], targets[j]) for i, j in suspects):
            if len(copies) > _MOST_COPIES_SHOWN:
                break
            if _are_collinear(_matrix([column], 1), _matrix([target], 1)).all():
                copies.append(f"input {column.name!r} is a copy of target {target.name!r}")
    if len(copies) > _MOST_COPIES_SHOWN:
        copies[-1] = "there are more"
    if copies:
        yield (
            f"Apart from units, {'; '.join(copies)}. Errors will look better than they are. "
            "Drop such an input, unless it is known before the target is measured."
        )


def _matrix(columns: list[pl.Series], step: int) -> Floats:
    values = np.column_stack([_as_floats(column.gather_every(step)) for column in columns])
    return np.where(np.isfinite(values), values, np.nan)


def _are_collinear(A: Floats, B: Floats) -> Bools:
    """For each column of A and each of B, whether they lie on a line where both have values."""
    in_a, in_b = (~np.isnan(A)).astype(float), (~np.isnan(B)).astype(float)
    with np.errstate(all="ignore"):  # a pair without variance or without shared rows gives NaN
        a, b = (np.nan_to_num(M - measured_mean(M, np.ones(len(M)))) for M in (A, B))
        counts, sums_a, sums_b = in_a.T @ in_b, a.T @ in_b, in_a.T @ b
        squares_a, squares_b = (a**2).T @ in_b, in_a.T @ b**2
        spread_a, spread_b = squares_a - sums_a**2 / counts, squares_b - sums_b**2 / counts
        correlation = (a.T @ b - sums_a * sums_b / counts) / np.sqrt(spread_a * spread_b)
        varies = (spread_a > 1e-9 * squares_a) & (spread_b > 1e-9 * squares_b)
    return varies & (counts >= 5) & (np.abs(correlation) >= _COPY_CORRELATION)
