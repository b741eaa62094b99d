"""Tests of whether one method is better than another, over folds or over data sets."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
from scipy import stats

from mtreg.data.folds import Fold
from mtreg.numerics.arrays import Floats

ALPHA = 0.05

_Key = TypeVar("_Key")


def holm(p_values: Mapping[_Key, float]) -> dict[_Key, float]:
    """Adjust p-values by Holm's method, so that the chance of any false alarm is at most alpha."""
    adjusted, floor = {}, 0.0
    for place, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        floor = max(floor, min(1.0, (len(p_values) - place) * p_values[key]))
        adjusted[key] = floor
    return {key: adjusted[key] for key in p_values}


def signed_rank_test(differences: Floats) -> tuple[float, bool]:
    """Return Wilcoxon's two-sided p-value, and whether the negative differences rank higher."""
    untied = differences[differences != 0]
    if not len(untied):
        return 1.0, True
    balance = np.sign(untied) @ stats.rankdata(np.abs(untied))
    return float(stats.wilcoxon(differences).pvalue), bool(balance <= 0)


def held_out_ratio(folds: Sequence[Fold]) -> float:
    """Return the number of test rows for each training row."""
    return sum(len(fold.test) for fold in folds) / sum(len(fold.train) for fold in folds)


def corrected_t_test(differences: Floats, ratio: float) -> float:
    """Return the two-sided p-value of differences per fold, by Nadeau and Bengio's t-test.

    Folds share most of their training rows, so their scores are not independent. The variance of
    the mean is taken as (1/folds + `ratio`) times that of the differences.
    """
    variance = (1 / len(differences) + ratio) * differences.var(ddof=1)
    if variance == 0:
        return float(differences.mean() == 0)
    statistic = abs(differences.mean()) / np.sqrt(variance)
    return float(2 * stats.t.sf(statistic, len(differences) - 1))


def p_values_behind(best: str, fold_scores: Mapping[str, Floats], ratio: float) -> dict[str, float]:
    """Test whether each other method's errors per fold are above those of `best`.

    The p-values are adjusted by Holm's method. A method that shares fewer than two scored folds
    with `best` cannot be tested, and has none.
    """
    p_values = {}
    for label, scores in fold_scores.items():
        differences = scores - fold_scores[best]
        differences = differences[~np.isnan(differences)]
        if label != best and len(differences) > 1:
            # The best is chosen by its pooled score, which the folds' mean may contradict.
            is_behind = differences.mean() > 0
            p_values[label] = corrected_t_test(differences, ratio) if is_behind else 1.0
    return holm(p_values)
