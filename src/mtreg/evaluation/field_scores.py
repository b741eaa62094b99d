"""The errors of a field as one thing: the norm of a row's error, and the worst places."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mtreg.base.storable import storable
from mtreg.base.text import number
from mtreg.numerics.arrays import Floats, Ints, measured_mean

_NEIGHBOURHOOD = 0.02  # the share of the targets skipped on either side of a listed place


@storable("field-scores")
@dataclass(frozen=True)
class FieldScores:
    """Relative L2 errors: the norm of a row's error over the norm of its measured values."""

    relative_l2: float  # the mean over the rows
    largest: float
    baseline: float  # the mean if every row is guessed to be the mean field

    @classmethod
    def of(cls, truth: Floats, predictions: Floats, guess: Floats, weights: Floats) -> Self:
        errors = np.column_stack([relative_l2(truth, predictions), relative_l2(truth, guess)])
        own, baseline = measured_mean(errors, weights)
        largest = np.fmax.reduce(errors[weights > 0, 0], initial=np.nan)
        return cls(float(own), float(largest), float(baseline))

    def __str__(self) -> str:
        return (
            f"Relative L2 error: {percent(self.relative_l2)} on average, and "
            f"{percent(self.largest)} in the worst row. The mean field is off by "
            f"{percent(self.baseline)}."
        )


def relative_l2(truth: Floats, predictions: Floats) -> Floats:
    """Return each row's relative L2 error on its measured cells. It is NaN for a row of zeros."""
    errors, sizes = np.nansum((truth - predictions) ** 2, axis=1), np.nansum(truth**2, axis=1)
    return np.sqrt(errors / np.where(sizes > 0, sizes, np.nan))


def worst_places(rmse: Floats, count: int = 5) -> Ints:
    """Return the targets with the largest errors, passing over the neighbours of each."""
    remaining, reach = np.nan_to_num(rmse), int(_NEIGHBOURHOOD * len(rmse))
    places: list[int] = []
    while len(places) < count and remaining.any():
        places.append(int(remaining.argmax()))
        remaining[max(places[-1] - reach, 0) : places[-1] + reach + 1] = 0
    return np.array(places, dtype=np.intp)


def percent(share: float) -> str:
    return "n/a" if np.isnan(share) else f"{number(100 * share, 3)}%"
