"""Sums over rows from which ridge regression can be solved. They add across blocks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import cho_solve

from mtreg.numerics.arrays import Floats


@dataclass(frozen=True)
class Moments:
    """AᵀWA for A = [features, 1, targets]."""

    products: Floats
    n_features: int

    @classmethod
    def of(cls, augmented: Floats, weights: Floats, n_features: int) -> Self:
        """Sum one block, which is overwritten. The product runs in the block's own precision."""
        if (weights != 1).any():
            augmented *= np.sqrt(weights).astype(augmented.dtype)[:, None]
        # numpy sees that this is symmetric, and spends half the operations on it.
        return cls(augmented.T @ augmented, n_features)

    def add(self, other: Self) -> None:
        np.add(self.products, other.products, out=self.products)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.products + other.products, self.n_features)

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.products - other.products, self.n_features)

    @property
    def total_weight(self) -> float:
        return float(self.products[self.n_features, self.n_features])


class NormalEquations:
    """min Σ w ‖y − b − φᵀc‖² + penalty · cᵀ P c, with P the `roughness`."""

    def __init__(self, moments: Moments, roughness: Floats, dtype: DTypeLike) -> None:
        """`dtype` is the precision in which the blocks were multiplied."""
        k = moments.n_features
        sums = moments.products[k]
        means = sums / (moments.total_weight or 1.0)
        centred = moments.products[:k] - np.outer(sums[:k], means)
        self.gram, self.cross = centred[:, :k], centred[:, k + 1 :]
        self.feature_means, self.target_means = means[:k], means[k + 1 :]
        self.roughness = roughness
        # Rounding errors of this size make the Gram matrix indefinite.
        entry = np.trace(moments.products[:k, :k]) / k
        self.rounding = max(float(np.finfo(np.dtype(dtype)).eps * entry * np.sqrt(k)), 1e-300)

    @property
    def scale(self) -> float:
        """The penalty that weighs as much as the data, on average over the features."""
        return max(float(np.trace(self.gram) / np.trace(self.roughness)), 1e-12)

    def solve(self, penalty: float) -> tuple[Floats, Floats]:
        """Coefficients and intercepts. A ridge as small as will do outweighs the rounding."""
        for extra in self.rounding * np.logspace(-1, 12, 27):
            system = penalty * self.roughness
            system += self.gram
            system.flat[:: len(system) + 1] += extra
            try:
                factor = np.linalg.cholesky(system)
            except np.linalg.LinAlgError:
                continue
            coef = cho_solve((factor.T, False), self.cross, check_finite=False)
            return coef, self.target_means - self.feature_means @ coef
        raise np.linalg.LinAlgError("The Gram matrix is not finite.")
