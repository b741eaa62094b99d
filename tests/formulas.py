"""Models that predict a known function, whose explanations have a closed form."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

import mtreg


class Formula(RegressorMixin, BaseEstimator):
    """Predicts a known function."""

    def __init__(self, function=None):
        self.function = function

    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return self.function(X)


def model_of(function, X, y=None):
    """`function` takes the encoded inputs: numbers and flags first, then dates and categories."""
    y = np.arange(len(X), dtype=float) if y is None else y
    return mtreg.TableRegressor(Formula(function)).fit(X, y)
