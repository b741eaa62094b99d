"""A field on the what-if page: one curve, and three summaries in place of targets."""

from dataclasses import replace
from typing import Any

import numpy as np

from mtreg.base.text import json_number
from mtreg.explain.attribution import Attribution
from mtreg.model.field import FieldModel
from mtreg.model.field_prediction import FieldPrediction
from mtreg.model.prediction import Prediction
from mtreg.model.spec import Quantity
from mtreg.numerics.arrays import Floats, spaced_rows

SUMMARIES = {"max(*)": "max", "mean(*)": "mean", "min(*)": "min"}  # named as a spec names them

_MOST_POINTS = 1000
_DRAWS, _MOST_PEAKS = 200, 50  # few, so that the curves keep up with a slider


def describe(model: FieldModel) -> dict[str, Any]:
    """Describe the field, with each summary in the form of a target."""
    names, fields = model.targets.names, model.training_targets()
    summaries = []
    for quantity in _quantities(len(names)):
        values = quantity.of(fields)
        figures = {"low": values.min(), "high": values.max(), "mean": values.mean(), "rmse": np.nan}
        figures = {key: json_number(value) for key, value in figures.items()}
        summaries.append({"name": quantity.name, "kind": "summary", **figures})
    return {
        "components": model.n_components,
        "first": names[0],
        "last": names[-1],
        "low": json_number(fields.min()),
        "high": json_number(fields.max()),
        "summaries": summaries,
    }


def summarised(prediction: FieldPrediction, coverage: float | None) -> dict[str, Floats]:
    """Return the summaries' predictions, and the ends of their intervals, as (rows, summaries)."""
    quantities = _quantities(prediction.mean.shape[1])
    if coverage is None:
        return {"mean": np.column_stack([each.of(prediction.mean) for each in quantities])}
    mean, lower, upper = prediction.summarise(quantities, coverage, _DRAWS, _MOST_PEAKS)
    return {"mean": mean, "lower": lower, "upper": upper}


def curve(setting: Prediction, coverage: float | None) -> dict[str, list[float | None]]:
    """Return one row's field and its band, thinned to what a screen can show."""
    lines = {"mean": setting.mean}
    if coverage is not None:
        lines["lower"], lines["upper"] = setting.limits(coverage)
    places = spaced_rows(setting.mean.shape[1], _MOST_POINTS)
    return {key: [*map(json_number, values[0, places])] for key, values in lines.items()}


def summarised_attribution(found: Attribution) -> Attribution:
    """Explain one row's mean, and its values at the places of its peak and its least value."""
    field = found.predictions[0]

    def summaries(values: Floats) -> Floats:
        parts = values[..., field.argmax()], values.mean(axis=-1), values[..., field.argmin()]
        return np.stack(parts, axis=-1)

    return replace(
        found,
        targets=list(SUMMARIES),
        values=summaries(found.values),
        base=summaries(found.base),
    )


def _quantities(n_targets: int) -> list[Quantity]:
    return [Quantity(name, np.arange(n_targets), kind) for name, kind in SUMMARIES.items()]
