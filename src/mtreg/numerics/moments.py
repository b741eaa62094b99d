"""Sums over rows from which ridge regression can be solved. They add across blocks."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import cho_solve, solve_triangular

from mtreg.numerics.arrays import Floats
from mtreg.numerics.cholesky import lower_factor


@dataclass
class Moments:
    """The matrix AᵀWA, where A = [features, 1, targets] and W holds the rows' weights."""

    products: Floats
    n_features: int
    # The squared traces of the blocks, summed. Rounding errors grow with the root of this.
    squared_traces: float = 0.0

    @classmethod
    def zeros(cls, n_features: int, n_targets: int) -> Self:
        return cls(np.zeros((n_features + 1 + n_targets,) * 2), n_features)

    @classmethod
    def of(cls, augmented: Floats, weights: Floats, n_features: int) -> Self:
        """Sum one block, which is overwritten. The product runs in the block's own precision."""
        if (weights != 1).any():
            augmented *= np.sqrt(weights).astype(augmented.dtype)[:, None]
        # numpy sees that this is symmetric, and spends half the operations on it.
        products = augmented.T @ augmented
        return cls(products, n_features, float(products.diagonal()[:n_features].sum()) ** 2)

    def add(self, other: Self) -> None:
        """Add in place. Columns of `other` beyond our own are padding, and are ignored."""
        size = len(self.products)
        self.products += other.products[:size, :size]
        self.squared_traces += other.squared_traces

    def __add__(self, other: Self) -> Self:
        squared_traces = self.squared_traces + other.squared_traces
        return type(self)(self.products + other.products, self.n_features, squared_traces)

    def __sub__(self, other: Self) -> Self:
        squared_traces = self.squared_traces + other.squared_traces
        return type(self)(self.products - other.products, self.n_features, squared_traces)

    @property
    def total_weight(self) -> float:
        return float(self.products[self.n_features, self.n_features])


class NormalEquations:
    """The equations of min Σ w ‖y − b − φᵀc‖² + penalty · cᵀ P c, where P is the `roughness`."""

    def __init__(self, moments: Moments, roughness: Floats, dtype: DTypeLike) -> None:
        """Centre the moments. `dtype` is the precision in which their blocks were multiplied."""
        k = moments.n_features
        sums = moments.products[k]
        self.total_weight = moments.total_weight or 1.0
        means = sums / self.total_weight
        centred = np.outer(-sums[:k], means)
        centred += moments.products[:k]
        self.gram, self.cross = centred[:, :k], centred[:, k + 1 :]
        self.feature_means, self.target_means = means[:k], means[k + 1 :]
        self.roughness = roughness
        # Errors of about eps in every entry move the eigenvalues by up to 2√k times that.
        entry = np.sqrt(moments.squared_traces) / k
        eps = float(np.spacing(np.ones((), dtype)))
        self.rounding = max(float(2 * np.sqrt(k) * eps * entry), 1e-300)

    @property
    def scale(self) -> float:
        """The penalty that weighs as much as the data, on average over the features."""
        return max(float(np.trace(self.gram) / np.trace(self.roughness)), 1e-12)

    def solve(self, penalties: Floats | float) -> tuple[Floats, Floats]:
        """Return the coefficients and intercepts, for one penalty or one per target."""
        coef = np.empty(self.cross.shape)
        for penalty in np.unique(penalties):
            own = np.broadcast_to(penalties == penalty, len(self.target_means))
            factor = (self._factor(penalty), True)
            coef[:, own] = cho_solve(factor, self.cross[:, own], check_finite=False)
        return coef, self.target_means - self.feature_means @ coef

    def leverages(self, features: Floats, penalty: float) -> Floats:
        """Return the leverage of some of the summed rows, per unit of their weight."""
        centred = features - self.feature_means
        solved = solve_triangular(self._factor(penalty), centred.T, lower=True, check_finite=False)
        return np.einsum("ij,ij->j", solved, solved) + 1 / self.total_weight

    def _factor(self, penalty: float) -> Floats:
        """Return the lower Cholesky factor, with just enough ridge to outweigh the rounding."""
        for extra in self.rounding * np.logspace(0, 13, 27):
            system = penalty * self.roughness
            system += self.gram
            system.flat[:: len(system) + 1] += extra
            with suppress(np.linalg.LinAlgError):
                # Transposed, it has the layout that LAPACK can work on in place.
                return lower_factor(system.T)
        raise np.linalg.LinAlgError("The Gram matrix is not finite.")
