"""A user's own estimator, named on the command line as package.module:Class."""

import sys
from collections.abc import Mapping
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

from mtreg.base.errors import InputError, suggestion


def import_class(module_name: str, class_name: str) -> type | None:
    """Return the estimator's class, or None if its module is neither installed nor here."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that no file here can shadow a library
    try:
        module = import_module(module_name)
    except Exception as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing is not None and f"{module_name}.".startswith(f"{missing}."):
            return None
        raise InputError(
            f"Importing {module_name!r} failed: {type(error).__name__}: {error}"
        ) from error
    if not _is_estimator(found := getattr(module, class_name, None)):
        classes = [name for name, value in vars(module).items() if _is_estimator(value)]
        hint = suggestion(class_name, classes) if classes else "Derive one from BaseEstimator."
        raise InputError(f"{module_name!r} has no scikit-learn estimator {class_name!r}. {hint}")
    return found


def instantiate(cls: type, params: Mapping[str, Any], defaults: Mapping[str, Any]) -> Any:
    """Return `cls(**params)`, with those `defaults` that the class itself leaves at None."""
    left_open = [key for key, each in signature(cls).parameters.items() if each.default is None]
    settings = {key: value for key, value in defaults.items() if key in left_open} | dict(params)
    nested = {key: settings.pop(key) for key in params if "__" in key}
    try:
        estimator = cls(**settings)
        return estimator.set_params(**nested) if nested else estimator
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{error}. Give settings as in MODULE:{cls.__name__}:KEY=VALUE,KEY=VALUE."
        ) from error


def _is_estimator(value: Any) -> bool:
    return isinstance(value, type) and hasattr(value, "fit") and hasattr(value, "get_params")
