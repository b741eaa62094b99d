"""Inputs that are one curve: scatter correction and derivatives, chosen by held-out error."""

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
    """What is done to a spectrum. The result takes its place after the other inputs."""

    channels: Ints  # positions among the inputs, in the curve's order
    snv_before: bool = False
    window: int = 0  # of a Savitzky-Golay filter of degree 2; 0 for none
    derivative: int = 0  # with a window, 0 takes off a parabola in place of differentiating
    snv_after: bool = False

    def __post_init__(self) -> None:
        require(self.channels.ndim == 1 and 0 <= self.window <= len(self.channels), "a spectrum")
        require(self.derivative in (0, 1, 2), "a spectrum's derivative")

    def __str__(self) -> str:
        steps = ["SNV"] * self.snv_before
        if self.derivative:
            steps.append(f"a {_ORDINALS[self.derivative]} derivative over {self.window} channels")
        elif self.window:
            steps.append("detrending")
        steps += ["SNV"] * self.snv_after
        return f"after {', then '.join(steps)}" if steps else "as measured"

    @property
    def is_plain(self) -> bool:
        return not (self.snv_before or self.window)

    @property
    def outputs(self) -> Ints:
        """The channels, counted along the curve, at which the result is taken."""
        step = -(-len(self.channels) // _MOST_OUTPUTS) if self.window else 1
        return np.arange(step // 2, len(self.channels), step)

    def predictor(self, n_inputs: int) -> Predictor:
        """From all the inputs to all those that the regressor gets."""
        steps: list[Predictor] = [Select(self.channels), *[StandardiseRows()] * self.snv_before]
        if self.window:
            steps.append(Linear(self._filter(), np.zeros(len(self.outputs))))
        curve = Composition(steps + [StandardiseRows()] * self.snv_after)
        n_others = n_inputs - len(self.channels)
        if not n_others:
            return curve
        n_outputs = n_others + len(self.outputs)
        places: list[Ints] = [np.arange(n_others), np.arange(n_others, n_outputs)]
        return SideBySide([Select(self.channels, inverted=True), curve], places, n_outputs)

    def labels(self, labels: list[InputLabel]) -> list[InputLabel]:
        """The meanings of what `predictor` gives."""
        if self.is_plain:
            return labels
        others = np.delete(np.arange(len(labels)), self.channels)
        names = [f"{labels[at].name} (pretreated)" for at in self.channels[self.outputs]]
        return [*(labels[at] for at in others), *map(InputLabel, names)]

    def _filter(self) -> Floats:
        """(channels, outputs). A window at either end stays within the curve, off its centre."""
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
    """The candidates, plainest first."""
    count = len(channels)
    widest = count - 1 + count % 2
    windows = sorted(
        {min(max(count // share | 1, least), widest) for share, least in ((50, 5), (15, 11))}
    )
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
    """The user's names or positions, as places among the columns that are used."""
    if isinstance(asked, str) or not isinstance(asked, Collection):
        raise InputError(f"spectrum must be a list of columns, in order, not {asked!r}.")
    positions = positions_of(asked, schema.names, "spectrum")
    positions = [at for at in positions if schema.kinds[at] != "empty"]
    if others := [schema.names[at] for at in positions if schema.kinds[at] != "number"]:
        raise InputError(f"A spectrum is made of numbers, unlike {quoted(others)}. Leave that out.")
    if len(asked) and not len(set(positions)) == len(positions) >= FEWEST_CHANNELS:
        raise InputError(f"A spectrum needs {FEWEST_CHANNELS} columns or more, each named once.")
    return np.searchsorted(schema.positions(*USED_KINDS), positions).tolist()
