"""Column names: making those of a file usable, and finding the one that a user typed."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from mtreg.base.errors import InputError, quoted, suggestion

# How control characters are written to CSV, where a terminal would act on them.
ESCAPES = {
    chr(code): f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if code not in (9, 10)
}
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))
_ESCAPING = str.maketrans(ESCAPES)


def find_column(name: str, columns: Iterable[str]) -> str:
    """Return the column that `name` means, whatever its letter case or padding."""
    columns = list(columns)
    found = match_column(name, columns)
    if found is None:
        raise InputError(f"There is no column {name!r}. {suggestion(name, columns)}")
    return found


def match_column(name: str, columns: Iterable[str]) -> str | None:
    """Return the column that `name` means, like `find_column`, or None if there is none."""
    columns = list(columns)
    if name in columns:
        return name
    for simplify in (tidy, _folded):
        wanted = simplify(name)
        matches = [column for column in columns if simplify(column) == wanted]
        if len(matches) > 1:
            raise InputError(f"{name!r} could mean any of {quoted(matches)}. Type it exactly.")
        if matches:
            return matches[0]
    return None


def find_columns(typed: Iterable[str], names: list[str], but: Collection[Any] = ()) -> list[str]:
    """Return the columns that the values of a repeated option mean, each once.

    A value that is no column's name may be a range FIRST:LAST or a pattern with * and ?. Those
    pass over the columns in `but`.
    """
    found = []
    for text in typed:
        if name := match_column(text, names):
            found.append(name)
        else:
            found += [name for name in _several(text, names) if name not in but]
    return list(dict.fromkeys(found))


def _several(text: str, names: list[str]) -> list[str]:
    # A name may hold a colon of its own.
    halves = [(text[: at.start()], text[at.end() :]) for at in re.finditer(":", text)]
    for ends in halves:
        first, last = (match_column(end, names) for end in ends)
        if first and last:
            start, stop = names.index(first), names.index(last)
            return names[start : stop + 1] if start <= stop else names[stop : start + 1][::-1]
    if "*" in text or "?" in text:
        pattern = text.replace("[", "[[]")  # as in "T [K]*", where it opens no set of letters
        matches = [name for name in names if fnmatchcase(name, pattern)]
        matches = matches or [name for name in names if fnmatchcase(name.lower(), pattern.lower())]
        if not matches:
            raise InputError(f"No column matches {text!r}. The table has {quoted(names)}.")
        return matches
    if all(match_column(part, names) for part in text.split(",")):
        raise InputError(
            f"There is no column {text!r}. Repeat the option for each of {quoted(text.split(','))}."
        )
    if len(halves) == 1 and all(halves[0]):
        # This raises an error for the end that is no column.
        return [find_column(end, names) for end in halves[0]]
    return [find_column(text, names)]


def tidy(name: str) -> str:
    """Return a name without padding, line breaks or invisible marks."""
    return " ".join(unicodedata.normalize("NFC", name).translate(_INVISIBLE).split())


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number the repeats (`a`, `a_2`) and call an empty name by its place (`column_3`)."""
    written = set(names)
    last_number: dict[str, int] = {}
    result: dict[str, None] = {}
    for place, name in enumerate(names, start=1):
        stem = candidate = name or f"column_{place}"
        while candidate in result or (candidate != name and candidate in written):
            last_number[stem] = last_number.get(stem, 1) + 1
            candidate = f"{stem}_{last_number[stem]}"
        result[candidate] = None
    return list(result)


def _folded(name: str) -> str:
    """Return a name in a form that ignores letter case and the escapes of `write_table`.

    For example, =y is written as '=y, and both have the same form.
    """
    name = name.translate(_ESCAPING)
    return unicodedata.normalize("NFKC", tidy(name)).casefold().removeprefix("'")
