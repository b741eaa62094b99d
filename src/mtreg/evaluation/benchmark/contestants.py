"""The methods of a comparison: labelled, seeded, and able to take the table."""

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
from mtreg.methods.learners.any_regressor import check_regressor, warn_of_missing_tag
from mtreg.model.making import model_from_text
from mtreg.model.regressor import TableRegressor


def labelled_models(models: Any, random_state: Any) -> dict[str, Any]:
    """A fresh estimator per label. Any `random_state` that was left open gets the run's seed."""
    is_single = (
        isinstance(models, str) or hasattr(models, "fit") or not isinstance(models, Iterable)
    )
    given = [models] if is_single else models
    drawn = draw_seed(random_state)
    seed = int(random_state) if isinstance(random_state, int | np.integer) else drawn
    if isinstance(given, Mapping):
        pairs = [(str(label), _fresh(model, seed)) for label, model in given.items()]
    else:
        fresh = [(model, _fresh(model, seed)) for model in given]
        pairs = [(text if isinstance(text, str) else model_label(m), m) for text, m in fresh]
    return by_name(pairs, "method", "fca")


def by_name(pairs: list[tuple[str, Any]], noun: str, example: str) -> dict[str, Any]:
    """The pairs as a mapping, if there are some and their names differ."""
    if not pairs:
        raise InputError(f"No {noun} was given. Name at least one, such as {example!r}.")
    ((name, count),) = Counter(name for name, _ in pairs).most_common(1)
    if count > 1:
        raise InputError(
            f"Two {noun}s are called {name!r}. Give each once, or in Python {{name: {noun}}}."
        )
    return dict(pairs)


def _fresh(model: Any, seed: int) -> Any:
    """A mistyped setting of the last method is refused before time is spent on the first."""
    estimator = model_from_text(model) if isinstance(model, str) else model
    check_regressor(estimator)
    warn_of_missing_tag(estimator)
    if isinstance(method := getattr(estimator, "regressor", estimator), MultiTargetRegressor):
        method._check_params()
    open_seeds = [key for key, value in named(estimator, "random_state") if value is None]
    return clone(estimator).set_params(**dict.fromkeys(open_seeds, seed))


def named(model: Any, parameter: str) -> list[tuple[str, Any]]:
    """The key and value of this parameter in the model, and in every estimator inside it."""
    params = model.get_params().items()
    return [(key, value) for key, value in params if key.rpartition("__")[2] == parameter]


def suited_to(dataset: Dataset, model: Any) -> Any:
    """The model, inside a `TableRegressor` if the inputs have text or gaps that it cannot take.

    A pipeline is trusted to prepare its own inputs.
    """
    parts = [model, *model.get_params().values()]
    if any(isinstance(part, TableRegressor | Pipeline) for part in parts):
        return model
    numbers = frames.plain_numbers(dataset.X)
    takes_gaps = hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.allow_nan
    if numbers is not None and (takes_gaps or not np.isnan(numbers).any()):
        return model
    return TableRegressor(model)


def failure_message(error: BaseException) -> str:
    """Why a fit failed, on one line."""
    text = " ".join(str(error).split())
    if isinstance(error, InputError):
        return text
    return f"{type(error).__name__}: {text}".removesuffix(": ")
