"""More training rows for the members, from a table that is not in memory.

The sample that settles a table's encoding is kept small, as its cells are held in several forms.
The members need only plain numbers, so a second pass draws as many more rows as fit a fixed budget
of memory. Most members take only so many rows of a table in memory, too.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from mtreg.data.folds import Fold
from mtreg.io.large.other_rows import Batch, OutOfCoreRows
from mtreg.methods.auto.budget import Budget
from mtreg.methods.contract.problem import Problem
from mtreg.numerics.arrays import Floats
from mtreg.predictors.scaling import Scaler

_MOST_NUMBERS = 36_000_000
_NUMBERS_PER_TARGET = 16  # the numbers that the members hold for each row and target


def with_more_rows(
    sample: Problem, budget: Budget, other_rows: OutOfCoreRows, inputs: Scaler, targets: Scaler
) -> tuple[Problem, Budget]:
    """Append rows to the standardised sample. They train, and the hold-out stays as it is."""
    most_rows = _MOST_NUMBERS / (sample.n_inputs + _NUMBERS_PER_TARGET * sample.n_targets)
    if budget.hold_out is None or most_rows <= sample.n_rows:
        return sample, budget
    training, test = budget.hold_out
    standardise = partial(_standardised, inputs, targets, _ranges(sample.X), _ranges(sample.Y))
    drawn = other_rows.up_to(most_rows / sample.n_rows)
    batches = drawn.map_reduce(standardise, list.__add__, training)

    own = Batch(sample.X, sample.Y, sample.weights, np.ones(sample.n_rows, dtype=bool))
    X, Y, weights, is_held_out = map(np.concatenate, zip(own, *batches, strict=True))
    hold_out = Fold(np.concatenate([training, np.flatnonzero(~is_held_out)]), test)
    problem = replace(sample, X=X, Y=Y, weights=weights, folds=[hold_out], groups=None)
    return problem, replace(budget, hold_out=hold_out)


def _ranges(values: Floats) -> Floats:
    return np.array([np.fmin.reduce(values), np.fmax.reduce(values)])


def _standardised(
    inputs: Scaler, targets: Scaler, input_ranges: Floats, target_ranges: Floats, batch: Batch
) -> list[Batch]:
    """Standardise a batch, without the values that lie outside the ranges of the sample.

    Only the sample was screened for entry errors. A correct value lies outside its range about once
    in as many rows as the sample has, so almost nothing is lost.
    """
    if not len(batch.Y):
        return []
    X, Y = inputs.transform(batch.X), targets.transform(batch.Y)[:, targets.varies]
    Y[(target_ranges[0] > Y) | (target_ranges[1] < Y)] = np.nan
    is_within = ((input_ranges[0] <= X) & (input_ranges[1] >= X)).all(axis=1)
    kept = is_within & ~np.isnan(Y).all(axis=1)
    return [Batch(X[kept], Y[kept], batch.weights[kept], batch.is_held_out[kept])]
