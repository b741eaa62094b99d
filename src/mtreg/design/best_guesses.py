"""Best guesses: the best of the rows that are like the training rows and likely to pass."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mtreg.design.hypervolume import is_front, spread_order
from mtreg.design.posterior import Forecast
from mtreg.design.search import Search
from mtreg.design.task import Task
from mtreg.numerics.arrays import Bools, Floats, Ints

# Suggested rows lie at least the first of these distances apart. The others serve a small space.
_DISTANCES = (0.1, 0.05, 0.025)
# A row that gives up much of one objective for less than this share of another is no trade-off.
_LEAST_TRADE = 0.02
# The columns of a score.
_PENALTY, _CHANCE, _CAUTIOUS_CHANCE, _NEARNESS, _GAINS = 0, 1, 2, 3, slice(4, None)


@dataclass(frozen=True)
class BestGuesses:
    task: Task
    confidence: float
    # A search seeks out the rows where the model errs in its favour. So a row must keep its chance
    # even if the prediction is worse by this many of the model's own standard deviations.
    caution: float

    def find(self, search: Search, pending: Floats, count: int) -> Floats:
        """Return up to `count` rows, best first, that differ from each other and from `pending`."""

        def parents(cells: Floats, scores: Floats, n_parents: int) -> Ints:
            # Every row that would be suggested at this point is refined, not only the best.
            order, n_front = self._ranking(scores, n_parents)
            chosen = self._choose(cells, scores, order, n_front, pending, min(count, n_parents))
            return np.array(list(dict.fromkeys([*chosen, *order[:n_parents]])))

        cells, scores = search.run(self._score, parents, pending)
        if not len(cells):
            return cells
        chosen = self._choose(cells, scores, *self._ranking(scores, 4 * count), pending, count)
        if len(self.task.goal.objectives) < 2:
            chosen = chosen[self._ranking(scores[chosen], count)[0]]
        return cells[chosen]

    def _score(self, cells: Floats) -> Floats:
        task, forecast = self.task, self.task.posterior.forecast(cells)
        chances = self._chances(forecast) if len(task.goal.limited) else np.ones((len(cells), 3))
        gains = np.empty((len(cells), len(task.goal.objectives)))
        for place, objective in enumerate(task.goal.objectives):
            gains[:, place] = objective.expected_gains(cells, forecast.mean, forecast.model_std)
        # A formula has no value where it divides by zero, and such a row comes last.
        penalty = task.penalty(cells, task.success_chance(cells)) + np.isnan(gains).any(axis=1)
        return np.column_stack([penalty, chances, np.nan_to_num(gains)])

    def _chances(self, forecast: Forecast) -> Floats:
        """Return each row's chance of passing, its cautious chance, and its nearness to the spec.

        The cautious chance assumes that the model errs for the worse.
        """
        goal = self.task.goal
        mean, std, model_std, chance = forecast
        shifts = np.multiply.outer([0, -self.caution, self.caution], model_std)
        logs = goal.log_chances(mean + shifts, std, goal.limited)
        loss = (logs.min(axis=0) - logs[0]).sum(axis=1)
        # Judged by its own spread, the least certain of the hopeless rows would seem the nearest.
        unit = np.where(chance[:, None] > 0, std, self._typical_std)
        nearness = goal.log_chances(mean, unit, goal.limited).sum(axis=1)
        return np.column_stack([chance, chance * np.exp(loss), nearness])

    @cached_property
    def _typical_std(self) -> Floats:
        return np.median(self.task.posterior.forecast(self.task.measured[:100]).std, axis=0)

    def _is_eligible(self, scores: Floats) -> Bools:
        """Tell which rows are usual and likely to pass, with about as much margin as any has."""
        is_likely = (scores[:, _PENALTY] == 0) & (scores[:, _CHANCE] >= self.confidence)
        safest = scores[is_likely, _CAUTIOUS_CHANCE].max(initial=0)
        return is_likely & (scores[:, _CAUTIOUS_CHANCE] >= min(self.confidence, 0.9 * safest))

    def _ranking(self, scores: Floats, n_spread: int) -> tuple[Ints, int]:
        """Return all rows, best first, and the size of their Pareto front.

        The first `n_spread` rows of the front are spread over it.
        """
        # Near 0 and near 1 the chance has ties, which the nearness breaks.
        order = np.lexsort((-scores[:, _NEARNESS], -scores[:, _CHANCE], scores[:, _PENALTY]))
        is_eligible = self._is_eligible(scores)[order]
        eligible, rest = order[is_eligible], order[~is_eligible]
        gains = scores[eligible, _GAINS]
        if not gains.size:
            return order, 0
        spans = np.ptp(gains, axis=0)
        gains = gains / np.where(spans > 0, spans, 1)
        totals = gains.sum(axis=1)
        places, front = np.argsort(-totals, kind="stable"), np.arange(0)
        if gains.shape[1] > 1:
            front = np.flatnonzero(is_front(gains + _LEAST_TRADE * totals[:, None]))
            leading = front[spread_order(gains[front], n_spread)]
            places = np.r_[leading, np.setdiff1d(front, leading), places[~np.isin(places, front)]]
        return np.r_[eligible[places], rest], len(front)

    def _choose(
        self, cells: Floats, scores: Floats, order: Ints, n_front: int, pending: Floats, count: int
    ) -> Ints:
        """Return up to `count` rows by rank, skipping those that are close to one already taken."""
        cells, scores = cells[order], scores[order]
        eligible, usual = self._is_eligible(scores), scores[:, _PENALTY] == 0
        likely = usual & (scores[:, _CHANCE] >= self.confidence)
        on_front = np.arange(len(cells)) < n_front
        nearest = np.full(len(cells), np.inf)
        for row in pending:
            nearest = np.minimum(nearest, self.task.space.distances(cells, row))

        passes = [(on_front, distance) for distance in _DISTANCES]
        for tier in (eligible, likely, usual, np.ones(len(cells), dtype=bool)):
            passes += [(tier, distance) for distance in (*_DISTANCES, 0.0)]
        chosen: list[int] = []
        for tier, distance in passes:
            while len(chosen) < count and (is_open := tier & (nearest >= distance)).any():
                chosen.append(int(is_open.argmax()))
                nearest = np.minimum(nearest, self.task.space.distances(cells, cells[chosen[-1]]))
                nearest[chosen[-1]] = -1
        return order[chosen]
