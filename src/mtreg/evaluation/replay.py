"""What a model would have predicted over a log, had it been updated as the results arrived."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mtreg.base.progress import track
from mtreg.features.encoding import EncodedRows
from mtreg.model.fitted import FittedModel
from mtreg.model.prediction import Prediction
from mtreg.model.timeline import timing_of
from mtreg.model.updating import updated
from mtreg.numerics.arrays import Floats, Ints


class Replay(NamedTuple):
    """The predictions and intervals of a replay, each (rows, targets) in the order of the log."""

    mean: Floats
    lower: Floats
    upper: Floats
    model: FittedModel  # after the last result that arrived within the log


def replay(
    model: FittedModel, rows: EncodedRows, Y: Floats, delay: float, coverage: float
) -> Replay:
    """Predict rows that have times, giving each result to `update` once `delay` has passed.

    Even with no delay, a row is predicted before its own result is known.
    """
    assert rows.timing is not None
    model.require_errors("updates")
    order = np.argsort(rows.timing.times, kind="stable")
    times, cells, Y = rows.timing.times[order], rows.cells[order], Y[order]
    samples = np.flatnonzero(~np.isnan(Y).all(axis=1))
    # Times such as 0.1 + 0.2 must not miss their row by rounding.
    due = times[samples] + delay * (1 - 1e-9)
    arrivals = np.maximum(
        np.searchsorted(times, due), np.searchsorted(times, times[samples], "right")
    )
    starts = np.unique([0, *arrivals, len(times)])

    def rows_at(places: Ints) -> EncodedRows:
        part = EncodedRows(model.encoding, cells=cells[places])
        part.timing = timing_of(part, times[places], model.timeline, model.history)
        return part

    answers = np.empty((3, *Y.shape))
    for start, end in track(pairwise(starts), "Replaying", len(starts) - 1):
        period = np.arange(start, end)
        prediction = Prediction(model, rows_at(period), None)
        answers[:, order[period]] = prediction.mean, *prediction.limits(coverage)

        arriving = samples[slice(*np.searchsorted(arrivals, [end, end + 1]))]
        if end < len(times):
            given = np.union1d(arriving, period)
            results = np.where(np.isin(given, arriving)[:, None], Y[given], np.nan)
            model = updated(model, rows_at(given), results).model
    return Replay(answers[0], answers[1], answers[2], model)
