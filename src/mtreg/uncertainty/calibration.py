"""From held-out errors to a box around new predictions: split conformal and CV+.

Both are one construction. A calibration row i, held out from the model f and from the spread s,
has the scaled error r_i, and proposes the limits f(x) ± r_i s(x). The box takes the conformal
quantile of the proposals. Split conformal has one pair (f, s); CV+ has one per fold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.storable import require, storable
from mtreg.core.fold_plans import random_part
from mtreg.core.folds import Fold
from mtreg.io import frames
from mtreg.numerics.arrays import Floats, Ints, row_blocks
from mtreg.table_model.cross_fitting import FoldFit, HeldOut, Sample, predict_quietly
from mtreg.uncertainty.quantiles import Ballot, ballots
from mtreg.uncertainty.spread import FEWEST_ROWS_TO_ADAPT, Spread

_MOST_ROWS_FOR_CV_PLUS = 2_000
_FEWEST_GROUPS_TO_SPLIT = 500
_MOST_KEPT_ROWS = 10_000
_MOST_KEPT_CELLS = 400_000
_BLOCK_CELLS = 2**20

_GUARANTEES = {
    "split": "Split conformal: a box holds all of a new row's targets with probability at least "
    "{coverage:g}, if the new {unit} are exchangeable with the training {unit}.",
    "cv+": "CV+: a box holds all of a new row's targets with probability near {coverage:g} in "
    "practice; theory promises only about {floor:g}. Both assume that the new {unit} are "
    "exchangeable with the training {unit}.",
    "forward": "Boxes are sized to hold all of a row's targets {coverage:.0%} of the time, by the "
    "errors on later rows. Rows in time order are not exchangeable, so that is no guarantee.",
}


@storable("interval-member")
@dataclass(frozen=True)
class Member:
    """A model and a spread, and the scaled errors of rows that neither has seen."""

    model: Any  # None stands for the model that makes the point predictions
    spread: Spread
    scores: Floats  # (rows, targets), NaN in the gaps
    units: Ints  # a label per row, shared within a group

    def __post_init__(self) -> None:
        shape = (len(self.units), len(self.spread.scale))
        require(self.scores.shape == shape and self.units.ndim == 1, "calibration errors")
        require(not (self.scores < 0).any() and not np.isinf(self.scores).any(), "scaled errors")

    @classmethod
    def of(cls, model: Any, spread: Spread, sample: Sample, scored: HeldOut) -> Self:
        scores = np.abs(scored.residuals(sample))
        if len(scores):
            X = frames.take_rows(sample.X, scored.rows)
            units = spread.at(model, X, scored.predictions)
            scores /= np.where(units > 0, units, np.inf)
        return cls(model, spread, scores, sample.units_of(scored.rows))


@storable("interval-calibration")
@dataclass(frozen=True)
class Calibration:
    method: str  # "split", "cv+", or "forward" for rows in time order
    members: list[Member]
    is_grouped: bool

    def __post_init__(self) -> None:
        require(self.method in _GUARANTEES, "an unknown kind of interval")
        require(len({member.scores.shape[1] for member in self.members}) == 1, "interval targets")

    def guarantee(self, coverage: float) -> str:
        """What is promised, in words."""
        floor = round(max(2 * coverage - 1, 0), 10)
        unit = _unit_name(self.is_grouped)
        return _GUARANTEES[self.method].format(coverage=coverage, floor=floor, unit=unit)

    def ballots(self, coverage: float, *, joint: bool) -> list[Ballot]:
        scores = np.concatenate([member.scores for member in self.members])
        units = np.concatenate([member.units for member in self.members])
        return ballots(scores, units, coverage, joint=joint, unit_name=_unit_name(self.is_grouped))

    def box(
        self, model: Any, X: Any, predictions: Floats, coverage: float, *, joint: bool
    ) -> tuple[Floats, Floats]:
        """The limits for the rows of X. They hold `model`'s predictions and keep to its bounds."""
        per_target = self.ballots(coverage, joint=joint)
        table = frames.as_table(X)
        lower, upper = np.empty((2, *predictions.shape))
        block_rows = max(_BLOCK_CELLS // (len(self.members) * predictions.shape[1]), 1)
        for rows in row_blocks(len(predictions), block_rows):
            part = frames.take_rows(table, rows)
            lower[rows], upper[rows] = self._limits(model, part, predictions[rows], per_target)
        lower, upper = np.minimum(lower, predictions), np.maximum(upper, predictions)
        if (bounds := getattr(model, "bounds_", None)) is None:
            return lower, upper
        return np.clip(lower, *bounds), np.clip(upper, *bounds)

    def _limits(
        self, model: Any, X: Any, predictions: Floats, per_target: list[Ballot]
    ) -> tuple[Floats, Floats]:
        centres, spreads = np.empty((2, *predictions.shape, len(self.members)))
        for place, member in enumerate(self.members):
            own = model if member.model is None else member.model
            centres[..., place] = predictions if own is model else predict_quietly(own, X)
            spreads[..., place] = member.spread.at(own, X, centres[..., place])
        if len(self.members) == 1:
            radii = np.concatenate([ballot.quantile(ballot.scores[None]) for ballot in per_target])
            reach = radii * spreads[..., 0]
            return centres[..., 0] - reach, centres[..., 0] + reach

        sizes = [len(member.scores) for member in self.members]
        member_of_entry = np.repeat(np.arange(len(sizes)), sizes)
        lower, upper = np.empty((2, *predictions.shape))
        for target, ballot in enumerate(per_target):
            proposers = member_of_entry[ballot.entries]
            for rows in row_blocks(len(predictions), max(_BLOCK_CELLS // len(proposers), 1)):
                centre = centres[rows, target].take(proposers, axis=1)
                reach = spreads[rows, target].take(proposers, axis=1) * ballot.scores
                lower[rows, target] = -ballot.quantile(reach - centre)
                upper[rows, target] = ballot.quantile(reach + centre)
        return lower, upper


def default_method(sample: Sample) -> str:
    """Split conformal where rows, and groups if any, are plenty enough to set some aside."""
    has_few_groups = sample.groups is not None and sample.groups.max() < _FEWEST_GROUPS_TO_SPLIT
    n_rarest = (~np.isnan(sample.Y)).sum(axis=0).min()
    return "cv+" if n_rarest <= _MOST_ROWS_FOR_CV_PLUS or has_few_groups else "split"


def check_enough_rows(sample: Sample, folds: Sequence[Fold], coverage: float) -> None:
    """Refuse, before anything is fitted, folds that cannot reach the coverage."""
    rows = np.unique(np.concatenate([fold.test for fold in folds]))
    rows = rows[sample.weights_of(rows) > 0]
    name = _unit_name(sample.groups is not None)
    ballots(sample.Y[rows], sample.units_of(rows), coverage, joint=True, unit_name=name)


def calibrate_split(
    sample: Sample,
    fit: FoldFit,
    *,
    adaptive: bool,
    rng: np.random.Generator,
    training_errors: HeldOut | None = None,
) -> Calibration:
    """The guarantee needs rows that the spread has not seen either.

    So the spread learns from `training_errors`, or else from a part of the held-out rows.
    """
    scored = _held_out([fit], sample)
    adaptive = adaptive and len(scored.rows) >= 2 * FEWEST_ROWS_TO_ADAPT
    if training_errors is not None:
        spread = Spread.fit(fit.model, sample, training_errors, adaptive=False, rng=rng)
    elif len(sample.targets) == 1 and not adaptive:
        spread = Spread(np.ones(1))  # a single constant scale cancels out
    else:
        teaches = random_part(sample.units_of(scored.rows), 1 / 2 if adaptive else 1 / 3, rng)
        spread = Spread.fit(fit.model, sample, scored.where(teaches), adaptive=adaptive, rng=rng)
        scored = scored.where(~teaches)
    kept = min(_MOST_KEPT_ROWS, max(_MOST_KEPT_CELLS // len(sample.targets), 1_000))
    member = Member.of(fit.model, spread, sample, scored.at_most(kept, rng))
    return Calibration("split", [member], sample.groups is not None)


def calibrate_cv_plus(
    sample: Sample, fits: Sequence[FoldFit], *, adaptive: bool, rng: np.random.Generator
) -> Calibration:
    """Each fold's errors are scaled by a spread that learned from the other folds."""
    pooled = _held_out(fits, sample)
    kept_share = _MOST_ROWS_FOR_CV_PLUS / len(pooled.rows)  # each one costs time at prediction
    members = []
    for fit in fits:
        others = pooled.where(~np.isin(pooled.rows, fit.test))
        spread = Spread.fit(fit.model, sample, others, adaptive=adaptive, rng=rng)
        scored = HeldOut.of([fit], sample)
        scored = scored.at_most(int(np.ceil(kept_share * len(scored.rows))), rng)
        members.append(Member.of(fit.model, spread, sample, scored))
    return Calibration("cv+", members, sample.groups is not None)


def without_models(calibration: Calibration) -> Calibration:
    """The same errors, to be laid around the point predictions."""
    members = [replace(member, model=None) for member in calibration.members]
    return replace(calibration, members=members)


def _held_out(fits: Sequence[FoldFit], sample: Sample) -> HeldOut:
    held_out = HeldOut.of(fits, sample)
    if not len(held_out.rows):
        raise InputError("No held-out row has a measured target. Give more rows, or other folds.")
    return held_out


def _unit_name(is_grouped: bool) -> str:
    return "groups" if is_grouped else "rows"
