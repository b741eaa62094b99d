"""Radial kernels, as functions of squared distance that work in place."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from mtreg.numerics.arrays import Floats, Ints, row_blocks

_LEAST_EXPONENT = -40
_CACHED_CELLS = 2**15


def squared_distances(A: Floats, B: Floats) -> Floats:
    """Return ‖a − b‖² for every pair of rows, through one matrix product."""
    squares = lift_rows(A) @ lift_centers(B)
    return np.maximum(squares, 0, out=squares)


def nearest(points: Floats, centers: Floats) -> Ints:
    """Return the position of the centre closest to each point, found in the points' precision."""
    rows, lifted = lift_rows(points, points.dtype), lift_centers(centers).astype(points.dtype)
    blocks = row_blocks(len(points), 64 + _CACHED_CELLS // len(centers))
    return np.concatenate([(rows[block] @ lifted).argmin(axis=1) for block in blocks])


def gaussian(squares: Floats) -> Floats:
    """Return exp(−r²/2), given r². It overwrites its argument, as every kernel here does."""
    squares *= -0.5
    return decay(squares)


def matern(squares: Floats) -> Floats:
    """Return the Matérn-3/2 kernel (1 + √3 r) exp(−√3 r), given r²."""
    squares *= 3
    # Rounding can leave the square of a zero distance just below zero.
    radii = np.sqrt(np.abs(squares, out=squares), out=squares)
    decayed = decay(-radii)
    radii += 1
    radii *= decayed
    return radii


def decay(exponents: Floats) -> Floats:
    """Return exp in place, with a floor that keeps later products from being slow subnormals."""
    if exponents.min(initial=0) < _LEAST_EXPONENT:
        exponents.clip(_LEAST_EXPONENT, np.inf, out=exponents)
    return np.exp(exponents, out=exponents)


KERNELS: dict[str, Callable[[Floats], Floats]] = {"gaussian": gaussian, "matern": matern}


def kernel_matrix(kernel: str, A: Floats, B: Floats) -> Floats:
    """Return the kernel of unit width between the rows of A and B. Scale both for another width."""
    matrix = lift_rows(A) @ lift_centers(B)
    for rows in row_blocks(len(A), _CACHED_CELLS // max(len(B), 1) + 1):
        KERNELS[kernel](matrix[rows])
    return matrix


def whitener(kernel_of_centers: Floats) -> Floats:
    """Return W with Wᵀ K W = I, so that ridge on k(x, centres) W is Nyström kernel ridge."""
    values, vectors = np.linalg.eigh(kernel_of_centers)
    kept = values > 1e-11 * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])


def mean_distance(points: Floats) -> float:
    """Return the mean distance among the first thousand points, or 1 if they all coincide."""
    points = points[:1000]
    total = np.sqrt(squared_distances(points, points)).sum()
    mean = float(total) / max(len(points) * (len(points) - 1), 1)
    return mean if mean > 1e-6 else 1.0


def lift_rows(points: Floats, dtype: DTypeLike = np.float64) -> Floats:
    """Return [x, ‖x‖², 1] for each row. Times `lift_centers`, it gives squared distances."""
    lifted = np.empty((len(points), points.shape[1] + 2), dtype)
    lifted[:, :-2] = points
    lifted[:, -2] = np.einsum("ij,ij->i", points, points)
    lifted[:, -1] = 1
    return lifted


def lift_centers(centers: Floats) -> Floats:
    """Return [−2c, 1, ‖c‖²], as one column for each centre."""
    norms = np.einsum("ij,ij->i", centers, centers)
    return np.vstack([-2 * centers.T, np.ones(len(centers)), norms])
