"""Tables with one kind of untidiness each, beside the same table made clean."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

N_TEST = 2000
NOISE = 0.3
Rng = np.random.Generator


@dataclass(frozen=True)
class Case:
    X: Any  # what the user has
    Y: Any
    clean_X: np.ndarray  # what a perfect lab would have given
    clean_Y: np.ndarray
    test_X: Any
    test_Y: np.ndarray
    clean_test_X: np.ndarray
    options: dict[str, Any] = field(default_factory=dict)  # of `make_model`
    in_logs: bool = False  # the clean fit is to the logarithm

    @classmethod
    def of(cls, X: np.ndarray, Y: np.ndarray) -> "Case":
        """The last `N_TEST` rows are for testing."""
        (X, test_X), (Y, test_Y) = np.split(X, [-N_TEST]), np.split(Y, [-N_TEST])
        return cls(X, Y, X, Y, test_X, test_Y, test_X)


def _process(n_rows: int, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Six inputs, of which three lie around 0 and one is idle, and two targets without noise."""
    Z = rng.standard_normal((n_rows + N_TEST, 6))
    a, b, c, d, e, _ = Z.T
    Y = np.column_stack([50 + 2 * a + np.sin(2 * b) + d, b - c + 0.5 * a * d + np.tanh(e)])
    return Z * [1, 1, 1, 10, 0.2, 5] + [0, 0, 0, 80, 3, 20], Y


def clean(n_rows: int, rng: Rng) -> Case:
    X, Y = _process(n_rows, rng)
    return Case.of(X, Y + NOISE * rng.standard_normal(Y.shape))


def _one_percent(values: np.ndarray, rng: Rng) -> np.ndarray:
    chosen = np.zeros(values.size, dtype=bool)
    chosen[rng.choice(values.size, -(-values.size // 100), replace=False)] = True
    return chosen.reshape(values.shape)


def misplaced_values(n_rows: int, rng: Rng) -> Case:
    """Target cells that are mirrored in their column's mean, so that they stay within its range."""
    case = clean(n_rows, rng)
    mirrored = 2 * case.Y.mean(axis=0) - case.Y
    return replace(case, Y=np.where(_one_percent(case.Y, rng), mirrored, case.Y))


def log_normal(n_rows: int, rng: Rng) -> Case:
    X = rng.standard_normal((n_rows + N_TEST, 5))
    logs = np.column_stack([1.5 * X[:, 0] + X[:, 1], 0.6 * X[:, 2] + np.sin(X[:, 0])])
    Y = np.exp(logs + 0.2 * rng.standard_normal(logs.shape))
    return replace(Case.of(X, Y), in_logs=True)


def power_law(n_rows: int, rng: Rng) -> Case:
    """Skewed inputs too. The clean fit has the logarithms of both sides."""
    logs = 0.5 * rng.standard_normal((n_rows + N_TEST, 4))
    Y = np.exp(logs[:, :3] @ [[2, 0], [1, 1], [-1, 1]] + 0.15 * rng.standard_normal((len(logs), 2)))
    X, test_X = np.split(np.exp(logs), [n_rows])
    return replace(Case.of(logs, Y), X=X, test_X=test_X, in_logs=True)


def censored(n_rows: int, rng: Rng) -> Case:
    """The lowest 30% of each target are given as "<limit"."""
    case = clean(n_rows, rng)
    limits = np.quantile(case.Y, 0.3, axis=0).round(3)
    texts = np.array([f"<{limit}" for limit in limits], dtype=object)
    return replace(case, Y=np.where(limits > case.Y, texts, case.Y))


def fixed_total(n_rows: int, rng: Rng) -> Case:
    """Four parts of 98.1. The clean fit is told nothing of it, and `auto` sees it for itself."""
    X = rng.standard_normal((n_rows + N_TEST, 5))
    parts = np.exp(0.4 * np.sin(X[:, :4] + X[:, 1:]) + 0.05 * rng.standard_normal((len(X), 4)))
    case = Case.of(X, 98.1 * parts / parts.sum(axis=1, keepdims=True))
    return replace(case, options={"total": ([0, 1, 2, 3], 98.1)})


def replicated(n_rows: int, rng: Rng) -> Case:
    """Eight settings with unrelated effects. The clean table has them as one-hot columns."""
    settings = np.arange(n_rows + N_TEST) % 8
    Y = 10 * rng.standard_normal((8, 2))[settings] + NOISE * rng.standard_normal((len(settings), 2))
    case = Case.of(np.eye(8)[settings], Y)
    X, test_X = np.split(settings[:, None].astype(float), [n_rows])
    return replace(case, X=X, test_X=test_X)


def many_levels(n_rows: int, rng: Rng) -> Case:
    """A category of 100 levels. The clean table has their true effects as columns."""
    Z = rng.standard_normal((n_rows + N_TEST, 3))
    lots = rng.integers(100, size=len(Z))
    effects = rng.standard_normal((100, 2))[lots]
    Y = Z @ rng.standard_normal((3, 2)) + effects + NOISE * rng.standard_normal(effects.shape)
    X = pl.DataFrame(Z).with_columns(lot=pl.Series([f"lot {lot}" for lot in lots]))
    return replace(Case.of(np.hstack([Z, effects]), Y), X=X[:n_rows], test_X=X[n_rows:])


def spectra(n_rows: int, rng: Rng) -> Case:
    """Three of five constituents from 200 channels, under scatter and a sloping baseline."""
    channels = np.linspace(0, 1, 200)
    peaks, widths = rng.random((5, 3, 1)), rng.uniform(0.02, 0.08, (5, 3, 1))
    pure = np.exp(-(((channels - peaks) / widths) ** 2)).sum(axis=1)
    amounts = rng.dirichlet([4] * 5, n_rows + N_TEST)
    gain, offset, slope = rng.standard_normal((3, len(amounts), 1))
    noise = 0.003 * rng.standard_normal((len(amounts), len(channels)))
    measured = amounts @ pure * np.exp(0.2 * gain) + 0.5 * (offset + slope * channels) + noise
    case = Case.of(amounts @ pure + noise, amounts[:, :3] + rng.normal(0, 0.002, (len(noise), 3)))
    X, test_X = np.split(measured, [n_rows])
    return replace(case, X=X, test_X=test_X, options={"spectrum": list(range(len(channels)))})


KINDS: dict[str, Callable[[Rng], Case]] = {
    f"{name}, {n_rows:,} rows": partial(make, n_rows)
    for name, make, sizes in [
        ("misplaced values", misplaced_values, (400,)),
        ("log-normal", log_normal, (300,)),
        ("power law", power_law, (300,)),
        ("30% censored", censored, (300,)),
        ("fixed total", fixed_total, (200,)),
        ("replicated settings", replicated, (120,)),
        ("100 levels", many_levels, (600,)),
        ("scattered spectra", spectra, (100,)),
    ]
    for n_rows in sizes
}
