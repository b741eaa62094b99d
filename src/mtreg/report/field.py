"""What a report draws of a field: its error at each place, and a few rows as curves."""

from typing import NamedTuple, Self

import numpy as np

from mtreg.evaluation.field_scores import percent, relative_l2, worst_places
from mtreg.evaluation.results import Evaluation
from mtreg.numerics.arrays import Floats, spaced_rows
from mtreg.report import summary
from mtreg.report.plots import SIDE, Axis, axis_for, grid_lines

_MOST_POINTS = 1000
_HALF_WIDTH = 1.645  # the half-width of the band in RMSEs, which holds 90% of normal errors


class Curves(NamedTuple):
    """One plot along the field. The lines and the band are SVG paths, and may be empty."""

    heading: str
    y: Axis
    grid: str
    line: str
    measured: str = ""
    band: str = ""


class FieldView(NamedTuple):
    headline: str
    plots: list[Curves]
    worst_places: list[summary.Skill]

    @classmethod
    def of(cls, evaluation: Evaluation) -> Self | None:
        """Return None unless the evaluation's targets are one field."""
        scores = evaluation.scores
        if scores.as_field is None:
            return None
        headline = f"The field is off by {percent(scores.as_field.relative_l2)} on average."
        places = spaced_rows(len(scores.targets), _MOST_POINTS)
        rmse = np.nan_to_num(scores.rmse[places])

        errors = relative_l2(evaluation.truth, evaluation.predictions)
        ranked = np.argsort(errors)[: np.count_nonzero(~np.isnan(errors))]
        runs = {"A typical row": ranked[len(ranked) // 2 :][:1], "The worst row": ranked[-1:]}
        plots = []
        for label, entries in runs.items():
            for entry in entries:
                heading = f"{label}: {_named(evaluation, entry)}, off by {percent(errors[entry])}"
                truth, predicted = evaluation.truth[entry], evaluation.predictions[entry]
                plots.append(_run(heading, truth[places], predicted[places], rmse))
        y = axis_for(np.append(rmse, 0))
        plots.append(Curves("The error (RMSE) along the field", y, _grid(y), _path(y, rmse)))
        worst = [summary.skill_of(scores, place) for place in worst_places(scores.rmse)]
        return cls(headline, plots, worst)


def _named(evaluation: Evaluation, entry: int) -> str:
    if evaluation.lines is None:
        return f"row {evaluation.rows[entry]:,}"
    return f"line {evaluation.lines[entry]:,}"


def _run(heading: str, truth: Floats, predicted: Floats, rmse: Floats) -> Curves:
    predicted = np.nan_to_num(predicted, nan=float(np.nanmean(predicted)))
    lower, upper = predicted - _HALF_WIDTH * rmse, predicted + _HALF_WIDTH * rmse
    y = axis_for(np.concatenate([lower, upper, truth[~np.isnan(truth)]]))
    band = "M" + "L".join([*_spots(y, lower), *reversed(_spots(y, upper))]) + "z"
    return Curves(heading, y, _grid(y), _path(y, predicted), _path(y, truth), band)


def _grid(y: Axis) -> str:
    return grid_lines(2, len(y.labels))


def _path(y: Axis, values: Floats) -> str:
    return "M" + "L".join(_spots(y, values))


def _spots(y: Axis, values: Floats) -> list[str]:
    """Return the coordinates of the values that are not missing, from left to right."""
    is_known = ~np.isnan(values)
    across = np.linspace(0, SIDE, len(values))[is_known]
    return [f"{x:.1f} {SIDE - up}" for x, up in zip(across, y.place(values[is_known]), strict=True)]
