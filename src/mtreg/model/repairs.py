"""Finding the wild cells of the training table, and keeping them from bending the fit."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from mtreg.features.outliers import WildCells
from mtreg.model.method_fit import MethodFit
from mtreg.model.training import TrainingData
from mtreg.numerics.arrays import Bools, Floats, Ints
from mtreg.numerics.outliers import LENIENT, STRICT, Bulk, Evidence, far_cells, unexplained

_SLIPS = np.array([1e1, 1e2, 1e3, 1e4, 1e-1, 1e-2, 1e-3])  # of the decimal mark
_MARGIN, _MARGIN_ROWS = 0.25, 10  # of a column's range; few rows show less of it, and get more
_SPARE_ROWS = 0.05  # the share that a fit will hardly miss
_LEAST_ERROR = 0.75  # of a wild cell, in standard deviations of its target
_WRONG_GUESS = 3.5  # in standard deviations of the errors
_MOST_COLUMNS_TO_BLAME = 200  # among more, one mended cell is not why its row is mispredicted
_RARE_LEVEL_ROWS = 2
_COMMON_SHARE = 0.002  # of all cells
_WORTH_A_REFIT = 0.05  # of a target's squared error


def screen_values(data: TrainingData, *, repairs: bool) -> TrainingData:
    """Wild by robust scale. A wild target becomes a gap, and a wild input is mended."""
    cells, Y, encoding = data.cells.values, data.Y, data.encoding
    inputs, targets = _wild_values(data, STRICT)
    if _are_common([*inputs.values(), *targets.values()], data):
        more_inputs, more_targets = _wild_values(data, LENIENT)
        inputs, targets = inputs | more_inputs, targets | more_targets
    found = [
        WildCells(encoding.columns[place], None, rows, cells[rows, place].astype(float))
        for place, rows in inputs.items()
    ] + [
        WildCells(data.targets.names[target], target, rows, Y[rows, target])
        for target, rows in targets.items()
    ]
    data = replace(data, wild=found)
    if not repairs or not found:
        return data

    is_dropped = np.zeros(data.Y.shape, dtype=bool)
    for target, rows in targets.items():
        is_dropped[rows, target] = True
    if inputs:
        limits = _ordinary_range(cells, inputs)
        cells, unknown = _mended(cells, inputs, limits)
        is_dropped[unknown] |= len(unknown) <= _SPARE_ROWS * len(cells)
        data = replace(data, cells=replace(data.cells, values=cells), cell_limits=limits)
    data = data.without(is_dropped)
    return data.encoded(data.Y)


def _wild_values(data: TrainingData, needed: Evidence) -> tuple[dict[int, Ints], dict[int, Ints]]:
    """By column of the inputs, and of the targets, their places among the rows that count."""
    cells, Y = data.cells.values, data.Y
    least = np.where(np.equal(data.encoding.kinds, "number"), 0, np.inf)
    expanded = data.inputs[:, len(data.encoding.fill) :]  # dates and categories
    return (
        unexplained(far_cells(cells, least, needed), cells, Y, expanded, needed=needed),
        unexplained(far_cells(Y, needed=needed), Y, cells, expanded, needed=needed),
    )


def _are_common(wild_rows: list[Ints], data: TrainingData) -> bool:
    """A table with many gross slips has smaller ones too, so less evidence will do for those."""
    return sum(map(len, wild_rows)) > _COMMON_SHARE * (data.cells.values.size + data.Y.size)


def _ordinary_range(cells: Floats, wild: dict[int, Ints]) -> Floats:
    """(2, columns): a little more than the range of the other cells; infinite if none is wild."""
    limits = np.repeat([[-np.inf], [np.inf]], cells.shape[1], axis=1)
    for column, rows in wild.items():
        others = np.delete(cells[:, column], rows)
        low, high = np.nanmin(others), np.nanmax(others)
        margin = (high - low) * (_MARGIN + _MARGIN_ROWS / len(others))
        limits[:, column] = low - margin, high + margin
    return limits


def _mended(cells: Floats, wild: dict[int, Ints], limits: Floats) -> tuple[Floats, Ints]:
    """Each wild cell with its decimal mark moved into `limits`, and the rows where that fails.

    There the cell is empty. Of several moves it takes the likeliest, for this cell and for all.
    """
    rows = np.concatenate(list(wild.values()))
    columns = np.repeat(list(wild), [len(each) for each in wild.values()])
    moved, bulk = cells[rows, columns, None] / _SLIPS, Bulk.of(cells)
    fits = (moved >= limits[0, columns, None]) & (moved <= limits[1, columns, None])
    deviations = np.where(fits, moved - bulk.center[columns, None], 0) / bulk.scale[columns, None]
    chances = fits * softmax(np.where(fits, -(deviations**2) / 2 - np.log(_SLIPS), -1e300), axis=1)
    best = moved[np.arange(len(rows)), (chances * chances.sum(axis=0) ** 2).argmax(axis=1)]
    cells = cells.astype(np.float64)
    cells[rows, columns] = np.where(fits.any(axis=1), best, np.nan)
    return cells, np.unique(rows[~fits.any(axis=1)])


def screen_errors(fit: MethodFit) -> tuple[TrainingData, bool]:
    """Wild by held-out error. The data has gaps there, and where a mended input proves wrong.

    Also tells whether those cells weigh enough to fit again without them.
    """
    data, T = fit.data, fit.data.on_error_scale()
    is_mended = np.zeros((len(T), 1), dtype=bool)
    for cells in data.wild:
        is_mended[cells.rows] |= cells.target is None
    is_judged = _is_ordinary(data) & ~is_mended[:, 0]
    rows = np.flatnonzero(is_judged & ~np.isnan(fit.held_out).all(axis=1))
    if not len(rows):
        return data, False
    wild = _wild_errors(data, T, fit.held_out, rows)
    if not wild and not is_mended.any():
        return data, False

    noise = Bulk.of(T[rows] - fit.held_out[rows]).scale
    predictions = fit.completed()  # a long table holds out only some rows
    if len(rows) < is_judged.sum():
        wild |= _wild_errors(data, T, predictions, np.flatnonzero(is_judged))
    errors = np.nan_to_num(T - predictions)
    is_dropped = is_mended & (np.abs(errors) > _WRONG_GUESS * noise) & (noise > 0)
    is_dropped &= data.cells.values.shape[1] <= _MOST_COLUMNS_TO_BLAME
    found = []
    for target, at in wild.items():
        is_dropped[at, target] = True
        name, values = data.targets.names[target], data.Y[at, target]
        found.append(WildCells(name, target, at, values, is_mispredicted=True))
    matters = (errors**2 * is_dropped).sum(axis=0) > _WORTH_A_REFIT * (errors**2).sum(axis=0)
    return replace(data, wild=data.wild + found).without(is_dropped), bool(matters.any())


def _wild_errors(data: TrainingData, T: Floats, predictions: Floats, rows: Ints) -> dict[int, Ints]:
    chosen = rows if len(rows) < len(T) else slice(None)
    T, predictions = T[chosen], predictions[chosen]
    spread, is_likely = Bulk.of(T).scale, _are_common([cells.rows for cells in data.wild], data)
    # Where nearly all values are equal, the others are rare events and not slips.
    least = np.where(spread > 0, 0 if is_likely else _LEAST_ERROR * spread, np.inf)
    wild = far_cells(T - predictions, least)
    if wild and not is_likely:
        wild = unexplained(wild, T, data.inputs[chosen], expected=predictions)
    return {target: rows[at] for target, at in wild.items()}


def _is_ordinary(data: TrainingData) -> Bools:
    """The rows with no other cause for a large error: an empty input, or a rare level."""
    is_plain = ~np.isnan(data.cells.values.sum(axis=1))
    for name in data.cells.levels:
        codes = data.cells.values[:, data.encoding.columns.index(name)].astype(np.intp)
        is_plain &= np.bincount(codes)[codes] > _RARE_LEVEL_ROWS
    return is_plain
