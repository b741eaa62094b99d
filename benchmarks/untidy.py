"""`auto` on untidy tables, beside other tools and beside itself on the same table made clean.

    python benchmarks/untidy.py [KIND ...]    kinds whose names contain these words; all by default

Finished tables are kept in results/untidy.csv, and written into docs/untidy.md.
"""

import sys
import warnings
from dataclasses import replace
from time import process_time
from typing import Any

import numpy as np
import polars as pl
from pages import DOCS, fill_tables, markdown
from peer_recipes import peer
from records import HERE
from scipy.signal import savgol_filter
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from untidy_tables import KINDS, Case

import mtreg
from mtreg.data.censoring import read_targets

RECORD = HERE / "results" / "untidy.csv"
SEEDS = range(5)
PEERS = ("ridge", "kernel-ridge", "extratrees", "lightgbm")


def error(case: Case, predictions: np.ndarray) -> float:
    """aRRMSE on the test rows, whose values are all true."""
    rmse = np.sqrt(np.mean((predictions - case.test_Y) ** 2, axis=0))
    return float(np.mean(rmse / case.test_Y.std(axis=0)))


def auto(X: Any, Y: Any, seed: int, **options: Any) -> mtreg.TableRegressor:
    return mtreg.make_model("auto", random_state=seed, **options).fit(X, Y)


def as_peers_take_it(case: Case) -> Case:
    """Categories one-hot, and a limit in place of each value past it."""
    Y, _, censored = read_targets(case.Y)
    X, test_X = case.X, case.test_X
    if isinstance(X, pl.DataFrame):
        X, test_X = np.split(pl.concat([X, test_X]).to_dummies("lot").to_numpy(), [len(X)])
    return replace(case, X=X, test_X=test_X, Y=Y if censored is None else censored.edges(Y))


def usual_remedies(kind: str, case: Case, seed: int) -> dict[str, np.ndarray]:
    """What a careful user would try today, for the kinds that have such a remedy."""
    plain = as_peers_take_it(case)
    if "censored" in kind:
        fills = {"limit in their place": plain.Y, "dropped": read_targets(case.Y).Y}
        return {name: auto(case.X, Y, seed).predict(case.test_X) for name, Y in fills.items()}
    if "levels" in kind:
        ridge = RidgeCV(np.logspace(-3, 3, 25), alpha_per_target=True).fit(plain.X, plain.Y)
        return {"one-hot ridge": ridge.predict(plain.test_X)}
    if "spectra" not in kind:
        return {}
    treatments = {
        "PLS on raw": lambda X: X,
        "PLS on SNV": lambda X: (X - X.mean(axis=1)[:, None]) / X.std(axis=1)[:, None],
        "PLS on 1st derivative": lambda X: savgol_filter(X, 11, 2, deriv=1),
        "PLS on 2nd derivative": lambda X: savgol_filter(X, 15, 2, deriv=2),
    }
    return {
        name: peer("pls").fit(treat(case.X), case.Y).predict(treat(case.test_X))
        for name, treat in treatments.items()
    }


def measure(kind: str, seed: int) -> dict[str, float]:
    case = KINDS[kind](np.random.default_rng(seed))
    started = process_time()
    model = auto(case.X, case.Y, seed, **case.options)
    figures = {"seconds": process_time() - started}
    predictions = {"auto": model.predict(case.test_X)}

    started = process_time()
    reference = auto(case.clean_X, np.log(case.Y) if case.in_logs else case.clean_Y, seed)
    figures["clean seconds"] = process_time() - started
    ideal = reference.predict(case.clean_test_X)
    predictions["clean"] = np.exp(ideal) if case.in_logs else ideal

    plain = as_peers_take_it(case)
    predictions |= {n: peer(n).fit(plain.X, plain.Y).predict(plain.test_X) for n in PEERS}
    predictions |= usual_remedies(kind, case, seed)
    if "replicated" in kind:
        figures["R²"] = r2_score(case.test_Y, predictions["auto"])
    if "total" in case.options:
        draws = model.predict_distribution(case.test_X[:100]).sample(100, random_state=0)
        sums = np.vstack([predictions["auto"], *draws]).sum(axis=1)
        figures["miss of the total"] = np.abs(sums - case.options["total"][1]).max()
    return figures | {name: error(case, values) for name, values in predictions.items()}


def run(words: list[str]) -> pl.DataFrame:
    rows = pl.read_csv(RECORD).rows() if RECORD.exists() else []
    for kind in KINDS:
        if not words or any(word in kind for word in words):
            rows = [row for row in rows if row[0] != kind]
            for seed in SEEDS:
                figures = measure(kind, seed)
                figures = {name: float(f"{value:.5g}") for name, value in figures.items()}
                rows += [(kind, seed, name, value) for name, value in figures.items()]
                print(kind, seed, figures, flush=True)
            schema = ["kind", "seed", "figure", "value"]
            pl.DataFrame(rows, schema=schema, orient="row").write_csv(RECORD)
    return pl.read_csv(RECORD)


def tables(record: pl.DataFrame) -> dict[str, str]:
    errors, remedies = [], []
    for kind in KINDS:
        rows = record.filter(kind=kind).pivot("figure", index="seed", values="value").drop("seed")
        mean = rows.mean().row(0, named=True)
        best, worst = min(PEERS, key=mean.__getitem__), (rows["auto"] / rows["clean"]).max()
        errors.append(
            [
                kind,
                f"{mean['auto']:.3f}",
                f"{mean['auto'] / mean['clean']:.2f}× ({worst:.2f}×)",
                f"{mean[best]:.3f} {best}",
                f"{mean['seconds'] / mean['clean seconds']:.1f}×",
            ]
        )
        for name in rows.columns[rows.columns.index(PEERS[-1]) + 1 :]:
            remedies.append([kind, name, f"{mean[name]:.3f}", f"{mean['auto'] / mean[name]:.2f}×"])
    heading = ["table", "`auto`", "over clean (worst)", "best peer", "time"]
    return {
        "errors": markdown(heading, errors),
        "remedies": markdown(["table", "remedy", "its error", "`auto` over it"], remedies),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    fill_tables(DOCS / "untidy.md", tables(run(sys.argv[1:])))
