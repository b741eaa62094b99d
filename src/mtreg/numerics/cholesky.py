"""Cholesky factors and their inverses, by SciPy's LAPACK routines, with failures as errors."""

import numpy as np
from scipy.linalg import lapack

from mtreg.numerics.arrays import Floats


def lower_factor(matrix: Floats) -> Floats:
    """Return the lower triangular L for which L Lᵀ is the matrix.

    A matrix in Fortran's order is overwritten, which saves a copy. Raises `LinAlgError` if the
    matrix is not finite and positive definite.
    """
    factor, failure = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
    # OpenBLAS reports no failure for a NaN, but every NaN that it reads ends up on the diagonal.
    if failure or not np.isfinite(factor.diagonal()).all():
        raise np.linalg.LinAlgError("The matrix is not finite and positive definite.")
    return factor


def inverse_of_factor(factor: Floats) -> Floats:
    """Return L⁻¹ for a factor L from `lower_factor`."""
    return lapack.dtrtri(factor, lower=True)[0]


def lower_half_of_inverse(factor: Floats) -> Floats:
    """Return the lower triangle of (L Lᵀ)⁻¹ for a factor from `lower_factor`, overwriting it."""
    return lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
