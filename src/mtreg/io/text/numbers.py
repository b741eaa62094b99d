"""Numbers as people write them: 1,234.5 and 1.234,5 and 1 234,5 and 12% and (3.25)."""

from collections.abc import Callable

import polars as pl

UNIT_SIGN = r"[%$€£¥]"
# A number that matches may have a decimal mark or a thousands separator, as 1.234 does.
DECIMAL_OR_THOUSANDS = {mark: rf"^[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$" for mark in ".,"}
THOUSANDS_COMMAS = r"^[+-]?[1-9][0-9]{0,2}(,[0-9]{2})*(,[0-9]{3})+(\.[0-9]*)?$"  # or lakhs
THOUSANDS_POINTS = r"^[+-]?[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]*)?$"

_THOUSANDS_SPACES = r"^[+-]?[0-9]{1,3}([ '][0-9]{3})+([.,][0-9]+)?$"
_PLAIN_CHARACTERS = {
    **{chr(ord(plain) + 0xFEE0): plain for plain in "0123456789+-.,%"},  # full-width
    **dict.fromkeys("−–‐‑", "-"),
    **dict.fromkeys("\u00a0\u2009\u202f", " "),
    "’": "'",
    "￥": "¥",
}
_PLUS_MINUS = r" *(?:±|\+/-) *[0-9.,]*[0-9]"
_REWRITES = (
    (r"""^(?:'([^']+)'?|="(.+)")$""", "$1$2"),  # what keeps a spreadsheet from changing a cell
    # A value with its uncertainty. In 12 ± 3%, the percent sign may belong to either.
    (rf"^(.*[0-9]){_PLUS_MINUS}$", "$1"),
    (rf"^(.*[0-9] ?%){_PLUS_MINUS} ?%$", "$1"),
    (rf"^(.*[0-9][eE][+-]?[0-9]+){_PLUS_MINUS}[eE][+-]?[0-9]+$", "$1"),
    (r"^([+-]?[0-9]*[.,][0-9]+)\([0-9]{1,2}\)$", "$1"),
    (r" ?[×x] ?10\^([+-]?[0-9]+)$", "e$1"),
    (r"^\((.+)\)$", "-$1"),  # accountants' negatives
    (r"^([^+-]+)-$", "-$1"),
    (r"^([+-]?) ?[$€£¥] ?(.*[0-9])$", "$1$2"),
    (rf"([0-9]) ?{UNIT_SIGN}$", "$1"),
    (r"^([+-]?[0-9]*\.[0-9]+)[dD]([+-][0-9]+)$", "${1}e$2"),  # Fortran
)


def parse_numbers(text: pl.Series, decimal: str = ".") -> pl.Series:
    """Parse numbers, with null where there is none. `decimal` settles the ambiguous cells."""
    values = parse_plain(text, decimal)
    rest = (values.is_null() & text.is_not_null()).arg_true()
    return values.scatter(rest, _parse_spelled(text.gather(rest), decimal)) if len(rest) else values


def parse_plain(text: pl.Series, decimal: str) -> pl.Series:
    """Parse the cells that hold only digits, a sign, this decimal mark and an exponent."""
    if decimal == ",":
        text = text.str.replace_many({",": ".", ".": "?"})
    return text.cast(pl.Float64, strict=False)


def _parse_spelled(text: pl.Series, decimal: str) -> pl.Series:
    digits = bare_digits(text)
    may_group = ~digits.str.contains(DECIMAL_OR_THOUSANDS[decimal])
    commas_group = may_group & digits.str.contains(THOUSANDS_COMMAS)
    points_group = may_group & digits.str.contains(THOUSANDS_POINTS)
    digits = _changed(digits, commas_group, lambda cells: cells.str.replace_all(",", ""))
    digits = _changed(digits, points_group, lambda cells: cells.str.replace_all(r"\.", ""))
    digits = _changed(digits, text.str.contains("[%％]"), _hundredths)
    return parse_plain(digits.str.replace(",", ".", literal=True), ".")


def bare_digits(text: pl.Series) -> pl.Series:
    """Strip numbers of everything but a sign, digits, points, commas and an exponent."""
    return _changed(text, text.str.contains(r"[^0-9.,eE+-]|-$"), _without_signs_and_spaces)


def _without_signs_and_spaces(text: pl.Series) -> pl.Series:
    text = text.str.replace_many(_PLAIN_CHARACTERS)
    for pattern, replacement in _REWRITES:
        text = text.str.replace(pattern, replacement)
    is_spaced = text.str.contains(_THOUSANDS_SPACES)
    return _changed(text, is_spaced, lambda cells: cells.str.replace_all("[ ']", ""))


def _hundredths(digits: pl.Series) -> pl.Series:
    """Divide numbers by 100 in their text, by lowering the exponent.

    Dividing the floats would round twice, so that 12.3% would differ from 0.123.
    """
    exponent = digits.str.extract(r"[eE]([+-]?[0-9]+)$").cast(pl.Int32, strict=False).fill_null(0)
    return digits.str.replace(r"[eE][+-]?[0-9]+$", "") + "e" + (exponent - 2).cast(pl.String)


def _changed(
    text: pl.Series, where: pl.Series, change: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    rows = where.arg_true()
    return text.clone().scatter(rows, change(text.gather(rows))) if len(rows) else text
