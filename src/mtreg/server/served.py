"""The served model, and what the server says about it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mtreg import __version__
from mtreg.base import limits
from mtreg.base.text import json_number
from mtreg.evaluation.results import Evaluation
from mtreg.explain.local_effects import CATEGORICAL_KINDS, columns_by_importance
from mtreg.io.json_rows import json_rows
from mtreg.model.fitted import FittedModel
from mtreg.numerics.arrays import Floats


@dataclass(frozen=True)
class ServedModel:
    name: str
    fitted: FittedModel
    evaluation: Evaluation | None = None

    @cached_property
    def description(self) -> dict[str, Any]:
        """The answer to GET /model."""
        fitted, evaluation = self.fitted, self.evaluation
        has_rows, has_errors = fitted.training is not None, fitted.has_errors
        return {
            "name": self.name,
            "version": __version__,
            "method": evaluation and evaluation.model,
            "rows": fitted.training.n_rows if fitted.training else evaluation and evaluation.n_rows,
            "inputs": self._inputs(),
            "targets": self._targets(),
            "folds": evaluation and evaluation.scheme,
            "can": {
                "intervals": has_errors or fitted.calibration is not None,
                "distribution": has_errors,
                "explain": has_rows,
                "suggest": has_rows and has_errors,
            },
            "limits": {
                "body_bytes": limits.MAX_REQUEST_BYTES,
                "cells": limits.MAX_REQUEST_CELLS,
                "suggestions": limits.MAX_REQUEST_SUGGESTIONS,
            },
        }

    def _inputs(self) -> list[dict[str, Any]]:
        """The most important first. An older file holds no ranges and no typical row."""
        encoding, training = self.fitted.encoding, self.fitted.training
        cells = np.full((3, len(encoding.columns)), np.nan)
        if training is not None:
            cells[:] = training.low, training.high, _typical_row(training.cells)
        low, high, typical = json_rows(encoding.table(cells))

        inputs = {}
        for index, (name, kind) in enumerate(zip(encoding.columns, encoding.kinds, strict=True)):
            entry = {"name": name, "kind": kind, "typical": typical[name]}
            if kind in CATEGORICAL_KINDS:
                entry |= {"kind": "category", "levels": list(filter(None, encoding.levels(name)))}
            elif kind == "flag":
                entry |= {"levels": [False, True]}
            else:
                is_whole = training is not None and bool(training.is_whole[index])
                entry |= {"low": low[name], "high": high[name], "whole": is_whole}
            inputs[name] = entry
        importance = self.evaluation and self.evaluation.importance
        return [inputs[name] for name in columns_by_importance(self.fitted, importance or None)]

    def _targets(self) -> list[dict[str, Any]]:
        fitted, names = self.fitted, self.fitted.targets.names
        unknown = np.full(len(names), np.nan)
        figures: dict[str, Any] = dict.fromkeys(
            ("low", "high", "rmse", "mae", "r2", "rrmse"), unknown
        )
        if fitted.training is not None:
            figures["low"] = np.fmin.reduce(fitted.training.Y)
            figures["high"] = np.fmax.reduce(fitted.training.Y)
        if fitted.errors is not None:
            figures["rmse"] = fitted.errors.rmse
        if self.evaluation is not None and self.evaluation.targets == names:
            scores = self.evaluation.scores
            figures |= {"rmse": scores.rmse, "mae": scores.mae}
            figures |= {"r2": scores.r2, "rrmse": scores.rrmse}
        figures["mean"] = fitted.targets.means
        return [
            {"name": name, **{key: json_number(values[place]) for key, values in figures.items()}}
            for place, name in enumerate(names)
        ]


def _typical_row(cells: Floats) -> Floats:
    """The training row nearest to the middle. A row of medians could be unlike any real one."""
    ordered = np.sort(cells, axis=0)  # the gaps come last
    counts = (~np.isnan(cells)).sum(axis=0)
    distances = np.zeros(len(cells))
    for column, values, count in zip(cells.T, ordered.T, counts, strict=True):
        ranks = np.searchsorted(values, column) + np.searchsorted(values, column, side="right")
        distances += np.where(np.isnan(column), 1, (ranks / max(2 * count, 1) - 0.5) ** 2)
    return cells[distances.argmin()]
