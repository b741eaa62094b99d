"""The Gaussian process, against scikit-learn's and against real refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from mtreg import InputError, make_model
from mtreg.models import GPRegressor
from mtreg.numerics.evidence import negative_log_posterior

UNITS = np.array([1.0, 100.0, 0.01])


def table(n_rows, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 3))
    Y = np.column_stack([np.sin(5 * X[:, 0]) + X[:, 1], 40 + 30 * X[:, 0] * X[:, 1]])
    return X * UNITS + 7, rng.normal(Y, noise * np.array([1, 10]))


X, Y = table(40)
X_NEW, Y_NEW = table(300, seed=1)


def reference(kernel, lengths, amplitude, noise):
    shape = RBF(lengths) if kernel == "gaussian" else Matern(lengths, nu=1.5)
    whole = ConstantKernel(amplitude) * shape + WhiteKernel(noise)
    return GaussianProcessRegressor(whole, alpha=0, optimizer=None, normalize_y=True)


def stds(model, X):
    return np.sqrt(np.transpose([one.variance(X) + one.noise for one in model.posteriors()]))


@pytest.mark.parametrize("kernel", ["gaussian", "matern"])
def test_it_equals_scikit_learn_at_a_given_kernel(kernel):
    lengths = UNITS * [0.4, 1, 3]
    params = {"kernel": kernel, "length_scale": lengths, "amplitude": 2, "noise": 0.03}
    model = GPRegressor(**params).fit(X, Y)
    mean, std = reference(kernel, lengths, 2, 0.03).fit(X, Y).predict(X_NEW, return_std=True)
    assert_allclose(model.predict(X_NEW), mean, rtol=1e-8)
    assert_allclose(stds(model, X_NEW), std, rtol=1e-7)
    on_tables = make_model("gp", **params).fit(X, Y)
    assert_allclose(on_tables.predict(X_NEW, return_std=True), (mean, std), rtol=1e-7)


def test_it_equals_scikit_learn_at_the_kernel_it_found_with_gaps():
    gappy = Y.copy()
    gappy[::3, 0] = np.nan
    model = GPRegressor().fit(X, gappy)
    for target, found in enumerate(model.posteriors()):
        rows = ~np.isnan(gappy[:, target])
        y = gappy[rows, target]
        variances = np.array([found.amplitude, found.noise]) / y.var()
        process = reference(found.kernel, 1 / found.metric, *variances).fit(X[rows], y)
        mean, std = process.predict(X_NEW, return_std=True)
        assert_allclose(model.predict(X_NEW)[:, target], mean, atol=1e-6)
        assert_allclose(stds(model, X_NEW)[:, target], std, rtol=1e-6)


@pytest.mark.parametrize("kernel", ["gaussian", "matern"])
def test_the_gradient_is_that_of_the_value(kernel):
    rng = np.random.default_rng(0)
    data = (kernel, rng.normal(size=(20, 4)), rng.normal(size=20), rng.uniform(0.5, 2, 20))
    logs = rng.normal(size=6)
    expected = approx_fprime(logs, lambda logs: negative_log_posterior(logs, *data)[0])
    assert_allclose(negative_log_posterior(logs, *data)[1], expected, atol=1e-5)


@pytest.mark.parametrize("groups", [None, np.arange(40) % 4])
def test_held_out_predictions_are_those_of_refits(groups):
    twice = X[np.arange(40) % 36]  # rows with equal inputs are left out together
    y = (Y[:, 0] - Y[:, 0].mean()) / Y[:, 0].std()
    model = GPRegressor(kernel="gaussian", length_scale=UNITS, amplitude=2, noise=0.1)
    held_out = model.fit_and_hold_out(twice, y, groups=groups)[:, 0]
    labels = np.arange(40) % 36 if groups is None else groups
    for label in range(4):
        out = labels == label
        process = reference("gaussian", UNITS, 2, 0.1).set_params(normalize_y=False)
        expected = process.fit(twice[~out], y[~out]).predict(twice[out])
        assert_allclose(held_out[out], expected, atol=1e-8)


def test_an_idle_input_gets_a_long_length_scale():
    for posterior in GPRegressor().fit(X, Y).posteriors():
        relevance = posterior.metric * UNITS
        assert relevance[2] < relevance[:2].min() / 2


def test_it_is_sane_on_ten_rows():
    covered, errors = [], []
    for seed in range(20):
        model = GPRegressor().fit(*table(10, seed + 2))
        misses = np.abs(model.predict(X_NEW) - Y_NEW)
        covered.append((misses < 1.645 * stds(model, X_NEW)).mean())
        errors.append(np.sqrt((misses**2).mean(axis=0)) / Y_NEW.std(axis=0))
    assert 0.82 < np.mean(covered) < 0.97
    assert np.mean(errors) < 0.55


def test_landmarks_let_every_row_count():
    X, Y = table(3000, noise=0.3)
    _, truth = table(300, seed=1, noise=0)
    model = GPRegressor(kernel="gaussian", length_scale=UNITS / 2, amplitude=1, noise=0.15)
    held_out = model.set_params(n_landmarks=80).fit_and_hold_out(X, Y[:, 0])
    assert len(model.posteriors()[0].centers) == 80
    assert np.std(model.predict(X_NEW) - truth[:, 0]) < 0.05  # 80 rows alone leave 0.13
    assert 0.27 < np.nanstd(held_out[:, 0] - Y[:, 0]) < 0.33


def test_a_constant_target_is_certain():
    model = GPRegressor().fit(X, np.insert(Y, 0, 3.0, axis=1))
    assert_array_equal(stds(model, X_NEW)[:, 0], 0)
    assert_allclose(stds(model, X_NEW)[:, 1:], stds(GPRegressor().fit(X, Y), X_NEW), rtol=1e-2)


@pytest.mark.parametrize(
    "params",
    [{"length_scale": [1, 2]}, {"length_scale": [1, 0, 1]}, {"noise": 0}, {"kernel": "rbf"}],
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(InputError, match=next(iter(params))):
        GPRegressor(**params).fit(X, Y)
