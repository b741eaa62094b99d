"""The option --lab: a second file, whose results are joined to the log by time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import warn_of
from mtreg.cli.options import Columns, Reading
from mtreg.cli.reading import load_table
from mtreg.io.lab import LabResults, with_results
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import find_columns, match_column
from mtreg.io.times import times_of


def load_lab(source: str, reading: Reading, missing: Sequence[str] = ()) -> LoadedTable:
    """Read a lab file. The options that describe the log's own layout do not apply to it."""
    shared = Reading(na=reading.na, date_order=reading.date_order)
    return load_table(source, shared.options(missing))


def with_lab_targets(
    log: LoadedTable, source: str, columns: Columns, time: list[str], reading: Reading
) -> tuple[LoadedTable, Columns]:
    """Join the targets from a lab file. If none is named, take all its columns of numbers."""
    if not time:
        raise InputError("--lab joins its results to the log by time. Add --time COL.")
    if columns.last:
        raise InputError("With --lab, name the targets with -t, or leave --last out to take all.")
    time_columns = find_columns(time, log.frame.columns)
    lab = LabResults.of(load_lab(source, reading), time_columns)
    header = list(dict.fromkeys([*lab.columns, *log.frame.columns]))
    measures = [name for name in lab.columns if lab.is_result(name)]
    dropped = find_columns(columns.drop or [], header)
    targets = find_columns(columns.targets or [], header)
    targets = targets or [name for name in measures if name not in dropped]
    if not targets:
        raise InputError(f"{source!r} has no column of numbers. Name the targets with -t.")
    drop = [name for name in dropped if name in log.frame.columns]
    joined = with_lab(log, lab, targets, time_columns)
    return joined, replace(columns, targets=targets, drop=drop or None)


def with_lab(
    log: LoadedTable, lab: LabResults, targets: list[str], time_columns: list[str]
) -> LoadedTable:
    """Return the log with the lab's results in the columns of the targets."""
    times = times_of(log, time_columns)
    assert times is not None
    rows, findings = lab.rows_in(times)
    if (rows < 0).all():
        raise InputError(
            f"No sample of {lab.table.name!r} lies within the log, which runs from {times.min()} "
            f"to {times.max()}. Check that both files use the same clock."
        )
    warn_of(findings)
    return with_results(log, results_of(lab, targets, rows, len(times)))


def results_of(lab: LabResults, targets: list[str], rows: np.ndarray, n_rows: int) -> pl.DataFrame:
    """Return the lab's results for these targets, spread over the rows of a log."""
    found = {own: target for target in targets if (own := match_column(target, lab.columns))}
    if not found:
        raise InputError(
            f"{lab.table.name!r} has no results for {quoted(targets)}. It has "
            f"{quoted(lab.columns)}: give each target a column under its own name."
        )
    return lab.by_row(list(found), rows, n_rows).rename(found)
