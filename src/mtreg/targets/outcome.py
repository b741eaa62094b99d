"""From a draw on a target's error scale to the value that would be observed."""

from dataclasses import dataclass

import numpy as np

from mtreg.numerics.arrays import Floats
from mtreg.targets.discrete import Continuous, Support
from mtreg.targets.transforms import Transform

# A logarithm or a root is undone exactly up to these multiples of the greatest training value and
# of the prediction, whichever is more.
_PAST_TRAINING, _PAST_PREDICTION = 2.0, 4.0


@dataclass(frozen=True)
class Outcome:
    """The transform, bounds and support of one target, through which all its draws pass.

    `restore` undoes the transform, and `observe` applies the bounds and the set of possible values.
    A total couples several targets, so it comes last, in `Total.impose_on_draws`.
    """

    transform: Transform
    low: float
    high: float
    support: Support
    greatest: float  # the greatest training value

    @property
    def is_plain(self) -> bool:
        """Whether every draw is observed just as it is."""
        is_open = self.low == -np.inf and self.high == np.inf
        return is_open and self.transform.name == "none" and isinstance(self.support, Continuous)

    def restore(self, draws: Floats, predictions: Floats) -> Floats:
        """Bring draws on the error scale into the target's own units.

        Far above all that was measured or is predicted, the curve goes on as a straight line.
        A wide spread on a log scale would otherwise give values like 1e25.
        """
        if not self.transform.is_convex:
            return self.transform.inverse(draws)
        bend = np.maximum(_PAST_TRAINING * self.greatest, _PAST_PREDICTION * predictions)
        start = self.transform.forward(bend)
        line = np.maximum(draws - start, 0) * self.transform.inverse_slope(start)
        return self.transform.inverse(np.minimum(draws, start)) + line

    def observe(self, values: Floats) -> Floats:
        """Return the nearest values that a measurement could give."""
        possible = self.support.nearest(values)
        return possible.clip(*self.ends)

    def floor(self, values: Floats) -> Floats:
        """Return the values rounded down to those that a measurement could give."""
        return self.support.floor(values).clip(*self.ends)

    def ceil(self, values: Floats) -> Floats:
        """Return the values rounded up to those that a measurement could give."""
        return self.support.ceil(values).clip(*self.ends)

    @property
    def ends(self) -> tuple[Floats, Floats]:
        """The least and the greatest possible value."""
        return self.support.ceil(np.array(self.low)), self.support.floor(np.array(self.high))
