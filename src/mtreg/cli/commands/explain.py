from typing import TYPE_CHECKING, Annotated

from mtreg.base.errors import InputError, quoted
from mtreg.base.text import ratio
from mtreg.cli import options
from mtreg.cli.options import argument
from mtreg.cli.terminal import show, show_json, show_paragraph, show_table

if TYPE_CHECKING:
    from mtreg.cli.saved import SavedModel
    from mtreg.core.results import Importance

_MOST_TARGETS_ACROSS = 8
_MOST_INPUTS_DOWN = 30
_INPUTS_PER_TARGET = 3


def explain(
    model_path: options.Model,
    table: Annotated[
        str | None, argument("[TABLE]", "New rows with measured targets, to measure it on.")
    ] = None,
    *,
    reading: options.Reading,
    seed: options.Seed = 0,
    output: options.Output,
) -> None:
    """Show which inputs drive each target, and the model itself.

    Importance is the rise in a target's held-out RRMSE when one column is shuffled. Without a
    TABLE it comes from the folds of `mtreg fit`.

    \b
    Example:
      mtreg explain plant.mtr
    """
    from mtreg.cli.saved import SavedModel

    saved = SavedModel(model_path)
    description = saved.file.model.describe() if hasattr(saved.file.model, "fitted_") else None
    importance = None if saved.file.evaluation is None else saved.file.evaluation.importance
    if table is not None:
        importance = _measure(saved, table, reading, seed)
    remedy = "Give a table with measured targets after it, or refit it without --folds 0."
    if importance is None and (output.as_json or description is None):
        raise InputError(f"{model_path!r} holds no importance. {remedy}")

    if importance is None:
        show(f"{description}\n")
        show_paragraph(f"The model file holds no importance. {remedy}")
    elif output.as_json:
        show_json({"importance": importance.to_dict(), "description": description})
    else:
        show(f"Rise in RRMSE when a column is shuffled, on {table or 'held-out rows'}:")
        _show_importance(importance)
        if description is not None:
            show(f"\n{description}")


def _measure(saved: "SavedModel", source: str, reading: options.Reading, seed: int) -> "Importance":
    import numpy as np
    import polars as pl

    from mtreg.cli.scoring import measured_values
    from mtreg.evaluation.permutation import importance_of_fitted

    table = saved.load(source, reading)
    found = saved.targets_in(table)
    if absent := [name for name in saved.targets if name not in found]:
        raise InputError(
            f"{source!r} has no column {quoted(absent)}, which the model predicts. "
            "Add it, or leave the table out to see the importance from fitting."
        )
    values = measured_values(table, list(found.values()))
    Y = pl.DataFrame(dict(zip(found, np.transpose(values), strict=True)))
    return importance_of_fitted(saved.file.model, saved.inputs_in(table), Y, random_state=seed)


def _show_importance(importance: "Importance") -> None:
    import numpy as np

    from mtreg.report.summary import drivers

    if len(importance.targets) > _MOST_TARGETS_ACROSS:
        rows = []
        for column, target in enumerate(importance.targets):
            leading = drivers(importance, _INPUTS_PER_TARGET, column).items()
            rows.append([target, ", ".join(f"{n} {ratio(x)}" for n, x in leading) or "none"])
        show_table(["target", "leading inputs (--json lists all)"], rows, left=(0, 1))
        return
    order = np.argsort(-np.nan_to_num(importance.values).max(axis=0), kind="stable")
    rows = [[importance.columns[i], *map(ratio, importance.values[:, i])] for i in order]
    show_table(["input", *importance.targets], rows[:_MOST_INPUTS_DOWN])
    if len(rows) > _MOST_INPUTS_DOWN:
        show(f"and {len(rows) - _MOST_INPUTS_DOWN:,} more, with less effect (--json lists all)")
