"""A fitted field as the posterior of a search, reduced to the outcomes that the goal names."""

from dataclasses import dataclass

import numpy as np

from mtreg.base.limits import MAX_SUGGESTIONS
from mtreg.design.model_posterior import ModelPosterior
from mtreg.design.posterior import Belief, Forecast
from mtreg.model.field_prediction import N_DRAWS, FieldPrediction, share_within
from mtreg.numerics.arrays import Floats, row_blocks

_BLOCK_CELLS = 2**22
# A search's many trial rows get rougher figures than the few that it proposes.
_ROUGH_DRAWS, _ROUGH_PEAKS = 200, 50


@dataclass(frozen=True)
class FieldPosterior(ModelPosterior):
    def forecast(self, cells: Floats) -> Forecast:
        effort = (N_DRAWS, None) if len(cells) <= MAX_SUGGESTIONS else (_ROUGH_DRAWS, _ROUGH_PEAKS)
        return self._forecast(cells, *effort)

    def belief(self, cells: Floats) -> Belief:
        mean, std, model_std, _ = self._forecast(cells, _ROUGH_DRAWS, _ROUGH_PEAKS)
        inputs = self.model.encoding.expand(self.model_cells(cells))
        return Belief(inputs, mean, model_std**2, std**2 - model_std**2, np.zeros(mean.shape))

    def correlation(self, inputs: Floats, others: Floats) -> Floats:
        by_component = self.model.leading.require_errors().correlation_between(inputs, others)
        return by_component[:1]

    def _forecast(self, cells: Floats, n_draws: int, most_peaks: int | None) -> Forecast:
        outcomes, parts = self.goal.outcomes, []
        for rows in row_blocks(len(cells), 1 + _BLOCK_CELLS // len(self.model.targets.names)):
            prediction = self.predict(cells[rows])
            assert isinstance(prediction, FieldPrediction)
            mean = self._outcomes(prediction.mean)
            draws = prediction.draw_quantities(outcomes, n_draws, most_peaks)
            std = np.sqrt(np.mean((draws - mean) ** 2, axis=0))
            model_std = std * np.sqrt(1 - prediction.noise_share)[:, None]
            parts.append((mean, std, model_std, share_within(draws, self.goal.limits)))
        return Forecast(*map(np.concatenate, zip(*parts, strict=True)))
