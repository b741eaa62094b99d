"""The experiments to run next: those expected to add most to what has been found.

The front that a row must improve is itself uncertain. So the gain is averaged over draws of the
true values at the baseline points: the rows that were measured, are under way, or were chosen
earlier in the batch. This is the noisy expected hypervolume improvement of Daulton, Balandat and
Bakshy (2021), but with the new row's own value integrated exactly. It is multiplied by a power of
the chance that the run gives a result.

Outcomes are on their error scale throughout, where they are about normal. In its own units, a
log-normal target would seem most likely to be small just where it is large, and so uncertain.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import moocore
import numpy as np

from mtreg.design.hypervolume import OpenBoxes
from mtreg.design.objectives import OutcomeObjective
from mtreg.design.posterior import Belief
from mtreg.design.search import Search
from mtreg.design.task import Task
from mtreg.numerics.arrays import Floats, Ints

_DRAWS = 16
_MOST_BASELINE_POINTS = 80  # the most measured rows that are kept as possible points of the front
_REFERENCE_MARGIN = 0.4  # with much less, the ends of a front would hardly be pushed outward
_VALUE_OF_A_SECOND_PASS = 0.01
# As a share of the front's volume. A row that gains less would only repeat the best one.
_LEAST_GAIN = 1e-5


def find_experiments(
    task: Task, search: Search, pending: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Return up to `count` rows, each the best given those before it, until none can gain."""
    task = replace(task, goal=task.goal.on_scale(task.posterior.to_error_scale))
    front, planned = _Front.of(task), pending
    for _ in range(count):
        acquisition = _Acquisition(task, front, np.vstack([front.baseline, planned]), rng)
        cells, values = search.run(acquisition, _best, planned)
        if not len(cells) or acquisition.is_negligible(values.max()):
            break
        planned = np.vstack([planned, cells[_best(cells, values, 1)]])
    return planned[len(pending) :]


class _Front(NamedTuple):
    """The Pareto front of the measured rows, with its reference point."""

    baseline: Floats  # the rows that a new one has to beat
    reference: Floats  # the gains below which nothing counts
    volume: float  # of the box between the reference and the best gains

    @classmethod
    def of(cls, task: Task) -> "_Front":
        goal, cells = task.goal, task.measured
        if not goal.objectives:
            return cls(cells[:0], np.empty(0), 1.0)
        belief = task.posterior.belief(cells)
        gains = goal.gains(cells, belief.mean)
        spans = np.ptp(gains, axis=0)
        # A row whose cost is not known is ranked at the worst possible cost.
        if np.isnan(gains).any():
            ends = goal.gains(np.array([task.space.low, task.space.high]), belief.mean[[0, 0]])
            worst, best = (np.nan_to_num(f.reduce([*gains, *ends])) for f in (np.fmin, np.fmax))
            spans = np.where(np.isnan(spans), best - worst, spans)
            gains = np.where(np.isnan(gains), worst, gains)

        low, high = goal.limits
        slack = np.sqrt(np.median(belief.variance + belief.noise, axis=0))
        fails = (np.maximum(low - belief.mean, belief.mean - high) > slack).any(axis=1)
        ranks = np.zeros(len(cells))
        for group in filter(np.any, (fails, ~fails)):
            ranks[group] = _pareto_ranks(gains[group])
        baseline = cells[np.lexsort((ranks, fails))[:_MOST_BASELINE_POINTS]]

        has_front = len(goal.objectives) > 1 and not fails.all()
        worst = (gains[~fails & (ranks == 0)] if has_front else gains).min(axis=0)
        reference = worst - _REFERENCE_MARGIN * np.where(spans > 0, spans, 1)
        floors = np.array([objective.gain_limits[0] for objective in goal.objectives])
        reference = np.where(np.isfinite(floors), floors, reference)
        return cls(baseline, reference, float(np.abs(gains.max(axis=0) - reference).prod()))


class _Acquisition:
    """The logarithm of a row's acquisition value, given the baseline points."""

    def __init__(
        self, task: Task, front: _Front, baseline: Floats, rng: np.random.Generator
    ) -> None:
        self._task, self._front, goal = task, front, task.goal
        self._baseline = task.posterior.belief(baseline) if len(baseline) else None
        draws = np.empty((_DRAWS, 0, len(goal.outcomes)))
        if self._baseline is not None:
            variances, axes = np.linalg.eigh(self._covariance(self._baseline, self._baseline))
            is_real = variances > 1e-9 * variances[:, -1:].clip(1e-200)
            stds = np.sqrt(np.where(is_real, variances, 0))[:, None]
            self._whiten = np.divide(axes, stds, out=np.zeros_like(axes), where=stds > 0)
            normals = rng.standard_normal((len(goal.outcomes), len(baseline), _DRAWS // 2))
            self._normals = np.concatenate([normals, -normals], axis=2)
            draws = self._baseline.mean + (axes * stds @ self._normals).T

        low, high = goal.limits
        passes = ((low <= draws) & (draws <= high)).all(axis=2)  # (draws, baseline points)
        chances = task.success_chance(baseline[len(front.baseline) :])
        if chances.min(initial=1) < 1:
            # A planned run that may fail is a baseline point only in the draws in which it
            # succeeds.
            passes[:, len(front.baseline) :] &= rng.random((_DRAWS, len(chances))) < chances
        self._has_passed = passes.any(axis=1)
        ceilings = np.array([objective.gain_limits[1] for objective in goal.objectives])
        self._boxes = [
            OpenBoxes(goal.gains(baseline, draw)[passed], front.reference, ceilings)
            for draw, passed in zip(draws, passes, strict=True)
            if goal.objectives
        ]
        # These objectives already account for the specification on their own outcomes.
        own = [o.outcome for o in goal.objectives if isinstance(o, OutcomeObjective)]
        self._constraints = np.setdiff1d(goal.limited, own)

    def __call__(self, cells: Floats) -> Floats:
        goal, belief = self._task.goal, self._task.posterior.belief(cells)
        means = np.broadcast_to(belief.mean, (_DRAWS, *belief.mean.shape))
        variance = belief.variance
        if self._baseline is not None:
            loadings = self._covariance(belief, self._baseline) @ self._whiten
            means = means + (loadings @ self._normals).T
            variance = np.maximum(variance - (loadings**2).sum(axis=2).T, 0)

        if goal.objectives:
            gain = self._expected_gain(cells, means, variance, belief.scatter)
            # Where the gain underflows, the chance of passing still guides the search.
            chance = self._log_chance(goal.limited, belief.mean, belief.variance)
            value = np.where(gain > 0, np.log(np.maximum(gain, 1e-320)), chance - 1000)
        elif len(goal.limited):
            value = self._log_first_pass(means, variance + belief.noise + belief.scatter)
        else:  # with no goal, choose the row that would teach the model most
            information = np.log1p(variance / (belief.noise + 1e-200)).sum(axis=1)
            value = np.log(information + 1e-300)
        success = self._task.success_chance(cells)
        value = value + self._task.failure_aversion * np.log(np.maximum(success, 1e-300))
        penalty = self._task.penalty(cells, success)
        return np.where(penalty > 0, -1e30 * (1 + penalty), value)[:, None]

    def is_negligible(self, value: float) -> bool:
        """Tell whether an acquisition value is too small to be worth an experiment.

        While no row has passed, even the slightest chance is worth one.
        """
        has_front = self._task.goal.objectives and self._has_passed.any()
        return bool(has_front and np.exp(value) < _LEAST_GAIN * self._front.volume)

    def _covariance(self, belief: Belief, other: Belief) -> Floats:
        """Return the covariance of the true values, as (outcomes, rows, other rows)."""
        correlation = self._task.posterior.correlation(belief.inputs, other.inputs)
        stds, other_stds = np.sqrt(belief.variance.T), np.sqrt(other.variance.T)
        return stds[:, :, None] * correlation * other_stds[:, None, :]

    def _expected_gain(
        self, cells: Floats, means: Floats, variance: Floats, scatter: Floats
    ) -> Floats:
        objectives, std = self._task.goal.objectives, np.sqrt(variance)
        gains = [
            boxes.expected_overlap(
                [partial(o.expected_excess, cells=cells, mean=mean, std=std) for o in objectives]
            )
            for boxes, mean in zip(self._boxes, means, strict=True)
        ]
        chances = np.exp(self._log_chance(self._constraints, means, variance + scatter))
        return (chances * gains).mean(axis=0)

    def _log_first_pass(self, means: Floats, variance: Floats) -> Floats:
        """Return the log of each row's chance of passing, summed over the draws.

        A draw counts fully only if no baseline point passes in it.
        """
        weights = np.where(self._has_passed, _VALUE_OF_A_SECOND_PASS, 1.0)
        chances = self._log_chance(self._task.goal.limited, means, variance)
        return np.logaddexp.reduce(chances + np.log(weights)[:, None], axis=0)

    def _log_chance(self, outcomes: Ints, means: Floats, variance: Floats) -> Floats:
        """Return the log of the chance that these outcomes all meet the specification."""
        return self._task.goal.log_chances(means, np.sqrt(variance), outcomes).sum(axis=-1)


def _pareto_ranks(gains: Floats) -> Ints:
    if gains.shape[1] == 1:
        return np.unique(-gains[:, 0], return_inverse=True)[1]
    return moocore.pareto_rank(gains, maximise=True)


def _best(_: Floats, values: Floats, count: int) -> Ints:
    return np.argsort(-values[:, 0], kind="stable")[:count]
