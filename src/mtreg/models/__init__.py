"""The methods, as scikit-learn estimators on numeric arrays. `make_model` adds table handling."""

from mtreg.models.baselines import LinearRegressor, MeanRegressor

__all__ = [
    "LinearRegressor",
    "MeanRegressor",
]
