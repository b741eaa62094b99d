"""What `mtreg suggest` and `mtreg next` share: merging options into a plan, and the output."""

from typing import TYPE_CHECKING, Annotated, Any

from mtreg.base.text import counted
from mtreg.cli import options
from mtreg.cli.session import warnings_so_far
from mtreg.cli.terminal import show_json, tell

if TYPE_CHECKING:
    from mtreg.design.answer import Answer
    from mtreg.design.question import Question

# Unlike other commands' seed, it has no default of its own, so that a plan may give one.
PlanSeed = Annotated[
    int | None,
    options.option(
        "--seed N", "The same seed gives the same result.", "Running", min=0, max=2**32 - 1
    ),
]


def question_of(planned_arguments: dict[str, Any], **given: Any) -> "Question":
    """Return the plan's question with the given options merged in.

    Lists and mappings add to those of the plan. Any other value replaces the plan's.
    """
    from mtreg.design.question import Question

    arguments = {"random_state": 0, **planned_arguments}
    planned = Question(**arguments)
    for key, value in given.items():
        if isinstance(value, list):
            arguments[key] = list(dict.fromkeys([*getattr(planned, key), *value]))
        elif isinstance(value, dict):
            arguments[key] = getattr(planned, key) | value
        elif value is not None:
            arguments[key] = value
    return Question(**arguments)


def show_answer(answer: "Answer", path: str | None, output: options.Output, **more: Any) -> None:
    """Print the rows as JSON if that was asked for, or else say where they were written."""
    from mtreg.io.json_rows import json_rows

    if output.as_json:
        rows = json_rows(answer.rows)
        show_json({"rows": rows, **more, "output": path, "warnings": warnings_so_far()})
    elif path is not None and not output.quiet:
        tell(f"Wrote {counted(answer.rows.height, 'row')} to {path}")
