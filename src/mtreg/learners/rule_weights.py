"""A sparse path of weights for rules and linear terms, by forward stagewise descent."""

from collections.abc import Iterator, Sequence

import numpy as np

from mtreg.core.problem import Problem
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Linear

_STEP = 0.2  # of the way to the best weight for the one term that moves
_TINY = 1e-12


def stagewise_path(
    problem: Problem, n_rules: int, max_terms: int, stops: Sequence[int]
) -> Iterator[Linear]:
    """The model after each number of steps in `stops`. The first inputs are rules, 0 or 1.

    A term is an input times a fixed direction among the targets, with one weight. A rule points
    to the mean of the rows that it covers; any other input has a term for each target. A step
    moves the weight with the steepest gradient. Once `max_terms` have moved, no other may.
    """
    features, n_targets = problem.X, problem.n_targets
    weights = problem.weights[:, None] * problem.measured
    weights /= np.maximum(weights.sum(axis=0), _TINY)  # so each target counts alike
    Y = np.nan_to_num(problem.Y)
    target_means = (weights * Y).sum(axis=0)
    means = features.T @ weights  # (features, targets), as are the covariances
    with_targets = features.T @ (weights * (Y - target_means))

    directions = with_targets[:n_rules] / np.maximum(means[:n_rules], _TINY)
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), _TINY)

    def by_term(covariances: Floats) -> Floats:
        along = np.einsum("rt,rt->r", covariances[:n_rules], directions)
        return np.concatenate([along, covariances[n_rules:].ravel()])

    def term_at(term: int) -> tuple[int, Floats]:
        if term < n_rules:
            return term, directions[term]
        column, target = divmod(term - n_rules, n_targets)
        return n_rules + column, np.eye(1, n_targets, target)[0]

    gradient = by_term(with_targets)
    may_move = np.ones(len(gradient), dtype=bool)
    gram: dict[int, Floats] = {}  # only the columns of the terms that have moved
    coef = np.zeros(means.shape)
    for n_steps in np.diff(stops, prepend=0):
        for _ in range(n_steps):
            slopes = np.abs(gradient) * may_move
            term = int(slopes.argmax())
            if slopes[term] < _TINY:
                break
            feature, direction = term_at(term)
            if term not in gram:
                centred = features[:, feature, None] - means[feature]
                gram[term] = by_term(features.T @ (weights * centred * direction))
                if len(gram) == max_terms:
                    may_move = np.isin(np.arange(len(gradient)), list(gram))
            step = _STEP * gradient[term] / max(gram[term][term], _TINY)
            coef[feature] += step * direction
            gradient -= step * gram[term]
        yield Linear(coef.copy(), target_means - (coef * means).sum(axis=0))
