"""One fit of a method to the prepared inputs and the transformed targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.base import clone

from mtreg.features.encoding import Encoding
from mtreg.features.pilot import linear_trend
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.learners.any_regressor import fit_any_regressor
from mtreg.methods.learners.lowering import lower
from mtreg.model.training import TrainingData
from mtreg.numerics.arrays import Bools, Floats, row_blocks
from mtreg.predictors.primitives import Blend, Composition, Predictor
from mtreg.targets.tobit import beyond_limits
from mtreg.targets.transforms import mean_of_inverse

_CENSORED_REFITS = 2
_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class MethodCall:
    """An unfitted regressor, and how it is called."""

    regressor: Any
    holds_out: bool  # whether to ask for held-out predictions, if it can give them
    has_weight: Bools  # for each row of the table, whether it is in the training data


@dataclass(frozen=True)
class MethodFit:
    """A method that was fitted to some training data, with its held-out predictions."""

    method: MethodCall
    data: TrainingData
    T: Floats  # the targets as they were fitted: transformed, with a value in each censored cell
    regressor: Any  # the fitted clone
    held_out: Floats  # predictions of T; NaN for a row that was never held out
    corrections: tuple[Predictor, ...] = ()  # applied last, in the targets' own units
    peaks: Sequence[Predictor] = ()  # added to the method's own prediction of T

    @cached_property
    def scaled_predictor(self) -> Predictor:
        """The map from the prepared inputs to T."""
        parts = [lower(self.regressor), *self.peaks]
        return Blend(parts, np.ones((len(parts), self.T.shape[1]))) if self.peaks else parts[0]

    @property
    def predictor(self) -> Predictor:
        """The map from the encoded inputs to the mean of the targets, in their own units."""
        steps = [*self.data.input_steps, self.scaled_predictor, *self._output_steps]
        return Composition(steps) if len(steps) > 1 else self.scaled_predictor

    @property
    def held_out_means(self) -> Floats:
        """The held-out predictions, in the targets' own units."""
        return self.in_own_units(self.held_out)

    def in_own_units(self, predictions: Floats) -> Floats:
        """Turn predictions of T into means in the targets' own units."""
        steps = self._output_steps
        return Composition(steps).predict(predictions) if steps else predictions

    def completed(self) -> Floats:
        """Return the held-out predictions of T, and the fit's own for rows that have none."""
        rows = np.flatnonzero(np.isnan(self.held_out).any(axis=1))
        predictions = self.held_out.copy()
        if len(rows):
            blocks = (self.data.prepared[rows[part]] for part in row_blocks(len(rows), _BLOCK_ROWS))
            fitted = np.vstack([self.scaled_predictor.predict(block) for block in blocks])
            predictions[rows] = np.where(np.isnan(predictions[rows]), fitted, predictions[rows])
        return predictions

    @cached_property
    def _output_steps(self) -> list[Predictor]:
        transforms = self.data.targets.transforms
        if not transforms:
            return list(self.corrections)
        guesses = self.completed() if np.isnan(self.held_out).all() else self.held_out
        return [mean_of_inverse(transforms, self.T, guesses, self.data.weights), *self.corrections]


def fit_method(method: MethodCall, data: TrainingData) -> MethodFit:
    """Fit the method. A censored cell is first missing, and then refitted at its expected value."""
    fit = _fit_once(method, data, data.on_error_scale())
    censored = data.dataset.censored
    if censored is None:
        return fit
    edges = data.targets.to_error_scale(censored.edges(data.Y))
    # A linear trend continues past the detection limit, where a curve fitted without those rows may
    # not.
    trend = linear_trend(data.prepared, fit.T, data.weights)
    for _ in range(_CENSORED_REFITS):
        T = beyond_limits(edges, censored.sides, [fit.completed(), trend], data.weights)
        fit = _fit_once(method, data, T)
    return fit


def can_hold_out(regressor: Any) -> bool:
    """Tell whether a regressor is one of mtreg's methods, and the user has not overridden `fit`."""
    is_method = isinstance(regressor, MultiTargetRegressor)
    return is_method and type(regressor).fit.__module__.startswith("mtreg.")


def _fit_once(method: MethodCall, data: TrainingData, T: Floats) -> MethodFit:
    """Fit a clone of the regressor to the targets T, with held-out predictions if needed."""
    if data.has_level_effects and T is not data.Y:
        data = data.encoded(T)
    arguments = _arguments(data, T, method.has_weight)
    if (other_rows := data.dataset.other_rows) is not None:
        encode = partial(_prepared, data.encoding, data.input_steps)
        other_rows = other_rows.encoded_by(encode, data.targets.to_error_scale)
        regressor = clone(method.regressor)
        held_out = regressor.fit_sample(*arguments, other_rows)[method.has_weight]
    elif can_hold_out(method.regressor) and (method.holds_out or data.uses_held_out):
        regressor = clone(method.regressor)
        held_out = regressor.fit_and_hold_out(*arguments)[method.has_weight]
    else:
        regressor = fit_any_regressor(method.regressor, *arguments)
        held_out = np.full(T.shape, np.nan)
    return MethodFit(method, data, T, regressor, held_out)


def _arguments(data: TrainingData, T: Floats, has_weight: Bools) -> tuple[Any, Any, Any, Any]:
    """Return X, y, the weights and the groups for the regressor's `fit`."""
    X, weights, labels = data.prepared, data.dataset.weights, data.dataset.hold_out_labels
    if not has_weight.all():
        # A `cv` may refer to rows by position, so a neighbour keeps the place of each absent row.
        places = np.maximum(np.cumsum(has_weight) - 1, 0)
        X = X[places]
        T = np.where(has_weight[:, None], T[places], np.nan)
        weights = np.where(has_weight, data.weights[places], 0.0)
        labels = None if labels is None else labels[places]
    return X, data.targets.shaped(T), weights, labels


def _prepared(encoding: Encoding, steps: list[Predictor], X: Any) -> Floats:
    inputs = encoding.transform(X)
    return Composition(steps).predict(inputs) if steps else inputs
