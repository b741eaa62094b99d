"""Saving a fitted model to a file that holds no code, and opening one without trusting it."""

import os
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mtreg.core.atomic import replacing
from mtreg.core.results import Evaluation
from mtreg.core.state import require
from mtreg.errors import InputError
from mtreg.persistence.archive import Refusal, damaged, read_archive, write_archive
from mtreg.persistence.packing import Packer, Unpacker
from mtreg.table_model import table_model_in
from mtreg.tables.surprises import tallying_surprises

# Importing these registers every storable class.
_STORABLE_HOMES = ("mtreg.catalog", "mtreg.intervals", "mtreg.known_targets")
_MOST_INPUTS = 2**24


@dataclass(frozen=True)
class ModelFile:
    model: Any
    evaluation: Evaluation | None = None
    extras: dict[str, Any] = field(default_factory=dict)  # what the command line keeps beside it


def save(model: Any, path: str | os.PathLike[str], evaluation: Evaluation | None = None) -> None:
    """Write a fitted model, and if given its evaluation. A failure leaves `path` untouched."""
    write_model_file(ModelFile(model, evaluation), path)


def load(path: str | os.PathLike[str]) -> Any:
    """The model in a file from `save` or `mtreg fit`. A damaged file raises `InputError`."""
    return read_model_file(path).model


def load_evaluation(path: str | os.PathLike[str]) -> Evaluation | None:
    """The evaluation that was saved with a model, if there was one."""
    return read_model_file(path).evaluation


def write_model_file(contents: ModelFile, path: str | os.PathLike[str]) -> None:
    model, evaluation = contents.model, contents.evaluation
    if not hasattr(model, "predict"):
        raise InputError(f"save takes a model and then a path, not a {type(model).__name__} first.")
    if not isinstance(evaluation, Evaluation | None):
        raise InputError("evaluation must be what mtreg.evaluate returned, or None.")
    packer = Packer()
    document = {
        "model": packer.pack(model),
        "evaluation": packer.pack(evaluation and evaluation.compact()),
        "extras": packer.pack(contents.extras),
        "objects": packer.objects,
    }
    if not _is_fitted(model):
        raise InputError("This model is not fitted yet. Call fit before saving it.")
    _rebuild(document, packer.arrays)  # never write what would not open
    with replacing(path) as scratch:
        write_archive(scratch, document, packer.arrays)


def read_model_file(path: str | os.PathLike[str]) -> ModelFile:
    name = repr(os.fspath(path))
    if not Path(path).is_file():
        raise InputError(f"There is no model file {name}. Check the name and the folder.")
    for module in _STORABLE_HOMES:
        try:
            import_module(module)
        except ModuleNotFoundError:  # TEMPORARY
            continue
    with Path(path).open("rb") as file:
        try:
            return _rebuild(*read_archive(file))
        except Refusal as error:
            raise InputError(f"{name} {error}") from None
        # A damaged file can trip zipfile, json, numpy or a constructor in any way at all.
        except Exception as error:
            raise InputError(f"{name} {damaged(_fault(error))}") from error


def _rebuild(document: dict[str, Any], arrays: list[np.ndarray]) -> ModelFile:
    with np.errstate(all="ignore"):
        unpacker = Unpacker(document["objects"], arrays)
        model, evaluation, extras = (
            unpacker.unpack(document[key]) for key in ("model", "evaluation", "extras")
        )
        require(isinstance(evaluation, Evaluation | None), "the evaluation")
        require(isinstance(extras, dict), "the extras")
        for estimator in (model, *filter(_is_fitted, extras.values())):
            _predict_one_row(estimator)
    return ModelFile(model, evaluation, extras)


def _predict_one_row(model: Any) -> None:
    """Each part has checked itself. Whether the parts fit together shows in a prediction."""
    require(_is_fitted(model), "it is not fitted")
    row: Any
    if (table_model := table_model_in(model)) is not None:
        row = table_model.encoding_.example()
    else:
        require(0 < model.n_features_in_ <= _MOST_INPUTS, "the number of inputs")
        row = np.zeros((1, model.n_features_in_))
        if hasattr(model, "feature_names_in_"):
            row = pl.DataFrame(row, schema=list(model.feature_names_in_), orient="row")
    with tallying_surprises():
        require(np.isfinite(model.predict(row)).all(), "it predicts no numbers")


def _is_fitted(value: Any) -> bool:
    return hasattr(value, "get_params") and any(name.endswith("_") for name in vars(value))


def _fault(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)[0].lower() + str(error)[1:].removesuffix(".")
    return "it is cut short, or its parts do not fit together"
