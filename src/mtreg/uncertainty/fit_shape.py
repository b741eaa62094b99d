"""Learning the shape of each target's distribution from the held-out rows."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.growing import Grower
from mtreg.numerics.arrays import Bools, Floats, Ints, spaced_rows
from mtreg.targets.outcome import Outcome
from mtreg.targets.targets import Targets
from mtreg.uncertainty.error_model import ErrorModel
from mtreg.uncertainty.fit_error_model import HeldOutRows, blurred_predictions
from mtreg.uncertainty.scale import profile_features
from mtreg.uncertainty.shape import (
    Evidence,
    Neighbours,
    QuantileMap,
    RowScale,
    Shape,
    scaled_draws,
)

_FEWEST_ROWS = 20
_MOST_STUDIED_TARGETS = 100
_POOLED_ROWS, _POOLED_NODES = 2000, 32
_MOST_KNOTS, _FEWEST_ROWS_PER_KNOT = 20, 8
_PILE_ROWS, _PILE_SHARE = 3, 0.005
_CLOSING_ROWS, _CLOSING_SHARE = 5, 0.05
_LEAST_GAP, _GAP_BY_CHANCE = 0.02, 0.4

_FEWEST_ROWS_FOR_NEIGHBOURS = 80
_MOST_TARGETS_FOR_NEIGHBOURS = 32
_TREES, _LEAF_ROWS, _TRIED_FEATURES = 16, 4, 40
_NEIGHBOUR_SHARE = 0.6
_TESTED_ROWS = 300
_LEAST_GAIN = 0.003  # as a share of the CRPS


def fit_quantile_map(
    outcome: Outcome, errors: Floats, scale: RowScale, values: Floats
) -> QuantileMap | None:
    """Return the map from the held-out rows' pooled draws to their values, or None if alike."""
    if len(values) < _FEWEST_ROWS:
        return None
    rows = spaced_rows(len(values), _POOLED_ROWS)
    values, scale = values[rows], scale.take(rows)
    draws, weights = scaled_draws(outcome, errors, scale, _POOLED_NODES)
    order = np.argsort(draws, axis=None)
    pooled, masses = draws.ravel()[order], np.tile(weights, len(rows))[order] / len(rows)
    pooled_levels = masses.cumsum() - masses / 2

    knots, levels = _knots(values)
    gap = np.abs(np.interp(knots, pooled, pooled_levels) - levels).max()
    if gap < max(_LEAST_GAP, _GAP_BY_CHANCE / np.sqrt(len(values))):
        return None
    ends = [np.count_nonzero(values == end) for end in (values.min(), values.max())]
    is_open = np.array(ends) < max(_CLOSING_ROWS, _CLOSING_SHARE * len(values))
    return QuantileMap(np.interp(levels, pooled_levels, pooled), knots, is_open.astype(float))


def _knots(values: Floats) -> tuple[Floats, Floats]:
    """Return the knots of a quantile map, which are quantiles of the values, and their levels.

    A pile of equal values has a knot at each of its ends. The other knots are few, and stop short
    of the extremes. A knot at every value would pull the draws of a well predicted target onto the
    values that happen to have been measured.
    """
    count = len(values)
    distinct, sizes = np.unique(values, return_counts=True)
    is_pile = sizes >= max(_PILE_ROWS, _PILE_SHARE * count)
    ends = sizes.cumsum()[is_pile] / count
    starts = ends - sizes[is_pile] / count
    # The clip keeps the knots of a pile at an extreme among the draws, and not beyond them all.
    pile_levels = np.concatenate([starts, ends]).clip(0.5 / count, 1 - 0.5 / count)

    n_parts = min(_MOST_KNOTS, count // _FEWEST_ROWS_PER_KNOT)
    even_levels = (np.arange(n_parts) + 0.5) / n_parts
    quantiles = np.quantile(values, even_levels, method="hazen")
    is_between = ~np.isin(quantiles, distinct[is_pile])

    knots = np.concatenate([np.tile(distinct[is_pile], 2), quantiles[is_between]])
    levels = np.concatenate([pile_levels, even_levels[is_between]])
    return np.sort(knots), np.sort(levels)


def with_shapes(
    model: ErrorModel, targets: Targets, rows: HeldOutRows, inputs: Floats, *, is_forward: bool
) -> ErrorModel:
    """Give a shape to each target that a prediction plus scaled errors does not describe.

    With `is_forward`, the rows were predicted from earlier ones. Their draws then differ from their
    values by drift, which must not be learned as a shape. So only targets with piles of equal
    values get a quantile map.
    """
    truth, n_targets = rows.truth, len(targets.names)
    centres = targets.to_error_scale(rows.predictions)
    scale = RowScale(rows.predictions, centres, model.spreads, *np.zeros((2, *truth.shape)))
    is_usable = np.isfinite(truth + centres) & (model.spreads > 0)
    greatest = np.fmax.reduce(truth, axis=0, initial=0)
    outcomes = [model.outcome(targets, target, greatest[target]) for target in range(n_targets)]
    # These targets always need a shape, since its tilting keeps their mean at the prediction.
    constrained = {target for target, outcome in enumerate(outcomes) if not outcome.is_plain}
    if targets.total is not None:
        constrained.update(targets.total.parts.tolist())

    shapes = {}
    studied = range(n_targets) if n_targets <= _MOST_STUDIED_TARGETS else sorted(constrained)
    for target in studied:
        if len(usable := np.flatnonzero(is_usable[:, target])):
            values, own = truth[usable, target], scale.take(usable, target)
            errors = model.scaled.quantiles(target)
            quantile_map = None
            if not is_forward or _has_pile(values):
                quantile_map = fit_quantile_map(outcomes[target], errors, own, values)
            shapes[target] = Shape(float(values.min()), float(values.max()), quantile_map)

    neighbours, helped = None, []
    has_many_rows = len(np.unique(rows.units)) >= _FEWEST_ROWS_FOR_NEIGHBOURS
    if has_many_rows and not is_forward and n_targets <= _MOST_TARGETS_FOR_NEIGHBOURS:
        # A small forest may have held a row out for only some of its targets.
        features = profile_features(inputs, blurred_predictions(rows, model.rmse))
        neighbours, unseen = _grow_neighbours(features, truth, scale, rows.units)
        tested = spaced_rows(len(truth), _TESTED_ROWS)
        gains = np.zeros((len(tested), n_targets))
        for target, shape in shapes.items():
            is_tested = is_usable[tested, target]
            usable = tested[is_tested]
            own, errors = scale.take(usable, target), model.scaled.quantiles(target)
            evidence = neighbours.evidence(unseen[usable], target, own.centre, own.spread)
            values = truth[usable, target]
            gains[is_tested, target] = _gains(
                shape, outcomes[target], errors, own, evidence, values
            )
        helped = _helped_targets(gains)

    for target in helped:
        shapes[target] = replace(shapes[target], neighbour_share=_NEIGHBOUR_SHARE)
    kept = {
        target: shape
        for target, shape in shapes.items()
        if target in constrained or shape.quantile_map or shape.neighbour_share
    }
    return replace(model, shapes=kept, neighbours=neighbours if helped else None)


def _has_pile(values: Floats) -> bool:
    largest = np.unique(values, return_counts=True)[1].max()
    return bool(largest >= max(_CLOSING_ROWS, _CLOSING_SHARE * len(values)))


def _gains(
    shape: Shape,
    outcome: Outcome,
    errors: Floats,
    scale: RowScale,
    evidence: Evidence,
    values: Floats,
) -> Floats:
    """Return how much the neighbours lower each row's CRPS, as a share of its sum over the rows."""
    mixed = replace(shape, neighbour_share=_NEIGHBOUR_SHARE)
    before = shape.marginal(outcome, errors, scale, None, _POOLED_NODES).crps(values)
    after = mixed.marginal(outcome, errors, scale, evidence, _POOLED_NODES).crps(values)
    return (before - after) / max(before.sum(), 1e-300)


def _helped_targets(gains: Floats) -> list[int]:
    """If the neighbours help the table as a whole, return the targets that they do not harm."""
    if gains.sum(axis=0).mean() < _LEAST_GAIN or _t_statistic(gains.sum(axis=1)) < 1:
        return []
    return [target for target, own in enumerate(gains.T) if own.any() and _t_statistic(own) > -1]


def _t_statistic(gains: Floats) -> float:
    return float(gains.mean() * np.sqrt(len(gains)) / max(gains.std(), 1e-300))


def _grow_neighbours(
    features: Floats, truth: Floats, scale: RowScale, units: Ints
) -> tuple[Neighbours, Ints]:
    """Grow the forest, and list each held-out row's neighbours in the trees that never saw it."""
    rng = np.random.default_rng(0)
    filled = np.nan_to_num(np.where(np.isnan(truth), scale.prediction, truth))
    ranks = rankdata(filled, axis=0) / len(truth)
    problem = Problem(features, 3 * ranks, np.ones(len(truth)), [], 0)
    tried = min(max(features.shape[1] // 3, 1), _TRIED_FEATURES)
    grower = Grower(problem, splitter="best", max_features=tried, min_samples_leaf=_LEAF_ROWS)

    # Each tree sees half of the units, and the next one sees the other half.
    labels = np.unique(units, return_inverse=True)[1]
    halves = [rng.permutation(labels.max() + 1)[labels] % 2 == 0 for _ in range(_TREES // 2)]
    is_seen: Bools = np.array([side for half in halves for side in (half, ~half)])
    forest = grower.forest(grower.grow_many(list(is_seen.astype(np.intp)), seed=0))

    leaves = forest.leaves(features).T
    members = _members(leaves, is_seen, len(forest.values), rng)
    unseen_leaves = leaves.T[~is_seen.T].reshape(len(truth), -1)
    forest = replace(forest, values=members.astype(np.float32))
    neighbours = Neighbours(forest, truth, scale.centre, scale.spread)
    return neighbours, members[unseen_leaves].reshape(len(truth), -1)


def _members(leaves: Ints, is_seen: Bools, n_leaves: int, rng: np.random.Generator) -> Ints:
    """Choose the same number of rows from each leaf, at random among those that its tree saw."""
    rows, leaf_of_row = np.nonzero(is_seen)[1], leaves[is_seen]
    order = np.lexsort((rng.random(len(rows)), leaf_of_row))
    sizes = np.bincount(leaf_of_row, minlength=n_leaves)
    starts = sizes.cumsum() - sizes
    places = starts[:, None] + np.arange(_LEAF_ROWS) % np.maximum(sizes, 1)[:, None]
    return rows[order].take(places, mode="clip")
