"""How far a prediction may be off because some of its inputs are not known."""

import numpy as np

from mtreg.features.encoders import NEW
from mtreg.features.encoding import Encoding
from mtreg.model.point_model import PointModel
from mtreg.model.training_rows import TrainingRows
from mtreg.numerics.arrays import Bools, Floats, row_blocks

_IMPUTATIONS = 16
_BLOCK_CELLS = 2**20


def are_unknown(encoding: Encoding, cells: Floats) -> Bools:
    """Which cells are empty, or hold a category that training never saw."""
    if not encoding.encoders:
        return np.isnan(cells)
    return np.isnan(cells) | ((cells == NEW) & np.isin(encoding.kinds, ["category", "codes"]))


def imputation_variance(model: PointModel, training: TrainingRows, cells: Floats) -> Floats:
    """The mean square by which each prediction moves when training rows lend the unknown cells."""
    variance = np.zeros((len(cells), len(model.targets.names)))
    is_unknown = are_unknown(model.encoding, cells)
    rows = np.flatnonzero(is_unknown.any(axis=1))
    if not len(rows) or model.takes_table:
        return variance
    # So few donors are enough since they are spread evenly, from low targets to high ones.
    order = np.argsort(training.Y[:, 0], kind="stable")
    imputations = training.cells[
        order[(2 * np.arange(_IMPUTATIONS) + 1) * len(order) // (2 * _IMPUTATIONS)]
    ]
    width = max(cells.shape[1], variance.shape[1])
    for block in row_blocks(len(rows), 1 + _BLOCK_CELLS // (_IMPUTATIONS * width)):
        own = cells[rows[block]]
        tried = np.vstack([own, *np.where(is_unknown[rows[block]], imputations[:, None], own)])
        predictions = model.targets.to_error_scale(model.predict(tried))
        predictions = predictions.reshape(_IMPUTATIONS + 1, len(own), -1)
        variance[rows[block]] = ((predictions[1:] - predictions[0]) ** 2).mean(axis=0)
    return np.nan_to_num(variance, posinf=0)


def are_foreseen(encoding: Encoding, training: TrainingRows, cells: Floats) -> Bools:
    """Which rows have unknown cells only in columns that had gaps in training."""
    return np.count_nonzero(are_unknown(encoding, cells) & ~training.has_gaps, axis=1) == 0
