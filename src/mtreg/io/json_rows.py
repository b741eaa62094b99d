"""A frame as rows that strict JSON can hold, and that a model can read back."""

import math
from datetime import date, time, timedelta
from typing import Any

import polars as pl

from mtreg.io.values import number_of


def json_rows(frame: pl.DataFrame) -> list[dict[str, Any]]:
    names = frame.columns
    return [dict(zip(names, map(json_cell, row), strict=True)) for row in frame.iter_rows()]


def json_cell(cell: Any) -> Any:
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None
    if isinstance(cell, time | timedelta):
        return number_of(cell)
    if isinstance(cell, date):
        return cell.isoformat()
    return cell if isinstance(cell, str | int | None) else str(cell)
