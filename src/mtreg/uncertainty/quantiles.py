"""Conformal quantiles of scaled errors, with missing targets and with rows in groups.

Each independent unit, a row or a group, has a weight of 1 that its rows share. The unit to be
predicted also has a weight of 1, with a score of infinity: that is the (n + 1) of conformal
prediction.
"""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from mtreg.base.errors import InputError
from mtreg.numerics.arrays import Bools, Floats, Ints

_ROUNDING = 1e-9  # 0.9 × 10 must ask for rank 9, whichever way it rounds
# A quantile is steady once this many complete rows lie outside the joint interval.
_AMPLE_MISSES = 5


class TooFewRows(InputError):
    """The error raised when the calibration rows are too few for the coverage that was asked."""


class ConformalScores(NamedTuple):
    """The conformal scores that set the width of one target's interval."""

    entries: Ints  # the calibration rows that take part
    scores: Floats
    weights: Floats
    rank: float  # the weight of scores that the interval must cover

    def quantile(self, values: Floats) -> Floats:
        """Return the conformal quantile of each row of `values`, which is (rows, entries)."""
        if (self.weights == 1).all():
            place = max(math.ceil(self.rank) - 1, 0)
            return np.partition(values, place, axis=1)[:, place]
        order = np.argsort(values, axis=1)
        ranks = (np.cumsum(self.weights[order], axis=1)[:, :-1] < self.rank).sum(axis=1)
        rows = np.arange(len(values))
        return values[rows, order[rows, ranks]]

    @property
    def radius(self) -> float:
        return float(self.quantile(self.scores[None])[0])


def conformal_scores(
    scores: Floats, units: Ints, coverage: float, *, joint: bool, unit_name: str
) -> list[ConformalScores]:
    """Return each target's conformal scores, from scaled errors that are NaN where missing.

    A joint interval ranks rows by their worst error. That is known for complete rows only, so where
    those are too few, each target gets its share of the misses instead (Bonferroni).
    """
    check_coverage(coverage)
    measured = ~np.isnan(scores)
    complete = ~np.isnan(scores.max(axis=1))
    n_targets = scores.shape[1]
    n_complete = len(np.unique(units[complete]))
    n_rarest = min(len(np.unique(units[column])) for column in measured.T)

    is_ample = n_complete >= min(_AMPLE_MISSES / (1 - coverage), n_rarest / n_targets)
    if joint and is_ample and n_complete >= units_needed(coverage):
        return [_scores_of(scores.max(axis=1), complete, units, coverage)] * n_targets
    level = 1 - (1 - coverage) / n_targets if joint else coverage
    if n_rarest >= units_needed(level):
        columns = zip(scores.T, measured.T, strict=True)
        return [_scores_of(column, rows, units, level) for column, rows in columns]

    found = n_complete if joint else n_rarest
    shortfall = f"{units_needed(coverage):,} calibration {unit_name}"
    if joint and not complete.all():
        shortfall += f" with every target measured, or {units_needed(level):,} for each target"
        found_text = f"{n_complete:,} and {n_rarest:,}"
    else:
        shortfall += "" if complete.all() else " for each target"
        found_text = f"{found:,}"
    highest = math.floor(100 * found / (found + 1)) / 100
    lower = f", or ask for a coverage of at most {highest:g}" if found else ""
    raise TooFewRows(
        f"A coverage of {coverage:g} needs {shortfall}, but there are {found_text}. "
        f"Give more {unit_name}{lower}."
    )


def units_needed(coverage: float) -> int:
    """Return the least n for which n / (n + 1) reaches the coverage."""
    return max(math.ceil((coverage - _ROUNDING) / (1 - coverage)), 1)


def check_coverage(coverage: Any) -> None:
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise InputError(f"coverage must lie between 0 and 1, as 0.9 does, not {coverage!r}.")


def _scores_of(scores: Floats, takes_part: Bools, units: Ints, level: float) -> ConformalScores:
    entries = np.flatnonzero(takes_part)
    _, unit_of_entry, sizes = np.unique(units[entries], return_inverse=True, return_counts=True)
    rank = min(level * (len(sizes) + 1), len(sizes)) - _ROUNDING
    return ConformalScores(entries, scores[entries], 1 / sizes[unit_of_entry], rank)
