"""The trials of speed.py that time whole commands by the clock, beside those of the first release.

They need two idle cores, and the project's Git history.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

import numpy as np
import polars as pl
from problems import smooth

ROOT = Path(__file__).parents[1]
FIRST_RELEASE = "f2d0515"
REPEATS = {
    "fit table.csv --last 4 -o model.mtr": 1,
    "predict model.mtr row.csv": 9,
    "inspect table.csv": 9,
}


@contextmanager
def source_of_first_release() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        yield Path(folder, "src")


def seconds_of_commands(source: Path) -> dict[str, float]:
    """With a user's defaults: no limit on threads, and the source compiled."""
    subprocess.run([sys.executable, "-m", "compileall", "-q", source], check=True)
    environment = {name: value for name, value in os.environ.items() if "THREADS" not in name}
    environment["PYTHONPATH"] = str(source)
    seconds = {}
    with TemporaryDirectory() as folder:
        table = pl.DataFrame(np.hstack(smooth(1000)))
        table.write_csv(Path(folder, "table.csv"))
        table[:1, :-4].write_csv(Path(folder, "row.csv"))
        run = partial(subprocess.run, cwd=folder, env=environment, check=True, capture_output=True)
        for line, times in REPEATS.items():
            command = partial(run, [sys.executable, "-m", "mtreg", *line.split()])
            seconds[line.split()[0]] = min(repeat(command, number=1, repeat=times))
    return seconds


def commands() -> dict[str, float]:
    with source_of_first_release() as source:
        before = seconds_of_commands(source)
    return seconds_of_commands(ROOT / "src") | {f"{name}_before": t for name, t in before.items()}
