"""How many of a field's components to keep, by the error on held-out rows.

The late components were shaped by the held-out rows too, and suit them better than they will suit
new rows. So they are found again without each fold, which in the space of the scores costs little.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mtreg.numerics.arrays import Floats, Ints, measured_mean, spaced_rows
from mtreg.targets.field import N_LEADING, Components

# Dropping components may raise the error by these factors: of a typical row, and of any target.
_ROW_TOLERANCE, _TARGET_TOLERANCE = 1.003, 1.02
_MOST_ROWS = 2000
_FEWEST_FOLDS, _MOST_FOLDS, _OPERATIONS = 20, 100, 10**8
_LEADING_WEIGHT = 256


class _Fold(NamedTuple):
    """The components found without one fold's rows, expressed in terms of the full scores."""

    places: Ints  # the fold's positions among the rows that are judged
    centre: Floats
    analysis: Floats  # (scores, components)
    synthesis: Floats  # the inverse of `analysis`


def wanted_count(components: Components, predicted: Floats, weights: Floats) -> int:
    """Return how many of the first components to keep, given held-out predictions of all."""
    rows: Ints = np.flatnonzero(~np.isnan(predicted - components.scores).any(axis=1))
    if not len(rows):
        return len(components.basis)
    rows = rows[spaced_rows(len(rows), _MOST_ROWS)]
    for_rows = _count_for_rows(components, predicted, weights, rows)
    return max(for_rows, _count_for_targets(components, predicted, weights, rows))


def held_out_fields(components: Components, predicted: Floats, count: int, rows: Ints) -> Floats:
    """Return the held-out fields of some rows, from held-out predictions of their scores.

    The `count` components are found again without those rows.
    """
    scores = np.zeros((len(rows), len(components.basis)))
    scores[:, : predicted.shape[1]] = predicted[rows]
    if count < len(components.basis):
        for fold, centre, analysis, synthesis in _folds(components, rows):
            kept = (scores[fold] - centre) @ analysis[:, :count]
            scores[fold] = centre + kept @ synthesis[:count]
    return components.mean + scores @ components.basis


def _count_for_rows(components: Components, predicted: Floats, weights: Floats, rows: Ints) -> int:
    sizes = _sizes(components)
    squared_errors = np.empty((len(rows), len(sizes)))  # of each row, with 1, 2, ... components
    for fold, centre, analysis, synthesis in _folds(components, rows):
        true = (components.scores[rows[fold]] - centre) * sizes
        guessed, shapes = (predicted[rows[fold]] - centre) @ analysis, synthesis * sizes
        # What each further component adds to the squared norm of the error.
        overlaps = np.triu(shapes @ shapes.T)
        with_earlier = 2 * guessed @ overlaps - guessed * overlaps.diagonal()
        changes = guessed * (with_earlier - 2 * true @ shapes.T)
        squared_errors[fold] = np.sum(true**2, axis=1, keepdims=True) + np.cumsum(changes, axis=1)
    logs = np.log(np.maximum(squared_errors, np.finfo(float).eps * np.sum(sizes**2))) / 2
    typical = np.exp(np.average(logs, axis=0, weights=weights[rows]))
    return int(np.argmax(typical <= _ROW_TOLERANCE * typical.min())) + 1


def _count_for_targets(
    components: Components, predicted: Floats, weights: Floats, rows: Ints
) -> int:
    """Return the fewest components that keep every target's error near that with all of them.

    A target that is unlike all the others may have a late component to itself.
    """
    true, squares = components.scores[rows], components.standardised_basis**2
    with_it = measured_mean((predicted[rows] - true) ** 2, weights[rows])
    without = measured_mean(true**2, weights[rows])
    savings = np.cumsum((without - with_it)[:, None] * squares, axis=0)
    squared_errors = without @ squares - savings  # (components kept, targets)
    allowed = _TARGET_TOLERANCE**2 * squared_errors[-1] + np.finfo(np.float32).eps ** 2
    return int(np.argmax((squared_errors <= allowed).all(axis=1))) + 1


def _folds(components: Components, rows: Ints) -> Iterator[_Fold]:
    """Find the components again without each fold of these rows."""
    metric = _sizes(components)
    # Weights that keep the leading components first, and in their order.
    leading = np.arange(min(N_LEADING, len(metric)))
    metric[leading] = _LEADING_WEIGHT * metric.max() / 2**leading
    scores = components.scores[~np.isnan(components.scores[:, 0])] * metric
    products = scores.T @ scores

    n_folds = min(max(_OPERATIONS // len(metric) ** 3, _FEWEST_FOLDS), _MOST_FOLDS, len(rows))
    for fold in np.array_split(np.random.default_rng(0).permutation(len(rows)), n_folds):
        own = components.scores[rows[fold]] * metric
        n_others = max(len(scores) - len(fold), 1)
        centre = -own.sum(axis=0) / n_others  # as all the scores sum to zero
        covariance = products - own.T @ own - n_others * np.outer(centre, centre)
        directions = np.linalg.eigh(covariance)[1][:, ::-1]
        yield _Fold(fold, centre / metric, metric[:, None] * directions, directions.T / metric)


def _sizes(components: Components) -> Floats:
    return np.linalg.norm(components.standardised_basis, axis=1)
