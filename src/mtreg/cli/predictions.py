"""The table that `mtreg predict` writes, made batch by batch."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from mtreg.base.errors import InputError
from mtreg.base.progress import track
from mtreg.cli import options
from mtreg.cli.session import warn
from mtreg.features.encoding import EncodedRows
from mtreg.io.loaded import LoadedTable
from mtreg.io.writing import check_rows_fit
from mtreg.model.diagnostics import Diagnostics, predict_checked
from mtreg.model.file_columns import known_in, side_by_side
from mtreg.model.fitted import FittedModel

_WORD = re.compile(r"(?i)^(?![-+]?inf)[^\W\d]|\d[+-]$")  # such as HIGH, B2 or 3+


def parse_spec(texts: Iterable[str]) -> dict[str, Any]:
    """Read each COL=LOW:HIGH. A pass/fail or graded target may have words, as in stable=true."""
    spec: dict[str, Any] = {}
    for text in texts:
        name, _, value = text.rpartition("=")
        sides = [side.strip() or None for side in value.split(":")]
        if name and len(sides) <= 2 and any(side and _WORD.search(side) for side in sides):
            wanted = sides[0] if len(sides) == 1 else tuple(sides)
        else:
            name, *ends = options.parse_range(text, "--spec", "strength=35:50", "strength=35:")
            wanted = tuple(ends)
        if name in spec:
            raise InputError(f"--spec names {name!r} twice. Give both sides as LOW:HIGH.")
        spec[name] = wanted
    return spec


def predicted_frames(
    fitted: FittedModel,
    batches: Iterable[tuple[LoadedTable, EncodedRows]],
    diagnostics: Diagnostics,
    *,
    use_known: bool,
    path: str | None,
    **columns: Any,
) -> Iterator[pl.DataFrame]:
    """Yield the predictions of each batch, and add the batch's diagnostics to `diagnostics`."""
    has_known = False
    for batch, rows in track(batches, "Batches predicted"):
        check_rows_fit(path, batch.n_rows_in_file)
        known = known_in(batch, fitted) if use_known else None
        has_known |= known is not None and not np.isnan(known.values).all()
        with_spread = any(columns.get(name) for name in ("coverage", "std", "spec"))
        prediction, of_batch = predict_checked(fitted, rows, known, with_spread=with_spread)
        diagnostics.add(of_batch)
        yield side_by_side(batch.kept, prediction.columns(**columns))
    if use_known and not has_known:
        warn("No target is measured in any row, so --use-known changed nothing.")
