"""The posterior of one Gaussian process, against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern

from mtreg import InputError
from mtreg.predictors.posterior import Posterior

RNG = np.random.default_rng(0)
CENTERS, NEW = RNG.normal(size=(30, 3)), RNG.normal(size=(8, 3))
LENGTHS, NOISE = np.array([0.7, 2.0, 5.0]), RNG.uniform(0.01, 0.5, 30)


@pytest.mark.parametrize(
    ("kernel", "reference"), [("gaussian", RBF(LENGTHS)), ("matern", Matern(LENGTHS, nu=1.5))]
)
@pytest.mark.parametrize("offset", [0, 1e7])
def test_it_equals_scikit_learn_wherever_the_origin_lies(kernel, reference, offset):
    process = GaussianProcessRegressor(ConstantKernel(4.0) * reference, alpha=NOISE, optimizer=None)
    _, expected = process.fit(CENTERS, np.zeros(30)).predict(NEW, return_cov=True)
    posterior = Posterior(kernel, CENTERS + offset, 1 / LENGTHS, 4.0, NOISE)
    assert_allclose(posterior.variance(NEW + offset), np.diag(expected), atol=1e-7)
    stds = np.sqrt(np.diag(expected))
    correlation = posterior.correlation(NEW + offset, NEW[:3] + offset)
    assert_allclose(correlation * np.outer(stds, stds[:3]), expected[:, :3], atol=1e-7)


def test_repeated_centres_without_noise():
    posterior = Posterior("gaussian", np.tile(CENTERS, (2, 1)), 1 / LENGTHS, 4.0, np.zeros(60))
    assert posterior.variance(CENTERS).max() < 1e-8
    assert_allclose(posterior.variance(NEW + 100), 4.0)


def test_a_constant_has_no_variance():
    posterior = Posterior("gaussian", CENTERS, 1 / LENGTHS, 0.0, np.zeros(30))
    assert_array_equal(posterior.variance(NEW), 0)


def test_a_negative_variance_is_refused():
    with pytest.raises(InputError, match="inconsistent"):
        Posterior("gaussian", CENTERS, 1 / LENGTHS, 1.0, -NOISE)
