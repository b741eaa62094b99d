"""Target encoding for categories with too many levels for one input each.

A level becomes its effects on the targets. These are the random effects of a mixed model: what a
level adds to what the other inputs explain, shrunk toward 0 by its noise. They are found by
backfitting.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from mtreg.data.folds import Fold
from mtreg.features.encoders import CategoryEncoder
from mtreg.features.pilot import Pilot, pilot_rows
from mtreg.numerics.arrays import Floats, Ints, measured_mean

MOST_EFFECTS = 10
_ROUNDS = 8


def partial_residuals(
    Y: Floats, others: Floats, categories: Sequence[Ints], weights: Floats
) -> list[Floats]:
    """Return, for each category, the residuals of Y after `others` and the other categories."""
    if others.shape[1]:
        rows = pilot_rows(weights)
        pilot, sampled = Pilot(others[rows], Y[rows], weights[rows]), [c[rows] for c in categories]
        left = Y[rows]
        effects: list[Floats] = [np.zeros(left.shape) for _ in categories]
        # The levels go first, so that they keep any effect that an input which is constant within
        # each level could also explain.
        _backfit(left, sampled, effects, weights[rows])
        for _ in range(_ROUNDS):
            explained = np.nan_to_num(pilot.leave_one_out(left - sum(effects)))
            _backfit(left - explained, sampled, effects, weights[rows])
        Y = Y - pilot.predict(left - sum(effects), others)
    Y = Y - measured_mean(Y, weights)
    effects = [np.zeros(Y.shape) for _ in categories]
    if len(categories) > 1:
        for _ in range(_ROUNDS):
            _backfit(Y, categories, effects, weights)
    return [Y - (sum(effects) - own) for own in effects]


def _backfit(Y: Floats, categories: Sequence[Ints], effects: list[Floats], weights: Floats) -> None:
    """Refit each category's `effects`, in place, to the residuals of the others."""
    for place, codes in enumerate(categories):
        left = Y - (sum(effects) - effects[place])
        effects[place] = _shrunk_means(left, codes, codes.max() + 1, weights)[codes]


def fit_effects(
    levels: list[str], codes: Ints, Y: Floats, names: list[str], weights: Floats, folds: list[Fold]
) -> tuple[CategoryEncoder, Floats]:
    """Return the encoder, and training inputs that were each computed without the row's fold."""
    effects = _shrunk_means(Y, codes, len(levels), weights)
    directions, meanings = np.eye(len(names)), [f"effect on {name}" for name in names]
    if len(names) > MOST_EFFECTS:
        directions = np.linalg.svd(effects, full_matrices=False)[2][:MOST_EFFECTS].T
        meanings = [f"effect {number + 1} on the targets" for number in range(MOST_EFFECTS)]
    held_out = np.zeros((len(codes), len(meanings)))
    for train, test in folds:
        seen = _shrunk_means(Y[train], codes[train], len(levels), weights[train])
        held_out[test] = (seen @ directions)[codes[test]]
    inputs = np.vstack([effects @ directions, np.zeros(len(meanings))])
    return CategoryEncoder(levels, inputs, meanings), held_out


def _shrunk_means(Y: Floats, codes: Ints, n_levels: int, weights: Floats) -> Floats:
    """Return empirical Bayes means of a centred Y as (levels, targets), shrunk toward 0."""
    is_measured, Y = ~np.isnan(Y), np.nan_to_num(Y)
    members = sparse.csc_array((weights, codes, np.arange(len(Y) + 1)), shape=(n_levels, len(Y)))
    totals, sums = members @ is_measured, members @ Y
    n_rows, total = is_measured.sum(axis=0), totals.sum(axis=0) + 1e-300
    spare = n_rows - np.count_nonzero(totals, axis=0)
    variance = weights @ Y**2 / total
    explained = (sums**2 / (totals + 1e-300)).sum(axis=0) / total
    within = np.where(
        spare > 0, (variance - explained) * n_rows / np.maximum(spare, 1), variance / 2
    )
    between = np.maximum(variance - within, 0.01 * variance) + 1e-300
    return sums / (totals + np.maximum(within / between, 1e-9))
