"""NumPy's .npz archives, whose arrays X and Y hold the inputs and the targets."""

from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import numpy as np
import polars as pl

from mtreg.base import limits
from mtreg.base.errors import InputError, quoted
from mtreg.io.files.request import Request, declared_table
from mtreg.io.files.source import ZIP, Source
from mtreg.io.loaded import LoadedTable


def is_npz(source: Source) -> bool:
    if not source.start.startswith(ZIP):
        return False
    with source.archive() as archive:
        return all(name.endswith(".npy") for name in archive.namelist())


def read_npz(source: Source, request: Request) -> Iterator[LoadedTable]:
    """Read X as the columns x0, x1, ... and Y as the targets y0, y1, ..., as `fit` names arrays.

    Either may be absent. An array with more than two axes has its first axis as the rows.
    """
    with source.archive() as archive:
        stored = [name.removesuffix(".npy") for name in archive.namelist()]
        arrays = {}
        for name in ("X", "Y"):
            if found := [one for one in (name, name.lower()) if one in stored]:
                with archive.open(f"{found[0]}.npy") as member:
                    arrays[name] = _read_array(member, name)
    if not arrays:
        raise InputError(
            f"The archive holds the arrays {quoted(stored)}. Name the inputs X and the targets Y, "
            "as in numpy.savez(file, X=X, Y=Y)."
        )
    n_rows = {len(array) for array in arrays.values()}
    if len(n_rows) > 1:
        raise InputError(
            f"X has {len(arrays['X']):,} rows, but Y has {len(arrays['Y']):,}. Give each of them "
            "one row for each run."
        )
    if not all(array.size for array in arrays.values()):
        return

    names: dict[str, list[str]] = {"Y": []}
    columns: dict[str, np.ndarray] = {}
    for name, array in arrays.items():
        if name == "X":
            limits.check_column_count(array[0].size)
        else:
            limits.check_target_count(array[0].size)
        source.check_span(len(array), array[0].size)
        names[name] = [f"{name.lower()}{place}" for place in range(array[0].size)]
        by_column = np.ascontiguousarray(array.reshape(len(array), -1).T)
        columns |= dict(zip(names[name], by_column, strict=True))
    table = declared_table(pl.DataFrame(columns), 1 + np.arange(n_rows.pop()), request)
    yield replace(table, targets=tuple(names["Y"]))


def _read_array(member: IO[bytes], name: str) -> np.ndarray:
    try:
        array = np.lib.format.read_array(member, allow_pickle=False)
    except (ValueError, MemoryError) as error:
        raise InputError(
            f"The array {name} is damaged, or holds Python objects ({str(error)[:100]!r}). "
            "Save it again as numbers."
        ) from None
    if array.ndim == 0 or array.dtype.kind not in "fiub":
        raise InputError(
            f"The array {name} has the type {array.dtype} and the shape {array.shape}. Save real "
            "numbers, with one row for each run."
        )
    is_usual_float = array.dtype.kind != "f" or array.dtype.itemsize in (4, 8)
    return array.astype(array.dtype.newbyteorder("=") if is_usual_float else float, copy=False)
