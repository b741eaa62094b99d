"""Steps 2 and 3 of FCA-MTR on many rows: tune each basis on a sample, then sum in one pass."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from mtreg.base.progress import track
from mtreg.base.threads import parallel_map
from mtreg.io.large.other_rows import Batch, OutOfCoreRows
from mtreg.methods.contract.problem import Problem
from mtreg.methods.fca.hidden import BasisSettings
from mtreg.methods.learners.basis import BLOCK_ROWS, Basis, BasisFit, precision_for
from mtreg.numerics.arrays import Bools, Ints, fingerprints, row_blocks
from mtreg.numerics.moments import Moments, NormalEquations
from mtreg.predictors.scaling import Scaler

SAMPLE_ROWS = 20_000  # the rows that settle the scaling and the metric
_SCORED_ROWS = 4000  # the rows that settle the penalties and S
# Targets per pass over out-of-core rows; each holds two centres × centres matrices.
_TARGETS_PER_PASS = 8
# The least share of a target's weight in training, for the hold-out to count.
_LEAST_TRAINING_SHARE = 0.1

# The sums over the training rows, and over the validation rows with any that would leak them.
Sums = tuple[Moments, Moments]


@dataclass(frozen=True)
class TargetBasis:
    """One target's basis and settings, as they are chosen before the pass over all rows."""

    column: int
    scaler: Scaler
    basis: Basis
    dtype: DTypeLike
    penalty: float  # chosen on the sample

    def sum(self, problem: Problem, is_held_out: Bools) -> Sums:
        """Return the sums over the rows where the target was measured. X is in its own units."""
        own = problem.targets([self.column])
        summed = partial(self.basis.moments, own, dtype=self.dtype, scaler=self.scaler)
        rows = np.flatnonzero(own.measured[:, 0])
        return summed(rows[~is_held_out[rows]]), summed(rows[is_held_out[rows]])


class BlockwiseLayer:
    """The per-target models of a large problem, whose X is in its own units.

    With `other_rows`, the problem is only the sample of a table that is kept elsewhere.
    """

    def __init__(
        self,
        problem: Problem,
        scaler: Scaler,
        recipe: BasisSettings,
        other_rows: OutOfCoreRows | None,
        target_scaler: Scaler,
    ) -> None:
        self._problem, self._scaler, self._recipe = problem, scaler, recipe
        self._other_rows, self._target_scaler = other_rows, target_scaler
        shares = 1.0 if other_rows is None else other_rows.sieve.limits[target_scaler.varies]
        self._counts = (problem.measured.sum(axis=0) / shares).astype(int)
        self._is_rare = (self._counts <= BLOCK_ROWS) & (shares == 1)

        self._fold = problem.last_fold(_SCORED_ROWS)
        validation = problem.sample_of(self._fold.test, _SCORED_ROWS)
        self.scored_rows = np.concatenate([validation, self._lone_rows(len(validation))])
        self.scored = self._standardised(problem, self.scored_rows)
        self._n_validation_rows = len(validation)

    def fit(self) -> list[BasisFit]:
        """Fit each target on all rows, with held-out predictions of the `scored` rows."""
        rare, common = (np.flatnonzero(side).tolist() for side in (self._is_rare, ~self._is_rare))
        fits = dict(zip(rare, parallel_map(self._fit_rare, rare), strict=True))
        settled = list(track(parallel_map(self._settle, common), "Placing centres", len(common)))
        solved = parallel_map(self._solve, zip(settled, self._sum(settled), strict=True))
        fits.update(zip(common, track(solved, "Fitting targets", len(common)), strict=True))
        return [fits[target] for target in sorted(fits)]

    def _lone_rows(self, n_validation_rows: int) -> Ints:
        """Return training rows to leave out singly, if the validation rows are too few for S."""
        problem, training = self._problem, self._fold.train
        if problem.folds or n_validation_rows == _SCORED_ROWS:
            return training[:0]
        _, first, counts = np.unique(
            fingerprints(problem.X)[training], return_index=True, return_counts=True
        )
        without_duplicates = training[np.sort(first[counts == 1])]
        return problem.sample_of(without_duplicates, _SCORED_ROWS - n_validation_rows)

    def _fit_rare(self, target: int) -> BasisFit:
        """Fit a target as in a small table, since it has too few measurements to hold some out."""
        own = self._problem.targets([target])
        rows = np.union1d(np.flatnonzero(own.measured[:, 0]), self.scored_rows)
        fit = self._recipe.fit(self._standardised(own, rows))
        held_out = fit.held_out[np.searchsorted(rows, self.scored_rows)]
        return fit._replace(basis=replace(fit.basis), held_out=held_out)

    def _settle(self, target: int) -> TargetBasis:
        own, count = self._problem.targets([target]), int(self._counts[target])
        measured = np.flatnonzero(own.measured[:, 0])
        size = min(len(measured), self._recipe.sample_size(count))
        rows = np.sort(own.rng().choice(measured, size, replace=False))
        basis, penalty = self._recipe.tune(self._standardised(own, rows), count)
        return TargetBasis(target, self._scaler, basis, precision_for(count), penalty)

    def _sum(self, settled: list[TargetBasis]) -> Iterator[Sums]:
        is_held_out = np.ones(self._problem.n_rows, dtype=bool)
        is_held_out[self._fold.train] = False
        for block in row_blocks(len(settled), _TARGETS_PER_PASS):
            sums = (target.sum(self._problem, is_held_out) for target in settled[block])
            if self._other_rows is None:
                yield from sums
            else:
                sum_batch = partial(_sum_batch, settled[block], self._target_scaler)
                other_sums = self._other_rows.map_reduce(sum_batch, _add, self._fold.train)
                yield from _add(sums, other_sums)

    def _solve(self, task: tuple[TargetBasis, Sums]) -> BasisFit:
        target, (training, held_out_sums) = task
        # The basis is copied, as it keeps a centres × centres matrix once it has solved.
        basis, dtype = replace(target.basis), target.dtype
        everything = training + held_out_sums
        scored = self.scored.targets([target.column])
        validation, lone = map(
            scored.rows, np.split(np.arange(scored.n_rows), [self._n_validation_rows])
        )
        # Under time order, a target may have been measured only before the cut, or only after.
        is_learned = training.total_weight > _LEAST_TRAINING_SHARE * everything.total_weight
        if is_learned and validation.measured.any():
            fit = basis.validate(training, validation, self._recipe.penalty, dtype)
            held_out = fit.held_out
            if lone.n_rows:
                held_out = np.vstack([held_out, basis.leave_one_out(fit, training, lone, dtype)])
        else:
            fit = basis.validate(training, validation, target.penalty, dtype)
            held_out = np.full(scored.Y.shape, np.nan)
        coef, intercept = NormalEquations(everything, basis.roughness, dtype).solve(fit.penalties)
        return BasisFit(target.basis, coef, intercept, fit.penalties, held_out)

    def _standardised(self, problem: Problem, rows: Ints) -> Problem:
        part = problem.rows(rows)
        return part.with_inputs(self._scaler.transform(part.X))


def _sum_batch(settled: list[TargetBasis], target_scaler: Scaler, batch: Batch) -> list[Sums]:
    Y = target_scaler.transform(batch.Y)[:, target_scaler.varies]
    problem = Problem(batch.X, Y, batch.weights, folds=[], seed=0)
    return [own.sum(problem, batch.is_held_out) for own in settled]


def _add(first: Iterable[Sums], second: Iterable[Sums]) -> list[Sums]:
    return [(a + c, b + d) for (a, b), (c, d) in zip(first, second, strict=True)]
