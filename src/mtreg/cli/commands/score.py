from typing import Annotated

from mtreg.base.errors import InputError
from mtreg.base.text import counted
from mtreg.cli import options
from mtreg.cli.options import argument, option
from mtreg.cli.terminal import show, show_json, show_scores


def score(
    truth: Annotated[str, argument("TRUTH", "A table with the measured targets.")],
    predictions: Annotated[
        str | None, argument("[PREDICTIONS]", "A table of predictions for the same rows.")
    ] = None,
    *,
    model_path: Annotated[
        str | None, option("--model MODEL", "Predict with this model instead.")
    ] = None,
    targets: Annotated[
        list[str] | None,
        option("-t --target COL", "Score only this target. Repeatable.", "Columns"),
    ] = None,
    weight: options.Weight = None,
    reading: options.Reading,
    output: options.Output,
) -> None:
    """Score predictions, or a model, against measured values.

    Columns are matched by name and rows by position. An empty cell in TRUTH does not count. On
    rows that a model was fitted to, its errors look smaller than they are.

    \b
    Example:
      mtreg score measured.csv predictions.csv
      mtreg score measured.csv --model plant.mtr
    """
    from mtreg.cli.scoring import score_model, score_table

    if model_path is not None and predictions is None:
        scores, n_rows = score_model(truth, model_path, targets or [], reading, weight)
    elif predictions is not None and model_path is None:
        scores, n_rows = score_table(truth, predictions, targets or [], reading, weight)
    else:
        raise InputError("Give either a table of predictions or --model MODEL, after the truth.")
    if output.as_json:
        show_json(scores.to_dict() | {"rows": n_rows, "rows_scored": scores.n_rows})
    else:
        show(f"Errors on {counted(scores.n_rows, 'row')}:")
        show_scores(scores)
