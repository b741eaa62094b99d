"""All that `fit` does around its regressor. Only `auto` repairs or transforms unasked."""

from dataclasses import replace

import numpy as np

from mtreg.features.spectrum_choice import best_pretreatment, find_pretreatment
from mtreg.model.repairs import screen_errors, screen_values
from mtreg.model.scaled_fit import Learn, ScaledFit
from mtreg.model.training import TrainingData
from mtreg.numerics.arrays import measured_mean
from mtreg.predictors.primitives import Predictor
from mtreg.targets.totals import find_total, warn_of_broken_total
from mtreg.targets.transform_choice import (
    are_skewed_and_positive,
    is_proven,
    propose_transforms,
)


def fit_table(data: TrainingData, learn: Learn, *, is_auto: bool) -> ScaledFit:
    """A clean table costs one call of `learn`. Each further call answers something found."""
    data = _with_pretreatment(_with_total(screen_values(data, repairs=is_auto), is_auto), is_auto)
    fit = _fit_on_best_scales(data, learn) if is_auto else ScaledFit.of(data, learn)
    if is_auto:
        data, is_worth_refitting = screen_errors(fit)
        fit = replace(fit, data=data)
        if is_worth_refitting:
            fit = ScaledFit.of(data.encoded(data.Y), learn)
    elif not data.wild:  # which would have bent the fit, and so the errors of other rows
        fit = replace(fit, data=replace(fit.data, wild=screen_errors(fit)[0].wild))
    return fit if data.targets.total is None else _with_shares(fit)


def _with_total(data: TrainingData, is_auto: bool) -> TrainingData:
    targets, Y = data.targets, data.Y[data.counted]
    if targets.total is not None:
        warn_of_broken_total(targets.total, Y, targets.names)
    elif seen := find_total(Y):
        seen.warn(targets.names)
        if is_auto and seen.is_exact and seen.total.is_within(targets.limits):
            return replace(data, targets=replace(targets, total=seen.total))
    return data


def _with_pretreatment(data: TrainingData, is_auto: bool) -> TrainingData:
    table = data.inputs, data.on_error_scale(), data.weights
    if data.pretreatment is not None:
        return replace(data, pretreatment=best_pretreatment(data.pretreatment.channels, *table))
    if is_auto and data.seeks_spectrum:
        names = [
            data.encoding.columns[at] for at in data.encoding.sources[: len(data.encoding.fill)]
        ]
        return replace(data, pretreatment=find_pretreatment(names, *table))
    return data


def _with_shares(fit: ScaledFit) -> ScaledFit:
    """The parts that are least sure give way most."""
    data, targets, guesses = fit.data, fit.data.targets, fit.held_out_means
    if np.isnan(guesses).all():
        guesses = measured_mean(data.Y, data.weights)
    assert targets.total is not None
    total = targets.total.shared_by(data.Y - guesses, data.weights)
    return replace(fit, data=replace(data, targets=replace(targets, total=total)))


def _fit_on_best_scales(data: TrainingData, learn: Learn) -> ScaledFit:
    """The transforms that the pilot is not sure of have to beat a fit without them."""
    is_open = ~np.isin(np.arange(data.Y.shape[1]), data.asked_transforms)
    is_skewed = is_open & are_skewed_and_positive(data.Y, data.weights)
    proposals, input_logs = propose_transforms(
        data.prepared, data.Y, data.weights, data.targets.limits, is_open, is_skewed
    )
    if data.dataset.censored is not None:  # a limit gives a skew, and hides what lies below it
        is_skewed &= ~(data.dataset.censored.sides < 0).any(axis=0)
    data = replace(data, targets=data.targets.within(is_skewed, low=0))

    def fit_with(chosen: list[int], input_logs: Predictor | None = None) -> ScaledFit:
        targets = data.targets.transformed({at: proposals[at].transform for at in chosen})
        return ScaledFit.of(replace(data, targets=targets, input_logs=input_logs), learn)

    bold = fit_with(list(proposals), input_logs)
    unsure = [at for at in proposals if not proposals[at].is_sure]
    if not unsure:
        return bold
    plain = fit_with([at for at in proposals if at not in unsure])
    at_stake = unsure if input_logs is None else slice(None)
    Y, challenger, holder = (
        values[:, at_stake] for values in (data.Y, bold.held_out_means, plain.held_out_means)
    )
    return bold if is_proven(Y, challenger, holder, data.weights) else plain
