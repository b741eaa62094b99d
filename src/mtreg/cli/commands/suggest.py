from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from mtreg.base.errors import InputError
from mtreg.cli import options
from mtreg.cli.options import option
from mtreg.cli.planning import PlanSeed, question_of, show_answer
from mtreg.cli.terminal import tell

if TYPE_CHECKING:
    import polars as pl

    from mtreg.cli.saved import SavedModel
    from mtreg.design.question import Question
    from mtreg.features.encoding import Encoding

_Texts = list[str] | None


def suggest(
    model_path: options.Model,
    *,
    spec: Annotated[
        _Texts,
        option(
            "--spec NAME=LOW:HIGH", "A target's specification; a side may be left out. Repeatable."
        ),
    ] = None,
    maximize: Annotated[
        _Texts, option("--maximize WHAT", "A target, or a formula of inputs. Repeatable.")
    ] = None,
    minimize: Annotated[
        _Texts, option("--minimize WHAT", 'The same, such as "0.11*cement + 0.04*slag".')
    ] = None,
    match: Annotated[
        _Texts, option("--match NAME=VALUE", "A value for a target to come near. Repeatable.")
    ] = None,
    vary: Annotated[
        _Texts,
        option(
            "--vary NAME=VALUES",
            "LOW:HIGH, LOW:HIGH:STEP, LOW:HIGH:log, choices A,B or one value. Repeatable.",
        ),
    ] = None,
    where: Annotated[
        _Texts,
        option("--where TEXT", 'A rule, such as "a + b = 100" or "count(a, b) <= 1". Repeatable.'),
    ] = None,
    tolerance: Annotated[
        _Texts,
        option("--tolerance NAME=STD", "How precisely an input can be set. Repeatable."),
    ] = None,
    plan_path: Annotated[
        str | None, option("--plan PLAN.toml", "Read these options from a plan; others add to it.")
    ] = None,
    candidates: Annotated[
        str | None, option("--from TABLE", "Choose among the rows of this table.")
    ] = None,
    explore: Annotated[
        bool, option("--explore", "Suggest experiments to run, not the best guesses.")
    ] = False,
    pending: Annotated[
        str | None, option("--pending TABLE", "Rows that are already under way.")
    ] = None,
    count: Annotated[int | None, option("-n N", "How many rows; 5 by default.", min=1)] = None,
    confidence: Annotated[
        float | None,
        option("--confidence P", "The chance of passing that a best guess needs; 0.8 by default."),
    ] = None,
    path: Annotated[
        str | None,
        option("-o --output FILE", "A .csv, .tsv, .xlsx or .parquet file, not standard output."),
    ] = None,
    plot: Annotated[
        str | None, option("--plot FILE", "Draw the trade-off, as .png, .svg or .pdf.")
    ] = None,
    reading: options.Reading,
    seed: PlanSeed = None,
    output: options.Output,
) -> None:
    """Find inputs that give the results you want, or the experiments to run next.

    An input that --vary leaves out ranges over its training values. One whose training values are
    all whole stays whole, unless its range has a decimal point.

    \b
    Example:
      mtreg suggest mixes.mtr --spec strength=35: --minimize "0.11*cement + 0.04*slag"
    """
    from mtreg.base.findings import warn_of
    from mtreg.cli.outputs import files_of
    from mtreg.cli.predictions import parse_spec
    from mtreg.cli.saved import SavedModel
    from mtreg.design.plan import Plan
    from mtreg.design.suggestions import answer
    from mtreg.io.files.grid import NoRowsError
    from mtreg.io.writing import check_table_output, write_table

    plan = None if plan_path is None else Plan.read(plan_path)
    if path is not None:
        sources = files_of(filter(None, [model_path, candidates, pending]))
        check_table_output(path, inputs=[*sources, *(plan.files if plan else [])])
    if plot is not None:
        from mtreg.report.drawing import check_figure_path

        check_figure_path(plot)
    saved = SavedModel(model_path)
    encoding = saved.fitted.encoding
    varied = _by_name(vary, "--vary", "LOW:HIGH", encoding.columns)
    question = question_of(
        plan.arguments if plan else {},
        spec=parse_spec(spec or []),
        maximize=maximize,
        minimize=minimize,
        match=_by_name(match, "--match", "VALUE", saved.targets),
        vary={name: _parse_values(text, name, encoding) for name, text in varied.items()},
        where=where,
        tolerance=_by_name(tolerance, "--tolerance", "STD", encoding.columns),
        candidates=candidates,
        explore=explore or None,
        pending=pending,
        n=count,
        confidence=confidence,
        random_state=seed,
    )
    if question.candidates is not None:
        question.candidates = _read(saved, str(question.candidates), reading, question)
    if question.pending is not None:
        source, question.pending = str(question.pending), None
        with suppress(NoRowsError):
            question.pending = _read(saved, source, reading)
    found = answer(saved.fitted, question)
    warn_of(found.findings)

    if path is not None or not output.as_json:
        write_table([found.rows], path)
    if plot is not None:
        from mtreg.report.trade_off import draw_trade_off

        draw_trade_off(found, plot)
    if found.kept and not (output.quiet or output.as_json):
        tell(f"Kept from the training rows: {'; '.join(found.kept)}.")
    show_answer(found, path, output, kept=found.kept)


def _read(
    saved: "SavedModel", source: str, reading: options.Reading, question: "Question | None" = None
) -> "pl.DataFrame":
    """Read the model's inputs, and the other columns as written, so that an id 007 stays 007.

    A column that the question uses, such as a cost, is read as numbers.
    """
    table = saved.load(source, reading)
    try:
        inputs = saved.inputs_in(table)
    except InputError as error:
        raise InputError(f"{source!r}: {error}") from None
    others = [name for name in table.frame.columns if name not in inputs.columns]
    if not others or not saved.fitted.encoding.schema.is_named:
        return inputs
    measured = saved.targets_in(table).values()
    used = [
        name for name in others if question and question.mentions(name) and name not in measured
    ]
    as_written = saved.load(source, reading, keep=others).kept
    return inputs.hstack(as_written.with_columns(table.numbers(used)))


def _by_name(texts: _Texts, flag: str, form: str, names: Iterable[str]) -> dict[str, str]:
    """Split each NAME=VALUE. Both the name and the value may hold "="."""
    from mtreg.io.names import match_column

    values = {}
    for text in texts or []:
        cuts = [(text[:at], text[at + 1 :]) for at, sign in enumerate(text) if sign == "="]
        if not cuts:
            raise InputError(f"{flag} takes NAME={form}, not {text!r}.")
        named = ((match_column(name, names), value) for name, value in cuts)
        name, value = next(((name, value) for name, value in named if name), cuts[0])
        if name in values:
            raise InputError(f"{flag} names {name!r} twice. Keep one.")
        values[name] = value.strip()
    return values


def _parse_values(text: str, name: str, encoding: "Encoding") -> Any:
    from mtreg.io.values import seconds_of

    kind = dict(zip(encoding.columns, encoding.kinds, strict=True)).get(name)
    if kind in ("category", "codes"):
        return text if text in encoding.levels(name) else text.split(",")
    if kind == "date":  # a time of day has colons of its own
        cuts = [(text[:at], text[at + 1 :]) for at, sign in enumerate(text) if sign == ":"]
        ends = [pair for pair in cuts if all(seconds_of(end) is not None for end in pair if end)]
        return tuple(map(_range_end, ends[0])) if len(ends) == 1 else text.split(",")
    parts = text.split(":")
    if len(parts) not in (2, 3):
        return text.split(",")
    wanted: dict[str, Any] = {"low": _range_end(parts[0]), "high": _range_end(parts[1])}
    for spacing in map(str.strip, parts[2:]):
        wanted |= {"log": True} if spacing.lower() == "log" else {"step": spacing}
    return wanted


def _range_end(text: str) -> int | str | None:
    """Parse one end of a range. Only an int keeps a whole-numbered input whole."""
    try:
        return int(text)
    except ValueError:
        return text.strip() or None
