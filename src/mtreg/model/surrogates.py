"""Surrogate Gaussian processes, which give any model its epistemic variance."""

import numpy as np

from mtreg.model.point_model import PointModel
from mtreg.model.training_rows import TrainingRows
from mtreg.numerics.arrays import Floats
from mtreg.predictors.posterior import Posterior
from mtreg.predictors.scaling import Scaler
from mtreg.uncertainty.error_model import Extrapolation
from mtreg.uncertainty.surrogate import LANDMARKS, fit_surrogate

_MOST_OWN_SURROGATES = 4
_MOST_PROBED_COLUMNS, _PROBED_ROWS = 100, 48
_LEAST_RELEVANCE = 0.1  # the least share of relevance that is spread evenly over the columns
_EXTRAPOLATION = 0.25


def fit_surrogates(
    model: PointModel, training: TrainingRows
) -> tuple[list[Posterior], Extrapolation]:
    """Return posteriors of the standardised targets, and the model of extrapolation variance.

    Distances are weighted by how much the model relies on each column.
    """
    encoding, n_targets = model.encoding, len(model.targets.names)
    inputs = encoding.expand(training.cells)
    Y = model.targets.to_error_scale(training.Y)
    Y = np.where(np.isfinite(Y), Y, np.nan)
    Y[0, np.isnan(Y).all(axis=0)] = 0  # a rare target that the kept rows lack
    targets = Scaler.fit(Y, np.ones(len(Y)))
    Y = targets.transform(Y)
    relevance = _relevance(model, training.cells, targets)
    groups = np.arange(n_targets)[:, None] if n_targets <= _MOST_OWN_SURROGATES else [slice(None)]
    relevance = np.column_stack([relevance[:, group].mean(axis=1) for group in groups])

    # The inputs of one column, such as a category's levels, share one unit.
    variances = np.bincount(encoding.sources, inputs.var(axis=0), len(encoding.columns))
    factor = (np.where(variances > 0, variances, np.inf) ** -0.5)[encoding.sources]
    relevance = relevance[encoding.sources]
    order = np.random.default_rng(0).permutation(len(Y))
    posteriors = []
    for group, shares in zip(groups, relevance.T, strict=True):
        measured = order[~np.isnan(Y[order][:, group]).all(axis=1)]
        rows, n_rows = measured[:LANDMARKS], len(measured) * training.n_rows // len(Y)
        values = np.nan_to_num(Y[rows][:, group])
        posteriors.append(fit_surrogate(inputs[rows], values, np.sqrt(shares) * factor, n_rows))
    ends = encoding.expand(np.array([training.low, training.high]))
    factor, slopes = factor * encoding.is_quantity, _EXTRAPOLATION * relevance
    return posteriors, Extrapolation(ends[0], ends[1], factor, slopes, targets.scale**2)


def _relevance(model: PointModel, cells: Floats, targets: Scaler) -> Floats:
    """Return each column's share of the permutation effect on each target, (columns, targets)."""
    n_columns = cells.shape[1]
    even = np.full((n_columns, len(targets.scale)), 1 / max(n_columns, 1))
    if n_columns > _MOST_PROBED_COLUMNS or model.takes_table:
        return even
    rng = np.random.default_rng(0)
    own, others = cells[rng.integers(len(cells), size=(2, _PROBED_ROWS))]
    tried = np.where(np.eye(n_columns + 1, n_columns, dtype=bool)[:, None], others, own)
    predictions = model.targets.to_error_scale(model.predict(tried.reshape(-1, n_columns)))
    predictions = predictions.reshape(n_columns + 1, _PROBED_ROWS, -1) * targets.factor
    effects = np.nan_to_num(((predictions[:-1] - predictions[-1]) ** 2).mean(axis=1) / 2, posinf=0)
    # What the model does not explain may be due to any column.
    effects += even * np.maximum(1 - effects.sum(axis=0), _LEAST_RELEVANCE)
    return effects / effects.sum(axis=0)
