"""Fitting any scikit-learn regressor on several targets with gaps, weights and groups."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from mtreg.base.errors import InputError
from mtreg.core.estimator import GapAwareRegressor, MultiTargetRegressor
from mtreg.io.frames import take_rows
from mtreg.numerics.arrays import Bools, Floats, Ints
from mtreg.predictors.primitives import Foreign, Predictor, SideBySide

_SEARCHES = (GridSearchCV, RandomizedSearchCV)


def check_regressor(model: Any) -> None:
    if isinstance(model, type):
        raise InputError(f"A class is not a regressor. Pass an instance: {model.__name__}().")
    if not all(hasattr(model, name) for name in ("fit", "predict", "get_params")):
        raise InputError(
            f"{model!r} is not a regressor. It must be a scikit-learn regressor, or one such as "
            "mtreg.make_model('auto')."
        )


def fit_any_regressor(
    regressor: Any, X: Any, Y: Floats, weights: Floats | None, groups: Ints | None
) -> Any:
    """A fitted clone; or one per target, on its measured rows, if it cannot take Y as it is."""
    check_regressor(regressor)
    learner = _innermost(regressor)
    if isinstance(learner, GapAwareRegressor):
        return _fit_clone(regressor, X, Y, weights, groups)

    tags = get_tags(learner).target_tags if hasattr(learner, "__sklearn_tags__") else None
    columns = Y.reshape(len(Y), -1)
    is_usable = ~np.isnan(columns)
    if weights is not None:
        is_usable &= (weights > 0)[:, None]

    def fit_on(y: Floats, is_kept: Bools) -> Any:
        if y.size == len(y):
            y = y.ravel() if tags is None or tags.single_output else y.reshape(-1, 1)
        data: list[Any] = [X, y, weights, groups]
        if not is_kept.all():
            data = [take_rows(values, np.flatnonzero(is_kept)) for values in data]
        return _fit_clone(regressor, *data)

    takes_all_targets = columns.shape[1] == 1 or (tags is not None and tags.multi_output)
    if takes_all_targets and (is_usable == is_usable[:, :1]).all():
        return fit_on(Y, is_usable[:, 0])
    fitted = map(fit_on, columns.T, is_usable.T)
    return SideBySide.in_order([Foreign(one) for one in fitted])


def lower(regressor: Any) -> Predictor:
    """Any fitted regressor as a predictor, made of primitives if it is one of mtreg's own."""
    if isinstance(regressor, MultiTargetRegressor):
        return regressor.lowered()
    return regressor if isinstance(regressor, SideBySide) else Foreign(regressor)


def _innermost(regressor: Any) -> Any:
    """The estimator that sees the targets, inside any pipelines and searches."""
    if isinstance(regressor, Pipeline):
        return _innermost(regressor[-1])
    return _innermost(regressor.estimator) if isinstance(regressor, _SEARCHES) else regressor


def _fit_clone(
    regressor: Any, X: Any, y: Floats, weights: Floats | None, groups: Ints | None
) -> Any:
    fitted = clone(regressor, safe=False)
    arguments: dict[str, Any] = {}
    if weights is not None:
        if name := _fit_argument(regressor, "sample_weight"):
            arguments[name] = weights
        elif np.ptp(weights) > 0:
            raise InputError(
                f"{type(regressor).__name__} does not take sample weights. Choose a regressor "
                "that does (under metadata routing, request them), or fit without weights."
            )
    if groups is not None:
        _search_by_group(fitted, len(np.unique(groups)))
        if name := _fit_argument(fitted, "groups"):
            arguments[name] = groups
    fitted.fit(X, y, **arguments)
    return fitted


def _search_by_group(regressor: Any, n_groups: int) -> None:
    """A search that was given no splitter would cut through the groups."""
    if isinstance(regressor, Pipeline):
        _search_by_group(regressor[-1], n_groups)
    elif isinstance(regressor, _SEARCHES) and isinstance(regressor.cv, Integral | None):
        regressor.set_params(cv=GroupKFold(max(2, min(int(regressor.cv or 5), n_groups))))


def _fit_argument(regressor: Any, metadata: str) -> str | None:
    """The keyword under which `fit` takes the weights or the groups, if it does."""
    if has_fit_parameter(regressor, metadata):
        return metadata
    if get_config()["enable_metadata_routing"]:
        return metadata if get_routing_for_object(regressor).consumes("fit", [metadata]) else None
    if isinstance(regressor, Pipeline):
        step, last = regressor.steps[-1]
        inner = _fit_argument(last, metadata)
        return inner and f"{step}__{inner}"
    if isinstance(regressor, _SEARCHES):
        return metadata if metadata == "groups" else _fit_argument(regressor.estimator, metadata)
    if has_fit_parameter(regressor, "fit_params") and metadata == "sample_weight":
        return metadata  # such as TransformedTargetRegressor, which hands them on
    return None
