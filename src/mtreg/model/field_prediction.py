"""The predictive distribution of a field. Its draws are whole fields."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from mtreg.base.params import draw_seed
from mtreg.features.encoding import EncodedRows
from mtreg.model.prediction import Prediction, PredictiveModel
from mtreg.model.row_errors import ModelWithErrors, RowErrors
from mtreg.model.spec import Quantity, read_spec
from mtreg.numerics.arrays import Bools, Floats, Ints, row_blocks
from mtreg.uncertainty.conditioning import known_patterns
from mtreg.uncertainty.field_errors import FieldErrors
from mtreg.uncertainty.quantiles import TooFewRows

N_DRAWS = 2048
_BLOCK_CELLS = 2**22
# The held-out errors describe rows whose spread is up to this quantile of the held-out rows'
# spreads.
_USUAL_QUANTILE = 0.9
_REACH = 5  # standard deviations, beyond which a target cannot become the peak
_FAR = 10  # a known value is far at this many standard deviations


class PredictiveField(PredictiveModel, Protocol):
    """The parts of a fitted field that its prediction reads."""

    @property
    def spreads(self) -> Floats: ...
    @property
    def leading(self) -> ModelWithErrors: ...
    @property
    def leading_basis(self) -> Floats: ...
    def places(self, leading_scores: Floats) -> Floats: ...
    def require_field_errors(self) -> FieldErrors: ...


class _Pattern(NamedTuple):
    """Some rows that have the same targets known, and the errors that remain in them."""

    rows: Ints
    is_known: Bools
    errors: FieldErrors


class FieldPrediction(Prediction):
    """A `Prediction` whose errors are those of similar held-out runs.

    A row that is less certain than those runs, because it lies outside them or lacks an input,
    also gets normal errors in the leading components, as large as their own error model says.
    """

    def __init__(
        self, model: PredictiveField, rows: EncodedRows, known: Floats | None, **options: Any
    ) -> None:
        self._field, self._conditioned = model, list[_Pattern]()
        super().__init__(model, rows, known, **options)

    @property
    def noise_std(self) -> Floats:
        return self._std * np.sqrt(self.noise_share)[:, None]

    @property
    def model_std(self) -> Floats:
        return self._std * np.sqrt(1 - self.noise_share)[:, None]

    @cached_property
    def noise_share(self) -> Floats:
        """For each row, the share of the variance that more training rows would not remove."""
        sizes = np.sum(self._field.leading_basis**2, axis=1)
        variances = self._leading.spread**2 * sizes
        noise, total = (self._leading.noise_share * variances).sum(axis=1), variances.sum(axis=1)
        return np.divide(noise, total, out=np.ones(len(total)), where=total > 0).clip(0, 1)

    def interval(self, coverage: float = 0.9, *, joint: bool = True) -> tuple[Floats, Floats]:
        radii = [pattern.errors.radius(coverage, joint=joint) for pattern in self._patterns]
        band = self._band(radii)
        calibration = self._model.calibration
        if calibration is not None:
            interval = np.array(
                calibration.interval(self._rows, self._point, coverage, joint=joint)
            )
            # Widen the calibrated interval for rows that are less certain than any calibration row.
            more = max(radii) * self._field.spreads * np.sqrt(self._excess_variance)
            reach = np.hypot(interval - self._point, more)
            is_open = ~self._is_known.any(axis=1)
            band[:, is_open] = (self._mean + np.array([-reach[0], reach[1]]))[:, is_open]
        return self._settled(band[0]), self._settled(band[1])

    def limits(self, coverage: float) -> tuple[Floats, Floats]:
        try:
            return self.interval(coverage)
        except TooFewRows:
            lower, upper = self._band([pattern.errors.largest_radius for pattern in self._patterns])
            return self._settled(lower), self._settled(upper)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        self._check_sample_size(n_samples)
        rng = np.random.default_rng(draw_seed(random_state))
        draws = np.empty((n_samples, *self._mean.shape))
        for rows, _, errors in self._patterns:
            for row in rows:
                loadings = self._draw_loadings(row, errors, n_samples, rng)
                draws[:, row] = self._values(row, errors, loadings, slice(None), rng)
        return draws

    def probability(self, spec: Mapping[Any, Any]) -> Floats:
        wanted = read_spec(spec, self._targets.names)
        return share_within(self.draw_quantities(wanted.quantities), wanted.limits)

    def summarise(
        self,
        quantities: Sequence[Quantity],
        coverage: float,
        n_draws: int = N_DRAWS,
        most_peaks: int | None = None,
    ) -> Floats:
        """Return the predictions of some quantities, and the ends of their central intervals.

        The result is (3, rows, quantities). The last two arguments are those of `draw_quantities`.
        """
        mean = np.column_stack([quantity.of(self._mean) for quantity in quantities])
        shares = (1 - coverage) / 2, (1 + coverage) / 2
        draws = self.draw_quantities(quantities, n_draws, most_peaks)
        return np.array([mean, *np.quantile(draws, shares, axis=0)])

    def draw_quantities(
        self, quantities: Sequence[Quantity], n_draws: int = N_DRAWS, most_peaks: int | None = None
    ) -> Floats:
        """Return draws of some targets or summaries, as (draws, rows, quantities).

        Every row takes the same random numbers, so that rows compare fairly. With `most_peaks`, a
        peak is looked for among that many targets only, which is quicker and a little too low.
        """
        draws = np.empty((n_draws, len(self._mean), len(quantities)))
        for rows, is_known, errors in self._patterns:
            sums = [self._as_linear(quantity, errors, is_known) for quantity in quantities]
            for row in rows:
                rng = np.random.default_rng(0)
                loadings = self._draw_loadings(row, errors, n_draws, rng)
                for place, (quantity, linear) in enumerate(zip(quantities, sums, strict=True)):
                    if linear is None:
                        targets = self._deciding_targets(row, quantity, most_peaks)
                        figures = self._figures(row, errors, loadings, quantity, targets)
                    else:
                        error = loadings @ linear[0] + linear[1] * rng.standard_normal(n_draws)
                        figures = quantity.of(self._mean[row]) + error
                    draws[:, row, place] = figures
        return draws

    def _condition_on(self, known: Floats) -> None:
        errors, spreads = self._field.require_field_errors(), self._field.spreads
        misses = (known - self._point) / np.where(spreads > 0, spreads, np.inf)
        usual = np.sqrt(errors.variance(self._weights) + self._excess_variance)
        self.is_far_known = np.abs(misses) > _FAR * usual
        self._known, mean = known, self._point.copy()
        for rows, is_known in known_patterns(~np.isnan(known)):
            remaining, slopes = errors.given(is_known)
            mean[rows] += misses[np.ix_(rows, is_known)] @ slopes @ errors.basis * spreads
            self._conditioned.append(_Pattern(rows, is_known, remaining))
        self._mean = self._settled(mean)

    @cached_property
    def _is_known(self) -> Bools:
        if self._known is None:
            return np.broadcast_to(False, self._mean.shape)
        return ~np.isnan(self._known)

    @cached_property
    def _patterns(self) -> list[_Pattern]:
        errors, n_targets = self._field.require_field_errors(), self._mean.shape[1]
        with_none = np.flatnonzero(~self._is_known.any(axis=1))
        with_all = np.flatnonzero(self._is_known.all(axis=1))
        return [
            _Pattern(with_none, np.zeros(n_targets, dtype=bool), errors),
            _Pattern(with_all, np.ones(n_targets, dtype=bool), errors),
            *self._conditioned,
        ]

    @cached_property
    def _leading(self) -> RowErrors:
        return RowErrors.of(self._field.leading, self._rows)

    @cached_property
    def _weights(self) -> Floats:
        return self._field.require_field_errors().weights(self._field.places(self._leading.centre))

    @cached_property
    def _excess(self) -> Floats:
        """The variance of each leading component beyond that in the held-out runs."""
        usual = np.quantile(self._field.leading.require_errors().spreads, _USUAL_QUANTILE, axis=0)
        return np.maximum(self._leading.spread**2 - usual**2, 0)

    @property
    def _excess_variance(self) -> Floats:
        return self._excess @ self._field.leading_basis**2

    @cached_property
    def _std(self) -> Floats:
        variance = self._excess_variance
        for rows, is_known, errors in self._patterns:
            variance[rows] = (variance[rows] + errors.variance(self._weights[rows])) * ~is_known
        return np.sqrt(variance) * self._field.spreads

    def _band(self, radii: list[float]) -> Floats:
        """Return the ends of the intervals, given a radius for each pattern of known targets."""
        reach = self._std.copy()
        for pattern, radius in zip(self._patterns, radii, strict=True):
            reach[pattern.rows] *= radius
        return np.array([self._mean - reach, self._mean + reach])

    def _settled(self, values: Floats) -> Floats:
        """Clip (rows, targets) to the bounds, and restore the known values as they were given."""
        clipped = self._targets.clip(values)
        return clipped if self._known is None else np.where(self._is_known, self._known, clipped)

    def _draw_loadings(
        self, row: int, errors: FieldErrors, n_draws: int, rng: np.random.Generator
    ) -> Floats:
        """Draw a row's errors along the error basis and then the leading basis."""
        usual = errors.draw_loadings(self._weights[row], n_draws, rng)
        excess = np.sqrt(self._excess[row]) * rng.standard_normal((n_draws, self._excess.shape[1]))
        return np.hstack([usual, excess])

    def _values(
        self, row: int, errors: FieldErrors, loadings: Floats, targets: Any, rng: Any
    ) -> Floats:
        """Return the values that some targets take under a row's drawn loadings."""
        usual, excess = np.split(loadings, [len(errors.basis)], axis=1)
        values = usual @ errors.basis[:, targets] + excess @ self._field.leading_basis[:, targets]
        values += errors.remainder[targets] * rng.standard_normal(values.shape, dtype=np.float32)
        values *= self._field.spreads[targets]
        values += self._mean[row, targets]
        if self._targets.bounds is not None:
            values = values.clip(*self._targets.bounds[:, targets])
        is_known = self._is_known[row, targets]
        values[:, is_known] = self._mean[row, targets][is_known]
        return values

    def _figures(
        self, row: int, errors: FieldErrors, loadings: Floats, quantity: Quantity, targets: Ints
    ) -> Floats:
        """Return a quantity for each draw of the loadings, computed from the given targets."""
        rng = np.random.default_rng(targets[0])  # other targets get other noise
        on_these = Quantity(quantity.name, np.arange(len(targets)), quantity.statistic)
        blocks = row_blocks(len(loadings), max(_BLOCK_CELLS // len(targets), 1))
        values = (self._values(row, errors, loadings[block], targets, rng) for block in blocks)
        return np.concatenate([on_these.of(block) for block in values])

    def _deciding_targets(self, row: int, quantity: Quantity, most_peaks: int | None) -> Ints:
        """Return a quantity's targets, less those too far from its maximum or minimum to set it."""
        if quantity.statistic not in ("max", "min"):
            return quantity.targets
        sign = 1 if quantity.statistic == "max" else -1
        heights = sign * self._mean[row, quantity.targets]
        reach = _REACH * self._std[row, quantity.targets]
        contenders = np.flatnonzero(heights + reach >= np.max(heights - reach))
        if most_peaks is not None and len(contenders) > most_peaks:
            step = (len(contenders) + most_peaks - 1) // most_peaks
            contenders = np.append(heights.argmax(), contenders[::step])
        return quantity.targets[contenders]

    def _as_linear(
        self, quantity: Quantity, errors: FieldErrors, is_known: Bools
    ) -> tuple[Floats, float] | None:
        """Return the slopes of a mean or sum in the loadings, and the rest's standard deviation.

        Return None for a quantity that is not linear in the loadings.
        """
        is_bounded = np.isfinite(self._targets.limits[:, quantity.targets]).any()
        if quantity.statistic not in ("mean", "sum") or is_bounded:
            return None
        targets = quantity.targets[~is_known[quantity.targets]]
        factors = self._field.spreads[targets]
        if quantity.statistic == "mean":
            factors = factors / len(quantity.targets)
        bases = (errors.basis, self._field.leading_basis)
        slopes = np.concatenate([basis[:, targets] @ factors for basis in bases])
        return slopes, float(np.linalg.norm(errors.remainder[targets] * factors))


def share_within(draws: Floats, limits: Floats) -> Floats:
    """Return each row's share of the draws in which every quantity is within its limits.

    `draws` is (draws, rows, quantities), and `limits` is (2, quantities).
    """
    return ((draws >= limits[0]) & (draws <= limits[1])).all(axis=2).mean(axis=0)
