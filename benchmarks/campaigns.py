"""Campaigns from no data on real screens, by `mtreg.next_runs` and in random order.

    python benchmarks/campaigns.py [SCREEN ...]

Each loop is added to results/campaigns.csv as it ends; delete its lines to have it measured again.
baybe_campaigns.py adds the peer's. With no argument, the tables in docs/campaign.md are written.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from campaign_problems import (
    ARYLATION_BATCHES,
    CONDITIONS,
    RESULTS,
    best_yields,
    record,
    table_path,
)
from pages import DOCS, fill_tables, markdown
from real_tables import GRADES

import mtreg

SHAMPOO_BATCHES = [20, 6, 6, 6, 6, 6]
SHAMPOO_SPEC = {"Stability_Test": True, "Viscosity": "MEDIUM", "Turbidity_NTU": (None, 50)}
LABELS = {
    "random": "Random order",
    "BayBE": "BayBE",
    "mtreg": "`next_runs`",
    "descriptors": "`next_runs`, with descriptors",
}


@cache
def table(name: str) -> pl.DataFrame:
    return mtreg.read_table(table_path(name), na="NA")


def campaign(
    screen: pl.DataFrame, inputs: list[str], batches: list[int], seed: int, **plan: Any
) -> pl.DataFrame:
    """Return the rows of a screen in the order in which a campaign makes them."""
    runs = None
    for number, size in enumerate(batches):
        rows = mtreg.next_runs(runs, n=size, random_state=100 * seed + number, **plan)
        made = rows.select(inputs).join(screen, on=inputs, maintain_order="left")
        runs = made if runs is None else pl.concat([runs, made])
    return runs


def arylation(method: str, seed: int) -> dict[str, float]:
    screen = table("arylation")
    if method == "random":
        return best_yields(screen["yield"].shuffle(seed).to_list())
    descriptors = {name: table(f"arylation_{name}s") for name in ("ligand", "solvent")}
    runs = campaign(
        screen,
        CONDITIONS,
        ARYLATION_BATCHES,
        seed,
        candidates=screen[CONDITIONS],
        maximize="yield",
        descriptors=descriptors if method == "descriptors" else None,
    )
    return best_yields(runs["yield"].to_list())


def shampoo(method: str, seed: int) -> dict[str, float]:
    screen = table("shampoo")
    if method == "random":
        runs = screen.sample(sum(SHAMPOO_BATCHES), seed=seed, shuffle=True)
    else:
        inputs = screen.columns[:19]
        plan = {"candidates": screen[inputs], "spec": SHAMPOO_SPEC, "levels": GRADES}
        runs = campaign(screen, inputs, SHAMPOO_BATCHES, seed, **plan)
    is_good = pl.col("Stability_Test") & (pl.col("Viscosity") == "MEDIUM")
    return {
        "failed": 1 - np.mean(runs["Stability_Test"][-18:].to_numpy()),
        "good": runs.filter(is_good & (pl.col("Turbidity_NTU") <= 50)).height,
    }


SCREENS: dict[str, tuple[Callable[[str, int], dict[str, float]], list[str]]] = {
    "arylation": (arylation, ["random", "mtreg", "descriptors"]),
    "shampoo": (shampoo, ["random", "mtreg"]),
}


def loops_of(screen: str) -> dict[str, pl.DataFrame]:
    """Return each method's loops, with a row for each seed and a column for each figure."""
    figures = pl.read_csv(RESULTS).filter(screen=screen)
    loops = figures.pivot("figure", index=["method", "seed"], values="value")
    return {method: loops.filter(method=method) for method in LABELS if method in loops["method"]}


def seconds(loops: pl.DataFrame) -> str:
    return "" if loops["method"][0] == "random" else f"{loops['cpu_seconds'].mean():.1f}"


def arylation_table() -> str:
    rows = [
        [
            LABELS[method],
            *(f"{loops[f'best_of_{count}'].mean():.1f}" for count in (8, 20, 32)),
            f"{loops['best_of_32'].min():.1f}",
            seconds(loops),
        ]
        for method, loops in loops_of("arylation").items()
    ]
    heading = ["Method", "Best of 8 runs", "Of 20", "Of 32", "Of 32, worst seed", "CPU seconds"]
    return markdown(heading, rows)


def table_against_baybe() -> str:
    loops, rows = loops_of("arylation"), []
    for method in ("mtreg", "descriptors"):
        pairs = loops[method].join(loops["BayBE"], on="seed", suffix="_baybe")
        lead = pairs["best_of_32"] - pairs["best_of_32_baybe"]
        outcomes = (lead > 0, lead == 0, lead < 0, lead < -1)
        rows.append([LABELS[method], *(str(seeds.sum()) for seeds in outcomes)])
    heading = ["Seeds in which", "Wins", "Ties", "Loses", "Loses by over one point"]
    return markdown(heading, rows)


def shampoo_table() -> str:
    rows = [
        [
            LABELS[method],
            f"{loops['good'].mean():.1f}",
            str((loops["good"] == 0).sum()),
            f"{loops['failed'].mean():.0%}",
            seconds(loops),
        ]
        for method, loops in loops_of("shampoo").items()
    ]
    heading = ["Method", "Good recipes", "Seeds with none", "Unstable in the last 18 runs"]
    return markdown([*heading, "CPU seconds"], rows)


def write_page() -> None:
    tables = {
        "arylation": arylation_table(),
        "against BayBE": table_against_baybe(),
        "shampoo": shampoo_table(),
    }
    fill_tables(DOCS / "campaign.md", tables)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        loop, methods = SCREENS[name]
        loop("mtreg", 99)  # so that no timing includes the imports
        for method in methods:
            record(name, method, partial(loop, method), n_seeds=20)
    if not sys.argv[1:]:
        write_page()
