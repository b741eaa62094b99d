import json
import math
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated

from mtreg.base.text import counted
from mtreg.cli import options
from mtreg.cli.options import option
from mtreg.cli.session import collecting_warnings, warn
from mtreg.cli.terminal import show_json, tell

if TYPE_CHECKING:
    import polars as pl


def predict(
    model_path: options.Model,
    table: options.Table,
    *,
    path: Annotated[
        str | None,
        option("-o --output FILE", "A .csv, .tsv, .xlsx or .parquet file, not standard output."),
    ] = None,
    keep: Annotated[
        list[str] | None, option("--keep COL", "Copy this column, such as an id. Repeatable.")
    ] = None,
    coverage: Annotated[
        float | None,
        option("--coverage P", "Add intervals that hold all of a row's targets, such as 0.9."),
    ] = None,
    std: Annotated[bool, option("--std", "Add each target's standard deviation.")] = False,
    spec: Annotated[
        list[str] | None,
        option("--spec NAME=LOW:HIGH", "Add p_pass, the chance of meeting the spec. Repeatable."),
    ] = None,
    flag: Annotated[
        bool, option("--flag", "Add whether a row is unlike the training rows.")
    ] = False,
    use_known: Annotated[
        bool, option("--use-known", "Use a row's measured targets to predict the others.")
    ] = False,
    time: options.Time = None,
    reading: options.Reading,
    jobs: options.Jobs = None,
    output: options.Output,
) -> None:
    """Predict the targets for each row of a table.

    Columns are matched by name, and rows keep their order. CSV and Parquet files may be larger
    than memory. A model with history also reads the rows' times, and uses the rows before each.

    \b
    Example:
      mtreg predict plant.mtr today.csv --keep batch --coverage 0.9 -o predictions.csv
      mtreg predict plant.mtr today.csv --spec ph=6.5:7.5 --spec yield=80: --flag
    """
    from mtreg.base.findings import warn_of
    from mtreg.base.progress import listening
    from mtreg.base.threads import using_threads
    from mtreg.cli.in_service import streamed_rows
    from mtreg.cli.outputs import files_of
    from mtreg.cli.predictions import parse_spec, predicted_frames
    from mtreg.cli.saved import SavedModel
    from mtreg.io.writing import check_table_output, write_table
    from mtreg.model.diagnostics import Diagnostics

    options.check_coverage(coverage)
    if path is not None:
        check_table_output(path, inputs=files_of([model_path, table]))
    saved = SavedModel(model_path, with_spread=bool(coverage or std or spec or use_known))
    asked = {"coverage": coverage, "std": std, "spec": parse_spec(spec or []), "flag": flag}

    diagnostics = Diagnostics()
    # Progress would be drawn across rows that go to the same screen.
    is_on_screen = path is None and sys.stdout.isatty()
    with (
        listening(None) if is_on_screen else nullcontext(),
        using_threads(jobs),
        collecting_warnings() as messages,
    ):
        read = partial(saved.batches, table, reading, keep or [])
        batches = streamed_rows(saved.fitted, read, time)
        frames = predicted_frames(
            saved.fitted, batches, diagnostics, use_known=use_known, path=path, **asked
        )
        if path is None and output.as_json:
            _stream_json(frames)
        else:
            write_table(frames, path)
        warn_of(diagnostics.findings())
    warn(*messages)

    if path is None and output.as_json:
        sys.stdout.write(
            f'\n], "rows": {diagnostics.n_rows}, "warnings": {json.dumps(messages)}}}\n'
        )
    elif output.as_json:
        written = {"rows": diagnostics.n_rows, "targets": saved.targets, "output": path}
        show_json(written | {"warnings": messages})
    elif path is not None and not output.quiet:
        tell(f"Wrote {counted(diagnostics.n_rows, 'row')} to {path}")


def _stream_json(frames: Iterator["pl.DataFrame"]) -> None:
    """Write the start of the JSON object, up to its last row of predictions."""
    first = next(frames)  # so that a fault in the table is raised before anything is written
    sys.stdout.write('{"predictions": [')
    separator = "\n"
    for row in chain.from_iterable(f.iter_rows(named=True) for f in chain([first], frames)):
        for name, value in row.items():
            if isinstance(value, float) and not math.isfinite(value):
                row[name] = None
        sys.stdout.write(separator + json.dumps(row, default=str))
        separator = ",\n"
