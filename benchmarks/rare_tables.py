"""Honest tables with rare real values, and ordinary tables with entry errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

N_TEST = 1000
Rng = np.random.Generator


@dataclass(frozen=True)
class Table:
    X: np.ndarray
    Y: np.ndarray
    test_X: np.ndarray
    test_Y: np.ndarray
    confirmed: np.ndarray  # the rows whose extreme value another row shares


def _table(
    X: np.ndarray,
    test_X: np.ndarray,
    measure: Callable[[np.ndarray], np.ndarray],
    is_rare: np.ndarray | None = None,
) -> Table:
    is_confirmed = is_rare is not None and is_rare.sum() > 1
    confirmed = np.flatnonzero(is_rare) if is_confirmed else np.array([], dtype=int)
    return Table(X, measure(X)[:, None], test_X, measure(test_X)[:, None], confirmed)


def regime(rng: Rng, factor: float = 56 / 6) -> Table:
    """An impurity of about 6, which is many times that where two inputs are both high."""

    def is_in_corner(X: np.ndarray) -> np.ndarray:
        return (X[:, 0] > 0.85) & (X[:, 1] > 0.85)

    def measure(X: np.ndarray) -> np.ndarray:
        usual = 5 + 2 * X[:, 2] + rng.normal(0, 0.3, len(X))
        return np.where(is_in_corner(X), factor * usual, usual)

    X = rng.random((400, 4))
    return _table(X, rng.random((N_TEST, 4)), measure, is_in_corner(X))


def peak(rng: Rng, runs: int = 2) -> Table:
    """A yield of about 10 with a narrow peak of 80. A tenth of the new rows lie near the peak."""
    top = rng.uniform(0.2, 0.8, 3)

    def measure(X: np.ndarray) -> np.ndarray:
        height = 70 * np.exp(-((X - top) ** 2).sum(axis=1) / (2 * 0.06**2))
        return 9 + 2 * X[:, 0] + height + rng.normal(0, 1, len(X))

    X, test_X = rng.random((40, 3)), rng.random((N_TEST, 3))
    X[:runs] = top
    test_X[::10] = top + rng.normal(0, 0.02, (N_TEST // 10, 3))
    return _table(X, test_X, measure, np.arange(40) < runs)


def one_off_additive(rng: Rng) -> Table:
    """One run uses an additive, which doubles the result. So do a tenth of the new rows."""

    def measure(X: np.ndarray) -> np.ndarray:
        return 30 + 5 * X[:, 0] + 3 * X[:, 1] + 16 * X[:, 3] + rng.normal(0, 1, len(X))

    X, test_X = rng.random((40, 4)), rng.random((N_TEST, 4))
    X[:, 3], test_X[:, 3] = 2.0 * (np.arange(40) == 0), 2.0 * (np.arange(N_TEST) % 10 == 0)
    return _table(X, test_X, measure)


def far_level(rng: Rng, level: float = 6, runs: int = 1) -> Table:
    """Doses of 1 to 3, and a far one at which the response has levelled off."""

    def measure(X: np.ndarray) -> np.ndarray:
        return 75 * X[:, 0] / (1.4 + X[:, 0]) + 4 * X[:, 1] + rng.normal(0, 1, len(X))

    X, test_X = rng.random((30, 3)), rng.random((N_TEST, 3))
    for rows in (X, test_X):
        rows[:, 0] = (1 + 2 * rows[:, 0]).round(1)
    X[:runs, 0] = test_X[::10, 0] = level
    return _table(X, test_X, measure, np.arange(30) < runs)


def costly_batches(rng: Rng) -> Table:
    """At random, 3.5% of batches cost 100 to 300 more than the usual 15."""

    def measure(X: np.ndarray) -> np.ndarray:
        extra = (rng.random(len(X)) < 0.035) * rng.uniform(100, 300, len(X))
        return 12 + 4 * X[:, 0] + 2 * X[:, 1] + extra + rng.normal(0, 1, len(X))

    return _table(rng.random((300, 3)), rng.random((N_TEST, 3)), measure)


def failed_runs(rng: Rng) -> Table:
    """At random, 3% of runs yield next to nothing in place of about 60."""

    def measure(X: np.ndarray) -> np.ndarray:
        usual = 50 + 15 * X[:, 0] + 5 * X[:, 1] + rng.normal(0, 2, len(X))
        return np.where(rng.random(len(X)) < 0.03, rng.exponential(1, len(X)), usual)

    return _table(rng.random((150, 3)), rng.random((N_TEST, 3)), measure)


def spikes(rng: Rng) -> Table:
    """An offset around 0, which at random jumps by 20 to 60 in 2% of the rows."""

    def measure(X: np.ndarray) -> np.ndarray:
        jumps = (rng.random(len(X)) < 0.02) * rng.uniform(20, 60, len(X))
        return 2 * X[:, 0] - 2 * X[:, 1] + jumps + rng.normal(0, 0.3, len(X))

    return _table(rng.random((150, 3)), rng.random((N_TEST, 3)), measure)


def scale_up(rng: Rng) -> Table:
    """One batch is a hundred times as large as the others, and so is its output."""

    def measure(X: np.ndarray) -> np.ndarray:
        return X[:, 0] * (8 + X[:, 1]) * rng.normal(1, 0.02, len(X))

    X, test_X = 1 + rng.random((40, 3)), 1 + rng.random((N_TEST, 3))
    X[0, 0] *= 100
    test_X[::10, 0] *= 100
    return _table(X, test_X, measure)


def heavy_tails(rng: Rng) -> Table:
    """Sizes that follow Pareto's law, and noise with two degrees of freedom."""

    def measure(X: np.ndarray) -> np.ndarray:
        return 3 * np.log(X[:, 0]) + X[:, 1] ** 0.5 + rng.standard_t(2, len(X))

    return _table(1 + rng.pareto(1.2, (150, 3)), 1 + rng.pareto(1.2, (N_TEST, 3)), measure)


HONEST: dict[str, Callable[[Rng], Table]] = {
    "a corner with 9 times the impurity": regime,
    "a corner with 100 times the impurity": partial(regime, factor=100),
    "a peak measured twice": peak,
    "a peak measured once": partial(peak, runs=1),
    "an additive in one run": one_off_additive,
    "one run at twice the highest dose": far_level,
    "two runs at ten times the usual dose": partial(far_level, level=20, runs=2),
    "one batch at 100 times the size": scale_up,
    "costly batches, at random": costly_batches,
    "failed runs, at random": failed_runs,
    "spikes in a target around 0": spikes,
    "heavy tails": heavy_tails,
}


def ordinary(n_rows: int, rng: Rng) -> Table:
    """Six inputs, of which three lie around 0 and one is idle. One of two targets lies around 0."""
    Z = rng.standard_normal((n_rows + N_TEST, 6))
    a, b, c, d, e, _ = Z.T
    Y = np.column_stack([50 + 2 * a + np.sin(2 * b) + d, b - c + 0.5 * a * d + np.tanh(e)])
    Y += rng.normal(0, 0.3, Y.shape)
    X = Z * [1, 1, 1, 10, 0.2, 5] + [0, 0, 0, 80, 3, 20]
    return Table(X[:n_rows], Y[:n_rows], X[n_rows:], Y[n_rows:], np.array([], dtype=int))


def spoiled(table: Table, part: str, error: Callable[[np.ndarray], object], rng: Rng) -> Table:
    """Return the table with an error in 1% of the cells of "X" or of "Y"."""
    values = getattr(table, part).copy()
    cells = rng.choice(values.size, -(-values.size // 100), replace=False)
    values.flat[cells] = error(values.flat[cells])
    return replace(table, **{part: values})


ERRORS: dict[str, Callable[[np.ndarray], object]] = {
    "× 100": lambda values: 100 * values,
    "× 1,000": lambda values: 1000 * values,
    "÷ 100": lambda values: values / 100,
    "−999": lambda values: -999,
    "× 10": lambda values: 10 * values,
}
