"""Names and numbers as people read them, on a page, in a figure or in a terminal."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby, starmap

# Controls, the marks that reverse the direction of writing, and halves of undecodable characters.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SHORTEST_RUN = 13


def printable(text: object) -> str:
    """Return the text as one line, with each control character spelled out as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def number(value: float | None, digits: int = 4) -> str:
    """Format a number to `digits` significant digits, with an exponent only if it is extreme."""
    if value is None or math.isnan(value):
        return "n/a"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    return f"{value:,.{max(decimals, 0)}f}"


def json_number(value: float) -> float | None:
    """Return the value as strict JSON can hold it: None stands for NaN and infinity."""
    return float(value) if math.isfinite(value) else None


def signed(value: float, largest: float) -> str:
    """Format a change with its sign, and with the decimals that give `largest` three digits."""
    if not 1e-4 <= largest < 1e12:
        return f"{value:+z.3g}"
    return f"{value:+z,.{max(2 - math.floor(math.log10(largest)), 0)}f}"


def cell_text(cell: object) -> str:
    """Format a cell of a table as short, readable text."""
    if cell is None or cell == "":
        return "(empty)"
    if isinstance(cell, bool):
        return str(cell).lower()
    return f"{cell:.7g}" if isinstance(cell, float) else str(cell).removesuffix(" 00:00:00")


def ratio(value: float | None) -> str:
    """Format a number without a unit, such as R², to three decimals."""
    if value is None or not abs(value) < 1000:
        return number(value, 3)
    return f"{value:z.3f}"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def abridged(names: Iterable[str]) -> list[str]:
    """Shorten each long run of numbered names to the form "nm_400 to nm_900 (251 columns)"."""
    shown = []
    for _, alike in groupby(names, key=lambda name: re.sub(r"[\d.,]+", "0", name)):
        run = list(alike)
        is_long = len(run) >= _SHORTEST_RUN
        shown += [f"{run[0]} to {run[-1]} ({len(run):,} columns)"] if is_long else run
    return shown


def aligned(rows: Iterable[Sequence[str]], *, left: Collection[int] = (0,)) -> str:
    """Format rows as a table, uncut. Columns at the positions `left` are aligned to the left."""
    from rich.cells import cell_len

    def padded(place: int, cell: str) -> str:
        padding = " " * (widths[place] - cell_len(cell))
        return cell + padding if place in left else padding + cell

    lines = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(starmap(padded, enumerate(line))).rstrip() for line in lines)
