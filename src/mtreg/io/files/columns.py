"""Turning a grid of cells into typed columns: one pass to decide types, and one to convert."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from mtreg.io.files.footers import MOST_FOOTER_ROWS, data_blocks
from mtreg.io.files.grid import CellBlock, Grid, parse_alike, text_block
from mtreg.io.files.layout import find_layout
from mtreg.io.files.request import Request, without_codes
from mtreg.io.files.survey import TEXT, ColumnType, Inference, Survey
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import distinct_names
from mtreg.io.text import dates
from mtreg.io.text.cells import FALSE, NO_LABEL, TRUE, Form
from mtreg.io.text.numbers import parse_numbers

_FEWEST_ROWS = 5_000  # the fewest rows to convert at a time


def read_grid(grid: Grid, request: Request) -> Iterator[LoadedTable]:
    layout = find_layout(grid, request.options.header_row)
    names = distinct_names(layout.names)
    as_text = {names.index(name) for name in request.text_columns(names)}
    kept = [names.index(name) for name in request.kept_columns(names)]

    head = _survey_head(grid, layout.first_line, len(names), request)
    plain = head.plain_columns(excluded={*as_text, *kept})
    held: deque[CellBlock] = deque()

    def blocks() -> Iterator[CellBlock]:
        return data_blocks(grid.blocks(layout, plain), layout, grid.head, request)

    while True:
        held.clear()
        # Plain columns may never arrive as text, so their counts come from the first rows.
        survey = head.of_only(plain)
        n_rows = 0
        for block in blocks():
            survey.add(block)
            n_rows += len(block.lines)
            if request.is_whole:
                held.append(block)
        inferred = survey.infer(names)
        if not (spoiled := survey.spoiled(plain, inferred)):
            break
        plain = {position: plain[position] for position in plain.keys() - spoiled}

    used = {
        position: Inference(TEXT) if position in as_text else inferred[position]
        for position, name in enumerate(layout.names)
        if name or survey.columns[position].forms
    }
    if layout.warning:
        request.note("header", layout.warning)
    for position, column in used.items():
        if column.warning:
            request.note("spelling", column.warning, names[position])
    types = {position: column.type for position, column in used.items()}
    ambiguous = {names[i]: column.ambiguity for i, column in used.items() if column.ambiguity}
    censored = {names[i]: column.censored for i, column in used.items() if column.censored}
    kept_types = {
        i: _type_as_written(survey.columns[i].forms, inferred[i].type, grid) for i in kept
    }

    codes = request.options.missing_codes
    for block in _drained(held) if request.is_whole else blocks():
        yield LoadedTable(
            _converted(block, types, names, codes),
            block.lines,
            request.name,
            ambiguous=ambiguous,
            kept=_converted(block, kept_types, names, None),
            censored=censored,
            missing_codes=codes,
            n_rows_in_file=n_rows,
            separator=grid.separator,
            decimal="," if any(each.decimal == "," for each in types.values()) else ".",
        )


def _survey_head(grid: Grid, first_line: int, width: int, request: Request) -> Survey:
    """Survey the first rows, to find the columns that are likely to hold only plain numbers."""
    rows = [row for row in grid.head if row.line >= first_line and not row.is_comment]
    n_above_footer = max(len(rows) - MOST_FOOTER_ROWS, len(rows) // 3)
    rows = [row for row in rows[:n_above_footer] if len(row.cells) >= width]
    survey = Survey(width, request.options, grid.separator)
    survey.add(text_block(rows, width))
    return survey


def _drained(blocks: deque[CellBlock]) -> Iterator[CellBlock]:
    """Empty the queue, joining short blocks, since much of the work on a block is per column."""
    while blocks:
        cells, lines, _ = blocks.popleft()
        while blocks and len(lines) < _FEWEST_ROWS and blocks[0].cells.dtypes == cells.dtypes:
            later = blocks.popleft()
            cells, lines = cells.vstack(later.cells), np.append(lines, later.lines)
        yield CellBlock(cells, lines)


def _type_as_written(forms: int, found: ColumnType, grid: Grid) -> ColumnType:
    """Return the type for a column that is copied to the output: text, unless nothing is lost.

    As a number, 7 is written back as 7, but 007 and 1.50 are not written back as they were.
    """
    is_stored = grid.separator is None and found.dtype in (
        pl.Date,
        pl.Datetime,
        pl.Duration,
        pl.Boolean,
    )
    return found if forms == Form.NUMBER or (is_stored and not forms & Form.MISSING) else TEXT


def _converted(
    block: CellBlock, types: Mapping[int, ColumnType], names: list[str], codes: Sequence[str] | None
) -> pl.DataFrame:
    """Convert the columns to their types. If `codes` is None, text is left exactly as it is."""
    dtypes = block.cells.dtypes if types else []
    texts = {
        position: column_type
        for position, column_type in types.items()
        if dtypes[position] == pl.String and (codes is not None or column_type != TEXT)
    }
    columns = parse_alike(block.cells, texts, partial(_parse, codes=codes or []))
    frame = pl.DataFrame({names[i]: _as(columns[i], types[i].dtype) for i in types})
    return frame if codes is None else without_codes(frame, codes)


def _as(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Cast a column to the type, as a block may hold only integers where others have decimals."""
    return column if column.dtype == dtype else column.cast(dtype)


def _parse(text: pl.Series, column_type: ColumnType, codes: Sequence[str]) -> pl.Series:
    """Parse text in which the survey found only values of this type and missing values.

    The missing values come out as null.
    """
    dtype = column_type.dtype
    missing = [*codes, *NO_LABEL] if column_type == TEXT else codes
    if missing and (is_empty := text.is_in(missing).fill_null(False)).any():
        text = text.set(is_empty, None)
    if dtype == pl.Int64:
        return text.cast(dtype, strict=False)
    if dtype == pl.Float64:
        return parse_numbers(text, column_type.decimal)
    if dtype in (pl.Date, pl.Datetime):
        return dates.parse_dates(text, column_type.date_order).cast(dtype)
    if dtype == pl.Duration:
        return dates.parse_durations(dates.with_colons(text))
    if dtype == pl.Time:
        return dates.parse_clocks(dates.with_colons(text)).dt.total_nanoseconds().cast(dtype)
    if dtype == pl.Boolean:
        truths = dict.fromkeys(TRUE, True) | dict.fromkeys(FALSE, False)
        return text.str.to_lowercase().replace_strict(truths, default=None, return_dtype=dtype)
    if not text.str.contains(r"[^\x00-\x7f]").any():
        return text
    # A decomposed accent, as on macOS, or a no-break space would split one category in two.
    return text.str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ")
