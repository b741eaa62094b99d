"""Reading a table from a file."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mtreg.errors import InputError
from mtreg.tables.loaded import LoadedTable as LoadedTable
from mtreg.tables.loaded import ReadOptions as ReadOptions
from mtreg.tables.names import find_column


def read_table(source: Any, **options: Any) -> pl.DataFrame:
    return load_table(source, ReadOptions(**options)).frame


def read_xy(source: Any, targets: Any = None, **options: Any) -> tuple[pl.DataFrame, pl.DataFrame]:
    table = load_table(source, ReadOptions(**options))
    names = [find_column(name, table.frame.columns) for name in targets or table.targets]
    return table.frame.drop(names), table.frame.select(names).cast(pl.Float64)


def load_table(
    source: Any,
    options: ReadOptions | None = None,
    *,
    as_text: Iterable[str] = (),
    keep: Iterable[str] = (),
) -> LoadedTable:
    path, n_targets = Path(source), 0
    if str(source).startswith("dataset:"):
        from mtreg.tables import datasets

        name = str(source).removeprefix("dataset:")
        path, n_targets = datasets.dataset_path(name), datasets.DATASETS[name].n_targets
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the name and the folder.")
    if path.suffix == ".arff":
        from scipy.io import arff

        data, meta = arff.loadarff(path)
        frame = pl.DataFrame(
            {n: data[n].astype(str if data[n].dtype.kind == "S" else float) for n in meta}
        ).fill_nan(None)
    elif path.suffix == ".xlsx":
        frame = pl.read_excel(path)
    elif path.suffix == ".parquet":
        frame = pl.read_parquet(path)
    else:
        frame = pl.read_csv(path, infer_schema_length=None, try_parse_dates=True)
    kept = frame.select(list(keep))
    frame = frame.cast({name: pl.String for name in as_text if name in frame.columns})
    targets = tuple(frame.columns[frame.width - n_targets :])
    return LoadedTable(frame, np.arange(frame.height) + 2, path.stem, targets, kept=kept)


def read_batches(
    source: Any,
    options: ReadOptions | None = None,
    *,
    as_text: Iterable[str] = (),
    keep: Iterable[str] = (),
) -> Iterator[LoadedTable]:
    yield load_table(source, options, as_text=as_text, keep=keep)
