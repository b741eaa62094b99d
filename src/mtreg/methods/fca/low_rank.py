"""Step 4 of FCA-MTR: the low-rank layer S, which lets each target draw on the others' models."""

import numpy as np

from mtreg.methods.contract.problem import Problem
from mtreg.numerics.arrays import Floats
from mtreg.numerics.nuclear import LowRankSolution, MaskedGram, solve_low_rank

# Penalties, as multiples of the size that chance alone gives the gradient.
_MULTIPLES = (1.0, 0.3, 0.1, 0.03)
_FOLDS = 3
# A step costs targets³. With hundreds of them, rough solutions must do for comparing penalties.
_TUNING_OPERATIONS = 1e9


def fit_low_rank(layer: Problem, penalty: float | None) -> tuple[LowRankSolution, float]:
    """Solve min ‖Y − ZS‖² / 2n + λ‖S‖_* for a problem whose inputs are Z, and return S and λ."""
    # Under time order, the oldest rows have no held-out prediction.
    is_held_out = ~np.isnan(layer.X).any(axis=1)
    if is_held_out.sum() < 2 or not layer.measured[is_held_out].any(axis=0).all():
        return LowRankSolution(np.eye(layer.n_targets), layer.n_targets, 0.0), 0.0
    layer = layer.rows(np.flatnonzero(is_held_out))
    if penalty is None:
        penalty = _choose_penalty(layer)
    tolerance = max(1e-3 * penalty, 1e-10)
    start = np.eye(layer.n_targets)
    return solve_low_rank(*_moments(layer), penalty, start=start, tolerance=tolerance), penalty


def _choose_penalty(layer: Problem) -> float:
    noise = np.sqrt(np.minimum(layer.errors(layer.X), 1).mean())
    penalties = noise * np.sqrt(layer.n_targets / layer.n_rows) * np.array(_MULTIPLES)
    max_steps = int(np.clip(_TUNING_OPERATIONS / layer.n_targets**3, 20, 500))
    losses = np.zeros(len(penalties))
    for fold in layer.splits(_FOLDS)[-_FOLDS:]:
        gram, cross = _moments(layer.rows(fold.train))
        test = layer.rows(fold.test)
        S: Floats = np.eye(layer.n_targets)
        for position, penalty in enumerate(penalties):
            S = solve_low_rank(
                gram, cross, penalty, start=S, tolerance=0.02 * penalty, max_steps=max_steps
            ).matrix
            losses[position] += test.loss(test.X @ S)
    return float(penalties[losses.argmin()])


def _moments(layer: Problem) -> tuple[Floats | MaskedGram, Floats]:
    """Return ZᵀZ / n and ZᵀY / n. With missing values, each target uses its measured rows."""
    Z = layer.X
    if layer.measured.all():
        weighted = Z.T * (layer.weights / layer.weights.sum())
        return weighted @ Z, weighted @ layer.Y
    weights = layer.weights[:, None] * layer.measured
    shares = weights / np.maximum(weights.sum(axis=0), 1e-300)
    return MaskedGram(Z, shares), Z.T @ (shares * np.nan_to_num(layer.Y))
