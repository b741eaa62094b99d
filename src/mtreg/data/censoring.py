"""Target cells past a detection limit, such as "<0.5". Each is a missing value with a bound."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.data.levels import Levels, find_levels
from mtreg.io import frames
from mtreg.io.values import as_numbers, distinct_cells, number_of
from mtreg.numerics.arrays import Floats, Ints

_LIMIT = re.compile(r"([<≤>≥])=?(.+)")
_NOT_DETECTED = re.compile(r"n\.?d\.?|b\.?d\.?l\.?|[<≤] ?(lo[dq]|m?dl)", re.IGNORECASE)


@dataclass(frozen=True)
class Censored:
    """The cells of Y past a detection limit, where Y is NaN. Both arrays have the shape of Y."""

    sides: Ints  # −1 where the value lies below its limit, 1 where above, else 0
    limits: Floats  # −inf where the cell only says "not detected"

    def edges(self, Y: Floats) -> Floats:
        """Return Y with the detection limits filled in, or the column's least value if unstated."""
        limits = np.where(np.isinf(self.limits), np.fmin.reduce(Y, axis=0), self.limits)
        return np.where(self.sides, limits, Y)

    def take(self, rows: Ints) -> "Censored | None":
        """Return the censored cells of some rows, or None if those rows have none."""
        return Censored(self.sides[rows], self.limits[rows]) if self.sides[rows].any() else None

    def unstated_limits(self, Y: Floats, names: list[str]) -> list[Finding]:
        """Return a finding for each target whose detection limit had to be assumed."""
        counts, least = np.isinf(self.limits).sum(axis=0), np.fmin.reduce(Y, axis=0)
        return [
            Finding(
                "detection limit",
                f"Target {names[at]!r} is not detected in {counts[at]:,} of {len(Y):,} rows, with "
                f"no limit given. They count as below its least value, {least[at]:.12g}.",
                "If you know the limit, write it there, as in <0.5.",
                columns=(names[at],),
            )
            for at in np.flatnonzero(counts)
        ]


class TargetCells(NamedTuple):
    Y: Floats  # (rows, targets), NaN where missing or past a detection limit
    names: list[str]
    censored: Censored | None


def read_targets(
    y: Any, n_rows: int | None = None, levels: Mapping[int, Levels] | None = None
) -> TargetCells:
    """Read targets whose cells hold numbers, detection limits, pass/fail results or grades.

    `levels` holds the grades of some columns by position, as `find_levels` returns them.
    """
    columns, names = frames.target_columns(y)
    levels = {**find_levels(y), **(levels or {})}
    levels_by_name = {names[place]: levels[place] for place in levels if place < len(names)}
    limits_by_name = {}

    def convert(values: np.ndarray, name: str) -> Floats:
        if name in levels_by_name:
            return levels_by_name[name].read(values, name)
        if values.dtype.kind not in "OU":
            return as_numbers(values, name)
        cells = distinct_cells(values, name)
        limits = cells.spread(map(_side_and_limit, cells.distinct), (0, np.nan))
        if limits[:, 0].any():
            limits_by_name[name] = limits
        elif cells.distinct and all(number_of(cell) is None for cell in cells.distinct):
            raise InputError(
                f"Target {name!r} should hold numbers, but has {quoted(cells.distinct, most=5)}. "
                "If these are grades, give them from the lowest to the highest with levels=."
            )
        return as_numbers(np.where(limits[:, 0], np.array(None), values), name)

    Y, names = frames.target_matrix(y, n_rows, convert)
    # `convert` is not called for an array of numbers, so check its grades here.
    if not frames.is_frame(columns) and columns.dtype.kind in "fiu":
        for name, grades in levels_by_name.items():
            grades.read(Y[:, names.index(name)], name)
    if not limits_by_name:
        return TargetCells(Y, names, None)
    censored = Censored(np.zeros(Y.shape, dtype=np.int8), np.full(Y.shape, np.nan))
    for target, name in enumerate(names):
        if name in limits_by_name:
            censored.sides[:, target], censored.limits[:, target] = limits_by_name[name].T
    return TargetCells(Y, names, censored)


def _side_and_limit(cell: Any) -> tuple[int, float]:
    text = cell.strip() if isinstance(cell, str) else ""
    if _NOT_DETECTED.fullmatch(text):
        return -1, -np.inf
    match = _LIMIT.fullmatch(text)
    limit = None if match is None else number_of(match[2])
    if limit is None or not np.isfinite(limit):
        return 0, np.nan
    side = -1 if text[0] in "<≤" else 1
    return side, limit
