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
    """Return a mask of the cells that are empty or hold a category that training never saw."""
    if not encoding.encoders:
        return np.isnan(cells)
    return np.isnan(cells) | ((cells == NEW) & np.isin(encoding.kinds, ["category", "codes"]))


def imputation_variance(model: PointModel, training: TrainingRows, cells: Floats) -> Floats:
    """Return the mean square change of each prediction when its unknown cells are imputed.

    The imputed values come from a few training rows.
    """
    variance = np.zeros((len(cells), len(model.targets.names)))
    is_unknown = are_unknown(model.encoding, cells)
    rows = np.flatnonzero(is_unknown.any(axis=1))
    if not len(rows) or model.takes_table:
        return variance
    # A few imputation samples are enough, since they are spread evenly along the first target.
    order = np.argsort(training.Y[:, 0], kind="stable")
    midpoints = (2 * np.arange(_IMPUTATIONS) + 1) * len(order) // (2 * _IMPUTATIONS)
    imputations = training.cells[order[midpoints]]
    width = max(cells.shape[1], variance.shape[1])
    for block in row_blocks(len(rows), 1 + _BLOCK_CELLS // (_IMPUTATIONS * width)):
        own = cells[rows[block]]
        tried = np.vstack([own, *np.where(is_unknown[rows[block]], imputations[:, None], own)])
        predictions = model.targets.to_error_scale(model.predict(tried))
        predictions = predictions.reshape(_IMPUTATIONS + 1, len(own), -1)
        variance[rows[block]] = ((predictions[1:] - predictions[0]) ** 2).mean(axis=0)
    return np.nan_to_num(variance, posinf=0)


def are_foreseen(encoding: Encoding, training: TrainingRows, cells: Floats) -> Bools:
    """Tell which rows have unknown cells only in columns that had missing values in training."""
    return np.count_nonzero(are_unknown(encoding, cells) & ~training.has_gaps, axis=1) == 0
