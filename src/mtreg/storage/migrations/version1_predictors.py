"""The predictors of file format 1, rebuilt from primitives as a file is opened."""

from typing import Any

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats, Ints
from mtreg.predictors import wiring  # noqa: F401  (it has three more of them)
from mtreg.predictors.basis_network import BasisNetwork
from mtreg.predictors.primitives import (
    Composition,
    KernelExpansion,
    Linear,
    Predictor,
    SideBySide,
)
from mtreg.predictors.scaling import Scaler


@storable("composition")
def _composition(inner: Predictor, outer: Predictor) -> Composition:
    return Composition([inner, outer])


@storable("extended-expansion")
def _extended_expansion(**fields: Any) -> KernelExpansion:
    return KernelExpansion(**fields)


@storable("single-output")
def _single_output(regressor: Any) -> Predictor:
    return regressor.lowered()


@storable("per-target")
def _per_target(regressors: list[Predictor]) -> SideBySide:
    return SideBySide.in_order([_single_output(regressor) for regressor in regressors])


@storable("fca-network")
def _network(scaler: Scaler, counts: Ints, widths: Floats, **fields: Any) -> BasisNetwork:
    """Rebuild an FCA network whose centres and coefficients are each in one array."""
    require(counts.sum() == len(fields["centers"]) and (widths > 0).all(), "the centres")
    centers, coefs = (np.split(fields[name], counts.cumsum()[:-1]) for name in ("centers", "coef"))
    bases = [
        KernelExpansion(fields["kernel"], own, fields["metric"] / width, coef[:, None], np.zeros(1))
        for own, coef, width in zip(centers, coefs, widths, strict=True)
    ]
    linear = Linear(fields["linear_coef"], fields["intercept"])
    return BasisNetwork(scaler, bases, linear, fields["S"])
