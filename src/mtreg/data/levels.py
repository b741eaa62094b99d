"""Targets that are not measured on a scale: pass/fail results, and grades in a known order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.base.storable import require, storable
from mtreg.data.schema import positions_of
from mtreg.io import frames
from mtreg.io.values import (
    FLAG_WORDS,
    distinct_cells,
    flag_of,
    is_empty,
    is_flag_word,
    is_missing_word,
    level_of,
    number_of,
    plain_spelling,
)
from mtreg.numerics.arrays import Floats


@storable("levels")
@dataclass(frozen=True, eq=False)
class Levels:
    """The values that a target can take, in rising order, with the user's word for each."""

    values: Floats
    labels: list[str]

    def __post_init__(self) -> None:
        require(self.values.shape == (len(self.labels),) and len(self.labels) > 1, "the levels")

    @classmethod
    def of_grades(cls, grades: Any, name: str) -> Self:
        """Number words 1, 2, 3 in the given order. Grades that are numbers keep their values."""
        is_list = isinstance(grades, Sequence | np.ndarray) and not isinstance(grades, str)
        labels = [level_of(grade) for grade in grades if not is_empty(grade)] if is_list else []
        if not is_list or len(grades) < 2 or len(set(labels)) != len(grades):
            raise InputError(
                f"The levels of {name!r} are {grades!r}. Give two or more different grades, "
                "from the lowest to the highest."
            )
        numbers = np.array([number_of(label) for label in labels], dtype=float)
        if not np.isfinite(numbers).all():
            return cls(np.arange(1.0, len(labels) + 1), labels)
        if not (np.diff(numbers) > 0).all():
            raise InputError(
                f"The levels of {name!r} are numbers, which keep their values. "
                "Give them in rising order."
            )
        return cls(numbers, labels)

    @property
    def is_pass_fail(self) -> bool:
        return self.values.tolist() == [0, 1]

    @property
    def _midpoints(self) -> Floats:
        return (self.values[:-1] + self.values[1:]) / 2

    def value_of(self, cell: Any) -> float | None:
        """Return the value of the level that a cell names or holds, or None if there is none."""
        if self.is_pass_fail:
            return flag_of(cell)
        for spelled in (str, plain_spelling, str.casefold):
            wanted = spelled(level_of(cell))
            places = [at for at, label in enumerate(self.labels) if spelled(label) == wanted]
            if len(places) == 1:
                return float(self.values[places[0]])
        # Among grades such as 0, 1, 2 and "3+", a bare 4 is a mistake, not the fourth grade.
        counts_levels = len({number_of(label) is None for label in self.labels}) == 1
        number = number_of(cell)
        return number if counts_levels and number in self.values.tolist() else None

    def read(self, cells: np.ndarray, name: str) -> Floats:
        """Return a column as values, with NaN where it is empty."""
        found = distinct_cells(cells, name)
        values = [self.value_of(cell) for cell in found.distinct]
        pairs = zip(found.distinct, values, strict=True)
        strays = [cell for cell, value in pairs if value is None and not is_missing_word(cell)]
        if strays:
            raise InputError(
                f"Target {name!r} has {quoted(strays, most=5)}, but its levels are "
                f"{quoted(self.labels, most=10)}. Correct those cells, or leave them empty."
            )
        return found.spread(values, None).astype(np.float64)

    def nearest(self, values: Floats) -> Floats:
        """Return the value of the level that lies nearest to each number."""
        return self.values[np.searchsorted(self._midpoints, values)]

    def range_around(self, value: float) -> tuple[float, float]:
        """Return the range of the numbers that are nearer to this level than to another."""
        edges = np.r_[-np.inf, self._midpoints, np.inf]
        place = int(np.searchsorted(self.values, value))
        return float(edges[place]), float(edges[place + 1])


def pass_fail(word: Any = True) -> Levels:
    """Return the two levels of a pass/fail target, in the words that go with this one."""
    labels = next(pair for pair in FLAG_WORDS if level_of(word).lower() in pair)
    return Levels(np.array([0.0, 1.0]), list(labels))


def declared_levels(models: Any) -> Any:
    """Return the `levels` of a model, of the one that it wraps, or of the first of some models."""
    if isinstance(models, Mapping | list | tuple):
        each = models.values() if isinstance(models, Mapping) else models
        return next(filter(None, map(declared_levels, each)), None)
    if not type(models).__module__.startswith("mtreg."):
        return None
    return getattr(models, "levels", None) or declared_levels(getattr(models, "estimator", None))


def find_levels(y: Any, levels: Any = None) -> dict[int, Levels]:
    """Return the levels of each pass/fail or graded target, by its position.

    `levels` is the user's {target: grades}. A column of booleans, or of words such as pass and
    fail, needs no entry. Nor does one whose type is an ordered pandas category of words.
    """
    columns, names = frames.target_columns(y)
    if levels is not None and not isinstance(levels, Mapping):
        raise InputError(
            f"levels must look like {{{names[0]!r}: ['LOW', 'MEDIUM', 'HIGH']}}, not {levels!r}."
        )
    given = levels or {}
    places = positions_of(given, names, "levels")
    found = {
        place: Levels.of_grades(grades, names[place])
        for place, grades in zip(places, given.values(), strict=True)
    }
    if not frames.is_frame(columns) and columns.dtype.kind in "fiu":
        return found
    for place, name in enumerate(names):
        cells = frames.column_values(columns, place)
        if place in found or cells.dtype.kind not in "bOU":
            continue
        words = [cell for cell in distinct_cells(cells, name).distinct if not is_missing_word(cell)]
        if words and all(map(is_flag_word, words)):
            found[place] = pass_fail(words[0])
        elif (order := frames.category_order(y, place)) and None in map(number_of, order):
            found[place] = Levels.of_grades(order, name)
    return found
