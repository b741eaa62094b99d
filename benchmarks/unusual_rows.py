"""How often rows are called unusual: ordinary ones, which should not be, and faulty ones.

Also how often errors are called drift.

python benchmarks/unusual_rows.py [SEEDS]
"""

import sys
from collections.abc import Callable
from time import process_time

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.signal import lfilter

import mtreg
from mtreg.evaluation.drift import Reference
from mtreg.numerics.arrays import Floats
from mtreg.uncertainty.domain import Domain

N_NEW = 1000
REAL_SETS = ("slump", "edm", "enb", "jura", "wq", "scpf", "oes97", "atp1d", "osales", "scm20d")


def spectra(rng: Generator, n_rows: int, width: int) -> Floats:
    """Five overlapping bands, with scatter, a sloping baseline and noise."""
    place = np.linspace(0, 1, width)
    bands = np.exp(-(((place - np.linspace(0.1, 0.9, 5)[:, None]) / 0.1) ** 2))
    clean = rng.uniform(0.2, 1, (n_rows, 5)) @ bands * rng.normal(1, 0.1, (n_rows, 1))
    baseline = rng.normal(0, 0.05, (n_rows, 2)) @ [np.ones(width), place]
    return clean + baseline + rng.normal(0, 0.002, (n_rows, width))


def mixed(rng: Generator, n_rows: int, width: int) -> Floats:
    """Constant, rare, counted and copied columns, in turn."""
    X = rng.normal(size=(n_rows, width))
    X[:, 0::5] = 7
    X[:, 1::5] = rng.random(X[:, 1::5].shape) < 0.03
    X[:, 2::5] = rng.poisson(1, X[:, 2::5].shape)
    X[:, 4::5] = 1.8 * X[:, 3::5] + 32
    return X


TABLES = {
    "normal": lambda rng, *shape: rng.normal(size=shape),
    "uniform": lambda rng, *shape: rng.random(shape),
    "log-normal": lambda rng, *shape: rng.lognormal(size=shape),
    "mixed": mixed,
    "spectra": spectra,
}
NOISES = {
    "normal": lambda z: z,
    "skewed": lambda z: np.exp(z) - np.exp(0.5),
    "persistent": lambda z: lfilter([1], [1, -0.8], z, axis=0),
}


def fitted(X: Floats) -> Domain:
    return Domain.fit(X, np.ones(X.shape[1], dtype=bool))


def false_alarms(table: Callable[..., Floats], n_rows: int, width: int, seed: int) -> float:
    X = table(np.random.default_rng(seed), n_rows + N_NEW, width)
    return fitted(X[:n_rows]).unusual(X[n_rows:]).mean()


def mixes_off_total(mixes: Floats, rng: Generator) -> Floats:
    """Each ingredient within its range, and the total 5% outside that of every mix."""
    drawn = rng.uniform(mixes.min(axis=0), mixes.max(axis=0), (20 * N_NEW, mixes.shape[1]))
    totals, known = drawn.sum(axis=1), mixes.sum(axis=1)
    return drawn[(totals < 0.95 * known.min()) | (totals > 1.05 * known.max())]


def caught(seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    mixes = mtreg.read_table("dataset:slump")[:, :7].to_numpy()
    mistyped = mixes.copy()
    mistyped[rng.choice(len(mixes), 7), np.arange(7)] *= 100
    off_total = mixes_off_total(mixes, rng)
    curves, wide = spectra(rng, 80 + N_NEW, 700), rng.normal(size=(100 + N_NEW, 700))
    curves[80:, 350:] += 0.02
    wide[100:, 0] = 8
    return {
        "concrete, total 5% out": fitted(mixes).unusual(off_total).mean(),
        "the same, 1% of training cells × 100": fitted(mistyped).unusual(off_total).mean(),
        "spectrum, step of 2% of its height": fitted(curves[:80]).unusual(curves[80:]).mean(),
        "one of 700 columns 8 sd out": fitted(wide[:100]).unusual(wide[100:]).mean(),
    }


def false_alarms_in(name: str, n_seeds: int) -> float:
    """With a random fifth of a standard set as the new rows."""
    X = mtreg.read_xy(f"dataset:{name}")[0].select(pl.selectors.numeric()).cast(pl.Float64)
    inputs = X.fill_null(strategy="mean").to_numpy()
    splits = (np.random.default_rng(seed).permutation(inputs) for seed in range(n_seeds))
    n_new = len(inputs) // 5
    return float(np.mean([fitted(each[n_new:]).unusual(each[:n_new]).mean() for each in splits]))


def drift_alarms(noise: str, n_new: int, gain: float = 1, offset: float = 0) -> float:
    """Three targets with 200 errors at fitting. Those of the first are then changed."""
    found = []
    for seed in range(500):
        errors = NOISES[noise](np.random.default_rng(seed).normal(size=(200 + n_new, 3)))
        old, new = errors[:200], errors[200:]
        rmse = np.sqrt((old**2).mean(axis=0))
        new[:, 0] = gain * new[:, 0] + offset * rmse[0]
        found.append(Reference(rmse, old).drifted(new, np.ones(n_new)).any())
    return float(np.mean(found))


def main(n_seeds: int) -> None:
    sizes = (10, 30, 100, 1000, 5000)
    print("Ordinary new rows called unusual, in %: mean (worst seed), by training rows")
    print(f"{'':18}", *(f"{size:>12,}" for size in sizes))
    for name, table in TABLES.items():
        for width in (5, 700):
            shares = [
                [100 * false_alarms(table, size, width, seed) for seed in range(n_seeds)]
                for size in sizes
            ]
            cells = (f"{np.mean(each):.1f} ({max(each):.1f})".rjust(12) for each in shares)
            print(f"{name:12}{width:6}", *cells)

    print(*(f"{name} {100 * false_alarms_in(name, n_seeds):.1f}" for name in REAL_SETS), sep=", ")

    print("\nDrift alarms in %, with 10, 30 and 300 new rows")
    for noise in NOISES:
        for change in ({}, {"gain": 2}, {"offset": 1}):
            shares = (f"{100 * drift_alarms(noise, n, **change):6.1f}" for n in (10, 30, 300))
            print(f"{noise:12}{change!s:16}", *shares)

    print("\nFaulty rows called unusual, in %")
    runs = [caught(seed) for seed in range(n_seeds)]
    for name in runs[0]:
        print(f"{name:40}{100 * np.mean([run[name] for run in runs]):6.1f}")

    print("\nCPU time: to fit, and to judge one row")
    for shape in ((100, 7), (100, 700), (1000, 50), (10_000, 700), (1_000_000, 50)):
        X = np.random.default_rng(0).random(shape)
        started = process_time()
        domain = fitted(X)
        between = process_time()
        for _ in range(1000):
            domain.unusual(X[:1])
        times = 1e3 * (between - started), 1e3 * (process_time() - between)
        print(f"{shape[0]:>10,} × {shape[1]:<4}{times[0]:6.1f} ms {times[1]:6.0f} µs")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
