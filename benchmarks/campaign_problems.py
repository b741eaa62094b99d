"""Closed loops on real screens, in which every candidate's result is known.

Only the standard library is used, so that the peer can run in an environment of its own. The
tables are read from the folder that MTREG_TABLES names.
"""

import csv
import os
import time
from collections.abc import Callable
from pathlib import Path

RESULTS = Path(__file__).parent / "results" / "campaigns.csv"
CONDITIONS = ["base", "ligand", "solvent", "concentration", "temperature"]
ARYLATION_BATCHES = [8, 4, 4, 4, 4, 4, 4]


def table_path(name: str) -> Path:
    return Path(os.environ["MTREG_TABLES"], "experiments", f"{name}.csv")


def record(screen: str, method: str, loop: Callable[[int], dict[str, float]], n_seeds: int) -> None:
    """Run the seeds that the table of results still lacks, and add each as it ends."""
    if not RESULTS.exists():
        RESULTS.write_text("screen,method,seed,figure,value\n")
    done = {tuple(row[:3]) for row in csv.reader(RESULTS.read_text().splitlines())}
    for seed in range(n_seeds):
        if (screen, method, str(seed)) in done:
            continue
        start = time.process_time()
        figures = loop(seed)
        figures["cpu_seconds"] = time.process_time() - start
        with RESULTS.open("a") as file:
            for figure, value in figures.items():
                print(f"{screen},{method},{seed},{figure},{value:.4g}", file=file)


def best_yields(yields: list[float]) -> dict[str, float]:
    """The best yield after the first design, halfway and at the end."""
    return {f"best_of_{count}": max(yields[:count]) for count in (8, 20, 32)}
