"""`next_runs`: the next round of a campaign, from its plan and the runs so far."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from mtreg.base.errors import InputError
from mtreg.base.findings import warn_of
from mtreg.base.params import draw_seed
from mtreg.data.dataset import Dataset
from mtreg.design.answer import Answer, Predicted, too_few_rows
from mtreg.design.batch import chances_of_passing, choose_batch
from mtreg.design.campaign_setup import Campaign
from mtreg.design.feasibility import feasible_rows
from mtreg.design.first_design import FirstDesign
from mtreg.design.inputs import spans_decades
from mtreg.design.model_posterior import ModelPosterior
from mtreg.design.objectives import Goal
from mtreg.design.question import Question
from mtreg.design.search import is_among
from mtreg.design.sheets import as_column
from mtreg.design.space import Space
from mtreg.design.success import SuccessModel, are_spoilt
from mtreg.design.task import Task
from mtreg.io.loaded import ReadOptions
from mtreg.io.names import distinct_names, match_column
from mtreg.model.fitted import FittedModel, fitted_model
from mtreg.numerics.arrays import Bools, Floats

FEWEST_RESULTS = 5  # the results that a target needs before it is modelled
_MOST_ENUMERATED = 5000  # a space with no more rows is searched whole
_POOL_SIZE = 1000
_WIDE_RATIO = 5  # a target's results are wide if the greatest is over this many times the least


def next_runs(
    runs: Any = None,
    *,
    vary: Mapping[str, Any] | None = None,
    where: str | Iterable[str] | None = None,
    candidates: Any = None,
    spec: Mapping[str, Any] | None = None,
    maximize: str | Iterable[str] | None = None,
    minimize: str | Iterable[str] | None = None,
    match: Mapping[str, Any] | None = None,
    levels: Mapping[str, Sequence[Any]] | None = None,
    descriptors: Mapping[str, Any] | None = None,
    tolerance: Mapping[str, float] | None = None,
    pending: Any = None,
    explore: bool = True,
    n: int = 8,
    confidence: float = 0.8,
    random_state: Any = None,
) -> pl.DataFrame:
    """Choose the next runs of a campaign, from the table of the runs so far.

    The first runs fill the space that `vary` and `where` allow. Once a target has five results that
    are not all equal, a Gaussian process is fitted, and the runs are those expected to gain most.
    Nothing is kept between calls. The arguments that are not listed here are those of `suggest`.

    Parameters
    ----------
    runs : table, path or None
        A column for each input and each target; other columns are ignored. A row whose targets are
        all empty is under way. The word "failed" in a target marks a run that gave no result.
    vary : dict of {input: values}
        The inputs. Without it, they are the columns of `candidates`. The targets are the other
        names that `spec`, `maximize`, `minimize` and `match` use.
    levels : dict of {target: list}
        The grades of a target, lowest first.
    descriptors : dict of {input: table or path}
        Numbers that describe each level of a category, with the levels in the first column. What
        is learned of one level then carries over to similar ones, even if they were never tried.
    explore : bool
        False gives the best guesses instead of the most useful experiments, as for a last round.

    Returns
    -------
    polars.DataFrame
        The inputs; each target, empty, to be filled in; and, once there is a model,
        `NAME_predicted`, `NAME_lower`, `NAME_upper` and, with a spec, `p_pass`.

    Examples
    --------
    >>> import mtreg, polars as pl
    >>> plan = {"vary": {"heat": {"low": 20, "high": 90, "step": 5}}, "maximize": "yield"}
    >>> runs = mtreg.next_runs(None, n=6, random_state=0, **plan)
    >>> runs = runs.with_columns((90 - (pl.col("heat") - 70) ** 2 / 40).alias("yield"))
    >>> mtreg.next_runs(runs, n=2, random_state=0, **plan).columns
    ['heat', 'yield', 'yield_predicted', 'yield_lower', 'yield_upper']
    """
    question = Question(
        vary=vary,
        where=where,
        candidates=candidates,
        spec=spec,
        maximize=maximize,
        minimize=minimize,
        match=match,
        levels=levels,
        descriptors=descriptors,
        tolerance=tolerance,
        pending=pending,
        explore=explore,
        n=n,
        confidence=confidence,
        random_state=random_state,
    )
    found = next_round(Campaign.read([runs], question, ReadOptions()))
    warn_of(found.findings)
    return found.rows


def next_round(campaign: Campaign) -> Answer:
    """Do the work of `next_runs`, and return its findings instead of warning of them."""
    question, runs = campaign.question, campaign.runs
    seed = draw_seed(question.random_state)
    rng = np.random.default_rng(seed)
    success = _fit_success(campaign, runs.is_failed | are_spoilt(runs.results, campaign.levels))
    candidates = campaign.candidates
    listed = _enumerated(campaign.space) if candidates is None else candidates.cells
    if listed is not None:
        used = campaign.coordinates.is_used
        listed = listed[~is_among(listed[:, used], runs.cells[:, used])]
        if not len(listed):
            raise InputError(
                "Every run that the plan allows has been made or is under way. (A row whose "
                "targets are all empty is under way.) Allow more, under vary or candidates."
            )

    predicted, chances = np.full((3, question.n, len(campaign.targets)), np.nan), None
    modelled = _targets_to_model(campaign)
    if goal := _goal_within(campaign, modelled):
        posterior = ModelPosterior(_fit(campaign, modelled, seed), goal, campaign.coordinates)
        task = Task(campaign.space, goal, posterior, runs.cells[runs.has_result])
        if success is not None and (question.explore or success.has_skill):
            task = task.avoiding(success, campaign.coordinates, is_tested=not runs.is_failed.any())
        cells = choose_batch(
            task,
            question,
            candidates=listed,
            guides=task.measured,
            is_tried=lambda cells: is_among(cells, runs.cells),
            pending=runs.cells[runs.is_under_way],
            tolerance=campaign.tolerance,
            rng=rng,
        )
        predicted = predicted[:, : len(cells)]
        if len(cells):
            predicted[:, :, modelled] = Predicted.of(posterior.predict(cells))
            chances = _chances(campaign, task, cells)
    else:
        cells = _fill_space(campaign, listed, success, rng)
        predicted = predicted[:, : len(cells)]
    if not len(cells):
        raise InputError("No run was found that is new. Allow more, under vary or where.")

    rows = _as_table(campaign, cells, Predicted(*predicted), chances)
    findings = campaign.findings + too_few_rows(len(cells), question.n, "made or under way")
    return Answer(
        rows=rows,
        findings=findings,
        space=campaign.space,
        goal=campaign.goal,
        targets=campaign.targets,
        cells=cells,
        predicted=Predicted(*predicted),
        tried=runs.cells,
        results=runs.results,
    )


def _fit_success(campaign: Campaign, is_failed: Bools) -> SuccessModel | None:
    runs = campaign.runs
    if not is_failed.any():
        return None
    is_made = ~runs.is_under_way
    return SuccessModel.fit(campaign.coordinates(runs.cells[is_made]), ~is_failed[is_made])


def _chances(campaign: Campaign, task: Task, cells: Floats) -> Floats:
    """Return each run's chance of giving results that meet the spec, or NaN if it is not known."""
    if len(task.goal.spec) < len(campaign.goal.spec):
        return np.full(len(cells), np.nan)
    chances = chances_of_passing(task, cells, campaign.tolerance)
    # The chance of failing a pass/fail test is already included, as that of its target.
    success = _fit_success(campaign, campaign.runs.is_failed)
    return chances if success is None else chances * success.chance(campaign.coordinates(cells))


def _enumerated(space: Space) -> Floats | None:
    """Return every row of a small space whose inputs are all discrete, or None for any other."""
    if not (space.is_discrete | (space.span == 0)).all():
        return None
    n_steps = np.round(space.span / np.where(space.step > 0, space.step, np.inf)).astype(int)
    sizes = [len(space.choices.get(at, [0])) + count for at, count in enumerate(n_steps.tolist())]
    if math.prod(sizes) > _MOST_ENUMERATED:
        return None
    values = [
        space.choices.get(at, np.linspace(one.low, one.high, size))
        for at, (one, size) in enumerate(zip(space.inputs, sizes, strict=True))
    ]
    cells = space.snap(np.array(list(product(*values))))
    return cells[space.contains(cells)]


def _fill_space(
    campaign: Campaign,
    listed: Floats | None,
    success: SuccessModel | None,
    rng: np.random.Generator,
) -> Floats:
    pool = feasible_rows(campaign.space, _POOL_SIZE, rng) if listed is None else listed
    if success is not None:
        chances = success.chance(campaign.coordinates(pool))
        is_hopeful = chances >= min(success.least_chance, float(np.quantile(chances, 0.8)))
        if is_hopeful.sum() >= campaign.question.n:
            pool = pool[is_hopeful]
    # Rows that the design composes itself would not be checked for their chance of success.
    design = FirstDesign(campaign.coordinates, is_listed=listed is not None or success is not None)
    return design.choose(pool, campaign.runs.cells, campaign.question.n, rng)


def _targets_to_model(campaign: Campaign) -> list[int]:
    """Return the targets that have enough varying results for a model.

    Return none while some outcome is constant and outside the specification.
    """
    results, goal = campaign.runs.results, campaign.goal
    has_enough = np.count_nonzero(~np.isnan(results), axis=0) >= FEWEST_RESULTS
    if not has_enough.any():
        return []
    least, greatest = np.fmin.reduce(results), np.fmax.reduce(results)
    for outcome, (low, high) in zip(goal.outcomes, goal.limits.T, strict=True):
        is_stuck = (has_enough & (least == greatest))[outcome.targets].all()
        if is_stuck and not low <= outcome.of(least) <= high:
            return []
    return np.flatnonzero(has_enough & (least < greatest)).tolist()


def _goal_within(campaign: Campaign, modelled: list[int]) -> Goal | None:
    """Return the part of the goal that the modelled targets cover, or None if there is none."""
    question, names = campaign.question, [campaign.targets[target] for target in modelled]
    unknown = {
        outcome.name
        for outcome in campaign.goal.outcomes
        if not set(outcome.targets.tolist()) <= set(modelled)
    }
    if len(unknown) == len(campaign.goal.outcomes):
        return None

    def is_known(text: Any) -> bool:
        return match_column(str(text).strip().strip("`"), unknown) is None

    question = replace(
        question,
        spec={key: wanted for key, wanted in question.spec.items() if is_known(key)},
        match={key: value for key, value in question.match.items() if is_known(key)},
        maximize=list(filter(is_known, question.maximize)),
        minimize=list(filter(is_known, question.minimize)),
    )
    levels = {at: campaign.levels[t] for at, t in enumerate(modelled) if t in campaign.levels}
    return Goal.read(question, campaign.space, names, levels)


def _fit(campaign: Campaign, modelled: list[int], seed: int) -> FittedModel:
    from mtreg.model.making import make_model  # a first design needs no scikit-learn

    runs = campaign.runs
    # A campaign's results improve from row to row, which must not be taken for a drift in time.
    rows = np.flatnonzero(runs.is_measured[:, modelled].any(axis=1))
    rows = np.random.default_rng(0).permutation(rows)
    logged = [target for target in modelled if _suits_a_logarithm(campaign, target)]
    transforms = {campaign.targets[target]: "log" for target in logged}
    model = make_model("gp", transforms=transforms or None, random_state=seed)
    X, Y = campaign.coordinates(runs.cells[rows]), runs.as_measured[:, modelled][rows]
    levels = {
        campaign.targets[t]: campaign.levels[t].values for t in modelled if t in campaign.levels
    }
    # The fit's own findings are dropped, since they would speak of coordinates and not of inputs.
    return fitted_model(model.fit_dataset(Dataset.of(X, Y, levels=levels)))


def _suits_a_logarithm(campaign: Campaign, target: int) -> bool:
    """Tell whether a target is best modelled on a log scale.

    A logarithm sharpens the differences among small values and blurs those at the top, so it does
    not suit a target that is maximised.
    """
    goal, name, results = campaign.goal, campaign.targets[target], campaign.runs.results[:, target]
    signs = [objective.sign for objective in goal.objectives if objective.name == name]
    if target in campaign.levels or any(sign > 0 for sign in signs):
        return False
    limits = dict(zip([outcome.name for outcome in goal.outcomes], goal.limits.T, strict=True))
    low, high = limits.get(name, (-np.inf, np.inf))
    is_capped = low == -np.inf and 0 < high < np.inf
    is_wide = 0 < _WIDE_RATIO * np.nanmin(results) < np.nanmax(results)
    return bool(is_capped and is_wide and high < np.nanmax(results) / 2) or spans_decades(results)


def _as_table(
    campaign: Campaign, cells: Floats, predicted: Predicted, chances: Floats | None
) -> pl.DataFrame:
    inputs = campaign.space.inputs[: campaign.n_inputs]
    columns = [as_column(one, values) for one, values in zip(inputs, cells.T, strict=False)]
    others: list[pl.Series] = []
    if campaign.candidates is not None:
        others = campaign.candidates.columns_of(cells)
        if not campaign.question.vary:  # the candidates' columns, in their order and their types
            columns = [column for column in others if column.name in campaign.space.names]
        taken = [*(column.name for column in columns), *campaign.targets]
        others = [column for column in others if not match_column(column.name, taken)]
    for target, name in enumerate(campaign.targets):
        dtype: Any = pl.Float64
        if levels := campaign.levels.get(target):
            dtype = pl.Boolean if levels.is_pass_fail else pl.String
        columns.append(pl.Series(name, [None] * len(cells), dtype))
    if chances is not None:
        by_suffix = dict(zip(["_predicted", "_lower", "_upper"], _rounded(predicted), strict=True))
        columns += [
            pl.Series(name + suffix, values[:, target]).fill_nan(None)
            for target, name in enumerate(campaign.targets)
            for suffix, values in by_suffix.items()
        ]
        if campaign.goal.spec:
            columns.append(pl.Series("p_pass", chances.round(3)).fill_nan(None))
    columns += others
    return pl.DataFrame(dict(zip(distinct_names([c.name for c in columns]), columns, strict=True)))


def _rounded(predicted: Predicted) -> Floats:
    """Round each target to about a hundredth of its narrowest interval."""
    widths = predicted.upper - predicted.lower
    narrowest = np.fmin.reduce(np.where(widths > 0, widths, np.nan))
    scale = 10.0 ** (2 - np.floor(np.log10(np.nan_to_num(narrowest, nan=1.0, posinf=1.0))))
    return np.round(np.array(predicted) * scale) / scale + 0.0
