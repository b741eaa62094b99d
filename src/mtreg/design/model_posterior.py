"""A fitted model as the posterior that a search sees."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mtreg.design.objectives import Goal
from mtreg.design.posterior import Belief, Forecast
from mtreg.features.encoding import EncodedRows
from mtreg.model.fitted import FittedModel
from mtreg.model.prediction import Prediction
from mtreg.model.row_errors import RowErrors
from mtreg.numerics.arrays import Floats

_FAR = 1e3  # stands for infinity on a log scale: its exponential exceeds every float


@dataclass(frozen=True)
class ModelPosterior:
    model: FittedModel
    goal: Goal
    model_cells: Callable[[Floats], Floats]  # from the cells of the space to those of the model

    def predict(self, cells: Floats) -> Prediction:
        return self.model.distribution(self.model_cells(cells))

    def forecast(self, cells: Floats) -> Forecast:
        prediction = self.predict(cells)
        mean = prediction.mean
        chance = prediction.probability(self.goal.spec) if self.goal.spec else np.ones(len(cells))
        std, model_std = (self._spreads(mean, s) for s in (prediction.std, prediction.model_std))
        return Forecast(self._outcomes(mean), std, model_std, chance)

    def belief(self, cells: Floats) -> Belief:
        rows = EncodedRows(self.model.encoding, cells=self.model_cells(cells))
        errors = RowErrors.of(self.model, rows)
        first = [outcome.targets[0] for outcome in self.goal.outcomes]
        # A total can force a prediction onto the very end of its transform's range.
        mean = np.nan_to_num(errors.centre[:, first], posinf=_FAR, neginf=-_FAR)
        whole, noise_share = errors.spread[:, first] ** 2, errors.noise_share[:, first]
        variance, noise = whole * (1 - noise_share), whole * noise_share
        is_summary = [outcome.statistic is not None for outcome in self.goal.outcomes]
        if any(is_summary):  # summaries stay in their own units
            prediction = self.predict(cells)
            point = prediction.mean
            mean = np.where(is_summary, self._outcomes(point), mean)
            model_variance = self._spreads(point, prediction.model_std) ** 2
            variance = np.where(is_summary, model_variance, variance)
            noise = np.where(is_summary, self._spreads(point, prediction.noise_std) ** 2, noise)
        return Belief(rows.inputs, mean, variance, noise, np.zeros(mean.shape))

    def correlation(self, inputs: Floats, others: Floats) -> Floats:
        by_target = self.model.require_errors().correlation_between(inputs, others)
        if len(by_target) == 1:
            return by_target
        return np.array([by_target[outcome.targets].mean(axis=0) for outcome in self.goal.outcomes])

    def to_error_scale(self, value: float, outcome: int) -> float:
        quantity, targets = self.goal.outcomes[outcome], self.model.targets
        if quantity.statistic is not None or np.isinf(value):
            return value
        converted = targets.to_error_scale(np.full((1, len(targets.names)), value))
        return float(np.nan_to_num(converted[0, quantity.targets[0]], posinf=_FAR, neginf=-_FAR))

    def _outcomes(self, values: Floats) -> Floats:
        return np.column_stack([outcome.of(values) for outcome in self.goal.outcomes])

    def _spreads(self, mean: Floats, std: Floats) -> Floats:
        """Return the outcomes' spreads. For a summary, its targets are assumed to err together."""
        spreads = self._outcomes(std)
        for place, outcome in enumerate(self.goal.outcomes):
            if outcome.statistic is not None:
                spreads[:, place] = (outcome.of(mean + std) - outcome.of(mean - std)) / 2
        return spreads
