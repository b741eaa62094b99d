"""From a table as it comes to a matrix of finite numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.core.folds import shuffled_folds
from mtreg.core.labels import InputLabel
from mtreg.io import frames
from mtreg.io.values import as_flags, as_numbers, as_seconds
from mtreg.numerics.arrays import Floats, Ints, row_blocks
from mtreg.predictors.scaling import Scaler
from mtreg.preprocessing.encoders import (
    MOST_ONE_HOT_LEVELS,
    NEW,
    CategoryEncoder,
    DateEncoder,
    TargetMeans,
    training_levels,
)
from mtreg.preprocessing.extent import Extent
from mtreg.preprocessing.schema import Schema
from mtreg.preprocessing.surprises import Surprises

_BLOCK_CELLS = 2**20
_TARGET_MEAN_FOLDS = 5
_DIRECT_KINDS = ("number", "flag")  # one input each
_EXPANDED_KINDS = ("date", "category", "codes")


@storable("encoding")
@dataclass(frozen=True)
class Encoding:
    """The inputs are the numbers and flags in the table's order, then the dates and categories."""

    schema: Schema
    fill: Floats  # the training mean of each number and flag
    encoders: list[DateEncoder | CategoryEncoder]
    extent: Extent

    def __post_init__(self) -> None:
        require(self.fill.shape == (len(self._direct),), "the means of the inputs")
        require(np.isfinite(self.fill).all(), "the means of the inputs")
        are_dates = [self.schema.kinds[position] == "date" for position in self._expanded]
        require(are_dates == [isinstance(e, DateEncoder) for e in self.encoders], "the encoders")
        require(len(self.extent.low) == len(self.labels), "the number of inputs")

    @cached_property
    def labels(self) -> list[InputLabel]:
        """What each input means."""
        return [label for _, label in self._columns_and_labels()]

    def transform(self, X: Any) -> Floats:
        """Encode any table that has the training columns, and report what is unusual in it."""
        table = frames.as_table(X)
        places = self.schema.locate(table)
        surprises = Surprises(n_rows=table.shape[0])
        if self._is_all_numbers and _is_float_array(table) and self.extent.holds(table):
            inputs = table
        else:
            inputs = self._encode(table, places, surprises)
        surprises.report()
        return inputs

    def _encode(self, table: Any, places: Sequence[int], surprises: Surprises) -> Floats:
        inputs = np.empty((table.shape[0], len(self.labels)))
        direct = inputs[:, : len(self.fill)]
        _read_direct(table, self.schema, self._direct, places, out=direct)

        start = len(self.fill)
        has_new_level = np.zeros(len(inputs), dtype=bool)
        for position, encoder in zip(self._expanded, self.encoders, strict=True):
            values, name = (
                frames.column_values(table, places[position]),
                self.schema.names[position],
            )
            if isinstance(encoder, DateEncoder):
                encoded = encoder.transform(as_seconds(values, name))
            else:
                codes, new_levels = encoder.codes(values, name)
                encoded = encoder.transform(codes)
                if new_levels:
                    surprises.new_levels[name] = new_levels
                    has_new_level |= codes == NEW
            inputs[:, start : start + encoded.shape[1]] = encoded
            start += encoded.shape[1]
        surprises.n_rows_with_new_levels = int(has_new_level.sum())

        if not self.extent.holds(inputs):
            frames.refuse_infinite(direct, self.schema.names_of(*_DIRECT_KINDS))
            np.copyto(direct, self.fill, where=np.isnan(direct))
            surprises.n_far_rows, is_far = self.extent.beyond(inputs)
            surprises.far_columns = [self._columns[index] for index in np.flatnonzero(is_far)]
        return inputs

    def _columns_and_labels(self) -> list[tuple[str, InputLabel]]:
        names, kinds = self.schema.names, self.schema.kinds
        pairs = [
            (names[p], InputLabel(names[p], "true" if kinds[p] == "flag" else None))
            for p in self._direct
        ]
        for position, encoder in zip(self._expanded, self.encoders, strict=True):
            pairs += [(names[position], label) for label in encoder.labels(names[position])]
        return pairs

    @cached_property
    def _columns(self) -> list[str]:
        return [name for name, _ in self._columns_and_labels()]

    @cached_property
    def _direct(self) -> list[int]:
        return self.schema.positions(*_DIRECT_KINDS)

    @cached_property
    def _expanded(self) -> list[int]:
        return self.schema.positions(*_EXPANDED_KINDS)

    @cached_property
    def _is_all_numbers(self) -> bool:
        return set(self.schema.kinds) == {"number"}


def fit_encoding(
    table: Any,
    schema: Schema,
    Y: Floats,
    target_names: list[str],
    weights: Floats,
    groups: Ints | None,
) -> tuple[Encoding, Floats]:
    """Learn the encoding from rows of positive weight, and return it with their inputs.

    Those differ from `transform(table)` in the target means, which are cross-fitted.
    """
    weights = weights / weights.mean()
    encoders: list[DateEncoder | CategoryEncoder] = []
    blocks = []
    target_means = None
    for position in schema.positions(*_EXPANDED_KINDS):
        values, name = frames.column_values(table, position), schema.names[position]
        if schema.kinds[position] == "date":
            seconds = as_seconds(values, name)
            dates = DateEncoder.fit(seconds, weights)
            encoders.append(dates)
            blocks.append(dates.transform(seconds))
            continue
        levels, codes = training_levels(values, name)
        if len(levels) <= MOST_ONE_HOT_LEVELS:
            encoder = CategoryEncoder.one_hot(levels, codes, weights)
            block = np.eye(len(levels), dtype=bool)[codes]  # an eighth of the memory
        else:
            target_means = target_means or _target_means(Y, target_names, weights, groups)
            encoder, block = target_means.fit_transform(levels, codes)
        encoders.append(encoder)
        blocks.append(block)

    inputs, fill = _training_inputs(table, schema, blocks, weights)
    is_watched = [schema.kinds[p] == "number" for p in schema.positions(*_DIRECT_KINDS)]
    for fitted, block in zip(encoders, blocks, strict=True):
        is_watched += [isinstance(fitted, DateEncoder)] + [False] * (block.shape[1] - 1)
    return Encoding(schema, fill, encoders, Extent.fit(inputs, np.array(is_watched))), inputs


def _target_means(Y: Floats, names: list[str], weights: Floats, groups: Ints | None) -> TargetMeans:
    labels = np.arange(len(Y)) if groups is None or np.ptp(groups) == 0 else groups
    folds = shuffled_folds(labels, _TARGET_MEAN_FOLDS, np.random.default_rng(0))
    return TargetMeans(Scaler.fit(Y, weights).transform(Y), names, weights, folds)


def _training_inputs(
    table: Any, schema: Schema, blocks: list[np.ndarray], weights: Floats
) -> tuple[Floats, Floats]:
    """All the inputs side by side with their gaps filled, and the means that fill them."""
    if _is_float_array(table) and set(schema.kinds) == {"number"}:
        fill, has_gaps = _means(table, weights, schema)
        return np.where(np.isnan(table), fill, table) if has_gaps else table, fill

    positions = schema.positions(*_DIRECT_KINDS)
    inputs = np.empty((len(weights), len(positions) + sum(block.shape[1] for block in blocks)))
    direct = inputs[:, : len(positions)]
    _read_direct(table, schema, positions, range(len(schema.names)), out=direct)
    if blocks:
        np.concatenate(blocks, axis=1, out=inputs[:, len(positions) :])
    fill, has_gaps = _means(direct, weights, schema)
    if has_gaps:
        np.copyto(direct, fill, where=np.isnan(direct))
    return inputs, fill


def _means(direct: Floats, weights: Floats, schema: Schema) -> tuple[Floats, bool]:
    """The mean of each column's filled cells, and whether any cell is empty."""
    least, most = np.fmin.reduce(direct, axis=0), np.fmax.reduce(direct, axis=0)
    frames.refuse_infinite(np.array([least, most]), schema.names_of(*_DIRECT_KINDS))
    sums, totals = np.zeros((2, direct.shape[1]))
    has_gaps = False
    for rows in _blocks(direct):
        block, is_gap = direct[rows], np.isnan(direct[rows])
        if is_gap.any():
            has_gaps = True
            sums += weights[rows] @ np.where(is_gap, 0.0, block)
            totals += weights[rows] @ ~is_gap
        else:
            sums += weights[rows] @ block
            totals += weights[rows].sum()
    # Rounding must not make a constant column vary where its gaps were.
    return np.clip(sums / totals, least, most), has_gaps


def _read_direct(
    table: Any, schema: Schema, positions: list[int], places: Sequence[int], *, out: Floats
) -> None:
    """Copy the numbers and flags into `out`, in blocks so that no second copy is ever whole."""
    if not positions:
        return
    wanted = [places[position] for position in positions]
    for rows in _blocks(out):
        part = table if rows.stop - rows.start == len(out) else frames.take_rows(table, rows)
        part = frames.take_columns(part, wanted)
        numbers = frames.plain_numbers(part)
        if numbers is not None:
            out[rows] = numbers
        for column, position in enumerate(positions):
            is_flag = schema.kinds[position] == "flag"
            if is_flag or numbers is None:
                values = frames.column_values(part, column)
                convert = as_flags if is_flag else as_numbers
                out[rows, column] = convert(values, schema.names[position])


def _blocks(matrix: Floats) -> list[slice]:
    return list(row_blocks(len(matrix), max(256, _BLOCK_CELLS // max(matrix.shape[1], 1))))


def _is_float_array(table: Any) -> bool:
    return type(table) is np.ndarray and table.dtype.char in "df"
