"""A cheap table that is longer than any sample, and a model small enough to fit it in a moment."""

import numpy as np
import polars as pl

import mtreg

N_ROWS = 130_000
INPUTS, TARGETS = ["a", "b", "line"], ["ph", "yield"]
METHOD = "fca:n_centers=40"


def long_table(n_rows=N_ROWS, seed=0):
    """Sorted by `a`, so that no stretch of it speaks for the whole. `b` and `yield` have gaps."""
    rng = np.random.default_rng(seed)
    a, b = np.sort(rng.uniform(-2, 2, n_rows)), rng.uniform(-2, 2, n_rows)
    line = rng.choice(["north", "south"], n_rows)
    columns = {
        "a": a,
        "b": np.where(rng.random(n_rows) < 0.01, np.nan, b),
        "line": line,
        "ph": 7 + np.sin(a) + (line == "north") + rng.normal(0, 0.3, n_rows),
        "yield": np.where(rng.random(n_rows) < 0.1, np.nan, 50 + a * b + rng.normal(size=n_rows)),
    }
    return pl.DataFrame(columns, nan_to_null=True).with_columns(pl.col(pl.Float64).round(4))


def small_model(**params):
    return mtreg.make_model("fca", **({"n_centers": 40, "random_state": 0} | params))


def error_of(model):
    unseen = long_table(10_000, seed=1)
    return mtreg.metrics.rrmse(unseen[TARGETS].to_numpy(), model.predict(unseen[INPUTS]))
