"""Entry errors in a field, found before they can become components of their own."""

from dataclasses import replace

import numpy as np

from mtreg.base.findings import Finding
from mtreg.data.dataset import Dataset
from mtreg.features.outliers import Outliers, without_set_aside
from mtreg.model.outliers import set_aside_outliers
from mtreg.model.training import TableOptions, TrainingData
from mtreg.numerics.arrays import Floats, Ints
from mtreg.numerics.tails import Bulk

# `_FAR` is in robust standard deviations, and `_SPIKE` is a multiple of the neighbours' deviation.
_FAR, _SPIKE = 5, 3
_MOST_SUSPECTS, _MOST_ROUNDS = 30, 3
_MOST_ROWS_SHOWN = 10


def without_entry_errors(dataset: Dataset, options: TableOptions) -> tuple[Dataset, list[Outliers]]:
    """Return the dataset with its proven entry errors as missing values, and those cells.

    The test is the same as for any table. It runs only on the targets that have a suspect cell.
    """
    found: list[Outliers] = []
    for _ in range(_MOST_ROUNDS):  # missing-value codes hide the other errors until they are gone
        more = _entry_errors(dataset, options)
        if not more:
            break
        dataset = replace(dataset, Y=without_set_aside(dataset.Y, dataset.ids, more))
        found = found + more
    return dataset, found


def _entry_errors(dataset: Dataset, options: TableOptions) -> list[Outliers]:
    counted = dataset.take(dataset.counted_rows)
    columns = _suspects_and_neighbours(counted.Y)
    if not len(columns):
        return []
    names = [dataset.targets[column] for column in columns]
    some = replace(counted, Y=counted.Y[:, columns], targets=names)
    judged = set_aside_outliers(TrainingData.of(some, replace(options, bounds=None))).outliers
    found = [
        replace(cells, target=int(columns[cells.target]))
        for cells in judged
        if cells.target is not None
    ]

    # A code stands for a missing value wherever it lies outside a target's other values.
    codes = [cells.values for cells in found if cells.verdict == "code"]
    found = [cells for cells in found if cells.verdict != "code"]
    for code in np.unique(np.concatenate([[], *codes])):
        is_code = code == dataset.Y
        others = np.where(is_code, np.nan, dataset.Y)
        is_code &= (code < np.fmin.reduce(others)) | (code > np.fmax.reduce(others))
        for target in np.flatnonzero(is_code.any(axis=0)).tolist():
            ids = dataset.ids[is_code[:, target]]
            name = dataset.targets[target]
            found.append(Outliers(name, target, "code", ids, np.full(len(ids), code)))
    return found


def field_findings(of_targets: list[Outliers], of_components: list[Outliers]) -> list[Finding]:
    """Return a few findings that sum up a field's outliers, however many targets have them."""
    findings = []
    for verdict in dict.fromkeys(cells.verdict for cells in of_targets):
        first, *others = (cells for cells in of_targets if cells.verdict == verdict)
        finding = first.finding()
        if others:
            message = f"{finding.message} So are such cells in {len(others):,} more of the targets."
            columns = tuple(cells.column for cells in (first, *others))
            finding = replace(finding, message=message, columns=columns)
        findings.append(finding)

    rows = np.unique(np.concatenate([np.arange(0), *(cells.rows for cells in of_components)]))
    if len(rows := rows[rows >= 0]):
        message = (
            "The field is far from what the other runs predict in "
            f"{'row' if len(rows) == 1 else 'rows'} "
            f"{', '.join(map(str, rows[:_MOST_ROWS_SHOWN] + 1))} (data rows count from 1)."
        )
        remedy = "Check that such a run converged. If it did not, empty its targets."
        findings.append(Finding("outliers in doubt", message, remedy, rows=tuple(rows.tolist())))
    return findings


def _suspects_and_neighbours(Y: Floats) -> Ints:
    """Return the targets that have a suspect cell, and the targets beside them.

    A far cell is suspect if it is a lone spike, or if it equals the next cell, as a code does.
    """
    bulk = Bulk.of(Y)
    deviations = np.abs(Y - bulk.center) / np.where(bulk.scale > 0, bulk.scale, np.inf)
    rows, columns = np.nonzero(deviations > _FAR)
    own = deviations[rows, columns]
    last = Y.shape[1] - 1
    before, after = np.abs(columns - 1), last - np.abs(last - columns - 1)  # mirrored at the ends
    beside = np.nan_to_num(np.fmax(deviations[rows, before], deviations[rows, after]))
    is_suspect = (own > _SPIKE * beside) | (Y[rows, columns] == Y[rows, after])
    farthest_first = columns[is_suspect][np.argsort(-own[is_suspect], kind="stable")]
    suspects = np.array(list(dict.fromkeys(farthest_first.tolist()))[:_MOST_SUSPECTS], dtype=int)
    return np.unique(np.concatenate([suspects - 1, suspects, suspects + 1]).clip(0, last))
