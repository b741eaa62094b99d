"""The distribution of one target in each of some rows.

Every view of a prediction is read from a marginal: its quantiles give the draws and the intervals,
and its distribution function gives the chances. Arrays have the rows on their first axis.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from mtreg.numerics.arrays import Floats, Ints
from mtreg.uncertainty.scaled_errors import normal_grid

_NODES = 64
_TILTING_STEPS = 40
_TILTING_TOLERANCE = 1e-3  # as a share of the standard deviation


class Marginal(Protocol):
    @property
    def std(self) -> Floats:
        """The standard deviation in each row."""

    def quantiles(self, levels: Floats) -> Floats:
        """Return the values at levels between 0 and 1, given as (rows, levels) or (1, levels)."""

    def chance_below(self, limit: float, *, inclusive: bool) -> Floats:
        """Return each row's chance of a value below the limit, or with `inclusive` also at it."""


@dataclass(frozen=True)
class ScaledMarginal:
    """The distribution of observe(location + spread · z), for equally likely errors z."""

    location: Floats  # (rows, 1)
    spread: Floats  # (rows, 1)
    errors: Floats  # in rising order
    observe: Callable[[Floats], Floats]  # a function that never decreases
    doubt: Floats | float = 0.0  # how far the errors are moved toward a normal distribution

    @property
    def std(self) -> Floats:
        nodes = toward_normal(self.errors, self.doubt, even_nodes)
        return self.observe(self.location + self.spread * nodes).std(axis=1)

    def quantiles(self, levels: Floats) -> Floats:
        ranks = np.minimum(levels * len(self.errors), len(self.errors) - 1).astype(np.intp)
        return self._values_at(ranks)

    def chance_below(self, limit: float, *, inclusive: bool) -> Floats:
        # A binary search among the draws always agrees with them, which an inverse might not.
        count = len(self.errors)
        below = np.zeros(self.location.shape, dtype=np.intp)
        for step in 2 ** np.arange(count.bit_length())[::-1]:
            tried = np.minimum(below + step, count)
            values = self._values_at(tried - 1)
            below = np.where(values <= limit if inclusive else values < limit, tried, below)
        return below[:, 0] / count

    def _values_at(self, ranks: Ints) -> Floats:
        errors = toward_normal(self.errors, self.doubt, lambda errors: errors[ranks])
        return self.observe(self.location + self.spread * errors)


@dataclass(frozen=True)
class WeightedMarginal:
    """A discrete distribution for each row: some values in any order, and the chance of each."""

    values: Floats  # (rows, values)
    weights: Floats  # they add up to 1 in each row

    @property
    def mean(self) -> Floats:
        return np.einsum("ij,ij->i", self.weights, self.values)

    @property
    def std(self) -> Floats:
        squares = (self.values - self.mean[:, None]) ** 2
        return np.sqrt(np.einsum("ij,ij->i", self.weights, squares))

    def quantiles(self, levels: Floats) -> Floats:
        values, cumulative = self._in_order
        # With each row's chances raised above those of the row before, one search serves them all.
        offsets = 2.0 * np.arange(len(values))[:, None]
        places = np.searchsorted(
            (cumulative + offsets).ravel(), levels.clip(1e-9, 1 - 1e-9) + offsets
        )
        return values.ravel()[places]

    def chance_below(self, limit: float, *, inclusive: bool) -> Floats:
        is_below = self.values <= limit if inclusive else self.values < limit
        return np.einsum("ij,ij->i", self.weights, is_below)

    def crps(self, truth: Floats) -> Floats:
        """Return each row's continuous ranked probability score, E|x − y| − E|x − x′| / 2."""
        values, cumulative = self._in_order
        distance = np.einsum("ij,ij->i", self.weights, np.abs(self.values - truth[:, None]))
        between = cumulative[:, :-1] * (1 - cumulative[:, :-1]) * np.diff(values, axis=1)
        return distance - between.sum(axis=1)

    def tilted_to(self, means: Floats) -> Self:
        """Reweight the values so that each row has this mean, which must lie between them.

        A shift would move a pile of zeros off zero. Tilting keeps the values and multiplies each
        weight by f(λ · (value − mean)), with f(t) = 1 + t above 0 and 1 / (1 − t) below. This
        gentle curve leaves the bulk of a skewed distribution alone, which exponential tilting does
        not.
        """
        unit = self.std[:, None]
        deviations = (self.values - means[:, None]) / np.where(unit > 0, unit, np.inf)
        # Mirror the rows whose mean must fall. The weights above then grow linearly in λ.
        deviations *= np.where(self.mean > means, -1, 1)[:, None]
        above, below = np.maximum(deviations, 0), np.maximum(-deviations, 0)
        pull_down = self.weights * below
        pull_up, stiffness = (np.einsum("ij,ij->i", self.weights, x) for x in (above, above**2))

        # The balance is concave and rises with λ, so Newton's steps from 0 never overshoot.
        strength = np.zeros(len(means))
        rows = np.flatnonzero(stiffness > 0)
        for _ in range(_TILTING_STEPS):
            damping = 1 / (1 + strength[rows, None] * below[rows])
            damped = pull_down[rows] * damping
            up = pull_up[rows] + strength[rows] * stiffness[rows]
            shortfall = damped.sum(axis=1) - up
            slope = stiffness[rows] + np.einsum("ij,ij,ij->i", damped, damping, below[rows])
            strength[rows] += shortfall / slope
            rows = rows[shortfall > _TILTING_TOLERANCE * up]
            if not len(rows):
                break
        weights = self.weights * (1 + strength[:, None] * above) / (1 + strength[:, None] * below)
        return type(self)(self.values, weights / weights.sum(axis=1, keepdims=True))

    @cached_property
    def _in_order(self) -> tuple[Floats, Floats]:
        """The values in rising order, and their cumulative chances."""
        order = np.argsort(self.values, axis=1)
        weights = np.take_along_axis(self.weights, order, axis=1)
        return np.take_along_axis(self.values, order, axis=1), weights.cumsum(axis=1)


def toward_normal(
    errors: Floats, doubt: Floats | float, pick: Callable[[Floats], Floats]
) -> Floats:
    """Return `pick(errors)`, moved toward a normal distribution by each row's `doubt`.

    One outlier makes the sorted errors a narrow spike with a long tail. Near that outlier, widening
    such a spike would not show the uncertainty.
    """
    if not np.any(doubt):
        return pick(errors)
    return (1 - doubt) * pick(errors) + doubt * pick(normal_grid(len(errors)))


def even_nodes(errors: Floats) -> Floats:
    """Summarise sorted errors by the means of a few equal parts."""
    return errors.reshape(_NODES, -1).mean(axis=1)


def graded_nodes(errors: Floats, count: int) -> tuple[Floats, Floats]:
    """Summarise sorted errors by the means and weights of parts that get finer toward the tails."""
    shares = (1 - np.cos(np.linspace(0, np.pi, count + 1))) / 2
    edges = np.unique(np.round(shares * len(errors)).astype(np.intp))
    sizes = np.diff(edges)
    return np.add.reduceat(errors, edges[:-1]) / sizes, sizes / len(errors)
