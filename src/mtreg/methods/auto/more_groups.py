"""Held-out predictions for more groups than the one hold-out of a long table has.

The rows of a group share much of their error, so a hold-out of four groups is a sample of four,
however many rows it has. That is too few to weigh the members by, or to size an interval.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from mtreg.base.progress import track
from mtreg.base.threads import parallel_map
from mtreg.data.folds import Fold
from mtreg.methods.auto.budget import Budget
from mtreg.methods.auto.members import MEMBERS
from mtreg.methods.auto.race import Result
from mtreg.methods.auto.weights import blend_weights
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.numerics.arrays import Floats, Ints

_ENOUGH_GROUPS = 30
_MOST_TRAINING_ROWS, _MOST_TEST_ROWS = 20_000, 6000


def tested_on_more_groups(
    problem: Problem, budget: Budget, results: Mapping[str, Result]
) -> dict[str, Fit]:
    """Return the members' fits, with held-out predictions for further folds if groups are few.

    The members that have a weight so far are fitted again for each such fold, up to the stage that
    they reached in the race. The others are dropped.
    """
    fits = {name: result.fit for name, result in results.items()}
    folds = list(_further_folds(problem)) if budget.hold_out is not None and fits else []
    if not folds:
        return fits
    weights = dict(zip(fits, blend_weights(problem, fits.values()), strict=True))
    names = [name for name in fits if weights[name].any() or name == "linear"]

    def predict_fold(fold: Fold) -> tuple[Ints, list[Floats]]:
        test = problem.sample_of(fold.test, _MOST_TEST_ROWS)
        rows = np.union1d(problem.sample_of(fold.train, _MOST_TRAINING_ROWS), test)
        part = replace(problem, folds=[fold]).rows(rows)
        own_budget = Budget.with_hold_out(part, budget.effort, part.folds[0])
        predictions = []
        for name in names:
            stages = list(islice(MEMBERS[name].stages(part, own_budget), results[name].n_stages))
            # A member may decline this fold's rows. The rows then count as untested.
            held_out = stages[-1].held_out if stages else np.full(part.Y.shape, np.nan)
            predictions.append(held_out[part.folds[0].test])
        return test, predictions

    held_out = {name: fits[name].held_out.copy() for name in names}
    for test, predictions in track(parallel_map(predict_fold, folds), "More groups", len(folds)):
        for name, values in zip(names, predictions, strict=True):
            held_out[name][test] = values
    return {name: fits[name]._replace(held_out=held_out[name]) for name in names}


def _further_folds(problem: Problem) -> Iterator[Fold]:
    """Yield the folds before the last, from the end, until enough groups have been tested."""
    if problem.groups is None or not problem.folds:
        return
    tested = np.unique(problem.groups[problem.folds[-1].test])
    for fold in problem.folds[-2::-1]:
        if len(tested) >= _ENOUGH_GROUPS:
            return
        yield fold
        tested = np.union1d(tested, problem.groups[fold.test])
