"""The blend's weights for rows beyond the training data, from a test of how members extrapolate.

Held-out rows lie among the training rows, so they say little about extrapolation: a Gaussian kernel
and a line may agree on all of them, and be far apart outside. So each member is fitted again, with
the settings that it chose, to a few of the inner rows, and is tested on the outer ones.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mtreg.methods.auto.weights import blend_errors, error_products, tested_rows, weights_for
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.boosting import boosted_trees
from mtreg.methods.learners.forests import extra_trees
from mtreg.methods.learners.kernel import fit_kernel
from mtreg.methods.learners.linear import linear
from mtreg.methods.learners.network import NetworkTrainer
from mtreg.numerics.arrays import Floats
from mtreg.predictors.forest import Forest
from mtreg.predictors.primitives import (
    Blend,
    Composition,
    KernelExpansion,
    Linear,
    Predictor,
    SideBySide,
)
from mtreg.predictors.shifting_blend import ShiftingBlend, extrapolation_distance

FEWEST_ROWS = 15
_OUTER_SHARE = 0.3
_MOST_ROWS = 150  # of the inner rows, and of the outer ones
_FEWEST_OUTER_CELLS = 4  # the test counts only for a target with this many outer values
# Curved members get half their weight when outer rows × share of squared error saved reaches this.
_EVEN_EVIDENCE = 7
# Where the shift starts and ends, as multiples of the greatest distance that a held-out row had.
_START, _END = 2, 10
_LEAST_END = 0.05
_FARTHEST = 15  # standard deviations beyond the range
_GRID = 0.125  # the inputs' ranges are widened to this grid, so that they reveal no training value


def shifting_blend(problem: Problem, fits: Mapping[str, Fit], weights: Floats) -> ShiftingBlend:
    """Return the blend with these weights, which shifts to others for rows beyond the data."""
    # A member with no weight within the data is not tried beyond it, unless it is the linear one.
    is_tried = weights.any(axis=1) | np.equal(list(fits), "linear")
    fits = {name: fits[name] for name in np.array(list(fits))[is_tried].tolist()}
    weights, far_weights = weights[is_tried], _far_weights(problem, fits)
    # A random hold-out stands for all rows. Prescribed folds may have tested a narrower region.
    tested = problem.X[tested_rows(fits.values())] if problem.folds else problem.X
    least, next_least, next_greatest, greatest = _outermost_values(tested)
    # Of each input, only the two outermost rows lie outside the range of the other rows.
    outermost = tested[np.union1d(tested.argmin(axis=0), tested.argmax(axis=0))]
    reach = extrapolation_distance(outermost, next_least, next_greatest).max()

    used = np.flatnonzero((weights + far_weights).any(axis=1))
    predictors = [fit.predictor for fit in fits.values()]
    return ShiftingBlend(
        [predictors[member] for member in used],
        weights[used],
        far_weights[used],
        low=np.floor(least / _GRID) * _GRID,
        high=np.ceil(greatest / _GRID) * _GRID,
        start=float(_START * reach),
        end=float(_END * reach + _LEAST_END),
        farthest=_FARTHEST**2 / problem.n_inputs,
    )


def _outermost_values(X: Floats) -> Floats:
    """Return the two least and the two greatest values of each column, in rising order."""
    places = np.array([0, 1, len(X) - 2, len(X) - 1]).clip(0, len(X) - 1)
    return np.sort(np.column_stack([np.partition(x, places)[places] for x in X.T]), axis=0)


def _far_weights(problem: Problem, fits: Mapping[str, Fit]) -> Floats:
    """Return weights from the members' held-out errors plus their errors of extrapolation.

    The training mean takes part too. It is 0, so its share is what the weights lack of 1. Curved
    members count only as far as they clearly beat the best mix of the linear member and the mean.
    """
    inner, outer = _inner_and_outer(problem)
    probes = [_refitted(fit.predictor, inner) for fit in fits.values()]
    probes.append(Linear.constant(np.nan_to_num(inner.means), problem.n_inputs))
    beyond = [Fit(probe, probe.predict(outer.X)) for probe in probes]
    outer_products = error_products(outer, beyond, np.arange(outer.n_rows))
    outer_products[outer.measured.sum(axis=0) < _FEWEST_OUTER_CELLS] = 0

    among = [*fits.values(), Fit(probes[-1], np.broadcast_to(0.0, problem.Y.shape))]
    products = outer_products + error_products(problem, among, tested_rows(fits.values()))

    free = weights_for(products, outer.n_rows)
    straight = [list(fits).index("linear"), len(fits)]
    cautious = np.zeros(free.shape)
    cautious[straight] = weights_for(products[:, straight][:, :, straight], outer.n_rows)
    saved = np.maximum(blend_errors(products, cautious) / blend_errors(products, free) - 1, 0)
    evidence = outer.n_rows * saved
    trust = evidence / (evidence + _EVEN_EVIDENCE)
    return (trust * free + (1 - trust) * cautious)[:-1]


def _inner_and_outer(problem: Problem) -> tuple[Problem, Problem]:
    """Split a sample of the rows by their distance from the centre of the standardised inputs."""
    sample = replace(problem, folds=[]).sample(round(_MOST_ROWS / _OUTER_SHARE))
    # Rounded, so that the last digits do not choose among the corners of a design.
    radii = np.einsum("ij,ij->i", sample.X, sample.X).round(6)
    n_inner = round((1 - _OUTER_SHARE) * sample.n_rows)
    inner, outer = np.split(np.argsort(radii, kind="stable"), [n_inner])
    return sample.rows(np.sort(inner)).sample(_MOST_ROWS), sample.rows(np.sort(outer))


def _refitted(predictor: Predictor, problem: Problem) -> Predictor:
    """Quickly fit a predictor of the same form, and with the same metric, to a small problem."""
    match predictor:
        case Linear():
            return linear(problem).predictor
        case KernelExpansion(kernel=kernel, metric=metric):
            return fit_kernel(problem, kernel, metric).as_fit().predictor
        case Forest(averaged=True):
            return extra_trees(problem, n_trees=8).predictor
        case Forest():
            folds = [problem.last_fold(_MOST_ROWS)]
            boosted = boosted_trees(problem, folds, n_trees=12, learning_rate=0.7, max_depth=4)
            return boosted.predictor
        case Blend(parts=[of_first_fold, *_]):
            return _refitted(of_first_fold, problem)
        case SideBySide(parts=parts, columns=columns):
            pairs = zip(parts, columns, strict=True)
            return replace(predictor, parts=[_refitted(p, problem.targets(c)) for p, c in pairs])
        case Composition(steps=[whitening, on_components]):
            components = problem.with_inputs(whitening.predict(problem.X))
            return Composition([whitening, _refitted(on_components, components)])
    return NetworkTrainer(problem, np.arange(problem.n_rows), width=32).train(80)
