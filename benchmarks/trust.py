"""How honest and how sharp the distribution of one Python fit is, for docs/distribution.md.

    python benchmarks/distribution.py                    # every case that is not recorded yet
    python benchmarks/distribution.py --again '* auto'   # the cases whose names match a pattern

Each case is added to results/distribution.csv as it finishes, so the script may be stopped and
run again. It then rewrites the page's tables.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from intervals import skewed_rows
from pages import DOCS, fill_tables, markdown
from records import HERE, SMALL_SETS, add, recorded
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.model_selection import RepeatedKFold
from sklearn.preprocessing import StandardScaler

import mtreg
from mtreg.data.dataset import Dataset
from mtreg.model.training import TableOptions, TrainingData

RECORD = HERE / "results" / "distribution.csv"
COVERAGE, DRAWS, BINS, SPECS = 0.9, 400, 10, 12
SKEWED_TABLES = {50: 40, 100: 20, 300: 10, 1000: 5, 5000: 3}  # by their rows

Fold = tuple[Any, np.ndarray, Any, np.ndarray]  # the training X and Y, then the new ones


def standard_folds(name: str) -> Iterator[Fold]:
    X, targets = mtreg.read_xy(f"dataset:{name}")
    Y = targets.to_numpy().astype(float)
    splitter = RepeatedKFold(n_splits=5, n_repeats=3 if len(Y) < 200 else 1, random_state=0)
    for train, test in splitter.split(Y):
        yield X[train], Y[train], X[test], Y[test]


def skewed_folds(n_rows: int) -> Iterator[Fold]:
    for seed in range(SKEWED_TABLES[n_rows]):
        rng = np.random.default_rng([n_rows, seed])
        yield *skewed_rows(n_rows, rng), *skewed_rows(1000, rng)


def crps(draws: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The unbiased estimate of E|x − y| − E|x − x′| / 2, for each row and target."""
    n_draws = len(draws)
    weights = (2 * np.arange(n_draws) - n_draws + 1) / (n_draws * (n_draws - 1))
    return np.abs(draws - truth).mean(axis=0) - np.tensordot(weights, np.sort(draws, axis=0), 1)


def random_specs(Y: np.ndarray, rng: np.random.Generator) -> Iterator[dict[int, tuple]]:
    """One to three targets, each at least or at most a value between two training values."""
    for _ in range(SPECS):
        spec = {}
        for target in rng.permutation(Y.shape[1])[: rng.integers(1, 4)]:
            values = np.unique(Y[:, target])
            limit = np.quantile(Y[:, target], rng.uniform(0.1, 0.9))
            limit = (limit + values[values > limit].min(initial=values[-1])) / 2
            spec[int(target)] = (limit, None) if rng.random() < 0.5 else (None, limit)
        yield spec


def passes(spec: dict[int, tuple], Y: np.ndarray) -> np.ndarray:
    met = [Y[:, at] <= high if low is None else Y[:, at] >= low for at, (low, high) in spec.items()]
    return np.all(met, axis=0)


def ours(method: str, folds: Iterator[Fold]) -> dict[str, float]:
    rng = np.random.default_rng(0)
    inside, scores, chances, outcomes = [], [], [], []
    for X, Y, new, truth in folds:
        p = mtreg.make_model(method, random_state=0).fit(X, Y).predict_distribution(new)
        lower, upper = p.interval(COVERAGE)
        inside.append(((lower <= truth) & (truth <= upper)).all(axis=1))
        scores.append(crps(p.sample(DRAWS, random_state=0), truth) / Y.std(axis=0))
        for spec in random_specs(Y, rng):
            chances.append(p.probability(spec))
            outcomes.append(passes(spec, truth))
    chance, outcome = np.concatenate(chances), np.concatenate(outcomes)
    bins = np.minimum(chance * BINS, BINS - 1).astype(int)
    figures = {"box": np.concatenate(inside).mean(), "crps": np.concatenate(scores).mean()}
    for name, values in [("rows", None), ("said", chance), ("passed", outcome)]:
        sums = np.bincount(bins, values, BINS) / len(bins)
        figures |= {f"{name}_{number}": value for number, value in enumerate(sums)}
    return figures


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


TABLES = {name: partial(standard_folds, name) for name in SMALL_SETS}
SKEWED = {f"skewed-{n_rows}": partial(skewed_folds, n_rows) for n_rows in SKEWED_TABLES}
CASES = {
    **{(name, "auto"): (partial(ours, "auto"), folds) for name, folds in (TABLES | SKEWED).items()},
    **{(name, "forest"): (partial(peer, forest), folds) for name, folds in TABLES.items()},
    **{(name, "process"): (partial(peer, gaussian_process), f) for name, f in TABLES.items()},
}


def write_page() -> None:
    results = pl.DataFrame(recorded(RECORD), infer_schema_length=None)
    found = {(row["dataset"], row["method"]): row for row in results.to_dicts()}
    columns = [("auto", "box"), ("auto", "crps"), ("process", "crps"), ("forest", "crps")]
    values = np.array([[found[name, m][figure] for m, figure in columns] for name in SMALL_SETS])
    rows = [*zip(SMALL_SETS, values, strict=True), ("**Mean**", values.mean(axis=0))]
    pooled = results.filter(pl.col("dataset").is_in(SMALL_SETS), method="auto").sum().to_dicts()[0]
    said, passed = (
        np.array([pooled[f"{name}_{at}"] / pooled[f"rows_{at}"] for at in range(BINS)])
        for name in ("said", "passed")
    )
    tables = {
        "sets": markdown(
            ["Set", "Box", "CRPS of `auto`", "Gaussian process", "Random forest"],
            [[name, *(f"{value:.3f}" for value in row)] for name, row in rows],
        ),
        "skewed": markdown(
            ["Training rows", *(f"{n_rows:,}" for n_rows in SKEWED_TABLES)],
            [["Box", *(f"{found[name, 'auto']['box']:.3f}" for name in SKEWED)]],
        ),
        "chances": markdown(
            ["Said", *(f"{value:.2f}" for value in said), "Mean gap"],
            [["Passed", *(f"{value:.2f}" for value in passed), f"{abs(said - passed).mean():.3f}"]],
        ),
    }
    fill_tables(DOCS / "distribution.md", tables)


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
