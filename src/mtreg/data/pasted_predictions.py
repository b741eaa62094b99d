"""mtreg's own predictions in a table of runs, which must be neither targets nor inputs."""

from typing import Any

import numpy as np

from mtreg.base.errors import InputError, quoted
from mtreg.io import frames
from mtreg.io.values import MISSING, distinct_cells
from mtreg.numerics.arrays import Bools, Floats

_VERDICTS = ("p_pass", "unusual")


def refuse_predicted_targets(table: Any, Y: Floats, targets: list[str]) -> None:
    """Refuse rows that `suggest` wrote, in which a target's own column holds a prediction.

    Such a row has an interval and a verdict. A lab's own bounds have no verdict beside them, and a
    row from `next_runs` has its prediction in a column of its own.
    """
    names = frames.column_names(table) or []
    verdicts = [name for name in _VERDICTS if name in names]
    for place, target in enumerate(targets if verdicts else []):
        is_pasted = _is_filled(table, names, f"{target}_lower") & ~np.isnan(Y[:, place])
        is_pasted &= np.any([_is_filled(table, names, name) for name in verdicts], axis=0)
        is_pasted &= ~_is_filled(table, names, f"{target}_predicted")
        if is_pasted.any():
            raise InputError(
                f"In {is_pasted.sum():,} of the rows, {target!r} holds predictions and not "
                f"measurements: they have {quoted([f'{target}_lower', *verdicts])}, as suggestions "
                "do. Put in the measured results or empty those cells, and delete the columns of "
                "the intervals and the verdicts."
            )


def prediction_columns(names: list[str], targets: list[str]) -> set[str]:
    """Return the columns that a run sheet has beside its targets, which are no inputs."""
    present, found = set(names), set()
    for target in targets:
        own = {target + suffix for suffix in ("_predicted", "_lower", "_upper")}
        if own <= present:
            found |= own | ({"p_pass"} & present)
    return found


def _is_filled(table: Any, names: list[str], name: str) -> Bools:
    if name not in names:
        return np.zeros(table.shape[0], dtype=bool)
    return distinct_cells(frames.column_values(table, names.index(name)), name).codes != MISSING
