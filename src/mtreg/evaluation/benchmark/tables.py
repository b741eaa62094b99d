"""The tables of a benchmark, each with its name and its folds."""

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

from mtreg.base.errors import InputError
from mtreg.base.findings import warn_of
from mtreg.data.mulan_folds import MulanKFold
from mtreg.evaluation.benchmark.contestants import by_name
from mtreg.io.datasets import DATASETS, PREFIX, STANDARD_SETS, Dataset, find_dataset
from mtreg.io.reading import load_table, read_xy


@dataclass(frozen=True, eq=False)
class BenchmarkTable:
    """A table of your own for `benchmark`. The options are those of `evaluate`.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> mtreg.BenchmarkTable("wines", X, Y, groups=X["cultivar"]).name
    'wines'
    """

    name: str
    X: Any
    Y: Any
    _: KW_ONLY
    cv: Any = None
    groups: Any = None
    time: Any = None
    sample_weight: Any = None


Source = BenchmarkTable | Dataset


def named_sources(datasets: Any) -> dict[str, Source]:
    """Return each table by name. Files are read now; a standard set is only looked up."""
    if datasets is None:
        return dict(STANDARD_SETS)
    if isinstance(datasets, Mapping):
        pairs = [(str(name), _as_source(given, str(name))) for name, given in datasets.items()]
    else:
        is_single = isinstance(datasets, str | os.PathLike | BenchmarkTable)
        sources = map(_as_source, [datasets] if is_single else datasets)
        pairs = [(source.name, source) for source in sources]
    return by_name(pairs, "data set", "dataset:demo")


def with_folds(source: Source, cv: Any) -> BenchmarkTable:
    """Return the table, downloaded if need be. `cv` applies unless it has folds of its own."""
    if isinstance(source, BenchmarkTable):
        return source if source.cv is not None else replace(source, cv=cv)
    if cv is None or isinstance(cv, Integral):
        cv = MulanKFold(source.n_folds if cv is None else int(cv))
    return BenchmarkTable(source.name, *read_xy(PREFIX + source.name), cv=cv)


def _as_source(given: Any, name: str | None = None) -> Source:
    if isinstance(given, BenchmarkTable):
        return given
    if name is not None and isinstance(given, tuple | list) and len(given) == 2:
        return BenchmarkTable(name, *given)
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"A data set cannot be a {type(given).__name__}. Give names such as 'dataset:enb', "
            "or {name: (X, Y)}."
        )
    if isinstance(given, str) and _names_a_dataset(given):
        return find_dataset(given)
    table = load_table(given)
    warn_of(table.findings)
    if not table.targets:
        raise InputError(
            f"{str(given)!r} does not say which columns are its targets. Read it with read_xy, "
            "and give {name: (X, Y)}."
        )
    X = table.frame.drop(table.targets)
    table.check(X.columns)
    return BenchmarkTable(table.name, X, table.numbers(table.targets))


def _names_a_dataset(text: str) -> bool:
    """Tell whether the text names a data set. A bare word does, unless it names a file."""
    if text.lower().startswith(PREFIX) or text.lower() in DATASETS:
        return True
    return text.isalnum() and not Path(text).is_file()
