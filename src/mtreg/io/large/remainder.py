"""The cells of a large table that are not in its sample, and how to pass over them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.params import draw_seed
from mtreg.io.large.parts import Parts, Rows, counted_cells, draw, merge, row_keys
from mtreg.numerics.arrays import Bools, Floats, Ints

_Result = TypeVar("_Result")


def _finite_numbers(X: Any) -> Floats:
    from sklearn.utils import check_array

    return check_array(X, dtype=[np.float64, np.float32], input_name="X")


class Batch(NamedTuple):
    """What one part adds to the sample, ready to be summed."""

    X: Floats
    Y: Floats  # NaN in the gaps, and in the cells that the sample holds
    weights: Floats  # on the scale where the sample's have mean 1
    is_held_out: Bools


@dataclass(frozen=True)
class _HoldOut:
    """The rows that go with held-out rows of the sample: those of their groups, or as late."""

    groups: np.ndarray | None = None
    start: Any = None

    @classmethod
    def beside(cls, sample: Rows, training: Ints) -> Self:
        if len(training) == len(sample.Y):
            return cls()
        groups, time = sample.groups, sample.time
        return cls(
            None if groups is None else np.setdiff1d(groups, groups[training]),
            None if time is None else np.delete(time, training).min(),
        )

    def covers(self, rows: Rows) -> Bools:
        is_covered = np.zeros(len(rows.Y), dtype=bool)
        if self.groups is not None and rows.groups is not None:
            is_covered |= np.isin(rows.groups, self.groups)
        if self.start is not None:
            is_covered |= rows.time >= self.start
        return is_covered


@dataclass(frozen=True)
class _Sieve:
    """Finds the remainder in a part. It is small, to be sent to workers."""

    seed: int
    limits: Floats  # about what share of each target is in the sample; exactly 1 if all of it
    encode: Callable[[Any], Any] = _finite_numbers
    barred: _HoldOut = _HoldOut()  # from the whole fit
    held_out: _HoldOut = _HoldOut()  # from its tuning
    mean_weight: float = 1.0

    def apply(self, function: Callable[[Batch], _Result], number: int, rows: Rows) -> _Result:
        is_left = counted_cells(rows) & (row_keys(self.seed, number, rows)[:, None] >= self.limits)
        kept = np.flatnonzero(is_left.any(axis=1) & ~self.barred.covers(rows))
        rows = rows._replace(Y=np.where(is_left, rows.Y, np.nan)).take(kept)
        X = self.encode(rows.X) if len(kept) else np.empty((0, 0))
        weights = np.ones(len(kept)) if rows.weights is None else rows.weights / self.mean_weight
        return function(Batch(X, rows.Y, weights, self.held_out.covers(rows)))


@dataclass(frozen=True)
class Remainder:
    """A fit takes this beside the rows of `sample`, in their order."""

    parts: Parts
    sample: Rows
    sieve: _Sieve

    def for_rows(self, training: Ints) -> Self:
        """For a fit on these rows of the sample, without what would give the others away."""
        sieve = self.sieve
        if len(training) < len(self.sample.Y):
            sieve = replace(sieve, barred=_HoldOut.beside(self.sample, training))
        return replace(self, sample=self.sample.take(training), sieve=sieve)

    def encoded_by(self, encode: Callable[[Any], Any]) -> Self:
        """`encode` turns the X of a part into finite numbers."""
        return replace(self, sieve=replace(self.sieve, encode=encode))

    def map_reduce(
        self,
        function: Callable[[Batch], _Result],
        combine: Callable[[_Result, _Result], _Result],
        training: Ints,
    ) -> _Result:
        """One pass, for a fit that tunes itself on the sample's rows other than `training`."""
        weights = self.sample.weights
        sieve = replace(
            self.sieve,
            held_out=_HoldOut.beside(self.sample, training),
            mean_weight=1.0 if weights is None else float(weights.mean()),
        )
        return self.parts.map_reduce(partial(sieve.apply, function), combine, "Summing parts")


def sums_remainder(regressor: Any) -> bool:
    """Whether a method can learn from a table that it sees only as a sample and a `Remainder`."""
    return hasattr(regressor, "_fit_sample") and hasattr(regressor, "random_state")


class SampledTable(NamedTuple):
    sample: Rows
    remainder: Remainder | None  # None if the sample is the whole table
    n_rows: int


def split(parts: Parts, random_state: Any) -> SampledTable:
    """Draw the sample, in one pass."""
    seed = draw_seed(random_state)
    drawn = parts.map_reduce(partial(draw, seed), merge, "Sampling parts")
    # Without the cells that only came along with those of a rarer target.
    is_sampled = drawn.keys[:, None] < drawn.limits
    sample = drawn.rows._replace(Y=np.where(is_sampled, drawn.rows.Y, np.nan))
    if not len(sample.Y):
        raise InputError("No row has a measured target and a weight above 0. Check those columns.")
    remainder = Remainder(parts, sample, _Sieve(seed, drawn.limits))
    return SampledTable(sample, remainder if (drawn.limits < 1).any() else None, drawn.n_rows_seen)
