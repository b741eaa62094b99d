"""The joint distribution of the unknown targets in a block of rows.

Each target has a marginal, a copula joins them, and a total is imposed on the draws last. Standard
deviations, quantiles and chances are those of the draws. They are read straight from the marginals
wherever that gives the same, because it is quicker.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from mtreg.numerics.arrays import Floats, Ints
from mtreg.targets.discrete import Continuous
from mtreg.targets.outcome import Outcome
from mtreg.targets.totals import Total
from mtreg.uncertainty.error_model import ErrorModel
from mtreg.uncertainty.marginals import Marginal, ScaledMarginal, even_nodes
from mtreg.uncertainty.scaled_errors import N_DRAWS, ScaledErrors, normal_grid
from mtreg.uncertainty.shape import RowScale, locate

_DRAWS_UNDER_TOTAL = 1024
_CENTRING_STEPS = 3


@dataclass(frozen=True)
class Distribution:
    """The distribution of some rows that have the same targets known. Results cover all targets."""

    error_model: ErrorModel
    outcomes: list[Outcome]
    total: Total | None
    scale: RowScale  # with a column for every target; a known value stands as the prediction
    open: Ints  # the targets that are not known
    errors: ScaledErrors  # one column for each target in `open`
    inputs: Floats
    narrowing: Floats  # the share of each spread that the known targets have left
    _marginals: dict[int, Marginal] = field(default_factory=dict, init=False)

    def std(self) -> Floats:
        std = self.scale.spread.copy()
        is_transformed = any(outcome.transform.name != "none" for outcome in self.outcomes)
        for target in np.setdiff1d(self.open, self._coupled):
            if is_transformed or target in self.error_model.shapes:
                std[:, target] = self._marginal(target).std
            elif not self.outcomes[target].is_plain:
                # Scaled so that a bound which no draw reaches leaves the spread exactly as it is.
                of_nodes = even_nodes(self._errors_of(target)).std()
                std[:, target] = self._marginal(target).std / of_nodes
        if len(self._coupled):
            std[:, self._coupled] = self._coupled_draws.std(axis=1)
        return np.where(self.scale.spread > 0, std, 0.0)

    def interval(self, radii: Floats) -> Floats:
        """Return the ends of the intervals, as (2, rows, targets), for errors within these radii.

        A target with a shape of its own takes its quantiles at the levels that its radius reaches.
        """
        limits = np.array([self.scale.prediction] * 2)
        for target, radius in zip(self.open, radii, strict=True):
            ends = np.array([[-radius, radius]])
            if target in self._coupled or target in self.error_model.shapes:
                levels = np.searchsorted(self._errors_of(target), ends).clip(1, N_DRAWS - 1)
                limits[..., target] = self._quantiles(target, levels / N_DRAWS).T
            else:
                own = self._scale_of(target)
                if own.doubt.any():
                    ranks = np.searchsorted(self._errors_of(target), ends).clip(1, N_DRAWS - 1)
                    ends = (1 - own.doubt) * ends + own.doubt * normal_grid(N_DRAWS)[ranks]
                limits[..., target] = self._observe(target, own.centre + own.spread * ends).T
        return np.where(self.scale.spread > 0, limits, self.scale.prediction)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Return independent draws for every row, as (rows, draws, targets)."""
        levels = self.errors.levels[rng.integers(N_DRAWS, size=(len(self.inputs), count))]
        return self.draws(levels + rng.uniform(-0.5, 0.5, levels.shape) / N_DRAWS)

    def draws(self, levels: Floats) -> Floats:
        """Turn the copula's levels, (rows or 1, draws, open targets), into measurements."""
        return self._with_total(self._centred._draws_before_total(levels))

    def chance_within(self, limits: Floats) -> Floats:
        """Return each row's chance that every target is within its limits, (2, targets)."""
        is_limited = np.isfinite(limits[0]) | np.isfinite(limits[1]) | (limits[0] > limits[1])
        if is_limited[self._coupled].any():
            draws = self.draws(self.errors.even_levels(_DRAWS_UNDER_TOTAL)[None])
            return ((draws >= limits[0]) & (draws <= limits[1])).all(axis=2).mean(axis=1)

        prediction, is_certain = self.scale.prediction, self.scale.spread == 0
        is_outside = (prediction < limits[0]) | (prediction > limits[1])
        passes = np.ones((len(prediction), N_DRAWS), dtype=bool)
        passes[(is_certain & is_outside).any(axis=1)] = False
        for place in np.flatnonzero(is_limited[self.open]):
            target = self.open[place]
            low, high = limits[:, target]
            levels = self.errors.levels[:, place].astype(np.float32)
            marginal = self._marginal(target)
            is_open = ~is_certain[:, target]
            if low > -np.inf:
                start = np.where(is_open, marginal.chance_below(low, inclusive=False), 0)
                passes &= levels > start[:, None].astype(np.float32)
            if high < np.inf:
                end = np.where(is_open, marginal.chance_below(high, inclusive=True), 1)
                passes &= levels < end[:, None].astype(np.float32)
        return np.count_nonzero(passes, axis=1) / N_DRAWS

    def _scale_of(self, target: int) -> RowScale:
        return self.scale.take(slice(None), target)

    def _errors_of(self, target: int) -> Floats:
        return self.errors.quantiles(int(np.searchsorted(self.open, target)))

    def _observe(self, target: int, draws: Floats) -> Floats:
        outcome = self.outcomes[target]
        return outcome.observe(outcome.restore(draws, self.scale.prediction[:, target, None]))

    def _marginal(self, target: int) -> Marginal:
        if target not in self._marginals:
            self._marginals[target] = self._new_marginal(target)
        return self._marginals[target]

    def _new_marginal(self, target: int) -> Marginal:
        outcome = self.outcomes[target]
        errors = self._errors_of(target)
        own = self._scale_of(target)
        shape, neighbours = self.error_model.shapes.get(target), self.error_model.neighbours
        if shape is None:
            location = locate(outcome, errors, own)
            observe = partial(self._observe, target)
            return ScaledMarginal(location, own.spread, errors, observe, own.doubt)
        if neighbours is None or not shape.neighbour_share:
            return shape.marginal(outcome, errors, own)
        values, weights = neighbours.evidence(self._rows_alike, target, own.centre, own.spread)
        # The neighbours were found without the known targets, so they count less as those narrow
        # the spread.
        weights = weights * np.minimum(self.narrowing[:, target, None], 1) ** 8
        return shape.marginal(outcome, errors, own, (values, weights))

    @cached_property
    def _rows_alike(self) -> Ints:
        assert self.error_model.neighbours is not None
        return self.error_model.neighbours.rows_like(self.inputs, self.scale.prediction)

    def _quantiles(self, target: int, levels: Floats) -> Floats:
        if target not in self._coupled:
            return self._marginal(target).quantiles(levels)
        draws = self._coupled_draws[..., list(self._coupled).index(target)]
        return np.quantile(draws, levels[0], axis=1, method="inverted_cdf").T

    def _draws_before_total(self, levels: Floats) -> Floats:
        prediction = self.scale.prediction[:, None]
        draws = np.repeat(prediction, levels.shape[1], axis=1)
        for place, target in enumerate(self.open):
            draws[..., target] = self._marginal(target).quantiles(levels[..., place])
        return np.where(self.scale.spread[:, None] > 0, draws, prediction)

    # The methods below impose a total.

    @cached_property
    def _coupled(self) -> Ints:
        """The targets whose marginals the total changes.

        Errors that add up to zero need no such care, until a part is known or is reshaped.
        """
        total = self.total
        if total is None:
            return self.open[:0]
        parts = np.intersect1d(total.parts, self.open)
        is_reshaped = any(part in self.error_model.shapes for part in parts)
        return parts if is_reshaped or len(parts) < len(total.parts) else parts[:0]

    @cached_property
    def _coupled_draws(self) -> Floats:
        return self.draws(self.errors.even_levels(_DRAWS_UNDER_TOTAL)[None])[..., self._coupled]

    def _with_total(self, draws: Floats) -> Floats:
        total = self.total
        if total is None:
            return draws
        is_known = ~np.isin(np.arange(draws.shape[-1]), self.open)
        is_whole = np.zeros(len(is_known), dtype=bool)
        for part in total.parts:
            is_whole[part] = not isinstance(self.outcomes[part].support, Continuous)
        return total.impose_on_draws(draws, self._bounds, is_known, is_whole)

    @cached_property
    def _bounds(self) -> Floats:
        return np.array([outcome.ends for outcome in self.outcomes]).T

    @cached_property
    def _centred(self) -> "Distribution":
        """This distribution, shifted so that the draws' mean after the total is the prediction.

        A part at a bound can be adjusted to one side only, which would otherwise bias it.
        """
        if all(self.outcomes[part].is_plain for part in self._coupled):
            return self
        aimed, levels = self, self.errors.even_levels(_DRAWS_UNDER_TOTAL // 2)[None]
        for _ in range(_CENTRING_STEPS):
            before = aimed._draws_before_total(levels)
            bias = (self._with_total(before) - before).mean(axis=1)
            aim = (self.scale.prediction - bias).clip(*self._bounds)
            aim = np.where(bias == 0, self.scale.prediction, aim)
            aimed = replace(self, scale=self.scale._replace(prediction=aim))
        return aimed
