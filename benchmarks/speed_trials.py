"""The measurements of speed.py. Each gives a dictionary of figures, and runs in a fresh process."""

import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from peer_recipes import RECIPES, peer
from problems import PROBLEMS, smooth

import mtreg
import mtreg.cli
from mtreg.model.making import model_from_text
from mtreg.numerics.arrays import Floats

MB = 10**6
TEST_ROWS, PREDICTED_ROWS = 20_000, 100_000
INPUTS, TARGETS = [f"x{i}" for i in range(50)], [f"y{i}" for i in range(4)]
_PIECE_ROWS = 2**20  # pyarrow's row group

Figures = dict[str, float]


class Data(NamedTuple):
    X: Floats
    Y: Floats
    X_test: Floats
    Y_test: Floats

    def error(self, model: Any) -> float:
        predictions = model.predict(self.X_test).reshape(self.Y_test.shape)
        return mtreg.metrics.rrmse(self.Y_test, predictions, train_mean=self.Y.mean(axis=0))


def load(problem: str, n_rows: int = 0, n_inputs: int = 50, n_targets: int = 4) -> Data:
    """A synthetic problem with its first rows held out, or a standard set with a random fifth."""
    if problem in PROBLEMS:
        X, Y = PROBLEMS[problem](TEST_ROWS + n_rows, n_inputs, n_targets)
        return Data(X[TEST_ROWS:], Y[TEST_ROWS:], X[:TEST_ROWS], Y[:TEST_ROWS])
    X, Y = (frame.to_numpy() for frame in mtreg.read_xy(f"dataset:{problem}"))
    test, train = np.split(np.random.default_rng(0).permutation(len(X)), [len(X) // 5])
    return Data(X[train], Y[train], X[test], Y[test])


def model_named(name: str, n_jobs: int = 1) -> Any:
    return peer(name) if name in RECIPES else model_from_text(name, random_state=0, n_jobs=n_jobs)


def warmed_up(name: str, data: Data, n_jobs: int = 1) -> Any:
    """A model that has fitted a few rows, so that its imports are not timed."""
    return model_named(name, n_jobs).fit(data.X[:50], data.Y[:50])


def cpu_seconds(work: Callable[[], Any], number: int = 1) -> float:
    return timeit(work, timer=time.process_time, number=number) / number


@contextmanager
def measuring() -> Iterator[Figures]:
    """After the block: its CPU time, the process's peak memory in it, and how far that rose."""

    def peak() -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024

    Path("/proc/self/clear_refs").write_text("5")  # Linux then forgets the peak so far
    figures: Figures = {}
    before, started = peak(), time.process_time()
    yield figures
    figures["seconds"] = time.process_time() - started
    figures.update(peak_mb=peak() / MB, added_mb=(peak() - before) / MB)


def fit(name: str, *problem: Any) -> Figures:
    data = load(*problem)
    model = warmed_up(name, data)
    with measuring() as figures:
        model.fit(data.X, data.Y)
    if len(data.X) == PREDICTED_ROWS:
        figures["predict_seconds"] = cpu_seconds(partial(model.predict, data.X))
    return figures | {"error": data.error(model)}


def floor() -> Figures:
    """The default fit beside its own operations at a square product's rate."""
    data = load("smooth", 100_000)
    fca = warmed_up("fca", data)
    A, B, product = np.random.default_rng(0).random((3, 2000, 2000), np.float32)
    times = defaultdict(list)
    for _ in range(5):
        times["product"].append(cpu_seconds(partial(np.matmul, A, B, out=product), number=5))
        times["fca"].append(cpu_seconds(partial(fca.fit, data.X, data.Y)))

    n, d = data.X.shape
    operations = sum(n * k * (2 * d + k) for k in map(len, fca.regressor_.centers_))
    rate = 2 * len(A) ** 3 / min(times["product"])
    return {
        "gflops": rate / 1e9,
        "floor_seconds": operations / rate,
        "fca_seconds": min(times["fca"]),
    }


def growth() -> Figures:
    """A million rows with the centres of 100,000, between two fits of those."""
    data = load("smooth", 1_000_000)
    model = warmed_up("fca:n_centers=700", data)
    fit_tenth = partial(model.fit, data.X[:100_000], data.Y[:100_000])
    before = cpu_seconds(fit_tenth)
    with measuring() as figures:
        model.fit(data.X, data.Y)
    return figures | {"tenth_seconds": (before + cpu_seconds(fit_tenth)) / 2}


def threads() -> Figures:
    """By the clock, so it needs two idle cores."""
    data = load("smooth", 100_000)
    models = {"one_seconds": warmed_up("fca", data, 1), "two_seconds": warmed_up("fca", data, 2)}
    times = defaultdict(list)
    for name, model in [*models.items()] * 3:
        times[name].append(timeit(partial(model.fit, data.X, data.Y), number=1))
    return {name: min(values) for name, values in times.items()}


def one_row() -> Figures:
    """Microseconds for one row, with as many centres as 100,000 rows get."""
    data = load("smooth", 10_000)
    fca = model_named("fca").fit(data.X, data.Y)
    per_target = RECIPES["lightgbm"]().fit(data.X, data.Y).estimators_
    row = data.X_test[:1]
    ways = {
        "fca": lambda: fca.predict(row),
        "lightgbm": lambda: [model.predict(row) for model in per_target],
        "booster": lambda: [model.booster_.predict(row, num_threads=1) for model in per_target],
    }
    times = defaultdict(list)
    for name, predict in [*ways.items()] * 5:
        times[name].append(1e6 * cpu_seconds(predict, number=200))
    return {name: median(values) for name, values in times.items()}


def start_up() -> Figures:
    commands = {
        "help_seconds": [Path(sys.executable).with_name("mtreg"), "--help"],
        "sklearn_seconds": [sys.executable, "-c", "import sklearn.linear_model"],
    }
    times = defaultdict(list)
    for name, command in [*commands.items()] * 5:
        run = partial(subprocess.run, command, check=True, capture_output=True)
        times[name].append(timeit(run, number=1))
    return {name: min(values) for name, values in times.items()}


def out_of_memory() -> Figures:
    """The error of the same fit from memory, from a streamed file, and from a Dask frame."""
    import dask.dataframe as dd

    data = load("smooth", 300_000)
    errors = {"memory": data.error(model_named("fca").fit(data.X, data.Y))}
    with TemporaryDirectory() as folder:
        table, saved = Path(folder, "table.parquet"), Path(folder, "model.mtr")
        frame_of(data.X, data.Y).write_parquet(table, row_group_size=50_000)
        run_command("fit", table, "--last", 4, "-m", "fca", "--folds", 0, "-o", saved)
        errors["streamed"] = data.error(mtreg.load(saved))
        lazy = dd.read_parquet(table, split_row_groups=True)
        errors["dask"] = data.error(model_named("fca").fit(lazy[INPUTS], lazy[TARGETS]))
    return errors


def large_file(command: str, kind: str) -> Figures:
    """`mtreg fit` or `predict` on 2 GB. Few centres keep it short; they do not set the memory."""
    method = "fca:n_centers=100"
    with TemporaryDirectory() as folder:
        table, saved = Path(folder, f"table.{kind}"), Path(folder, "model.mtr")
        isolated(_write_two_gigabytes, table)
        if command == "fit":
            words = ["fit", table, "--last", 4, "-m", method, "-o", saved]
        else:
            short = frame_of(*smooth(5_000))
            mtreg.save(model_named(method).fit(short[INPUTS], short[TARGETS]), saved)
            words = ["predict", saved, table, "-o", table.with_stem("predictions")]
        return isolated(run_command, *words) | {"file_mb": table.stat().st_size / MB}


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result from a fresh process, whose memory holds nothing of earlier work."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def frame_of(X: Floats, Y: Floats) -> pl.DataFrame:
    return pl.DataFrame(np.hstack([X, Y]), schema=[*INPUTS, *TARGETS], orient="row")


def _write_two_gigabytes(path: Path) -> None:
    import pyarrow.parquet as pq

    piece = frame_of(*smooth(_PIECE_ROWS))
    if path.suffix == ".csv":
        pl.concat([piece.lazy()] * 2).sink_csv(path)
        return
    with pq.ParquetWriter(path, piece.to_arrow().schema) as writer:
        for _ in range(5):
            writer.write_table(piece.to_arrow())


def run_command(*words: Any) -> Figures:
    with measuring() as figures:
        try:
            mtreg.cli.main([*map(str, words), "--quiet"])
        except SystemExit as end:
            if end.code:
                raise
    return figures
