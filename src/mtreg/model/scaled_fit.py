"""One regressor, fitted to the targets on their own scales and to the spectrum as pretreated."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from mtreg.features.pilot import linear_trend
from mtreg.methods.learners.lowering import lower
from mtreg.model.training import TrainingData
from mtreg.numerics.arrays import Floats, row_blocks
from mtreg.predictors.primitives import Composition, Predictor
from mtreg.targets.tobit import beyond_limits
from mtreg.targets.transforms import mean_of_inverse

_CENSORED_REFITS = 2
_BLOCK_ROWS = 8192


class Learned(NamedTuple):
    regressor: Any
    predictor: Predictor
    held_out: Floats  # (rows, targets); NaN for a row that was never held out

    @classmethod
    def of(cls, regressor: Any, held_out: Floats | None, T: Floats) -> Self:
        held_out = np.full(T.shape, np.nan) if held_out is None else held_out
        return cls(regressor, lower(regressor), held_out)


Learn = Callable[[TrainingData, Floats], Learned]  # from the data, and the targets to fit


@dataclass(frozen=True)
class ScaledFit:
    data: TrainingData
    T: Floats  # the targets as they were fitted, with a value in each censored cell
    regressor: Any
    scaled_predictor: Predictor  # from the prepared inputs to T
    held_out: Floats  # of T

    @classmethod
    def of(cls, data: TrainingData, learn: Learn) -> "ScaledFit":
        """Censored cells begin as gaps, and then take the value that the last fit expects."""

        def fit_to(T: Floats) -> "ScaledFit":
            encoded = data.encoded(T) if data.has_level_effects and T is not data.Y else data
            return cls(encoded, T, *learn(encoded, T))

        fit, censored = fit_to(data.on_error_scale()), data.dataset.censored
        if censored is not None:
            edges = data.targets.to_error_scale(censored.edges(data.Y))
            # A line goes on past the limit, where a curve that never saw those rows may not.
            trend = linear_trend(data.prepared, fit.T, data.weights)
            for _ in range(_CENSORED_REFITS):
                predictions = [fit.completed(), trend]
                fit = fit_to(beyond_limits(edges, censored.sides, predictions, data.weights))
        return fit

    def completed(self) -> Floats:
        """The held-out predictions, and the fit's own of the rows that have none."""
        rows = np.flatnonzero(np.isnan(self.held_out).any(axis=1))
        predictions = self.held_out.copy()
        if len(rows):
            blocks = (self.data.prepared[rows[part]] for part in row_blocks(len(rows), _BLOCK_ROWS))
            fitted = np.vstack([self.scaled_predictor.predict(block) for block in blocks])
            predictions[rows] = np.where(np.isnan(predictions[rows]), fitted, predictions[rows])
        return predictions

    @property
    def predictor(self) -> Predictor:
        """From the inputs to the mean of the targets, in their own units."""
        steps = [*self.data.input_steps, self.scaled_predictor, *self._output_steps]
        return Composition(steps) if len(steps) > 1 else self.scaled_predictor

    @property
    def held_out_means(self) -> Floats:
        return self._output_steps[0].predict(self.held_out) if self._output_steps else self.held_out

    @cached_property
    def _output_steps(self) -> list[Predictor]:
        transforms = self.data.targets.transforms
        if not transforms:
            return []
        guesses = self.completed() if np.isnan(self.held_out).all() else self.held_out
        return [mean_of_inverse(transforms, self.T, guesses, self.data.weights)]
