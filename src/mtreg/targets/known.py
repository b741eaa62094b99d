"""Reading the targets that are already measured in the rows to be predicted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.data.cells import without_codes
from mtreg.data.censoring import read_targets
from mtreg.features.encoding import Encoding
from mtreg.io import frames
from mtreg.io.names import match_column
from mtreg.numerics.arrays import Floats
from mtreg.targets.targets import Targets


@dataclass(frozen=True)
class Known:
    values: Floats  # (rows, targets), NaN where a target is not measured
    findings: list[Finding]


def read_known(
    known: Any, n_rows: int, targets: Targets, encoding: Encoding, *, for_update: bool = False
) -> Known:
    """Read the user's `known`: an array with every target, or a frame or dict with some.

    `for_update` reads the results of `update`, in which a value past a detection limit is missing.
    """
    if isinstance(known, Known):
        return known
    if isinstance(known[0] if isinstance(known, list) and known else known, Mapping):
        known = frames.as_table(known)
    columns, names = frames.column_names(known), targets.names
    places, findings = list(range(len(names))), []
    if columns is not None and (targets.is_named or set(columns) <= set(names)):
        spare = [column for column in columns if column not in names]
        matches = [name if name in columns else match_column(name, spare) for name in names]
        places = [place for place, match in enumerate(matches) if match is not None]
        absent = [name for name, match in zip(names, matches, strict=True) if match is None]
        findings = lookalikes(absent, set(columns) - {*matches, *encoding.schema.names})
        if not places:
            raise InputError(
                f"No known value can be used: there is no column named {quoted(names)}. "
                "Add a column for each target that is measured, under that target's name."
            )
        if frames.is_frame(known):
            known = frames.take_columns(known, [columns.index(m) for m in filter(None, matches)])
    argument = "y" if for_update else "known"
    values = known_values(
        known, places, n_rows, targets, argument=argument, takes_limits=for_update
    )
    return Known(without_codes(values, encoding.missing), findings)


def known_values(
    table: Any,
    places: list[int],
    n_rows: int,
    targets: Targets,
    *,
    argument: str = "known",
    takes_limits: bool = False,
) -> Floats:
    """Read a table whose columns are the targets at these positions, as (rows, targets).

    With `takes_limits`, a cell past a detection limit counts as not measured, and is not refused.
    """
    cells = read_targets(table, levels=targets.levels_of(places))
    if cells.Y.shape != (n_rows, len(places)):
        raise InputError(
            f"{argument} has shape {cells.Y.shape}, not {(n_rows, len(places))}. Give one row for "
            "each row of X and one column for each target, with NaN where it is not measured."
        )
    if cells.censored is not None and not takes_limits:
        name = targets.names[places[cells.censored.sides.any(axis=0).argmax()]]
        raise InputError(
            f"The known values of {name!r} include a detection limit, such as '<5', which is not "
            "a value. Leave those cells empty to have them predicted."
        )
    values = np.full((n_rows, len(targets.names)), np.nan)
    values[:, places] = cells.Y
    return values


def lookalikes(absent: list[str], unused: Iterable[str]) -> list[Finding]:
    """Find columns that are neither input nor target, but may be meant for an absent target."""
    findings = []
    for column in sorted(unused):
        stem = column.casefold()
        starts = [name for name in absent if stem.startswith(name.casefold()) and len(name) > 2]
        if similar := get_close_matches(column, absent, n=1, cutoff=0.75) or starts:
            message = f"Column {column!r} is not used."
            remedy = f"If it holds {similar[0]!r}, give it that name."
            findings.append(Finding("unused column", message, remedy, (column, similar[0])))
    return findings
