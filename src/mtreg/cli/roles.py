"""Which column is a target, an input or something else, from the options that say so."""

from collections.abc import Iterable

from mtreg.base.errors import InputError, quoted, suggestion
from mtreg.base.limits import check_target_count
from mtreg.cli.options import Columns, Folds
from mtreg.io.loaded import LoadedTable, Roles
from mtreg.io.names import find_columns, match_column


def text_columns(columns: Columns, folds: Folds) -> list[str]:
    """Return the columns to read as text, because labels such as 007 and 7 may differ."""
    uses = (columns.inputs, columns.targets, folds.time, columns.weight)
    other_uses = {name for typed in uses for name in typed or []}
    groups = [name for name in folds.group or [] if not match_column(name, other_uses)]
    return [*(columns.categories or []), *groups]


def assign_roles(
    table: LoadedTable, columns: Columns, folds: Folds, spectrum: Iterable[str] = ()
) -> Roles:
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
    taken = {*targets, *time, weight, group}
    chosen, dropped, channels = (
        find_columns(typed or [], names, but=taken)
        for typed in (columns.inputs, columns.drop, spectrum)
    )
    categories = find_columns(columns.categories or [], names, but=taken)
    named = {"-x": chosen, "--drop": dropped, "--category": categories, "--spectrum": channels}
    for flag, found in named.items():
        if both := [name for name in found if name in targets]:
            raise InputError(f"{flag} is for inputs, but {quoted(both)} is a target. Choose one.")
    others = {*taken, *table.targets, *dropped}
    channels = [name for name in channels if name not in others]
    inputs = [name for name in names if name not in others]
    if columns.inputs:
        inputs = list(dict.fromkeys([*chosen, *channels]))
    categories = [name for name in categories if name in inputs]
    return Roles(targets, inputs, categories, weight, group, time, channels, numbers=chosen)


def find_one(flag: str, typed: list[str] | None, names: list[str]) -> str | None:
    found = find_columns(typed or [], names)
    if len(found) > 1:
        raise InputError(f"{flag} takes one column, not {quoted(found)}. Join them into one.")
    return found[0] if found else None


def find_target(typed: str, targets: list[str], refusal: str) -> str:
    if target := match_column(typed, targets):
        return target
    raise InputError(f"{refusal.format(typed)} {suggestion(typed, targets)}")
