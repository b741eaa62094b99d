"""How large the errors are expected to be in some rows, and what they are due to."""

from functools import cached_property
from typing import Protocol, Self

import numpy as np

from mtreg.features.encoding import EncodedRows, Encoding
from mtreg.model.empty_cells import are_foreseen, imputation_variance
from mtreg.model.point_model import PointModel
from mtreg.model.training_rows import TrainingRows
from mtreg.numerics.arrays import Floats, Ints
from mtreg.targets.targets import Targets
from mtreg.uncertainty.conditioning import known_patterns
from mtreg.uncertainty.dependence import Dependence
from mtreg.uncertainty.domain import Domain, SpectrumDomain
from mtreg.uncertainty.doubts import Doubts
from mtreg.uncertainty.error_model import ErrorModel, Variances
from mtreg.uncertainty.extent import Extent
from mtreg.uncertainty.scaled_errors import ScaledErrors

_FAR = 1.5  # times the domain distance at which a row becomes unusual
# Extrapolation variance decides a row's spread once it is this many times all other variance.
_DOMINANT = 3


class ModelWithErrors(Protocol):
    """The parts of a fitted model that its errors are worked out from."""

    @property
    def dependence(self) -> Dependence | None: ...

    @property
    def encoding(self) -> Encoding: ...
    @property
    def targets(self) -> Targets: ...
    @property
    def doubts(self) -> Doubts | None: ...
    def require_domain(self) -> Domain | SpectrumDomain | Extent: ...
    def point_model(self) -> PointModel: ...
    def predict_rows(self, rows: EncodedRows) -> Floats: ...
    def widening(self, rows: EncodedRows) -> Floats | float: ...
    def require_training(self, purpose: str) -> TrainingRows: ...
    def require_errors(self) -> ErrorModel: ...


class RowErrors:
    """The centre and spread of new measurements on the error scale, as (rows, targets).

    `point` is the model's prediction, and `mean` is that prediction given the `known` targets.
    """

    def __init__(
        self,
        model: ModelWithErrors,
        rows: EncodedRows,
        point: Floats,
        mean: Floats,
        known: Floats | None = None,
    ) -> None:
        self._model, self._rows, self._point = model, rows, point
        self._errors = model.require_errors()
        self._is_known = np.zeros(mean.shape, dtype=bool) if known is None else ~np.isnan(known)
        # A known value may be out of the range of its transform, so the prediction stands in.
        self.centre = model.targets.to_error_scale(np.where(self._is_known, point, mean))

        # Each entry has some rows, the targets that are not known in them, and those targets'
        # errors.
        self.patterns: list[tuple[Ints, Ints, ScaledErrors]] = []
        if len(rest := np.flatnonzero(~self._is_known.any(axis=1))):
            self.patterns.append((rest, np.arange(mean.shape[1]), self._errors.scaled))
        self.narrowing = 1.0 - self._is_known  # the share of the usual spread that remains
        for alike, is_known in known_patterns(self._is_known):
            errors, ratios = self._errors.given(is_known)
            self.patterns.append((alike, np.flatnonzero(~is_known), errors))
            self.narrowing[np.ix_(alike, ~is_known)] = ratios

    @classmethod
    def of(cls, model: ModelWithErrors, rows: EncodedRows) -> Self:
        """Return the errors of rows in which no target is known."""
        point = model.predict_rows(rows)
        return cls(model, rows, point, point)

    @cached_property
    def spread(self) -> Floats:
        """The standard deviation of a new measurement."""
        return np.where(
            self._is_known, 0.0, self._model.widening(self._rows) * np.sqrt(self._variance)
        )

    @property
    def own_spread(self) -> Floats:
        """The spread in the targets' own units, to first order."""
        targets = self._model.targets
        if not targets.is_transformed:
            return self.spread
        low, high = (targets.from_error_scale(self.centre + side * self.spread) for side in (-1, 1))
        return (high - low) / 2

    @cached_property
    def noise_share(self) -> Floats:
        """The share of the variance that more training rows would not remove."""
        noise = self.narrowing**2 * self._variances.noise
        variance = np.where(self._is_known, 0.0, self._variance)
        return np.divide(noise, variance, out=np.ones(noise.shape), where=variance > 0).clip(0, 1)

    @cached_property
    def extrapolation_share(self) -> Floats:
        """A share that is 0 near the training rows, and nears 1 where extrapolation dominates."""
        far = self._variances.extrapolation
        surplus = np.maximum(far - _DOMINANT * (self._variance - far), 0)
        return surplus / np.where(surplus > 0, self._variance, 1)

    @cached_property
    def doubt_share(self) -> Floats:
        """The share of the variance whose shape the held-out errors do not show.

        It comes from a far value nearby that is still in doubt, or from a new lot or period.
        """
        return (self._doubt + self._unrelated) / np.where(self._variance > 0, self._variance, 1)

    @cached_property
    def imputation(self) -> Floats:
        """The variance that missing inputs add."""
        training, cells = self._model.require_training("a distribution"), self._rows.cells
        variance = imputation_variance(self._model.point_model(), training, cells)
        if variance.any():
            variance[are_foreseen(self._model.encoding, training, cells)] *= self._errors.gap_shares
        return variance

    @cached_property
    def excess(self) -> Floats:
        """The variance beyond an ordinary row's, from missing inputs and from lying far out."""
        distances = self._model.require_domain().distance(self._rows.inputs)
        farness = (distances - _FAR).clip(0, 1)[:, None]
        added = self.imputation + self._unrelated + self._doubt
        if not farness.any():
            return added
        far_out = farness * (sum(self._variances) - self._errors.typical_variance).clip(0)
        return added + far_out

    @cached_property
    def _unrelated(self) -> Floats:
        """The variance that a row adds by coming from a new lot or a later period."""
        if self._model.dependence is None:
            return np.zeros(self._point.shape)
        usual = self._variances.noise + self._variances.epistemic
        return self._model.dependence.added_variance(self._rows.inputs, usual)

    @cached_property
    def _variance(self) -> Floats:
        # Known targets reduce the usual variance, but not that of extrapolation or imputation.
        noise, epistemic, extrapolation = self._variances
        usual = self.narrowing**2 * (noise + epistemic)
        return usual + extrapolation + self.imputation + self._unrelated

    @cached_property
    def _variances(self) -> Variances:
        variances = self._errors.variances(self._rows.inputs, self._point)
        # Near an outlier in doubt, as outside the data, the usual errors are no guide.
        extrapolation = self._damped(variances.extrapolation) + self._doubt
        epistemic = variances.epistemic + self._model.targets.luck_variance(self._point)
        return Variances(variances.noise, epistemic, extrapolation)

    def _damped(self, variance: Floats) -> Floats:
        """Return the variance, damped for log targets, whose draws will be exponentiated.

        For such a target, a spread above 1 grows only as its logarithm.
        """
        is_log = [transform.name == "log" for transform in self._model.targets.transforms]
        if not any(is_log):
            return variance
        damped = (1 + np.log(np.maximum(variance, 1)) / 2) ** 2
        return np.where(is_log, np.minimum(variance, damped), variance)

    @cached_property
    def _doubt(self) -> Floats | float:
        doubts = self._model.doubts
        return 0.0 if doubts is None else doubts.variance(self._rows.inputs)
