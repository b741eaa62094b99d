"""Fitting a flat list of folds: in this process, in several, or on a cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, wait
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

from joblib import effective_n_jobs
from joblib.externals.loky import ProcessPoolExecutor
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from mtreg.base.errors import InputError
from mtreg.base.extras import import_extra
from mtreg.base.threads import using_threads
from mtreg.data.dataset import Dataset
from mtreg.data.folds import Fold
from mtreg.evaluation.benchmark.contestants import failure_message, named
from mtreg.evaluation.benchmark.distributions import score_distribution
from mtreg.evaluation.benchmark.folder import FoldResult
from mtreg.model.cross_fitting import fit_fold

_LARGE_GRAPH = "distributed.admin.large-graph-warning-threshold"


@dataclass(frozen=True, eq=False)
class Task:
    """One fold of one method on one data set."""

    key: str
    model: Any
    dataset: Dataset
    fold: Fold
    scores_distribution: bool = False

    @property
    def work(self) -> partial:
        """The fit as a function of the dataset, which a cluster holds apart from the tasks."""
        return partial(run_fold, self.model, self.fold, self.scores_distribution)


Outcome = FoldResult | str  # or why there is none
Outcomes = Generator[tuple[Task, Outcome], None, None]


def run(tasks: Sequence[Task], n_jobs: int | None, client: Any) -> Outcomes:
    """Yield each task with its outcome, in the order in which they finish."""
    if client is not None:
        return run_on_cluster(tasks, client)
    if n_jobs is not None and effective_n_jobs(n_jobs) > 1:
        return run_in_processes(tasks, effective_n_jobs(n_jobs))
    return ((task, task.work(task.dataset)) for task in tasks)


def run_fold(model: Any, fold: Fold, scores_distribution: bool, dataset: Dataset) -> Outcome:
    """Fit on one thread, wherever this runs, so that the place cannot change the result."""
    # A cluster's worker may run other folds beside this one. The process's clock would count
    # them too.
    is_alone = threading.current_thread() is threading.main_thread()
    clock = time.process_time if is_alone else time.thread_time
    try:
        parallel = [key for key, value in named(model, "n_jobs") if value is not None]
        model = clone(model).set_params(**dict.fromkeys(parallel, 1))
        with using_threads(1), threadpool_limits(1, user_api="openmp"):
            started = clock()
            fit = fit_fold(model, dataset, fold, points_only=not scores_distribution)
            distribution = score_distribution(fit, dataset) if scores_distribution else None
            cpu_seconds = clock() - started
    except Exception as error:
        return failure_message(error)
    warnings = list(map(str, fit.findings))
    return FoldResult(fit.predictions, fit.train_mean, cpu_seconds, warnings, distribution)


def run_in_processes(tasks: Sequence[Task], n_processes: int) -> Outcomes:
    """Run the tasks in processes that are each a pool of their own, so a crash costs one fold."""
    waiting = deque(tasks)
    idle = [_pool_of_one() for _ in tasks[:n_processes]]
    running: dict[Any, tuple[Task, Any]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                task, pool = waiting.popleft(), idle.pop()
                running[pool.submit(task.work, task.dataset)] = task, pool
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task, pool = running.pop(future)
                has_crashed = isinstance(future.exception(), BrokenExecutor)
                idle.append(_pool_of_one() if has_crashed else pool)
                yield task, _outcome(future, BrokenExecutor)
    finally:
        for pool in [*idle, *(pool for _, pool in running.values())]:
            pool.shutdown(kill_workers=True)


def run_on_cluster(tasks: Sequence[Task], client: Any) -> Outcomes:
    """Run the tasks on a Dask cluster, which hands a dead worker's folds to the others."""
    distributed = import_extra("distributed")
    datasets = {id(task.dataset): task.dataset for task in tasks}

    def submit(work: partial, *tables: Any) -> Any:
        """Submit a `partial`, whose arguments Dask does not search for tasks as it would others."""
        return client.submit(work, *tables, pure=False)

    # Each table is sent as a task, which the scheduler can repeat. Scattered data would be lost
    # with its worker.
    with import_extra("dask").config.set({_LARGE_GRAPH: "1TB"}):
        tables = {key: submit(partial(copy, dataset)) for key, dataset in datasets.items()}
        running = {submit(task.work, tables[id(task.dataset)]): task for task in tasks}
    try:
        for future in distributed.as_completed(list(running), loop=client.loop):
            yield running.pop(future), _outcome(future, distributed.KilledWorker)
    finally:
        for future in [*running, *tables.values()]:
            future.release()


def _outcome(future: Any, death: type[Exception]) -> Outcome:
    """Return the future's outcome. `death` is how the executor reports a lost process."""
    try:
        return future.result()
    except (CancelledError, OSError) as error:
        raise InputError(
            "The connection to the scheduler was lost. The finished folds are stored: "
            "run the benchmark again to go on."
        ) from error
    except death:
        return "The process that was fitting it died, perhaps for lack of memory."
    except Exception as error:
        return failure_message(error)


def _pool_of_one() -> Any:
    return ProcessPoolExecutor(1, initializer=_follow_parent, initargs=(os.getpid(),))


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it, even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere an orphan keeps its parent's process id
        threading.Thread(target=watch, daemon=True).start()
