"""Gaussian ε-support vector regression, and the search for each link's settings in a chain."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.svm import SVR

from mtreg.data.folds import shuffled_folds
from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.growing import on_grid, short_weights
from mtreg.numerics.arrays import Floats, Ints
from mtreg.numerics.kernels import gaussian, kernel_matrix, squared_distances
from mtreg.predictors.primitives import KernelExpansion


class Setting(NamedTuple):
    C: float
    epsilon: float
    gamma: float


PUBLISHED_GRID = [
    Setting(*values)
    for values in product((1, 10, 100), (0.01, 0.1, 0.2), (1e-9, 1e-7, 1e-5, 1e-3, 0.1, 1, 5, 10))
]

# The walk's grid: C, ε, and γ times the number of inputs.
_AXES = (
    (0.25, 1.0, 4.0, 16.0, 64.0),
    (0.03, 0.1, 0.25, 0.5),
    (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0),
)
_START = (1, 1, 4)
# A wider kernel wants a larger C, so the walk tries that diagonal as well as the axes.
_STEPS = ((1, 0, 0), (1, 0, -1), (0, 0, 1), (0, -1, 0))
_LEAST_GAIN = 0.003

_TUNING_ROWS = 1000
_FOLDS = 5
_CACHE_MEGABYTES = 400
_LIBSVM_TOLERANCE = 1e-3


def fit_svr(problem: Problem, setting: Setting) -> KernelExpansion:
    """Fit an SVR to the problem's one target, on the rows where it was measured."""
    problem = _rounded(problem.rows(np.flatnonzero(problem.measured[:, 0])))
    metric = np.full(problem.n_inputs, np.sqrt(2 * setting.gamma))
    kernel = kernel_matrix("gaussian", problem.X * metric, problem.X * metric)
    svr = _solve(kernel, problem.Y[:, 0], problem.weights, setting, setting.epsilon / 10)
    return KernelExpansion(
        "gaussian", problem.X[svr.support_], metric, svr.dual_coef_.T.copy(), svr.intercept_.copy()
    )


def tune_chain(
    problem: Problem, filled: Floats, order: Ints, search: str
) -> Iterator[tuple[Setting, Floats]]:
    """Yield each link's setting, with its held-out predictions of the rows that tuned it.

    `filled` is Y with its missing values filled in, which the links train on. A held-out row is
    given the earlier links' predictions, as a new row will be.
    """
    is_published = search == "published"
    index = problem.sample_index(problem.n_rows if is_published else _TUNING_ROWS)
    trials = _Trials(_rounded(problem.rows(index)), is_published)
    filled = on_grid(filled[index])
    position: tuple[int, ...] = _START
    for place, target in enumerate(order):
        trials.start_link(target)
        if search == "walk":
            position = _walk(trials, position, problem.n_inputs + place)
        else:
            for setting in PUBLISHED_GRID:
                trials.challenge(setting, race=False)
        held_out = np.full(problem.n_rows, np.nan)
        held_out[index] = trials.held_out()
        yield trials.best, held_out
        trials.add_input(filled[:, target])


class _Trials:
    """Cross-validation of one link at a time, on distances that all settings and links share."""

    best: Setting

    def __init__(self, problem: Problem, is_published: bool) -> None:
        self._problem, self._is_published = problem, is_published
        # The paper's folds separate duplicate rows, which favours narrow kernels.
        units = np.arange(problem.n_rows) if is_published else problem.duplicates
        self._folds = problem.folds or shuffled_folds(units, _FOLDS, problem.rng())
        self._squares = squared_distances(problem.X, problem.X)
        self._test_squares = [self._squares[fold.test] for fold in self._folds]

    def start_link(self, target: int) -> None:
        self._y = self._problem.Y[:, target]
        self._best_errors: list[float] | None = None

    def challenge(self, setting: Setting, *, race: bool) -> bool:
        """Test a setting, and keep it if it is the best so far. With `race`, stop once it lags."""
        weights = self._problem.weights
        kernel = gaussian(2 * setting.gamma * self._squares)
        errors, guesses = [], []
        for number, fold in enumerate(self._folds):
            guesses.append(self._predict_fold(number, kernel, setting))
            squares = (guesses[-1] - self._y[fold.test]) ** 2
            errors.append(float(np.nansum(weights[fold.test] * squares)))
            if race and self._is_behind(errors, self._allowance(len(errors))):
                return False
        if self._is_behind(errors, -_LEAST_GAIN if race else 0):
            return False
        self.best, self._best_errors, self._best_guesses = setting, errors, guesses
        return True

    def held_out(self) -> Floats:
        """Return the best setting's held-out prediction of each row."""
        predictions = np.full(self._problem.n_rows, np.nan)
        for fold, guesses in zip(self._folds, self._best_guesses, strict=True):
            predictions[fold.test] = guesses
        return predictions

    def add_input(self, values: Floats) -> None:
        """Add the last link's target as an input: `values` in training, predictions in tests."""
        self._squares += np.subtract.outer(values, values) ** 2
        for squares, guesses in zip(self._test_squares, self._best_guesses, strict=True):
            squares += np.subtract.outer(guesses, values) ** 2

    def _predict_fold(self, number: int, kernel: Floats, setting: Setting) -> Floats:
        train, test = self._folds[number]
        train = train[~np.isnan(self._y[train])]
        if not len(train):
            return np.zeros(len(test))
        y, weights = self._y[train], self._problem.weights[train]
        tolerance = _LIBSVM_TOLERANCE if self._is_published else setting.epsilon / 2
        svr = _solve(kernel[np.ix_(train, train)], y, weights, setting, tolerance)
        squares = self._test_squares[number][:, train[svr.support_]]
        return gaussian(2 * setting.gamma * squares) @ svr.dual_coef_[0] + svr.intercept_

    def _is_behind(self, errors: list[float], allowance: float) -> bool:
        if self._best_errors is None:
            return False
        return sum(errors) >= (1 + allowance) * sum(self._best_errors[: len(errors)])

    def _allowance(self, folds_done: int) -> float:
        """Return how far behind chance alone may leave a setting, given the rows and folds seen."""
        return (len(self._folds) / folds_done - 1) / np.sqrt(self._problem.n_rows)


def _walk(trials: _Trials, position: tuple[int, ...], n_inputs: int) -> tuple[int, ...]:
    """Step to a better neighbour on the grid until there is none."""
    seen = set()

    def is_better(there: tuple[int, ...]) -> bool:
        is_on_grid = all(0 <= at < len(axis) for axis, at in zip(_AXES, there, strict=True))
        if there in seen or not is_on_grid:
            return False
        seen.add(there)
        C, epsilon, gamma = (axis[at] for axis, at in zip(_AXES, there, strict=True))
        return trials.challenge(Setting(C, epsilon, gamma / n_inputs), race=True)

    is_better(position)
    moves = [sign * np.array(step) for step in _STEPS for sign in (1, -1)]
    previous = None
    while position != previous:
        previous = position
        for move in moves:
            while is_better(there := tuple(position + move)):
                position = there
    return position


def _rounded(problem: Problem) -> Problem:
    """Round the targets and weights, so that rounding errors cannot move where the solver stops."""
    return replace(problem, Y=on_grid(problem.Y), weights=short_weights(problem.weights))


def _solve(kernel: Floats, y: Floats, weights: Floats, setting: Setting, tolerance: float) -> SVR:
    svr = SVR(
        kernel="precomputed",
        C=setting.C,
        epsilon=setting.epsilon,
        tol=tolerance,
        cache_size=_CACHE_MEGABYTES,
    )
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return svr.fit(kernel, y, sample_weight=weights)
