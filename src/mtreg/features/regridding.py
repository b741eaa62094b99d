"""Reading a spectrum that was measured on another grid of wavelengths than in training."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Self

import numpy as np
import polars as pl

from mtreg.base.errors import InputError
from mtreg.features.spectra import FEWEST_CHANNELS
from mtreg.io import frames
from mtreg.io.values import as_numbers
from mtreg.numerics.arrays import Floats, Ints, spaced_rows
from mtreg.predictors.scaling import Scaler

SHORTEST_CURVE = 30  # the fewest columns that are detected as a spectrum

_CHANNEL_NAME = re.compile(r"(.*?)(\d+(?:[.,]\d+)?)(\D*|\s*[(\[]?\s*cm\D*1\D*)")
_ALIKE = 0.8  # the least correlation of neighbouring channels
# Channels that are `_FAR_APART` must differ `_FADING` times as much as neighbours do.
_FAR_APART, _FADING = 10, 3
_SAMPLE_ROWS = 100
_WIDEST_GAP = 3  # in steps of the new grid


@dataclass(frozen=True)
class Grid:
    """Columns whose names differ only in a wavelength, such as nm_1100, nm_1102, …"""

    names: list[str]
    wavelengths: Floats
    affixes: tuple[str, str]  # the text before and after the wavelength

    @classmethod
    def of(cls, names: Sequence[str]) -> Self | None:
        """Return the grid that these names spell, or None if they spell none."""
        parsed = [_parsed(name) for name in names]
        if len(names) < FEWEST_CHANNELS or None in parsed:
            return None
        affixes, wavelengths = zip(*filter(None, parsed), strict=True)
        if len(set(affixes)) > 1 or len(set(wavelengths)) < len(names):
            return None
        return cls(list(names), np.array(wavelengths), affixes[0])

    def other_in(self, columns: Sequence[str]) -> "Grid | None":
        """Return a table's own grid, if it has other channels in place of some of these."""
        if set(self.names) <= set(columns):
            return None
        alike = [name for name in columns if (_parsed(name) or [None])[0] == self.affixes]
        return Grid.of(alike)

    def interpolated(self, table: Any) -> Any:
        """Return the table with its spectrum on this grid, by a cubic spline through each row."""
        columns = frames.column_names(table) or []
        other = self.other_in(columns)
        if other is None:
            return table
        place_of = {name: place for place, name in enumerate(columns)}
        order = np.argsort(other.wavelengths)
        given = other.wavelengths[order]
        self._check_covered(given)
        channels = [other.names[at] for at in order]
        values = [
            as_numbers(frames.column_values(table, place_of[name]), name) for name in channels
        ]
        curves = np.column_stack(values)
        frames.refuse_infinite(curves, channels)
        result = pl.DataFrame(_splined(given, curves, self.wavelengths), self.names, orient="row")
        kept = sorted(place_of[name] for name in place_of.keys() - set(channels))
        rest = {columns[place]: frames.column_values(table, place) for place in kept}
        return frames.as_table(rest | result.to_dict()) if rest else result

    def _check_covered(self, given: Floats) -> None:
        """Refuse a grid that does not cover this one. An end may lie less than a step outside."""
        step = np.median(np.diff(given))
        above = np.searchsorted(given, self.wavelengths).clip(1, len(given) - 1)
        distance = np.minimum(*np.abs(self.wavelengths - given[[above - 1, above]]))
        is_outside = (self.wavelengths < given[0]) | (self.wavelengths > given[-1])
        is_covered = np.where(is_outside, distance < step, 2 * distance <= _WIDEST_GAP * step)
        if not is_covered.all():
            lacking = self.wavelengths[~is_covered]
            raise InputError(
                f"The table's spectrum runs from {given[0]:g} to {given[-1]:g}, and lacks "
                f"{len(lacking):,} channels from {lacking.min():g} to {lacking.max():g} that the "
                "model needs. Measure that range, or fit the model without it."
            )


def smooth_run(names: Sequence[str], values: Floats) -> Ints:
    """Return the places of the columns that look like one curve, or none if there is no curve."""
    runs = groupby(range(len(names)), key=lambda at: re.sub(r"[\d.,]+", "", names[at]))
    channels = np.array(max((list(run) for _, run in runs), key=len, default=[]), dtype=np.intp)
    if len(channels) < SHORTEST_CURVE:
        return channels[:0]
    curves = np.nan_to_num(values[np.ix_(spaced_rows(len(values), _SAMPLE_ROWS), channels)])
    Z = Scaler.fit(curves, np.ones(len(curves))).transform(curves)
    near, far = (np.median((Z[:, step:] - Z[:, :-step]).var(axis=0)) for step in (1, _FAR_APART))
    return channels if 1 - near / 2 > _ALIKE and far > _FADING * near else channels[:0]


def _parsed(name: str) -> tuple[tuple[str, str], float] | None:
    if match := _CHANNEL_NAME.fullmatch(name.strip()):
        before, wavelength, after = match.groups()
        return (before.casefold(), after.casefold()), float(wavelength.replace(",", "."))
    return None


def _splined(given: Floats, curves: Floats, wanted: Floats) -> Floats:
    """Interpolate the curves at the `wanted` wavelengths by cubic splines.

    An empty channel is bridged by a straight line first. An empty curve stays empty.
    """
    from scipy.interpolate import CubicSpline  # slow to load, and seldom needed

    is_known = ~np.isnan(curves)
    has_curve = is_known.sum(axis=1) >= FEWEST_CHANNELS
    for row in np.flatnonzero(has_curve & ~is_known.all(axis=1)):
        curves[row] = np.interp(given, given[is_known[row]], curves[row, is_known[row]])
    result = np.full((len(curves), len(wanted)), np.nan)
    result[has_curve] = CubicSpline(given, curves[has_curve], axis=1)(wanted)
    return result
