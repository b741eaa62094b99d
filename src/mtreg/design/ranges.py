"""From `vary` and `where`, as a user gives them, to a `Space`."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from mtreg.base.errors import InputError, suggestion
from mtreg.base.limits import MAX_CANDIDATES, MAX_CONSTRAINTS, check_search
from mtreg.data.schema import positions_of
from mtreg.design.expressions import parse_constraints
from mtreg.design.space import Space
from mtreg.io.values import flag_of, level_of, number_of, plain_spelling, seconds_of
from mtreg.model.fitted import FittedModel
from mtreg.numerics.arrays import Bools, Floats

CATEGORY_KINDS = ("category", "codes")
_READERS = {
    "number": (number_of, "a number"),
    "flag": (flag_of, "true or false"),
    "date": (seconds_of, "a date such as 2024-12-31"),
}
_DAY = 86_400
_LARGEST_VALUE = 1e100


class Values(NamedTuple):
    """What one input may take."""

    low: float
    high: float
    is_whole: bool = False
    choices: Floats | None = None


def read_space(
    model: FittedModel, vary: Mapping[str, Any] | None, where: list[str]
) -> tuple[Space, Bools]:
    """The space, and which inputs `vary` names. The others keep to their training values."""
    names, kinds = model.encoding.columns, model.encoding.kinds
    stated = _by_column(model, {} if vary is None else vary)
    inputs = [_Input(model, column) for column in range(len(names))]
    values = [
        one.read(stated[column]) if column in stated else one.in_training()
        for column, one in enumerate(inputs)
    ]
    check_search(len(where), MAX_CONSTRAINTS, "constraints")
    barred = barred_names(model, "is a target. Give its limits in the spec")
    space = Space(
        low=np.array([one.low for one in values], dtype=float),
        high=np.array([one.high for one in values], dtype=float),
        is_whole=np.array([one.is_whole for one in values], dtype=bool),
        is_category=np.isin(kinds, CATEGORY_KINDS),
        choices={c: one.choices for c, one in enumerate(values) if one.choices is not None},
        constraints=[c for text in where for c in parse_constraints(text, names, barred)],
    )
    return space, np.isin(np.arange(len(names)), list(stated))


def barred_names(model: FittedModel, why_no_target: str) -> dict[str, str]:
    """The names that a linear sum cannot hold, each with the reason."""
    barred = dict.fromkeys(model.targets.names, why_no_target)
    for name, kind in zip(model.encoding.columns, model.encoding.kinds, strict=True):
        if kind in (*CATEGORY_KINDS, "date"):
            barred[name] = "is not a number. Use vary to limit it"
    return barred


def _by_column(model: FittedModel, vary: Mapping[str, Any]) -> dict[int, Any]:
    names = list(model.encoding.columns)
    if not isinstance(vary, Mapping):
        raise InputError(f"vary must look like {{{names[0]!r}: (0, 10)}}, not {vary!r}.")
    known = [*model.encoding.schema.names, *model.targets.names]
    stated: dict[int, Any] = {}
    for key, wanted in vary.items():
        name = known[positions_of([key], known, "vary")[0]]
        if name not in names:
            role = "a target. Give its limits in the spec" if name in model.targets.names else ""
            raise InputError(f"Cannot vary {name!r}: it is {role or 'not used by the model'}.")
        if names.index(name) in stated:
            raise InputError(f"vary names {name!r} twice. Keep one.")
        stated[names.index(name)] = wanted
    return stated


class _Input:
    """One input as training saw it."""

    def __init__(self, model: FittedModel, column: int) -> None:
        training = model.require_training("suggestions")
        self.name, self.kind = model.encoding.columns[column], model.encoding.kinds[column]
        self.levels = model.encoding.levels(self.name) if self.kind in CATEGORY_KINDS else []
        self.low, self.high = float(training.low[column]), float(training.high[column])
        self.is_whole = bool(training.is_whole[column])
        self.is_days = self.kind == "date" and not (training.cells[:, column] % _DAY > 0).any()

    def in_training(self) -> Values:
        if self.levels:
            # The level "" stands for empty cells, which nobody can choose.
            return _listed([code for code, level in enumerate(self.levels) if level] or [0])
        return self._between(self.low, self.high, self.is_whole)

    def read(self, wanted: Any) -> Values:
        """A tuple or {"low", "high"} is a range, another collection lists choices."""
        if isinstance(wanted, Mapping):
            if self.levels or not wanted or not wanted.keys() <= {"low", "high"}:
                raise self._error(wanted)
            wanted = (wanted.get("low"), wanted.get("high"))
        if isinstance(wanted, tuple) and not self.levels and self.kind != "flag":
            return self._range(wanted)
        if isinstance(wanted, str) or not isinstance(wanted, Iterable):
            wanted = [wanted]
        if not hasattr(wanted, "__len__") or not len(wanted):
            raise self._error(wanted)
        check_search(len(wanted), MAX_CANDIDATES, f"choices for {self.name!r}")
        return _listed([self._cell(value) for value in wanted])

    def _range(self, ends: tuple[Any, ...]) -> Values:
        if len(ends) != 2:
            raise self._error(ends)
        low = self.low if ends[0] is None else self._cell(ends[0])
        high = self.high if ends[1] is None else self._cell(ends[1])
        if low > high:
            open_side = " An open side is that of the training rows." if None in ends else ""
            raise InputError(
                f"The range of {self.name!r} runs backwards, from {low:g} to {high:g}.{open_side}"
            )
        in_floats = self.kind == "number" and not all(
            end is None or isinstance(end, Integral) for end in ends
        )
        return self._between(low, high, self.is_whole and not in_floats)

    def _between(self, low: float, high: float, is_whole: bool) -> Values:
        if self.is_days and math.ceil(low / _DAY) * _DAY <= high:
            return _listed(np.arange(math.ceil(low / _DAY) * _DAY, high + 1, _DAY))
        return Values(low, high, is_whole and low.is_integer() and high.is_integer())

    def _cell(self, value: Any) -> float:
        if self.levels:
            return self._code(value)
        reader, wanted = _READERS[self.kind]
        is_vast = isinstance(value, int) and abs(value) > _LARGEST_VALUE
        cell = None if is_vast else reader(value)
        if cell is None or not abs(cell) <= _LARGEST_VALUE:
            raise InputError(
                f"vary gives {self.name!r} the value {value!r}, but it takes {wanted}. Write a "
                "range as (low, high), or LOW:HIGH on the command line."
            )
        return cell

    def _code(self, value: Any) -> int:
        typed = level_of(value) if isinstance(value, bool | float) else str(value).strip()
        if typed in self.levels:
            return self.levels.index(typed)
        for meaning in (plain_spelling, number_of):
            codes = [c for c, level in enumerate(self.levels) if meaning(level) == meaning(typed)]
            if len(codes) == 1 and meaning(typed) is not None:
                return codes[0]
        hint = suggestion(typed, filter(None, self.levels))
        raise InputError(f"{self.name!r} has no category {typed!r} in the training rows. {hint}")

    def _error(self, wanted: Any) -> InputError:
        forms = (
            "a list of its categories" if self.levels else "a range (low, high), a list of choices"
        )
        return InputError(f"vary gives {self.name!r} {wanted!r}. Give {forms}, or one value.")


def _listed(choices: Any) -> Values:
    distinct = np.unique(np.array(choices, dtype=float))
    return Values(distinct[0], distinct[-1], choices=distinct)
