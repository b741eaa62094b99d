"""ERC: an ensemble of regressor chains (Spyromitros-Xioufis et al., 2016)."""

import math
from typing import Any

import numpy as np

from mtreg.base.params import check_choice, check_int
from mtreg.base.progress import track
from mtreg.base.storable import storable
from mtreg.base.threads import parallel_map
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.base_models import BaseModels
from mtreg.methods.learners.named import DEFAULT_LEARNER, base_models
from mtreg.methods.wrapping import (
    ADDED_INPUTS,
    WrapperRegressor,
    added_inputs_kind,
    fit_links,
    stand_ins,
)
from mtreg.numerics.arrays import Ints
from mtreg.predictors.primitives import Blend, Predictor
from mtreg.predictors.wiring import chain


@storable("erc")
class ChainEnsembleRegressor(WrapperRegressor):
    """ERC: the mean of some chains, in which each target is an input to those after it.

    Parameters
    ----------
    estimator : str or regressor
        The learner of each link, as in `SingleTargetRegressor`.
    n_chains : int
        How many distinct random orders to average, if the targets have that many.
    inputs : "cv", "train" or "true"
        What a link sees of the earlier targets in training: held-out predictions, in-sample
        predictions, or the measured values.
    cv : None, int or splitter
        The hold-outs. None is a named learner's cheapest, and 10 folds for any other.

    Attributes
    ----------
    orders_ : (chains, targets) array
        The columns of y along each chain. A constant target is in none.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("erc", estimator="ridge", n_chains=2, random_state=0).fit(X, Y)
    >>> model.regressor_.orders_.shape
    (2, 3)
    """

    def __init__(
        self,
        *,
        estimator: Any = DEFAULT_LEARNER,
        n_chains: int = 10,
        inputs: str = "cv",
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_chains = n_chains
        self.inputs = inputs
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        super()._check_params()
        check_int("n_chains", self.n_chains)
        check_choice("inputs", added_inputs_kind(self.inputs), ADDED_INPUTS)

    def _fit(self, problem: Problem) -> Fit | Predictor:
        kind = added_inputs_kind(self.inputs)
        orders = _distinct_orders(problem.n_targets, self.n_chains, problem.rng())
        self.orders_ = np.flatnonzero(self.target_scaler_.varies)[orders]

        def fit_chains(part: Problem) -> Fit:
            models, numbers = base_models(self.estimator, part), range(len(orders))
            chains = parallel_map(lambda k: _fit_chain(models, orders[k], kind, k), numbers)
            fits = list(track(chains, "Chains", len(orders)))
            mean = Blend([fit.predictor for fit in fits], np.full(orders.shape, 1 / len(orders)))
            return Fit(mean, np.mean([fit.held_out for fit in fits], axis=0))

        return fit_links(fit_chains, problem, kind)


def _distinct_orders(n_targets: int, most: int, rng: np.random.Generator) -> Ints:
    count = min(most, math.factorial(n_targets))
    orders: dict[bytes, Ints] = {}
    while len(orders) < count:
        order = rng.permutation(n_targets)
        orders[order.tobytes()] = order
    return np.array(list(orders.values()))


def _fit_chain(models: BaseModels, order: Ints, kind: str, number: int) -> Fit:
    problem = models.problem
    links = []
    added = np.empty((problem.n_rows, 0))
    for target in order[:-1]:
        links.append(models.extended(target, added, held_out=kind == "cv", variant=number))
        seen = problem.targets([target]).with_inputs(np.hstack([problem.X, added]))
        added = np.hstack([added, stand_ins(kind, links[-1], seen)])
    links.append(models.extended(order[-1], added, held_out=problem.needs_held_out, variant=number))
    held_out = np.hstack([link.held_out for link in links])[:, np.argsort(order)]
    return Fit(chain([link.predictor for link in links], order), held_out)
