"""From a table and the column options to what a model is trained on."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted, warn
from mtreg.cli.options import Columns, Folds, Modelling, Reading
from mtreg.cli.reading import load_table, read_batches
from mtreg.cli.roles import assign_roles, text_columns
from mtreg.cli.session import warnings_so_far
from mtreg.cli.table_options import table_parameters
from mtreg.data.censoring import read_targets
from mtreg.data.diagnostics import data_warnings
from mtreg.evaluation.results import Evaluation
from mtreg.io.large.remainder import Remainder
from mtreg.io.loaded import LoadedTable, Roles
from mtreg.io.streaming import sample_file
from mtreg.io.times import times_of
from mtreg.model.catalog import model_from_text
from mtreg.model.regressor import TableRegressor
from mtreg.numerics.arrays import Ints


@dataclass(frozen=True)
class Training:
    name: str  # of the file, without its folder
    roles: Roles
    modelling: Modelling
    X: pl.DataFrame
    Y: pl.DataFrame
    per_row: dict[str, Any]  # the groups, time and sample_weight that `evaluate` takes
    warnings: list[str]
    n_rows: int  # in the whole file
    origins: Ints  # (rows of X, 2): each one's position in the table, and its line
    remainder: Remainder | None = None  # if X and Y are only a sample of the file

    def model(self, method: str, **params: Any) -> TableRegressor:
        return model_from_text(method, **table_parameters(self.modelling, self.roles), **params)

    def placed(self, evaluation: Evaluation) -> Evaluation:
        """The evaluation, with the places of its rows in the file and the file's own warnings."""
        rows, lines = self.origins[evaluation.rows].T
        scheme = evaluation.scheme
        if self.remainder is not None:
            scheme += f", in a sample of {self.X.height:,}"
        warnings = list(dict.fromkeys([*self.warnings, *evaluation.warnings]))
        return replace(
            evaluation, n_rows=self.n_rows, rows=rows, lines=lines, scheme=scheme, warnings=warnings
        )


def load_training(
    source: str, columns: Columns, modelling: Modelling, folds: Folds, reading: Reading
) -> Training:
    """Read the table, give its columns their roles, and warn of what may mislead."""
    table = load_table(source, reading.options(), as_text=text_columns(columns, folds))
    roles = _training_roles(source, columns, modelling, folds, table)
    Y = table.measurements(roles.targets)
    table.check(roles.inputs)
    X = table.frame[roles.inputs]
    per_row = {
        "groups": roles.group and table.frame[roles.group].to_numpy(),
        "time": times_of(table, roles.time),
        "sample_weight": roles.weight and table.weights(roles.weight),
    }
    measured = pl.DataFrame(read_targets(Y).Y, schema=roles.targets, orient="row")
    warn(*data_warnings(X, measured, categories=roles.categories))
    origins = np.column_stack([np.arange(X.height), table.lines])
    return Training(
        Path(source).name, roles, modelling, X, Y, per_row, warnings_so_far(), X.height, origins
    )


def sample_training(
    source: str, columns: Columns, modelling: Modelling, folds: Folds, reading: Reading, seed: int
) -> Training:
    """As `load_training`, for a file that may not fit in memory. Only a sample of it is held."""
    read = partial(read_batches, source, reading.options(), as_text=text_columns(columns, folds))
    drawn, roles = sample_file(
        read, partial(_training_roles, source, columns, modelling, folds), seed
    )
    sample, remainder, n_rows = drawn
    assert sample.origins is not None
    X, Y = sample.X, pl.DataFrame(sample.Y, schema=roles.targets, orient="row", nan_to_null=True)
    per_row = {"groups": sample.groups, "time": sample.time, "sample_weight": sample.weights}
    where = "" if remainder is None else f"In a sample of {X.height:,} rows: "
    warn(*(where + text for text in data_warnings(X, Y, categories=roles.categories)))
    name = Path(source).name
    return Training(
        name, roles, modelling, X, Y, per_row, warnings_so_far(), n_rows, sample.origins, remainder
    )


def _training_roles(
    source: str, columns: Columns, modelling: Modelling, folds: Folds, table: LoadedTable
) -> Roles:
    roles = assign_roles(table, columns, folds, modelling.spectrum or [])
    if not roles.targets:
        raise InputError(
            f"Say which columns of {source!r} to predict, with -t COL for each or with --last N. "
            f"It has {quoted(table.frame.columns, most=20)}."
        )
    if not roles.inputs:
        raise InputError(
            "No column is left as an input. Name fewer targets, drop fewer columns, or make a "
            "time, group or weight column an input too with -x."
        )
    return roles
