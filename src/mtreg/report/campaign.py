"""One offline HTML file about a campaign: its progress, its trade-off, and the next runs."""

import base64
import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mtreg.base.atomic import replacing
from mtreg.base.text import cell_text, counted, number
from mtreg.design.answer import Answer
from mtreg.design.campaign import FEWEST_RESULTS
from mtreg.design.campaign_setup import Campaign
from mtreg.design.objectives import InputObjective, MatchObjective, Objective
from mtreg.design.sheets import as_column
from mtreg.numerics.arrays import Bools, Floats, Ints
from mtreg.report.drawing import ACCENT, CONTRAST, MUTED, drawing
from mtreg.report.page import page_environment
from mtreg.report.trade_off import add_legend, draw_trade_off, wrapped

_MOST_LEADERS = 5
_MOST_NAMED = 3


class _Progress(NamedTuple):
    """One objective in the runs that have been made, in the order of the table."""

    objective: Objective
    values: Floats  # in the user's units; NaN where there is none
    gains: Floats  # the values, signed so that more is better; NaN also if a run fails the spec

    @property
    def best(self) -> int | None:
        return None if np.isnan(self.gains).all() else int(np.nanargmax(self.gains))


def write_campaign_report(
    campaign: Campaign, answer: Answer, plan: str, path: str | os.PathLike[str], title: str
) -> None:
    runs, goal = campaign.runs, campaign.goal
    outcomes = _outcomes(answer, runs.results)
    is_within = (goal.limits[0] <= outcomes) & (outcomes <= goal.limits[1])
    passes = is_within[:, goal.limited].all(axis=1) & runs.has_result & ~runs.is_failed
    progress = [
        _Progress(
            objective,
            _values(objective, runs.cells, outcomes),
            np.where(passes, objective.gains(runs.cells, outcomes), np.nan),
        )
        for objective in goal.objectives
    ]
    has_model = not np.isnan(answer.predicted.mean).all()
    pictures = {}
    if not runs.is_under_way.all():
        pictures["progress"] = _picture(lambda to: _draw_progress(campaign, progress, passes, to))
        pictures["trade_off"] = _picture(lambda to: draw_trade_off(answer, to, "earlier runs"))
    html = (
        page_environment()
        .get_template("campaign.html")
        .render(
            title=title,
            headline=_headline(campaign, progress, passes),
            counts={
                "with a result": int((runs.has_result & ~runs.is_failed).sum()),
                "failed": int(runs.is_failed.sum()),
                "under way": int(runs.is_under_way.sum()),
                "new": len(answer.cells),
            },
            has_model=has_model,
            fewest_results=FEWEST_RESULTS,
            pictures=pictures,
            new_runs=[
                (_recipe(campaign, row), _reasons(campaign, answer, progress, place))
                for place, row in enumerate(answer.cells)
            ],
            leaders=[
                (run + 1, _recipe(campaign, runs.cells[run]), _results(campaign, run))
                for run in _leaders(progress, passes)
            ],
            warnings=[str(finding) for finding in answer.findings],
            plan=plan.splitlines(),
        )
    )
    with replacing(path) as scratch:
        scratch.write_text(html, encoding="utf-8")


def _outcomes(answer: Answer, targets: Floats) -> Floats:
    columns = [outcome.of(targets) for outcome in answer.goal.outcomes]
    return np.reshape(columns, (len(columns), len(targets))).T


def _values(objective: Objective, cells: Floats, outcomes: Floats) -> Floats:
    if isinstance(objective, MatchObjective):
        return outcomes[:, objective.outcome]
    return objective.sign * objective.gains(cells, outcomes)


def _headline(campaign: Campaign, progress: list[_Progress], passes: Bools) -> str:
    n_made = int((~campaign.runs.is_under_way).sum())
    if not n_made:
        return "No run has a result yet."
    parts = []
    if campaign.goal.spec:
        verb = "meets" if passes.sum() <= 1 else "meet"
        parts.append(f"{passes.sum() or 'None'} of {counted(n_made, 'run')} {verb} the spec.")
    for each in progress:
        if each.best is not None:
            value = number(each.values[each.best])
            parts.append(f"The best {each.objective.name} is {value}, in run {each.best + 1}.")
    return " ".join(parts) or "No run has given a result yet."


def _leaders(progress: list[_Progress], passes: Bools) -> list[int]:
    """Return the best runs that meet the spec, taking turns among the objectives."""
    rankings = [np.argsort(-each.gains, kind="stable") for each in progress]
    order = np.ravel(rankings, order="F").tolist() if rankings else range(len(passes))
    return [run for run in dict.fromkeys(order) if passes[run]][:_MOST_LEADERS]


def _recipe(campaign: Campaign, row: Floats) -> list[tuple[str, str]]:
    """Return a run's inputs with their values, except for the ingredients that it leaves out."""
    space = campaign.space
    is_shown = ~(space.named_in(space.counts) & (row == 0))
    return [
        (one.name, cell_text(as_column(one, row[[column]])[0]))
        for column, one in enumerate(space.inputs)
        if is_shown[column]
    ]


def _results(campaign: Campaign, run: int) -> list[tuple[str, str]]:
    results = []
    for target, value in enumerate(campaign.runs.results[run].tolist()):
        text, levels = number(value), campaign.levels.get(target)
        if levels is not None and value in levels.values:
            text = levels.labels[levels.values.tolist().index(value)]
        results.append((campaign.targets[target], text))
    return results


def _reasons(
    campaign: Campaign, answer: Answer, progress: list[_Progress], place: int
) -> list[str]:
    """Say what one new run is expected to give, and what it tries that no earlier run has."""
    row, reasons = answer.cells[[place]], []
    mean, lower, upper = (_outcomes(answer, part[[place]]) for part in answer.predicted)
    if np.isnan(mean).all():
        reasons.append("It fills a gap between the other runs.")
    elif "p_pass" in answer.rows.columns and (chance := answer.rows["p_pass"][place]) is not None:
        reasons.append(f"Its chance of meeting the spec is {chance:.0%}.")
    for each in progress:
        ends = [float(_values(each.objective, row, part)[0]) for part in (mean, lower, upper)]
        if not np.isnan(ends[0]):
            gains = [each.objective.gains(row, part)[0] for part in (mean, lower, upper)]
            reasons.append(_prospect(each, ends, gains))
    earlier = np.vstack([campaign.runs.cells, answer.cells[:place]])
    if firsts := _firsts(campaign, row[0], earlier):
        reasons.append(f"It is the first run with {', '.join(firsts[:_MOST_NAMED])}.")
    return reasons


def _prospect(progress: _Progress, values: list[float], gains: list[float]) -> str:
    """Compare one objective's prediction, and the ends of its interval, with the best so far."""
    objective, (mean, lower, upper) = progress.objective, map(number, values)
    text = f"{objective.name} is predicted as {mean} ({lower} to {upper})"
    if isinstance(objective, InputObjective):
        text = f"{objective.name} is {mean}"
    if progress.best is None:
        return f"{text}."
    best, best_gain = number(progress.values[progress.best]), progress.gains[progress.best]
    if isinstance(objective, MatchObjective) and values[1] <= objective.value <= values[2]:
        gains = [*gains, 0.0]
    if gains[0] > best_gain:
        return f"{text}, which beats the best so far, {best}."
    if max(gains) > best_gain:
        return f"{text}, which is uncertain enough to beat the best so far, {best}."
    return f"{text}, against the best so far, {best}."


def _firsts(campaign: Campaign, row: Floats, earlier: Floats) -> list[str]:
    """Name the levels, the ingredients and the extremes that a run is the first to try."""
    space, firsts = campaign.space, []
    is_counted, has_results = space.named_in(space.counts), campaign.runs.has_result.any()
    for column in np.flatnonzero(campaign.coordinates.is_used) if len(earlier) else []:
        one, value, tried = space.inputs[column], row[column], earlier[:, column]
        if one.kind == "category":
            if value not in tried:
                firsts.append(f"{one.name} {one.levels[int(value)]}")
        elif is_counted[column]:
            if value and not tried.any():
                firsts.append(one.name)
        elif has_results and not np.fmin.reduce(tried) <= value <= np.fmax.reduce(tried):
            firsts.append(f"{one.name} this {'high' if value > np.fmax.reduce(tried) else 'low'}")
    return firsts


def _picture(draw: Callable[[Path], None]) -> str:
    """Return a figure as a data URL, so that the image needs no file."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "figure.svg")
        draw(path)
        return f"data:image/svg+xml;base64,{base64.b64encode(path.read_bytes()).decode()}"


def _draw_progress(
    campaign: Campaign, progress: list[_Progress], passes: Bools, path: Path
) -> None:
    runs = campaign.runs
    numbers = np.arange(1, len(passes) + 1)
    n_panels = len(progress)
    if campaign.goal.spec:
        n_panels += 1
    with drawing(path, size=(8, 0.7 + 2.3 * n_panels)) as figure:
        figure.set_layout_engine("constrained")
        panels = figure.subplots(n_panels, squeeze=False, sharex=True)[:, 0]
        for axes, each in zip(panels, progress, strict=False):
            _draw_objective(axes, each, numbers, ~runs.is_under_way)
        if campaign.goal.spec:
            panels[-1].step(numbers, passes.cumsum(), ACCENT, where="post")
            panels[-1].set(ylabel="runs that meet the spec", ylim=(-0.1, passes.sum() + 1))
            panels[-1].yaxis.set_major_locator(MaxNLocator(integer=True))
        if runs.is_failed.any():
            failed, bottom = numbers[runs.is_failed], panels[0].get_xaxis_transform()
            panels[0].plot(
                failed, 0 * failed + 0.04, "x", c=CONTRAST, transform=bottom, label="failed"
            )
        panels[-1].set_xlabel("run")
        panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
        add_legend(figure)


def _draw_objective(axes: Axes, progress: _Progress, numbers: Ints, is_made: Bools) -> None:
    counts = ~np.isnan(progress.gains)
    if (misses := is_made & ~counts & ~np.isnan(progress.values)).any():
        label = "outside the spec"
        axes.plot(numbers[misses], progress.values[misses], "o", c=MUTED, mfc="none", label=label)
    axes.plot(numbers[counts], progress.values[counts], "o", c=ACCENT, label="result")
    best_gains = np.fmax.accumulate(progress.gains)
    leaders = np.maximum.accumulate(np.where(progress.gains == best_gains, numbers - 1, 0))
    best = np.where(np.isnan(best_gains), np.nan, progress.values[leaders])
    axes.step(numbers, best, ACCENT, where="post", label="best so far")
    if isinstance(progress.objective, MatchObjective):
        axes.axhline(progress.objective.value, c=CONTRAST, lw=0.8, label="value to match")
    axes.set_ylabel(wrapped(progress.objective.name))
