"""A file that may not fit in memory, as a sample to hold and a remainder to pass over."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import starmap
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import polars as pl

from mtreg.core.progress import track
from mtreg.core.results import Evaluation
from mtreg.errors import InputError
from mtreg.large.parts import Rows, part_weights
from mtreg.large.remainder import Remainder, split
from mtreg.numerics.arrays import Ints
from mtreg.tables.frames import target_matrix
from mtreg.tables.loaded import LoadedTable

LEAST_BYTES_TO_STREAM = 100 * 10**6
_PART_CELLS = 4_000_000
_LEAST_PART_ROWS = 4096

_Result = TypeVar("_Result")
_Roles = TypeVar("_Roles", bound="Roles")


class Roles(Protocol):
    """What the columns are for, under the table's own spelling."""

    @property
    def inputs(self) -> Sequence[str]: ...
    @property
    def targets(self) -> Sequence[str]: ...
    @property
    def weight(self) -> str | None: ...
    @property
    def group(self) -> str | None: ...
    @property
    def time(self) -> str | None: ...


@dataclass(frozen=True)
class SampledFile:
    X: pl.DataFrame
    Y: pl.DataFrame
    per_row: dict[str, Any]  # the groups, time and sample_weight of the sample
    remainder: Remainder | None
    origins: Ints  # (rows, 2): each sampled row's position in the table, and its line
    n_rows: int  # in the whole file

    def placed(self, evaluation: Evaluation) -> Evaluation:
        """An evaluation on the sample, with the places that its rows have in the file."""
        rows, lines = self.origins[evaluation.rows].T
        scheme = evaluation.scheme
        if self.remainder is not None and evaluation.n_folds > 1:
            scheme += f" of {self.X.height:,} sampled rows"
        return replace(evaluation, n_rows=self.n_rows, rows=rows, lines=lines, scheme=scheme)


def is_worth_streaming(source: str) -> bool:
    """Whether this is a large file. A pipe is not, as it can be read only once."""
    try:
        path = Path(source).expanduser()
        return path.is_file() and path.stat().st_size >= LEAST_BYTES_TO_STREAM
    except (OSError, RuntimeError):
        return False  # reading it will say what is wrong


def sample_file(
    read: Callable[[], Iterable[LoadedTable]],
    assign_roles: Callable[[LoadedTable], _Roles],
    random_state: Any,
) -> tuple[SampledFile, _Roles]:
    """Draw the sample. `read` starts a pass over the file; `assign_roles` sees its first batch."""
    parts = _FileParts(read, assign_roles)
    sample, remainder, n_rows = split(parts, random_state)
    assert parts.roles is not None and sample.origins is not None
    file = SampledFile(
        sample.X,
        pl.DataFrame(sample.Y, schema=list(parts.roles.targets), orient="row", nan_to_null=True),
        {"groups": sample.groups, "time": sample.time, "sample_weight": sample.weights},
        remainder,
        sample.origins,
        n_rows,
    )
    return file, parts.roles


@dataclass
class _FileParts(Generic[_Roles]):
    read: Callable[[], Iterable[LoadedTable]]
    assign_roles: Callable[[LoadedTable], _Roles]
    roles: _Roles | None = None
    n_rows: int | None = None  # known after the first pass
    n_parts: int | None = None

    def map_reduce(
        self,
        function: Callable[[int, Rows], _Result],
        combine: Callable[[_Result, _Result], _Result],
        label: str,
    ) -> _Result:
        parts = enumerate(track(self._parts(), label, self.n_parts))
        return reduce(combine, starmap(function, parts))

    def _parts(self) -> Iterator[Rows]:
        n_rows = n_parts = 0
        for part in _evenly_cut(self.read()):
            self.roles = self.roles or self.assign_roles(part)
            yield _as_rows(part, self.roles, start=n_rows)
            n_rows, n_parts = n_rows + part.frame.height, n_parts + 1
        if self.n_rows not in (None, n_rows):
            raise InputError("The file changed while it was being read. Fit on a copy of it.")
        self.n_rows, self.n_parts = n_rows, n_parts


def _evenly_cut(batches: Iterable[LoadedTable]) -> Iterator[LoadedTable]:
    """Parts of one height, so that the file's format changes nothing in the result."""
    held: LoadedTable | None = None
    for batch in batches:
        if held is not None:
            frame = pl.concat([held.frame, batch.frame], rechunk=False)
            batch = replace(batch, frame=frame, lines=np.concatenate([held.lines, batch.lines]))
        held, height = batch, max(_PART_CELLS // batch.frame.width, _LEAST_PART_ROWS)
        while held.frame.height > height:
            yield replace(held, frame=held.frame[:height], lines=held.lines[:height])
            held = replace(held, frame=held.frame[height:], lines=held.lines[height:])
    if held is not None:
        yield held


def _as_rows(part: LoadedTable, roles: Roles, start: int) -> Rows:
    part.check([*roles.inputs, *filter(None, [roles.time])])
    weights = None if roles.weight is None else part.numbers([roles.weight]).to_series()
    groups = None if roles.group is None else part.frame[roles.group].cast(pl.String)
    return Rows(
        part.frame[list(roles.inputs)],
        target_matrix(part.numbers(roles.targets))[0],
        None if weights is None else part_weights(weights.to_numpy()),
        None if groups is None else groups.to_numpy().astype(str),
        None if roles.time is None else _times(part, roles.time),
        np.column_stack([start + np.arange(part.frame.height), part.lines]),
    )


def _times(part: LoadedTable, name: str) -> np.ndarray:
    column = part.frame[name]
    times = column.to_physical() if column.dtype.is_temporal() else column
    times = times if times.dtype.is_numeric() else part.numbers([name]).to_series()
    for row in times.is_null().arg_true().head(1):
        raise InputError(f"The time is empty on line {part.lines[row]}. Fill it in, or drop it.")
    return times.to_numpy()
