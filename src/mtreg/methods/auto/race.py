"""Spending time only where the blend gains from it.

Every member begins with a cheap stage. Then the member whose next stage promises most goes on,
again and again, until none promises enough. The promise is what the blend would gain if the
member's errors shrank as forecast.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from mtreg.base.progress import track
from mtreg.base.threads import parallel_map
from mtreg.methods.auto.budget import Budget, Stages
from mtreg.methods.auto.members import BlendMember
from mtreg.methods.auto.weights import (
    blend_errors,
    error_products,
    tested_rows,
    weights_for,
)
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.numerics.arrays import Floats

_LEAST_GAIN, _LEAST_GAIN_WITH_FEW_ROWS = 0.012, 0.003
_MOST_JUDGED_TARGETS = 32
# These hold with many rows. The last three are ratios of errors.
_COST_GROWTH = 1.6  # the gain that a stage must promise, over that of the stage before
_FIRST_FORECAST = 0.8  # as a first stage sees few of the rows
_STILL_LEARNING = 0.98
_WITHIN_REACH = 1.12


@dataclass(eq=False)
class _Runner:
    member: BlendMember
    stages: Stages | None  # None once they are spent
    fit: Fit
    forecast: Floats | float  # the next stage's error over this one's, per target
    cost: float
    progress: float | None = None  # with many rows: its error over that of its stage before


def race(
    problem: Problem, budget: Budget, members: Mapping[str, BlendMember], *, to_the_end: bool
) -> dict[str, Fit]:
    """The best fit of each member that can be blended. `to_the_end` stops none early."""
    runners: dict[str, _Runner] = {}
    for is_specialist in (False, True):
        names = [name for name, member in members.items() if member.is_specialist == is_specialist]
        runners |= _start(problem, budget, {name: members[name] for name in names})
        if runners:
            errors = [problem.errors(runner.fit.held_out) for runner in runners.values()]
            budget = replace(budget, to_beat=np.min(errors, axis=0))

    # A stage's cost hardly grows with the rows, so a long table can afford smaller gains.
    least_gain = _LEAST_GAIN * np.clip(10_000 / problem.n_rows, 0.03, 1) ** 0.7
    least_gain = least_gain if budget.hold_out else _LEAST_GAIN_WITH_FEW_ROWS
    least_gain = -np.inf if to_the_end else least_gain / budget.effort
    chosen = iter(lambda: _most_promising(problem, budget, runners.values(), least_gain), None)
    for runner in track(chosen, "Improving members"):
        _advance(problem, budget, runner)
    usable = _usable(budget, runners.values())
    return {name: runner.fit for name, runner in runners.items() if runner in usable}


def _start(
    problem: Problem, budget: Budget, members: Mapping[str, BlendMember]
) -> dict[str, _Runner]:
    def start(member: BlendMember) -> _Runner | None:
        stages = member.stages(problem, budget)
        fit = next(stages, None)
        if fit is None:
            return None
        if budget.hold_out is not None:
            return _Runner(member, stages, fit, _FIRST_FORECAST, cost=1)
        return _Runner(member, stages, fit, member.forecast * np.sqrt(fit.trend), member.cost)

    runners = list(track(parallel_map(start, list(members.values())), "Members", len(members)))
    return {name: runner for name, runner in zip(members, runners, strict=True) if runner}


def _advance(problem: Problem, budget: Budget, runner: _Runner) -> None:
    fit = next(runner.stages or iter(()), None)
    if fit is None:
        runner.stages = None
    elif budget.hold_out is None:
        runner.fit = fit
    else:
        before, after = _own_errors(
            error_products(problem, [runner.fit, fit], budget.hold_out.test)
        ).T
        runner.forecast = np.minimum(after / before, 1) ** runner.member.stamina
        runner.progress = min(after.sum() / before.sum(), 1)
        runner.cost *= _COST_GROWTH
        if runner.progress < 1:
            runner.fit = fit


def _usable(budget: Budget, runners: Iterable[_Runner]) -> list[_Runner]:
    """With few rows, a trial on one fold cannot join the blend, which needs all folds."""
    runners = list(runners)
    if budget.hold_out is not None:
        return runners
    counts = [len(tested_rows([runner.fit])) for runner in runners]
    pairs = zip(runners, counts, strict=True)
    return [runner for runner, count in pairs if runner.stages is None or count == max(counts)]


def _most_promising(
    problem: Problem, budget: Budget, runners: Iterable[_Runner], least_gain: float
) -> _Runner | None:
    usable = _usable(budget, runners)
    running = [runner for runner in runners if runner.stages is not None]
    gains = [_promise(problem, budget, runner, usable) / runner.cost for runner in running]
    return running[np.argmax(gains)] if gains and max(gains) > least_gain else None


def _promise(problem: Problem, budget: Budget, runner: _Runner, usable: list[_Runner]) -> float:
    """The share of the blend's error that the runner's next stage may save, over the targets."""
    fits = [*(other.fit for other in usable if other is not runner), runner.fit]
    rows = tested_rows(fits)
    judged = slice(None, None, -(-problem.n_targets // _MOST_JUDGED_TARGETS))
    products = error_products(problem, fits, rows)[judged]
    present = products[:, : len(usable), : len(usable)]
    weights = weights_for(present, len(rows))
    before = np.sqrt(blend_errors(present, weights))

    factors = np.ones(products.shape[:2])
    factors[:, -1] = np.broadcast_to(runner.forecast, problem.n_targets)[judged]
    if budget.most_noise is not None:
        own, floor = _own_errors(products)[:, -1], budget.most_noise[judged]
        factors[:, -1] = _in_context(factors[:, -1], runner, own, before, floor, weights[-1])
    hoped = products * factors[:, :, None] * factors[:, None, :]
    after = np.sqrt(blend_errors(hoped, weights_for(hoped, len(rows))))
    # Not of a target's own error alone, which is near zero if it is flat on these rows.
    return float(np.mean(2 * (before - after) / (before + before.mean())))


def _in_context(
    forecast: Floats, runner: _Runner, own: Floats, blend: Floats, floor: Floats, weight: Floats
) -> Floats:
    """A forecast, amended by the runner's error and weight, the blend's error, and the noise."""
    if runner.member.is_local and (runner.progress or 0) < _STILL_LEARNING:
        # Where the blend is provably above the noise, more rows may take it halfway there.
        forecast = np.where(floor < blend, np.minimum(forecast, np.sqrt(floor / own)), forecast)
    if runner.progress is None:
        return forecast
    # To stop the member that carries a target too early is the costliest mistake.
    forecast = np.where(weight > 0.5, np.minimum(forecast, runner.progress), forecast)
    # One that is far behind would only seem to help, as a forecast shrinks the noise too.
    return np.where(own * forecast < _WITHIN_REACH * blend, forecast, 1)


def _own_errors(products: Floats) -> Floats:
    """(targets, members) RMSE."""
    return np.sqrt(np.einsum("jaa->ja", products) + 1e-300)
