"""Kernel ridge regression with exact leave-one-out."""

from collections.abc import Sequence

import numpy as np

from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.basis import Basis, BasisFit
from mtreg.numerics.arrays import Floats
from mtreg.numerics.search import descend

PENALTIES = np.logspace(-8, 3, 23)
LANDMARKS = 1000
_WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)


def fit_best_width(
    problem: Problem, widths: Sequence[float] = _WIDTHS, n_landmarks: int | None = None
) -> tuple[float, BasisFit]:
    """Return the Gaussian kernel's best width for all targets, searched from 1, and its fit."""
    centers = problem.X[problem.sample_index(n_landmarks or LANDMARKS)]

    def attempt(width: float) -> tuple[float, tuple[float, BasisFit]]:
        fit = kernel_basis("gaussian", centers, width).fit(problem, PENALTIES)
        return problem.loss(fit.held_out), (width, fit)

    return descend(attempt, widths, start=int(np.abs(np.log(widths)).argmin()))[1]


def fit_kernel(
    problem: Problem, kernel: str, metric: Floats, penalties: Floats = PENALTIES
) -> BasisFit:
    """Fit kernel ridge with a given metric, and every row as a centre."""
    return Basis(kernel, problem.X, metric, whitened=True).fit(problem, penalties)


def kernel_basis(kernel: str, centers: Floats, width: float) -> Basis:
    """Return the basis whose width is `width` times the RMS distance between two centres."""
    spread = np.sqrt(2 * centers.var(axis=0).sum())
    metric = np.full(centers.shape[1], 1 / (width * (spread if spread > 1e-6 else 1)))
    return Basis(kernel, centers, metric, whitened=True)
