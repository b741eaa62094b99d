"""Whether a model of a small table has learned anything, or has only been lucky.

Among the many models tried on 20 noisy rows, one fits the noise, and a search then finds exactly
the place where it is most wrong. So the model is averaged with the one of no skill, the target's
mean, by the evidence of its held-out errors.
"""

import numpy as np
from scipy.special import expit

from mtreg.numerics.arrays import Floats, measured_mean

_MOST_ROWS = 100  # with more, a lucky fit is too slight to mislead
_TEMPER = 0.8  # errors that are held out one by one are not independent evidence
_LEAST_CHANCE = 0.05  # so that the predictions keep their order
_CERTAIN = 0.999
_FAR = 4.0  # times the distance from the median that four values in five keep within


def chance_of_skill(Y: Floats, residuals: Floats, weights: Floats, n_tuned: float) -> Floats:
    """Return the chance, for each target, that the model is better than the target's mean.

    `residuals` are the held-out errors. They are charged for `n_tuned` settings that were chosen on
    them, as in the Bayesian information criterion. The chance is 1 where this test does not apply:
    with many rows, or with an extreme value, which is no luck although no other row foretells it.
    """
    chances = np.ones(Y.shape[1])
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
        evidence = (count * np.log(ratio[0]) - n_tuned * np.log(count)) / 2
        chances[target] = max(expit(_TEMPER * evidence), _LEAST_CHANCE)
    return np.where(chances > _CERTAIN, 1, chances)


def _has_extreme(values: Floats) -> bool:
    distances = np.abs(values - np.median(values))
    return bool(distances.max() > _FAR * np.quantile(distances, 0.8))
