"""Which columns each target depends on: the rise in held-out error when one is shuffled."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mtreg.base.findings import warn_of
from mtreg.base.params import draw_seed
from mtreg.base.progress import track
from mtreg.data.dataset import Dataset
from mtreg.data.levels import declared_levels
from mtreg.evaluation.held_out import findings_of_folds
from mtreg.evaluation.leaks import leak_findings
from mtreg.evaluation.results import Importance
from mtreg.io import frames
from mtreg.model.cross_fitting import FoldFit, fit_folds, predict_matrix
from mtreg.model.estimator import TableModel
from mtreg.model.fitted import FittedModel
from mtreg.model.time_steps import shuffled_with_lags
from mtreg.numerics.arrays import Floats, Ints, measured_mean, row_blocks
from mtreg.predictors.scaling import Scaler

_PREDICTIONS = 30_000  # the predictions to share among the columns, within the two bounds below
_FEWEST_ROWS_PER_COLUMN = 250
_MOST_ROWS_PER_COLUMN = 5_000
_MOST_REPEATS = 10
_BATCH_CELLS = 2**19
_MOST_BANDS, _BANDS_ACROSS = 100, 8  # overlapping; each covers an eighth of a spectrum


def importance(
    model: Any,
    X: Any,
    Y: Any,
    *,
    cv: Any = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Importance:
    """Return how much each target's held-out RRMSE rises when one of X's columns is shuffled.

    The model is cloned and fitted on each fold; the options are those of `evaluate`. Columns that
    can stand in for each other share their importance, and may each look unimportant.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> proline = mtreg.importance(mtreg.make_model("br"), X, Y, cv=3).to_dict()["proline"]
    >>> max(proline, key=proline.get)
    'cultivar'
    """
    dataset = Dataset.of(X, Y, sample_weight, groups, time, levels=declared_levels(model))
    seed = draw_seed(random_state)
    folds = dataset.plan(cv, seed).folds
    shuffler = Shuffler(dataset, sum(len(fold.test) for fold in folds), seed)
    fits = []
    for fit in fit_folds(model, dataset, folds, n_jobs):
        shuffler.add(fit)
        fits.append(fit.without_model())
    warn_of([*findings_of_folds(fits, dataset, folds), *leak_findings(dataset, folds)])
    return shuffler.result()


def importance_of_fitted(
    model: Any, X: Any, Y: Any, *, time: Any = None, random_state: Any = 0
) -> Importance:
    """Return the importances of a fitted model on new rows. Y has the model's order of targets."""
    dataset = Dataset.of(X, Y, time=time, levels=declared_levels(model))
    rows = np.arange(dataset.n_rows)
    mean = measured_mean(dataset.Y, dataset.weights_of(rows))
    shuffler = Shuffler(dataset, dataset.n_rows, draw_seed(random_state))
    intact = predict_matrix(model, dataset.X, dataset.times_as_given)
    shuffler.add(FoldFit(model, rows, intact, mean), shows_progress=True)
    return shuffler.result()


class Shuffler:
    """A running sum of squared errors over the folds, so that no fold's model has to be kept."""

    def __init__(self, dataset: Dataset, n_tested: int, seed: int) -> None:
        self._dataset = dataset
        self._rng = np.random.default_rng(seed)
        self._counted = np.flatnonzero(dataset.weights_of(np.arange(dataset.n_rows)))
        n_columns, n_targets = dataset.X.shape[1], len(dataset.targets)
        budget = np.clip(_PREDICTIONS // n_columns, _FEWEST_ROWS_PER_COLUMN, _MOST_ROWS_PER_COLUMN)
        self._draws_per_row = min(budget / n_tested, _MOST_REPEATS)
        self._of_mean, self._intact = np.zeros((2, n_targets))
        self._shuffled = np.zeros((n_columns, n_targets))
        self._spectrum: list[str] = []

    def add(self, fit: FoldFit, *, shows_progress: bool = False) -> None:
        dataset = self._dataset
        n_draws = math.ceil(self._draws_per_row * len(fit.test))
        drawn = np.resize(self._rng.permutation(len(fit.test)), n_draws)
        rows, intact = fit.test[drawn], fit.predictions[drawn]
        truth = np.where(np.isnan(intact), np.nan, dataset.Y[rows])
        weights = dataset.weights_of(rows)

        def squared_error(predictions: Floats) -> Floats:
            return weights @ np.nan_to_num((truth - predictions) ** 2)

        self._of_mean += squared_error(fit.train_mean)
        self._intact += squared_error(intact)
        # Values come from the whole table: within one fold, a group's column may be constant.
        shuffled = self._rng.choice(self._counted, n_draws, replace=n_draws > len(self._counted))
        places = {name: place for place, name in enumerate(frames.input_names(dataset.X))}
        spectrum = fit.model.points.spectrum if isinstance(fit.model, TableModel) else []
        self._spectrum = spectrum if set(spectrum) <= set(places) else []
        channels = [places[name] for name in self._spectrum]
        has_history = dataset.time is not None and isinstance(fit.model, TableModel)
        has_history = has_history and fit.model.points.history is not None
        if channels:
            own, lent = (frames.take_rows(dataset.X, each) for each in (rows, shuffled))
            self._shuffled[channels] += _along_spectrum(fit.model.points, own, lent, squared_error)
        others = np.delete(np.arange(len(places)), channels)
        width = max(len(places), len(dataset.targets))
        batches = list(row_blocks(len(others), max(_BATCH_CELLS // (n_draws * width), 1)))
        progress = track(batches, "Importance", len(batches)) if shows_progress else batches
        for batch in progress:
            columns = others[batch].tolist()
            if has_history:
                predictions = shuffled_with_lags(fit.model.points, dataset, rows, shuffled, columns)
            else:
                predictions = predict_matrix(
                    fit.model, _stacked(dataset.X, rows, shuffled, columns)
                )
            self._shuffled[columns] += squared_error(predictions.reshape(len(columns), n_draws, -1))

    def result(self) -> Importance:
        dataset = self._dataset
        varies = Scaler.fit(dataset.Y[self._counted], dataset.weights_of(self._counted)).varies
        baseline = np.where(varies & (self._of_mean > 0), self._of_mean, np.nan)
        rise = np.sqrt(self._shuffled / baseline) - np.sqrt(self._intact / baseline)
        names = frames.input_names(dataset.X)
        return Importance(dataset.targets, names, rise.T.round(12) + 0.0, self._spectrum)


def _along_spectrum(
    fitted: FittedModel, X: Any, shuffled: Any, loss: Callable[[Floats], Floats]
) -> Floats:
    """Return each channel's loss when the band around it takes its shape from shuffled rows.

    The band's ends stay in place. One shuffled channel would be a spike as high as the scatter
    between rows, which upsets a model wherever it is put.
    """
    model, cells = fitted.point_model(), fitted.encoding.read(X).astype(np.float64)
    places = np.array([fitted.encoding.columns.index(name) for name in fitted.spectrum])
    differences = np.nan_to_num(fitted.encoding.read(shuffled) - cells)
    count, reach = len(places), max(len(places) // (2 * _BANDS_ACROSS), 2)
    centres, losses = np.linspace(0, count - 1, min(count, _MOST_BANDS)).round().astype(int), []
    for centre in centres:
        band, changed = places[max(centre - reach, 0) : centre + reach + 1], cells.copy()
        shapes = differences[:, band]
        changed[:, band] += shapes - np.linspace(shapes[:, 0], shapes[:, -1], len(band), axis=1)
        losses.append(loss(model.predict(changed)))
    return np.column_stack(
        [np.interp(range(count), centres, each) for each in np.transpose(losses)]
    )


def _stacked(X: Any, rows: Ints, shuffled: Ints, columns: list[int]) -> Any:
    """Stack one copy of `rows` for each column, with that column taken from the shuffled rows."""
    n_rows, end = len(rows), len(rows) * len(columns)
    table = frames.take_rows(X, np.concatenate([np.tile(rows, len(columns)), shuffled]))
    for copy, column in enumerate(columns):
        sources = np.arange(end + n_rows)
        sources[copy * n_rows : (copy + 1) * n_rows] = np.arange(end, end + n_rows)
        table = frames.with_column_rows(table, column, sources)
    return frames.take_rows(table, slice(0, end))
