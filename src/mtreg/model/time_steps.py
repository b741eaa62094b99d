"""The steps of a fit that concern time: finding the history, and telling when it would help."""

from dataclasses import replace

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.base.params import check_choice
from mtreg.data.dataset import Dataset
from mtreg.data.held_values import held_findings
from mtreg.features.encoding import DIRECT_KINDS, EncodedRows
from mtreg.features.history import Log, Timing
from mtreg.features.history_choice import HistoryChoice, choose_history
from mtreg.io import frames
from mtreg.io.times import time_numbers
from mtreg.model.fitted import FittedModel
from mtreg.model.timeline import Timeline
from mtreg.model.training import TrainingData
from mtreg.numerics.arrays import Floats, Ints
from mtreg.predictors.primitives import Composition, Select, SideBySide

_WORTH_A_HINT = 0.2  # the share of the error that history must save


def add_history(data: TrainingData) -> TrainingData:
    """Add the lags that lower the error on later rows, if the user has asked for history."""
    check_choice("history", data.options.history, (True, False))
    if not data.options.history:
        return data
    if data.dataset.times_as_given is None:
        raise InputError("history=True needs the time of each row. Give time= as well.")
    columns, cells = data.encoding.columns, data.cells.values
    times = time_numbers(data.dataset.times_as_given)
    history = _choice(columns, data.encoding.kinds, times, cells, data.on_error_scale()).history
    if history is None:
        return data
    lags = history.lags(columns, cells, Timing(times, Log.of(columns, times, cells)))
    return replace(data, history=history, lags=lags)


def with_time(model: FittedModel, data: TrainingData) -> FittedModel:
    """Return the model with its history and its latest rows.

    With history, the given predictor takes lags. It becomes `dynamic`, and `predictor` becomes its
    steady state.
    """
    dataset, history = data.dataset, data.history
    if dataset.times_as_given is None:
        return model
    is_held = np.isin(dataset.targets, dataset.held_targets)
    columns, times = data.encoding.columns, dataset.times_as_given
    timeline = Timeline.of(columns, times, data.cells.values, dataset.Y, is_held, history)
    model = replace(
        model, timeline=timeline, findings=[*held_findings(dataset.held_targets), *model.findings]
    )
    if history is None:
        return model
    inputs = np.arange(data.inputs.shape[1])
    with_zero_lags = SideBySide([Select(inputs)], [inputs], len(inputs) + len(history.sources))
    steady = Composition([with_zero_lags, model.predictor])
    return replace(model, predictor=steady, dynamic=model.predictor, history=history)


def timing_in(dataset: Dataset, rows: Ints) -> Timing:
    """Return the times of some rows of a typed dataset, with all its rows as their past."""
    assert dataset.times_as_given is not None and dataset.cells is not None
    times, counted = time_numbers(dataset.times_as_given), dataset.counted_rows
    columns = dataset.cells.schema.used_names
    return Timing(times[rows], Log.of(columns, times[counted], dataset.cells.values[counted]))


def shuffled_with_lags(
    model: FittedModel, dataset: Dataset, rows: Ints, shuffled: Ints, places: list[int]
) -> Floats:
    """Predict the rows once per column, with its values and lags taken from the rows `shuffled`.

    The result is (columns, rows, targets).
    """
    assert model.history is not None
    log = model.rows(dataset.X, dataset.times_as_given)
    own, other = log.take(rows), log.take(shuffled)
    own_lags, other_lags = model.lags(own), model.lags(other)
    names, owners = frames.input_names(dataset.X), np.array(model.history.columns)
    predictions = []
    for place in places:
        cells = np.where(np.array(model.encoding.columns) == names[place], other.cells, own.cells)
        lags = np.where(owners[model.history.sources] == names[place], other_lags, own_lags)
        predictions.append(model.predict_rows(EncodedRows(model.encoding, cells=cells), lags))
    return np.array(predictions)


def history_hint(dataset: Dataset) -> list[Finding]:
    """Return a finding that recommends history, if the inputs' past would help much."""
    if dataset.times_as_given is None or dataset.cells is None or dataset.other_rows is not None:
        return []
    rows, schema = dataset.counted_rows, dataset.cells.schema
    kinds = [schema.kinds[schema.names.index(name)] for name in schema.used_names]
    times, cells = time_numbers(dataset.times_as_given[rows]), dataset.cells.values[rows]
    choice = _choice(schema.used_names, kinds, times, cells, dataset.Y[rows])
    if choice.history is None or choice.gain < _WORTH_A_HINT:
        return []
    message = (
        f"The targets follow the past of {quoted(choice.history.columns)}: with it, a linear model "
        f"has {choice.gain:.0%} less error on later rows."
    )
    return [Finding("history", message, "Give history=True.", tuple(choice.history.columns))]


def describe_history(model: FittedModel) -> str:
    """Return a sentence that gives each input's delay, for a model asked to use history."""
    if model.timeline is None or not model.delays:
        return "History: none, as the past of the inputs does not lower the error on later rows."
    delays = (f"{name} {model.timeline.duration(delay)}" for name, delay in model.delays.items())
    return f"Delays, until half of an input's effect has arrived: {', '.join(delays)}."


def _choice(
    columns: list[str], kinds: list[str], times: Floats, cells: Floats, Y: Floats
) -> HistoryChoice:
    return choose_history(columns, times, cells, np.isin(kinds, DIRECT_KINDS), Y)
