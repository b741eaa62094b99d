"""Dates and times of day in their common spellings."""

import polars as pl

DAY_AND_MONTH_DIGITS = r"^[0-9]{1,2}[/.-] ?[0-9]{1,2}[/.-]"
HOURS_AND_MINUTES = r"^([0-9]{1,5}):([0-5][0-9])(?::([0-5][0-9](?:[.,][0-9]+)?))? ?([aApP][mM])?$"
WITH_ZONE = r"(?i):[0-9.,]+(?: ?[ap]m)? ?(?:z|utc|gmt|(?:utc|gmt)?[+-][0-9:]+)$"
ISO_DURATION = r"^(-?)P(?:([0-9]+)D)?(?:T(?:([0-9]+)H)?(?:([0-9]+)M)?(?:([0-9]+\.?[0-9]*)S)?)?$"
# 18.00.00 is a time of day, but 18.01.24 may also be a date. Only its column can tell.
DOTTED_TIME = r"^([01]?[0-9]|2[0-4])\.([0-5][0-9])\.([0-5][0-9])$"
# In 24-01-15, any of the three numbers may be the day. Only the user can tell.
UNORDERED_DATE = r"^[0-9]{1,2}-[0-9]{1,2}-[0-9]{2}(?:$|[ T])"

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_NUMBERS = {name: str(number) for number, name in enumerate(_MONTHS, start=1)}
_MONTH = rf"(?<m>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_DAY, _YEAR = r"(?<d>\d\d?)(?:st|nd|rd|th|\.)?", r"(?<y>\d{4}|\d\d)"
_SPELLINGS = (
    r"^(?<y>\d{4})[-/.年] ?(?<m>\d\d?)[-/.月] ?(?<d>\d\d?)日?$",
    rf"^{_DAY}[ /-]?{_MONTH},?[ /-]?{_YEAR}$",
    rf"^{_MONTH}[ /-]{_DAY},?[ /-]{_YEAR}$",
    rf"^(?<y>\d{{4}})[ /-]{_MONTH}[ /-]{_DAY}$",
)
# A short year between points needs padded numbers, since 1.2.10 may be anything.
_DAY_OR_MONTH_FIRST = (
    r"^(?<{0}>\d\d?)[/.-] ?(?<{1}>\d\d?)[/.-] ?(?<y>\d{{4}})$",
    r"^(?<{0}>\d\d?)[/-](?<{1}>\d\d?)[/-](?<y>\d\d)$",
    r"^(?<{0}>\d\d)\.(?<{1}>\d\d)\.(?<y>\d\d)$",
)
_YEAR_FIRST = (r"^(?<y>\d\d)[/.-](?<m>\d\d?)[/.-](?<d>\d\d?)$",)
# How historians, loggers and databases write a time, and the same with a space and colons.
_REWRITES = (
    (r"([ap])\. ?m\.$", "${1}m"),
    (r"^(\d{4})(\d\d)(\d\d)[ t_](\d\d):?(\d\d):?(\d\d)", "$1-$2-$3 $4:$5:$6"),
    (r"^(\d{4})(\d\d)(\d\d)[ t](\d\d:\d\d)", "$1-$2-$3 $4"),
    (r"^(\d\d?[/-]?[a-z]{3}[/-]?\d{2,4}):", "$1 "),  # 31JAN2024:18:00:00
    (r"^([^:]{6,}?\d)[ t_-](\d\d?)\.(\d\d)\.(\d\d)\b", "$1 $2:$3:$4"),  # 31.01.2024 18.00.00
    (r"^([^:]{6,}\d)[ t_-](\d\d)-(\d\d)-(\d\d)$", "$1 $2:$3:$4"),  # 2024-01-31_18-00-00
    (r"^([^:]{6,}\d)_(\d\d?:)", "$1 $2"),
    (r"(\d:\d\d:\d\d):(\d{3})$", "$1.$2"),  # milliseconds after a colon
    (r"^(\d\d?:[\d:.]+(?: ?[ap]m)?),? +(\d.{5,})$", "$2 $1"),  # the time before the date
    (r"^([a-z]{3} [a-z]{3}) +(\d\d?) ([\d:]{8}) (\d{4})$", "$1 $2 $4 $3"),  # as C's ctime
)
_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<day>[^:]+?)"
    r"(?:(?:t|,? +)(?<clock>\d\d?:[\d:.,]+(?: ?[ap]m)?)"
    r" ?(?:z|utc|gmt)?(?:(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?)?$"
)
_ISO_DAY, _ISO_CLOCK = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}", r"[0-9]{2}:[0-9]{2}:[0-5][0-9]"
_ISO_FORMATS = {
    rf"{_ISO_DAY}$": "%Y-%m-%d",
    rf"{_ISO_DAY} {_ISO_CLOCK}$": "%Y-%m-%d %H:%M:%S",
    rf"{_ISO_DAY}T{_ISO_CLOCK}$": "%Y-%m-%dT%H:%M:%S",
    rf"{_ISO_DAY}T{_ISO_CLOCK}\.[0-9]{{6}}$": "%Y-%m-%dT%H:%M:%S%.6f",
}
_FIRST_SHORT_YEAR = 1969  # as in POSIX
_HOUR = 3_600_000_000  # microseconds


def parse_dates(text: pl.Series, order: str = "dmy") -> pl.Series:
    """Return each cell as a datetime, or null if it is none. A time with a zone becomes UTC.

    `order` is "dmy", "mdy" or "ymd", and settles the dates that can be read in several ways.
    """
    if (dates := parse_iso_dates(text)) is not None:
        return dates.cast(pl.Datetime("us"))
    distinct = text.drop_nulls().unique()
    return text.replace_strict(distinct, _parse_distinct(distinct, order), default=None)


def respelled(text: pl.Series) -> pl.Series:
    """Return dates in lower case, with any time after a space and written with colons."""
    text = text.str.to_lowercase().str.replace_all(r"\s", " ")
    for pattern, replacement in _REWRITES:
        text = text.str.replace(pattern, replacement)
    return text


def with_colons(text: pl.Series) -> pl.Series:
    """Return times of day such as 18.00.00 as 18:00:00."""
    return text.str.replace(DOTTED_TIME, "$1:$2:$3")


def parse_iso_dates(text: pl.Series) -> pl.Series | None:
    """Parse dates or datetimes quickly if all cells follow one ISO format, or else return None."""
    for pattern, iso_format in _ISO_FORMATS.items():
        if text.head(10).str.contains(pattern).all() and text.str.contains(pattern).all():
            if "%H" not in iso_format:
                return text.str.to_date(iso_format, strict=False)
            return text.str.to_datetime(iso_format, time_unit="us", strict=False, cache=False)
    return None


def parse_clocks(text: pl.Series) -> pl.Series:
    """Parse times such as 7:05, 7:05:30.5 PM or 36:00 as durations."""
    hours, minutes, seconds, half = text.str.extract_groups(HOURS_AND_MINUTES).struct.unnest()
    hours, is_afternoon = hours.cast(pl.Int64), half.str.to_lowercase() == "pm"
    hours = hours.zip_with(half.is_null(), hours % 12 + 12 * is_afternoon.cast(pl.Int64))
    seconds = seconds.str.replace(",", ".").cast(pl.Float64).fill_null(0)
    microseconds = (seconds * 1e6).round().cast(pl.Int64)
    microseconds += hours * _HOUR + minutes.cast(pl.Int64) * (_HOUR // 60)
    return microseconds.cast(pl.Duration("us"))


def parse_durations(text: pl.Series) -> pl.Series:
    """Parse durations as ISO 8601 writes them (P1DT12H), or as `parse_clocks` reads them."""
    clocks = parse_clocks(text)
    if not (is_iso := text.str.contains(ISO_DURATION) & text.str.contains("[0-9]")).any():
        return clocks
    sign, *parts = text.str.extract_groups(ISO_DURATION).struct.unnest()
    seconds = pl.Series([0.0])
    for part, unit in zip(parts, (86_400, 3600, 60, 1), strict=True):
        seconds += part.cast(pl.Float64).fill_null(0) * unit
    microseconds = (seconds * 1e6 * (1 - 2 * sign.str.len_bytes().cast(pl.Int64))).round()
    return (
        microseconds.cast(pl.Int64, strict=False).cast(pl.Duration("us")).zip_with(is_iso, clocks)
    )


def _parse_distinct(text: pl.Series, order: str) -> pl.Series:
    parts = respelled(text).str.extract_groups(_PARTS).struct.unnest()
    clock = parse_clocks(parts["clock"].fill_null("0:00"))
    east = parts["sign"] + parts["hours"]
    east_minutes = parts["sign"] + parts["minutes"]
    offset = _integers(east).fill_null(0) * 60 + _integers(east_minutes).fill_null(0)
    offset = (offset * (_HOUR // 60)).cast(pl.Duration("us"))
    return _parse_days(parts["day"], order) + clock - offset


def _parse_days(text: pl.Series, order: str) -> pl.Series:
    first_two = "md" if order == "mdy" else "dm"
    ordered = [pattern.format(*first_two) for pattern in _DAY_OR_MONTH_FIRST]
    patterns = [*_SPELLINGS, *(_YEAR_FIRST if order == "ymd" else ordered)]
    found = [text.str.extract_groups(pattern).struct.unnest() for pattern in patterns]
    year, month, day = (
        pl.select(pl.coalesce(match[part] for match in found)).to_series() for part in "ymd"
    )
    full_year = (_integers(year) - _FIRST_SHORT_YEAR) % 100 + _FIRST_SHORT_YEAR
    year = year.zip_with(year.str.len_chars() == 4, full_year.cast(pl.String))
    iso = year + "-" + month.replace(_MONTH_NUMBERS).str.zfill(2) + "-" + day.str.zfill(2)
    return iso.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)


def _integers(text: pl.Series) -> pl.Series:
    return text.cast(pl.Int64, strict=False)
