"""Whether a model of a small table has learned anything, or has only been lucky.

Among the many models tried on 20 noisy rows, one fits the noise, and a search then finds exactly
the place where it is most wrong. So the model is averaged with the target's mean, which has no
skill, by the evidence of its held-out errors.
"""

import numpy as np
from scipy.special import expit

from mtreg.numerics.arrays import Floats, measured_mean

_MOST_ROWS = 100  # with more, a lucky fit is too slight to mislead
_TEMPER = 0.8  # leave-one-out errors are not independent evidence
_LEAST_CHANCE = 0.05  # so that the predictions keep their order
_CERTAIN = 0.999
# The fewest targets that share evidence, and its most log odds.
_FEWEST_TO_SHARE, _MOST_SHARED = 4, 5.0
_FAR = 4.0  # an extreme value is this many times as far from the median as 80% of the values


def chance_of_skill(Y: Floats, residuals: Floats, weights: Floats, n_tuned: float) -> Floats:
    """Return the chance, for each target, that the model is better than the target's mean.

    `residuals` are the held-out errors. They are charged for `n_tuned` settings that were chosen on
    them, as in the Bayesian information criterion. The chance is 1 where this test does not apply:
    with many rows, or with an extreme value, which is no luck although no other row foretells it.
    """
    savings = np.full(Y.shape[1], np.nan)  # twice the log-likelihood that the model gains
    is_judged = np.isfinite(Y + residuals)
    counts = is_judged.sum(axis=0)
    for target in np.flatnonzero((counts > 2) & (np.isfinite(Y).sum(axis=0) <= _MOST_ROWS)):
        rows, count = is_judged[:, target], counts[target]
        values, errors = Y[rows, target, None], residuals[rows, target, None]
        deviations = values - measured_mean(values, weights[rows])
        if not deviations.any() or not errors.any() or _has_extreme(values):
            continue
        # These are the errors that the mean makes on rows that are left out of it.
        baseline = deviations * count / (count - 1)
        ratio = measured_mean(baseline**2, weights[rows]) / measured_mean(errors**2, weights[rows])
        savings[target] = count * np.log(ratio[0])

    charges = n_tuned * np.log(np.maximum(counts, 1))
    log_odds = _TEMPER * (savings - charges) / 2 + _shared_log_odds(savings, charges)
    chances = np.maximum(expit(log_odds), _LEAST_CHANCE)
    return np.where(chances <= _CERTAIN, chances, 1)


def _shared_log_odds(savings: Floats, charges: Floats) -> float:
    """Return the log odds that the targets lend each other, as luck seldom favours most of them."""
    is_judged = ~np.isnan(savings)
    if (count := int(is_judged.sum())) < _FEWEST_TO_SHARE:
        return 0.0
    typical = np.median(savings[is_judged]) * np.sqrt(count) - np.median(charges[is_judged])
    return float(np.clip(_TEMPER * typical / 2, 0, _MOST_SHARED))


def _has_extreme(values: Floats) -> bool:
    distances = np.abs(values - np.median(values))
    return bool(distances.max() > _FAR * np.quantile(distances, 0.8))
