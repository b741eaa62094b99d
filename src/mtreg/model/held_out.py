"""Predictions of rows that a model never saw, and the sample of them that sizes its errors."""

from dataclasses import replace
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from mtreg.data.dataset import Dataset
from mtreg.features.outliers import without_set_aside
from mtreg.io import frames
from mtreg.model.fitted import FittedModel
from mtreg.numerics.arrays import Bools, Floats, Ints
from mtreg.predictors.posterior import Posterior
from mtreg.targets.tobit import beyond_limits
from mtreg.uncertainty.fit_error_model import HeldOutRows

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 5_000, 1_000_000, 200


class HeldOut(NamedTuple):
    """Predictions of a dataset's rows by models that never saw them. A row may occur twice."""

    rows: Ints
    predictions: Floats

    @classmethod
    def of(cls, fits: Any, dataset: Dataset) -> Self:
        """Return the pooled test rows and predictions of some folds."""
        rows = np.concatenate([fit.test for fit in fits])
        return cls(rows, np.concatenate([fit.predictions for fit in fits])).counted_in(dataset)

    def counted_in(self, dataset: Dataset) -> Self:
        """Keep the rows that have a weight and a measured target."""
        is_measured = ~np.isnan(self.residuals(dataset)).all(axis=1)
        return self.where(is_measured & (dataset.weights_of(self.rows) > 0))

    def where(self, selection: Bools | Ints) -> Self:
        return self._replace(rows=self.rows[selection], predictions=self.predictions[selection])

    def at_most(self, n_rows: int, rng: np.random.Generator) -> Self:
        if len(self.rows) <= n_rows:
            return self
        return self.where(np.sort(rng.choice(len(self.rows), n_rows, replace=False)))

    def residuals(self, dataset: Dataset) -> Floats:
        return dataset.Y[self.rows] - self.predictions


@runtime_checkable
class HasPosteriors(Protocol):
    """A method that knows its own epistemic variance, as a Gaussian process does."""

    def posteriors(self) -> list[Posterior]: ...


class ErrorSample(NamedTuple):
    """A bounded sample of held-out rows: all that `fit_uncertainty` needs beside the model."""

    cells: Floats
    rows: HeldOutRows
    posteriors: list[Posterior] | None  # the method's own, if it has any


def sample_errors(
    model: FittedModel,
    dataset: Dataset,
    held_out: HeldOut,
    *,
    regressor: Any = None,
    has_tuned: bool = False,
) -> ErrorSample | None:
    """Return a bounded sample of the held-out rows, or None if there are none.

    `regressor` is the model's fitted method. With `has_tuned`, it chose its settings on these rows.
    """
    dataset = scored_truth(model, dataset, held_out)
    held_out = held_out.counted_in(dataset)
    if not len(held_out.rows):
        return None
    width = len(model.encoding.columns) + 2 * len(dataset.targets)
    most = int(np.clip(_MOST_CELLS // width, _FEWEST_ROWS, _MOST_ROWS))
    rows, predictions = held_out.at_most(most, np.random.default_rng(0))
    weights, units = dataset.weights_of(rows), dataset.units_of(rows)

    takes_inputs = model.pretreatment is None or model.pretreatment.is_plain
    has_posteriors = takes_inputs and model.history is None and isinstance(regressor, HasPosteriors)
    return ErrorSample(
        cells_of(model, dataset, rows),
        HeldOutRows(dataset.Y[rows], predictions, weights, units, dataset.unit, has_tuned),
        regressor.posteriors() if has_posteriors else None,
    )


def scored_truth(model: FittedModel, dataset: Dataset, held_out: HeldOut) -> Dataset:
    """Return the dataset with the values against which the model's errors are measured.

    A value that the model has set aside is missing. A censored cell gets a likely value, because
    the measured cells alone would err to one side.
    """
    Y, targets = dataset.Y, model.targets
    if dataset.censored is not None and len(held_out.rows):
        predictions = np.full(Y.shape, np.nan)
        predictions[held_out.rows] = held_out.predictions
        guesses = targets.to_error_scale(predictions)
        edges, sides = targets.to_error_scale(dataset.censored.edges(Y)), dataset.censored.sides
        rng = np.random.default_rng(0)
        drawn = beyond_limits(edges, sides, [guesses], dataset.row_weights, rng)
        Y = np.where(sides, targets.clip(targets.from_error_scale(drawn)), Y)
    if model.outliers:
        Y = without_set_aside(Y, dataset.ids, model.outliers)
    return replace(dataset, Y=Y)


def cells_of(model: FittedModel, dataset: Dataset, rows: Ints) -> Floats:
    """Return some rows of the dataset as the model's cells. Typed rows are not read again."""
    if dataset.cells is None:
        return model.encoding.read(frames.take_rows(dataset.X, rows))
    return model.encoding.recode(replace(dataset.cells, values=dataset.cells.values[rows]))
