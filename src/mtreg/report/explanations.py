"""Pictures of why a row gets its prediction, and of what an input does."""

import math
import os
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from mtreg.base.text import cell_text, counted, number, printable, signed
from mtreg.explain.attribution import Attribution
from mtreg.explain.local_effects import Effect
from mtreg.numerics.arrays import Floats
from mtreg.report.drawing import ACCENT, CONTRAST, INK, MUTED, drawing

MOST_TARGETS = 12
_MOST_BARS = 10
_MOST_LEVELS_NAMED = 15
_RULE = "#e0e4ea"


def write_waterfall(
    found: Attribution, cells: dict[str, str], path: str | os.PathLike[str], *, title: str
) -> None:
    """Draw, for each target, the steps from the average prediction to that for the first row."""
    labels = [
        f"{_short(name)} = {_short(cells[name])}" if name in cells else _short(name)
        for name in found.columns
    ]
    targets = found.targets[:MOST_TARGETS]
    across = math.ceil(len(targets) / 4)
    down = math.ceil(len(targets) / across)
    height = 1.1 + 0.26 * min(len(labels), _MOST_BARS)
    with drawing(path, size=(7.5 * across, 0.4 + height * down)) as figure:
        figure.set_layout_engine("constrained", h_pad=0.12)
        figure.suptitle(title + _left_out(found.targets), x=0, ha="left", color=MUTED, size=10)
        for place, target in enumerate(targets):
            axes = figure.add_subplot(down, across, place + 1)
            heading = f"{_short(target)}: {number(found.predictions[0, place])}"
            axes.set_title(heading, loc="left", weight="bold", size=11)
            _draw_waterfall(axes, found.base[place], found.values[0, :, place], labels)


def write_effects(effects: Sequence[Effect], path: str | os.PathLike[str]) -> None:
    """Draw a row of curves for each target on one scale, so that the inputs can be compared."""
    targets = effects[0].targets[:MOST_TARGETS]
    size = (1 + 2.9 * len(effects), 0.9 + 1.9 * len(targets))
    with drawing(path, size=size) as figure:
        figure.set_layout_engine("constrained")
        title = "Change from the average prediction" + _left_out(effects[0].targets)
        figure.suptitle(title, x=0, ha="left", color=MUTED, size=10)
        grid = figure.subplots(
            len(targets), len(effects), sharex="col", sharey="row", squeeze=False
        )
        for place, target in enumerate(targets):
            grid[place, 0].set_ylabel(_wrapped(target, 26), size=9)
            for axes, effect in zip(grid[place], effects, strict=True):
                _draw_effect(axes, effect, effect.curves[:, place])
        for axes, effect in zip(grid[-1], effects, strict=True):
            axes.set_xlabel(_wrapped(effect.values.name, 34), size=9)


def _draw_waterfall(axes: Axes, base: float, values: Floats, labels: list[str]) -> None:
    order = np.argsort(-np.abs(values), kind="stable")
    n_named = len(order) if len(order) <= _MOST_BARS else _MOST_BARS - 1
    steps, names = [*values[order[:n_named]]], [labels[column] for column in order[:n_named]]
    if n_named < len(order):
        steps.append(values[order[n_named:]].sum())
        names.append(counted(len(order) - n_named, "other input"))

    ends = base + np.cumsum([0, *steps])
    places = np.arange(len(steps))
    colours = [ACCENT if step >= 0 else CONTRAST for step in steps]
    axes.barh(places, steps, left=ends[:-1], height=0.66, color=colours)
    axes.vlines(ends[1:], places, places + 1, color=MUTED, linewidth=0.6)
    beside: dict[str, Any] = {"textcoords": "offset points", "size": 8.5}
    for place, step in enumerate(steps):
        right = (ends[place : place + 2].max(), place)
        text = signed(step, np.abs(steps).max())
        axes.annotate(text, right, (4, 0), va="center", color=colours[place], **beside)
    axes.axvline(base, color=MUTED, linewidth=0.8, linestyle=":", zorder=0)
    axes.annotate(f"average {number(base)}", (base, -1), (3, 0), va="center", color=MUTED, **beside)
    axes.plot(ends[-1], len(steps) - 0.2, "v", color=INK, markersize=6)
    axes.set_yticks(places, names, size=9)
    axes.set_ylim(len(steps), -1.5)
    axes.use_sticky_edges = False
    axes.margins(x=0.14)
    axes.tick_params(axis="y", length=0)
    axes.tick_params(axis="x", labelsize=8.5, colors=MUTED)
    axes.spines["left"].set_visible(False)


def _draw_effect(axes: Axes, effect: Effect, curve: Floats) -> None:
    axes.axhline(0, color=MUTED, linewidth=0.6)
    axes.grid(axis="y", color=_RULE)
    axes.set_axisbelow(True)
    axes.tick_params(labelsize=8.5, colors=MUTED)
    if effect.is_continuous:
        across = effect.grid.astype("datetime64[s]") if effect.kind == "date" else effect.grid
        axes.plot(across, curve, "o-", color=ACCENT, markersize=2.5)
        if effect.kind == "date":
            axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
        return
    places = np.arange(len(curve))
    axes.bar(places, curve, color=ACCENT, width=0.6)
    every = math.ceil(len(curve) / _MOST_LEVELS_NAMED)
    names = [_short(cell_text(level), 16) for level in effect.values][::every]
    is_crowded = len(names) * max(map(len, names)) > 30
    axes.set_xticks(places[::every], names, rotation=90 if is_crowded else 0)


def _left_out(targets: list[str]) -> str:
    if len(targets) <= MOST_TARGETS:
        return ""
    return f" (the first {MOST_TARGETS} of {len(targets):,} targets)"


def _short(name: str, most: int = 36) -> str:
    name = printable(name)
    return name if len(name) <= most else f"{name[: most - 1]}…"


def _wrapped(name: str, width: int) -> str:
    return textwrap.fill(_short(name, 2 * width), width)
