"""The tables of a model in service: their times, their results, and a log that is streamed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding, warn_of
from mtreg.base.text import json_number
from mtreg.cli.lab import load_lab, results_of, with_lab
from mtreg.cli.options import Reading
from mtreg.cli.saved import SavedModel
from mtreg.data.held_values import held_findings, without_held_values
from mtreg.features.encoding import EncodedRows
from mtreg.features.history import Log, Timing
from mtreg.io.lab import LabResults, rows_at, with_results
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import find_columns, match_column
from mtreg.io.times import read_duration, time_columns_in, time_numbers, times_of, written_duration
from mtreg.model.file_columns import inputs_in, measured_in, rows_in, targets_in
from mtreg.model.fitted import FittedModel
from mtreg.model.timeline import checked_times, timing_of
from mtreg.model.updating import read_results, updated
from mtreg.numerics.arrays import Floats

_LATEST_ROWS = 20  # the correction is reported as its mean over this many of the latest rows


class Change(NamedTuple):
    """The updated model, and a summary of what `mtreg update` changed."""

    model: FittedModel
    n_rows: int
    n_given: int  # how many measured values were given
    n_new: int  # how many of those the model had not seen
    shifts: Floats  # the change in each target's prediction, at the latest rows
    widenings: Floats  # the factor on each target's interval width

    def to_dict(self) -> dict[str, Any]:
        figures = zip(self.model.targets.names, self.shifts, self.widenings, strict=True)
        targets = {
            name: {"correction": json_number(shift), "width": json_number(factor)}
            for name, shift, factor in figures
        }
        counts = {"rows": self.n_rows, "results": self.n_given, "new_results": self.n_new}
        return counts | {"targets": targets}


def with_time_columns(
    model: FittedModel, table: LoadedTable, typed: list[str] | None
) -> FittedModel:
    """Return the model with the time columns that --time names.

    Warn if the model uses history and the table has no time column.
    """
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
    header = table.frame.columns
    has_inputs = any(match_column(name, header) for name in saved.fitted.encoding.columns)
    # Without inputs, the table is a lab's file of results for rows that were seen before.
    is_lab_file = not has_inputs and bool(saved.fitted.time_columns or time)
    if is_lab_file and not time:
        model, time_columns = saved.fitted, saved.fitted.time_columns
    else:
        model = with_time_columns(saved.fitted, table, time)
        time_columns = time_columns_in(header, model.time_columns)
    if lab_source is not None and not time_columns:
        raise InputError("--lab joins its results to the log by time. Add --time COL.")

    labs = []
    if is_lab_file:
        labs.append(LabResults.of(table, time_columns))
        rows = EncodedRows(model.encoding, cells=np.zeros((0, len(model.encoding.columns))))
        rows.timing = timing_of(rows, np.zeros(0), model.timeline, None)
        Y: Floats = np.zeros((0, len(saved.targets)))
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
    n_before, n_after = (
        each.correction.n_results if each.correction else 0 for each in (model, after)
    )
    return Change(
        after, n_rows, int((~np.isnan(Y)).sum()), n_after - n_before, *_effect(after, rows)
    )


def results_in(table: LoadedTable, model: FittedModel) -> Floats:
    """Return a table's measured targets as (rows, targets), NaN elsewhere."""
    found, names = targets_in(table, model), model.targets.names
    Y = np.full((table.frame.height, len(names)), np.nan)
    if places := [names.index(name) for name in found]:
        Y[:, places] = measured_in(table, list(found.values()), model.targets.levels_of(places))
    return Y


def log_with_results(
    model: FittedModel, table: LoadedTable, lab_source: str | None, reading: Reading
) -> tuple[LoadedTable, list[str]]:
    """Return the log and its time columns, with lab results joined and held values removed.

    A held value is a result that the log repeats until the next one arrives. The list of time
    columns is empty unless every row has a time.
    """
    time_columns = time_columns_in(table.frame.columns, model.time_columns)
    if lab_source is not None:
        if not time_columns:
            raise InputError("--lab joins its results to the log by time. Add --time COL.")
        lab = LabResults.of(load_lab(lab_source, reading, model.encoding.missing), time_columns)
        table = with_lab(table, lab, model.targets.names, time_columns)
    if any(name in table.ambiguous or table.frame[name].has_nulls() for name in time_columns):
        return table, []
    times = times_of(table, time_columns)
    found = targets_in(table, model).values()
    names = [name for name in found if table.frame[name].dtype.is_numeric()]
    if times is None or not names:
        return table, time_columns
    Y, is_held = without_held_values(table.numbers(names).to_numpy(), times)
    if is_held.any():
        warn_of(held_findings(np.compress(is_held, names).tolist()))
        table = with_results(table, pl.DataFrame(Y, names, orient="row", nan_to_null=True))
    return table, time_columns


def read_delay(text: str, times: np.ndarray | None) -> tuple[float, str]:
    """Return the delay of --replay as a number and as text.

    If the times are dates, a number without a unit counts rows.
    """
    if times is None:
        raise InputError("--replay needs the time of every row. Add --time COL, or fill it in.")
    length, has_unit = read_duration(text)
    has_dates = times.dtype.kind == "M"
    if has_unit and not has_dates:
        raise InputError(
            f"The times are plain numbers, so give --replay in their units, not {text!r}."
        )
    if not has_dates:
        return length, f"{length:g}"
    if not has_unit:
        steps = np.diff(np.unique(time_numbers(times)))
        length *= float(np.median(steps)) if len(steps) else 0.0
    return length, written_duration(length)


def _with_samples(
    model: FittedModel, rows: EncodedRows, Y: Floats, lab: LabResults
) -> tuple[EncodedRows, Floats]:
    """Append each lab sample as the log's row at its time, which the model may have stored."""
    assert rows.timing is not None
    if model.timeline is None:
        log = Log.of(model.encoding.columns, rows.timing.times, rows.cells)
    else:
        log = model.timeline.log.joined(rows.timing.times, rows.cells)
    sampled = checked_times(lab.times, model.timeline)
    places = rows_at(sampled, log.times)
    # A lab file may go back for years, so do not warn of samples that precede both the log and the
    # model's latest result.
    is_past = sampled < (log.times[0] if model.timeline is not None else -np.inf)
    is_past &= sampled <= _settled_time(model)
    warn_of(lab.left_out((places < 0) & ~is_past))

    results = results_of(lab, model.targets.names, places, len(log.times))
    measured = read_results(model, results, len(log.times)).values
    has_result = ~np.isnan(measured).all(axis=1)
    Y = np.where(np.isin(model.targets.names, results.columns), np.nan, Y)
    joined = EncodedRows(model.encoding, cells=np.concatenate([rows.cells, log.cells[has_result]]))
    times = np.append(rows.timing.times, log.times[has_result])
    joined.timing = timing_of(joined, times, model.timeline, model.history)
    return joined, np.concatenate([Y, measured[has_result]])


def _settled_time(model: FittedModel) -> float:
    """Return the time of the latest result that the model has been given."""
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


def streamed_rows(
    model: FittedModel, read: Callable[[], Iterator[LoadedTable]], time: list[str] | None
) -> Iterator[tuple[LoadedTable, EncodedRows]]:
    """Yield each batch of a file with its encoded rows, whose history may lie in other batches.

    A log in time order needs only its latest rows. Any other is first read into memory.
    """
    batches = read()
    first = list(islice(batches, 1 if model.history is None else 2))
    model = with_time_columns(model, first[0], time)
    time_columns = time_columns_in(first[0].frame.columns, model.time_columns)
    history, timeline = model.history, model.timeline
    if history is None or timeline is None or not time_columns or len(first) == 1:
        yield from ((batch, rows_in(batch, model)) for batch in chain(first, batches))
        return

    is_in_order = _is_in_order(read(), time_columns)
    log = timeline.log if is_in_order else _whole_log(timeline.log, read(), model)
    for batch in chain(first, batches):
        rows = rows_in(batch, model)
        assert rows.timing is not None
        times = rows.timing.times
        if is_in_order and not np.isnan(times).all():
            log = log.since(float(np.nanmin(times)) - history.reach).joined(times, rows.cells)
        rows.timing = Timing(times, log)
        yield batch, rows


def _is_in_order(batches: Iterable[LoadedTable], time_columns: list[str]) -> bool:
    """Tell whether no batch has a row that is earlier than a row of the batches before."""
    latest = -np.inf
    for batch in batches:
        times = times_of(batch, time_columns, allows_gaps=True)
        assert times is not None
        numbers = checked_times(times, None)
        if (numbers < latest).any():
            return False
        latest = np.fmax.reduce(numbers, initial=latest)
    return True


def _whole_log(before: Log, batches: Iterable[LoadedTable], model: FittedModel) -> Log:
    times, cells = [], []
    for batch in batches:
        rows = rows_in(batch, model)
        assert rows.timing is not None
        times.append(rows.timing.times)
        cells.append(rows.cells)
    return before.joined(np.concatenate(times), np.concatenate(cells))
