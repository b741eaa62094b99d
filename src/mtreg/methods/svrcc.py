"""SVRCC: a correlation chain of support vector regressors (Melki, Cano, Kecman, Ventura, 2017)."""

from typing import Any

import numpy as np

from mtreg.base.errors import InputError
from mtreg.base.params import check_choice
from mtreg.base.progress import track
from mtreg.base.storable import storable
from mtreg.base.threads import parallel_map
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.growing import on_grid
from mtreg.methods.learners.settled_kernel import KernelModels
from mtreg.methods.learners.svr import fit_svr, tune_chain
from mtreg.methods.wrapping import correlations, filled_targets
from mtreg.numerics.arrays import Floats, Ints
from mtreg.predictors.primitives import Predictor
from mtreg.predictors.wiring import chain

MOST_ROWS = 10_000  # a kernel matrix then takes 800 MB
_MOST_ROWS_FOR_THREADS = 3000  # each thread holds a kernel matrix


@storable("svrcc")
class SVRChainRegressor(MultiTargetRegressor):
    """SVRCC: one chain of Gaussian ε-SVRs, the most correlated target first.

    Each link trains on the measured values of the targets before it. More than 10,000 rows are
    refused, as the kernel matrix grows with their square.

    Parameters
    ----------
    search : "walk", "grid" or "published"
        How a link's C, ε and γ are chosen. "walk" goes downhill on a fine grid, and "grid" tries
        all 72 published settings; both solve roughly, on at most 1,000 rows. "published" tries
        the 72 as the paper does: on all rows, at LIBSVM's own tolerance, and with folds that may
        separate duplicate rows. Each is slower than the last.
    cv : None, int or splitter
        The hold-outs of that search. None is 5 folds.

    Attributes
    ----------
    order_ : (targets,) array
        The columns of y along the chain. A constant target is not in it.
    settings_ : (targets, 3) array
        C, ε and γ of each link.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("svrcc", random_state=0).fit(X[::3], Y[::3])
    >>> sorted(model.regressor_.order_.tolist())
    [0, 1, 2]
    """

    def __init__(
        self,
        *,
        search: str = "walk",
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.search = search
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        check_choice("search", self.search, ("walk", "grid", "published"))

    def _merges_repeated_rows(self) -> bool:
        return self.search != "published"

    def _fit(self, problem: Problem) -> Fit:
        if problem.n_rows > MOST_ROWS:
            raise InputError(
                f"svrcc takes at most {MOST_ROWS:,} rows, not {problem.n_rows:,}, as its memory "
                "grows with their square. Fit it on a sample, or use erc or mmr."
            )
        Y = problem.Y
        if not problem.measured.all():
            Y = filled_targets(problem, KernelModels(problem).alone(held_out=False).predictor)
        order = _correlation_order(Y, problem.weights)
        tuned = track(tune_chain(problem, Y, order, self.search), "Tuning", len(order))
        settings, held_out = zip(*tuned, strict=True)
        self.order_ = np.flatnonzero(self.target_scaler_.varies)[order]
        self.settings_ = np.array(settings, dtype=float)

        def fit_link(place: int) -> Predictor:
            inputs = np.hstack([problem.X, on_grid(Y[:, order[:place]])])
            return fit_svr(problem.targets([order[place]]).with_inputs(inputs), settings[place])

        each = parallel_map if problem.n_rows <= _MOST_ROWS_FOR_THREADS else map
        links = list(track(each(fit_link, range(len(order))), "Links", len(order)))
        return Fit(chain(links, order), np.column_stack(held_out)[:, np.argsort(order)])


def _correlation_order(Y: Floats, weights: Floats) -> Ints:
    totals = np.abs(correlations(Y, weights)).sum(axis=0)
    return np.argsort(-totals.round(6), kind="stable")  # two targets always tie
