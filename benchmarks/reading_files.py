"""How fast files are read, and how that grows with the rows.

    nice python benchmarks/reading_files.py [speed] [growth]

Each measurement runs in a process of its own, on files made in a temporary folder.
Linux only, since it reads peak memory from /proc.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from mtreg.io.writing import write_table

MB = 10**6
MEASURE = """
import json, sys, time
import polars as pl
from mtreg import read_table
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
path, before, started = sys.argv[1], peak(), time.process_time()
{work}
print(json.dumps([time.process_time() - started, peak() - before]))
"""
READ = "read_table(path)"


def measure(work: str, path: Path) -> tuple[float, float]:
    """CPU seconds, and the growth of peak memory in MB."""
    command = [sys.executable, "-c", MEASURE.format(work=work), str(path)]
    seconds, growth = json.loads(subprocess.check_output(command))
    return seconds, growth / MB


def numbers(n_rows: int, n_columns: int = 20, seed: int = 0) -> pl.DataFrame:
    return pl.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, n_columns)))


def rounded(n_rows: int, n_columns: int = 20) -> pl.DataFrame:
    return numbers(n_rows, n_columns).select(pl.all().round(6))


def mixed(n_rows: int) -> pl.DataFrame:
    row, first = pl.int_range(n_rows), pl.first()
    return rounded(n_rows, 14).with_columns(
        row=row,
        sample=pl.format("S{}", row),
        site=pl.when(first > 0).then(pl.lit("north")).otherwise(pl.lit("south")),
        time=pl.from_epoch(1_600_000_000 + 60 * row).dt.to_string("%Y-%m-%d %H:%M:%S"),
        passed=first > 1,
        gaps=pl.when(first > -1).then(first),
    )


def speed(folder: Path) -> None:
    german = {"separator": ";", "decimal_comma": True}
    tables: dict[str, tuple[Callable[[], pl.DataFrame], dict]] = {
        "20 columns, 17 digits": (lambda: numbers(510_000), {}),
        "20 columns, 6 decimals": (lambda: rounded(1_065_000), {}),
        "numbers, text, times and gaps": (lambda: mixed(1_090_000), {}),
        "2,000 columns": (lambda: rounded(10_650, 2000), {}),
        "semicolons and decimal commas": (lambda: rounded(1_065_000), german),
    }
    print("| CSV file | MB | `polars.read_csv` | `read_table` | Ratio |\n|---|--:|--:|--:|--:|")
    for label, (make, dialect) in tables.items():
        make().write_csv(path := folder / "table.csv", **dialect)
        bare = f"pl.read_csv(path, **{german if dialect is german else {}})"
        runs = [(measure(bare, path)[0], measure(READ, path)[0]) for _ in range(2)]
        theirs, ours = np.min(runs, axis=0)
        size = path.stat().st_size / MB
        print(f"| {label} | {size:.0f} | {theirs:.2f} s | {ours:.2f} s | {ours / theirs:.2f} |")


def write_arff(path: Path, n_columns: int, rows: str) -> None:
    attributes = "".join(f"@attribute x{i} numeric\n" for i in range(n_columns))
    path.write_text(f"@relation r\n{attributes}@data\n{rows}")


def growth(folder: Path) -> None:
    def irregular(path: Path, n_rows: int) -> None:
        mixed(n_rows).with_columns(site=pl.lit("two\nlines")).write_csv(path, separator=";")

    def dense(path: Path, n_rows: int) -> None:
        write_arff(path, 20, rounded(n_rows).write_csv(include_header=False))

    writers: dict[str, tuple[int, Callable[[Path, int], None]]] = {
        "clean.csv": (100_000, lambda path, n: mixed(n).write_csv(path)),
        "line-breaks-in-cells.csv": (10_000, irregular),
        "dense.arff": (30_000, dense),
        "sparse.arff": (5_000, lambda path, n: write_arff(path, 100, "{3 1.5,70 2}\n" * n)),
        "table.xlsx": (2_000, lambda path, n: write_table(rounded(n), path)),
        "table.parquet": (100_000, lambda path, n: mixed(n).write_parquet(path)),
    }
    print(
        "| File | Rows | Time | Memory | Time at 10× | Memory at 10× |\n|---|--:|--:|--:|--:|--:|"
    )
    for name, (n_rows, write) in writers.items():
        results = []
        for rows in (n_rows, 10 * n_rows):
            write(folder / name, rows)
            results.append(measure(READ, folder / name))
        (seconds, memory), (more_seconds, more_memory) = results
        ratios = f"{more_seconds / seconds:.1f}× | {more_memory / memory:.1f}×"
        print(f"| {name} | {n_rows:,} | {seconds:.2f} s | {memory:.0f} MB | {ratios} |")


if __name__ == "__main__":
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    parts = {"speed": speed, "growth": growth}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
        print(flush=True)
