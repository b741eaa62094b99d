"""How one column that is not a plain number becomes inputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.data.cells import EMPTY_LEVEL
from mtreg.data.labels import InputLabel
from mtreg.io.values import GAP, distinct_cells, flag_of, level_of, number_of, plain_spelling
from mtreg.numerics.arrays import Floats, Ints, measured_mean

MOST_ONE_HOT_LEVELS = 30
NEW = -2  # the code of a category that training never saw

_LARGEST_EFFECT = 1e30  # in standard deviations: beyond any real one
DAY = 86_400.0
CYCLE_DAYS = {"time of year": 365.2425, "day of the week": 7.0, "time of day": 1.0}


@storable("date-encoder")
@dataclass(frozen=True)
class DateEncoder:
    """Days since the first training date, and a sine and cosine for each cycle in the data."""

    origin: float  # seconds since 1970
    cycles: list[str]
    fill: Floats

    def __post_init__(self) -> None:
        require(set(self.cycles) <= set(CYCLE_DAYS), "an unknown cycle")
        require(self.fill.shape == (1 + 2 * len(self.cycles),), "the inputs of a date")
        require(np.isfinite(self.fill).all() and abs(self.origin) < 2**62, "the inputs of a date")

    @classmethod
    def fit(cls, seconds: Floats, weights: Floats) -> Self:
        known = seconds[~np.isnan(seconds)]
        span = np.ptp(known) / DAY
        step = np.diff(np.unique(known)).min(initial=np.inf) / DAY
        # A cycle can be told from a trend once it has come round, and if dates fall within it.
        cycles = [name for name, days in CYCLE_DAYS.items() if span >= days > 1.1 * step]
        origin = float(known.min())
        return cls(origin, cycles, measured_mean(_date_inputs(seconds, origin, cycles), weights))

    def transform(self, seconds: Floats) -> Floats:
        inputs = _date_inputs(seconds, self.origin, self.cycles)
        return np.where(np.isnan(inputs), self.fill, inputs)

    def labels(self, name: str) -> list[InputLabel]:
        waves = [(cycle, wave) for cycle in self.cycles for wave in ("sine", "cosine")]
        return [
            InputLabel(name, origin=self.origin),
            *(InputLabel(f"{name} ({wave} of the {cycle})") for cycle, wave in waves),
        ]


def _date_inputs(seconds: Floats, origin: float, cycles: list[str]) -> Floats:
    inputs = [(seconds - origin) / DAY]
    for cycle in cycles:
        period = DAY * CYCLE_DAYS[cycle]
        angle = 2 * np.pi * (seconds % period) / period
        # Two weekdays share each cosine. A tree would part them by its rounding error.
        inputs += [np.sin(angle).round(12), np.cos(angle).round(12)]
    return np.column_stack(inputs)


@storable("category-encoder")
@dataclass(frozen=True)
class CategoryEncoder:
    """A row of inputs for each level: one-hot, or the level's effect on the targets."""

    levels: list[str]  # with EMPTY_LEVEL if training had gaps
    inputs: Floats  # (levels + 1, inputs); the last row is the average, for any other level
    meanings: list[str] | None  # of the target means; None for one-hot

    def __post_init__(self) -> None:
        width = len(self.levels if self.meanings is None else self.meanings)
        require(self.inputs.shape == (len(self.levels) + 1, width), "the inputs of a category")
        require((np.abs(self.inputs) < _LARGEST_EFFECT).all(), "the inputs of a category")

    @classmethod
    def one_hot(cls, levels: list[str], codes: Ints, weights: Floats) -> Self:
        shares = np.bincount(codes, weights, len(levels)) / weights.sum()
        return cls(levels, np.vstack([np.eye(len(levels)), shares]), None)

    def codes(self, values: np.ndarray, name: str) -> tuple[Ints, list[str]]:
        """Each row's level (NEW if unknown, GAP for an unforeseen gap), and the unknown levels."""
        cells = distinct_cells(values, name)
        codes = [self._code_of(cell) for cell in cells.distinct]
        new = [level_of(c) for c, code in zip(cells.distinct, codes, strict=True) if code == NEW]
        return cells.spread(codes, self._code_by_level.get(EMPTY_LEVEL, GAP)), new

    def transform(self, codes: Ints) -> Floats:
        return self.inputs[np.maximum(codes, -1)]

    def labels(self, name: str) -> list[InputLabel]:
        if self.meanings is None:
            return [InputLabel(name, level or "(empty)") for level in self.levels]
        return [InputLabel(f"{name} ({meaning})") for meaning in self.meanings]

    def _code_of(self, cell: object) -> int:
        code = self._code_by_level.get(level_of(cell))
        if code is not None:
            return code
        if isinstance(cell, bool | np.bool_):  # a file with only "yes" and "no" of our levels
            codes = [code for code, level in enumerate(self.levels) if flag_of(level) == cell]
            return codes[0] if len(codes) == 1 else NEW
        return self._code_by_meaning.get(_meaning(cell), NEW)

    @cached_property
    def _code_by_level(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _code_by_meaning(self) -> dict[float | str, int]:
        """So that 1 finds "01" and "NORTH" finds "north", unless several levels would do."""
        codes: dict[float | str, int] = {}
        for code, meaning in enumerate(map(_meaning, self.levels)):
            codes[meaning] = NEW if meaning in codes else code
        codes.pop(EMPTY_LEVEL, None)
        return codes


def _meaning(cell: object) -> float | str:
    number = number_of(cell)
    # Longer codes than this share a float with their neighbours.
    return number if number is not None and abs(number) < 2**53 else plain_spelling(level_of(cell))
