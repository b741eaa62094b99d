"""Which inputs form a spectrum, and which pretreatment a linear model predicts best from."""

import re
from itertools import groupby

import numpy as np

from mtreg.features.pilot import RidgeTrials, pilot_rows
from mtreg.features.spectra import Pretreatment, pretreatments
from mtreg.numerics.arrays import Floats, Ints, measured_mean, row_labels, spaced_rows
from mtreg.predictors.scaling import Scaler

_MARGIN, _UNASKED_MARGIN = 0.98, 0.9  # by which a later, less plain candidate must win
_FEWEST_ROWS, _SAMPLE_ROWS = 12, 100
_SHORTEST_CURVE = 30
_NUMBER = re.compile(r"[\d.,]+")
_ALIKE = 0.8  # the correlation of neighbouring channels
_FAR_APART, _FADING = 10, 3  # channels so far apart are so many times as unlike as neighbours


def best_pretreatment(
    channels: Ints, inputs: Floats, Y: Floats, weights: Floats, margin: float = _MARGIN
) -> Pretreatment:
    """The one of least leave-one-out aRRMSE. It must beat the plain spectrum by `margin`."""
    rows = pilot_rows(weights)
    inputs, weights, twins = inputs[rows], weights[rows], row_labels(inputs[rows])
    Y = Scaler.fit(Y, np.ones(len(Y))).transform(Y[rows])
    best, to_beat = Pretreatment(channels), np.inf
    for candidate in pretreatments(channels):
        treated = candidate.predictor(inputs.shape[1]).predict(inputs)
        trials = RidgeTrials([Scaler.fit(treated, weights).transform(treated)], weights, twins)
        error = np.nansum(np.sqrt(measured_mean((Y - trials.leave_one_out(Y)) ** 2, weights)))
        if error < to_beat:
            best, to_beat = candidate, error * (margin if candidate.is_plain else _MARGIN)
    return best


def find_pretreatment(
    names: list[str], inputs: Floats, Y: Floats, weights: Floats
) -> Pretreatment | None:
    """For a curve among the first inputs, which have these names, if it clearly gains from one."""
    channels, counted = _named_alike(names), np.flatnonzero(weights)
    if len(channels) < _SHORTEST_CURVE or len(counted) < _FEWEST_ROWS:
        return None
    if not _is_smooth(inputs[np.ix_(counted[spaced_rows(len(counted), _SAMPLE_ROWS)], channels)]):
        return None
    best = best_pretreatment(channels, inputs, Y, weights, _UNASKED_MARGIN)
    return None if best.is_plain else best


def _named_alike(names: list[str]) -> Ints:
    """The longest run of names that differ only in a number, such as nm_1100, nm_1102, …"""
    runs = groupby(range(len(names)), key=lambda at: _NUMBER.sub("", names[at]))
    return np.array(max((list(run) for _, run in runs), key=len, default=[]))


def _is_smooth(curves: Floats) -> bool:
    """Whether most columns are much like their neighbours, and less like those further on."""
    Z = Scaler.fit(curves, np.ones(len(curves))).transform(curves)
    near, far = (np.median((Z[:, step:] - Z[:, :-step]).var(axis=0)) for step in (1, _FAR_APART))
    return bool(1 - near / 2 > _ALIKE and far > _FADING * near)
