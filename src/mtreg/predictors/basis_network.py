"""A fitted FCA-MTR model as plain arrays."""

from dataclasses import dataclass

import numpy as np

from mtreg.base.storable import storable
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import (
    Blend,
    Composition,
    KernelExpansion,
    Linear,
    Readable,
    SideBySide,
)
from mtreg.predictors.scaling import Scaler


@storable("basis-network")
@dataclass(frozen=True)
class BasisNetwork(Readable):
    """The predictor z(x) S, where z_j is target j's basis plus its linear terms.

    The inputs are standardised first.
    """

    scaler: Scaler
    bases: list[KernelExpansion]
    linear: Linear
    S: Floats  # (targets, targets)

    def _lower(self) -> Composition:
        n_targets = len(self.bases)
        hidden = Blend([SideBySide.in_order(self.bases), self.linear], np.ones((2, n_targets)))
        return Composition([self.scaler.forward, hidden, Linear(self.S, np.zeros(n_targets))])
