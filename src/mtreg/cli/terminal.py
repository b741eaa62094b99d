"""Results for standard output, and messages for standard error. No text is taken as markup."""

import json
import sys
import textwrap
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from mtreg.base.text import aligned, printable, ratio

if TYPE_CHECKING:
    from mtreg.evaluation.results import Scores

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
    show(aligned([headings, *rows], left=left))


def show_scores(scores: "Scores") -> None:
    from mtreg.report.summary import skills

    if scores.as_field is not None:
        return _show_field_scores(scores)
    each = skills(scores)
    rows = [[skill.target, *skill.figures.values(), skill.headline] for skill in each]
    if len(rows) > 1:  # errors are in each target's own units, so their mean says little
        means = {"R²": ratio(scores.overall["r2"]), "RRMSE": ratio(scores.overall["rrmse"])}
        rows.append(["overall", *(means.get(heading, "") for heading in each[0].figures), ""])
    against = f"against the {'training' if scores.baseline == 'training' else 'true'} mean"
    show_table(["target", *each[0].figures, against], rows, left=(0, len(rows[0]) - 1))


def _show_field_scores(scores: "Scores") -> None:
    from mtreg.evaluation.field_scores import worst_places
    from mtreg.report.summary import skill_of

    overall = scores.overall
    show(f"The {len(scores.targets):,} targets are one field.")
    show_paragraph(str(scores.as_field))
    show(f"On average, a target has R² {ratio(overall['r2'])} and RRMSE {ratio(overall['rrmse'])}.")
    if worst := [skill_of(scores, place) for place in worst_places(scores.rmse)]:
        show("\nThe worst places (--json lists every target):")
        rows = [[skill.target, *skill.figures.values()] for skill in worst]
        show_table(["target", *worst[0].figures], rows)


def tell(message: str) -> None:
    """Write a message to standard error. A closed stream is ignored."""
    try:
        sys.stderr.write("\n".join(map(printable, message.split("\n"))) + "\n")
        sys.stderr.flush()
    except OSError:
        return
