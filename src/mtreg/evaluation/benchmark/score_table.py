"""Scores of methods on data sets, from a file or from memory."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.io import frames
from mtreg.io.loaded import LoadedTable
from mtreg.io.reading import load_table
from mtreg.io.values import as_numbers
from mtreg.numerics.arrays import Floats

_NAME_HEADINGS = {"dataset", "datasets", "data set", "data", "set", "name", "id"}
_SUMMARY_ROWS = {"mean", "average", "avg", "median", "mean rank", "average rank", "avg rank"}


class ScoreTable(NamedTuple):
    datasets: list[str]
    methods: list[str]
    values: Floats  # (datasets, methods), NaN where there is no score
    findings: tuple[Finding, ...] = ()


def as_score_table(scores: Any) -> ScoreTable:
    """Read a file, a benchmark or its folder, a frame, {method: scores}, or an array."""
    if isinstance(scores, str | os.PathLike):
        scores = load_table(Path(scores, "scores.csv") if Path(scores).is_dir() else scores)
    if isinstance(scores, LoadedTable):
        table = _from_file(scores)
    else:
        is_benchmark = not frames.is_frame(scores) and hasattr(scores, "scores")
        table = from_memory(scores.scores if is_benchmark else scores)
    return _only_datasets(table)


def _from_file(table: LoadedTable) -> ScoreTable:
    frame = table.frame
    texts = [c.name for c in frame if c.dtype == pl.String and c.name not in table.ambiguous]
    has_names_first = _starts_with_names(frame) and frame.columns[0] not in table.ambiguous
    first = frame.columns[0] if has_names_first or not texts else texts[0]
    methods = [name for name in frame.columns if name != first and name not in texts]
    if not methods or not _starts_with_names(frame[[first, *methods]]):
        raise InputError(
            f"Scores need the data sets' names in the first column and a method in each other "
            f"one, but the columns are {quoted(table.frame.columns)}. If the first is not a "
            "method, head it 'dataset'."
        )
    findings = table.findings
    if notes := [name for name in texts if name != first]:
        findings += (
            Finding("notes", f"Column {quoted(notes)} holds no scores, and was left out."),
        )
    names = [str(name) for name in frame[first]]
    return ScoreTable(names, methods, table.numbers(methods).to_numpy(), findings)


def _as_frame(columns: Mapping[Any, Any]) -> pl.DataFrame:
    """Make a frame of {method: its scores}, or of {method: {data set: score}}."""
    columns = {str(method): scores for method, scores in columns.items()}
    if all(isinstance(scores, Mapping) for scores in columns.values()):
        names = list(dict.fromkeys(name for scores in columns.values() for name in scores))
        columns = {"": list(map(str, names))} | {
            method: [scores.get(name) for name in names] for method, scores in columns.items()
        }
    if len({np.shape(scores) for scores in columns.values()}) > 1:
        raise InputError(
            "The methods have different numbers of scores. Write None for each missing one."
        )
    return pl.DataFrame(columns, strict=False)


def from_memory(scores: Any) -> ScoreTable:
    scores = _as_frame(scores) if isinstance(scores, Mapping) else scores
    if not frames.is_frame(scores) and np.ndim(scores) != 2:
        raise InputError("Scores must be a table: a row per data set and a column per method.")
    table = frames.as_table(scores)
    n_rows, n_columns = table.shape
    first = int(_starts_with_names(table))
    row_labels = table.index if is_pandas_dataframe(table) else range(1, n_rows + 1)
    names = frames.column_values(table, 0) if first else row_labels
    headings = frames.column_names(table) or [f"method {n + 1 - first}" for n in range(n_columns)]
    methods = frames.check_distinct(headings[first:])
    values = np.empty((n_rows, len(methods)))
    for column, method in enumerate(methods):
        values[:, column] = as_numbers(frames.column_values(table, first + column), method)
    return ScoreTable([str(name) for name in names], methods, values)


def _starts_with_names(table: Any) -> bool:
    """Return whether the first column names the rows, as text or as serial numbers."""
    heading = (frames.column_names(table) or [""])[0]
    if heading.casefold() in _NAME_HEADINGS:
        return True
    cells = frames.column_values(table, 0)
    if cells.dtype.kind not in "iuf":
        return not all(isinstance(cell, float | int | None) for cell in cells)
    others = (frames.column_values(table, column) for column in range(1, table.shape[1]))
    are_serial = cells.dtype.kind != "f" and len(np.unique(cells)) == len(cells)
    return are_serial and any(column.dtype.kind == "f" for column in others)


def _only_datasets(table: ScoreTable) -> ScoreTable:
    """Drop the row of means at the end of a paper's table, which would count as a data set."""
    is_set = [name.casefold().replace(".", "") not in _SUMMARY_ROWS for name in table.datasets]
    names = np.array(table.datasets, dtype=object)
    findings = list(table.findings)
    if not all(is_set):
        message = f"Row {quoted(names[np.logical_not(is_set)])} is a summary, and was left out."
        findings.append(Finding("summary row", message))
    if repeated := [name for name, count in Counter(names[is_set]).items() if count > 1]:
        message = (
            f"Data set {quoted(repeated)} has several rows. The tests take rows as independent "
            "and so claim too much."
        )
        findings.append(Finding("repeated data set", message, "Keep one mean score per data set."))
    return ScoreTable(list(names[is_set]), table.methods, table.values[is_set], tuple(findings))
