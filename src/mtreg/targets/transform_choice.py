"""Which targets `auto` fits on another scale: the likelihood proposes, and held-out error decides.

Box and Cox's likelihood, under a quick pilot model, picks a transform for each skewed or bounded
target. The real model is then fitted with and without it, and the error in the target's own units
decides. Only where the likelihood is overwhelming is that second fit saved.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mtreg.features.pilot import Pilot, pilot_rows
from mtreg.numerics.arrays import Bools, Floats, Ints, measured_mean
from mtreg.predictors.elementwise import Clip, Elementwise
from mtreg.predictors.primitives import Composition, Predictor
from mtreg.targets.transforms import Transform, mean_of_inverse

_FEWEST_ROWS = 15
_LEAST_SKEW, _SKEWED_INPUTS = 0.4, 0.6
_MOST_TIES = 0.5  # no transform spreads a pile of equal values
_MOST_NOISE = 0.35  # a pilot that leaves more of the variance unexplained shows too little
_ROWS_PER_INPUT = 4  # a pilot with fewer rows for each input also shows too little
_LEAST_GAIN, _SURE_GAIN = 0.4, 1.0  # in log-likelihood per row
_INPUT_GAIN = 0.1  # the gain that logarithms of inputs must add in all, and reach for each target
_HARMLESS_RATIO = 1.05  # the most by which a transform may multiply the pilot's held-out error
_CLEAR_RATIO = 0.98  # the ratio of the real model's held-out errors that a transform must beat
_BELOW_THE_LEAST = 4  # before its logarithm, an input is floored at its training minimum over this


class Proposal(NamedTuple):
    """A proposed transform for one target."""

    transform: Transform
    is_sure: bool  # if not, the real model has to show that it helps
    gain: float  # in log-likelihood per row


class Proposals(NamedTuple):
    """The transforms for a table, by the position of their target."""

    by_target: dict[int, Proposal]
    input_logs: Predictor | None = None  # the logarithms of inputs that they rely on

    @property
    def gain(self) -> float:
        return sum(proposal.gain for proposal in self.by_target.values())


def are_skewed_and_positive(Y: Floats, weights: Floats) -> Bools:
    """Mark the targets that were never negative, and whose tail lies away from zero."""
    rows = pilot_rows(weights)
    return _is_skewed(Y[rows], weights[rows], _LEAST_SKEW) & (np.fmin.reduce(Y) >= 0)


def _is_skewed(values: Floats, weights: Floats, least: float) -> Bools:
    values = values / (np.fmax.reduce(np.abs(values)).astype(np.float64) + 1e-300)
    deviations = values - measured_mean(values, weights)
    squares, cubes = measured_mean(deviations**2, weights), measured_mean(deviations**3, weights)
    return cubes > least * squares**1.5 + 1e-40


def propose_transforms(
    inputs: Floats, Y: Floats, weights: Floats, bounds: Floats, is_open: Bools, is_skewed: Bools
) -> Proposals:
    """Propose a transform for each target in `is_open` that one seems to help."""
    rows = pilot_rows(weights)
    sample = Y[rows]
    candidates = {}
    for target in np.flatnonzero(is_open).tolist():
        y, (low, high) = Y[:, target], bounds[:, target]
        names = ["sqrt", "log"] if is_skewed[target] else []
        if np.isfinite(high - low) and not ((y < low) | (y > high)).any():
            names.append("logit")
        if names and _is_spread(sample[:, target]):
            candidates[target] = [Transform.fit(n, y, bounds[:, target]) for n in ["none", *names]]
    if not candidates:
        return Proposals({})
    table, wanted = inputs[rows], sample[:, list(candidates)]
    plain = Pilot(table, wanted, weights[rows])

    def proposed(pilot: Pilot) -> dict[int, Proposal]:
        found = {
            at: _proposal(plain, pilot, sample[:, at], each) for at, each in candidates.items()
        }
        return {at: proposal for at, proposal in found.items() if proposal is not None}

    proposals = Proposals(proposed(plain))
    if len(rows) >= _ROWS_PER_INPUT * inputs.shape[1] and (logs := _input_logs(inputs, rows)):
        power_laws = proposed(Pilot(logs.predict(table), wanted, weights[rows]))
        with_logs = Proposals(power_laws, logs)
        if with_logs.gain > max(proposals.gain + _INPUT_GAIN, _INPUT_GAIN * Y.shape[1]):
            return with_logs
    # A logarithm that is in doubt, and whose inputs are skewed, seldom repays the second fit.
    pairs = proposals.by_target.items()
    return Proposals(
        {at: each for at, each in pairs if each.is_sure or not each.transform.is_capped}
    )


def _input_logs(inputs: Floats, rows: Ints) -> Predictor | None:
    """Take the logarithm of each positive and skewed input, which makes a power law a line."""
    least, sample = inputs.min(axis=0), inputs[rows]
    is_logged = (least > 0) & _is_skewed(sample, np.ones(len(rows)), _SKEWED_INPUTS)
    if not is_logged.any():
        return None
    floors = np.where(is_logged, least / _BELOW_THE_LEAST, -np.inf)
    functions = np.where(is_logged, "log", "identity").tolist()
    return Composition([Clip(floors, np.full(len(least), np.inf)), Elementwise(functions)])


def _is_spread(y: Floats) -> bool:
    counts = np.unique(y[~np.isnan(y)], return_counts=True)[1]
    return bool(counts.sum() >= _FEWEST_ROWS and counts.max() <= _MOST_TIES * counts.sum())


def _proposal(
    plain: Pilot, pilot: Pilot, y: Floats, transforms: list[Transform]
) -> Proposal | None:
    """Return the likeliest transform, if it is much likelier than none and harms no prediction.

    The first transform is none, which the `plain` pilot fits.
    """
    T = np.column_stack([transform.forward(y) for transform in transforms])
    held_out = np.hstack([plain.leave_one_out(T[:, :1]), pilot.leave_one_out(T[:, 1:])])
    rows = ~np.isnan(y)
    y, T, held_out, weights = y[rows], T[rows], held_out[rows], pilot.weights[rows]
    variances = np.average((T - held_out) ** 2, axis=0, weights=weights) + 1e-300
    log_slopes = np.array([weights @ each.log_slope(y) for each in transforms]) / weights.sum()
    likelihoods = log_slopes - np.log(variances) / 2
    best = int(likelihoods.argmax())
    gain, noise = likelihoods[best] - likelihoods[0], variances[best] / T[:, best].var()
    if gain < _LEAST_GAIN or noise > _MOST_NOISE:
        return None
    means = mean_of_inverse(transforms, T, held_out, weights).predict(held_out)
    if _error_ratios(y, means[:, best], means[:, 0], weights)[0] > _HARMLESS_RATIO:
        return None

    # Along a skewed input, new rows lie far beyond the training rows. A square or an exponential
    # overshoots there by hundreds of times, which no held-out row need show.
    is_capped = pilot.input_skew(y, rows) > _SKEWED_INPUTS
    transform = replace(transforms[best], is_capped=is_capped)
    if transform.name == "sqrt":  # a root is also likeliest for a line with growing noise
        return None if is_capped else Proposal(transform, False, gain)
    is_telling = len(y) >= _ROWS_PER_INPUT * pilot.n_inputs
    return Proposal(transform, bool(gain > _SURE_GAIN and is_telling and pilot is plain), gain)


def is_proven(Y: Floats, challenger: Floats, holder: Floats, weights: Floats) -> bool:
    """Tell whether one fit's held-out means clearly beat another's, over these targets."""
    columns = zip(Y.T, challenger.T, holder.T, strict=True)
    ratio, plain_ratio = np.mean([_error_ratios(*column, weights) for column in columns], axis=0)
    return bool(ratio < _CLEAR_RATIO and plain_ratio < 1)


def _error_ratios(y: Floats, challenger: Floats, holder: Floats, weights: Floats) -> Floats:
    """Return two ratios of the RMSEs of two predictions, in the units of y.

    The first weighs each error by its level, as Pearson's χ² does. In the second, which is plain,
    a skewed target's largest two or three rows decide, and mostly by their noise.
    """
    rows = ~np.isnan(y + challenger + holder)
    if len(np.unique(y[rows])) < 2:
        return np.ones(2)
    y, least = y[rows], y[rows].min()
    predictions = np.maximum([challenger[rows], holder[rows]], least)
    levels = predictions.mean(axis=0) - least + 0.1 * (y.mean() - least)
    errors = (predictions - y) ** 2 @ np.column_stack([weights[rows] / levels, weights[rows]])
    return np.sqrt(errors[0] / (errors[1] + 1e-300))
