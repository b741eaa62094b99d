"""The steps that `fit` takes before and after the method, and the recipes that list them.

A step before the method takes `TrainingData` and returns it changed. A step after it takes the
`MethodFit`, judges by its held-out errors, and may fit again. A clean table costs one fit.
To add a step, write such a function and name it in a recipe at the end of this file.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mtreg.features.spectra import spectrum_columns
from mtreg.features.spectrum_choice import best_pretreatment, find_pretreatment
from mtreg.model.method_fit import MethodFit, fit_method
from mtreg.model.outliers import learn_confirmed_peaks, note_doubts, set_aside_outliers
from mtreg.model.time_steps import add_history
from mtreg.model.training import TrainingData
from mtreg.numerics.arrays import measured_mean
from mtreg.predictors.primitives import Rescale
from mtreg.targets.discrete import are_counts, stop_at_zero
from mtreg.targets.edges import edge_correction
from mtreg.targets.skill import chance_of_skill
from mtreg.targets.totals import broken_total, find_total
from mtreg.targets.transform_choice import (
    are_skewed_and_positive,
    is_proven,
    propose_transforms,
)

_FEWEST_ZEROS, _SHARE_OF_ZEROS = 3, 0.02


class Recipe(NamedTuple):
    """The steps that `fit` takes before and after a method, in order."""

    before: Sequence[Callable[[TrainingData], TrainingData]]
    after: Sequence[Callable[[MethodFit], MethodFit]]
    needs_held_out: bool = False  # whether the steps change the predictions by held-out errors
    serves_new_lots: bool = False  # whether rows of new lots get a fit that is tuned for them
    finds_fields: bool = False  # whether many related targets are fitted through their components


def check_total(data: TrainingData) -> TrainingData:
    """Check the total that the user gave, or else report one that the targets seem to have."""
    targets = data.targets
    if targets.total is not None:
        return data.noting(*broken_total(targets.total, data.Y, targets.names))
    seen = find_total(data.Y)
    return data if seen is None else data.noting(seen.finding(targets.names))


def keep_exact_total(data: TrainingData) -> TrainingData:
    """Hold predictions to a total that every training row has exactly."""
    seen = find_total(data.Y) if data.targets.total is None else None
    if seen is None or not seen.is_exact or not seen.total.is_within(data.targets.limits):
        return data
    return replace(data, targets=replace(data.targets, total=seen.total))


def pretreat_spectrum(data: TrainingData) -> TrainingData:
    """Choose the pretreatment of the spectrum that the user has named, by held-out error."""
    if data.options.spectrum is None:
        return data
    places = spectrum_columns(data.options.spectrum, data.encoding.schema)
    if not places:
        return data
    input_of = {place: at for at, place in enumerate(data.encoding.sources.tolist())}
    channels = np.array([input_of[place] for place in places])
    pretreatment = best_pretreatment(channels, data.inputs, data.on_error_scale(), data.weights)
    return replace(data, pretreatment=pretreatment)


def find_spectrum(data: TrainingData) -> TrainingData:
    """Look for a spectrum among the inputs, if the user has not said whether there is one."""
    if data.options.spectrum is not None:
        return data
    encoding = data.encoding
    names = [encoding.columns[place] for place in encoding.sources[: len(encoding.fill)]]
    pretreatment = find_pretreatment(names, data.inputs, data.on_error_scale(), data.weights)
    return replace(data, pretreatment=pretreatment)


def floor_at_zero(data: TrainingData) -> TrainingData:
    """Bound a target below by 0 if its values pile up there. Skew alone is no proof of a bound."""
    n_zeros, n_measured = (data.Y == 0).sum(axis=0), (~np.isnan(data.Y)).sum(axis=0)
    is_piled = n_zeros >= np.maximum(_FEWEST_ZEROS, _SHARE_OF_ZEROS * n_measured)
    has_floor = is_piled & (np.fmin.reduce(data.Y) == 0) & (data.targets.limits[1] > 0)
    return replace(data, targets=data.targets.within(has_floor, low=0))


def try_transforms(data: TrainingData) -> TrainingData:
    """Take the transforms that a quick pilot model proposes, with a fallback if it is unsure."""
    is_open = ~np.isin(np.arange(data.Y.shape[1]), data.asked_transforms)
    is_skewed = is_open & are_skewed_and_positive(data.Y, data.weights)
    proposals, input_logs = propose_transforms(
        data.prepared, data.Y, data.weights, data.targets.limits, is_open, is_skewed
    )
    targets = data.targets

    proposed = {at: proposal.transform for at, proposal in proposals.items()}
    sure = {at: proposal.transform for at, proposal in proposals.items() if proposal.is_sure}
    fallback = None
    if len(sure) < len(proposed):
        fallback = replace(data, targets=targets.transformed(sure))
    targets = targets.transformed(proposed)
    return replace(data, targets=targets, input_logs=input_logs, fallback=fallback)


def keep_proven_transforms(fit: MethodFit) -> MethodFit:
    """Keep the transforms that were in doubt only if they beat a fit without them."""
    data = fit.data
    if data.fallback is None:
        return fit
    plain = fit_method(fit.method, data.fallback)
    is_at_stake = np.not_equal(data.targets.fitted_names, plain.data.targets.fitted_names)
    if data.input_logs is not None:
        is_at_stake[:] = True
    Y = data.Y[:, is_at_stake]
    with_them, without = fit.held_out_means[:, is_at_stake], plain.held_out_means[:, is_at_stake]
    return fit if is_proven(Y, with_them, without, data.weights) else plain


def discount_luck(fit: MethodFit, n_tuned: float = 1.6) -> MethodFit:
    """Shrink the predictions toward the mean, as far as their held-out skill may be luck.

    `n_tuned` is how many settings the method in effect chooses on its held-out errors.
    """
    data, means = fit.data, fit.data.targets.means
    skill = chance_of_skill(fit.T, fit.T - fit.held_out, data.weights, n_tuned)
    if means is None or (skill == 1).all():
        return fit
    centres = np.where(skill < 1, means, 0)
    corrections = (*fit.corrections, Rescale(centres, skill, centres))
    data = replace(data, targets=replace(data.targets, skill=skill))
    return replace(fit, data=data, corrections=corrections)


def ease_bounds(fit: MethodFit) -> MethodFit:
    """Correct predictions that run into a bound, or below zero for a count."""
    # A fit that does not always hold rows out must predict the same whether or not it did.
    judged = fit if fit.data.uses_held_out else replace(fit, held_out=np.full(fit.T.shape, np.nan))
    return replace(_eased(judged, only_bounds=True), held_out=fit.held_out)


def ease_edges(fit: MethodFit) -> MethodFit:
    """Correct predictions that overshoot all the values of their target."""
    return _eased(fit, only_bounds=False)


def _eased(fit: MethodFit, *, only_bounds: bool) -> MethodFit:
    data, targets = fit.data, fit.data.targets
    may_stop = stop_at_zero(data.Y)
    if only_bounds and targets.bounds is None and not may_stop.any():
        return fit
    has_held_out = not np.isnan(fit.held_out).all()
    predictions = fit.held_out_means if has_held_out else fit.in_own_units(fit.completed())
    rmse = np.sqrt(measured_mean((data.Y - predictions) ** 2, data.weights))
    targets = targets.within(may_stop & are_counts(data.Y, rmse), low=0)

    is_eligible = np.isfinite(targets.limits) | (not only_bounds)
    # A prediction past a detection limit is no overshoot.
    if (censored := data.dataset.censored) is not None:
        is_eligible &= ~np.array([(censored.sides == side).any(axis=0) for side in (-1, 1)])
    correction = edge_correction(targets, data.Y, predictions, data.weights, is_eligible)
    corrections = fit.corrections if correction is None else (*fit.corrections, correction)
    return replace(fit, data=replace(data, targets=targets), corrections=corrections)


def share_total(fit: MethodFit) -> MethodFit:
    """Decide how the parts adjust to meet their total: most where held-out errors are largest."""
    data = fit.data
    if data.targets.total is None:
        return fit
    guesses = fit.held_out_means
    if np.isnan(guesses).all():
        guesses = measured_mean(data.Y, data.weights)
    total = data.targets.total.shared_by(data.Y - guesses, data.weights)
    return replace(fit, data=replace(data, targets=replace(data.targets, total=total)))


# A classic method does only what it is asked to, so that it stays the method of the literature.
AS_ASKED = Recipe(
    before=[set_aside_outliers, check_total, pretreat_spectrum, add_history],
    after=[note_doubts, ease_bounds, share_total],
)
# A Gaussian process tunes a length scale for each input, which a few noisy rows cannot support.
FOR_EXPERIMENTS = Recipe(
    before=AS_ASKED.before,
    after=[note_doubts, partial(discount_luck, n_tuned=3.5), ease_bounds, share_total],
    needs_held_out=True,
)
AUTOMATIC = Recipe(
    before=[
        set_aside_outliers,
        check_total,
        keep_exact_total,
        pretreat_spectrum,
        find_spectrum,
        floor_at_zero,
        add_history,
        try_transforms,
    ],
    after=[
        keep_proven_transforms,
        learn_confirmed_peaks,
        note_doubts,
        discount_luck,
        ease_edges,
        share_total,
    ],
    needs_held_out=True,
    serves_new_lots=True,
    finds_fields=True,
)
