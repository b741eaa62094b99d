"""What a value past a detection limit is likely to be."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import erfcx, log_ndtr, ndtri_exp

from mtreg.numerics.arrays import Floats, Ints, spaced_rows

_CALIBRATING_ROWS = 5000


def beyond_limits(
    edges: Floats,
    sides: Ints,
    predictions: Sequence[Floats],
    weights: Floats,
    rng: np.random.Generator | None = None,
) -> Floats:
    """Return the targets with each censored cell at its expected value beyond the detection limit.

    `edges` holds the measured values and the detection limits, and `sides` is as in `Censored`.
    With `rng`, the cells are draws and not means. A cell without a prediction or a finite limit is
    NaN.
    """
    is_usable = np.isfinite(edges + sum(predictions)) & (weights > 0)[:, None]
    filled = np.where(sides, np.nan, edges)
    for target in np.flatnonzero((is_usable & (sides != 0)).any(axis=0)):
        rows = np.flatnonzero(is_usable[:, target])
        edge, side = edges[rows, target], sides[rows, target]
        guesses = np.column_stack([each[rows, target] for each in predictions])
        means, noise = _tobit(edge, side, guesses, weights[rows])
        depths = side * (means - edge) / noise
        if rng is None:
            beyond = np.sqrt(2 / np.pi) / erfcx(-depths / np.sqrt(2))  # φ / Φ, without underflow
        else:
            beyond = -ndtri_exp(log_ndtr(depths) + np.log(1 - rng.random(len(rows))))
        filled[rows, target] = np.where(side, means + side * noise * beyond, edge)
    return filled


def _tobit(edges: Floats, sides: Ints, guesses: Floats, weights: Floats) -> tuple[Floats, float]:
    """Return each row's mean and the noise, from a Tobit regression on the guesses.

    A model that has not seen the values past the limit flattens out toward it. This regression
    undoes that at once, where refitting alone would take many rounds.
    """
    errors = edges - guesses[:, 0]
    unit = np.abs(errors).mean() + 1e-100
    terms = np.column_stack([guesses[:, 0], guesses[:, 1:] - guesses[:, :1]])
    terms -= terms.mean(axis=0)
    terms = np.column_stack([np.ones(len(edges)), terms / np.hypot(terms.std(axis=0), unit)])
    rows = spaced_rows(len(edges), _CALIBRATING_ROWS)
    side, shares = sides[rows], weights[rows] / weights[rows].sum()

    def loss(parameters: Floats) -> float:
        log_noise, coef = parameters[0], parameters[1:]
        z = (errors[rows] / unit - terms[rows] @ coef) / np.exp(log_noise)
        return float(shares @ np.where(side, -log_ndtr(-side * z), z**2 / 2 + log_noise))

    bounds = [(-9, 2), *[(-3, 3)] * terms.shape[1]]
    best = minimize(loss, np.zeros(len(bounds)), bounds=bounds).x
    return guesses[:, 0] + unit * terms @ best[1:], unit * np.exp(best[0])
