"""Lab values that a historian repeats in every row until the next sample.

Only the first row of each run was measured. The others would teach a model that the target does not
follow its inputs.
"""

import numpy as np

from mtreg.base.errors import quoted
from mtreg.base.findings import Finding
from mtreg.numerics.arrays import Bools, Floats

_FEWEST_RUNS = 8
_SHORTEST_RUN = 3  # the least median length of a run, in rows
_LEAST_DISTINCT = 7  # fewer values are grades or states, which do last for many rows
_REGULAR_SHARE = 0.6


def without_held_values(Y: Floats, times: np.ndarray) -> tuple[Floats, Bools]:
    """Return the targets with the repeats of held values made missing, and which were held."""
    order = np.argsort(times, kind="stable")
    is_held = are_held(Y[order])
    if not is_held.any():
        return Y, is_held
    is_repeat = np.empty(Y.shape, dtype=bool)
    is_repeat[order] = are_repeats(Y[order]) & is_held
    return np.where(is_repeat, np.nan, Y), is_held


def are_held(Y: Floats) -> Bools:
    """Return which targets of a log in time order are held from one sample to the next."""
    if len(Y) < _FEWEST_RUNS * _SHORTEST_RUN:
        return np.zeros(Y.shape[1], dtype=bool)
    return np.array([_is_held(values[~np.isnan(values)]) for values in Y.T], dtype=bool)


def are_repeats(Y: Floats) -> Bools:
    """Return which cells of a log in time order equal the last measured value above them."""
    is_repeat = np.zeros(Y.shape, dtype=bool)
    for target, values in enumerate(Y.T):
        rows = np.flatnonzero(~np.isnan(values))
        is_repeat[rows[1:], target] = np.diff(values[rows]) == 0
    return is_repeat


def held_findings(targets: list[str]) -> list[Finding]:
    if not targets:
        return []
    message = (
        f"Each value of {quoted(targets)} is repeated until the next, as a historian "
        "holds a lab result. Only the first row of each counts as measured."
    )
    remedy = "If that row is not when the sample was taken, give the results by their own times."
    return [Finding("held values", message, remedy, tuple(targets))]


def _is_held(values: Floats) -> bool:
    changes = np.diff(values)
    starts = np.flatnonzero(changes)
    if not _FEWEST_RUNS <= len(starts) <= len(values) / 2:
        return False
    lengths, levels = np.diff(starts), np.unique(values)
    usual = np.median(lengths)
    if usual < _SHORTEST_RUN or len(levels) < _LEAST_DISTINCT:
        return False
    # A slow signal that is rounded has runs too, but it moves by one digit at a time, and at
    # irregular intervals.
    moves_by_leaps = np.median(np.abs(changes[starts])) > 1.5 * np.median(np.diff(levels))
    is_regular = np.mean(np.abs(lengths - usual) <= usual / 10) >= _REGULAR_SHARE
    return bool(moves_by_leaps or is_regular)
