"""Repeat the experiment of the FCA-MTR paper, and record the scores in results/reproduction.csv.

    python benchmarks/reproduction.py
    python benchmarks/reproduction.py --sets slump edm --methods fca mmr

Each fold is stored under runs/ as it finishes, so the script may be stopped and run again.
reproduction_pages.py turns the recorded scores into the tables and pictures of the docs.
"""

import argparse

from records import HERE, LARGE_SETS, SMALL_SETS, score

from mtreg.io.datasets import STANDARD_SETS

RECORD = HERE / "results" / "reproduction.csv"

NARROW_SETS = [name for name in SMALL_SETS if STANDARD_SETS[name].n_inputs <= 30]
BAGGED_TREE_SETS = ["slump", "edm", "jura", "enb"]

RIVALS = ["fca", "sst", "erc", "mmr", "svrcc"]
ABLATION = ["br", "tsf", "fca"]
PAPER = list(dict.fromkeys([*ABLATION, *RIVALS]))
OTHERS = ["st", "rlc", "tsf-stack", "pct", "opct", "fire"]
# The columns of results/published.csv, and the same methods here.
AS_PUBLISHED = {"SVRCC": "svrcc", "MORF": "morf"}
WITH_BAGGED_TREES = {
    "ST": "st:estimator=bagged-trees",
    "SST_cv": "sst:estimator=bagged-trees",
    "ERC_cv": "erc:estimator=bagged-trees",
}
# Ten chains on these would take a quarter of the whole run.
REDUCED = {(name, "erc"): "erc:n_chains=3" for name in LARGE_SETS}

# The cheap cells come first, so that a run which is cut short has the most to show.
CELLS = [
    *((name, method) for method in [*PAPER, "morf"] for name in SMALL_SETS),
    *((name, method) for method in WITH_BAGGED_TREES.values() for name in BAGGED_TREE_SETS),
    *((name, method) for method in OTHERS for name in NARROW_SETS),
    *((name, method) for name in LARGE_SETS for method in PAPER),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", nargs="+", choices=[*SMALL_SETS, *LARGE_SETS], metavar="NAME")
    parser.add_argument("--methods", nargs="+", choices=sorted({method for _, method in CELLS}))
    parser.add_argument("--jobs", type=int, help="processes that fit folds")
    options = parser.parse_args()
    for dataset, method in CELLS:
        if dataset in (options.sets or [dataset]) and method in (options.methods or [method]):
            score(RECORD, dataset, method, REDUCED.get((dataset, method), method), options.jobs)


if __name__ == "__main__":
    main()
