"""The answers of the public routes, and of the page's own. They know nothing of HTTP."""

from functools import partial
from typing import Any

import polars as pl

from mtreg.base.errors import InputError
from mtreg.base.limits import MAX_REQUEST_CELLS, MAX_REQUEST_EFFECTS, MAX_UPLOAD_UNPACKED_BYTES
from mtreg.design.suggestions import suggest
from mtreg.explain.attribution import attribute, in_bands
from mtreg.explain.local_effects import effect_of
from mtreg.io.json_rows import json_rows
from mtreg.io.loaded import LoadedTable, ReadOptions, Upload
from mtreg.io.reading import read_batches
from mtreg.io.writing import as_csv
from mtreg.model.file_columns import inputs_in, known_in, side_by_side
from mtreg.model.fitted import FittedModel
from mtreg.server.bodies import (
    ExplainBody,
    PredictBody,
    PredictOptions,
    SettingBody,
    SuggestBody,
    UploadOptions,
)

_ROWS_SHOWN = 8
_PAGE_EFFORT = 0.25  # of `mtreg explain`, so that the waterfalls keep up


def predict(fitted: FittedModel, body: PredictBody) -> dict[str, Any]:
    if not body.rows:
        raise InputError('"rows" is empty. Give at least one row, as {column: value}.')
    _check_rows(fitted, body.rows)
    columns = _predicted_columns(fitted, body.rows, body.rows if body.use_known else None, body)
    return {"rows": json_rows(pl.DataFrame(columns))}


def suggest_rows(fitted: FittedModel, body: SuggestBody) -> dict[str, Any]:
    _check_rows(fitted, [*(body.candidates or []), *(body.pending or [])])
    given = {name: value for name, value in body if value is not None}
    return {"rows": json_rows(suggest(fitted, **given))}


def explain(fitted: FittedModel, body: ExplainBody) -> dict[str, Any]:
    if (body.rows is None) == (body.effect is None):
        raise InputError('Give either "rows", with one row to explain, or "effect", with inputs.')
    if body.rows is not None:
        if len(body.rows) != 1:
            raise InputError(f"A request explains one row, and this has {len(body.rows):,}.")
        found = attribute(fitted, body.rows, effort=body.effort, random_state=body.random_state)
        return found.to_dict()
    if len(columns := body.effect or []) > MAX_REQUEST_EFFECTS:
        raise InputError(f"A request may ask for the effects of {MAX_REQUEST_EFFECTS} inputs.")
    effects = [effect_of(fitted, column) for column in columns]
    return {"effects": {effect.values.name: json_rows(effect.to_frame()) for effect in effects}}


def explain_setting(fitted: FittedModel, body: SettingBody) -> dict[str, Any]:
    return in_bands(attribute(fitted, [body.row], effort=_PAGE_EFFORT), fitted.spectrum).to_dict()


def predict_upload(fitted: FittedModel, contents: bytes, options: UploadOptions) -> dict[str, Any]:
    """The whole table as it was written, with the predictions beside it."""
    encoding = fitted.encoding
    upload = Upload(options.name, contents, MAX_UPLOAD_UNPACKED_BYTES, MAX_REQUEST_CELLS)
    given = options.reading
    codes = [*encoding.missing, *([given.na] if given.na else [])]
    reading = ReadOptions(**given.model_dump(exclude={"na"}), na=codes or None)
    read = partial(read_batches, upload, reading, as_text=encoding.schema.text_names)
    n_rows = 0
    for batch in read():
        n_rows += batch.frame.height
        _check_size(fitted, n_rows, batch.frame.width)

    table = LoadedTable.joined(list(read(keep=batch.frame.columns)))
    known = known_in(table, fitted) if options.use_known else None
    inputs = inputs_in(table, fitted)
    columns = _predicted_columns(fitted, inputs, known, options)
    frame = side_by_side(table.kept, columns)
    return {
        "n_rows": n_rows,
        "columns": frame.columns,
        "first_rows": json_rows(frame.head(_ROWS_SHOWN)),
        "settings": json_rows(encoding.table(encoding.read(inputs.head(_ROWS_SHOWN)))),
        "csv": "".join(as_csv([frame])),
    }


def _predicted_columns(
    fitted: FittedModel, X: Any, known: Any, wanted: PredictOptions
) -> dict[str, Any]:
    with_spread = wanted.coverage is not None or wanted.std or bool(wanted.spec)
    prediction = fitted.predict_distribution(X, known, with_spread=with_spread)
    return prediction.columns(wanted.coverage, wanted.std, wanted.spec, wanted.flag)


def _check_rows(fitted: FittedModel, rows: list[dict[str, Any]]) -> None:
    _check_size(fitted, len(rows), len(set().union(*rows)))


def _check_size(fitted: FittedModel, n_rows: int, n_columns: int) -> None:
    width = max(n_columns, len(fitted.encoding.columns)) + len(fitted.targets.names)
    if n_rows > (most := MAX_REQUEST_CELLS // width):
        raise InputError(
            f"With these columns, the limit for one request is {most:,} rows. "
            "Send fewer at a time, or use the command line."
        )
