"""What each route takes, and how a request's bytes are read as that.

Only shapes and sizes are checked here. The library judges the meaning, so that a fault gets the
same message as on the command line.

A table is always a list of rows. No field takes a path, so a request can open no file.
"""

import json
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    WithJsonSchema,
)

from mtreg.base import limits
from mtreg.base.errors import InputError, suggestion
from mtreg.model.fitted import FittedModel

_MOST_SWEEPS = 48
_MOST_POINTS_PER_SWEEP = 64
_VALUES_BESIDE_ROWS = 10_000  # the room in a request for a spec, ranges and other options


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
    """Let one name or one row stand without its list, as Python does."""
    return [value] if isinstance(value, str | dict) else value


# "x-model" marks where the schema gets the served model's own columns.
Cell = Annotated[Any, AfterValidator(_checked_cell)]
Row = Annotated[dict[str, Cell], WithJsonSchema({"x-model": "Row"})]
Spec = Annotated[dict[str, Any], WithJsonSchema({"x-model": "Spec"})]
Rows = Annotated[list[Row], Field(fail_fast=True), BeforeValidator(_listed)]
Texts = Annotated[list[str], Field(fail_fast=True), BeforeValidator(_listed)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class PredictOptions(Body):
    coverage: float | None = Field(None, description="Adds NAME_lower and NAME_upper.")
    spec: Spec | None = Field(None, description="Adds p_pass.")
    std: bool = Field(False, description="Adds NAME_std.")
    flag: bool = Field(False, description="Adds unusual.")
    use_known: bool = Field(False, description="Use a row's known targets to predict the others.")

    @property
    def needs_spread(self) -> bool:
        return self.coverage is not None or self.std or bool(self.spec)


class PredictBody(PredictOptions):
    rows: Rows


class SuggestBody(Body):
    """The arguments of mtreg.suggest."""

    spec: Spec | None = None
    maximize: Texts | None = None
    minimize: Texts | None = None
    match: dict[str, Cell] | None = Field(None, description="For a target, the value to aim at.")
    vary: dict[str, dict[str, Cell] | list[Cell] | Cell] | None = Field(
        None,
        description='For an input: {"low": 1, "high": 2}, perhaps with "step" or "log"; a list of '
        "choices; or a value.",
    )
    where: Texts | None = None
    tolerance: dict[str, Cell] | None = Field(
        None, description="For an input, the standard deviation with which it can be set."
    )
    candidates: Rows | None = None
    explore: bool = False
    pending: Rows | None = None
    n: int = Field(5, le=limits.MAX_REQUEST_SUGGESTIONS)
    confidence: float = 0.8
    random_state: Seed = 0


class PageSuggestBody(SuggestBody):
    coverage: float


class ExplainBody(Body):
    """A row to explain, as by mtreg.attribute, or inputs for mtreg.effects."""

    rows: Rows | None = None
    effect: Texts | None = None
    effort: float = Field(1.0, le=1)
    random_state: Seed = 0


class Sweep(Body):
    input: str
    values: list[Cell] = Field(min_length=1, max_length=_MOST_POINTS_PER_SWEEP)


class SettingBody(Body):
    row: Row
    known: dict[str, FiniteFloat]


class ProfileBody(SettingBody):
    """A setting of the what-if page, and the curves through it that are in sight."""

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


_Shape = TypeVar("_Shape", bound=Body)


def read_body(shape: type[_Shape], contents: bytes, media_type: str, fitted: FittedModel) -> _Shape:
    """Parse a request's JSON and check its shape, or raise an `InputError` that names the fault."""
    if len(contents) > _VALUES_BESIDE_ROWS:
        _check_unparsed_size(contents, fitted)
    parsed = _parse_json(contents)
    if "json" not in media_type.lower().partition(";")[0] or not isinstance(parsed, dict):
        raise InputError("Send one JSON object, with the header Content-Type: application/json.")
    if unknown := [key[:80] for key in parsed if key not in shape.model_fields]:
        hint = suggestion(unknown[0], shape.model_fields)
        raise InputError(f"The request has no use for {unknown[0]!r}. {hint}")
    try:
        return shape.model_validate(parsed)
    except ValidationError as error:
        raise InputError(_in_words(error.errors()[0])) from None


def check_size(fitted: FittedModel, n_rows: int, n_columns: int) -> None:
    """Refuse a table that has more cells than one request may, its predictions included."""
    limits.check_column_count(n_columns - len(fitted.targets.names))
    width = max(n_columns, len(fitted.encoding.columns)) + len(fitted.targets.names)
    if n_rows > (most := limits.MAX_REQUEST_CELLS // width):
        raise InputError(
            f"With these columns, the limit for one request is {most:,} rows. "
            "Send fewer at a time, or use the command line."
        )


def _check_unparsed_size(contents: bytes, fitted: FittedModel) -> None:
    """Count rows and cells by JSON's punctuation. Once parsed, "{}," takes some 200 bytes."""
    unescaped = contents.replace(b"\\\\", b"").replace(b'\\"', b"")
    characters = np.frombuffer(unescaped, dtype=np.uint8)
    is_in_text = np.logical_xor.accumulate(characters == ord('"'))
    n_objects, n_lists, n_commas = (
        int(np.count_nonzero((characters == mark) & ~is_in_text)) for mark in b"{[,"
    )
    check_size(fitted, n_objects + n_lists - _VALUES_BESIDE_ROWS, n_columns=0)
    if n_commas - _VALUES_BESIDE_ROWS > limits.MAX_REQUEST_CELLS:
        raise InputError(
            f"The request has more than {limits.MAX_REQUEST_CELLS:,} values, which is the limit. "
            "Send fewer at a time, or use the command line."
        )


def _parse_json(contents: bytes) -> Any:
    try:
        # Calling back into Python for each object lets the other threads run during a long parse.
        return json.loads(contents.decode("utf-8-sig"), object_hook=lambda row: row)
    except json.JSONDecodeError as error:
        raise InputError(f"The request is not valid JSON: {error.msg}.") from None
    except (ValueError, RecursionError):
        raise InputError("The request is not valid JSON in UTF-8.") from None


def _in_words(fault: Mapping[str, Any]) -> str:
    """Word one of pydantic's faults as a message."""
    path = [str(part)[:80] for part in fault["loc"]]
    place = repr(".".join(path))
    if fault["type"] == "missing":
        return f"The request lacks {place}."
    if fault["type"] == "too_long":
        count, most = fault["ctx"]["actual_length"], fault["ctx"]["max_length"]
        return f"{place} has {count or 'more'} entries, and the limit is {most}."
    if fault["type"] == "less_than_equal":
        return f"{place} is {fault['input']}, and the limit is {fault['ctx']['le']}."
    cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{place} is wrong: {cause[0].lower()}{cause[1:].replace(' after validation', '')}."
