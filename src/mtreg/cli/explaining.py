"""The work and output of `mtreg explain --row` and `mtreg explain --effect`."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from mtreg.base.errors import InputError
from mtreg.base.text import cell_text, counted, number, signed
from mtreg.cli.options import Reading
from mtreg.cli.saved import SavedModel
from mtreg.cli.session import collecting_warnings, warn
from mtreg.cli.terminal import show, show_json, show_table
from mtreg.explain.attribution import Attribution, attribute, in_bands
from mtreg.explain.local_effects import Effect, effect_of
from mtreg.io.json_rows import json_rows

_MOST_TARGETS_ACROSS = 8
_MOST_INPUTS_DOWN = 30


def explain_row(
    saved: SavedModel,
    source: str,
    row: int,
    reading: Reading,
    *,
    seed: int,
    plot: str | None,
    as_json: bool,
) -> None:
    encoding = saved.fitted.encoding
    inputs = _row_of(saved, source, row, reading)
    with collecting_warnings() as messages:
        found = attribute(saved.fitted, inputs, random_state=seed)
    warn(*messages)
    # Show the cells as the model reads them: under the training names, with missing-value codes
    # left empty.
    cells = {column.name: cell_text(column[0]) for column in encoding.table(encoding.read(inputs))}
    shown = in_bands(found, saved.fitted.spectrum)
    if plot is not None:
        from mtreg.report.explanations import write_waterfall

        write_waterfall(shown, cells, plot, title=f"Why row {row:,} gets its predictions")
    if as_json:
        about = {"row": row, "exact": found.is_exact, "plot": plot, "warnings": messages}
        show_json(found.to_dict() | about)
    else:
        kind = "exact" if found.is_exact else "sampled"
        show(f"From the average prediction to that for row {row:,}, by {kind} Shapley values:")
        _show_attribution(shown, cells)
        if saved.fitted.history is not None:
            show("\nThe row is taken as a steady state, so each input's share includes its lags.")
        _show_rest(found.targets, plot)


def explain_effects(
    saved: SavedModel, columns: Sequence[str], *, plot: str | None, as_json: bool
) -> None:
    effects = [effect_of(saved.fitted, column) for column in dict.fromkeys(columns)]
    if plot is not None:
        from mtreg.report.explanations import write_effects

        write_effects(effects, plot)
    if as_json:
        curves = {effect.values.name: json_rows(effect.to_frame()) for effect in effects}
        show_json({"effects": curves, "plot": plot})
    else:
        show("Change from the average prediction, by accumulated local effects:")
        for effect in effects:
            show()
            _show_effect(effect)
        _show_rest(saved.targets, plot)


def _row_of(saved: SavedModel, source: str, row: int, reading: Reading) -> pl.DataFrame:
    n_before = 0
    for batch in saved.batches(source, reading, []):
        if row <= n_before + batch.frame.height:
            return saved.inputs_in(batch).slice(row - n_before - 1, 1)
        n_before += batch.frame.height
    raise InputError(
        f"{source!r} has {counted(n_before, 'row')} of data, so there is no row {row:,}. "
        "They count from 1, without the header."
    )


def _show_attribution(found: Attribution, cells: dict[str, str]) -> None:
    shown = slice(_MOST_TARGETS_ACROSS)
    values = found.values[0, :, shown]
    largest = np.abs(values).max(axis=0)
    shares = np.abs(values) / np.where(largest > 0, largest, 1)
    order = np.argsort(-shares.sum(axis=1), kind="stable")
    leading, others = order[:_MOST_INPUTS_DOWN], order[_MOST_INPUTS_DOWN:]

    rows = [["average", "", *map(number, found.base[shown])]]
    for column in leading:
        name = found.columns[column]
        rows.append([name, cells.get(name, ""), *map(signed, values[column], largest)])
    if len(others):
        rest = map(signed, values[others].sum(axis=0), largest)
        rows.append([counted(len(others), "other input"), "", *rest])
    rows.append(["prediction", "", *map(number, found.predictions[0, shown])])
    show_table(["input", "value", *found.targets[shown]], rows)


def _show_effect(effect: Effect) -> None:
    curves = effect.curves[:, :_MOST_TARGETS_ACROSS]
    largest = np.abs(curves).max(axis=0)
    rows = [
        [cell_text(value), *map(signed, changes, largest)]
        for value, changes in zip(effect.values, curves, strict=True)
    ]
    headings = [effect.values.name, *effect.targets[:_MOST_TARGETS_ACROSS]]
    show_table(headings, rows, left=() if effect.kind == "number" else (0,))


def _show_rest(targets: list[str], plot: str | None) -> None:
    if len(targets) > _MOST_TARGETS_ACROSS:
        show(
            f"and {counted(len(targets) - _MOST_TARGETS_ACROSS, 'more target')} (--json lists all)"
        )
    if plot is not None:
        show(f"Drew it in {plot}")
