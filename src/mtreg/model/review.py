"""Finding the rows whose predictions should not be trusted, and the columns to blame."""

from typing import TYPE_CHECKING

import numpy as np

from mtreg.features.encoders import NEW
from mtreg.features.encoding import EncodedRows
from mtreg.model.empty_cells import are_foreseen
from mtreg.model.row_errors import RowErrors
from mtreg.model.surprises import Surprises
from mtreg.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from mtreg.model.fitted import FittedModel

_FAR = 3.0  # times the limit of an ordinary row: worth a warning even if it is the only one
_MOST_STUDIED_ROWS = 300
_MOST_BLAMED, _LEAST_BLAME = 5, 0.25  # as a share of the column most to blame
_MATTERS = 1.5  # times the spread of a row without gaps


def review(
    model: "FittedModel", rows: EncodedRows, *, with_spread: bool, is_far_known: Bools | None = None
) -> Surprises:
    found = Surprises(len(rows))
    if is_far_known is not None and is_far_known.any():
        found.n_rows_with_far_known = int(is_far_known.any(axis=1).sum())
        far = np.flatnonzero(is_far_known.any(axis=0))
        found.far_known_targets = [model.targets.names[place] for place in far]
    if model.takes_table and not with_spread:
        return found  # such a model decides for itself which columns it needs
    cells, columns = rows.cells, model.encoding.columns
    rows.check_zones()
    if rows.new_levels:
        found.new_levels = rows.new_levels
        is_new = cells[:, [columns.index(name) for name in rows.new_levels]] == NEW
        found.n_rows_with_new_levels = int(is_new.any(axis=1).sum())
    if model.domain is not None:
        distances = model.domain.distance(rows.inputs)
        found.n_unusual_rows, found.n_far_rows = (int((distances > x).sum()) for x in (1, _FAR))
        if found.n_unusual_rows:
            named = distances > (_FAR if found.n_far_rows and not found.are_many_unusual else 1)
            found.unusual_columns = blamed_columns(model, rows.inputs[_few(np.flatnonzero(named))])
    if model.has_errors and (is_empty := np.isnan(cells)).any():
        training = model.require_training("a distribution")
        is_studied = is_empty.any(axis=1)
        if not with_spread:  # gaps like those in training are part of the errors that were shown
            is_studied &= ~are_foreseen(model.encoding, training, cells)
        if is_studied.any():
            places = _gaps_that_matter(model, cells[_few(np.flatnonzero(is_studied))])
            found.n_rows_with_gaps = int(is_empty[:, places].any(axis=1).sum())
            found.gap_columns = [columns[place] for place in places]
    return found


def blamed_columns(model: "FittedModel", inputs: Floats) -> list[str]:
    """The columns that do most to make these rows unusual, the worst first."""
    if not len(inputs):
        return []
    blame = np.bincount(model.encoding.sources, model.domain.blame(inputs).sum(axis=0))
    worst = np.argsort(-blame, kind="stable")[:_MOST_BLAMED]
    return [model.encoding.columns[at] for at in worst if blame[at] >= _LEAST_BLAME * blame.max()]


def _gaps_that_matter(model: "FittedModel", cells: Floats) -> Ints:
    """The columns that are empty mostly in rows which their gaps widen much."""
    errors = RowErrors.of(model, EncodedRows(model.encoding, cells=cells))
    is_wide = (errors.gaps > (1 - _MATTERS**-2) * errors.spread**2).any(axis=1)
    is_empty = np.isnan(cells)
    return np.flatnonzero(2 * is_empty[is_wide].sum(axis=0) > is_empty.sum(axis=0))


def _few(rows: Ints) -> Ints:
    return rows[:: 1 + len(rows) // _MOST_STUDIED_ROWS]
