"""What a benchmark found for each method on each data set, and the tables that show it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from mtreg.base.errors import quoted, warn
from mtreg.base.text import json_number
from mtreg.evaluation.results import METRICS, Evaluation, defined_mean

NAME_COLUMN = "dataset"
FIGURES = ("scores", "scores_per_fold", "scores_std", "cpu_seconds")


class Failure(NamedTuple):
    dataset: str
    model: str
    message: str


@dataclass(frozen=True)
class CellScores:
    """One method on one data set, as plain values. A failure has no figures."""

    dataset: str
    model: str
    trial: str | None = None  # a digest of the rows and the folds, if they are known
    figures: dict[str, float | None] = field(default_factory=dict)
    targets: dict[str, dict[str, float | None]] = field(default_factory=dict)
    failure: str | None = None

    @classmethod
    def of(cls, dataset: str, trial: str, evaluation: Evaluation) -> Self:
        spread = _std(np.array([defined_mean(fold) for fold in evaluation.fold_rrmse]))
        figures = evaluation.rrmse, evaluation.rrmse_per_fold, spread, evaluation.cpu_seconds
        errors = evaluation.scores.to_dict()["targets"]
        targets = {
            target: {metric: errors[target][metric] for metric in METRICS}
            | {"rrmse_per_fold": json_number(defined_mean(folds))}
            | {"rrmse_std": json_number(_std(folds))}
            for target, folds in zip(evaluation.targets, evaluation.fold_rrmse.T, strict=True)
        }
        named = dict(zip(FIGURES, map(json_number, figures), strict=True))
        return cls(dataset, evaluation.model, trial, named, targets)


def failures_of(cells: Sequence[CellScores]) -> list[Failure]:
    return [Failure(cell.dataset, cell.model, cell.failure) for cell in cells if cell.failure]


def figure_table(cells: Sequence[CellScores], figure: str) -> pl.DataFrame:
    """A row per data set and a column per method, with null where there is no figure."""
    values = {(cell.dataset, cell.model): cell.figures.get(figure) for cell in cells}
    datasets = _distinct(cell.dataset for cell in cells)
    columns = [
        pl.Series(model, [values.get((name, model)) for name in datasets], pl.Float64)
        for model in _distinct(cell.model for cell in cells)
    ]
    return pl.DataFrame([pl.Series(NAME_COLUMN, datasets), *columns])


def target_table(cells: Sequence[CellScores]) -> pl.DataFrame:
    """A row per data set, method and target."""
    names = dict.fromkeys([NAME_COLUMN, "model", "target"], pl.String)
    schema: Any = names | dict.fromkeys([*METRICS, "rrmse_per_fold", "rrmse_std"], pl.Float64)
    rows = [
        {NAME_COLUMN: cell.dataset, "model": cell.model, "target": target, **errors}
        for cell in cells
        for target, errors in cell.targets.items()
    ]
    return pl.DataFrame(rows, schema=schema)


def merged(earlier: Sequence[CellScores], latest: Sequence[CellScores]) -> list[CellScores]:
    """The latest cells, and those of the earlier that they neither replace nor outdate."""
    replaced = {(cell.dataset, cell.model) for cell in latest}
    kept = [cell for cell in earlier if (cell.dataset, cell.model) not in replaced]
    for dataset, trial in {cell.dataset: cell.trial for cell in latest if cell.trial}.items():
        scored = [cell for cell in kept if cell.dataset == dataset and cell.failure is None]
        if outdated := [cell for cell in scored if cell.trial not in (None, trial)]:
            kept = [cell for cell in kept if cell not in outdated]
            warn(
                f"The rows or folds of {dataset!r} are not those on which "
                f"{quoted(cell.model for cell in outdated)} ran, so those scores leave the tables. "
                "Name the methods again to bring them back."
            )
        if unknown := [cell.model for cell in scored if cell.trial is None]:
            warn(
                f"The scores of {quoted(unknown)} on {dataset!r} are kept from an earlier release, "
                "which did not record their folds. Name the methods again to be sure that they "
                "are the same."
            )
    if not kept:
        return list(latest)
    cells = {(cell.dataset, cell.model): cell for cell in [*kept, *latest]}
    places = _distinct((cell.dataset, cell.model) for cell in [*earlier, *latest])
    return [cells[place] for place in places if place in cells]


def _std(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else np.nan


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(values))
