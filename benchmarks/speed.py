"""Time, peak memory and held-out error from 1,000 to a million rows, for docs/large-data.md.

    python benchmarks/speed.py                      # every trial that is not recorded yet
    python benchmarks/speed.py --again threads      # the trials whose names match a pattern
    python benchmarks/speed.py --again 'fit auto *'

Each trial is added to results/speed.csv as it finishes, so the script may be stopped and run again.
It then rewrites the page's tables and picture, and the table of docs/explaining.md. It needs Linux,
the dependency groups `test` and `peers`, the extra `dask`, and 3 GB of temporary files.
"""

import argparse
import os
from fnmatch import fnmatch
from functools import partial

import polars as pl
import speed_trials as trials
from speed_commands import EXPLAINED, explain
from speed_pages import MODELS, RECORD, TABLES, fit_name, recorded, write_page

from mtreg.io.writing import write_table

TRIALS = {
    "floor": trials.floor,
    "growth": trials.growth,
    "threads": trials.threads,
    "one-row": trials.one_row,
    "start-up": trials.start_up,
    **{f"explain {case}": partial(explain, case) for case in EXPLAINED},
    "out-of-memory": trials.out_of_memory,
    **{
        f"file {command} {kind}": partial(trials.large_file, command, kind)
        for command in ("predict", "fit")
        for kind in ("csv", "parquet")
    },
    **{
        fit_name(model, table): partial(trials.fit, model, *table)
        for table in TABLES
        for model in MODELS
    },
}


def record(trial: str, figures: trials.Figures) -> None:
    rounded = {figure: float(f"{value:.5g}") for figure, value in figures.items()}
    print(trial, rounded, flush=True)
    results = recorded() | {trial: rounded}
    rows = [(name, *pair) for name in TRIALS for pair in results.get(name, {}).items()]
    write_table(pl.DataFrame(rows, schema=["trial", "figure", "value"], orient="row"), RECORD)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    parser.add_argument("--again", action="store_true", help="also repeat recorded trials")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    for name, trial in TRIALS.items():
        is_wanted = any(fnmatch(name, pattern) for pattern in options.patterns)
        if is_wanted and (options.again or name not in recorded()):
            record(name, trials.isolated(trial))
    write_page()


if __name__ == "__main__":
    main()
