"""Fitting any scikit-learn regressor on several targets with missing values, weights and groups."""

from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import TargetTags, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from mtreg.base.errors import InputError
from mtreg.io.frames import take_rows
from mtreg.methods.contract.estimator import PartialTargetRegressor
from mtreg.numerics.arrays import Bools, Floats, Ints
from mtreg.predictors.primitives import Foreign, SideBySide

_SEARCHES = (GridSearchCV, RandomizedSearchCV)


def check_regressor(model: Any) -> None:
    if isinstance(model, type):
        raise InputError(f"A class is not a regressor. Pass an instance: {model.__name__}().")
    # A `StackingRegressor` hides its `predict` until it is fitted.
    predicts = hasattr(model, "predict") or (
        isinstance(model, BaseEstimator) and is_regressor(model)
    )
    if not (predicts and hasattr(model, "fit") and hasattr(model, "get_params")):
        raise InputError(
            f"{model!r} is not a regressor. It must be a scikit-learn regressor, or one such as "
            "mtreg.make_model('auto')."
        )


def fit_any_regressor(
    regressor: Any, X: Any, Y: Floats, weights: Floats | None, groups: Ints | None
) -> Any:
    """Return a fitted clone, or one per target if the regressor cannot take Y as it is.

    scikit-learn's own classes say in a tag whether they take several targets. Others seldom do,
    so they are given all the targets first, and count as single-target if they fail on those.
    """
    check_regressor(regressor)
    learner = _innermost(regressor)
    tags = _target_tags(learner)
    columns = Y.reshape(len(Y), -1)
    is_usable = ~np.isnan(columns)
    if weights is not None:
        is_usable &= (weights > 0)[:, None]

    def fit_on(y: Floats, is_kept: Bools) -> Any:
        if y.size == len(y):
            y = y.ravel() if tags.single_output else y.reshape(-1, 1)
        data: list[Any] = [X, y, weights, groups]
        if not is_kept.all():
            data = [take_rows(values, np.flatnonzero(is_kept)) for values in data]
        return _fit_clone(regressor, *data)

    takes_all_targets = columns.shape[1] == 1 or tags.multi_output
    have_same_rows = (is_usable == is_usable[:, :1]).all()
    is_ours_or_sklearns = type(learner).__module__.startswith(("mtreg.", "sklearn."))
    if have_same_rows and not takes_all_targets and not is_ours_or_sklearns:
        with suppress(Exception):  # a real fault shows again below, when one target is fitted
            joint = fit_on(Y, is_usable[:, 0])
            if np.shape(joint.predict(take_rows(X, np.arange(len(Y))[:2]))) == Y[:2].shape:
                return joint
    try:
        if isinstance(learner, PartialTargetRegressor):
            return _fit_clone(regressor, X, Y, weights, groups)
        if takes_all_targets and have_same_rows:
            return fit_on(Y, is_usable[:, 0])
    except ValueError as error:
        # No tag says that an earlier step, such as `SelectKBest`, wants a single whole target.
        if learner is regressor or isinstance(error, InputError):
            raise
    return SideBySide.in_order([Foreign(one) for one in map(fit_on, columns.T, is_usable.T)])


def _target_tags(learner: Any) -> TargetTags:
    has_tags = hasattr(learner, "__sklearn_tags__")
    return get_tags(learner).target_tags if has_tags else TargetTags(required=True)


def _innermost(regressor: Any) -> Any:
    """Return the estimator that sees the targets, inside any pipelines and searches."""
    if isinstance(regressor, Pipeline):
        return _innermost(regressor[-1])
    return _innermost(regressor.estimator) if isinstance(regressor, _SEARCHES) else regressor


def _fit_clone(
    regressor: Any, X: Any, y: Floats, weights: Floats | None, groups: Ints | None
) -> Any:
    """Fit a clone, and pass it the weights and groups that it takes.

    Under metadata routing, the user's requests hold if they say where all the weights go.
    """
    fitted = clone(regressor, safe=False)
    if groups is not None:
        _search_by_group(fitted, len(np.unique(groups)))
    given = {"sample_weight": weights, "groups": groups}
    given = {name: values for name, values in given.items() if values is not None}
    if get_config()["enable_metadata_routing"]:
        requested = get_routing_for_object(fitted).consumes("fit", list(given))
        if weights is None or "sample_weight" in requested:
            with suppress(UnsetMetadataPassedError):
                fitted.fit(X, y, **{name: given[name] for name in requested})
                return fitted

    keywords = {name: key for name in given if (key := _fit_keyword(fitted, name))}
    if weights is not None and np.ptp(weights) > 0 and "sample_weight" not in keywords:
        raise InputError(
            f"{type(regressor).__name__} does not take sample weights, or a part of it does not. "
            "Choose a regressor that does, or fit without weights."
        )
    with config_context(enable_metadata_routing=False):
        fitted.fit(X, y, **{key: given[name] for name, key in keywords.items()})
    return fitted


def _search_by_group(regressor: Any, n_groups: int) -> None:
    """Give `GroupKFold` to a search that has no splitter, as it would cut through the groups."""
    if isinstance(regressor, Pipeline):
        _search_by_group(regressor[-1], n_groups)
    elif isinstance(regressor, _SEARCHES) and isinstance(regressor.cv, Integral | None):
        regressor.set_params(cv=GroupKFold(max(2, min(int(regressor.cv or 5), n_groups))))


def _fit_keyword(regressor: Any, metadata: str) -> str | None:
    """Return the keyword under which `fit` takes the weights or the groups, if it takes them."""
    if isinstance(regressor, Pipeline):
        step, last = regressor.steps[-1]
        inner = _fit_keyword(last, metadata)
        return inner and f"{step}__{inner}"
    if isinstance(regressor, _SEARCHES):
        return metadata if metadata == "groups" else _fit_keyword(regressor.estimator, metadata)
    if isinstance(regressor, TransformedTargetRegressor):
        inner = regressor.regressor
        return _fit_keyword(LinearRegression() if inner is None else inner, metadata)
    if metadata == "groups":
        return metadata if has_fit_parameter(regressor, metadata) else None
    if isinstance(regressor, VotingRegressor | StackingRegressor):
        parts = [part for _, part in regressor.estimators if part != "drop"]
        parts.append(getattr(regressor, "final_estimator", None))
        keywords = {_fit_keyword(part, metadata) for part in parts if part is not None}
        return metadata if keywords == {metadata} else None
    takes_it = has_fit_parameter(regressor, metadata) or has_fit_parameter(regressor, "fit_params")
    return metadata if takes_it else None
