"""Running every fold of every method on every data set, and storing each result as it ends."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from mtreg.base.cluster import connected
from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding, warn_of
from mtreg.base.params import check_int, check_n_jobs, draw_seed
from mtreg.base.progress import track
from mtreg.data.dataset import Dataset
from mtreg.data.splits import Plan
from mtreg.evaluation.benchmark import dispatch
from mtreg.evaluation.benchmark.cells import (
    FIGURES,
    NAME_COLUMN,
    CellScores,
    Failure,
    failures_of,
    figure_table,
    target_table,
)
from mtreg.evaluation.benchmark.contestants import labelled_models, suited_to
from mtreg.evaluation.benchmark.dispatch import Task
from mtreg.evaluation.benchmark.distributions import (
    COVERAGE,
    METRIC_NAMES,
    check_metric,
    with_distribution,
)
from mtreg.evaluation.benchmark.fingerprints import (
    code_fingerprint,
    dataset_fingerprint,
    fingerprint,
)
from mtreg.evaluation.benchmark.folder import BenchmarkFolder, FoldResult
from mtreg.evaluation.benchmark.repeats import check_repeats, repeated_plan
from mtreg.evaluation.benchmark.score_table import from_memory
from mtreg.evaluation.benchmark.significance import held_out_ratio
from mtreg.evaluation.benchmark.tables import BenchmarkTable, Source, named_sources, with_folds
from mtreg.evaluation.held_out import summarise
from mtreg.evaluation.results import Evaluation, text_table
from mtreg.model.cross_fitting import FoldFit

PAPER_MODELS = ("fca", "sst", "erc", "mmr", "svrcc")


@dataclass(frozen=True, repr=False, eq=False)
class Benchmark:
    """What one call of `benchmark` found. The folder's tables also keep those of earlier calls.

    Each frame but `scores_per_target` has a row per data set and a column per method, with null
    where one failed.

    Examples
    --------
    >>> import tempfile, mtreg
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result = mtreg.benchmark(["br"], ["dataset:demo"], folder, cv=2)
    >>> result.scores_per_target.columns[:5]
    ['dataset', 'model', 'target', 'mae', 'mse']
    """

    scores: pl.DataFrame  # the metric, pooled over the folds
    scores_per_fold: pl.DataFrame  # its mean over the folds, as papers print it
    scores_std: pl.DataFrame  # its standard deviation over the folds
    cpu_seconds: pl.DataFrame  # summed over the folds
    scores_per_target: pl.DataFrame  # every error, in a row per data set, method and target
    failures: list[Failure]
    n_run: int  # the folds that this call fitted
    n_reused: int  # those that it found in the folder
    folder: Path
    metric: str = "rrmse"
    coverage: pl.DataFrame | None = None  # of central 90% intervals, beside "crps" and "energy"

    def to_dict(self) -> dict[str, Any]:
        """Return what `mtreg benchmark --json` prints. A table is {dataset: {method: x}}."""
        by_dataset: dict[str, Any] = {"key": NAME_COLUMN, "named": True, "unique": True}
        coverage = None if self.coverage is None else self.coverage.rows_by_key(**by_dataset)
        return {
            "metric": self.metric,
            "coverage": coverage,
            **{name: getattr(self, name).rows_by_key(**by_dataset) for name in FIGURES},
            "scores_per_target": self.scores_per_target.to_dicts(),
            "failures": [failure._asdict() for failure in self.failures],
            "n_run": self.n_run,
            "n_reused": self.n_reused,
            "folder": str(self.folder),
        }

    def __repr__(self) -> str:
        counts = f"{self.n_run:,} folds fitted, {self.n_reused:,} reused"
        lines = [f"Pooled {METRIC_NAMES[self.metric]}; {counts}", _as_text(self.scores, ".4f")]
        if self.coverage is not None:
            lines += [f"\nCoverage of {COVERAGE:.0%} intervals", _as_text(self.coverage, ".1%")]
        return "\n".join([*lines, *_failure_messages(self.failures)])


def _as_text(figures: pl.DataFrame, spec: str) -> str:
    table = from_memory(figures)
    return text_table(table.datasets, table.methods, table.values, spec=spec)


class _Settings(NamedTuple):
    cv: Any
    repeats: int
    seed: int
    scores_distribution: bool


class _CellPlan(NamedTuple):
    dataset: str
    label: str
    plan: Plan | str  # or why the data set cannot be used
    tasks: Sequence[Task] = ()  # one per fold
    trial: str = ""


def benchmark(
    models: Any,
    datasets: Any,
    folder: str | os.PathLike[str],
    *,
    cv: Any = None,
    repeats: int = 1,
    metric: str = "rrmse",
    random_state: int = 0,
    n_jobs: int | None = None,
    scheduler: Any = None,
) -> Benchmark:
    """Score every method on every data set, and write the tables into `folder`.

    Each fold is stored as it finishes, and a second call fits only what is missing. A result is
    reused only for the same rows, parameters and code. A method that fails on a set leaves an
    empty cell, a warning and an entry in `failures`; the rest goes on. The tables keep the
    methods and data sets of earlier calls.

    Parameters
    ----------
    models : list, {label: model} or None
        As in `compare`. None takes FCA-MTR and the four methods that its paper compares it with.
    datasets : list, {name: table} or None
        Each is a name such as "dataset:enb", a file that declares its targets, a
        `BenchmarkTable`, or under a name a pair (X, Y). None takes the 18 standard sets.
    cv : None, int or splitter
        None is the standard folds on a standard set, and elsewhere those of `evaluate`.
    repeats, metric
        As in `compare`. A standard set's first repeat has its standard folds.
    random_state : int
        Shuffles the folds of your own tables, and seeds every model that has no seed.
    n_jobs : int, optional
        The processes that fit folds, -1 for one per core. None fits them in this one.
    scheduler : address or Dask client, optional
        Fit the folds on that cluster. Only this machine needs the data and the folder.

    Examples
    --------
    >>> import tempfile, mtreg
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [mtreg.benchmark("br", "dataset:demo", folder, cv=2).n_run for _ in range(2)]
    [2, 0]
    """
    check_n_jobs(n_jobs)
    check_metric(metric)
    check_repeats(repeats)
    check_int("random_state", random_state, low=0)
    if isinstance(cv, Integral):
        check_int("The number of folds", cv, low=2)
    cv = list(cv) if isinstance(cv, Iterator) else cv
    estimators = labelled_models(PAPER_MODELS if models is None else models, random_state)
    if NAME_COLUMN in estimators:
        raise InputError(f"{NAME_COLUMN!r} heads the tables' first column. Choose another label.")
    store = BenchmarkFolder(folder)
    sources = named_sources(datasets)

    with nullcontext() if scheduler is None else connected(scheduler) as client:
        settings = _Settings(cv, repeats, draw_seed(random_state), metric != "rrmse")
        cells = _plan_cells(sources, estimators, settings)
        store.create()
        tasks = {task.key: task for cell in cells for task in cell.tasks}
        outcomes: dict[str, Any] = {key: _stored(task, store) for key, task in tasks.items()}
        missing = [task for key, task in tasks.items() if outcomes[key] is None]
        with closing(dispatch.run(missing, n_jobs, client)) as finished:
            for task, outcome in track(finished, "Benchmark", len(missing)):
                outcomes[task.key] = outcome
                if not isinstance(outcome, str):
                    store.write(task.key, outcome)

    scored, about_data = [], []
    for cell in cells:
        evaluation = _evaluate(cell, outcomes)
        if isinstance(evaluation, str):
            scored.append(CellScores(cell.dataset, cell.label, cell.trial, failure=evaluation))
            continue
        distributions = [outcomes[task.key].distribution for task in cell.tasks]
        ratio = held_out_ratio([task.fold for task in cell.tasks])
        scored.append(
            CellScores.of(
                cell.dataset, cell.trial, evaluation, list(filter(None, distributions)), ratio
            )
        )
        # The standard sets are used as the literature uses them, repeated rows and all.
        if isinstance(sources[cell.dataset], BenchmarkTable):
            about_data += [
                replace(finding, message=f"Data set {cell.dataset!r}: {finding.message}")
                for finding in evaluation.findings
            ]
    about_folder = store.add_to_tables(scored, metric)
    failed = [Finding("failed method", text) for text in _failure_messages(failures_of(scored))]
    warn_of([*about_folder, *dict.fromkeys(about_data), *failed])
    return Benchmark(
        **{name: figure_table(scored, name, metric) for name in FIGURES},
        scores_per_target=target_table(scored, metric),
        metric=metric,
        coverage=None if metric == "rrmse" else figure_table(scored, "coverage", metric),
        failures=failures_of(scored),
        n_run=len(missing),
        n_reused=len(tasks) - len(missing),
        folder=store.path,
    )


def _plan_cells(
    sources: dict[str, Source], models: dict[str, Any], settings: _Settings
) -> list[_CellPlan]:
    """Plan every cell. An unusable data set gives a row of failures, unless all are unusable."""
    cells: list[_CellPlan] = []
    for name, source in track(sources.items(), "Data sets", len(sources)):
        try:
            cells += _plan_row(name, with_folds(source, settings.cv), models, settings)
        except InputError as error:
            cells += [_CellPlan(name, label, str(error)) for label in models]
    if not any(cell.tasks for cell in cells):
        raise InputError(f"Data set {cells[0].dataset!r}: {cells[0].plan}")
    return cells


def _plan_row(
    name: str, table: BenchmarkTable, models: dict[str, Any], settings: _Settings
) -> list[_CellPlan]:
    dataset = Dataset.of(table.X, table.Y, table.sample_weight, table.groups, table.time)
    plan = repeated_plan(dataset, table.cv, settings.seed, settings.repeats)
    folds = [fold for fold in plan.folds if dataset.measured_in(fold.train).any()]
    if not folds:
        raise InputError("No fold has a measured row to learn from. Give more rows.")
    data = dataset_fingerprint(dataset)
    trial, cells = fingerprint(data, folds), []
    for label, given in models.items():
        model = suited_to(dataset, given)
        if settings.scores_distribution:
            model = with_distribution(model)
        key = fingerprint(code_fingerprint(), data, model, settings.scores_distribution)
        tasks = [
            Task(fingerprint(key, fold), model, dataset, fold, settings.scores_distribution)
            for fold in folds
        ]
        cells.append(_CellPlan(name, label, plan, tasks, trial))
    return cells


def _stored(task: Task, store: BenchmarkFolder) -> FoldResult | None:
    shape = (len(task.fold.test), len(task.dataset.targets))
    return store.read(task.key, shape)


def _evaluate(cell: _CellPlan, outcomes: dict[str, Any]) -> Evaluation | str:
    """Return the cell's scores, or why it has none. A score on some of the folds would mislead."""
    if isinstance(cell.plan, str):
        return cell.plan
    fits, cpu_seconds = [], 0.0
    warned: list[str] = []
    for task in cell.tasks:
        result = outcomes[task.key]
        if isinstance(result, str):
            return result
        fits.append(FoldFit(None, task.fold.test, result.predictions, result.train_mean))
        cpu_seconds += result.cpu_seconds
        warned = warned or result.warnings  # the other folds' warnings differ only in their counts
    try:
        findings = [Finding("warning", text) for text in warned]
        return summarise(cell.label, task.dataset, cell.plan, fits, cpu_seconds, findings)
    except InputError as error:
        return str(error)


def _failure_messages(failures: list[Failure]) -> list[str]:
    """Return one message for all the methods that failed on a set for the same reason."""
    labels: dict[tuple[str, str], list[str]] = {}
    for dataset, model, message in failures:
        labels.setdefault((dataset, message), []).append(model)
    return [
        f"{quoted(models)} failed on {dataset!r}: {message}"
        for (dataset, message), models in labels.items()
    ]
