"""Eight tools that people use for several targets today, each set up as its users would."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mtreg.numerics.kernels import whitener
from mtreg.numerics.ridge import RidgeEigenbasis

LANDMARKS = 1000
PENALTIES = np.logspace(-6, 2, 17)


class TunedPLS(RegressorMixin, BaseEstimator):
    """1 to 20 components, by 5 folds. Components nest, so one fit a fold scores every count."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> "TunedPLS":
        most = min(20, np.linalg.matrix_rank(X - X.mean(axis=0)), len(X) * 4 // 5 - 1)
        Y = y.reshape(len(y), -1)
        errors = np.zeros(most)
        for train, test in KFold(5, shuffle=True, random_state=0).split(X):
            pls = PLSRegression(most).fit(X[train], Y[train])
            loadings = pls.y_loadings_.T * Y[train].std(axis=0, ddof=1)
            steps = pls.transform(X[test])[:, :, None] * loadings  # (rows, components, targets)
            predictions = pls.intercept_ + steps.cumsum(axis=1)
            errors += ((predictions - Y[test, None]) ** 2).mean(axis=(0, 2))
        self.best_ = PLSRegression(int(np.nanargmin(errors)) + 1).fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.best_.predict(X)


class TunedKernelRidge(RegressorMixin, BaseEstimator):
    """Up to 1,000 landmarks; the width and each target's penalty by leave-one-out.

    This is `Nystroem` and then `RidgeCV`, without the decomposition that the first spends on
    whitening where every row is a landmark.
    """

    def fit(self, X: np.ndarray, y: np.ndarray) -> "TunedKernelRidge":
        Y = y.reshape(len(y), -1)
        drawn = np.random.RandomState(0).permutation(len(X))[:LANDMARKS]
        self.landmarks_ = X[np.sort(drawn)]
        fits = [self._fit_width(X, Y, scale / X.shape[1]) for scale in (0.01, 0.1, 0.3, 1)]
        _, self.gamma_, self.coef_, self.intercept_ = min(fits, key=lambda fit: fit[0])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return rbf_kernel(X, self.landmarks_, self.gamma_) @ self.coef_ + self.intercept_

    def _fit_width(self, X: np.ndarray, Y: np.ndarray, gamma: float) -> tuple:
        kernel, weights = rbf_kernel(X, self.landmarks_, gamma), np.ones(len(X))
        if len(X) <= LANDMARKS:
            to_coef, spectrum = np.eye(len(X)), RidgeEigenbasis.of_kernel(kernel, weights)
        else:
            to_coef = whitener(rbf_kernel(self.landmarks_, gamma=gamma))
            spectrum = RidgeEigenbasis.of_features(kernel @ to_coef, weights)
        errors = ((spectrum.leave_one_out(Y, PENALTIES) - Y[:, None]) ** 2).mean(axis=0)
        coef, intercept = spectrum.solve(Y, PENALTIES[errors.argmin(axis=0)])
        return errors.min(axis=0).mean(), gamma, to_coef @ coef, intercept


def _ridge() -> BaseEstimator:
    return make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 5, 30), alpha_per_target=True))


def _lightgbm() -> BaseEstimator:
    from lightgbm import LGBMRegressor

    return MultiOutputRegressor(LGBMRegressor(n_jobs=1, random_state=0, verbose=-1))


def _xgboost() -> BaseEstimator:
    from xgboost import XGBRegressor

    return XGBRegressor(n_jobs=1, random_state=0)


def _catboost() -> BaseEstimator:
    from catboost import CatBoostRegressor

    return CatBoostRegressor(
        loss_function="MultiRMSE", thread_count=1, verbose=False, allow_writing_files=False
    )


RECIPES = {
    "ridge": _ridge,
    "pls": TunedPLS,
    "kernel-ridge": lambda: make_pipeline(StandardScaler(), TunedKernelRidge()),
    "extratrees": lambda: ExtraTreesRegressor(random_state=0),
    "forest": lambda: RandomForestRegressor(random_state=0),
    "lightgbm": _lightgbm,
    "xgboost": _xgboost,
    "catboost": _catboost,
}


def peer(name: str) -> BaseEstimator:
    """The named recipe on standardised targets. It takes numbers without gaps."""
    return TransformedTargetRegressor(RECIPES[name](), transformer=StandardScaler())
