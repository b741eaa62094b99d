"""The served model, and what the server says about it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from uuid import uuid4

import numpy as np

from mtreg import __version__
from mtreg.base import limits
from mtreg.base.text import json_number
from mtreg.data.levels import Levels
from mtreg.evaluation.results import Evaluation
from mtreg.explain.local_effects import CATEGORICAL_KINDS, columns_by_importance
from mtreg.io.json_rows import json_rows
from mtreg.model.field import FieldModel
from mtreg.model.fitted import FittedModel
from mtreg.server import fields
from mtreg.server.typical_row import typical_row


@dataclass(frozen=True)
class ServedModel:
    name: str
    fitted: FittedModel
    evaluation: Evaluation | None = None
    revision: str = field(default_factory=lambda: uuid4().hex)  # a page notices a new file by this

    @cached_property
    def description(self) -> dict[str, Any]:
        """The description of the model that GET /model returns."""
        fitted, evaluation = self.fitted, self.evaluation
        has_rows, has_errors = fitted.training is not None, fitted.has_errors
        return {
            "name": self.name,
            "version": __version__,
            "method": evaluation and evaluation.model,
            "rows": fitted.training.n_rows if fitted.training else evaluation and evaluation.n_rows,
            "inputs": self._inputs(),
            "targets": self._targets(),
            "field": fields.describe(fitted) if isinstance(fitted, FieldModel) else None,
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
            Y = fitted.training_targets()
            figures["low"], figures["high"] = np.fmin.reduce(Y), np.fmax.reduce(Y)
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
