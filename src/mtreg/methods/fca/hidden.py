"""Steps 2 and 3 of FCA-MTR: each target's basis and ridge model, which form the hidden layer."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import numpy as np

from mtreg.methods.contract.problem import Problem
from mtreg.methods.fca.centers import default_center_count, place_centers, rows_to_cluster
from mtreg.methods.learners.basis import PENALTIES, Basis, BasisFit, precision_for
from mtreg.numerics.arrays import Floats
from mtreg.numerics.kernels import mean_distance
from mtreg.numerics.search import descend

# Multiples of the mean distance between centres.
_WIDTHS = (0.0625, 0.125, 0.25, 0.35, 0.5, 1.0, 2.0, 4.0, 8.0)
_FIRST_WIDTH, _FIRST_WIDTH_OF_MANY_ROWS = 1.0, 0.35
_TUNING_ROWS_PER_CENTER, _LEAST_TUNING_ROWS = 5, 3000
_TUNING_TEST_ROWS = 1000
# In this range of rows, the search for a width would add a fifth or more to the time of the fit.
# A share of the centres finds the same width nearly always, at a third of that cost.
_ROWS_TO_TUNE_THINLY, _THIN_SHARE = range(20_001, 250_000), 0.6

_Attempt = Callable[[Basis], tuple[float, BasisFit]]


@dataclass(frozen=True)
class BasisSettings:
    """How a target's basis is built. None stands for a setting that the data decide."""

    metric: Floats  # relative relevance of the standardised inputs
    kernel: str
    n_centers: int | None
    width: float | None
    penalty: float | None
    clusterer: Any
    target_weight: float
    linear: bool | None  # whether the inputs may join the features

    def fit(self, problem: Problem) -> BasisFit:
        """Fit a problem's one target on all its rows at once, with exact held-out predictions."""
        measured = problem.rows(np.flatnonzero(problem.measured[:, 0]))
        penalties = PENALTIES if self.penalty is None else np.array([self.penalty])

        def attempt(basis: Basis) -> tuple[float, BasisFit]:
            fit = basis.fit(problem, penalties)
            return problem.loss(fit.held_out), fit

        unit = self._unit_basis(measured, measured.n_rows)
        return self._search(problem, unit, attempt, is_small=True)

    def sample_size(self, n_rows: int) -> int:
        """Return how many of a target's `n_rows` measured rows `tune` can use."""
        return max(rows_to_cluster(self._center_count(n_rows)), _LEAST_TUNING_ROWS)

    def tune(self, sample: Problem, n_rows: int) -> tuple[Basis, float]:
        """Return a basis for a target's `n_rows` measured rows, and the sample's best penalty."""
        unit = trial = self._unit_basis(sample, n_rows)
        if n_rows in _ROWS_TO_TUNE_THINLY and self.n_centers is None:
            count = math.ceil(_THIN_SHARE * len(unit.centers))
            trial = replace(unit, centers=sample.rng().permutation(unit.centers)[:count])
        sample = sample.sample(max(_TUNING_ROWS_PER_CENTER * len(unit.centers), _LEAST_TUNING_ROWS))
        training, test = sample.last_fold(_TUNING_TEST_ROWS)
        validation, dtype = sample.rows(test), precision_for(n_rows)

        def attempt(basis: Basis) -> tuple[float, BasisFit]:
            moments = basis.moments(sample, training, dtype)
            fit = basis.validate(moments, validation, self.penalty, dtype)
            return validation.loss(fit.held_out), fit

        fit = self._search(sample, trial, attempt, is_small=False)
        return replace(fit.basis, centers=unit.centers), float(fit.penalties[0])

    def _center_count(self, n_rows: int) -> int:
        return self.n_centers or default_center_count(n_rows)

    def _unit_basis(self, problem: Problem, n_rows: int) -> Basis:
        """Return the basis whose width is the mean distance between its centres."""
        centers = place_centers(
            problem,
            self._center_count(n_rows),
            metric=self.metric,
            clusterer=self.clusterer,
            target_weight=self.target_weight,
        )
        metric = self.metric / mean_distance(centers * self.metric)
        return Basis(self.kernel, centers, metric, whitened=self.kernel != "gaussian")

    def _search(
        self, problem: Problem, unit: Basis, attempt: _Attempt, *, is_small: bool
    ) -> BasisFit:
        def with_width(width: float) -> tuple[float, BasisFit]:
            return attempt(replace(unit, metric=unit.metric / width))

        if self.width is not None:
            error, fit = with_width(self.width)
        elif problem.is_replicated:  # try every width: each setting may need its own narrow bump
            error, fit = min(map(with_width, (1 / 256, 1 / 64, *_WIDTHS)), key=itemgetter(0))
        else:
            first = _FIRST_WIDTH if is_small else _FIRST_WIDTH_OF_MANY_ROWS
            error, fit = descend(with_width, _WIDTHS, _WIDTHS.index(first))
        by_default = unit.whitened or (self.width is None and is_small)
        if not (by_default if self.linear is None else self.linear):
            return fit
        linear = 1 / np.sqrt(len(unit.metric))  # together, the inputs weigh as much as the kernel
        error_with_inputs, with_inputs = attempt(replace(fit.basis, linear=linear))
        return with_inputs if error_with_inputs < error else fit
