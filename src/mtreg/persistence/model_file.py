"""Saving a fitted model to a file that holds no code, and opening one without trusting it."""

import inspect
import os
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.storable import require
from mtreg.core.atomic import replacing
from mtreg.core.results import Evaluation
from mtreg.persistence.archive import Refusal, damaged, read_archive, write_archive
from mtreg.persistence.packing import Packer, Unpacker
from mtreg.preprocessing.surprises import tallying_surprises
from mtreg.table_model import calibrated, catalog, joint_intervals, known_targets  # noqa: F401
from mtreg.table_model.regressor import table_model_in

_MOST_INPUTS = 2**22
_TRIAL_ROWS = 5  # with one, arrays of the wrong shape could still broadcast


@dataclass(frozen=True)
class ModelFile:
    model: Any
    evaluation: Evaluation | None = None
    extras: dict[str, Any] = field(default_factory=dict)  # what the command line keeps beside it


def save(model: Any, path: str | os.PathLike[str], *, evaluation: Evaluation | None = None) -> None:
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
    if hasattr(model, "best_estimator_"):
        raise InputError("A search cannot be saved whole. Save its best_estimator_.")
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
            _try_out(estimator)
    return ModelFile(model, evaluation, extras)


def _try_out(model: Any) -> None:
    """Each part has checked itself. Whether the parts fit together shows in predictions."""
    require(_is_fitted(model), "it is not fitted")
    X = _trial_rows(model)
    if (table_model := table_model_in(model)) is not None:
        table_model.describe()  # it reads attributes that a prediction does not
    with tallying_surprises(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        predictions = model.predict(X)
        require(np.isfinite(predictions).all(), "it predicts no numbers")
        if hasattr(model, "predict_table"):
            model.predict_table(X)
        # A sound model refuses these too, if it was fitted without them or on too few rows.
        if hasattr(model, "predict_interval"):
            with suppress(InputError):
                model.predict_interval(X, coverage=0.5)
        if "known" in inspect.signature(model.predict).parameters:
            known = np.where(np.eye(_TRIAL_ROWS, predictions[0].size), 0.0, np.nan)
            with suppress(InputError):
                model.predict(X, known=known)


def _trial_rows(model: Any) -> np.ndarray:
    if (table_model := table_model_in(model)) is not None:
        return np.full((_TRIAL_ROWS, len(table_model.encoding_.schema.names)), np.nan)
    require(0 < model.n_features_in_ <= _MOST_INPUTS, "the number of inputs")
    return np.zeros((_TRIAL_ROWS, model.n_features_in_))


def _is_fitted(value: Any) -> bool:
    return hasattr(value, "get_params") and any(name.endswith("_") for name in vars(value))


def _fault(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)[0].lower() + str(error)[1:].removesuffix(".")
    return "it is cut short, or its parts do not fit together"
