"""Correcting predictions that overshoot the values that a target takes.

A smooth model of a target that piles up at one end predicts beyond that end, in rows whose values
lie inside it. No distribution of possible values has such a mean, and a prediction that is clipped
to the end claims certainty. So those predictions are pulled toward the mean that such rows really
had.
"""

import numpy as np

from mtreg.numerics.arrays import Bools, Floats
from mtreg.predictors.elementwise import Clip
from mtreg.predictors.primitives import Blend, Composition, Predictor, Rescale
from mtreg.targets.targets import Targets

_FEWEST_OVERSHOOTS = 3
_PULL = 0.8  # less than 1, so that the predictions keep their order


def edge_correction(
    targets: Targets, Y: Floats, predictions: Floats, weights: Floats, is_eligible: Bools
) -> Predictor | None:
    """Return the map that corrects the predictions, or None if none overshoots.

    `is_eligible` is (2, targets), for the lower and the upper ends. Beyond the farthest of these
    predictions the correction stays constant, so a model can still extrapolate.
    """
    n_targets = Y.shape[1]
    bounded = targets.clip(predictions)
    parts: list[Predictor] = [Clip(*targets.limits)]
    for sign, is_eligible_end, bounds in zip((1, -1), is_eligible, targets.limits, strict=True):
        # Multiplying by the sign turns an upper end into a lower one.
        least = np.fmin.reduce(sign * Y, axis=0)
        is_corrected = (sign * predictions < least).sum(axis=0) >= _FEWEST_OVERSHOOTS
        is_corrected[list(targets.discrete)] = True
        start, level = np.zeros((2, n_targets))
        for target in np.flatnonzero(is_corrected & is_eligible_end):
            rows = ~np.isnan(Y[:, target] + predictions[:, target])
            if rows.any():
                guesses, values = sign * bounded[rows, target], sign * Y[rows, target]
                # As in Laplace's rule, a run of passes never makes a pass certain.
                doubt = sign * bounds[target] + 0.5 if target in targets.discrete else None
                level[target] = _lowest_level(guesses, values, weights[rows], doubt)
                start[target] = sign * bounds[target] if doubt is not None else guesses.min()
        start = np.minimum(start, level)
        if (start < level).any():
            zone = Clip(*np.sort([sign * start, sign * level], axis=0))
            pull = Rescale(sign * level, np.full(n_targets, -_PULL), np.zeros(n_targets))
            parts.append(Composition([zone, pull]))
    return Blend(parts, np.ones((len(parts), n_targets))) if len(parts) > 1 else None


def _lowest_level(guesses: Floats, values: Floats, weights: Floats, prior: float | None) -> float:
    """Find the level that equals the mean value of the rows predicted below it.

    `prior` is the value of one more, imaginary row.
    """
    order = np.argsort(guesses, kind="stable")
    weights = weights[order] / weights.mean()
    sums, totals = (weights * values[order]).cumsum(), weights.cumsum()
    means = sums / totals if prior is None else (sums + prior) / (totals + 1)
    following = np.append(guesses[order][1:], np.inf)
    return float(means[np.argmax((means <= following) & (following > values.min()))])
