"""The training table, checked and encoded once."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mtreg.base import limits
from mtreg.base.errors import InputError, quoted, warn
from mtreg.io import frames
from mtreg.numerics.arrays import Floats, Ints, measured_mean
from mtreg.predictors.primitives import Predictor
from mtreg.preprocessing.bounds import as_bounds, warn_of_values_outside
from mtreg.preprocessing.diagnostics import targets_among_inputs
from mtreg.preprocessing.encoding import Encoding
from mtreg.preprocessing.fit_encoding import TrainingCells, fit_encoding
from mtreg.preprocessing.schema import Schema, left_out_message
from mtreg.preprocessing.targets import Targets
from mtreg.table_model.cross_fitting import Sample
from mtreg.table_model.fit_errors import with_training
from mtreg.table_model.fitted import FittedModel


@dataclass(frozen=True)
class TrainingData:
    sample: Sample
    encoding: Encoding
    targets: Targets
    counted: Ints | slice  # the rows of positive weight
    cells: Floats  # of those
    inputs: Floats  # of all rows

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        categories: Any = None,
        bounds: Any = None,
    ) -> Self:
        sample = Sample.of(X, y, sample_weight, groups)
        table, Y, names, n_rows = sample.X, sample.Y, sample.targets, sample.n_rows
        limits.check_target_count(len(names))
        weights = sample.weights_of(np.arange(n_rows))
        targets = Targets(
            names,
            is_named=sample.has_target_names,
            is_vector=sample.y_ndim == 1,
            means=measured_mean(Y, weights),
            bounds=as_bounds(bounds, names),
        )

        counted: Ints | slice = slice(None) if weights.all() else np.flatnonzero(weights)
        counted_table = table if weights.all() else frames.take_rows(table, counted)
        schema = Schema.of(counted_table, categories)
        _check_usable(schema)
        if targets.bounds is not None:
            warn_of_values_outside(targets.bounds, Y[counted], names)
        warn(*targets_among_inputs(table, Y, names), kind="copy of a target")
        cells = TrainingCells.read(counted_table, schema)
        encoding, inputs = fit_encoding(
            cells, Y[counted], names, weights[counted], frames.take_rows(sample.groups, counted)
        )
        if len(inputs) < n_rows:  # rows of weight 0 keep their places, to which `cv=` may refer
            inputs = inputs[np.maximum(np.cumsum(weights > 0) - 1, 0)]
        return cls(sample, encoding, targets, counted, cells.cells, inputs)

    @property
    def arguments(self) -> tuple[Floats, Floats, Floats | None, Ints | None]:
        """Those of the regressor's `fit`."""
        sample = self.sample
        return self.inputs, self.targets.shaped(sample.Y), sample.weights, sample.groups

    def fitted_model(self, predictor: Predictor) -> FittedModel:
        """As yet without its errors."""
        Y, groups = self.sample.Y[self.counted], frames.take_rows(self.sample.groups, self.counted)
        return with_training(
            FittedModel(self.encoding, predictor, self.targets), self.cells, Y, groups
        )


def _check_usable(schema: Schema) -> None:
    if not schema.used_names:
        raise InputError(
            f"No input can be used: {quoted(schema.names)} hold identifiers, free text or nothing. "
            "Give a column of numbers, dates or categories."
        )
    if texts := schema.names_of("text"):
        warn(left_out_message(texts), kind="free text", columns=texts)
