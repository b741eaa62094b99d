"""One prediction of some rows. Every answer about them is a view of it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.params import check_int, draw_seed
from mtreg.features.encoding import EncodedRows
from mtreg.io.names import distinct_names
from mtreg.model.row_errors import RowErrors
from mtreg.model.spec import Spec, read_spec
from mtreg.numerics.arrays import Bools, Floats, row_blocks
from mtreg.uncertainty.quantiles import TooFewRows, check_coverage
from mtreg.uncertainty.scaled_errors import N_DRAWS, ScaledErrors

if TYPE_CHECKING:
    from mtreg.model.fitted import FittedModel

MOST_SAMPLED_VALUES = 250_000_000
_BLOCK_CELLS = 2**20


class Prediction:
    """What new measurements of some rows would be: the result of `predict_distribution`.

    Arrays are (rows, targets), or (rows,) if y was one-dimensional. Each is worked out when it is
    first asked for.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> p = mtreg.make_model("br").fit(X, Y).predict_distribution(X[:4])
    >>> p.mean.shape == p.std.shape == (4, Y.width)
    True
    >>> p.probability({"proline": (700, None)}).shape
    (4,)
    """

    def __init__(
        self, model: "FittedModel", rows: EncodedRows, known: Floats | None, *, like_y: bool = False
    ) -> None:
        self._model, self._rows, self._targets = model, rows, model.targets
        self._shaped = model.targets.shaped if like_y else np.asarray
        self._known = known
        self._mean = self._point = model.predict_rows(rows)
        self.is_far_known: Bools = np.zeros(self._point.shape, dtype=bool)
        if known is not None:
            centre = self._targets.to_error_scale(self._point)
            with np.errstate(invalid="ignore"):
                residuals = self._targets.to_error_scale(known) - centre
            correlation = model.error_correlation()
            shifts = correlation.shifts(np.where(np.isinf(residuals), np.nan, residuals))
            self.is_far_known = correlation.are_far(residuals)
            shifted = np.where(
                shifts == 0, self._point, self._targets.from_error_scale(centre + shifts)
            )
            self._mean = self._settled(shifted)

    @property
    def mean(self) -> Floats:
        """What `predict` gives."""
        return self._shaped(self._mean)

    @property
    def std(self) -> Floats:
        """Of a new measurement: its noise, and what the model has not learned."""
        return self._shaped(self._errors.std)

    @property
    def noise_std(self) -> Floats:
        """The part of `std` that more training rows would not remove."""
        return self._shaped(self._errors.std * np.sqrt(self._errors.noise_share))

    @property
    def model_std(self) -> Floats:
        """The rest of `std`, in quadrature: what the model has not learned or was not told."""
        return self._shaped(self._errors.std * np.sqrt(1 - self._errors.noise_share))

    @property
    def unusual(self) -> Bools:
        """Which rows are unlike the training rows, judged on all their columns together."""
        return self._model.require_domain().distance(self._rows.inputs) > 1

    def interval(self, coverage: float = 0.9, *, joint: bool = True) -> tuple[Floats, Floats]:
        """Lower and upper limits that hold all of a row's targets at once, or each on its own."""
        check_coverage(coverage)
        calibration = self._model.calibration

        def radii(errors: ScaledErrors) -> Floats:
            return errors.radii(coverage, joint=joint)

        if calibration is None:
            return self._as_interval(*self._box(radii, self._errors.spread))
        box = np.array(calibration.box(self._rows, self._point, coverage, joint=joint))
        if self._model.has_errors and self._errors.excess.any():
            # Wider than the guarantee needs, where its rows had nothing like these to show.
            more = self._box(radii, np.sqrt(self._errors.excess)) - self._mean
            wider = self._point + np.sign(more) * np.hypot(box - self._point, more)
            box = np.where(more != 0, wider, box)
        if self._known is not None:
            is_sharpened = ~np.isnan(self._known).all(axis=1, keepdims=True)
            box = np.where(is_sharpened, self._box(radii, self._errors.spread), box)
        return self._as_interval(*box)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draws of new measurements, as (draws, rows, targets). Rows are drawn independently."""
        check_int("n_samples", n_samples, low=1)
        if n_samples * self._mean.size > MOST_SAMPLED_VALUES:
            raise InputError(
                f"{n_samples:,} draws of {len(self._mean):,} rows are over {MOST_SAMPLED_VALUES:,} "
                "values. Ask for fewer draws, or for fewer rows at a time."
            )
        rng, errors = np.random.default_rng(draw_seed(random_state)), self._errors
        draws: Floats = np.zeros((n_samples, *self._mean.shape))
        for rows, targets, scaled in errors.parts:
            drawn = scaled.draws[rng.integers(N_DRAWS, size=(n_samples, len(rows)))]
            draws[:, rows[:, None], targets] = drawn
        return self._shaped(self._settled(errors.measured(draws)))

    def probability(self, spec: Mapping[Any, tuple[float | None, float | None]]) -> Floats:
        """For each row, the chance that every target in {target: (low, high)} is within limits.

        A key may also summarise several targets, as "max(p_*)" does.
        """
        wanted = read_spec(spec, self._targets.names, self._targets.levels)
        if wanted.has_summaries:
            return self._share_of_draws(wanted)
        limits, errors = wanted.target_limits(len(self._targets.names)), self._errors
        low, high = errors.standardised(limits)
        is_limited = np.isfinite(limits[0]) | np.isfinite(limits[1])
        chance = np.ones(len(low))
        for rows, targets, scaled in errors.parts:
            draws = scaled.draws.T.astype(np.float32, order="C")
            for block in row_blocks(len(rows), _BLOCK_CELLS // N_DRAWS):
                passes = np.ones((len(rows[block]), N_DRAWS), dtype=bool)
                for values, target in zip(draws, targets, strict=True):
                    if is_limited[target]:
                        passes &= values >= low[rows[block], target, None]
                        passes &= values <= high[rows[block], target, None]
                chance[rows[block]] = np.count_nonzero(passes, axis=1) / N_DRAWS
        is_certain_miss = (errors.spread == 0) & (
            (self._mean < limits[0]) | (self._mean > limits[1])
        )
        return np.where(is_certain_miss.any(axis=1), 0.0, chance)

    def limits(self, coverage: float) -> tuple[Floats, Floats]:
        """As `interval`. Where the held-out rows are too few for that, from the draws instead."""
        try:
            return self.interval(coverage)
        except TooFewRows:
            box = self._box(lambda errors: errors.radii_of_draws(coverage), self._errors.spread)
            return self._as_interval(*box)

    def columns(
        self, coverage: float | None = None, std: bool = False, spec: Any = None, flag: bool = False
    ) -> dict[str, np.ndarray]:
        """The columns that `mtreg predict` writes, by name."""
        by_suffix = {"": self.mean}
        if coverage is not None:
            by_suffix["_lower"], by_suffix["_upper"] = self.interval(coverage)
        if std:
            by_suffix["_std"] = self.std
        columns: list[tuple[str, np.ndarray]] = [
            (name + suffix, values.reshape(self._mean.shape)[:, place])
            for place, name in enumerate(self._targets.names)
            for suffix, values in by_suffix.items()
        ]
        if spec:
            columns.append(("p_pass", self.probability(spec)))
        if flag:
            columns.append(("unusual", self.unusual))
        names = distinct_names([name for name, _ in columns])
        return dict(zip(names, (values for _, values in columns), strict=True))

    def __repr__(self) -> str:
        return f"<Prediction of {len(self._mean):,} rows × {self._mean.shape[1]:,} targets>"

    @cached_property
    def _errors(self) -> RowErrors:
        return RowErrors(self._model, self._rows, self._point, self._mean, self._known)

    def _share_of_draws(self, spec: Spec) -> Floats:
        """Return, for each row, the share of its draws that meet the specification."""
        errors, n_passed = self._errors, np.zeros(len(self._mean))
        for block in row_blocks(N_DRAWS, max(_BLOCK_CELLS // max(self._mean.size, 1), 1)):
            draws = np.zeros((len(range(N_DRAWS)[block]), *self._mean.shape))
            for rows, targets, scaled in errors.parts:
                draws[:, rows[:, None], targets] = scaled.draws[block, None]
            n_passed += spec.passes(self._settled(errors.measured(draws))).sum(axis=0)
        return n_passed / N_DRAWS

    def _box(self, radii_of: Callable[[ScaledErrors], Floats], spread: Floats) -> Floats:
        """The lower and the upper limits, as (2, rows, targets)."""
        reach = spread.copy()
        for rows, targets, scaled in self._errors.parts:
            reach[rows[:, None], targets] *= radii_of(scaled)
        centre, restore = self._errors.centre, self._targets.from_error_scale
        lower, upper = restore(centre - reach), restore(centre + reach)
        box = np.array([np.minimum(lower, self._mean), np.maximum(upper, self._mean)])
        return np.where(reach > 0, box, self._mean)

    def _as_interval(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        lower, upper = (self._with_known(self._targets.clip(end)) for end in (lower, upper))
        return self._shaped(lower), self._shaped(upper)

    def _settled(self, values: Floats) -> Floats:
        """Values as rows that could be measured, with the known ones as they were given."""
        is_known = None if self._known is None else ~np.isnan(self._known)
        return self._with_known(self._targets.constrain(self._with_known(values), is_known))

    def _with_known(self, values: Floats) -> Floats:
        return (
            values if self._known is None else np.where(np.isnan(self._known), values, self._known)
        )
