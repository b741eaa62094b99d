"""Fitting a flat list of folds: in this process, in several, or on a cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, wait
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from joblib.externals.loky import ProcessPoolExecutor
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from mtreg.base.errors import InputError, collecting_warnings
from mtreg.benchmarking.contestants import failure_message, named
from mtreg.benchmarking.folder import FoldResult
from mtreg.core.cluster import import_extra
from mtreg.core.folds import Fold
from mtreg.core.threads import using_threads
from mtreg.table_model.cross_fitting import Sample, fit_fold

_DIED = "The process that was fitting it died, perhaps for lack of memory."


@dataclass(frozen=True, eq=False)
class Task:
    key: str
    model: Any
    sample: Sample
    fold: Fold


Outcome = FoldResult | str  # or why there is none
Outcomes = Generator[tuple[Task, Outcome], None, None]


def run_fold(model: Any, sample: Sample, fold: Fold) -> Outcome:
    """Fit on one thread, wherever this runs, so that the place cannot change the result."""
    # A cluster's worker may run other folds beside this one. The process's clock would count
    # them too, and their warnings would be mixed up with these, so those go to its log.
    is_alone = threading.current_thread() is threading.main_thread()
    clock = time.process_time if is_alone else time.thread_time
    held_back = collecting_warnings() if is_alone else nullcontext(list[str]())
    try:
        parallel = [key for key, value in named(model, "n_jobs") if value is not None]
        model = clone(model).set_params(**dict.fromkeys(parallel, 1))
        with using_threads(1), threadpool_limits(1, user_api="openmp"), held_back as messages:
            started = clock()
            fit = fit_fold(model, sample, fold)
            cpu_seconds = clock() - started
    except Exception as error:
        return failure_message(error)
    return FoldResult(fit.predictions, fit.train_mean, cpu_seconds, messages)


def run_here(tasks: Sequence[Task]) -> Outcomes:
    for task in tasks:
        yield task, run_fold(task.model, task.sample, task.fold)


def run_in_processes(tasks: Sequence[Task], n_processes: int) -> Outcomes:
    """Outcomes as they finish. Each process is a pool of its own, so a crash costs one fold."""
    waiting = deque(tasks)
    pools = [_pool_of_one() for _ in range(min(n_processes, len(tasks)))]
    idle = list(range(len(pools)))
    running: dict[Any, tuple[Task, int]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                task, slot = waiting.popleft(), idle.pop()
                future = pools[slot].submit(run_fold, task.model, task.sample, task.fold)
                running[future] = task, slot
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task, slot = running.pop(future)
                idle.append(slot)
                error = future.exception()
                if isinstance(error, BrokenExecutor):
                    pools[slot].shutdown()
                    pools[slot] = _pool_of_one()
                    yield task, _DIED
                else:
                    yield task, future.result() if error is None else failure_message(error)
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def run_on_cluster(tasks: Sequence[Task], client: Any) -> Outcomes:
    """Outcomes as they finish. The scheduler hands a dead worker's folds to the others."""
    distributed = import_extra("distributed")
    run = uuid4().hex
    samples = {id(task.sample): task.sample for task in tasks}
    # A table is a task, which the scheduler can repeat; scattered data would die with its worker.
    with import_extra("dask").config.set(
        {"distributed.admin.large-graph-warning-threshold": "1TB"}
    ):
        tables = {
            key: client.submit(_Sealed(sample).open, key=f"table-{run}-{key}")
            for key, sample in samples.items()
        }
        running = {
            client.submit(
                _run_sealed,
                _Sealed((task.model, task.fold)),
                tables[id(task.sample)],
                key=f"fold-{run}-{task.key}",
            ): task
            for task in tasks
        }
    try:
        for future in distributed.as_completed(list(running), loop=client.loop):
            task = running.pop(future)
            try:
                outcome = future.result()
            except (CancelledError, OSError) as error:
                raise InputError(
                    "The connection to the scheduler was lost. The finished folds are stored: "
                    "run the benchmark again to go on."
                ) from error
            except distributed.KilledWorker:
                outcome = _DIED
            except Exception as error:
                outcome = failure_message(error)
            yield task, outcome
    finally:
        for future in [*running, *tables.values()]:
            future.release()


class _Sealed:
    """Hides a value from Dask, which would search tuples and dataclasses for tasks."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def open(self) -> Any:
        return self._value


def _run_sealed(work: _Sealed, sample: Sample) -> Outcome:
    model, fold = work.open()
    return run_fold(model, sample, fold)


def _pool_of_one() -> Any:
    return ProcessPoolExecutor(1, initializer=_follow_parent, initargs=(os.getpid(),))


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it, even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()
