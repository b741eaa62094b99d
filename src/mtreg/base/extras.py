"""The optional packages, and how to get one that is missing."""

from importlib import import_module
from types import ModuleType

from mtreg.base.errors import InputError

_EXTRAS = {
    "dask": "dask",
    "distributed": "dask",
    "onnx": "export",
    "fastapi": "serve",
    "uvicorn": "serve",
}


def import_extra(module: str) -> ModuleType:
    """Import a module of an optional package, such as "dask.array", or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise InputError(
            f"This needs {package}, which is not installed. In mtreg's folder, run: "
            f'pip install ".[{_EXTRAS[package]}]"'
        ) from error
