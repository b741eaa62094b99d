"""The weight of each member in each target's blend."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from mtreg.methods.contract.problem import Fit, Problem
from mtreg.numerics.arrays import Floats, Ints
from mtreg.numerics.simplex import simplex_weights

# A target's own weights count half when rows × share of squared error saved reaches this.
_EVEN_EVIDENCE = 80
_LEAST_WEIGHT = 0.01  # a member with less would slow every prediction down for no gain
_FOLDS = 5


def blend_weights(problem: Problem, fits: Collection[Fit]) -> Floats:
    """Return the weights, as (members, targets), that suit the members' held-out predictions."""
    rows = tested_rows(fits)
    return weights_for(error_products(problem, fits, rows), len(rows))


def blended_held_out(problem: Problem, fits: Collection[Fit]) -> Floats:
    """Blend the members' held-out predictions, each row with weights that have not seen it."""
    rows = tested_rows(fits)
    tested = problem.rows(rows)
    if len(tested.folds) < 2:
        tested = replace(tested, folds=[])
    blended = np.full(problem.Y.shape, np.nan)
    for fold in tested.splits(_FOLDS):
        others = np.delete(rows, fold.test)
        weights = weights_for(error_products(problem, fits, others), len(others))
        held_out = np.array([fit.held_out[rows[fold.test]] for fit in fits])
        blended[rows[fold.test]] = np.einsum("ait,at->it", held_out, weights)
    return blended


def tested_rows(fits: Iterable[Fit]) -> Ints:
    """Return the rows for which every fit has a held-out prediction."""
    first, *others = (fit.held_out for fit in fits)
    rows = np.flatnonzero(~np.isnan(first).all(axis=1))
    for held_out in others:
        rows = rows[~np.isnan(held_out[rows]).all(axis=1)]
    return rows


def error_products(
    problem: Problem, fits: Collection[Fit], rows: Ints, targets: slice = slice(None)
) -> Floats:
    """Return the mean products of the members' errors, as (targets, members, members).

    They include a pull to equal weights, which fades with the number of rows.
    """
    scatters = np.array([np.broadcast_to(fit.scatter, problem.n_targets) for fit in fits])
    chosen = range(problem.n_targets)[targets]
    products = np.tile(np.eye(len(fits)), (len(chosen), 1, 1))
    for product, target in zip(products, chosen, strict=True):
        errors = np.array([fit.held_out[rows, target] for fit in fits]) - problem.Y[rows, target]
        known = np.isfinite(errors).all(axis=0)
        if known.any():
            weights = problem.weights[rows[known]]
            errors = errors[:, known] * np.sqrt(weights / weights.sum())
            product[:] = errors @ errors.T
            own = product.diagonal()
            product += np.diag(own / len(weights) - np.minimum(scatters[:, target], own / 2))
    return products


def weights_for(products: Floats, n_rows: int) -> Floats:
    """Return weights between those that suit all targets and each one's own, by the evidence."""
    # Dividing by the root makes the sum follow aRRMSE, in which easy targets count too.
    least_errors = np.sqrt(np.einsum("jaa->ja", products).min(axis=1)) + 1e-12
    shared = simplex_weights((products / least_errors[:, None, None]).sum(axis=0))
    own = np.column_stack([simplex_weights(product) for product in products])
    excess = blend_errors(products, np.tile(shared[:, None], len(products)))
    evidence = n_rows * np.maximum(excess / blend_errors(products, own) - 1, 0)
    weights = own + (shared[:, None] - own) * _EVEN_EVIDENCE / (_EVEN_EVIDENCE + evidence)
    weights[weights < _LEAST_WEIGHT] = 0
    return weights / weights.sum(axis=0)


def blend_errors(products: Floats, weights: Floats) -> Floats:
    """Return each target's mean squared error under some weights."""
    return np.maximum(np.einsum("aj,jab,bj->j", weights, products, weights), 1e-100)
