"""The served model, and what the server says about it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from mtreg import __version__
from mtreg.base import limits
from mtreg.base.text import json_number
from mtreg.data.levels import Levels
from mtreg.evaluation.results import Evaluation
from mtreg.explain.local_effects import CATEGORICAL_KINDS, columns_by_importance
from mtreg.io.json_rows import json_rows
from mtreg.model.fitted import FittedModel
from mtreg.numerics.arrays import Floats

_FEWEST_ROWS_AVERAGED = 5
_MOST_LEVELS_TRIED = 10
_DAY = 86_400.0


@dataclass(frozen=True)
class ServedModel:
    name: str
    fitted: FittedModel
    evaluation: Evaluation | None = None

    @cached_property
    def description(self) -> dict[str, Any]:
        """Describe the model, as GET /model does."""
        fitted, evaluation = self.fitted, self.evaluation
        has_rows, has_errors = fitted.training is not None, fitted.has_errors
        return {
            "name": self.name,
            "version": __version__,
            "method": evaluation and evaluation.model,
            "rows": fitted.training.n_rows if fitted.training else evaluation and evaluation.n_rows,
            "inputs": self._inputs(),
            "targets": self._targets(),
            "time": fitted.time_columns,
            "delays": fitted.delays,
            "results": 0 if fitted.correction is None else fitted.correction.n_results,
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
        """Describe the inputs, the most important first. A file of release 0.1 has no ranges."""
        encoding, training = self.fitted.encoding, self.fitted.training
        cells = np.full((3, len(encoding.columns)), np.nan)
        if training is not None:
            cells[:] = training.low, training.high, typical_row(self.fitted)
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
            if name in encoding.schema.clocks:
                entry["clock"] = True
            if name in (encoding.schema.zoned or []):
                entry |= {"zone": "UTC", "offset": "+00:00"}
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
            {"name": name}
            | _kind_of_target(fitted.targets.levels.get(place))
            | {key: json_number(values[place]) for key, values in figures.items()}
            for place, name in enumerate(names)
        ]


def _kind_of_target(levels: Levels | None) -> dict[str, Any]:
    if levels is None:
        return {"kind": "number"}
    kind = "pass_fail" if levels.is_pass_fail else "grade"
    return {"kind": kind, "levels": levels.labels, "values": levels.values.tolist()}


def typical_row(fitted: FittedModel) -> Floats:
    """Make up a setting in the middle of the data, which is none of the training rows.

    It averages the most central rows. Unlike a row of medians, an average keeps any total or other
    linear relation among the inputs.
    """
    training, kinds = fitted.require_training("a typical setting"), fitted.encoding.kinds
    distinct = training.cells[np.unique(np.nan_to_num(training.cells), True, axis=0)[1]]
    n_averaged = max(len(distinct) // 4, _FEWEST_ROWS_AVERAGED)
    central = distinct[np.argsort(_distances_from_middle(distinct), stable=True)[:n_averaged]]

    row, alternatives = np.full(len(kinds), np.nan), []
    for column, kind in enumerate(kinds):
        values = central[:, column][~np.isnan(central[:, column])]
        low, high = training.low[column], training.high[column]
        if not len(values):
            continue
        if kind in ("number", "date"):
            step = _display_step(high - low, distinct[:, column], is_date=kind == "date")
            row[column] = _rounded(values.mean(), step, low, high)
            nearby = [_rounded(row[column] + move, step, low, high) for move in (step, -step)]
        else:
            levels, counts = np.unique(values, return_counts=True)
            row[column] = levels[counts.argmax()]
            nearby = list(np.unique(distinct[:, column])[:_MOST_LEVELS_TRIED])
        alternatives += [(column, value) for value in nearby if not np.isnan(value)]

    # The middle may have been run, as a design's centre point is. Then one input moves off it.
    # If all those settings were run too, the design is a full grid, and hides nothing.
    moved = (np.where(np.arange(len(row)) == at, value, row) for at, value in alternatives)
    return next((each for each in chain([row], moved) if not training.contains(each[None])), row)


def _distances_from_middle(cells: Floats) -> Floats:
    """Sum for each row the squared distances of its cells' ranks from the median's."""
    ordered = np.sort(cells, axis=0)  # missing values come last
    counts = (~np.isnan(cells)).sum(axis=0)
    distances = np.zeros(len(cells))
    for column, values, count in zip(cells.T, ordered.T, counts, strict=True):
        ranks = np.searchsorted(values, column) + np.searchsorted(values, column, side="right")
        distances += np.where(np.isnan(column), 1, (ranks / max(2 * count, 1) - 0.5) ** 2)
    return distances


def _display_step(span: float, values: Floats, *, is_date: bool) -> float:
    """Choose a round step of about a thousandth of the range. Whole numbers and days stay whole."""
    if is_date:
        return _DAY if not (values % _DAY > 0).any() else 60.0
    step = 10.0 ** np.floor(np.log10((span or 1) / 200))
    return step if (values % 1 > 0).any() else max(step, 1.0)


def _rounded(value: float, step: float, low: float, high: float) -> float:
    multiple = float(f"{round(value / step) * step:.15g}")  # without the product's binary noise
    return min(max(multiple, low), high)
