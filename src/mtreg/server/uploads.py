"""A table that was uploaded to the what-if page, and comes back with predictions beside it."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from mtreg.base.findings import Finding
from mtreg.base.limits import MAX_REQUEST_CELLS, MAX_UPLOAD_UNPACKED_BYTES
from mtreg.base.progress import track
from mtreg.io.loaded import LoadedTable, ReadOptions, Upload
from mtreg.io.reading import read_batches
from mtreg.io.writing import as_csv
from mtreg.model.diagnostics import predict_checked
from mtreg.model.file_columns import (
    earlier_predictions,
    inputs_in,
    known_in,
    rows_in,
    side_by_side,
    targets_in,
)
from mtreg.model.fitted import FittedModel
from mtreg.server.bodies import UploadOptions, check_size
from mtreg.server.page_answers import listed_rows

_ROWS_SHOWN = 8


def predict_upload(fitted: FittedModel, contents: bytes, options: UploadOptions) -> dict[str, Any]:
    """Return the first rows to show, and the whole table as CSV in the upload's own dialect."""
    table = _without_earlier_predictions(_read(fitted, contents, options), fitted)
    known = known_in(table, fitted) if options.use_known else None
    inputs = inputs_in(table, fitted)
    rows = rows_in(table, fitted)
    prediction, diagnostics = predict_checked(fitted, rows, known, with_spread=options.needs_spread)
    columns = prediction.columns(options.coverage, options.std, options.spec, options.flag)
    frame = side_by_side(table.kept, columns)

    # A semicolon is what spreadsheets expect between numbers with decimal commas.
    separator = ";" if table.decimal == "," else ","
    if table.separator in (",", ";", "\t", "|"):
        separator = table.separator
    n_shown = min(_ROWS_SHOWN, frame.height)
    others = [column for column in frame[:n_shown, : table.kept.width] if column.name not in inputs]
    shown = listed_rows(
        fitted,
        fitted.encoding.read(inputs[:n_shown]),
        None if known is None else known.values[:n_shown],
        options.coverage,
        options.spec,
        others=pl.DataFrame(others),
    )
    csv = "".join(as_csv([frame], separator, decimal=table.decimal))
    findings = [*table.findings, *diagnostics.findings()]
    if fitted.history is not None and rows.timing is not None:
        message = "The download uses each row's past. The rows that are listed are steady states."
        findings.append(Finding("history", message))
    return shown | {"n_rows": frame.height, "csv": csv, "warnings": findings}


def _read(fitted: FittedModel, contents: bytes, options: UploadOptions) -> LoadedTable:
    encoding, given = fitted.encoding, options.reading
    upload = Upload(options.name, contents, MAX_UPLOAD_UNPACKED_BYTES, MAX_REQUEST_CELLS)
    codes = [*encoding.missing, *([given.na] if given.na else [])]
    reading = ReadOptions(**given.model_dump(exclude={"na"}), na=codes or None)
    read = partial(read_batches, upload, reading, as_text=encoding.schema.text_names)
    # The first pass holds one batch at a time, so a table past the limit is never held whole.
    n_rows = 0
    for batch in track(read(), "Batches counted"):
        n_rows += batch.frame.height
        check_size(fitted, n_rows, batch.frame.width)
    return LoadedTable.joined(list(track(read(keep=batch.frame.columns), "Batches read")))


def _without_earlier_predictions(table: LoadedTable, fitted: FittedModel) -> LoadedTable:
    """Turn a table that was downloaded from the page back into the one that was uploaded."""
    added = earlier_predictions(table.frame.columns, fitted)
    if not added:
        return table
    measured = {column: target for target, column in targets_in(table, fitted).items()}
    return replace(
        table,
        frame=table.frame.drop(added).rename(measured),
        kept=table.kept.drop(added).rename(measured),
        ambiguous={measured.get(name, name): cause for name, cause in table.ambiguous.items()},
        censored={measured.get(name, name): mark for name, mark in table.censored.items()},
    )
