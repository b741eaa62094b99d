"""Which column is a target, an input or something else, from the options that say so."""

import math
from collections.abc import Iterable
from typing import Any

from mtreg.base.errors import InputError, quoted, suggestion
from mtreg.base.limits import check_target_count
from mtreg.cli.options import Columns, Folds, parse_range
from mtreg.io.loaded import LoadedTable, Roles
from mtreg.io.names import find_column, match_column


def text_columns(columns: Columns, folds: Folds) -> list[str]:
    """The columns of labels, in which 007 and 7 may differ."""
    uses = (columns.inputs, columns.targets, folds.time, columns.weight)
    other_uses = {name for typed in uses for name in typed or []}
    groups = [name for name in folds.group or [] if not match_column(name, other_uses)]
    return [*(columns.categories or []), *groups]


def assign_roles(table: LoadedTable, columns: Columns, folds: Folds) -> Roles:
    names = table.frame.columns
    if columns.last and columns.targets:
        raise InputError("-t and --last both choose the targets. Give only one of the two.")
    if columns.last and columns.last >= len(names):
        raise InputError(
            f"--last {columns.last} leaves no input, as the table has {len(names)} columns. "
            "Give a smaller number."
        )
    last = names[-columns.last :] if columns.last else None
    targets = last or find_columns(columns.targets or table.targets, names)
    check_target_count(len(targets))
    weight = find_one("--weight", columns.weight, names)
    group = find_one("--group", folds.group, names)
    time = find_columns(folds.time or [], names)
    if columns.inputs and columns.drop:
        raise InputError("-x lists the inputs and --drop the others. Give only one of the two.")
    chosen, dropped, categories = (
        find_columns(typed or [], names)
        for typed in (columns.inputs, columns.drop, columns.categories)
    )
    for flag, named in (("-x", chosen), ("--drop", dropped), ("--category", categories)):
        if both := [name for name in named if name in targets]:
            raise InputError(f"{flag} is for inputs, but {quoted(both)} is a target. Choose one.")
    others = {*targets, *table.targets, *dropped, *time, weight, group}
    inputs = chosen or [name for name in names if name not in others]
    return Roles(targets, inputs, [c for c in categories if c in inputs], weight, group, time)


def find_columns(typed: Iterable[str], names: list[str]) -> list[str]:
    """The columns that the values of a repeated option mean, each once."""
    found = []
    for name in typed:
        parts = name.split(",")
        if not match_column(name, names) and all(match_column(part, names) for part in parts):
            raise InputError(
                f"There is no column {name!r}. Repeat the option for each of {quoted(parts)}."
            )
        found.append(find_column(name, names))
    return list(dict.fromkeys(found))


def find_one(flag: str, typed: list[str] | None, names: list[str]) -> str | None:
    found = find_columns(typed or [], names)
    if len(found) > 1:
        raise InputError(f"{flag} takes one column, not {quoted(found)}. Join them into one.")
    return found[0] if found else None


def find_target(typed: str, targets: list[str], refusal: str) -> str:
    if target := match_column(typed, targets):
        return target
    raise InputError(f"{refusal.format(typed)} {suggestion(typed, targets)}")


def parse_bounds(texts: list[str], targets: list[str]) -> dict[str, tuple[Any, Any]]:
    bounds = {}
    for text in texts:
        name, low, high = parse_range(text, "--bounds", "yield=0:100", "yield=0:")
        if not (-math.inf if low is None else low) < (math.inf if high is None else high):
            raise InputError(f"In --bounds {text!r}, put the lower bound before the higher one.")
        target = find_target(name, targets, "--bounds is for targets, and {!r} is none.")
        if target in bounds:
            raise InputError(f"--bounds names {target!r} twice. Give both sides as LOW:HIGH.")
        bounds[target] = (low, high)
    return bounds
