"""What a model's training rows tell a search: the inputs' usual values, and which runs failed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mtreg.design.inputs import Input, spans_decades
from mtreg.design.search import is_among
from mtreg.design.space import by_input
from mtreg.features.encoders import DAY
from mtreg.model.fitted import FittedModel
from mtreg.model.training_rows import TrainingRows
from mtreg.numerics.arrays import Bools, Floats

_STAND_INS = 500


def model_inputs(model: FittedModel, vary: Mapping[Any, Any]) -> list[Input]:
    """Return the model's inputs as `vary` states them. The others keep to their training values."""
    inputs = [_as_in_training(model, column) for column in range(len(model.encoding.columns))]
    for column, wanted in by_model_input(model, vary, "vary").items():
        inputs[column] = inputs[column].stated_as(wanted)
    return inputs


def by_model_input(model: FittedModel, given: Mapping[Any, Any], key: str) -> dict[int, Any]:
    names = model.encoding.schema.names
    others = {name: "not used by the model" for name in set(names) - set(model.encoding.columns)}
    others |= dict.fromkeys(model.targets.names, "a target. Give its limits in the spec")
    # A number is a position among all the columns of the training table.
    by_name = {
        names[typed] if typed in range(len(names)) and str(typed) not in names else typed: value
        for typed, value in given.items()
    }
    return by_input(by_name, key, model.encoding.columns, others)


def _as_in_training(model: FittedModel, column: int) -> Input:
    training = model.require_training("suggestions")
    name, kind = model.encoding.columns[column], model.encoding.kinds[column]
    if kind in ("category", "codes"):
        levels = model.encoding.levels(name)
        # The level "" stands for empty cells, which nobody can choose.
        codes = [code for code, level in enumerate(levels) if level] or [0]
        return Input(name, "category", levels=tuple(levels)).among(codes)
    values, step = training.cells[:, column], float(training.is_whole[column])
    if kind == "date" and not (values % DAY > 0).any():
        step = DAY
    low, high = float(training.low[column]), float(training.high[column])
    is_log = kind == "number" and low > 0 and spans_decades(values)
    return Input(name, kind, low, high, step, is_log)


@dataclass(frozen=True)
class PastRuns:
    """The training rows, told apart by whether they have a result."""

    training: TrainingRows
    has_result: Bools  # for each row of the sample
    is_planned: Bools  # for each row of the sample: it has no result as it is yet to be run

    @classmethod
    def of(cls, training: TrainingRows, candidates: Floats | None) -> Self:
        """Sort the training rows into measured, failed and planned.

        Rows without a result count as failed, unless they are most of the unmeasured candidates.
        """
        has_result: Bools = np.asarray(~np.isnan(training.Y).all(axis=1))
        is_planned: Bools = np.zeros(len(has_result), dtype=bool)
        if candidates is not None and not has_result.all():
            on_offer = candidates[~is_among(candidates, training.cells[has_result])]
            if 2 * training.contains(on_offer).sum() > len(on_offer):
                is_planned = ~has_result
        return cls(training, has_result, is_planned)

    @property
    def measured(self) -> Floats:
        return self.training.cells[self.has_result]

    def is_tried(self, cells: Floats) -> Bools:
        if self.is_planned.any():
            return is_among(cells, self.measured)
        return self.training.contains(cells)

    def stand_ins(self, rng: np.random.Generator, is_category: Bools) -> Floats:
        """Return random rows that spread as the training rows do, but are none of them.

        Their numbers have the same mean and covariance, and their categories are drawn one by one.
        A search that started from the training rows themselves could hand one back, nearly whole.
        """
        cells = self.training.cells
        middle = (self.training.low + self.training.high) / 2
        cells = np.where(np.isnan(cells), middle, cells)
        weights = rng.standard_normal((_STAND_INS, len(cells))) / np.sqrt(len(cells))
        numbers = cells.mean(axis=0) + weights @ (cells - cells.mean(axis=0))
        picks = rng.integers(len(cells), size=numbers.shape)
        rows = np.where(is_category, np.take_along_axis(cells, picks, axis=0), numbers)
        return rows.clip(self.training.low, self.training.high)
