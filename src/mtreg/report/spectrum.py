"""Importance along a spectrum. A list of the leading channels would show only one peak."""

from typing import NamedTuple, Self

import numpy as np

from mtreg.evaluation.results import Importance
from mtreg.numerics.arrays import Floats

_BLOCKS = " ▁▂▃▄▅▆▇█"
_PEAKS, _LEAST_PEAK = 3, 0.25  # how many peaks, and their least share of the highest


class AlongSpectrum(NamedTuple):
    channels: list[str]
    rises: Floats  # in RRMSE, each for a band around its channel

    @classmethod
    def of(cls, importance: Importance, target: int | None = None) -> Self:
        """Take the importance along the spectrum for one target, or on average over all."""
        place_of = {name: place for place, name in enumerate(importance.columns)}
        values = np.nan_to_num(importance.values[:, [place_of[n] for n in importance.spectrum]])
        rises = np.maximum(values.mean(axis=0) if target is None else values[target], 0)
        return cls(importance.spectrum, rises)

    @property
    def peaks(self) -> list[str]:
        """The channels at the highest peaks that stand apart, highest first."""
        remaining, peaks = self.rises.copy(), []
        half_width = len(self.rises) // 8 + 1
        for _ in range(_PEAKS):
            top = remaining.argmax()
            if remaining[top] > _LEAST_PEAK * self.rises.max():
                peaks.append(self.channels[top])
                remaining[max(top - half_width, 0) : top + half_width + 1] = 0
        return peaks

    @property
    def ticks(self) -> list[str]:
        """The channels at the ends and at each quarter."""
        return [self.channels[round(at * (len(self.channels) - 1) / 4)] for at in range(5)]

    def sparkline(self, width: int) -> str:
        parts = np.array_split(self.rises, min(width, len(self.rises)))
        heights = np.array([part.max() for part in parts]) / (self.rises.max() or 1)
        return "".join(_BLOCKS[round(height * (len(_BLOCKS) - 1))] for height in heights)


def peaks_only(rises: Floats, importance: Importance, target: int | None) -> Floats:
    """Return the rises of all columns, with a spectrum's channels at zero but for its peaks."""
    if not importance.spectrum:
        return rises
    along = AlongSpectrum.of(importance, target)
    heights = dict.fromkeys(along.channels, 0.0)
    heights |= {peak: along.rises[along.channels.index(peak)] for peak in along.peaks}
    return np.array([heights.get(*pair) for pair in zip(importance.columns, rises, strict=True)])


def without_spectrum(importance: Importance) -> Importance:
    kept = np.flatnonzero(~np.isin(importance.columns, importance.spectrum))
    columns = [importance.columns[at] for at in kept]
    return Importance(importance.targets, columns, importance.values[:, kept])
