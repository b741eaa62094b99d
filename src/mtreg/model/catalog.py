"""The catalogue of methods by name. A new method needs one file, and one entry here."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mtreg import models
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.model.preparation import AS_ASKED, AUTOMATIC, FOR_EXPERIMENTS, Recipe


class Method(NamedTuple):
    """A method's class, the parameters that its name stands for, and its preparation steps."""

    cls: type[MultiTargetRegressor]
    summary: str
    presets: Mapping[str, Any] = {}
    recipe: Recipe = AS_ASKED


METHODS = {
    "auto": Method(
        models.AutoRegressor, "a blend of unlike models that needs no tuning", recipe=AUTOMATIC
    ),
    "fca": Method(models.FCARegressor, "FCA-MTR: radial basis features and a low-rank layer"),
    "fca-plus": Method(
        models.FCARegressor,
        "FCA-MTR with a learned metric and a Matérn basis",
        {"basis": "matern", "learn_metric": True},
    ),
    "tsf": Method(models.FCARegressor, "FCA-MTR without the low-rank layer", {"low_rank": False}),
    "gp": Method(
        models.GPRegressor,
        "a Gaussian process per target, to plan experiments with",
        recipe=FOR_EXPERIMENTS,
    ),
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
    """Return the names that `make_model` accepts.

    Examples
    --------
    >>> {"auto", "fca", "gp", "pls"} <= set(model_names())
    True
    """
    return list(METHODS)


def recipe_for(regressor: Any) -> Recipe:
    """Return the steps that `fit` takes around a regressor, which may be another library's."""
    recipes = (method.recipe for method in METHODS.values() if isinstance(regressor, method.cls))
    return next(recipes, AS_ASKED)
