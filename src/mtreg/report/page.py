"""One offline HTML file from an evaluation or a comparison."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from mtreg import __version__
from mtreg.base.atomic import replacing
from mtreg.base.errors import InputError
from mtreg.base.text import abridged, counted, number, printable, ratio
from mtreg.evaluation.benchmark.comparison import Comparison
from mtreg.evaluation.results import Evaluation, Importance
from mtreg.numerics.arrays import Ints
from mtreg.report import plots, summary
from mtreg.report.effect_plots import effect_rows
from mtreg.report.field import FieldView
from mtreg.report.level_plots import LevelCard, level_card
from mtreg.report.spectrum import AlongSpectrum

# Together these keep the file under 5 MB, whatever the rows and targets.
_MOST_TARGETS_DRAWN = 100
_MOST_POINTS = 160_000
_MOST_POINTS_PER_TARGET = 2_000

_MOST_TARGETS_UNFOLDED = 8
_WEAKEST_UNFOLDED = 4
_MOST_TARGETS_IN_GRID = 8  # beyond this, correlations are a picture without numbers
_PAIRS_SHOWN = 8
_INPUTS_SHOWN = 8
_WORST_ROWS_SHOWN = 12


class _Card(NamedTuple):
    """Everything that is drawn for one target."""

    column: int
    target: str
    agreement: plots.Scatter
    residuals: plots.Scatter
    over_time: plots.Scatter | None
    by_level: LevelCard | None
    is_sampled: bool


def write_report(
    result: Evaluation | Comparison,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    importance: Importance | None = None,
    model: Any = None,
    headline: str | None = None,
) -> None:
    """Write what `evaluate` or `compare` returned as one HTML file that needs no network.

    `title` heads the page: the name of the table, say. `importance` is what `mtreg.importance`
    returned for the same model. With `model`, the same model once fitted, the report also draws
    what the leading inputs do. `headline` replaces the sentence that sums the errors up. A failure
    leaves `path` untouched.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> evaluation = mtreg.evaluate(mtreg.make_model("br"), X, Y, cv=3)
    >>> mtreg.write_report(evaluation, "wine.html", title="Wines")
    """
    if not isinstance(result, Evaluation | Comparison):
        raise InputError(
            "write_report takes what evaluate or compare returned, and then a path, "
            f"not a {type(result).__name__}."
        )
    evaluation = result[result.best] if isinstance(result, Comparison) else result
    if importance is not None:
        if not isinstance(importance, Importance) or importance.targets != evaluation.targets:
            raise InputError("importance must come from mtreg.importance, for the same targets.")
        evaluation = replace(evaluation, importance=importance)
    template = "comparison.html" if isinstance(result, Comparison) else "evaluation.html"
    write_page(template, evaluation, path, model, title=title, headline=headline, result=result)


def write_page(
    template: str,
    evaluation: Evaluation,
    path: str | os.PathLike[str],
    model: Any = None,
    **more: Any,
) -> None:
    """Fill evaluation.html, or a template that extends it and needs `more`, and write it whole."""
    html = page_environment().get_template(template).render(**_parts(evaluation, model), **more)
    with replacing(path) as scratch:
        scratch.write_text(html, encoding="utf-8")


def _parts(evaluation: Evaluation, model: Any) -> dict[str, Any]:
    scores = evaluation.scores
    drivers = partial(summary.drivers, count=_INPUTS_SHOWN)
    misses = summary.worst_misses(evaluation, _WORST_ROWS_SHOWN)
    parts = {"evaluation": evaluation, "scores": scores, "drivers": drivers, "misses": misses}
    field = FieldView.of(evaluation)
    if field is None:
        return parts | {"field": None} | _parts_by_target(evaluation, model)
    nothing = dict.fromkeys(("unfolded", "folded", "pairs", "effects"), ())
    return parts | nothing | {"field": field, "overall_skill": field.headline}


def _parts_by_target(evaluation: Evaluation, model: Any) -> dict[str, Any]:
    scores, entries = evaluation.scores, evaluation.sampled()
    of_values, of_errors = summary.correlations(evaluation, entries)
    cards = list(_cards(evaluation, entries))
    n_unfolded = len(cards) if len(scores.targets) <= _MOST_TARGETS_UNFOLDED else _WEAKEST_UNFOLDED
    return {
        "overall_skill": summary.overall_skill(scores),
        "skills": summary.skills(scores),
        "unfolded": cards[:n_unfolded],
        "folded": cards[n_unfolded:],
        "correlations": {"of_values": of_values, "of_errors": of_errors},
        "has_grid": len(scores.targets) <= _MOST_TARGETS_IN_GRID,
        "pairs": summary.closest_pairs(of_errors, _PAIRS_SHOWN).tolist(),
        "effects": effect_rows(model, evaluation, [card.column for card in cards[:n_unfolded]]),
    }


def _cards(evaluation: Evaluation, entries: Ints) -> Iterator[_Card]:
    """Yield each target's card: in the table's order if they are few, else the weakest first."""
    scores = evaluation.scores
    columns = np.arange(len(scores.targets))
    if len(columns) > _MOST_TARGETS_UNFOLDED:
        columns = np.argsort(-scores.rrmse, kind="stable")[:_MOST_TARGETS_DRAWN]
    moments, has_dates = evaluation.moments, evaluation.has_dates
    n_plots = len(columns) * (2 if moments is None else 3)
    n_points = min(_MOST_POINTS_PER_TARGET, _MOST_POINTS // n_plots)
    for column in columns.tolist():
        drawn = _entries_to_draw(evaluation, column, entries, n_points)
        if not len(drawn):
            continue
        actual, predicted = evaluation.truth[drawn, column], evaluation.predictions[drawn, column]
        over_time = None
        if moments is not None:
            residuals = actual - predicted
            over_time = plots.residuals_against_time(moments[drawn], residuals, has_dates=has_dates)
        yield _Card(
            column,
            scores.targets[column],
            plots.predicted_against_actual(actual, predicted),
            plots.residuals_against_predicted(actual, predicted),
            over_time,
            level_card(evaluation, column),
            is_sampled=len(drawn) < scores.counts[column],
        )


def _entries_to_draw(evaluation: Evaluation, column: int, entries: Ints, count: int) -> Ints:
    """Choose a random sample, and add the largest errors, which a sample would hide."""
    errors = np.abs(evaluation.truth[:, column] - evaluation.predictions[:, column])
    if evaluation.weights is not None:
        errors[evaluation.weights == 0] = np.nan
    scored = np.flatnonzero(np.isfinite(errors))
    if len(scored) <= count:
        return scored
    largest = scored[np.argpartition(-errors[scored], _WORST_ROWS_SHOWN)[:_WORST_ROWS_SHOWN]]
    return np.union1d(entries[np.isfinite(errors[entries])][:count], largest)


def page_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("mtreg.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(version=__version__, side=plots.SIDE)
    for each in (printable, number, ratio, counted, abridged, plots.heat_colour, plots.heat_image):
        environment.filters[each.__name__] = each
    environment.filters.update(along_spectrum=AlongSpectrum.of, area=plots.area)
    return environment
