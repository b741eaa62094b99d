"""What a report says, as plain values: no layout, and no refitting."""

from functools import partial
from typing import NamedTuple

import numpy as np

from mtreg.base.text import counted, number, ratio
from mtreg.evaluation.results import Evaluation, Importance, Scores
from mtreg.numerics.arrays import Floats, Ints, correlation
from mtreg.report.spectrum import peaks_only

# Within this distance of 1, an RRMSE is called a tie with the mean.
_TIE = 0.05


class Skill(NamedTuple):
    """How one target's held-out error compares with that of guessing its mean."""

    target: str
    figures: dict[str, str]  # under their headings, as the terminal and the report show them
    outcome: str  # "better", "level", "worse" or "undefined"
    headline: str
    detail: str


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


def skills(scores: Scores) -> list[Skill]:
    return [skill_of(scores, column) for column in range(len(scores.targets))]


def overall_skill(scores: Scores) -> str:
    """Sum up all the targets in one sentence."""
    n_targets = len(scores.targets)
    n_better = sum(skill.outcome == "better" for skill in skills(scores))
    if n_better == 0:
        return "The model is not clearly better than guessing the mean."
    return f"The model beats guessing the mean on {some_of(n_better, n_targets)}."


def some_of(count: int, n_targets: int) -> str:
    """Word a count of targets, as "both targets" or "2 of 5 targets"."""
    if count < n_targets:
        return f"{count:,} of {n_targets:,} targets"
    return {1: "the target", 2: "both targets"}.get(n_targets, f"all {n_targets:,} targets")


def correlations(evaluation: Evaluation, entries: Ints) -> tuple[Floats, Floats]:
    """Return the correlations between the targets and between their errors; NaN if unknown."""
    truth = np.where(np.isnan(evaluation.scores.rrmse), np.nan, evaluation.truth[entries])
    errors = truth - evaluation.predictions[entries]
    return correlation(truth, truth), correlation(errors, errors)


def closest_pairs(correlations: Floats, count: int) -> Ints:
    """Return the row and column of each of the strongest correlations."""
    pairs = np.triu_indices(len(correlations), k=1)
    return np.transpose(pairs)[np.argsort(-np.abs(correlations[pairs]), kind="stable")[:count]]


def drivers(importance: Importance, count: int, column: int | None = None) -> dict[str, float]:
    """Return the leading inputs with their rises in RRMSE, for one target or on average."""
    rows = importance.values if column is None else importance.values[[column]]
    rows = np.nan_to_num(rows[~np.isnan(rows).all(axis=1)])
    rises = peaks_only(rows.sum(axis=0) / max(len(rows), 1), importance, column)
    order = np.argsort(-rises, kind="stable")[:count]
    return {importance.columns[i]: float(rises[i]) for i in order if rises[i] >= 0.0005}


def worst_misses(evaluation: Evaluation, count: int) -> list[Miss]:
    places = evaluation.rows if evaluation.lines is None else evaluation.lines
    truth, predictions, sizes = evaluation.truth, evaluation.predictions, evaluation.misses
    entries = evaluation.worst(count)
    return [
        Miss(int(places[i]), evaluation.targets[j], truth[i, j], predictions[i, j], sizes[i, j])
        for i, j in zip(entries, sizes[entries].argmax(axis=1), strict=True)
    ]


def skill_of(scores: Scores, column: int) -> Skill:
    rmse, rrmse, count = scores.rmse[column], scores.rrmse[column], scores.counts[column]
    figures = {
        "MAE": number(scores.mae[column]),
        "RMSE": number(rmse),
        "bias": number(scores.bias[column], 2),
        "R²": ratio(scores.r2[column]),
        "RPD": number(scores.rpd[column], 3),
        "RRMSE": ratio(rrmse),
    }
    if "accuracy" in scores.names:
        accuracy = scores.accuracy[column]
        figures["Brier"] = ratio(scores.brier[column])
        figures["accuracy"] = "-" if np.isnan(accuracy) else f"{accuracy:.1%}"
    skill = partial(Skill, scores.targets[column], figures)
    if np.isnan(rrmse):
        cause = "It never varies." if count else "No held-out row measures it."
        return skill("undefined", "undefined", cause)
    off_by = number(rmse, 3), number(scores.baseline_rmse[column], 3)
    detail = "Off by {}; the mean is off by {}.".format(*off_by)
    if not np.isnan(scores.brier[column]):
        brier = ratio(scores.brier[column]), ratio(scores.baseline_rmse[column] ** 2)
        detail = "Brier score {}; the pass rate alone scores {}.".format(*brier)
    if not np.isnan(scores.accuracy[column]):
        detail += f" Right in {scores.accuracy[column]:.0%} of the rows."
    if count < scores.n_rows:
        detail += f" Measured in {counted(count, 'row')}."
    if abs(rrmse - 1) < _TIE:
        return skill("level", "no clear gain", detail)
    if rrmse < 1:
        saved = "over 99%" if 0 < rrmse < 0.01 else f"{1 - rrmse:.0%}"
        return skill("better", f"{saved} less error", detail)
    added = f"{rrmse - 1:.0%} more" if rrmse < 2 else f"{number(rrmse, 2)} times the"
    return skill("worse", f"{added} error", detail)
