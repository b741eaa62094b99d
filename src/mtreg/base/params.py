"""Checks of an estimator's parameters, with messages that say what is allowed."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from mtreg.base.errors import InputError


def check_int(name: str, value: Any, *, low: int = 1, optional: bool = False) -> None:
    """Check that the value is a whole number of at least `low`, or None if `optional`."""
    if optional and value is None:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        raise InputError(f"{name} must be a whole number of at least {low}, not {value!r}.")


def check_real(
    name: str,
    value: Any,
    *,
    zero: bool = False,
    high: float = math.inf,
    optional: bool = False,
) -> None:
    """Check that the value is a finite number above 0 and at most `high`.

    `zero` also allows 0, and `optional` also allows None.
    """
    if optional and value is None:
        return
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or not 0 <= value <= high or (value == 0 and not zero):
        floor = "of at least 0" if zero else "above 0"
        ceiling = f" and at most {high:g}" if high < math.inf else ""
        raise InputError(f"{name} must be a number {floor}{ceiling}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Check that the value is one of the choices."""
    if not any(value == choice for choice in choices):
        listed = ", ".join(repr(choice) for choice in choices)
        raise InputError(f"{name} must be one of {listed}, not {value!r}.")


def check_n_jobs(n_jobs: Any) -> None:
    """Check that `n_jobs` is None, a count, or negative as in joblib, where -1 is every core."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a count, or -1 for every core, not {n_jobs!r}.")


def draw_seed(random_state: Any) -> int:
    """Draw one seed from any of scikit-learn's forms of `random_state`, or a numpy Generator."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if not isinstance(random_state, np.random.Generator):
        check_int("random_state", random_state, low=0, optional=True)
    return int(np.random.default_rng(random_state).integers(2**31 - 1))
