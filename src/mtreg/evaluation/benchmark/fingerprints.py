"""Digests of everything that a fold's result depends on: rows, settings and code.

`repr` and pickles will not do. The first leaves out defaults and shortens arrays; the second
differs between equal objects, and names a function without saying what it does.
"""

import copyreg
import hashlib
import inspect
import json
import sys
from collections.abc import Mapping
from functools import cache, partial
from linecache import getlines
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any
from uuid import uuid4

import numpy as np
import sklearn

import mtreg
from mtreg.data.dataset import Dataset
from mtreg.io import frames

_WITHOUT_EFFECT_ON_RESULTS = ("n_jobs", "verbose")
_LAYERS_THAT_NEVER_FIT = ("cli", "server", "report", "design", "explain", "storage")


def fingerprint(*values: Any) -> str:
    """Return a digest that is the same in every process, and changes if any of the values does."""
    return _digest(json.dumps(_describe(values, ())).encode())


def dataset_fingerprint(dataset: Dataset) -> str:
    columns = [
        (frames.column_values(dataset.X, column), frames.is_declared_category(dataset.X, column))
        for column in range(dataset.X.shape[1])
    ]
    names = (frames.input_names(dataset.X), dataset.targets)
    return fingerprint(names, columns, dataset.Y, dataset.weights, dataset.groups, dataset.time)


@cache
def code_fingerprint() -> str:
    """Return a digest of the code that fits, since most defaults are rules and not parameters."""
    root = Path(mtreg.__file__).parent
    sources = {
        path.relative_to(root).as_posix(): path.read_text(encoding="utf-8")
        for path in root.rglob("*.py")
        if path.relative_to(root).parts[0] not in _LAYERS_THAT_NEVER_FIT
    }
    return fingerprint(sources, mtreg.__version__, sklearn.__version__)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _describe(value: Any, parents: tuple[int, ...]) -> Any:
    """Return the value as nested plain lists. `parents` are the objects that contain it."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.generic):
        return _describe(value.item(), parents)
    if isinstance(value, bytes):
        return _digest(value)
    if id(value) in parents:
        return "itself"
    inside = partial(_describe, parents=(*parents, id(value)))
    if isinstance(value, Mapping):
        value = {"entries", *(json.dumps(inside(item)) for item in value.items())}
    if isinstance(value, set | frozenset):
        return sorted(json.dumps(inside(item)) for item in value)
    return [type(value).__name__, *map(inside, _parts_of(value))]


def _parts_of(value: Any) -> Any:
    """Return the parts on which the value's behaviour depends."""
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, np.ndarray):
        cells = value.tolist() if value.dtype.kind in "OT" else value.tobytes()
        return str(value.dtype), value.shape, cells
    if isinstance(value, ModuleType):
        return value.__name__, _release(value.__name__)
    if isinstance(value, type | FunctionType):
        return _definition(value)
    if hasattr(value, "get_params"):
        params = value.get_params(deep=False)
        return type(value), {k: v for k, v in params.items() if k not in _WITHOUT_EFFECT_ON_RESULTS}
    return _state(value)


def _definition(value: Any) -> Any:
    """Identify a library's class or function by its release, and the user's own by its source."""
    release = _release(value.__module__)
    if release is not None and "<locals>" not in value.__qualname__:
        return value.__module__, value.__qualname__, release
    if isinstance(value, FunctionType):
        around = inspect.getclosurevars(value)
        place = list(value.__code__.co_positions())  # two lambdas may share a line
        defaults = value.__defaults__, value.__kwdefaults__
        return _source(value), place, defaults, around.nonlocals, around.globals
    return value.__qualname__, value.__bases__, _source(value)


def _source(value: Any) -> Any:
    """Return each file or notebook cell that defines it. Code with none always counts as new."""
    functions = filter(inspect.isfunction, [value, *vars(value).values()])
    files = {inspect.getfile(inspect.unwrap(function)) for function in functions}
    files = files or {getattr(inspect.getmodule(value), "__file__", "")}
    return set(map(_text, files)) - {""} or uuid4().hex


def _text(file: str) -> str:
    """Return a digest of a source file, or the text of a notebook's cell.

    A notebook keeps its cells in `linecache`, but a file's copy there may be out of date.
    """
    return _digest(Path(file).read_bytes()) if Path(file).is_file() else "".join(getlines(file))


def _release(module: str | None) -> str | None:
    package = (module or "builtins").partition(".")[0]
    if package in sys.stdlib_module_names:
        return "python"
    about = getattr(sys.modules.get(package), "__dict__", {})
    # A package that is still being written keeps its version while its code changes.
    is_installed = package == "mtreg" or "-packages" in str(about.get("__file__"))
    return str(about["__version__"]) if is_installed and "__version__" in about else None


def _state(value: Any) -> Any:
    """Take any other object apart as pickle would. One that pickle refuses is just its type."""
    reduce = copyreg.dispatch_table.get(type(value), lambda value: value.__reduce_ex__(4))
    try:
        pieces = reduce(value)
    except TypeError:  # a lock or an open file
        return [type(value)]
    return [pieces] if isinstance(pieces, str) else pieces
