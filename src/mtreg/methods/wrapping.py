"""What the methods around a single-target learner share."""

from dataclasses import replace
from typing import Any

import numpy as np

from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.contract.problem import Fit, Learner, Problem
from mtreg.methods.learners.named import check_estimator
from mtreg.methods.learners.selection import with_folds
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Predictor

ADDED_INPUTS = ("cv", "train", "true")


class WrapperRegressor(MultiTargetRegressor):
    """A method with `estimator=`. A user's own regressor sees the rows and inputs as given."""

    estimator: Any

    @property
    def _standardises_inputs(self) -> bool:  # type: ignore[override]
        return isinstance(self.estimator, str)

    def _merges_repeated_rows(self) -> bool:
        return isinstance(self.estimator, str)

    def _check_params(self) -> None:
        check_estimator(self.estimator)

    def _prepare(self, problem: Problem) -> Problem:
        # With a user's own regressor, held-out predictions would take many fits.
        is_needed = problem.needs_held_out and isinstance(self.estimator, str)
        return super()._prepare(replace(problem, needs_held_out=is_needed))


def added_inputs_kind(inputs: Any) -> Any:
    """Return `inputs` as a word. The text "sst:inputs=true" reaches a method as a boolean."""
    return "true" if inputs is True else inputs


def stand_ins(kind: str, fit: Fit, problem: Problem) -> Floats:
    """Return the values that later models see of the targets in training. `fit` models those."""
    if kind == "train":
        return fit.predictor.predict(problem.X)
    if kind == "true":
        return filled_targets(problem, fit.predictor)
    predictions = fit.held_out_or_fitted(problem.X)
    if problem.folds:
        return predictions
    # Duplicate rows were held out together, and must stay duplicates in spite of rounding.
    _, first = np.unique(problem.settings, return_index=True)
    return predictions[first[problem.settings]]


def fit_links(learner: Learner, problem: Problem, kind: str) -> Fit | Predictor:
    """Fit a stack or a chain, with held-out predictions from refits unless `kind` is "cv".

    With any other kind, the links have seen the rows that they hold out.
    """
    if kind == "cv":
        return learner(problem)
    model = learner(replace(problem, needs_held_out=False)).predictor
    return with_folds(model, problem, lambda part: learner(part).predictor)


def filled_targets(problem: Problem, model: Predictor) -> Floats:
    """Return Y with a model's predictions for its missing values, on which no model trains."""
    Y = problem.Y.copy()
    rows = np.flatnonzero(~problem.measured.all(axis=1))
    if len(rows):
        Y[rows] = np.where(problem.measured[rows], Y[rows], model.predict(problem.X[rows]))
    return Y


def correlations(Y: Floats, weights: Floats) -> Floats:
    """Return the weighted correlations between the columns of a Y with no missing value."""
    centred = Y - np.average(Y, axis=0, weights=weights)
    products = (centred.T * weights) @ centred
    norms = np.sqrt(np.diag(products))
    return products / np.outer(norms, norms)
