"""Arrays, lists, dicts, pandas and polars behind one small set of functions."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from zoneinfo import available_timezones

import narwhals as nw
import numpy as np
import polars as pl
from narwhals.dependencies import get_pandas, is_into_series, is_pandas_dataframe, is_pandas_series

from mtreg.base.errors import InputError, quoted
from mtreg.base.findings import Finding
from mtreg.io.validation import check_paired
from mtreg.io.values import as_numbers, containers_error, has_offset, is_empty, is_time_of_day
from mtreg.numerics.arrays import Floats, Ints

_WIDE_INTEGERS = (pl.Int128(), pl.UInt128())  # numpy has no such types


def is_frame(table: Any) -> bool:
    return isinstance(table, pl.DataFrame) or is_pandas_dataframe(table)


def is_dask(data: Any) -> bool:
    return type(data).__module__.startswith("dask.")


def as_table(X: Any) -> Any:
    """Return X as a pandas or polars frame or a two-dimensional array, without copying those.

    A dict of cells is one row. A list of such, and a dict of columns, are tables too.
    """
    table = _as_frame_or_array(X)
    if len(table.shape) != 2:
        raise InputError(
            f"X has shape {table.shape}, not (rows, columns). Reshape your data: "
            "X.reshape(1, -1) for one row, X.reshape(-1, 1) for one column."
        )
    if table.shape[1] == 0:
        raise InputError(
            f"X has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required. "
            "Give at least one input column."
        )
    if table.shape[0] == 0:
        raise InputError("X has no rows. Give at least one.")
    return table


def column_names(table: Any) -> list[str] | None:
    """Return the names of a frame's columns or of a series, or None if there are no names."""
    if is_frame(table):
        return [str(name) for name in table.columns]
    if is_into_series(table) and getattr(table, "name", None) not in (None, ""):
        return [str(table.name)]
    return None


def input_names(table: Any) -> list[str]:
    """Return the names of the inputs, which for an array are x0, x1 and so on."""
    return check_distinct(column_names(table) or [f"x{column}" for column in range(table.shape[1])])


def check_distinct(names: list[str]) -> list[str]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Several columns are named {quoted(repeated)}. Give each its own name.")
    return names


def target_columns(y: Any) -> tuple[Any, list[str]]:
    """Return the targets as a frame or a two-dimensional array, and their names or y0, y1, ..."""
    given = _as_frame_or_array(y)
    if not given.shape:
        raise InputError(f"This estimator requires y to be passed, but the target y is {y!r}.")
    columns = given[:, None] if len(given.shape) == 1 else given
    if len(columns.shape) != 2 or 0 in columns.shape:
        raise InputError(f"y has shape {given.shape}, not (rows,) or (rows, targets).")
    names = column_names(given) or column_names(y) or [f"y{i}" for i in range(columns.shape[1])]
    return columns, names


def target_matrix(
    y: Any, n_rows: int | None = None, convert: Callable[[np.ndarray, str], Floats] = as_numbers
) -> tuple[Floats, list[str]]:
    """Return the targets as float64 (rows, targets) with NaN where missing, and their names."""
    columns, names = target_columns(y)
    if is_frame(columns) or columns.dtype.kind not in "fiub":
        Y = np.empty(columns.shape)
        for position, name in enumerate(names):
            Y[:, position] = convert(column_values(columns, position), name)
        columns = Y
    refuse_infinite(columns, names)
    check_paired(columns, len(columns) if n_rows is None else n_rows)
    return columns.astype(np.float64, copy=False), check_distinct(names)


def refuse_infinite(values: Floats, names: Sequence[str]) -> None:
    if np.isinf(values).any():
        infinite = [
            name for name, cells in zip(names, values.T, strict=False) if np.isinf(cells).any()
        ]
        raise InputError(f"Column {quoted(infinite)} holds infinity. Leave such a cell empty.")


def is_one_dimensional(y: Any) -> bool:
    return len(_as_frame_or_array(y).shape) == 1


def take_rows(data: Any, rows: Ints | slice) -> Any:
    """Return rows of any X, Y, weights or groups by position. Frames and series keep their type."""
    if data is None:
        return None
    if not (isinstance(data, pl.Series) or is_pandas_series(data)):
        data = _as_frame_or_array(data)
    return getattr(data, "iloc", data)[rows]


def take_columns(table: Any, positions: Sequence[int]) -> Any:
    """Return some columns of a table, or the table itself if they are all its columns in order."""
    is_all = list(positions) == list(range(table.shape[1]))
    return table if is_all else getattr(table, "iloc", table)[:, list(positions)]


def with_column_rows(table: Any, position: int, rows: Ints) -> Any:
    """Return a table with one column replaced by its own cells at `rows`, as in a shuffle."""
    if isinstance(table, pl.DataFrame):
        return table.with_columns(table.to_series(position).gather(rows))
    if is_pandas_dataframe(table):
        changed = table.copy(deep=False)
        changed.isetitem(position, table.iloc[:, position].array.take(rows))
        return changed
    changed = table.copy()
    changed[:, position] = table[rows, position]
    return changed


def column_values(table: Any, position: int) -> np.ndarray:
    """Return a column as numbers, datetime64 (UTC if zoned), timedelta64 or Python objects."""
    if isinstance(table, pl.DataFrame):
        series = table.to_series(position)
        if series.dtype.is_nested():
            raise containers_error(series.name)
        return (series.cast(pl.Float64) if series.dtype in _WIDE_INTEGERS else series).to_numpy()
    if not is_pandas_dataframe(table):
        return table[:, position]
    column = table.iloc[:, position]
    if column.dtype.name.startswith("period"):
        column = column.dt.to_timestamp()
    if column.dtype.name.startswith(("date32", "date64")):
        column = column.astype("timestamp[us][pyarrow]")
    if column.dtype.kind == "M":
        return column.to_numpy(dtype="datetime64[us]", na_value=np.datetime64("NaT"))
    if column.dtype.kind in "iuf" and column.hasnans:
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    return column.to_numpy()


def nan_as_null(column: pl.Series) -> pl.Series:
    if column.dtype.is_float() and math.isnan(column.sum()):  # the quickest search for NaN
        return column.alias("").fill_nan(None).alias(column.name)  # ^a$ would be a pattern
    return column


def is_declared_category(table: Any, position: int) -> bool:
    """Tell whether the column's own type says that it holds categories."""
    if isinstance(table, pl.DataFrame):
        return table.to_series(position).dtype in (pl.Categorical, pl.Enum)
    return is_pandas_dataframe(table) and table.iloc[:, position].dtype.name == "category"


def category_order(data: Any, position: int) -> list[Any]:
    """Return the categories of a pandas series or column, if they are declared ordered."""
    if is_pandas_series(data):
        data = data.to_frame()
    if is_pandas_dataframe(data) and getattr(data.dtypes.iloc[position], "ordered", False):
        return list(data.dtypes.iloc[position].categories)
    return []


def named_time_zone(table: Any, position: int) -> str | None:
    """Return the zone of a column of times, if it is a place such as Europe/Berlin."""
    zone = None
    if is_frame(table):
        (dtype,) = nw.from_native(take_columns(table, [position])).collect_schema().dtypes()
        zone = getattr(dtype, "time_zone", None)
    if zone is None and (values := column_values(table, position)).dtype == object:
        zones = {str(cell.tzinfo) for cell in values if getattr(cell, "tzinfo", None)}
        zone = zones.pop() if len(zones) == 1 else None
    return zone if zone not in (None, "UTC") and zone in available_timezones() else None


def has_time_zone(table: Any, position: int) -> bool:
    """Tell whether a column of times has a time zone."""
    if is_frame(table):
        (dtype,) = nw.from_native(take_columns(table, [position])).collect_schema().dtypes()
        if isinstance(dtype, nw.Datetime):
            return dtype.time_zone is not None
    values = column_values(table, position)
    return values.dtype == object and any(map(has_offset, values))


def holds_clock_times(table: Any, position: int) -> bool:
    """Say whether a column holds times of day."""
    values = column_values(table, position)
    return values.dtype == object and any(map(is_time_of_day, values))


def index_order_findings(X: Any, y: Any) -> list[Finding]:
    """Return a finding if pandas would pair these rows by their labels in another way."""
    if not all(is_pandas_dataframe(data) or is_pandas_series(data) for data in (X, y)):
        return []
    if len(X) != len(y) or X.index.equals(y.index) or not X.index.isin(y.index).all():
        return []
    message = (
        "The indexes of X and y hold the same labels in another order, and rows pair by position."
    )
    return [Finding("index order", message, "To pair them by label, give y.loc[X.index].")]


def plain_numbers(table: Any) -> np.ndarray | None:
    """Return the whole table as one numeric array, or None if some column is not numeric."""
    if is_pandas_dataframe(table):
        is_plain = all(dtype.kind in "fiub" for dtype in table.dtypes.tolist())
        return table.to_numpy(dtype=np.float64, na_value=np.nan) if is_plain else None
    if isinstance(table, pl.DataFrame):
        dtypes = set(table.dtypes) - {pl.Boolean()}
        if not all(dtype.is_float() or dtype.is_integer() for dtype in dtypes):
            return None
        table = (table if dtypes.isdisjoint(_WIDE_INTEGERS) else table.cast(pl.Float64)).to_numpy()
    return table if table.dtype.kind in "fiub" else None


def table_like(X: Any, values: Floats, names: Sequence[str]) -> Any:
    """Return the values as a frame: pandas with X's index if X is pandas, otherwise polars."""
    values = values.reshape(len(values), -1)
    if is_pandas_dataframe(X):
        return get_pandas().DataFrame(values, index=X.index, columns=list(names))
    return pl.DataFrame(dict(zip(names, values.T, strict=True)))


def _as_frame_or_array(data: Any) -> Any:
    if type(data) is np.ndarray or isinstance(data, pl.DataFrame):
        return data
    if is_pandas_dataframe(data):
        return _without_string_views(data)
    if isinstance(data, pl.Series) and data.dtype in _WIDE_INTEGERS:
        return data.cast(pl.Float64).to_numpy()
    if type(data).__module__.startswith("scipy.sparse."):
        raise InputError("Sparse data is not supported. Convert it with .toarray().")
    if is_dask(data):
        raise InputError(
            "This needs the table in memory. Call .compute() on it. "
            "Dask tables can be predicted by any model, and fitted by fca."
        )
    if isinstance(data, Mapping):
        return _from_columns(data)
    if isinstance(data, list | tuple) and any(isinstance(row, Mapping) for row in data):
        return _from_rows(data)
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if nw.dependencies.is_into_dataframe(data):
        try:
            return nw.from_native(data, eager_only=True).to_polars()
        except pl.exceptions.PolarsError as error:
            raise InputError(f"The table cannot be converted: {error}".partition("\n")[0]) from None
    if np.ma.is_masked(data):
        return np.where(data.mask, np.nan, data.data)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(
            "The rows differ in length. Write None or NaN for each missing value."
        ) from error
    # Beside text, numpy would turn the numbers and the NaN of a list into text too.
    return np.asarray(data, dtype=object) if array.dtype.kind == "U" else array


def _without_string_views(frame: Any) -> Any:
    """Convert Arrow string views, which pandas can hold but neither convert nor index by row."""
    for position, dtype in enumerate(frame.dtypes.tolist()):
        if dtype.kind not in "fiub" and dtype.name == "string_view[pyarrow]":
            frame = frame.copy(deep=False)
            frame.isetitem(position, frame.iloc[:, position].array.__arrow_array__().to_pylist())
    return frame


def _from_rows(rows: Sequence[Any]) -> pl.DataFrame:
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError("Only some of the rows are dicts. Give each as {column: value}.")
    names = dict.fromkeys(name for row in rows for name in row)
    return _from_columns({name: [row.get(name) for row in rows] for name in names})


def _from_columns(columns: Mapping[Any, Any]) -> pl.DataFrame:
    """Build a frame from a mapping of columns, in which a single value holds for every row."""
    lengths = {name: len(cells) for name, cells in columns.items() if _is_column(cells)}
    if len(set(lengths.values())) > 1:
        shortest, *_, longest = sorted(lengths, key=lengths.__getitem__)
        raise InputError(
            f"Column {shortest!r} has length {lengths[shortest]:,}, but {longest!r} has "
            f"{lengths[longest]:,}. Write None for each missing value."
        )
    height = max(lengths.values(), default=1)
    names = check_distinct(list(map(str, columns)))
    cells = (column if _is_column(column) else [column] * height for column in columns.values())
    return pl.DataFrame(dict(zip(names, map(_as_series, cells, names), strict=True)))


def _is_column(value: Any) -> bool:
    if isinstance(value, str | int | float | None):  # is_into_series is slow, and these are many
        return False
    return (
        isinstance(value, list | tuple | range)
        or getattr(value, "ndim", 0) > 0
        or is_into_series(value)
    )


def _as_series(cells: Any, name: str) -> pl.Series:
    if isinstance(cells, pl.Series):
        return cells
    if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "fiub":
        return pl.Series(cells)
    if any(_is_column(cell) or isinstance(cell, Mapping) for cell in cells):
        raise containers_error(name)
    cells = [None if is_empty(cell) else cell for cell in cells]
    types = set(map(type, cells)) - {type(None)}
    if types <= {int, float} and all(abs(cell) < 2**53 for cell in filter(None, cells)):
        return pl.Series(cells, dtype=pl.Int64 if types == {int} else pl.Float64)
    # Polars would cast mixed cells to one type, but each has to keep its own.
    return pl.Series(cells, dtype=None if types in ({float}, {str}, {bool}) else pl.Object)
