"""Signs that the rows are a time series, in which shuffled folds only test interpolation."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from mtreg.base.findings import Finding
from mtreg.data.dataset import Dataset
from mtreg.data.dependence import is_named_like_a_time, sorts_the_table
from mtreg.io import frames
from mtreg.numerics.arrays import Bools, Floats, Ints, autocorrelation, measured_mean

_FEWEST_ROWS = 40
_MOST_CELLS = 200_000
_MOST_DATES_TRIED = 3
_SHARE_OF_TARGETS = 0.25

# The autocorrelation of the errors, and the share of a target's variance that its neighbours
# explain. The table's own order may have other causes than time, so it takes stronger signs.
_SIGNS_BY_DATE = (0.3, 0.5)
_SIGNS_BY_PLACE = (0.6, 0.85)


def series_findings(dataset: Dataset, folds: Ints, predictions: Floats) -> list[Finding]:
    """Return a finding if the held-out errors suggest that the rows are a time series.

    `folds` and `predictions` have an entry per row, which is -1 and NaN if no fold tested it.
    """
    if dataset.time is not None or dataset.n_rows < _FEWEST_ROWS:
        return []
    names = frames.input_names(dataset.X)
    columns = {name: frames.column_values(dataset.X, place) for place, name in enumerate(names)}
    dates = [name for name, values in columns.items() if values.dtype.kind == "M"]
    for name in dates[:_MOST_DATES_TRIED]:
        order = np.argsort(columns[name], kind="stable")
        if _is_series(dataset.Y, folds, predictions, order, _SIGNS_BY_DATE):
            return [_finding(f"Rows that are close in {name!r}", (name,))]

    order = np.arange(dataset.n_rows)
    if _is_series(dataset.Y, folds, predictions, order, _SIGNS_BY_PLACE):
        others = [values for name, values in columns.items() if not is_named_like_a_time(name)]
        if not any(map(sorts_the_table, [*others, *dataset.Y.T])):
            return [_finding("Neighbouring rows")]
    return []


def _finding(rows: str, columns: tuple[str, ...] = ()) -> Finding:
    return Finding(
        "series",
        f"{rows} have errors that go together, and they lie in different folds. If you will "
        "predict later rows, the estimate is optimistic.",
        f"Give time={columns[0]!r}." if columns else "Give the time of each row with time=.",
        columns,
    )


def _is_series(
    Y: Floats, folds: Ints, predictions: Floats, order: Ints, signs: tuple[float, float]
) -> bool:
    order = order[: max(_MOST_CELLS // Y.shape[1], 10 * _FEWEST_ROWS)]
    if np.count_nonzero(np.diff(folds[order])) < len(order) / 10:
        return False  # neighbours are held out together already
    errors = Y[order] - predictions[order]
    least_correlation, least_explained = signs
    n_pairs = (~np.isnan(errors[1:] + errors[:-1])).sum(axis=0)
    by_chance = 4 / np.sqrt(n_pairs + 1)
    are_dependent = autocorrelation(errors) > np.maximum(least_correlation, by_chance)
    has_enough_pairs = n_pairs >= _FEWEST_ROWS - 1
    are_filled_in = _are_filled_in(Y[order], errors, least_explained) & has_enough_pairs
    return bool(np.mean(are_dependent | are_filled_in) >= _SHARE_OF_TARGETS)


def _are_filled_in(Y: Floats, errors: Floats, least_explained: float) -> Bools:
    """Return which targets the mean of a row's neighbours predicts well, and as the model does.

    A model that follows a series closely leaves errors that alternate, not ones that persist.
    """
    weights, is_measured = np.ones(len(Y)), (~np.isnan(Y)).astype(float)
    centred = np.nan_to_num(Y - measured_mean(Y, weights))

    def mean_square(values: Floats) -> Floats:
        return measured_mean(np.where(np.isnan(errors), np.nan, values**2), weights)

    def neighbours(values: Floats, width: int) -> Floats:
        return width * uniform_filter1d(values, width, axis=0, mode="constant") - values

    by_neighbours = np.min(
        [
            mean_square(centred - neighbours(centred, n) / neighbours(is_measured, n).clip(1))
            for n in (3, 5, 9, 17)
        ],
        axis=0,
    )
    is_predictable = by_neighbours < (1 - least_explained) * mean_square(centred)
    return is_predictable & (mean_square(errors) > 0.9 * by_neighbours)
