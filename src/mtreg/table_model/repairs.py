"""Finding the wild cells of the training table, and keeping them from bending the fit."""

from dataclasses import replace

import numpy as np

from mtreg.numerics.arrays import Bools, Floats, Ints
from mtreg.numerics.outliers import Bulk, far_cells, unexplained
from mtreg.preprocessing.wild_cells import WildCells
from mtreg.table_model.scaled_fit import ScaledFit
from mtreg.table_model.training import TrainingData

_SLIPS = np.array([1e1, 1e2, 1e3, 1e4, 1e-1, 1e-2, 1e-3])  # of the decimal mark
_MARGIN = 0.25  # of a column's range, on either side
_SPARE_ROWS = 0.05  # the share that a fit will hardly miss
_LEAST_ERROR = 0.75  # of a wild cell, in standard deviations of its target
_WRONG_GUESS = 3.5  # in standard deviations of the errors
_RARE_LEVEL_ROWS = 2
_WORTH_A_REFIT = 0.05  # of a target's squared error


def screen_values(data: TrainingData, *, repairs: bool) -> TrainingData:
    """Wild by robust scale. A wild target becomes a gap, and a wild input is mended."""
    cells, Y, encoding = data.cells, data.Y[data.counted], data.encoding
    is_number = np.equal(encoding.kinds, "number")
    far_inputs, far_targets = far_cells(cells, np.where(is_number, 0, np.inf)), far_cells(Y)
    if not far_inputs and not far_targets:
        return data
    expanded = data.inputs[data.counted, len(encoding.fill) :]  # dates and categories
    inputs = unexplained(far_inputs, cells, Y, expanded)
    targets = unexplained(far_targets, Y, cells, expanded)
    numbers = np.arange(data.sample.n_rows)[data.counted]
    found = [
        WildCells(encoding.columns[place], None, numbers[rows], cells[rows, place].astype(float))
        for place, rows in inputs.items()
    ] + [
        WildCells(data.targets.names[target], target, numbers[rows], Y[rows, target])
        for target, rows in targets.items()
    ]
    data = replace(data, wild=found)
    if not repairs or not found:
        return data

    is_dropped = np.zeros(data.Y.shape, dtype=bool)
    for target, rows in targets.items():
        is_dropped[numbers[rows], target] = True
    if inputs:
        limits = _ordinary_range(cells, inputs)
        cells, unknown = _mended(cells, inputs, limits)
        is_dropped[numbers[unknown]] |= len(unknown) <= _SPARE_ROWS * len(cells)
        data = replace(data, cells=cells, cell_limits=limits)
    data = data.without(is_dropped)
    return data.encoded(data.Y)


def _ordinary_range(cells: Floats, wild: dict[int, Ints]) -> Floats:
    """(2, columns): a little more than the range of the other cells; infinite if none is wild."""
    limits = np.repeat([[-np.inf], [np.inf]], cells.shape[1], axis=1)
    for column, rows in wild.items():
        others = np.delete(cells[:, column], rows)
        low, high = np.nanmin(others), np.nanmax(others)
        limits[:, column] = low - _MARGIN * (high - low), high + _MARGIN * (high - low)
    return limits


def _mended(cells: Floats, wild: dict[int, Ints], limits: Floats) -> tuple[Floats, Ints]:
    """Each wild cell with its decimal mark moved into `limits`, and the rows where that fails.

    There the cell is empty. Where several moves would do, it takes the one that mends most cells.
    """
    rows = np.concatenate(list(wild.values()))
    columns = np.repeat(list(wild), [len(each) for each in wild.values()])
    moved = cells[rows, columns, None] / _SLIPS
    fits = (moved >= limits[0, columns, None]) & (moved <= limits[1, columns, None])
    best = moved[np.arange(len(rows)), (fits * fits.sum(axis=0)).argmax(axis=1)]
    cells = cells.astype(np.float64)
    cells[rows, columns] = np.where(fits.any(axis=1), best, np.nan)
    return cells, np.unique(rows[~fits.any(axis=1)])


def screen_errors(fit: ScaledFit) -> tuple[TrainingData, bool]:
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
    far = far_cells(T - predictions, _LEAST_ERROR * Bulk.of(T).scale)
    wild = far and unexplained(far, T, data.inputs[chosen], expected=predictions)
    return {target: rows[at] for target, at in wild.items()}


def _is_ordinary(data: TrainingData) -> Bools:
    """The rows with no other cause for a large error: an empty input, or a rare level."""
    is_plain = ~np.isnan(data.cells.sum(axis=1))
    for name in data.levels:
        codes = data.cells[:, data.encoding.columns.index(name)].astype(np.intp)
        is_plain &= np.bincount(codes)[codes] > _RARE_LEVEL_ROWS
    is_ordinary = np.zeros(data.sample.n_rows, dtype=bool)
    is_ordinary[data.counted] = is_plain
    return is_ordinary
