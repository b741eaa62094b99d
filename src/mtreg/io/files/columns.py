"""From a grid of cells to typed columns: one pass to decide the types, and one to convert."""

import warnings
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from mtreg.base.errors import DataWarning
from mtreg.io.files import dates
from mtreg.io.files.cells import FALSE, NO_LABEL, TRUE, Form
from mtreg.io.files.footers import MOST_FOOTER_ROWS, data_blocks
from mtreg.io.files.grid import (
    Block,
    Grid,
    Layout,
    Plain,
    no_rows_error,
    stack,
    text_frame,
    unstack,
)
from mtreg.io.files.layout import find_layout
from mtreg.io.files.numbers import parse_numbers
from mtreg.io.files.request import Request, without_codes
from mtreg.io.files.survey import TEXT, ColumnType, Survey, Verdict
from mtreg.io.loaded import LoadedTable
from mtreg.io.names import distinct_names

_FEWEST_ROWS_TO_CONVERT = 5_000


def read_grid(grid: Grid, request: Request) -> Iterator[LoadedTable]:
    layout = find_layout(grid, request.options.header_row)
    names = distinct_names(layout.names)
    as_text = {names.index(name) for name in request.text_columns(names)}
    kept = [names.index(name) for name in request.kept_columns(names)]

    head = _survey_head(grid, layout, request)
    plain = head.plain_columns(excluded={*as_text, *kept})
    survey, held = _survey(grid, layout, request, head, plain, warn=True)
    verdicts = survey.verdicts(names)
    while spoiled := survey.spoiled(plain, verdicts):
        held.clear()
        plain = {position: plain[position] for position in plain.keys() - spoiled}
        survey, held = _survey(grid, layout, request, head, plain, warn=False)
        verdicts = survey.verdicts(names)

    used = {
        position: Verdict(TEXT) if position in as_text else verdicts[position]
        for position, name in enumerate(layout.names)
        if name or survey.columns[position].forms
    }
    for message in filter(None, [layout.warning, *(verdict.warning for verdict in used.values())]):
        warnings.warn(message, DataWarning, stacklevel=2)
    types = {position: verdict.type for position, verdict in used.items()}
    ambiguous = {names[position]: used[position].ambiguity or "" for position in used}
    ambiguous = {name: ambiguity for name, ambiguity in ambiguous.items() if ambiguity}
    kept_types = {
        position: _type_as_written(survey.columns[position].forms, verdicts[position].type, grid)
        for position in kept
    }

    again = data_blocks(grid.blocks(layout, plain), layout, grid.head, warn=False)
    for block in _drained(held) if request.is_whole else again:
        frame = _converted(block, types, names, request.options.missing_codes)
        as_written = _converted(block, kept_types, names, None)
        yield LoadedTable(frame, block.lines, request.name, ambiguous=ambiguous, kept=as_written)


def _survey_head(grid: Grid, layout: Layout, request: Request) -> Survey:
    """A first look, to find the columns that are likely to hold only plain numbers."""
    width = len(layout.names)
    rows = [row for row in grid.head if row.line >= layout.first_line and not row.is_comment]
    n_above_footer = max(len(rows) - MOST_FOOTER_ROWS, len(rows) // 3)
    rows = [row for row in rows[:n_above_footer] if len(row.cells) >= width]
    cells = text_frame([[cell or None for cell in row.cells[:width]] for row in rows], width)
    survey = Survey(width, request.options, grid.separator)
    survey.add(Block(cells, np.array([row.line for row in rows], dtype=np.intp)))
    return survey


def _survey(
    grid: Grid,
    layout: Layout,
    request: Request,
    head: Survey,
    plain: Mapping[int, Plain],
    *,
    warn: bool,
) -> tuple[Survey, deque[Block]]:
    survey = Survey(len(layout.names), request.options, grid.separator)
    for position in plain:  # these may never come as text, so the head speaks for them
        survey.columns[position].counts.update(head.columns[position].counts)
    held: deque[Block] = deque()
    n_rows = 0
    for block in data_blocks(grid.blocks(layout, plain), layout, grid.head, warn=warn):
        survey.add(block)
        n_rows += len(block.lines)
        if request.is_whole:
            held.append(block)
    if not n_rows:
        raise no_rows_error()
    return survey, held


def _drained(blocks: deque[Block]) -> Iterable[Block]:
    """Short blocks are joined, since much of the work on a wide one is per column."""
    while blocks:
        run = [blocks.popleft()]
        while blocks and _is_short(run) and blocks[0].cells.dtypes == run[0].cells.dtypes:
            run.append(blocks.popleft())
        cells = pl.concat([block.cells for block in run])
        yield Block(cells, np.concatenate([block.lines for block in run]))


def _is_short(blocks: list[Block]) -> bool:
    return sum(len(block.lines) for block in blocks) < _FEWEST_ROWS_TO_CONVERT


def _type_as_written(forms: int, found: ColumnType, grid: Grid) -> ColumnType:
    """Text, unless the type loses nothing: 7 is written back as 7, but 007 and 1.50 are not."""
    is_stored = grid.separator is None and found.dtype in (pl.Date, pl.Datetime, pl.Boolean)
    return found if forms == Form.NUMBER or (is_stored and not forms & Form.GAP) else TEXT


def _converted(
    block: Block, types: Mapping[int, ColumnType], names: list[str], codes: Sequence[str] | None
) -> pl.DataFrame:
    """The columns in their types. With None for `codes`, text is left exactly as it is."""
    cells = block.cells.get_columns() if types else []
    alike: dict[ColumnType, list[pl.Series]] = defaultdict(list)
    for position, column_type in types.items():
        if cells[position].dtype == pl.String and (codes is not None or column_type != TEXT):
            alike[column_type].append(cells[position])
    for column_type, texts in alike.items():
        for column in unstack(_parse(stack(texts), column_type, codes or []), texts):
            cells[int(column.name)] = column
    frame = pl.DataFrame(
        {
            names[position]: _as(cells[position], column_type.dtype)
            for position, column_type in types.items()
        }
    )
    return frame if codes is None else without_codes(frame, codes)


def _as(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """One block may hold only integers, in a column that has decimals elsewhere."""
    return column if column.dtype == dtype else column.cast(dtype)


def _parse(text: pl.Series, column_type: ColumnType, codes: Sequence[str]) -> pl.Series:
    """The survey found nothing here but values of this type and gaps, which come out null."""
    dtype = column_type.dtype
    gaps = [*codes, *NO_LABEL] if column_type == TEXT else codes
    if gaps and (is_gap := text.is_in(gaps).fill_null(False)).any():
        text = text.set(is_gap, None)
    if dtype == pl.Int64:
        return text.cast(dtype, strict=False)
    if dtype == pl.Float64:
        return parse_numbers(text, column_type.decimal)
    if dtype in (pl.Date, pl.Datetime):
        return dates.parse_dates(text, day_first=column_type.day_first).cast(dtype)
    if dtype == pl.Duration:
        return dates.parse_clocks(text)
    if dtype == pl.Time:
        return dates.parse_clocks(text).dt.total_nanoseconds().cast(dtype)
    if dtype == pl.Boolean:
        truths = dict.fromkeys(TRUE, True) | dict.fromkeys(FALSE, False)
        return text.str.to_lowercase().replace_strict(truths, default=None, return_dtype=dtype)
    if not text.str.contains(r"[^\x00-\x7f]").any():
        return text
    # An accent apart from its letter, as on macOS, or a no-break space would split a category.
    return text.str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ")
