"""Accumulated local effects (Apley and Zhu, 2020), which show what one input does.

Each training row is moved only between the two grid values next to its own, and the mean changes
of the prediction are summed along the grid. So the model is never asked about combinations far
from the data, as it is by a partial dependence when inputs are correlated.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mtreg.base.errors import InputError
from mtreg.base.params import check_int
from mtreg.evaluation.results import Importance
from mtreg.io.names import distinct_names, find_column
from mtreg.model.fitted import FittedModel, fitted_model
from mtreg.numerics.arrays import Floats
from mtreg.predictors.scaling import Scaler

CATEGORICAL_KINDS = ("category", "codes")

_BINS = 20
_DAY = 86_400.0
_PREDICTIONS_TO_RANK = 10_000
_FEWEST_ROWS_TO_RANK = 16


class Effect(NamedTuple):
    """One column's curves, which average to zero over the training rows."""

    kind: str
    grid: Floats  # (points,): the column's values as cells
    values: pl.Series  # the grid in the table's own terms, under the column's name
    targets: list[str]
    curves: Floats  # (points, targets)

    @property
    def is_continuous(self) -> bool:
        return self.kind in ("number", "date")

    def to_frame(self) -> pl.DataFrame:
        names = distinct_names([self.values.name, *self.targets])
        return pl.DataFrame(dict(zip(names, [self.values, *self.curves.T], strict=True)))


def effects(model: Any, column: str, *, bins: int = _BINS) -> pl.DataFrame:
    """Return one input's accumulated local effect: its values, and a curve for each target.

    A curve is in the target's units, and averages to zero over the training rows. A number or
    a date is cut into at most `bins` steps of equally many rows; a category gets a row per level.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> curves = mtreg.effects(mtreg.make_model("br").fit(X, Y), "alcohol")
    >>> curves.columns
    ['alcohol', 'flavanoids', 'color_intensity', 'proline']
    """
    check_int("bins", bins)
    return effect_of(fitted_model(model), column, bins=bins).to_frame()


def effect_of(fitted: FittedModel, column: str, *, bins: int = _BINS) -> Effect:
    encoding, cells = fitted.encoding, fitted.require_training("effect curves").cells
    name = find_column(str(column), encoding.columns)
    index = encoding.columns.index(name)
    kind = encoding.kinds[index]
    cells = cells[~np.isnan(cells[:, index])]
    if not len(cells):
        raise InputError(f"{name!r} is empty in all the training rows that the model keeps.")

    if kind in CATEGORICAL_KINDS:
        grid = _levels_by_likeness(fitted, cells, index)
        places = (cells[:, [index]] == grid).argmax(axis=1).astype(float)
    else:
        grid = _quantile_grid(cells[:, index], bins, is_date=kind == "date")
        places = np.interp(cells[:, index], grid, np.arange(len(grid)))
    curves = _accumulate(fitted, cells, index, grid, places)

    order = np.argsort(grid)
    shown = np.tile(cells[0], (len(grid), 1))
    shown[:, index] = grid[order]
    return Effect(
        kind, grid[order], encoding.table(shown)[name], fitted.targets.names, curves[order]
    )


def columns_by_importance(fitted: FittedModel, importance: Importance | None = None) -> list[str]:
    """Return the model's columns, with those that matter most to all the targets first.

    Without a held-out `importance`, they are ranked by how far shuffling each moves the
    predictions.
    """
    columns = fitted.encoding.columns
    if importance is not None:
        scores = dict(zip(importance.columns, np.nansum(importance.values, axis=0), strict=True))
    elif fitted.training is not None:
        scores = dict(zip(columns, _sensitivities(fitted, fitted.training.cells), strict=True))
    else:
        return list(columns)
    return sorted(columns, key=lambda name: -scores.get(name, 0.0))


def whole_periods(step: float) -> float:
    """Return the week, day or second, in seconds, that steps of this size should be multiples of.

    Steps that cut across a weekly or daily cycle would turn it into a false zigzag.
    """
    return next((period for period in (7 * _DAY, _DAY) if period <= step), 1.0)


def _accumulate(
    fitted: FittedModel, cells: Floats, index: int, grid: Floats, places: Floats
) -> Floats:
    """Sum the mean change over each step. `places` are the rows' positions along the grid."""
    # A row on a grid point counts for the steps on both sides of it.
    steps = [np.flatnonzero(np.abs(places - start - 0.5) <= 0.5) for start in range(len(grid) - 1)]
    curves = np.zeros((len(grid), len(fitted.targets.names)))
    for start, rows in enumerate(steps):
        before, after = (_predict_with(fitted, cells[rows], index, grid[start + k]) for k in (0, 1))
        curves[start + 1] = curves[start] + (after - before).mean(axis=0)
    at_rows = [np.interp(places, np.arange(len(grid)), curve) for curve in curves.T]
    return curves - np.mean(at_rows, axis=1)


def _quantile_grid(values: Floats, bins: int, *, is_date: bool) -> Floats:
    """Return grid points with about equally many rows between them, and never none."""
    grid = np.unique(values)
    if len(grid) <= bins + 1:
        return grid
    grid = np.unique(np.quantile(values, np.linspace(0, 1, bins + 1), method="inverted_cdf"))
    if is_date and (period := whole_periods(np.diff(grid).min())) > 1:
        # Rounding down leaves each point's own row in the step that it begins.
        grid = grid[0] + (grid - grid[0]) // period * period
    return grid


def _levels_by_likeness(fitted: FittedModel, cells: Floats, index: int) -> Floats:
    """Return the levels ordered so that neighbours have similar rows, apart from this column."""
    levels = np.unique(cells[:, index])
    others = cells.copy()
    others[:, index] = levels[0]
    inputs = fitted.encoding.expand(others)
    inputs = Scaler.fit(inputs, np.ones(len(inputs))).transform(inputs)
    means = np.array([inputs[cells[:, index] == level].mean(axis=0) for level in levels])
    first_component = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[0][:, 0]
    return levels[np.argsort(first_component, kind="stable")]


def _sensitivities(fitted: FittedModel, cells: Floats) -> list[float]:
    rng = np.random.default_rng(0)
    count = max(_PREDICTIONS_TO_RANK // cells.shape[1], _FEWEST_ROWS_TO_RANK)
    rows = cells[rng.permutation(len(cells))[:count]]
    intact = fitted.predict(rows)
    factor = Scaler.fit(intact, np.ones(len(rows))).factor
    changes = (
        _predict_with(fitted, rows, index, np.roll(rows[:, index], 1)) - intact
        for index in range(cells.shape[1])
    )
    return [float(np.sqrt(((change * factor) ** 2).mean(axis=0)).sum()) for change in changes]


def _predict_with(fitted: FittedModel, cells: Floats, index: int, value: Floats | float) -> Floats:
    changed = cells.copy()
    changed[:, index] = value
    return fitted.predict(changed)
