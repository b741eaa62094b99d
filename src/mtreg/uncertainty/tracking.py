"""Tracking a model's errors as measurements come in, with a bank of Kalman filters.

Each filter takes a target's error to be a linear function of some features, whose coefficients
drift as a random walk. The first feature is 1 and the second is the target's own prediction. The
filters differ in which coefficients drift and how fast, and one of them never moves. They are
averaged by their recent predictive errors, so there is nothing to tune.

A filter that is best for the next result may be poor for one that is many results away. So every
score is kept at several *horizons*, from coefficients that were set aside that many results ago.

All errors here are in units of the target's held-out RMSE at fitting.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Bools, Floats, Ints

HORIZONS = np.array([1, 2, 4, 8, 16, 32, 64, 128])  # counted in results
COVERAGE = 0.9  # the coverage of the joint intervals whose misses steer the width
GATE = 5.0  # an error beyond this many running RMSEs needs a second one to be believed

_RATES = (0, 1e-3, 1e-2, 0.1, 1, 10)  # the variance of a step of the walk, over that of the noise
_SHAPES = ((1, 0, 0), (1, 1, 0), (1, 0.3, 1))  # the steps of the bias, the slope and the others
_FIRST_VARIANCE = 1.0  # the prior variance of the coefficients that a filter may move
_ODDS_OF_NO_DRIFT = 1.0  # against all the other filters together, before any result
_DEGREES = 4  # the degrees of freedom of the Student's t that scores the filters
_TEMPERING = 0.5  # autocorrelated errors are less evidence than their number says
_MEMORY = 30  # in results, at the shortest horizon
_PRIOR_RESULTS = 4  # the errors at fitting count as this many results
_MOST_COUNTED = 4.0  # errors are capped at this many running RMSEs, so one bad result does little
_MOST_STEPS = 20  # the walk takes at most this many steps between two results
_CONFORMAL_STEP = 0.1
_MOST_STRETCH = np.log(3)


@storable("lab-result")
@dataclass(frozen=True)
class Result:
    """One row's measurements, with what the uncorrected model said of that row."""

    time: float | None
    key: int  # a digest of the row's inputs
    values: Floats  # as measured, NaN for a target that was not
    errors: Floats
    spreads: Floats  # the model's standard deviation
    features: Floats  # (targets, features)

    def __post_init__(self) -> None:
        shapes = {part.shape for part in (self.values, self.errors, self.spreads)}
        require(shapes == {self.features.shape[:1]}, "a lab result")


@storable("error-tracker")
@dataclass(frozen=True)
class Tracker:
    """The state of the bank of filters. Its size does not depend on the number of results."""

    correlation: Floats  # of the targets' errors at fitting
    radii: Floats  # of the uncorrected joint interval, in standard deviations
    # The coefficients, as (horizons, filters, targets, features). The first horizon has the present
    # ones.
    coefs: Floats
    covariances: Floats  # (filters, targets, features, features)
    losses: Floats  # (horizons, filters, targets)
    counts: Ints  # each target's results since the start, or since a batch that showed a jump
    ages: Ints  # (horizons, targets): the results since those coefficients were set aside
    variances: Floats  # of each target's corrected error
    sides: Floats  # the sign of each target's last error, if that was beyond the gate; else 0
    # The first axis of the next two is the horizon that weights the filters, and the second is the
    # horizon of the prediction.
    ratios: Floats  # (horizons, horizons, targets): squared errors over the model's variances
    stretches: Floats  # (horizons, horizons): the logarithm of the adaptive conformal factor
    # The coefficient changes taken from other targets since each target's own last result, as
    # (targets, features).
    borrowed: Floats
    trust: Floats  # (2, targets): the sums of a regression of the errors on what was borrowed
    time: float | None = None  # of the latest result
    interval: float = 0.0  # the usual time between two results; 0 while that is not known

    def __post_init__(self) -> None:
        n_horizons, n_filters, n_targets, n_features = self.coefs.shape
        require((n_horizons, n_filters) == (len(HORIZONS), len(_bank(2)[0])), "the filters")
        require(self.covariances.shape == (*self.coefs.shape[1:], n_features), "the filters")
        require(self.losses.shape == self.coefs.shape[:3], "the filters")
        require(self.ratios.shape == (n_horizons, n_horizons, n_targets), "the filters")

    @classmethod
    def start(cls, correlation: Floats, trust: Floats, radii: Floats, n_features: int) -> Self:
        """Return the state before any result. `trust` is as in `ErrorCorrelation`."""
        shapes = _bank(n_features)[0]
        n_horizons, n_filters, n_targets = len(HORIZONS), len(shapes), len(radii)
        covariances = _FIRST_VARIANCE * shapes[:, None, :, None] * np.eye(n_features)
        return cls(
            correlation,
            radii,
            coefs=np.zeros((n_horizons, n_filters, n_targets, n_features)),
            covariances=np.repeat(covariances, n_targets, axis=1),
            losses=np.zeros((n_horizons, n_filters, n_targets)),
            counts=np.zeros(n_targets, dtype=np.intp),
            ages=np.zeros((n_horizons, n_targets), dtype=np.intp),
            variances=np.ones(n_targets),
            sides=np.zeros(n_targets),
            ratios=np.ones((n_horizons, n_horizons, n_targets)),
            stretches=np.zeros((n_horizons, n_horizons)),
            borrowed=np.zeros((n_targets, n_features)),
            trust=np.array([trust, np.ones(n_targets)]),
        )

    def correction(self, horizon: int) -> tuple[Floats, Floats]:
        """Return the coefficients that suit one of the horizons, and the factors of the spread.

        The coefficients are (targets, features). The factors are (horizons, targets), for
        predictions at each horizon.
        """
        trust = (self.trust[0] / self.trust[1]).clip(0, 1)
        coefs = self._blend(_weights(self.losses)[horizon]) + trust[:, None] * self.borrowed
        factors = np.sqrt(self.ratios[horizon]) * np.exp(self.stretches[horizon])[:, None]
        return coefs, factors

    def after(self, result: Result) -> Self:
        """Return the state after a result.

        An error far beyond the recent ones is passed over. If the next is as far on the same side,
        the process has jumped, and the bias is learned anew.
        """
        weights = _weights(self.losses)
        errors = result.errors - (self._blend(weights[0]) * result.features).sum(axis=1)
        sides = np.sign(errors) * (errors**2 > GATE**2 * self.variances)
        is_measured, is_far = ~np.isnan(errors), np.abs(sides) > 0
        has_jumped = is_far & (sides == self.sides)
        state = self._after_jump(errors, has_jumped) if has_jumped.any() else self
        is_believed = is_measured & (has_jumped | ~is_far)
        sides = np.where(is_measured, sides * ~has_jumped, self.sides)
        return state._step(result, weights, is_believed, is_measured & ~has_jumped, sides, 1)

    def after_batch(self, results: list[Result]) -> Self:
        """Return the state after simultaneous results, whose outliers are found by comparison."""
        if len(results) < 3:
            state = self
            for result in results:
                state = state.after(result)
            return state
        coefs = self._blend(_weights(self.losses)[0])
        errors = np.array([each.errors - (coefs * each.features).sum(axis=1) for each in results])
        counts = (~np.isnan(errors)).sum(axis=0)
        known = np.where(counts > 0, errors, 0.0)
        centres = np.nanmedian(known, axis=0)
        scatter = (1.48 * np.nanmedian(np.abs(known - centres), axis=0)) ** 2
        variances = np.maximum(self.variances, scatter)
        are_believed = (errors - centres) ** 2 <= GATE**2 * variances
        has_jumped = (counts > 1) & (centres**2 * counts > GATE**2 * self.variances)
        state = self._after_jump(centres, has_jumped)
        state = replace(state, variances=variances, counts=self.counts * ~has_jumped)
        for place, (result, is_believed) in enumerate(zip(results, are_believed, strict=True)):
            # The first error after a jump is the jump itself.
            is_scored = is_believed & ~has_jumped
            has_jumped = has_jumped & ~is_believed
            weights, steps = _weights(state.losses), int(place == 0)
            state = state._step(result, weights, is_believed, is_scored, self.sides, steps)
        return state

    def _blend(self, weights: Floats) -> Floats:
        return np.einsum("ft,ftd->td", weights, self.coefs[0])

    def _after_jump(self, sizes: Floats, has_jumped: Bools) -> Self:
        covariances = self.covariances.copy()
        covariances[1:, has_jumped, 0, 0] += 100 * sizes[has_jumped] ** 2
        return replace(self, covariances=covariances)

    def _step(
        self,
        result: Result,
        weights: Floats,
        is_believed: Bools,
        is_scored: Bools,
        sides: Floats,
        steps: float,
    ) -> Self:
        """Let the filters learn from the believed targets, and the widths from the scored ones.

        The walk takes the given `steps` before the result, unless the times say otherwise.
        """
        steps, time, interval = self._clock(result.time, steps)
        errors = np.where(is_believed | is_scored, result.errors, 0.0)
        misses = errors - np.einsum("hftd,td->hft", self.coefs, result.features)
        blended = np.einsum("gft,hft->ght", weights, misses)
        present, covariances = self._filtered(result.features, misses[0], is_believed, steps)

        counts = self.counts + is_believed
        memory = np.minimum(_MEMORY * HORIZONS[:, None], self.counts + _PRIOR_RESULTS)
        squares = np.minimum(blended[0, 0] ** 2, _MOST_COUNTED**2 * self.variances)
        variances = self.variances + is_scored * (squares - self.variances) / memory[0]
        scale = np.maximum(variances, (misses**2).min(axis=1, keepdims=True) / _MOST_COUNTED)
        new_losses = (_DEGREES + 1) / 2 * np.log1p(misses**2 / (_DEGREES * scale + 1e-12))
        forgotten = self.losses / (_MEMORY * HORIZONS[:, None, None])
        losses = self.losses + is_believed * (new_losses - forgotten)

        # Coefficients that are kept for 2h − 1 results are h results old on average. While the
        # filters are young, what they said long ago tells little of what they say now.
        ages = self.ages + is_believed
        is_due = ages >= np.minimum(2 * HORIZONS[:, None] - 1, counts // 3)
        ratios, stretches = self._widths(blended / result.spreads, is_scored, memory)
        state = type(self)(
            self.correlation,
            self.radii,
            coefs=np.where(is_due[:, None, :, None], present, self.coefs),
            covariances=covariances,
            losses=losses,
            counts=counts,
            ages=ages * ~is_due,
            variances=variances,
            sides=sides,
            ratios=ratios,
            stretches=stretches,
            borrowed=self.borrowed,
            trust=self.trust,
            time=time,
            interval=interval,
        )
        if is_believed.all() and not self.borrowed.any():
            return state
        change = state._blend(_weights(losses)[0]) - self._blend(weights[0])
        return state._shared(change, blended[0, 0], result.features, is_believed)

    def _clock(self, time: float | None, steps: float) -> tuple[float, float | None, float]:
        """Return the steps of the walk until a result, and the new `time` and `interval`."""
        if time is None or self.time is None:
            return steps, self.time if time is None else time, self.interval
        if time <= self.time:
            return 0.0, self.time, self.interval
        usual = self.interval or time - self.time
        steps = min((time - self.time) / usual, _MOST_STEPS)
        return steps, time, usual + usual * (steps - 1) / min(_MEMORY, int(self.counts.max()) + 1)

    def _filtered(
        self, features: Floats, misses: Floats, is_used: Bools, steps: float
    ) -> tuple[Floats, Floats]:
        """Return the coefficients and covariances after one Kalman step, with noise variance 1."""
        covariances = self.covariances + steps * _bank(self.coefs.shape[3])[1]
        leverage = np.einsum("ftde,te->ftd", covariances, features)
        shares = is_used / (1 + np.einsum("ftd,td->ft", leverage, features))
        covariances -= shares[..., None, None] * (leverage[..., None] * leverage[:, :, None])
        return self.coefs[0] + (shares * misses)[..., None] * leverage, covariances

    def _widths(self, errors: Floats, is_scored: Bools, memory: Ints) -> tuple[Floats, Floats]:
        """Return the new `ratios`, and the `stretches` after an adaptive conformal step."""
        squares = errors**2
        reach = self.radii**2 * self.ratios * np.exp(2 * self.stretches)[:, :, None]
        is_miss = ((squares > reach) & is_scored).any(axis=2)
        # An interval is missed less often on a part of the targets than on all of them.
        expected = 1 - COVERAGE ** (np.count_nonzero(is_scored) / len(is_scored))
        stretches = self.stretches + _CONFORMAL_STEP * (is_miss - expected) / np.sqrt(HORIZONS)
        squares = np.minimum(squares, _MOST_COUNTED**2 * self.ratios)
        ratios = self.ratios + is_scored * (squares - self.ratios) / memory
        return np.maximum(ratios, 1e-12), stretches.clip(-_MOST_STRETCH, _MOST_STRETCH)

    def _shared(self, change: Floats, errors: Floats, features: Floats, is_known: Bools) -> Self:
        """Pass the change of the measured targets' coefficients on to those that lack a result.

        A target's own next result clears what it has borrowed, and shows how far that could be
        trusted.
        """
        lent = (self.borrowed * features).sum(axis=1) * is_known
        trust = self.trust + np.array([lent * errors, lent**2])
        known = np.linalg.solve(self.correlation[np.ix_(is_known, is_known)], change[is_known])
        borrowed = self.borrowed + self.correlation[:, is_known] @ known
        borrowed[is_known] = 0
        borrowed[:, 1] = 0  # the slope on one target's prediction says nothing of another's
        return replace(self, borrowed=borrowed, trust=trust)


@cache
def _bank(n_features: int) -> tuple[Floats, Floats]:
    """Return which coefficients each filter moves, (filters, features), and its step covariance."""
    rates, shapes = zip((0, (0, 0, 0)), *product(_RATES, _SHAPES), strict=True)
    by_feature = np.array(shapes)[:, np.minimum(np.arange(n_features), 2)]
    variances = np.array(rates)[:, None] * by_feature
    return by_feature, variances[:, None, :, None] * np.eye(n_features)


def _weights(losses: Floats) -> Floats:
    """Return the filters' shares of the average, as (horizons, filters, targets)."""
    excess = losses - losses.min(axis=1, keepdims=True)
    odds = np.exp(-_TEMPERING / HORIZONS[:, None, None] * excess)
    odds[:, 0] *= _ODDS_OF_NO_DRIFT * (losses.shape[1] - 1)
    return odds / odds.sum(axis=1, keepdims=True)
