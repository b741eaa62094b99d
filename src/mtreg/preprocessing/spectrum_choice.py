"""Which pretreatment of a spectrum a linear model predicts best from."""

import numpy as np

from mtreg.numerics.arrays import Floats, Ints, measured_mean, row_labels
from mtreg.predictors.scaling import Scaler
from mtreg.preprocessing.pilot import RidgeTrials, pilot_rows
from mtreg.preprocessing.spectra import Pretreatment, pretreatments

_MARGIN = 0.98  # by which a later, less plain candidate must win


def best_pretreatment(inputs: Floats, channels: Ints, Y: Floats, weights: Floats) -> Pretreatment:
    """The one of least leave-one-out aRRMSE. Its error is only used to choose."""
    rows = pilot_rows(weights)
    inputs, weights, twins = inputs[rows], weights[rows], row_labels(inputs[rows])
    Y = Scaler.fit(Y, np.ones(len(Y))).transform(Y[rows])
    best, least = Pretreatment(channels), np.inf
    for candidate in pretreatments(channels):
        treated = candidate.predictor(inputs.shape[1]).predict(inputs)
        trials = RidgeTrials([Scaler.fit(treated, weights).transform(treated)], weights, twins)
        error = np.nansum(np.sqrt(measured_mean((Y - trials.leave_one_out(Y)) ** 2, weights)))
        if error < _MARGIN * least:
            best, least = candidate, error
    return best
