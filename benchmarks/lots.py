"""Rows that are not independent: lots and series that `fit` has to notice for itself.

    python benchmarks/lots.py [SEEDS]

It writes the table of docs/lots.md, and prints that page's other figures.
"""

import itertools
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import real_tables as real
from pages import DOCS, fill_tables, markdown

import mtreg
from mtreg.data.dataset import Dataset
from mtreg.data.dependence import find_lots

LOT_SHAPES = [(15, 12, 3), (30, 6, 2), (8, 25, 3), (20, 10, 1)]  # lots, rows, inputs of the lot


def in_lots(rng: np.random.Generator, n_lots: int, n_rows: int, n_lot_inputs: int) -> tuple:
    """Return training rows, their lots, more rows of those lots, and rows of 100 new lots."""

    def rows_of(inputs: np.ndarray, offsets: np.ndarray, count: int) -> tuple:
        lot = np.repeat(np.arange(len(offsets)), count)
        own = rng.normal(size=(len(lot), 3))
        y = 2 * own[:, 0] + np.sin(2 * own[:, 1]) + inputs[lot, 0] + offsets[lot]
        return np.hstack([inputs[lot], own]), y + 0.2 * rng.normal(size=len(lot)), lot

    def lots(count: int) -> tuple:
        return rng.normal(size=(count, n_lot_inputs)).round(3), 2 * rng.normal(size=count)

    known = lots(n_lots)
    X, y, lot = rows_of(*known, n_rows)
    order = rng.permutation(len(y))
    return (X[order], y[order], lot[order]), rows_of(*known, 10)[:2], rows_of(*lots(100), 4)[:2]


def independent_tables(rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    """Yield tables whose inputs repeat for honest reasons, by their kind."""
    n_rows = int(rng.integers(40, 400))
    free = rng.normal(size=(n_rows, 3))
    level = rng.choice([1, 2, 5, 10, 20, 50, 100], n_rows)
    count = rng.poisson(6, n_rows)
    yield "rounded", (free @ rng.normal(size=(3, 5))).round(1)
    yield "rounded and correlated", (free[:, :1] + 0.1 * rng.normal(size=(n_rows, 4))).round(1)
    yield "counts", np.column_stack([free, count, rng.integers(1, 11, n_rows)])
    yield "a level and its functions", np.column_stack([free, level, np.log(level), 1 / level])
    yield "sorted by a level", np.column_stack([free, np.sort(level)])
    grid = np.array(list(itertools.product(*[np.linspace(0, 1, rng.integers(3, 8))] * 3)))
    yield "full factorial", grid
    yield "factorial with a covariate", np.column_stack([grid, rng.normal(size=len(grid))])
    yield "replicated settings", np.repeat(free[:20], 4, axis=0)
    materials = rng.normal(size=(8, 4)).repeat(16, axis=0)
    crossed = np.tile(list(itertools.product(range(4), repeat=2)), (8, 1))
    yield "materials with descriptors, crossed", np.hstack([materials, crossed])


def held_and_width(model: mtreg.TableRegressor, X: np.ndarray, y: np.ndarray) -> Any:
    lower, upper = model.predict_interval(X, coverage=0.9)
    return np.mean((lower <= y) & (y <= upper)), np.mean(upper - lower)


def rmse(model: mtreg.TableRegressor, X: np.ndarray, y: np.ndarray) -> Any:
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def measure_lots(n_seeds: int) -> None:
    lines = []
    for shape in LOT_SHAPES:
        figures = []
        for seed in range(n_seeds):
            (X, y, lot), known, new = in_lots(np.random.default_rng(seed), *shape)
            model = mtreg.make_model(random_state=0).fit(X, y)
            told = mtreg.make_model(random_state=0).fit(X, y, groups=lot)
            of_new = [held_and_width(model, *new)[0], rmse(model, *new), rmse(told, *new)]
            figures.append([*of_new, *held_and_width(model, *known), rmse(model, *known)])
        label = "{} lots of {} rows, {} inputs of the lot".format(*shape)
        lines.append([label, *(f"{value:.2f}" for value in np.mean(figures, axis=0))])
        print(*lines[-1], flush=True)
    heading = ["Table", "New: held", "RMSE", "With `groups`", "Known: held", "Width", "RMSE"]
    fill_tables(DOCS / "lots.md", {"lots": markdown(heading, lines)})


def measure_false_alarms(n_seeds: int) -> None:
    """Count suspicions, of which held-out errors may still dismiss some."""
    suspected = {}
    for seed in range(n_seeds):
        for kind, X in independent_tables(np.random.default_rng(seed)):
            cells = Dataset.of(X, X[:, 0]).typed().cells
            suspected[kind] = suspected.get(kind, 0) + (find_lots(cells, X[:, :1]) is not None)
    print(f"suspected of lots, among {n_seeds} tables of each kind:", suspected)


def measure_series() -> None:
    inputs, Y, _ = real.log("debutanizer")
    y = Y[:, 0]
    lagged = np.hstack([np.roll(inputs, lag, axis=0) for lag in (0, 4, 8, 12)])
    for name, X in (("as it is", inputs), ("with lags", lagged)):
        is_between = np.arange(12, 1600) % 10 == 0
        train, between = np.arange(12, 1600)[~is_between], np.arange(12, 1600)[is_between]
        model = mtreg.make_model(random_state=0).fit(X[train], y[train])
        later = held_and_width(model, X[1600:], y[1600:])
        print(name, "later:", np.round(later, 3), end=" ")
        print("between:", np.round(held_and_width(model, X[between], y[between]), 3))


if __name__ == "__main__":
    warnings.simplefilter("ignore", mtreg.DataWarning)
    measure_false_alarms(100)
    measure_lots(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
    measure_series()
