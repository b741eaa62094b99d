"""The model that turns rows into point predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mtreg.base.storable import storable
from mtreg.base.threads import parallel_map, using_threads
from mtreg.features.encoding import EncodedRows, Encoding
from mtreg.features.history import History
from mtreg.io import frames
from mtreg.numerics.arrays import Floats, row_blocks
from mtreg.predictors.primitives import Predictor
from mtreg.targets.targets import Targets

_BLOCK_ROWS = 8192


@storable("point-model")
@dataclass(frozen=True)
class PointModel:
    """The encoding of a table's columns, the predictor, and the constraints on the targets."""

    encoding: Encoding
    predictor: Predictor  # from the inputs to the targets in their own units
    targets: Targets
    takes_table: bool = False  # for another library's model that does its own encoding
    history: History | None = None
    # With a history, this takes the inputs and their lags, and `predictor` is its steady state.
    dynamic: Predictor | None = None

    def rows(self, X: Any) -> EncodedRows:
        return EncodedRows(self.encoding, table=frames.as_table(X))

    def predict(self, cells: Floats) -> Floats:
        """Return the predictions, (rows, targets), of rows that are given as cells."""
        return self.predict_rows(EncodedRows(self.encoding, cells=cells))

    def lags(self, rows: EncodedRows) -> Floats:
        """Return the lags of rows that have times, for a model that has a history."""
        assert self.history is not None and rows.timing is not None
        return self.history.lags(self.encoding.columns, rows.cells, rows.timing)

    def predict_rows(self, rows: EncodedRows, lags: Floats | None = None) -> Floats:
        """Return the predictions, (rows, targets). `lags` replace those of the rows' own past."""
        rows = rows.under(self.encoding)
        predictor, inputs = self.predictor, rows.table if self.takes_table else rows.inputs
        if self.dynamic is not None and (lags is not None or rows.timing is not None):
            predictor = self.dynamic
            inputs = np.hstack([inputs, self.lags(rows) if lags is None else lags])
        if self.takes_table or len(rows) <= _BLOCK_ROWS:
            predictions = predictor.predict(inputs)
        else:
            blocks = (inputs[block] for block in row_blocks(len(rows), _BLOCK_ROWS))
            with using_threads(None):
                predictions = np.concatenate(list(parallel_map(predictor.predict, blocks)))
        return self.targets.constrain(predictions.reshape(len(rows), len(self.targets.names)))
