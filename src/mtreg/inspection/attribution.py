"""Why a row gets its prediction: Shapley values against the training rows that the model keeps.

The worth of a set of columns is the mean prediction for rows that take those columns from the
explained row, and the others from a background row. A column's Shapley value is what it adds to
that worth, on average over the orders in which the columns can join. So it is a weighted sum of
predictions for mixed rows; the exact and the sampled method differ only in the rows and weights.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mtreg.core.params import check_real, draw_seed
from mtreg.core.results import json_number, text_table
from mtreg.numerics.arrays import Bools, Floats, Ints, row_blocks
from mtreg.predictors.scaling import Scaler
from mtreg.table_model.fitted import FittedModel, fitted_model

# What one explained row may cost: predictions, and their cells, which limit a wide table.
_PREDICTIONS = 2**16
_CELLS = 2**25
_FEWEST_BACKGROUND_ROWS = 4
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


class _Terms(NamedTuple):
    """Some terms of the sum: mixed rows, and what each one's prediction counts for each column."""

    donors: Ints  # (terms,): the background row
    is_taken: Bools  # (terms, columns): the cell comes from the explained row
    weights: Floats  # (terms, columns)


def attribute(model: Any, X: Any, *, effort: float = 1.0, random_state: Any = 0) -> Attribution:
    """Split the prediction for each row of X among the table's own columns, by Shapley values.

    They are exact where that takes at most 65,536 predictions a row, times `effort`. Beyond that
    they come from sampled orders of the columns, and still add up to the prediction.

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
    rng = np.random.default_rng(draw_seed(random_state))
    fitted = fitted_model(model)
    background = fitted.require_training("explanations").cells
    predictions = fitted.predict_distribution(X, with_spread=False).mean  # with its warnings
    cells = fitted.encoding.read(X)

    n_columns = cells.shape[1]
    width = n_columns + len(fitted.targets.names)
    budget = int(effort * min(_PREDICTIONS, _CELLS // width))
    block = max(_BLOCK_CELLS // width, 1)
    is_exact = len(background) * 2**n_columns <= budget
    if is_exact:
        all_terms = _every_set(len(background), n_columns, block)
    else:
        n_pairs = max(budget // (2 * (n_columns + 1)), _FEWEST_BACKGROUND_ROWS)
        background = _representative_rows(fitted, background, n_pairs)
        n_rounds = n_pairs // len(background)
        all_terms = _sampled_orders(len(background), n_columns, n_rounds, block, rng)

    base = fitted.predict(background).mean(axis=0)
    values: Floats = np.zeros((*cells.shape, len(base)))
    for donors, is_taken, weights in all_terms:
        others = background[donors]
        for row, own in enumerate(cells):
            values[row] += weights.T @ (fitted.predict(np.where(is_taken, own, others)) - base)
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


def _every_set(n_rows: int, n_columns: int, block: int) -> Iterator[_Terms]:
    """Shapley's formula: every set of columns, on every background row."""
    # The share of the orders in which a column finds a given set of this size before it.
    shares = np.array([1 / math.comb(n_columns - 1, size) for size in range(n_columns)] + [0])
    shares /= n_columns * n_rows
    for terms in row_blocks(n_rows * 2**n_columns, block):
        sets, donors = np.divmod(np.arange(terms.start, terms.stop), n_rows)
        is_taken = (sets[:, None] >> np.arange(n_columns) & 1).astype(bool)
        sizes = is_taken.sum(axis=1, keepdims=True)
        yield _Terms(donors, is_taken, np.where(is_taken, shares[sizes - 1], -shares[sizes]))


def _sampled_orders(
    n_rows: int, n_columns: int, n_rounds: int, block: int, rng: np.random.Generator
) -> Iterator[_Terms]:
    """Walks from each background row to the explained row, which change one column a step.

    Each random order is also walked backward. That makes the result exact for a model in which
    columns interact only in pairs.
    """
    forward = rng.permuted(np.tile(np.arange(n_columns), (n_rounds * n_rows, 1)), axis=1)
    turns = np.vstack([forward, n_columns - 1 - forward])  # (walks, columns)
    for terms in row_blocks(len(turns) * (n_columns + 1), block):
        walks, steps = np.divmod(np.arange(terms.start, terms.stop), n_columns + 1)
        wait = turns[walks] - steps[:, None]  # -1 for the column that joined last, 0 for the next
        weights = np.subtract(wait == -1, wait == 0, dtype=float) / len(turns)
        yield _Terms(walks % n_rows, wait < 0, weights)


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
