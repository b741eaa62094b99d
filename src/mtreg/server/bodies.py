"""What each route takes. Only shapes and sizes are checked here: the library judges the meaning,
so that a fault gets the same message as on the command line.

A table is always a list of rows. No field takes a path, so a request can open no file.
"""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    WithJsonSchema,
)

from mtreg.base import limits
from mtreg.base.errors import suggestion

_MOST_SWEEPS = 48
_MOST_POINTS_PER_SWEEP = 64


def _checked_cell(cell: Any) -> Any:
    if isinstance(cell, list | dict):
        raise ValueError("a cell must be a number, text, true, false or null")
    if isinstance(cell, int) and not -(2**63) <= cell < 2**63:
        raise ValueError("a whole number may have up to 18 digits; write a larger one as 1e20")
    if isinstance(cell, str) and len(cell) > limits.MAX_CELL_CHARACTERS:
        raise ValueError(f"a cell may have up to {limits.MAX_CELL_CHARACTERS:,} characters")
    if isinstance(cell, str) and not cell.isascii():
        cell.encode()  # half of a surrogate pair is valid JSON, but no text
    return cell


def _listed(value: Any) -> Any:
    """As in Python, one name or one row may stand without its list."""
    return [value] if isinstance(value, str | dict) else value


# "x-model" marks where the schema gets the served model's own columns.
Cell = Annotated[Any, AfterValidator(_checked_cell)]
Row = Annotated[dict[str, Cell], WithJsonSchema({"x-model": "Row"})]
Spec = Annotated[dict[str, Any], WithJsonSchema({"x-model": "Spec"})]
Rows = Annotated[list[Row], Field(fail_fast=True), BeforeValidator(_listed)]
Texts = Annotated[list[str], Field(fail_fast=True), BeforeValidator(_listed)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class PredictOptions(_Body):
    coverage: float | None = Field(None, description="Adds NAME_lower and NAME_upper.")
    spec: Spec | None = Field(None, description="Adds p_pass.")
    std: bool = Field(False, description="Adds NAME_std.")
    flag: bool = Field(False, description="Adds unusual.")
    use_known: bool = Field(False, description="Targets given in a row sharpen the others.")


class PredictBody(PredictOptions):
    rows: Rows


class SuggestBody(_Body):
    """The arguments of mtreg.suggest."""

    spec: Spec | None = None
    maximize: Texts | None = None
    minimize: Texts | None = None
    vary: dict[str, dict[str, Cell] | list[Cell] | Cell] | None = Field(
        None, description='For an input: {"low": 1, "high": 2}, a list of choices, or a value.'
    )
    where: Texts | None = None
    candidates: Rows | None = None
    explore: bool = False
    pending: Rows | None = None
    n: int = Field(5, le=limits.MAX_REQUEST_SUGGESTIONS)
    confidence: float = 0.8
    random_state: Seed = 0


class ExplainBody(_Body):
    """One row to explain, as by mtreg.attribute, or inputs to trace, as by mtreg.effects."""

    rows: Rows | None = Field(None, validation_alias=AliasChoices("rows", "row", "X"))
    effect: Texts | None = Field(None, validation_alias=AliasChoices("effect", "column"))
    effort: float = Field(1.0, le=1)
    random_state: Seed = 0


class Sweep(_Body):
    input: str
    values: list[Cell] = Field(min_length=1, max_length=_MOST_POINTS_PER_SWEEP)


class SettingBody(_Body):
    row: Row


class ProfileBody(SettingBody):
    """A setting of the what-if page, and the curves through it that are in sight."""

    known: dict[str, FiniteFloat]
    spec: Spec | None
    coverage: float
    targets: list[str] = Field(max_length=_MOST_SWEEPS)
    sweeps: list[Sweep] = Field(max_length=_MOST_SWEEPS)


class UploadReading(BaseModel):
    """The reading options of the command line, as the page's form sends them: all as text."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    na: str | None = None
    date_order: str | None = None


class UploadOptions(PredictOptions):
    name: str = Field(max_length=255)  # only for messages
    reading: UploadReading = UploadReading()


def in_words(fault: Mapping[str, Any], fields: list[str]) -> str:
    """One of pydantic's faults as a message. `fields` are those that the route takes."""
    path = [str(part)[:80] for part in fault["loc"] if part != "body"]
    place = f"{'.'.join(path)!r}" if path else "The request"
    if fault["type"] == "json_invalid":
        return f"The request is not valid JSON: {fault['ctx']['error']}."
    if not path:
        return "Send one JSON object, with the header Content-Type: application/json."
    if fault["type"] == "missing":
        return f"The request lacks {place}."
    if fault["type"] == "extra_forbidden":
        return f"The request has no use for {place}. {suggestion(path[-1], fields)}"
    if fault["type"] == "too_long":
        count, most = fault["ctx"]["actual_length"], fault["ctx"]["max_length"]
        return f"{place} has {count or 'more'} entries, and the limit is {most}."
    if fault["type"] == "less_than_equal":
        return f"{place} is {fault['input']}, and the limit is {fault['ctx']['le']}."
    cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{place} is wrong: {cause[0].lower()}{cause[1:].replace(' after validation', '')}."
