"""What a search needs to know of a model. model_posterior.py provides it for a fitted one.

Rows are cells of the search's space, and the columns of every result are the goal's outcomes.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import ndtri

from mtreg.base.errors import InputError
from mtreg.design.space import Space
from mtreg.io.values import number_of
from mtreg.numerics.arrays import Floats


class Forecast(NamedTuple):
    """What measuring some rows would give, in the outcomes' own units."""

    mean: Floats
    std: Floats
    model_std: Floats  # the part of `std` that more runs would remove
    chance: Floats  # (rows,): the chance of meeting the spec


class Belief(NamedTuple):
    """The true values at some rows, on the scale on which their errors are about normal."""

    inputs: Floats  # the rows in the form that `Posterior.correlation` takes
    mean: Floats
    variance: Floats
    noise: Floats  # the variance that measuring adds
    scatter: Floats  # the variance that errors in setting the inputs add


class Posterior(Protocol):
    def forecast(self, cells: Floats) -> Forecast: ...

    def belief(self, cells: Floats) -> Belief: ...

    def correlation(self, inputs: Floats, others: Floats) -> Floats:
        """Return the correlation of the true values, as (outcomes, rows, other rows)."""

    def to_error_scale(self, value: float, outcome: int) -> float:
        """Return a value of an outcome on the error scale, which `belief` uses."""


@dataclass(frozen=True)
class WithTolerance:
    """A posterior for inputs that miss their settings by normal errors."""

    exact: Posterior
    space: Space
    errors: Floats  # (draws, inputs); the same for every row, so that rows compare fairly

    @classmethod
    def around(cls, exact: Posterior, space: Space, stds: Floats, n_draws: int) -> Posterior:
        if not stds.any():
            return exact
        # A Latin hypercube, in which each input's errors have exactly their standard deviation.
        strata = ndtri((np.arange(n_draws) + 0.5) / n_draws)
        columns = np.tile(strata[:, None] / strata.std(), len(stds))
        return cls(exact, space, np.random.default_rng(0).permuted(columns, axis=0) * stds)

    def forecast(self, cells: Floats) -> Forecast:
        parts = self.exact.forecast(self._as_set(cells))
        mean, std, model_std, chance = (self._by_draw(part) for part in parts)
        spread = np.sqrt((std**2).mean(axis=0) + mean.var(axis=0))
        return Forecast(mean.mean(axis=0), spread, model_std.mean(axis=0), chance.mean(axis=0))

    def belief(self, cells: Floats) -> Belief:
        means = self._by_draw(self.exact.belief(self._as_set(cells)).mean)
        return self.exact.belief(cells)._replace(mean=means.mean(axis=0), scatter=means.var(axis=0))

    def correlation(self, inputs: Floats, others: Floats) -> Floats:
        return self.exact.correlation(inputs, others)

    def to_error_scale(self, value: float, outcome: int) -> float:
        return self.exact.to_error_scale(value, outcome)

    def _as_set(self, cells: Floats) -> Floats:
        """Return each row under each draw of the errors. An unused ingredient stays zero."""
        is_left_out = self.space.named_in(self.space.counts) & (cells == 0)
        return (cells + self.errors[:, None] * ~is_left_out).reshape(-1, cells.shape[1])

    def _by_draw(self, values: Floats) -> Floats:
        return values.reshape(len(self.errors), -1, *values.shape[1:])


def read_tolerance(stated: dict[int, object], space: Space) -> Floats:
    """Return the standard deviation of each input's setting, given those of some inputs."""
    stds = np.zeros(len(space.inputs))
    for column, value in stated.items():
        one, std = space.inputs[column], number_of(value)
        if one.kind != "number":
            raise InputError(f"tolerance names {one.name!r}, which is not a number.")
        if std is None or isinstance(value, bool) or not 0 <= std < 1e100:
            raise InputError(
                f"tolerance gives {one.name!r} the value {value!r}. Give a standard deviation: a "
                "number that is not negative."
            )
        stds[column] = std
    return stds
