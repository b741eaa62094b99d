"""The experiments to run next: those expected to add most to what has been found.

The front that a row must improve is itself uncertain. So the gain is averaged over draws of the
true values at the rows that were tried, are under way, or were chosen earlier in the batch. This is
the noisy expected hypervolume improvement of Daulton, Balandat and Bakshy (2021), but with the new
row's own value integrated exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass

import moocore
import numpy as np

from mtreg.design.goal import Goal
from mtreg.design.hypervolume import ExpectedGain
from mtreg.design.search import Search
from mtreg.numerics.arrays import Floats, Ints
from mtreg.table_model.fitted import FittedModel

_DRAWS = 16
_MOST_RIVALS = 80  # the tried rows that may be on the front
_REFERENCE_MARGIN = 0.1
_WORTH_OF_A_SECOND_PASS = 0.01


@dataclass(frozen=True)
class Experiments:
    model: FittedModel
    goal: Goal
    strangeness: Callable[[Floats], Floats]  # 0 for a row that is usual enough
    rng: np.random.Generator

    def find(self, search: Search, pending: Floats, count: int) -> Floats:
        """Up to `count` rows, each the best given those before it."""
        rivals, reference = self._rivals_and_reference()
        planned = pending
        for _ in range(count):
            worth = _Acquisition(self, np.vstack([rivals, planned]), reference)
            cells, scores = search.run(worth, _best, planned)
            if not len(cells):
                break
            planned = np.vstack([planned, cells[_best(cells, scores, 1)]])
        return planned[len(pending) :]

    def _rivals_and_reference(self) -> tuple[Floats, Floats]:
        """The tried rows that a new one must beat, and the gains below which nothing counts."""
        training = self.model.require_training("suggestions")
        cells = training.cells
        if not self.goal.objectives:
            return cells[:0], np.empty(0)
        predicted = self.model.predict(cells)
        # A row with an empty cell in a sum is ranked as if that were mid-range.
        filled = np.where(np.isnan(cells), (training.low + training.high) / 2, cells)
        gains = self.goal.gains(filled, predicted)
        low, high = self.goal.limits
        misses = np.maximum(low - predicted, predicted - high) > self.model.require_errors().rmse
        fails, ranks = misses.any(axis=1), np.zeros(len(cells))
        for group in filter(np.any, (fails, ~fails)):
            ranks[group] = _pareto_ranks(gains[group])
        rivals = cells[np.lexsort((ranks, fails))[:_MOST_RIVALS]]

        has_front = len(self.goal.objectives) > 1 and not fails.all()
        worst = gains[~fails & (ranks == 0)] if has_front else gains
        reference = worst.min(axis=0) - _REFERENCE_MARGIN * np.ptp(gains, axis=0)
        floors = _limits_of_gains(self.goal)[0]
        return rivals, np.where(np.isfinite(floors), floors, reference)


class _Acquisition:
    """The logarithm of a row's worth as an experiment, given the rows that it is run beside."""

    def __init__(self, task: Experiments, baseline: Floats, reference: Floats) -> None:
        self._model, self._goal, self._strangeness = task.model, task.goal, task.strangeness
        self._baseline = task.model.distribution(baseline) if len(baseline) else None
        n_targets = len(task.model.targets.names)
        draws = np.empty((_DRAWS, 0, n_targets))
        if self._baseline is not None:
            variances, axes = np.linalg.eigh(self._baseline.model_covariance())
            is_real = variances > 1e-9 * variances[:, -1:].clip(1e-200)
            stds = np.sqrt(np.where(is_real, variances, 0))[:, None]
            self._whiten = np.divide(axes, stds, out=np.zeros_like(axes), where=stds > 0)
            normals = task.rng.standard_normal((n_targets, len(baseline), _DRAWS // 2))
            self._normals = np.concatenate([normals, -normals], axis=2)
            draws = self._baseline.mean + (axes * stds @ self._normals).T

        low, high = task.goal.limits
        passes = ((low <= draws) & (draws <= high)).all(axis=2)  # (draws, baseline)
        self._has_passed = passes.any(axis=1)
        ceilings = _limits_of_gains(task.goal)[1]
        self._gains = [
            ExpectedGain(task.goal.gains(baseline, draw)[passed], reference, ceilings)
            for draw, passed in zip(draws, passes, strict=True)
            if task.goal.objectives
        ]

    def __call__(self, cells: Floats) -> Floats:
        prediction = self._model.distribution(cells)
        means = np.broadcast_to(prediction.mean, (_DRAWS, *prediction.mean.shape))
        variance = prediction.model_std**2
        if self._baseline is not None:
            loadings = prediction.model_covariance(self._baseline) @ self._whiten
            means = means + (loadings @ self._normals).T
            variance = np.maximum(variance - (loadings**2).sum(axis=2).T, 0)

        if self._goal.objectives:
            worth = self._log_gain(cells, means, np.sqrt(variance))
        elif len(self._goal.limited):
            worth = self._log_chance(means, np.sqrt(variance + prediction.noise_std**2))
        else:  # with nothing to aim for, the row that would teach the model most
            worth = np.log1p(variance / (prediction.noise_std**2 + 1e-200)).sum(axis=1)
        strangeness = self._strangeness(cells)
        return np.where(strangeness > 0, -1e30 * (1 + strangeness), worth)[:, None]

    def _log_gain(self, cells: Floats, means: Floats, std: Floats) -> Floats:
        goal = self._goal
        is_uncertain = [isinstance(objective.of, int) for objective in goal.objectives]
        spreads = np.where(is_uncertain, np.abs(goal.gains(cells, std)), 0).T + 1e-100
        chances = np.exp(self._log_chances(np.setdiff1d(goal.limited, goal.aimed_at), means, std))
        total = sum(
            chance * gain(goal.gains(cells, mean).T, spreads)
            for gain, mean, chance in zip(self._gains, means, chances, strict=True)
        )
        # Where the gain is too small for a float, the chance of passing still tells the way.
        hopeless = self._log_chances(goal.limited, means[:1], std)[0] - 1000
        return np.where(total > 0, np.log(np.maximum(total, 1e-320)), hopeless)

    def _log_chance(self, means: Floats, std: Floats) -> Floats:
        """A row counts most in the draws in which no other planned row passes."""
        weights = np.where(self._has_passed, _WORTH_OF_A_SECOND_PASS, 1.0)
        chances = self._log_chances(self._goal.limited, means, std)
        return np.logaddexp.reduce(chances + np.log(weights)[:, None], axis=0)

    def _log_chances(self, targets: Ints, means: Floats, std: Floats) -> Floats:
        """(draws, rows): that these targets all keep their limits."""
        return self._goal.log_chances(means, std, targets).sum(axis=2)


def _limits_of_gains(goal: Goal) -> Floats:
    """(2, objectives): the spec's limits on them, turned as the gains are."""
    limits = [
        np.sort(sign * goal.limits[:, of]) if isinstance(of, int) else [-np.inf, np.inf]
        for _, sign, of in goal.objectives
    ]
    return np.array(limits, dtype=float).reshape(-1, 2).T


def _pareto_ranks(gains: Floats) -> Ints:
    if gains.shape[1] == 1:
        return np.unique(-gains[:, 0], return_inverse=True)[1]
    return moocore.pareto_rank(gains, maximise=True)


def _best(_: Floats, scores: Floats, count: int) -> Ints:
    return np.argsort(-scores[:, 0], kind="stable")[:count]
