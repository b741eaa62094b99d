"""Signs that held-out rows were not new to the model, so that its errors look too small."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.spatial.distance import cdist

from mtreg.base.findings import Finding
from mtreg.data.dataset import Dataset
from mtreg.data.folds import Fold
from mtreg.data.replicates import is_replicated_design
from mtreg.io import frames
from mtreg.numerics.arrays import Floats, Ints

_SHARE_WORTH_A_WARNING = 0.05
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

_SHARE_OF_NEAR_COPIES = 0.15
_FEWEST_NEAR_COPIES = 12
_MOST_COPIES = 8  # of one row
_NEIGHBOURS = 24
_LEAST_GAP = 2.5  # the least ratio of the distances to a row's other neighbours and to its copies
_CHANCE_OF_GAP = 0.005
_SEARCHED_ROWS = 1_000
_SEARCHED_COLUMNS = 60
_FEWEST_VALUES = 15  # a column with fewer values leaves wide spaces between rows anyway


def leak_findings(dataset: Dataset, folds: Sequence[Fold]) -> list[Finding]:
    """Return a finding if held-out rows have their group, or copies, among the training rows."""
    n_tested = sum(len(fold.test) for fold in folds)
    if dataset.groups is not None and (n_split := _count_seen(dataset.groups, folds)):
        message = (
            f"{n_split:,} of {n_tested:,} held-out rows have their group among the training rows, "
            "so the estimate is optimistic."
        )
        remedy = "Leave cv out, or use a splitter such as GroupKFold."
        return [Finding("split groups", message, remedy)]
    keys = _repeat_keys(dataset)
    n_repeats = 0 if keys is None else _count_seen(keys, folds)
    if n_repeats >= _SHARE_WORTH_A_WARNING * n_tested:
        found = f"{n_repeats:,} of {n_tested:,} held-out rows repeat a training row's inputs"
    elif (share := _share_of_near_copies(dataset, folds)) >= _SHARE_OF_NEAR_COPIES:
        found = f"About {share:.0%} of the held-out rows are near-copies of a training row"
    else:
        return []
    message = f"{found}, so the estimate is optimistic for new cases."
    return [Finding("repeated rows", message, "Keep the rows of one case together with groups=.")]


def _count_seen(labels: Ints, folds: Sequence[Fold]) -> int:
    return sum(int(np.isin(labels[test], labels[train]).sum()) for train, test in folds)


def _repeat_keys(dataset: Dataset) -> Ints | None:
    """Return a label that duplicate rows share, or None if rows may match by chance or design.

    Equal inputs are no chance if some column is fine enough to tell most cases apart. Where the
    inputs are coarser, the targets must agree too, and one of them be that fine.
    """
    inputs = (frames.column_values(dataset.X, column) for column in range(dataset.X.shape[1]))
    keys = np.zeros(dataset.n_rows, dtype=np.uint64)
    finest, settings = 0, []
    for columns in (inputs, dataset.Y.T):
        for values in columns:
            hashes = pl.Series(values if values.dtype.kind in "fiub" else values.astype(str)).hash()
            n_values = hashes.n_unique()
            if n_values == dataset.n_rows:
                if values.dtype.kind == "f":
                    return None
                continue  # an identifier, which copies need not share
            keys = keys * _HASH_MULTIPLIER + hashes.to_numpy()
            finest = max(finest, n_values)
            settings.append(hashes.to_numpy())
        is_of_inputs = columns is inputs and len(settings) > 0
        if is_of_inputs and is_replicated_design(np.column_stack(settings), dataset.Y):
            return None
        distinct, labels = np.unique(keys, return_inverse=True)
        if finest >= max(len(distinct) / 2, 10):
            return labels
    return None


def _share_of_near_copies(dataset: Dataset, folds: Sequence[Fold]) -> float:
    rows, Z = _searched_rows(dataset)
    if len(rows) <= _NEIGHBOURS or not Z.size:
        return 0.0
    nearest, n_copies = _nearest_and_copies(Z)
    copied = np.flatnonzero(n_copies)
    # A copy flatters the estimate only if its targets are nearer too than those of other rows.
    Y = _standardised(dataset.Y[rows])
    to_copy, to_other = (
        ((Y[copied] - Y[nearest[copied, place]]) ** 2).sum() for place in (0, n_copies[copied])
    )
    if len(copied) < _FEWEST_NEAR_COPIES or to_copy >= to_other / 2:
        return 0.0
    copies = np.where(np.arange(_NEIGHBOURS) < n_copies[:, None], rows[nearest], -1)
    is_seen = [np.isin(copies[np.isin(rows, test)], train).any(axis=1) for train, test in folds]
    tested = np.concatenate(is_seen)
    return float(tested.sum() / max(len(tested), 1))


def _nearest_and_copies(Z: Floats) -> tuple[Ints, Ints]:
    """Return each row's neighbours, nearest first, and how many of them are near-copies.

    The near-copies are those before a jump in distance that is too large for chance.

    Among rows scattered in D dimensions, the distance of the j-th neighbour over that of the
    next, to the power D j, is uniform.
    """
    distances = cdist(Z, Z) + np.diag(np.full(len(Z), np.inf))
    nearest = np.argsort(distances, axis=1)[:, :_NEIGHBOURS]
    near = np.take_along_axis(distances, nearest, axis=1)
    with np.errstate(all="ignore"):  # a distance may round to zero
        # Twice as many neighbours lie 2^(1/D) times as far.
        growth = np.log2(near[:, -1] / near[:, _NEIGHBOURS // 2 - 1])
        powers = np.arange(1, _MOST_COPIES + 1) / np.median(np.nan_to_num(growth))
        ratios = near[:, 1 : _MOST_COPIES + 1] / near[:, :_MOST_COPIES]
        is_jump = np.isfinite(ratios) & (ratios > _LEAST_GAP) & (ratios**-powers < _CHANCE_OF_GAP)
    return nearest, np.where(is_jump.any(axis=1), is_jump.argmax(axis=1) + 1, 0)


def _searched_rows(dataset: Dataset) -> tuple[Ints, Floats]:
    """Return some rows and their standardised measurements, to be searched for near-copies.

    The rows form a slab of the input space, so that copies stay together.
    """
    width = dataset.X.shape[1]
    places = np.linspace(0, width - 1, min(width, _SEARCHED_COLUMNS)).astype(int).tolist()
    columns = [frames.column_values(dataset.X, place) for place in places]
    measures = [values for values in columns if _is_measure(values)]
    if not measures:
        return np.arange(0), np.empty((0, 0))
    first = max(dataset.n_rows - _SEARCHED_ROWS, 0) // 2
    rows = np.argsort(sum(map(_standardised, measures[:3])))[first : first + _SEARCHED_ROWS]
    Z = _standardised(np.column_stack([values[rows] for values in measures]))
    Z, distinct = np.unique(Z, axis=0, return_index=True)  # exact repeats have their own test
    return rows[distinct], Z


def _is_measure(values: np.ndarray) -> bool:
    if values.dtype.kind not in "fiu":
        return False
    some = values[:: 1 + len(values) // _SEARCHED_ROWS]
    n_values = len(np.unique(some))
    is_identifier = n_values == len(some) and (some == some.round()).all()
    return n_values >= _FEWEST_VALUES and not is_identifier


def _standardised(values: np.ndarray) -> Floats:
    """Standardise the columns, with 0 for missing values and in a constant column."""
    masked = np.ma.masked_invalid(values.astype(np.float64))
    with np.errstate(all="ignore"):
        return np.ma.filled((masked - masked.mean(axis=0)) / masked.std(axis=0), 0.0)
