"""A Gaussian process for each target."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, cholesky
from sklearn.utils.validation import check_is_fitted

from mtreg.base.errors import InputError
from mtreg.base.params import check_choice, check_int, check_real
from mtreg.base.storable import storable
from mtreg.base.threads import parallel_map
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.basis import Basis
from mtreg.numerics.arrays import Floats
from mtreg.numerics.cholesky import inverse_of_factor
from mtreg.numerics.evidence import Hyperparameters, most_probable
from mtreg.numerics.kernels import kernel_matrix
from mtreg.numerics.ridge import leave_one_out
from mtreg.predictors.posterior import LEAST_NOISE, Posterior
from mtreg.predictors.primitives import KernelExpansion, SideBySide

_KERNELS = ["gaussian", "matern"]
_ROWS_TO_TUNE = 500
_MOST_TEST_ROWS = 5000


@storable("gp")
class GPRegressor(MultiTargetRegressor):
    """A Gaussian process per target, with a length scale for each input.

    Whatever is left at None is the mode of the marginal likelihood times a weak prior, on at most
    500 rows. The prior mean is the target's mean, as with scikit-learn's `normalize_y=True`.

    Parameters
    ----------
    kernel : None, "gaussian" or "matern"
        The squared exponential, or Matérn-3/2.
    length_scale : None, float, or one float per input
        In the inputs' own units.
    amplitude, noise : None or float
        The variances of the signal and of a measurement, as multiples of the target's.
    n_landmarks : int
        The process is exact up to this many rows. Above, all rows are fitted through this many
        landmarks, so that the time grows as the rows do.

    Examples
    --------
    >>> model = GPRegressor().fit([[0], [1], [2], [3], [4], [5]], [0, 1, 4, 9, 16, 25])
    >>> model.predict([[2.5]]).round()
    array([6.])
    """

    posteriors_: list[Posterior]  # of the targets that vary, in standardised units

    def __init__(
        self,
        *,
        kernel: str | None = None,
        length_scale: Any = None,
        amplitude: float | None = None,
        noise: float | None = None,
        n_landmarks: int = 1000,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.length_scale = length_scale
        self.amplitude = amplitude
        self.noise = noise
        self.n_landmarks = n_landmarks
        self.random_state = random_state
        self.n_jobs = n_jobs

    def posteriors(self) -> list[Posterior]:
        """Return each target's posterior covariance, in the units of X and y."""
        check_is_fitted(self)
        inputs, targets = self.input_scaler_, self.target_scaler_
        constant = Posterior("gaussian", inputs.mean[None], inputs.factor, 0.0, np.zeros(1))
        posteriors = [constant] * len(targets.scale)
        for number, target in enumerate(np.flatnonzero(targets.varies)):
            standard, variance = self.posteriors_[number], float(targets.scale[target] ** 2)
            posteriors[target] = Posterior(
                standard.kernel,
                inputs.inverse_transform(standard.centers),
                standard.metric * inputs.factor,
                standard.amplitude * variance,
                standard.center_noise * variance,
                standard.noise * variance,
            )
        return posteriors

    def _check_params(self) -> None:
        check_choice("kernel", self.kernel, [None, *_KERNELS])
        for length in np.ravel(np.array(self.length_scale, dtype=object)):
            check_real("length_scale", length, optional=self.length_scale is None)
        check_real("amplitude", self.amplitude, optional=True)
        check_real("noise", self.noise, optional=True)
        check_int("n_landmarks", self.n_landmarks, low=2)

    def _fit(self, problem: Problem) -> Fit:
        fixed = self._fixed_hyperparameters(problem.n_inputs)
        singles = [problem.targets([target]) for target in range(problem.n_targets)]
        results = list(parallel_map(lambda single: self._fit_target(single, fixed), singles))
        self.posteriors_ = [posterior for _, posterior in results]
        predictor = SideBySide.in_order([fit.predictor for fit, _ in results])
        return Fit(predictor, np.hstack([fit.held_out for fit, _ in results]))

    def _fit_target(self, problem: Problem, fixed: Floats) -> tuple[Fit, Posterior]:
        rows = np.flatnonzero(problem.measured)
        tuning = problem.rows(problem.sample_of(rows, _ROWS_TO_TUNE))
        kernels = _KERNELS if self.kernel is None else [self.kernel]
        found = most_probable(kernels, tuning.X, tuning.Y[:, 0], tuning.weights, fixed)

        landmarks = problem.sample_of(rows, self.n_landmarks)
        # Targets without missing values share one array of centres, in memory and in a file.
        centers = problem.X if len(landmarks) == problem.n_rows else problem.X[landmarks]
        metric = 1 / found.lengths
        # A landmark stands for the rows around it, and is as precise as their mean.
        noise = found.noise / problem.weights[landmarks] * len(landmarks) / len(rows)
        posterior = Posterior(found.kernel, centers, metric, found.amplitude, noise, found.noise)
        if len(rows) > len(landmarks):
            basis = Basis(found.kernel, centers, metric, whitened=True)
            penalty = None if self.noise is None else found.noise / found.amplitude
            fit = basis.fit_in_blocks(problem, [problem.last_fold(_MOST_TEST_ROWS)], penalty)
            return fit.as_fit(), posterior

        predictor, left_out = _solve(problem, found)
        if problem.folds:
            held_out = problem.cross_predict(lambda part: _solve(part, found)[0], n_folds=0)
        else:
            held_out = predictor.predict(problem.X)
            held_out[rows] = left_out
        return Fit(replace(predictor, centers=centers), held_out), posterior

    def _fixed_hyperparameters(self, n_inputs: int) -> Floats:
        """Return the standardised length scales, amplitude and noise, with NaN where not given."""
        lengths = np.ravel(np.array(self.length_scale, dtype=float))
        if len(lengths) not in (1, n_inputs):
            raise InputError(
                f"length_scale has {len(lengths)} values for {n_inputs} inputs. "
                "Give one for each, or one for all."
            )
        scales = np.where(self.input_scaler_.varies, self.input_scaler_.scale, 1.0)
        return np.append(lengths / scales, np.array([self.amplitude, self.noise], dtype=float))


def _solve(problem: Problem, found: Hyperparameters) -> tuple[KernelExpansion, Floats]:
    """Return one target's posterior mean, and its leave-one-out predictions of measured rows."""
    rows = np.flatnonzero(problem.measured)
    X, Y, metric = problem.X[rows], problem.Y[rows], 1 / found.lengths
    if not len(rows):  # a fold in which the target was never measured
        return KernelExpansion(found.kernel, X, metric, Y, np.zeros(1)), Y
    noise = np.maximum(found.noise / found.amplitude / problem.weights[rows], LEAST_NOISE)
    covariance = kernel_matrix(found.kernel, X * metric, X * metric)
    np.fill_diagonal(covariance, 1 + noise)
    factor = cholesky(covariance, lower=True)
    coef = cho_solve((factor, True), Y)
    leverage = 1 - noise * (inverse_of_factor(factor) ** 2).sum(axis=0)
    duplicates = np.unique(problem.duplicates[rows], return_inverse=True)[1]
    left_out = leave_one_out(Y, Y - noise[:, None] * coef, leverage[:, None], duplicates)
    return KernelExpansion(found.kernel, X, metric, coef, np.zeros(1)), left_out
