"""A model file as the commands use it, whether `mtreg fit` or `mtreg.save` wrote it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from mtreg.base.errors import InputError
from mtreg.cli.options import Reading
from mtreg.core.results import Evaluation
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import match_column
from mtreg.io.reading import load_table, read_batches
from mtreg.numerics.arrays import Floats
from mtreg.persistence.model_file import ModelFile, read_model_file, write_model_file
from mtreg.preprocessing.schema import match_names
from mtreg.table_model.regressor import table_model_in

_MISSING_CODES = "na"


def save_model(
    model: Any, evaluation: Evaluation | None, path: str, *, missing_codes: Sequence[str]
) -> None:
    """A code for a missing value stays with the model: forgotten later, it would be a number."""
    write_model_file(ModelFile(model, evaluation, {_MISSING_CODES: list(missing_codes)}), path)


class SavedModel:
    """The model of a file, with the way to read a table for it."""

    def __init__(self, path: str) -> None:
        contents = read_model_file(path)
        self.model, self.evaluation = contents.model, contents.evaluation
        self.table_model = table_model_in(self.model)
        codes = contents.extras.get(_MISSING_CODES)
        self._missing_codes = [str(code) for code in codes] if isinstance(codes, list) else []
        self._as_text = self.table_model.encoding_.schema.text_names if self.table_model else []
        self.inputs = self._input_names()  # None if it was fitted to an array
        self.targets = self._target_names()

    def load(self, source: str, reading: Reading) -> LoadedTable:
        return load_table(source, reading.options(self._missing_codes), as_text=self._as_text)

    def batches(self, source: str, reading: Reading, keep: Sequence[str]) -> Iterator[LoadedTable]:
        options = reading.options(self._missing_codes)
        return read_batches(source, options, as_text=self._as_text, keep=keep)

    def inputs_in(self, table: LoadedTable) -> Any:
        """The model's inputs: by name, or by position if it was fitted to an array."""
        columns, names = table.frame.columns, self.inputs
        if names is not None:
            found = [columns[place] for place in match_names(names, columns)]
        else:
            found = [c for c in columns if c not in self.targets_in(table).values()]
            if len(found) != self.model.n_features_in_:
                raise InputError(
                    f"The model was fitted to {self.model.n_features_in_} inputs without names, "
                    f"but the table has {len(found)}. Give just those, in the same order."
                )
        table.check(found)
        inputs = table.frame[found] if self.table_model else _complete_numbers(table, found)
        if names is None:
            return inputs if self.table_model else inputs.to_numpy()
        return inputs.rename(dict(zip(found, names, strict=True)))

    def targets_in(self, table: LoadedTable) -> dict[str, str]:
        """The targets that the table has, each with its name there."""
        columns, taken = table.frame.columns, {*self.targets, *(self.inputs or [])}
        spare = [column for column in columns if column not in taken]
        found = {t: t if t in columns else match_column(t, spare) for t in self.targets}
        return {target: column for target, column in found.items() if column is not None}

    def predict(self, inputs: Any, **options: Any) -> Floats:
        return self.as_matrix(self.model.predict(inputs, **options))

    def as_matrix(self, values: Floats) -> Floats:
        return np.reshape(values, (-1, len(self.targets)))

    def _input_names(self) -> list[str] | None:
        if self.table_model is not None:
            schema = self.table_model.encoding_.schema
            return schema.used_names if schema.is_named else None
        names = getattr(self.model, "feature_names_in_", None)
        return None if names is None else list(names)

    def _target_names(self) -> list[str]:
        for holder in (self.model, self.table_model):
            if hasattr(holder, "target_names_"):
                return list(holder.target_names_)  # type: ignore[union-attr]
        row: Any = np.zeros((1, self.model.n_features_in_))
        if self.inputs is not None:
            row = pl.DataFrame(row, schema=self.inputs, orient="row")
        return [f"y{column}" for column in range(np.size(self.model.predict(row)))]


def _complete_numbers(table: LoadedTable, columns: list[str]) -> pl.DataFrame:
    """For a bare estimator, which takes neither text nor gaps."""
    numbers = table.numbers(columns)
    for row, column in np.argwhere(~np.isfinite(numbers.to_numpy()))[:1]:
        raise InputError(
            f"Line {table.lines[row]} has no number in {columns[column]!r}, and this model takes "
            "no gaps. Fill it in, or fit a model from mtreg.make_model."
        )
    return numbers
