"""`suggest`, which answers a question about a fitted model with a table of rows."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from mtreg.base import limits
from mtreg.base.errors import InputError
from mtreg.base.findings import Finding, warn_of
from mtreg.base.params import draw_seed
from mtreg.base.text import number
from mtreg.design.answer import COVERAGE, Answer, Predicted, too_few_rows
from mtreg.design.batch import chances_of_passing, choose_batch
from mtreg.design.candidates import (
    Candidates,
    as_candidate_table,
    is_empty,
    read_figures,
    with_figures,
)
from mtreg.design.feasibility import check_feasible
from mtreg.design.field_posterior import FieldPosterior
from mtreg.design.model_posterior import ModelPosterior
from mtreg.design.objectives import Goal, InputObjective
from mtreg.design.patterns import keep_patterns
from mtreg.design.posterior import read_tolerance
from mtreg.design.question import Question, under_key
from mtreg.design.space import Space
from mtreg.design.success import SuccessModel, are_spoilt
from mtreg.design.task import Task
from mtreg.design.training_space import PastRuns, by_model_input, model_inputs
from mtreg.features.encoders import NEW
from mtreg.io import frames
from mtreg.io.names import distinct_names, match_column
from mtreg.model.diagnostics import diagnose
from mtreg.model.field import FieldModel
from mtreg.model.field_prediction import FieldPrediction
from mtreg.model.fitted import FittedModel, fitted_model
from mtreg.model.prediction import Prediction
from mtreg.numerics.arrays import Floats


def suggest(
    model: Any,
    *,
    spec: Mapping[str, Any] | None = None,
    maximize: str | Iterable[str] | None = None,
    minimize: str | Iterable[str] | None = None,
    match: Mapping[str, Any] | None = None,
    vary: Mapping[str, Any] | None = None,
    where: str | Iterable[str] | None = None,
    tolerance: Mapping[str, float] | None = None,
    candidates: Any = None,
    explore: bool = False,
    pending: Any = None,
    n: int = 5,
    confidence: float = 0.8,
    random_state: Any = None,
) -> pl.DataFrame:
    """Find inputs that give the results you want, or the experiments to run next.

    The rows also keep what all the training rows keep, unless `vary` or `where` says otherwise: a
    total among the inputs, columns that occur only in fixed combinations, the number of ingredients
    in a recipe, and an input's scale.

    Parameters
    ----------
    model
        Any fitted model of mtreg's.
    spec : dict of {target: (low, high)}
        The allowed range of each target, or of a summary such as "max(p_*)". None leaves a side
        open.
    maximize, minimize : list of str
        Targets, summaries of targets, or formulas such as "0.11*cement + 0.04*slag". A formula may
        use the inputs, and any column of numbers in `candidates`.
    match : dict of {target: value}
        Targets to bring as near as possible to a value.
    vary : dict of {input: values}
        A tuple (low, high) or {"low": ..., "high": ...} is a range, a list holds choices, and
        anything else is a fixed value. A range may also have a "step", or "log": True. Other inputs
        range over their training values. One whose training values are all whole stays whole,
        unless its range is given in floats.
    where : list of str
        Rules such as "a + b + c = 100", "count(a, b, c) <= 2", "a * b <= 10" or
        "heat <= 100 if solvent == 'water'". Names that hold an operator go in `backticks`.
    tolerance : dict of {input: float}
        The standard deviation with which an input can be set. `p_pass` includes it.
    candidates : table
        Rows to choose from, instead of a space to search. `vary` and `where` filter them.
    explore : bool
        True gives the experiments that are expected to gain most, not the best guesses.
    pending : table
        Rows that are already under way.
    n : int
        How many rows to return.
    confidence : float
        Best guesses pursue the objectives among rows with at least this chance of passing.

    Returns
    -------
    polars.DataFrame
        Best first: the inputs; each target with `NAME_lower` and `NAME_upper`, which together hold
        all targets with a chance of 90%; each formula and summary; `p_pass` if there is a spec; and
        `unusual`.

    Examples
    --------
    >>> import mtreg
    >>> heat = [100 + 5 * step for step in range(21)]
    >>> hardness = [0.2 * value + value % 3 / 10 for value in heat]
    >>> model = mtreg.make_model("gp").fit({"heat": heat}, {"hardness": hardness})
    >>> rows = mtreg.suggest(model, spec={"hardness": (30.9, None)}, minimize=["heat"], n=1)
    >>> 154 < rows["heat"][0] < 160
    True
    """
    question = Question(
        spec=spec,
        maximize=maximize,
        minimize=minimize,
        match=match,
        vary=vary,
        where=where,
        tolerance=tolerance,
        candidates=candidates,
        explore=explore,
        pending=pending,
        n=n,
        confidence=confidence,
        random_state=random_state,
    )
    found = answer(fitted_model(model), question)
    warn_of(found.findings)
    return found.rows


def answer(model: FittedModel, question: Question, *, private: bool = False) -> Answer:
    """Do the work of `suggest`, and return its findings instead of warning of them.

    `private` is for callers who must learn nothing of the training rows. The search then does not
    leave those rows out, since a refusal would confirm a guessed recipe.
    """
    training = model.require_training("suggestions")
    model.leading.require_errors("suggestions")
    n_inputs = len(model.encoding.columns)
    limits.check_search(n_inputs, limits.MAX_SEARCH_INPUTS, "inputs")
    rng = np.random.default_rng(draw_seed(question.random_state))
    inputs, findings = model_inputs(model, question.vary), list[Finding]()
    table = None
    listed: Floats = np.empty((0, n_inputs))
    if question.candidates is not None:
        table = as_candidate_table(question.candidates)
        listed = _read_rows(model, table, "candidates", findings)
        figures, values = read_figures(table, _figure_names(model, table, question))
        inputs, listed = [*inputs, *figures], np.hstack([listed, values])

    stated = space = Space.read(inputs, question.where, model.targets.names)
    goal = Goal.read(question, space, model.targets.names, model.targets.levels)
    if goal.is_empty and not question.explore:
        raise InputError(
            "Say what you want: a spec, something to maximize, minimize or match, or to explore."
        )
    tolerance = read_tolerance(by_model_input(model, question.tolerance, "tolerance"), space)
    pending = with_figures(_read_pending(model, question.pending, findings), listed)
    candidates = None if table is None else Candidates.allowed(table, listed, space, goal)
    if candidates is None:
        check_feasible(space)
        space = keep_patterns(space, training.cells, private=private)

    history = PastRuns.of(training, None if table is None or private else listed[:, :n_inputs])
    kind = FieldPosterior if isinstance(model, FieldModel) else ModelPosterior
    posterior = kind(model, goal, lambda cells: cells[:, :n_inputs])
    task = Task(space, goal, posterior, with_figures(history.measured, listed))
    if not (question.explore and (table is not None or _spans_the_data(model, stated))):
        task = _among_usual_rows(task, model)
    if not (private and table is not None):
        task = _avoiding_failures(task, model, history, explore=question.explore)
    cells = choose_batch(
        task,
        question,
        candidates=None if candidates is None else candidates.cells,
        guides=history.stand_ins(rng, space.is_category[:n_inputs]),
        is_tried=lambda cells: history.is_tried(cells[:, :n_inputs]) & (not private),
        pending=pending,
        tolerance=tolerance,
        rng=rng,
    )
    others = "under way" if private else "training rows or under way"
    if not len(cells):
        raise InputError(
            f"Every row that is allowed is {'' if private else 'a training row or '}under way. "
            "Allow more rows, with wider ranges or other candidates."
        )

    chances = chances_of_passing(task, cells, tolerance)
    findings += too_few_rows(len(cells), question.n, others) + _unusual_rows(task, cells)
    if not question.explore:
        findings += _unlikely_rows(task, cells, chances, question.confidence)
    prediction = posterior.predict(cells)
    predicted = Predicted.of(prediction)
    columns = [*_input_columns(model, cells), *_result_columns(model, goal, cells, prediction)]
    if goal.spec:
        columns.append(pl.Series("p_pass", chances))
    columns.append(pl.Series("unusual", prediction.unusual))
    rows = pl.DataFrame(dict(zip(distinct_names([c.name for c in columns]), columns, strict=True)))
    if candidates is not None and model.encoding.schema.is_named:
        rows = _with_own_columns(rows, candidates, cells, space)
    kept = [rule.text for rule in space.rules[len(stated.rules) :]]
    tried, targets = with_figures(training.cells, listed), model.targets.names
    results = model.training_targets()
    return Answer(rows, findings, space, goal, targets, cells, predicted, tried, results, kept)


def _read_rows(model: FittedModel, table: Any, key: str, findings: list[Finding]) -> Floats:
    """Return the cells of a user's table, and note new categories and missing values."""
    with under_key(key):
        rows = model.rows(table)
        found = diagnose(model, rows, with_spread=True)
    # Unusual rows are not reported here, since the search avoids them.
    findings += replace(found, n_unusual_rows=0, n_far_rows=0).findings()
    return rows.cells


def _read_pending(model: FittedModel, pending: Any, findings: list[Finding]) -> Floats:
    if pending is None or is_empty(pending):
        return np.empty((0, len(model.encoding.columns)))
    cells = _read_rows(model, pending, "pending", findings)
    limits.check_search(len(cells), limits.MAX_PENDING, "pending rows")
    return cells


def _figure_names(model: FittedModel, table: Any, question: Question) -> list[str]:
    """Return the candidates' columns that the model does not know, but the question uses."""
    known = [*model.encoding.columns, *model.targets.names]
    names = (frames.column_names(table) or []) if model.encoding.schema.is_named else []
    return [name for name in names if question.mentions(name) and not match_column(name, known)]


def _spans_the_data(model: FittedModel, space: Space) -> bool:
    """Tell whether `vary` states every range and reaches the edge of the data, as a plan does."""
    training = model.require_training("suggestions")
    is_range = (space.span > 0) & np.isin(model.encoding.kinds, ["number", "date"])
    reaches = (space.low <= training.low) | (space.high >= training.high)
    return bool(space.is_stated[is_range].all() and reaches[is_range].any())


def _among_usual_rows(task: Task, model: FittedModel) -> Task:
    """Keep the search near the training rows, except where `vary` leaves their ranges."""
    training, n_inputs = model.require_training("suggestions"), len(model.encoding.columns)
    is_stated = task.space.is_stated[:n_inputs]

    def domain_distance(cells: Floats) -> Floats:
        cells = cells[:, :n_inputs]
        cells = np.where(is_stated, np.clip(cells, training.low, training.high), cells)
        return model.require_domain().distance(model.encoding.expand(cells))

    return task if model.domain is None else replace(task, domain_distance=domain_distance)


def _avoiding_failures(task: Task, model: FittedModel, history: PastRuns, *, explore: bool) -> Task:
    """Steer the search away from the training rows that gave no result.

    Best guesses avoid them only if they follow a pattern, since a result may be missing by chance.
    """
    is_spoilt = are_spoilt(history.training.Y, model.targets.levels)
    if (history.has_result | history.is_planned).all() and not is_spoilt.any():
        return task
    expand, n_inputs = model.encoding.expand, len(model.encoding.columns)
    is_made, succeeded = ~history.is_planned, history.has_result & ~is_spoilt
    success = SuccessModel.fit(expand(history.training.cells[is_made]), succeeded[is_made])
    if not (explore or success.has_skill):
        return task
    return task.avoiding(success, lambda cells: expand(cells[:, :n_inputs]))


def _unusual_rows(task: Task, cells: Floats) -> list[Finding]:
    n_unusual = int((task.domain_distance(cells) > task.farthest).sum())
    if not n_unusual:
        return []
    message = (
        f"Too few of the allowed rows are like the training rows, so {n_unusual} of the "
        f"{len(cells)} suggested are unusual. Their predictions may be far off."
    )
    return [Finding("unusual", message)]


def _unlikely_rows(task: Task, cells: Floats, chances: Floats, confidence: float) -> list[Finding]:
    """Return a finding that names the binding limit, if a row is not likely to meet the spec."""
    goal, is_unlikely = task.goal, chances < confidence
    if not is_unlikely.any() or not len(goal.limited):
        return []
    row = int(is_unlikely.argmax())
    forecast = task.posterior.forecast(cells[[row]])
    mean, std = forecast.mean[0], forecast.std[0]
    outcome = int(goal.limited[goal.log_chances(mean, std, goal.limited).argmin()])
    name, (low, high) = goal.outcomes[outcome].name, goal.limits[:, outcome]
    limit = f"{low:g} to {high:g}"
    if np.isinf([low, high]).any():
        limit = f"at least {low:g}" if np.isinf(high) else f"at most {high:g}"
    found = "No row that was found is"
    if n_likely := int((~is_unlikely).sum()):
        found = f"Only {n_likely} of the {len(chances)} rows {'is' if n_likely == 1 else 'are'}"
    message = (
        f"{found} likely to meet the spec: the nearest miss has a chance of "
        f"{int(100 * chances[row])}%, not {confidence:.0%}. The limit that binds is {name!r}, "
        f"{limit}: there it is predicted as {number(mean[outcome])} ± {number(std[outcome])}."
    )
    return [Finding("spec", message, "Loosen that limit, or explore.", (name,))]


def _input_columns(model: FittedModel, cells: Floats) -> list[pl.Series]:
    """Return the inputs as a user would write them. Whole numbers stay whole, if they can."""
    cells = cells[:, : len(model.encoding.columns)]
    is_number = np.equal(model.encoding.kinds, "number")
    is_whole = model.require_training("suggestions").is_whole & is_number
    is_whole &= ~(cells % 1 > 0).any(axis=0) & ~(np.abs(cells) > 2**53).any(axis=0)
    columns = zip(model.encoding.table(cells), is_whole, strict=True)
    return [column.cast(pl.Int64) if whole else column for column, whole in columns]


def _result_columns(
    model: FittedModel, goal: Goal, cells: Floats, prediction: Prediction
) -> list[pl.Series]:
    """Return each target with its interval, or for a field only the goal's outcomes."""
    if isinstance(prediction, FieldPrediction):
        names, summaries = [outcome.name for outcome in goal.outcomes], []
        predicted = Predicted(*prediction.summarise(goal.outcomes, COVERAGE))
    else:
        names, predicted = model.targets.names, Predicted.of(prediction)
        summaries = [outcome for outcome in goal.outcomes if outcome.statistic is not None]
    by_suffix = dict(zip(["", "_lower", "_upper"], predicted, strict=True))
    columns = [
        pl.Series(name + suffix, values[:, target])
        for target, name in enumerate(names)
        for suffix, values in by_suffix.items()
    ]
    columns += [pl.Series(summary.name, summary.of(predicted.mean)) for summary in summaries]
    for objective in goal.objectives:
        if isinstance(objective, InputObjective) and objective.name not in model.encoding.columns:
            columns.append(pl.Series(objective.name, objective.formula.values(cells)))
    return columns


def _with_own_columns(
    rows: pl.DataFrame, candidates: Candidates, cells: Floats, space: Space
) -> pl.DataFrame:
    """Add the candidates' other columns to the rows, and restore the names of new categories."""
    has_new = (cells == NEW).any(axis=0) & space.is_category
    with_new = {name for name, is_new in zip(space.names, has_new, strict=True) if is_new}
    own = candidates.columns_of(cells)
    matches = {match_column(name, [column.name for column in own]): name for name in rows.columns}
    for column in own:
        if column.name not in matches or matches[column.name] in with_new:
            rows = rows.with_columns(column.alias(matches.get(column.name, column.name)))
    return rows
