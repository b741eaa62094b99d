"""Parsing options such as --bounds and --levels into the parameters of `TableRegressor`."""

import math
from typing import Any

from mtreg.base.errors import InputError
from mtreg.cli.options import Modelling, parse_range
from mtreg.cli.roles import find_target
from mtreg.io.loaded import Roles
from mtreg.io.names import find_columns, match_column


def table_parameters(options: Modelling, roles: Roles) -> dict[str, Any]:
    return {
        "categories": roles.categories or None,
        "spectrum": roles.spectrum or None,
        "bounds": parse_bounds(options.bounds or [], roles.targets) or None,
        "transforms": _parse_transforms(options.transforms or [], roles.targets) or None,
        "total": _parse_total(options.total or [], roles.targets),
        "levels": roles.levels or None,
        "outliers": options.outliers or "auto",
        "numbers": roles.numbers or None,
        "history": options.history,
    }


def parse_levels(texts: list[str], targets: list[str]) -> dict[str, list[str]]:
    levels = {}
    for text in texts:
        typed, _, grades = text.rpartition("=")
        if not typed or "," not in grades:
            raise InputError(
                f"Cannot read --levels {text!r}. Write the grades from the lowest to the highest, "
                "as in viscosity=LOW,MEDIUM,HIGH."
            )
        for target in _targets_meant(typed, targets, "--levels"):
            if target in levels:
                raise InputError(f"--levels names {target!r} twice. Give all its grades at once.")
            levels[target] = [grade.strip() for grade in grades.split(",")]
    return levels


def parse_bounds(texts: list[str], targets: list[str]) -> dict[str, tuple[Any, Any]]:
    bounds = {}
    for text in texts:
        name, low, high = parse_range(text, "--bounds", "yield=0:100", "yield=0:")
        lowest = -math.inf if low is None else low
        highest = math.inf if high is None else high
        if not lowest < highest:
            raise InputError(f"In --bounds {text!r}, put the lower bound before the higher one.")
        target = find_target(name, targets, "--bounds is for targets, and {!r} is none.")
        if target in bounds:
            raise InputError(f"--bounds names {target!r} twice. Give both sides as LOW:HIGH.")
        bounds[target] = (low, high)
    return bounds


def _parse_transforms(texts: list[str], targets: list[str]) -> dict[str, str]:
    transforms = {}
    for text in texts:
        typed, _, transform = text.rpartition("=")
        if not typed:
            raise InputError(
                f"Cannot read --transform {text!r}. Write COL=NAME, such as count=log."
            )
        for target in _targets_meant(typed, targets, "--transform"):
            if target in transforms:
                raise InputError(f"--transform names {target!r} twice. Give it one transform.")
            transforms[target] = transform
    return transforms


def _parse_total(texts: list[str], targets: list[str]) -> tuple[list[str], float] | None:
    if not texts:
        return None
    if len(texts) > 1:
        raise InputError("--total is given more than once. A model keeps to one total.")
    typed, _, number = texts[0].rpartition("=")
    try:
        value = float(number)
    except ValueError:
        typed = ""
    if not typed:
        raise InputError(f"Cannot read --total {texts[0]!r}. Write it as in fat+flour+water=100.")
    pieces, parts = typed.split("+"), []
    while pieces:
        # A name may hold a plus of its own, as Na+ does.
        counts = range(len(pieces), 0, -1)
        count = next((n for n in counts if match_column("+".join(pieces[:n]), targets)), 1)
        parts += _targets_meant("+".join(pieces[:count]), targets, "--total")
        del pieces[:count]
    return parts, value


def _targets_meant(typed: str, targets: list[str], flag: str) -> list[str]:
    """Return the targets that a name, a range or a pattern stands for."""
    if set(typed) & set("*?:"):
        return find_columns([typed], targets)
    return [find_target(typed, targets, f"{flag} is for targets, and {{!r}} is none.")]
