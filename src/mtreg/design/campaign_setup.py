"""Reading a plan and the lab's tables into a space, a goal, candidates and runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mtreg.base import limits
from mtreg.base.errors import InputError, suggestion
from mtreg.base.findings import Finding
from mtreg.data.levels import Levels, pass_fail
from mtreg.design.candidates import Candidates, with_figures
from mtreg.design.coordinates import Coordinates, read_descriptors
from mtreg.design.expressions import parse_formula
from mtreg.design.feasibility import check_feasible
from mtreg.design.inputs import Input
from mtreg.design.objectives import Goal
from mtreg.design.posterior import read_tolerance
from mtreg.design.question import Question, under_key
from mtreg.design.runs import Runs, read_runs
from mtreg.design.sheets import Sheet, stated_input
from mtreg.design.space import Space, by_input
from mtreg.io.loaded import ReadOptions
from mtreg.io.names import find_columns, match_column
from mtreg.io.values import is_empty, is_flag_word
from mtreg.numerics.arrays import Floats

_SUMMARY = re.compile(r"\s*(?:max|min|mean|sum)\s*\((.*)\)\s*", re.IGNORECASE)
_PREDICTION = re.compile(r".*_(predicted|lower|upper)|p_pass")


@dataclass(frozen=True)
class Campaign:
    question: Question
    space: Space  # the inputs, and after them any figures that only the candidates have
    n_inputs: int
    coordinates: Coordinates
    tolerance: Floats
    targets: list[str]
    levels: dict[int, Levels]  # of the pass/fail and the graded targets, by position
    goal: Goal
    candidates: Candidates | None
    runs: Runs
    findings: list[Finding]

    @classmethod
    def read(cls, sources: Sequence[Any], question: Question, options: ReadOptions) -> Self:
        """Read a plan's arguments and some tables of runs. `options` apply to files of runs."""
        inputs, listed = _read_inputs(question)
        sheets = _open_runs(sources, question, inputs, listed, options)
        columns = sheets[0].names if sheets else None
        figures = _figures(listed, question, inputs, columns)
        inputs = [one for one in inputs if not any(one.name == other.name for other in figures)]
        targets = _target_names(question, [*inputs, *figures], columns)
        levels = _read_levels(question, targets)
        space = Space.read([*inputs, *figures], question.where, targets)
        goal = Goal.read(question, space, targets, levels)
        if goal.is_empty:
            raise InputError(
                "Say what you want: a spec, or something to maximize, minimize or match."
            )

        candidates = None
        listed_cells: Floats = np.empty((0, len(inputs)))
        if listed is None:
            check_feasible(space)
        else:
            with under_key("candidates"):
                # A level that `vary` does not offer is only there to be filtered out.
                listed_cells = listed.cells(space.inputs)[1]
            candidates = Candidates.allowed(listed.table, listed_cells, space, goal)

        is_counted = space.named_in(space.counts)[: len(inputs)]
        runs, findings = Runs.planned(np.empty((0, len(inputs))), targets), list[Finding]()
        for sheet in sheets:
            if sheet.file:
                findings += sheet.file.findings
            with under_key(sheet.label or "the runs"):
                inputs, more, found = read_runs(sheet, inputs, is_counted, targets, levels)
            runs, findings = runs.joined(more), findings + found
        with under_key("pending"):
            if pending := Sheet.read(question.pending, ReadOptions(), _categories(inputs)):
                inputs, cells = pending.cells(inputs)
                runs = runs.joined(Runs.planned(cells, targets))
        limits.check_search(int(runs.is_under_way.sum()), limits.MAX_PENDING, "runs under way")
        runs = replace(runs, cells=with_figures(runs.cells, listed_cells))

        space = replace(space, inputs=[*inputs, *figures])
        others = dict.fromkeys(targets, "a target")
        stds = by_input(question.tolerance, "tolerance", space.names[: len(inputs)], others)
        return cls(
            question=question,
            space=space,
            n_inputs=len(inputs),
            coordinates=_coordinates(question, space, len(inputs), listed, others),
            tolerance=read_tolerance(stds, space),
            targets=targets,
            levels=levels,
            goal=goal,
            candidates=candidates,
            runs=runs,
            findings=findings,
        )


def targets_of(text: str, inputs: list[Input], columns: list[str] | None) -> list[str]:
    """Return the targets that one goal names: none for a formula of inputs.

    A pattern such as max(p_*) can be matched only once there are runs with `columns`.
    """
    plain = text.strip().strip("`")
    names = [one.name for one in inputs]
    if match_column(plain, names):
        return []
    if match_column(plain, columns or []):
        return [plain]
    try:
        parse_formula(text, inputs, {})
        return []
    except InputError:
        summary = _SUMMARY.fullmatch(text)
        is_formula = re.search(r"[-+*/^<=>]", text) and any(_has_word(text, n) for n in names)
        if summary is None and is_formula and plain == text.strip():
            raise
    if summary is None:
        return [plain]
    parts = [part.strip().strip("`") for part in summary[1].split(",")]
    if columns is None:
        return [part for part in parts if not re.search(r"[*?:]", part)]
    results = [c for c in columns if not (_PREDICTION.fullmatch(c) or match_column(c, names))]
    return find_columns(parts, results)


def _has_word(text: str, word: str) -> bool:
    return Question(where=text).mentions(word)


def _categories(inputs: list[Input]) -> list[str]:
    return [one.name for one in inputs if one.kind == "category"]


def _read_inputs(question: Question) -> tuple[list[Input], Sheet | None]:
    """Return the inputs of `vary`, or else those of the candidates, and the table of candidates."""

    def has_descriptors(name: str) -> bool:
        return match_column(name, map(str, question.descriptors)) is not None

    inputs = [
        stated_input(str(name), wanted, is_category=has_descriptors(str(name)))
        for name, wanted in question.vary.items()
    ]
    if question.candidates is None:
        if not inputs:
            raise InputError("Say what can be changed: give the inputs under vary, or candidates.")
        return inputs, None
    with under_key("candidates"):
        listed = Sheet.read(question.candidates, ReadOptions(), _categories(inputs))
        if listed is None:
            raise InputError("The table has no rows.")
        limits.check_search(listed.n_rows, limits.MAX_CANDIDATES, "candidates")
        names = [] if inputs else listed.names
        inputs += [
            listed.as_input(name, is_category=has_descriptors(name))
            for name in names
            if not _is_result(listed, name, question)
        ]
        if not inputs:
            raise InputError("Every column is a target. Leave at least one as an input.")
    return inputs, listed


def _is_result(listed: Sheet, name: str, question: Question) -> bool:
    """Tell whether a column of the candidates is to be measured, and so not known beforehand."""
    if match_column(name, map(str, [*question.spec, *question.match, *question.levels])):
        return True
    aims = [text.strip().strip("`") for text in [*question.maximize, *question.minimize]]
    return match_column(name, aims) is not None and any(map(is_empty, listed.as_written(name)))


def _open_runs(
    sources: Sequence[Any],
    question: Question,
    inputs: list[Input],
    listed: Sheet | None,
    options: ReadOptions,
) -> list[Sheet]:
    # Rows pasted under those of a first design have more cells than its header: the predictions.
    known = [*(one.name for one in inputs), *(listed.names if listed else [])]
    aims = [
        text for text in [*question.maximize, *question.minimize] if not _is_formula(text, known)
    ]
    n_targets = len({str(text).casefold() for text in [*question.spec, *question.match, *aims]})
    spare_cells = 3 * n_targets  # NAME_predicted, NAME_lower and NAME_upper
    if question.spec:
        spare_cells += 1  # p_pass
    options = replace(options, spare_cells=spare_cells)
    sheets = (Sheet.read(source, options, _categories(inputs)) for source in sources)
    return [sheet for sheet in sheets if sheet is not None]


def _is_formula(text: str, names: list[str]) -> bool:
    try:
        parse_formula(text, [Input(name) for name in dict.fromkeys(names)], {})
    except InputError:
        return match_column(text.strip().strip("`"), names) is not None
    return True


def _figures(
    listed: Sheet | None, question: Question, inputs: list[Input], columns: list[str] | None
) -> list[Input]:
    """Return the candidates' columns that the model does not learn from, such as a cost or an id.

    With `vary`, these are the other columns that the question uses. Without it, they are those
    that the question uses or that only label the rows, if the runs lack them.
    """
    if listed is None:
        return []
    with under_key("candidates"):
        if question.vary:
            stated = [one.name for one in inputs]
            others = [name for name in listed.names if not match_column(name, stated)]
            used = [
                n for n in others if question.mentions(n) and not _is_result(listed, n, question)
            ]
            return [listed.as_input(name) for name in used]
        absent = [one for one in inputs if columns and not match_column(one.name, columns)]
        return [
            one for one in absent if question.mentions(one.name) or listed.is_identifier(one.name)
        ]


def _target_names(question: Question, inputs: list[Input], columns: list[str] | None) -> list[str]:
    targets: list[str] = []
    for key in ("maximize", "minimize", "match", "spec"):
        for text in map(str, getattr(question, key)):
            with under_key(key):
                names = targets_of(text, inputs, columns)
                if not names and key in ("match", "spec") and not _SUMMARY.fullmatch(text):
                    raise InputError(f"{text!r} is known before a run. Limit it under where.")
            targets += [name for name in names if not match_column(name, targets)]
    return targets


def _read_levels(question: Question, targets: list[str]) -> dict[int, Levels]:
    """Return the levels of the graded targets, and of those that the spec wants passed."""
    levels = {}
    for key, wanted in question.spec.items():
        name = match_column(str(key), targets)
        if name and isinstance(wanted, bool | np.bool_ | str) and is_flag_word(wanted):
            levels[targets.index(name)] = pass_fail(wanted)
    with under_key("levels"):
        for key, grades in question.levels.items():
            name = match_column(str(key), targets)
            if name is None:
                raise InputError(f"No goal uses {key!r}. {suggestion(str(key), targets)}")
            levels[targets.index(name)] = Levels.of_grades(grades, name)
    return levels


def _coordinates(
    question: Question, space: Space, n_inputs: int, listed: Sheet | None, others: dict[str, str]
) -> Coordinates:
    descriptors = {}
    names = space.names[:n_inputs]
    for column, source in by_input(question.descriptors, "descriptors", names, others).items():
        with under_key(f"descriptors of {names[column]!r}"):
            sheet = Sheet.read(source, ReadOptions())
            descriptors[column] = read_descriptors(sheet, space.inputs[column])
    is_used = np.arange(len(space.inputs)) < n_inputs
    if listed is not None and not question.vary:
        labels = [c for c, name in enumerate(names) if listed.is_identifier(name)]
        is_used[[column for column in labels if column not in descriptors]] = False
    return Coordinates.of(space, is_used if is_used.any() else ~is_used, descriptors)
