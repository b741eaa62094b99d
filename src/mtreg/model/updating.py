"""Correcting a fitted model as lab results come in, without fitting it again."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mtreg.base import limits
from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.data.held_values import are_held, are_repeats
from mtreg.features.encoding import EncodedRows
from mtreg.features.history import Timing
from mtreg.model.correction import OPEN_RESULTS, Correction, digest
from mtreg.model.fitted import FittedModel
from mtreg.model.row_errors import RowErrors
from mtreg.numerics.arrays import Floats, spaced_rows
from mtreg.predictors.primitives import Linear
from mtreg.predictors.scaling import Scaler
from mtreg.targets.known import Known, read_known
from mtreg.uncertainty.quantiles import TooFewRows
from mtreg.uncertainty.tracking import COVERAGE, Result, Tracker

_MOST_COMPONENTS = 8
_MOST_TARGETS_WITH_COMPONENTS = 32  # more targets have only their bias and slope corrected
_FEWEST_ROWS_TO_MISS = 10
_MOST_ROWS = 1000  # the components are found from at most this many rows


class Updated(NamedTuple):
    model: FittedModel
    findings: list[Finding]


def updated(model: FittedModel, rows: EncodedRows, Y: Floats) -> Updated:
    """Return the model after it has seen some rows, and the results Y that some of them have.

    A row that has a time and no inputs stands for the row of that time that was seen before.
    """
    timing = rows.timing
    findings: list[Finding] = []
    if timing is not None and (n_empty := np.isnan(timing.times).sum()):
        raise InputError(f"The time is empty in {n_empty:,} rows. Fill it in, or drop those rows.")
    if timing is not None and model.timeline is not None:
        log = model.timeline.log.joined(timing.times, rows.cells)
        timing = Timing(timing.times, log)
        model = replace(model, timeline=model.timeline.remembering(log, model.history))
    if np.isnan(Y).all():
        return Updated(model, findings)

    findings += _empty_inputs(model, rows.cells)
    correction = model.correction or _first_correction(model)
    if timing is None:
        results = _results(model, correction, rows.cells, Y, None)
        changed = correction.with_batch(results) if results else correction
    else:
        Y = _without_held_values(model, correction, timing.times, Y)
        is_settled = timing.times[:, None] <= correction.settled_times
        if not np.isnan(Y).all() and np.isnan(Y[~is_settled]).all():
            findings.append(_too_old())
        Y = np.where(is_settled, np.nan, Y)
        results = _results(model, correction, _with_logged_cells(rows.cells, timing), Y, timing)
        changed = correction.with_timed(results, timing.log.times.max(initial=timing.times.max()))
    if changed is correction:
        return Updated(model, findings)

    n_lags = 0 if model.history is None else len(model.history.sources)
    predictor, dynamic = changed.corrected(n_lags)
    # Calibration rows say nothing of the corrected model, so their guarantee lapses.
    model = replace(
        model, predictor=predictor, dynamic=dynamic, correction=changed, calibration=None
    )
    return Updated(model, findings)


def read_results(model: FittedModel, y: Any, n_rows: int) -> Known:
    """Return a user's results as (rows, targets). If y is None, all of them are missing."""
    shape = n_rows, len(model.targets.names)
    if y is None:
        return Known(np.full(shape, np.nan), [])
    is_plain = type(y) is np.ndarray and y.dtype == np.float64 and y.shape == shape
    if is_plain and not (model.encoding.missing or model.targets.levels or np.isinf(y).any()):
        return Known(y, [])  # for one row, the general checks take longer than the update
    return read_known(y, n_rows, model.targets, model.encoding, for_update=True)


def _results(
    model: FittedModel, correction: Correction, cells: Floats, Y: Floats, timing: Timing | None
) -> list[Result]:
    """Return the rows that have both inputs and a measurement, as the filters take them."""
    places = np.flatnonzero(~np.isnan(Y).all(axis=1) & ~np.isnan(cells).all(axis=1))
    if not len(places):
        return []
    if timing is not None:
        places = places[np.argsort(timing.times[places], kind="stable")]
        timing = timing.take(places)
    cells, Y, model = cells[places].astype(np.float64), Y[places], model.uncorrected()
    rows = EncodedRows(model.encoding, cells=cells, timing=timing)
    predictions = model.predict_rows(rows)
    errors = (Y - predictions) / correction.units
    spreads = RowErrors(model, rows, predictions, predictions, None).own_spread / correction.units
    spreads = np.where(spreads > 0, spreads, 1.0)
    features = correction.features(rows.inputs, predictions)
    times = [None] * len(Y) if timing is None else timing.times.tolist()
    parts = zip(times, map(digest, cells), Y, errors, spreads, features, strict=True)
    return [Result(*each) for each in parts]


def _with_logged_cells(cells: Floats, timing: Timing) -> Floats:
    """Return the cells with each empty row filled from the log's row of the same time."""
    times, log = timing
    empty = np.flatnonzero(np.isnan(cells).all(axis=1))
    if not len(empty):
        return cells
    empty = empty[np.isin(times[empty], log.times)]
    cells = cells.copy()
    cells[empty] = log.cells[np.searchsorted(log.times, times[empty])]
    return cells


def _without_held_values(
    model: FittedModel, correction: Correction, times: Floats, Y: Floats
) -> Floats:
    """Return Y with only the first row of each lab value that is repeated until the next one."""
    order = np.argsort(times, kind="stable")
    is_held = are_held(Y[order])
    if model.timeline is not None:
        is_held |= ~np.isnan(model.timeline.held_values)
    if not is_held.any():
        return Y
    Y = Y.copy()
    for target in np.flatnonzero(is_held & ~np.isnan(Y).all(axis=0)).tolist():
        rows = order[~np.isnan(Y[order, target])]
        series = np.append(correction.value_before(times[rows[0]], target), Y[rows, target])
        Y[rows[are_repeats(series[:, None])[1:, 0]], target] = np.nan
    return Y


def _first_correction(model: FittedModel) -> Correction:
    errors, training = model.require_errors("updates"), model.require_training("updates")
    n_targets = len(model.targets.names)
    limits.check_updated_targets(n_targets)
    if model.takes_table:
        raise InputError(
            "A model that encodes the table itself cannot be updated. Wrap its last step in "
            "mtreg.TableRegressor, and fit that."
        )
    try:
        radii = errors.scaled.radii(COVERAGE, joint=True)
    except TooFewRows:
        radii = errors.scaled.radii_of_draws(COVERAGE)
    inputs = model.encoding.expand(training.cells[spaced_rows(len(training.cells), _MOST_ROWS)])
    count = _MOST_COMPONENTS if n_targets <= _MOST_TARGETS_WITH_COMPONENTS else 0
    components = _components(inputs, count)
    predictions = Scaler.fit(model.predictor.predict(inputs), np.ones(len(inputs)))
    # An exact model has errors of rounding only, whose size means nothing.
    units = np.maximum(errors.rmse, 1e-9 * (np.abs(predictions.mean) + predictions.scale))

    dependence = errors.correlation
    correlation = dependence.correlation + dependence.noise * np.eye(n_targets)
    tracker = Tracker.start(correlation, dependence.trust, radii, 2 + len(components.intercept))
    timeline = model.timeline
    return Correction(
        model.predictor,
        model.dynamic,
        components,
        centres=predictions.mean,
        scales=np.hypot(predictions.scale * predictions.varies, units),
        units=units,
        settled=tracker,
        settled_times=np.full(n_targets, -np.inf) if timeline is None else timeline.last_times,
        settled_values=np.full(n_targets, np.nan) if timeline is None else timeline.held_values,
        results=[],
        digests=np.zeros(0, dtype=np.int64),
        coverage=model.coverage,
    )


def _components(inputs: Floats, count: int) -> Linear:
    """Return the map to the leading principal components, whose variances sum to 1.

    They are half whitened, so that the first do not take all of the correction.
    """
    scaler = Scaler.fit(inputs, np.ones(len(inputs)))
    _, sizes, directions = np.linalg.svd(scaler.transform(inputs), full_matrices=False)
    sizes = sizes[:count][sizes[:count] > 1e-6]
    factors = np.sqrt(len(inputs) / (sizes * sizes.sum()))
    coef = scaler.factor[:, None] * directions[: len(sizes)].T * factors
    return Linear(coef, -scaler.mean @ coef)


def _empty_inputs(model: FittedModel, cells: Floats) -> list[Finding]:
    """Name the inputs that are empty in all these rows, as after a failed sensor or export."""
    is_missing = np.isnan(cells)
    is_missing = is_missing[~is_missing.all(axis=1)]
    if len(is_missing) < _FEWEST_ROWS_TO_MISS or not is_missing.all(axis=0).any():
        return []
    names = [model.encoding.columns[place] for place in np.flatnonzero(is_missing.all(axis=0))]
    message = (
        f"{quoted(names)} is empty in all {len(is_missing):,} rows, so the correction also makes "
        "up for its absence."
    )
    return [Finding("empty input", message, "Fill it in if it was measured.", tuple(names))]


def _too_old() -> Finding:
    return Finding(
        "old results",
        "No result was used: each is from before the end of training, or from before the last "
        f"{OPEN_RESULTS} results that the model has taken in.",
        "Check their times.",
    )
