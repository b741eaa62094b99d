"""Why a row gets its prediction: Shapley values against the training rows that the model keeps.

The worth of a set of columns is the mean prediction for rows that take those columns from the
explained row, and the others from a background row. A column's Shapley value is what it adds to
that worth, on average over the orders in which the columns can join.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from mtreg.base.params import check_real, draw_seed
from mtreg.base.text import json_number
from mtreg.evaluation.results import text_table
from mtreg.model.fitted import FittedModel, fitted_model
from mtreg.numerics.arrays import Floats, Ints, row_blocks
from mtreg.predictors.scaling import Scaler

# What one explained row may cost: predictions, and their cells, which limit a wide table.
_PREDICTIONS = 2**16
_CELLS = 2**25
_FEWEST_BACKGROUND_ROWS = 4
_STANDARD_ERROR = 0.006  # of a target's spread, so that errors stay within 2% of it
_MOST_REPEATS = 8  # times the cost above, to reach that
_BLOCK_CELLS = 2**19
_BANDS = 8


@dataclass(frozen=True, repr=False, eq=False)
class Attribution:
    """Each column's contribution to each prediction, in the targets' units.

    `base + values.sum(axis=1)` is what the model predicts.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> found = mtreg.attribute(mtreg.make_model("br").fit(X, Y), X[:1], effort=0.1)
    >>> list(found.to_dict(row=0))
    ['base', 'prediction', 'contributions']
    """

    base: Floats  # (targets,): the mean prediction for the background rows
    values: Floats  # (rows, columns, targets)
    columns: list[str]  # the table's own, before any encoding
    targets: list[str]
    is_exact: bool  # whether every set of columns was tried on every kept training row

    @property
    def predictions(self) -> Floats:
        """(rows, targets)"""
        return self.base + self.values.sum(axis=1)

    def to_dict(self, *, row: int = 0) -> dict[str, dict[str, Any]]:
        """One row, from 0, as `mtreg explain --row --json` prints it."""

        def named(names: list[str], values: Floats) -> dict[str, float | None]:
            return dict(zip(names, map(json_number, values), strict=True))

        by_target = zip(self.targets, self.values[row].T, strict=True)
        return {
            "base": named(self.targets, self.base),
            "prediction": named(self.targets, self.predictions[row]),
            "contributions": {target: named(self.columns, values) for target, values in by_target},
        }

    def __repr__(self) -> str:
        if len(self.values) == 1:
            heading, figures = "Contributions to the prediction", self.values[0]
        else:
            heading = f"Mean size of the contributions to {len(self.values):,} predictions"
            figures = np.abs(self.values).mean(axis=0)
        return f"{heading}\n{text_table(self.columns, self.targets, figures)}"


def attribute(model: Any, X: Any, *, effort: float = 1.0, random_state: Any = 0) -> Attribution:
    """Split the prediction for each row of X among the table's own columns, by Shapley values.

    They are exact where that takes at most 65,536 predictions a row, times `effort`. Beyond that
    they come from sampled orders of the columns, up to eight times as many where the model is
    rough, and still add up to the prediction.

    Examples
    --------
    >>> import mtreg, numpy as np
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("br").fit(X, Y)
    >>> found = mtreg.attribute(model, X[:2])
    >>> found.values.shape
    (2, 11, 3)
    >>> np.allclose(found.base + found.values.sum(axis=1), model.predict(X[:2]))
    True
    """
    check_real("effort", effort, high=1000)
    seed = draw_seed(random_state)
    fitted = fitted_model(model)
    training = fitted.require_training("explanations")
    predictions = fitted.predict_distribution(X, with_spread=False).mean  # with its warnings
    cells = fitted.encoding.read(X)

    kept, n_columns = training.cells, cells.shape[1]
    budget = int(effort * min(_PREDICTIONS, _CELLS // _width(fitted)))
    n_pairs = max(budget // (2 * (n_columns + 1)), _FEWEST_BACKGROUND_ROWS)
    is_exact = len(kept) * 2**n_columns <= budget
    background = kept if is_exact else _representative_rows(fitted, kept, n_pairs)
    base = fitted.predict(background).mean(axis=0)
    spreads = np.ma.masked_invalid(training.Y).std(axis=0).filled(np.inf)
    tolerance = _STANDARD_ERROR / math.sqrt(effort) * spreads
    if len(background) < len(kept):  # more orders cannot make up for the rows left out
        tolerance[:] = np.inf

    values: Floats = np.zeros((*cells.shape, len(base)))
    for row, own in enumerate(cells):
        if is_exact:
            values[row] = _from_every_set(fitted, own, background)
        else:
            rounds = _rounds_of_orders(fitted, own, background, np.random.default_rng(seed))
            values[row] = _mean_of_rounds(rounds, n_pairs // len(background), tolerance)
    values = _adding_up(values, predictions - base)
    return Attribution(base, values, fitted.encoding.columns, fitted.targets.names, is_exact)


def in_bands(found: Attribution, spectrum: list[str]) -> Attribution:
    """With a long spectrum summed over a few bands, since one channel adds next to nothing."""
    if len(spectrum) < 2 * _BANDS:
        return found
    places = {name: [place] for place, name in enumerate(found.columns)}
    for band in np.array_split(np.array(spectrum, dtype=object), _BANDS):
        places[f"{band[0]} to {band[-1]}"] = [places.pop(channel)[0] for channel in band]
    sums = [found.values[:, own].sum(axis=1) for own in places.values()]
    return replace(found, values=np.stack(sums, axis=1), columns=list(places))


def _from_every_set(fitted: FittedModel, own: Floats, background: Floats) -> Floats:
    """Shapley's formula: every set of columns, on every background row."""
    n_rows, n_columns = background.shape
    # The share of the orders in which a column finds a given set of this size before it.
    shares = np.array([1 / math.comb(n_columns - 1, size) for size in range(n_columns)] + [0])
    values: Any = 0
    for sets in row_blocks(2**n_columns, max(_BLOCK_CELLS // (n_rows * _width(fitted)), 1)):
        is_taken = np.arange(sets.start, sets.stop)[:, None] >> np.arange(n_columns) & 1
        mixed = np.where(is_taken[:, None], own, background).reshape(-1, n_columns)
        worths = fitted.predict(mixed).reshape(len(is_taken), n_rows, -1).mean(axis=1)
        sizes = is_taken.sum(axis=1, keepdims=True)
        values += np.where(is_taken, shares[sizes - 1], -shares[sizes]).T @ worths
    return values / n_columns


def _rounds_of_orders(
    fitted: FittedModel, own: Floats, background: Floats, rng: np.random.Generator
) -> Iterator[tuple[Floats, Floats]]:
    """Endless estimates and their variances, each from one random order per background row.

    An order is walked forward and backward, which is exact where columns interact only in pairs.
    The variance is judged by how far the two walks differ, and so is mostly too large.
    """
    n_rows, n_columns = background.shape
    while True:
        turns = rng.permuted(np.tile(np.arange(n_columns), (n_rows, 1)), axis=1)
        forward, backward = (
            _walk(fitted, own, background, t) for t in (turns, n_columns - 1 - turns)
        )
        variances = ((forward - backward) ** 2).mean(axis=0) / (4 * n_rows)
        yield (forward + backward).mean(axis=0) / 2, variances


def _walk(fitted: FittedModel, own: Floats, background: Floats, turns: Ints) -> Floats:
    """(rows, columns, targets): what each column adds, when in its turn it takes its own value."""
    n_rows, n_stops = len(background), len(own) + 1
    blocks = []
    for block in row_blocks(n_rows * n_stops, max(_BLOCK_CELLS // _width(fitted), 1)):
        rows, stops = np.divmod(np.arange(block.start, block.stop), n_stops)
        blocks.append(fitted.predict(np.where(turns[rows] < stops[:, None], own, background[rows])))
    steps = np.diff(np.vstack(blocks).reshape(n_rows, n_stops, -1), axis=1)
    return np.take_along_axis(steps, turns[:, :, None], axis=1)


def _mean_of_rounds(
    rounds: Iterator[tuple[Floats, Floats]], fewest: int, tolerance: Floats
) -> Floats:
    """A rough model, such as a deep tree, gets more rounds, until its standard errors are small."""
    total: Any = 0
    variances: Any = 0
    for count, (estimate, variance) in enumerate(islice(rounds, _MOST_REPEATS * fewest), start=1):
        total, variances = total + estimate, variances + variance
        if count >= fewest and (np.sqrt(variances) <= count * tolerance).all():
            break
    return total / count


def _width(fitted: FittedModel) -> int:
    return len(fitted.encoding.columns) + len(fitted.targets.names)


def _representative_rows(fitted: FittedModel, cells: Floats, count: int) -> Floats:
    """At most `count` rows, whose mean inputs and predictions are near those of all the rows.

    This is herding: each next row is the one that best cancels the error of the mean so far.
    """
    if len(cells) <= count:
        return cells
    parts = (fitted.encoding.expand(cells), fitted.predict(cells))
    ones = np.ones(len(cells))
    points = np.hstack([Scaler.fit(p, ones).transform(p) / np.sqrt(p.shape[1]) for p in parts])
    costs = (points**2).sum(axis=1) / 2
    chosen = []
    for _ in range(count):
        chosen.append(costs.argmin())
        costs += points @ points[chosen[-1]]
        costs[chosen[-1]] = np.inf
    return cells[chosen]


def _adding_up(values: Floats, totals: Floats) -> Floats:
    """Share out the rounding error: a row's prediction rounds differently in each batch."""
    sizes = np.abs(values)
    shares = sizes / np.maximum(sizes.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    return values + shares * (totals - values.sum(axis=1))[:, None]
