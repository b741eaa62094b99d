"""Cholesky factors and their inverses, computed while other threads run.

SciPy's wrappers of these LAPACK routines hold the interpreter's lock, so folds would take turns.
Here the same routines are called through the pointers that SciPy exports for compiled code.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import cython_lapack

from mtreg.numerics.arrays import Floats


def lower_factor(matrix: Floats) -> Floats:
    """L with L Lᵀ = matrix, which may be overwritten: in Fortran's order it needs no copy."""
    factor = _in_place("dpotrf", [b"L"], matrix)
    factor.T[np.tri(len(factor), k=-1, dtype=bool)] = 0
    return factor


def inverse_of_factor(factor: Floats) -> Floats:
    """L⁻¹."""
    return _in_place("dtrtri", [b"L", b"N"], factor.copy(order="F"))


def lower_half_of_inverse(factor: Floats) -> Floats:
    """The lower triangle of (L Lᵀ)⁻¹. The factor may be overwritten."""
    return _in_place("dpotri", [b"L"], factor)


def _in_place(name: str, flags: list[bytes], matrix: Floats) -> Floats:
    matrix = np.require(matrix, np.float64, ["F_CONTIGUOUS", "ALIGNED", "WRITEABLE"])
    size, failure = ctypes.c_int(len(matrix)), ctypes.c_int()
    if matrix.shape != (size.value, size.value) or not matrix.size:
        raise np.linalg.LinAlgError("The matrix is empty or not square.")
    size_at = ctypes.byref(size)
    _routine(name)(*flags, size_at, matrix.ctypes, size_at, ctypes.byref(failure))
    if failure.value:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return matrix


@cache
def _routine(name: str) -> Callable[..., None]:
    capsule = cython_lapack.__pyx_capi__[name]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = name_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature)
    return ctypes.CFUNCTYPE(None)(address)  # a call through CFUNCTYPE lets go of the lock
