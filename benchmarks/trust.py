"""The trust audit: how honest and how sharp `auto`'s distribution is on real tables.

    python benchmarks/trust.py                    # every case that is not recorded yet
    python benchmarks/trust.py --again '* auto'   # the cases whose names match a pattern

Each case is added to results/trust.csv as it finishes, so the script may be stopped and run again.
It then rewrites the tables of docs/trust.md.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import real_tables as real
from pages import DOCS, fill_tables, markdown
from records import HERE, LARGE_SETS, SMALL_SETS, add, recorded
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.model_selection import RepeatedKFold
from sklearn.preprocessing import StandardScaler

import mtreg
from mtreg.data.dataset import Dataset
from mtreg.model.training import TableOptions, TrainingData
from mtreg.numerics.arrays import spaced_rows

RECORD = HERE / "results" / "trust.csv"
COVERAGE, DRAWS = 0.9, 400
QUANTILES = [0.1, 0.3, 0.5, 0.7, 0.9]
_MOST_ROWS_FOR_FOLDS, _MOST_TARGETS = 5000, 32

Fold = tuple[Any, np.ndarray, Any, np.ndarray]  # the training X and Y, then the new ones
Trial = tuple[Any, np.ndarray, np.ndarray]  # a prediction, its truth, and the training targets


def shuffled_folds(read: Callable[[], real.Table]) -> Iterator[Fold]:
    X, Y, _ = read()
    splitter = RepeatedKFold(n_splits=5, n_repeats=3 if len(Y) < 200 else 1, random_state=0)
    for train, test in islice(splitter.split(Y), 1 if len(Y) > _MOST_ROWS_FOR_FOLDS else None):
        yield X[train], Y[train], X[test], Y[test]


def on_folds(read: Callable[[], real.Table]) -> Iterator[Trial]:
    model = mtreg.make_model(random_state=0, **read().options)
    for X, Y, new, truth in shuffled_folds(read):
        yield model.fit(X, Y).predict_distribution(new), truth, Y


def in_service(name: str, *, is_updated: bool) -> Iterator[Trial]:
    """Predict a log's later rows: by a plain model, or with history and the lab's results."""
    log, (X, Y, _) = real.LOGS[name], real.log(name)
    fitted, later = np.split(np.arange(len(X)), [log.n_fitted])
    model = mtreg.make_model(history=is_updated, random_state=0)
    model.fit(X[fitted], Y[fitted], time=fitted)
    arrivals = np.arange(log.delay, len(later), log.every) if is_updated else []
    for number, rows in enumerate(np.split(later, arrivals)):
        yield model.predict_distribution(X[rows], time=rows), Y[rows], Y[fitted]
        if number < len(arrivals):
            sample = later[number * log.every]
            given = np.union1d(sample, rows)
            results = np.where(given[:, None] == sample, Y[given], np.nan)
            model.update(X[given], results, time=given)


def crps(draws: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The unbiased estimate of E|x − y| − E|x − x′| / 2, for each row and target."""
    n_draws = len(draws)
    weights = (2 * np.arange(n_draws) - n_draws + 1) / (n_draws * (n_draws - 1))
    return np.abs(draws - truth).mean(axis=0) - np.tensordot(weights, np.sort(draws, axis=0), 1)


def audit(trials: Iterator[Trial]) -> dict[str, float]:
    """Return the joint coverage, the largest calibration gap of any target, and the CRPS."""
    inside, scores, all_draws, all_truth = [], [], [], []
    for prediction, truth, training in trials:
        lower, upper = prediction.limits(COVERAGE)
        is_missed = ((truth < lower) | (truth > upper)).any(axis=1)
        inside.append(~is_missed[~np.isnan(truth).all(axis=1)])
        # A field is judged at a few places, among those at which it varies.
        spreads = np.nanstd(training, axis=0)
        varying = np.flatnonzero(spreads > 0)
        places = varying[spaced_rows(len(varying), _MOST_TARGETS)]
        draws = prediction.sample(DRAWS, random_state=0)
        scores.append(np.ravel(crps(draws[..., places], truth[:, places]) / spreads[places]))
        places = spaced_rows(truth.shape[1], _MOST_TARGETS)
        all_draws.append(draws[..., places])
        all_truth.append(truth[:, places])
    draws, truth = np.concatenate(all_draws, axis=1), np.concatenate(all_truth)
    return {
        "box": np.concatenate(inside).mean(),
        "gap": max(calibration_gap(draws[..., at], own) for at, own in enumerate(truth.T)),
        "crps": np.nanmean(np.concatenate(scores)),
    }


def calibration_gap(draws: np.ndarray, truth: np.ndarray) -> float:
    """Return how far the mean chance of lying below a quantile is from the share that does."""
    is_measured = ~np.isnan(truth)
    draws, truth = draws[:, is_measured], truth[is_measured]
    if np.ptp(truth) <= 1e-9 * np.abs(truth).max():
        return 0.0
    limits = np.quantile(truth, QUANTILES)
    return max(abs(np.mean(draws <= limit) - np.mean(truth <= limit)) for limit in limits)


def gaussian_process(X: Any, Y: Any, new: Any, rng: np.random.Generator) -> np.ndarray:
    """A length scale, an amplitude and a noise by marginal likelihood, shared by the targets."""
    kernel = ConstantKernel() * RBF(np.sqrt(X.shape[1])) + WhiteKernel(0.1)
    model = GaussianProcessRegressor(kernel, normalize_y=True).fit(X, Y)
    mean, std = model.predict(new, return_std=True)
    return rng.normal(mean, std, (DRAWS, *mean.shape))


def forest(X: Any, Y: Any, new: Any, rng: np.random.Generator) -> np.ndarray:
    """The predictions of the 100 trees of a forest for each target, as they are."""
    make = partial(RandomForestRegressor, max_features=1 / 3, random_state=0)
    draws = [[tree.predict(new) for tree in make().fit(X, y).estimators_] for y in Y.T]
    return np.moveaxis(draws, 0, -1)


def peer(draw: Callable[..., np.ndarray], folds: Iterator[Fold]) -> dict[str, float]:
    scores = []
    for X, Y, new, truth in folds:
        data = TrainingData.of(Dataset.of(X, Y), TableOptions())
        scaler = StandardScaler().fit(data.inputs)
        inputs, new_inputs = map(scaler.transform, (data.inputs, data.encoding.transform(new)))
        scores.append(crps(draw(inputs, Y, new_inputs, np.random.default_rng(0)), truth) / Y.std(0))
    return {"crps": np.concatenate(scores).mean()}


TABLES = {
    **{name: partial(real.standard_set, name) for name in [*SMALL_SETS, *LARGE_SETS]},
    **real.LAB_TABLES,
    **{name.replace("_", " "): partial(real.field, name) for name in real.FIELDS},
}
TRIALS = {
    **{name: partial(on_folds, read) for name, read in TABLES.items()},
    **{f"{name}, updated": partial(in_service, name, is_updated=True) for name in real.LOGS},
    **{f"{name}, left alone": partial(in_service, name, is_updated=False) for name in real.LOGS},
}
PEERS = {"forest": forest, "process": gaussian_process}
CASES = {
    **{(name, "auto"): (audit, trials) for name, trials in TRIALS.items()},
    **{
        (name, method): (partial(peer, draw), partial(shuffled_folds, TABLES[name]))
        for name in SMALL_SETS
        for method, draw in PEERS.items()
    },
}


def write_page() -> None:
    found = {(row["dataset"], row["method"]): row for row in recorded(RECORD)}

    def figures(name: str) -> list[float]:
        own = [found[name, "auto"][figure] for figure in ("box", "gap", "crps")]
        return own + [found.get((name, method), {}).get("crps", np.nan) for method in PEERS]

    def line(label: str, values: Any) -> list[str]:
        digits = (2, 2, 3, 3, 3)
        cells = (f"{value:.{count}f}" for value, count in zip(values, digits, strict=True))
        return [label, *(cell.replace("nan", "") for cell in cells)]

    lines = [line(name, figures(name)) for name in TRIALS]
    means = np.mean([figures(name) for name in SMALL_SETS], axis=0)
    lines.insert(len(SMALL_SETS), line("**Mean of these 14**", means))
    heading = ["Table", "Coverage", "Gap", "CRPS", "Random forest", "Gaussian process"]
    fill_tables(DOCS / "trust.md", {"audit": markdown(heading, lines)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--again", action="store_true", help="also repeat recorded cases")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for case, (measure, folds) in CASES.items():
        is_recorded = any((row["dataset"], row["method"]) == case for row in recorded(RECORD))
        is_wanted = any(fnmatch(" ".join(case), pattern) for pattern in options.patterns)
        if is_wanted and (options.again or not is_recorded):
            add(RECORD, *case, **measure(folds()))
    if len(recorded(RECORD)) == len(CASES):
        write_page()


if __name__ == "__main__":
    main()
