"""The tables of a model in service: their times, their results, and a log that is streamed."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding, warn_of
from mtreg.base.text import json_number
from mtreg.cli.lab import load_lab, results_of
from mtreg.cli.options import Reading
from mtreg.cli.saved import SavedModel
from mtreg.features.encoding import EncodedRows
from mtreg.features.history import Log
from mtreg.io.lab import LabResults, rows_at
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import find_columns, match_column
from mtreg.io.times import time_columns_in, times_of
from mtreg.model.file_columns import inputs_in, rows_in, targets_in
from mtreg.model.fitted import FittedModel
from mtreg.model.timeline import as_numbers, timing_of
from mtreg.model.updating import updated
from mtreg.numerics.arrays import Floats

_LATEST_ROWS = 20  # at which the correction is shown


class Change(NamedTuple):
    """What `mtreg update` has done."""

    model: FittedModel
    n_rows: int
    n_given: int  # measured values
    n_new: int
    shifts: Floats  # of each target's prediction, at the latest rows
    widenings: Floats

    def to_dict(self) -> dict[str, Any]:
        figures = zip(self.model.targets.names, self.shifts, self.widenings, strict=True)
        targets = {
            name: {"correction": json_number(shift), "width": json_number(factor)}
            for name, shift, factor in figures
        }
        counts = {"rows": self.n_rows, "results": self.n_given, "new_results": self.n_new}
        return counts | {"targets": targets}


def with_time_columns(model: FittedModel, table: LoadedTable, typed: list[str] | None) -> FittedModel:
    """Return the model with the columns that --time names. Warn if its history finds no time."""
    if typed:
        return replace(model, time_columns=find_columns(typed, table.frame.columns))
    if model.history is not None and not time_columns_in(table.frame.columns, model.time_columns):
        lacking = f"column {quoted(model.time_columns)}" if model.time_columns else "known time"
        message = f"The table has no {lacking}, so each row is taken as a steady state."
        warn_of([Finding("no time", message, "For a log, name its times with time=.")])
    return model


def update_from_files(
    saved: SavedModel, source: str, lab_source: str | None, time: list[str] | None, reading: Reading
) -> Change:
    table = saved.load(source, reading)
    saved.fitted.require_errors("updates")
    model = with_time_columns(saved.fitted, table, time)
    header = table.frame.columns
    time_columns = time_columns_in(header, model.time_columns)
    if lab_source is not None and not time_columns:
        raise InputError("--lab joins its results to the log by time. Add --time COL.")

    labs = []
    if time_columns and not any(match_column(name, header) for name in model.encoding.columns):
        labs.append(LabResults.of(table, time_columns))  # results for rows that were seen before
        rows = EncodedRows(model.encoding, cells=np.zeros((0, len(model.encoding.columns))))
        rows.timing = timing_of(rows, np.zeros(0), model.timeline, None)
        Y = np.zeros((0, len(saved.targets)))
    else:
        rows = model.rows(inputs_in(table, model), times_of(table, time_columns))
        Y = results_in(table, model)
    n_rows = len(rows)
    if lab_source is not None:
        lab = load_lab(lab_source, reading, model.encoding.missing)
        labs.append(LabResults.of(lab, time_columns))
    for results in labs:
        rows, Y = _with_samples(model, rows, Y, results)
    if rows.timing is None and np.isnan(Y).all():
        raise InputError(
            f"{source!r} has neither times nor results for {quoted(saved.targets)}, so there is "
            "nothing to learn from it. Add the measured targets."
        )

    after, findings = updated(model, rows, Y)
    warn_of(findings)
    after = replace(after, time_columns=saved.fitted.time_columns or model.time_columns)
    n_before, n_after = (each.correction.n_results if each.correction else 0 for each in (model, after))
    return Change(after, n_rows, int((~np.isnan(Y)).sum()), n_after - n_before, *_effect(after, rows))


def results_in(table: LoadedTable, model: FittedModel) -> Floats:
    """Return a table's measured targets as (rows, targets), NaN elsewhere."""
    found = list(targets_in(table, model).values())
    if not found:
        return np.full((table.frame.height, len(model.targets.names)), np.nan)
    graded = found if model.targets.levels else []
    return model.targets.read(table.measurements(found, graded), table.frame.height, model.encoding)


def _with_samples(
    model: FittedModel, rows: EncodedRows, Y: Floats, lab: LabResults
) -> tuple[EncodedRows, Floats]:
    """Add the lab's samples, each as the row of its time. That row may be a remembered one."""
    assert rows.timing is not None
    if model.timeline is None:
        log = Log.of(model.encoding.columns, rows.timing.times, rows.cells)
    else:
        log = model.timeline.log.joined(rows.timing.times, rows.cells)
    sampled = as_numbers(lab.times, model.timeline)
    places = rows_at(sampled, log.times)
    # A lab's file may go back for years. What the model is past already is no loss.
    is_past = sampled < (log.times[0] if model.timeline is not None else -np.inf)
    is_past &= sampled <= _settled_time(model)
    warn_of(lab.left_out((places < 0) & ~is_past))

    results = results_of(lab, model.targets.names, places, len(log.times))
    measured = model.targets.read(results, len(log.times), model.encoding)
    has_result = ~np.isnan(measured).all(axis=1)
    Y = np.where(np.isin(model.targets.names, results.columns), np.nan, Y)
    joined = EncodedRows(model.encoding, cells=np.concatenate([rows.cells, log.cells[has_result]]))
    times = np.append(rows.timing.times, log.times[has_result])
    joined.timing = timing_of(joined, times, model.timeline, model.history)
    return joined, np.concatenate([Y, measured[has_result]])


def _settled_time(model: FittedModel) -> float:
    """The time of the latest result that the model has had."""
    if model.correction is not None and model.correction.tracker.time is not None:
        return model.correction.tracker.time
    return -np.inf if model.timeline is None else float(model.timeline.last_times.max())


def _effect(model: FittedModel, rows: EncodedRows) -> tuple[Floats, Floats]:
    """Return the mean shift of the latest rows' predictions, and the factors of their spread."""
    n_targets = len(model.targets.names)
    if model.correction is None or not len(rows):
        return np.zeros(n_targets), np.ones(n_targets)
    order = np.arange(len(rows)) if rows.timing is None else np.argsort(rows.timing.times)
    latest = rows.take(order[-_LATEST_ROWS:])
    shifts = model.predict_rows(latest) - model.uncorrected().predict_rows(latest)
    return shifts.mean(axis=0), model.correction.widening(None)


def log_of(model: FittedModel, batches: Iterable[LoadedTable]) -> Log:
    """Return the columns of a whole file that the model's history reads, in time order."""
    assert model.history is not None and model.timeline is not None
    names, remembered = model.history.columns, model.timeline.log
    places = [model.encoding.columns.index(name) for name in names]
    times, cells = [remembered.times], [remembered.cells[:, places]]
    for batch in batches:
        rows = rows_in(batch, model)
        assert rows.timing is not None
        has_inputs = ~np.isnan(rows.cells).all(axis=1)
        times.append(rows.timing.times[has_inputs])
        cells.append(rows.cells[has_inputs][:, places])
    return Log.of(names, np.concatenate(times), np.concatenate(cells))
