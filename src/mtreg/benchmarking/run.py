"""Data sets × methods × folds, each result stored as it finishes."""

import os
from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted, warn
from mtreg.benchmarking import dispatch
from mtreg.benchmarking.contestants import labelled_models, suited_to
from mtreg.benchmarking.dispatch import Task
from mtreg.benchmarking.fingerprints import code_fingerprint, fingerprint, sample_fingerprint
from mtreg.benchmarking.folder import BenchmarkFolder
from mtreg.benchmarking.score_table import from_memory
from mtreg.benchmarking.tables import BenchmarkTable, Source, named_sources, with_folds
from mtreg.benchmarking.typeset import as_latex, as_markdown
from mtreg.core.cluster import connected
from mtreg.core.fold_plans import Plan
from mtreg.core.params import check_int, check_n_jobs, draw_seed
from mtreg.core.progress import track
from mtreg.core.results import Evaluation, text_table
from mtreg.evaluation.held_out import summarise
from mtreg.io.writing import write_table
from mtreg.table_model.cross_fitting import FoldFit, Sample

PAPER_MODELS = ("fca", "sst", "erc", "mmr", "svrcc")

_NAME_COLUMN = "dataset"
_FIGURES = {"scores": "rrmse", "scores_per_fold": "rrmse_per_fold", "cpu_seconds": "cpu_seconds"}
_SCORE_TABLES = ("scores", "scores_per_fold")
_OUTPUTS = [f"{name}.csv" for name in (*_FIGURES, "failures")]
_OUTPUTS += [f"{name}.{kind}" for name in _SCORE_TABLES for kind in ("md", "tex")]


class Failure(NamedTuple):
    dataset: str
    model: str
    message: str


@dataclass(frozen=True, repr=False, eq=False)
class Benchmark:
    """Each frame has a row per data set and a column per method, with null where one failed."""

    scores: pl.DataFrame  # pooled aRRMSE
    scores_per_fold: pl.DataFrame  # aRRMSE as papers print it
    cpu_seconds: pl.DataFrame  # summed over the folds
    failures: list[Failure]
    n_run: int  # the folds that this call fitted
    n_reused: int  # those that it found in the folder
    folder: Path

    def to_dict(self) -> dict[str, Any]:
        """The object that `mtreg benchmark --json` prints. A table is {dataset: {method: x}}."""
        by_dataset = {"key": _NAME_COLUMN, "named": True, "unique": True}
        return {
            **{name: getattr(self, name).rows_by_key(**by_dataset) for name in _FIGURES},
            "failures": [failure._asdict() for failure in self.failures],
            "n_run": self.n_run,
            "n_reused": self.n_reused,
            "folder": str(self.folder),
        }

    def __repr__(self) -> str:
        heading = f"Pooled aRRMSE; {self.n_run:,} folds fitted, {self.n_reused:,} reused"
        table = text_table(*from_memory(self.scores), spec=".4f")
        return "\n".join([heading, table, *_failure_messages(self.failures)])


class _Cell(NamedTuple):
    dataset: str
    label: str
    plan: Plan | str  # or why the data set cannot be used
    tasks: list[Task]  # one per fold


def benchmark(
    models: Any,
    datasets: Any,
    folder: str | os.PathLike[str],
    *,
    cv: Any = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    scheduler: Any = None,
) -> Benchmark:
    """Score every method on every data set, and write the tables into `folder`.

    Each fold is stored as it finishes, and a second call fits only what is missing. A result is
    reused only for the same rows, parameters and code. A method that fails on a set leaves an
    empty cell, a warning and an entry in `failures`; the rest goes on.

    Parameters
    ----------
    models : list, {label: model} or None
        As in `compare`. None takes FCA-MTR and the four rivals of its paper.
    datasets : list, {name: table} or None
        Each is a name such as "dataset:enb", a file that declares its targets, a
        `BenchmarkTable`, or under a name a pair (X, Y). None takes the 18 standard sets.
    cv : None, int or splitter
        None is the standard folds on a standard set, and elsewhere those of `evaluate`.
    random_state : int
        Shuffles the folds of your own tables, and seeds every model that has no seed.
    n_jobs : int, optional
        The processes that fit folds, -1 for one per core. None fits them in this one.
    scheduler : address or Dask client, optional
        Fit the folds on that cluster. Only this machine needs the data and the folder.
    """
    check_n_jobs(n_jobs)
    check_int("random_state", random_state, low=0)
    if isinstance(cv, Integral):
        check_int("The number of folds", cv, low=2)
    cv = list(cv) if isinstance(cv, Iterator) else cv
    estimators = labelled_models(PAPER_MODELS if models is None else models, random_state)
    if _NAME_COLUMN in estimators:
        raise InputError(f"{_NAME_COLUMN!r} heads the tables' first column. Choose another label.")
    store = BenchmarkFolder(folder, _OUTPUTS)
    sources = named_sources(datasets)

    with nullcontext() if scheduler is None else connected(scheduler) as client:
        cells = _plan_cells(sources, estimators, cv, draw_seed(random_state))
        store.create()
        tasks = {task.key: task for cell in cells for task in cell.tasks}
        outcomes: dict[str, Any] = {
            key: store.read(key, (len(task.fold.test), len(task.sample.targets)))
            for key, task in tasks.items()
        }
        missing = [task for key, task in tasks.items() if outcomes[key] is None]
        with closing(dispatch.run(missing, n_jobs, client)) as finished:
            for task, outcome in track(finished, "Benchmark", len(missing)):
                outcomes[task.key] = outcome
                if not isinstance(outcome, str):
                    store.write(task.key, outcome)

    scored = [(cell.dataset, cell.label, _evaluate(cell, outcomes)) for cell in cells]
    result = Benchmark(
        **{table: _figures(scored, figure) for table, figure in _FIGURES.items()},
        failures=[Failure(name, label, why) for name, label, why in scored if isinstance(why, str)],
        n_run=len(missing),
        n_reused=len(tasks) - len(missing),
        folder=store.path,
    )
    _write_tables(result, store)
    # The standard sets are used as the literature uses them, repeated rows and all.
    about_data = dict.fromkeys(
        f"Data set {name!r}: {message}"
        for name, _, evaluation in scored
        if isinstance(evaluation, Evaluation) and isinstance(sources[name], BenchmarkTable)
        for message in evaluation.warnings
    )
    warn(*about_data, *_failure_messages(result.failures))
    return result


def _plan_cells(
    sources: dict[str, Source], models: dict[str, Any], cv: Any, seed: int
) -> list[_Cell]:
    """A data set that cannot be used is a row of failures. If none can, that is an error."""
    cells: list[_Cell] = []
    for name, source in track(sources.items(), "Data sets", len(sources)):
        try:
            table = with_folds(source, cv)
            sample = Sample.of(table.X, table.Y, table.sample_weight, table.groups, table.time)
            plan = sample.plan(table.cv, seed)
            cells += [
                _Cell(name, label, plan, tasks) for label, tasks in _tasks(models, sample, plan)
            ]
        except InputError as error:
            cells += [_Cell(name, label, str(error), []) for label in models]
    if not any(cell.tasks for cell in cells):
        raise InputError(f"Data set {cells[0].dataset!r}: {cells[0].plan}")
    return cells


def _tasks(models: dict[str, Any], sample: Sample, plan: Plan) -> Iterator[tuple[str, list[Task]]]:
    folds = [fold for fold in plan.folds if sample.measured_in(fold.train).any()]
    if not folds:
        raise InputError("No fold has a measured row to learn from. Give more rows.")
    data = sample_fingerprint(sample)
    for label, given in models.items():
        model = suited_to(sample, given)
        cell = fingerprint(code_fingerprint(), data, model)
        yield label, [Task(fingerprint(cell, fold), model, sample, fold) for fold in folds]


def _evaluate(cell: _Cell, outcomes: dict[str, Any]) -> Evaluation | str:
    """The cell's scores, or why it has none. A score on some of the folds would mislead."""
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
        warned = warned or result.warnings  # the other folds' differ in their counts
    try:
        return summarise(cell.label, task.sample, cell.plan, fits, cpu_seconds, warned).compact()
    except InputError as error:
        return str(error)


def _figures(scored: list[tuple[str, str, Evaluation | str]], figure: str) -> pl.DataFrame:
    columns: dict[str, list] = {_NAME_COLUMN: list(dict.fromkeys(name for name, _, _ in scored))}
    for _, label, cell in scored:
        columns.setdefault(label, []).append(getattr(cell, figure, np.nan))
    return pl.DataFrame(columns).fill_nan(None)


def _write_tables(result: Benchmark, store: BenchmarkFolder) -> None:
    for name in _FIGURES:
        write_table(getattr(result, name), store.path / f"{name}.csv")
    for name in _SCORE_TABLES:
        table = from_memory(getattr(result, name))
        store.write_text(f"{name}.md", as_markdown(table))
        store.write_text(f"{name}.tex", as_latex(table))
    if result.failures:
        write_table(pl.DataFrame(result.failures), store.path / "failures.csv")
    else:
        (store.path / "failures.csv").unlink(missing_ok=True)


def _failure_messages(failures: list[Failure]) -> list[str]:
    """One message for the methods that failed on a set for the same reason."""
    labels: dict[tuple[str, str], list[str]] = {}
    for dataset, model, message in failures:
        labels.setdefault((dataset, message), []).append(model)
    return [
        f"{quoted(models)} failed on {dataset!r}: {message}"
        for (dataset, message), models in labels.items()
    ]
