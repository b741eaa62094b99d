"""A benchmark's folder: one file per finished fold, named by all that it depends on.

benchmark.json     the format and its version; the cells ("latest") and the metric of the last call
folds/KEY.npz      predictions, train_mean, cpu_seconds, doubts (the warnings), and any distribution
cells.json         what the tables show, as a list of `CellScores`; 0.1 wrote the tables only
"""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mtreg.base.atomic import replacing
from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.evaluation.benchmark.cells import (
    FIGURES,
    NAME_COLUMN,
    CellScores,
    failures_of,
    figure_table,
    merged,
    target_table,
)
from mtreg.evaluation.benchmark.distributions import METRIC_NAMES, DistributionScores
from mtreg.evaluation.benchmark.typeset import typeset
from mtreg.io.writing import write_table
from mtreg.numerics.arrays import Floats

_MARKER = "benchmark.json"
_FORMAT = "mtreg-benchmark"
_VERSION = 1
_CELLS = "cells.json"
_TYPESET = ("scores", "scores_per_fold")
OUTPUTS = (
    _CELLS,
    *(f"{name}.csv" for name in (*FIGURES, "coverage", "scores_per_target", "failures")),
    *(f"{name}.{kind}" for name in _TYPESET for kind in ("md", "tex")),
)


class FoldResult(NamedTuple):
    predictions: Floats  # (test rows, targets)
    train_mean: Floats
    cpu_seconds: float
    warnings: list[str]
    distribution: DistributionScores | None = None


class LastCall(NamedTuple):
    """What a folder records of the call that wrote its tables."""

    cells: list[tuple[str, str]]  # each a data set and a method
    metric: str


def last_call(path: str | os.PathLike[str]) -> LastCall | None:
    """Return the record, if the path is a benchmark's folder or one of its tables."""
    folder = Path(path).parent if Path(path).name in OUTPUTS else Path(path)
    with suppress(OSError, AttributeError, TypeError, ValueError):
        marker = json.loads((folder / _MARKER).read_bytes())
        cells = [(str(dataset), str(method)) for dataset, method in marker.get("latest", [])]
        metric = marker.get("metric", "rrmse")
        if marker.get("format") == _FORMAT and metric in METRIC_NAMES:
            return LastCall(cells, metric)
    return None


class BenchmarkFolder:
    """A benchmark's folder. Each file is written atomically, so a run may be killed at any time."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        """Refuse a folder in which one of the `OUTPUTS` is not a benchmark's own."""
        self.path = Path(path)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{str(path)!r} is a file. Give the name of a folder.")
        if (self.path / _MARKER).exists():
            self._check_marker()
        elif foreign := [name for name in OUTPUTS if (self.path / name).exists()]:
            raise self._refusal(f"holds {quoted(foreign)}, which would be lost")

    def create(self) -> None:
        try:
            (self.path / "folds").mkdir(parents=True, exist_ok=True)
            if not (self.path / _MARKER).exists():
                self._write_marker([], "rrmse")
        except OSError as error:
            raise self._refusal(f"cannot be written in: {error.strerror}") from error

    def add_to_tables(self, latest: Sequence[CellScores], metric: str) -> list[Finding]:
        """Write all tables for this metric, and return what happened to earlier scores."""
        stored, findings = merged(self._earlier_cells(), latest, metric)
        self._write_text(_CELLS, json.dumps(list(map(asdict, stored))))
        self._write_marker(latest, metric)
        cells = [cell for cell in stored if cell.shows(metric)]
        write_table(target_table(cells, metric), self.path / "scores_per_target.csv")
        for name in FIGURES:
            write_table(figure_table(cells, name, metric), self.path / f"{name}.csv")
        for name in _TYPESET:
            markdown, latex = typeset(cells, name, metric)
            self._write_text(f"{name}.md", markdown)
            self._write_text(f"{name}.tex", latex)
        if metric == "rrmse":
            (self.path / "coverage.csv").unlink(missing_ok=True)
        else:
            write_table(figure_table(cells, "coverage", metric), self.path / "coverage.csv")
        if failures := failures_of(cells):
            write_table(pl.DataFrame(failures), self.path / "failures.csv")
        else:
            (self.path / "failures.csv").unlink(missing_ok=True)
        return findings

    def _earlier_cells(self) -> list[CellScores]:
        if not (self.path / "scores.csv").exists():
            return []
        try:
            if (self.path / _CELLS).exists():
                return [
                    CellScores(**cell) for cell in json.loads((self.path / _CELLS).read_bytes())
                ]
            return self._cells_in_tables()
        except (OSError, KeyError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise InputError(
                f"The tables in {str(self.path)!r} cannot be read. Delete its scores.csv, and they "
                "start afresh. The finished folds are kept."
            ) from error

    def _cells_in_tables(self) -> list[CellScores]:
        """Read the cells back from the tables of a folder that has no cells.json."""

        def rows(name: str) -> list[dict[str, str]]:
            file = self.path / f"{name}.csv"
            if not file.exists():
                return []
            return pl.read_csv(file.read_bytes(), infer_schema=False).to_dicts()

        figures: dict[tuple[str, str], dict[str, float | None]] = defaultdict(dict)
        for name in FIGURES:
            for row in rows(name):
                dataset = row.pop(NAME_COLUMN)
                for model, text in row.items():
                    figures[dataset, model][name] = float(text) if text else None
        failures = {(row[NAME_COLUMN], row["model"]): row["message"] for row in rows("failures")}
        return [
            CellScores(*at, figures=own, failure=failures.get(at)) for at, own in figures.items()
        ]

    def _write_marker(self, latest: Sequence[CellScores], metric: str) -> None:
        cells = [[cell.dataset, cell.model] for cell in latest]
        marker = {"format": _FORMAT, "version": _VERSION, "latest": cells, "metric": metric}
        self._write_text(_MARKER, json.dumps(marker) + "\n")

    def _write_text(self, name: str, text: str) -> None:
        with replacing(self.path / name) as scratch:
            scratch.write_text(text, encoding="utf-8")

    def write(self, key: str, result: FoldResult) -> None:
        with replacing(self._file(key)) as scratch:
            np.savez(
                scratch,
                predictions=result.predictions,
                train_mean=result.train_mean,
                cpu_seconds=result.cpu_seconds,
                doubts=np.array(result.warnings, dtype=str),
                distribution=np.array(result.distribution or []),
            )

    def read(self, key: str, shape: tuple[int, int]) -> FoldResult | None:
        """Return the stored result, or None if it is absent or damaged and must be fitted again."""
        try:
            with self._file(key).open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
                distribution: Any = stored.get("distribution", [])
                result = FoldResult(
                    stored["predictions"].astype(np.float64),
                    stored["train_mean"].astype(np.float64),
                    float(stored["cpu_seconds"]),
                    stored["doubts"].tolist(),
                    DistributionScores(*distribution) if len(distribution) else None,
                )
        except Exception:  # damage shows as any of a dozen errors of zipfile and numpy
            return None
        fits = result.predictions.shape == shape and result.train_mean.shape == shape[1:]
        return result if fits else None

    def _file(self, key: str) -> Path:
        return self.path / "folds" / f"{key}.npz"

    def _check_marker(self) -> None:
        marker = None
        with suppress(OSError, ValueError):
            marker = json.loads((self.path / _MARKER).read_bytes())
        if not isinstance(marker, dict) or marker.get("format") != _FORMAT:
            raise self._refusal(f"has a {_MARKER} that is damaged, or is not mtreg's")
        if marker.get("version") != _VERSION:
            raise self._refusal("was written by a newer mtreg, and needs it")

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{str(self.path)!r} {cause}. Choose another folder.")
