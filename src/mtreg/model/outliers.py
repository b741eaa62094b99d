"""The steps of a fit that handle outliers. A value is trusted unless proven an entry error.

Before the method, proven errors become missing values. After it, `auto` learns any peak that
repeated runs confirm, and every method notes the outliers that are still in doubt.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from mtreg.base.params import check_choice
from mtreg.features.confirmation import (
    alike_groups,
    are_repeats,
    chance_of_gathering,
    standardising_factors,
)
from mtreg.features.entry_errors import judge_far_values, rows_with_company
from mtreg.features.far_values import SAMPLE_ROWS, Table
from mtreg.features.outliers import Outliers
from mtreg.model.method_fit import MethodFit
from mtreg.model.training import TrainingData
from mtreg.numerics.arrays import Bools, Floats, Ints, measured_mean, spaced_rows
from mtreg.numerics.tails import Bulk, FarCells, far_cells, joined
from mtreg.predictors.primitives import KernelExpansion
from mtreg.uncertainty.doubts import Doubts

OUTLIER_CHOICES = ("auto", "keep", "drop")

# A cell is far, or very far, if its column's tail would give fewer such cells than this.
_FAR, _VERY_FAR = 0.05, 0.01
_SPARE_ROWS = 0.1  # the share of rows that a fit can lose at little cost
_MOST_ALIKE = 3  # more similar outliers than this are part of the target's distribution
_GATHERED = 0.05  # far rows form a cluster if the chance of lying so close is below this
# A far value counts as predicted if the error is within this share of its deviation.
_PREDICTED = 0.25
_NEIGHBOURS = 4  # the variance around an outlier in doubt reaches as far as this nearest neighbour
_MOST_DOUBTS = 50


def set_aside_outliers(data: TrainingData) -> TrainingData:
    """Make a missing value of each proven entry error, or of every far value if that is asked."""
    choice = data.options.outliers
    check_choice("outliers", choice, OUTLIER_CHOICES)
    table = Table(data.cells.values, data.Y)
    far, factors = judge_far_values(table, _are_measurements(data))
    verdicts = np.full(len(factors), "", dtype=object)
    if choice == "drop":
        verdicts[far.expected < _FAR] = "dropped"
    if choice != "keep":
        verdicts[~np.isnan(factors)] = "decimal mark"
        verdicts[factors == 0] = "code"

    is_kept = verdicts == ""
    data = replace(data, far=far.where(is_kept))
    if is_kept.all():
        return data
    aside = far.where(~is_kept)
    outliers = _named(data, aside, verdicts[~is_kept])
    codes = table.values(aside.rows, aside.columns)[verdicts[~is_kept] == "code"]
    table = table.without(aside.rows, aside.columns)
    data = replace(data, outliers=outliers, cells=replace(data.cells, values=table.X))
    data = replace(data, missing_codes=_codes_of_no_column(table, codes))

    # The column's mean stands in for a missing input, which misleads a fit more than it helps.
    is_missing = np.isnan(table.Y)
    rows = np.unique(aside.rows[aside.columns < table.n_inputs])
    if len(rows) <= _SPARE_ROWS * len(is_missing):
        is_missing[rows] = True
    data = data.without(is_missing)
    targets = replace(data.targets, means=measured_mean(data.Y, data.weights))
    return replace(data, targets=targets).encoded(data.Y)


def learn_confirmed_peaks(fit: MethodFit) -> MethodFit:
    """Add a bump to the prediction where repeated runs agree on a far value that the fit misses.

    Repeats are held out together, so held-out error alone would smooth such a peak away.
    """
    data, n_inputs = fit.data, fit.data.cells.values.shape[1]
    far = data.far.where((data.far.columns >= n_inputs) & (data.far.expected < _FAR))
    if not len(far.rows):
        return fit
    X, medians = data.prepared, Bulk.of(fit.T).center
    sample = spaced_rows(len(X), SAMPLE_ROWS)
    peaks: list[KernelExpansion] = []
    metric = standardising_factors(X[sample])
    for target, rows in _alike_rows(far, fit.T - medians, n_inputs):
        if not 1 < len(rows) <= _MOST_DOUBTS or len(peaks) >= _MOST_DOUBTS:
            continue
        ordinary = X[np.setdiff1d(sample, rows)]
        rows = rows[are_repeats(X[rows], ordinary)]
        if not len(rows):
            continue
        missed = fit.T[rows, target] - fit.scaled_predictor.predict(X[rows])[:, target]
        deviation = np.abs(fit.T[rows, target] - medians[target]).mean()
        if np.abs(missed.mean()) <= _PREDICTED * deviation:
            continue
        # The bump has all but gone at the nearest ordinary row.
        width = cdist(X[rows] * metric, ordinary * metric).min() / 2.5
        squared_distances = cdist(X[rows] * metric, X[rows] * metric, "sqeuclidean")
        nearness = np.exp(-squared_distances / (2 * width**2))
        heights = np.zeros((len(rows), len(medians)))
        heights[:, target] = missed / nearness.sum(axis=1)
        peaks.append(KernelExpansion("gaussian", X[rows], metric / width, heights, 0 * medians))
    return replace(fit, peaks=peaks) if peaks else fit


def note_doubts(fit: MethodFit) -> MethodFit:
    """Report the very far values that nothing confirms, and add variance to the rows near them."""
    data, n_inputs = fit.data, fit.data.cells.values.shape[1]
    of_targets, errors = _targets_in_doubt(fit)
    if len(errors):
        # An even chance that the error comes again has a standard deviation of half its size.
        variances = np.zeros((len(errors), data.Y.shape[1]))
        variances[np.arange(len(errors)), of_targets.columns - n_inputs] = (errors / 2) ** 2
        data = replace(data, doubts=_doubts_around(data.inputs, of_targets.rows, variances))
    if data.options.outliers != "keep":
        in_doubt = joined([_inputs_in_doubt(data), of_targets])
        named = _named(data, in_doubt, np.full(len(in_doubt.rows), "in doubt"))
        data = replace(data, outliers=[*data.outliers, *named])
    return replace(fit, data=data)


def results_of_runs(fit: MethodFit) -> Floats:
    """Return the training targets, with predictions where all of a row's were set aside.

    A search takes a row without any result for a failed run, but such a row did not fail.
    """
    data = fit.data
    is_emptied = np.isnan(data.Y).all(axis=1, keepdims=True) & ~np.isnan(data.dataset.Y)
    rows = np.flatnonzero(is_emptied.any(axis=1))
    if not len(rows):
        return data.Y
    Y = data.Y.copy()
    predictions = fit.in_own_units(fit.scaled_predictor.predict(data.prepared[rows]))
    Y[rows] = np.where(is_emptied[rows], data.targets.clip(predictions), np.nan)
    return Y


def _are_measurements(data: TrainingData) -> Bools:
    """Tell which of the inputs and targets are typed as numbers, and may have a decimal mark."""
    columns = zip(data.encoding.columns, data.encoding.kinds, strict=True)
    inputs = [kind == "number" and name not in data.cells.schema.clocks for name, kind in columns]
    return np.r_[inputs, ~np.isin(np.arange(data.Y.shape[1]), list(data.dataset.levels))]


def _named(data: TrainingData, cells: FarCells, verdicts: np.ndarray) -> list[Outliers]:
    table, found = Table(data.cells.values, data.Y), []
    names = [*data.encoding.columns, *data.targets.names]
    for column, verdict in sorted(set(zip(cells.columns.tolist(), verdicts.tolist(), strict=True))):
        rows = cells.rows[(cells.columns == column) & (verdicts == verdict)]
        target = column - table.n_inputs if column >= table.n_inputs else None
        values = table.values(rows, np.array(column))
        found.append(Outliers(names[column], target, verdict, data.dataset.ids[rows], values))
    return found


def _codes_of_no_column(table: Table, codes: Floats) -> list[str]:
    """Return the missing-value codes that are too far from every column's range to be real."""
    if not len(codes):
        return []
    low = np.r_[np.fmin.reduce(table.X), np.fmin.reduce(table.Y)]
    high = np.r_[np.fmax.reduce(table.X), np.fmax.reduce(table.Y)]
    low, high = low - (high - low), high + (high - low)
    safe = [
        code for code in np.unique(codes).tolist() if not ((low <= code) & (code <= high)).any()
    ]
    return [str(code).removesuffix(".0") for code in safe]


def _alike_rows(far: FarCells, deviations: Floats, n_inputs: int) -> list[tuple[int, Ints]]:
    """Return pairs of a target and a set of rows whose outliers in it are of similar size."""
    sets = []
    for column in np.unique(far.columns).tolist():
        rows, target = far.rows[far.columns == column], column - n_inputs
        rows = rows[~np.isnan(deviations[rows, target])]
        sets += [(target, rows[group]) for group in alike_groups(deviations[rows, target])]
    return sets


def _targets_in_doubt(fit: MethodFit) -> tuple[FarCells, Floats]:
    """Return the far target cells that the fit cannot account for, and the error at each."""
    data, T = fit.data, fit.data.on_error_scale()
    n_inputs, bulk = data.cells.values.shape[1], Bulk.of(T)
    errors = np.where(np.isnan(fit.held_out), T - bulk.center, T - fit.held_out)
    # A missing input is cause enough for a large error, and so is a target that seldom varies.
    is_judged = ~np.isnan(data.cells.values.sum(axis=1, keepdims=True)) & (bulk.scale > 0)
    is_judged &= _are_measurements(data)[n_inputs:]
    mispredicted = far_cells(np.where(is_judged, T - fit.held_out, np.nan))
    # A value that is far in its own units may be ordinary on the scale of its transform.
    is_plain = np.equal(data.targets.fitted_names, data.targets.names)
    by_value = data.far.where(np.isin(data.far.columns, n_inputs + np.flatnonzero(is_plain)))
    far = joined([by_value, mispredicted._replace(columns=n_inputs + mispredicted.columns)])

    is_in_doubt = np.zeros(T.shape, dtype=bool)
    is_very_far = far.expected < _VERY_FAR / np.sqrt(T.shape[1])
    worst = far.columns[is_very_far][np.argsort(far.expected[is_very_far])][:_MOST_DOUBTS]
    for target, rows in _alike_rows(far.where(np.isin(far.columns, worst)), errors, n_inputs):
        if len(rows) <= _MOST_ALIKE:
            is_in_doubt[rows, target] = ~_are_confirmed(data.inputs, rows)
    # A value is not in doubt if its row predicts it, or if its error is small for its target.
    is_in_doubt &= np.abs(errors) > np.maximum(_PREDICTED * np.abs(T - bulk.center), bulk.scale)
    far = far.where(is_very_far & is_in_doubt[far.rows, far.columns - n_inputs])
    return far, errors[far.rows, far.columns - n_inputs]


def _are_confirmed(inputs: Floats, rows: Ints) -> Bools:
    if len(rows) < 2:
        return np.zeros(len(rows), dtype=bool)
    far, ordinary = inputs[rows], inputs[np.setdiff1d(spaced_rows(len(inputs), SAMPLE_ROWS), rows)]
    return are_repeats(far, ordinary) | (chance_of_gathering(far, ordinary) < _GATHERED)


def _inputs_in_doubt(data: TrainingData) -> FarCells:
    """Return the very far input cells that stand alone, both in their row and in their column."""
    n_rows, n_inputs = data.cells.values.shape
    far = data.far
    is_alone = (np.bincount(far.columns)[far.columns] <= _MOST_ALIKE) & (far.columns < n_inputs)
    is_alone &= ~rows_with_company(far, n_rows)
    far = far.where(is_alone & (far.expected < _VERY_FAR / n_inputs))
    cells = np.column_stack([far.columns, data.cells.values[far.rows, far.columns]])
    _, value_of, copies = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    return far.where(copies[value_of.ravel()] == 1)


def _doubts_around(inputs: Floats, rows: Ints, variances: Floats) -> Doubts:
    sample = inputs[spaced_rows(len(inputs), SAMPLE_ROWS)].astype(np.float64)
    metric, centers = standardising_factors(sample), inputs[rows].astype(np.float64)
    radii = []
    for distances in cdist(centers * metric, sample * metric):
        others = np.sort(distances[distances > 0])[:_NEIGHBOURS]
        radii.append(others[-1] if len(others) else 1.0)
    # In a long table the sample's rows lie further apart than the table's own.
    shrinkage = (len(sample) / len(inputs)) ** (1 / inputs.shape[1])
    return Doubts(centers, metric, shrinkage * np.array(radii), variances)
