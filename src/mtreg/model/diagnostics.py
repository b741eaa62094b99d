"""Finding the rows whose predictions should not be trusted, and the columns to blame."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mtreg.base.errors import quoted
from mtreg.base.findings import Finding
from mtreg.features.encoders import NEW
from mtreg.features.encoding import EncodedRows
from mtreg.model.empty_cells import are_foreseen
from mtreg.model.fitted import FittedModel
from mtreg.model.prediction import Prediction
from mtreg.model.row_errors import RowErrors
from mtreg.numerics.arrays import Bools, Floats, Ints
from mtreg.targets.known import read_known

_MOST_LEVELS_KEPT = 1000  # a stream of identifiers must not fill the memory
_MOST_COLUMNS_SHOWN = 5
_ORDINARY_SHARE = 0.05  # well above the share of ordinary rows that are unusual
_FAR = 3.0  # a row at this domain distance gets a warning even if it is the only one
_MOST_STUDIED_ROWS = 300
_MOST_BLAMED, _LEAST_BLAME = 5, 0.25  # the least blame is a share of the largest
_MATTERS = 1.5  # missing inputs matter if they widen a row's spread by this factor


@dataclass
class Diagnostics:
    """Counts of the rows that hold something which training never saw, summed over batches."""

    n_rows: int = 0
    n_rows_with_new_levels: int = 0
    new_levels: dict[str, list[str]] = field(default_factory=dict)  # by column
    n_unusual_rows: int = 0
    n_far_rows: int = 0  # the unusual rows whose domain distance is above `_FAR`
    unusual_columns: list[str] = field(default_factory=list)
    n_incomplete_rows: int = 0  # the rows that lack an input which matters
    incomplete_columns: list[str] = field(default_factory=list)
    n_rows_with_far_known: int = 0
    far_known_targets: list[str] = field(default_factory=list)
    of_columns: list[Finding] = field(default_factory=list)  # findings about whole columns

    @property
    def are_many_unusual(self) -> bool:
        """Whether more rows are unusual than chance would give among ordinary rows."""
        expected = _ORDINARY_SHARE * self.n_rows
        return self.n_unusual_rows > expected + 2 * expected**0.5

    def add(self, other: "Diagnostics") -> None:
        """Add the counts of another batch to these."""
        self.n_rows += other.n_rows
        self.n_rows_with_new_levels += other.n_rows_with_new_levels
        self.n_far_rows += other.n_far_rows
        self.n_unusual_rows += other.n_unusual_rows
        self.n_incomplete_rows += other.n_incomplete_rows
        self.n_rows_with_far_known += other.n_rows_with_far_known
        self.unusual_columns = _union(self.unusual_columns, other.unusual_columns)
        self.incomplete_columns = _union(self.incomplete_columns, other.incomplete_columns)
        self.far_known_targets = _union(self.far_known_targets, other.far_known_targets)
        self.of_columns = list(dict.fromkeys(self.of_columns + other.of_columns))
        for name, levels in other.new_levels.items():
            merged = _union(self.new_levels.get(name, []), levels)
            self.new_levels[name] = merged[:_MOST_LEVELS_KEPT]

    def findings(self) -> list[Finding]:
        """Return one finding for each kind of trouble, with its number of rows."""
        found = (self._new_levels(), self._unusual(), self._empty_inputs(), self._far_known())
        return [*self.of_columns, *filter(None, found)]

    def _new_levels(self) -> Finding | None:
        if not self.new_levels:
            return None
        places = [
            f"{quoted(levels, most=3)} in column {name!r}"
            for name, levels in self.new_levels.items()
        ]
        if len(places) > _MOST_COLUMNS_SHOWN:
            places[_MOST_COLUMNS_SHOWN:] = ["and more in other columns"]
        return Finding(
            "new category",
            f"A new category, which training never saw, is in {self.n_rows_with_new_levels:,} "
            f"of {self.n_rows:,} rows: {'; '.join(places)}. It counts as an average category.",
            columns=tuple(self.new_levels),
        )

    def _unusual(self) -> Finding | None:
        count = self.n_unusual_rows if self.are_many_unusual else self.n_far_rows
        if not count:
            return None
        drift = ", and look for drift since fitting" if self.are_many_unusual else ""
        return Finding(
            "unusual",
            f"{count:,} of {self.n_rows:,} rows {'lies' if count == 1 else 'lie'} far outside "
            f"the training data, above all in {quoted(self.unusual_columns)}.",
            "Predictions of such unusual rows are unreliable; "
            f"check the values and their units{drift}.",
            tuple(self.unusual_columns),
        )

    def _empty_inputs(self) -> Finding | None:
        count = self.n_incomplete_rows
        if not count:
            return None
        return Finding(
            "empty input",
            f"{count:,} of {self.n_rows:,} rows {'has' if count == 1 else 'have'} an empty "
            f"cell in {quoted(self.incomplete_columns)}, which the prediction depends on. "
            "It counts as an average value, which is far less certain.",
            "Fill it in if you can.",
            tuple(self.incomplete_columns),
        )

    def _far_known(self) -> Finding | None:
        count = self.n_rows_with_far_known
        if not count:
            return None
        return Finding(
            "far known",
            f"In {count:,} of {self.n_rows:,} rows, the known {quoted(self.far_known_targets)} "
            "is far from anything that the model expects, so the other targets are unreliable.",
            "Check the values and their units.",
            tuple(self.far_known_targets),
        )


def predict_checked(
    model: FittedModel,
    rows: EncodedRows,
    known: Any = None,
    *,
    with_spread: bool = True,
    like_y: bool = False,
) -> tuple[Prediction, Diagnostics]:
    """Predict rows of a user's table, and say which of them should not be trusted.

    `with_spread=False` says that only the mean will be looked at.
    """
    findings = []
    if known is not None:
        read = read_known(known, len(rows), model.targets, model.encoding)
        known, findings = read.values, read.findings
    prediction = model.prediction(rows, known, like_y=like_y, copy=with_spread)
    is_far_known = prediction.is_far_known
    diagnostics = diagnose(model, rows, with_spread=with_spread, is_far_known=is_far_known)
    diagnostics.of_columns.extend(findings)
    return prediction, diagnostics


def diagnose(
    model: FittedModel, rows: EncodedRows, *, with_spread: bool, is_far_known: Bools | None = None
) -> Diagnostics:
    """Look for new categories, unusual rows, and empty cells that matter."""
    found = Diagnostics(len(rows))
    if is_far_known is not None and is_far_known.any():
        found.n_rows_with_far_known = int(is_far_known.any(axis=1).sum())
        far = np.flatnonzero(is_far_known.any(axis=0))
        found.far_known_targets = [model.targets.names[place] for place in far]
    if model.takes_table and not with_spread:
        return found  # such a model decides for itself which columns it needs
    cells, columns = rows.cells, model.encoding.columns
    found.of_columns = rows.zone_findings()
    if rows.new_levels:
        found.new_levels = rows.new_levels
        is_new = cells[:, [columns.index(name) for name in rows.new_levels]] == NEW
        found.n_rows_with_new_levels = int(is_new.any(axis=1).sum())
    if model.domain is not None:
        distances = model.domain.distance(rows.inputs)
        found.n_unusual_rows = int((distances > 1).sum())
        found.n_far_rows = int((distances > _FAR).sum())
        if found.n_unusual_rows:
            threshold = _FAR if found.n_far_rows and not found.are_many_unusual else 1
            studied = _thinned(np.flatnonzero(distances > threshold))
            found.unusual_columns = blamed_columns(model, rows.inputs[studied])
    if model.has_errors and (is_empty := np.isnan(cells)).any():
        training = model.require_training("a distribution")
        is_studied = is_empty.any(axis=1)
        # The reported errors already cover missing values like those in training.
        if not with_spread:
            is_studied &= ~are_foreseen(model.encoding, training, cells)
        if is_studied.any():
            studied = _thinned(np.flatnonzero(is_studied))
            places = _missing_inputs_that_matter(model.leading, cells[studied])
            found.n_incomplete_rows = int(is_empty[:, places].any(axis=1).sum())
            found.incomplete_columns = [columns[place] for place in places]
    return found


def blamed_columns(model: FittedModel, inputs: Floats) -> list[str]:
    """Return the columns that do most to make these rows unusual, the worst first."""
    if not len(inputs) or model.domain is None:
        return []
    blame = np.bincount(model.encoding.sources, model.domain.blame(inputs).sum(axis=0))
    worst = np.argsort(-blame, kind="stable")[:_MOST_BLAMED]
    return [model.encoding.columns[at] for at in worst if blame[at] >= _LEAST_BLAME * blame.max()]


def _missing_inputs_that_matter(model: FittedModel, cells: Floats) -> Ints:
    """Return the columns that, where they are empty, mostly make a row's spread much wider."""
    errors = RowErrors.of(model, EncodedRows(model.encoding, cells=cells))
    is_wide = (errors.imputation > (1 - _MATTERS**-2) * errors.spread**2).any(axis=1)
    is_empty = np.isnan(cells)
    return np.flatnonzero(2 * is_empty[is_wide].sum(axis=0) > is_empty.sum(axis=0))


def _thinned(rows: Ints) -> Ints:
    return rows[:: 1 + len(rows) // _MOST_STUDIED_ROWS]


def _union(first: list[str], second: list[str]) -> list[str]:
    return list(dict.fromkeys(first + second))
