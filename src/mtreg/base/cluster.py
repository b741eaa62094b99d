"""Reaching a Dask cluster, with a clear error when that cannot work."""

import asyncio
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from mtreg.base.errors import InputError
from mtreg.base.extras import import_extra

_CONNECT_SECONDS = 5
_WORKER_SECONDS = 10
_SHARED_PACKAGES = ("mtreg", "scikit-learn")


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """Yield a client for a scheduler's address, and close it afterwards.

    If `scheduler` is already a client, it is yielded and left open.
    """
    distributed = import_extra("distributed")
    is_ours = not isinstance(scheduler, distributed.Client)
    client = _connect(distributed, scheduler) if is_ours else scheduler
    try:
        _check_workers(client)
        yield client
    finally:
        if is_ours:
            _close(client)


def _close(client: Any) -> None:
    """Close a client with its log turned off.

    If the scheduler is gone, Dask logs a traceback for the reconnection that closing cancels.
    """
    log = logging.getLogger("distributed.client")
    was_disabled, log.disabled = log.disabled, True
    try:
        client.close()
    finally:
        log.disabled = was_disabled


def _connect(distributed: ModuleType, scheduler: Any) -> Any:
    address = getattr(scheduler, "scheduler_address", scheduler)
    if not isinstance(address, str) or not address.strip():  # Dask would start a cluster itself
        raise InputError(f"scheduler must be an address such as tcp://HOST:8786, not {address!r}.")
    try:
        # In a notebook, the calling thread already has an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _shake_hands(distributed, address)).result()
    except Exception as error:  # another kind of server may say anything
        raise InputError(
            f"No Dask scheduler answers at {address!r}. Start one with `dask scheduler`, and give "
            "the address that it prints, such as tcp://HOST:8786."
        ) from error
    return distributed.Client(address, set_as_default=False)


async def _shake_hands(distributed: ModuleType, address: str) -> None:
    """Check that a Dask scheduler answers at the address, within a timeout.

    A client would wait for ever at a port that accepts and is silent, such as a dashboard's.
    """
    security = distributed.Security().get_connection_args("client")
    async with distributed.rpc(address, connection_args=security) as scheduler:
        identity = await asyncio.wait_for(scheduler.identity(), _CONNECT_SECONDS)
    if "workers" not in identity:
        raise ConnectionError(f"{address} is a {identity['type']}")


def _check_workers(client: Any) -> None:
    """Refuse a cluster that has no workers, or has other package versions than the client.

    Without workers, tasks would wait for ever. With other versions, scores would differ.
    """
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError as error:
        raise InputError(
            f"The scheduler has no workers. Start one: `dask worker {client.scheduler.address}`."
        ) from error
    versions = client.get_versions(packages=_SHARED_PACKAGES)
    machines = {"The scheduler": versions["scheduler"]}
    machines |= {f"Worker {address}": found for address, found in versions["workers"].items()}
    for package in _SHARED_PACKAGES:
        wanted = versions["client"]["packages"][package]
        for machine, found in machines.items():
            if (version := found["packages"][package]) != wanted:
                has = f"{package} {version}" if version else f"no {package}"
                raise InputError(f"{machine} has {has}. Install {package} {wanted} there, as here.")
