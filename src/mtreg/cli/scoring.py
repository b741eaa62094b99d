"""Lining up measured values with their predictions."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, collecting_warnings, quoted, suggestion, warn
from mtreg.cli.options import Reading
from mtreg.cli.roles import find_columns, find_target
from mtreg.cli.saved import SavedModel
from mtreg.core.results import Scores
from mtreg.core.validation import as_weights
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import find_column, match_column
from mtreg.io.reading import load_table
from mtreg.numerics.arrays import Floats
from mtreg.preprocessing.diagnostics import numbers_the_rows


def _scores(
    truth: LoadedTable,
    targets: dict[str, str],  # the name to show, and its column in the truth
    predicted: Floats,
    weight: str | None,
    means: Floats | None = None,  # those of training
) -> tuple[Scores, int]:
    """With the number of rows in the table."""
    columns = list(targets.values())
    measured = measured_values(truth, columns)
    for row, column in np.argwhere(~np.isfinite(predicted) & ~np.isnan(measured))[:1]:
        raise InputError(
            f"Line {truth.lines[row]} of the truth measures {columns[column]!r}, but its "
            "prediction is empty or infinite. Predict every measured cell."
        )
    values = None if weight is None else truth.weights(find_column(weight, truth.frame.columns))
    weights = as_weights(values, len(measured))
    scores = Scores.of(measured, predicted, [*targets], train_mean=means, sample_weight=weights)
    return scores, len(measured)


def measured_values(table: LoadedTable, columns: list[str]) -> Floats:
    """The targets as (rows, targets), NaN in the gaps."""
    values = table.numbers(columns).to_numpy()
    if np.isnan(values).all():
        raise InputError(f"No row measures {quoted(columns)}. Give a table with measured values.")
    return values


def score_model(
    source: str, model_path: str, typed: list[str], reading: Reading, weight: str | None
) -> tuple[Scores, int]:
    saved = SavedModel(model_path)
    truth = saved.load(source, reading)
    refusal = "The model does not predict {!r}."
    wanted = [find_target(name, saved.targets, refusal) for name in typed] or saved.targets
    found = saved.targets_in(truth)
    targets = {name: found[name] for name in wanted if name in found}
    if absent := [name for name in wanted if name not in found]:
        message = f"{source!r} has no column {quoted(absent)}, which the model predicts."
        remedy = "Add it, or choose the other targets with -t." if targets else "Add the targets."
        raise InputError(f"{message} {remedy}")
    places = [saved.targets.index(name) for name in targets]
    means = saved.fitted.targets.means
    predicted = saved.fitted.predict_distribution(saved.inputs_in(truth), with_spread=False).mean[
        :, places
    ]
    return _scores(truth, targets, predicted, weight, None if means is None else means[places])


def score_table(
    source: str, other: str, typed: list[str], reading: Reading, weight: str | None
) -> tuple[Scores, int]:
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
    targets = find_columns(typed or [t for t in truth.targets if t in shared], truth.frame.columns)
    if not targets:
        not_a_target = weight and match_column(weight, truth.frame.columns)
        candidates = {name: twin for name, twin in shared.items() if name != not_a_target}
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
    return _scores(truth, {name: name for name in targets}, predicted, weight)


def _load_predictions(source: str, reading: Reading, truth: LoadedTable) -> LoadedTable:
    """The reading options describe the truth. They apply here only if this file needs them."""
    with suppress(InputError), collecting_warnings() as messages:
        plain = load_table(source)
        if not messages and not plain.ambiguous and _shared_columns(truth, plain):
            return plain
    return load_table(source, reading.options())


def _shared_columns(truth: LoadedTable, predictions: LoadedTable) -> dict[str, str]:
    """Each column of the truth that the predictions have too, with its name there."""
    columns = set(predictions.frame.columns)
    spare = sorted(columns - set(truth.frame.columns))
    shared = {}
    for name in truth.frame.columns:
        if twin := name if name in columns else match_column(name, spare):
            shared[name] = twin
            spare = [column for column in spare if column != twin]
    return shared


def _likely_targets(
    truth: LoadedTable, predictions: LoadedTable, shared: dict[str, str]
) -> list[str]:
    """The shared columns of numbers, without the identifiers that `predict --keep` copies."""
    targets, copies = [], []
    for name, twin in shared.items():
        measured, predicted = truth.frame[name], predictions.frame[twin]
        if not (measured.dtype.is_numeric() or predicted.dtype.is_numeric()):
            is_ambiguous = name in truth.ambiguous or twin in predictions.ambiguous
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
