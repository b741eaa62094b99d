"""Telling the repeated runs of a designed experiment from rows that are merely duplicated."""

import math

import numpy as np

from mtreg.numerics.arrays import row_labels

_LEAST_REPLICATES = 3
_LEAST_SHARE_OF_GRID = 0.25


def is_replicated_design(inputs: np.ndarray, targets: np.ndarray) -> bool:
    """Tell whether rows with equal inputs are runs of a design, whose settings new rows repeat.

    That is so if there are hardly more settings than inputs, or if repeated measurements cover
    much of the grid of the inputs' levels. Holding such a setting out whole would hide what its
    other runs say of it. In any other table new rows have new settings, so a row that is held out
    while its duplicate stays in would flatter a fit.

    Only the equality of cells matters, so hashes may stand for them.
    """
    n_rows, n_inputs = inputs.shape
    settings = row_labels(inputs)
    n_settings = int(settings.max(initial=0)) + 1
    if n_rows < _LEAST_REPLICATES * n_settings:
        return False
    are_few = n_settings <= np.clip(2 * n_inputs + 4, 16, 64)
    if are_few and n_rows >= 4 * n_settings:
        return True
    n_measurements = row_labels(np.column_stack([settings, targets])).max() + 1
    is_repeated = n_measurements >= _LEAST_REPLICATES * n_settings
    grid_size = math.prod(len(np.unique(column)) for column in inputs.T)
    return bool(is_repeated and grid_size <= int(n_settings / _LEAST_SHARE_OF_GRID))
