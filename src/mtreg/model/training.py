"""The training data that the preparation steps pass along, from the dataset to the method."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mtreg.base import limits
from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.data.cells import Cells
from mtreg.data.dataset import Dataset
from mtreg.data.diagnostics import targets_among_inputs
from mtreg.data.schema import Schema, words_among_numbers
from mtreg.features.encoders import MOST_ONE_HOT_LEVELS
from mtreg.features.encoding import Encoding
from mtreg.features.fit_encoding import fit_encoding
from mtreg.features.history import History
from mtreg.features.outliers import Outliers
from mtreg.features.spectra import Pretreatment
from mtreg.numerics.arrays import Bools, Floats, measured_mean
from mtreg.numerics.tails import NO_CELLS, FarCells
from mtreg.predictors.primitives import Composition, Predictor
from mtreg.targets.bounds import as_bounds, values_outside
from mtreg.targets.discrete import Discrete
from mtreg.targets.targets import Targets
from mtreg.targets.totals import as_total
from mtreg.targets.transforms import as_transforms
from mtreg.uncertainty.doubts import Doubts


@dataclass(frozen=True)
class TableOptions:
    """The user's options for the table. `TableRegressor` has a parameter for each field."""

    categories: Any = None
    spectrum: Any = None
    bounds: Any = None
    transforms: Any = None
    total: Any = None
    levels: Any = None
    numbers: Any = None
    outliers: str = "auto"
    history: bool = False


@dataclass(frozen=True)
class TrainingData:
    """The rows of positive weight in time order, and what has been decided about them so far."""

    dataset: Dataset  # as it was given; no step changes it
    options: TableOptions
    targets: Targets
    Y: Floats  # the targets to learn from: NaN where a value is missing, censored or set aside
    cells: Cells
    encoding: Encoding
    inputs: Floats  # the encoded cells
    # The targets whose transform is fixed by the user or by their levels.
    asked_transforms: list[int]
    findings: tuple[Finding, ...] = ()
    pretreatment: Pretreatment | None = None  # of the spectrum, if there is one
    input_logs: Predictor | None = None  # logarithms of inputs, taken along with those of targets
    history: History | None = None
    lags: Floats | None = None  # the history's lags, which follow the encoded inputs
    # The outliers that were kept; target columns are numbered after the inputs.
    far: FarCells = NO_CELLS
    outliers: list[Outliers] = field(default_factory=list)  # the cells to tell the user of
    # missing-value codes found among the numbers.
    missing_codes: list[str] = field(default_factory=list)
    doubts: Doubts | None = None
    fallback: "TrainingData | None" = None  # the same without the transforms that are in doubt

    @classmethod
    def of(cls, dataset: Dataset, options: TableOptions) -> Self:
        """Check the options against the table, and encode its inputs."""
        limits.check_separate_target_count(len(dataset.targets))
        dataset = dataset.typed(options.categories, options.numbers)
        assert dataset.cells is not None
        cells, Y, names = dataset.cells, dataset.Y, dataset.targets
        edges = Y if dataset.censored is None else dataset.censored.edges(Y)

        targets = Targets(
            names,
            is_named=dataset.has_target_names,
            is_vector=dataset.y_ndim == 1,
            means=measured_mean(Y, dataset.row_weights),
            bounds=as_bounds(options.bounds, names),
        )
        discrete = {at: Discrete(each.values, each.labels) for at, each in dataset.levels.items()}
        targets = targets.with_discrete(discrete)
        _check_usable(cells.schema)
        findings = (
            *cells.schema.left_out(),
            *words_among_numbers(dataset.X, cells.levels, options.categories),
            *_findings_of_targets(dataset, targets),
        )
        asked = as_transforms(options.transforms, edges, names, targets.limits)
        if graded := [names[at] for at in discrete if at in asked and asked[at].name != "none"]:
            raise InputError(f"{quoted(graded)} has levels, which take no transform. Leave it out.")
        targets = targets.transformed(asked)
        targets = replace(targets, total=as_total(options.total, names, targets.limits))

        encoding, inputs = _encode(dataset, cells, edges)
        return cls(
            dataset, options, targets, Y, cells, encoding, inputs, [*asked, *discrete], findings
        )

    @property
    def weights(self) -> Floats:
        return self.dataset.row_weights

    @property
    def has_level_effects(self) -> bool:
        """Whether some categories are target-encoded, so that the inputs depend on the targets."""
        return any(len(levels) > MOST_ONE_HOT_LEVELS for levels in self.cells.levels.values())

    @property
    def uses_held_out(self) -> bool:
        """Whether held-out errors go into the point predictions themselves."""
        targets = self.targets
        is_bounded = targets.bounds is not None
        return bool(is_bounded or targets.total or targets.transforms or self.dataset.censored)

    @property
    def input_steps(self) -> list[Predictor]:
        """The maps that lead from the encoded inputs and their lags to what the method takes."""
        n_lags = 0 if self.lags is None else self.lags.shape[1]
        steps: list[Predictor] = []
        if self.pretreatment is not None and not self.pretreatment.is_plain:
            steps.append(self.pretreatment.predictor(self.inputs.shape[1] + n_lags))
        if self.input_logs is not None:
            steps.append(self.input_logs)
        return steps

    @cached_property
    def prepared(self) -> Floats:
        """The inputs as the method takes them."""
        steps = self.input_steps
        inputs = self.inputs if self.lags is None else np.hstack([self.inputs, self.lags])
        return Composition(steps).predict(inputs) if steps else inputs

    def on_error_scale(self) -> Floats:
        """Return the targets as the method takes them, after their transforms."""
        return self.targets.to_error_scale(self.Y)

    def noting(self, *findings: Finding) -> Self:
        """Return the same data with more findings."""
        return replace(self, findings=(*self.findings, *findings))

    def without(self, is_dropped: Bools) -> Self:
        """Return the data with these target cells missing, unless a target would lose all."""
        Y = np.where(is_dropped, np.nan, self.Y)
        return replace(self, Y=np.where(np.isnan(Y).all(axis=0), self.Y, Y))

    def encoded(self, T: Floats) -> Self:
        """Return the data with a new encoding, learned from its current cells and the targets T."""
        encoding, inputs = _encode(self.dataset, self.cells, T)
        return replace(self, encoding=encoding, inputs=inputs)


def _encode(dataset: Dataset, cells: Cells, Y: Floats) -> tuple[Encoding, Floats]:
    return fit_encoding(cells, Y, dataset.targets, dataset.row_weights, dataset.hold_out_labels)


def _check_usable(schema: Schema) -> None:
    if not schema.used_names:
        raise InputError(
            f"No input can be used: {quoted(schema.names)} hold identifiers, free text or nothing. "
            "Give a column of numbers, dates or categories."
        )


def _findings_of_targets(dataset: Dataset, targets: Targets) -> list[Finding]:
    findings = dataset.findings + targets_among_inputs(dataset.X, dataset.Y, targets.names)
    if targets.bounds is not None:
        findings += values_outside(targets.bounds, dataset.Y, targets.names)
    if dataset.censored is not None:
        findings += dataset.censored.unstated_limits(dataset.Y, targets.names)
    return findings
