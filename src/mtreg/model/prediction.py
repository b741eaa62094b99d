"""The predictive distribution of some rows, with its mean, spread, intervals and draws."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.params import check_int, draw_seed
from mtreg.features.encoding import EncodedRows
from mtreg.io.names import distinct_names
from mtreg.model.calibration import Calibration
from mtreg.model.row_errors import ModelWithErrors, RowErrors
from mtreg.model.spec import read_spec
from mtreg.numerics.arrays import Bools, Floats, Ints, row_blocks
from mtreg.targets.discrete import Discrete
from mtreg.targets.outcome import Outcome
from mtreg.uncertainty.conditioning import ErrorCorrelation
from mtreg.uncertainty.distribution import Distribution
from mtreg.uncertainty.quantiles import TooFewRows, check_coverage
from mtreg.uncertainty.scaled_errors import N_DRAWS, ScaledErrors
from mtreg.uncertainty.shape import RowScale

MOST_SAMPLED_VALUES = 250_000_000
_BLOCK_ROWS = 512
_BLOCK_CELLS = 2**22


class PredictiveModel(ModelWithErrors, Protocol):
    """The parts of a fitted model that a prediction reads."""

    @property
    def calibration(self) -> Calibration | None: ...
    @property
    def has_errors(self) -> bool: ...
    def error_correlation(self) -> ErrorCorrelation: ...


class Prediction:
    """The distribution of new measurements of some rows, as `predict_distribution` returns it.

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
        self,
        model: PredictiveModel,
        rows: EncodedRows,
        known: Floats | None,
        *,
        like_y: bool = False,
        copy: bool = True,
    ) -> None:
        """Predict the rows. By default they are copied, because other results read them later."""
        self._model, self._targets = model, model.targets
        self._shaped = model.targets.shaped if like_y else np.asarray
        self._point = model.predict_rows(rows)
        self._rows = deepcopy(rows, {id(rows.encoding): rows.encoding}) if copy else rows
        self._mean = self._point
        self._known: Floats | None = None
        self.is_far_known: Bools = np.zeros(self._point.shape, dtype=bool)
        if known is not None:
            self._condition_on(known)

    @property
    def mean(self) -> Floats:
        """The mean of a new measurement, which is what `predict` gives."""
        return self._shaped(self._mean.copy())

    @property
    def std(self) -> Floats:
        """The standard deviation of a new measurement, from noise and from model uncertainty."""
        return self._shaped(self._std.copy())

    @property
    def noise_std(self) -> Floats:
        """The part of `std` that more training rows would not remove."""
        return self._shaped(self._std * np.sqrt(self._errors.noise_share))

    @property
    def model_std(self) -> Floats:
        """The part of `std` that is not noise, so that std² = noise_std² + model_std²."""
        return self._shaped(self._std * np.sqrt(1 - self._errors.noise_share))

    @property
    def unusual(self) -> Bools:
        """A mask of the rows that are unlike the training rows, judged on all columns together."""
        return self._model.require_domain().distance(self._rows.inputs) > 1

    def interval(self, coverage: float = 0.9, *, joint: bool = True) -> tuple[Floats, Floats]:
        """Return the lower and upper ends of the rows' prediction intervals.

        They cover all of a row's targets at once, or with `joint=False` each target on its own.
        """
        check_coverage(coverage)

        def radii(errors: ScaledErrors) -> Floats:
            return errors.radii(coverage, joint=joint)

        calibration = self._model.calibration
        if calibration is None:
            return self._as_interval(self._limits(radii, coverage, joint))
        limits = np.array(calibration.interval(self._rows, self._point, coverage, joint=joint))
        reach = limits - self._point
        if self._model.has_errors and self._errors.excess.any():
            # Widen the calibrated interval for rows that are less certain than any calibration row.
            usual_radii = radii(self._model.require_errors().scaled)
            more = self._reach(usual_radii * self._errors.excess**0.5)
            reach = np.array([-1, 1])[:, None, None] * np.hypot(reach, more)
        limits = self._point + reach
        if self._known is not None:
            is_sharpened = ~np.isnan(self._known).all(axis=1, keepdims=True)
            limits = np.where(is_sharpened, self._limits(radii, coverage, joint), limits)
        return self._as_interval(limits)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draw new measurements, as (draws, rows, targets). Rows are drawn independently."""
        self._check_sample_size(n_samples)
        rng = np.random.default_rng(draw_seed(random_state))
        draws = np.repeat(self._mean[None], n_samples, axis=0)
        for rows, distribution in self._distributions(n_samples):
            draws[:, rows] = distribution.sample(n_samples, rng).swapaxes(0, 1)
        return self._shaped(draws)

    def probability(self, spec: Mapping[Any, Any]) -> Floats:
        """Return each row's chance of meeting a specification, given as {target: (low, high)}.

        A key may also summarise several targets, as "max(p_*)" does.
        """
        limits = read_spec(spec, self._targets.names, self._targets.levels)
        chance = limits.passes(self._mean).astype(float)  # final where every target is known
        for rows, distribution in self._distributions(N_DRAWS if limits.has_summaries else 1):
            if limits.has_summaries:
                draws = distribution.draws(distribution.errors.levels[None])
                chance[rows] = limits.passes(draws).mean(axis=1)
            else:
                chance[rows] = distribution.chance_within(limits.target_limits(self._mean.shape[1]))
        return chance

    def limits(self, coverage: float) -> tuple[Floats, Floats]:
        """Return the joint interval, from the draws if the held-out rows are too few to rank."""
        try:
            return self.interval(coverage)
        except TooFewRows:
            limits = self._limits(lambda errors: errors.radii_of_draws(coverage), coverage, True)
            return self._as_interval(limits)

    def columns(
        self, coverage: float | None = None, std: bool = False, spec: Any = None, flag: bool = False
    ) -> dict[str, np.ndarray]:
        """Return the columns that `mtreg predict` writes, by name."""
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

    def _check_sample_size(self, n_samples: int) -> None:
        check_int("n_samples", n_samples, low=1)
        if n_samples * self._mean.size > MOST_SAMPLED_VALUES:
            raise InputError(
                f"{n_samples:,} draws of {len(self._mean):,} rows are over {MOST_SAMPLED_VALUES:,} "
                "values. Ask for fewer draws, or for fewer rows at a time."
            )

    def _condition_on(self, known: Floats) -> None:
        """Shift the predictions of the unknown targets by the errors on the known ones."""
        targets, correlation = self._targets, self._model.error_correlation()
        centre = targets.to_error_scale(self._point)
        with np.errstate(invalid="ignore"):
            residuals = targets.to_error_scale(known) - centre
        self.is_far_known = correlation.are_far(residuals)
        shifts = correlation.shifts(np.where(np.isinf(residuals), np.nan, residuals))
        shifted = np.where(shifts == 0, self._point, targets.from_error_scale(centre + shifts))

        if targets.total is not None:
            known = targets.total.with_last_part(known, targets.limits)
        is_known = ~np.isnan(known)
        constrained = targets.constrain(np.where(is_known, known, shifted), is_known)
        self._mean, self._known = np.where(is_known, known, constrained), known

    @cached_property
    def _errors(self) -> RowErrors:
        return RowErrors(self._model, self._rows, self._point, self._mean, self._known)

    @cached_property
    def _greatest(self) -> Floats:
        Y = self._model.require_training("a distribution").Y
        return np.fmax.reduce(Y, axis=0, initial=0)

    @cached_property
    def _outcomes(self) -> list[Outcome]:
        places = range(self._mean.shape[1])
        if not self._model.has_errors:  # an old model file, which has only a calibration
            return [self._targets.outcome(target, np.inf) for target in places]
        errors = self._model.require_errors()
        return [errors.outcome(self._targets, at, self._greatest[at]) for at in places]

    def _distributions(self, n_draws: int = 1) -> Iterator[tuple[Ints, Distribution]]:
        """Yield the rows in blocks that fit in memory with this many draws of each."""
        errors, error_model = self._errors, self._model.require_errors()
        scale = RowScale(
            self._mean, errors.centre, errors.spread, errors.extrapolation_share, errors.doubt_share
        )
        if self._targets.total is not None:
            n_draws = max(n_draws, N_DRAWS)
        size = int(np.clip(_BLOCK_CELLS // (n_draws * self._mean.shape[1]), 1, _BLOCK_ROWS))
        for alike, open_targets, scaled in errors.patterns:
            for block in row_blocks(len(alike), size):
                rows = alike[block]
                yield (
                    rows,
                    Distribution(
                        error_model=error_model,
                        outcomes=self._outcomes,
                        total=self._targets.total,
                        scale=RowScale(*(part[rows] for part in scale)),
                        open=open_targets,
                        errors=scaled,
                        inputs=self._rows.inputs[rows],
                        narrowing=errors.narrowing[rows],
                    ),
                )

    @cached_property
    def _std(self) -> Floats:
        std = np.zeros(self._mean.shape)
        for rows, distribution in self._distributions():
            std[rows] = distribution.std()
        return std

    def _limits(
        self, radii_of: Callable[[ScaledErrors], Floats], coverage: float, joint: bool
    ) -> Floats:
        """Return the lower and upper ends of the intervals, as (2, rows, targets)."""
        shaped, radii = list(self._model.require_errors().shapes), {}
        for _, open_targets, scaled in self._errors.patterns:
            is_shaped = np.isin(open_targets, shaped)
            radii[id(scaled)] = scaled.holding_draws(radii_of(scaled), is_shaped, coverage, joint)
        limits = np.array([self._mean] * 2)
        for rows, distribution in self._distributions():
            limits[:, rows] = distribution.interval(radii[id(distribution.errors)])
        return limits

    def _reach(self, distances: Floats) -> Floats:
        """Convert distances on the error scale to distances down and up in the targets' units."""
        ends = self._errors.centre + np.array([-distances, distances])
        for target, outcome in enumerate(self._outcomes):
            ends[..., target] = outcome.restore(ends[..., target], self._mean[:, target])
        return np.where(distances > 0, np.abs(ends - self._mean), 0)

    def _as_interval(self, limits: Floats) -> tuple[Floats, Floats]:
        """Round an interval's ends inward to observable values, but never past the prediction."""
        lower, upper = limits
        for target, outcome in enumerate(self._outcomes):
            mean = below = above = self._mean[:, target]
            # Rounded outward, the ends around a chance of 0.99 would be 0 and 1, which says
            # nothing.
            if not isinstance(outcome.support, Discrete):
                below, above = outcome.floor(mean), outcome.ceil(mean)
            lower[:, target] = np.minimum(outcome.ceil(lower[:, target]), np.minimum(below, mean))
            upper[:, target] = np.maximum(outcome.floor(upper[:, target]), np.maximum(above, mean))
        if self._known is not None:
            lower, upper = np.where(np.isnan(self._known), limits, self._known)
        return self._shaped(lower), self._shaped(upper)
