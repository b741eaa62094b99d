"""The next runs as a workbook to take to the bench: a sheet to fill in, and the plan beside it."""

import io
import os
from datetime import date, datetime
from typing import Any

import polars as pl
import xlsxwriter

from mtreg.base.atomic import replacing
from mtreg.design.answer import Answer

_NARROWEST, _WIDEST = 9, 40  # the widths of columns, in characters
_MOST_DECIMALS = 8
_BORDER = {"border": 1, "border_color": "#C8CDD4"}
_TO_FILL_IN = {"bg_color": "#FFF8DC"}
_PREDICTED = {"font_color": "#5B6675"}


def write_run_sheet(answer: Answer, plan: str, path: str | os.PathLike[str]) -> None:
    """Write the rows on a sheet "Runs", and the text of the plan on a sheet "Plan"."""
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"in_memory": True}) as workbook:
        _add_runs(workbook, answer)
        sheet = workbook.add_worksheet("Plan")
        sheet.set_column(0, 0, 100, workbook.add_format({"font_name": "Consolas"}))
        for row, line in enumerate(plan.splitlines()):
            sheet.write_string(row, 0, line)
    with replacing(path) as scratch:
        scratch.write_bytes(packed.getbuffer())


def _add_runs(workbook: Any, answer: Answer) -> None:
    sheet = workbook.add_worksheet("Runs")
    sheet.freeze_panes(1, 0)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)
    heading = workbook.add_format({"bold": True, "text_wrap": True, "valign": "top", **_BORDER})
    is_past_targets = False
    for place, column in enumerate(answer.rows):
        is_target = column.name in answer.targets
        is_past_targets |= is_target
        if is_target:
            look = _TO_FILL_IN
        elif is_past_targets:
            look = _PREDICTED
        else:
            look = {}
        style = workbook.add_format({"num_format": _number_format(column), **_BORDER, **look})
        longest = max(len(str(cell)) for cell in [column.name, *column])
        sheet.set_column(place, place, min(max(longest + 2, _NARROWEST), _WIDEST))
        sheet.write_string(0, place, column.name, heading)
        for row, cell in enumerate(column, start=1):
            if cell is None or cell != cell:
                sheet.write_blank(row, place, None, style)
            elif isinstance(cell, str) or getattr(cell, "tzinfo", None):
                sheet.write_string(row, place, str(cell), style)  # text is never a formula
            else:
                sheet.write(row, place, cell, style)


def _number_format(column: pl.Series) -> str:
    """Return a format that shows every digit of a column, with the decimal marks in line."""
    values = column.drop_nulls().to_list()
    if values and isinstance(values[0], date):
        return "yyyy-mm-dd hh:mm:ss" if isinstance(values[0], datetime) else "yyyy-mm-dd"
    if values and column.dtype.is_float():
        for decimals in range(_MOST_DECIMALS + 1):
            if all(round(value, decimals) == value for value in values):
                return f"{0:.{decimals}f}"
    return "General"
