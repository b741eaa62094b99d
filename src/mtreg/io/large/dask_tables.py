"""Fitting on the parts of Dask arrays and frames, and predicting for them lazily.

The work runs on Dask's current scheduler: threads, or the cluster of the default `Client`.
"""

from collections.abc import Callable, Sequence
from contextvars import Context
from copy import copy
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
import polars as pl

from mtreg.base.errors import InputError
from mtreg.base.extras import import_extra
from mtreg.base.threads import using_threads
from mtreg.io.frames import is_dask
from mtreg.io.large.other_rows import split
from mtreg.io.large.parts import Rows
from mtreg.io.validation import as_targets, as_weights
from mtreg.numerics.arrays import Floats

_FAN_IN = 4

_Result = TypeVar("_Result")


def sample_dask(X: Any, y: Any, sample_weight: Any, groups: Any, random_state: Any) -> tuple:
    """Return the same four arguments for a sample of a Dask table, and its other rows or None.

    All but X may be lazy or in memory. Rows pair by position.
    """
    if y is None:
        raise InputError("y is None. Give the targets, as a Dask array or frame or in memory.")
    sample, other_rows, *_ = split(_DaskParts(X, y, sample_weight, groups), random_state)
    return sample.X, _named_like(y, sample.Y), sample.weights, sample.groups, other_rows


def predict_lazily(model: Any, X: Any, shape: tuple[int, ...]) -> Any:
    """Return a Dask array of the model's predictions for X, each of the given shape."""
    X = _whole_rows(X)
    # The model is copied, since it may be fitted again before the result is computed.
    predict = partial(_predict_part, copy(model), shape)
    meta = np.empty((0, *shape))
    if _is_frame(X):
        return X.map_partitions(predict, meta=meta)
    return X.map_blocks(
        predict, chunks=(X.chunks[0], *shape), drop_axis=[] if shape else [1], meta=meta
    )


def predict_table_lazily(model: Any, X: Any, names: Sequence[str]) -> Any:
    """Return a Dask frame of the model's predictions under these names, with any index of X."""
    if not _is_frame(X):
        predictions = model.predict(X)
        predictions = predictions if predictions.ndim == 2 else predictions[:, None]
        return import_extra("dask.dataframe").from_dask_array(predictions, columns=list(names))
    predict = partial(_predict_frame_part, copy(model), list(names))
    return X.map_partitions(predict, meta=dict.fromkeys(names, np.float64))


class _DaskParts:
    def __init__(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        self._dask = import_extra("dask")
        X = _whole_rows(X)
        given = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}
        columns = [self._cut_like(X, data, name) for name, data in given.items()]
        self._parts = list(zip(*columns, strict=True))

    def map_reduce(
        self,
        function: Callable[[int, Rows], _Result],
        combine: Callable[[_Result, _Result], _Result],
        label: str,
    ) -> _Result:
        delayed = self._dask.delayed
        shared = delayed(function, traverse=False)  # sent once, not with every part
        results = [
            delayed(_run_part)(shared, number, *part) for number, part in enumerate(self._parts)
        ]
        while len(results) > 1:
            results = [
                delayed(_combine_parts)(combine, *results[start : start + _FAN_IN])
                for start in range(0, len(results), _FAN_IN)
            ]
        if (result := results[0].compute()) is None:
            raise InputError("X has no rows. Give at least one.")
        return result

    def _cut_like(self, X: Any, data: Any, name: str) -> list[Any]:
        """Return one delayed piece of `data` for each part of X."""
        if data is None:
            return [None] * X.npartitions
        if not (is_dask(data) and _may_pair(X, data := _whole_rows(data, name))):
            lengths, array = _as_array(X).chunks[0], _as_array(data)
            if array.ndim == 0 or len(array) != sum(lengths):
                raise InputError(
                    f"X has {sum(lengths):,} rows but {name} has shape {array.shape}. "
                    "Rows pair by position."
                )
            data = array.rechunk((lengths, *array.shape[1:]))
        # Left unoptimised, columns of one frame share its tasks and so its order of rows.
        pieces = data.to_delayed(optimize_graph=False)
        return pieces if _is_frame(data) else list(pieces.flat)


def _is_frame(data: Any) -> bool:
    return hasattr(type(data), "map_partitions")


def _whole_rows(data: Any, name: str = "X") -> Any:
    """Return the same data, with chunks that hold whole rows."""
    if not hasattr(type(data), "ndim") or data.ndim not in ((2,) if name == "X" else (1, 2)):
        raise InputError(f"{name} must be a Dask array or frame of shape (rows, columns).")
    return data if _is_frame(data) or data.ndim == 1 else data.rechunk({1: -1})


def _may_pair(X: Any, data: Any) -> bool:
    """Tell whether the parts have equal lengths, as far as that is known without computing."""
    if X.npartitions != data.npartitions:
        return False
    if _is_frame(X) or _is_frame(data):
        return _is_frame(X) == _is_frame(data)
    return np.array_equal(X.chunks[0], data.chunks[0], equal_nan=True)


def _as_array(data: Any) -> Any:
    """Return a Dask array whose chunks have known lengths, which may take a pass to learn."""
    if not is_dask(data):
        return import_extra("dask.array").from_array(np.asarray(data), chunks=-1, name=False)
    if _is_frame(data):
        return data.to_dask_array(lengths=True)
    return data.copy().compute_chunk_sizes() if np.isnan(data.shape[0]) else data


def _run_part(
    function: Callable[[int, Rows], _Result], number: int, X: Any, y: Any, weights: Any, groups: Any
) -> _Result | None:
    if any(piece is not None and len(piece) != len(X) for piece in (y, weights, groups)):
        raise InputError(
            f"Partition {number} of X has another length than that of y, the weights or the "
            "groups. Take them all from one frame, or repartition them alike."
        )
    if not len(X):
        return None
    if weights is not None and (weights := np.asarray(weights, dtype=np.float64)).any():
        # Unlike a whole table's, a part's weights may all be 0.
        weights = as_weights(weights, len(X))
    labels = None if groups is None else np.asarray(groups).ravel().astype(str)
    rows = Rows(X, as_targets(y, len(X)).reshape(len(X), -1), weights, labels)
    return _on_one_thread(function, number, rows)


def _combine_parts(combine: Callable[[Any, Any], Any], *results: Any) -> Any:
    present = [result for result in results if result is not None]
    return reduce(combine, present) if present else None


def _predict_part(model: Any, shape: tuple[int, ...], X: Any) -> Floats:
    return _on_one_thread(model.predict, X) if len(X) else np.empty((0, *shape))


def _predict_frame_part(model: Any, names: list[str], X: Any) -> Any:
    return type(X)(_predict_part(model, (len(names),), X), index=X.index, columns=names)


def _on_one_thread(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call the function on one thread, since Dask already runs its tasks side by side.

    A fresh context discards the thread count that the caller has set.
    """
    return Context().run(using_threads(1)(function), *arguments)


def _named_like(y: Any, Y: Floats) -> Any:
    """Give the sampled targets the names, the dimensions and the boolean columns of y."""
    is_series = np.ndim(y) == 1
    names = [getattr(y, "name", None)] if is_series else getattr(y, "columns", None)
    if names is None or (is_dask(y) and not _is_frame(y)) or list(names) == [None]:
        return Y[:, 0] if is_series else Y
    frame = pl.DataFrame(Y, schema=[str(name) for name in names], orient="row")
    dtypes = [y.dtype] if is_series else y.dtypes
    pairs = zip(frame.columns, dtypes, strict=True)
    flags = [name for name, dtype in pairs if str(dtype).lower().startswith("bool")]
    frame = frame.with_columns(pl.col(flags).fill_nan(None).cast(pl.Boolean))
    return frame.to_series() if is_series else frame
