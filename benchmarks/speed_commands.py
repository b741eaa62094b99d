"""The trials of speed.py that measure what `mtreg explain --row` costs, and how precise it is."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import mtreg

_EFFORT_FOR_EXACT_VALUES = 1000


def _demo() -> tuple[Any, Any, Any]:
    return mtreg.make_model(random_state=0), *mtreg.read_xy("dataset:demo")


def _grown_tree() -> tuple[Any, Any, Any]:
    X = np.random.default_rng(0).normal(size=(1500, 10))
    Y = np.c_[X[:, :3].prod(axis=1) + X[:, 3], X.max(axis=1), np.sin(X.sum(axis=1))]
    return mtreg.make_model("pct", significance=1), X, Y


def _many_targets(n_directions: int, noise: float) -> tuple[Any, Any, Any]:
    """Return 300 targets that depend on so many directions among ten inputs."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 10))
    hidden = np.sin(X @ rng.normal(size=(10, n_directions)) / 3)
    Y = hidden @ rng.normal(size=(n_directions, 300)) / np.sqrt(n_directions)
    return mtreg.make_model(random_state=0), X, Y + noise * rng.normal(size=Y.shape)


# Each case has the words of its row in the table, and a function that gives a model, X and Y.
EXPLAINED: dict[str, tuple[str, Callable[[], tuple[Any, Any, Any]]]] = {
    "demo": ("`auto` on `dataset:demo`, 178 × 11 × 3", _demo),
    "tree": ("A fully grown tree, 1,500 × 10 × 3, with strong interactions", _grown_tree),
    "field": ("`auto` on a field, 200 × 10 × 300", lambda: _many_targets(8, 0.05)),
    "apart": ("`auto` on noisy targets, 200 × 10 × 300", lambda: _many_targets(300, 1.0)),
}


def explain(case: str) -> dict[str, float]:
    """Time the fit and one explanation. With few targets, compare four rows with exact values."""
    model, X, Y = EXPLAINED[case][1]()
    mtreg.make_model().fit(np.arange(30.0)[:, None], np.sin(np.arange(30)))  # loads the modules
    has_few_targets = Y.shape[1] < 10
    rows = X[:4] if has_few_targets else X[:1]
    started = time.process_time()
    model.fit(X, Y)
    fitted = time.process_time()
    sampled = mtreg.attribute(model, rows)
    figures = {
        "fit_seconds": fitted - started,
        "seconds": (time.process_time() - fitted) / len(rows),
    }
    if has_few_targets:
        exact = mtreg.attribute(model, rows, effort=_EFFORT_FOR_EXACT_VALUES)
        assert exact.is_exact and not sampled.is_exact
        figures["error"] = (abs(sampled.values - exact.values) / np.asarray(Y).std(axis=0)).max()
    return figures
