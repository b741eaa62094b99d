"""The errors to expect in some rows.

On the error scale, a new measurement is `location + spread · draw`.
"""

from collections.abc import Iterator
from functools import cached_property, reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mtreg.features.encoding import EncodedRows
from mtreg.model.empty_cells import are_foreseen, gap_variance
from mtreg.numerics.arrays import Floats, Ints
from mtreg.uncertainty.conditioning import known_patterns
from mtreg.uncertainty.error_model import Variances
from mtreg.uncertainty.scaled_errors import ScaledErrors

if TYPE_CHECKING:
    from mtreg.model.fitted import FittedModel

_NODES = 64  # of a target's draws, for its moments after a transform
_FAR = 1.5  # times the limit of an ordinary row


class AlikeRows(NamedTuple):
    """Rows that have the same targets still open, and the errors on those."""

    rows: Ints
    targets: Ints
    errors: ScaledErrors


class RowErrors:
    def __init__(
        self,
        model: "FittedModel",
        rows: EncodedRows,
        point: Floats,
        mean: Floats,
        known: Floats | None,
    ) -> None:
        self._model, self._rows, self._point, self._mean = model, rows, point, mean
        self._errors, self._targets = model.require_errors(), model.targets
        self._is_known = np.zeros(mean.shape, dtype=bool) if known is None else ~np.isnan(known)
        # A known value may lie where the error scale does not reach.
        self.centre = self._targets.to_error_scale(np.where(self._is_known, point, mean))

        rest = np.flatnonzero(~self._is_known.any(axis=1))
        self.parts = (
            [AlikeRows(rest, np.arange(mean.shape[1]), self._errors.scaled)] if len(rest) else []
        )
        self._narrowing = 1.0 - self._is_known
        for alike, is_known in known_patterns(self._is_known):
            errors, ratios = self._errors.given(is_known)
            self.parts.append(AlikeRows(alike, np.flatnonzero(~is_known), errors))
            self._narrowing[np.ix_(alike, ~is_known)] = ratios

    @classmethod
    def of(cls, model: "FittedModel", rows: EncodedRows) -> "RowErrors":
        point = model.predict_rows(rows)
        return cls(model, rows, point, point, None)

    @cached_property
    def spread(self) -> Floats:
        """Known targets tell of the usual errors, but not of those far out or from empty cells."""
        noise, unlearned, beyond = self._variances
        variance = self._narrowing**2 * (noise + unlearned) + beyond + self.gaps
        return np.where(self._is_known, 0.0, np.sqrt(variance))

    @cached_property
    def noise_share(self) -> Floats:
        noise, variance = self._narrowing**2 * self._variances.noise, self.spread**2
        return np.divide(noise, variance, out=np.ones(noise.shape), where=variance > 0).clip(0, 1)

    @cached_property
    def gaps(self) -> Floats:
        """The variance that unknown input cells add."""
        training, cells = self._model.require_training("a distribution"), self._rows.cells
        variance = gap_variance(self._model, training, cells)
        if variance.any():
            variance[are_foreseen(self._model.encoding, training, cells)] *= self._errors.gap_shares
        return variance

    @cached_property
    def location(self) -> Floats:
        """Such that the draws, with their transform undone, have the prediction as their mean."""
        location = self.centre
        for _ in range(3 if self._targets.is_transformed else 0):
            mean = reduce(np.add, self._at_nodes(location)) / _NODES
            with np.errstate(invalid="ignore"):  # a total can press a logarithm's target to 0
                excess = self._targets.to_error_scale(mean) - self.centre
            location = location - np.where(np.isfinite(excess), excess, 0)
        return location

    @cached_property
    def std(self) -> Floats:
        if not self._targets.is_transformed:
            return self.spread
        middle = self._targets.from_error_scale(self.centre)
        squares = sum((values - middle) ** 2 for values in self._at_nodes(self.location))
        return np.where(self.spread > 0, np.sqrt(squares / _NODES), 0.0)

    def measured(self, draws: Floats) -> Floats:
        """Standardised draws (draws, rows, targets) in the targets' own units."""
        values = self._targets.from_error_scale(self.location + self.spread * draws)
        return self._errors.counts.rounded(values) if self._errors.counts else values

    def standardised(self, limits: Floats) -> Floats:
        """Limits (2, targets) as the draws that reach them in each row: (2, rows, targets)."""
        counts = self._errors.counts
        ends = self._targets.to_error_scale(counts.before_rounding(limits) if counts else limits)
        if (bounds := self._targets.bounds) is not None:  # a draw beyond a bound counts as on it
            is_below = [limits[0] <= bounds[0], limits[1] < bounds[0]]
            is_above = [limits[0] > bounds[1], limits[1] >= bounds[1]]
            ends = np.select([np.array(is_below), np.array(is_above)], [-np.inf, np.inf], ends)
        is_open = self.spread > 0
        draws = (ends[:, None] - self.location) / np.where(is_open, self.spread, 1)
        draws = np.where(is_open, draws, np.reshape([-np.inf, np.inf], (2, 1, 1)))
        return draws.clip(-1e30, 1e30).astype(np.float32)

    @cached_property
    def excess(self) -> Floats:
        """The variance beyond an ordinary row's, from empty cells and from lying far out."""
        farness = (self._model.require_domain().distance(self._rows.inputs) - _FAR).clip(0, 1)[
            :, None
        ]
        if not farness.any():
            return self.gaps
        return self.gaps + farness * (sum(self._variances) - self._errors.typical_variance).clip(0)

    @cached_property
    def _variances(self) -> Variances:
        return self._errors.variances(self._rows.inputs, self._point)

    def _at_nodes(self, location: Floats) -> Iterator[Floats]:
        nodes = np.sort(self._errors.scaled.draws, axis=0).reshape(_NODES, -1, location.shape[1])
        for node in nodes.mean(axis=1):
            yield self._targets.from_error_scale(location + self.spread * node)
