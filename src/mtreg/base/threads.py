"""One level of parallelism: our own threads, each with a single-threaded BLAS.

The pieces of work are cut, and their results summed, in a fixed order, so the number of threads
does not change a result.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from mtreg.base.params import check_n_jobs

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_thread_count: ContextVar[int | None] = ContextVar("thread_count", default=None)
_limits: list[Any] = []
_limits_lock = threading.Lock()


@contextmanager
def using_threads(n_jobs: int | None) -> Iterator[None]:
    """Set the threads of `parallel_map` in this block. None takes as many as BLAS was allowed.

    Inside another such block, the outer one decides.
    """
    check_n_jobs(n_jobs)
    if _thread_count.get() is not None:
        yield
        return
    with _single_threaded_blas() as allowed:
        token = _thread_count.set(allowed if n_jobs is None else _cores(n_jobs))
        try:
            yield
        finally:
            _thread_count.reset(token)


def parallel_map(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """Map over threads, in order and only a few items ahead, so that memory stays bounded."""
    count = _thread_count.get() or 1
    if count == 1 or (isinstance(items, list | tuple | range) and len(items) < 2):
        yield from map(function, items)
        return
    function = _with_sklearn_config(function)
    pool = ThreadPoolExecutor(count, initializer=_thread_count.set, initargs=(1,))
    pending: deque[Future[_Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _with_sklearn_config(function: Callable[[_Item], _Result]) -> Callable[[_Item], _Result]:
    """Hand the caller's scikit-learn settings, which it keeps per thread, to the workers.

    Its own `Parallel` would do so too, but it also swaps the process's warning filters in each.
    """
    sklearn = sys.modules.get("sklearn")
    if sklearn is None:
        return function
    config = sklearn.get_config()

    def configured(item: _Item) -> _Result:
        with sklearn.config_context(**config):
            return function(item)

    return configured


def _cores(n_jobs: int) -> int:
    from joblib import effective_n_jobs  # a plain prediction need not wait for this import

    return effective_n_jobs(n_jobs)


def _threads_asked_for() -> int:
    """Read the environment for a BLAS that cannot be asked, such as macOS's Accelerate."""
    values = (os.environ.get(name, "") for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"))
    counts = [int(value) for value in values if value.isdecimal() and int(value) > 0]
    return min(counts, default=_cores(-1))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _single_threaded_blas() -> Iterator[int]:
    """Limit BLAS to one thread in this block, and yield how many threads it had.

    The setting is process-wide, so the last block to end restores it.
    """
    with _limits_lock:
        allowed = [library.num_threads for library in _blas().lib_controllers]
        _limits.append(_blas().limit(limits=1))
    try:
        yield min(allowed) if allowed else _threads_asked_for()
    finally:
        with _limits_lock:
            _limits.pop().restore_original_limits()
