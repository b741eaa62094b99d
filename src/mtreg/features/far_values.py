"""Finding the values that are far from their column, or from what their row predicts."""

from dataclasses import dataclass

import numpy as np

from mtreg.features.pilot import Pilot, pilot_rows
from mtreg.numerics.arrays import Bools, Floats, Ints, row_blocks, spaced_rows
from mtreg.numerics.tails import Bulk, FarCells, far_cells, joined

SAMPLE_ROWS = 2000
# In a larger table, one value within its column's range weighs too little to pay for a pilot.
_MOST_PILOTED_ROWS, _MOST_PILOTED_TARGETS = 20_000, 32
_BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class Table:
    """Inputs and targets, with NaN where missing. Targets are numbered after the inputs."""

    X: Floats
    Y: Floats

    @property
    def n_inputs(self) -> int:
        return self.X.shape[1]

    def column(self, column: int) -> Floats:
        values = self.X[:, column] if column < self.n_inputs else self.Y[:, column - self.n_inputs]
        return values.astype(np.float64)

    def values(self, rows: Ints, columns: Ints) -> Floats:
        """Return the cells at these rows and columns, which broadcast against each other."""
        rows, columns = np.broadcast_arrays(rows, columns)
        values, is_input = np.empty(rows.shape), columns < self.n_inputs
        values[is_input] = self.X[rows[is_input], columns[is_input]]
        values[~is_input] = self.Y[rows[~is_input], columns[~is_input] - self.n_inputs]
        return values

    def context(self, column: int, rows: Ints) -> Floats:
        """Return a column's predictors: the inputs for a target, and all else for an input."""
        if column >= self.n_inputs:
            return self.X[rows].astype(np.float64)
        targets = spaced_rows(self.Y.shape[1], _MOST_PILOTED_TARGETS)
        return np.hstack([np.delete(self.X[rows], column, axis=1), self.Y[np.ix_(rows, targets)]])

    def without(self, rows: Ints, columns: Ints) -> "Table":
        """Return the table with a missing value in each of these cells."""
        parts = []
        for part, places in ((self.X, columns), (self.Y, columns - self.n_inputs)):
            is_inside = (places >= 0) & (places < part.shape[1])
            if is_inside.any():
                part = part.copy()
                part[rows[is_inside], places[is_inside]] = np.nan
            parts.append(part)
        return Table(*parts)


def far_values(table: Table, is_measurement: Bools) -> FarCells:
    """Find the far cells of the columns that hold measurements, sorted by column and row."""
    found = []
    for part, start in ((table.X, 0), (table.Y, table.n_inputs)):
        judged = np.flatnonzero(is_measurement[start : start + part.shape[1]])
        for block in row_blocks(len(judged), 1 + _BLOCK_CELLS // len(part)):
            values = without_zeros(part[:, judged[block]])
            # Only the logarithms show a value that is a hundred times too small.
            for view in (values, _logarithms(values)):
                far = far_cells(view)
                found.append(far._replace(columns=start + judged[block][far.columns]))
    far = joined(found)

    n_rows, n_targets = table.Y.shape
    if n_rows > _MOST_PILOTED_ROWS or n_targets > _MOST_PILOTED_TARGETS:
        return far
    ordinary = table.without(far.rows, far.columns)
    targets = on_scale(without_zeros(ordinary.Y), are_lognormal(ordinary.Y))
    errors = targets - pilot_predictions(ordinary.X, targets)
    # A row with a far input may be mispredicted for that reason alone.
    errors[far.rows[far.columns < table.n_inputs]] = np.nan
    errors[:, ~is_measurement[table.n_inputs :]] = np.nan
    mispredicted = far_cells(errors)
    return joined([far, mispredicted._replace(columns=table.n_inputs + mispredicted.columns)])


def without_zeros(values: Floats) -> Floats:
    """Replace zeros by NaN. A zero has no decimal mark, and many would hide the others' spread."""
    return np.where(values == 0, np.nan, values)


def are_lognormal(values: Floats) -> Bools:
    """Tell which columns are positive, apart from zeros, and nearer to normal in logarithms."""
    sample = without_zeros(values[spaced_rows(len(values), SAMPLE_ROWS)])
    plain, logged = Bulk.of(sample), Bulk.of(_logarithms(sample))
    # By Box and Cox's likelihood, a spread counts in units of the geometric mean.
    is_narrower = logged.scale * np.exp(logged.center) < 0.9 * plain.scale
    return (np.fmin.reduce(sample) > 0) & (logged.scale > 0) & is_narrower


def on_scale(values: Floats, is_logged: Bools) -> Floats:
    """Take the logarithms where `is_logged`, which broadcasts against the values."""
    return np.where(is_logged, np.log(np.maximum(values, np.finfo(values.dtype).tiny)), values)


def pilot_predictions(context: Floats, Y: Floats) -> Floats:
    """Predict every cell of Y, missing or not, by a quick model that has not seen it."""
    inputs = on_scale(context, are_lognormal(context) & (np.fmin.reduce(context) > 0))
    if (is_missing := np.isnan(inputs)).any():
        inputs = np.where(is_missing, Bulk.of(inputs).center, inputs)
    rows = pilot_rows(np.ones(len(Y)))
    pilot = Pilot(inputs[rows].astype(np.float64), Y[rows], np.ones(len(rows)))
    predictions = np.full(Y.shape, np.nan)
    predictions[rows] = pilot.leave_one_out(Y[rows])
    unseen = np.flatnonzero(np.isnan(predictions).any(axis=1))
    if len(unseen):
        fitted = pilot.predict(Y[rows], inputs[unseen])
        predictions[unseen] = np.where(np.isnan(predictions[unseen]), fitted, predictions[unseen])
    return predictions


def _logarithms(values: Floats) -> Floats:
    """Return the logarithms of the columns that keep one sign, and NaN in the others."""
    keeps_sign = (np.fmin.reduce(values) > 0) | (np.fmax.reduce(values) < 0)
    return np.log(np.abs(values), out=np.full(values.shape, np.nan), where=keeps_sign)
