"""The choices that the FCA-MTR paper leaves open, varied one at a time on the small sets.

    python benchmarks/reproduction_choices.py

Scores go to results/choices.csv. The variants share their fits, so their times say nothing.
"""

from collections.abc import Callable
from dataclasses import replace

from joblib import Memory
from records import HERE, SMALL_SETS, score

import mtreg
from mtreg.methods.contract.problem import Problem
from mtreg.methods.fca.centers import default_center_count
from mtreg.methods.fca.hidden import BasisSettings
from mtreg.methods.learners.basis import BasisFit
from mtreg.models import FCARegressor

RECORD = HERE / "results" / "choices.csv"
MEMORY = Memory(HERE / "runs" / "candidates", verbose=0)

Candidate = Callable[[BasisSettings, Problem], BasisFit]


@MEMORY.cache
def _fit(recipe: BasisSettings, problem: Problem) -> BasisFit:
    return recipe.fit(problem)


def fitted(recipe: BasisSettings, problem: Problem, **changes: float) -> BasisFit:
    """A copy of the problem is hashed, which has none of its cached properties."""
    changes.setdefault("n_centers", default_center_count(problem.n_rows))
    return _fit(replace(recipe, **changes), replace(problem))


def centers(share: float, most: int) -> Candidate:
    return lambda r, p: fitted(r, p, n_centers=round(min(share * p.n_rows, most)))


def target_weight(of_inputs: Callable[[int], float]) -> Candidate:
    return lambda r, p: fitted(r, p, target_weight=of_inputs(p.n_inputs))


def wider(factor: float) -> Candidate:
    def fit(recipe: BasisSettings, problem: Problem) -> BasisFit:
        basis = fitted(recipe, problem).basis
        return replace(basis, metric=basis.metric / factor).fit(problem)

    return fit


def with_linear_term(recipe: BasisSettings, problem: Problem) -> BasisFit:
    return replace(fitted(recipe, problem).basis, linear=problem.n_inputs**-0.5).fit(problem)


QUARTER, HALF = centers(0.25, 75), centers(0.5, 300)
UNSEEN, AS_ALL_INPUTS = target_weight(lambda d: 0.0), target_weight(lambda d: d**0.5)
VARIANTS: dict[str, list[Candidate]] = {
    "`linear=False`": [fitted],
    "centres: 25% of the rows, up to 75": [QUARTER],
    "centres: 50% of the rows, up to 300": [HALF],
    "centres: either of those or the default, chosen": [fitted, HALF, QUARTER],
    "width: the mean distance itself": [lambda r, p: fitted(r, p, width=1.0)],
    "width: chosen on a grid twice as fine": [fitted, wider(2**0.5), wider(2**-0.5)],
    "target in clustering: left out": [UNSEEN],
    "target in clustering: weighs as all inputs": [AS_ALL_INPUTS],
    "target in clustering: either of those or the default, chosen": [fitted, UNSEEN, AS_ALL_INPUTS],
    "linear term: always": [with_linear_term],
    "linear term: chosen (the default)": [fitted, with_linear_term],
}


class Variant(FCARegressor):
    """Each target takes the candidate with the least leave-one-out error on the training rows."""

    def __init__(self, name: str, random_state: int | None = None) -> None:
        super().__init__(linear=False, random_state=random_state)
        self.name = name

    def _fit(self, problem: Problem) -> object:
        scaler, standardised, recipe = self._settle(problem)
        fits = []
        for target in range(problem.n_targets):
            own = standardised.targets([target])
            candidates = [candidate(recipe, own) for candidate in VARIANTS[self.name]]
            fits.append(min(candidates, key=lambda fit, own=own: own.loss(fit.held_out)))
        return self._join(scaler, fits, standardised)


if __name__ == "__main__":
    for dataset in SMALL_SETS:
        MEMORY.clear(warn=False)
        for name in VARIANTS:
            score(RECORD, dataset, name, mtreg.TableRegressor(Variant(name)))
