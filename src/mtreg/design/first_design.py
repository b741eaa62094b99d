"""Space-filling designs, for a campaign that has too few results for a model.

Many feasible rows are drawn, and each run in turn is exchanged for the row that suits the others
best: first by using the levels of each category equally often, and then by lying far from them.
"""

from dataclasses import dataclass

import numpy as np

from mtreg.design.coordinates import Coordinates
from mtreg.design.search import is_among, is_new
from mtreg.numerics.arrays import Floats, Ints
from mtreg.numerics.kernels import squared_distances

_MOST_POOLED = 4000
_MOST_VALUES_TO_BALANCE = 6  # a number with so few values is balanced too, after the categories
_RELEVELLED = 200
# The power of the squared distances. It is so high that the nearest run decides, and the others
# break ties.
_POWER = 8


@dataclass(frozen=True)
class FirstDesign:
    points: Coordinates
    is_listed: bool  # whether a run must be a row of the pool

    def choose(self, pool: Floats, earlier: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Return up to `count` rows of a pool, which fill the space beside the earlier runs."""
        pool = self._thinned(rng.permutation(pool[is_new(pool, earlier)]))
        count = min(count, len(pool))
        n_values = np.array([len(np.unique(column)) for column in pool.T])
        weights = np.where(self.points.space.is_category, 1000, n_values <= _MOST_VALUES_TO_BALANCE)
        weights[~self.points.is_used] = 0
        pool_points, design = self.points(pool), pool[:0]
        # The first pass builds the design, and the others exchange its oldest run.
        for step in range(count * (3 if count <= 30 else 1)):
            if step >= count:
                design = design[1:]
            others = np.vstack([earlier, design])
            more = self._relevelled(pool, others, rng)
            options, points = np.vstack([pool, more]), np.vstack([pool_points, self.points(more)])
            uses = self._uses(options, others, weights)
            uses[is_among(options, others)] = np.inf
            fewest = np.flatnonzero(uses == uses.min())
            squares = squared_distances(points[fewest], self.points(others))
            crowding = (np.maximum(squares, 1e-12) ** -_POWER).sum(axis=1)
            design = np.vstack([design, options[fewest[crowding.argmin()]]])
        return design

    def _thinned(self, pool: Floats) -> Floats:
        """Return the first rows of a large pool, and a row for each level that those lack."""
        kept: Ints = np.arange(min(len(pool), _MOST_POOLED))
        for column in np.flatnonzero(self.points.space.is_category & self.points.is_used):
            kept = np.union1d(kept, np.unique(pool[:, column], return_index=True)[1][:_MOST_POOLED])
        return pool[kept]

    def _uses(self, options: Floats, others: Floats, weights: Ints) -> Floats:
        """Return how often the other runs have used the levels of each option."""
        uses = np.zeros(len(options))
        for column in np.flatnonzero(weights):
            uses += weights[column] * (options[:, column, None] == others[:, column]).sum(axis=1)
        return uses

    def _relevelled(self, pool: Floats, others: Floats, rng: np.random.Generator) -> Floats:
        """Return rows of the pool with their categories reset to the least used levels.

        The pool itself may lack those levels in combination.
        """
        if self.is_listed:
            return pool[:0]
        rows = pool[rng.integers(len(pool), size=_RELEVELLED)]
        for column in np.flatnonzero(self.points.space.is_category & self.points.is_used):
            levels = np.unique(pool[:, column])
            uses = (levels[:, None] == others[:, column]).sum(axis=1)
            rows[:, column] = rng.choice(levels[uses == uses.min()], len(rows))
        return rows[self.points.space.contains(rows)]
