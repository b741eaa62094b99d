"""What a table's columns hold, and what in them may mislead a model."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.base.text import json_number
from mtreg.data.replicates import is_replicated_design
from mtreg.data.schema import (
    FEWEST_ROWS_TO_JUDGE,
    Schema,
    columns_phrase,
    counts_rows,
    kind_of,
    left_out_message,
)
from mtreg.io import frames
from mtreg.io.values import as_numbers, plain_spelling
from mtreg.numerics.arrays import Bools, Floats, correlation, row_blocks

_PUBLIC_KINDS = {"flag": "category", "codes": "category", "empty": "text"}
_ALMOST_EMPTY_SHARE = 0.9
_FEWEST_SAMPLES = 20
_COPY_CORRELATION = 0.99999  # leaves room for rounding after a change of units
_COPY_SAMPLE_ROWS = 2000
_COPY_BLOCK_COLUMNS = 500
_MOST_COPIES_SHOWN = 5
_MOST_LABELS_COMPARED = 10_000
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
        """Return the entry for this column that `mtreg inspect --json` prints."""
        absent = () if self.kind == "number" else ("mean", "low", "high")
        return {key: value for key, value in asdict(self).items() if key not in absent}


def summarise(frame: pl.DataFrame, *, categories: Collection[str] = ()) -> list[ColumnSummary]:
    """Summarise each column as the kind that a model would take it for."""
    return [_summary(column, column.name in categories) for column in _with_nulls(frame)]


def data_warnings(
    X: pl.DataFrame,
    Y: pl.DataFrame | None = None,
    *,
    categories: Collection[str] = (),
    schema: Schema | None = None,
) -> list[str]:
    """Return warnings about the inputs X and the targets Y, each with its remedy.

    `schema` is that of X, if its columns have been typed already.
    """
    X = _with_nulls(X)
    Y = pl.DataFrame() if Y is None else _with_nulls(Y)
    columns = [*X, *Y]
    if not columns or X.height < 2:
        return []
    measures = [c for c in X if c.dtype.is_numeric() and c.name not in categories]
    targets = [column for column in Y if column.dtype.is_numeric()]
    strings = [column for column in X if column.dtype == pl.String]
    if schema is None:
        others = [column for column in X if not column.dtype.is_numeric()]
        texts = [c.name for c in others if _kind(c, c.name in categories) == "text"]
    else:
        # The fit itself names the counters that it leaves out.
        texts = [name for name in schema.names_of("text") if name not in schema.counters]
    return [
        *_column_faults([*measures, *targets], _missing_codes),
        *_copies_of_targets(measures, targets),
        *([left_out_message(texts)] if texts else []),
        *_respelled_labels(strings),
        *(_column_faults(measures, _row_counter) if schema is None else []),
        *_column_faults(measures, _day_numbers),
        *_totals([*measures, *targets], strings),
        *_repeated_rows(columns, X.width),
        # A lab's results are rare by nature, so a target with enough of them is no fault.
        *_column_faults([*X, *(each for each in Y if not _is_sampled(each))], _without_information),
    ]


def targets_among_inputs(table: Any, Y: Floats, targets: list[str]) -> list[Finding]:
    """Return the finding of `data_warnings` for inputs with a target's name and its values."""
    names = frames.column_names(table) or []
    shared = set(names).intersection(targets)
    columns = {n: frames.column_values(table, at) for at, n in enumerate(names) if n in shared}
    inputs = [pl.Series(n, values) for n, values in columns.items() if values.dtype.kind in "fiu"]
    duplicates = [
        pl.Series(name, y) for name, y in zip(targets, Y.T, strict=True) if name in shared
    ]
    return [Finding("copy of a target", text) for text in _copies_of_targets(inputs, duplicates)]


def _column_faults(
    columns: list[pl.Series], faults_of: Callable[[pl.Series], Iterator[str]]
) -> list[str]:
    """Return each fault's message once, with the columns that have the fault in place of {}."""
    names_by_fault = defaultdict(list)
    for column in columns:
        for fault in faults_of(column):
            names_by_fault[fault].append(column.name)
    return [fault.format(columns_phrase(names)) for fault, names in names_by_fault.items()]


def _with_nulls(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([frames.nan_as_null(column) for column in frame])


def _as_floats(column: pl.Series) -> Floats:
    return (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy()


def _count_distinct(column: pl.Series) -> int:
    return column.n_unique() - int(column.has_nulls())  # null is not a value


def _kind(column: pl.Series, is_category: bool) -> str | None:
    """Return the kind of a column, or None if `fit` refuses it with a message of its own."""
    try:
        return kind_of(column.to_frame(), 0, column.name, is_category=is_category)
    except InputError:
        return None


def _summary(column: pl.Series, is_category: bool) -> ColumnSummary:
    counts = column.null_count(), _count_distinct(column)
    is_numeric = column.dtype.is_numeric()
    if is_category or not is_numeric:
        kind = "date" if column.dtype == pl.Time else _kind(column, is_category) or "text"
        if kind != "number":
            return ColumnSummary(column.name, _PUBLIC_KINDS.get(kind, kind), *counts)
    values = _as_floats(column) if is_numeric else as_numbers(column.to_numpy(), "")
    values = values[np.isfinite(values)]
    figures: Any = (pl.Series(values).mean(), values.min(), values.max()) if len(values) else ()
    return ColumnSummary(column.name, "number", *counts, *map(json_number, figures))


def _respelled_labels(strings: list[pl.Series]) -> Iterator[str]:
    for column in strings:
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


def _row_counter(column: pl.Series) -> Iterator[str]:
    if numbers_the_rows(column):
        yield (
            "Every row has its own whole number in {}, as in an identifier. "
            "A fit leaves such a column out, unless -x names it."
        )


def _day_numbers(column: pl.Series) -> Iterator[str]:
    if _DATE_NAME.search(column.name) and column.count() and column.is_between(*_SERIAL_DAYS).all():
        yield (
            "The numbers in {} look like a spreadsheet's day numbers. "
            "Format them as dates, so that weeks and seasons can be learned."
        )


def numbers_the_rows(column: pl.Series) -> bool:
    """Tell whether a column of numbers looks like a row counter or an identifier."""
    return counts_rows(_as_floats(column), column.name)


def _totals(measures: list[pl.Series], strings: list[pl.Series]) -> Iterator[str]:
    """Yield warnings about totals and subtotals that the reader did not drop as a footer."""
    ends = [(np.nansum(_as_floats(column)), last) for column in measures if (last := column[-1])]
    n_sums = sum(math.isclose(total, 2 * float(last), rel_tol=5e-4) for total, last in ends)
    if n_sums >= max(2, len(ends) / 2) and len(measures[0]) >= FEWEST_ROWS_TO_JUDGE:
        yield "The last row is the sum of the others. If it is a total, remove it."
    for column in strings:
        labels = column.filter(column.str.contains(_SUBTOTAL)).to_list()
        if 0 < len(labels) == len(set(labels)) < len(column) / 2:
            yield (
                f"Column {column.name!r} has {quoted(labels, most=3)}. If such a row is a "
                "subtotal, remove it."
            )


def _repeated_rows(columns: list[pl.Series], n_inputs: int) -> Iterator[str]:
    frame = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])
    filled = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    n_repeats = filled.height - filled.hash_rows().n_unique()
    if n_repeats and 0 < n_inputs < frame.width and 2 * n_repeats < frame.height:
        hashes = np.column_stack([column.hash() for column in columns])
        if is_replicated_design(hashes[:, :n_inputs], hashes[:, n_inputs:]):
            return  # some rounded measurements of one setting are bound to agree
    if n_repeats:
        yield (
            f"{n_repeats:,} of {frame.height:,} rows are duplicates of an earlier row. "
            "Remove them, unless they are separate measurements."
        )


def _is_sampled(target: pl.Series) -> bool:
    return target.count() >= _FEWEST_SAMPLES and _count_distinct(target) > 1


def _without_information(column: pl.Series) -> Iterator[str]:
    if column.null_count() >= _ALMOST_EMPTY_SHARE * len(column):
        fault = "almost empty" if column.count() else "empty"
        yield f"Little can be learned from {fault} {{}}. Check the data."
    elif _count_distinct(column.slice(0, 100)) <= 1 and _count_distinct(column) == 1:
        yield "Little can be learned from constant {}. Check the data."


def _missing_codes(column: pl.Series) -> Iterator[str]:
    values = _as_floats(column)
    values = values[np.isfinite(values)]
    if not len(values):
        return
    for extreme in (values.min(), values.max()):
        if _is_missing_code(float(extreme), values):
            yield (
                f"{extreme:.12g} stands far from the other values in {{}}. If it is a code for a "
                f"missing value, read the file with --na {extreme:.12g}."
            )


def _is_missing_code(extreme: float, values: Floats) -> bool:
    """Tell whether a column's least or greatest value looks like a code, and stands apart."""
    is_nines = _NINES.fullmatch(f"{extreme:.12g}") is not None
    if not is_nines and not (extreme < 0 and (extreme == -1 or extreme % 100 == 0)):
        return False
    others = np.unique(values[values != extreme])
    is_repeated = np.count_nonzero(values == extreme) > 1
    if len(others) < 2 or not (is_nines or is_repeated):
        return False
    distance = np.abs(others - extreme).min()
    is_the_only_negative = extreme < 0 <= others[0] and is_repeated
    if distance <= 10 * np.median(np.diff(others)):
        return False
    return bool(is_the_only_negative or distance > np.ptp(others))


def _copies_of_targets(inputs: list[pl.Series], targets: list[pl.Series]) -> Iterator[str]:
    copies = [
        f"input {column.name!r} is a copy of target {target.name!r}"
        for column, target in islice(_collinear_pairs(inputs, targets), _MOST_COPIES_SHOWN + 1)
    ]
    if len(copies) > _MOST_COPIES_SHOWN:
        copies[-1] = "there are more"
    if copies:
        yield (
            f"Apart from units, {'; '.join(copies)}. Errors will look better than they are. "
            "Drop such an input, unless it is known before the target is measured."
        )


def _collinear_pairs(
    inputs: list[pl.Series], targets: list[pl.Series]
) -> Iterator[tuple[pl.Series, pl.Series]]:
    """Yield the collinear inputs and targets, found in a sample of rows and confirmed on all."""
    for block in row_blocks(len(inputs) if targets else 0, _COPY_BLOCK_COLUMNS):
        step = 1 + len(inputs[0]) // _COPY_SAMPLE_ROWS
        for i, j in np.argwhere(_are_collinear(inputs[block], targets, step)):
            if _are_collinear([inputs[block][i]], [targets[j]], 1).all():
                yield inputs[block][i], targets[j]


def _are_collinear(inputs: list[pl.Series], targets: list[pl.Series], step: int) -> Bools:
    A, B = (np.column_stack([_as_floats(c[::step]) for c in side]) for side in (inputs, targets))
    return np.abs(correlation(A, B)) >= _COPY_CORRELATION
