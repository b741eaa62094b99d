"""The budget that all members share: the effort, the rows to hold out, and the error to beat."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from mtreg.data.folds import Fold
from mtreg.methods.contract.problem import Fit, Learner, Problem
from mtreg.numerics.arrays import Floats
from mtreg.numerics.kernels import nearest
from mtreg.predictors.primitives import Blend

_MOST_ROWS_TO_CROSS_FIT = 1200
_HELD_OUT_ROWS = 6000
_ASKED_ROWS, _NEIGHBOUR_ROWS = 1000, 20_000

# A member yields fits of rising cost, each made only when it is asked for.
Stages = Iterator[Fit]


@dataclass(frozen=True)
class Budget:
    """The effort and the hold-out that all members of the blend share.

    With few rows, `hold_out` is None, and each member gives held-out predictions of every row.
    """

    effort: float
    hold_out: Fold | None
    to_beat: Floats | None = None  # for specialists: each target's least squared error so far
    most_noise: Floats | None = None  # with many rows: a bound on each target's noise

    @classmethod
    def of(cls, problem: Problem, effort: float) -> Self:
        if problem.n_rows <= _MOST_ROWS_TO_CROSS_FIT:
            return cls(effort, None)
        training, test = problem.last_fold(_HELD_OUT_ROWS)
        test = problem.sample_of(test, _HELD_OUT_ROWS)
        return cls.with_hold_out(problem, effort, Fold(training, test))

    @classmethod
    def with_hold_out(cls, problem: Problem, effort: float, hold_out: Fold) -> Self:
        return cls(effort, hold_out, most_noise=_noise_bound(problem, hold_out))

    def fit_on_at_most(self, most_rows: int, learner: Learner, problem: Problem) -> Fit:
        """Fit all rows if they are few enough; else a sample, tested on the hold-out."""
        if self.hold_out is None or problem.n_rows <= most_rows:
            return learner(problem)
        training, test = self.hold_out
        sample = replace(problem.rows(problem.sample_of(training, most_rows)), needs_held_out=False)
        predictor = learner(sample).predictor
        return Fit.of_rows(predictor, problem, test, predictor.predict(problem.X[test]))


def _noise_bound(problem: Problem, fold: Fold) -> Floats:
    """Return a bound on each target's noise, from the error of copying the nearest row.

    That error includes the noise of two rows, so its square is halved.
    """
    known = problem.rows(problem.sample_of(fold.train, _NEIGHBOUR_ROWS))
    asked = problem.rows(problem.sample_of(fold.test, _ASKED_ROWS))
    copies = known.Y[nearest(asked.X.astype(np.float32), known.X)]
    return np.sqrt(asked.errors(copies) / 2)


def fit_with_fold(learner: Learner, problem: Problem, fold: Fold, most_rows: int) -> Fit:
    """Fit the fold's test rows and a sample of all others, with that as the only fold."""
    if problem.n_rows <= most_rows:
        return learner(replace(problem, folds=[fold]))
    others = np.delete(np.arange(problem.n_rows), fold.test)
    rows = np.union1d(problem.sample_of(others, most_rows), fold.test)
    fit = learner(replace(problem, folds=[fold]).rows(rows))
    return Fit.of_rows(fit.predictor, problem, rows, fit.held_out)


def few_folds(problem: Problem, count: int) -> list[Fold]:
    """Merge the problem's neighbouring folds until there are at most `count`.

    A merged fold trains on the rows that all its parts train on. The last fold comes first,
    because under time order it has the most to learn from.
    """
    folds = problem.splits(count)
    merged = []
    for numbers in np.array_split(np.arange(len(folds)), count):
        if len(numbers):
            training = reduce(np.intersect1d, (folds[number].train for number in numbers))
            test = reduce(np.union1d, (folds[number].test for number in numbers))
            merged.append(Fold(training, test))
    return [fold for fold in reversed(merged) if len(fold.train) > 1]


def mean_over_folds(folds: Sequence[Fold], fits: Sequence[Fit]) -> Fit:
    """Average one fit per fold. Each gives the held-out predictions of its own test rows."""
    held_out = np.full_like(fits[0].held_out, np.nan)
    for fold, fit in zip(folds, fits, strict=True):
        held_out[fold.test] = fit.held_out[fold.test]
    shares = np.full((len(fits), held_out.shape[1]), 1 / len(fits))
    return Fit(Blend([fit.predictor for fit in fits], shares), held_out)
