"""From a table and the column options to what a model is trained on."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from mtreg.catalog import model_from_text
from mtreg.cli.options import Columns, Folds, Reading
from mtreg.cli.roles import Roles, assign_roles, parse_bounds, text_columns
from mtreg.cli.session import warn
from mtreg.core.results import Evaluation
from mtreg.errors import InputError, quoted
from mtreg.evaluation.held_out import collecting_doubts
from mtreg.table_model import TableRegressor
from mtreg.tables.diagnostics import data_warnings
from mtreg.tables.loaded import LoadedTable
from mtreg.tables.reading import load_table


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
