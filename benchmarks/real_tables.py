"""Public tables beyond the standard sets: lab campaigns, plant logs, spectra and simulated fields.

They are read from the folder that MTREG_TABLES names. README.md lists its files and their sources.
"""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import mtreg

GRADES = {"Viscosity": ["VERY-LOW", "LOW", "MEDIUM", "HIGH"]}
_AIR_SENSORS = ["PT08.S1(CO)", "PT08.S2(NMHC)", "PT08.S3(NOx)", "PT08.S4(NO2)", "PT08.S5(O3)"]


class Table(NamedTuple):
    """Inputs, targets as numbers with NaN where they are missing, and options for the model."""

    X: Any
    Y: np.ndarray
    options: Mapping[str, Any] = {}


class Log(NamedTuple):
    """A log, and the schedule of its lab in rows."""

    file: str
    targets: list[str]
    n_fitted: int
    every: int
    delay: int
    inputs: list[str] | None = None


LOGS = {
    "sulfur recovery": Log("logs/sulfur_recovery.csv", ["H2S", "SO2"], 7000, 30, 30),
    "debutanizer": Log("logs/debutanizer.csv", ["C4"], 1600, 8, 4),
    "Tennessee Eastman": Log(
        "logs/tennessee_eastman.csv", ["purgeA", "purgeB", "purgeC", "purgeG"], 640, 10, 5
    ),
    "air quality": Log(
        "files/AirQualityUCI.csv",
        ["CO(GT)", "NOx(GT)", "NO2(GT)"],
        2200,
        25,
        24,
        [*_AIR_SENSORS, "T", "RH", "AH"],
    ),
}
FIELDS = ["airfoil", "graetz", "elastic_block"]


def path_of(file: str) -> Path:
    return Path(os.environ["MTREG_TABLES"], file)


def standard_set(name: str) -> Table:
    X, Y = mtreg.read_xy(f"dataset:{name}")
    return Table(X, Y.to_numpy().astype(float))


def log(name: str) -> Table:
    entry = LOGS[name]
    table = mtreg.read_table(path_of(entry.file), na=-200)
    X = table[entry.inputs] if entry.inputs else table.drop("t", *entry.targets)
    return Table(X.to_numpy().astype(float), table[entry.targets].to_numpy().astype(float))


def field(name: str) -> Table:
    with np.load(path_of(f"fields/{name}.npz")) as arrays:
        return Table(arrays["X"], arrays["Y"].astype(float))


def corn(instrument: int) -> Table:
    table = mtreg.read_table(path_of(f"spectra/corn_{instrument}.csv"))
    return Table(table[:, 4:], table[:, :4].to_numpy())


def shampoo() -> Table:
    table = mtreg.read_table(path_of("experiments/shampoo.csv"))
    grade = pl.col("Viscosity").replace_strict(GRADES["Viscosity"], [1, 2, 3, 4], default=None)
    Y = table.select("Stability_Test", "Turbidity_NTU", grade).cast(pl.Float64).to_numpy()
    return Table(table[:, 1:19], Y, {"levels": {"y0": [0, 1], "y2": [1, 2, 3, 4]}})


def experiment(name: str, inputs: slice, targets: list[int]) -> Table:
    table = mtreg.read_table(path_of(f"experiments/{name}.csv"))
    Y = table[:, targets].to_numpy().astype(float)
    is_made = ~np.isnan(Y).all(axis=1)
    return Table(table[:, inputs].filter(is_made), Y[is_made])


LAB_TABLES: dict[str, Callable[[], Table]] = {
    "shampoo": shampoo,
    "arylation": partial(experiment, "arylation", slice(1, 6), [6, 7]),
    "p3ht": partial(experiment, "p3ht", slice(5), [5]),
    "concrete": partial(experiment, "concrete_plan", slice(1, 14), [14, 16]),
    **{f"corn {instrument}": partial(corn, instrument) for instrument in (1, 2, 3)},
}
