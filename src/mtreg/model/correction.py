"""The correction that `update` has learned, as plain data.

The filters take results in the order of their times, whatever the order in which they arrive. So
the latest results are kept, and one that comes late is put in its place among them. The older ones
live on only in the state of the filters.
"""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.numerics.arrays import Floats, Ints
from mtreg.predictors.primitives import Composition, Extend, Linear, Predictor
from mtreg.uncertainty.tracking import HORIZONS, Result, Tracker

# So many recent results are kept open, to place a late or repeated one among them.
OPEN_RESULTS = 50
_MOST_DIGESTS = 1000


@storable("correction")
@dataclass(frozen=True)
class Correction:
    """A linear function of a row's inputs and predictions, and the results that it rests on."""

    predictor: Predictor  # the model's predictor before any correction
    dynamic: Predictor | None  # the model's uncorrected predictor with lags, if it has history
    components: Linear  # from the inputs to the features that all targets share
    centres: Floats  # `centres` and `scales` standardise the predictions
    scales: Floats
    units: Floats  # the unit of each target's errors, which is its held-out RMSE
    settled: Tracker  # the filters after all results before the open ones
    settled_times: Floats  # the time of each target's last settled result
    settled_values: Floats
    results: list[Result]  # the open results, in time order
    digests: Ints  # hashes of the latest results that came without a time
    coverage: float | None  # the level that was asked for at fitting, whose guarantee has lapsed
    horizon: int = 0  # the position in `HORIZONS` of the delay with which results arrive
    n_results: int = 0  # the number of measured values that have been taken in

    def __post_init__(self) -> None:
        n_targets, n_features = self.settled.borrowed.shape
        parts = (self.centres, self.scales, self.units, self.settled_times, self.settled_values)
        require({part.shape for part in parts} == {(n_targets,)}, "the correction")
        require(len(self.components.intercept) + 2 == n_features, "the correction")
        require(0 <= self.horizon < len(HORIZONS), "the correction")

    @property
    def tracker(self) -> Tracker:
        """The filters after all results."""
        return self._states[-1]

    def features(self, inputs: Floats, predictions: Floats) -> Floats:
        """Return the features that the filters take for some rows, as (rows, targets, features)."""
        features = np.ones((*predictions.shape, self.settled.borrowed.shape[1]))
        features[:, :, 1] = (predictions - self.centres) / self.scales
        features[:, :, 2:] = self.components.predict(inputs)[:, None]
        return features

    def corrected(self, n_lags: int) -> tuple[Predictor, Predictor | None]:
        """Return `predictor` and `dynamic`, each followed by the correction."""
        coefs = self.units[:, None] * self._present[0]
        slopes, shared = coefs[:, 1] / self.scales, coefs[:, 2:].T
        of_inputs, of_predictions = self.components.coef @ shared, np.diag(1 + slopes)
        intercept = coefs[:, 0] - slopes * self.centres + self.components.intercept @ shared

        def followed(predictor: Predictor, n_lags: int) -> Predictor:
            matrix = np.concatenate([of_inputs, np.zeros((n_lags, len(slopes))), of_predictions])
            return Composition([Extend(predictor), Linear(matrix, intercept)])

        dynamic = None if self.dynamic is None else followed(self.dynamic, n_lags)
        return followed(self.predictor, 0), dynamic

    def widening(self, times: Floats | None) -> Floats:
        """Return the factors that multiply the uncorrected spread of rows at these times.

        They depend on the time that has passed since the latest result.
        """
        tracker, factors = self.tracker, self._present[1]
        if times is None or tracker.time is None or not tracker.interval:
            return factors[self.horizon]
        horizons = np.nan_to_num(
            (times - tracker.time) / tracker.interval, nan=HORIZONS[self.horizon]
        )
        return np.column_stack([np.interp(horizons, HORIZONS, each) for each in factors.T])

    def value_before(self, time: float, target: int) -> float:
        """Return a target's latest result before a time."""
        earlier = (each.values[target] for each in reversed(self.results) if _time(each) < time)
        return next(
            (value for value in earlier if not np.isnan(value)), self.settled_values[target]
        )

    def with_timed(self, new: Iterable[Result], now: float) -> Self:
        """Return the correction after some results that are later than `settled_times`.

        `now` is the latest time that has been seen.
        """
        results, n_results = list(self.results), self.n_results
        first_changed = len(results)
        for result in new:
            place = bisect_left(results, _rank(result), key=_rank)
            is_known = place < len(results) and _rank(results[place]) == _rank(result)
            known = results[place] if is_known else None
            merged = result if known is None else _merged(known, result)
            if merged is not known:
                if is_known:
                    results[place] = merged
                else:
                    results.insert(place, merged)
                n_results += _count(merged) - (0 if known is None else _count(known))
                first_changed = min(first_changed, place)
        if first_changed == len(results):
            return self

        states = self._states[: first_changed + 1]
        for result in results[first_changed:]:
            states = [*states[-OPEN_RESULTS:], states[-1].after(result)]
        horizon, latest = self.horizon, states[-1]
        if latest.interval and latest.time != self.tracker.time:
            # Up to two intervals count as none, so that ordinary delays all give one correction.
            delay = (now - _time(results[-1])) / latest.interval
            horizon = int(np.searchsorted(1.5 * HORIZONS[:-1], delay)) if delay > 2.5 else 0
        return self._settling(results, states, horizon=horizon, n_results=n_results)

    def with_batch(self, new: list[Result]) -> Self:
        """Return the correction after a batch of untimed results, which follows all others."""
        digests = np.array([_digests(result) for result in new])
        whole = digest(digests)
        is_new = ~np.isin(digests, self.digests) & ~np.isnan([each.values for each in new])
        if whole in self.digests or not is_new.any():
            return self
        batch = [
            replace(result, errors=np.where(is_own, result.errors, np.nan))
            for result, is_own in zip(new, is_new, strict=True)
            if is_own.any()
        ]
        return self._settling(
            self.results,
            [self.tracker.after_batch(batch)],
            digests=np.concatenate([self.digests, digests[is_new], [whole]])[-_MOST_DIGESTS:],
            n_results=self.n_results + int(is_new.sum()),
        )

    def _settling(self, results: list[Result], states: list[Tracker], **changes: object) -> Self:
        """Return the correction with all results up to the first of `states` settled."""
        n_settled = len(results) - len(states) + 1
        times, values = self.settled_times, self.settled_values
        for result in results[:n_settled]:
            is_later = ~np.isnan(result.values) & (_time(result) > times)
            times = np.where(is_later, _time(result), times)
            values = np.where(is_later, result.values, values)
        changes |= {"settled": states[0], "settled_times": times, "settled_values": values}
        correction = replace(self, results=results[n_settled:], **changes)  # type: ignore[arg-type]
        vars(correction)["_states"] = states
        return correction

    @cached_property
    def _states(self) -> list[Tracker]:
        """The filters' states before each open result and after the last one.

        A model file holds only the first state.
        """
        states = [self.settled]
        for result in self.results:
            states.append(states[-1].after(result))
        return states

    @cached_property
    def _present(self) -> tuple[Floats, Floats]:
        return self.tracker.correction(self.horizon)


def digest(values: np.ndarray) -> int:
    """Return a number that tells arrays apart, and is the same in every process."""
    if values.dtype.kind == "f":  # NaN and zero each have several bit patterns
        values = np.where(np.isnan(values), np.inf, values + 0.0)
    return int.from_bytes(blake2b(values.tobytes(), digest_size=6).digest())


def _digests(result: Result) -> list[int]:
    return [digest(np.array([result.key, *pair])) for pair in enumerate(result.values)]


def _time(result: Result) -> float:
    assert result.time is not None
    return result.time


def _rank(result: Result) -> tuple[float, int]:
    return _time(result), result.key


def _count(result: Result) -> int:
    return int(np.count_nonzero(~np.isnan(result.values)))


def _merged(known: Result, again: Result) -> Result:
    """Return a row's result with the targets that were added or corrected since."""
    is_new = ~np.isnan(again.values) & (again.values != known.values)
    if not is_new.any():
        return known
    values = np.where(is_new, again.values, known.values)
    return replace(known, values=values, errors=np.where(is_new, again.errors, known.errors))
