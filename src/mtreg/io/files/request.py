"""What the caller wants of a table, in the terms that every format shares."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from mtreg.base.findings import Finding
from mtreg.io.frames import nan_as_null
from mtreg.io.loaded import LoadedTable, ReadOptions
from mtreg.io.names import find_column, match_column
from mtreg.io.text.numbers import parse_numbers
from mtreg.numerics.arrays import Ints


@dataclass(frozen=True)
class Request:
    """One reading of one table: what is asked for, and what the readers notice on the way."""

    name: str
    options: ReadOptions
    as_text: tuple[str, ...]
    keep: tuple[str, ...]
    is_whole: bool  # the table will be held in memory anyway, so a reader may hold it too
    findings: list[Finding] = field(default_factory=list)

    def note(self, kind: str, message: str, *columns: str) -> None:
        """Record a finding about how the file was read, unless it has been recorded already."""
        finding = Finding(kind, message, columns=columns)
        if finding not in self.findings:
            self.findings.append(finding)

    def text_columns(self, names: list[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, (match_column(n, names) for n in self.as_text))))

    def kept_columns(self, names: list[str]) -> list[str]:
        return list(dict.fromkeys(find_column(name, names) for name in self.keep))


def declared_table(frame: pl.DataFrame, lines: Ints, request: Request) -> LoadedTable:
    """Apply the request to rows from a format that declares the types of its columns."""
    kept = pl.DataFrame([frame[name] for name in request.kept_columns(frame.columns)])
    codes = request.options.missing_codes
    frame = without_codes(frame, codes)
    labels = [_as_labels(frame[name]) for name in request.text_columns(frame.columns)]
    return LoadedTable(
        frame.with_columns(labels), lines, request.name, kept=kept, missing_codes=codes
    )


def _as_labels(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():  # the code 3 is "3", as in a text file
        return column.cast(pl.String).str.strip_suffix(".0")
    has_no_text = column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration)
    return column if has_no_text else column.cast(pl.String)


def without_codes(frame: pl.DataFrame, codes: Sequence[str]) -> pl.DataFrame:
    """Replace NaN and the user's missing-value codes by null. The code -200 also finds -200.0."""
    values = parse_numbers(pl.Series(codes, dtype=pl.String)).drop_nulls()

    def cleared(column: pl.Series) -> pl.Series:
        column = nan_as_null(column)
        if len(values) and column.dtype.is_numeric():
            common = column.dtype if column.dtype.is_float() else pl.Float64
            return column.set(column.cast(common).is_in(values.cast(common).to_list()), None)
        if codes and column.dtype in (pl.String, pl.Categorical, pl.Enum):
            return column.set(column.cast(pl.String).is_in(codes), None)
        return column

    # Each column is cleared without its name, since Polars takes ^a$ and * for patterns.
    return pl.DataFrame({column.name: cleared(column.alias("")) for column in frame.get_columns()})
