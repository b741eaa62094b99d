"""Reaching a Dask cluster, with a clear error when that cannot work."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from mtreg.errors import InputError

_CONNECT_SECONDS = 4
_WORKER_SECONDS = 10
_SHARED_PACKAGES = ("mtreg", "scikit-learn")


def import_extra(module: str) -> ModuleType:
    """A module of the optional Dask packages, such as "dask.array"."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            "This needs Dask, which is not installed. Install mtreg with its extra: "
            "pip install 'mtreg[dask]'."
        ) from error


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A client for a scheduler's address, closed afterwards; or a client itself, left open."""
    distributed = import_extra("distributed")
    is_ours = not isinstance(scheduler, distributed.Client)
    client = _connect(distributed, scheduler) if is_ours else scheduler
    try:
        _check_workers(client)
        yield client
    finally:
        if is_ours:
            client.close()


def _connect(distributed: ModuleType, scheduler: Any) -> Any:
    address = getattr(scheduler, "scheduler_address", scheduler)
    if not isinstance(address, str) or not address.strip():  # Dask would start a cluster itself
        raise InputError(f"scheduler must be an address such as tcp://HOST:8786, not {address!r}.")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}. Start one with `dask scheduler`, and give "
            "the address that it prints, such as tcp://HOST:8786."
        ) from error


def _check_workers(client: Any) -> None:
    """Without workers, tasks would wait for ever. With other versions, scores would differ."""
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
