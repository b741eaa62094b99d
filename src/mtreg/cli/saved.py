"""A model file as the commands use it, whether `mtreg fit` or `mtreg.save` wrote it."""

from collections.abc import Iterator, Sequence

import polars as pl

from mtreg.cli.options import Reading
from mtreg.cli.reading import load_table, read_batches
from mtreg.io.loaded import LoadedTable
from mtreg.model.file_columns import inputs_in, targets_in
from mtreg.storage.model_file import ModelFile


class SavedModel:
    """The model of a file, with the way to read a table for it."""

    def __init__(self, path: str, *, with_spread: bool = True) -> None:
        self.file = ModelFile.read(path)
        self.fitted = self.file.load_fitted(with_spread=with_spread)
        self.targets = self.fitted.targets.names
        self._missing = self.fitted.encoding.missing
        self._as_text = self.fitted.encoding.schema.text_names

    def load(self, source: str, reading: Reading, keep: Sequence[str] = ()) -> LoadedTable:
        return load_table(source, reading.options(self._missing), as_text=self._as_text, keep=keep)

    def batches(self, source: str, reading: Reading, keep: Sequence[str]) -> Iterator[LoadedTable]:
        options = reading.options(self._missing)
        return read_batches(source, options, as_text=self._as_text, keep=keep)

    def inputs_in(self, table: LoadedTable) -> pl.DataFrame:
        return inputs_in(table, self.fitted)

    def targets_in(self, table: LoadedTable) -> dict[str, str]:
        return targets_in(table, self.fitted)
