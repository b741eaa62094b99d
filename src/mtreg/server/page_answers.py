"""The answers of the what-if page's own routes, in the shapes that it draws."""

from typing import Any

import numpy as np
import polars as pl

from mtreg.base.text import json_number
from mtreg.explain.attribution import attribute_cells, in_bands
from mtreg.io.json_rows import json_rows
from mtreg.io.names import find_column
from mtreg.model.diagnostics import predict_checked
from mtreg.model.field import FieldModel
from mtreg.model.field_prediction import FieldPrediction
from mtreg.model.fitted import FittedModel
from mtreg.model.prediction import Prediction
from mtreg.numerics.arrays import Floats
from mtreg.server import fields
from mtreg.server.answers import search
from mtreg.server.bodies import PageSuggestBody, ProfileBody, SettingBody

_WHY_EFFORT = 0.25  # as a share of the effort of `mtreg explain`, so that the waterfalls keep up


def profile(fitted: FittedModel, body: ProfileBody) -> dict[str, Any]:
    """Predict one setting, and the curves through it.

    Each list has an entry for the setting itself, and then those of each sweep in turn.
    """
    known = _known_row(fitted, body)
    setting, diagnostics = predict_checked(fitted, fitted.rows([body.row]), known)
    cells = _swept_cells(fitted, body)
    swept = fitted.distribution(cells, None if known is None else known.repeat(len(cells), axis=0))
    coverage = body.coverage if fitted.has_errors or fitted.calibration is not None else None
    curves = _figures(swept, coverage)

    answer: dict[str, Any] = {
        "p_pass": _chance(setting, body.spec),
        "targets": [_target(fitted, name, setting, curves, body.spec) for name in body.targets],
        "unusual": None,
        "blamed": [],
        "warnings": diagnostics.findings(),
    }
    if isinstance(fitted, FieldModel):
        answer["field"] = fields.curve(setting, coverage)
    if fitted.training is not None:  # then the page has its own words for an unusual row
        answer["unusual"] = swept.unusual.tolist()
        answer["blamed"] = diagnostics.unusual_columns
        answer["warnings"] = [each for each in diagnostics.findings() if each.kind != "unusual"]
    return answer


def _shown_targets(fitted: FittedModel) -> list[str]:
    return list(fields.SUMMARIES) if isinstance(fitted, FieldModel) else fitted.targets.names


def _figures(prediction: Prediction, coverage: float | None) -> dict[str, Floats]:
    """Return the means, and the ends of the intervals, as (rows, targets that are shown)."""
    if isinstance(prediction, FieldPrediction):
        return fields.summarised(prediction, coverage)
    figures = {"mean": prediction.mean}
    if coverage is not None:
        figures["lower"], figures["upper"] = prediction.limits(coverage)
    return figures


def _target(
    fitted: FittedModel,
    name: str,
    setting: Prediction,
    curves: dict[str, Floats],
    spec: dict[str, Any] | None,
) -> dict[str, Any]:
    """Describe one target: its curves, its chance of meeting its spec, and that of each grade."""
    shown = _shown_targets(fitted)
    column = shown.index(find_column(name, shown))
    levels = fitted.targets.levels.get(column)
    chances = []
    if levels is not None and not levels.is_pass_fail and fitted.has_errors:
        chances = [_chance(setting, {name: label}) for label in levels.labels]
    own_spec = {name: spec[name]} if spec and name in spec else None
    lists = {key: [*map(json_number, values[:, column])] for key, values in curves.items()}
    return lists | {"p_pass": _chance(setting, own_spec), "chances": chances}


def _chance(setting: Prediction, spec: dict[str, Any] | None) -> float | None:
    return json_number(setting.probability(spec)[0]) if spec else None


def why(fitted: FittedModel, body: SettingBody) -> dict[str, Any]:
    """Explain one setting, and say where its measured targets then move the prediction."""
    cells = fitted.encoding.read([body.row])
    found = attribute_cells(fitted, cells, effort=_WHY_EFFORT)
    if isinstance(fitted, FieldModel):
        return in_bands(fields.summarised_attribution(found), fitted.spectrum).to_dict()
    answer = in_bands(found, fitted.spectrum).to_dict()
    if body.known:
        means = fitted.distribution(cells, _known_row(fitted, body)).mean
        answer["with_known"] = dict(zip(found.targets, map(json_number, means[0]), strict=True))
    return answer


def suggestions(fitted: FittedModel, body: PageSuggestBody) -> dict[str, Any]:
    found = search(fitted, body)
    schema = fitted.encoding.schema
    cells = fitted.encoding.read(found.rows if schema.is_named else found.rows[schema.names])
    goals = {*(body.maximize or []), *(body.minimize or []), *(body.match or {})}
    own_columns = {*fitted.encoding.columns, *_shown_targets(fitted)}
    sums = pl.DataFrame([column for column in found.rows if column.name in goals - own_columns])
    listed = listed_rows(fitted, cells, None, body.coverage, body.spec, others=sums)
    return listed | {"kept": found.kept, "warnings": found.findings}


def listed_rows(
    fitted: FittedModel,
    cells: Floats,
    known: Floats | None,
    coverage: float | None,
    spec: dict[str, Any] | None,
    others: pl.DataFrame,
) -> dict[str, Any]:
    """Describe rows that the page lists, each of which can be loaded as its setting.

    They are predicted by the same calls as in `profile`, so loading one shows the same figures.
    """
    prediction = fitted.distribution(cells, known)
    by_target = _figures(prediction, coverage)
    if known is not None and not isinstance(fitted, FieldModel):
        by_target["measured"] = known
    columns: dict[str, list[Any]] = {
        key: [[*map(json_number, row)] for row in values] for key, values in by_target.items()
    }
    columns["inputs"] = json_rows(fitted.encoding.table(cells))
    if others.width:
        columns["others"] = json_rows(others)
    if spec:
        columns["p_pass"] = prediction.probability(spec).tolist()
    if fitted.training is not None:
        columns["unusual"] = prediction.unusual.tolist()
    rows = [{key: values[row] for key, values in columns.items()} for row in range(len(cells))]
    return {"rows": rows, "others": others.columns}


def _known_row(fitted: FittedModel, body: SettingBody) -> Floats | None:
    if not body.known:
        return None
    names = fitted.targets.names
    known = np.full((1, len(names)), np.nan)
    for name, value in body.known.items():
        known[0, names.index(find_column(name, names))] = value
    return known


def _swept_cells(fitted: FittedModel, body: ProfileBody) -> Floats:
    """Stack the setting, and for each sweep copies of it in which that input takes each value."""
    columns = fitted.encoding.columns
    # All the values are read as one short table, since a wide one is slow to read row by row.
    length = 1 + max((len(sweep.values) for sweep in body.sweeps), default=0)
    table = {name: [value] * length for name, value in body.row.items()}
    for sweep in body.sweeps:
        table[sweep.input] = [body.row.get(sweep.input), *sweep.values, *[None] * length][:length]
    read = fitted.encoding.read(table)

    blocks = [read[:1]]
    for sweep in body.sweeps:
        index, count = columns.index(find_column(sweep.input, columns)), len(sweep.values)
        blocks.append(read[:1].repeat(count, axis=0))
        blocks[-1][:, index] = read[1 : 1 + count, index]
    return np.vstack(blocks)
