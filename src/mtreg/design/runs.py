"""The runs of a campaign: those with results, those that failed, and those under way."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.data.censoring import read_targets
from mtreg.data.levels import Levels
from mtreg.data.pasted_predictions import refuse_predicted_targets
from mtreg.design.inputs import Input
from mtreg.design.sheets import Sheet
from mtreg.io.values import distinct_cells, flag_of, level_of, number_of
from mtreg.numerics.arrays import Bools, Floats

_FAILED = "failed"
_NO_RESULT = {_FAILED, "na", "n/a", "nan", "-"}


@dataclass(frozen=True)
class Runs:
    cells: Floats
    results: Floats  # (runs, targets), NaN where a result is missing or past a detection limit
    as_measured: pl.DataFrame  # the same as a model takes them, with any detection limits
    is_failed: Bools

    @classmethod
    def planned(cls, cells: Floats, targets: list[str]) -> Self:
        """Return runs that have no results yet."""
        results = np.full((len(cells), len(targets)), np.nan)
        empty = pl.DataFrame(dict(zip(targets, results.T, strict=True))).fill_nan(None)
        return cls(cells, results, empty, np.zeros(len(cells), dtype=bool))

    @property
    def is_measured(self) -> Bools:
        """A mask, as (runs, targets), of the cells that have a result."""
        is_measured = np.zeros(self.results.shape, dtype=bool)
        for place, column in enumerate(self.as_measured):
            is_measured[:, place] = column.is_not_null().to_numpy()
        return is_measured

    @property
    def has_result(self) -> Bools:
        return np.asarray(self.is_measured.any(axis=1))

    @property
    def is_under_way(self) -> Bools:
        return ~self.has_result & ~self.is_failed

    def joined(self, other: Self) -> Self:
        return type(self)(
            np.vstack([self.cells, other.cells]),
            np.vstack([self.results, other.results]),
            pl.concat([self.as_measured, other.as_measured], how="vertical_relaxed"),
            np.r_[self.is_failed, other.is_failed],
        )


def read_runs(
    sheet: Sheet,
    inputs: list[Input],
    is_counted: Bools,
    targets: list[str],
    levels: Mapping[int, Levels],
) -> tuple[list[Input], Runs, list[Finding]]:
    """Read a table of runs. Return the inputs too, with any levels that only the runs have.

    Where a recipe has a few of many ingredients, people leave the others blank. So a blank is a
    zero in the inputs that `is_counted` marks.
    """
    is_failed, spellings = np.zeros(sheet.n_rows, dtype=bool), list[str]()
    for name in targets:
        written = distinct_cells(sheet.as_written(name), name)
        is_failed |= written.spread(map(_is_failed, written.distinct), False)
        spellings += filter(_is_failed, written.distinct)
    numbers = sheet.without(spellings)
    # Reading the file again may have dropped a row that held nothing but the word "failed".
    if sheet.file is not None and numbers.file is not None:
        is_failed = np.isin(numbers.file.lines, sheet.file.lines[is_failed])
    as_measured = pl.DataFrame(
        [_measurements(numbers, name, levels.get(at)) for at, name in enumerate(targets)]
    )
    results = read_targets(as_measured).Y if targets else np.empty((numbers.n_rows, 0))
    refuse_predicted_targets(numbers.table, results, targets)

    widened, cells = numbers.cells(inputs)
    is_run = np.asarray(~np.isnan(cells).all(axis=1))
    without_inputs = np.flatnonzero(~is_run & ~np.isnan(results).all(axis=1))
    if len(without_inputs):
        place = numbers.place(without_inputs[0])
        raise InputError(f"There is a result on {place}, but no input. Fill them in.")
    cells[np.isnan(cells) & is_counted] = 0
    if targets:
        as_measured = as_measured.filter(is_run)
    runs = Runs(cells[is_run], results[is_run], as_measured, is_failed[is_run])
    return widened, runs, _missing_inputs(inputs, runs) + _new_levels(inputs, widened)


def _is_failed(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().casefold() == _FAILED


def _measurements(sheet: Sheet, name: str, levels: Levels | None) -> pl.Series:
    """Return one target as numbers, or as text if some of its cells state a detection limit."""
    found = sheet.find(name)
    if levels is None and sheet.file is not None and found in sheet.file.ambiguous:
        return sheet.file.measurements([found]).to_series().alias(name)
    cells = distinct_cells(sheet.as_written(name), name)
    results = [levels.value_of(cell) if levels else _as_result(cell) for cell in cells.distinct]
    for code, (cell, result) in enumerate(zip(cells.distinct, results, strict=True)):
        if result is None and level_of(cell).casefold() not in _NO_RESULT:
            hint = "a number; if these are grades, give their order under levels"
            hint = hint if levels is None else f"one of {quoted(levels.labels)}"
            place = sheet.place(int(np.argmax(cells.codes == code)))
            raise InputError(
                f"{name!r} is {str(cell)[:40]!r} on {place}. A result is empty, the word failed, "
                f"or {hint}."
            )
    if any(isinstance(result, str) for result in results):
        texts = [None if result is None else str(result) for result in results]
        return pl.Series(name, cells.spread(texts, None).tolist(), pl.String)
    return pl.Series(name, cells.spread(results, None).tolist(), pl.Float64)


def _as_result(cell: Any) -> float | str | None:
    if isinstance(cell, str) and cell.strip().startswith(tuple("<>≤≥")):
        return cell
    number = number_of(cell)
    return flag_of(cell) if number is None or not np.isfinite(number) else number


def _missing_inputs(inputs: list[Input], runs: Runs) -> list[Finding]:
    is_missing = np.isnan(runs.cells)
    names = tuple(inputs[column].name for column in np.unique(is_missing.nonzero()[1]).tolist())
    if not names:
        return []
    message = (
        f"{is_missing.any(axis=1).sum()} of the runs have no value for {quoted(names)}, which is "
        "taken as unknown."
    )
    return [Finding("empty input", message, "If it was left out, write 0.", names)]


def _new_levels(inputs: list[Input], widened: list[Input]) -> list[Finding]:
    findings = []
    for before, after in zip(inputs, widened, strict=True):
        if new := after.levels[len(before.levels) :]:
            message = (
                f"The runs have {quoted(new)} for {before.name!r}, which the plan does not offer. "
                "Their results are learned from, as those of another level."
            )
            findings.append(Finding("new category", message, "Check the spelling.", (before.name,)))
    return findings
