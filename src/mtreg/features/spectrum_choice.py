"""Finding a spectrum among the inputs, and choosing its pretreatment by held-out error."""

import numpy as np

from mtreg.features.pilot import RidgeTrials, pilot_rows
from mtreg.features.regridding import smooth_run
from mtreg.features.spectra import Pretreatment, pretreatments
from mtreg.numerics.arrays import Floats, Ints, measured_mean, row_labels, spaced_rows
from mtreg.predictors.scaling import Scaler

# A later, more complex candidate must cut the error to this share.
_MARGIN, _UNASKED_MARGIN = 0.98, 0.9
_FEWEST_ROWS, _SAMPLE_ROWS = 12, 100


def best_pretreatment(
    channels: Ints, inputs: Floats, Y: Floats, weights: Floats, margin: float = _MARGIN
) -> Pretreatment:
    """Return the pretreatment of least leave-one-out aRRMSE. It must beat none by `margin`."""
    rows = pilot_rows(weights)
    inputs, weights, duplicates = inputs[rows], weights[rows], row_labels(inputs[rows])
    Y = Scaler.fit(Y, np.ones(len(Y))).transform(Y[rows])
    best, to_beat = Pretreatment(channels), np.inf
    for candidate in pretreatments(channels):
        treated = candidate.predictor(inputs.shape[1]).predict(inputs)
        trials = RidgeTrials([Scaler.fit(treated, weights).transform(treated)], weights, duplicates)
        error = np.nansum(np.sqrt(measured_mean((Y - trials.leave_one_out(Y)) ** 2, weights)))
        if error < to_beat:
            best, to_beat = candidate, error * (margin if candidate.is_plain else _MARGIN)
    return best


def find_pretreatment(
    names: list[str], inputs: Floats, Y: Floats, weights: Floats
) -> Pretreatment | None:
    """Look for a spectrum, and return its pretreatment if one clearly helps, or else None.

    `names` are the names of the first inputs, among which the spectrum is sought.
    """
    counted = np.flatnonzero(weights)
    if len(counted) < _FEWEST_ROWS:
        return None
    channels = smooth_run(names, inputs[counted[spaced_rows(len(counted), _SAMPLE_ROWS)]])
    if not len(channels):
        return None
    best = best_pretreatment(channels, inputs, Y, weights, _UNASKED_MARGIN)
    return None if best.is_plain else best
