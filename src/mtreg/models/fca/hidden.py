"""Steps 2 and 3: each target's basis, and its ridge model. Their outputs are the hidden layer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mtreg.core.problem import Problem
from mtreg.models.fca.centers import default_center_count, place_centers
from mtreg.models.learners.basis import PENALTIES, Basis, BasisFit
from mtreg.numerics.arrays import Floats
from mtreg.numerics.kernels import mean_distance
from mtreg.numerics.search import descend

WIDTHS = (0.0625, 0.125, 0.25, 0.35, 0.5, 1.0, 2.0, 4.0, 8.0)
START = 5
START_LARGE = 3
_TUNING_ROWS_PER_CENTER = 10


@dataclass(frozen=True)
class Recipe:
    """How a target's basis is built. None stands for a setting that the data decide."""

    metric: Floats  # relative relevance of the standardised inputs
    kernel: str
    n_centers: int | None
    width: float | None
    penalty: float | None
    clusterer: Any
    target_weight: float

    def fit(self, problem: Problem) -> BasisFit:
        """Fit a problem's one target on all its rows at once, with exact held-out predictions."""
        measured = problem.rows(np.flatnonzero(problem.measured[:, 0]))
        penalties = PENALTIES if self.penalty is None else np.array([self.penalty])

        def attempt(basis: Basis) -> tuple[float, BasisFit]:
            fit = basis.fit(problem, penalties)
            return problem.loss(fit.held_out), fit

        return self._search(self.unit_basis(measured, measured.n_rows), attempt, START)

    def unit_basis(self, problem: Problem, n_rows: int) -> Basis:
        """The basis whose width is the mean distance between its centres."""
        is_plain = self.kernel == "gaussian"
        count = self.n_centers or default_center_count(n_rows, 0.5 if is_plain else 0.8)
        centers = place_centers(
            problem,
            count,
            metric=self.metric,
            clusterer=self.clusterer,
            target_weight=self.target_weight,
        )
        metric = self.metric / mean_distance(centers * self.metric)
        return Basis(self.kernel, centers, metric, whitened=not is_plain)

    def choose_basis(self, sample: Problem, n_rows: int, dtype: DTypeLike) -> Basis:
        """From a sample of one target, the basis to sum over all `n_rows` rows."""
        sample = sample.rows(np.flatnonzero(sample.measured[:, 0]))
        unit = self.unit_basis(sample, n_rows)
        sample = sample.sample(max(_TUNING_ROWS_PER_CENTER * len(unit.centers), 4000))
        training, validation = (sample.rows(rows) for rows in sample.last_fold(1500))

        def attempt(basis: Basis) -> tuple[float, BasisFit]:
            moments = basis.moments(training.X, training.Y, training.weights, dtype)
            fit = basis.validate(moments, validation, self.penalty)
            return validation.loss(fit.held_out), fit

        return self._search(unit, attempt, START_LARGE).basis

    def _search(
        self, unit: Basis, attempt: Callable[[Basis], tuple[float, BasisFit]], start: int
    ) -> BasisFit:
        def with_width(width: float) -> tuple[float, BasisFit]:
            return attempt(replace(unit, metric=unit.metric / width))

        if self.width is None:
            error, fit = descend(with_width, WIDTHS, start)
        else:
            error, fit = with_width(self.width)
        if not unit.whitened:
            return fit
        linear = LINEAR / np.sqrt(len(unit.metric))
        error_with_inputs, with_inputs = attempt(replace(fit.basis, linear=linear))
        return with_inputs if error_with_inputs < error else fit
LINEAR=1.0
