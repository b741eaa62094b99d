"""Lining up measured values with their predictions."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted, suggestion
from mtreg.base.findings import warn_of
from mtreg.base.text import printable
from mtreg.cli.in_service import log_with_results, read_delay, results_in, with_time_columns
from mtreg.cli.options import Reading, Scored
from mtreg.cli.reading import load_table
from mtreg.cli.roles import find_one, find_target
from mtreg.cli.saved import SavedModel
from mtreg.cli.session import collecting_warnings, warn
from mtreg.data.diagnostics import numbers_the_rows
from mtreg.data.levels import Levels, find_levels
from mtreg.evaluation.drift import Reference, Replayed, ServiceCheck
from mtreg.evaluation.replay import replay
from mtreg.evaluation.results import Evaluation, Scores
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import find_columns, match_column
from mtreg.io.times import times_of
from mtreg.io.validation import as_weights
from mtreg.model.diagnostics import predict_checked
from mtreg.model.field import FieldModel
from mtreg.model.file_columns import measured_in, rows_in
from mtreg.model.fitted import FittedModel
from mtreg.numerics.arrays import Floats, measured_mean
from mtreg.targets.field import FEWEST_TARGETS, is_field

_ADDED_BY_PREDICT = ("_lower", "_upper", "_std", "_measured", "p_pass")


def _evaluation(
    truth: LoadedTable,
    targets: dict[str, str],  # the name to show, and its column in the truth
    predicted: Floats,
    columns: Scored,
    means: Floats | None = None,  # the targets' means in training
    levels: Mapping[int, Levels] | None = None,  # the levels that the model knows
    model: FittedModel | None = None,
) -> Evaluation:
    """Return an evaluation whose only fold is these rows."""
    names, header = list(targets.values()), truth.frame.columns
    levels = {**find_levels(truth.frame[names]), **(levels or {})}
    measured = measured_values(truth, names, levels)
    unpredicted = np.argwhere(~np.isfinite(predicted) & ~np.isnan(measured))
    if len(unpredicted):
        row, column = unpredicted[0]
        raise InputError(
            f"Line {truth.lines[row]} of the truth measures {names[column]!r}, but its "
            "prediction is empty or infinite. Predict every measured cell."
        )
    weight = find_one("--weight", columns.weight, header)
    weights = as_weights(weight and truth.weights(weight), len(measured))
    is_whole_field = isinstance(model, FieldModel) and len(names) >= FEWEST_TARGETS
    scores = Scores.of(
        measured,
        predicted,
        [*targets],
        train_mean=means,
        sample_weight=weights,
        levels=levels,
        is_field=is_whole_field or (not levels and is_field(measured)),
    )
    if not scores.n_rows:
        raise InputError(f"Every row that measures {quoted(names)} has a weight of 0.")
    return Evaluation(
        model="",
        inputs=[],
        scheme="new rows",
        n_rows=len(measured),
        scores=scores,
        fold_rrmse=scores.rrmse[None],
        fold_means=(measured_mean(measured, weights) if means is None else means)[None],
        rows=np.arange(len(measured)),
        folds=np.zeros(len(measured), dtype=int),
        truth=measured,
        predictions=predicted,
        cpu_seconds=0.0,
        weights=weights,
        lines=truth.lines,
        levels=levels,
    ).with_times(times_of(truth, find_columns(columns.time or [], header)))


def measured_values(
    table: LoadedTable, columns: list[str], levels: Mapping[int, Levels] | None = None
) -> Floats:
    """Return the targets as (rows, targets), NaN where missing or beyond a detection limit."""
    values = measured_in(table, columns, levels or {})
    if np.isnan(values).all():
        raise InputError(f"No row measures {quoted(columns)}. Give a table with measured values.")
    return values


def score_model(
    source: str,
    model_path: str,
    columns: Scored,
    reading: Reading,
    coverage: float | None,
    *,
    lab: str | None = None,
    delay: str | None = None,
) -> ServiceCheck:
    """Check a model on a table. With a `delay`, replay the table's results as updates."""
    saved = SavedModel(model_path)
    truth = saved.load(source, reading)
    fitted = with_time_columns(saved.fitted, truth, columns.time)
    truth, time_columns = log_with_results(fitted, truth, lab, reading)
    columns = replace(columns, time=columns.time or time_columns)
    targets = _scored_targets(saved, truth, columns, source)
    place_of = {name: place for place, name in enumerate(saved.targets)}
    places = [place_of[name] for name in targets]
    times = times_of(truth, time_columns)
    rows = rows_in(truth, fitted) if delay is None else fitted.rows(saved.inputs_in(truth), times)
    prediction, diagnostics = predict_checked(fitted, rows)
    warn_of(diagnostics.findings())

    means = None if fitted.targets.means is None else fitted.targets.means[places]
    levels = fitted.targets.levels_of(places)
    new = _evaluation(truth, targets, prediction.mean[:, places], columns, means, levels, fitted)
    has_intervals = coverage is not None or fitted.has_errors or fitted.calibration is not None
    coverage = coverage or fitted.coverage or 0.9
    replayed, ends = None, None
    if delay is not None:
        length, words = read_delay(delay, times)
        mean, *ends, _ = replay(fitted, rows, results_in(truth, fitted), length, coverage)
        replayed = Replayed(words, new.scores)
        new = _evaluation(truth, targets, mean[:, places], columns, means, levels, fitted)
    elif has_intervals:
        ends = list(prediction.limits(coverage))

    check = ServiceCheck(
        replace(new, inputs=fitted.encoding.columns),
        Reference.of(fitted, saved.file.evaluation, places),
        is_unusual=None if fitted.training is None else prediction.unusual,
        replayed=replayed,
    )
    if fitted.training is not None:
        if isinstance(fitted, FieldModel):  # a field model keeps no exact results to compare
            is_seen = fitted.training.contains(rows.cells)
        else:
            is_seen = fitted.training.contains_results(rows.cells, new.truth, places)
        is_scored = ~np.isnan(new.truth).all(axis=1) & (as_weights(new.weights, new.n_rows) > 0)
        check = replace(check, n_training_rows=int((is_seen & is_scored).sum()))
    if ends is None:
        return check
    return check.with_intervals(coverage, *(end[:, places] for end in ends))


def _scored_targets(
    saved: SavedModel, truth: LoadedTable, columns: Scored, source: str
) -> dict[str, str]:
    """Return the model's targets that are to be scored, each with its column in the truth."""
    refusal = "The model does not predict {!r}."
    chosen = [find_target(name, saved.targets, refusal) for name in columns.targets or []]
    wanted = chosen or saved.targets
    found = saved.targets_in(truth)
    targets = {name: found[name] for name in wanted if name in found}
    if absent := [name for name in wanted if name not in found]:
        message = f"{source!r} has no column {quoted(absent)}, which the model predicts."
        remedy = "Add it, or choose the other targets with -t." if targets else "Add the targets."
        raise InputError(f"{message} {remedy}")
    return targets


def score_table(source: str, other: str, columns: Scored, reading: Reading) -> ServiceCheck:
    if Path(other).suffix.lower() == ".mtr":
        raise InputError(f"{other!r} is a model, not a table. Put --model before it.")
    truth = load_table(source, reading.options())
    predictions = _load_predictions(other, reading, truth)
    if truth.frame.height != predictions.frame.height:
        raise InputError(
            f"{source!r} has {truth.frame.height:,} rows, but {other!r} has "
            f"{predictions.frame.height:,}. Rows pair by position, so give the same rows."
        )
    shared = _shared_columns(truth, predictions)
    header = truth.frame.columns
    targets = find_columns(columns.targets or [t for t in truth.targets if t in shared], header)
    if not targets:
        others = find_columns([*(columns.weight or []), *(columns.time or [])], header)
        candidates = {name: partner for name, partner in shared.items() if name not in others}
        targets = _likely_targets(truth, predictions, candidates)
    if not targets:
        raise InputError(
            f"{source!r} and {other!r} share no column of numbers. The predictions have "
            f"{quoted(predictions.frame.columns)}: give them the names of the targets."
        )
    for name in targets:
        if name not in shared:
            hint = suggestion(name, predictions.frame.columns)
            raise InputError(f"{other!r} has no column {name!r}. {hint}")
    for name in shared.keys() - set(targets):
        first, second = truth.frame[name], predictions.frame[shared[name]]
        if not first.equals(second) and _is_shuffled_or_same(first, second):
            raise InputError(
                f"Column {name!r} shows that the two tables have their rows in different "
                "orders. Rows pair by position, so sort both alike."
            )
    predicted = predictions.numbers(shared[name] for name in targets).to_numpy()
    if not columns.targets:
        _warn_of_unpaired(predictions, shared.values(), source)
    return ServiceCheck(_evaluation(truth, {name: name for name in targets}, predicted, columns))


def _warn_of_unpaired(predictions: LoadedTable, paired: Collection[str], source: str) -> None:
    measures = [column.name for column in predictions.frame if column.dtype.is_float()]
    if names := [n for n in measures if n not in paired and not n.endswith(_ADDED_BY_PREDICT)]:
        warn(
            f"The predictions of {quoted(names)} have no partner in {source!r}, and are not "
            "scored. Name the columns alike, or choose the targets with -t."
        )


def _load_predictions(source: str, reading: Reading, truth: LoadedTable) -> LoadedTable:
    """Load the predictions, using the truth's reading options only if this file needs them."""
    with suppress(InputError), collecting_warnings() as messages:
        plain = load_table(source)
        if not messages and not plain.ambiguous and _shared_columns(truth, plain):
            return plain
    return load_table(source, reading.options())


def _shared_columns(truth: LoadedTable, predictions: LoadedTable) -> dict[str, str]:
    """Map each column of the truth that the predictions also have to its name there."""
    columns = set(predictions.frame.columns)
    spare = sorted(columns - set(truth.frame.columns))
    shared = {}
    for name in truth.frame.columns:
        # A CSV file that we write spells out the control characters of a name.
        spellings = (match_column(spelling, spare) for spelling in (name, printable(name)))
        partner = name if name in columns else next(filter(None, spellings), None)
        if partner:
            shared[name] = partner
            spare = [column for column in spare if column != partner]
    return shared


def _likely_targets(
    truth: LoadedTable, predictions: LoadedTable, shared: dict[str, str]
) -> list[str]:
    """Return the shared columns of numbers, without identifiers that `predict --keep` copied."""
    targets, copies = [], []
    for name, partner in shared.items():
        measured, predicted = truth.frame[name], predictions.frame[partner]
        if not (measured.dtype.is_numeric() or predicted.dtype.is_numeric()):
            is_ambiguous = name in truth.ambiguous or partner in predictions.ambiguous
            if not is_ambiguous or measured.equals(predicted):
                continue
        elif measured.dtype.is_numeric() and _is_shuffled_or_same(measured, predicted):
            if numbers_the_rows(measured):
                continue
            if measured.equals(predicted):
                copies.append(name)
        targets.append(name)
    if copies:
        warn(
            f"Both tables hold the same numbers in {quoted(copies)}. If that is no target, "
            "name the targets with -t."
        )
    return targets


def _is_shuffled_or_same(first: pl.Series, second: pl.Series) -> bool:
    return first.dtype == second.dtype and first.sort().equals(second.sort())
