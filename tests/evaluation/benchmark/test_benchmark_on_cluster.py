import logging
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import loopback_cluster
from odd_regressors import FailsOnNarrowTables, WaitsAtGate, wait_until, waiting_at

import mtreg
from mtreg import DataWarning, InputError
from mtreg.base import cluster as connection


@pytest.fixture(scope="module")
def cluster():
    with loopback_cluster() as running:
        yield running


def test_same_scores_as_locally_also_when_a_worker_is_killed(cluster, tmp_path):
    models = {"fca": "fca", "slow": WaitsAtGate(str(tmp_path)), "br": "br"}
    with ThreadPoolExecutor(1) as pool:
        options = {"cv": 4, "scheduler": cluster.address}
        run = pool.submit(mtreg.benchmark, models, ["demo"], tmp_path / "there", **options)
        try:
            wait_until(lambda: cluster.workers[0].pid in waiting_at(tmp_path) or run.done())
            cluster.kill_worker()
        finally:
            (tmp_path / "open").touch()
        there = run.result()
    assert set(waiting_at(tmp_path)) == {worker.pid for worker in cluster.workers}
    here = mtreg.benchmark(models, ["demo"], tmp_path / "here", cv=4)
    for name in ("scores.csv", "scores_per_fold.csv"):
        assert (there.folder / name).read_bytes() == (here.folder / name).read_bytes()


def test_a_failing_cell_is_reported_and_a_given_client_stays_open(cluster, tmp_path):
    X, Y = mtreg.read_xy("dataset:demo")
    models, tables = [FailsOnNarrowTables(), "br"], {"t": (X[:, 1:3], Y)}
    with connection.connected(cluster.address) as client:
        with pytest.warns(DataWarning, match="too narrow"):
            result = mtreg.benchmark(models, tables, tmp_path, cv=2, scheduler=client)
        assert client.status == "running"
    assert result.scores.null_count().row(0) == (0, 1, 0)


def test_a_workers_address_is_not_a_schedulers(cluster):
    with connection.connected(cluster.address) as client:
        worker = next(iter(client.nthreads()))
    with pytest.raises(InputError, match="No Dask scheduler"), connection.connected(worker):
        pass


def test_another_version_on_the_cluster_is_refused(cluster, monkeypatch):
    with connection.connected(cluster.address) as client:
        versions = client.get_versions(packages=["mtreg", "scikit-learn"])
        assert versions["scheduler"]["packages"]["mtreg"] == mtreg.__version__
        next(iter(versions["workers"].values()))["packages"]["mtreg"] = None
        monkeypatch.setattr(client, "get_versions", lambda packages: versions)
        with pytest.raises(InputError, match="has no mtreg"), connection.connected(client):
            pass


def test_a_scheduler_without_workers_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_WORKER_SECONDS", 0.2)
    with (
        loopback_cluster(n_workers=0) as empty,
        pytest.raises(InputError, match=r"no workers.*dask worker tcp://127.0.0.1"),
    ):
        mtreg.benchmark("br", "demo", tmp_path, scheduler=empty.address)


def test_a_lost_scheduler_ends_the_run_with_one_message(cluster, tmp_path, caplog, monkeypatch):
    """The last to use the cluster."""
    monkeypatch.setattr(logging.getLogger("distributed.client"), "handlers", [caplog.handler])
    with ThreadPoolExecutor(1) as pool:
        arguments = [WaitsAtGate(str(tmp_path))], "demo", tmp_path / "out"
        run = pool.submit(mtreg.benchmark, *arguments, scheduler=cluster.address)
        wait_until(lambda: waiting_at(tmp_path) or run.done())
        cluster.scheduler.kill()
        with pytest.raises(InputError, match="run the benchmark again"):
            run.result()
    assert not [record for record in caplog.records if record.exc_info]


@pytest.mark.parametrize("port", ["closed", "silent"])
def test_an_unreachable_scheduler_is_an_error_within_seconds(tmp_path, port):
    pytest.importorskip("distributed")
    with socket.socket() as other:
        other.bind(("127.0.0.1", 0))
        if port == "silent":
            other.listen()
        address = f"tcp://127.0.0.1:{other.getsockname()[1]}"
        started = time.monotonic()
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            mtreg.benchmark("br", "demo", tmp_path / "out", scheduler=address)
    assert time.monotonic() - started < 30
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("address", ["", "tcp://127.0.0.1:port", "nonsense://127.0.0.1", 8786])
def test_what_is_no_address(tmp_path, address):
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="tcp://HOST:8786"):
        mtreg.benchmark("br", "demo", tmp_path, scheduler=address)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r'pip install "\.\[dask\]"'):
        mtreg.benchmark("br", "demo", tmp_path, scheduler="never reached")
