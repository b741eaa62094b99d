"""Saving a fitted model to a file that holds no code, and opening one without trusting it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mtreg.base.atomic import replacing
from mtreg.base.errors import InputError
from mtreg.base.storable import require
from mtreg.evaluation.results import Evaluation
from mtreg.model import field  # noqa: F401
from mtreg.model.fitted import FittedModel, fitted_model
from mtreg.numerics.arrays import Floats
from mtreg.predictors import elementwise, forest, lots, shifting_blend  # noqa: F401
from mtreg.storage.archive import Refusal, damaged, read_archive, write_archive
from mtreg.storage.migrations import version1_predictors, version2  # noqa: F401
from mtreg.storage.packing import Packer, Unpacker, as_stand_in

_TRIAL_ROWS = 5  # with one, arrays of the wrong shape could still broadcast


def save(model: Any, path: str | os.PathLike[str], *, evaluation: Evaluation | None = None) -> None:
    """Write a fitted model, and if given its evaluation. A failure leaves `path` untouched.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> mtreg.save(mtreg.make_model("br").fit(X, Y), "wine.mtr")
    """
    if not hasattr(model, "predict"):
        raise InputError(f"save takes a model and then a path, not a {type(model).__name__} first.")
    if hasattr(model, "best_estimator_"):
        raise InputError("A search cannot be saved whole. Save its best_estimator_.")
    if not isinstance(evaluation, Evaluation | None):
        raise InputError("evaluation must be what mtreg.evaluate returned, or None.")
    model = _finished(as_stand_in(model) or model)
    packer = Packer()
    document = {"model": packer.pack(model), "objects": packer.objects}
    if not _is_fitted(model):
        raise InputError("This model is not fitted yet. Call fit before saving it.")
    document["fitted"] = packer.pack(fitted_model(model))
    document["evaluation"] = packer.pack(evaluation and evaluation.compact())
    ModelFile(path, document, packer.arrays).checked()  # never write what would not open
    with replacing(path) as scratch:
        write_archive(scratch, document, packer.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Return the model in a file from `save` or `mtreg fit`. A damaged file raises `InputError`.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> mtreg.save(mtreg.make_model("br").fit(X, Y), "wine.mtr")
    >>> mtreg.load("wine.mtr").predict(X[:2]).shape
    (2, 3)
    """
    return ModelFile.read(path).checked().model


def load_evaluation(path: str | os.PathLike[str]) -> Evaluation | None:
    """Return the evaluation that was saved with a model, or None if there was none.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("br").fit(X, Y)
    >>> mtreg.save(model, "wine.mtr", evaluation=mtreg.evaluate(model, X, Y, cv=3))
    >>> mtreg.load_evaluation("wine.mtr").n_folds
    3
    """
    return ModelFile.read(path).checked().evaluation


def load_fitted(path: str | os.PathLike[str]) -> FittedModel:
    return ModelFile.read(path).fitted


class ModelFile:
    """An opened model file.

    Each part is rebuilt when it is first asked for, so that predicting needs no scikit-learn.
    """

    def __init__(self, path: Any, document: dict[str, Any], arrays: list[np.ndarray]) -> None:
        self._path, self._document = path, document
        self._unpack = Unpacker(document["objects"], arrays).unpack

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "ModelFile":
        if not Path(path).is_file():
            name = repr(os.fspath(path))
            raise InputError(f"There is no model file {name}. Check the name and the folder.")
        with Path(path).open("rb") as file, _refusing(path):
            return cls(path, *read_archive(file))

    def checked(self) -> "ModelFile":
        """Rebuild every part, so that any damage is found at once, and return the file."""
        _ = self.model, self.fitted, self.evaluation
        return self

    @cached_property
    def fitted(self) -> FittedModel:
        return self.load_fitted(with_spread=True)

    def load_fitted(self, *, with_spread: bool) -> FittedModel:
        """Return the part that predicts. A trial of its spread takes longer than a prediction."""
        if "fitted" not in self._document:  # format 1
            return fitted_model(self.model)
        with _refusing(self._path):
            fitted = self._unpack(self._document["fitted"])
            _try_out(fitted, with_spread=with_spread)
            return fitted

    @cached_property
    def model(self) -> Any:
        with _refusing(self._path):
            model = self._unpack(self._document["model"])
            require(_is_fitted(model), "it is not fitted")
            extras = self._unpack(self._document.get("extras"))  # only in format 1
            if extras and extras.get("na"):
                model = model.with_fitted(model.fitted_.with_missing(list(map(str, extras["na"]))))
            _try_out(fitted_model(model))
            if hasattr(type(model), "fitted_"):
                model.describe()  # it reads attributes that a prediction does not
            return model

    @cached_property
    def evaluation(self) -> Evaluation | None:
        with _refusing(self._path):
            evaluation = self._unpack(self._document["evaluation"])
            require(isinstance(evaluation, Evaluation | None), "the evaluation")
            return evaluation


@contextmanager
def _refusing(path: str | os.PathLike[str]) -> Iterator[None]:
    name = repr(os.fspath(path))
    try:
        with np.errstate(all="ignore"):
            yield
    except Refusal as error:
        raise InputError(f"{name} {error}") from None
    # A damaged file can trip zipfile, json, numpy or a constructor in any way at all.
    except Exception as error:
        raise InputError(f"{name} {damaged(_fault(error))}") from error


def _try_out(fitted: FittedModel, *, with_spread: bool = True) -> None:
    """Check that a model's parts fit together, by making trial predictions.

    Each part has already checked itself.
    """
    cells = _empty_rows(fitted)
    prediction = fitted.distribution(cells)
    mean = prediction.mean
    require(np.isfinite(mean).all(), "it predicts no numbers")
    if fitted.domain is not None:
        fitted.domain.distance(fitted.encoding.expand(cells))
    if not with_spread:
        return
    if fitted.correlation is not None:
        fitted.distribution(cells, known=np.where(np.eye(*mean.shape), 0.0, np.nan))
    if fitted.has_errors:
        require(np.isfinite(prediction.std).all(), "its errors are no numbers")
    if fitted.calibration is not None:
        with suppress(InputError):  # a sound model refuses too, if it had too few rows
            prediction.interval(0.5)


def _finished(model: Any) -> Any:
    """Return the estimator with its `fitted_`, and that of any inside it, ready as plain data."""
    inner = model
    while hasattr(type(inner), "fitted_") and _is_fitted(inner):
        fitted_model(inner)
        inner = getattr(inner, "estimator_", None)
    return model


def _empty_rows(fitted: FittedModel) -> Floats:
    return np.full((_TRIAL_ROWS, len(fitted.encoding.columns)), np.nan)


def _is_fitted(value: Any) -> bool:
    return hasattr(value, "get_params") and any(name.endswith("_") for name in vars(value))


def _fault(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)[0].lower() + str(error)[1:].removesuffix(".")
    return "it is cut short, or its parts do not fit together"
