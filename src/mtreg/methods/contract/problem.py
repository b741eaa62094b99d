"""The training data as a method sees it: clean, standardised, and with its hold-outs settled."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mtreg.base.threads import parallel_map
from mtreg.data.folds import Fold, shuffled_folds
from mtreg.numerics.arrays import Bools, Floats, Ints, fingerprints, measured_mean, row_labels
from mtreg.predictors.primitives import Predictor


@dataclass(frozen=True)
class Problem:
    X: Floats  # (rows, inputs), finite
    Y: Floats  # (rows, targets), standardised, NaN where missing
    weights: Floats  # positive, with mean about 1
    # The hold-outs that `cv=` or `groups` prescribe. Under time order, some rows are in no test
    # part. Empty means that any will do, such as leave-one-out or out-of-bag, as long as duplicate
    # rows are held out together.
    folds: Sequence[Fold]
    seed: int
    # False if nobody will read `Fit.held_out`, which may then be NaN where it would take time.
    needs_held_out: bool = True
    is_replicated: bool = False  # new rows will repeat these settings; see `is_replicated_design`
    groups: Ints | None = None  # the label of each row that the folds keep together, if given

    @property
    def n_rows(self) -> int:
        return len(self.X)

    @property
    def n_inputs(self) -> int:
        return self.X.shape[1]

    @property
    def n_targets(self) -> int:
        return self.Y.shape[1]

    @cached_property
    def measured(self) -> Bools:
        return ~np.isnan(self.Y)

    @property
    def means(self) -> Floats:
        """The weighted mean of each target; NaN for one that has no measured cell."""
        return measured_mean(self.Y, self.weights)

    @cached_property
    def settings(self) -> Ints:
        """A label per row, shared by rows with equal inputs."""
        return row_labels(self.X)

    @cached_property
    def duplicates(self) -> Ints:
        """Labels of the rows to hold out together: those with equal inputs, unless replicated."""
        return np.arange(self.n_rows) if self.is_replicated else self.settings

    def rng(self) -> np.random.Generator:
        """Return a fresh generator, which gives the same numbers at every call."""
        return np.random.default_rng(self.seed)

    def branch(self, number: int) -> Self:
        """Return the same problem with an independent seed, for one of several random parts."""
        seed = np.random.default_rng([self.seed, number + 1]).integers(2**31 - 1)
        return replace(self, seed=int(seed))

    def rows(self, index: Ints) -> Self:
        """Return the problem on some distinct rows. A target may be left with no measured cell."""
        position = np.full(self.n_rows, -1)
        position[index] = np.arange(len(index))
        folds = []
        for fold in self.folds:
            train, test = position[fold.train], position[fold.test]
            if (train >= 0).any() and (test >= 0).any():
                # The rows are sorted, so that a splitter's order cannot steer a fold's samples.
                folds.append(Fold(np.sort(train[train >= 0]), np.sort(test[test >= 0])))
        X, Y, weights = self.X[index], self.Y[index], self.weights[index]
        groups = None if self.groups is None else self.groups[index]
        return replace(self, X=X, Y=Y, weights=weights, folds=folds, groups=groups)

    def sample_index(self, size: int) -> Ints:
        """Return at most `size` random rows, in order. A rarely measured target gets its share."""
        if self.n_rows <= size:
            return np.arange(self.n_rows)
        counts = np.maximum(self.measured.sum(axis=0), 1)
        rarity = np.maximum((self.measured / counts).max(axis=1), 1 / self.n_rows)
        keys = self.rng().random(self.n_rows) / rarity
        return np.sort(np.argpartition(keys, size)[:size])

    def sample_of(self, rows: Ints, size: int) -> Ints:
        """Return at most `size` of these rows, drawn as `sample_index` draws them."""
        return rows[self.with_inputs(self.X[:, :0]).rows(rows).sample_index(size)]

    def sample(self, size: int) -> Self:
        return self if self.n_rows <= size else self.rows(self.sample_index(size))

    def targets(self, columns: Sequence[int] | Ints) -> Self:
        """Return the problem on some targets, with all its rows."""
        return replace(self, Y=self.Y[:, columns])

    def with_inputs(self, X: Floats) -> Self:
        return replace(self, X=X)

    def with_targets(self, Y: Floats) -> Self:
        return replace(self, Y=Y)

    def complete_parts(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield the rows and columns of each set of targets that were measured on the same rows."""
        columns_by_pattern: dict[bytes, list[int]] = {}
        for column, pattern in enumerate(self.measured.T):
            if pattern.any():
                columns_by_pattern.setdefault(pattern.tobytes(), []).append(column)
        for columns in columns_by_pattern.values():
            yield np.flatnonzero(self.measured[:, columns[0]]), np.array(columns)

    def splits(self, n_folds: int) -> Sequence[Fold]:
        """Return the prescribed folds, or else shuffled ones (none if all rows are equal)."""
        return self.folds or shuffled_folds(self.duplicates, n_folds, self.rng())

    def cross_predict(self, fit: Callable[["Problem"], Predictor], n_folds: int) -> Floats:
        """Return held-out predictions by refitting on each fold. An untested row gets NaN."""

        def predict_fold(fold: Fold) -> Floats:
            return fit(self.rows(fold.train)).predict(self.X[fold.test])

        folds = self.splits(n_folds)
        held_out = np.full(self.Y.shape, np.nan)
        for fold, predictions in zip(folds, parallel_map(predict_fold, folds), strict=True):
            held_out[fold.test] = predictions
        return held_out

    def errors(self, predictions: Floats) -> Floats:
        """Return each target's weighted mean squared error, or 1 if no row can be compared."""
        return np.nan_to_num(measured_mean((self.Y - predictions) ** 2, self.weights), nan=1.0)

    def loss(self, predictions: Floats) -> float:
        """Return the mean of the targets' RMSEs, which is aRRMSE as they are standardised."""
        return float(np.sqrt(self.errors(predictions)).mean())

    def last_fold(self, most_test_rows: int) -> Fold:
        """Return one hold-out for a large table: the last prescribed fold, or a random part."""
        if self.folds:
            return self.folds[-1]
        is_test = np.zeros(self.n_rows, dtype=bool)
        n_test = min(most_test_rows, math.ceil(self.n_rows / 6))
        is_test[self.branch(0).sample_index(n_test)] = True
        # A row's duplicates go with it, unless the inputs are so coarse that every row has many.
        keys = fingerprints(self.X)
        with_duplicates = np.isin(keys, keys[is_test])
        most_with_duplicates = min(4 * is_test.sum(), self.n_rows // 2)
        if not self.is_replicated and with_duplicates.sum() <= most_with_duplicates:
            is_test = with_duplicates
        return Fold(np.flatnonzero(~is_test), np.flatnonzero(is_test))


class Fit(NamedTuple):
    """A predictor, and its held-out prediction of each training row."""

    predictor: Predictor
    held_out: Floats  # (rows, targets), also for missing targets; NaN if never held out
    # Per target, the variance that `held_out` has beyond the predictor's, as fewer trees vote.
    scatter: Floats | float = 0.0
    # Per target, the RMSE of an iterative fit over its RMSE halfway. Below 1, more steps would
    # help.
    trend: Floats | float = 1.0

    @classmethod
    def of_rows(cls, predictor: Predictor, problem: Problem, rows: Ints, held_out: Floats) -> Self:
        """Return the fit of a problem of which only some rows were held out."""
        whole = np.full(problem.Y.shape, np.nan)
        whole[rows] = held_out
        return cls(predictor, whole)

    def held_out_or_fitted(self, X: Floats) -> Floats:
        """Return the held-out predictions, completed by in-sample ones where there are none."""
        untested = np.isnan(self.held_out).any(axis=1)
        if not untested.any():
            return self.held_out
        complete = self.held_out.copy()
        known = self.held_out[untested]
        complete[untested] = np.where(np.isnan(known), self.predictor.predict(X[untested]), known)
        return complete


Learner = Callable[[Problem], Fit]
