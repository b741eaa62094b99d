"""Synthetic problems of kinds that the standard sets lack. `auto` was developed on these too."""

from collections.abc import Callable

import numpy as np
from problems import steps

Table = tuple[np.ndarray, np.ndarray]


def _absorbance(n_rows: int, n_channels: int, bend: float, rng: np.random.Generator) -> Table:
    channels = np.linspace(0, 1, n_channels)
    peaks, widths = rng.random((7, 3, 1)), rng.uniform(0.05, 0.25, (7, 3, 1))
    pure = np.exp(-(((channels - peaks) / widths) ** 2)).sum(axis=1)
    amounts = rng.dirichlet([6, 3, 3, 2, 1, 1, 1], n_rows)
    offset, slope, gain = rng.standard_normal((3, n_rows, 1))
    clean = (amounts @ pure + 0.5 * offset + 0.1 * slope * channels) * np.exp(bend * gain)
    X = clean - 0.1 * bend * clean**2 + 3e-4 * rng.standard_normal(clean.shape)
    return X, amounts[:, :3] + 0.004 * rng.standard_normal((n_rows, 3))


def scattered_spectra(n_rows: int, rng: np.random.Generator) -> Table:
    """Three concentrations from 100 channels, under a baseline and strong scatter."""
    return _absorbance(n_rows, 100, 0.25, rng)


def wide_spectra(n_rows: int, rng: np.random.Generator) -> Table:
    """The same from 600 channels, almost linear."""
    return _absorbance(n_rows, 600, 0.03, rng)


def simulation(n_rows: int, rng: np.random.Generator) -> Table:
    """Two faint faults from 14 noiseless readings, which mostly follow the operating point."""
    load = rng.integers(1, 10, (n_rows, 1)) / 9
    faults = rng.random((n_rows, 2))
    powers, phases = rng.uniform(0.5, 3, 14), rng.uniform(0, 6, 14)
    effect = faults @ rng.standard_normal((2, 14)) * (1 + 0.7 * np.sin(5 * load + phases))
    return np.round(load**powers * np.exp(0.02 * effect) + 0.01 * np.tanh(effect), 5), faults


def sensor_log(n_rows: int, rng: np.random.Generator) -> Table:
    """Three skewed concentrations from cross-sensitive sensors that drift with the weather."""
    state = rng.standard_normal((n_rows, 7))
    for row in range(1, n_rows):
        state[row] = 0.97 * state[row - 1] + 0.243 * state[row]
    gases = np.exp(0.5 * state[:, :3] + 0.4 * state[:, 3:4])
    weather = state[:, 4:]
    response = np.log1p(gases @ rng.random((3, 6)) ** 2)
    sensors = response * (1 + 0.15 * np.tanh(weather @ rng.standard_normal((3, 6))))
    X = np.hstack([sensors + 0.02 * rng.standard_normal(sensors.shape), weather[:, :2]])
    return X, gases * np.exp(0.05 * rng.standard_t(4, gases.shape))


def faint_signal(n_rows: int, rng: np.random.Generator) -> Table:
    """Two heavy-tailed targets that 25 inputs hardly explain."""
    X = np.hstack([rng.standard_normal((n_rows, 10)), rng.random((n_rows, 15)) < 0.2])
    return X, np.exp(0.2 * X[:, :2] + 0.3 * X[:, 10:11] + rng.standard_normal((n_rows, 2)))


def many_targets(n_rows: int, rng: np.random.Generator) -> Table:
    """60 noisy targets that share three factors, from 120 correlated three-level markers."""
    walk = rng.standard_normal((n_rows, 120))
    for column in range(1, 120):
        walk[:, column] = 0.8 * walk[:, column - 1] + 0.6 * walk[:, column]
    X = np.digitize(walk, [-0.7, 0.7]).astype(float)
    factors = X[:, [7, 40, 90]] + X[:, [20, 60, 110]] + 0.7 * rng.standard_normal((n_rows, 3))
    return X, factors @ rng.standard_normal((3, 60)) + 1.5 * rng.standard_normal((n_rows, 60))


def separate_causes(n_rows: int, rng: np.random.Generator) -> Table:
    """Three targets, each a smooth function of its own few of 15 inputs."""
    X = rng.random((n_rows, 15))
    Y = np.column_stack(
        [
            2 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 4 * (X[:, 2] - 0.5) ** 2 + X[:, 3],
            np.arctan((3 * X[:, 4] * X[:, 5] - 1) / (X[:, 6] + 0.2)),
            np.cos(2 * (X[:, 7] + X[:, 8] - X[:, 9] + X[:, 0])),
        ]
    )
    return X, Y + 0.05 * rng.standard_normal(Y.shape)


def thresholds(n_rows: int, rng: np.random.Generator) -> Table:
    """Three targets, each a sum of ten steps on some of 15 inputs."""
    return steps(n_rows, 15, 3, seed=int(rng.integers(2**31)))


# The generator, and the training rows that it is given.
KINDS: dict[str, tuple[Callable[[int, np.random.Generator], Table], int]] = {
    "scattered spectra": (scattered_spectra, 200),
    "wide spectra": (wide_spectra, 70),
    "small simulation": (simulation, 600),
    "faint signal": (faint_signal, 450),
    "many targets": (many_targets, 55),
    "separate causes": (separate_causes, 500),
    "thresholds": (thresholds, 600),
    "simulation": (simulation, 10_000),
    "sensor log": (sensor_log, 8000),
    "long sensor log": (sensor_log, 30_000),
    "separate causes, long": (separate_causes, 5000),
}


def training_and_test(kind: str, seed: int, n_test: int = 1000) -> tuple[np.ndarray, ...]:
    """X and Y to train on, then X and Y to test on."""
    generate, n_training = KINDS[kind]
    rng = np.random.default_rng(seed)
    X, Y = generate(n_training + n_test, rng)
    training, test = np.split(rng.permutation(len(X)), [n_training])
    return X[training], Y[training], X[test], Y[test]
