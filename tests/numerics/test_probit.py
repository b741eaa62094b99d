import numpy as np
from numpy.testing import assert_allclose
from scipy.special import ndtr

from mtreg.numerics.kernels import kernel_matrix
from mtreg.numerics.probit import fit_probit


def test_chances_and_evidence_are_those_of_draws_from_the_prior():
    x = np.linspace(0, 3, 7)[:, None]
    covariance, is_positive = 4 * kernel_matrix("matern", x, x), np.array([1, 1, 0, 1, 0]) > 0
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(7), covariance, 200_000)
    likelihoods = ndtr(np.where(is_positive, 1, -1) * draws[:, :5]).prod(axis=1)

    fit = fit_probit(covariance[:5, :5], is_positive)
    expected = np.average(ndtr(draws[:, 5:]), axis=0, weights=likelihoods)
    assert_allclose(fit.chance(covariance[5:, :5], np.diag(covariance)[5:]), expected, atol=0.01)
    assert_allclose(fit.log_evidence, np.log(likelihoods.mean()), atol=0.03)
