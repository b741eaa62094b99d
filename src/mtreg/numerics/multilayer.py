"""Alternating minimisation of ‖Y − SAK‖² + λ tr(AKAᵀ) + β‖S‖_* + γ‖S‖², with Y as targets × rows.

All of it runs in the eigenbasis of K. Along a left singular vector of S with singular value σ,
the best A is kernel ridge with the penalty λ / σ².
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from mtreg.numerics.arrays import Floats
from mtreg.numerics.ridge import RidgeEigenbasis

_VANISHED = 1e-9  # a singular value of S this small is zero
_LARGEST_PENALTY = 1e10


class Penalties(NamedTuple):
    kernel: float  # λ
    rank: float  # β
    ridge: float  # γ


class Mixing(NamedTuple):
    S: Floats  # symmetric, as a rotation of the hidden outputs changes nothing
    directions: Floats  # its singular vectors, as columns
    penalties: Floats  # of kernel ridge along each of them


@dataclass(frozen=True)
class RotatedTargets:
    values: Floats  # (rank, 1): the eigenvalues of K
    projected: Floats  # (rank, targets): the centred targets in its eigenbasis
    total: float  # their sum of squares, with the part that K cannot reach

    @classmethod
    def of(cls, spectrum: RidgeEigenbasis, Y: Floats) -> Self:
        weights = spectrum.weights
        centred = (Y - np.average(Y, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
        return cls(spectrum.values[:, None], spectrum.basis.T @ centred, (centred**2).sum())

    def roughness_cost(self, penalty: float) -> float:
        """Return λ tr(AKAᵀ) per target at S = I, which is the scale on which β and γ matter."""
        A = self.projected / (self.values + penalty)
        return penalty * float((self.values * A**2).sum()) / A.shape[1]

    def alternate(self, penalties: Penalties, max_rounds: int, tolerance: float = 1e-4) -> Mixing:
        """Alternate the A and S steps from S = I, until a round gains less than `tolerance`.

        The gain is a share of the objective.
        """
        n_targets = self.projected.shape[1]
        directions, sigma = np.eye(n_targets), np.ones(n_targets)
        previous = np.inf
        for _ in range(max_rounds):
            turned = self.projected @ directions
            hidden = turned * self.values * sigma / (self.values * sigma**2 + penalties.kernel)
            objective = self.total - np.vdot(turned, hidden * sigma)
            objective += penalties.rank * sigma.sum() + penalties.ridge * sigma @ sigma
            if previous - objective < tolerance * objective:
                break
            previous = objective
            # The nuclear norm lies under a quadratic that touches it at the present S, so one
            # ridge solve lowers the objective, and its fixed points are those of the exact step.
            ridge = penalties.ridge + penalties.rank / (2 * sigma) + 1e-12 * self.total
            S = np.linalg.solve(hidden.T @ hidden + np.diag(ridge), hidden.T @ self.projected).T
            directions, sigma, _ = np.linalg.svd(S)
            sigma = np.maximum(sigma, _VANISHED)
        S = (directions * np.where(sigma > _VANISHED, sigma, 0)) @ directions.T
        return Mixing(S, directions, np.minimum(penalties.kernel / sigma**2, _LARGEST_PENALTY))
