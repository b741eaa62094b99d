"""A table of scores as Markdown or LaTeX, in which names stay text."""

import re
from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from mtreg.evaluation.benchmark.score_table import ScoreTable
from mtreg.numerics.arrays import Floats

_DECIMALS = 4
# Markup; and what makes a link of a bare address, or an emoji of :smile:.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&$~@^{}]|:(?=//|\w+:)|(?<=www)\.", re.IGNORECASE)
_LATEX_SPECIAL = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*`"}  # or `\\` would take them
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def as_markdown(table: ScoreTable) -> str:
    """The least score of each row is bold. The last rows are the means and the mean ranks."""
    heading, body, summary = _cells(table, _markdown_text, "**{}**")
    rule = [":--", *["--:"] * len(table.methods)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [heading, rule, *body, *summary])


def as_latex(table: ScoreTable) -> str:
    """The same as a `tabular`, which needs no package."""
    heading, body, summary = _cells(table, _latex_text, r"\textbf{{{}}}")
    lines = [rf"\begin{{tabular}}{{l{'r' * len(table.methods)}}}", r"\hline"]
    for block in filter(None, ([heading], body, summary)):
        lines += [*(" & ".join(row) + r" \\" for row in block), r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _cells(
    table: ScoreTable, text: Callable[[str], str], bold: str
) -> tuple[list[str], list[list[str]], list[list[str]]]:
    def row(name: str, values: Floats, decimals: int = _DECIMALS) -> list[str]:
        shown = values.round(decimals)
        least = np.min(shown, initial=np.inf, where=~np.isnan(shown))
        cells = ["n/a" if np.isnan(value) else f"{value:.{decimals}f}" for value in shown]
        marked = (bold.format(c) if v == least else c for c, v in zip(cells, shown, strict=True))
        return [text(name), *marked]

    body = list(map(row, table.datasets, table.values))
    complete = table.values[~np.isnan(table.values).any(axis=1)]
    summary = []
    if len(complete) > 1:
        scope = "" if len(complete) == len(body) else f" ({len(complete)} complete sets)"
        summary = [
            row(f"mean{scope}", complete.mean(axis=0)),
            row(f"mean rank{scope}", rankdata(complete, axis=1).mean(axis=0), 2),
        ]
    return ["dataset", *map(text, table.methods)], body, summary


def _markdown_text(name: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", _one_line(name))


def _latex_text(name: str) -> str:
    return re.sub("-(?=-)", "-{}", _one_line(name).translate(_LATEX_SPECIAL))


def _one_line(name: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)
