"""The coverage of joint intervals and the gain from known targets, for docs/intervals.md.

    python benchmarks/intervals.py                    # every case that is not recorded yet
    python benchmarks/intervals.py --again '* auto'   # the cases whose names match a pattern

Each case is added to results/intervals.csv as it finishes, so the script may be stopped and run
again. It then rewrites the page's tables.
"""

import argparse
import time
import warnings
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pages import DOCS, fill_tables, markdown
from sklearn.model_selection import RepeatedKFold

import mtreg
from mtreg.evaluation.single_pass import fit_and_evaluate
from mtreg.io.datasets import STANDARD_SETS
from mtreg.io.writing import write_table

COVERAGE = 0.9
RECORD = Path(__file__).parent / "results" / "intervals.csv"
SMALL_SETS = [name for name, entry in STANDARD_SETS.items() if entry.n_rows < 2000]
COVERAGE_SETS = ["andro", "slump", "jura", "enb", "oes10", "wq"]

Figures = dict[str, float]
Table = tuple[np.ndarray, np.ndarray]


def inside(box: tuple[np.ndarray, np.ndarray], Y: np.ndarray) -> np.ndarray:
    lower, upper = box
    return (lower <= Y) & (upper >= Y)


def box_figures(model: Any, X: Any, Y: np.ndarray) -> Figures:
    box = model.predict_interval(X, coverage=COVERAGE)
    separate = inside(model.predict_interval(X, coverage=COVERAGE, joint=False), Y)
    figures = {
        "joint": inside(box, Y).all(axis=1).mean(),
        "each": separate.mean(),
        "each_at_once": separate.all(axis=1).mean(),
    }
    try:
        level = 1 - (1 - COVERAGE) / Y.shape[1]
        bonferroni = model.predict_interval(X, coverage=level, joint=False)
    except mtreg.InputError:  # too few rows for that level
        return figures
    widths, theirs = ((upper - lower).mean(axis=0) for lower, upper in (box, bonferroni))
    return figures | {"width": (widths / theirs).mean()}


def averaged(runs: list[Figures]) -> Figures:
    means = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
    return means | {"splits": len(runs)}


def standard_set(name: str, method: str, repeats: int) -> Figures:
    """Each of five folds in turn tests the model of `mtreg fit --coverage 0.9`."""
    X, targets = mtreg.read_xy(f"dataset:{name}")
    Y = targets.to_numpy().astype(float)
    model = mtreg.make_model(method, random_state=0)
    coverage = COVERAGE if name in COVERAGE_SETS else None
    is_first = np.arange(Y.shape[1]) % 2 == 0
    squares = np.zeros((3, Y.shape[1]))  # of the mean, the model, and the model with known targets
    runs = []
    for train, test in RepeatedKFold(n_splits=5, n_repeats=repeats, random_state=0).split(Y):
        fitted: Any = fit_and_evaluate(
            model, X[train], Y[train], coverage=coverage, with_importance=False
        )[0]
        runs.append(box_figures(fitted, X[test], Y[test]) if coverage else {})
        from_first = fitted.predict(X[test], known=np.where(is_first, Y[test], np.nan))
        from_second = fitted.predict(X[test], known=np.where(is_first, np.nan, Y[test]))
        sharpened = np.where(is_first, from_second, from_first)
        guesses = (Y[train].mean(axis=0), fitted.predict(X[test]), sharpened)
        squares += [((Y[test] - guess) ** 2).sum(axis=0) for guess in guesses]
    plain, sharp = np.sqrt(squares[1:] / squares[0])
    return averaged(runs) | {"known": sharp.mean() / plain.mean() - 1}


def signal(X: np.ndarray) -> np.ndarray:
    return np.column_stack([X[:, 1] + X[:, 2], np.sin(2 * X[:, 2]), X[:, 3] * X[:, 4]])


def skewed_rows(n_rows: int, rng: np.random.Generator) -> Table:
    X = rng.uniform(-1, 1, (n_rows, 5))
    noise = rng.lognormal(0, 0.7, (n_rows, 1)) + 0.5 * rng.exponential(size=(n_rows, 3))
    return X, (signal(X) + 0.3 * noise) * [1, 10, 100]


def uneven_rows(n_rows: int, rng: np.random.Generator) -> Table:
    X = rng.uniform(-1, 1, (n_rows, 8))
    return X, signal(X) + np.where(X[:, :1] > 0, 0.6, 0.2) * rng.normal(size=(n_rows, 3))


def boxed(method: str, table: Table, *, adaptive: bool = True) -> Any:
    model = mtreg.make_model(method, random_state=0)
    return mtreg.JointIntervals(model, adaptive=adaptive, random_state=0).fit(*table)


def skewed(method: str, n_tables: int) -> Figures:
    """120 rows with skewed, dependent noise."""
    rng = np.random.default_rng(0)
    models = (boxed(method, skewed_rows(120, rng)) for _ in range(n_tables))
    return averaged([box_figures(model, *skewed_rows(1000, rng)) for model in models])


def uneven(method: str, *, adaptive: bool) -> Figures:
    """5,000 rows whose noise is three times greater in one half of the input space."""
    rng = np.random.default_rng(0)
    halves = []
    for _ in range(5):
        model = boxed(method, uneven_rows(5000, rng), adaptive=adaptive)
        X, Y = uneven_rows(6000, rng)
        covered = inside(model.predict_interval(X, coverage=COVERAGE), Y).all(axis=1)
        halves.append([covered[X[:, 0] < 0].mean(), covered[X[:, 0] > 0].mean()])
    calm, noisy = np.mean(halves, axis=0)
    return {"calm": calm, "noisy": noisy}


CASES = {
    **{f"{name} br": partial(standard_set, name, "br", 2) for name in SMALL_SETS},
    "skewed br": partial(skewed, "br", 100),
    "uneven auto": partial(uneven, "auto", adaptive=True),
    "uneven-constant br": partial(uneven, "br", adaptive=False),
    "skewed auto": partial(skewed, "auto", 10),
    **{
        f"{name} auto": partial(standard_set, name, "auto", 1)
        for name in ("andro", "slump", "jura")
    },
}


def recorded() -> dict[str, Figures]:
    results: dict[str, Figures] = {}
    for case, figure, value in pl.read_csv(RECORD).rows() if RECORD.exists() else []:
        results.setdefault(case, {})[figure] = value
    return results


def record(case: str) -> None:
    started = time.process_time()
    figures = CASES[case]() | {"cpu_seconds": time.process_time() - started}
    rounded = {figure: round(float(value), 4) for figure, value in figures.items()}
    print(case, rounded, flush=True)
    results = recorded() | {case: rounded}
    rows = [(name, *pair) for name in CASES for pair in results.get(name, {}).items()]
    write_table(pl.DataFrame(rows, schema=["case", "figure", "value"], orient="row"), RECORD)


def write_page() -> None:
    results = recorded()

    def cells(case: str, style: str, *figures: str) -> list[str]:
        found = results.get(case, {})
        return [format(found[figure], style) if figure in found else "" for figure in figures]

    def rows(names: list[str], style: str, *figures: str) -> list[list[str]]:
        """A cell has the figure of `br`, then in brackets that of `auto` if it was measured."""

        def cell(name: str, figure: str) -> str:
            plain, blend = (cells(f"{name} {m}", style, figure)[0] for m in ("br", "auto"))
            return f"{plain} ({blend})" if blend else plain

        return [[name, *(cell(name, figure) for figure in figures)] for name in names]

    halves = {"uneven auto": "`auto`", "uneven-constant br": "`br`, `adaptive=False`"}
    gains = zip(*rows(SMALL_SETS, "+z.0%", "known"), strict=True)
    tables = {
        "coverage": markdown(
            ["Data", "Joint", "Each", "Each, all at once", "Width"],
            rows([*COVERAGE_SETS, "skewed"], ".2f", "joint", "each", "each_at_once", "width"),
        ),
        "halves": markdown(
            ["Model", "Calm half", "Noisy half"],
            [[label, *cells(case, ".2f", "calm", "noisy")] for case, label in halves.items()],
        ),
        "known": markdown(list(next(gains)), [list(next(gains))]),
    }
    fill_tables(DOCS / "intervals.md", tables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--again", action="store_true", help="also repeat recorded cases")
    options = parser.parse_args()
    warnings.simplefilter("ignore", mtreg.DataWarning)
    for case in CASES:
        is_wanted = any(fnmatch(case, pattern) for pattern in options.patterns)
        if is_wanted and (options.again or case not in recorded()):
            record(case)
    write_page()


if __name__ == "__main__":
    main()
