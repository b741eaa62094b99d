"""Two synthetic problems of any size: one that suits kernels, and one that suits trees.

The seed alone fixes the function to be learned, so a problem is the same at every size.
"""

import numpy as np

from mtreg.numerics.arrays import Floats, row_blocks

NOISE = 0.1
_FACTORS = 5
_STEPS_PER_TARGET = 10
_BLOCK_ROWS = 10_000  # built in blocks, so that the peak memory is that of the data


def smooth(
    n_rows: int, n_inputs: int = 50, n_targets: int = 4, seed: int = 0
) -> tuple[Floats, Floats]:
    """X = LA + noise and Y = sin(0.6 LB) + noise, with five standard normal columns in L."""
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((_FACTORS, n_inputs))
    B = rng.standard_normal((_FACTORS, n_targets))
    X, Y = np.empty((n_rows, n_inputs)), np.empty((n_rows, n_targets))
    for rows in row_blocks(n_rows, _BLOCK_ROWS):
        L = rng.standard_normal((rows.stop - rows.start, _FACTORS))
        X[rows] = L @ A + rng.normal(0, NOISE, X[rows].shape)
        Y[rows] = np.sin(0.6 * L @ B) + rng.normal(0, NOISE, Y[rows].shape)
    return X, Y


def steps(
    n_rows: int, n_inputs: int = 50, n_targets: int = 4, seed: int = 0
) -> tuple[Floats, Floats]:
    """Independent normal inputs. Each target sums ten thresholds on single inputs, plus noise."""
    rng = np.random.default_rng(seed)
    shape = (n_targets, _STEPS_PER_TARGET)
    inputs = rng.integers(n_inputs, size=shape)
    thresholds = rng.uniform(-1, 1, shape)
    heights = rng.standard_normal(shape)
    X, Y = np.empty((n_rows, n_inputs)), np.empty((n_rows, n_targets))
    for rows in row_blocks(n_rows, _BLOCK_ROWS):
        X[rows] = rng.standard_normal(X[rows].shape)
        is_above = X[rows][:, inputs] > thresholds
        Y[rows] = (is_above * heights).sum(axis=2) + rng.normal(0, NOISE, Y[rows].shape)
    return X, Y


PROBLEMS = {"smooth": smooth, "steps": steps}
