"""How large each target's error is expected to be, row by row."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.core.folds import shuffled_folds
from mtreg.core.params import draw_seed
from mtreg.core.problem import Problem
from mtreg.io import frames
from mtreg.learners.forests import random_forest
from mtreg.learners.linear import linear
from mtreg.numerics.arrays import Floats, Ints, measured_mean
from mtreg.predictors.primitives import Predictor
from mtreg.predictors.scaling import Scaler
from mtreg.preprocessing.schema import match_names
from mtreg.preprocessing.surprises import tallying_surprises
from mtreg.table_model.cross_fitting import HeldOut, Sample

FEWEST_ROWS_TO_ADAPT = 200
_MOST_ROWS = 10_000
_USUAL_MISS_RATE = 0.1
_FEWEST_ERRORS_BEYOND = 6
_TREND_FOLDS = 5
_TREES = 25
_LARGEST_RELATIVE_ERROR = 6.0  # a few wild errors must not choose the splits
_SMALLEST_FACTOR = 0.15
_STRENGTHS = (0.5, 0.75, 1.0, 1.25)
_OWN_SHARES = (0.0, 0.5, 1.0)
_STANDARD_ERRORS_OF_GAIN = 2.0


@storable("interval-clues")
@dataclass(frozen=True)
class Clues:
    """What the size of an error may depend on: the inputs as numbers, and the predictions."""

    names: list[str]  # none for an array
    numeric: list[int]  # the columns to read if the model has no encoding of its own

    def __post_init__(self) -> None:
        limit = len(self.names) or np.inf
        require(all(0 <= place < limit for place in self.numeric), "the inputs of intervals")

    @classmethod
    def of(cls, table: Any) -> Self:
        kinds = (frames.column_values(table, place).dtype.kind for place in range(table.shape[1]))
        numeric = [place for place, kind in enumerate(kinds) if kind in "fiub"]
        return cls(frames.input_names(table) if frames.is_frame(table) else [], numeric)

    def read(self, model: Any, X: Any, predictions: Floats) -> Floats:
        if hasattr(model, "encoding_"):
            with tallying_surprises():
                columns = [model.encoding_.transform(X)]
        else:
            table, places = frames.as_table(X), self.numeric
            if self.names and frames.is_frame(table):
                places = match_names([self.names[p] for p in places], frames.input_names(table))
            columns = [frames.column_values(table, place) for place in places]
        return np.nan_to_num(np.column_stack([*columns, predictions]).astype(np.float64))


@storable("interval-shape")
@dataclass(frozen=True)
class Shape:
    """A factor around 1 for each row and target, from a forest fitted to relative errors."""

    clues: Clues
    scaler: Scaler
    trend: Predictor  # one more clue, along which errors grow: trees cannot cut diagonally
    forest: Predictor
    own_share: float  # of a target's own factor; the rest is the mean over the targets
    strength: float  # 1 takes the forest at its word

    def __post_init__(self) -> None:
        require(0 <= self.own_share <= 1 and 0 < self.strength < np.inf, "the shape of intervals")

    def factors(self, model: Any, X: Any, predictions: Floats) -> Floats:
        clues = self.scaler.transform(self.clues.read(model, X, predictions))
        expected = self.forest.predict(np.column_stack([clues, self.trend.predict(clues)]))
        return _tempered(expected, self.own_share, self.strength)


@storable("interval-spread")
@dataclass(frozen=True)
class Spread:
    """The unit in which errors are compared between targets and between rows."""

    scale: Floats  # per target; 0 for a constant that is predicted exactly
    shape: Shape | None = None

    def __post_init__(self) -> None:
        is_valid = np.isfinite(self.scale) & (self.scale >= 0)
        require(self.scale.ndim == 1 and is_valid.all(), "the scale of intervals")

    @classmethod
    def fit(
        cls, model: Any, sample: Sample, seen: HeldOut, *, adaptive: bool, rng: np.random.Generator
    ) -> Self:
        """Learn from held-out errors. It follows the row only where that clearly fits better."""
        seen = seen.at_most(_MOST_ROWS, rng)
        errors = np.abs(seen.residuals(sample))
        shape = None
        if adaptive and len(errors) >= FEWEST_ROWS_TO_ADAPT:
            shape, factors = _learn_shape(model, sample, seen, errors, rng)
            errors = errors / factors
        miss_rate = _USUAL_MISS_RATE / errors.shape[1]
        scale = np.array([_tail_size(column, miss_rate) for column in errors.T])
        if not (scale > 0).all():  # no error was seen, yet a later row may have one
            extent = np.nanmax(sample.Y, axis=0) - np.nanmin(sample.Y, axis=0)
            scale = np.where(scale > 0, scale, extent)
        return cls(scale, shape)

    def at(self, model: Any, X: Any, predictions: Floats) -> Floats:
        """The unit for each row of X and each target."""
        if self.shape is None:
            return np.broadcast_to(self.scale, predictions.shape)
        return self.scale * self.shape.factors(model, X, predictions)


def _tail_size(errors: Floats, miss_rate: float) -> float:
    """About the error that this share of the rows exceed, averaged over the neighbouring ranks.

    In such units every target misses the box about equally often, however heavy its tail.
    """
    largest = np.sort(errors[~np.isnan(errors)])[::-1]
    if not len(largest):
        return 0.0
    rank = min(max(miss_rate * len(largest), _FEWEST_ERRORS_BEYOND), len(largest) / 2)
    tail = largest[int(rank / 2) : int(1.5 * rank) + 1].mean()
    return float(max(tail, _SMALLEST_FACTOR * np.sqrt(np.mean(largest**2))))


def _learn_shape(
    model: Any, sample: Sample, seen: HeldOut, errors: Floats, rng: np.random.Generator
) -> tuple[Shape | None, Floats]:
    """The shape, if it clearly helps, and its factors for these rows had it not seen them."""
    ones = np.ones(len(errors))
    typical = measured_mean(errors, ones)
    relative = np.minimum(errors / np.where(typical > 0, typical, np.nan), _LARGEST_RELATIVE_ERROR)
    relative /= measured_mean(relative, ones)
    row_means = np.nan_to_num(measured_mean(relative.T, np.ones(errors.shape[1])), nan=1.0)
    filled = np.where(np.isnan(relative), row_means[:, None], relative)

    X = frames.take_rows(sample.X, seen.rows)
    clues = Clues.of(X)
    units = sample.units_of(seen.rows)
    values = clues.read(model, X, seen.predictions)
    scaler = Scaler.fit(values, ones)
    values, seed = scaler.transform(values), draw_seed(rng)
    # Folds, since a leave-one-out trend would betray each row's own error to the trees.
    folds = shuffled_folds(units, _TREND_FOLDS, rng)
    trend = linear(Problem(values, row_means[:, None] - 1, ones, folds, seed))
    values = np.column_stack([values, trend.held_out_or_fitted(values)])
    problem = Problem(values, filled, ones, [] if sample.groups is None else folds, seed)
    leaf_size = round(np.sqrt(len(errors)))
    forest, expected, _ = random_forest(
        problem, n_trees=_TREES, max_features=None, leaf_size=leaf_size
    )
    expected = np.nan_to_num(expected, nan=1.0)

    gains = {
        setting: _gain_per_row(relative, _tempered(expected, *setting))
        for setting in product(_OWN_SHARES, _STRENGTHS)
    }
    best = max(gains, key=lambda setting: gains[setting].sum())
    if not _is_clear(gains[best], units):
        return None, np.ones(errors.shape)
    return Shape(clues, scaler, trend.predictor, forest, *best), _tempered(expected, *best)


def _tempered(expected: Floats, own_share: float, strength: float) -> Floats:
    mixed = own_share * expected + (1 - own_share) * expected.mean(axis=1, keepdims=True)
    return np.maximum(1 + strength * (mixed - 1), _SMALLEST_FACTOR)


def _gain_per_row(relative: Floats, factors: Floats) -> Floats:
    """The rise in Laplace log likelihood over a factor of 1."""
    return np.nansum(relative - relative / factors - np.log(factors), axis=1)


def _is_clear(gains: Floats, units: Ints) -> bool:
    per_unit = np.bincount(np.unique(units, return_inverse=True)[1], gains)
    standard_error = per_unit.std() / np.sqrt(len(per_unit))
    return len(per_unit) > 1 and per_unit.mean() > _STANDARD_ERRORS_OF_GAIN * standard_error
