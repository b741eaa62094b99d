"""Encoders that turn a column of dates or categories into numeric inputs."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from mtreg.base.storable import require, storable
from mtreg.data.cells import EMPTY_LEVEL
from mtreg.data.labels import InputLabel
from mtreg.io.values import MISSING, distinct_cells, flag_of, level_of, number_of, plain_spelling
from mtreg.numerics.arrays import Floats, Ints, measured_mean

MOST_ONE_HOT_LEVELS = 30
NEW = -2  # the code of a category that training never saw

_LARGEST_EFFECT = 1e30  # in standard deviations: beyond any real one
DAY = 86_400.0
_CLOCK_DAYS = 30 * 366  # clock changes are kept for this many days around the training rows
CYCLE_DAYS = {"time of year": 365.2425, "day of the week": 7.0, "time of day": 1.0}


@storable("date-encoder")
@dataclass(frozen=True)
class DateEncoder:
    """An encoder of dates: days since the first training date, and a sine and cosine per cycle.

    Cycles follow the local clock, as people and plants do. It is kept as a list of its changes, so
    that a model needs no database of time zones.
    """

    origin: float  # seconds since 1970
    cycles: list[str]
    fill: Floats
    clock_changes: Floats = field(default_factory=lambda: np.empty(0))  # in seconds since 1970
    clock_steps: Floats = field(default_factory=lambda: np.empty(0))  # the seconds that each adds

    def __post_init__(self) -> None:
        require(set(self.cycles) <= set(CYCLE_DAYS), "an unknown cycle")
        require(self.fill.shape == (1 + 2 * len(self.cycles),), "the inputs of a date")
        require(np.isfinite(self.fill).all() and abs(self.origin) < 2**62, "the inputs of a date")
        require(self.clock_changes.shape == self.clock_steps.shape, "the changes of the clock")
        require(
            np.isfinite([self.clock_changes, self.clock_steps]).all(), "the changes of the clock"
        )

    @classmethod
    def fit(cls, seconds: Floats, weights: Floats, zone: str | None = None) -> Self:
        known = seconds[~np.isnan(seconds)]
        span = np.ptp(known) / DAY
        step = np.diff(np.unique(known)).min(initial=np.inf) / DAY
        # A cycle can be told from a trend once it has come round, and if dates fall within it.
        cycles = [name for name, days in CYCLE_DAYS.items() if span >= days > 1.1 * step]
        encoder = cls(float(known.min()), cycles, np.zeros(1 + 2 * len(cycles)))
        if zone is not None and cycles:
            changes, steps = _clock_changes(zone, known.min(), known.max())
            encoder = replace(encoder, clock_changes=changes, clock_steps=steps)
        return replace(encoder, fill=measured_mean(encoder._inputs(seconds), weights))

    def transform(self, seconds: Floats) -> Floats:
        inputs = self._inputs(seconds)
        return np.where(np.isnan(inputs), self.fill, inputs)

    def labels(self, name: str) -> list[InputLabel]:
        waves = [(cycle, wave) for cycle in self.cycles for wave in ("sine", "cosine")]
        return [
            InputLabel(name, origin=self.origin),
            *(InputLabel(f"{name} ({wave} of the {cycle})") for cycle, wave in waves),
        ]

    def _inputs(self, seconds: Floats) -> Floats:
        inputs = [(seconds - self.origin) / DAY]
        shifts = np.r_[0, np.cumsum(self.clock_steps)]
        local = seconds + shifts[np.searchsorted(self.clock_changes, seconds, side="right")]
        for cycle in self.cycles:
            period = DAY * CYCLE_DAYS[cycle]
            angle = 2 * np.pi * (local % period) / period
            # Two weekdays share each cosine. A tree would part them by its rounding error.
            inputs += [np.sin(angle).round(12), np.cos(angle).round(12)]
        return np.column_stack(inputs)


def _clock_changes(zone: str, first: float, last: float) -> tuple[Floats, Floats]:
    """Return when a zone's clocks change, and by how much, for decades around these moments.

    The first change lies before all time, and leads from UTC to the zone.
    """

    def offsets_at(seconds: Floats) -> Floats:
        moments = pl.from_epoch(pl.Series(seconds.astype(np.int64)), time_unit="s")
        local = moments.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        offsets = local.dt.base_utc_offset() + local.dt.dst_offset()
        return offsets.dt.total_seconds().to_numpy().astype(float)

    days = np.arange(first // DAY - _CLOCK_DAYS, last // DAY + _CLOCK_DAYS) * DAY
    daily = offsets_at(days)
    changing = np.flatnonzero(np.diff(daily))
    quarter_hours = days[changing, None] + np.arange(0, DAY + 1, 900)
    offsets = offsets_at(quarter_hours.ravel()).reshape(quarter_hours.shape)
    is_changed = offsets != daily[changing, None]
    changes = quarter_hours[np.arange(len(changing)), is_changed.argmax(axis=1)]
    return np.r_[-(2.0**64), changes], np.r_[daily[0], np.diff(daily)[changing]]


@storable("category-encoder")
@dataclass(frozen=True)
class CategoryEncoder:
    """An encoder of categories, with a row of inputs per level: one-hot, or its target effects."""

    levels: list[str]  # includes EMPTY_LEVEL if training had missing values
    inputs: Floats  # (levels + 1, inputs); the last row is the average, for any other level
    meanings: list[str] | None  # what each effect on the targets means; None for one-hot

    def __post_init__(self) -> None:
        width = len(self.levels if self.meanings is None else self.meanings)
        require(self.inputs.shape == (len(self.levels) + 1, width), "the inputs of a category")
        require((np.abs(self.inputs) < _LARGEST_EFFECT).all(), "the inputs of a category")

    @classmethod
    def one_hot(cls, levels: list[str], codes: Ints, weights: Floats) -> Self:
        shares = np.bincount(codes, weights, len(levels)) / weights.sum()
        return cls(levels, np.vstack([np.eye(len(levels)), shares]), None)

    def codes(self, values: np.ndarray, name: str) -> tuple[Ints, list[str]]:
        """Return each row's code, and the levels that training never saw.

        The code is NEW for such a level, and MISSING for an empty cell if training had none.
        """
        cells = distinct_cells(values, name)
        codes = [self._code_of(cell) for cell in cells.distinct]
        new = [level_of(c) for c, code in zip(cells.distinct, codes, strict=True) if code == NEW]
        return cells.spread(codes, self._code_by_level.get(EMPTY_LEVEL, MISSING)), new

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
        # A column of only "yes" and "no" was read as booleans.
        if isinstance(cell, bool | np.bool_):
            codes = [code for code, level in enumerate(self.levels) if flag_of(level) == cell]
            return codes[0] if len(codes) == 1 else NEW
        return self._code_by_meaning.get(_meaning(cell), NEW)

    @cached_property
    def _code_by_level(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _code_by_meaning(self) -> dict[float | str, int]:
        """The codes by meaning, so that 1 finds "01" and "NORTH" finds "north" if unique."""
        codes: dict[float | str, int] = {}
        for code, meaning in enumerate(map(_meaning, self.levels)):
            codes[meaning] = NEW if meaning in codes else code
        codes.pop(EMPTY_LEVEL, None)
        return codes


def _meaning(cell: object) -> float | str:
    number = number_of(cell)
    # Longer codes than this share a float with their neighbours.
    return number if number is not None and abs(number) < 2**53 else plain_spelling(level_of(cell))
