"""What a report says, as plain values: no layout, and no refitting."""

from typing import NamedTuple

import numpy as np

from mtreg.core.results import Evaluation, Importance, Scores
from mtreg.numerics.arrays import Floats, Ints
from mtreg.report.text import counted, number

# Within this distance of 1, an RRMSE is called a tie with the mean.
_TIE = 0.05
_MOST_ROWS_SAMPLED = 20_000
_MOST_CELLS_SAMPLED = 2_000_000
_LEAST_ROWS_TO_CORRELATE = 5


class Verdict(NamedTuple):
    """How one target's held-out error compares with that of guessing its mean."""

    target: str
    outcome: str  # "better", "level", "worse" or "undefined"
    headline: str
    detail: str
    rrmse: float


class Pair(NamedTuple):
    first: str
    second: str
    of_values: float
    of_errors: float


class Correlations(NamedTuple):
    of_values: Floats  # (targets, targets); NaN where it cannot be told
    of_errors: Floats


class Drivers(NamedTuple):
    """The inputs whose shuffling hurts most, with the rise in RRMSE."""

    leading: list[tuple[str, float]]
    n_others: int


class Miss(NamedTuple):
    """The target on which a row is furthest off."""

    place: int  # its line in the file, or else its position from 0
    target: str
    actual: float
    predicted: float
    in_rmses: float

    @property
    def digits(self) -> int:
        """The significant digits that it takes to see the miss."""
        size = max(abs(self.actual), abs(self.predicted))
        return max(int(np.log10(size / abs(self.actual - self.predicted))) + 2, 4)


def verdicts(scores: Scores) -> list[Verdict]:
    return [_verdict(scores, column) for column in range(len(scores.targets))]


def overall_verdict(scores: Scores) -> str:
    """One sentence on all the targets together."""
    n_targets = len(scores.targets)
    n_better = sum(verdict.outcome == "better" for verdict in verdicts(scores))
    everything = {1: "the target", 2: "both targets"}.get(n_targets, f"all {n_targets:,} targets")
    if n_better == 0:
        return "The model is not clearly better than guessing the mean."
    where = everything if n_better == n_targets else f"{n_better:,} of {n_targets:,} targets"
    return f"The model beats guessing the mean on {where}."


def error_change(rrmse: float) -> str:
    """An RRMSE as the share of the mean's error that is saved or added."""
    if rrmse >= 2:
        return f"{number(rrmse, 2)} times the error"
    if 0 < rrmse < 0.01:
        return "over 99% less error"
    return f"{abs(1 - rrmse):.0%} {'less' if rrmse <= 1 else 'more'} error"


def sampled_entries(evaluation: Evaluation) -> Ints:
    """A bounded number of the scored entries, in random order."""
    is_scored = evaluation.folds >= 0
    if evaluation.weights is not None:
        is_scored &= evaluation.weights > 0
    size = min(_MOST_ROWS_SAMPLED, _MOST_CELLS_SAMPLED // len(evaluation.targets))
    return np.random.default_rng(0).permutation(np.flatnonzero(is_scored))[:size]


def correlations(evaluation: Evaluation, entries: Ints) -> Correlations:
    truth = np.where(np.isnan(evaluation.scores.rrmse), np.nan, evaluation.truth[entries])
    return Correlations(_correlation(truth), _correlation(truth - evaluation.predictions[entries]))


def closest_pairs(found: Correlations, targets: list[str], count: int) -> list[Pair]:
    """The pairs of targets whose errors are most strongly tied."""
    first, second = np.triu_indices(len(targets), k=1)
    order = np.argsort(-np.abs(found.of_errors[first, second]), kind="stable")[:count]
    return [
        Pair(targets[i], targets[j], found.of_values[i, j], found.of_errors[i, j])
        for i, j in zip(first[order], second[order], strict=True)
    ]


def drivers(importance: Importance, count: int, column: int | None = None) -> Drivers:
    """The leading inputs of the target in `column`, or of all the targets on average."""
    rows = importance.values if column is None else importance.values[[column]]
    rows = np.nan_to_num(rows[~np.isnan(rows).all(axis=1)])
    rises = rows.sum(axis=0) / max(len(rows), 1)
    order = np.argsort(-rises, kind="stable")[:count]
    leading = [(importance.columns[i], float(rises[i])) for i in order if rises[i] >= 0.0005]
    return Drivers(leading, len(importance.columns) - len(leading))


def worst_misses(evaluation: Evaluation, count: int) -> list[Miss]:
    scores = evaluation.scores
    unit = np.where(np.isnan(scores.rrmse) | (scores.rmse == 0), np.nan, scores.rmse)
    places = evaluation.rows if evaluation.lines is None else evaluation.lines
    misses = []
    for entry in evaluation.worst(count):
        actual, predicted = evaluation.truth[entry], evaluation.predictions[entry]
        sizes = np.abs(actual - predicted) / unit
        j = int(np.nanargmax(sizes))
        misses.append(
            Miss(int(places[entry]), scores.targets[j], actual[j], predicted[j], sizes[j])
        )
    return misses


def _verdict(scores: Scores, column: int) -> Verdict:
    target, rrmse = scores.targets[column], float(scores.rrmse[column])
    if np.isnan(rrmse):
        cause = "It never varies." if scores.counts[column] else "No held-out row measures it."
        return Verdict(target, "undefined", "undefined", cause, rrmse)
    detail = (
        f"Off by {number(scores.rmse[column], 3)}; "
        f"the mean is off by {number(scores.baseline_rmse[column], 3)}."
    )
    if scores.counts[column] < scores.n_rows:
        detail += f" Measured in {counted(scores.counts[column], 'row')}."
    if abs(rrmse - 1) < _TIE:
        return Verdict(target, "level", "no clear gain", detail, rrmse)
    return Verdict(target, "better" if rrmse < 1 else "worse", error_change(rrmse), detail, rrmse)


def _correlation(values: Floats) -> Floats:
    """Pearson's r of each two columns, on the rows that measure both."""
    measured = (~np.isnan(values)).astype(float)
    means = np.nansum(values, axis=0) / np.maximum(measured.sum(axis=0), 1)
    centred = np.nan_to_num(values - means)
    with np.errstate(all="ignore"):
        centred = np.nan_to_num(centred / np.abs(centred).max(axis=0, initial=0))
        shared = measured.T @ measured
        sums = centred.T @ measured  # [i, j]: column i, summed over the rows that measure j
        variances = (centred**2).T @ measured - sums**2 / shared
        r = (centred.T @ centred - sums * sums.T / shared) / np.sqrt(variances * variances.T)
    is_known = (shared >= _LEAST_ROWS_TO_CORRELATE) & (np.minimum(variances, variances.T) > 1e-12)
    return np.where(is_known, np.clip(r, -1, 1), np.nan)
