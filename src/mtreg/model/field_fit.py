"""The steps by which `fit` makes a model of a field, around an ordinary fit of its components."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mtreg.base import limits
from mtreg.base.findings import Finding
from mtreg.data.dataset import Dataset
from mtreg.features.outliers import Outliers
from mtreg.methods.learners.smoother import MOST_EXACT_ROWS, SmootherRegressor, field_error
from mtreg.model.field import FieldModel
from mtreg.model.field_outliers import field_findings, without_entry_errors
from mtreg.model.fitted import FittedModel
from mtreg.model.held_out import ErrorSample, HeldOut
from mtreg.model.training import TableOptions
from mtreg.model.training_rows import kept_rows
from mtreg.numerics.arrays import Floats, Ints, measured_mean, spaced_rows
from mtreg.predictors.primitives import Composition, Linear, Predictor, Select, SideBySide
from mtreg.predictors.scaling import Scaler
from mtreg.targets.bounds import as_bounds, values_outside
from mtreg.targets.field import (
    FEWEST_TARGETS,
    LEAST_SHARE,
    N_LEADING,
    Components,
    completed,
    decompose,
    left_singular_vectors,
    low_rank_share,
)
from mtreg.targets.field_rank import held_out_fields, wanted_count
from mtreg.targets.targets import Targets
from mtreg.uncertainty.field_errors import FieldErrors

# A field is clear if a few components hold this share of its variance, and few cells are missing.
_CLEAR_SHARE, _MOST_MISSING = 0.95, 0.15
# Some targets are also tried on their own, unless a clear field has more than this many.
_TRIAL_TARGETS, _MOST_TRIED_APART = 8, 500
# The share of the error that separate fits must save, for a doubtful field and for a clear one.
_MARGIN_IN_DOUBT, _MARGIN_IF_CLEAR = 0.02, 0.15
# The smoother predicts the leading components too, unless `auto` beats it by this ratio of errors.
# One smoother for all components keeps a field's errors local, a gain that the error of a single
# component does not show.
_CLEARLY_LOWER = 0.95
_MOST_HELD_OUT_ROWS = 400
# Errors that have also chosen the kernel and the rank understate by about this over their number.
_TUNING_RUNS = 8
_MOST_ERROR_COMPONENTS, _ERROR_SHARE = 100, 0.998


class FoundField(NamedTuple):
    dataset: Dataset  # without the entry errors
    outliers: list[Outliers]
    components: Components
    trial_targets: Ints  # targets that are also fitted separately, to see which way is better
    margin: float  # the share of the error that separate fits must save


def find_field(dataset: Dataset, options: TableOptions) -> FoundField | None:
    """Return the targets' principal components if the targets are a field, and else None.

    A field has many targets, which are close to low rank or too many to fit separately.
    """
    n_targets = len(dataset.targets)
    limits.check_target_count(n_targets)
    asked = (options.transforms, options.total, options.history, dataset.levels, dataset.censored)
    if n_targets < FEWEST_TARGETS or any(asked) or dataset.other_rows is not None:
        return None
    dataset, outliers = without_entry_errors(dataset, options)
    has_weight = dataset.row_weights > 0
    Y = dataset.Y if has_weight.all() else np.where(has_weight[:, None], dataset.Y, np.nan)
    if not Scaler.fit(Y, np.ones(len(Y))).varies.any():
        return None

    trial_targets: Ints = np.arange(0)
    is_clear = True
    if n_targets <= limits.MAX_SEPARATE_TARGETS:
        share = low_rank_share(Y)
        if share < LEAST_SHARE:
            return None
        is_missing = np.isnan(Y[~np.isnan(Y).all(axis=1)])
        is_clear = share >= _CLEAR_SHARE and bool(is_missing.mean() <= _MOST_MISSING)
        if not is_clear or n_targets <= _MOST_TRIED_APART:
            trial_targets = spaced_rows(n_targets, _TRIAL_TARGETS)
    margin = _MARGIN_IF_CLEAR if is_clear else _MARGIN_IN_DOUBT
    return FoundField(dataset, outliers, decompose(Y), trial_targets, margin)


def leading_problem(found: FoundField, options: TableOptions) -> tuple[Dataset, TableOptions]:
    """Return the dataset and the options for an ordinary fit of the leading components."""
    scores = found.components.scores[:, :N_LEADING]
    names = [f"component {number + 1}" for number in range(scores.shape[1])]
    as_they_are = replace(options, bounds=None, transforms=dict.fromkeys(names, "none"))
    return replace(found.dataset, Y=scores, targets=names), as_they_are


def trial_problem(found: FoundField, options: TableOptions) -> tuple[Dataset, TableOptions]:
    """Return the dataset and the options for an ordinary fit of `found.trial_targets`."""
    dataset, targets = found.dataset, found.trial_targets
    names = [dataset.targets[target] for target in targets]
    return replace(dataset, Y=dataset.Y[:, targets], targets=names), replace(options, bounds=None)


def is_beaten(found: FoundField, field: HeldOut, apart: HeldOut, targets: Ints) -> bool:
    """Tell whether separate fits of these targets beat the field on a typical held-out row.

    A mean square would be decided by a few rows at the edge, to which those fits were tuned.
    """
    rows, in_field, in_apart = np.intersect1d(field.rows, apart.rows, return_indices=True)
    truth, spreads = found.dataset.Y[np.ix_(rows, targets)], found.components.spread[targets]

    def row_errors(predictions: Floats) -> Floats:
        errors = (truth - predictions) / np.where(spreads > 0, spreads, np.inf)
        return np.sqrt(np.nansum(errors**2, axis=1)) + np.finfo(np.float32).eps

    of_field = row_errors(field.predictions[np.ix_(in_field, targets)])
    log_ratios = np.log(row_errors(apart.predictions[in_apart]) / of_field)
    typical = measured_mean(log_ratios[:, None], found.dataset.weights_of(rows))[0]
    return bool(typical < np.log(1 - found.margin))


def whole_field(
    found: FoundField,
    leading: FittedModel,
    held_out: HeldOut,
    regressor: Any,
    options: TableOptions,
) -> tuple[FieldModel, HeldOut]:
    """Extend the model of the leading components by as many more as lower the held-out error.

    `held_out` belongs to `leading`, and `regressor` lends its `cv` and its seed to the smoother.
    """
    dataset, components = found.dataset, found.components
    scorer = _Scorer(leading, held_out, regressor, dataset, components)
    predictor, predicted = scorer.fit(len(components.basis))
    count = wanted_count(components, predicted, dataset.row_weights)
    if 4 * count <= len(components.basis):  # the smoother was tuned mostly to noise
        predictor, predicted = scorer.fit(count)
    expansion = Linear(components.basis[:count].copy(), components.mean)

    names, counted = dataset.targets, dataset.counted_rows
    means = measured_mean(dataset.Y, dataset.row_weights)
    targets = Targets(
        names, dataset.has_target_names, False, means, as_bounds(options.bounds, names)
    )
    training = leading.require_training("a field")
    kept = counted[kept_rows(training.n_rows, training.cells.shape[1])]
    model = FieldModel(
        leading.encoding,
        Composition([Composition([predictor, Select(np.arange(count))]), expansion]),
        targets,
        training=replace(training, Y=components.scores[kept, :count]),
        pretreatment=leading.pretreatment,
        outliers=[*(cells for cells in leading.outliers if cells.target is None), *found.outliers],
        time_columns=leading.time_columns,
        findings=_findings(found, leading, targets),
        spreads=components.spread,
        leading_model=leading,
        leading_basis=components.standardised_basis[:N_LEADING].copy(),
    )
    rows = np.flatnonzero(~np.isnan(predicted[:, 0] + components.scores[:, 0]))
    rows = rows[spaced_rows(len(rows), _MOST_HELD_OUT_ROWS)]
    return model, HeldOut(rows, targets.clip(held_out_fields(components, predicted, count, rows)))


def _findings(found: FoundField, leading: FittedModel, targets: Targets) -> list[Finding]:
    """Return the leading fit's findings about the inputs, and the findings about the field."""
    of_components = [cells for cells in leading.outliers if cells.target is not None]
    reworded = [cells.finding() for cells in of_components]
    findings = [finding for finding in leading.findings if finding not in reworded]
    findings += field_findings(found.outliers, of_components)
    if targets.bounds is not None:
        Y = found.dataset.Y[found.dataset.counted_rows]
        findings += values_outside(targets.bounds, Y, targets.names)
    return findings


class _Scorer:
    """A fitter of component scores, which uses the smoother, or `auto` for the leading ones."""

    def __init__(
        self,
        leading: FittedModel,
        held_out: HeldOut,
        regressor: Any,
        dataset: Dataset,
        components: Components,
    ) -> None:
        self._leading, self._dataset, self._scores = leading, dataset, components.scores
        self._variances = np.sum(components.standardised_basis**2, axis=1)
        self._by_auto = np.full((dataset.n_rows, len(leading.targets.names)), np.nan)
        self._by_auto[held_out.rows] = held_out.predictions
        self._seed, self._cv = regressor.random_state, regressor.cv
        # The smoother holds out the same rows as `auto` did.
        if len(dataset.counted_rows) > MOST_EXACT_ROWS:
            is_tested = np.isin(dataset.time_order, held_out.rows)
            if 0 < is_tested.mean() < 0.5:
                self._cv = [(np.flatnonzero(~is_tested), np.flatnonzero(is_tested))]

    def fit(self, count: int) -> tuple[Predictor, Floats]:
        """Return a predictor of at least `count` scores, and its held-out predictions."""
        n_leading = self._by_auto.shape[1]
        if count <= n_leading:
            return self._leading.predictor, self._by_auto
        smoother, smoothed = self._smooth(count)
        mixed = np.hstack([self._by_auto, smoothed[:, n_leading:]])
        in_both = np.where(np.isnan(mixed).any(axis=1, keepdims=True), np.nan, smoothed)
        if not self._error(mixed) < _CLEARLY_LOWER * self._error(in_both):
            return smoother, smoothed
        first, later = np.split(np.arange(count), [n_leading])
        parts = [self._leading.predictor, Composition([smoother, Select(later)])]
        return SideBySide(parts, [first, later], count), mixed

    def _smooth(self, count: int) -> tuple[Predictor, Floats]:
        dataset, order = self._dataset, self._dataset.time_order
        assert dataset.cells is not None
        encoding = self._leading.encoding
        inputs = encoding.expand(encoding.recode(dataset.cells))
        weights = dataset.row_weights.copy()
        for cells in self._leading.outliers:
            if cells.target is None and cells.is_set_aside:
                weights[np.isin(dataset.ids, cells.rows) & (dataset.ids >= 0)] = 0
        labels = None if dataset.hold_out_labels is None else dataset.hold_out_labels[order]

        smoother = SmootherRegressor(self._variances[:count], cv=self._cv, random_state=self._seed)
        held_out = np.empty((dataset.n_rows, count))
        held_out[order] = smoother.fit_and_hold_out(
            inputs[order], self._scores[order, :count], weights[order], labels
        )
        return smoother.lowered(), held_out

    def _error(self, predicted: Floats) -> float:
        count = predicted.shape[1]
        errors = predicted - self._scores[:, :count]
        return field_error(errors, self._variances[:count], self._dataset.row_weights)


def leading_sample(model: FieldModel, sample: ErrorSample) -> ErrorSample:
    """Return a field's held-out sample, expressed in the scores of its leading components."""
    rows = sample.rows
    predicted = _leading_scores(model, rows.predictions - model.expansion.intercept)
    errors = _leading_scores(model, np.nan_to_num(rows.truth - rows.predictions))
    in_scores = rows._replace(truth=predicted + errors, predictions=predicted)
    return sample._replace(rows=in_scores)


def fit_field_errors(model: FieldModel, sample: ErrorSample, leading: ErrorSample) -> FieldErrors:
    """Compress the errors of a field's held-out rows to their own principal components."""
    runs: Ints = spaced_rows(len(sample.cells), _MOST_HELD_OUT_ROWS)
    errors: Floats = sample.rows.truth[runs] - sample.rows.predictions[runs]
    errors /= np.where(model.spreads > 0, model.spreads, np.inf)
    is_measured = ~np.isnan(errors)
    # Small errors must keep their shapes too, so each run and each target counts alike.
    run_sizes = _sizes(errors.T)[:, None]
    errors /= run_sizes
    target_sizes = _sizes(errors)
    errors /= target_sizes
    errors = completed(errors)

    vectors, sizes = left_singular_vectors(errors, _MOST_ERROR_COMPONENTS)
    count = np.searchsorted(np.cumsum(sizes**2), _ERROR_SHARE * np.sum(errors**2)) + 1
    basis = vectors[:, :count].T @ errors
    errors -= vectors[:, :count] @ basis
    errors *= run_sizes
    remainder = np.sqrt(np.sum(errors**2, axis=0) / np.maximum(is_measured.sum(axis=0), 1))
    return FieldErrors(
        basis=(basis * target_sizes).astype(np.float32),
        loadings=vectors[:, :count] * run_sizes * (1 + _TUNING_RUNS / len(runs)),
        remainder=remainder * target_sizes,
        places=model.places(leading.rows.predictions[runs]),
        units=sample.rows.units[runs],
        unit=sample.rows.unit,
    )


def _leading_scores(model: FieldModel, deviations: Floats) -> Floats:
    """Return the leading scores of the least-squares fit of the components to some rows."""
    units = np.where(model.spreads > 0, model.spreads, 1)
    basis = np.vstack([model.leading_basis, model.expansion.coef[N_LEADING:] / units])
    sizes = np.linalg.norm(basis, axis=1)
    directions = basis / sizes[:, None]
    products = deviations @ (directions / units).T
    scores = np.linalg.lstsq(directions @ directions.T, products.T, rcond=1e-10)[0].T / sizes
    return scores[:, :N_LEADING]


def _sizes(values: Floats) -> Floats:
    """Return the root mean square of each column, and 1 where that is zero or unknown."""
    sizes = np.sqrt(measured_mean(values**2, np.ones(len(values))))
    return np.where(sizes > 0, sizes, 1)
