"""Signs that held-out rows were not new to the model, so that its errors look too small."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from mtreg.core.folds import Fold
from mtreg.io import frames
from mtreg.numerics.arrays import Ints
from mtreg.table_model.cross_fitting import Sample

_SHARE_WORTH_A_WARNING = 0.05
_MOST_COPIES = 20  # with more of each row, they are the levels of a design
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def leak_warnings(sample: Sample, folds: Sequence[Fold]) -> list[str]:
    n_tested = sum(len(fold.test) for fold in folds)
    if sample.groups is not None and (n_split := _count_seen(sample.groups, folds)):
        return [
            f"{n_split:,} of {n_tested:,} held-out rows have their group among the training rows, "
            "so the estimate is optimistic. Leave cv out, or use a splitter such as GroupKFold."
        ]
    keys = _repeat_keys(sample)
    n_repeats = 0 if keys is None else _count_seen(keys, folds)
    if n_repeats < _SHARE_WORTH_A_WARNING * n_tested:
        return []
    return [
        f"{n_repeats:,} of {n_tested:,} held-out rows repeat a training row, so the estimate is "
        "optimistic for new cases. Drop the repeats, or keep them together with --group "
        "(groups= in Python)."
    ]


def _count_seen(labels: Ints, folds: Sequence[Fold]) -> int:
    return sum(int(np.isin(labels[test], labels[train]).sum()) for train, test in folds)


def _repeat_keys(sample: Sample) -> Ints | None:
    """A key that repeated rows share, or None if rows could well be alike by chance.

    Equal inputs are no chance if some column is fine enough to tell most cases apart. Where the
    inputs are coarser, the targets must agree too, and one of them be that fine.
    """
    inputs = (frames.column_values(sample.X, column) for column in range(sample.X.shape[1]))
    keys = np.zeros(sample.n_rows, dtype=np.uint64)
    finest = 0
    for columns in (inputs, sample.Y.T):
        for values in columns:
            hashes = pl.Series(values if values.dtype.kind in "fiub" else values.astype(str)).hash()
            n_values = hashes.n_unique()
            if n_values == sample.n_rows:
                if values.dtype.kind == "f":
                    return None
                continue  # an identifier, which copies need not share
            keys = keys * _HASH_MULTIPLIER + hashes.to_numpy()
            finest = max(finest, n_values)
        distinct, labels = np.unique(keys, return_inverse=True)
        if finest >= max(len(distinct) / 2, sample.n_rows / _MOST_COPIES, 10):
            return labels
    return None
