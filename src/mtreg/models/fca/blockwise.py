"""Steps 2 and 3 on many rows: settle each basis on a sample, then sum its matrices in one pass."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from mtreg.core.problem import Problem
from mtreg.core.progress import track
from mtreg.core.scaling import Scaler
from mtreg.core.threads import parallel_map
from mtreg.models.fca.hidden import Recipe
from mtreg.models.learners.basis import BLOCK_ROWS, Basis, BasisFit, precision_for
from mtreg.numerics.arrays import Bools, Ints
from mtreg.numerics.moments import Moments

SAMPLE_ROWS = 20_000  # the rows that settle the scaling and the metric
_VALIDATION_ROWS = 4000  # the rows that settle the penalties and S
_LEAST_TRAINING_SHARE = 0.1  # of a target's weight, for the hold-out to say anything of it


class Sums(NamedTuple):
    training: Moments
    held_out: Moments  # the validation rows, and any that would give them away


@dataclass(frozen=True)
class Layout:
    """All that is settled about one target before the pass."""

    target: int
    scaler: Scaler
    basis: Basis
    dtype: DTypeLike
    penalty: float  # the sample's choice

    def sum(self, problem: Problem, is_held_out: Bools) -> Sums:
        """The sums over the rows where the target was measured. X is in its own units."""
        own = problem.targets([self.target])
        sides = (np.flatnonzero(own.measured[:, 0] & side) for side in (~is_held_out, is_held_out))
        return Sums(*(self.basis.moments(own, rows, self.dtype, self.scaler) for rows in sides))


class BlockwiseLayer:
    """The per-target models of a large problem, whose X is in its own units."""

    def __init__(self, problem: Problem, scaler: Scaler, recipe: Recipe) -> None:
        self._problem, self._scaler, self._recipe = problem, scaler, recipe
        self._counts = problem.measured.sum(axis=0)
        fold = problem.last_fold(_VALIDATION_ROWS)
        self._is_held_out = np.ones(problem.n_rows, dtype=bool)
        self._is_held_out[fold.train] = False
        # The inputs play no part in the choice, and would be slow to copy.
        tested = problem.with_inputs(problem.X[:, :0]).rows(fold.test)
        self._validation_rows = fold.test[tested.sample_index(_VALIDATION_ROWS)]
        self.validation = self._standardised(problem, self._validation_rows)

    def fit(self) -> list[BasisFit]:
        """Each target's model on all rows, with held-out predictions of `validation`."""
        is_rare = self._counts <= BLOCK_ROWS
        rare, common = np.flatnonzero(is_rare).tolist(), np.flatnonzero(~is_rare).tolist()
        fits = dict(zip(rare, parallel_map(self._fit_rare, rare), strict=True))
        layouts = list(track(parallel_map(self._lay_out, common), "Placing centres", len(common)))
        solved = track(parallel_map(self._solve, self._sum(layouts)), "Targets", len(common))
        fits.update(zip(common, solved, strict=True))
        return [fits[target] for target in sorted(fits)]

    def _fit_rare(self, target: int) -> BasisFit:
        """A target with few measurements cannot spare any, and is fitted as in a small table."""
        own = self._problem.targets([target])
        rows = np.union1d(np.flatnonzero(own.measured[:, 0]), self._validation_rows)
        fit = self._recipe.fit(self._standardised(own, rows))
        return fit._replace(held_out=fit.held_out[np.searchsorted(rows, self._validation_rows)])

    def _lay_out(self, target: int) -> Layout:
        own, count = self._problem.targets([target]), int(self._counts[target])
        measured = np.flatnonzero(own.measured[:, 0])
        size = min(len(measured), self._recipe.sample_size(count))
        rows = np.sort(own.rng().choice(measured, size, replace=False))
        fit = self._recipe.tune(self._standardised(own, rows), count)
        basis = _without_caches(fit.basis)
        return Layout(target, self._scaler, basis, precision_for(count), float(fit.penalties[0]))

    def _sum(self, layouts: list[Layout]) -> Iterator[tuple[Layout, Sums]]:
        for layout in layouts:
            yield layout, layout.sum(self._problem, self._is_held_out)

    def _solve(self, task: tuple[Layout, Sums]) -> BasisFit:
        layout, sums = task
        basis, validation = _without_caches(layout.basis), self.validation.targets([layout.target])
        everything = sums.training + sums.held_out
        # Under time order, a target may have been measured only before the cut, or only after.
        is_learned = sums.training.total_weight > _LEAST_TRAINING_SHARE * everything.total_weight
        can_validate = is_learned and validation.measured.any()
        penalty = self._recipe.penalty if can_validate else layout.penalty
        fit = basis.validate(sums.training, validation, penalty, layout.dtype)
        fit = basis.refit(fit, everything, layout.dtype)
        held_out = fit.held_out if can_validate else np.full_like(fit.held_out, np.nan)
        return fit._replace(basis=layout.basis, held_out=held_out)

    def _standardised(self, problem: Problem, rows: Ints) -> Problem:
        part = problem.rows(rows)
        return part.with_inputs(self._scaler.transform(part.X))


def _without_caches(basis: Basis) -> Basis:
    """A basis keeps a centres × centres matrix once it has solved, too much for many targets."""
    return replace(basis)
