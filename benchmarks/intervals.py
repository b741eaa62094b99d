"""The coverage of joint intervals, and the gain from known targets.

    python benchmarks/intervals.py [--method auto] [CASE ...]

On a standard set, each outer fold fits what `mtreg fit --coverage 0.9` fits, which shares its
calibration with `JointIntervals` and `KnownTargets`. Each finished case is kept under
benchmarks/runs; delete its file to measure it again.
"""

import argparse
import json
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import RepeatedKFold

import mtreg
from mtreg.evaluation.single_pass import fit_and_evaluate
from mtreg.tables.datasets import STANDARD_SETS

COVERAGE = 0.9
OUTER_FOLDS = 5
SMALL_SETS = [name for name, entry in STANDARD_SETS.items() if entry.n_rows < 2000]
REPEATS = {"andro": 4, "slump": 2, "jura": 2, "enb": 2, "wq": 2, "oes10": 2}
RUNS = Path(__file__).parent / "runs" / "intervals"

Figures = dict[str, float]
Table = tuple[np.ndarray, np.ndarray]


def box_figures(model: Any, X: Any, Y: np.ndarray) -> Figures:
    lower, upper = model.predict_interval(X, coverage=COVERAGE)
    low, high = model.predict_interval(X, coverage=COVERAGE, joint=False)
    figures = {
        "joint": ((lower <= Y) & (upper >= Y)).all(axis=1).mean(),
        "each": ((low <= Y) & (high >= Y)).mean(),
        "each, all at once": ((low <= Y) & (high >= Y)).all(axis=1).mean(),
    }
    try:
        level = 1 - (1 - COVERAGE) / Y.shape[1]
        low, high = model.predict_interval(X, coverage=level, joint=False)
    except mtreg.InputError:  # too few rows for Bonferroni's level
        return figures
    ratios = (upper - lower).mean(axis=0) / (high - low).mean(axis=0)
    return figures | {"width / Bonferroni": ratios.mean()}


def averaged(runs: list[Figures]) -> Figures:
    means = {key: np.mean([run[key] for run in runs if key in run]) for key in runs[0]}
    return means | {"splits": len(runs)}


def standard_set(name: str, method: str) -> Figures:
    X, targets = mtreg.read_xy(f"dataset:{name}")
    Y = targets.to_numpy().astype(float)
    is_odd = np.arange(Y.shape[1]) % 2 == 1
    squares = np.zeros((3, Y.shape[1]))  # of the mean, the model, and the model with known targets
    runs = []
    splitter = RepeatedKFold(n_splits=OUTER_FOLDS, n_repeats=REPEATS.get(name, 1), random_state=0)
    for train, test in splitter.split(Y):
        model = mtreg.make_model(method, random_state=0)
        fitted: Any = fit_and_evaluate(
            model, X[train], Y[train], coverage=COVERAGE, with_importance=False
        )[0]
        runs.append(box_figures(fitted, X[test], Y[test]))
        from_even = fitted.predict(X[test], known=np.where(is_odd, np.nan, Y[test]))
        from_odd = fitted.predict(X[test], known=np.where(is_odd, Y[test], np.nan))
        guesses = (
            Y[train].mean(axis=0),
            fitted.predict(X[test]),
            np.where(is_odd, from_even, from_odd),
        )
        squares += [((Y[test] - guess) ** 2).sum(axis=0) for guess in guesses]
    plain, sharp = np.sqrt(squares[1:] / squares[0])
    return averaged(runs) | {
        "1st, 3rd, … known": sharp[is_odd].mean() / plain[is_odd].mean() - 1,
        "2nd, 4th, … known": sharp[~is_odd].mean() / plain[~is_odd].mean() - 1,
    }


def signal(X: np.ndarray) -> np.ndarray:
    return np.column_stack([X[:, 1] + X[:, 2], np.sin(2 * X[:, 2]), X[:, 3] * X[:, 4]])


def skewed_rows(n_rows: int, rng: np.random.Generator) -> Table:
    X = rng.uniform(-1, 1, (n_rows, 5))
    noise = rng.lognormal(0, 0.7, (n_rows, 1)) + 0.5 * rng.exponential(size=(n_rows, 3))
    return X, (signal(X) + 0.3 * noise) * [1, 10, 100]


def uneven_rows(n_rows: int, rng: np.random.Generator) -> Table:
    X = rng.uniform(-1, 1, (n_rows, 8))
    return X, signal(X) + np.where(X[:, :1] > 0, 0.6, 0.2) * rng.normal(size=(n_rows, 3))


def boxed(method: str, table: Table) -> Any:
    model = mtreg.make_model(method, random_state=0)
    return mtreg.JointIntervals(model, random_state=0).fit(*table)


def skewed(method: str) -> Figures:
    """120 rows with skewed, dependent noise."""
    rng = np.random.default_rng(0)
    models = (boxed(method, skewed_rows(120, rng)) for _ in range(20))
    return averaged([box_figures(model, *skewed_rows(1000, rng)) for model in models])


def uneven(method: str) -> Figures:
    """5,000 rows whose noise is three times greater in one half of the input space."""
    rng = np.random.default_rng(0)
    halves = []
    for _ in range(5):
        model = boxed(method, uneven_rows(5000, rng))
        X, Y = uneven_rows(6000, rng)
        lower, upper = model.predict_interval(X, coverage=COVERAGE)
        covered = ((lower <= Y) & (upper >= Y)).all(axis=1)
        halves.append([covered[X[:, 0] < 0].mean(), covered[X[:, 0] > 0].mean()])
    calm, noisy = np.mean(halves, axis=0)
    return {"calm": calm, "noisy": noisy, "least": np.min(halves), "most": np.max(halves)}


def cost(method: str) -> Figures:
    """File size and CPU time for 2,000 predictions, with intervals over those without."""
    rng = np.random.default_rng(0)
    new, _ = uneven_rows(2000, rng)
    figures = {}
    for n_rows in (500, 3000):
        X, Y = uneven_rows(n_rows, rng)
        plain = mtreg.make_model(method, random_state=0).fit(X, Y)
        fitted: Any = fit_and_evaluate(plain, X, Y, coverage=COVERAGE, with_importance=False)[0]
        seconds = [
            cpu_seconds(predict, new) for predict in (plain.predict, fitted.predict_interval)
        ]
        figures[f"{n_rows} rows: MB"] = megabytes(fitted)
        figures[f"{n_rows} rows: size ×"] = megabytes(fitted) / megabytes(plain)
        figures[f"{n_rows} rows: time ×"] = seconds[1] / seconds[0]
    return figures


def cpu_seconds(function: Any, *arguments: Any) -> float:
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started


def megabytes(model: Any) -> float:
    with tempfile.TemporaryDirectory() as folder:
        mtreg.save(model, path := Path(folder) / "model.mtr")
        return path.stat().st_size / 1e6


def measured(case: str, method: str) -> Figures:
    path = RUNS / method / f"{case}.json"
    if not path.exists():
        started = time.process_time()
        figures = SYNTHETIC[case](method) if case in SYNTHETIC else standard_set(case, method)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(figures | {"CPU s": time.process_time() - started}))
    return json.loads(path.read_text())


SYNTHETIC = {"skewed": skewed, "uneven": uneven, "cost": cost}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*SMALL_SETS, *SYNTHETIC])
    parser.add_argument("--method", default="auto")
    options = parser.parse_args()
    warnings.simplefilter("ignore", mtreg.DataWarning)
    for case in options.cases:
        figures = measured(case, options.method)
        print(
            case, *(f"{key}: {value:.3f}" for key, value in figures.items()), sep=" | ", flush=True
        )
