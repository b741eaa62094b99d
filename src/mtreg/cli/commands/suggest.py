from typing import TYPE_CHECKING, Annotated, Any

from mtreg.base.errors import InputError, collecting_warnings, warn
from mtreg.base.text import counted
from mtreg.cli import options
from mtreg.cli.options import option
from mtreg.cli.terminal import show_json, tell

if TYPE_CHECKING:
    import polars as pl

    from mtreg.cli.saved import SavedModel
    from mtreg.features.encoding import Encoding

_Texts = list[str] | None


def suggest(
    model_path: options.Model,
    *,
    spec: Annotated[
        _Texts,
        option("--spec NAME=LOW:HIGH", "Limits on a target; a side may be left out. Repeatable."),
    ] = None,
    maximize: Annotated[
        _Texts, option("--maximize WHAT", "A target, or a linear sum of inputs. Repeatable.")
    ] = None,
    minimize: Annotated[
        _Texts, option("--minimize WHAT", 'Likewise, such as "0.11*cement + 0.04*slag".')
    ] = None,
    vary: Annotated[
        _Texts,
        option("--vary NAME=LOW:HIGH|A,B|VALUE", "A range, choices or a fixed value. Repeatable."),
    ] = None,
    where: Annotated[
        _Texts, option("--where TEXT", 'A linear constraint, such as "a + b = 100". Repeatable.')
    ] = None,
    candidates: Annotated[
        str | None, option("--from TABLE", "Choose among the rows of this table.")
    ] = None,
    explore: Annotated[
        bool, option("--explore", "The experiments to run next, not the best guesses.")
    ] = False,
    pending: Annotated[
        str | None, option("--pending TABLE", "Rows that are already under way.")
    ] = None,
    count: Annotated[int, option("-n N", "How many rows.", min=1)] = 5,
    confidence: Annotated[
        float, option("--confidence P", "The chance of passing that a best guess should have.")
    ] = 0.8,
    path: Annotated[
        str | None,
        option("-o --output FILE", "A .csv, .tsv, .xlsx or .parquet file, not standard output."),
    ] = None,
    plot: Annotated[
        str | None, option("--plot FILE", "Draw the trade-off, as .png, .svg or .pdf.")
    ] = None,
    reading: options.Reading,
    seed: options.Seed = 0,
    output: options.Output,
) -> None:
    """Find inputs that give the results you want, or the experiments to run next.

    An input that --vary leaves out ranges over its training values. One whose training values are
    all whole stays whole, unless its range has a decimal point.

    \b
    Example:
      mtreg suggest mixes.mtr --spec strength=35: --minimize "0.11*cement + 0.04*slag"
    """
    from mtreg.cli.outputs import files_of
    from mtreg.cli.predictions import parse_spec
    from mtreg.cli.saved import SavedModel
    from mtreg.design import suggestions
    from mtreg.io.json_rows import json_rows
    from mtreg.io.writing import check_table_output, write_table

    if path is not None:
        check_table_output(path, inputs=files_of(filter(None, [model_path, candidates, pending])))
    if plot is not None:
        from mtreg.report.drawing import check_figure_path

        check_figure_path(plot)
    saved = SavedModel(model_path)
    goal: dict[str, Any] = {
        "spec": parse_spec(spec) if spec else None,
        "maximize": maximize or [],
        "minimize": minimize or [],
    }
    with collecting_warnings() as messages:
        rows = suggestions.suggest(
            saved.fitted,
            **goal,
            vary=_parse_vary(vary or [], saved.fitted.encoding),
            where=where,
            candidates=_read(saved, candidates, reading),
            explore=explore,
            pending=_read(saved, pending, reading),
            n=count,
            confidence=confidence,
            random_state=seed,
        )
    warn(*messages)

    if path is not None or not output.as_json:
        write_table([rows], path)
    if plot is not None:
        from mtreg.design.goal import Goal
        from mtreg.report.trade_off import draw_trade_off

        draw_trade_off(saved.fitted, Goal.read(saved.fitted, **goal), rows, plot)
    if output.as_json:
        show_json({"rows": json_rows(rows), "output": path, "warnings": messages})
    elif path is not None and not output.quiet:
        tell(f"Wrote {counted(rows.height, 'row')} to {path}")


def _read(
    saved: "SavedModel", source: str | None, reading: options.Reading
) -> "pl.DataFrame | None":
    if source is None:
        return None
    table = saved.load(source, reading)
    inputs = saved.inputs_in(table)
    others = [name for name in table.frame.columns if name not in inputs.columns]
    if not others or not saved.fitted.encoding.schema.is_named:
        return inputs
    return inputs.hstack(saved.load(source, reading, keep=others).kept)  # an id 007 stays 007


def _parse_vary(texts: list[str], encoding: "Encoding") -> dict[str, Any]:
    from mtreg.io.names import match_column

    vary = {}
    for text in texts:
        # Both the name and the value may hold "=".
        cuts = [(text[:at], text[at + 1 :]) for at, sign in enumerate(text) if sign == "="]
        if not cuts:
            raise InputError(f"--vary takes NAME=LOW:HIGH, NAME=A,B or NAME=VALUE, not {text!r}.")
        named = ((match_column(name, encoding.columns), value) for name, value in cuts)
        name, value = next(((name, value) for name, value in named if name), cuts[0])
        if name in vary:
            raise InputError(f"--vary names {name!r} twice. Keep one, with commas between choices.")
        vary[name] = _parse_values(value.strip(), name, encoding)
    return vary


def _parse_values(text: str, name: str, encoding: "Encoding") -> Any:
    from mtreg.design.ranges import CATEGORY_KINDS
    from mtreg.io.values import seconds_of

    kind = dict(zip(encoding.columns, encoding.kinds, strict=True)).get(name)
    if kind in CATEGORY_KINDS:
        return text if text in encoding.levels(name) else text.split(",")
    ends = [(text[:at], text[at + 1 :]) for at, sign in enumerate(text) if sign == ":"]
    if kind == "date":  # a time of day has colons of its own
        ends = [pair for pair in ends if all(seconds_of(end) is not None for end in pair if end)]
    if len(ends) == 1:
        return tuple(map(_range_end, ends[0]))
    return text.split(",")


def _range_end(text: str) -> int | str | None:
    """An int keeps an input whole, and any other number frees it."""
    try:
        return int(text)
    except ValueError:
        return text.strip() or None
