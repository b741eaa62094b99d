"""The methods of a comparison: labelled, seeded, and able to take the table."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from mtreg.base.errors import InputError
from mtreg.core.params import draw_seed
from mtreg.evaluation.held_out import model_label
from mtreg.io import frames
from mtreg.learners.any_regressor import check_regressor
from mtreg.table_model.catalog import model_from_text
from mtreg.table_model.cross_fitting import Sample
from mtreg.table_model.regressor import TableRegressor


def labelled_models(models: Any, random_state: Any) -> dict[str, Any]:
    """A fresh estimator per label. Any `random_state` that was left open gets the run's seed."""
    if isinstance(models, Mapping):
        pairs = [(str(label), model) for label, model in models.items()]
    else:
        is_several = isinstance(models, Iterable) and not isinstance(models, str)
        listed = models if is_several and not hasattr(models, "fit") else [models]
        pairs = [(_own_label(model), model) for model in listed]
    if not pairs:
        raise InputError("No method was given. Name at least one, such as 'fca'.")

    drawn = draw_seed(random_state)
    seed = int(random_state) if isinstance(random_state, int | np.integer) else drawn
    labelled = {}
    for label, model in pairs:
        if label in labelled:
            raise InputError(
                f"Two methods are called {label!r}. Name each once, or in Python give "
                "{label: estimator}."
            )
        estimator = model_from_text(model) if isinstance(model, str) else model
        check_regressor(estimator)
        open_seeds = [key for key, value in named(estimator, "random_state") if value is None]
        labelled[label] = clone(estimator).set_params(**dict.fromkeys(open_seeds, seed))
    return labelled


def _own_label(model: Any) -> str:
    if isinstance(model, str):
        return model
    check_regressor(model)
    return model_label(model)


def named(model: Any, parameter: str) -> list[tuple[str, Any]]:
    """The key and value of this parameter in the model, and in every estimator inside it."""
    params = model.get_params().items()
    return [(key, value) for key, value in params if key.rpartition("__")[2] == parameter]


def suited_to(sample: Sample, model: Any) -> Any:
    """The model, inside a `TableRegressor` if the inputs have text or gaps that it cannot take.

    A pipeline is trusted to prepare its own inputs.
    """
    parts = [model, *model.get_params().values()]
    if any(isinstance(part, TableRegressor | Pipeline) for part in parts):
        return model
    numbers = frames.plain_numbers(sample.X)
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
