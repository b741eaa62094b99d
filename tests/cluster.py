"""A real Dask cluster on loopback, started as the docs tell users to start one."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

_PATIENCE_SECONDS = 180


@dataclass
class Cluster:
    address: str
    scheduler: subprocess.Popen
    workers: list[subprocess.Popen]

    def kill_worker(self):
        """SIGKILL the first worker that is alive. Nothing restarts it."""
        worker = next(worker for worker in self.workers if worker.poll() is None)
        worker.kill()
        worker.wait()


@contextmanager
def loopback_cluster(n_workers=2):
    """A scheduler and single-threaded workers, each a process of its own."""
    distributed = pytest.importorskip("distributed", reason="install the extra mtreg[dask]")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as processes:
        card = Path(folder, "scheduler.json")
        options = ["--port", "0", "--scheduler-file", card]
        scheduler = processes.enter_context(_dask("scheduler", options, folder))
        address = _await_address(card, scheduler)
        options = [address, "--nthreads", "1", "--no-nanny", "--local-directory", folder]
        workers = [
            processes.enter_context(_dask("worker", options, folder)) for _ in range(n_workers)
        ]
        with distributed.Client(address, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(n_workers, timeout=_PATIENCE_SECONDS)
        yield Cluster(address, scheduler, workers)


@contextmanager
def _dask(command, options, folder):
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    # Estimators that the tests define in helper modules must be importable there too.
    paths = [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
    process = subprocess.Popen(
        [sys.executable, "-m", "dask", command, *map(str, options), *loopback],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def _await_address(card, scheduler):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while scheduler.poll() is None and time.monotonic() < deadline:
        try:
            return json.loads(card.read_text())["address"]
        except (OSError, ValueError):
            time.sleep(0.1)
    pytest.fail("the Dask scheduler did not start")
