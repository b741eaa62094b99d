import sys
from pathlib import Path
from typing import Annotated

from mtreg.base.errors import InputError
from mtreg.cli import options
from mtreg.cli.options import argument, option
from mtreg.cli.session import PARTLY_FAILED
from mtreg.cli.terminal import show, show_json


def benchmark(
    tables: Annotated[
        list[str] | None,
        argument(
            "[TABLE]...",
            "Files, or dataset:NAME; prefix LABEL= to name one. Default: the 18 standard sets.",
        ),
    ] = None,
    *,
    folder: Annotated[str, option("-o --output FOLDER", "Where the results are kept.")],
    methods: options.Methods = None,
    metric: options.Metric = "rrmse",
    repeats: options.Repeats = 1,
    scheduler: Annotated[
        str | None, option("--scheduler ADDRESS", "Run on this Dask cluster.")
    ] = None,
    columns: options.Columns,
    folds: options.Folds,
    reading: options.Reading,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    output: options.Output,
) -> None:
    """Score several methods on several tables, resumably.

    Each fold is stored as it ends, and a second run does only what is missing. Without -m the
    methods are those of the FCA-MTR paper. A standard set keeps its own targets and folds: the
    options for columns and reading apply to files.

    \b
    Example:
      mtreg benchmark dataset:slump dataset:enb dataset:jura -m fca -m erc -o results
      mtreg rank results/scores.csv
    """
    import polars as pl

    from mtreg.cli.training import load_training
    from mtreg.evaluation.benchmark import run as benchmarking
    from mtreg.evaluation.benchmark.contestants import by_name, split_label
    from mtreg.evaluation.benchmark.folder import OUTPUTS
    from mtreg.evaluation.benchmark.tables import BenchmarkTable
    from mtreg.io.datasets import DATASETS, PREFIX, find_dataset

    def load(source: str) -> BenchmarkTable | str:
        path = Path(source)
        if source.startswith(PREFIX) or (source in DATASETS and not path.is_file()):
            return source
        if path.resolve().parent == Path(folder).resolve() and path.name in OUTPUTS:
            raise InputError(f"The results would replace {source!r}. Give -o another folder.")
        training = load_training(source, columns, options.Modelling(), folds, reading)
        # All tables share the methods, so the column's own type must say that it is a category.
        X = training.dataset.X.cast(dict.fromkeys(training.roles.categories, pl.Categorical))
        return BenchmarkTable(
            path.stem,
            X,
            training.Y,
            groups=training.dataset.groups,
            time=training.dataset.times_as_given,
            sample_weight=training.dataset.weights,
        )

    def labelled(text: str) -> tuple[str, BenchmarkTable | str]:
        label, source = (text, text) if Path(text).exists() else split_label(text)
        table = load(source)
        if source != text:
            return label, table
        return find_dataset(table).name if isinstance(table, str) else table.name, table

    result = benchmarking.benchmark(
        methods or None,
        by_name(list(map(labelled, tables)), "data set", "dataset:demo") if tables else None,
        folder,
        cv=folds.count,
        repeats=repeats,
        metric=metric,
        random_state=seed,
        n_jobs=jobs,
        scheduler=scheduler,
    )
    if output.as_json:
        show_json(result.to_dict())
    else:
        show(repr(result))
    if result.failures:
        sys.exit(PARTLY_FAILED)
