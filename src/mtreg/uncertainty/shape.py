"""The shape of a target's distribution: piles of equal values, grades, skew and rare failures.

A prediction plus scaled errors shows none of these, and one procedure supplies them all. The draws
are mapped by quantiles onto the values that were measured, mixed with the values of similar
held-out rows, and reweighted so that their mean is the prediction again.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats, Ints
from mtreg.predictors.forest import Forest
from mtreg.targets.outcome import Outcome
from mtreg.uncertainty.marginals import WeightedMarginal, even_nodes, graded_nodes, toward_normal

NODES = 128
_LEAST_WEIGHT = 1e-6
_LEAST_ROOM = 0.01  # see `_reachable`

# The values of each row's neighbours, and their weights, which total at most 1.
Evidence = tuple[Floats, Floats]


@storable("quantile-map")
@dataclass(frozen=True)
class QuantileMap:
    """A rising, piecewise linear function from draws to measured values. It is flat at a pile."""

    draws: Floats
    values: Floats
    slopes: Floats  # before the first knot and after the last: 1, or 0 if the values end in a pile

    def __post_init__(self) -> None:
        require(self.draws.ndim == 1 and self.draws.shape == self.values.shape, "a target's shape")
        require(len(self.draws) > 0 and self.slopes.shape == (2,), "a target's shape")
        require(np.isfinite([*self.draws, *self.values, *self.slopes]).all(), "a target's shape")

    def __call__(self, draws: Floats) -> Floats:
        before = np.minimum(draws - self.draws[0], 0) * self.slopes[0]
        after = np.maximum(draws - self.draws[-1], 0) * self.slopes[1]
        return np.interp(draws, self.draws, self.values) + before + after


@storable("neighbours")
@dataclass(frozen=True)
class Neighbours:
    """A small forest whose leaves list held-out rows, and what is known of those rows."""

    forest: Forest  # from the inputs and predictions to the positions of a few held-out rows
    values: Floats  # (rows, targets) as measured, NaN where they were not
    centres: Floats  # their held-out predictions, on the error scale
    spreads: Floats

    def __post_init__(self) -> None:
        require(self.values.shape == self.centres.shape == self.spreads.shape, "the similar rows")
        rows = self.forest.values
        require(rows.min() >= 0 and rows.max() < len(self.values), "the similar rows")

    def rows_like(self, inputs: Floats, predictions: Floats) -> Ints:
        """Return the held-out rows that share a leaf with each row, as (rows, neighbours)."""
        leaves = self.forest.leaves(np.column_stack([inputs, predictions]))
        return self.forest.values[leaves].astype(np.intp).reshape(len(inputs), -1)

    def evidence(self, rows: Ints, target: int, centre: Floats, spread: Floats) -> Evidence:
        """Return the neighbours' values, weighted by similarity of prediction and spread."""
        values = self.values[:, target][rows]
        centres = self.centres[:, target][rows]
        spreads = self.spreads[:, target][rows]
        variance = np.maximum(spread**2 + spreads**2, 1e-300)
        likeness = (2 * spread * spreads / variance) ** 4
        likeness *= np.exp(-((centre - centres) ** 2) / (2 * variance))
        likeness[np.isnan(values) | np.isnan(likeness)] = 0
        return np.nan_to_num(values), likeness / rows.shape[1]


class RowScale(NamedTuple):
    """The centre and spread of some rows' targets. Each array is (rows, 1 or targets)."""

    prediction: Floats  # in the target's own units
    centre: Floats  # the same on the error scale
    spread: Floats
    extrapolation: Floats  # 0 near the training rows, and toward 1 where that variance dominates
    doubt: Floats  # the share of the variance whose shape the held-out errors do not show

    def take(self, rows: Ints | slice, target: int = 0) -> "RowScale":
        """Select some rows and one column."""
        return RowScale(*(part[rows, target, None] for part in self))


@storable("target-shape")
@dataclass(frozen=True)
class Shape:
    """What the held-out rows showed of one target's shape."""

    least: float  # `least` and `greatest` are the extremes of the measured values
    greatest: float
    quantile_map: QuantileMap | None = None
    neighbour_share: float = 0.0  # the weight of neighbours that are just like the row

    def __post_init__(self) -> None:
        require(0 <= self.neighbour_share < 1, "a target's shape")

    def marginal(
        self,
        outcome: Outcome,
        errors: Floats,
        scale: RowScale,
        evidence: Evidence | None = None,
        n_nodes: int = NODES,
    ) -> WeightedMarginal:
        """Return the distribution in these rows, given the sorted standardised errors."""
        draws, weights = scaled_draws(outcome, errors, scale, n_nodes)
        step = np.sqrt((draws - scale.prediction) ** 2 @ weights)[:, None]
        # The measured values say little of a row that is predicted beyond them all.
        outside = np.abs(scale.prediction - scale.prediction.clip(self.least, self.greatest))
        novelty = np.maximum(outside / np.maximum(outside + step, 1e-300), scale.extrapolation)
        if self.quantile_map is not None:
            draws = (1 - novelty) * self.quantile_map(draws) + novelty * draws
        values = [outcome.observe(draws)]
        chances = [np.broadcast_to(weights, draws.shape)]

        if evidence is not None and self.neighbour_share:
            borrowed = self.neighbour_share * evidence[1]
            values.append(np.where(borrowed > 0, outcome.observe(evidence[0]), values[0][:, :1]))
            chances = [chances[0] * (1 - borrowed.sum(axis=1, keepdims=True)), borrowed]

        # Tilting needs a value on each side of the mean, also where all draws fell on one pile.
        below, above = outcome.floor(scale.prediction - step), outcome.ceil(scale.prediction + step)
        is_lacking = np.hstack(
            [values[0][:, :1] >= scale.prediction, values[0][:, -1:] <= scale.prediction]
        )
        values += [below, above]
        chances.append(is_lacking * _LEAST_WEIGHT)
        all_chances = np.hstack(chances)
        marginal = WeightedMarginal(
            np.hstack(values), all_chances / all_chances.sum(axis=1)[:, None]
        )
        return marginal.tilted_to(
            _reachable(scale.prediction[:, 0], marginal.mean, novelty[:, 0], outcome)
        )


def scaled_draws(
    outcome: Outcome, errors: Floats, scale: RowScale, n_nodes: int
) -> tuple[Floats, Floats]:
    """Return the predictions plus scaled errors in the target's units, and the weight of each."""
    weights = graded_nodes(errors, n_nodes)[1]
    nodes = toward_normal(errors, scale.doubt, lambda errors: graded_nodes(errors, n_nodes)[0])
    usual_spread = scale.spread * np.sqrt(1 - scale.extrapolation)
    location = locate(outcome, errors, scale._replace(spread=usual_spread))
    return outcome.restore(location + scale.spread * nodes, scale.prediction), weights


def locate(outcome: Outcome, errors: Floats, scale: RowScale) -> Floats:
    """Find where on the error scale the draws must lie, for their mean to be the prediction."""
    location = scale.centre
    if outcome.transform.name == "none":
        return location
    offsets = scale.spread * even_nodes(errors)
    for _ in range(3):
        mean = outcome.restore(location + offsets, scale.prediction).mean(axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):  # a total can force a log target to 0
            excess = outcome.transform.forward(mean) - scale.centre
        location = location - np.where(np.isfinite(excess), excess, 0)
    return location


def _reachable(
    predictions: Floats, free_means: Floats, novelty: Floats, outcome: Outcome
) -> Floats:
    """Return the predictions, kept off the bounds by a share of the distance to the free means.

    A mean on a bound would make the bound certain. The share is slight, except outside the
    training data, where a prediction that has run into a bound proves nothing.
    """
    room = np.maximum(novelty / 2, _LEAST_ROOM)
    low, high = (
        end + room * (free_means - end) if np.isfinite(end) else end
        for end in (outcome.low, outcome.high)
    )
    return predictions.clip(low, high)
