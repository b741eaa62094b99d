"""Turning a table and the column options into the data that a model is trained on."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted
from mtreg.cli.lab import with_lab_targets
from mtreg.cli.options import Columns, Folds, Modelling, Reading
from mtreg.cli.reading import load_table, read_batches
from mtreg.cli.roles import assign_roles, text_columns
from mtreg.cli.session import findings_so_far, warn, with_flags
from mtreg.cli.table_options import parse_levels, table_parameters
from mtreg.data.dataset import Dataset
from mtreg.data.diagnostics import data_warnings
from mtreg.data.roles import dataset_of_file, dataset_of_sample
from mtreg.evaluation.results import Evaluation
from mtreg.io.loaded import LoadedTable, Roles
from mtreg.io.streaming import sample_file
from mtreg.model.making import model_from_text
from mtreg.model.regressor import TableRegressor
from mtreg.numerics.arrays import Ints


@dataclass(frozen=True)
class Training:
    """A file's training rows, with what is needed to refer to them by their lines in the file."""

    name: str  # the file's name, without its folder
    roles: Roles
    modelling: Modelling
    dataset: Dataset  # only a sample, if the file is too large to hold
    Y: Any  # the targets as the file has them, with any detection limits
    n_rows: int  # in the whole file
    lines: Ints  # the line in the file of each row of the dataset

    @property
    def n_measured_rows(self) -> int:
        """The number of rows with a value for some target. In a sampled file, all rows count."""
        if self.dataset.other_rows is not None:
            return self.n_rows
        censored = self.dataset.censored
        is_empty = np.isnan(self.dataset.Y)
        if censored is not None:
            is_empty &= censored.sides == 0
        return self.n_rows - int(is_empty.all(axis=1).sum())

    def model(self, method: str, **params: Any) -> TableRegressor:
        return model_from_text(method, **table_parameters(self.modelling, self.roles), **params)

    def placed(self, evaluation: Evaluation) -> Evaluation:
        """Return the evaluation with its rows' places in the file, and the file's own findings."""
        scheme = evaluation.scheme
        if self.dataset.other_rows is not None:
            scheme += f", in a sample of {self.dataset.n_rows:,}"
        findings = [*findings_so_far(), *map(with_flags, evaluation.findings)]
        return replace(
            evaluation,
            n_rows=self.n_rows,
            rows=self.dataset.ids[evaluation.rows],
            lines=self.lines[evaluation.rows],
            scheme=scheme,
            findings=list({str(finding): finding for finding in findings}.values()),
        )


def load_training(
    source: str, columns: Columns, modelling: Modelling, folds: Folds, reading: Reading
) -> Training:
    """Read the table, give its columns their roles, and warn of what may mislead."""
    table = load_table(source, reading.options(), as_text=text_columns(columns, folds))
    if modelling.lab is not None:
        table, columns = with_lab_targets(table, modelling.lab, columns, folds.time or [], reading)
    roles = _training_roles(source, columns, modelling, folds, table)
    dataset = replace(dataset_of_file(table, roles), missing=reading.na or [])
    warn(*_inspected(dataset, roles))
    Y = table.measurements(roles.targets, graded=roles.levels)
    return Training(Path(source).name, roles, modelling, dataset, Y, dataset.n_rows, table.lines)


def sample_training(
    source: str, columns: Columns, modelling: Modelling, folds: Folds, reading: Reading, seed: int
) -> Training:
    """Read like `load_training`, but hold only a sample of a file that may not fit in memory."""
    read = partial(read_batches, source, reading.options(), as_text=text_columns(columns, folds))
    assign = partial(_training_roles, source, columns, modelling, folds)
    drawn, roles = sample_file(read, assign, seed)
    dataset = replace(dataset_of_sample(drawn, roles), missing=reading.na or [])
    where = "" if drawn.other_rows is None else f"In a sample of {dataset.n_rows:,} rows: "
    warn(*(where + text for text in _inspected(dataset, roles)))
    assert drawn.sample.origins is not None
    lines = drawn.sample.origins[:, 1]
    return Training(Path(source).name, roles, modelling, dataset, dataset.Y, drawn.n_rows, lines)


def _inspected(dataset: Dataset, roles: Roles) -> list[str]:
    """Return the warnings that `mtreg inspect` would give about these columns."""
    assert dataset.cells is not None
    Y = pl.DataFrame(dataset.Y, schema=dataset.targets, orient="row")
    return data_warnings(dataset.X, Y, categories=roles.categories, schema=dataset.cells.schema)


def _training_roles(
    source: str, columns: Columns, modelling: Modelling, folds: Folds, table: LoadedTable
) -> Roles:
    roles = assign_roles(table, columns, folds, modelling.spectrum or [])
    if not roles.targets:
        raise InputError(
            f"Say which columns of {source!r} to predict, with -t COL for each or with --last N. "
            f"It has {quoted(table.frame.columns, most=20)}."
        )
    if modelling.history and not roles.time:
        raise InputError("--history needs the time of each row. Add --time COL.")
    if not roles.inputs:
        raise InputError(
            "No column is left as an input. Name fewer targets, drop fewer columns, or make a "
            "time, group or weight column an input too with -x."
        )
    return replace(roles, levels=parse_levels(modelling.levels or [], roles.targets))
