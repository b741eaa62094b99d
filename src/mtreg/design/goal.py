"""What a search is after: limits on the targets, and things to make large or small."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr

from mtreg.base.errors import InputError
from mtreg.base.limits import MAX_LIMITED_TARGETS, MAX_OBJECTIVES, check_search
from mtreg.design.expressions import LinearSum, parse_sum
from mtreg.design.ranges import barred_names
from mtreg.io.names import match_column
from mtreg.model.fitted import FittedModel
from mtreg.model.spec import read_spec
from mtreg.numerics.arrays import Floats, Ints


class Objective(NamedTuple):
    name: str  # of its column in the result
    sign: int  # 1 to maximise, −1 to minimise
    of: int | LinearSum  # a target's position, or a sum of inputs


@dataclass(frozen=True)
class Goal:
    spec: Mapping[str, Any]
    limits: Floats  # (2, targets), infinite where open
    objectives: list[Objective]

    @classmethod
    def read(
        cls,
        model: FittedModel,
        spec: Mapping[str, Any] | None,
        maximize: list[str],
        minimize: list[str],
    ) -> Self:
        check_search(len(maximize) + len(minimize), MAX_OBJECTIVES, "objectives")
        objectives = [
            *(_objective(model, text, 1) for text in maximize),
            *(_objective(model, text, -1) for text in minimize),
        ]
        names = [objective.name for objective in objectives]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"{name!r} is given twice as an objective. Keep one.")
        spec = {} if spec is None else spec
        targets = model.targets.names
        goal = cls(spec, read_spec(spec, targets).target_limits(len(targets)), objectives)
        check_search(len(goal.limited), MAX_LIMITED_TARGETS, "targets with limits")
        return goal

    @property
    def limited(self) -> Ints:
        """The targets that have a limit."""
        return np.flatnonzero(np.isfinite(self.limits).any(axis=0))

    @property
    def aimed_at(self) -> list[int]:
        """The targets that are objectives."""
        return [of for _, _, of in self.objectives if isinstance(of, int)]

    def gains(self, cells: Floats, targets: Floats) -> Floats:
        """(rows, objectives), each turned so that more is better."""
        gains = np.empty((len(cells), len(self.objectives)))
        for column, (_, sign, of) in enumerate(self.objectives):
            gains[:, column] = sign * (targets[:, of] if isinstance(of, int) else of.values(cells))
        return gains

    def log_chances(self, mean: Floats, std: Floats, targets: Ints) -> Floats:
        """That each of these targets keeps its limits, if normal. Far outside, it tells the way."""
        (low, high), mean = self.limits[:, targets], mean[..., targets]
        std = np.maximum(std[..., targets], 1e-12 * np.abs(mean) + 1e-100)
        a, b = np.clip([(low - mean) / std, (high - mean) / std], -1e8, 1e8)
        # Mirrored into the lower tail, where the distribution function keeps its digits.
        near, far = log_ndtr(np.minimum(b, -a)), log_ndtr(np.minimum(a, -b))
        return near + np.log1p(-np.exp(np.minimum(far - near, -1e-12)))


def _objective(model: FittedModel, text: str, sign: int) -> Objective:
    inputs, targets = list(model.encoding.columns), list(model.targets.names)
    name = match_column(text.strip().strip("`"), [*targets, *inputs])
    if name in targets:
        return Objective(name, sign, targets.index(name))
    barred = barred_names(model, "is a target. Give each target alone, as an objective of its own")
    if name is not None and name not in barred:
        return Objective(name, sign, LinearSum(name, np.equal(inputs, name).astype(float), 0.0))
    return Objective(text, sign, parse_sum(text, inputs, barred))
