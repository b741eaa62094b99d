"""MMR: multi-layer multi-target regression (Zhen, Yu, He and Li, 2018)."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from mtreg.base.storable import storable
from mtreg.core.estimator import MultiTargetRegressor
from mtreg.core.params import check_int, check_real
from mtreg.core.problem import Problem
from mtreg.learners.basis import Basis, BasisFit
from mtreg.learners.kernel import LANDMARKS, PENALTIES
from mtreg.learners.settled_kernel import TUNING_ROWS, kernel_basis, tuned_kernel_ridge
from mtreg.models.wrapping import filled_targets
from mtreg.numerics.arrays import Floats, Ints, row_blocks
from mtreg.numerics.kernels import whitener
from mtreg.numerics.moments import NormalEquations
from mtreg.numerics.multilayer import Mixing, Penalties, RotatedTargets
from mtreg.numerics.ridge import Spectrum
from mtreg.numerics.search import descend
from mtreg.predictors.primitives import KernelExpansion, Predictor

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

    def _fit(self, problem: Problem) -> Predictor:
        sample = problem.sample(TUNING_ROWS)
        self.width_, ridge = self._choose_width(sample)
        basis = ridge.basis
        filler = _expansion(basis, ridge.coef, ridge.intercept)
        layer = _KernelLayer(sample.with_targets(filled_targets(sample, filler)), basis)
        # Fillings are made from the measured cells, so no hold-out among them would be honest.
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
            coef, intercept = _solve_in_blocks(turned, basis, growth * mixing.penalties)
        return _expansion(basis, coef @ mixing.directions.T, intercept @ mixing.directions.T)

    def _choose_width(self, problem: Problem) -> tuple[float, BasisFit]:
        """The width that suits kernel ridge best, and that fit."""
        centers = problem.X[problem.sample_index(LANDMARKS)]

        def attempt(width: float) -> tuple[float, tuple[float, BasisFit]]:
            fit = tuned_kernel_ridge(problem, kernel_basis("gaussian", centers, width))
            return problem.loss(fit.held_out), (width, fit)

        if self.width is not None:
            return attempt(float(self.width))[1]
        return descend(attempt, _WIDTHS, start=_WIDTHS.index(1.0))[1]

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
            return layer.loss(mixing), (penalties, mixing)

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
        self._is_exact = problem.n_rows <= LANDMARKS
        if self._is_exact:
            self._design = basis.roughness
        else:
            self._whiten = whitener(basis.roughness)
            self._design = basis.features(problem.X) @ self._whiten
        self._spectrum = self._decompose(np.arange(problem.n_rows))
        self._fold_spectra = [self._decompose(fold.train) for fold in problem.folds]
        self.targets = RotatedTargets.of(self._spectrum, problem.Y)

    def loss(self, mixing: Mixing) -> float:
        """The held-out error with S fixed."""
        problem = self.problem
        turned = problem.Y @ mixing.directions
        held_out = np.full(turned.shape, np.nan)
        for batch in row_blocks(problem.n_targets, _TARGETS_PER_PATH):
            Y, penalties = turned[:, batch], mixing.penalties[batch]
            if not problem.folds:
                path = self._spectrum.leave_one_out(Y, penalties, problem.twins)
                held_out[:, batch] = path.diagonal(axis1=1, axis2=2)
            for (train, test), spectrum in zip(problem.folds, self._fold_spectra, strict=True):
                path = spectrum.predict_path(self._against(test, train), Y[train], penalties)
                held_out[test, batch] = path.diagonal(axis1=1, axis2=2)
        return problem.loss(held_out @ mixing.directions.T)

    def solve(self, mixing: Mixing) -> tuple[Floats, Floats]:
        """Coefficients and intercepts along the directions of S."""
        coef, intercept = self._spectrum.solve(self.problem.Y @ mixing.directions, mixing.penalties)
        return coef if self._is_exact else self._whiten @ coef, intercept

    def _decompose(self, rows: Ints) -> Spectrum:
        decompose = Spectrum.of_kernel if self._is_exact else Spectrum.of_features
        return decompose(self._against(rows, rows), self.problem.weights[rows])

    def _against(self, rows: Ints, training_rows: Ints) -> Floats:
        return self._design[np.ix_(rows, training_rows)] if self._is_exact else self._design[rows]


def _expansion(basis: Basis, coef: Floats, intercept: Floats) -> KernelExpansion:
    return KernelExpansion(basis.kernel, basis.centers, basis.metric, coef, intercept)


def _solve_in_blocks(problem: Problem, basis: Basis, penalties: Floats) -> tuple[Floats, Floats]:
    """Kernel ridge with a penalty per target, from one pass over the rows."""
    moments = basis.moments(problem, np.arange(problem.n_rows), np.float64)
    equations = NormalEquations(moments, basis.roughness, np.float64)
    coef, intercept = np.empty((basis.n_features, problem.n_targets)), np.empty(problem.n_targets)
    for column, penalty in enumerate(penalties):
        every_coef, every_intercept = equations.solve(penalty)
        coef[:, column], intercept[column] = every_coef[:, column], every_intercept[column]
    return coef, intercept
