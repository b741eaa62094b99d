"""The methods, as scikit-learn estimators on numeric arrays. `make_model` adds table handling."""

from mtreg.models.baselines import LinearRegressor, MeanRegressor
from mtreg.models.fca.features import TargetSpecificFeatures
from mtreg.models.fca.regressor import FCARegressor

__all__ = [
    "FCARegressor",
    "LinearRegressor",
    "MeanRegressor",
    "TargetSpecificFeatures",
]
