"""Preparing the methods of a comparison: each gets a label, a seed, and a table it can take."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from mtreg.base.errors import InputError
from mtreg.base.params import draw_seed
from mtreg.data.dataset import Dataset
from mtreg.evaluation.held_out import model_label
from mtreg.io import frames
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.learners.any_regressor import check_regressor
from mtreg.model.making import model_from_text
from mtreg.model.regressor import TableRegressor


def labelled_models(models: Any, random_state: Any) -> dict[str, Any]:
    """Return a fresh estimator for each label. A `random_state` of None gets the run's seed."""
    is_single = (
        isinstance(models, str) or hasattr(models, "fit") or not isinstance(models, Iterable)
    )
    given = [models] if is_single else models
    drawn = draw_seed(random_state)
    seed = int(random_state) if isinstance(random_state, int | np.integer) else drawn
    if isinstance(given, Mapping):
        pairs = [(str(label), _fresh(model, seed)) for label, model in given.items()]
    else:
        pairs = [_labelled(model, seed) for model in given]
    return by_name(pairs, "method", "fca")


def split_label(text: str) -> tuple[str, str]:
    """Return the label and the method of "Ours=lab:Net:depth=3". A bare method labels itself."""
    found = re.fullmatch(r"\s*([^:=]*[^:=\s])\s*=\s*(.+)", text)
    return (found[1], found[2]) if found else (text, text)


def _labelled(model: Any, seed: int) -> tuple[str, Any]:
    if isinstance(model, str):
        label, text = split_label(model)
        return label, _fresh(text, seed)
    fresh = _fresh(model, seed)
    return model_label(fresh), fresh


def by_name(pairs: list[tuple[str, Any]], noun: str, example: str) -> dict[str, Any]:
    """Return the pairs as a mapping, if there are some and their names differ."""
    if not pairs:
        raise InputError(f"No {noun} was given. Name at least one, such as {example!r}.")
    ((name, count),) = Counter(name for name, _ in pairs).most_common(1)
    if count > 1:
        raise InputError(
            f"Two {noun}s are called {name!r}. Give each once, or in Python {{name: {noun}}}."
        )
    return dict(pairs)


def _fresh(model: Any, seed: int) -> Any:
    """Return a seeded clone. A mistyped setting is refused now, before any method is fitted."""
    estimator = model_from_text(model) if isinstance(model, str) else model
    check_regressor(estimator)
    if isinstance(method := getattr(estimator, "regressor", estimator), MultiTargetRegressor):
        method._check_params()
    open_seeds = [key for key, value in named(estimator, "random_state") if value is None]
    return clone(estimator).set_params(**dict.fromkeys(open_seeds, seed))


def named(model: Any, parameter: str) -> list[tuple[str, Any]]:
    """Return each key and value of this parameter, in the model and in all estimators in it."""
    params = model.get_params().items()
    return [(key, value) for key, value in params if key.rpartition("__")[2] == parameter]


def suited_to(dataset: Dataset, model: Any) -> Any:
    """Return the model, in a `TableRegressor` if it cannot take the text or empty cells of X.

    A pipeline is trusted to prepare its own inputs.
    """
    parts = [model, *model.get_params().values()]
    if any(isinstance(part, TableRegressor | Pipeline) for part in parts):
        return model
    numbers = frames.plain_numbers(dataset.X)
    takes_nan = hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.allow_nan
    if numbers is not None and (takes_nan or not np.isnan(numbers).any()):
        return model
    return TableRegressor(model)


def failure_message(error: BaseException) -> str:
    """Say on one line why a fit failed."""
    text = " ".join(str(error).split())
    if isinstance(error, InputError):
        return text
    return f"{type(error).__name__}: {text}".removesuffix(": ")
