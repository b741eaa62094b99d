from typing import Annotated

from mtreg.base.text import counted, number
from mtreg.cli import options
from mtreg.cli.options import argument, option
from mtreg.cli.session import warnings_so_far
from mtreg.cli.terminal import show, show_json, show_table


def update(
    model_path: options.Model,
    table: Annotated[str, argument("TABLE", "The rows since the last update, or some standards.")],
    *,
    path: Annotated[str, option("-o --output MODEL", "Save the model; it may replace MODEL.")],
    lab: options.Lab = None,
    time: options.Time = None,
    reading: options.Reading,
    output: options.Output,
) -> None:
    """Correct a model with new lab results, without fitting it again.

    The results are in TABLE, in the columns of the targets, or in a file of their own. They may be
    rare, late, or for some targets only, and giving one twice changes nothing. Rows without a time
    are one batch, such as the standards of a transfer to another instrument.

    \b
    Example:
      mtreg update sensor.mtr today.csv --lab results.csv -o sensor.mtr
      mtreg update grain.mtr standards.csv -o second-instrument.mtr
    """
    from mtreg.cli.in_service import update_from_files
    from mtreg.cli.outputs import check_outputs
    from mtreg.cli.saved import SavedModel
    from mtreg.storage.model_file import save

    for source in filter(None, (table, lab)):
        check_outputs(source, model=path)
    saved = SavedModel(model_path)
    change = update_from_files(saved, table, lab, time, reading)
    save(saved.file.model.with_fitted(change.model), path, evaluation=saved.file.evaluation)

    if output.as_json:
        show_json(change.to_dict() | {"model": path, "warnings": warnings_so_far()})
        return
    results = counted(change.n_new, "new result")
    show(f"Took in {counted(change.n_rows, 'row')} and {results}.")
    if change.model.correction is not None:
        show("\nAt the latest rows, against the model as it was fitted:")
        figures = zip(saved.targets, change.shifts, change.widenings, strict=True)
        rows = [[name, number(shift, 3), f"× {factor:.2f}"] for name, shift, factor in figures]
        show_table(["target", "correction", "interval width"], rows)
    show(f"\nSaved the model to {path}")
