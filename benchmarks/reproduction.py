"""Repeat the experiment of the FCA-MTR paper, and record the scores in results/reproduction.csv.

    python benchmarks/reproduction.py
    python benchmarks/reproduction.py --sets slump edm --methods fca mmr

Each fold is stored under runs/ as it finishes, so the script may be stopped and run again.
reproduction_pages.py turns the recorded scores into the tables and pictures of the docs.
"""

import argparse
from pathlib import Path

import polars as pl

import mtreg
from mtreg.evaluation.benchmarking import Benchmark
from mtreg.tables.datasets import STANDARD_SETS
from mtreg.tables.writing import write_table

HERE = Path(__file__).parent
RECORD = HERE / "results" / "reproduction.csv"

LARGE_SETS = ["scm20d", "rf1", "rf2"]
SMALL_SETS = [name for name, entry in STANDARD_SETS.items() if entry.n_rows < 5000]
NARROW_SETS = [name for name, entry in STANDARD_SETS.items() if entry.n_inputs <= 30]
BAGGED_TREE_SETS = ["slump", "edm", "jura", "enb"]

RIVALS = ["fca", "sst", "erc", "mmr", "svrcc"]
ABLATION = ["br", "tsf", "fca"]
OTHERS = ["st", "rlc", "tsf-stack", "pct", "opct", "fire"]
# The columns of results/published.csv, and the same methods here.
WITH_BAGGED_TREES = {
    "ST": "st:estimator=bagged-trees",
    "SST_cv": "sst:estimator=bagged-trees",
    "ERC_cv": "erc:estimator=bagged-trees",
}
AS_PUBLISHED = {"SVRCC": "svrcc", "MORF": "morf"}

# The cheap cells come first, so that a run which is cut short has the most to show.
PAPER = list(dict.fromkeys([*ABLATION, *RIVALS]))
CELLS = [
    *((name, method) for method in [*PAPER, "morf"] for name in SMALL_SETS),
    *((name, method) for method in WITH_BAGGED_TREES.values() for name in BAGGED_TREE_SETS),
    *((name, method) for method in OTHERS for name in NARROW_SETS),
    *((name, method) for name in LARGE_SETS for method in PAPER),
]


def record(dataset: str, method: str, result: Benchmark) -> None:
    """Add the cell to the table, or replace it there."""
    cell = {
        "dataset": dataset,
        "method": method,
        "pooled": round(result.scores[0, method], 6),
        "per_fold": round(result.scores_per_fold[0, method], 6),
        "cpu_seconds": round(result.cpu_seconds[0, method], 2),
    }
    print(*cell.values(), sep="\t", flush=True)
    cells = [*(pl.read_csv(RECORD).to_dicts() if RECORD.exists() else []), cell]
    table = pl.DataFrame(cells).unique(["dataset", "method"], keep="last")
    write_table(table.sort("method", "dataset"), RECORD)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", nargs="+", choices=[*SMALL_SETS, *LARGE_SETS], metavar="NAME")
    parser.add_argument("--methods", nargs="+", choices=sorted({method for _, method in CELLS}))
    parser.add_argument("--jobs", type=int, help="processes that fit folds")
    options = parser.parse_args()
    for dataset, method in CELLS:
        if dataset in (options.sets or [dataset]) and method in (options.methods or [method]):
            folder = HERE / "runs" / "reproduction"
            result = mtreg.benchmark([method], [dataset], folder, n_jobs=options.jobs)
            if not result.failures:  # those have had their warning
                record(dataset, method, result)


if __name__ == "__main__":
    main()
