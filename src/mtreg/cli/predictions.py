"""The table that `mtreg predict` writes, made batch by batch."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from mtreg.base.errors import warn
from mtreg.core.progress import track
from mtreg.io.loaded import LoadedTable
from mtreg.table_model.file_columns import inputs_in, known_in, side_by_side
from mtreg.table_model.fitted import FittedModel


def predicted_frames(
    fitted: FittedModel, batches: Iterable[LoadedTable], *, use_known: bool, **columns: Any
) -> Iterator[pl.DataFrame]:
    has_known = False
    for batch in track(batches, "Batches predicted"):
        inputs = inputs_in(batch, fitted)
        known = known_in(batch, fitted) if use_known else None
        has_known |= known is not None and not np.isnan(known).all()
        prediction = fitted.predict_distribution(inputs, known)
        yield side_by_side(batch.kept, prediction.columns(**columns))
    if use_known and not has_known:
        warn("No target is measured in any row, so --use-known changed nothing.")
