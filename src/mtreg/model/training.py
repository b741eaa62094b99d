"""The training table, checked and encoded, with what has been found out about it so far."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mtreg.base import limits
from mtreg.base.errors import InputError, quoted, warn
from mtreg.data.dataset import Dataset
from mtreg.data.diagnostics import targets_among_inputs
from mtreg.data.schema import Schema, left_out_message
from mtreg.features.encoders import MOST_ONE_HOT_LEVELS
from mtreg.features.encoding import Encoding
from mtreg.features.fit_encoding import TrainingCells, fit_encoding
from mtreg.features.outliers import WildCells
from mtreg.features.spectra import Pretreatment, spectrum_columns
from mtreg.io import frames
from mtreg.model.fit_errors import with_training
from mtreg.model.fitted import FittedModel
from mtreg.numerics.arrays import Bools, Floats, Ints, measured_mean
from mtreg.predictors.elementwise import Clip
from mtreg.predictors.primitives import Composition, Predictor
from mtreg.targets.bounds import as_bounds, warn_of_values_outside
from mtreg.targets.targets import Targets
from mtreg.targets.totals import as_total
from mtreg.targets.transforms import as_transforms


@dataclass(frozen=True)
class TrainingData:
    dataset: Dataset  # as it was given
    targets: Targets
    Y: Floats  # what is learned from: a gap where it is wild, censored or of no weight
    weights: Floats
    counted: Ints | slice  # the rows of positive weight
    cells: Floats  # of those
    levels: dict[str, list[str]]
    encoding: Encoding
    inputs: Floats  # of all rows
    asked_transforms: list[int]  # the targets whose transform the user has named
    seeks_spectrum: bool  # the user has not said whether there is one
    pretreatment: Pretreatment | None = None  # of the spectrum, if there is one
    cell_limits: Floats | None = None  # (2, columns), finite for an input that had wild cells
    input_logs: Predictor | None = None  # taken along with those of targets
    wild: list[WildCells] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        categories: Any = None,
        spectrum: Any = None,
        bounds: Any = None,
        transforms: Any = None,
        total: Any = None,
    ) -> Self:
        dataset = Dataset.of(X, y, sample_weight, groups)
        table, Y, names = dataset.X, dataset.Y, dataset.targets
        limits.check_target_count(len(names))
        weights = dataset.weights_of(np.arange(dataset.n_rows))
        counted: Ints | slice = slice(None)
        if not weights.all():
            counted = np.flatnonzero(weights)
            table, Y = frames.take_rows(table, counted), np.where(weights[:, None], Y, np.nan)
        edges = Y if dataset.censored is None else dataset.censored.edges(Y)

        targets = Targets(
            names,
            is_named=dataset.has_target_names,
            is_vector=dataset.y_ndim == 1,
            means=measured_mean(Y, weights),
            bounds=as_bounds(bounds, names),
        )
        asked = as_transforms(transforms, edges[counted], names, targets.limits)
        schema = Schema.of(table, categories)
        _check_usable(schema)
        if targets.bounds is not None:
            warn_of_values_outside(targets.bounds, Y[counted], names)
        warn(*targets_among_inputs(table, Y[counted], names), kind="copy of a target")
        targets = targets.transformed(asked)
        targets = replace(targets, total=as_total(total, names, targets.limits))

        read = TrainingCells.read(table, schema)
        encoding, inputs = _encode(dataset, read, edges, weights, counted)
        pretreatment = None
        if spectrum is not None and (places := spectrum_columns(spectrum, schema)):
            input_of = dict(zip(encoding.sources.tolist(), range(inputs.shape[1]), strict=True))
            pretreatment = Pretreatment(np.array([input_of[place] for place in places]))
        parts = read.cells, read.levels, encoding, inputs, list(asked), spectrum is None
        return cls(dataset, targets, Y, weights, counted, *parts, pretreatment)

    @property
    def has_level_effects(self) -> bool:
        """Whether some inputs are learned from the targets."""
        return any(len(levels) > MOST_ONE_HOT_LEVELS for levels in self.levels.values())

    @property
    def uses_held_out(self) -> bool:
        """Whether held-out errors go into the predictions themselves."""
        return bool(self.targets.total or self.targets.transforms or self.dataset.censored)

    def on_error_scale(self) -> Floats:
        return self.targets.to_error_scale(self.Y)

    def without(self, is_dropped: Bools) -> Self:
        """With gaps in these cells of the targets, unless they are all that a target has."""
        Y = np.where(is_dropped, np.nan, self.Y)
        return replace(self, Y=np.where(np.isnan(Y).all(axis=0), self.Y, Y))

    def encoded(self, T: Floats) -> Self:
        """Encoded again, for the cells as they now are and for these targets."""
        read = TrainingCells(self.encoding.schema, self.cells, self.levels)
        encoding, inputs = _encode(self.dataset, read, T, self.weights, self.counted)
        return replace(self, encoding=encoding, inputs=inputs)

    @property
    def input_steps(self) -> list[Predictor]:
        """From the inputs to what the regressor takes."""
        steps: list[Predictor] = []
        if self.cell_limits is not None:
            steps.append(Clip(*self.cell_limits[:, self.encoding.sources]))
        if self.pretreatment is not None and not self.pretreatment.is_plain:
            steps.append(self.pretreatment.predictor(self.inputs.shape[1]))
        if self.input_logs is not None:
            steps.append(self.input_logs)
        return steps

    @cached_property
    def prepared(self) -> Floats:
        steps = self.input_steps
        return Composition(steps).predict(self.inputs) if steps else self.inputs

    def arguments(self, T: Floats) -> tuple[Floats, Floats, Floats | None, Ints | None]:
        """Those of the regressor's `fit`, for the targets T."""
        return self.prepared, self.targets.shaped(T), self.dataset.weights, self.dataset.groups

    def fitted_model(self, predictor: Predictor) -> FittedModel:
        """As yet without its errors."""
        fitted = FittedModel(
            self.encoding,
            predictor,
            self.targets,
            pretreatment=self.pretreatment,
            wild_cells=[cells.numbered() for cells in self.wild],
        )
        groups = frames.take_rows(self.dataset.groups, self.counted)
        return with_training(fitted, self.cells, self.Y[self.counted], groups)


def _encode(
    dataset: Dataset, read: TrainingCells, Y: Floats, weights: Floats, counted: Ints | slice
) -> tuple[Encoding, Floats]:
    groups = frames.take_rows(dataset.groups, counted)
    encoding, inputs = fit_encoding(read, Y[counted], dataset.targets, weights[counted], groups)
    if len(inputs) < len(Y):  # rows of weight 0 keep their places, to which `cv=` may refer
        inputs = inputs[np.maximum(np.cumsum(weights > 0) - 1, 0)]
    return encoding, inputs


def _check_usable(schema: Schema) -> None:
    if not schema.used_names:
        raise InputError(
            f"No input can be used: {quoted(schema.names)} hold identifiers, free text or nothing. "
            "Give a column of numbers, dates or categories."
        )
    if texts := schema.names_of("text"):
        warn(left_out_message(texts), kind="free text", columns=texts)
