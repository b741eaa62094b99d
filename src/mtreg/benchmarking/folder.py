"""A benchmark's folder: one file per finished fold, named by all that it depends on.

benchmark.json     {"format": "mtreg-benchmark", "version": 1}
folds/KEY.npz      predictions, train_mean, cpu_seconds, doubts (the warnings)
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.core.atomic import replacing
from mtreg.numerics.arrays import Floats

_MARKER = "benchmark.json"
_FORMAT = "mtreg-benchmark"
_VERSION = 1


class FoldResult(NamedTuple):
    predictions: Floats  # (test rows, targets)
    train_mean: Floats
    cpu_seconds: float
    warnings: list[str]


class BenchmarkFolder:
    """Results are written whole or not at all, so a run may be killed at any moment."""

    def __init__(self, path: str | os.PathLike[str], outputs: Iterable[str]) -> None:
        """Refuse a folder in which a file named in `outputs` is not a benchmark's own."""
        self.path = Path(path)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{str(path)!r} is a file. Give the name of a folder.")
        if (self.path / _MARKER).exists():
            self._check_marker()
        elif foreign := [name for name in outputs if (self.path / name).exists()]:
            raise self._refusal(f"holds {quoted(foreign)}, which would be lost")

    def create(self) -> None:
        try:
            (self.path / "folds").mkdir(parents=True, exist_ok=True)
            self.write_text(_MARKER, json.dumps({"format": _FORMAT, "version": _VERSION}) + "\n")
        except OSError as error:
            raise self._refusal(f"cannot be written in: {error.strerror}") from error

    def write_text(self, name: str, text: str) -> None:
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
            )

    def read(self, key: str, shape: tuple[int, int]) -> FoldResult | None:
        """The stored result; None if there is none, or a damaged one, to be computed again."""
        try:
            with self._file(key).open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
                result = FoldResult(
                    stored["predictions"].astype(np.float64),
                    stored["train_mean"].astype(np.float64),
                    float(stored["cpu_seconds"]),
                    stored["doubts"].tolist(),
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
