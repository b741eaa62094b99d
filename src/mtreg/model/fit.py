"""Fitting a model to a dataset, in two halves.

`fit_points` learns the point predictions, and returns the predictions of the rows that the method
held out. `fit_uncertainty` learns from such rows how far new measurements will lie from their
predictions. Folds call only the first. The estimators and the command line compose the two.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mtreg.data.dataset import Dataset
from mtreg.data.splits import tuned_forward
from mtreg.model import field_fit
from mtreg.model.catalog import recipe_for
from mtreg.model.dependence import with_dependence
from mtreg.model.empty_cells import imputation_variance
from mtreg.model.field import FieldModel
from mtreg.model.fitted import FittedModel
from mtreg.model.held_out import ErrorSample, HeldOut
from mtreg.model.method_fit import MethodCall, fit_method
from mtreg.model.outliers import results_of_runs
from mtreg.model.surrogates import fit_surrogates
from mtreg.model.time_steps import with_time
from mtreg.model.training import TableOptions, TrainingData
from mtreg.model.training_rows import kept_rows
from mtreg.predictors.primitives import Composition, Select
from mtreg.uncertainty.domain import Domain, SpectrumDomain
from mtreg.uncertainty.fit_error_model import fit_error_model
from mtreg.uncertainty.fit_shape import with_shapes


class PointFit(NamedTuple):
    """The result of `fit_points`."""

    model: FittedModel  # as yet without its uncertainty
    regressor: Any  # the fitted method
    held_out: HeldOut  # the rows that the method itself held out; none if it cannot


def fit_points(
    regressor: Any, dataset: Dataset, options: TableOptions, *, points_only: bool = False
) -> PointFit:
    """Prepare the table by the regressor's recipe, and fit a clone of the regressor to it.

    `points_only` skips the held-out predictions that only the uncertainty would need.
    """
    if dataset.time is not None:
        regressor = tuned_forward(regressor)
    if recipe_for(regressor).finds_fields and (found := field_fit.find_field(dataset, options)):
        return _fit_field(regressor, found, dataset, options)
    return _fit_targets(regressor, dataset, options, points_only=points_only)


def _fit_targets(
    regressor: Any, dataset: Dataset, options: TableOptions, *, points_only: bool = False
) -> PointFit:
    """Run the recipe's steps around one fit of the method, and assemble the `FittedModel`."""
    recipe = recipe_for(regressor)
    rows = dataset.counted_rows
    data = TrainingData.of(dataset.take(rows), options)
    for prepare in recipe.before:
        data = prepare(data)

    has_weight = dataset.row_weights[dataset.time_order] > 0
    method = MethodCall(regressor, recipe.needs_held_out or not points_only, has_weight)
    fit = fit_method(method, data)
    for review in recipe.after:
        fit = review(fit)

    data = fit.data
    model = FittedModel(
        encoding=replace(data.encoding, missing=[*dataset.missing, *data.missing_codes]),
        predictor=fit.predictor,
        targets=data.targets,
        pretreatment=data.pretreatment,
        outliers=data.outliers,
        doubts=data.doubts,
        time_columns=dataset.time_columns,
        findings=[*data.findings, *(cells.finding() for cells in data.outliers)],
    ).with_training(data.cells.values, results_of_runs(fit))
    model = with_dependence(
        model, fit, serves_new_lots=recipe.serves_new_lots, points_only=points_only
    )
    was_held_out = ~np.isnan(fit.held_out).all(axis=1)
    predictions = data.targets.constrain(fit.held_out_means[was_held_out])
    return PointFit(with_time(model, data), fit.regressor, HeldOut(rows[was_held_out], predictions))


def _fit_field(
    regressor: Any, found: field_fit.FoundField, dataset: Dataset, options: TableOptions
) -> PointFit:
    """Fit many related targets through their components, unless they are better fitted apart."""
    leading = _fit_targets(regressor, *field_fit.leading_problem(found, options))
    model, held_out = field_fit.whole_field(
        found, leading.model, leading.held_out, regressor, options
    )
    if len(found.trial_targets):
        trial = _fit_targets(regressor, *field_fit.trial_problem(found, options))
        if field_fit.is_beaten(found, held_out, trial.held_out, found.trial_targets):
            apart = _fit_targets(regressor, dataset, options)
            all_targets = np.arange(len(dataset.targets))
            if field_fit.is_beaten(found, held_out, apart.held_out, all_targets):
                return apart
    return PointFit(model, leading.regressor, held_out)


def with_domain(model: FittedModel, dataset: Dataset) -> FittedModel:
    """Return the model with the domain of its training rows, by which it finds unusual rows."""
    training = model.require_training("judging unusual rows")
    rows = dataset.counted_rows[kept_rows(training.n_rows, training.cells.shape[1])]
    groups = None if dataset.groups is None else dataset.groups[rows]
    inputs = model.encoding.expand(training.cells)
    domain = Domain.fit(inputs, model.encoding.is_quantity, groups=groups)
    if model.pretreatment is None or model.pretreatment.is_plain:
        return replace(model, domain=domain)
    places = np.arange(-len(model.pretreatment.outputs), 0)  # the spectrum follows the other inputs
    to_spectrum = Composition([model.pretreatment.predictor(inputs.shape[1]), Select(places)])
    pretreated = Domain.fit(to_spectrum.predict(inputs), np.ones(len(places), bool), groups=groups)
    return replace(model, domain=SpectrumDomain(domain, to_spectrum, pretreated))


def fit_uncertainty(model: FittedModel, sample: ErrorSample) -> FittedModel:
    """Return the model with an error model, learned from predictions of rows that it never saw."""
    if isinstance(model, FieldModel):
        of_leading = field_fit.leading_sample(model, sample)
        return replace(
            model,
            leading_model=fit_uncertainty(model.leading, of_leading),
            field_errors=field_fit.fit_field_errors(model, sample, of_leading),
        )
    training = model.require_training("a distribution")
    points = model.point_model()
    posteriors, extrapolation = sample.posteriors, None
    if posteriors is None:
        posteriors, extrapolation = fit_surrogates(points, training)
    inputs = model.encoding.expand(sample.cells)
    imputation = imputation_variance(points, training, sample.cells)
    # A model that reads the table itself cannot be given cells.
    fitted = sample.rows.predictions if model.takes_table else points.predict(sample.cells)
    errors = fit_error_model(
        model.targets, sample.rows, fitted, inputs, imputation, posteriors, extrapolation
    )
    is_forward = model.timeline is not None
    errors = with_shapes(errors, model.targets, sample.rows, inputs, is_forward=is_forward)
    return replace(model, errors=errors, correlation=None)
