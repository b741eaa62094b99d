"""Radial kernels, as functions of squared distance that work in place."""

from collections.abc import Callable

import numpy as np

from mtreg.numerics.arrays import Floats


def squared_distances(A: Floats, B: Floats) -> Floats:
    """‖a − b‖² for every pair of rows, through one matrix product."""
    squares = A @ (-2 * B.T)
    squares += np.einsum("ij,ij->i", A, A)[:, None]
    squares += np.einsum("ij,ij->i", B, B)
    return np.maximum(squares, 0, out=squares)


def gaussian(squares: Floats) -> Floats:
    """exp(−r²/2). Overwrites its argument, as every kernel here does."""
    squares *= -0.5
    return _decay(squares)


def laplace(squares: Floats) -> Floats:
    """exp(−r)."""
    radii = np.sqrt(squares, out=squares)
    radii *= -1
    return _decay(radii)


def matern(squares: Floats) -> Floats:
    """Matérn-3/2: (1 + √3 r) exp(−√3 r)."""
    squares *= 3
    radii = np.sqrt(squares, out=squares)
    decay = _decay(-radii)
    radii += 1
    radii *= decay
    return radii


def _decay(exponents: Floats) -> Floats:
    # The floor keeps products of kernel values clear of subnormal numbers, which are slow.
    np.maximum(exponents, -40, out=exponents)
    return np.exp(exponents, out=exponents)


KERNELS: dict[str, Callable[[Floats], Floats]] = {
    "gaussian": gaussian,
    "laplace": laplace,
    "matern": matern,
}


def kernel_matrix(kernel: str, A: Floats, B: Floats) -> Floats:
    """The kernel of unit width between all rows of A and B. Scale both to set another width."""
    return KERNELS[kernel](squared_distances(A, B))


def whitener(kernel_of_centers: Floats) -> Floats:
    """W with Wᵀ K W = I, so that ridge on k(x, centres) W is Nyström kernel ridge."""
    values, vectors = np.linalg.eigh(kernel_of_centers)
    kept = values > 1e-11 * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])


def mean_distance(points: Floats) -> float:
    """The mean distance between two of the first thousand points; 1 if they all coincide."""
    points = points[:1000]
    total = np.sqrt(squared_distances(points, points)).sum()
    mean = float(total) / max(len(points) * (len(points) - 1), 1)
    return mean if mean > 1e-6 else 1.0
