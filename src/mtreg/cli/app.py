"""The commands under one name, and how their options and help are put together."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from mtreg import __version__
from mtreg.base.errors import InputError, quoted
from mtreg.cli.commands.benchmark import benchmark
from mtreg.cli.commands.compare import compare
from mtreg.cli.commands.explain import explain
from mtreg.cli.commands.export import export
from mtreg.cli.commands.fit import fit
from mtreg.cli.commands.inspect import inspect_table
from mtreg.cli.commands.listings import datasets, models
from mtreg.cli.commands.next import next_runs
from mtreg.cli.commands.predict import predict
from mtreg.cli.commands.rank import rank
from mtreg.cli.commands.score import score
from mtreg.cli.commands.serve import serve
from mtreg.cli.commands.suggest import suggest
from mtreg.cli.commands.update import update
from mtreg.cli.session import ending_cleanly, reporting
from mtreg.cli.terminal import show

COMMANDS: dict[str, Callable[..., None]] = {
    "fit": fit,
    "predict": predict,
    "update": update,
    "suggest": suggest,
    "next": next_runs,
    "score": score,
    "explain": explain,
    "export": export,
    "serve": serve,
    "inspect": inspect_table,
    "compare": compare,
    "benchmark": benchmark,
    "rank": rank,
    "models": models,
    "datasets": datasets,
}

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback(invoke_without_command=True)
def _mtreg(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Predict several numbers at once from one table.

    \b
    Example:
      mtreg fit dataset:demo -o demo.mtr
      mtreg predict demo.mtr dataset:demo -o predictions.csv
    """
    if version or context.invoked_subcommand is None:
        show(f"mtreg {__version__}" if version else context.get_help())
        raise typer.Exit


class _SectionedCommand(TyperCommand):
    """A command whose help is plain text, with the options grouped under headings."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(str(p.metavar) for p in self.params if _is_argument(p)), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        parameters: list[Any] = self.get_params(ctx)
        for parameter in parameters:
            if _is_argument(parameter):
                sections["Arguments"].append((parameter.metavar.strip("[]."), parameter.help))
            else:
                heading = getattr(parameter, "rich_help_panel", None) or "Options"
                sections.setdefault(heading, []).append(parameter.get_help_record(ctx))
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def _is_argument(parameter: Any) -> bool:
    return parameter.param_type_name == "argument"


def _for_typer(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that each field of a dataclass parameter becomes an option of its own."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(context: typer.Context, **values: Any) -> None:
        # Errors are handled here, before Typer gives its own meaning to a closed pipe or Ctrl-C.
        with ending_cleanly(), reporting(quiet=values.get("quiet", False)):
            if context.args:
                raise InputError(
                    f"{quoted(context.args)} belongs to no option. Repeat an option for each of "
                    "its values, as in -t a -t b, and put quotes around a name with spaces."
                )
            for name, group in groups.items():
                values[name] = group(**{field: values.pop(field) for field in members[name]})
            command(**values)

    keyword = inspect.Parameter.KEYWORD_ONLY
    flat = [inspect.Parameter("context", keyword, annotation=typer.Context)]
    for name, parameter in own.items():
        flat += [p.replace(kind=keyword) for p in members.get(name, {name: parameter}).values()]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


for _name, _command in COMMANDS.items():
    app.command(_name, cls=_SectionedCommand, context_settings={"allow_extra_args": True})(
        _for_typer(_command)
    )
