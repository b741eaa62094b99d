"""`auto` on a Parquet file of 2 GB: streamed, on a cluster of two workers, and in memory.

    python benchmarks/large_auto.py [streamed] [on_cluster] [in_memory]

It prints the figures of docs/large-data.md. It needs Linux, the extra `dask`, and 12 GB of memory.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from speed_trials import INPUTS, TARGETS, Figures, frame_of, isolated, load, measuring, run_command

import mtreg

N_ROWS = 4_900_000


def write(folder: Path) -> None:
    data = load("smooth", N_ROWS)
    frame_of(data.X, data.Y).write_parquet(folder / "table.parquet", row_group_size=2**18)
    frame_of(data.X_test, data.Y_test).write_parquet(folder / "test.parquet")


def error(model: mtreg.TableRegressor, folder: Path) -> Figures:
    test = pl.read_parquet(folder / "test.parquet")
    return {"error": mtreg.metrics.rrmse(test[TARGETS].to_numpy(), model.predict(test[INPUTS]))}


def streamed(folder: Path) -> Figures:
    table, saved = folder / "table.parquet", folder / "model.mtr"
    figures = run_command("fit", table, "--last", 4, "-o", saved)
    return figures | error(mtreg.load(saved), folder)


def on_cluster(folder: Path) -> Figures:
    import dask.dataframe as dd
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        lazy = dd.read_parquet(folder / "table.parquet", split_row_groups=True)
        with measuring() as figures:
            model = mtreg.make_model(random_state=0).fit(lazy[INPUTS], lazy[TARGETS])
    return figures | error(model, folder)


def in_memory(folder: Path) -> Figures:
    table = pl.read_parquet(folder / "table.parquet")
    with measuring() as figures:
        model = mtreg.make_model(random_state=0).fit(table[INPUTS], table[TARGETS])
    return figures | error(model, folder)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        isolated(write, Path(name))
        print(f"{Path(name, 'table.parquet').stat().st_size / 1e9:.2f} GB")
        ways = {way.__name__: way for way in (streamed, on_cluster, in_memory)}
        for way in map(ways.get, sys.argv[1:] or ways):
            figures = isolated(way, Path(name))
            print(
                way.__name__, {key: np.round(x, 4).item() for key, x in figures.items()}, flush=True
            )
