"""The out-of-core rows of a large table: the cells that its sample lacks, and passes over them."""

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
    """What one part adds to the sample, as plain numbers."""

    X: Floats
    Y: Floats  # NaN where a value is missing, or is in the sample
    weights: Floats  # on the scale where the sample's have mean 1
    is_held_out: Bools


@dataclass(frozen=True)
class _HoldOut:
    """The rows to hold out with those of the sample: the rows of their groups, or just as late."""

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
    """A filter for the cells of a part that the sample lacks, small enough to send to workers."""

    seed: int
    # For each target, the key below which cells are in the sample; exactly 1 if all are.
    limits: Floats
    encode: Callable[[Any], Any] = _finite_numbers
    transform: Callable[[Floats], Floats] = np.asarray  # applied to the targets
    # The size of the sample and the cells let through, as a multiple of the sample's.
    growth: float = np.inf
    barred: _HoldOut = _HoldOut()  # the rows that the whole fit must not see
    held_out: _HoldOut = _HoldOut()  # the rows that are held out while the fit tunes itself
    mean_weight: float = 1.0

    def apply(self, function: Callable[[Batch], _Result], number: int, rows: Rows) -> _Result:
        keys = row_keys(self.seed, number, rows)[:, None]
        Y = self.transform(rows.Y)
        # A value that is outside the domain of its transform has become infinite.
        is_left = counted_cells(rows) & np.isfinite(Y)
        is_left &= (keys >= self.limits) & (keys < self.growth * self.limits)
        kept = np.flatnonzero(is_left.any(axis=1) & ~self.barred.covers(rows))
        rows = rows._replace(Y=np.where(is_left, Y, np.nan)).take(kept)
        X = self.encode(rows.X) if len(kept) else np.empty((0, 0))
        weights = np.ones(len(kept)) if rows.weights is None else rows.weights / self.mean_weight
        return function(Batch(X, rows.Y, weights, self.held_out.covers(rows)))


@dataclass(frozen=True)
class OutOfCoreRows:
    """The rows of a table beyond its sample. A fit uses them with `sample`, in its order."""

    parts: Parts
    sample: Rows
    sieve: _Sieve

    def for_rows(self, training: Ints) -> Self:
        """Prepare a fit on these rows of the sample, barring rows that would leak the others."""
        sieve = self.sieve
        if len(training) < len(self.sample.Y):
            sieve = replace(sieve, barred=_HoldOut.beside(self.sample, training))
        return replace(self, sieve=sieve).beside(training)

    def beside(self, rows: Ints) -> Self:
        """Return the same out-of-core rows, for a fit that has only these rows of the sample."""
        is_whole = np.array_equal(rows, np.arange(len(self.sample.Y)))
        return self if is_whole else replace(self, sample=self.sample.take(rows))

    def up_to(self, growth: float) -> Self:
        """Keep only a uniform draw of the rows, which makes the sample this many times as large."""
        return replace(self, sieve=replace(self.sieve, growth=growth))

    def encoded_by(
        self, encode: Callable[[Any], Any], transform: Callable[[Floats], Floats]
    ) -> Self:
        """Let `encode` turn each part's X into finite numbers, and `transform` rescale its Y."""
        return replace(self, sieve=replace(self.sieve, encode=encode, transform=transform))

    def map_reduce(
        self,
        function: Callable[[Batch], _Result],
        combine: Callable[[_Result, _Result], _Result],
        training: Ints,
    ) -> _Result:
        """Make one pass, for a fit that tunes itself on the sample's rows other than `training`."""
        weights = self.sample.weights
        sieve = replace(
            self.sieve,
            held_out=_HoldOut.beside(self.sample, training),
            mean_weight=1.0 if weights is None else float(weights.mean()),
        )
        return self.parts.map_reduce(partial(sieve.apply, function), combine, "Reading parts")


class SampledTable(NamedTuple):
    sample: Rows
    other_rows: OutOfCoreRows | None  # None if the sample is the whole table
    n_rows: int
    pass_fail: tuple[str, ...] = ()  # the targets whose 0 and 1 stand for fail and pass


def split(parts: Parts, random_state: Any) -> SampledTable:
    """Draw the sample, in one pass."""
    seed = draw_seed(random_state)
    drawn = parts.map_reduce(partial(draw, seed), merge, "Sampling parts")
    # Blank the cells that are in the sample only because their row has a rarer target.
    is_sampled = drawn.keys[:, None] < drawn.limits
    sample = drawn.rows._replace(Y=np.where(is_sampled, drawn.rows.Y, np.nan))
    if not len(sample.Y):
        raise InputError("No row has a measured target and a weight above 0. Check those columns.")
    other_rows = OutOfCoreRows(parts, sample, _Sieve(seed, drawn.limits))
    return SampledTable(sample, other_rows if (drawn.limits < 1).any() else None, drawn.n_rows_seen)
