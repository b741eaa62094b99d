"""PLS: partial least squares regression."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mtreg.base.params import check_int
from mtreg.base.storable import storable
from mtreg.base.text import counted
from mtreg.data.labels import InputLabel
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.selection import best_stage, with_folds
from mtreg.numerics.arrays import Ints
from mtreg.numerics.pls import Components, pls_components
from mtreg.predictors.primitives import Linear, Predictor
from mtreg.predictors.scaling import Scaler

_TUNING_ROWS = 5000
_MOST_ROWS_FOR_10_FOLDS = 1000
_COMPONENTS_TO_TRY = (30, 100)  # twice the targets, within this range
_MOST_INPUTS_DESCRIBED = 10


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
    x_weights_, x_loadings_, y_loadings_
        (inputs, components) and (targets, components), in standardised units. Sets of targets that
        were measured on different rows have their components side by side.
    x_explained_, y_explained_
        The share of the inputs' and of the targets' variance that each component explains.
    vip_
        Each input's variable importance in projection. The mean of its squares is 1.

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

    def describe(self, inputs: Sequence[InputLabel], targets: Sequence[str]) -> str:
        """Return what each component explains, and the inputs of the highest VIP."""
        if not hasattr(self, "vip_"):  # every target is constant, or the file is from mtreg 0.2
            return ""
        lines = [f"Partial least squares with {counted(self.n_components_, 'component')}:", ""]
        lines.append("component  of the inputs' variance  of the targets' variance")
        for number, shares in enumerate(zip(self.x_explained_, self.y_explained_, strict=True), 1):
            lines.append(f"{number:9}  {shares[0]:23.1%}  {shares[1]:24.1%}")
        leading = np.argsort(-self.vip_, kind="stable")[:_MOST_INPUTS_DESCRIBED]
        listed = ", ".join(f"{_name(inputs[at])} {self.vip_[at]:.2f}" for at in leading)
        return "\n".join([*lines, "", f"Highest variable importance in projection (VIP): {listed}"])

    def _check_params(self) -> None:
        check_int("n_components", self.n_components, optional=True)

    def _fit(self, problem: Problem) -> Fit | Predictor:
        most = max(1, min(problem.n_inputs, problem.n_rows - 1))
        if self.n_components is not None:
            count = min(int(self.n_components), most)
            model = self._fit_components(problem, count)
            return with_folds(model, problem, lambda fold: _model(_parts(fold, count), fold, count))
        most = min(most, int(np.clip(2 * problem.n_targets, *_COMPONENTS_TO_TRY)))
        rows = problem.sample_index(_TUNING_ROWS)
        n_folds = 10 if len(rows) <= _MOST_ROWS_FOR_10_FOLDS else 5
        best, held_out = best_stage(
            problem.rows(rows), lambda fold: _path(fold, most), most, n_folds
        )
        return Fit.of_rows(self._fit_components(problem, best + 1), problem, rows, held_out)

    def _fit_components(self, problem: Problem, count: int) -> Linear:
        """Fit all rows, and keep what a reader wants to know of the components."""
        parts = _parts(problem, count)
        self.n_components_ = count
        self.x_weights_ = np.hstack([part.components.weights.T for part in parts])
        self.x_loadings_ = np.hstack([part.components.x_loadings.T for part in parts])
        self.y_loadings_ = np.zeros((len(self.target_scaler_.mean), count * len(parts)))
        varying = np.flatnonzero(self.target_scaler_.varies)
        for place, part in enumerate(parts):
            own = slice(place * count, (place + 1) * count)
            self.y_loadings_[varying[part.columns], own] = part.components.y_loadings.T

        variances = np.concatenate([part.components.sizes / part.weight for part in parts])
        n_varying = max(max(part.inputs.varies.sum() for part in parts), 1)
        self.x_explained_ = variances * (self.x_loadings_**2).sum(axis=0) / n_varying
        self.y_explained_ = variances * (self.y_loadings_**2).sum(axis=0) / problem.n_targets
        shares = self.y_explained_ / (self.y_explained_.sum() or 1)
        self.vip_ = np.sqrt(problem.n_inputs * self.x_weights_**2 @ shares)
        return _model(parts, problem, count)


class _Part(NamedTuple):
    """The fit of the targets that were measured on the same rows, scaled on those rows."""

    columns: Ints
    inputs: Scaler
    targets: Scaler
    weight: float  # of all those rows
    components: Components


def _parts(problem: Problem, count: int) -> list[_Part]:
    parts = []
    for rows, columns in problem.complete_parts():
        X, Y, weights = problem.X[rows], problem.Y[np.ix_(rows, columns)], problem.weights[rows]
        inputs, targets = Scaler.fit(X, weights), Scaler.fit(Y, weights)
        roots = np.sqrt(weights)[:, None]
        found = pls_components(inputs.transform(X) * roots, targets.transform(Y) * roots, count)
        parts.append(_Part(columns, inputs, targets, weights.sum(), found))
    return parts


def _model(parts: list[_Part], problem: Problem, count: int) -> Linear:
    model = Linear.constant(np.zeros(problem.n_targets), problem.n_inputs)
    for columns, inputs, targets, _, components in parts:
        coef = inputs.factor[:, None] * components.coef(count) * targets.scale
        model.coef[:, columns] = coef
        model.intercept[columns] = targets.mean - inputs.mean @ coef
    return model


def _path(problem: Problem, most: int) -> Iterator[Linear]:
    """Yield the models with 1, 2, … components."""
    parts = _parts(problem, most)
    for count in range(1, most + 1):
        yield _model(parts, problem, count)


def _name(label: InputLabel) -> str:
    return label.name if label.level is None else f"{label.name} = {label.level}"
