"""What the what-if page draws: one setting's predictions, and curves through it."""

from typing import Any

import numpy as np

from mtreg.base.errors import warn
from mtreg.base.text import json_number
from mtreg.io.names import find_column
from mtreg.model.fitted import FittedModel
from mtreg.model.review import blamed_columns
from mtreg.numerics.arrays import Floats
from mtreg.server.bodies import ProfileBody
from mtreg.server.request_warnings import catching_warnings


def profile(fitted: FittedModel, body: ProfileBody) -> dict[str, Any]:
    """Each list has an entry for the setting itself, and then those of each sweep in turn."""
    names = fitted.targets.names
    known = np.full((1, len(names)), np.nan) if body.known else None
    for name, value in body.known.items():
        known[0, names.index(find_column(name, names))] = value  # type: ignore[index]
    with catching_warnings() as caught:
        setting = fitted.predict_distribution([body.row], known=known)
    if fitted.training is not None:  # then the page has its own words for an unusual row
        caught = [warning for warning in caught if warning.kind != "unusual"]
    warn(*map(str, caught))

    cells = _swept_cells(fitted, body)
    swept = fitted.distribution(cells, None if known is None else known.repeat(len(cells), axis=0))
    curves = {"mean": swept.mean}
    if fitted.has_errors or fitted.calibration is not None:
        curves["lower"], curves["upper"] = swept.limits(body.coverage)

    def chance(spec: dict[str, Any] | None) -> float | None:
        return json_number(setting.probability(spec)[0]) if spec else None

    def target(name: str) -> dict[str, Any]:
        column = names.index(find_column(name, names))
        own_spec = {name: body.spec[name]} if body.spec and name in body.spec else None
        lists = {key: [*map(json_number, values[:, column])] for key, values in curves.items()}
        return lists | {"p_pass": chance(own_spec)}

    unusual = None if fitted.training is None else swept.unusual.tolist()
    is_unusual = unusual is not None and unusual[0]
    return {
        "p_pass": chance(body.spec),
        "targets": [target(name) for name in body.targets],
        "unusual": unusual,
        "blamed": blamed_columns(fitted, fitted.encoding.expand(cells[:1])) if is_unusual else [],
    }


def _swept_cells(fitted: FittedModel, body: ProfileBody) -> Floats:
    """The setting, and for each sweep copies of it in which that input takes each value."""
    columns = fitted.encoding.columns
    # All the values are read as one short table, since a wide one is slow to read row by row.
    length = 1 + max((len(sweep.values) for sweep in body.sweeps), default=0)
    table = {name: [value] * length for name, value in body.row.items()}
    for sweep in body.sweeps:
        table[sweep.input] = [body.row.get(sweep.input), *sweep.values, *[None] * length][:length]
    read = fitted.encoding.read(table)

    blocks = [read[:1]]
    for sweep in body.sweeps:
        index, count = columns.index(find_column(sweep.input, columns)), len(sweep.values)
        blocks.append(read[:1].repeat(count, axis=0))
        blocks[-1][:, index] = read[1 : 1 + count, index]
    return np.vstack(blocks)
