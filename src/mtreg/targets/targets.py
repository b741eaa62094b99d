"""What a model predicts: the targets' names, scales and constraints."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.data.levels import Levels
from mtreg.numerics.arrays import Bools, Floats
from mtreg.targets.discrete import Continuous, Discrete, Support, Whole
from mtreg.targets.outcome import Outcome
from mtreg.targets.totals import Total
from mtreg.targets.transforms import Transform, domain, forward, inverse


@storable("targets")
@dataclass(frozen=True)
class Targets:
    names: list[str]
    is_named: bool  # False for an array, whose names are generated
    is_vector: bool  # y was one-dimensional
    means: Floats | None = None  # over the training rows
    bounds: Floats | None = None  # (2, targets): the lows, then the highs
    transforms: list[Transform] = field(default_factory=list)  # one for each target, or none
    total: Total | None = None
    discrete: dict[int, Discrete] = field(default_factory=dict)  # by the target's position
    skill: Floats | None = None  # where it is in doubt, the chance that the model beats the mean

    def __post_init__(self) -> None:
        count = len(self.names)
        require(count == 1 if self.is_vector else count > 0, "the number of targets")
        require(self.means is None or self.means.shape == (count,), "the means of the targets")
        require(self.bounds is None or self.bounds.shape == (2, count), "the bounds")
        require(len(self.transforms) in (0, count), "the transforms")
        require(self.total is None or set(self.total.parts) <= set(range(count)), "the total")
        if (skill := self.skill) is not None:
            require(skill.shape == (count,) and ((skill > 0) & (skill <= 1)).all(), "the skill")
        require(set(self.discrete) <= set(range(count)), "the targets with few values")

    @property
    def is_transformed(self) -> bool:
        return bool(self.transforms)

    @property
    def limits(self) -> Floats:
        """The bounds, infinite where there are none."""
        everything = np.repeat([[-np.inf], [np.inf]], len(self.names), axis=1)
        return everything if self.bounds is None else self.bounds

    @property
    def fitted_names(self) -> list[str]:
        """The targets' names with their transforms, such as log(count)."""
        pairs = zip(self.names, self.transforms or [Transform()] * len(self.names), strict=True)
        return [transform.label(name) for name, transform in pairs]

    def transformed(self, by_target: Mapping[int, Transform]) -> Self:
        """Return the targets with these transforms added, and bounded to their domains."""
        targets = self
        for target, transform in by_target.items():
            if transform.name != "none":
                transforms = list(targets.transforms or [Transform()] * len(self.names))
                transforms[target] = transform
                ends = domain(transform.name, self.limits[:, target])
                targets = replace(targets.within(target, *ends), transforms=transforms)
        return targets

    @property
    def levels(self) -> dict[int, Levels]:
        """The levels of the pass/fail and graded targets, by position."""
        declared = self.discrete.items()
        return {at: Levels(each.values, each.labels) for at, each in declared if each.labels}

    def levels_of(self, targets: Iterable[int]) -> dict[int, Levels]:
        """Return the levels of some targets, by their positions among those."""
        levels = self.levels
        return {place: levels[at] for place, at in enumerate(targets) if at in levels}

    def with_discrete(self, by_target: Mapping[int, Discrete]) -> Self:
        """Declare the only values that some targets take. Their ends become the bounds."""
        targets = replace(self, discrete={**self.discrete, **by_target})
        for target, discrete in by_target.items():
            targets = targets.within(target, discrete.values[0], discrete.values[-1])
        return targets

    def within(self, which: int | Bools, low: float, high: float = np.inf) -> Self:
        """Return the targets with the bounds of `which` narrowed to this range."""
        bounds = self.limits.copy()
        bounds[:, which] = bounds[:, which].clip(low, high)
        return replace(self, bounds=bounds if np.isfinite(bounds).any() else None)

    def outcome(self, target: int, greatest: float, count_from: float | None = None) -> Outcome:
        """Return one target's transform, bounds and support as an `Outcome`.

        `greatest` is its greatest training value. A target that was found to be a count has
        `count_from`, its least possible value.
        """
        transform = self.transforms[target] if self.transforms else Transform()
        low, high = (-np.inf, np.inf) if self.bounds is None else self.bounds[:, target]
        support: Support = Continuous()
        if target in self.discrete:
            support = self.discrete[target]
        elif count_from is not None:
            support, low = Whole(), max(low, count_from)
        return Outcome(transform, low, high, support, greatest)

    def luck_variance(self, predictions: Floats) -> Floats | float:
        """Return the variance, on the error scale, from not knowing if the model beats the mean.

        The predictions lie between the model's and the mean, in proportion to the chance of skill.
        """
        if self.skill is None or self.means is None:
            return 0.0
        with np.errstate(invalid="ignore"):
            distances = self.to_error_scale(predictions) - self.to_error_scale(self.means)
        return (1 / self.skill - 1) * np.nan_to_num(distances, posinf=0, neginf=0) ** 2

    def to_error_scale(self, values: Floats) -> Floats:
        """Transform values, with targets on the last axis, to the scale of the error model.

        The result rises with the value, and is infinite outside a transform's domain.
        """
        return forward(self.transforms, values)

    def from_error_scale(self, values: Floats) -> Floats:
        return inverse(self.transforms, values)

    def clip(self, values: Floats) -> Floats:
        """Clip values, with the targets on the last axis, to the targets' bounds."""
        return values if self.bounds is None else np.clip(values, *self.bounds)

    def constrain(self, values: Floats, is_known: Bools | None = None) -> Floats:
        """Impose the bounds and the total on predictions or draws. Known cells stay fixed."""
        clipped = self.clip(values)
        if self.total is None:
            return clipped
        values = clipped if is_known is None else np.where(is_known, values, clipped)
        return self.total.impose(values, self.bounds, is_known)

    def shaped(self, values: Floats) -> Floats:
        """Drop the last axis of the values, which is the targets, if y was one-dimensional."""
        return values[..., 0] if self.is_vector else values
