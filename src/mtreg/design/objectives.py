"""The goal of a search: a specification, and objectives to maximise, minimise or match.

To add a kind of objective, write a class with the three methods of `Objective`, and make one in
`_read_objectives`. Both the best guesses and the experiments then pursue it.

The search sees no more of a model than its *outcomes*: the targets, and the summaries of targets
such as max(p_*), that the goal names. Arrays of them are (rows, outcomes).
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import log_ndtr, ndtr

from mtreg.base.errors import InputError, suggestion
from mtreg.base.limits import MAX_LIMITED_TARGETS
from mtreg.data.levels import Levels
from mtreg.design.expressions import parse_formula
from mtreg.design.formulas import Formula
from mtreg.design.question import Question, under_key
from mtreg.design.space import Space
from mtreg.io.names import match_column
from mtreg.io.values import number_of
from mtreg.model.spec import Quantity, read_quantity, read_spec
from mtreg.numerics.arrays import Floats, Ints

_MEAN_ABSOLUTE_NORMAL = math.sqrt(2 / math.pi)


@dataclass(frozen=True)
class Objective:
    """The base of the objectives. An objective's *gain* is signed so that more is better."""

    name: str
    sign: int  # 1 to maximise, −1 to minimise, 0 to match

    def gains(self, cells: Floats, outcomes: Floats) -> Floats:
        """Return the gain of each row, if its outcomes were these."""
        raise NotImplementedError

    def expected_gains(self, cells: Floats, mean: Floats, std: Floats) -> Floats:
        """Return the gain that each row can count on. Best guesses are ranked by it."""
        return self.gains(cells, mean)

    def expected_excess(self, edges: Floats, cells: Floats, mean: Floats, std: Floats) -> Floats:
        """Return E[max(gain − edge, 0)] for normal outcomes, as (edges, rows).

        Experiments are chosen by it.
        """
        return np.nan_to_num(np.maximum(self.gains(cells, mean) - edges[:, None], 0))

    @property
    def gain_limits(self) -> tuple[float, float]:
        """The least gain that is of any use, and the greatest that is possible."""
        return -math.inf, math.inf

    def on_scale(self, convert: Callable[[float, int], float]) -> Self:
        """Return this objective for outcomes on another scale, given `convert(value, outcome)`."""
        return self


@dataclass(frozen=True)
class InputObjective(Objective):
    """A figure that is known before a run is made, such as its cost."""

    formula: Formula

    def gains(self, cells: Floats, outcomes: Floats) -> Floats:
        values = self.formula.values(cells)
        return np.where(np.isfinite(values), self.sign * values, np.nan)


@dataclass(frozen=True)
class OutcomeObjective(Objective):
    """An outcome to maximise or minimise. It gains nothing outside its specification."""

    outcome: int
    limits: tuple[float, float]

    def gains(self, cells: Floats, outcomes: Floats) -> Floats:
        return self.sign * outcomes[..., self.outcome]

    def expected_excess(self, edges: Floats, cells: Floats, mean: Floats, std: Floats) -> Floats:
        gains, spread = self.gains(cells, mean), std[:, self.outcome] + 1e-100
        margins = gains - edges[:, None]
        excess = _expected_positive_part(margins, spread)
        if math.isfinite(ceiling := self.gain_limits[1]):
            over = (gains - ceiling) / spread
            excess -= margins * ndtr(over) + spread * _density(over)
        return excess

    @property
    def gain_limits(self) -> tuple[float, float]:
        low, high = sorted(self.sign * limit for limit in self.limits)
        return low, high

    def on_scale(self, convert: Callable[[float, int], float]) -> Self:
        low, high = (convert(limit, self.outcome) for limit in self.limits)
        return replace(self, limits=(low, high))


@dataclass(frozen=True)
class MatchObjective(Objective):
    """An outcome to bring as near as possible to a value. Its gain is minus the distance."""

    outcome: int
    value: float

    def gains(self, cells: Floats, outcomes: Floats) -> Floats:
        return -np.abs(outcomes[..., self.outcome] - self.value)

    def expected_gains(self, cells: Floats, mean: Floats, std: Floats) -> Floats:
        # This is a bound on the expected distance, so of the rows that match it prefers the surest.
        return self.gains(cells, mean) - _MEAN_ABSOLUTE_NORMAL * std[:, self.outcome]

    def expected_excess(self, edges: Floats, cells: Floats, mean: Floats, std: Floats) -> Floats:
        # The excess is a triangle about the value, and so the sum of three ramps.
        gains, spread = self.gains(cells, mean), std[:, self.outcome] + 1e-100
        radii = -edges[:, None]
        ramps = [_expected_positive_part(gains + shift, spread) for shift in (radii, 0, -radii)]
        return np.maximum(ramps[0] - 2 * ramps[1] + ramps[2], 0)

    @property
    def gain_limits(self) -> tuple[float, float]:
        return -math.inf, 0.0

    def on_scale(self, convert: Callable[[float, int], float]) -> Self:
        return replace(self, value=convert(self.value, self.outcome))


@dataclass(frozen=True)
class Goal:
    outcomes: list[Quantity]
    limits: Floats  # (2, outcomes): the lows, then the highs, infinite where open
    objectives: list[Objective]
    # The same specification, as `Prediction.probability` takes it.
    spec: dict[str, tuple[float, float]]

    @classmethod
    def read(
        cls, question: Question, space: Space, targets: list[str], levels: Mapping[int, Levels]
    ) -> Self:
        """Read the spec and the objectives. With neither, the goal is to learn about the targets.

        `levels` are those of the pass/fail and the graded targets, by position.
        """
        outcomes = _Outcomes()
        spec = read_spec(question.spec, targets, levels)
        for quantity, (low, high) in zip(spec.quantities, spec.limits.T, strict=True):
            outcomes.restrict(quantity, *_between_levels(low, high, _levels_of(quantity, levels)))
        in_numbers = {
            q.name: pair for q, pair in zip(outcomes.quantities, outcomes.limits, strict=True)
        }
        objectives = _read_objectives(question, space, targets, levels, outcomes)
        names = [objective.name for objective in objectives]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"{name!r} is given twice as an objective. Keep one.")
        if not outcomes.quantities and targets:
            for place in range(0, len(targets), 1 + len(targets) // MAX_LIMITED_TARGETS):
                outcomes.place_of(Quantity(targets[place], np.array([place])))
        limits = np.reshape(outcomes.limits, (-1, 2)).T
        return cls(outcomes.quantities, limits, objectives, in_numbers)

    @property
    def limited(self) -> Ints:
        """The positions of the outcomes that the specification restricts."""
        return np.flatnonzero(np.isfinite(self.limits).any(axis=0))

    @property
    def is_empty(self) -> bool:
        return not self.objectives and not len(self.limited)

    def gains(self, cells: Floats, outcomes: Floats) -> Floats:
        """Return the gains as (rows, objectives)."""
        gains = [objective.gains(cells, outcomes) for objective in self.objectives]
        return np.reshape(gains, (len(gains), len(cells))).T

    def log_chances(self, mean: Floats, std: Floats, outcomes: Ints) -> Floats:
        """Return the log of each of some normal outcomes' chance of meeting the specification.

        Unlike a count of draws, this still guides a search far outside the specification.
        """
        low, high = self.limits[:, outcomes]
        mean = mean[..., outcomes]
        std = np.maximum(std[..., outcomes], 1e-12 * np.abs(mean) + 1e-100)
        a, b = np.clip([(low - mean) / std, (high - mean) / std], -1e8, 1e8)
        # Mirrored into the lower tail, where the distribution function keeps its digits.
        near, far = log_ndtr(np.minimum(b, -a)), log_ndtr(np.minimum(a, -b))
        return near + np.log1p(-np.exp(np.minimum(far - near, -1e-12)))

    def on_scale(self, convert: Callable[[float, int], float]) -> Self:
        """Return this goal for outcomes on another scale, given `convert(value, outcome)`."""
        limits = [[convert(limit, at) for at, limit in enumerate(side)] for side in self.limits]
        objectives = [objective.on_scale(convert) for objective in self.objectives]
        return replace(self, limits=np.array(limits), objectives=objectives)


class _Outcomes:
    """A collector of the quantities that a goal names, each once, with its allowed range."""

    def __init__(self) -> None:
        self.quantities: list[Quantity] = []
        self.limits: list[tuple[float, float]] = []

    def place_of(self, quantity: Quantity) -> int:
        for place, known in enumerate(self.quantities):
            is_same_kind = known.statistic == quantity.statistic
            if is_same_kind and np.array_equal(known.targets, quantity.targets):
                return place
        self.quantities.append(quantity)
        self.limits.append((-math.inf, math.inf))
        return len(self.quantities) - 1

    def restrict(self, quantity: Quantity, low: float, high: float) -> None:
        place = self.place_of(quantity)
        self.limits[place] = max(low, self.limits[place][0]), min(high, self.limits[place][1])


def _read_objectives(
    question: Question,
    space: Space,
    targets: list[str],
    levels: Mapping[int, Levels],
    outcomes: _Outcomes,
) -> list[Objective]:
    objectives: list[Objective] = []
    for key, sign in (("maximize", 1), ("minimize", -1)):
        for text in getattr(question, key):
            with under_key(key):
                found = read_figure(text, space, targets)
            if isinstance(found, Quantity):
                place = outcomes.place_of(found)
                objectives.append(OutcomeObjective(found.name, sign, place, outcomes.limits[place]))
            else:
                name = match_column(text.strip().strip("`"), space.names) or text
                objectives.append(InputObjective(name, sign, found))
    for key, value in question.match.items():
        quantity, number = _read_match(str(key), value, targets, levels)
        objectives.append(MatchObjective(quantity.name, 0, outcomes.place_of(quantity), number))
    return objectives


def read_figure(text: str, space: Space, targets: list[str]) -> Quantity | Formula:
    """Read the text of an objective: a target, a summary of targets, or a formula of inputs."""
    plain = text.strip().strip("`")
    name = match_column(plain, [*targets, *space.names])
    if name in targets:
        return Quantity(name, np.array([targets.index(name)]))
    barred = dict.fromkeys(
        targets, "is a target. Give each target alone, as an objective of its own"
    )
    if name is not None and space.inputs[space.names.index(name)].kind in ("number", "flag"):
        return Formula("input", value=space.names.index(name))
    try:
        return parse_formula(text, space.inputs, barred)
    except InputError:
        if quantity := read_quantity(text, targets):  # max(a, b) can be of inputs or of targets
            return quantity
        raise


def _read_match(
    key: str, value: Any, targets: list[str], levels: Mapping[int, Levels]
) -> tuple[Quantity, float]:
    quantity = read_quantity(key, targets)
    if quantity is None:
        hint = suggestion(key, targets)
        raise InputError(f"match names {key!r}, which is not a target. {hint}")
    own = _levels_of(quantity, levels)
    number = own.value_of(value) if own and number_of(value) is None else number_of(value)
    if number is None or not math.isfinite(number):
        raise InputError(f"match gives {key!r} the value {value!r}. Give one number or grade.")
    return quantity, number


def _levels_of(quantity: Quantity, levels: Mapping[int, Levels]) -> Levels | None:
    return None if quantity.statistic else levels.get(int(quantity.targets[0]))


def _between_levels(low: float, high: float, levels: Levels | None) -> tuple[float, float]:
    """Move a range's ends halfway to the next levels, so that "3 to 3" has a normal chance."""
    allowed = [] if levels is None else [v for v in levels.values.tolist() if low <= v <= high]
    if levels is None or not allowed:
        return low, high
    return levels.range_around(allowed[0])[0], levels.range_around(allowed[-1])[1]


def _expected_positive_part(mean: Floats, std: Floats) -> Floats:
    return mean * ndtr(mean / std) + std * _density(mean / std)


def _density(z: Floats) -> Floats:
    return np.exp(-0.5 * np.minimum(np.abs(z), 37) ** 2) / np.sqrt(2 * np.pi)
