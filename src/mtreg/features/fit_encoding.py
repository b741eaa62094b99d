"""Learning an encoding from the training rows."""

from dataclasses import replace

import numpy as np

from mtreg.data.cells import Cells, as_codes
from mtreg.data.folds import shuffled_folds
from mtreg.data.schema import USED_KINDS
from mtreg.features.encoders import (
    MOST_ONE_HOT_LEVELS,
    CategoryEncoder,
    DateEncoder,
)
from mtreg.features.encoding import DIRECT_KINDS, Encoding
from mtreg.features.level_effects import fit_effects, partial_residuals
from mtreg.numerics.arrays import Floats, Ints, row_blocks
from mtreg.predictors.scaling import Scaler

_EFFECT_FOLDS = 10
_BLOCK_CELLS = 2**18


def fit_encoding(
    training: Cells, Y: Floats, targets: list[str], weights: Floats, groups: Ints | None
) -> tuple[Encoding, Floats]:
    """Learn the encoding from rows of positive weight, and return it with their inputs.

    These inputs differ from `expand(cells)` in the effects of levels, which are cross-fitted.
    """
    schema, cells, levels = training.schema, training.values, training.levels
    weights = weights / weights.mean()
    kinds = [kind for kind in schema.kinds if kind in USED_KINDS]
    encoders: dict[int, DateEncoder | CategoryEncoder] = {}
    many_levels = {}
    for place, (name, kind) in enumerate(zip(schema.used_names, kinds, strict=True)):
        if kind == "date":
            encoders[place] = DateEncoder.fit(cells[:, place], weights, schema.zones.get(name))
        elif name in levels and len(levels[name]) <= MOST_ONE_HOT_LEVELS:
            codes = as_codes(cells[:, place])
            encoders[place] = CategoryEncoder.one_hot(levels[name], codes, weights)
        elif name in levels:  # no input yet: its effects are measured beside the other inputs
            encoders[place] = CategoryEncoder(
                levels[name], np.zeros((len(levels[name]) + 1, 0)), []
            )
            many_levels[place] = as_codes(cells[:, place])

    direct = cells[:, np.isin(kinds, DIRECT_KINDS)] if encoders else cells
    encoding = Encoding(schema, _means(direct, weights), list(encoders.values()))
    inputs = encoding.expand(cells)
    if not many_levels:
        return encoding, inputs

    standard = Scaler.fit(Y, weights).transform(Y)
    residuals = partial_residuals(standard, inputs, list(many_levels.values()), weights)
    labels = np.arange(len(Y)) if groups is None or np.ptp(groups) == 0 else groups
    folds = shuffled_folds(labels, _EFFECT_FOLDS, np.random.default_rng(0))
    cross_fitted = {}
    for (place, codes), left in zip(many_levels.items(), residuals, strict=True):
        names = levels[schema.used_names[place]]
        encoders[place], cross_fitted[place] = fit_effects(
            names, codes, left, targets, weights, folds
        )
    encoding = replace(encoding, encoders=list(encoders.values()))
    inputs = encoding.expand(cells)
    for place, block in cross_fitted.items():
        inputs[:, encoding.sources == place] = block
    return encoding, inputs


def _means(cells: Floats, weights: Floats) -> Floats:
    """Return the weighted mean of each column's measured cells, without copying the table."""
    sums, totals = np.zeros((2, cells.shape[1]))
    for rows in row_blocks(len(cells), max(256, _BLOCK_CELLS // max(cells.shape[1], 1))):
        is_filled = ~np.isnan(cells[rows])
        sums += weights[rows] @ np.where(is_filled, cells[rows], 0.0)
        totals += weights[rows] @ is_filled
    # Rounding must not make a constant column vary where its missing values are filled in.
    return np.clip(sums / totals, np.fmin.reduce(cells, axis=0), np.fmax.reduce(cells, axis=0))
