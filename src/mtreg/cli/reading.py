"""Reading a command's table, with warnings about anything doubtful in how it was read."""

from collections.abc import Iterator
from typing import Any

from mtreg.base.findings import warn_of
from mtreg.io import reading
from mtreg.io.loaded import LoadedTable


def load_table(*args: Any, **kwargs: Any) -> LoadedTable:
    """Call `io.reading.load_table`, and warn of its findings."""
    table = reading.load_table(*args, **kwargs)
    warn_of(table.findings)
    return table


def read_batches(*args: Any, **kwargs: Any) -> Iterator[LoadedTable]:
    """Call `io.reading.read_batches`, and warn of each finding with the first batch that has it."""
    n_shown = 0
    for batch in reading.read_batches(*args, **kwargs):
        warn_of(batch.findings[n_shown:])
        n_shown = len(batch.findings)
        yield batch
