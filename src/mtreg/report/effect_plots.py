"""The geometry of the report's effect curves. Their text is left to the page, as in `plots`."""

from typing import Any, NamedTuple

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.text import cell_text
from mtreg.evaluation.results import Evaluation
from mtreg.explain.local_effects import Effect, columns_by_importance, effect_of
from mtreg.model.fitted import fitted_model
from mtreg.report.plots import SIDE, Axis, axis_for, grid_lines

_MOST_INPUTS = 8


class EffectPlot(NamedTuple):
    title: str
    labels: list[str]  # the labels of the two ends
    curve: str  # each is an SVG path
    points: str


class EffectRow(NamedTuple):
    """One target's curves, which share a scale."""

    target: str
    y: Axis
    grid: str
    zero: str
    plots: list[EffectPlot]


def effect_rows(model: Any, evaluation: Evaluation, targets: list[int]) -> list[EffectRow]:
    """Draw the curves of the leading inputs, for the targets at these positions."""
    if model is None:
        return []
    fitted, importance = fitted_model(model), evaluation.importance
    if fitted.targets.names != evaluation.targets:
        raise InputError("model must predict the same targets as the one that was evaluated.")
    is_filled = ~np.isnan(fitted.require_training("effect curves").cells).all(axis=0)
    filled = set(np.array(fitted.encoding.columns, dtype=object)[is_filled])
    filled -= set(fitted.spectrum)  # a spectrum has a plot of its own, and no channel moves alone
    columns = [name for name in columns_by_importance(fitted, importance) if name in filled]
    effects = [effect_of(fitted, name) for name in columns[:_MOST_INPUTS]]
    return [_row(effects, target) for target in targets] if effects else []


def _row(effects: list[Effect], target: int) -> EffectRow:
    y = axis_for(np.concatenate([effect.curves[:, target] for effect in effects]))
    grid = grid_lines(0, len(y.labels))
    zero = SIDE - y.place(np.zeros(1))[0]
    plots = [_plot(effect, target, y, zero) for effect in effects]
    return EffectRow(effects[0].targets[target], y, grid, f"M0 {zero}H{SIDE}", plots)


def _plot(effect: Effect, target: int, y: Axis, zero: int) -> EffectPlot:
    curve, values = effect.curves[:, target], effect.values
    if effect.is_continuous and len(curve) > 1:
        across = Axis(effect.grid[0], effect.grid[-1], []).place(effect.grid)
    else:
        # Levels have no order of their own. They are sorted by effect, so that the labels at the
        # ends name the extremes.
        order = np.argsort(curve, kind="stable")
        curve, values = curve[order], values[order]
        across = Axis(-0.5, len(curve) - 0.5, []).place(np.arange(len(curve), dtype=float))
    spots = [(x, SIDE - up) for x, up in zip(across, y.place(curve), strict=True)]
    if effect.is_continuous:
        line = "M" + "L".join(f"{x} {down}" for x, down in spots)
    else:
        line = "".join(f"M{x} {zero}V{down}" for x, down in spots)
    points = "".join(f"M{x} {down}h0" for x, down in spots)
    title = values.name if effect.is_continuous else f"{values.name}, sorted by effect"
    return EffectPlot(title, [cell_text(values[0]), cell_text(values[-1])], line, points)
