"""Known functions for closed loops, and the loop itself. Every target is minimised.

The first three problems are BoTorch's, with its reference points and greatest hypervolumes.
Only numpy, scipy and moocore are used, so that the peer can run in an environment of its own.
"""

import csv
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import moocore
import numpy as np
from scipy.stats import qmc

ROUNDS, BATCH, NOISE = 8, 4, 0.02
RESULTS = Path(__file__).parent / "results"


@dataclass(frozen=True)
class KnownFunction:
    """Inputs lie in [0, 1], but for a last one that may number the levels of a category."""

    function: Callable[[np.ndarray], np.ndarray]
    n_numbers: int
    reference: tuple[float, ...]
    greatest_volume: float
    n_shares: int = 0  # the first inputs, which add up to 1
    n_levels: int = 0

    @property
    def n_inputs(self) -> int:
        return self.n_numbers + bool(self.n_levels)

    def sobol(self, count: int, seed: int) -> np.ndarray:
        engine = qmc.Sobol(self.n_inputs, seed=seed)
        X = engine.random_base2(int(np.ceil(np.log2(count))))[:count]
        if self.n_shares:
            shares = -np.log(X[:, : self.n_shares])
            X[:, : self.n_shares] = shares / shares.sum(axis=1, keepdims=True)
        if self.n_levels:
            X[:, -1] = np.floor(X[:, -1] * self.n_levels)
        return X

    @cached_property
    def ranges(self) -> np.ndarray:
        return np.ptp(self.function(self.sobol(4096, 0)), axis=0)

    def measure(self, X: np.ndarray, rng: np.random.Generator, noise: float = NOISE) -> np.ndarray:
        return rng.normal(self.function(X), noise * self.ranges)

    def lacking(self, X: np.ndarray) -> float:
        """The share of the greatest hypervolume that the rows' true values leave."""
        return 1 - moocore.hypervolume(self.function(X), ref=self.reference) / self.greatest_volume


def _branin_currin(X: np.ndarray) -> np.ndarray:
    a, b = X.T
    u, v = 15 * a - 5, 15 * b
    branin = (v - 5.1 / (4 * np.pi**2) * u**2 + 5 / np.pi * u - 6) ** 2
    branin += 10 * (1 - 1 / (8 * np.pi)) * np.cos(u) + 10
    ratio = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
    return np.column_stack([branin, (1 - np.exp(-0.5 / np.maximum(b, 1e-12))) * ratio])


def _dtlz2(X: np.ndarray) -> np.ndarray:
    radius, angle = 1 + ((X[:, 1:] - 0.5) ** 2).sum(axis=1), X[:, 0] * np.pi / 2
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def _vehicle_safety(X: np.ndarray) -> np.ndarray:
    a, b, c, d, e = (1 + 2 * X).T
    mass = 1640.2823 + 2.3573285 * a + 2.3220035 * b + 4.5688768 * c + 7.7213633 * d + 4.4559504 * e
    jolt = 6.5856 + 1.15 * a - 1.0427 * b + 0.9738 * c + 0.8364 * d - 0.3695 * a * d
    jolt += 0.0861 * a * e + 0.3628 * b * d - 0.1106 * a**2 - 0.3437 * c**2 + 0.1764 * d**2
    dent = -0.0551 + 0.0181 * a + 0.1024 * b + 0.0421 * c - 0.0073 * a * b + 0.024 * b * c
    dent += -0.0118 * b * d - 0.0204 * c * d - 0.008 * c * e - 0.0241 * b**2 + 0.0109 * d**2
    return np.column_stack([mass, jolt, dent])


def _coating(X: np.ndarray) -> np.ndarray:
    """Wear and drying time of four ingredients, with one of three hardeners."""
    resin, filler, pigment, solvent = X[:, :4].T
    hardener = X[:, 4].astype(int)
    best_filler = np.array([0.15, 0.3, 0.4])[hardener]
    wear = 3 * np.exp(-2.5 * resin) + 6 * (filler - best_filler) ** 2 + 1.5 * solvent
    wear += np.array([0.0, 0.25, -0.2])[hardener] - 4 * resin * pigment
    drying = np.array([1.0, 0.6, 1.5])[hardener] * (0.5 + 4 * resin**2) * np.exp(-1.5 * solvent)
    return np.column_stack([wear, drying + 2 * pigment**2 + 3 * filler * solvent])


def _reaction(X: np.ndarray) -> np.ndarray:
    """Lost yield and impurity of A → B → C in three solvents, with one of three catalysts."""
    water, ethanol, toluene, heat, hours = X[:, :5].T
    catalyst = X[:, 5].astype(int)
    polarity = water + 0.55 * ethanol + 0.1 * toluene
    suited = np.exp(-(((polarity - np.array([0.3, 0.55, 0.8])[catalyst]) / 0.35) ** 2))
    forming = np.array([1.6, 2.4, 1.2])[catalyst] * (0.2 + suited) * np.exp(1.5 * (heat - 0.5))
    decaying = np.array([0.2, 0.45, 0.1])[catalyst] * (0.5 + water) * np.exp(3 * (heat - 0.5))
    left, spoilt = np.exp(-forming * (0.2 + hours)), 1 - np.exp(-decaying * (0.2 + hours))
    impurity = (1 - left) * spoilt + 0.2 * ethanol * toluene
    return np.column_stack([1 - (1 - left) * (1 - spoilt), impurity])


PROBLEMS = {
    "Branin-Currin": KnownFunction(_branin_currin, 2, (18, 6), 59.36011874867746),
    "DTLZ2": KnownFunction(_dtlz2, 6, (1.1, 1.1), 1.1**2 - np.pi / 4),
    "vehicle safety": KnownFunction(
        _vehicle_safety, 5, (1864.72022, 11.81993945, 0.2903999384), 246.81607081187002
    ),
    # Their greatest hypervolumes are those of a long evolutionary search.
    "coating": KnownFunction(_coating, 4, (2.0, 2.0), 2.08365, n_shares=4, n_levels=3),
    "reaction": KnownFunction(_reaction, 5, (0.6, 0.2), 0.069919, n_shares=3, n_levels=3),
}

# From the problem, the rows so far, their measurements and a seed, to the next batch.
Proposer = Callable[[KnownFunction, np.ndarray, np.ndarray, int], np.ndarray]


def closed_loop(problem: KnownFunction, propose: Proposer, seed: int) -> tuple[float, float]:
    """The hypervolume lacking at the end, and the CPU seconds per round, fitting included."""
    rng = np.random.default_rng(seed)
    X = problem.sobol(2 * (problem.n_inputs + 1), seed)
    Y = problem.measure(X, rng)
    start = time.process_time()
    for number in range(ROUNDS):
        batch = propose(problem, X, Y, ROUNDS * seed + number)
        X, Y = np.vstack([X, batch]), np.vstack([Y, problem.measure(batch, rng)])
    return problem.lacking(X), (time.process_time() - start) / ROUNDS


def single_round(problem: KnownFunction, propose: Proposer, seed: int) -> tuple[float, float]:
    """As `closed_loop`, for one round on as many Sobol rows as a loop has halfway."""
    X = problem.sobol(2 * (problem.n_inputs + 1) + ROUNDS * BATCH // 2, seed)
    Y = problem.measure(X, np.random.default_rng(seed))
    start = time.process_time()
    batch = propose(problem, X, Y, seed)
    return problem.lacking(np.vstack([X, batch])), time.process_time() - start


def record(trial: Callable, method: str, propose: Proposer, names: list[str], n_seeds: int) -> None:
    """Run what the trial's table in results/ still lacks, and add each as it ends."""
    path = RESULTS / f"{trial.__name__}s.csv"
    lines = path.read_text().splitlines() if path.exists() else []
    done = {tuple(row[:3]) for row in csv.reader(lines)}
    if not lines:
        path.write_text("problem,method,seed,lacking,cpu_seconds\n")
    for seed, name in product(range(n_seeds), names):
        if (name, method, str(seed)) not in done:
            lacking, seconds = trial(PROBLEMS[name], propose, seed)
            with path.open("a") as file:
                print(f"{name},{method},{seed},{lacking:.5f},{seconds:.3f}", file=file)
