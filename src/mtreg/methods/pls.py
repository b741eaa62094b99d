"""PLS: partial least squares regression."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from mtreg.base.params import check_int
from mtreg.base.storable import storable
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.selection import best_stage, with_folds
from mtreg.numerics.pls import pls_path
from mtreg.predictors.primitives import Linear, Predictor
from mtreg.predictors.scaling import Scaler

_TUNING_ROWS = 5000
_MOST_ROWS_FOR_10_FOLDS = 1000
_COMPONENTS_TO_TRY = (30, 100)  # twice the targets, within these limits


@storable("pls")
class PLSRegressor(MultiTargetRegressor):
    """PLS2 on standardised inputs and targets, as scikit-learn's `PLSRegression`.

    Targets share components if they were measured on the same rows.

    Parameters
    ----------
    n_components : int or None
        At most the inputs, and fewer than the rows. None chooses the number on held-out rows.
    cv : None, int or splitter
        Those hold-outs, on at most 5,000 rows. None is 10 folds, or 5 above 1,000 rows.

    Attributes
    ----------
    n_components_ : int
        The number that was used.

    Examples
    --------
    >>> import numpy as np
    >>> from mtreg.models import PLSRegressor
    >>> amounts = np.random.default_rng(0).random((40, 2))
    >>> peaks = np.exp(-((np.arange(100) - [[30], [60]]) ** 2) / 200)
    >>> model = PLSRegressor(n_components=2).fit(amounts @ peaks, amounts)
    >>> model.predict([[0.2, 0.7]] @ peaks).round(6).tolist()
    [[0.2, 0.7]]
    """

    def __init__(
        self,
        *,
        n_components: int | None = None,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        check_int("n_components", self.n_components, optional=True)

    def _fit(self, problem: Problem) -> Fit | Predictor:
        most = max(1, min(problem.n_inputs, problem.n_rows - 1))
        if self.n_components is not None:
            self.n_components_ = count = min(int(self.n_components), most)
            return with_folds(_pls(problem, count), problem, lambda part: _pls(part, count))
        most = min(most, int(np.clip(2 * problem.n_targets, *_COMPONENTS_TO_TRY)))
        rows = problem.sample_index(_TUNING_ROWS)
        n_folds = 10 if len(rows) <= _MOST_ROWS_FOR_10_FOLDS else 5
        best, held_out = best_stage(
            problem.rows(rows), lambda part: _path(part, most), most, n_folds
        )
        self.n_components_ = best + 1
        return Fit.of_rows(_pls(problem, self.n_components_), problem, rows, held_out)


def _pls(problem: Problem, n_components: int) -> Linear:
    return deque(_path(problem, n_components), maxlen=1).pop()


def _path(problem: Problem, n_components: int) -> Iterator[Linear]:
    """The models with 1, 2, … components. Each set of targets is scaled on its own rows."""
    parts = []
    for rows, columns in problem.gapless_parts():
        X, Y, weights = problem.X[rows], problem.Y[np.ix_(rows, columns)], problem.weights[rows]
        inputs, targets = Scaler.fit(X, weights), Scaler.fit(Y, weights)
        roots = np.sqrt(weights)[:, None]
        path = pls_path(inputs.transform(X) * roots, targets.transform(Y) * roots, n_components)
        parts.append((columns, inputs, targets, list(path)))
    for stage in range(n_components):
        model = Linear.constant(np.zeros(problem.n_targets), problem.n_inputs)
        for columns, inputs, targets, coefs in parts:
            model.coef[:, columns] = coef = inputs.factor[:, None] * coefs[stage] * targets.scale
            model.intercept[columns] = targets.mean - inputs.mean @ coef
        yield model
