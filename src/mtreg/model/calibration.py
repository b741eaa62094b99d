"""Joint prediction intervals from held-out errors, by split conformal prediction or CV+.

Both are one construction. A calibration row i, held out from the model f and from the scale s, has
the scaled error r_i, and proposes the interval f(x) ± r_i s(x). The result is the conformal
quantile of the proposals. Split conformal has one pair (f, s); CV+ has one per fold.
"""

from dataclasses import dataclass

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.features.encoding import EncodedRows, Encoding
from mtreg.model.point_model import PointModel
from mtreg.numerics.arrays import Floats, Ints, row_blocks
from mtreg.uncertainty.quantiles import ConformalScores, conformal_scores
from mtreg.uncertainty.scale import NoiseProfile

_BLOCK_CELLS = 2**20

_GUARANTEES = {
    "split": "Split conformal: a joint interval covers all of a new row's targets with probability "
    "at least {coverage:g}, if the new {unit} are exchangeable with the training {unit}.",
    "cv+": "CV+: a joint interval covers all of a new row's targets with probability near "
    "{coverage:g} in practice; theory promises only about {floor:g}. Both assume that the new "
    "{unit} are exchangeable with the training {unit}.",
    "forward": "Joint intervals are sized to cover all of a row's targets {percent:g}% of the "
    "time, by the errors on later rows. Rows in time order are not exchangeable, so that is no "
    "guarantee.",
}


@storable("calibration-fold")
@dataclass(frozen=True)
class CalibrationFold:
    """A model and a scale, and the scaled errors of rows that neither has seen."""

    model: PointModel | None  # None stands for the model that makes the point predictions
    scale: Floats  # per target; 0 for a constant that is predicted exactly
    profile: NoiseProfile | None
    encoding: Encoding  # gives the inputs that `profile` takes
    scores: Floats  # (rows, targets), NaN where a target is missing
    units: Ints  # a label per row, shared within a group

    def __post_init__(self) -> None:
        is_valid = np.isfinite(self.scale) & (self.scale >= 0)
        require(self.scale.ndim == 1 and is_valid.all(), "the scale of intervals")
        shape = (len(self.units), len(self.scale))
        require(self.scores.shape == shape and self.units.ndim == 1, "calibration errors")
        require(not (self.scores < 0).any() and not np.isinf(self.scores).any(), "scaled errors")

    def centres_and_scales(self, rows: EncodedRows, predictions: Floats) -> tuple[Floats, Floats]:
        rows = rows.under(self.encoding)
        centres = predictions if self.model is None else self.model.predict_rows(rows)
        if self.profile is None:
            return centres, np.broadcast_to(self.scale, centres.shape)
        return centres, self.scale * self.profile.factors(rows.inputs, centres)


@storable("calibration")
@dataclass(frozen=True)
class Calibration:
    method: str  # "split", "cv+", or "forward" for rows in time order
    folds: list[CalibrationFold]
    unit: str  # what is exchangeable: "rows" or "groups"
    coverage: float | None = None  # the level that `mtreg fit --coverage` was given

    def __post_init__(self) -> None:
        require(self.method in _GUARANTEES, "an unknown kind of interval")
        require(self.unit in ("rows", "groups"), "an unknown kind of interval")
        require(len({len(fold.scale) for fold in self.folds}) == 1, "interval targets")

    def guarantee(self, coverage: float) -> str:
        """Return a sentence that states what the intervals promise at this coverage."""
        floor = round(max(2 * coverage - 1, 0), 10)
        return _GUARANTEES[self.method].format(
            coverage=coverage, percent=100 * coverage, floor=floor, unit=self.unit
        )

    def scores(self, coverage: float, *, joint: bool) -> list[ConformalScores]:
        scores = np.concatenate([fold.scores for fold in self.folds])
        units = np.concatenate([fold.units for fold in self.folds])
        return conformal_scores(scores, units, coverage, joint=joint, unit_name=self.unit)

    def interval(
        self, rows: EncodedRows, predictions: Floats, coverage: float, *, joint: bool
    ) -> tuple[Floats, Floats]:
        """Return the lower and upper ends of the rows' intervals, which include the predictions."""
        per_target = self.scores(coverage, joint=joint)
        lower, upper = np.empty((2, *predictions.shape))
        block_rows = max(_BLOCK_CELLS // (len(self.folds) * predictions.shape[1]), 1)
        for part in row_blocks(len(predictions), block_rows):
            limits = self._limits(rows.take(part), predictions[part], per_target)
            lower[part], upper[part] = limits
        return np.minimum(lower, predictions), np.maximum(upper, predictions)

    def _limits(
        self, rows: EncodedRows, predictions: Floats, per_target: list[ConformalScores]
    ) -> tuple[Floats, Floats]:
        pairs = [fold.centres_and_scales(rows, predictions) for fold in self.folds]
        centres, scales = np.stack(pairs, axis=-1)  # each (rows, targets, folds)
        if len(self.folds) == 1:
            reach = np.array([scores.radius for scores in per_target]) * scales[..., 0]
            return centres[..., 0] - reach, centres[..., 0] + reach

        sizes = [len(fold.scores) for fold in self.folds]
        fold_of_entry = np.repeat(np.arange(len(sizes)), sizes)
        lower, upper = np.empty((2, *predictions.shape))
        for target, scores in enumerate(per_target):
            folds = fold_of_entry[scores.entries]
            for part in row_blocks(len(predictions), max(_BLOCK_CELLS // len(folds), 1)):
                centre = centres[part, target].take(folds, axis=1)
                reach = scales[part, target].take(folds, axis=1) * scores.scores
                lower[part, target] = -scores.quantile(reach - centre)
                upper[part, target] = scores.quantile(reach + centre)
        return lower, upper
