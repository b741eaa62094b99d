"""A generated process with dead time and averaging, for the tests of history and updates."""

import numpy as np
from quiet import ignoring_warnings
from scipy.signal import lfilter

import mtreg

NOISE = 0.1


def process(n_rows=900, seed=0, *, dead_time=7, persistence=0.5):
    """Return times, three inputs and two targets.

    Both targets follow x0 after the dead time and a first-order response to x1. x2 acts at once.
    """
    rng = np.random.default_rng(seed)
    X = lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], rng.normal(size=(n_rows, 3)), 0)
    delayed = X[(np.arange(n_rows) - dead_time).clip(0), 0]
    averaged = lfilter([0.15], [1, -0.85], X[:, 1])
    Y = np.column_stack([2 * delayed + 3 * averaged + X[:, 2], delayed - 2 * averaged + 10])
    return np.arange(n_rows, dtype=float), X, Y + NOISE * rng.normal(size=Y.shape)


def static(n_rows=900, seed=0, *, correlation=0.0):
    """Return the same of a process without memory, whose noise is 1."""
    rng = np.random.default_rng(seed)
    X, noise = rng.normal(size=(n_rows, 3)), rng.normal(size=(n_rows, 2))
    noise[:, 1] = correlation * noise[:, 0] + np.sqrt(1 - correlation**2) * noise[:, 1]
    return np.arange(n_rows, dtype=float), X, X @ [[4, 1], [-2, 3], [1, 2]] + noise


def fitted(t, X, Y, n_rows=400, method="br", **options):
    with ignoring_warnings():
        return mtreg.make_model(method, **options).fit(X[:n_rows], Y[:n_rows], time=t[:n_rows])


def sampled(Y, every):
    """Return the targets with a result in every so many rows only."""
    return np.where(np.arange(len(Y))[:, None] % every == 0, Y, np.nan)


def rmse(errors):
    return np.sqrt(np.nanmean(errors**2, axis=0))
