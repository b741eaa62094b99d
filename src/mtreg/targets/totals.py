"""Targets that are the parts of a whole, such as the constituents of a mixture."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.base.storable import require, storable
from mtreg.data.schema import positions_of
from mtreg.numerics.arrays import Bools, Floats, Ints, measured_mean, spaced_rows

_SAMPLE_ROWS = 1000
_FEWEST_ROWS = 8
_MOST_TARGETS_SEARCHED = 100
# A sum is constant up to rounding, or exactly, if its scatter is below this share of a typical
# part's.
_ROUNDED, _EXACT = 0.05, 1e-4


@storable("total")
@dataclass(frozen=True)
class Total:
    parts: Ints  # positions among the targets
    value: float
    shares: Floats  # how much of a shortfall each part makes up, relative to the others

    def __post_init__(self) -> None:
        require(self.parts.ndim == 1 and self.parts.shape == self.shares.shape, "a total's parts")
        require(len(np.unique(self.parts)) == len(self.parts) > 1, "a total's parts")
        require(np.isfinite([self.value, *self.shares]).all() and self.shares.min() > 0, "a total")

    @classmethod
    def of(cls, parts: Ints, value: float) -> Self:
        return cls(parts, value, np.ones(len(parts)))

    def is_within(self, bounds: Floats) -> bool:
        low, high = bounds[:, self.parts].sum(axis=1)
        return bool(low <= self.value <= high)

    def shared_by(self, errors: Floats, weights: Floats) -> Self:
        """Return the total with shares in proportion to the parts' mean squared errors."""
        squares = np.nan_to_num(measured_mean(errors[:, self.parts] ** 2, weights))
        return replace(self, shares=squares / (squares.max() + 1e-300) + 1e-9)

    def impose(
        self, values: Floats, bounds: Floats | None, is_fixed: Bools | None = None
    ) -> Floats:
        """Return the nearest rows that add up within their bounds. Targets are the last axis."""
        parts = values[..., self.parts]
        low, high = (-np.inf, np.inf) if bounds is None else bounds[:, self.parts]
        shares = self.shares if is_fixed is None else self.shares * ~is_fixed[..., self.parts]
        for _ in self.parts:  # each pass meets the total, or takes a part to its bound
            shortfall = self.value - parts.sum(axis=-1, keepdims=True)
            free = shares * np.where(shortfall > 0, parts < high, parts > low)
            moved = parts + shortfall * (
                free / np.maximum(free.sum(axis=-1, keepdims=True), 1e-300)
            )
            parts = np.where(free > 0, np.clip(moved, low, high), parts)
            if np.array_equal(parts, moved):
                break
        values = values.copy()
        values[..., self.parts] = parts
        return values

    def impose_on_draws(
        self, draws: Floats, bounds: Floats, is_known: Bools, is_whole: Bools
    ) -> Floats:
        """Impose the total on draws, keeping whole parts whole. The masks cover all targets."""
        imposed = self.impose(draws, bounds, is_known)
        whole = self.parts[(is_whole & ~is_known)[self.parts]]
        if not len(whole):
            return imposed
        # Rounding the running sum moves each part by less than 1, and keeps a sum that is whole.
        running = imposed[..., whole].cumsum(axis=-1).round()
        imposed[..., whole] = np.diff(running, axis=-1, prepend=0).clip(*bounds[:, whole])
        return self.impose(imposed, bounds, is_known | is_whole)

    def with_last_part(self, known: Floats, bounds: Floats) -> Floats:
        """Return the known values, with a part filled in where it is the only one missing."""
        parts = known[:, self.parts]
        is_last = np.isnan(parts) & (np.isnan(parts).sum(axis=1, keepdims=True) == 1)
        rest = self.value - np.nansum(parts, axis=1, keepdims=True)
        known = known.copy()
        known[:, self.parts] = np.where(is_last, rest.clip(*bounds[:, self.parts]), parts)
        return known


def as_total(asked: Any, names: list[str], bounds: Floats) -> Total | None:
    """Check the user's (targets, value), and return it as a `Total`."""
    if asked is None:
        return None
    is_pair = isinstance(asked, tuple | list) and len(asked) == 2
    if not is_pair or np.ndim(asked[0]) != 1 or not isinstance(asked[1], Real):
        raise InputError(f"total must look like ({names[:3]!r}, 100), not {asked!r}.")
    parts, value = np.array(positions_of(asked[0], names, "total"), np.intp), float(asked[1])
    if not len(set(parts)) == len(parts) > 1 or not np.isfinite(value):
        raise InputError("A total is a finite number, for two or more targets, each named once.")
    total = Total.of(parts, value)
    if not total.is_within(bounds):
        low, high = bounds[:, parts].sum(axis=1)
        raise InputError(
            f"Within their bounds, {quoted(names[part] for part in parts)} add up to between "
            f"{low:g} and {high:g}, never to {value:g}. Correct the total, or the bounds."
        )
    return total


def broken_total(total: Total, Y: Floats, names: list[str]) -> list[Finding]:
    """Return a finding if the parts miss their total by more than a little noise would."""
    sums = Y[:, total.parts].sum(axis=1)
    sums = sums[~np.isnan(sums)]
    if len(sums) < 2:
        return []
    typical, spread = np.median(sums), np.nanstd(Y[:, total.parts], axis=0)
    scatter = np.median(np.abs(sums - typical)) / 0.6745
    is_off = abs(typical - total.value) > 2 * scatter + _ROUNDED * spread.max()
    if not is_off and scatter <= spread.max():
        return []
    parts = tuple(names[part] for part in total.parts)
    message = (
        f"In the training rows {quoted(parts)} add up to between {sums.min():.6g} and "
        f"{sums.max():.6g}, not to {total.value:g}."
    )
    return [Finding("broken total", message, "Check the total and its parts.", parts)]


class SeenTotal(NamedTuple):
    total: Total
    is_exact: bool  # if False, the parts add up only to within their rounding

    def finding(self, names: list[str]) -> Finding:
        """Return a finding that says which targets add up, and how to hold predictions to that."""
        parts = tuple(names[part] for part in self.total.parts)
        value = f"{self.total.value:.12g}"
        about = "" if self.is_exact else "about "
        return Finding(
            "total",
            f"Targets {quoted(parts)} add up to {about}{value} in every row.",
            f"To keep any method's predictions to that, give total=(names, {value}).",
            parts,
        )


def find_total(Y: Floats) -> SeenTotal | None:
    """Find targets that vary, yet have the same sum in every complete row."""
    sample = Y[spaced_rows(len(Y), _SAMPLE_ROWS)]
    unit = np.fmax.reduce(np.abs(sample), axis=None, initial=1e-300)  # so that no square overflows
    sample = sample / unit
    for parts in _candidates(sample):
        complete = sample[:, parts][~np.isnan(sample[:, parts]).any(axis=1)]
        if len(parts) < 2 or len(complete) < _FEWEST_ROWS:
            continue
        sums, spread = complete.sum(axis=1), np.median(complete.std(axis=0))
        if sums.std() < _ROUNDED * spread and len(np.unique(complete, axis=0)) > 2:
            sums = Y[:, parts].sum(axis=1)
            mean, scatter = float(np.nanmean(sums)), np.nanmax(sums) - np.nanmin(sums)
            spread *= unit
            if scatter < 10 * _ROUNDED * spread:
                value = _roundest(mean, scatter / 4 + 1e-12 * unit * np.abs(complete).max())
                return SeenTotal(Total.of(parts, value), bool(scatter < _EXACT * spread))
    return None


def _candidates(Y: Floats) -> Iterator[Ints]:
    """Yield sets of targets that may add up: all, then those along directions of least variance."""
    yield np.arange(Y.shape[1])
    Y = Y[~np.isnan(Y).any(axis=1)]
    if 2 < Y.shape[1] <= min(len(Y) // 2, _MOST_TARGETS_SEARCHED):
        varying = np.flatnonzero(np.ptp(Y, axis=0) > 1e-100)  # less would vanish when squared
        spreads = Y[:, varying].std(axis=0)
        standard = (Y[:, varying] - Y[:, varying].mean(axis=0)) / spreads
        for direction in np.linalg.eigh(standard.T @ standard)[1].T[:3]:
            sizes = direction / spreads
            yield varying[np.abs(sizes / sizes[np.abs(direction).argmax()] - 1) < 0.3]


def _roundest(value: float, tolerance: float) -> float:
    shorter = (float(f"{value:.{digits}g}") for digits in range(1, 17))
    return next((x for x in (0.0, *shorter) if abs(x - value) <= tolerance), value)
