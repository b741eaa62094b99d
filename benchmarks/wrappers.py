"""Pooled aRRMSE and CPU time of the wrappers and MMR on the nine standard sets with few inputs.

    python benchmarks/wrappers.py

This is the table in docs/methods.md. The script may be stopped and run again.
"""

from pathlib import Path

import mtreg
from mtreg.tables.datasets import STANDARD_SETS

METHODS = ["st", "sst", "erc", "rlc", "tsf-stack", "mmr"]
SETS = [name for name, entry in STANDARD_SETS.items() if entry.n_inputs <= 30]

if __name__ == "__main__":
    result = mtreg.benchmark(METHODS, SETS, Path(__file__).parent / "runs" / "wrappers")
    print(result)
    print("Mean pooled aRRMSE:", result.scores.drop("dataset").mean().to_dicts()[0])
    print("CPU seconds:", result.cpu_seconds.drop("dataset").sum().to_dicts()[0])
