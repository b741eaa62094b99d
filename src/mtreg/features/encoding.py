"""Encoding a table as a matrix of finite numbers, in two steps.

*Cells* are the table's own columns as numbers: a flag as 0 or 1, a date in seconds since 1970, a
category as its level's code, and NaN where empty. *Inputs* are what a regressor takes.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from mtreg.base.errors import InputError
from mtreg.base.findings import Finding
from mtreg.base.storable import require, storable
from mtreg.data.cells import Cells, as_codes, read_cells, without_codes
from mtreg.data.labels import InputLabel
from mtreg.data.schema import USED_KINDS, Schema
from mtreg.features.encoders import CategoryEncoder, DateEncoder
from mtreg.features.history import Timing
from mtreg.io import frames
from mtreg.io.values import MISSING
from mtreg.numerics.arrays import Bools, Floats, Ints

DIRECT_KINDS = ("number", "flag")  # these kinds of column give one input each


@storable("table-encoding")
@dataclass(frozen=True)
class Encoding:
    """The map from a table's columns to inputs: numbers and flags, then dates and categories."""

    schema: Schema
    fill: Floats  # the training mean of each number and flag
    encoders: list[DateEncoder | CategoryEncoder]
    missing: list[str] = field(default_factory=list)  # missing-value codes, such as "-200"
    allows_gaps: bool = True

    def __post_init__(self) -> None:
        require(self.fill.shape == (len(self._direct),), "the means of the inputs")
        require(np.isfinite(self.fill).all(), "the means of the inputs")
        are_dates = [kind == "date" for kind in self.kinds if kind not in DIRECT_KINDS]
        require(are_dates == [isinstance(e, DateEncoder) for e in self.encoders], "the encoders")

    @cached_property
    def columns(self) -> list[str]:
        """The columns that a prediction needs, in training order."""
        return self.schema.used_names

    @cached_property
    def kinds(self) -> list[str]:
        return [kind for kind in self.schema.kinds if kind in USED_KINDS]

    @cached_property
    def labels(self) -> list[InputLabel]:
        """The label of each input, which says what it means."""
        return [label for _, label in self._sources_and_labels()]

    @cached_property
    def sources(self) -> Ints:
        """For each input, the place of its column."""
        return np.array([place for place, _ in self._sources_and_labels()], dtype=np.intp)

    @cached_property
    def is_quantity(self) -> Bools:
        """A mask of the inputs that can lie far out: the numbers, and the days since a date."""
        is_first = np.diff(self.sources, prepend=-1) != 0
        return is_first & np.isin(self.kinds, ["number", "date"])[self.sources]

    def levels(self, name: str) -> list[str]:
        """Return a category's levels, in the order of their codes."""
        return self._categories[name].levels

    def read(self, X: Any) -> Floats:
        """Return the cells of any table that has the training columns."""
        return EncodedRows(self, table=frames.as_table(X)).cells

    def recode(self, cells: Cells) -> Floats:
        """Return the cells of a dataset with this encoding's own columns and category codes.

        An encoding that was learned on some rows of the dataset may lack columns and levels.
        """
        place_of = {name: place for place, name in enumerate(cells.schema.used_names)}
        if len(place_of) == len(self.columns) and not cells.levels:
            return without_codes(cells.values, self.missing)
        values = cells.values[:, [place_of[name] for name in self.columns]]
        is_number = np.equal(self.kinds, "number")
        values[:, is_number] = without_codes(values[:, is_number], self.missing)
        for place, name in enumerate(self.columns):
            if name in cells.levels:
                levels = np.array([level or None for level in cells.levels[name]], dtype=object)
                codes, _ = self._categories[name].codes(levels, name)
                own_codes = np.where(codes == MISSING, np.nan, codes)
                values[:, place] = own_codes[as_codes(values[:, place])]
        return values

    def expand(self, cells: Floats) -> Floats:
        """Return the inputs for these cells. Plain numbers with no missing value are not copied."""
        direct = cells[:, self._direct] if self.encoders else cells
        if (is_empty := np.isnan(direct)).any():
            direct = np.where(is_empty, self.fill, direct)
        if not self.encoders:
            return direct
        inputs = np.empty((len(cells), len(self.labels)))
        inputs[:, : len(self.fill)] = direct
        for place, encoder in self._encoder_at.items():
            column = cells[:, place]
            values: Any = column if isinstance(encoder, DateEncoder) else as_codes(column)
            inputs[:, self.sources == place] = encoder.transform(values)
        return inputs

    def transform(self, X: Any) -> Floats:
        return self.expand(self.read(X))

    def table(self, cells: Floats) -> pl.DataFrame:
        """Return the cells as a table of the values that a user would write."""
        columns = zip(self.columns, self.kinds, cells.T, strict=True)
        return pl.DataFrame({name: self._values(name, kind, c) for name, kind, c in columns})

    def _values(self, name: str, kind: str, cells: Floats) -> pl.Series:
        numbers = pl.Series(cells, dtype=pl.Float64).fill_nan(None)
        if kind in DIRECT_KINDS:
            return numbers.cast(pl.Boolean) if kind == "flag" else numbers
        if kind == "date":
            moments = (numbers * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
            if name in (self.schema.zoned or []):
                return moments.dt.replace_time_zone("UTC")
            return moments if (numbers % 86_400 != 0).any() else moments.cast(pl.Date)
        levels = pl.Series([level or None for level in self.levels(name)], dtype=pl.String)
        if kind == "category":
            return levels.append(pl.Series(["(new)", None]))[as_codes(cells)]
        is_whole = levels.cast(pl.Int64, strict=False).null_count() == levels.null_count()
        codes = levels.cast(pl.Int64 if is_whole else pl.Float64, strict=False)
        if codes.null_count() > levels.null_count():
            codes = levels  # such as dates that were declared categories
        return codes.extend_constant(None, 2)[as_codes(cells)]

    def _sources_and_labels(self) -> list[tuple[int, InputLabel]]:
        pairs = [
            (at, InputLabel(self.columns[at], "true" if self.kinds[at] == "flag" else None))
            for at in self._direct
        ]
        for place, encoder in self._encoder_at.items():
            pairs += [(place, label) for label in encoder.labels(self.columns[place])]
        return pairs

    @cached_property
    def _direct(self) -> list[int]:
        return [place for place, kind in enumerate(self.kinds) if kind in DIRECT_KINDS]

    @cached_property
    def _encoder_at(self) -> dict[int, DateEncoder | CategoryEncoder]:
        places = [place for place, kind in enumerate(self.kinds) if kind not in DIRECT_KINDS]
        return dict(zip(places, self.encoders, strict=True))

    @cached_property
    def _categories(self) -> dict[str, CategoryEncoder]:
        encoders = self._encoder_at.items()
        return {self.columns[at]: e for at, e in encoders if isinstance(e, CategoryEncoder)}


class EncodedRows:
    """Rows to predict, from a table or from cells. Each other form is made when first needed."""

    def __init__(
        self,
        encoding: Encoding,
        *,
        table: Any = None,
        cells: Any = None,
        timing: Timing | None = None,
    ) -> None:
        self.encoding, self._table, self._cells = encoding, table, cells
        self.timing = timing  # None for rows in a steady state
        self.new_levels: dict[str, list[str]] = {}  # by column, once the cells are read

    def __len__(self) -> int:
        return len(self._table if self._cells is None else self._cells)

    @property
    def cells(self) -> Floats:
        if self._cells is None:
            encoding = self.encoding
            cells = read_cells(self._table, encoding.schema, self._codes, encoding.missing)
            if not encoding.allows_gaps and np.isnan(cells).any():
                raise InputError(
                    f"Column {encoding.columns[np.isnan(cells).any(axis=0).argmax()]!r} has an "
                    "empty cell (NaN), and this model takes no missing values. Fill it in, or fit "
                    "a model from mtreg.make_model."
                )
            self._cells = cells
        return self._cells

    @cached_property
    def inputs(self) -> Floats:
        return self.encoding.expand(self.cells)

    @property
    def table(self) -> Any:
        """The rows as a table with every training column, and with missing-value codes emptied."""
        if self._table is not None and not self.encoding.missing:
            return self._table
        used = self.encoding.table(self.cells).to_dict()
        empty = pl.repeat(None, len(self), eager=True)
        return pl.DataFrame({name: used.get(name, empty) for name in self.encoding.schema.names})

    def zone_findings(self) -> list[Finding]:
        """Return the findings of dates whose time zone is not written as in training."""
        return [] if self._table is None else self.encoding.schema.zone_findings(self._table)

    def under(self, encoding: Encoding) -> "EncodedRows":
        """Return the same rows under another encoding of the same columns, such as a fold's."""
        if encoding is self.encoding:
            return self
        return EncodedRows(encoding, table=self.table, timing=self.timing)

    def take(self, rows: Ints | slice) -> "EncodedRows":
        table, cells = (frames.take_rows(form, rows) for form in (self._table, self._cells))
        timing = None if self.timing is None else self.timing.take(rows)
        return EncodedRows(self.encoding, table=table, cells=cells, timing=timing)

    def _codes(self, values: np.ndarray, name: str) -> Ints:
        codes, new_levels = self.encoding._categories[name].codes(values, name)
        if new_levels:
            self.new_levels[name] = new_levels
        return codes
