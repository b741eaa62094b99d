"""Scores on the standard sets, kept as a small table with a row per set and method."""

from pathlib import Path
from typing import Any

import polars as pl

import mtreg
from mtreg.io.datasets import STANDARD_SETS
from mtreg.io.writing import write_table

HERE = Path(__file__).parent
SMALL_SETS = [name for name, entry in STANDARD_SETS.items() if entry.n_rows < 5000]
LARGE_SETS = ["scm20d", "rf1", "rf2"]


def recorded(record: Path) -> list[dict[str, Any]]:
    return pl.read_csv(record, infer_schema_length=None).to_dicts() if record.exists() else []


def add(record: Path, dataset: str, method: str, **figures: float) -> None:
    """Add the cell to the table, or replace it there."""
    cell = {"dataset": dataset, "method": method}
    cell |= {name: round(float(value), 6) for name, value in figures.items()}
    print(*cell.values(), sep="\t", flush=True)
    table = pl.DataFrame([*recorded(record), cell], infer_schema_length=None)
    table = table.unique(["dataset", "method"], keep="last")
    write_table(table.sort("method", "dataset"), record)


def score(record: Path, dataset: str, method: str, model: Any, n_jobs: int | None = None) -> None:
    """Run a model on the set's standard folds, which are stored under runs/ as they finish."""
    result = mtreg.benchmark({method: model}, [dataset], HERE / "runs" / record.stem, n_jobs=n_jobs)
    if not result.failures:  # those have had their warning
        add(
            record,
            dataset,
            method,
            pooled=result.scores[0, method],
            per_fold=result.scores_per_fold[0, method],
            cpu_seconds=round(result.cpu_seconds[0, method], 2),
        )
