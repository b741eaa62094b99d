"""The form of each cell, taken on its own: what it could be, and what it says of its column."""

from collections.abc import Callable
from datetime import timedelta
from enum import IntFlag, auto

import numpy as np
import polars as pl

from mtreg.io.text import dates, numbers
from mtreg.numerics.arrays import Ints


class Form(IntFlag):
    # A cell is one of these,
    MISSING = auto()
    NUMBER = auto()
    FLAG = auto()
    DATE = auto()
    TIME = auto()
    ROUGH_NUMBER = auto()  # <0.05, ~5 or n.d.
    QUANTITY = auto()  # 12 mg
    WORD = auto()
    # and may have some of these traits.
    NOT_INTEGER = auto()  # anything but plain digits that fit 64 bits
    PADDED = auto()  # 007 or +7
    POINT = auto()  # the decimal mark can only be a point
    COMMA = auto()
    POINT_OR_THOUSANDS = auto()  # 1.234
    COMMA_OR_THOUSANDS = auto()
    GROUPED = auto()  # 1,234.5
    PERCENT = auto()
    DOLLAR = auto()
    EURO = auto()
    POUND = auto()
    YEN = auto()
    LIMIT = auto()  # a detection limit: <0.05 or n.d.
    WITH_TIME = auto()
    WITH_ZONE = auto()
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    EITHER_FIRST = auto()  # 01/02/2024
    YEAR_FIRST = auto()
    UNORDERED = auto()  # 24-01-15, whose other traits are all the orders that it can be read in
    DOTTED_TIME = auto()  # 18.00.00
    DURATION = auto()  # 36:00 or PT3H


VALUE = Form.NUMBER | Form.FLAG | Form.DATE | Form.TIME
NEAR_NUMBER = Form.ROUGH_NUMBER | Form.QUANTITY
CURRENCIES = Form.DOLLAR | Form.EURO | Form.POUND | Form.YEN
ORDERS = {"dmy": Form.DAY_FIRST, "mdy": Form.MONTH_FIRST, "ymd": Form.YEAR_FIRST}

# These are missing values in any column.
NO_LABEL = [
    *("N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", "\\N", "?"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#N/D", "#¡VALOR!", "#¡DIV/0!"),
]
# These, in any letter case, are missing values except among words: NA may be North America.
_MISSING_WORDS = [
    *{spelling.lower() for spelling in NO_LABEL},
    *("na", "n.a.", "n.a", "none", "nil", "missing", "(null)", "(blank)", "#na"),
    *(".", "..", "-", "--", "---", "–", "—", "−", "-1.#ind", "1.#qnan", "-nan(ind)"),
]
_NOT_DETECTED = [
    *("n.d.", "n.d", "nd", "bdl", "b.d.l."),
    *(f"<{space}{name}" for name in ("lod", "loq", "dl", "mdl") for space in ("", " ")),
]
TRUE = ["true", "wahr", "vrai", "verdadero"]
FALSE = ["false", "falsch", "faux", "falso"]
_KEYWORDS = {
    Form.MISSING: _MISSING_WORDS,
    Form.FLAG: TRUE + FALSE,
    Form.ROUGH_NUMBER | Form.LIMIT: _NOT_DETECTED,
}
_LONGEST_KEYWORD = max(len(word.encode()) for word in _MISSING_WORDS)

_UNIT_TRAITS = {
    "%％": Form.PERCENT,
    "$": Form.DOLLAR,
    "€": Form.EURO,
    "£": Form.POUND,
    "¥￥": Form.YEN,
}
LIMIT_SIGN = r"^[<>≤≥＜＞]=?\s*"
_DIGITS = r"[+−-]?\d[\d.,]*"
_ROUGH_NUMBER = (
    rf"^(?:[<>≤≥~≈]=?|ca\.?|approx\.?|about) ?{_DIGITS}"
    rf"|^{_DIGITS} ?(?:±|\+/-|\*+$|\(\d+\)$)"
)
_QUANTITY = rf"^{_DIGITS} ?[\p{{L}}°%‰/²³]{{1,8}}(?:/\p{{L}}+[23])?$"
_NAMED_DATE = r"^[A-Za-z]{3,9}[.,]?[ /-].*[0-9](st|nd|rd|th)?[ ,/-]"
_MAY_BE_A_DATE = (
    rf"^[0-9]{{1,4}}[/.年-] ?[0-9]{{1,2}}[/.月-]|^[0-9].*[A-Za-z]{{3}}.*[0-9]|{_NAMED_DATE}"
    r"|^[0-9]{8}[ T_][0-9]|^[0-9]{1,2}:.* [0-9]+[/.-]"
)
_MAY_HOLD_A_VALUE = rf"^(?:[^\p{{L}}]|ca|ap|ab).*\d|^\d|^PT?\d|{_NAMED_DATE}"


def forms_of(text: pl.Series) -> Ints:
    """Return the `Form` of each cell. The text must have no padding, and null for empty cells."""
    forms = np.full(len(text), Form.MISSING.value, dtype=np.int32)
    rows = np.flatnonzero(text.is_not_null().to_numpy())
    for recognise in _RECOGNISERS:
        if len(rows):
            found = recognise(text if len(rows) == len(text) else text.gather(rows))
            forms[rows] = found
            rows = rows[found == 0]
    return forms


def _form_where(form: Form, condition: pl.Series) -> Ints:
    return condition.fill_null(False).to_numpy() * np.int32(form)


def _integers(text: pl.Series) -> Ints:
    is_integer = text.cast(pl.Int64, strict=False).is_not_null()
    if not is_integer.any():
        return _form_where(Form.NUMBER, is_integer)
    is_padded = is_integer & text.str.contains(r"^(\+|-0|0.)")
    return _form_where(Form.NUMBER, is_integer) | _form_where(Form.PADDED, is_padded)


def _decimals(text: pl.Series, mark: str, sure: Form, unsure: Form) -> Ints:
    values = numbers.parse_plain(text, mark)
    forms = _form_where(Form.NUMBER | Form.NOT_INTEGER, values.is_not_nan())
    if forms.any():
        is_unsure = text.str.contains(numbers.DECIMAL_OR_THOUSANDS[mark])
        has_mark = values.is_not_null() & text.str.contains(mark, literal=True)
        forms |= _form_where(unsure, is_unsure) | _form_where(sure, has_mark & ~is_unsure)
    return forms | _form_where(Form.MISSING, values.is_nan())


def _keywords_and_words(text: pl.Series) -> Ints:
    forms = _form_where(Form.WORD, ~text.str.contains(_MAY_HOLD_A_VALUE))
    short = text.filter(text.str.len_bytes() <= _LONGEST_KEYWORD).unique()
    for form, keywords in _KEYWORDS.items():
        if written := short.filter(short.str.to_lowercase().is_in(keywords)).to_list():
            forms[text.is_in(written).to_numpy()] = form
    return forms


def _dates(text: pl.Series) -> Ints:
    forms = np.zeros(len(text), dtype=np.int32)
    rows = text.str.contains(_MAY_BE_A_DATE)
    text = text.filter(rows)
    if text.is_empty():
        return forms
    day_first = dates.parse_dates(text)
    found = _form_where(Form.DATE, day_first.is_not_null())
    plain = dates.respelled(text) if dates.parse_iso_dates(text) is None else text
    has_order = plain.str.contains(dates.DAY_AND_MONTH_DIGITS)
    if has_order.any():
        month_first = dates.parse_dates(text, "mdy")
        is_dotted = has_order & plain.str.contains(r"^[0-9]+\.")  # no country puts the month first
        is_day_first = day_first.is_not_null() & (month_first.is_null() | is_dotted)
        is_month_first = month_first.is_not_null() & day_first.is_null()
        found |= _form_where(Form.DAY_FIRST, is_day_first)
        found |= _form_where(Form.DATE | Form.MONTH_FIRST, is_month_first)
        found |= _form_where(Form.EITHER_FIRST, (day_first != month_first) & ~is_dotted)
        is_year_first = has_order & dates.parse_dates(text, "ymd").is_not_null()
        found |= _form_where(Form.YEAR_FIRST, is_year_first) * (found > 0)
        found = _with_unordered_dates(found, text)
    found |= _form_where(Form.WITH_TIME, plain.str.contains(":", literal=True)) * (found > 0)
    found |= _form_where(Form.WITH_ZONE, plain.str.contains(dates.WITH_ZONE)) * (found > 0)
    is_dotted_time = text.str.contains(dates.DOTTED_TIME).to_numpy()
    found[is_dotted_time & (found == 0)] = Form.WORD
    found[is_dotted_time] |= Form.DOTTED_TIME.value
    found[is_dotted_time & text.str.starts_with("24").to_numpy()] |= Form.DURATION.value
    forms[rows.to_numpy()] = found
    return forms


def _with_unordered_dates(forms: Ints, text: pl.Series) -> Ints:
    """Mark cells such as 24-01-15. Without a time they count as words, since codes look alike."""
    is_unordered = text.str.contains(dates.UNORDERED_DATE).to_numpy()
    if not is_unordered.any():
        return forms
    own = text.filter(is_unordered)
    orders = np.zeros(len(own), dtype=np.int32)
    for order, form in ORDERS.items():
        orders |= _form_where(form, dates.parse_dates(own, order).is_not_null())
    kinds = np.where(own.str.contains("[ T]").to_numpy(), Form.DATE, Form.WORD)
    forms[is_unordered] = np.where(orders > 0, kinds | orders | Form.UNORDERED.value, 0)
    return forms


def _spelled_numbers(text: pl.Series) -> Ints:
    digits = numbers.bare_digits(text)
    point_or_thousands = digits.str.contains(numbers.DECIMAL_OR_THOUSANDS["."])
    comma_or_thousands = digits.str.contains(numbers.DECIMAL_OR_THOUSANDS[","])
    is_sure = ~point_or_thousands & ~comma_or_thousands
    commas_group = is_sure & digits.str.contains(numbers.THOUSANDS_COMMAS)
    points_group = is_sure & digits.str.contains(numbers.THOUSANDS_POINTS)
    has_one_mark = is_sure & ~commas_group & ~points_group
    traits = {
        Form.POINT_OR_THOUSANDS: point_or_thousands,
        Form.COMMA_OR_THOUSANDS: comma_or_thousands,
        Form.POINT | Form.GROUPED: commas_group,
        Form.COMMA | Form.GROUPED: points_group,
        Form.POINT: has_one_mark & digits.str.contains(".", literal=True),
        Form.COMMA: has_one_mark & digits.str.contains(",", literal=True),
    }
    if (digits != text).any():
        traits |= {form: text.str.contains(f"[{signs}]") for signs, form in _UNIT_TRAITS.items()}
    forms = _form_where(Form.NUMBER | Form.NOT_INTEGER, numbers.parse_numbers(text).is_not_null())
    all_traits = np.bitwise_or.reduce([_form_where(*trait) for trait in traits.items()])
    return forms | all_traits * (forms > 0)


def _times(text: pl.Series) -> Ints:
    spans = dates.parse_durations(text)
    is_duration = (spans >= timedelta(days=1)) | (spans.is_not_null() & text.str.contains("P"))
    return _form_where(Form.TIME, spans.is_not_null()) | _form_where(Form.DURATION, is_duration)


def _limits(text: pl.Series) -> Ints:
    """Recognise detection limits. The number after the sign also shows the decimal mark."""
    forms = forms_of(text.str.extract(rf"{LIMIT_SIGN}([^<>≤≥＜＞].*)"))
    return np.where(forms & Form.NUMBER, forms ^ (Form.NUMBER | Form.ROUGH_NUMBER | Form.LIMIT), 0)


def _the_rest(text: pl.Series) -> Ints:
    forms = _form_where(Form.ROUGH_NUMBER, text.str.contains(_ROUGH_NUMBER))
    forms |= _form_where(Form.QUANTITY, text.str.contains(_QUANTITY))
    return np.where(forms > 0, forms, Form.WORD.value)


# Each recogniser sees only the cells that the ones before it left at 0, so common forms cost
# little.
_RECOGNISERS: tuple[Callable[[pl.Series], Ints], ...] = (
    _integers,
    lambda text: _decimals(text, ".", Form.POINT, Form.POINT_OR_THOUSANDS),
    lambda text: _decimals(text, ",", Form.COMMA, Form.COMMA_OR_THOUSANDS),
    _keywords_and_words,
    _dates,
    _spelled_numbers,
    _times,
    _limits,
    _the_rest,
)


def form_matrix(rows: list[list[str]], width: int) -> Ints:
    """Return the forms of some rows, cut or filled to one width. An empty cell has the form 0."""
    cells = [cell or None for row in rows for cell in (row + [""] * width)[:width]]
    text = pl.Series(cells, dtype=pl.String)
    return (forms_of(text) * text.is_not_null().to_numpy()).reshape(len(rows), width)
