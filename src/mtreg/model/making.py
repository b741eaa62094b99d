"""Making a model from the name of a method, or from a text that also holds its settings."""

import re
from typing import Any

from mtreg.base.errors import InputError, suggestion
from mtreg.model.catalog import DEFAULT_METHOD, METHODS
from mtreg.model.own_estimator import import_class, instantiate
from mtreg.model.regressor import TABLE_OPTIONS, TableRegressor


def make_model(name: str = DEFAULT_METHOD, **params: Any) -> TableRegressor:
    """Return an unfitted `TableRegressor` around the named method.

    `params` go to the method, except those of `TableRegressor`: `categories`, `spectrum`, `bounds`,
    `transforms`, `total`, `levels`, `numbers` and `outliers`.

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
    """Return the model for a text such as "sst:inputs=train" or "sklearn.svm:SVR:C=10"."""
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
