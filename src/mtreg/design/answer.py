"""What `suggest` and `next_runs` found, with all that a figure or a report shows of it."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import polars as pl

from mtreg.base.findings import Finding
from mtreg.base.text import counted
from mtreg.design.objectives import Goal
from mtreg.design.space import Space
from mtreg.model.prediction import Prediction
from mtreg.numerics.arrays import Floats

COVERAGE = 0.9


class Predicted(NamedTuple):
    """Predictions as (rows, targets), with a joint prediction interval."""

    mean: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, prediction: Prediction) -> Self:
        return cls(prediction.mean, *prediction.limits(COVERAGE))


@dataclass(frozen=True)
class Answer:
    rows: pl.DataFrame  # what the user gets
    findings: list[Finding]
    space: Space
    goal: Goal
    targets: list[str]
    cells: Floats  # of the new rows
    predicted: Predicted  # NaN for a target that has no model yet
    tried: Floats  # the cells of the earlier rows
    results: Floats  # (earlier rows, targets), NaN where there is none
    # The rules found in the training table, which the rows keep.
    kept: list[str] = field(default_factory=list)


def too_few_rows(n_found: int, n_wanted: int, others: str) -> list[Finding]:
    """Return a finding if the batch is short. `others` says what the other allowed rows are."""
    if n_found == n_wanted:
        return []
    message = (
        f"Found only {counted(n_found, 'new row')} of the {n_wanted} asked for: the others that "
        f"are allowed are {others}."
    )
    return [Finding("few rows", message)]
