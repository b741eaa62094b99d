"""The critical-difference diagram of Demšar (JMLR, 2006)."""

import math
import os

from matplotlib.axes import Axes

from mtreg.base.errors import InputError
from mtreg.base.text import printable
from mtreg.evaluation.benchmark.ranking import Ranking
from mtreg.report.drawing import ACCENT, INK, MUTED, drawing

# Heights are in rows, counted downward from the axis.
_ROW_INCHES = 0.26
_BAR_ROWS = 0.45
_TOP = -3.0
_MOST_TICKS = 20


def write_rank_diagram(ranking: Ranking, path: str | os.PathLike[str]) -> None:
    """Draw the result of `rank` as .png, .svg or .pdf.

    Each method hangs from its mean rank, and a bar joins methods that the test cannot tell apart.

    Examples
    --------
    >>> import mtreg
    >>> import polars as pl
    >>> errors = pl.DataFrame({"set": [*"abc"], "fca": [0.4, 0.5, 0.6], "br": [0.5, 0.7, 0.9]})
    >>> mtreg.write_rank_diagram(mtreg.rank(errors), "ranks.svg")
    """
    if not isinstance(ranking, Ranking):
        raise InputError("The diagram needs the result of mtreg.rank(scores). Call that first.")
    n_methods = len(ranking.ranks)
    first_row = 1.2 + _BAR_ROWS * len(ranking.groups)
    bottom = first_row + math.ceil(n_methods / 2)
    right = n_methods if ranking.pairs else max(n_methods, 1 + ranking.critical_difference)
    margin = 0.04 * (right - 1)
    size = (min(4 + 0.25 * n_methods, 10), _ROW_INCHES * (bottom - _TOP))
    with drawing(path, size=size) as figure:
        axes = figure.add_axes((0, 0, 1, 1), xlim=(1 - margin, right + margin), ylim=(bottom, _TOP))
        axes.set_axis_off()
        _draw_scale(axes, n_methods)
        _draw_critical_difference(axes, ranking)
        _draw_methods(axes, ranking, first_row, margin)
        for number, group in enumerate(ranking.groups):
            ends = [ranking.ranks[group[0]], ranking.ranks[group[-1]]]
            row = 0.6 + _BAR_ROWS * number
            axes.plot(ends, [row, row], color=ACCENT, linewidth=4, marker="s", markersize=3)
        middle = (1 + n_methods) / 2
        axes.text(middle, bottom, _caption(ranking), ha="center", va="top", size=9, color=MUTED)


def _draw_scale(axes: Axes, n_methods: int) -> None:
    axes.plot([1, n_methods], [0, 0], color=INK, linewidth=1)
    for tick in range(1, n_methods + 1, math.ceil(n_methods / _MOST_TICKS)):
        axes.plot([tick, tick], [0, -0.25], color=INK, linewidth=1)
        axes.text(tick, -0.35, str(tick), ha="center", va="bottom")


def _draw_critical_difference(axes: Axes, ranking: Ranking) -> None:
    if ranking.pairs:  # Wilcoxon's test has no single critical difference
        label = f"Wilcoxon signed ranks with Holm's correction, α = {ranking.alpha:g}"
        axes.text(1, -1.95, label, va="bottom", size=9)
        return
    difference = ranking.critical_difference
    test = "Nemenyi" if ranking.control is None else "Bonferroni-Dunn"
    axes.plot([1, 1 + difference], [-1.6, -1.6], color=INK, linewidth=1.2, marker="|", markersize=7)
    label = f"Critical difference {difference:.3f} ({test}, α = {ranking.alpha:g})"
    axes.text(1, -1.95, label, va="bottom", size=9)


def _draw_methods(axes: Axes, ranking: Ranking, first_row: float, margin: float) -> None:
    """Label the better half on the left and the rest on the right, so that no lines cross."""
    n_methods = len(ranking.ranks)
    for place, (name, rank) in enumerate(ranking.ranks.items()):
        is_left = place < n_methods / 2
        row = first_row + (place if is_left else n_methods - 1 - place)
        end = 1 - margin if is_left else n_methods + margin
        axes.plot([rank, rank, end], [0, row, row], color=MUTED, linewidth=0.9, clip_on=False)
        axes.annotate(
            f"{printable(name)}  {rank:.2f}" if is_left else f"{rank:.2f}  {printable(name)}",
            (end, row),
            xytext=(-4 if is_left else 4, 0),
            textcoords="offset points",
            ha="right" if is_left else "left",
            va="center",
            weight="bold" if name == ranking.control else "normal",
            annotation_clip=False,
        )


def _caption(ranking: Ranking) -> str:
    scale = f"Mean rank on {ranking.n_datasets} data sets; 1 is the best."
    if not ranking.significant and not ranking.pairs:
        return f"{scale}\nThe Friedman test finds no difference (p = {ranking.p:.2g})."
    if not ranking.groups:
        return scale
    if ranking.control is None:
        return f"{scale}\nA bar joins methods that cannot be told apart."
    return f"{scale}\nThe bar joins those that cannot be told from {printable(ranking.control)}."
