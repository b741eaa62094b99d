"""Column names: making those of a file usable, and finding the one that a user typed."""

import unicodedata
from collections.abc import Iterable, Sequence

from mtreg.base.errors import InputError, quoted, suggestion

# How control characters are written to CSV, where a terminal would act on them.
ESCAPES = {
    chr(code): f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if code not in (9, 10)
}
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))
_ESCAPING = str.maketrans(ESCAPES)


def find_column(name: str, columns: Iterable[str]) -> str:
    """The column that `name` means, whatever its letter case or padding."""
    columns = list(columns)
    found = match_column(name, columns)
    if found is None:
        raise InputError(f"There is no column {name!r}. {suggestion(name, columns)}")
    return found


def match_column(name: str, columns: Iterable[str]) -> str | None:
    """As `find_column`, but None if there is no such column."""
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


def tidy(name: str) -> str:
    """A name without padding, line breaks or invisible marks."""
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
    """Also the same for a name and what `write_table` makes of it, as '=y of =y."""
    name = name.translate(_ESCAPING)
    return unicodedata.normalize("NFKC", tidy(name)).casefold().removeprefix("'")
