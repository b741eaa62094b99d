"""Columns of measurements in which some cells lie past a detection limit."""

from collections.abc import Sequence

import polars as pl

from mtreg.io.text.cells import LIMIT_SIGN, Form, forms_of
from mtreg.io.text.numbers import parse_numbers

_SIGNS = {"<": "<", "≤": "<", "＜": "<", ">": ">", "≥": ">", "＞": ">"}


def is_censored(column: pl.Series) -> bool:
    """Tell whether a column is text of numbers and detection limits, with no ambiguous comma."""
    if column.dtype != pl.String:
        return False
    forms = forms_of(column.alias("").str.strip_chars())
    is_read = forms & (Form.NUMBER | Form.LIMIT | Form.MISSING) > 0
    is_unsure = forms & Form.COMMA_OR_THOUSANDS > 0
    return bool((forms & Form.LIMIT).any() and is_read.all() and not is_unsure.any())


def respelled(column: pl.Series, decimal: str, missing_codes: Sequence[str]) -> pl.Series:
    """Return each cell as "1.25", "<0.5", ">200.0", "<LOD" or null, however the file spells it."""
    text = column.alias("").str.strip_chars()
    values = parse_numbers(text.str.replace(LIMIT_SIGN, ""), decimal).fill_nan(None)
    signs = text.str.head(1).replace_strict(_SIGNS, default="")
    codes = parse_numbers(pl.Series(missing_codes, dtype=pl.String)).drop_nulls()
    is_code = (signs == "") & values.is_in(codes.to_list())
    is_unstated = values.is_null() & pl.Series(forms_of(text) & Form.LIMIT > 0)
    return (signs + values.cast(pl.String)).set(is_code, None).set(is_unstated, "<LOD")
