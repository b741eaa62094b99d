"""Which rows are held out when a model is judged: shuffled, by group, or in time order."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import check_cv

from mtreg.base.errors import InputError
from mtreg.base.params import check_int
from mtreg.base.storable import storable
from mtreg.data.folds import Fold, shuffled_folds
from mtreg.numerics.arrays import Bools, Ints

_MOST_ROWS_FOR_10_FOLDS = 1_000
_MOST_ROWS_FOR_5_FOLDS = 20_000
_FEWEST_ROWS_TO_TUNE_ON = 4
_PARTS = 5  # a single hold-out is one of this many parts


class Plan(NamedTuple):
    folds: list[Fold]
    scheme: str  # in words, such as "10 shuffled folds"


@storable("forward-folds")
@dataclass(frozen=True)
class ForwardFolds:
    """A splitter that tests later rows only. `groups` give the order, or else the rows do."""

    n_splits: int = 5

    def get_n_splits(self, X: Any, y: Any = None, groups: Any = None) -> int:
        return len(list(self.split(X, y, groups)))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        n_rows = np.shape(X)[0]
        has_order = groups is not None and np.ptp(groups) > 0
        n_blocks = min(self.n_splits + 1, max(n_rows // _FEWEST_ROWS_TO_TUNE_ON, 2))
        yield from _forward_folds(np.asarray(groups) if has_order else np.arange(n_rows), n_blocks)


def tuned_forward(model: Any) -> Any:
    """Return a clone in which every `cv` that is None or a count follows the order of time."""
    params = model.get_params()
    splitters = {}
    for key, value in params.items():
        if key.rpartition("__")[2] != "cv":
            continue
        # The `cv` of a `TableRegressor` means no folds at all when it is None.
        is_wrapper = f"{key.removesuffix('cv')}regressor" in params
        if isinstance(value, Integral):
            splitters[key] = ForwardFolds(int(value))
        elif value is None and not is_wrapper:
            splitters[key] = ForwardFolds()
    return clone(model).set_params(**splitters)


def plan_folds(
    cv: Any,
    n_rows: int,
    *,
    groups: Ints | None = None,
    time: Ints | None = None,
    seed: int = 0,
    X: Any = None,
    Y: Any = None,
    allow_single: bool = True,
) -> Plan:
    """Return the folds for `cv`: None for the default, a count, a splitter, or pairs of rows.

    `groups` and `time` are labels from 0. With both, groups are numbered as they begin.
    Only a splitter looks at X and Y.
    """
    if cv is not None and not isinstance(cv, Integral):
        return _prescribed(cv, splitter_folds(cv, n_rows, X, Y, groups))
    check_int("The number of folds", cv, low=2, optional=True)
    labels, unit = (groups, "groups") if groups is not None else (time, "distinct times")
    if labels is None:
        labels, unit = np.arange(n_rows), "rows"
    n_units = int(labels.max()) + 1
    needed = 2 if cv is None else int(cv) + (time is not None)
    if n_units < needed:
        remedy = f"Give more {unit}." if cv is None else "Ask for fewer folds."
        found = "1 sample" if n_rows == 1 else n_units  # the words that scikit-learn looks for
        raise InputError(f"These folds need {needed} {unit}, but the table has {found}. {remedy}")

    is_single = allow_single and cv is None and n_rows > _MOST_ROWS_FOR_5_FOLDS
    count = int(cv or (10 if n_rows <= _MOST_ROWS_FOR_10_FOLDS else _PARTS))
    if time is None:
        folds = shuffled_folds(labels, count, np.random.default_rng(seed))
        kind = "shuffled" if groups is None else "grouped"
    else:
        folds = _without_future(_forward_folds(labels, count + (not is_single)), time)
        kind = "time-ordered" if groups is None else "grouped, time-ordered"
    if is_single:
        return Plan(folds[-1:], f"one {kind} hold-out of {len(folds[-1].test):,} rows")
    noun = "folds" if len(folds) > 1 else "fold"
    return Plan(folds, f"{len(folds)} {kind} {noun}")


def random_part(labels: Ints, share: float, rng: np.random.Generator) -> Bools:
    """Mark the rows of about `share` of the labels: at least one label, and never all."""
    distinct, labels = np.unique(labels, return_inverse=True)
    count = min(max(round(share * len(distinct)), 1), len(distinct) - 1)
    return (rng.permutation(len(distinct)) < count)[labels]


def in_order_of_start(groups: Ints, time: Ints) -> Ints:
    """Return the same groups, numbered in the order in which they begin."""
    starts = np.full(groups.max() + 1, time.max())
    np.minimum.at(starts, groups, time)
    return np.argsort(np.argsort(starts, kind="stable"))[groups]


def _forward_folds(moments: Ints, n_blocks: int) -> list[Fold]:
    """Cut time into blocks of about equal rows, and test each after training on those before."""
    distinct, counts = np.unique(moments, return_counts=True)
    n_blocks = min(n_blocks, len(distinct))
    ends = np.cumsum(counts)
    starts: list[int] = []
    for block in range(1, n_blocks):
        even = int(np.abs(ends - len(moments) * block / n_blocks).argmin()) + 1
        earliest = starts[-1] + 1 if starts else 1
        latest = len(distinct) - (n_blocks - block)
        starts.append(min(max(even, earliest), latest))
    blocks = np.searchsorted(distinct[starts], moments, side="right")
    return [
        Fold(np.flatnonzero(blocks < block), np.flatnonzero(blocks == block))
        for block in range(1, n_blocks)
    ]


def _without_future(folds: list[Fold], time: Ints) -> list[Fold]:
    """Drop the training rows of groups that run on into the tested period."""
    folds = [Fold(train[time[train] < time[test].min()], test) for train, test in folds]
    if not (folds := [fold for fold in folds if len(fold.train)]):
        raise InputError(
            "Every group begins at the same time, so none can be tested after the others. "
            "Give either the groups or the time."
        )
    return folds


def splitter_folds(cv: Any, n_rows: int, X: Any, Y: Any, groups: Ints | None) -> list[Fold]:
    """Return the folds of a splitter, or of pairs of training and test rows."""
    rows = np.arange(n_rows)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            pairs = list(check_cv(cv).split(X, Y, groups))
        return [Fold(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    except (ValueError, IndexError, TypeError) as error:
        raise InputError(f"cv cannot split these {n_rows:,} rows: {error}") from error


def _prescribed(cv: Any, folds: list[Fold]) -> Plan:
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise InputError("cv gave no folds, or an empty one. Each needs training and test rows.")
    if any(np.isin(test, train).any() for train, test in folds):
        raise InputError("cv puts a row in both parts of a fold. Test on rows not trained on.")
    source = f"of {type(cv).__name__}" if hasattr(cv, "split") else "as given"
    noun = "folds" if len(folds) > 1 else "fold"
    return Plan(folds, f"{len(folds)} {noun} {source}")
