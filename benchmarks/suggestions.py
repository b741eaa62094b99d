"""Whether suggested rows really pass, how soon a table's rare rows are found, and the cost.

    python benchmarks/suggestions.py [honesty | tables | cost ...]

Each result is added to results/suggestions.csv as it ends; delete its lines to have it measured
again. With no argument, the tables in docs/suggest.md are written anew.
"""

import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
import polars as pl
from closed_loops import fit, mixture, names_of
from design_problems import PROBLEMS, RESULTS, KnownFunction
from pages import DOCS, fill_tables, markdown
from scipy.special import ndtr

import mtreg

RECORD = RESULTS / "suggestions.csv"
METHODS = ("gp", "auto")
SIZES, NOISE = (30, 150), 0.03
# The hypervolume lacking with BoTorch 0.18, measured separately by the same protocol, as means of 5
# seeds. Loops that botorch_loops.py has recorded take their place.
BOTORCH_MEANS = {"Branin-Currin": 0.059, "DTLZ2": 0.721, "vehicle safety": 0.017}
Figures = dict[str, float]
Trials = Iterator[tuple[str, str, Callable[[], Figures]]]


def _friedman(X: np.ndarray) -> np.ndarray:
    wave = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2
    return np.column_stack([wave + 10 * X[:, 3] + 5 * X[:, 4], -X[:, :6].sum(axis=1)])


def _steps(X: np.ndarray) -> np.ndarray:
    stairs = 2 * (X[:, 0] > 0.4) + (X[:, 1] > 0.3) * (X[:, 2] > 0.5) + X[:, 3]
    return np.column_stack([stairs, -X[:, :4].sum(axis=1)])


FUNCTIONS = PROBLEMS | {
    "Friedman, 12 inputs": KnownFunction(_friedman, 12, (np.inf, np.inf), np.nan),
    "steps": KnownFunction(_steps, 5, (np.inf, np.inf), np.nan),
}


def honesty(problem: KnownFunction, method: str, n_rows: int, n_seeds: int = 8) -> Figures:
    """A third of the rows meet the first target's limit, and the second pulls against it."""
    (inputs, targets), stated, true, unusual = names_of(problem), [], [], 0
    for seed in range(n_seeds):
        X = problem.sobol(n_rows, seed)
        Y = problem.measure(X, np.random.default_rng(seed), NOISE)
        limit = float(np.quantile(Y[:, 0], 1 / 3))
        rows = mtreg.suggest(
            fit(method, problem, X, Y, seed),
            spec={targets[0]: (None, limit)},
            minimize=targets[1],
            where=mixture(problem),
            random_state=seed,
        )
        unusual += rows["unusual"].sum()
        rows = rows.filter(pl.col("p_pass") >= 0.8)
        values = problem.function(rows[inputs].to_numpy().astype(float))[:, 0]
        stated += rows["p_pass"].to_list()
        true += ndtr((limit - values) / (NOISE * problem.ranges[0])).tolist()
    return {"rows": len(true), "stated": sum(stated), "passed": sum(true), "unusual": unusual}


def honesty_trials() -> Trials:
    for name, problem in FUNCTIONS.items():
        for method in METHODS:
            for n_rows in SIZES:
                yield f"{name}/{n_rows}", method, partial(honesty, problem, method, n_rows)


def rare_spec(Y: pl.DataFrame, signs: dict[int, int]) -> tuple[dict, np.ndarray]:
    """Limits at one and the same quantile of some targets, which about 3% of the rows meet."""
    names, turned = (
        [Y.columns[at] for at in signs],
        Y[:, list(signs)].to_numpy() * [*signs.values()],
    )
    for share in np.linspace(1, 0, 1001):
        limits = np.quantile(turned, share, axis=0)
        passes = (turned >= limits).all(axis=1)
        if passes.sum() >= round(0.03 * len(Y)):
            break
    sides = zip(names, limits, signs.values(), strict=True)
    return {name: (at, None) if sign > 0 else (None, -at) for name, at, sign in sides}, passes


def experiments(name: str, signs: dict[int, int], method: str, n_seeds: int = 10) -> Figures:
    """From five rows that fail, one row at a time until one passes."""
    X, Y = mtreg.read_xy(f"dataset:{name}")
    spec, passes = rare_spec(Y, signs)
    counts = []
    for seed in range(n_seeds):
        tried = np.random.default_rng(seed).choice(np.flatnonzero(~passes), 5, False).tolist()
        while not passes[tried[-1]]:
            model = mtreg.make_model(method, random_state=seed).fit(X[tried], Y[tried])
            options = {"candidates": X.with_row_index(), "n": 1, "random_state": seed}
            tried.append(mtreg.suggest(model, spec=spec, explore=True, **options)["index"][0])
        counts.append(len(tried) - 5)
    return {"needed": np.mean(counts), "at_random": (len(X) - 5 + 1) / (passes.sum() + 1)}


def table_trials() -> Trials:
    specs = [
        ("enb", "low heating and cooling loads", {0: -1, 1: -1}),
        ("enb", "low heating, high cooling load", {0: -1, 1: 1}),
        ("slump", "high slump and strength", {0: 1, 2: 1}),
        ("slump", "high flow, low strength", {1: 1, 2: -1}),
    ]
    for name, aim, signs in specs:
        for method in METHODS:
            yield f"{name}: {aim}", method, partial(experiments, name, signs, method)


def cost(**question: object) -> Figures:
    """Five suggestions from 1,000 rows of 15 numbers and 5 categories, beside the fit."""
    rng = np.random.default_rng(0)
    numbers, codes = rng.random((1000, 15)), rng.integers(4, size=(1000, 5))
    effects = rng.normal(size=(5, 4, 3))[np.arange(5), codes].sum(axis=1)
    curves = np.column_stack([_friedman(numbers), np.sin(3 * numbers[:, 5:9]).sum(axis=1)])
    Y = pl.DataFrame(rng.normal(curves / curves.std(axis=0) + effects / 3, 0.1), ["a", "b", "c"])
    X = pl.DataFrame(numbers, [f"x{at}" for at in range(15)]).with_columns(
        pl.Series(f"kind{at}", np.array(list("PQRS"))[column]) for at, column in enumerate(codes.T)
    )
    ask = partial(
        mtreg.suggest,
        spec={"a": (Y["a"].median(), None), "c": (None, Y["c"].median())},
        where="x0 + x1 + x2 <= 1.8",
        random_state=0,
        **question,
    )
    ask(mtreg.make_model("auto").fit(X[:60], Y[:60]))  # so that no import is timed
    start = time.process_time()
    model = mtreg.make_model("auto", random_state=0).fit(X, Y)
    fitted = time.process_time()
    ask(model)
    asked = time.process_time()
    tracemalloc.start()
    ask(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"fit": fitted - start, "suggest": asked - fitted, "megabytes": peak / 2**20}


def cost_trials() -> Trials:
    yield "a spec and a cost", "auto", partial(cost, minimize="x3 + 2*x4 + x5")
    yield "a spec and two objectives", "auto", partial(cost, maximize=["a", "b"])
    yield "the same, exploring", "auto", partial(cost, maximize=["a", "b"], explore=True)


PARTS = {"honesty": honesty_trials, "tables": table_trials, "cost": cost_trials}


def recorded() -> list[dict]:
    return pl.read_csv(RECORD).to_dicts() if RECORD.exists() else []


def measure(part: str) -> None:
    done = {(row["part"], row["case"], row["method"]) for row in recorded()}
    for case, method, trial in PARTS[part]():
        if (part, case, method) not in done:
            figures = {name: round(float(value), 3) for name, value in trial().items()}
            print(case, method, figures, flush=True)
            key = {"part": part, "case": case, "method": method}
            rows = [key | {"figure": name, "value": value} for name, value in figures.items()]
            pl.DataFrame([*recorded(), *rows]).write_csv(RECORD)


def figures_of(part: str) -> pl.DataFrame:
    return (
        pl.read_csv(RECORD)
        .filter(part=part)
        .pivot("figure", index=["case", "method"], values="value")
    )


def loops_table() -> str:
    def means(file: str, figure: str) -> dict[tuple[str, str], float]:
        groups = pl.read_csv(RESULTS / file).group_by("problem", "method").agg(pl.mean(figure))
        return {(name, method): mean for name, method, mean in groups.rows()}

    lacking = {(name, "botorch"): share for name, share in BOTORCH_MEANS.items()}
    lacking |= means("closed_loops.csv", "lacking")
    seconds = means("closed_loops.csv", "cpu_seconds") | means("single_rounds.csv", "cpu_seconds")
    figures = np.array(
        [
            [lacking[name, method] for method in ("random", "botorch", "gp", "auto")]
            + [seconds[name, method] for method in ("botorch", "gp")]
            for name in PROBLEMS
        ]
    )
    overall = np.exp(np.log(figures).mean(axis=0))
    rows = [
        [name, *(f"{share:.3f}" for share in row[:4]), f"{row[4]:.1f}", f"{row[5]:.2f}"]
        for name, row in zip([*PROBLEMS, "geometric mean"], [*figures, overall], strict=True)
    ]
    return markdown(
        ["Problem", "Random", "BoTorch", "`gp`", "`auto`", "BoTorch, s", "`gp`, s"], rows
    )


def honesty_table() -> str:
    figures = figures_of("honesty").with_columns(share=pl.col("passed") / pl.col("rows"))
    rows = []
    for method, size in product(METHODS, SIZES):
        cases = figures.filter(pl.col("case").str.ends_with(f"/{size}"), method=method)
        count, worst = cases["rows"].sum(), cases.sort("share").row(0, named=True)
        rows.append(
            [
                f"`{method}`, {size} rows",
                f"{count:.0f}",
                *(f"{cases[figure].sum() / count:.2f}" for figure in ("stated", "passed")),
                f"{worst['share']:.2f} ({worst['case'].split('/')[0]})",
                f"{cases['unusual'].sum():.0f}",
            ]
        )
    return markdown(["Model", "Rows", "Mean `p_pass`", "Passed", "At worst", "Unusual"], rows)


def write_page() -> None:
    found = figures_of("tables").pivot("method", index=["case", "at_random"], values="needed")
    searches = [[case, *(f"{count:.1f}" for count in counts)] for case, *counts in found.rows()]
    costs = [
        [case, f"{fit:.2f}", f"{seconds:.2f}", f"{megabytes:.0f}"]
        for case, _, fit, seconds, megabytes in figures_of("cost").rows()
    ]
    tables = {
        "honesty": honesty_table(),
        "loops": loops_table(),
        "tables": markdown(["Table and spec", "Random order", "`gp`", "`auto`"], searches),
        "cost": markdown(["Question", "Fit, s", "Five suggestions, s", "MB"], costs),
    }
    fill_tables(DOCS / "suggest.md", tables)


if __name__ == "__main__":
    warnings.simplefilter("ignore", mtreg.DataWarning)
    for part in sys.argv[1:]:
        measure(part)
    if not sys.argv[1:]:
        write_page()
