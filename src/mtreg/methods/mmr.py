"""MMR: multi-layer multi-target regression (Zhen, Yu, He and Li, 2018)."""

from collections.abc import Sequence
from functools import cache
from typing import Any, cast

import numpy as np

from mtreg.base.params import check_int, check_real
from mtreg.base.storable import storable
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.basis import Basis, BasisFit
from mtreg.methods.learners.kernel import PENALTIES, fit_best_width
from mtreg.methods.learners.settled_kernel import TUNING_ROWS
from mtreg.methods.learners.tuned_ridge import RidgePaths
from mtreg.methods.wrapping import filled_targets
from mtreg.numerics.arrays import Floats, row_blocks
from mtreg.numerics.moments import NormalEquations
from mtreg.numerics.multilayer import Mixing, Penalties, RotatedTargets
from mtreg.numerics.ridge import RidgeEigenbasis
from mtreg.numerics.search import descend
from mtreg.predictors.primitives import Predictor

_WIDTHS = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
# β and γ, as multiples of the size that the λ term has per target at S = I.
_RANK_SHARES = (0.01, 0.1, 1.0, 10.0)
_RIDGE_SHARE = 0.5
_TARGETS_PER_PATH = 8


@storable("mmr")
class MultiLayerRegressor(MultiTargetRegressor):
    """MMR: min ‖Y − SAK‖² / n + λ tr(AKAᵀ) + β‖S‖_* + γ‖S‖², with Y as targets × rows.

    K is Gaussian, on 1,000 landmarks if there are more rows. A parameter left at None is chosen
    on held-out rows.

    Parameters
    ----------
    width : float or None
        The kernel's σ, as a multiple of the root mean square distance between rows.
    penalty, rank_penalty : float or None
        λ and β.
    ridge_penalty : float or None
        γ. None is half of the λ term per target at S = I.
    max_rounds : int
        The most alternations of the A and S steps. 0 holds S at I, which is kernel ridge.
    cv : None, int or splitter
        The hold-outs. None is leave-one-out at a fixed S.

    Attributes
    ----------
    width_, penalty_, rank_penalty_, ridge_penalty_ : float
        The settings used.
    structure_ : (targets, targets) array
        S, over the targets that are not constant.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("mmr", width=1, random_state=0).fit(X, Y)
    >>> model.regressor_.structure_.shape
    (3, 3)
    """

    def __init__(
        self,
        *,
        width: float | None = None,
        penalty: float | None = None,
        rank_penalty: float | None = None,
        ridge_penalty: float | None = None,
        max_rounds: int = 100,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.width = width
        self.penalty = penalty
        self.rank_penalty = rank_penalty
        self.ridge_penalty = ridge_penalty
        self.max_rounds = max_rounds
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        check_real("width", self.width, optional=True)
        check_real("penalty", self.penalty, optional=True)
        check_real("rank_penalty", self.rank_penalty, zero=True, optional=True)
        check_real("ridge_penalty", self.ridge_penalty, zero=True, optional=True)
        check_int("max_rounds", self.max_rounds, low=0)

    def _fit(self, problem: Problem) -> Fit | Predictor:
        sample = problem.sample(TUNING_ROWS)
        widths = _WIDTHS if self.width is None else [float(self.width)]
        self.width_, ridge = fit_best_width(sample, widths)
        basis = ridge.basis
        filler = basis.expansion(ridge.coef, ridge.intercept)
        layer = _KernelLayer(sample.with_targets(filled_targets(sample, filler)), basis)
        # Imputed targets are made from the measured ones, so a hold-out among them would leak.
        penalties, mixing = self._choose_penalties(layer, ridge, search=bool(sample.measured.all()))
        self.penalty_, self.rank_penalty_, self.ridge_penalty_ = (
            float(penalty / sample.weights.sum()) for penalty in penalties
        )
        self.structure_ = mixing.S

        if sample is problem:
            coef, intercept = layer.solve(mixing)
        else:
            if self.penalty is None:  # more rows want less shrinkage, so λn stays as it was chosen
                self.penalty_ = float(penalties.kernel / problem.weights.sum())
            growth = self.penalty_ * problem.weights.sum() / penalties.kernel
            turned = problem.with_targets(filled_targets(problem, filler) @ mixing.directions)
            moments = basis.moments(turned, np.arange(problem.n_rows), np.float64)
            equations = NormalEquations(moments, basis.roughness, np.float64)
            coef, intercept = equations.solve(growth * mixing.penalties)
        model = basis.expansion(coef @ mixing.directions.T, intercept @ mixing.directions.T)
        if not problem.needs_held_out:
            return model
        held_out = layer.held_out(mixing) if sample.measured.all() else ridge.held_out
        return Fit.of_rows(model, problem, problem.sample_index(TUNING_ROWS), held_out)

    def _choose_penalties(
        self, layer: "_KernelLayer", ridge: BasisFit, *, search: bool
    ) -> tuple[Penalties, Mixing]:
        """Start from kernel ridge's typical penalty, then search λ, and then β."""
        size = layer.problem.weights.sum()

        @cache
        def attempt(kernel: float, share: float) -> tuple[float, tuple[Penalties, Mixing]]:
            unit = layer.targets.roughness_cost(kernel)
            penalties = Penalties(
                kernel,
                share * unit if self.rank_penalty is None else self.rank_penalty * size,
                _RIDGE_SHARE * unit if self.ridge_penalty is None else self.ridge_penalty * size,
            )
            mixing = layer.targets.alternate(penalties, self.max_rounds)
            return layer.problem.loss(layer.held_out(mixing)), (penalties, mixing)

        kernels: Sequence[float] = (
            list(PENALTIES) if self.penalty is None else [self.penalty * size]
        )
        # The offset settles a mean that falls halfway between two of them.
        typical = np.log(ridge.penalties).mean() + 1e-3
        start, share = int(np.abs(np.log(kernels) - typical).argmin()), 1
        if not search:
            return attempt(kernels[start], _RANK_SHARES[share])[1]
        best, _ = descend(lambda kernel: attempt(kernel, _RANK_SHARES[share]), kernels, start)[1]
        return descend(lambda tried: attempt(best.kernel, tried), _RANK_SHARES, share)[1]


class _KernelLayer:
    """One decomposition of K, and one for each fold, which serve every setting."""

    def __init__(self, problem: Problem, basis: Basis) -> None:
        self.problem = problem
        design, self._to_coef = basis.design(problem.X)
        self._paths = RidgePaths(design, problem, np.arange(problem.n_rows), self._to_coef is None)
        self.targets = RotatedTargets.of(cast(RidgeEigenbasis, self._paths.whole), problem.Y)

    def held_out(self, mixing: Mixing) -> Floats:
        """Return the held-out predictions with S fixed."""
        turned = self.problem.Y @ mixing.directions
        held_out = np.empty(turned.shape)
        for batch in row_blocks(self.problem.n_targets, _TARGETS_PER_PATH):
            path = self._paths.held_out(turned[:, batch], mixing.penalties[batch])
            held_out[:, batch] = path.diagonal(axis1=1, axis2=2)
        return held_out @ mixing.directions.T

    def solve(self, mixing: Mixing) -> tuple[Floats, Floats]:
        """Return the coefficients and intercepts along the directions of S."""
        turned = self.problem.Y @ mixing.directions
        coef, intercept = self._paths.whole.solve(turned, mixing.penalties)
        return coef if self._to_coef is None else self._to_coef @ coef, intercept
