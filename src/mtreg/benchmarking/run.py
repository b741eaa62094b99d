"""Data sets × methods × folds, each result stored as it finishes."""

import os
from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import polars as pl

from mtreg.base.errors import InputError, quoted, warn
from mtreg.benchmarking import dispatch
from mtreg.benchmarking.contestants import labelled_models, suited_to
from mtreg.benchmarking.dispatch import Outcome, Task
from mtreg.benchmarking.fingerprints import code_fingerprint, fingerprint, sample_fingerprint
from mtreg.benchmarking.folder import BenchmarkFolder
from mtreg.benchmarking.score_table import ScoreTable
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
_SCORE_TABLES = ("scores", "scores_per_fold")
_OUTPUTS = (
    *(f"{name}.{kind}" for name in _SCORE_TABLES for kind in ("csv", "md", "tex")),
    "cpu_seconds.csv",
    "failures.csv",
)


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
        tables = {
            name: getattr(self, name).rows_by_key(_NAME_COLUMN, named=True, unique=True)
            for name in (*_SCORE_TABLES, "cpu_seconds")
        }
        return {
            **tables,
            "failures": [failure._asdict() for failure in self.failures],
            "n_run": self.n_run,
            "n_reused": self.n_reused,
            "folder": str(self.folder),
        }

    def __repr__(self) -> str:
        datasets, methods, values = _score_table(self.scores)
        lines = [
            f"Pooled aRRMSE; {self.n_run:,} folds fitted, {self.n_reused:,} reused",
            text_table(datasets, methods, values, spec=".4f"),
            *_failure_messages(self.failures),
        ]
        return "\n".join(lines)


class _Row(NamedTuple):
    """A data set, and for each method one task per fold."""

    sample: Sample
    plan: Plan
    tasks: dict[str, list[Task]]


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
        rows = _plan_rows(sources, estimators, cv, draw_seed(random_state))
        store.create()
        tasks = {task.key: task for task in _tasks_of(rows)}
        outcomes = _stored_outcomes(tasks, store)
        missing = [task for key, task in tasks.items() if key not in outcomes]
        with closing(_run(missing, n_jobs, client)) as finished:
            for task, outcome in track(finished, "Benchmark", len(missing)):
                outcomes[task.key] = outcome
                if not isinstance(outcome, str):
                    store.write(task.key, outcome)

    cells = {
        name: {label: _evaluate(row, label, outcomes) for label in estimators}
        for name, row in rows.items()
    }
    result = Benchmark(
        scores=_figures(cells, "rrmse"),
        scores_per_fold=_figures(cells, "rrmse_per_fold"),
        cpu_seconds=_figures(cells, "cpu_seconds"),
        failures=[
            Failure(name, label, cell)
            for name, row in cells.items()
            for label, cell in row.items()
            if isinstance(cell, str)
        ],
        n_run=len(missing),
        n_reused=len(tasks) - len(missing),
        folder=store.path,
    )
    _write_tables(result, store)
    # The standard sets are used as the literature uses them, repeated rows and all.
    own = {name: row for name, row in cells.items() if isinstance(sources[name], BenchmarkTable)}
    warn(*_data_warnings(own), *_failure_messages(result.failures))
    return result


def _plan_rows(
    sources: dict[str, Source], models: dict[str, Any], cv: Any, seed: int
) -> dict[str, _Row | str]:
    """Each data set's tasks, or why it cannot be used. If none can, that is an error."""
    rows: dict[str, _Row | str] = {}
    for name, source in track(sources.items(), "Data sets", len(sources)):
        try:
            rows[name] = _plan_row(source, models, cv, seed)
        except InputError as error:
            rows[name] = str(error)
    if all(isinstance(row, str) for row in rows.values()):
        name = next(iter(rows))
        raise InputError(f"Data set {name!r}: {rows[name]}")
    return rows


def _plan_row(source: Source, models: dict[str, Any], cv: Any, seed: int) -> _Row:
    table = with_folds(source, cv)
    sample = Sample.of(table.X, table.Y, table.sample_weight, table.groups, table.time)
    plan = sample.plan(table.cv, seed)
    folds = [fold for fold in plan.folds if sample.measured_in(fold.train).any()]
    if not folds:
        raise InputError("No fold has a measured row to learn from. Give more rows.")
    data = sample_fingerprint(sample)
    tasks = {}
    for label, given in models.items():
        model = suited_to(sample, given)
        cell = fingerprint(code_fingerprint(), data, model)
        tasks[label] = [Task(fingerprint(cell, fold), model, sample, fold) for fold in folds]
    return _Row(sample, plan, tasks)


def _tasks_of(rows: dict[str, _Row | str]) -> Iterator[Task]:
    for row in rows.values():
        if isinstance(row, _Row):
            for tasks in row.tasks.values():
                yield from tasks


def _stored_outcomes(tasks: dict[str, Task], store: BenchmarkFolder) -> dict[str, Outcome]:
    found = {
        key: store.read(key, (len(task.fold.test), len(task.sample.targets)))
        for key, task in tasks.items()
    }
    return {key: result for key, result in found.items() if result is not None}


def _run(tasks: list[Task], n_jobs: int | None, client: Any) -> dispatch.Outcomes:
    if client is not None:
        return dispatch.run_on_cluster(tasks, client)
    n_processes = 1 if n_jobs is None else joblib.effective_n_jobs(n_jobs)
    if n_processes == 1:
        return dispatch.run_here(tasks)
    return dispatch.run_in_processes(tasks, n_processes)


def _evaluate(row: _Row | str, label: str, outcomes: dict[str, Outcome]) -> Evaluation | str:
    """One cell of the table, or why it is empty. A score on some of the folds would mislead."""
    if isinstance(row, str):
        return row
    fits, cpu_seconds = [], 0.0
    messages: list[str] = []
    for task in row.tasks[label]:
        result = outcomes[task.key]
        if isinstance(result, str):
            return result
        fits.append(FoldFit(None, task.fold.test, result.predictions, result.train_mean))
        cpu_seconds += result.cpu_seconds
        messages = messages or result.warnings  # the other folds' differ in their counts
    try:
        return summarise(label, row.sample, row.plan, fits, cpu_seconds, messages).compact()
    except InputError as error:
        return str(error)


def _figures(cells: dict[str, dict[str, Evaluation | str]], figure: str) -> pl.DataFrame:
    rows = [
        {_NAME_COLUMN: name} | {label: getattr(cell, figure, np.nan) for label, cell in row.items()}
        for name, row in cells.items()
    ]
    return pl.DataFrame({key: [row[key] for row in rows] for key in rows[0]}).fill_nan(None)


def _score_table(frame: pl.DataFrame) -> ScoreTable:
    return ScoreTable(frame[_NAME_COLUMN].to_list(), frame.columns[1:], frame[:, 1:].to_numpy())


def _write_tables(result: Benchmark, store: BenchmarkFolder) -> None:
    for name in _SCORE_TABLES:
        frame = getattr(result, name)
        write_table(frame, store.path / f"{name}.csv")
        store.write_text(f"{name}.md", as_markdown(_score_table(frame)))
        store.write_text(f"{name}.tex", as_latex(_score_table(frame)))
    write_table(result.cpu_seconds, store.path / "cpu_seconds.csv")
    if result.failures:
        failures = pl.DataFrame(result.failures, schema=Failure._fields, orient="row")
        write_table(failures, store.path / "failures.csv")
    else:
        (store.path / "failures.csv").unlink(missing_ok=True)


def _data_warnings(cells: dict[str, dict[str, Evaluation | str]]) -> list[str]:
    messages = (
        f"Data set {name!r}: {message}"
        for name, row in cells.items()
        for cell in row.values()
        if isinstance(cell, Evaluation)
        for message in cell.warnings
    )
    return list(dict.fromkeys(messages))


def _failure_messages(failures: list[Failure]) -> list[str]:
    """One message for the methods that failed on a set for the same reason."""
    labels: dict[tuple[str, str], list[str]] = {}
    for dataset, model, message in failures:
        labels.setdefault((dataset, message), []).append(model)
    return [
        f"{quoted(models)} failed on {dataset!r}: {message}"
        for (dataset, message), models in labels.items()
    ]
