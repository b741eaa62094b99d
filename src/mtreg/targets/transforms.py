"""Transforms of a target, and the way back to a mean in its own units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mtreg.base.errors import InputError, suggestion
from mtreg.base.storable import require, storable
from mtreg.data.schema import positions_of
from mtreg.numerics.arrays import Floats
from mtreg.predictors.elementwise import FUNCTIONS, Clip, Elementwise
from mtreg.predictors.primitives import Composition, Predictor, Rescale

_INVERSES = {"none": "identity", "log": "exp", "sqrt": "square", "logit": "expit"}
_LARGEST_LOGIT = 25  # much more would round to the bound itself


@storable("transform")
@dataclass(frozen=True)
class Transform:
    """A transform of a target: the named function of (y − origin) / span."""

    name: str = "none"
    origin: float = 0.0
    span: float = 1.0
    is_capped: bool = False  # a logarithm that is not trusted far beyond the training values

    def __post_init__(self) -> None:
        require(self.name in _INVERSES, "an unknown transform")
        require(np.isfinite(self.origin) and 0 < self.span < np.inf, "the range of a transform")

    @classmethod
    def fit(cls, name: str, y: Floats, bounds: Floats) -> Self:
        """Return the named transform for values in its `domain`, offset from any end they touch.

        The offset is a small value of the target itself: it has the target's units, and for counts
        it gives log(y + 1).
        """
        if name in ("none", "sqrt"):
            return cls(name)
        low, high = domain(name, bounds)
        margins = np.minimum(y - low, high - y)
        inside = margins[margins > 0]
        step = 0.0
        if (margins == 0).any():
            if len(inside):
                step = float(np.quantile(inside, 0.1, method="lower"))
            else:
                step = min(high - low, 1)
        return cls(name, low - step, 1.0 if name == "log" else high - low + 2 * step)

    def forward(self, values: Floats) -> Floats:
        """Return the transformed values, which are infinite outside the domain."""
        if self.name == "none":
            return values
        x = (values - self.origin) / self.span
        with np.errstate(divide="ignore"):
            if self.name == "logit":
                return np.log(x.clip(0, 1)) - np.log1p(-x.clip(0, 1))
            if self.name == "log":
                return np.log(np.maximum(x, 0))
        return np.where(x < 0, -np.inf, np.sqrt(np.abs(x)))

    def inverse(self, values: Floats) -> Floats:
        if self.name == "sqrt":
            values = np.maximum(values, 0)
        return self.origin + self.span * FUNCTIONS[_INVERSES[self.name]](values)

    @property
    def is_convex(self) -> bool:
        """Whether `inverse` gets ever steeper."""
        return self.name in ("log", "sqrt")

    def inverse_slope(self, values: Floats) -> Floats:
        """Return the slope of `inverse`, for a convex transform."""
        return self.span * (FUNCTIONS["exp"](values) if self.name == "log" else 2 * values)

    def label(self, target: str) -> str:
        if self.name == "none":
            return target
        shift = f" + {-self.origin:.6g}" if self.name == "log" and self.origin else ""
        return f"{self.name}({target}{shift})"

    def log_slope(self, y: Floats) -> Floats:
        """Return the log of the slope of `forward`. A root at 0 takes the next value's slope."""
        x = (y - self.origin) / self.span
        if self.name == "sqrt":
            return -np.log(2 * np.sqrt(np.maximum(x, x[x > 0].min())))
        if self.name == "logit":
            return -np.log(x * (1 - x) * self.span)
        return -np.log(x) if self.name == "log" else np.zeros(len(y))


def domain(name: str, bounds: Floats) -> tuple[float, float]:
    """Return the range of values that a transform takes: for a logit, the bounds or else 0 to 1."""
    if name == "logit":
        low, high = np.where(np.isfinite(bounds), bounds, [0, 1]).tolist()
        return low, high
    return (-np.inf, np.inf) if name == "none" else (0.0, np.inf)


def as_transforms(asked: Any, Y: Floats, names: list[str], bounds: Floats) -> dict[int, Transform]:
    """Check the user's transforms, and return them by the position of their target."""
    if not isinstance(asked, Mapping | None):
        raise InputError(f"transforms must look like {{{names[0]!r}: 'log'}}, not {asked!r}.")
    asked = asked or {}
    transforms = {}
    for target, given in zip(positions_of(asked, names, "transforms"), asked.values(), strict=True):
        name = str(given).strip().lower()
        if name not in _INVERSES:
            raise InputError(f"There is no transform {given!r}. {suggestion(name, _INVERSES)}")
        y, (low, high) = Y[:, target], domain(name, bounds[:, target])
        if len(outside := y[(y < low) | (y > high)]):
            wanted, remedy = "no value below 0", "Correct it, or leave the transform out"
            if name == "logit":
                wanted, remedy = f"values from {low:g} to {high:g}", "Give bounds that hold it"
            raise InputError(
                f"The {name} transform takes {wanted}, but target {names[target]!r} has "
                f"{outside[0]:.12g}. {remedy}."
            )
        transforms[target] = Transform.fit(name, y, bounds[:, target])
    return transforms


def forward(transforms: Sequence[Transform], values: Floats) -> Floats:
    """Apply each target's transform to values that have the targets on their last axis."""
    return _by_target(Transform.forward, transforms, values)


def inverse(transforms: Sequence[Transform], values: Floats) -> Floats:
    return _by_target(Transform.inverse, transforms, values)


def _by_target(function: Any, transforms: Sequence[Transform], values: Floats) -> Floats:
    changed = [(at, each) for at, each in enumerate(transforms) if each.name != "none"]
    values = np.array(values, dtype=np.float64) if changed else values
    for target, transform in changed:
        values[..., target] = function(transform, values[..., target])
    return values


def mean_of_inverse(
    transforms: Sequence[Transform], T: Floats, predictions: Floats, weights: Floats
) -> Predictor:
    """Return the map from predictions of the transformed targets T to means in their own units.

    The plain inverse would give a median. The errors of `predictions` tell how far off that is.
    """
    count = len(transforms)
    low, high = np.full(count, -np.inf), np.full(count, np.inf)
    zeros, slope = np.zeros(count), np.ones(count)
    factor = np.array([each.span for each in transforms])
    offset = np.array([each.origin for each in transforms])
    for target, transform in enumerate(transforms):
        rows = ~np.isnan(T[:, target] - predictions[:, target]) & (weights > 0)
        if transform.name == "none" or not rows.any():
            continue
        t, guess, shares = T[rows, target], predictions[rows, target], weights[rows]
        shares = shares / shares.sum()
        variance = shares @ (t - guess) ** 2
        if transform.name == "log":
            # Far from the data a model's error would be exponentiated too.
            reach = min(np.log(2), np.ptp(t)) if transform.is_capped else np.ptp(t)
            low[target], high[target] = t.min() - 3 * np.ptp(t), t.max() + reach
            factor[target] = _smearing(t, guess.clip(low[target], high[target]), shares)
        elif transform.name == "sqrt":
            low[target] = 0
            offset[target] = np.clip(shares @ (t**2 - np.maximum(guess, 0) ** 2), 0, variance)
        else:
            low[target], high[target] = -_LARGEST_LOGIT, _LARGEST_LOGIT
            slope[target] = 1 / np.sqrt(1 + np.pi * variance / 8)  # as a probit's mean flattens
    return Composition(
        [
            Clip(low, high),
            Rescale(zeros, slope, zeros),
            Elementwise([_INVERSES[each.name] for each in transforms]),
            Rescale(zeros, factor, offset),
        ]
    )


def _smearing(logs: Floats, predictions: Floats, shares: Floats) -> float:
    """Return Duan's smearing factor, with more weight on the greater predictions.

    The factor is the mean ratio of value to prediction. The greater predictions carry the squared
    error, and the logarithms of counts scatter less there. Weights in full proportion would leave
    the estimate to a few rows.
    """
    weights = shares * np.exp((predictions - predictions.max()) / 2)
    return float(weights @ FUNCTIONS["exp"](logs - predictions) / weights.sum())
