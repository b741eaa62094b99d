"""Lowering a fitted regressor to primitives where possible, or else wrapping it in `Foreign`.

Of scikit-learn's own classes, only affine maps are lowered, by their public attributes. A subclass
may predict in any way, so only the exact classes count.
"""

from typing import Any

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from mtreg.methods.contract.estimator import PartialTargetRegressor
from mtreg.numerics.arrays import Floats
from mtreg.predictors.elementwise import Clip
from mtreg.predictors.primitives import Composition, Foreign, Linear, Predictor, Rescale, SideBySide


def lower(regressor: Any) -> Predictor:
    """Return a fitted regressor as a `Predictor` from its inputs to (rows, targets)."""
    if isinstance(regressor, SideBySide):  # one regressor for each target
        parts = [lower(p.regressor) if isinstance(p, Foreign) else p for p in regressor.parts]
        return regressor if any(map(takes_table, parts)) else SideBySide.in_order(parts)
    steps = _steps(regressor)
    if steps is None:
        return Foreign(regressor)
    return steps[0] if len(steps) == 1 else Composition(steps)


def takes_table(predictor: Predictor) -> bool:
    """Tell whether a result of `lower` still calls a regressor, which may need its frame."""
    parts = predictor.parts if isinstance(predictor, SideBySide) else [predictor]
    return any(isinstance(part, Foreign) for part in parts)


def _steps(model: Any) -> list[Predictor] | None:
    """Return the primitives that a model consists of, or None if a step cannot be lowered."""
    if isinstance(model, PartialTargetRegressor):
        return [model.lowered()]
    if type(model) is Pipeline:
        parts = [_steps(step) for _, step in model.steps if step not in (None, "passthrough")]
        return None if None in parts else [step for part in parts for step in part or []]
    convert = _AFFINE_MAPS.get(type(model))
    return None if convert is None else convert(model)


def _scaling(model: Any, center: Any = None, scale: Any = None, offset: Any = None) -> Rescale:
    zeros = np.zeros(model.n_features_in_)
    center, offset = (zeros if values is None else zeros + values for values in (center, offset))
    return Rescale(center, 1 / (zeros + (1 if scale is None else scale)), offset)


def _clipping(model: Any, low: float, high: float) -> list[Predictor]:
    ones = np.ones(model.n_features_in_)
    return [Clip(low * ones, high * ones)] if getattr(model, "clip", False) else []


def _standard(model: Any) -> list[Predictor]:
    return [_scaling(model, model.mean_ if model.with_mean else None, model.scale_)]


def _robust(model: Any) -> list[Predictor]:
    return [_scaling(model, model.center_, model.scale_)]


def _min_max(model: Any) -> list[Predictor]:
    scaling = _scaling(model, scale=1 / model.scale_, offset=model.min_)
    return [scaling, *_clipping(model, *model.feature_range)]


def _max_abs(model: Any) -> list[Predictor]:
    return [_scaling(model, scale=model.scale_), *_clipping(model, -1, 1)]


def _pca(model: Any) -> list[Predictor]:
    coef: Floats = model.components_.T.astype(np.float64)
    if model.whiten:
        sizes = np.sqrt(model.explained_variance_)
        coef /= np.maximum(sizes, np.finfo(sizes.dtype).eps)
    return [_scaling(model, model.mean_), Linear(coef, np.zeros(coef.shape[1]))]


def _pls(model: Any) -> list[Predictor]:
    means = model.inverse_transform(np.zeros((1, model.n_components)))[0]
    return [_scaling(model, means), Linear(model.coef_.T, model.intercept_)]


_AFFINE_MAPS = {
    StandardScaler: _standard,
    RobustScaler: _robust,
    MinMaxScaler: _min_max,
    MaxAbsScaler: _max_abs,
    PCA: _pca,
    PLSRegression: _pls,
}
