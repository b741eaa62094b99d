"""Step 3 on many rows: one pass that sums each target's matrices, wherever the rows are kept."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from mtreg.core.problem import Problem
from mtreg.core.progress import track
from mtreg.core.scaling import Scaler
from mtreg.core.threads import parallel_map
from mtreg.models.learners.basis import Basis, BasisFit
from mtreg.numerics.arrays import Floats, Ints
from mtreg.numerics.moments import Moments

SAMPLE_ROWS = 20_000  # the rows that settle scaling, metric, centres and widths
VALIDATION_ROWS = 4000  # the rows that settle the penalties and S


class TargetSums(NamedTuple):
    training: Moments  # without the validation rows, or any that would give them away
    everything: Moments


@dataclass(frozen=True)
class Layout:
    """All that is settled before the pass."""

    scaler: Scaler
    bases: Sequence[Basis]
    dtype: DTypeLike

    def moments(self, problem: Problem, target: int, rows: Ints) -> Moments:
        """One target's sums over those of `rows` where it was measured. X is in its own units."""
        measured = rows[problem.measured[rows, target]]
        return self.bases[target].moments(
            problem.targets([target]), measured, self.dtype, self.scaler
        )

    def sum_in_memory(self, problem: Problem, training: Ints) -> Iterable[TargetSums]:
        others = np.delete(np.arange(problem.n_rows), training)
        for target in track(range(problem.n_targets), "Fitting targets", problem.n_targets):
            sums = self.moments(problem, target, training)
            yield TargetSums(sums, sums + self.moments(problem, target, others))

    def solve(
        self, sums: Iterable[TargetSums], validation: Problem, penalty: float | None
    ) -> list[BasisFit]:
        """Each target's model on all rows, with held-out predictions of the validation rows."""

        def solve_target(task: tuple[int, TargetSums]) -> BasisFit:
            target, (training, everything) = task
            basis = self.bases[target]
            fit = basis.validate(training, validation.targets([target]), penalty, self.dtype)
            return basis.refit(fit, everything, self.dtype)

        return list(parallel_map(solve_target, enumerate(sums)))


@dataclass(frozen=True)
class PartSummer:
    """Turns one part of a table into one `Moments` per target. It can be sent to a worker."""

    layout: Layout
    target_scaler: Scaler
    weight_scale: float

    def __call__(self, X: Floats, Y: Floats, weights: Floats) -> list[Moments]:
        standardised = self.target_scaler.transform(Y)[:, self.target_scaler.varies]
        part = Problem(X, standardised, weights * self.weight_scale, folds=[], seed=0)
        rows = np.arange(part.n_rows)
        return [self.layout.moments(part, target, rows) for target in range(part.n_targets)]


# Applies a summer to every part of a table, and adds up each target's results.
SumOverParts = Callable[[PartSummer], Sequence[Moments]]
