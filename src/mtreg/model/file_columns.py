"""Matching the columns of a file with a model's, and laying predictions beside them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.data.censoring import read_targets
from mtreg.data.levels import Levels
from mtreg.data.schema import match_names
from mtreg.features.encoding import EncodedRows
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import distinct_names, match_column
from mtreg.io.times import time_columns_in, times_of
from mtreg.model.fitted import FittedModel
from mtreg.model.point_model import PointModel
from mtreg.numerics.arrays import Floats
from mtreg.targets.known import Known, known_values, lookalikes


def inputs_in(table: LoadedTable, model: FittedModel) -> pl.DataFrame:
    """Return the model's input columns: by name, or by position if it was fitted to an array."""
    columns, schema = table.frame.columns, model.encoding.schema
    if not set(schema.used_names) <= set(columns) and model.grid is not None:
        other = model.grid.other_in(columns)
        if other is not None:
            table.check(other.names)
            spectrum = model.grid.interpolated(table.frame[other.names])
            table = replace(table, frame=table.frame.drop(other.names).hstack(spectrum))
            columns = table.frame.columns
    if schema.is_named:
        found = [columns[place] for place in match_names(schema.used_names, columns)]
    else:
        others = {*targets_in(table, model).values(), *time_columns_in(columns, model.time_columns)}
        found = [column for column in columns if column not in others]
        if len(found) != len(schema.names):
            raise InputError(
                f"The model was fitted to {len(schema.names)} inputs without names, "
                f"but the table has {len(found)}. Give just those, in the same order."
            )
    table.check(found)
    return table.frame[found]


def rows_in(table: LoadedTable, model: FittedModel) -> EncodedRows:
    """Return a file's rows, with their times if the model has a use for those."""
    names = time_columns_in(table.frame.columns, model.time_columns) if model.uses_time else []
    return model.rows(inputs_in(table, model), times_of(table, names, allows_gaps=True))


def targets_in(table: LoadedTable, model: PointModel) -> dict[str, str]:
    """Return {target: column name} for the targets that the table has."""
    columns, targets = table.frame.columns, model.targets.names
    if earlier_predictions(columns, model):
        return {name: f"{name}_measured" for name in targets if f"{name}_measured" in columns}
    taken = {*targets, *model.encoding.columns}
    spare = [column for column in columns if column not in taken]
    found = {t: t if t in columns else match_column(t, spare) for t in targets}
    return {target: column for target, column in found.items() if column is not None}


def earlier_predictions(columns: list[str], model: PointModel) -> list[str]:
    """Return the columns that `side_by_side` added, if the table is one that it laid out.

    In such a table, the column with a target's name holds predictions, not measurements.
    """
    targets, place_of = model.targets.names, {name: at for at, name in enumerate(columns)}
    if not all(name in place_of for name in targets):
        return []
    first = min(place_of[name] for name in targets)
    has_kept_target = any(place_of.get(f"{name}_measured", first) < first for name in targets)
    # A lab's own table may hold a specification as NAME_lower and NAME_upper, but it does not end
    # in `p_pass` or `unusual`.
    has_verdict = columns[-1] in ("p_pass", "unusual")
    has_intervals = all(f"{name}_lower" in place_of for name in targets)
    if not (has_kept_target or (has_verdict and has_intervals)):
        return []
    added = {name + suffix for name in targets for suffix in ("", "_lower", "_upper", "_std")}
    return [name for name in columns[first:] if name in added or name in ("p_pass", "unusual")]


def known_in(table: LoadedTable, model: PointModel) -> Known:
    """Return the targets that the table has measured."""
    targets, found = model.targets.names, targets_in(table, model)
    unused = set(table.frame.columns) - {*found.values(), *model.encoding.schema.names}
    findings = lookalikes([target for target in targets if target not in found], unused)
    if not found:
        raise InputError(
            f"--use-known needs a column for at least one of {quoted(targets)}. "
            "Add it, with an empty cell where it was not measured."
        )
    places = [place for place, name in enumerate(targets) if name in found]
    graded = [found[targets[place]] for place in places if place in model.targets.levels]
    measured = table.measurements(found.values(), graded=graded)
    if limited := [name for name in found.values() if name in table.censored]:
        message = f"The cells of {quoted(limited)} that are past a detection limit are predicted."
        findings.append(Finding("known limits", message, columns=tuple(limited)))
    values = known_values(measured, places, table.frame.height, model.targets, takes_limits=True)
    return Known(values, findings)


def measured_in(table: LoadedTable, columns: list[str], levels: Mapping[int, Levels]) -> Floats:
    """Return target columns as numbers, with NaN for a cell that is empty or censored."""
    cells = table.measurements(columns, graded=[columns[place] for place in levels])
    return read_targets(cells, levels=levels).Y


def side_by_side(kept: pl.DataFrame, predicted: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """Return the kept columns and then the predicted. A kept target is renamed NAME_measured."""
    kept_names = [f"{name}_measured" if name in predicted else name for name in kept.columns]
    names = distinct_names([*predicted, *kept_names])
    frame = pl.DataFrame(dict(zip(names, [*predicted.values(), *kept], strict=True)))
    return frame[names[len(predicted) :] + names[: len(predicted)]]
