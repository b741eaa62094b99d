"""`auto` on simulated fields, beside cubic radial basis interpolation, for docs/fields.md.

    python benchmarks/fields.py [errors] [size]

Each field is fitted three times, with a random fifth of its runs held out.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import real_tables as real
from pages import DOCS, fill_tables, markdown
from scipy.interpolate import RBFInterpolator
from speed_trials import isolated, measuring

import mtreg


def relative_l2(truth: np.ndarray, predictions: np.ndarray) -> float:
    return np.mean(np.linalg.norm(truth - predictions, axis=1) / np.linalg.norm(truth, axis=1))


def one_draw(name: str, seed: int) -> list[float]:
    """Return both errors, the coverage of the peak and the mean, the seconds and the megabytes."""
    X, Y, _ = real.field(name)
    test, train = np.split(np.random.default_rng(seed).permutation(len(X)), [len(X) // 5])
    started = time.process_time()
    model = mtreg.make_model(random_state=0).fit(X[train], Y[train])
    seconds = time.process_time() - started
    with tempfile.TemporaryDirectory() as folder:
        mtreg.save(model, Path(folder, "field.mtr"))
        megabytes = Path(folder, "field.mtr").stat().st_size / 1e6

    scaled = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
    spline = RBFInterpolator(scaled[train], Y[train], kernel="cubic")(scaled[test])
    errors = [relative_l2(Y[test], guess) for guess in (model.predict(X[test]), spline)]
    draws, held = model.predict_distribution(X[test]).sample(400, random_state=0), []
    for summary in (np.max, np.mean):
        lower, upper = np.quantile(summary(draws, axis=2), [0.05, 0.95], axis=0)
        truth = summary(Y[test], axis=1)
        held.append(np.mean((lower <= truth) & (truth <= upper)))
    return [*errors, *held, seconds, megabytes]


def errors() -> None:
    lines = []
    for name in real.FIELDS:
        own, spline, peak, mean, seconds, size = np.mean([one_draw(name, s) for s in range(3)], 0)
        figures = f"{own:.3g} {own / spline:.2f} {peak:.2f} {mean:.2f} {seconds:.1f} {size:.1f}"
        lines.append([name.replace("_", " "), *figures.split()])
        print(*lines[-1], flush=True)
    heading = ["Field", "Relative L2 error", "Over the spline's", "Peak held", "Mean held"]
    fill_tables(DOCS / "fields.md", {"fields": markdown([*heading, "Seconds", "File, MB"], lines)})


def moving_bump(n_targets: int) -> dict[str, float]:
    X = np.random.default_rng(0).random((200, 3))
    places = np.linspace(0, 1, n_targets)
    Y = (1 + X[:, [1]]) * np.exp(-(((places - X[:, [0]]) / (0.1 + 0.2 * X[:, [2]])) ** 2))
    mtreg.make_model().fit(X, Y[:, :60])  # so that the imports are not timed
    with measuring() as figures:
        mtreg.make_model(random_state=0).fit(X, Y).predict_distribution(X[:1]).interval()
    return figures


def size() -> None:
    for n_targets in (10_000, 100_000):
        print(f"200 runs of {n_targets:,} targets:", isolated(moving_bump, n_targets))


if __name__ == "__main__":
    warnings.simplefilter("ignore", mtreg.DataWarning)
    parts = {"errors": errors, "size": size}
    for part in sys.argv[1:] or parts:
        parts[part]()
