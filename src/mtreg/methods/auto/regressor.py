"""The `auto` estimator."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.params import check_choice, check_real
from mtreg.base.storable import storable
from mtreg.data.labels import InputLabel
from mtreg.methods.auto import extrapolation
from mtreg.methods.auto.budget import Budget
from mtreg.methods.auto.correction import correction
from mtreg.methods.auto.members import MEMBERS
from mtreg.methods.auto.more_groups import tested_on_more_groups
from mtreg.methods.auto.more_rows import with_more_rows
from mtreg.methods.auto.race import Result, race
from mtreg.methods.auto.weights import blend_weights, blended_held_out
from mtreg.methods.contract.out_of_core import OutOfCoreRegressor
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.predictors.primitives import Blend, Composition

_LEAST_ROWS = 8  # with fewer, held-out errors cannot tell members apart


@storable("auto")
class AutoRegressor(OutOfCoreRegressor):
    """A blend of a few unlike members, weighted per target on held-out predictions.

    Parameters
    ----------
    effort : float
        Trades time for error. 0.25 about halves the time; 0.25 to 4 is the useful range.
    members : None, a list of names, or names joined by "+"
        The members to blend. None takes all that suit the table and the effort, shifts their
        weights for rows beyond the training data, and corrects each target by the predictions of
        the others where that helps.
    cv : None, int or splitter
        The hold-outs on which members are tuned and weighted. None is leave-one-out and
        out-of-bag up to 1,200 rows, and one held-out part above, or more parts if groups are few.

    Attributes
    ----------
    members_
        The names of the members that were fitted.
    weights_
        (members, targets); each column sums to 1, or is 0 for a constant target.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("auto", effort=0.25, random_state=0).fit(X, Y)
    >>> model.regressor_.weights_.sum(axis=0).round(6)
    array([1., 1., 1.])
    """

    def __init__(
        self,
        *,
        effort: float = 1.0,
        members: Sequence[str] | None = None,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.effort = effort
        self.members = members
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def describe(self, inputs: Sequence[InputLabel], targets: Sequence[str]) -> str:
        """Return text that lists each target's members, the greatest weight first."""
        lines = ["Each target rests on a weighted mean of these members:", ""]
        for target, weights in zip(targets, self.weights_.T, strict=True):
            order = [at for at in np.argsort(-weights) if weights[at] > 0]
            shares = ", ".join(f"{weights[at]:.0%} {self.members_[at]}" for at in order)
            lines.append(f"{target}: {shares or 'constant'}")
        return "\n".join(lines)

    def _check_params(self) -> None:
        check_real("effort", self.effort, high=100)
        for name in self._asked_members():
            check_choice("each of members", name, MEMBERS)

    def _asked_members(self) -> list[str]:
        if self.members is None:
            return [name for name, member in MEMBERS.items() if self.effort >= member.least_effort]
        names = self.members.split("+") if isinstance(self.members, str) else self.members
        if not isinstance(names, list | tuple) or not names:
            raise InputError(f"members must be a list of names, not {self.members!r}.")
        return list(names)

    def _prepare(self, problem: Problem) -> Problem:
        problem = super()._prepare(problem)
        # These values remain if every target is constant, and nothing is fitted.
        self.members_: list[str] = []
        self.weights_ = np.zeros((0, len(self.target_scaler_.mean)))
        return problem

    def _fit(self, problem: Problem) -> Fit:
        fits = self._fit_members(problem)
        weights = blend_weights(problem, fits.values())
        self.members_ = list(fits)
        self.weights_ = np.zeros((len(fits), len(self.target_scaler_.mean)))
        self.weights_[:, self.target_scaler_.varies] = weights
        held_out = blended_held_out(problem, fits.values())
        if self.members is not None or problem.n_rows < extrapolation.FEWEST_ROWS:
            used = np.flatnonzero(weights.any(axis=1))
            parts = [fits[self.members_[member]].predictor for member in used]
            return Fit(Blend(parts, weights[used]), held_out)
        blend = extrapolation.shifting_blend(problem, fits, weights)
        # The held-out predictions are not corrected, since the correction was fitted to them.
        corrector = correction(problem, held_out)
        return Fit(blend if corrector is None else Composition([blend, corrector]), held_out)

    def _fit_members(self, problem: Problem) -> dict[str, Fit]:
        budget = Budget.of(problem, self.effort)
        if self._other_rows is None:
            return tested_on_more_groups(problem, budget, self._race(problem, budget))
        scalers = self.input_scaler_, self.target_scaler_
        results = self._race(*with_more_rows(problem, budget, self._other_rows, *scalers))
        # Only rows of the sample are held out, and they come first.
        for name, (fit, n_stages) in results.items():
            results[name] = Result(fit._replace(held_out=fit.held_out[: problem.n_rows]), n_stages)
        return tested_on_more_groups(problem, budget, results)

    def _race(self, problem: Problem, budget: Budget) -> dict[str, Result]:
        names = self._asked_members() if problem.n_rows >= _LEAST_ROWS else []
        members = {name: MEMBERS[name] for name in names}
        results = race(problem, budget, members, to_the_end=self.members is not None)
        return results or race(problem, budget, {"linear": MEMBERS["linear"]}, to_the_end=True)
