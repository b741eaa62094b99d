"""Eight tools that people use for several targets today, each set up as its users would."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


class TunedPLS(RegressorMixin, BaseEstimator):
    """1 to 20 components, by 5-fold cross-validation."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> "TunedPLS":
        most = min(20, np.linalg.matrix_rank(X - X.mean(axis=0)), len(X) * 4 // 5 - 1)
        self.search_ = GridSearchCV(
            PLSRegression(),
            {"n_components": range(1, most + 1)},
            scoring="neg_mean_squared_error",
            cv=KFold(5, shuffle=True, random_state=0),
        ).fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.search_.predict(X)


class TunedKernelRidge(RegressorMixin, BaseEstimator):
    """Up to 1,000 landmarks; the width and each target's penalty by leave-one-out."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> "TunedKernelRidge":
        candidates = [
            make_pipeline(
                Nystroem(gamma=scale / X.shape[1], n_components=min(1000, len(X)), random_state=0),
                RidgeCV(np.logspace(-6, 2, 17), alpha_per_target=True),
            ).fit(X, y)
            for scale in (0.01, 0.1, 0.3, 1)
        ]
        self.best_ = max(candidates, key=lambda candidate: np.mean(candidate[-1].best_score_))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.best_.predict(X)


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
