"""Every method by name. A new method costs one file and one line here."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from mtreg import models
from mtreg.base.errors import InputError, suggestion
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.model.own_estimator import import_class, instantiate
from mtreg.model.regressor import TABLE_OPTIONS, TableRegressor


class Method(NamedTuple):
    cls: type[MultiTargetRegressor]
    summary: str
    presets: Mapping[str, Any] = {}


METHODS = {
    "auto": Method(models.AutoRegressor, "a blend of unlike models that needs no tuning"),
    "fca": Method(models.FCARegressor, "FCA-MTR: radial basis features and a low-rank layer"),
    "fca-plus": Method(
        models.FCARegressor,
        "FCA-MTR with a learned metric and a Matérn basis",
        {"basis": "matern", "learn_metric": True},
    ),
    "tsf": Method(models.FCARegressor, "FCA-MTR without the low-rank layer", {"low_rank": False}),
    "gp": Method(models.GPRegressor, "a Gaussian process per target, to plan experiments with"),
    "br": Method(models.LinearRegressor, "a linear model per target"),
    "pls": Method(models.PLSRegressor, "partial least squares, which chooses its components"),
    "mean": Method(models.MeanRegressor, "the training mean"),
    "st": Method(models.SingleTargetRegressor, "single target: a model per target"),
    "sst": Method(models.StackedRegressor, "stacked single target"),
    "erc": Method(models.ChainEnsembleRegressor, "ensemble of regressor chains"),
    "svrcc": Method(
        models.SVRChainRegressor, "a chain of support vector regressors, ordered by correlation"
    ),
    "mmr": Method(
        models.MultiLayerRegressor, "multi-layer kernel regression with a low-rank output layer"
    ),
    "rlc": Method(models.RandomCombinationsRegressor, "random linear combinations of the targets"),
    "pct": Method(models.ClusteringTreeRegressor, "a predictive clustering tree, to read"),
    "opct": Method(models.OptionTreeRegressor, "a clustering tree that averages near-equal splits"),
    "morf": Method(models.ForestRegressor, "a random forest of multi-target trees"),
    "fire": Method(models.RuleEnsembleRegressor, "a short sum of rules, to read"),
    "tsf-stack": Method(
        models.FeatureStackRegressor, "stacking with distances to each target's own medoids"
    ),
}
DEFAULT_METHOD = "auto"


def model_names() -> list[str]:
    """The names that `make_model` accepts.

    Examples
    --------
    >>> {"auto", "fca", "gp", "pls"} <= set(model_names())
    True
    """
    return list(METHODS)


def make_model(name: str = DEFAULT_METHOD, **params: Any) -> TableRegressor:
    """The named method, ready for tables as they come.

    `params` go to the method, except those of `TableRegressor`: `categories`, `spectrum`, `bounds`,
    `transforms` and `total`.

    Examples
    --------
    >>> make_model("fca", n_centers=50, bounds={"yield": (0, 100)}).regressor
    FCARegressor(n_centers=50)
    """
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. {suggestion(str(name), METHODS)}")
    table_params = {key: params.pop(key) for key in TABLE_OPTIONS if key in params}
    method = METHODS[name]
    regressor = method.cls(**method.presets)
    known = regressor.get_params(deep=False)
    for key in params:
        if key.partition("__")[0] not in known:
            raise InputError(f"{name} has no parameter {key!r}. {suggestion(key, known)}")
    return TableRegressor(regressor.set_params(**params), **table_params)


def model_from_text(text: str, **defaults: Any) -> TableRegressor:
    """The model for a text such as "sst:inputs=train" or "sklearn.svm:SVR:C=10,epsilon=0.2"."""
    name, _, rest = (part.strip() for part in text.partition(":"))
    own = re.fullmatch(r"(\w+)(?:[:,](.*))?", rest)
    if name.lower() in METHODS or not (name and own):
        return make_model(name.lower(), **(defaults | _parse_settings(rest, text)))
    if (cls := import_class(name, own[1])) is None:
        raise InputError(
            f"There is no method {name!r}, nor a Python module of that name, installed or in this "
            f"folder. {suggestion(name, METHODS)}"
        )
    model = TableRegressor(instantiate(cls, _parse_settings(own[2] or "", text), defaults))
    of_table = defaults.keys() & model.get_params(deep=False)
    return model.set_params(**{key: defaults[key] for key in of_table})


def _parse_settings(settings: str, text: str) -> dict[str, Any]:
    params = {}
    for setting in filter(str.strip, settings.split(",")):
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"{setting!r} in {text!r} has no value. Write it as NAME=VALUE.")
        params[key.strip()] = _parse_value(value.strip())
    return params


def _parse_value(text: str) -> Any:
    words = {"true": True, "false": False, "none": None}
    if text.lower() in words:
        return words[text.lower()]
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text
