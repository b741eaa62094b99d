"""Least squares with a nuclear-norm penalty, by accelerated proximal gradient."""

from typing import NamedTuple

import numpy as np

from mtreg.numerics.arrays import Floats


class LowRankSolution(NamedTuple):
    matrix: Floats
    rank: int
    violation: float  # size of the last proximal step over its step length: 0 at the optimum


class MaskedGram(NamedTuple):
    """One matrix Zᵀ diag(shares[:, j]) Z for each target j, none of which is ever formed."""

    Z: Floats  # (rows, k)
    shares: Floats  # (rows, targets): 0 where a target is missing

    def __matmul__(self, S: Floats) -> Floats:
        return self.Z.T @ (self.shares * (self.Z @ S))

    def upper_bound(self) -> Floats:
        return (self.Z.T * self.shares.max(axis=1)) @ self.Z


def threshold_singular_values(matrix: Floats, threshold: float) -> tuple[Floats, int]:
    """Return the proximal operator of the nuclear norm at a matrix, and the result's rank."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    rank = int(np.sum(values > threshold))
    return (left[:, :rank] * (values[:rank] - threshold)) @ right[:rank], rank


def solve_low_rank(
    gram: Floats | MaskedGram,
    cross: Floats,
    penalty: float,
    *,
    start: Floats | None = None,
    tolerance: float = 1e-6,
    max_steps: int = 2000,
) -> LowRankSolution:
    """Minimise Σ_j (s_jᵀ G_j s_j / 2 − c_jᵀ s_j) + penalty · ‖S‖_* over S with columns s_j.

    For ‖Y − ZS‖² / 2n, pass gram = ZᵀZ / n and cross = ZᵀY / n. Where targets are measured on
    different rows, each has its own G_j, and `gram` is a `MaskedGram`.
    """
    bound = gram.upper_bound() if isinstance(gram, MaskedGram) else gram
    largest = float(np.linalg.eigvalsh(bound)[-1])
    if largest <= 0:
        return LowRankSolution(np.zeros_like(cross), 0, 0.0)
    step = 1 / largest
    current = np.zeros_like(cross) if start is None else start
    ahead, momentum = current, 1.0
    for _ in range(max_steps):
        gradient = gram @ ahead - cross
        updated, rank = threshold_singular_values(ahead - step * gradient, step * penalty)
        violation = float(np.abs(updated - ahead).max()) / step
        if violation <= tolerance:
            break
        if np.vdot(ahead - updated, updated - current) > 0:
            momentum = 1.0  # the momentum points uphill, so restart it
        next_momentum = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        ahead = updated + (momentum - 1) / next_momentum * (updated - current)
        current, momentum = updated, next_momentum
    return LowRankSolution(updated, rank, violation)
