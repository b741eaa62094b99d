"""The answers of the public routes. They know nothing of HTTP."""

from typing import Any

import polars as pl

from mtreg.base.errors import InputError
from mtreg.base.limits import MAX_REQUEST_EFFECTS
from mtreg.base.params import check_real, draw_seed
from mtreg.base.progress import track
from mtreg.design.answer import Answer
from mtreg.design.question import Question
from mtreg.design.suggestions import answer
from mtreg.explain.attribution import attribute_cells
from mtreg.explain.local_effects import effect_of
from mtreg.io.json_rows import json_rows
from mtreg.model.diagnostics import diagnose, predict_checked
from mtreg.model.fitted import FittedModel
from mtreg.server.bodies import ExplainBody, PredictBody, SuggestBody, check_size


def predict(fitted: FittedModel, body: PredictBody) -> dict[str, Any]:
    if not body.rows:
        raise InputError('"rows" is empty. Give at least one row, as {column: value}.')
    _check_rows(fitted, body.rows)
    known = body.rows if body.use_known else None
    rows = fitted.rows(body.rows)
    prediction, diagnostics = predict_checked(fitted, rows, known, with_spread=body.needs_spread)
    columns = prediction.columns(body.coverage, body.std, body.spec, body.flag)
    return {"rows": json_rows(pl.DataFrame(columns)), "warnings": diagnostics.findings()}


def suggest_rows(fitted: FittedModel, body: SuggestBody) -> dict[str, Any]:
    found = search(fitted, body)
    return {"rows": json_rows(found.rows), "kept": found.kept, "warnings": found.findings}


def search(fitted: FittedModel, body: SuggestBody) -> Answer:
    """Search as `suggest` does, but without passing over the rows that were run already.

    That would let a visitor confirm a guessed recipe, by offering it as the only candidate or by
    fixing every input.
    """
    _check_rows(fitted, [*(body.candidates or []), *(body.pending or [])])
    question = Question(**{name: getattr(body, name) for name in SuggestBody.model_fields})
    return answer(fitted, question, private=True)


def explain(fitted: FittedModel, body: ExplainBody) -> dict[str, Any]:
    if (body.rows is None) == (body.effect is None):
        raise InputError('Give either "rows", with one row to explain, or "effect", with inputs.')
    if body.rows is not None:
        if len(body.rows) != 1:
            raise InputError(f"A request explains one row, and this has {len(body.rows):,}.")
        check_real("effort", body.effort)
        rows, seed = fitted.rows(body.rows), draw_seed(body.random_state)
        found = attribute_cells(fitted, rows.cells, effort=body.effort, seed=seed)
        return found.to_dict() | {"warnings": diagnose(fitted, rows, with_spread=False).findings()}
    if len(columns := body.effect or []) > MAX_REQUEST_EFFECTS:
        raise InputError(f"A request may ask for the effects of {MAX_REQUEST_EFFECTS} inputs.")
    effects = [effect_of(fitted, column) for column in track(columns, "Effects", len(columns))]
    return {"effects": {effect.values.name: json_rows(effect.to_frame()) for effect in effects}}


def _check_rows(fitted: FittedModel, rows: list[dict[str, Any]]) -> None:
    check_size(fitted, len(rows), n_columns=len(set().union(*rows)))
