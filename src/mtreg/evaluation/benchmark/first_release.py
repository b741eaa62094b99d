"""The keys under which release 0.1.0 stored its folds, so that its folders resume."""

from inspect import signature
from typing import Any

import sklearn
from sklearn.base import BaseEstimator

from mtreg.evaluation.benchmark.fingerprints import fingerprint, parts_of

# Its digest of its own source, which took in the version of scikit-learn.
_CODE = {
    "1.6.0": "535eb996bc37418915ec2226654804d5",
    "1.6.1": "4a9456bf7cd2e08a3c5e1e105d320408",
    "1.7.0": "ae3cfe4a8d7a1fab006f546df863aec8",
    "1.7.1": "008810a9c48886a908805070150a322a",
    "1.7.2": "63fa52064b50a88a98627f90da138f94",
    "1.8.0": "4e26ee16a2d39b5b95ed3ebb42986dd5",
    "1.9.0": "ff32e9448fdb82d0bdd48bb1a7c3e4de",
    "1.9.1": "086318b50fe7e0b8af9ea40b1dfb4ab4",
}
_MODULES = {"TableRegressor": "mtreg.model", "OptionTreeRegressor": "mtreg.methods.opct"}
_TABLE_PARAMS = ("regressor", "bounds", "categories")
_CHANGED_SINCE = ("AutoRegressor", "FCARegressor")


def first_release_key(data: str, model: Any) -> str:
    """What that release called the folds of this model on these data. Most models match none."""
    return fingerprint(_CODE.get(sklearn.__version__), data, model, parts=_parts_then)


def _parts_then(value: Any) -> Any:
    cls = value if isinstance(value, type) else type(value)
    is_ours = cls.__module__.startswith("mtreg.") and issubclass(cls, BaseEstimator)
    if not is_ours:
        return parts_of(value)
    if value is cls:
        release = "changed" if cls.__name__ in _CHANGED_SINCE else "0.1.0"
        return _MODULES.get(cls.__name__, cls.__module__), cls.__name__, release
    _, params = parts_of(value)
    if cls.__name__ == "TableRegressor":
        defaults = {key: each.default for key, each in signature(cls).parameters.items()}
        params = {k: v for k, v in params.items() if k in _TABLE_PARAMS or v is not defaults[k]}
    return cls, params
