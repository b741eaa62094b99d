"""The race, which spends time only on the members from which the blend gains.

Every member begins with a cheap stage. Then the member whose next stage promises most for its cost
goes on, again and again, until none promises enough. The promise is what the blend would gain if
the member's held-out errors shrank as forecast, apart from the noise, which no member can remove.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mtreg.base.progress import track
from mtreg.base.threads import parallel_map
from mtreg.methods.auto.budget import Budget, Stages
from mtreg.methods.auto.members import BlendMember
from mtreg.methods.auto.weights import blend_errors, error_products, tested_rows, weights_for
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.numerics.arrays import Floats

_LEAST_GAIN, _LEAST_GAIN_WITH_FEW_ROWS = 0.012, 0.003  # as shares of the blend's error
_MOST_JUDGED_TARGETS = 32
# The constants below apply to tables with many rows.
_COST_GROWTH = 1.6  # the gain that a stage must promise, over that of the stage before
_FIRST_FORECAST = 0.8  # low, because a first stage sees few of the rows
_STILL_LEARNING = 0.98  # a member is still learning if a stage cuts its error to this share
_LEAD_LEFT_TO_GAIN = 8  # see `_noise_variances`


class Result(NamedTuple):
    """A member's best fit, and how many stages it took to get there."""

    fit: Fit
    n_stages: int


@dataclass(eq=False)
class _Runner:
    member: BlendMember
    stages: Stages | None  # None once there are no more
    best: Result
    forecast: Floats | float  # the next stage's error over this one's, per target
    cost: float
    n_stages: int = 1
    is_learning: bool = True  # whether its last stage was clearly better than the one before


def race(
    problem: Problem, budget: Budget, members: Mapping[str, BlendMember], *, to_the_end: bool
) -> dict[str, Result]:
    """Return the best fit of each member that can be blended. `to_the_end` stops none early."""
    generalists = {name: member for name, member in members.items() if not member.is_specialist}
    runners = _start(problem, budget, generalists)
    if runners:
        errors = [problem.errors(runner.best.fit.held_out) for runner in runners.values()]
        budget = replace(budget, to_beat=np.min(errors, axis=0))
    specialists = {name: member for name, member in members.items() if member.is_specialist}
    runners |= _start(problem, budget, specialists)

    least_gain = -np.inf if to_the_end else _least_gain(problem, budget)
    chosen = iter(lambda: _most_promising(problem, budget, runners.values(), least_gain), None)
    for runner in track(chosen, "Improving members"):
        _advance(problem, budget, runner)
    usable = _usable(budget, runners.values())
    return {name: runner.best for name, runner in runners.items() if runner in usable}


def _least_gain(problem: Problem, budget: Budget) -> float:
    if budget.hold_out is None:
        return _LEAST_GAIN_WITH_FEW_ROWS / budget.effort
    # A stage's cost hardly grows with the rows, so a long table can afford smaller gains.
    discount = np.clip(10_000 / problem.n_rows, 0.03, 1) ** 0.7
    return _LEAST_GAIN * discount / budget.effort


def _start(
    problem: Problem, budget: Budget, members: Mapping[str, BlendMember]
) -> dict[str, _Runner]:
    def start(member: BlendMember) -> _Runner | None:
        stages = member.stages(problem, budget)
        fit = next(stages, None)
        if fit is None:
            return None
        if budget.hold_out is not None:
            return _Runner(member, stages, Result(fit, 1), _FIRST_FORECAST, cost=1)
        return _Runner(member, stages, Result(fit, 1), member.forecast * fit.trend, member.cost)

    runners = list(track(parallel_map(start, list(members.values())), "Members", len(members)))
    return {name: runner for name, runner in zip(members, runners, strict=True) if runner}


def _advance(problem: Problem, budget: Budget, runner: _Runner) -> None:
    fit = next(runner.stages or iter(()), None)
    if fit is None:
        runner.stages = None
        return
    runner.n_stages += 1
    if budget.hold_out is None:
        runner.best = Result(fit, runner.n_stages)
        return
    products = error_products(problem, [runner.best.fit, fit], budget.hold_out.test)
    before, after = np.sqrt(_own_errors(products)).T
    runner.forecast = np.sqrt(np.minimum(after / before, 1))  # expect half the last gain, in logs
    runner.is_learning = after.sum() < _STILL_LEARNING * before.sum()
    runner.cost *= _COST_GROWTH
    if after.sum() < before.sum():
        runner.best = Result(fit, runner.n_stages)


def _usable(budget: Budget, runners: Collection[_Runner]) -> list[_Runner]:
    """Return the runners that can be blended.

    On a small table, a quick fit on one fold is left out, because the blend needs all folds.
    """
    if budget.hold_out is not None:
        return list(runners)
    counts = [len(tested_rows([runner.best.fit])) for runner in runners]
    pairs = zip(runners, counts, strict=True)
    return [runner for runner, count in pairs if runner.stages is None or count == max(counts)]


def _most_promising(
    problem: Problem, budget: Budget, runners: Collection[_Runner], least_gain: float
) -> _Runner | None:
    usable = _usable(budget, runners)
    running = [runner for runner in runners if runner.stages is not None]
    blend = _Blend(problem, budget, usable) if running else None
    gains = []
    for runner in running:
        own = blend if blend and runner in usable else _Blend(problem, budget, usable, runner)
        gains.append(own.promise(runner) / runner.cost)
    return running[np.argmax(gains)] if gains and max(gains) > least_gain else None


class _Blend:
    """The present blend of the usable runners, on the rows that `trial` has also tested."""

    def __init__(
        self, problem: Problem, budget: Budget, usable: list[_Runner], trial: _Runner | None = None
    ) -> None:
        self._runners = usable if trial is None else [*usable, trial]
        fits = [runner.best.fit for runner in self._runners]
        rows = tested_rows(fits)
        self._n_rows, self._n_targets = len(rows), problem.n_targets
        self._judged = slice(None, None, math.ceil(problem.n_targets / _MOST_JUDGED_TARGETS))
        self._products = error_products(problem, fits, rows, self._judged)
        self._errors = self._least_errors(self._products[:, : len(usable), : len(usable)])
        self._most_noise = None if budget.most_noise is None else budget.most_noise[self._judged]

    def promise(self, runner: _Runner) -> float:
        """Return the share of the error that the runner's next stage may save, over the targets."""
        factors = np.ones(self._products.shape[:2])
        factors[:, self._runners.index(runner)] = self._forecast(runner)
        noise = self._noise_variances()[:, None, None]
        hoped = noise + (self._products - noise) * factors[:, :, None] * factors[:, None, :]
        before, after = self._errors, self._least_errors(hoped)
        # A target's own error alone is no good divisor: it is near zero if the target is flat here.
        return float(np.mean(2 * (before - after) / (before + before.mean())))

    def _least_errors(self, products: Floats) -> Floats:
        return np.sqrt(blend_errors(products, weights_for(products, self._n_rows)))

    def _forecast(self, runner: _Runner) -> Floats:
        forecast = np.broadcast_to(runner.forecast, self._n_targets)[self._judged]
        if self._most_noise is None or not (runner.member.is_local and runner.is_learning):
            return forecast
        # Where nearest neighbours show that the noise is lower, more rows may get halfway to it.
        own = np.sqrt(_own_errors(self._products)[:, self._runners.index(runner)])
        halfway = np.minimum(forecast, np.sqrt(self._most_noise / own))
        return np.where(self._most_noise < self._errors, halfway, forecast)

    def _noise_variances(self) -> Floats:
        """Estimate how much of each target's squared error no further stage can remove.

        If different members have nearly the same error, they are near the noise. So what is left to
        gain is taken as a multiple of the blend's lead over its second best member. With few rows,
        or where nearest neighbours show that the noise is lower, all of the error is taken as
        removable.
        """
        if self._most_noise is None or len(self._runners) < 2:
            return np.zeros(len(self._errors))
        squares = self._errors**2
        lead = np.sort(_own_errors(self._products), axis=1)[:, 1] - squares
        noise = np.clip(squares - _LEAD_LEFT_TO_GAIN * lead, 0, squares)
        return np.where(self._most_noise < self._errors, 0, noise)


def _own_errors(products: Floats) -> Floats:
    """Return the mean squared errors as (targets, members)."""
    return np.einsum("jaa->ja", products) + 1e-300
