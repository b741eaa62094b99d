"""Finding each input's dead time and averaging.

Lags are picked one at a time, from a grid of dead times and time constants for every column, by
how much they lower the error of a linear model (orthogonal least squares). Forward folds repeat
that search on earlier rows only, and so decide how many lags are worth having, if any.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Self

import numpy as np

from mtreg.features.history import History, Log
from mtreg.numerics.arrays import Bools, Floats, Ints, measured_mean, spaced_rows
from mtreg.numerics.ridge import RidgeEigenbasis

# The ages that are tried, in steps of the log: every one up to 64, and then 16 to each doubling, up
# to 1,024.
_AGES = np.concatenate([np.arange(1, 65), *(np.arange(17, 33) * 2**k for k in range(2, 6))])
_TIME_CONSTANTS = np.array([0, 1.5, 3, 6, 12, 24, 48, 96, 192])
_RESPONSE_LENGTH = 4  # in time constants, after which 2% of a response is left
_LONGEST_MEMORY = 1 / 6  # as a share of the log's rows
_COUNTS = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_PENALTIES = 10.0 ** np.arange(-5, 1)  # of ridge regression, per row
_FOLDS = 4
# For any history at all, some target must save this share of its error. Slighter gains are often
# those of a season, and turn into losses as the process drifts.
_LEAST_GAIN = 0.15
_TOLERANCE = 0.01  # fewer lags are preferred if their error is within this share of the least
_FEWEST_ROWS = 20
# In a slow signal, some distant past always fits by chance. So a lag's gain is divided by this
# power of its mean age.
_PREFERENCE_FOR_RECENT = 0.4
# These bound the cost of the search.
_MOST_ROWS, _MOST_COLUMNS, _MOST_TARGETS, _MOST_CELLS = 3000, 48, 8, 6_000_000

Lag = tuple[int, int]  # a response and a column


@dataclass(frozen=True)
class HistoryChoice:
    history: History | None  # None if the past does not help
    gain: float  # the share of a linear model's error on later rows that the history saves


def choose_history(
    names: list[str], times: Floats, cells: Floats, can_lag: Bools, Y: Floats
) -> HistoryChoice:
    """Choose the lags of the named columns, for rows in time order. Targets may be missing."""
    steps = np.diff(np.unique(times))
    ages = _AGES[: np.searchsorted(_AGES, _LONGEST_MEMORY * len(steps), side="right")]
    targets = np.flatnonzero(((~np.isnan(Y)).sum(axis=0) >= _FEWEST_ROWS) & _varies(Y))
    columns = np.flatnonzero(can_lag & _varies(cells))
    if not (len(ages) and len(targets) and len(columns)):
        return HistoryChoice(None, 0.0)

    Y = _standardised(Y[:, targets[spaced_rows(len(targets), _MOST_TARGETS)]])
    step = float(np.median(steps))
    search, kept = _Search.of(times, _standardised(cells[:, columns]), Y, ages, step)
    by_target = search.forward_errors()
    errors = by_target.mean(axis=1)
    gain = float(1 - errors.min() / errors[0]) if errors[0] > 1e-3 else 0.0
    is_helped = by_target.min(axis=0) < (1 - _LEAST_GAIN) * by_target[0]
    if gain < _TOLERANCE or not is_helped.any():
        return HistoryChoice(None, 0.0)

    count = _COUNTS[np.argmax(errors <= (1 + _TOLERANCE) * errors.min())]
    lags = sorted(islice(search.best_lags(), count), key=lambda lag: lag[::-1])
    if not lags:
        return HistoryChoice(None, 0.0)
    responses, places = np.transpose(lags)
    weights = search.responses[responses]
    is_read = weights.any(axis=0)
    used, lagged = np.unique(places, return_inverse=True)
    sources = columns[kept][used]
    history = History(
        columns=[names[source] for source in sources],
        means=measured_mean(cells[:, sources], np.ones(len(cells))),
        delays=step * np.append(0, ages)[search.half_ages(lags)[used]],
        ages=step * ages[is_read],
        weights=weights[:, is_read],
        sources=lagged,
    )
    return HistoryChoice(history, gain)


@dataclass(frozen=True)
class _Search:
    """The data for the search for lags: standardised measured rows, with their columns' past."""

    present: Floats  # (rows, columns)
    past: Floats  # (columns, rows, ages)
    Y: Floats
    responses: Floats  # (responses, ages): the weights that a lag may have
    ages: Ints

    @classmethod
    def of(cls, times: Floats, X: Floats, Y: Floats, ages: Ints, step: float) -> tuple[Self, Ints]:
        """Return the search on a sample of a log's rows, and the columns that it looks at."""
        most = min(_MOST_ROWS, _MOST_CELLS // (len(ages) * min(X.shape[1], _MOST_COLUMNS)))
        # Rows are sampled for each target, so that one that is seldom measured is not lost.
        measured = [np.flatnonzero(~np.isnan(target)) for target in Y.T]
        rows = np.unique(np.concatenate([own[spaced_rows(len(own), most)] for own in measured]))
        rows = rows[spaced_rows(len(rows), most)]
        log = Log.of([""] * X.shape[1], times, X)
        earlier = log.earlier_rows(times[rows], step * ages)
        present = np.nan_to_num(X[rows])

        def past_of(column: int) -> Floats:
            own = present[:, column, None]
            return own + log.changes_since(earlier, own, [column])[:, :, 0]

        kept = np.arange(X.shape[1])
        if len(kept) > _MOST_COLUMNS:
            likeness = [
                np.abs(np.nan_to_num(Y[rows]).T @ past_of(at)).max() for at in kept.tolist()
            ]
            kept = np.sort(np.argsort(likeness)[-_MOST_COLUMNS:])
        past = np.array([past_of(column) for column in kept.tolist()])
        return cls(present[:, kept], past, Y[rows], _responses(ages), ages), kept

    def forward_errors(self) -> Floats:
        """Return the error on later rows of a ridge regression, as (counts of lags, targets)."""
        ends = np.linspace(0, len(self.Y), _FOLDS + 2).astype(int)[1:]
        squares = np.zeros((len(_COUNTS), len(_PENALTIES), self.Y.shape[1]))
        for start, end in pairwise(ends):
            earlier = self._rows(slice(start))
            lags = list(islice(earlier.best_lags(), _COUNTS[-1]))
            features = self._rows(slice(end)).features(lags)
            for place, count in enumerate(_COUNTS):
                X = features[:, : self.present.shape[1] + count]
                errors = earlier.ridge_path(X[:start], X[start:]) - self.Y[start:end, None]
                # A fold with more rows to learn from is more like the final fit.
                squares[place] += start * np.nansum(errors**2, axis=0)
        totals = sum(
            start * (~np.isnan(self.Y[start:end])).sum(axis=0) for start, end in pairwise(ends)
        )
        return np.sqrt(squares.min(axis=1) / np.maximum(totals, 1))

    def best_lags(self) -> Iterator[Lag]:
        """Yield lags in turn, each the one that adds most to those before, over all targets."""
        fits = [
            _LeastSquares(self._rows(rows), targets) for rows, targets in self._complete_parts()
        ]
        handicaps = (self.responses @ self.ages) ** _PREFERENCE_FOR_RECENT
        while fits := [fit for fit in fits if fit.has_room]:
            gains = np.sum([fit.gains() for fit in fits], axis=0) / handicaps
            column, response = np.unravel_index(gains.argmax(), gains.shape)
            if gains[column, response] < 1e-9:
                return
            yield int(response), int(column)
            for fit in fits:
                fit.add((int(response), int(column)))

    def features(self, lags: list[Lag]) -> Floats:
        lagged = [self.past[column] @ self.responses[response] for response, column in lags]
        return np.column_stack([self.present, *lagged])

    def ridge_path(self, X: Floats, later: Floats) -> Floats:
        """Fit a ridge path to X and predict the `later` rows, as (rows, penalties, targets)."""
        path = np.zeros((len(later), len(_PENALTIES), self.Y.shape[1]))
        for rows, targets in self._complete_parts():
            Y = self.Y[rows][:, targets]
            spectrum = RidgeEigenbasis.of_features(X[rows], np.ones(len(Y)))
            path[:, :, targets] = spectrum.predict_path(later, Y, len(Y) * _PENALTIES)
        return path

    def half_ages(self, lags: list[Lag]) -> Ints:
        """Return, for each column, the index of the age by which half its effect has arrived."""
        X, n_columns = self.features(lags), self.present.shape[1]
        sizes = np.zeros((n_columns, 1 + len(self.ages)))
        for rows, targets in self._complete_parts():
            Y = self.Y[rows][:, targets]
            coef, _ = RidgeEigenbasis.of_features(X[rows], np.ones(len(Y))).solve(Y, 1e-3 * len(Y))
            impulse = np.zeros((*sizes.shape, len(targets)))
            impulse[:, 0] = coef[:n_columns]
            for (response, column), effects in zip(lags, coef[n_columns:], strict=True):
                impulse[column, 1:] += np.outer(self.responses[response], effects)
            sizes += np.abs(impulse).sum(axis=2)
        arrived = sizes.cumsum(axis=1)
        return np.argmax(arrived >= arrived[:, -1:] / 2, axis=1)

    def _rows(self, rows: Ints | slice) -> Self:
        return replace(self, present=self.present[rows], past=self.past[:, rows], Y=self.Y[rows])

    def _complete_parts(self) -> Iterator[tuple[Ints | slice, Ints]]:
        """Yield the rows and the targets of each set of targets that are measured together."""
        patterns: dict[bytes, list[int]] = {}
        for target, is_measured in enumerate(~np.isnan(self.Y.T)):
            if is_measured.sum() > 1:
                patterns.setdefault(is_measured.tobytes(), []).append(target)
        for pattern, targets in patterns.items():
            is_measured = np.frombuffer(pattern, dtype=bool)
            rows = slice(None) if is_measured.all() else np.flatnonzero(is_measured)
            yield rows, np.array(targets)


class _LeastSquares:
    """A growing linear fit of some targets, which knows what each possible lag would add to it."""

    def __init__(self, search: _Search, targets: Ints) -> None:
        self._past, self._responses = search.past, search.responses
        self._residuals = search.Y[:, targets]
        self._basis = np.empty((len(self._residuals), 0))
        grams = self._past.transpose(0, 2, 1) @ self._past
        # Each lag's squared length outside the basis, as (columns, responses).
        self._lengths = np.einsum("cra,ra->cr", self._responses @ grams, self._responses)
        self._products = self._products_with(self._residuals)
        self._extend(np.ones((len(self._residuals), 1)))
        # A lag that nearly repeats what the fit has would need a huge coefficient.
        self._floor = 1e-3 * self._lengths.clip(0) + 1e-9
        # With few rows, all the present values together would leave nothing to explain.
        if 4 * search.present.shape[1] <= len(self._residuals):
            self._extend(search.present)

    @property
    def has_room(self) -> bool:
        return 2 * self._basis.shape[1] < len(self._basis)

    def gains(self) -> Floats:
        """Return by how much each lag would lower the sum of the targets' errors, in proportion."""
        errors = np.sqrt((self._residuals**2).mean(axis=0)) + 1e-6
        saved = self._products**2 @ (1 / errors) / len(self._residuals)
        return saved / (self._lengths.clip(0) + self._floor)

    def add(self, lag: Lag) -> None:
        response, column = lag
        self._extend(self._past[column] @ self._responses[response, :, None])

    def _extend(self, features: Floats) -> None:
        features = features - self._basis @ (self._basis.T @ features)
        directions, sizes, _ = np.linalg.svd(features, full_matrices=False)
        directions = directions[:, sizes > 1e-6]
        overlaps, explained = self._products_with(directions), directions.T @ self._residuals
        self._basis = np.hstack([self._basis, directions])
        self._residuals = self._residuals - directions @ explained
        self._lengths -= (overlaps**2).sum(axis=2)
        self._products -= overlaps @ explained

    def _products_with(self, vectors: Floats) -> Floats:
        """Return all lags' inner products with vectors, as (columns, responses, vectors)."""
        return self._responses @ (self._past.transpose(0, 2, 1) @ vectors)


def _responses(ages: Ints) -> Floats:
    """Return the weights of each dead time and time constant that fit within the ages."""
    widths = np.diff(ages, prepend=0)
    responses = [np.eye(len(ages))]
    for constant in _TIME_CONSTANTS[1:]:
        length = _RESPONSE_LENGTH * constant
        elapsed = ages - ages[ages + length <= ages[-1], None]
        decay = np.exp(-elapsed.clip(0) / constant)
        responses.append(np.where((elapsed >= 0) & (elapsed <= length), widths * decay, 0))
    weights = np.concatenate(responses)
    return weights / weights.sum(axis=1, keepdims=True)


def _varies(values: Floats) -> Bools:
    return np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)


def _standardised(values: Floats) -> Floats:
    """Standardise each column, and clip its outliers so that they cannot steer the search."""
    low, high = np.nanquantile(values, [0.01, 0.99], axis=0)
    reach = np.where(high > low, high - low, np.inf)
    values = values.clip(low - reach, high + reach)
    ones = np.ones(len(values))
    centred = values - measured_mean(values, ones)
    return centred / np.sqrt(measured_mean(centred**2, ones))
