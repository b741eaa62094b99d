"""Learning an encoding from the training rows."""

from typing import Any, NamedTuple, Self

import numpy as np

from mtreg.core.folds import shuffled_folds
from mtreg.numerics.arrays import Floats, Ints, row_blocks
from mtreg.predictors.scaling import Scaler
from mtreg.preprocessing.encoders import (
    MOST_ONE_HOT_LEVELS,
    CategoryEncoder,
    DateEncoder,
    TargetMeans,
    training_levels,
)
from mtreg.preprocessing.encoding import DIRECT_KINDS, Encoding, as_codes, read_cells
from mtreg.preprocessing.schema import USED_KINDS, Schema

_TARGET_MEAN_FOLDS = 5
_BLOCK_CELLS = 2**18


class TrainingCells(NamedTuple):
    schema: Schema
    cells: Floats
    levels: dict[str, list[str]]  # of each category

    @classmethod
    def read(cls, table: Any, schema: Schema) -> Self:
        levels = {}

        def codes_of(values: np.ndarray, name: str) -> Ints:
            levels[name], codes = training_levels(values, name)
            return codes

        return cls(schema, read_cells(table, schema, codes_of), levels)


def fit_encoding(
    training: TrainingCells, Y: Floats, targets: list[str], weights: Floats, groups: Ints | None
) -> tuple[Encoding, Floats]:
    """Learn the encoding from rows of positive weight, and return it with their inputs.

    Those differ from `expand(cells)` in the target means, which are cross-fitted.
    """
    schema, cells, levels = training
    weights = weights / weights.mean()
    kinds = [kind for kind in schema.kinds if kind in USED_KINDS]
    encoders: list[DateEncoder | CategoryEncoder] = []
    cross_fitted = {}
    target_means = None
    for place, (name, kind) in enumerate(zip(schema.used_names, kinds, strict=True)):
        if kind == "date":
            encoders.append(DateEncoder.fit(cells[:, place], weights))
        elif name in levels and len(levels[name]) <= MOST_ONE_HOT_LEVELS:
            codes = as_codes(cells[:, place])
            encoders.append(CategoryEncoder.one_hot(levels[name], codes, weights))
        elif name in levels:
            target_means = target_means or _target_means(Y, targets, weights, groups)
            codes = as_codes(cells[:, place])
            encoder, cross_fitted[place] = target_means.fit_transform(levels[name], codes)
            encoders.append(encoder)

    direct = cells[:, np.isin(kinds, DIRECT_KINDS)] if encoders else cells
    encoding = Encoding(schema, _means(direct, weights), encoders)
    inputs = encoding.expand(cells)
    for place, block in cross_fitted.items():
        inputs[:, encoding.sources == place] = block
    return encoding, inputs


def _target_means(Y: Floats, names: list[str], weights: Floats, groups: Ints | None) -> TargetMeans:
    labels = np.arange(len(Y)) if groups is None or np.ptp(groups) == 0 else groups
    folds = shuffled_folds(labels, _TARGET_MEAN_FOLDS, np.random.default_rng(0))
    return TargetMeans(Scaler.fit(Y, weights).transform(Y), names, weights, folds)


def _means(cells: Floats, weights: Floats) -> Floats:
    """The mean of each column's filled cells, without copying the table."""
    sums, totals = np.zeros((2, cells.shape[1]))
    for rows in row_blocks(len(cells), max(256, _BLOCK_CELLS // max(cells.shape[1], 1))):
        is_filled = ~np.isnan(cells[rows])
        sums += weights[rows] @ np.where(is_filled, cells[rows], 0.0)
        totals += weights[rows] @ is_filled
    # Rounding must not make a constant column vary where its gaps were.
    return np.clip(sums / totals, np.fmin.reduce(cells, axis=0), np.fmax.reduce(cells, axis=0))
