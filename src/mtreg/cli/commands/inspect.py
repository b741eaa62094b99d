from typing import TYPE_CHECKING

from mtreg.base.text import abridged, counted, number, printable
from mtreg.cli import options
from mtreg.cli.session import warn
from mtreg.cli.terminal import show, show_json, show_table

if TYPE_CHECKING:
    from mtreg.data.diagnostics import ColumnSummary


def inspect_table(
    table: options.Table,
    *,
    columns: options.Columns,
    reading: options.Reading,
    output: options.Output,
) -> None:
    """Show how a table is read, and what in it may mislead.

    With the targets named, it also finds inputs that are copies of them.

    \b
    Example:
      mtreg inspect plant.xlsx -t ph -t yield --na -200
    """
    import polars as pl

    from mtreg.cli.reading import load_table
    from mtreg.cli.roles import assign_roles
    from mtreg.data.diagnostics import data_warnings, summarise

    loaded = load_table(table, reading.options(), as_text=columns.categories or [])
    roles = assign_roles(loaded, columns, options.Folds())
    # A target may hold detection limits. In this summary, a cell such as <5 counts as 5.
    censored = loaded.measurements(name for name in roles.targets if name in loaded.censored)
    frame = loaded.frame.with_columns(
        column.alias("").str.strip_chars("<>").cast(pl.Float64, strict=False).alias(column.name)
        for column in censored
    )
    summaries = summarise(frame, categories=roles.categories)
    inputs, targets = (
        pl.DataFrame([frame[n] for n in side]) for side in (roles.inputs, roles.targets)
    )
    warnings = [
        *dict.fromkeys(loaded.faults(n for n in frame.columns if n not in censored)),
        *data_warnings(inputs, targets, categories={*roles.categories, *loaded.ambiguous}),
    ]

    if output.as_json:
        described = [summary.to_dict() for summary in summaries]
        answer = {"rows": frame.height, "columns": described, "targets": roles.targets}
        show_json(answer | {"warnings": warnings})
    else:
        show(f"{counted(frame.height, 'row')}, {counted(frame.width, 'column')}\n")
        headings = ["column", "kind", "missing", "distinct", "least", "mean", "greatest"]
        show_table(headings, map(_row, summaries), left=(0, 1))
        if roles.targets:
            show(f"\nTargets: {', '.join(map(printable, abridged(roles.targets)))}")
    warn(*warnings)


def _row(column: "ColumnSummary") -> list[str]:
    figures = ["" if x is None else number(x) for x in (column.low, column.mean, column.high)]
    return [column.name, column.kind, f"{column.missing:,}", f"{column.distinct:,}", *figures]
