"""Suggested rows among the training rows, for each pair of the quantities that matter."""

import math
import os
import textwrap
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mtreg.design.answer import Answer
from mtreg.design.objectives import InputObjective
from mtreg.model.spec import Quantity
from mtreg.numerics.arrays import Floats
from mtreg.report.drawing import ACCENT, CONTRAST, MUTED, drawing

_MOST_AXES = 4
_PANEL_INCHES = (4.8, 3.8)
_MOST_NUMBERED = 20
_OPEN = np.array([-np.inf, np.inf])
_AIMS = {1: " (higher is better)", -1: " (lower is better)"}


class Axis(NamedTuple):
    """A target, a summary of targets or a formula of inputs, in the earlier and the new rows."""

    label: str
    limits: Floats  # the ends of the specification, infinite where open
    earlier: Floats
    suggested: Floats
    interval: Floats  # (2, suggested rows)


def draw_trade_off(
    answer: Answer, path: str | os.PathLike[str], earlier: str = "training rows"
) -> None:
    """Draw a panel for each pair among the first four objectives and targets with a spec."""
    pairs = list(combinations(_axes(answer)[:_MOST_AXES], 2))
    across = min(len(pairs), 3)
    down = math.ceil(len(pairs) / across)
    width, height = _PANEL_INCHES
    with drawing(path, size=(max(width * across, 6.4), height * down + 0.8)) as figure:
        figure.set_layout_engine("constrained")
        panels = figure.subplots(down, across, squeeze=False).flat
        for axes, (x, y) in zip(panels, pairs, strict=True):
            _draw_pair(axes, x, y, earlier)
        add_legend(figure)


def add_legend(figure: Figure) -> None:
    """Put one legend above all the panels of a figure."""
    legend: dict[str, Artist] = {}
    for axes in figure.axes:
        legend |= dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
    place: Any = "outside upper center"
    if legend:
        figure.legend(legend.values(), legend, loc=place, ncols=3, frameon=False)


def _axes(answer: Answer) -> list[Axis]:
    """Return at least two axes, making up the number with other targets or the rows' order."""
    goal = answer.goal
    aims = {objective.name: _AIMS.get(objective.sign, "") for objective in goal.objectives}

    def of_targets(quantity: Quantity, limits: Floats) -> Axis:
        mean, *interval = map(quantity.of, answer.predicted)
        label = quantity.name + aims.get(quantity.name, "")
        return Axis(label, limits, quantity.of(answer.results), mean, np.array(interval))

    def certain(label: str, earlier: Floats, values: Floats) -> Axis:
        return Axis(label, _OPEN, earlier, values, np.tile(values, (2, 1)))

    axes = {
        quantity.name: of_targets(quantity, limits)
        for quantity, limits in zip(goal.outcomes, goal.limits.T, strict=True)
    }
    for objective in goal.objectives:
        if isinstance(objective, InputObjective):
            values = map(objective.formula.values, (answer.tried, answer.cells))
            axes[objective.name] = certain(objective.name + aims[objective.name], *values)
    for place, name in enumerate(answer.targets[:2]):
        if len(axes) < 2 and name not in axes:
            axes[name] = of_targets(Quantity(name, np.array([place])), _OPEN)
    ordered = [axes[name] for name in dict.fromkeys([*aims, *axes]) if name in axes]
    if len(ordered) == 1:
        places = np.arange(len(answer.cells)) + 1.0
        ordered.insert(0, certain("suggestion", np.zeros(len(answer.tried)), places))
    return ordered


def _draw_pair(axes: Axes, x: Axis, y: Axis, earlier: str) -> None:
    axes.scatter(x.earlier, y.earlier, 14, MUTED, alpha=0.4, linewidths=0, label=earlier)
    axes.hlines(y.suggested, x.interval[0], x.interval[1], ACCENT, alpha=0.4, linewidth=1)
    axes.vlines(x.suggested, y.interval[0], y.interval[1], ACCENT, alpha=0.4, linewidth=1)
    label = "suggested, with 90% intervals"
    axes.scatter(x.suggested, y.suggested, 40, ACCENT, edgecolors="white", zorder=3, label=label)
    for rank, spot in enumerate(zip(x.suggested[:_MOST_NUMBERED], y.suggested, strict=False), 1):
        axes.annotate(str(rank), spot, (4, 4), textcoords="offset points", color=ACCENT, size=9)
    axes.set(xlabel=wrapped(x.label), ylabel=wrapped(y.label))
    if np.isfinite([x.limits, y.limits]).any():
        _shade_spec(axes, x, y)


def _shade_spec(axes: Axes, x: Axis, y: Axis) -> None:
    for limit in filter(math.isfinite, x.limits):
        axes.axvline(limit, color=CONTRAST, linewidth=0.8)
    for limit in filter(math.isfinite, y.limits):
        axes.axhline(limit, color=CONTRAST, linewidth=0.8)
    left, right = np.clip(x.limits, *axes.set_xlim(axes.get_xlim()))
    bottom, top = np.clip(y.limits, *axes.set_ylim(axes.get_ylim()))
    region = Rectangle((left, bottom), right - left, top - bottom, label="within the spec")
    region.set(color=CONTRAST, alpha=0.09, linewidth=0, zorder=0)
    axes.add_patch(region)


def wrapped(label: str) -> str:
    return textwrap.fill(label, 44, max_lines=3, placeholder=" …")
