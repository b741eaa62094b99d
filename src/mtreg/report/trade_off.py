"""Suggested rows among the training rows, for each pair of the quantities that matter."""

import math
import os
import textwrap
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from mtreg.design.goal import Goal
from mtreg.design.suggestions import COVERAGE
from mtreg.model.fitted import FittedModel
from mtreg.numerics.arrays import Floats
from mtreg.report.drawing import ACCENT, CONTRAST, MUTED, drawing

_MOST_QUANTITIES = 4
_PANEL_INCHES = (4.8, 3.8)
_MOST_NUMBERED = 20


class Quantity(NamedTuple):
    """A target or a sum of inputs."""

    name: str
    sign: int  # 1 if it is maximised, −1 if minimised, else 0
    limits: Floats  # of the spec, infinite where open
    training: Floats
    suggested: Floats
    interval: Floats  # (2, suggested rows)


def draw_trade_off(
    model: FittedModel, goal: Goal, rows: pl.DataFrame, path: str | os.PathLike[str]
) -> None:
    """A panel for each pair among the objectives and the limited targets, up to four of them."""
    cells = model.encoding.read(rows[:, : len(model.encoding.columns)])
    pairs = list(combinations(_quantities(model, goal, cells)[:_MOST_QUANTITIES], 2))
    across = min(len(pairs), 3)
    down = math.ceil(len(pairs) / across)
    width, height = _PANEL_INCHES
    with drawing(path, size=(max(width * across, 6.4), height * down + 0.8)) as figure:
        figure.set_layout_engine("constrained")
        legend: dict[str, Artist] = {}
        for axes, (x, y) in zip(
            figure.subplots(down, across, squeeze=False).flat, pairs, strict=True
        ):
            _draw_pair(axes, x, y)
            legend |= dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
        place: Any = "outside upper center"
        figure.legend(legend.values(), legend, loc=place, ncols=3, frameon=False)


def _quantities(model: FittedModel, goal: Goal, cells: Floats) -> list[Quantity]:
    """At least two: other targets make up the number, or else the order of the rows."""
    training, prediction = model.require_training("suggestions"), model.distribution(cells)
    box = np.array(prediction.limits(COVERAGE))

    def target(at: int, sign: int = 0) -> Quantity:
        values = training.Y[:, at], prediction.mean[:, at], box[:, :, at]
        return Quantity(model.targets.names[at], sign, goal.limits[:, at], *values)

    def certain(name: str, sign: int, tried: Floats, values: Floats) -> Quantity:
        return Quantity(
            name, sign, np.array([-np.inf, np.inf]), tried, values, np.tile(values, (2, 1))
        )

    aims = [
        target(of, sign)
        if isinstance(of, int)
        else certain(name, sign, of.values(training.cells), of.values(cells))
        for name, sign, of in goal.objectives
    ]
    others = [at for at in range(len(model.targets.names)) if at not in goal.aimed_at]
    aims += [target(at) for at in others if at in goal.limited]
    aims += [target(at) for at in others if at not in goal.limited][: max(2 - len(aims), 0)]
    if len(aims) == 1:
        places = np.arange(len(cells)) + 1.0
        aims.insert(0, certain("suggestion", 0, np.zeros(len(training.Y)), places))
    return aims


def _draw_pair(axes: Axes, x: Quantity, y: Quantity) -> None:
    axes.scatter(x.training, y.training, 14, MUTED, alpha=0.4, linewidths=0, label="training rows")
    axes.hlines(y.suggested, x.interval[0], x.interval[1], ACCENT, alpha=0.4, linewidth=1)
    axes.vlines(x.suggested, y.interval[0], y.interval[1], ACCENT, alpha=0.4, linewidth=1)
    label = "suggested, with 90% intervals"
    axes.scatter(x.suggested, y.suggested, 40, ACCENT, edgecolors="white", zorder=3, label=label)
    for rank, spot in enumerate(zip(x.suggested[:_MOST_NUMBERED], y.suggested, strict=False), 1):
        axes.annotate(str(rank), spot, (4, 4), textcoords="offset points", color=ACCENT, size=9)
    axes.set(xlabel=_label(x), ylabel=_label(y))
    if np.isfinite([x.limits, y.limits]).any():
        _shade_spec(axes, x, y)


def _shade_spec(axes: Axes, x: Quantity, y: Quantity) -> None:
    for limit in filter(math.isfinite, x.limits):
        axes.axvline(limit, color=CONTRAST, linewidth=0.8)
    for limit in filter(math.isfinite, y.limits):
        axes.axhline(limit, color=CONTRAST, linewidth=0.8)
    left, right = np.clip(x.limits, *axes.set_xlim(axes.get_xlim()))
    bottom, top = np.clip(y.limits, *axes.set_ylim(axes.get_ylim()))
    region = Rectangle((left, bottom), right - left, top - bottom, label="within the spec")
    region.set(color=CONTRAST, alpha=0.09, linewidth=0, zorder=0)
    axes.add_patch(region)


def _label(quantity: Quantity) -> str:
    aim = {1: " (higher is better)", -1: " (lower is better)", 0: ""}[quantity.sign]
    return textwrap.fill(quantity.name + aim, 44, max_lines=3, placeholder=" …")
