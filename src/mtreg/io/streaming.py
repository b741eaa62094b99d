"""A file that may not fit in memory, as a sample to hold and other rows to pass over."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import starmap
from typing import Any, TypeVar

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted
from mtreg.base.progress import track
from mtreg.io.frames import target_matrix
from mtreg.io.large.other_rows import SampledTable, split
from mtreg.io.large.parts import Rows
from mtreg.io.loaded import LoadedTable, Roles
from mtreg.io.reading import local_path
from mtreg.io.text.censored import is_censored
from mtreg.io.times import times_of

LEAST_BYTES_TO_STREAM = 100 * 10**6
_PART_CELLS = 4_000_000
_LEAST_PART_ROWS = 4096

_Result = TypeVar("_Result")


class NeedsWholeTable(InputError):
    """The error for a target with detection limits, which only a fit in memory can learn from."""


def is_worth_streaming(source: str) -> bool:
    """Tell whether this is a large file. A pipe is not, as it can be read only once."""
    path = local_path(source)
    return os.path.isfile(path) and path.stat().st_size >= LEAST_BYTES_TO_STREAM  # noqa: PTH113


def sample_file(
    read: Callable[[], Iterable[LoadedTable]],
    assign_roles: Callable[[LoadedTable], Roles],
    random_state: Any,
) -> tuple[SampledTable, Roles]:
    """Draw the sample. `read` starts a pass over the file; `assign_roles` sees its first batch."""
    parts = _FileParts(read, assign_roles)
    drawn = split(parts, random_state)
    assert parts.roles is not None  # a reader refuses a file without rows
    return drawn._replace(pass_fail=parts.pass_fail), parts.roles


@dataclass
class _FileParts:
    read: Callable[[], Iterable[LoadedTable]]
    assign_roles: Callable[[LoadedTable], Roles]
    roles: Roles | None = None
    pass_fail: tuple[str, ...] = ()  # the targets whose cells are booleans or words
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
            if self.roles is None:
                self.roles = self.assign_roles(part)
                measured = part.measurements(self.roles.targets)
                self.pass_fail = tuple(y.name for y in measured if not y.dtype.is_numeric())
            yield _as_rows(part, self.roles, start=n_rows)
            n_rows, n_parts = n_rows + part.frame.height, n_parts + 1
        if self.n_rows not in (None, n_rows):
            raise InputError("The file changed while it was being read. Fit on a copy of it.")
        self.n_rows, self.n_parts = n_rows, n_parts


def _evenly_cut(batches: Iterable[LoadedTable]) -> Iterator[LoadedTable]:
    """Yield parts of one height, so that the file's format changes nothing in the result."""
    held: LoadedTable | None = None
    for batch in batches:
        held = batch if held is None else LoadedTable.joined([held, batch])
        height = max(_PART_CELLS // batch.frame.width, _LEAST_PART_ROWS)
        while held.frame.height > height:
            yield held[:height]
            held = held[height:]
    if held is not None:
        yield held


def _as_rows(part: LoadedTable, roles: Roles, start: int) -> Rows:
    part.check(roles.inputs)
    measured = part.measurements(roles.targets)
    if censored := [column.name for column in measured if is_censored(column)]:
        raise NeedsWholeTable(f"The detection limits in {quoted(censored)} need the whole table.")
    groups = None if roles.group is None else part.frame[roles.group].cast(pl.String)
    return Rows(
        part.frame[roles.inputs],
        target_matrix(part.numbers(roles.targets))[0],
        None if roles.weight is None else part.weights(roles.weight),
        None if groups is None else groups.to_numpy().astype(str),
        times_of(part, roles.time),
        np.column_stack([start + np.arange(part.frame.height), part.lines]),
    )
