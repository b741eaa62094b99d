"""Results for standard output, and messages for standard error. No text is taken as markup."""

import json
import sys
import textwrap
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from mtreg.report.text import number, printable, ratio

if TYPE_CHECKING:
    from mtreg.core.results import Scores

_PARAGRAPH_WIDTH = 100


def show(text: str = "") -> None:
    sys.stdout.write("\n".join(map(printable, text.split("\n"))) + "\n")


def show_paragraph(text: str) -> None:
    show(textwrap.fill(text, _PARAGRAPH_WIDTH, break_long_words=False, break_on_hyphens=False))


def show_json(value: dict[str, Any]) -> None:
    show(json.dumps(value, indent=2, allow_nan=False))


def show_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], *, left: Collection[int] = (0,)
) -> None:
    """Aligned columns, never cut short. Those at the positions `left` are text, not figures."""
    from rich.cells import cell_len

    lines = [[printable(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = []
        for position, (cell, width) in enumerate(zip(line, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if position in left else padding + cell)
        show("  ".join(cells).rstrip())


def show_scores(scores: "Scores") -> None:
    from mtreg.report.summary import verdicts

    rows = [
        [
            verdict.target,
            number(scores.mae[column]),
            number(scores.rmse[column]),
            ratio(scores.r2[column]),
            ratio(scores.rrmse[column]),
            verdict.headline,
        ]
        for column, verdict in enumerate(verdicts(scores))
    ]
    if len(rows) > 1:  # MAE and RMSE are in each target's own units, so their mean says little
        overall = scores.overall
        rows.append(["overall", "", "", ratio(overall["r2"]), ratio(overall["rrmse"]), ""])
    against = f"against the {'training' if scores.baseline == 'training' else 'true'} mean"
    show_table(["target", "MAE", "RMSE", "R²", "RRMSE", against], rows, left=(0, 5))


def tell(message: str) -> None:
    """A message on standard error. Nobody may be listening there, and that is no failure."""
    try:
        sys.stderr.write("\n".join(map(printable, message.split("\n"))) + "\n")
        sys.stderr.flush()
    except OSError:
        return
