"""What all members agree on: how hard to work, and which rows to hold out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mtreg.core.folds import Fold
from mtreg.core.problem import Fit, Learner, Problem
from mtreg.numerics.arrays import Ints

_MOST_ROWS_TO_CROSS_FIT = 1200
HELD_OUT_ROWS = 6000


@dataclass(frozen=True)
class Plan:
    """With few rows, members predict every row held out. With many, they share one `hold_out`."""

    effort: float
    hold_out: Fold | None

    @classmethod
    def of(cls, problem: Problem, effort: float) -> Self:
        if problem.n_rows <= _MOST_ROWS_TO_CROSS_FIT:
            return cls(effort, None)
        training, test = problem.last_fold(HELD_OUT_ROWS)
        return cls(effort, Fold(training, some_of(test, HELD_OUT_ROWS, problem)))

    def fit_on_at_most(self, most_rows: int, learner: Learner, problem: Problem) -> Fit:
        """Fit all rows if they are few enough; else a sample, tested on the hold-out."""
        if self.hold_out is None or problem.n_rows <= most_rows:
            return learner(problem)
        training, test = self.hold_out
        predictor = learner(problem.rows(some_of(training, most_rows, problem))).predictor
        held_out = np.full(problem.Y.shape, np.nan)
        held_out[test] = predictor.predict(problem.X[test])
        return Fit(predictor, held_out)


def some_of(rows: Ints, count: int, problem: Problem) -> Ints:
    """At most `count` of these rows, drawn as `Problem.sample` draws them."""
    without_inputs = problem.with_inputs(problem.X[:, :0])
    return rows[without_inputs.rows(rows).sample_index(count)]
