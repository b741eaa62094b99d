"""Checks of the targets, weights, groups and times that users hand to `fit`."""

import warnings
from typing import Any

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.numerics.arrays import Floats, Ints


def as_targets(y: Any, n_rows: int) -> Floats:
    """Return the targets as float64, (rows,) or (rows, targets) as given, NaN where missing."""
    from sklearn.utils import check_array  # reading tables and predicting must not wait for it

    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    Y = check_array(
        y, dtype=np.float64, ensure_2d=False, ensure_all_finite="allow-nan", input_name="y"
    )
    check_paired(Y, n_rows)
    return Y


def check_paired(Y: Floats, n_rows: int) -> None:
    if len(Y) != n_rows:
        raise InputError(f"X has {n_rows:,} rows but y has {len(Y):,}. Rows pair by position.")


def check_measured(Y: Floats, weights: Floats, names: Any = None) -> None:
    """Refuse a target that has no value in any row that counts."""
    empty = np.flatnonzero(weights @ ~np.isnan(Y) == 0)
    if len(empty):
        labels = empty if names is None else [list(names)[column] for column in empty]
        raise InputError(f"Target {quoted(labels)} has no measured value. Leave it out.")


def as_weights(sample_weight: Any, n_rows: int) -> Floats:
    """Return one weight per row, checked to be finite, not negative, and not all zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, str):
        raise InputError(f"sample_weight takes the column itself, not its name {sample_weight!r}.")
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}. Give {n_rows:,} weights.")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise InputError("A weight is empty, infinite or negative. Use 0 to leave a row out.")
    if not weights.any():
        raise InputError("Every sample weight is zero. At least one must be positive.")
    return weights


def as_group_labels(groups: Any, n_rows: int) -> Ints:
    """Number groups of any type from 0. The rows with an empty group form one group."""
    values = np.asarray(groups)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"groups has shape {values.shape}. Give one group for each of the rows.")
    if values.dtype == object:
        values = values.astype(str)
    distinct, labels = np.unique(values.ravel(), return_inverse=True)
    if distinct.dtype.kind != "U":
        return labels
    # A file's groups are read as text. If they are numbers, order them as numbers, so that they get
    # the same folds as in an array.
    try:
        order = np.argsort(distinct.astype(np.float64), kind="stable")
    except ValueError:
        return labels
    return np.argsort(order)[labels]


def typed_times(cells: list[Any]) -> np.ndarray:
    """Convert times to numbers or dates, so that they sort in the order of time.

    As text, "10" would come before "9", and "1 May" before "2 April".
    """
    for dtype in ("float64", "datetime64[us]"):
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*timezone")  # numpy converts to UTC
                return np.array(cells, dtype=dtype)
        except (TypeError, ValueError):
            continue
    raise InputError(
        f"The time holds values such as {cells[0]!r}, which cannot all be put in order. "
        "Give numbers, or dates written as 2024-01-31, with no empty cell."
    )
