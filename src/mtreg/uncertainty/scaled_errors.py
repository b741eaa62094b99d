"""Standardised errors: their skew, their tails, and the dependence between the targets."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from mtreg.numerics.arrays import Bools, Floats, Ints
from mtreg.uncertainty.conditioning import correlation_about_zero
from mtreg.uncertainty.quantiles import conformal_scores
from mtreg.uncertainty.scale import tail_sizes

N_DRAWS = 4096
_NORMAL_ROWS = 15  # at this many rows, a target's own errors weigh as much as the normal
_COPULA_ROWS = 30  # up to this many complete rows, the copula is Gaussian


@dataclass(frozen=True)
class ScaledErrors:
    values: Floats  # (rows, targets), NaN where a target is missing
    units: Ints  # a label per row, shared within a group
    unit: str  # "rows" or "groups"

    def radii(self, coverage: float, *, joint: bool) -> Floats:
        """Return the conformal half-width of each target's interval."""
        sizes = tail_sizes(self.values)
        scores = np.abs(self.values) / np.where(sizes > 0, sizes, 1)
        found = conformal_scores(scores, self.units, coverage, joint=joint, unit_name=self.unit)
        return sizes * [target.radius for target in found]

    def radii_of_draws(self, coverage: float) -> Floats:
        """Return the half-widths of a joint interval, where the errors are too few to rank."""
        return np.full(self.values.shape[1], np.quantile(self._sizes.max(axis=1), coverage))

    def holding_draws(self, radii: Floats, which: Bools, coverage: float, joint: bool) -> Floats:
        """Return the radii, with those of `which` widened if the draws need it for the coverage."""
        if not which.any():
            return radii
        sizes = self._sizes / np.where(radii > 0, radii, np.inf)
        needed = np.quantile(sizes.max(axis=1) if joint else sizes, coverage, axis=0)
        return np.where(which, radii * np.maximum(needed, 1), radii)

    @cached_property
    def _sizes(self) -> Floats:
        """The absolute errors at the copula's levels, as (draws, targets)."""
        ranks = (self.levels * N_DRAWS).astype(np.intp)
        return np.abs([self.quantiles(target)[own] for target, own in enumerate(ranks.T)]).T

    def quantiles(self, target: int) -> Floats:
        """Return evenly spaced quantiles of one target's errors, with mean 0 and variance 1."""
        if target not in self._quantiles:
            self._quantiles[target] = _quantiles(self.values[:, target])
        return self._quantiles[target]

    @cached_property
    def _quantiles(self) -> dict[int, Floats]:
        return {}

    @cached_property
    def levels(self) -> Floats:
        """Fixed draws from the copula, as (draws, targets), each between 0 and 1.

        The dependence comes from whole rows of errors, mixed with a Gaussian copula. The fewer the
        rows, the more the Gaussian copula counts.
        """
        ranks = self._blurred_scores(np.random.default_rng(0)).argsort(axis=0).argsort(axis=0)
        return (ranks + 0.5) / N_DRAWS

    def even_levels(self, count: int) -> Floats:
        """Return fewer draws from the copula, again spread evenly for each target."""
        return (self.levels[:count].argsort(axis=0).argsort(axis=0) + 0.5) / count

    def _blurred_scores(self, rng: np.random.Generator) -> Floats:
        scores = np.column_stack([_normal_scores(column) for column in self.values.T])
        correlation = correlation_about_zero(scores, np.ones(len(scores)))
        sizes = np.sqrt(np.maximum(np.diag(correlation), 1e-12))
        correlation *= len(scores) / (len(scores) + 1) / np.outer(sizes, sizes)
        np.fill_diagonal(correlation, 1)
        independent = rng.standard_normal((N_DRAWS, len(correlation)))
        normal = independent @ np.linalg.cholesky(correlation).T
        complete = scores[~np.isnan(scores).any(axis=1)]
        if len(complete) <= _COPULA_ROWS:
            return normal
        share = _COPULA_ROWS / len(complete)
        rows = np.resize(rng.permutation(len(complete)), N_DRAWS)
        return np.sqrt(1 - share) * complete[rows] + np.sqrt(share) * normal


@lru_cache(maxsize=8)
def normal_grid(count: int) -> Floats:
    from scipy.special import ndtri  # a plain prediction need not wait for this import

    return ndtri((np.arange(count) + 0.5) / count)


def _normal_scores(errors: Floats) -> Floats:
    measured = np.flatnonzero(~np.isnan(errors))
    scores = np.full(len(errors), np.nan)
    scores[measured[np.argsort(errors[measured], kind="stable")]] = normal_grid(len(measured))
    return scores


def _quantiles(errors: Floats) -> Floats:
    """Return standardised, evenly spaced quantiles between the errors' own and the normal's."""
    quantiles = grid = normal_grid(N_DRAWS)
    errors = np.sort(errors[~np.isnan(errors)])
    if len(errors) > 1 and errors[0] < errors[-1]:
        places = normal_grid(len(errors))
        typical = np.abs(errors - errors.mean()).mean() * np.sqrt(np.pi / 2)
        beyond = grid - grid.clip(places[0], places[-1])
        own = np.interp(grid, places, errors) + errors.std() * beyond
        quantiles = len(errors) * own + _NORMAL_ROWS * typical * grid
    return (quantiles - quantiles.mean()) / quantiles.std()
