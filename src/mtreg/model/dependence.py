"""Measuring the error on new lots or later periods, where the user has named no groups or time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from mtreg.base.errors import quoted
from mtreg.base.findings import Finding
from mtreg.base.text import number
from mtreg.data.dependence import Lots, find_lots, series_order
from mtreg.features.encoders import MOST_ONE_HOT_LEVELS
from mtreg.methods.learners.lowering import lower
from mtreg.model.fitted import FittedModel
from mtreg.model.method_fit import MethodFit
from mtreg.numerics.arrays import Floats, Ints, autocorrelation, measured_mean
from mtreg.predictors.lots import NewLot, Switch
from mtreg.predictors.primitives import Predictor
from mtreg.uncertainty.dependence import Dependence, LaterPeriod

_LOT_FOLDS = 5
_PERIODS = 2
_PROBED_ROWS = 200
_LEAST_RELIANCE = 0.2  # the effect of the lot that matters, as a share of the squared error
_NOTABLY_LARGER = 1.5  # as a ratio of squared errors
_FEW_UNITS = 4  # the error on n lots or periods is enlarged by the factor 1 + this / n
_MOST_TARGETS_SHOWN = 4


def with_dependence(
    model: FittedModel, fit: MethodFit, *, serves_new_lots: bool, points_only: bool
) -> FittedModel:
    """Return the model, prepared for new lots or later rows if its table has lots or a series.

    With `serves_new_lots`, a second fit predicts the rows of new lots, because the first was tuned
    on rows whose lots it knew and has overfitted those. Otherwise only the uncertainty changes.
    """
    data = fit.data
    has_own_folds = data.dataset.hold_out_labels is not None or _has_splitter(fit)
    if has_own_folds or data.dataset.other_rows is not None or np.isnan(fit.held_out).all():
        return model
    if points_only and not serves_new_lots:
        return model
    lots = find_lots(data.cells, data.Y)
    if lots is not None and (found := _for_new_lots(model, fit, lots, serves_new_lots)):
        return found
    order = None if points_only else series_order(data.cells, data.Y)
    return model if order is None else _for_later_rows(model, fit, order)


def _for_new_lots(
    model: FittedModel, fit: MethodFit, lots: Lots, serves_new_lots: bool
) -> FittedModel | None:
    """Return the model prepared for new lots, or None if they are no harder than known lots."""
    data, n_lots = fit.data, int(lots.labels.max()) + 1
    if not _relies_on(lots, fit):
        return None
    X = _without_effects_of(lots, fit)
    if serves_new_lots:
        regressor = clone(fit.method.regressor)
        held_out = regressor.fit_and_hold_out(X, fit.T, data.dataset.weights, lots.labels)
        general = replace(fit, regressor=regressor, held_out=held_out)
    else:
        folds = np.random.default_rng(0).permutation(n_lots)[lots.labels] % _LOT_FOLDS
        general = replace(fit, held_out=_predicted_by_other_folds(fit, X, folds))

    def typical_lot(squares: Floats) -> Floats:
        sums = np.zeros((2, n_lots, squares.shape[1]))
        np.add.at(sums[0], lots.labels, np.nan_to_num(squares))
        np.add.at(sums[1], lots.labels, ~np.isnan(squares))
        return np.ma.median(np.ma.divide(*sums), axis=0).filled(0)

    # If the lots may be levels of an ordinary input, judge by the median lot: the outermost levels
    # of such an input are hard to predict too, but the others are not.
    if not _is_harder(general, fit, None if lots.is_certain else typical_lot):
        return None
    first_rows = np.unique(lots.labels, return_index=True)[1]
    inputs = data.encoding.expand(data.cells.values[first_rows]).astype(np.float64)
    is_new = NewLot.fit(inputs, np.isin(data.encoding.sources, lots.columns))
    if serves_new_lots:
        model = replace(model, predictor=Switch(is_new, general.predictor, model.predictor))

    columns = [data.encoding.columns[place] for place in lots.columns]
    dependence = _dependence("lots", columns, is_new, general, n_lots)
    finding = Finding(
        "lots",
        f"The rows come in {n_lots:,} lots, which share the values of {quoted(columns)}. "
        f"{_both_errors(dependence, fit, 'in a new lot', 'in a known one')} "
        "Rows of new lots get wider intervals.",
        "If a column names the lots, give it with groups=.",
        tuple(columns),
    )
    return replace(model, dependence=dependence, findings=[*model.findings, finding])


def _for_later_rows(model: FittedModel, fit: MethodFit, order: Ints) -> FittedModel:
    data = fit.data
    periods = np.argsort(order) * _PERIODS // len(order)
    apart = replace(fit, held_out=_predicted_by_other_folds(fit, data.prepared, periods))
    if not _is_harder(apart, fit):
        return model
    is_later = LaterPeriod.fit(data.inputs[order], periods[order])
    # Autocorrelated errors count as fewer independent ones.
    persistence = autocorrelation((fit.T - apart.held_out)[order]).clip(0, 1)
    n_independent = np.maximum(len(order) * (1 - persistence) / (1 + persistence), _FEW_UNITS)
    dependence = _dependence("series", [], is_later, apart, n_independent)
    finding = Finding(
        "series",
        "The rows follow each other in time. "
        f"{_both_errors(dependence, fit, 'in another period', 'between training rows')} "
        "Rows that are not near a training row get wider intervals.",
        "For a model that is tuned for later rows, give each row's time with time=.",
    )
    return replace(model, dependence=dependence, findings=[*model.findings, finding])


def _has_splitter(fit: MethodFit) -> bool:
    return not isinstance(getattr(fit.method.regressor, "cv", None), int | None)


def _relies_on(lots: Lots, fit: MethodFit) -> bool:
    """Tell whether predictions move materially when rows are given the inputs of other lots."""
    cells, rng = fit.data.cells.values, np.random.default_rng(0)
    own, others = cells[rng.integers(len(cells), size=(2, _PROBED_ROWS))]
    swapped = own.copy()
    swapped[:, lots.columns] = others[:, lots.columns]
    before, after = (fit.predictor.predict(fit.data.encoding.expand(c)) for c in (own, swapped))
    between_lots = np.mean((after - before) ** 2, axis=0) / 2
    return bool((between_lots > _LEAST_RELIANCE * _rmse(fit) ** 2).any())


def _without_effects_of(lots: Lots, fit: MethodFit) -> Floats:
    """Return the inputs with zeros for the target encoding of lot names, which new lots lack."""
    data = fit.data
    names = [data.encoding.columns[place] for place in lots.columns]
    places = [
        place
        for place, name in zip(lots.columns, names, strict=True)
        if len(data.cells.levels.get(name, [])) > MOST_ONE_HOT_LEVELS
    ]
    if not places or data.prepared.shape != data.inputs.shape:
        return data.prepared
    return np.where(np.isin(data.encoding.sources, places), 0.0, data.prepared)


def _predicted_by_other_folds(fit: MethodFit, X: Floats, folds: Ints) -> Floats:
    """Predict each fold by the method, tuned and fitted on the other folds.

    A target that the other folds never measured is predicted as NaN.
    """
    predictions = np.full(fit.T.shape, np.nan)
    for fold in np.unique(folds):
        train, test = folds != fold, folds == fold
        is_measured = ~np.isnan(fit.T[train]).all(axis=0)
        if is_measured.any():
            weights = None if fit.data.dataset.weights is None else fit.data.weights[train]
            regressor = clone(fit.method.regressor)
            regressor.fit(X[train], fit.T[train][:, is_measured], weights)
            predictions[np.ix_(test, is_measured)] = lower(regressor).predict(X[test])
    return predictions


def _is_harder(
    apart: MethodFit, fit: MethodFit, summary: Callable[[Floats], Floats] | None = None
) -> bool:
    """Tell whether some target has notably larger held-out errors in `apart` than in `fit`."""
    usual = _mean_square(fit, fit.T - fit.held_out)
    errors = fit.T - apart.held_out
    larger = _mean_square(fit, errors) if summary is None else summary(errors**2)
    is_material = larger > 1e-12 * np.nanvar(fit.T, axis=0)
    return bool((is_material & (larger > _NOTABLY_LARGER * usual)).any())


def _dependence(
    kind: str, columns: list[str], novelty: Predictor, apart: MethodFit, n_units: Floats | int
) -> Dependence:
    variances = _mean_square(apart, apart.T - apart.held_out) * (1 + _FEW_UNITS / n_units) ** 2
    return Dependence(kind, columns, novelty, variances, _rmse(apart))


def _both_errors(dependence: Dependence, fit: MethodFit, without: str, among: str) -> str:
    """Return a sentence that compares the RMSE on new lots or periods with the usual RMSE.

    It names the targets for which the two differ most.
    """
    usual = _rmse(fit)
    ratios = dependence.rmse / np.where(usual > 0, usual, np.inf)
    n_shown = np.clip(np.count_nonzero(ratios**2 > _NOTABLY_LARGER), 1, _MOST_TARGETS_SHOWN)
    shown = np.sort(np.argsort(-ratios, kind="stable")[:n_shown])
    names = fit.data.targets.names
    first, *others = shown
    clauses = [
        f"The RMSE of {names[first]!r} is {number(dependence.rmse[first])} {without} and "
        f"{number(usual[first])} {among}"
    ]
    for at in others:
        clauses.append(f"of {names[at]!r}, {number(dependence.rmse[at])} and {number(usual[at])}")
    return "; ".join(clauses) + "."


def _rmse(fit: MethodFit) -> Floats:
    predictions = fit.data.targets.clip(fit.held_out_means)
    return np.sqrt(_mean_square(fit, fit.data.Y - predictions))


def _mean_square(fit: MethodFit, errors: Floats) -> Floats:
    return np.nan_to_num(measured_mean(errors**2, fit.data.weights))
