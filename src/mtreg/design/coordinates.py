"""The rows of a space as points, for measuring distances and for a campaign's model.

A number is its share of its range, on a logarithmic axis if that spans decades. A category has a
coordinate for each level, and, if it has descriptors, their leading principal components.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.design.inputs import Input
from mtreg.design.sheets import Sheet
from mtreg.design.space import Space
from mtreg.io.values import level_of
from mtreg.numerics.arrays import Bools, Floats

_MOST_COMPONENTS = 4
_MOST_OWN_COORDINATES = 30  # beyond this many levels, descriptors alone tell them apart


@dataclass(frozen=True)
class Coordinates:
    space: Space
    is_used: Bools  # which inputs have coordinates
    points_of_levels: dict[int, Floats]  # by input, as (levels, coordinates)

    @classmethod
    def of(cls, space: Space, is_used: Bools, descriptors: Mapping[int, Floats]) -> Self:
        """Lay out the inputs that `is_used` marks. `descriptors` has a row for each level."""
        points = {}
        for column in np.flatnonzero(is_used & space.is_category).tolist():
            n_levels = len(space.inputs[column].levels)
            if column not in descriptors:
                points[column] = np.eye(n_levels) / np.sqrt(2)
            elif n_levels > _MOST_OWN_COORDINATES:
                points[column] = _components(descriptors[column])
            else:
                parts = [np.eye(n_levels) / np.sqrt(2), _components(descriptors[column])]
                points[column] = np.hstack(parts) / np.sqrt(2)
        return cls(space, is_used, points)

    def __call__(self, cells: Floats) -> Floats:
        """Return the points of some rows. A value that is not known lies in the middle."""
        space, span = self.space, self.space.axis_span
        shares = (space.to_axes(cells) - space.to_axes(space.low)) / np.where(span > 0, span, 1)
        parts = [np.nan_to_num(shares[:, self.is_used & ~space.is_category], nan=0.5)]
        for column, points in self.points_of_levels.items():
            codes = np.nan_to_num(cells[:, column], nan=-1).astype(np.intp)
            parts.append(np.vstack([points, points.mean(axis=0)])[codes])
        return np.hstack(parts)


def read_descriptors(sheet: Sheet | None, one: Input) -> Floats:
    """Return the numbers that describe each level, from a table that starts with the levels.

    Columns of words, such as a structure's formula, are left out.
    """
    if sheet is None:
        raise InputError("The table has no rows.")
    row_of: dict[int, int] = {}
    for row, cell in enumerate(sheet.as_written(sheet.names[0]).tolist()):
        code = one.find_level(cell)
        if code in row_of:
            raise InputError(f"{level_of(cell)!r} is in the first column twice. Keep one row.")
        if code is not None:
            row_of[code] = row
    offered = [] if one.choices is None else one.choices.astype(int).tolist()
    lacking = [one.levels[code] for code in offered if code not in row_of]
    if lacking:
        raise InputError(f"The first column lacks {quoted(lacking)}. Give a row for each level.")

    described = sheet.numbers()[:, 1:]
    numbers = np.full((len(one.levels), described.shape[1]), np.nan)
    numbers[list(row_of)] = described[list(row_of.values())]
    numbers[np.isinf(numbers)] = np.nan
    numbers = numbers[:, np.fmax.reduce(numbers) > np.fmin.reduce(numbers)]
    if not numbers.size and len(row_of) > 1:
        raise InputError("No column of numbers tells the levels apart.")
    return numbers


def _components(descriptors: Floats) -> Floats:
    """Return the leading principal components, scaled so that two levels lie about 1 apart."""
    if not descriptors.size:
        return descriptors
    standard = (descriptors - np.nanmean(descriptors, axis=0)) / np.nanstd(descriptors, axis=0)
    left, sizes, _ = np.linalg.svd(np.nan_to_num(standard), full_matrices=False)
    kept = np.flatnonzero(sizes > 1e-6 * sizes[0])[:_MOST_COMPONENTS]
    components = left[:, kept] * sizes[kept]
    return components / np.sqrt(2 * components.var(axis=0).sum())
