"""Teaching a fitted model where its training rows lie, and how far off it was on held-out ones.

The rows are set aside at once. They are learned from only when a distribution is first asked for,
or the model is saved, so a fit that is used for points alone does not pay for that.
"""

from dataclasses import replace
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np

from mtreg.base.deferred import Deferred
from mtreg.data.dataset import Dataset
from mtreg.features.encoding import Encoding
from mtreg.features.outliers import without_wild_cells
from mtreg.io import frames
from mtreg.model.cross_fitting import HeldOut
from mtreg.model.empty_cells import gap_variance
from mtreg.model.fitted import FittedModel
from mtreg.model.point_model import PointModel
from mtreg.model.surrogates import fit_surrogates
from mtreg.model.training_rows import TrainingRows, kept_rows
from mtreg.numerics.arrays import Floats, Ints
from mtreg.predictors.posterior import Posterior
from mtreg.targets.targets import Targets
from mtreg.targets.tobit import beyond_limits
from mtreg.uncertainty.domain import Domain
from mtreg.uncertainty.error_model import ErrorModel
from mtreg.uncertainty.fit_error_model import HeldOutRows, fit_error_model

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 5_000, 1_000_000, 200


@runtime_checkable
class HasPosteriors(Protocol):
    def posteriors(self) -> list[Posterior]: ...


def with_training(
    fitted: FittedModel, cells: Floats, Y: Floats, groups: Ints | None
) -> FittedModel:
    """From the rows of positive weight."""
    training = TrainingRows.of(cells, Y)
    groups = frames.take_rows(groups, kept_rows(*cells.shape))
    domain = Deferred(partial(_fit_domain, fitted.encoding, training, groups))
    return replace(fitted, training=training, learned_domain=domain)


def with_errors(
    fitted: FittedModel,
    dataset: Dataset,
    held_out: HeldOut,
    *,
    posteriors: list[Posterior] | None = None,
    has_tuned: bool = False,
) -> FittedModel:
    """`posteriors` are the model's own. With `has_tuned`, it chose its settings on these rows."""
    if fitted.training is None:
        counted = np.flatnonzero(dataset.weights_of(np.arange(dataset.n_rows)))
        X, Y, groups = (
            frames.take_rows(x, counted) for x in (dataset.X, dataset.Y, dataset.groups)
        )
        fitted = with_training(fitted, fitted.encoding.read(X), Y, groups)
    if fitted.wild_cells:
        dataset = replace(dataset, Y=without_wild_cells(dataset.Y, fitted.wild_cells))
        held_out = held_out.counted_in(dataset)
    if not len(held_out.rows):
        return fitted
    width = len(fitted.encoding.columns) + 2 * len(dataset.targets)
    most = int(np.clip(_MOST_CELLS // width, _FEWEST_ROWS, _MOST_ROWS))
    rows, predictions = held_out.at_most(most, np.random.default_rng(0))
    cells = fitted.encoding.read(frames.take_rows(dataset.X, rows))
    weights, units = dataset.weights_of(rows), dataset.units_of(rows)
    errors = HeldOutRows(dataset.Y[rows], predictions, weights, units, dataset.unit, has_tuned)
    training = fitted.require_training("a distribution")
    learn = partial(_fit_errors, fitted.point_model(), training, cells, errors, posteriors)
    return replace(fitted, learned_errors=Deferred(learn), correlation=None)


def with_censored_drawn(dataset: Dataset, targets: Targets, predictions: Floats) -> Dataset:
    """With a likely value in each censored cell. The measured ones alone would err to one side."""
    if dataset.censored is None:
        return dataset
    edges, guesses = map(targets.to_error_scale, (dataset.censored.edges(dataset.Y), predictions))
    weights, sides = dataset.weights_of(np.arange(dataset.n_rows)), dataset.censored.sides
    drawn = beyond_limits(edges, sides, [guesses], weights, np.random.default_rng(0))
    drawn = targets.clip(targets.from_error_scale(drawn))
    return replace(dataset, Y=np.where(sides, drawn, dataset.Y))


def own_posteriors(regressor: Any, fitted: FittedModel) -> list[Posterior] | None:
    """Of a method that knows for itself what it has not learned."""
    takes_inputs = fitted.pretreatment is None or fitted.pretreatment.is_plain
    return regressor.posteriors() if takes_inputs and isinstance(regressor, HasPosteriors) else None


def _fit_domain(encoding: Encoding, training: TrainingRows, groups: Ints | None) -> Domain:
    return Domain.fit(encoding.expand(training.cells), encoding.is_quantity, groups=groups)


def _fit_errors(
    model: PointModel,
    training: TrainingRows,
    cells: Floats,
    rows: HeldOutRows,
    posteriors: list[Posterior] | None,
) -> ErrorModel:
    on_scale = model.targets.to_error_scale
    with np.errstate(invalid="ignore"):
        residuals = on_scale(rows.truth) - on_scale(rows.predictions)
    residuals[np.isinf(residuals)] = np.nan
    extrapolation = None
    if posteriors is None:
        posteriors, extrapolation = fit_surrogates(model, training)
    inputs, gaps = model.encoding.expand(cells), gap_variance(model, training, cells)
    return fit_error_model(rows, residuals, inputs, gaps, posteriors, extrapolation)
