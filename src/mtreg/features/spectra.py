"""Pretreatments of a spectrum: scatter correction, detrending and derivatives."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.base.storable import require, storable
from mtreg.data.labels import InputLabel
from mtreg.data.schema import USED_KINDS, Schema, positions_of
from mtreg.numerics.arrays import Floats, Ints
from mtreg.predictors.elementwise import StandardiseRows
from mtreg.predictors.primitives import Composition, Linear, Predictor, Select, SideBySide

FEWEST_CHANNELS = 5
_MOST_OUTPUTS = 256  # neighbours that share a smoothing window say little more than one of them
_ORDINALS = {1: "first", 2: "second"}


@storable("pretreatment")
@dataclass(frozen=True)
class Pretreatment:
    """One pretreatment of a spectrum. Its result replaces the spectrum, after the other inputs."""

    channels: Ints  # positions among the inputs, in the curve's order
    snv_before: bool = False
    window: int = 0  # of a Savitzky-Golay filter of degree 2; 0 for none
    derivative: int = 0  # with a window, 0 subtracts a parabola in place of differentiating
    snv_after: bool = False

    def __post_init__(self) -> None:
        require(self.channels.ndim == 1 and 0 <= self.window <= len(self.channels), "a spectrum")
        require(self.derivative in (0, 1, 2), "a spectrum's derivative")

    def __str__(self) -> str:
        steps = []
        if self.snv_before:
            steps.append("SNV")
        if self.derivative:
            steps.append(f"a {_ORDINALS[self.derivative]} derivative over {self.window} channels")
        elif self.window:
            steps.append("detrending")
        if self.snv_after:
            steps.append("SNV")
        return f"after {', then '.join(steps)}" if steps else "as measured"

    @property
    def is_plain(self) -> bool:
        return not (self.snv_before or self.window)

    @property
    def outputs(self) -> Ints:
        """The channels, counted along the curve, at which the result is taken."""
        step = 1
        if self.window:
            step = (len(self.channels) + _MOST_OUTPUTS - 1) // _MOST_OUTPUTS
        return np.arange(step // 2, len(self.channels), step)

    def predictor(self, n_inputs: int) -> Predictor:
        """Return the map from all the encoded inputs to the inputs that the regressor gets."""
        steps: list[Predictor] = [Select(self.channels)]
        if self.snv_before:
            steps.append(StandardiseRows())
        if self.window:
            steps.append(Linear(self._filter(), np.zeros(len(self.outputs))))
        if self.snv_after:
            steps.append(StandardiseRows())
        curve = Composition(steps)
        n_others = n_inputs - len(self.channels)
        if not n_others:
            return curve
        n_outputs = n_others + len(self.outputs)
        places: list[Ints] = [np.arange(n_others), np.arange(n_others, n_outputs)]
        return SideBySide([Select(self.channels, inverted=True), curve], places, n_outputs)

    def labels(self, labels: list[InputLabel]) -> list[InputLabel]:
        """Return the labels of the outputs of `predictor`, given the labels of its inputs."""
        if self.is_plain:
            return labels
        others = np.delete(np.arange(len(labels)), self.channels)
        names = [f"{labels[at].name} (pretreated)" for at in self.channels[self.outputs]]
        return [*(labels[at] for at in others), *map(InputLabel, names)]

    def _filter(self) -> Floats:
        """Return the filter as a matrix of (channels, outputs).

        Near either end, the window stays within the curve, and is read off its centre.
        """
        from scipy.signal import savgol_filter  # slow to load, and only fitting needs it

        count = len(self.channels)
        within = savgol_filter(np.eye(self.window), self.window, 2, deriv=self.derivative)
        starts = np.clip(self.outputs - self.window // 2, 0, count - self.window)
        matrix = np.zeros((count, len(self.outputs)))
        for column, (channel, start) in enumerate(zip(self.outputs, starts, strict=True)):
            matrix[start : start + self.window, column] = within[:, channel - start]
        if self.derivative:
            return matrix
        parabolas = np.linalg.qr(np.vander(np.linspace(-1, 1, count), 3))[0]
        return matrix - parabolas @ (parabolas.T @ matrix)


def pretreatments(channels: Ints) -> list[Pretreatment]:
    """Return the candidate pretreatments, the simplest first."""
    count = len(channels)
    # A window has an odd number of channels, which `| 1` ensures.
    widest = count - 1 + count % 2
    narrow = min(max(count // 50 | 1, 5), widest)
    wide = min(max(count // 15 | 1, 11), widest)
    windows = sorted({narrow, wide})
    filters = [(windows[0], 0), *product(windows, (1, 2))]
    return [
        Pretreatment(channels),
        Pretreatment(channels, snv_before=True),
        *(
            Pretreatment(channels, before, window, derivative, after)
            for before, after in ((False, False), (True, False), (False, True))
            for window, derivative in filters
        ),
    ]


def spectrum_columns(asked: Any, schema: Schema) -> list[int]:
    """Return the spectrum that the user named, as positions among the columns that are used."""
    if isinstance(asked, str) or not isinstance(asked, Collection):
        raise InputError(f"spectrum must be a list of columns, in order, not {asked!r}.")
    positions = positions_of(asked, schema.names, "spectrum")
    positions = [at for at in positions if schema.kinds[at] != "empty"]
    if others := [schema.names[at] for at in positions if schema.kinds[at] != "number"]:
        raise InputError(f"A spectrum is made of numbers, unlike {quoted(others)}. Leave that out.")
    if len(asked) and not len(set(positions)) == len(positions) >= FEWEST_CHANNELS:
        raise InputError(f"A spectrum needs {FEWEST_CHANNELS} columns or more, each named once.")
    return np.searchsorted(schema.positions(*USED_KINDS), positions).tolist()
