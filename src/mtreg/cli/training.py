"""From a table and the column options to what a model is trained on."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from mtreg.catalog import model_from_text
from mtreg.cli.options import Columns, Folds, Reading
from mtreg.cli.session import warn
from mtreg.core.results import Evaluation
from mtreg.errors import InputError, quoted, suggestion
from mtreg.evaluation.held_out import collecting_doubts
from mtreg.limits import check_target_count
from mtreg.table_model import TableRegressor
from mtreg.tables.diagnostics import data_warnings
from mtreg.tables.loaded import LoadedTable
from mtreg.tables.names import find_column, match_column
from mtreg.tables.reading import load_table


@dataclass(frozen=True)
class Roles:
    """What each column is for, under the table's own spelling."""

    targets: list[str]
    inputs: list[str]
    categories: list[str]
    weight: str | None
    group: str | None
    time: str | None


@dataclass(frozen=True)
class Training:
    name: str  # of the file, without its folder
    table: LoadedTable
    roles: Roles
    X: pl.DataFrame
    Y: pl.DataFrame
    per_row: dict[str, Any]  # the groups, time and sample_weight that `evaluate` takes
    warnings: list[str]

    def model(self, method: str, bounds: list[str] | None = None, **params: Any) -> TableRegressor:
        return model_from_text(
            method,
            categories=self.roles.categories or None,
            bounds=parse_bounds(bounds or [], self.roles.targets) or None,
            **params,
        )

    def placed(self, evaluation: Evaluation) -> Evaluation:
        """The evaluation, with the lines of its rows in the file and the doubts about the file."""
        warnings = list(dict.fromkeys([*self.warnings, *evaluation.warnings]))
        return replace(evaluation, lines=self.table.lines[evaluation.rows], warnings=warnings)


def load_training(source: str, columns: Columns, folds: Folds, reading: Reading) -> Training:
    """Read the table, give its columns their roles, and warn of what may mislead."""
    with collecting_doubts() as doubts:
        table = load_table(source, reading.options(), as_text=text_columns(columns, folds))
    warn(*doubts)
    roles = assign_roles(table, columns, folds)
    if not roles.targets:
        raise InputError(
            f"Say which columns of {source!r} to predict, with -t COL for each or with --last N. "
            f"It has {quoted(table.frame.columns, most=20)}."
        )
    if not roles.inputs:
        raise InputError(
            "No column is left as an input. Name fewer targets, or drop fewer columns."
        )
    Y = table.numbers(roles.targets)
    table.check([*roles.inputs, *filter(None, [roles.time])])
    X = table.frame[roles.inputs]
    per_row = {
        "groups": roles.group and table.frame[roles.group].to_numpy(),
        "time": roles.time and table.frame[roles.time].to_numpy(),
        "sample_weight": roles.weight and table.numbers([roles.weight]).to_series().to_numpy(),
    }
    doubts += data_warnings(X, Y, categories=roles.categories)
    warn(*doubts)
    return Training(Path(source).name, table, roles, X, Y, per_row, doubts)


def text_columns(columns: Columns, folds: Folds) -> list[str]:
    """The columns of labels, in which 007 and 7 may differ."""
    labels = list(columns.categories or [])
    other_uses = [*(columns.inputs or []), *(columns.targets or []), folds.time, columns.weight]
    if folds.group is not None and not match_column(folds.group, set(filter(None, other_uses))):
        labels.append(folds.group)
    return labels


def assign_roles(table: LoadedTable, columns: Columns, folds: Folds) -> Roles:
    names = table.frame.columns
    targets = _targets(table, columns)
    check_target_count(len(targets))
    weight, group, time = (
        None if typed is None else find_column(typed, names)
        for typed in (columns.weight, folds.group, folds.time)
    )
    if columns.inputs and columns.drop:
        raise InputError("-x lists the inputs and --drop the others. Give only one of the two.")
    chosen, dropped, categories = (
        find_columns(typed or [], names)
        for typed in (columns.inputs, columns.drop, columns.categories)
    )
    for flag, named in (("-x", chosen), ("--drop", dropped), ("--category", categories)):
        if both := [name for name in named if name in targets]:
            raise InputError(f"{flag} is for inputs, but {quoted(both)} is a target. Choose one.")
    others = {*targets, *table.targets, *dropped, weight, group, time}
    inputs = chosen or [name for name in names if name not in others]
    return Roles(targets, inputs, [c for c in categories if c in inputs], weight, group, time)


def find_columns(typed: Iterable[str], names: list[str]) -> list[str]:
    """The columns that the values of a repeated option mean, each once."""
    found = []
    for name in typed:
        parts = name.split(",")
        if not match_column(name, names) and all(match_column(part, names) for part in parts):
            raise InputError(
                f"There is no column {name!r}. Repeat the option for each of {quoted(parts)}."
            )
        found.append(find_column(name, names))
    return list(dict.fromkeys(found))


def parse_bounds(texts: list[str], targets: list[str]) -> dict[str, tuple[Any, Any]]:
    bounds = {}
    for text in texts:
        name, _, limits = text.rpartition("=")
        try:
            low, high = (float(side) if side.strip() else None for side in limits.split(":"))
        except ValueError:
            low = high = None
        if not name or low is high is None:
            raise InputError(
                f"Cannot read --bounds {text!r}. Write COL=LOW:HIGH, such as yield=0:100, "
                "or yield=0: for one side."
            )
        if not (-math.inf if low is None else low) < (math.inf if high is None else high):
            raise InputError(f"In --bounds {text!r}, put the lower bound before the higher one.")
        target = match_column(name, targets)
        if target is None:
            raise InputError(
                f"--bounds is for targets, and {name!r} is none. {suggestion(name, targets)}"
            )
        if target in bounds:
            raise InputError(f"--bounds names {target!r} twice. Give both sides as LOW:HIGH.")
        bounds[target] = (low, high)
    return bounds


def _targets(table: LoadedTable, columns: Columns) -> list[str]:
    names = table.frame.columns
    if columns.last is None:
        return find_columns(columns.targets or table.targets, names)
    if columns.targets:
        raise InputError("-t and --last both choose the targets. Give only one of the two.")
    if columns.last >= len(names):
        raise InputError(
            f"--last {columns.last} leaves no input, as the table has {len(names)} columns. "
            "Give a smaller number."
        )
    return names[-columns.last :]
