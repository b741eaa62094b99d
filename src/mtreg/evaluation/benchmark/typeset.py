"""A table of scores as Markdown or LaTeX, in which names stay text."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from mtreg.evaluation.benchmark.cells import CellScores, figure_table, p_values_in_row
from mtreg.evaluation.benchmark.distributions import COVERAGE, METRIC_NAMES
from mtreg.evaluation.benchmark.score_table import ScoreTable, from_memory
from mtreg.evaluation.benchmark.significance import ALPHA
from mtreg.numerics.arrays import Floats

_DECIMALS = 4
# Matches markup, and what would turn a bare address into a link or :smile: into an emoji.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&$~@^{}]|:(?=//|\w+:)|(?<=www)\.", re.IGNORECASE)
_LATEX_SPECIAL = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # Unbraced, these would be read as part of a preceding `\\`.
    | {character: "{" + character + "}" for character in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


class Remarks(NamedTuple):
    """The spread, significance and coverage that are printed beside one score."""

    spread: float | None = None  # its standard deviation over the folds
    is_behind: bool = False  # whether it is significantly worse than the best in its row
    coverage: float | None = None


_Remarks = Mapping[tuple[str, str], Remarks]  # by data set and method


def typeset(cells: Sequence[CellScores], figure: str, metric: str) -> tuple[str, str]:
    """Return the table of "scores" or "scores_per_fold" as Markdown and as LaTeX."""
    table = from_memory(figure_table(cells, figure, metric))
    remarks = {}
    for dataset in table.datasets:
        row = [cell for cell in cells if cell.dataset == dataset]
        p_values = p_values_in_row(row, figure, metric)
        for cell in row:
            remarks[dataset, cell.model] = Remarks(
                cell.figure("scores_std", metric),
                p_values.get(cell.model, 1) < ALPHA,
                None if metric == "rrmse" else cell.figure("coverage", metric),
            )
    kind = "pooled over" if figure == "scores" else "as a mean over"
    caption = [
        f"{METRIC_NAMES[metric]}, {kind} the folds, and its standard deviation over them.",
        "Bold is the best in its row. A dagger marks a method that is worse than that one, by the",
        f"corrected resampled t-test with Holm's correction, at a level of {ALPHA}.",
    ]
    if metric != "rrmse":
        caption.append(
            f"In brackets is the coverage of central {100 * COVERAGE:.0f}-percent intervals."
        )
    comment = "".join(f"% {line}\n" for line in caption)
    return as_markdown(table, remarks), comment + as_latex(table, remarks)


def as_markdown(table: ScoreTable, remarks: _Remarks | None = None) -> str:
    """Write the table with each row's least score in bold, then the means and the mean ranks."""

    def beside(remark: Remarks) -> str:
        return "" if remark.coverage is None else f" ({remark.coverage:.0%})"

    suffixes = {place: beside(remark) for place, remark in (remarks or {}).items()}
    heading, body, summary = _cells(table, _markdown_text, "**{}**", suffixes)
    rule = [":--", *["--:"] * len(table.methods)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [heading, rule, *body, *summary])


def as_latex(table: ScoreTable, remarks: _Remarks | None = None) -> str:
    """Write the table as a `tabular` that needs no packages, with spreads and significance."""

    def beside(remark: Remarks) -> str:
        text = "" if remark.spread is None else rf" $\pm$ {remark.spread:.{_DECIMALS}f}"
        if remark.is_behind:
            text += r"$^\dagger$"
        if remark.coverage is not None:
            text += rf" ({100 * remark.coverage:.0f}\%)"
        return text

    suffixes = {place: beside(remark) for place, remark in (remarks or {}).items()}
    heading, body, summary = _cells(table, _latex_text, r"\textbf{{{}}}", suffixes)
    lines = [rf"\begin{{tabular}}{{l{'r' * len(table.methods)}}}", r"\hline"]
    for block in filter(None, ([heading], body, summary)):
        lines += [*(" & ".join(row) + r" \\" for row in block), r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _cells(
    table: ScoreTable,
    text: Callable[[str], str],
    bold: str,
    suffixes: Mapping[tuple[str, str], str],
) -> tuple[list[str], list[list[str]], list[list[str]]]:
    """Return the heading, the rows of the data sets, and the rows that sum them up."""

    def row(name: str, values: Floats, decimals: int = _DECIMALS) -> list[str]:
        shown = values.round(decimals)
        least = np.min(shown, initial=np.inf, where=~np.isnan(shown))
        cells = ["n/a" if np.isnan(value) else f"{value:.{decimals}f}" for value in shown]
        marked = (bold.format(c) if v == least else c for c, v in zip(cells, shown, strict=True))
        return [text(name), *marked]

    body = list(map(row, table.datasets, table.values))
    for dataset, cells in zip(table.datasets, body, strict=True):
        for place, method in enumerate(table.methods, start=1):
            cells[place] += suffixes.get((dataset, method), "")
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
