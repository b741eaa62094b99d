"""What wrappers ask of a base learner: a model per target, with or without more inputs."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from mtreg.base.threads import parallel_map
from mtreg.methods.contract.problem import Fit, Learner, Problem
from mtreg.numerics.arrays import Floats, Ints
from mtreg.predictors.primitives import SideBySide


class BaseModels(ABC):
    """Single-target models for one problem.

    With `held_out=False` the caller has no use for held-out predictions, and they may be NaN.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def extended(self, target: int, added: Floats, *, held_out: bool, variant: int = 0) -> Fit:
        """Fit one target on [X, added]. Each `variant` draws its own random numbers."""

    def alone(self, *, held_out: bool) -> Fit:
        """Fit each target on X alone."""
        nothing = np.empty((self.problem.n_rows, 0))
        targets = range(self.problem.n_targets)
        fits = parallel_map(lambda j: self.extended(j, nothing, held_out=held_out), targets)
        return side_by_side(list(fits), [np.array([target]) for target in targets])


class LearnerModels(BaseModels):
    def __init__(self, problem: Problem, learner: Learner) -> None:
        super().__init__(problem)
        self._learner = learner

    def extended(self, target: int, added: Floats, *, held_out: bool, variant: int = 0) -> Fit:
        problem = self.problem.targets([target]).branch(target).branch(variant)
        X = np.hstack([problem.X, added]) if added.size else problem.X
        return self._learner(replace(problem, X=X, needs_held_out=held_out))


def side_by_side(fits: list[Fit], columns: list[Ints]) -> Fit:
    """Return one fit of all targets, from fits that each cover some columns."""
    order = np.argsort(np.concatenate(columns))
    held_out = np.hstack([fit.held_out for fit in fits])[:, order]
    return Fit(SideBySide([fit.predictor for fit in fits], columns, len(order)), held_out)
