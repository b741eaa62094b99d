"""A search problem once it has been read: where to look, what for, and what is known."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mtreg.design.objectives import Goal
from mtreg.design.posterior import Posterior
from mtreg.design.space import Space
from mtreg.design.success import SuccessModel
from mtreg.numerics.arrays import Floats


def _zeros(cells: Floats) -> Floats:
    return np.zeros(len(cells))


def _ones(cells: Floats) -> Floats:
    return np.ones(len(cells))


@dataclass(frozen=True)
class Task:
    space: Space
    goal: Goal
    posterior: Posterior
    measured: Floats  # the rows that have results, or a sample of them
    # How far each row is from the measured ones. Over `farthest`, its prediction is not trusted.
    domain_distance: Callable[[Floats], Floats] = _zeros
    farthest: float = 1.0
    # The chance that each row gives a result. Under `least_success`, it is expected to fail.
    success_chance: Callable[[Floats], Floats] = _ones
    least_success: float = 0.0
    # The acquisition value is multiplied by this power of that chance. It is above 1 because a run
    # that fails also teaches nothing.
    failure_aversion: float = 4.0

    def avoiding(
        self, success: SuccessModel, encode: Callable[[Floats], Floats], *, is_tested: bool = False
    ) -> Self:
        """Return this task with a model of failed runs. `encode` turns cells into its inputs.

        With `is_tested`, the failures are those of a pass/fail target. The goal counts their chance
        already, so they are avoided less strictly here.
        """
        return replace(
            self,
            success_chance=lambda cells: success.chance(encode(cells)),
            least_success=success.least_chance,
            failure_aversion=self.failure_aversion / (2 if is_tested else 1),
        )

    def penalty(self, cells: Floats, success: Floats) -> Floats:
        """Return 0 for a row that is fit to suggest, and otherwise how far it is from that."""
        too_far = np.maximum(self.domain_distance(cells) - self.farthest, 0)
        return too_far + np.maximum(self.least_success - success, 0)
