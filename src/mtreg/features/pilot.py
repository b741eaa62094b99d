"""The pilot model, which takes milliseconds, to try a choice on before the real fit."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from mtreg.numerics.arrays import (
    Bools,
    Floats,
    Ints,
    measured_mean,
    row_blocks,
    row_labels,
    spaced_rows,
)
from mtreg.numerics.kernels import kernel_matrix, whitener
from mtreg.numerics.ridge import RidgeEigenbasis
from mtreg.predictors.scaling import Scaler

_FEWEST_ROWS, _MOST_ROWS = 400, 2000  # the sample is a fifth of the table, within these sizes
_LANDMARKS = 80
_MOST_INPUTS = 60
_WIDTH = 2.5
_PENALTIES = np.logspace(-5, 4, 13)
_BLOCK_ROWS, _BLOCK_TARGETS = 8192, 50


def pilot_rows(weights: Floats) -> Ints:
    """Return the rows that a pilot model is fitted on."""
    counted = np.flatnonzero(weights)
    return counted[spaced_rows(len(counted), np.clip(len(counted) // 5, _FEWEST_ROWS, _MOST_ROWS))]


class RidgeTrials:
    """Ridge regressions that choose a design and a penalty for each target by leave-one-out."""

    def __init__(self, designs: list[Floats], weights: Floats, duplicates: Ints) -> None:
        self.designs, self.weights, self._duplicates = designs, weights / weights.mean(), duplicates
        self._decomposed: dict[bytes, list[RidgeEigenbasis]] = {}

    def leave_one_out(self, Y: Floats) -> Floats:
        """Return the leave-one-out prediction of each measured cell, and NaN for a missing one."""
        held_out = np.full(Y.shape, np.nan)
        for rows, columns, _, predictions in self._best(Y):
            held_out[np.ix_(rows, columns)] = predictions
        return held_out

    def solve(self, Y: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients of all the designs side by side, and the intercepts."""
        coefs = [np.zeros((design.shape[1], Y.shape[1])) for design in self.designs]
        intercept = np.zeros(Y.shape[1])
        for rows, columns, best, _ in self._best(Y):
            designs, penalties = divmod(best, len(_PENALTIES))
            for column, design, penalty in zip(columns, designs, penalties, strict=True):
                fit = self._of(rows)[design].solve(Y[rows, column, None], _PENALTIES[penalty])
                coefs[design][:, [column]], intercept[[column]] = fit
        return np.vstack(coefs), intercept

    def _best(self, Y: Floats) -> Iterator[tuple[Bools, Ints, Ints, Floats]]:
        """Yield the rows, columns, best settings and predictions of targets measured together."""
        patterns: dict[bytes, list[int]] = {}
        for column, is_measured in enumerate(~np.isnan(Y.T)):
            if is_measured.sum() > 1:
                patterns.setdefault(is_measured.tobytes(), []).append(column)
        for alike in patterns.values():
            rows = ~np.isnan(Y[:, alike[0]])
            duplicates = np.unique(self._duplicates[rows], return_inverse=True)[1]
            for block in row_blocks(len(alike), _BLOCK_TARGETS):
                columns = np.array(alike[block])
                part = Y[np.ix_(rows, columns)]
                paths = np.hstack(
                    [s.leave_one_out(part, _PENALTIES, duplicates) for s in self._of(rows)]
                )
                errors = np.einsum("i,ipt->pt", self.weights[rows], (paths - part[:, None]) ** 2)
                best = errors.argmin(axis=0)
                yield rows, columns, best, paths[:, best, np.arange(len(columns))]

    def _of(self, rows: Bools) -> list[RidgeEigenbasis]:
        if (key := rows.tobytes()) not in self._decomposed:
            weights = self.weights[rows]
            self._decomposed[key] = [
                RidgeEigenbasis.of_features(d[rows], weights) for d in self.designs
            ]
        return self._decomposed[key]


class Pilot(RidgeTrials):
    """Ridge regression on the inputs alone, or with a kernel's features too, as suits a target.

    The `Y` that the constructor takes only decides which inputs matter.
    """

    def __init__(self, inputs: Floats, Y: Floats, weights: Floats) -> None:
        self.n_inputs, self._scaler = inputs.shape[1], Scaler.fit(inputs, weights)
        X = self._scaler.transform(inputs)
        relevance = _relevance(X, Y)
        self._kept = np.argsort(-relevance, kind="stable")[:_MOST_INPUTS]
        self._metric = np.sqrt(relevance[self._kept] / relevance[self._kept].sum()) / _WIDTH
        self._landmarks = X[spaced_rows(len(X), _LANDMARKS)][:, self._kept] * self._metric
        self._whitener = whitener(kernel_matrix("matern", self._landmarks, self._landmarks))
        super().__init__(self._designs(inputs), weights, row_labels(X[:, self._kept]))

    def predict(self, Y: Floats, inputs: Floats) -> Floats:
        """Fit to the targets Y of the pilot's rows, and predict the rows `inputs`."""
        coef, intercept = self.solve(Y)
        blocks = (inputs[rows] for rows in row_blocks(len(inputs), _BLOCK_ROWS))
        return np.vstack([np.hstack(self._designs(block)) @ coef + intercept for block in blocks])

    def input_skew(self, y: Floats, rows: Bools) -> float:
        """Return the inputs' mean absolute skew, weighted by their relevance to y in `rows`."""
        X = self.designs[0]  # standardised
        has_tail = ((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)  # false for a flag
        skews = np.abs(np.average(X**3, axis=0, weights=self.weights)) * has_tail
        return float(np.average(skews, weights=_relevance(X[rows], y[:, None])))

    def _designs(self, inputs: Floats) -> list[Floats]:
        X = self._scaler.transform(inputs)[:, self._kept]
        points = X * self._metric
        curves = kernel_matrix("matern", points, self._landmarks) @ self._whitener
        return [X, np.hstack([points, curves])]


def linear_trend(inputs: Floats, Y: Floats, weights: Floats) -> Floats:
    """Predict every cell of Y by a ridge regression that has not seen it."""
    rows = pilot_rows(weights)
    scaler = Scaler.fit(inputs[rows], weights[rows])
    trials = RidgeTrials([scaler.transform(inputs[rows])], weights[rows], row_labels(inputs[rows]))
    coef, intercept = trials.solve(Y[rows])
    trend = scaler.transform(inputs) @ coef + intercept
    held_out = trials.leave_one_out(Y[rows])
    trend[rows] = np.where(np.isnan(held_out), trend[rows], held_out)
    return trend


def _relevance(X: Floats, Y: Floats) -> Floats:
    """Return each input's relevance: the share of the ranks that it or its square explains."""
    ranks = rankdata(Y, axis=0, nan_policy="omit")
    ranks = np.nan_to_num(ranks - measured_mean(ranks, np.ones(len(Y))))
    ranks /= np.linalg.norm(ranks, axis=0) + 1e-12
    shares = np.zeros(X.shape[1])
    for terms in (X, X**2 - (X**2).mean(axis=0)):
        shares += ((ranks.T @ terms / (np.linalg.norm(terms, axis=0) + 1e-6)) ** 2).mean(axis=0)
    return shares + 0.05 * shares.mean() + 1e-12
