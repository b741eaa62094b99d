"""What `auto` does with rare real values, and what entry errors cost it.

    python benchmarks/outliers.py [WORD ...]    the cases whose names hold a word; all by default

Finished cases are kept in results/outliers.csv, and written into docs/untidy.md.
"""

import sys
import warnings
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import polars as pl
from pages import DOCS, fill_tables, markdown
from rare_tables import ERRORS, HONEST, Table, ordinary, spoiled
from records import HERE

import mtreg

RECORD = HERE / "results" / "outliers.csv"
SEEDS = range(20)
SIZES = (50, 200)
PARTS = {"Y": "targets", "X": "inputs"}


def fit(table: Table, outliers: str = "auto") -> tuple[float, list[int]]:
    """Return the aRRMSE on the test rows, and the row of each cell that was set aside."""
    model = mtreg.make_model("auto", outliers=outliers, random_state=0).fit(table.X, table.Y)
    rmse = np.sqrt(np.mean((model.predict(table.test_X) - table.test_Y) ** 2, axis=0))
    aside = [finding for finding in model.findings_ if finding.kind == "outliers set aside"]
    return float(np.mean(rmse / table.test_Y.std(axis=0))), [row for f in aside for row in f.rows]


def honest_case(kind: str, seed: int) -> tuple[float, int, int]:
    """Return the error over that of keeping all, the cells set aside, and the confirmed ones."""
    table = HONEST[kind](np.random.default_rng(seed))
    error, rows = fit(table)
    kept_error = fit(table, "keep")[0] if rows else error  # the same fit, if nothing was set aside
    return error / kept_error, len(rows), int(np.isin(rows, table.confirmed).sum())


@cache
def clean_error(n_rows: int, seed: int) -> float:
    return fit(ordinary(n_rows, np.random.default_rng(seed)))[0]


def spoiled_case(error_name: str, part: str, n_rows: int, seed: int) -> tuple[float, int, int]:
    """Return the error over that on the clean table, the cells set aside, and the sound ones."""
    rng = np.random.default_rng(seed)
    clean = ordinary(n_rows, rng)
    table = spoiled(clean, part, ERRORS[error_name], rng)
    error, rows = fit(table)
    is_sound = (getattr(table, part) == getattr(clean, part)).all(axis=1)
    return error / clean_error(n_rows, seed), len(rows), int(is_sound[rows].sum())


def case_name(error_name: str, part: str, n_rows: int) -> str:
    return f"{error_name} in {PARTS[part]}, {n_rows} rows"


CASES: dict[str, Callable[[int], tuple[float, int, int]]] = {
    **{kind: partial(honest_case, kind) for kind in HONEST},
    **{
        case_name(name, part, n_rows): partial(spoiled_case, name, part, n_rows)
        for n_rows in SIZES
        for name in ERRORS
        for part in PARTS
    },
}


def run(words: list[str]) -> pl.DataFrame:
    rows = pl.read_csv(RECORD).rows() if RECORD.exists() else []
    for case, measure in CASES.items():
        if not words or any(word in case for word in words):
            figures = [(case, seed, *measure(seed)) for seed in SEEDS]
            rows = [row for row in rows if row[0] != case] + figures
            schema = ["case", "seed", "ratio", "set aside", "wrongly"]
            pl.DataFrame(rows, schema=schema, orient="row").write_csv(RECORD, float_precision=4)
            print(case, np.mean([row[2:] for row in figures], axis=0).round(3), flush=True)
    return pl.read_csv(RECORD)


def tables(record: pl.DataFrame) -> dict[str, str]:
    def ratio(case: str) -> str:
        ratios = record.filter(case=case)["ratio"].to_numpy()
        return f"{ratios.mean():.2f} ({ratios.max():.2f})"

    honest = []
    for kind in HONEST:
        rows = record.filter(case=kind)
        honest.append([kind, ratio(kind), str(rows["set aside"].sum()), str(rows["wrongly"].sum())])
    columns = [(part, n_rows) for part in PARTS for n_rows in SIZES]
    errors = [[name, *(ratio(case_name(name, *column)) for column in columns)] for name in ERRORS]
    headings = [f"{PARTS[part]}, {n_rows} rows" for part, n_rows in columns]
    return {
        "honest": markdown(["table", "error", "cells set aside", "confirmed ones"], honest),
        "entry errors": markdown(["error", *headings], errors),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    fill_tables(DOCS / "untidy.md", tables(run(sys.argv[1:])))
