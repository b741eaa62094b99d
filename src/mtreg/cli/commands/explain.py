from typing import TYPE_CHECKING, Annotated

from mtreg.base.errors import InputError, quoted
from mtreg.base.text import ratio
from mtreg.cli import options
from mtreg.cli.options import argument, option
from mtreg.cli.terminal import show, show_json, show_paragraph, show_table

if TYPE_CHECKING:
    from mtreg.cli.saved import SavedModel
    from mtreg.evaluation.results import Importance

_MOST_TARGETS_ACROSS = 8
_MOST_INPUTS_DOWN = 30
_INPUTS_PER_TARGET = 3
_SPECTRUM_WIDTH = 50


def explain(
    model_path: options.Model,
    table: Annotated[
        str | None, argument("[TABLE]", "The table of --row, or new rows with measured targets.")
    ] = None,
    *,
    row: Annotated[
        int | None,
        option("--row N", "Explain the prediction for this row of TABLE, from 1.", min=1),
    ] = None,
    effects: Annotated[
        list[str] | None, option("--effect COL", "Show this input's effect. Repeatable.")
    ] = None,
    plot: Annotated[
        str | None, option("--plot FILE", "Draw the row or the effects: .svg, .png or .pdf.")
    ] = None,
    reading: options.Reading,
    seed: options.Seed = 0,
    output: options.Output,
) -> None:
    """Show which inputs matter, what one does, or why a row gets its prediction.

    Importance is the rise in a target's held-out RRMSE when one column is shuffled. Without a
    TABLE it comes from the folds of `mtreg fit`. --row splits one prediction among the inputs, by
    Shapley values. --effect gives accumulated local effects.

    \b
    Example:
      mtreg explain plant.mtr
      mtreg explain plant.mtr today.csv --row 3 --plot why.png
      mtreg explain plant.mtr --effect heat --effect supplier --plot effects.png
    """
    from mtreg.cli.explaining import explain_effects, explain_row
    from mtreg.cli.saved import SavedModel

    _check_question(table, row, effects, plot)
    saved = SavedModel(model_path)
    if row is not None and table is not None:
        explain_row(saved, table, row, reading, seed=seed, plot=plot, as_json=output.as_json)
    elif effects:
        explain_effects(saved, effects, plot=plot, as_json=output.as_json)
    else:
        _explain_model(saved, model_path, table, reading, seed, output)


def _check_question(
    table: str | None, row: int | None, effects: list[str] | None, plot: str | None
) -> None:
    if row is not None and effects:
        raise InputError("Give --row or --effect, not both.")
    if row is not None and table is None:
        raise InputError("--row needs a table to take the row from. Name it after the model.")
    if effects and table is not None:
        raise InputError("--effect takes no table: it uses the training rows in the model file.")
    if plot is not None and row is None and not effects:
        raise InputError("--plot draws a row or effects. Add --row or --effect.")
    if plot is not None:
        from mtreg.report.drawing import check_figure_path

        check_figure_path(plot)


def _explain_model(
    saved: "SavedModel",
    model_path: str,
    table: str | None,
    reading: options.Reading,
    seed: int,
    output: options.Output,
) -> None:
    from mtreg.model.field import FieldModel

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
        delays = saved.fitted.delays
        show_json(
            {"importance": importance.to_dict(), "delays": delays, "description": description}
        )
    else:
        show(f"Rise in RRMSE when a column is shuffled, on {table or 'held-out rows'}:")
        _show_importance(importance, is_field=isinstance(saved.fitted, FieldModel))
        if description is not None:
            show(f"\n{description}")


def _measure(saved: "SavedModel", source: str, reading: options.Reading, seed: int) -> "Importance":
    import numpy as np
    import polars as pl

    from mtreg.cli.scoring import measured_values
    from mtreg.evaluation.permutation import importance_of_fitted
    from mtreg.io.times import time_columns_in, times_of

    table = saved.load(source, reading)
    found = saved.targets_in(table)
    if absent := [name for name in saved.targets if name not in found]:
        raise InputError(
            f"{source!r} has no column {quoted(absent)}, which the model predicts. "
            "Add it, or leave the table out to see the importance from fitting."
        )
    values = measured_values(table, list(found.values()))
    Y = pl.DataFrame(dict(zip(found, np.transpose(values), strict=True)))
    wanted = [] if saved.fitted.history is None else saved.fitted.time_columns
    times = times_of(table, time_columns_in(table.frame.columns, wanted))
    X = saved.inputs_in(table)
    return importance_of_fitted(saved.file.model, X, Y, time=times, random_state=seed)


def _show_importance(importance: "Importance", *, is_field: bool) -> None:
    import numpy as np

    from mtreg.report.spectrum import AlongSpectrum, without_spectrum
    from mtreg.report.summary import drivers

    if is_field:
        leading = drivers(importance, _MOST_INPUTS_DOWN).items()
        show_table(["input", "over the field"], [[name, ratio(rise)] for name, rise in leading])
        return
    if channels := importance.spectrum:
        curves = [AlongSpectrum.of(importance, at) for at in range(len(importance.targets))]
        rows = [
            [target, f"|{curve.sparkline(_SPECTRUM_WIDTH)}|", ", ".join(curve.peaks)]
            for target, curve in zip(importance.targets, curves, strict=True)
        ]
        show_table(["target", f"{channels[0]} to {channels[-1]}", "peaks"], rows, left=(0, 1, 2))
        importance = without_spectrum(importance)
        if not importance.columns:
            return
        show()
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
