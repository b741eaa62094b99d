"""Cutting time into the periods by which errors are shown."""

import numpy as np
import polars as pl

from mtreg.numerics.arrays import Ints

_MOST_PERIODS = 13
_LEAST_ROWS = 10  # in an average period, unless that would leave fewer than three
_CALENDAR = {
    "1m": "%Y-%m-%d %H:%M",
    "1h": "%Y-%m-%d %H:%M",
    "6h": "%Y-%m-%d %H:%M",
    "1d": "%Y-%m-%d",
    "1w": "week of %Y-%m-%d",
    "1mo": "%Y-%m",
    "1q": "%Y Q%q",
    "1y": "%Y",
    "10y": "from %Y",
}


def periods(times: np.ndarray) -> dict[str, Ints]:
    """Return the rows of each period, under its name, in order.

    Dates go by the finest unit of the calendar that gives few periods. Numbers are cut into
    periods of about equal rows.
    """
    most = int(np.clip(len(times) // _LEAST_ROWS, 3, _MOST_PERIODS))
    if times.dtype.kind == "M":
        for unit, pattern in _CALENDAR.items():
            starts = pl.Series(times).dt.truncate(unit)
            if starts.n_unique() <= most:
                names = starts.unique().sort().dt.to_string(pattern)
                return dict(zip(names, _rows_by(starts.to_numpy()), strict=True))
    labels = times
    if len(np.unique(times)) > most:
        labels = np.searchsorted(np.sort(times), times) * most // len(times)
    return {_span(times[rows]): rows for rows in _rows_by(labels)}


def _rows_by(labels: np.ndarray) -> list[Ints]:
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _span(times: np.ndarray) -> str:
    ends = np.unique([times.min(), times.max()])
    if times.dtype.kind == "M":
        return " to ".join(np.datetime_as_string(ends, "D"))
    return " to ".join(f"{end:.15g}" for end in ends)
