"""The training table, checked and encoded once."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mtreg.base import limits
from mtreg.base.errors import InputError, quoted, warn
from mtreg.core.validation import as_group_labels, as_weights, check_measured
from mtreg.io import frames
from mtreg.numerics.arrays import Floats, Ints, measured_mean
from mtreg.predictors.primitives import Predictor
from mtreg.preprocessing.bounds import as_bounds, warn_of_values_outside
from mtreg.preprocessing.encoding import Encoding
from mtreg.preprocessing.extent import Extent
from mtreg.preprocessing.fit_encoding import TrainingCells, fit_encoding
from mtreg.preprocessing.schema import Schema, left_out_message
from mtreg.preprocessing.targets import Targets
from mtreg.table_model.fitted import FittedModel


@dataclass(frozen=True)
class TrainingData:
    encoding: Encoding
    targets: Targets
    inputs: Floats
    Y: Floats  # (rows, targets), NaN in the gaps
    weights: Floats | None
    groups: Ints | None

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
        table = frames.as_table(X)
        n_rows = table.shape[0]
        Y, names = frames.target_matrix(y, n_rows)
        limits.check_target_count(Y.shape[1])
        weights = as_weights(sample_weight, n_rows)
        labels = None if groups is None else as_group_labels(groups, n_rows)
        check_measured(Y, weights, names)
        targets = Targets(
            names,
            is_named=frames.column_names(y) is not None,
            is_vector=frames.is_one_dimensional(y),
            means=measured_mean(Y, weights),
            bounds=as_bounds(bounds, names),
        )

        counted: Ints | slice = slice(None) if weights.all() else np.flatnonzero(weights)
        counted_table = table if weights.all() else frames.take_rows(table, counted)
        schema = Schema.of(counted_table, categories)
        _check_usable(schema)
        if targets.bounds is not None:
            warn_of_values_outside(targets.bounds, Y[counted], names)
        cells = TrainingCells.read(counted_table, schema)
        encoding, inputs = fit_encoding(
            cells, Y[counted], names, weights[counted], frames.take_rows(labels, counted)
        )
        if len(inputs) < n_rows:  # rows of weight 0 keep their places, to which `cv=` may refer
            inputs = inputs[np.maximum(np.cumsum(weights > 0) - 1, 0)]
        return cls(encoding, targets, inputs, Y, None if sample_weight is None else weights, labels)

    @property
    def arguments(self) -> tuple[Floats, Floats, Floats | None, Ints | None]:
        """Those of the regressor's `fit`."""
        return self.inputs, self.targets.shaped(self.Y), self.weights, self.groups

    def fitted_model(self, predictor: Predictor) -> FittedModel:
        extent = Extent.fit(self.inputs, self.encoding.is_quantity)
        return FittedModel(self.encoding, predictor, self.targets, domain=extent)


def _check_usable(schema: Schema) -> None:
    if not schema.used_names:
        raise InputError(
            f"No input can be used: {quoted(schema.names)} hold identifiers, free text or nothing. "
            "Give a column of numbers, dates or categories."
        )
    if texts := schema.names_of("text"):
        warn(left_out_message(texts), kind="free text", columns=texts)
