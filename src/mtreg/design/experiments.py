"""The experiments to run next: those expected to add most to what has been found.

The front that a row must improve is itself uncertain. So the gain is averaged over draws of the
true values at the rows that were tried, are under way, or were chosen earlier in the batch. This is
the noisy expected hypervolume improvement of Daulton, Balandat and Bakshy (2021), but with the new
row's own value integrated exactly.

Targets are on their error scale throughout, where they are about normal. In its own units, a
log-normal target would seem most likely to be small just where it is large, and so uncertain.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import moocore
import numpy as np

from mtreg.design.goal import Goal
from mtreg.design.hypervolume import ExpectedGain
from mtreg.design.search import Search
from mtreg.features.encoding import EncodedRows
from mtreg.model.fitted import FittedModel
from mtreg.model.row_errors import RowErrors
from mtreg.numerics.arrays import Floats, Ints

_DRAWS = 16
_MOST_RIVALS = 80  # the tried rows that may be on the front
_REFERENCE_MARGIN = 0.4  # with much less, the ends of a front would hardly be pushed outward
_WORTH_OF_A_SECOND_PASS = 0.01
_LEAST_GAIN = 1e-5  # as a share of the front's volume; for less, a row would repeat the best one
_FAR = 1e3  # on a logarithmic scale, beyond every float


class Experiments:
    def __init__(
        self,
        model: FittedModel,
        goal: Goal,
        strangeness: Callable[[Floats], Floats],  # 0 for a row that is usual enough
        rng: np.random.Generator,
    ) -> None:
        self.model, self.strangeness, self.rng = model, strangeness, rng
        # A limit that the scale does not reach is open, or else cannot be met.
        low, high = model.targets.to_error_scale(goal.limits)
        limits = [np.where(low == np.inf, _FAR, low), np.where(high == -np.inf, -_FAR, high)]
        self.goal = Goal(goal.spec, np.array(limits), goal.objectives)
        self.rivals, self.reference, self.volume = self._front()

    def find(self, search: Search, pending: Floats, count: int) -> Floats:
        """Up to `count` rows, each the best given those before it, while one can gain."""
        planned = pending
        for _ in range(count):
            worth = _Acquisition(self, np.vstack([self.rivals, planned]))
            cells, scores = search.run(worth, _best, planned)
            if not len(cells) or worth.is_negligible(scores.max()):
                break
            planned = np.vstack([planned, cells[_best(cells, scores, 1)]])
        return planned[len(pending) :]

    def _front(self) -> tuple[Floats, Floats, float]:
        """The tried rows to beat, the gains below which nothing counts, and the volume between."""
        training = self.model.require_training("suggestions")
        cells = training.cells
        if not self.goal.objectives:
            return cells[:0], np.empty(0), 1.0
        predicted = _finite(self.model.targets.to_error_scale(self.model.predict(cells)))
        # A row with an empty cell in a sum is ranked as if that were mid-range.
        filled = np.where(np.isnan(cells), (training.low + training.high) / 2, cells)
        gains = self.goal.gains(filled, predicted)
        (low, high), slack = self.goal.limits, np.sqrt(self.model.require_errors().typical_variance)
        fails = (np.maximum(low - predicted, predicted - high) > slack).any(axis=1)
        ranks = np.zeros(len(cells))
        for group in filter(np.any, (fails, ~fails)):
            ranks[group] = _pareto_ranks(gains[group])
        rivals = cells[np.lexsort((ranks, fails))[:_MOST_RIVALS]]

        has_front = len(self.goal.objectives) > 1 and not fails.all()
        worst = gains[~fails & (ranks == 0)] if has_front else gains
        spans, floors = np.ptp(gains, axis=0), _limits_of_gains(self.goal)[0]
        reference = worst.min(axis=0) - _REFERENCE_MARGIN * np.where(spans > 0, spans, 1)
        reference = np.where(np.isfinite(floors), floors, reference)
        return rivals, reference, float(np.abs(gains.max(axis=0) - reference).prod())


class _Belief(NamedTuple):
    """Of the true values at some rows. The last three are (rows, targets)."""

    inputs: Floats
    mean: Floats
    variance: Floats
    noise: Floats  # the variance that measuring adds

    @classmethod
    def of(cls, model: FittedModel, cells: Floats) -> Self:
        rows = EncodedRows(model.encoding, cells=cells)
        errors = RowErrors.of(model, rows)
        whole, share = errors.spread**2, errors.noise_share
        return cls(rows.inputs, _finite(errors.centre), whole * (1 - share), whole * share)

    def covariance(self, model: FittedModel, other: Self) -> Floats:
        """(targets, rows, other rows)."""
        ties = model.require_errors().ties_between(self.inputs, other.inputs)
        return np.sqrt(self.variance.T[:, :, None]) * ties * np.sqrt(other.variance.T[:, None, :])


class _Acquisition:
    """The logarithm of a row's worth as an experiment, given the rows that it is run beside."""

    def __init__(self, task: Experiments, baseline: Floats) -> None:
        self._task, model, goal = task, task.model, task.goal
        self._baseline = _Belief.of(model, baseline) if len(baseline) else None
        n_targets = len(model.targets.names)
        draws = np.empty((_DRAWS, 0, n_targets))
        if self._baseline is not None:
            variances, axes = np.linalg.eigh(self._baseline.covariance(model, self._baseline))
            is_real = variances > 1e-9 * variances[:, -1:].clip(1e-200)
            stds = np.sqrt(np.where(is_real, variances, 0))[:, None]
            self._whiten = np.divide(axes, stds, out=np.zeros_like(axes), where=stds > 0)
            normals = task.rng.standard_normal((n_targets, len(baseline), _DRAWS // 2))
            self._normals = np.concatenate([normals, -normals], axis=2)
            draws = self._baseline.mean + (axes * stds @ self._normals).T

        low, high = goal.limits
        passes = ((low <= draws) & (draws <= high)).all(axis=2)  # (draws, baseline)
        self._has_passed = passes.any(axis=1)
        ceilings = _limits_of_gains(goal)[1]
        self._gains = [
            ExpectedGain(goal.gains(baseline, draw)[passed], task.reference, ceilings)
            for draw, passed in zip(draws, passes, strict=True)
            if goal.objectives
        ]

    def __call__(self, cells: Floats) -> Floats:
        model, goal = self._task.model, self._task.goal
        belief = _Belief.of(model, cells)
        means = np.broadcast_to(belief.mean, (_DRAWS, *belief.mean.shape))
        variance = belief.variance
        if self._baseline is not None:
            loadings = belief.covariance(model, self._baseline) @ self._whiten
            means = means + (loadings @ self._normals).T
            variance = np.maximum(variance - (loadings**2).sum(axis=2).T, 0)

        if goal.objectives:
            gain = self._gain(cells, means, np.sqrt(variance))
            # Where the gain is too small for a float, the chance of passing still tells the way.
            chance = self._log_chances(goal.limited, belief.mean, np.sqrt(belief.variance))
            worth = np.where(gain > 0, np.log(np.maximum(gain, 1e-320)), chance - 1000)
        elif len(goal.limited):
            worth = self._log_first_pass(means, np.sqrt(variance + belief.noise))
        else:  # with nothing to aim for, the row that would teach the model most
            worth = np.log1p(variance / (belief.noise + 1e-200)).sum(axis=1)
        strangeness = self._task.strangeness(cells)
        return np.where(strangeness > 0, -1e30 * (1 + strangeness), worth)[:, None]

    def is_negligible(self, worth: float) -> bool:
        """While no row has passed, even the slightest chance is worth an experiment."""
        has_front = self._task.goal.objectives and self._has_passed.any()
        return bool(has_front and np.exp(worth) < _LEAST_GAIN * self._task.volume)

    def _gain(self, cells: Floats, means: Floats, std: Floats) -> Floats:
        goal = self._task.goal
        is_uncertain = [isinstance(objective.of, int) for objective in goal.objectives]
        spreads = np.where(is_uncertain, np.abs(goal.gains(cells, std)), 0).T + 1e-100
        chances = np.exp(self._log_chances(np.setdiff1d(goal.limited, goal.aimed_at), means, std))
        pairs = zip(self._gains, means, strict=True)
        return (chances * [gain(goal.gains(cells, mean).T, spreads) for gain, mean in pairs]).mean(
            0
        )

    def _log_first_pass(self, means: Floats, std: Floats) -> Floats:
        """A row counts most in the draws in which no other planned row passes."""
        weights = np.where(self._has_passed, _WORTH_OF_A_SECOND_PASS, 1.0)
        chances = self._log_chances(self._task.goal.limited, means, std)
        return np.logaddexp.reduce(chances + np.log(weights)[:, None], axis=0)

    def _log_chances(self, targets: Ints, means: Floats, std: Floats) -> Floats:
        """That these targets all keep their limits."""
        return self._task.goal.log_chances(means, std, targets).sum(axis=-1)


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


def _finite(values: Floats) -> Floats:
    """A total can press a prediction onto the very end of its transform's range."""
    return np.nan_to_num(values, posinf=_FAR, neginf=-_FAR)
