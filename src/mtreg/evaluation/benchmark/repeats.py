"""Cross-validation that is repeated with other shuffles."""

from numbers import Integral
from typing import Any

from mtreg.base.errors import InputError
from mtreg.base.limits import MAX_REPEATS
from mtreg.base.params import check_int
from mtreg.data.dataset import Dataset
from mtreg.data.mulan_folds import MulanKFold
from mtreg.data.splits import Plan


def check_repeats(repeats: int) -> None:
    check_int("repeats", repeats)
    if repeats > MAX_REPEATS:
        raise InputError(f"{repeats:,} repeats are over the limit of {MAX_REPEATS}. Ask for fewer.")


def repeated_plan(dataset: Dataset, cv: Any, seed: int, repeats: int) -> Plan:
    """Return the folds of all repeats. The first are those of a single run, so a run can grow."""
    first = dataset.plan(cv, seed)
    if repeats == 1:
        return first
    if dataset.time is not None:
        raise InputError("Time-ordered folds are the same in every repeat. Leave the repeats out.")
    if isinstance(cv, MulanKFold):
        cv = cv.n_splits
    if not isinstance(cv, Integral | None):
        raise InputError(
            "Folds of your own cannot be shuffled again. Give cv a number, or leave the repeats "
            "out and give a splitter that repeats, such as RepeatedKFold."
        )
    others = [dataset.plan(cv, seed + number) for number in range(1, repeats)]
    folds = [fold for plan in [first, *others] for fold in plan.folds]
    if len({frozenset(fold.test.tolist()) for fold in folds}) == len(first.folds):
        raise InputError(
            "These folds are the same in every repeat, as when each holds one group. Leave the "
            "repeats out, or ask for fewer folds."
        )
    return Plan(folds, f"{repeats} × {others[0].scheme}")
