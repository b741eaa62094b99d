"""What a comparison found for each method on each data set, and the tables that show it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from mtreg.base.errors import quoted
from mtreg.base.findings import Finding
from mtreg.base.text import json_number
from mtreg.evaluation.benchmark.distributions import METRIC_NAMES, DistributionScores
from mtreg.evaluation.benchmark.significance import p_values_behind
from mtreg.evaluation.results import METRICS, Evaluation, defined_mean

NAME_COLUMN = "dataset"
SCORE_FIGURES = ("scores", "scores_per_fold", "scores_std")  # for whichever metric is shown
FIGURES = (*SCORE_FIGURES, "cpu_seconds")


class Failure(NamedTuple):
    dataset: str
    model: str
    message: str


@dataclass(frozen=True)
class CellScores:
    """The scores of one method on one data set, as plain values. A failure has no figures."""

    dataset: str
    model: str
    trial: str | None = None  # a digest of the rows and the folds, if they are known
    figures: dict[str, float | None] = field(default_factory=dict)  # see `figure`
    targets: dict[str, dict[str, float | None]] = field(default_factory=dict)
    failure: str | None = None
    fold_scores: dict[str, list[float | None]] = field(default_factory=dict)  # by metric
    held_out_ratio: float = 0.0  # the test rows for each training row

    @classmethod
    def of(
        cls,
        dataset: str,
        trial: str | None,
        evaluation: Evaluation,
        distributions: Sequence[DistributionScores],
        held_out_ratio: float,
    ) -> Self:
        """Summarise the folds. `distributions` has an entry for each fold, or is empty."""
        pooled = {"rrmse": evaluation.rrmse}
        per_fold = {"rrmse": [defined_mean(fold) for fold in evaluation.fold_rrmse]}
        figures = {"cpu_seconds": evaluation.cpu_seconds}
        columns = {name: getattr(evaluation.scores, name) for name in METRICS}
        columns["rrmse_per_fold"] = [defined_mean(folds) for folds in evaluation.fold_rrmse.T]
        columns["rrmse_std"] = [_std(folds) for folds in evaluation.fold_rrmse.T]
        if distributions:
            whole = DistributionScores.pooled(distributions)
            pooled |= whole.overall()
            figures["coverage"] = pooled.pop("coverage")
            for metric in ("crps", "energy"):
                per_fold[metric] = [fold.overall()[metric] for fold in distributions]
            columns |= {"crps": whole.crps_per_target, "coverage": whole.coverage_per_target}

        for metric, score in pooled.items():
            folds = np.array(per_fold[metric])
            mean = evaluation.rrmse_per_fold if metric == "rrmse" else defined_mean(folds)
            for name, value in zip(SCORE_FIGURES, (score, mean, _std(folds)), strict=True):
                figures[_stored_name(name, metric)] = value
        targets = {
            target: {name: json_number(values[place]) for name, values in columns.items()}
            for place, target in enumerate(evaluation.targets)
        }
        return cls(
            dataset,
            evaluation.model,
            trial,
            {name: json_number(value) for name, value in figures.items()},
            targets,
            fold_scores={name: list(map(json_number, folds)) for name, folds in per_fold.items()},
            held_out_ratio=held_out_ratio,
        )

    def figure(self, name: str, metric: str) -> float | None:
        """Return one of the `FIGURES` for this metric, or the "coverage"."""
        return self.figures.get(_stored_name(name, metric))

    def shows(self, metric: str) -> bool:
        """Return whether the cell belongs in the tables of this metric."""
        return self.failure is not None or _stored_name("scores", metric) in self.figures


def _stored_name(figure: str, metric: str) -> str:
    return figure.replace("scores", metric) if metric != "rrmse" else figure


def p_values_in_row(cells: Sequence[CellScores], figure: str, metric: str) -> dict[str, float]:
    """Test each method against the one with the least figure. The cells are of one data set."""
    scores = {cell.model: cell.figure(figure, metric) for cell in cells}
    scored = {model: score for model, score in scores.items() if score is not None}
    tested = {cell.model: cell for cell in cells if metric in cell.fold_scores}
    best = min(scored, key=scored.__getitem__, default=None)
    if best is None or best not in tested:
        return {}
    folds = {model: np.array(cell.fold_scores[metric], float) for model, cell in tested.items()}
    return p_values_behind(best, folds, tested[best].held_out_ratio)


def failures_of(cells: Sequence[CellScores]) -> list[Failure]:
    return [Failure(cell.dataset, cell.model, cell.failure) for cell in cells if cell.failure]


def figure_table(cells: Sequence[CellScores], figure: str, metric: str) -> pl.DataFrame:
    """Return a row per data set and a column per method, with null where there is no figure."""
    values = {(cell.dataset, cell.model): cell.figure(figure, metric) for cell in cells}
    datasets = _distinct(cell.dataset for cell in cells)
    columns = [
        pl.Series(model, [values.get((name, model)) for name in datasets], pl.Float64)
        for model in _distinct(cell.model for cell in cells)
    ]
    return pl.DataFrame([pl.Series(NAME_COLUMN, datasets), *columns])


def target_table(cells: Sequence[CellScores], metric: str) -> pl.DataFrame:
    """Return a row per data set, method and target."""
    names = dict.fromkeys([NAME_COLUMN, "model", "target"], pl.String)
    figures = [*METRICS, "rrmse_per_fold", "rrmse_std"]
    if metric != "rrmse":
        figures += ["crps", "coverage"]
    schema: Any = names | dict.fromkeys(figures, pl.Float64)
    rows = [
        {NAME_COLUMN: cell.dataset, "model": cell.model, "target": target, **errors}
        for cell in cells
        for target, errors in cell.targets.items()
    ]
    return pl.DataFrame(rows, schema=schema)


def merged(
    earlier: Sequence[CellScores], latest: Sequence[CellScores], metric: str
) -> tuple[list[CellScores], list[Finding]]:
    """Return the latest cells, and the earlier ones that they neither replace nor outdate."""
    replaced = {(cell.dataset, cell.model) for cell in latest}
    kept = [cell for cell in earlier if (cell.dataset, cell.model) not in replaced]
    messages = []
    for dataset, trial in {cell.dataset: cell.trial for cell in latest if cell.trial}.items():
        scored = [cell for cell in kept if cell.dataset == dataset and cell.failure is None]
        if outdated := [cell for cell in scored if cell.trial not in (None, trial)]:
            kept = [cell for cell in kept if cell not in outdated]
            messages.append(
                f"The rows or folds of {dataset!r} are not those on which "
                f"{quoted(cell.model for cell in outdated)} ran, so those scores leave the tables. "
                "Name the methods again to bring them back."
            )
        if unknown := [cell.model for cell in scored if cell.trial is None]:
            messages.append(
                f"The scores of {quoted(unknown)} on {dataset!r} are kept from an earlier release, "
                "which did not record their folds. Name the methods again to be sure that they "
                "are the same."
            )
    if hidden := _distinct(cell.model for cell in kept if not cell.shows(metric)):
        messages.append(
            f"Earlier runs of {quoted(hidden)} have no {METRIC_NAMES[metric]}, so the tables leave "
            "them out until they show aRRMSE again. Name those methods to score them too."
        )
    findings = [Finding("earlier scores", message) for message in messages]
    if not kept:
        return list(latest), findings
    cells = {(cell.dataset, cell.model): cell for cell in [*kept, *latest]}
    places = _distinct((cell.dataset, cell.model) for cell in [*earlier, *latest])
    return [cells[place] for place in places if place in cells], findings


def _std(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else np.nan


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(values))
