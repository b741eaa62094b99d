"""One offline HTML file from an evaluation or a comparison."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from mtreg import __version__
from mtreg.base.errors import InputError
from mtreg.benchmarking.comparison import Comparison
from mtreg.core.atomic import replacing
from mtreg.core.results import Evaluation, Importance
from mtreg.numerics.arrays import Ints
from mtreg.report import plots, summary, text

# Together these keep the file under 5 MB, whatever the rows and targets.
_MOST_TARGETS_DRAWN = 100
_MOST_POINTS = 80_000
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
    is_sampled: bool
    drivers: summary.Drivers | None


def write_report(
    result: Evaluation | Comparison,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    importance: Importance | None = None,
) -> None:
    """Write what `evaluate` or `compare` returned as one HTML file that needs no network.

    `title` heads the page: the name of the table, say. `importance` is what `mtreg.importance`
    returned for the same model. A failure leaves `path` untouched.
    """
    if isinstance(result, Evaluation):
        template, evaluation, parts = "evaluation.html", result, {}
    elif isinstance(result, Comparison):
        template, evaluation = "comparison.html", result[result.best]
        parts = _comparison_parts(result)
    else:
        raise InputError(
            "write_report takes what evaluate or compare returned, and then a path, "
            f"not a {type(result).__name__}."
        )
    if importance is not None:
        if not isinstance(importance, Importance) or importance.targets != evaluation.targets:
            raise InputError("importance must come from mtreg.importance, for the same targets.")
        evaluation = replace(evaluation, importance=importance)
    parts = _evaluation_parts(evaluation) | parts
    html = _environment().get_template(template).render(title=title, **parts)
    with replacing(path) as scratch:
        scratch.write_text(html, encoding="utf-8")


def _evaluation_parts(evaluation: Evaluation) -> dict[str, Any]:
    scores = evaluation.scores
    entries = summary.sampled_entries(evaluation)
    correlations = summary.correlations(evaluation, entries)
    cards = _cards(evaluation, entries)
    n_unfolded = len(cards) if len(scores.targets) <= _MOST_TARGETS_UNFOLDED else _WEAKEST_UNFOLDED
    return {
        "evaluation": evaluation,
        "scores": scores,
        "overall_verdict": summary.overall_verdict(scores),
        "verdicts": summary.verdicts(scores),
        "unfolded": cards[:n_unfolded],
        "folded": cards[n_unfolded:],
        "correlations": correlations,
        "has_grid": len(scores.targets) <= _MOST_TARGETS_IN_GRID,
        "pairs": summary.closest_pairs(correlations, scores.targets, _PAIRS_SHOWN),
        "drivers": _drivers(evaluation),
        "misses": summary.worst_misses(evaluation, _WORST_ROWS_SHOWN),
        "warnings": evaluation.warnings,
    }


def _comparison_parts(comparison: Comparison) -> dict[str, Any]:
    return {
        "comparison": comparison,
        "ranked": [(label, comparison[label]) for label in comparison.to_frame()["model"]],
        "warnings": comparison.warnings,
    }


def _cards(evaluation: Evaluation, entries: Ints) -> list[_Card]:
    """A card per target: in the table's order if they are few, and else the weakest first."""
    scores = evaluation.scores
    columns = np.arange(len(scores.targets))
    if len(columns) > _MOST_TARGETS_UNFOLDED:
        columns = np.argsort(-scores.rrmse, kind="stable")[:_MOST_TARGETS_DRAWN]
    n_points = min(_MOST_POINTS_PER_TARGET, _MOST_POINTS // len(columns))
    cards = []
    for column in columns.tolist():
        actual, predicted = evaluation.truth[:, column], evaluation.predictions[:, column]
        drawn = _entries_to_draw(evaluation, column, entries, n_points)
        if not len(drawn):
            continue
        cards.append(
            _Card(
                column,
                scores.targets[column],
                plots.predicted_against_actual(actual[drawn], predicted[drawn]),
                plots.residuals_against_predicted(actual[drawn], predicted[drawn]),
                is_sampled=len(drawn) < scores.counts[column],
                drivers=_drivers(evaluation, column),
            )
        )
    return cards


def _drivers(evaluation: Evaluation, column: int | None = None) -> summary.Drivers | None:
    if evaluation.importance is None:
        return None
    return summary.drivers(evaluation.importance, _INPUTS_SHOWN, column)


def _entries_to_draw(evaluation: Evaluation, column: int, entries: Ints, count: int) -> Ints:
    """A random sample, plus the largest errors, which a sample would hide."""
    errors = np.abs(evaluation.truth[:, column] - evaluation.predictions[:, column])
    if evaluation.weights is not None:
        errors[evaluation.weights == 0] = np.nan
    scored = np.flatnonzero(np.isfinite(errors))
    if len(scored) <= count:
        return scored
    largest = scored[np.argpartition(-errors[scored], _WORST_ROWS_SHOWN)[:_WORST_ROWS_SHOWN]]
    return np.union1d(entries[np.isfinite(errors[entries])][:count], largest)


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("mtreg.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(version=__version__, side=plots.SIDE)
    environment.filters.update(
        printable=text.printable,
        number=text.number,
        ratio=text.ratio,
        counted=text.counted,
        heat_colour=plots.heat_colour,
        heat_image=plots.heat_image,
    )
    return environment
