import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import RBF, Matern

from mtreg.numerics.kernels import kernel_matrix
from mtreg.numerics.nuclear import MaskedGram, solve_low_rank
from mtreg.numerics.relevance import Metric, Patch, learn_metric, negative_log_posterior
from mtreg.numerics.simplex import simplex_weights

seeds = st.integers(0, 10**6)


@pytest.mark.parametrize(("name", "reference"), [("gaussian", RBF()), ("matern", Matern())])
def test_kernels_are_scikit_learns(name, reference):
    A, B = np.random.default_rng(0).standard_normal((2, 15, 3))
    assert_allclose(kernel_matrix(name, A, B), reference(A, B))


@given(seed=seeds, gap_share=st.sampled_from([0, 0.4]))
def test_the_low_rank_solution_meets_its_optimality_conditions(seed, gap_share):
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((200, 6))
    Y = Z @ rng.standard_normal((6, 2)) @ rng.standard_normal((2, 5))
    Y += 0.3 * rng.standard_normal(Y.shape)
    measured = rng.random(Y.shape) >= gap_share
    shares = measured / measured.sum(axis=0)
    gram = MaskedGram(Z, shares) if gap_share else Z.T @ Z / len(Z)
    penalty = 0.3

    S, rank, _ = solve_low_rank(gram, Z.T @ (shares * Y), penalty, tolerance=1e-10)

    # Minus the gradient, over the penalty, must be UVᵀ plus a contraction orthogonal to U and V.
    subgradient = Z.T @ (shares * (Y - Z @ S)) / penalty
    U, _, Vt = np.linalg.svd(S)
    U, V = U[:, :rank], Vt[:rank].T
    assert 0 < rank == np.linalg.matrix_rank(S) < 5
    assert_allclose(subgradient @ V, U, atol=1e-6)
    assert_allclose(subgradient.T @ U, V, atol=1e-6)
    assert np.linalg.norm(subgradient, 2) <= 1 + 1e-6


def test_no_rank_penalty_is_least_squares():
    Z, Y = np.random.default_rng(0).standard_normal((2, 50, 4))
    solution = solve_low_rank(Z.T @ Z / 50, Z.T @ Y / 50, 0, tolerance=1e-12)
    assert_allclose(solution.matrix, np.linalg.lstsq(Z, Y)[0], atol=1e-9)


@given(seed=seeds, size=st.integers(1, 7))
def test_simplex_weights_meet_their_optimality_conditions(seed, size):
    rng = np.random.default_rng(seed)
    errors = (rng.standard_normal((size, 30)) + rng.standard_normal(30)) * rng.random((size, 1))
    products = errors @ errors.T
    weights = simplex_weights(products)
    slopes, level = products @ weights, weights @ products @ weights
    assert weights.min() >= 0
    assert_allclose(weights.sum(), 1)
    assert_allclose(slopes[weights > 0], level, rtol=1e-6)
    assert slopes.min() >= level * (1 - 1e-6)


def test_independent_errors_are_weighted_by_their_precision():
    assert_allclose(simplex_weights(np.diag([1.0, 3.0])), [0.75, 0.25])


def test_the_marginal_likelihood_and_its_gradient():
    rng = np.random.default_rng(0)
    X, Y, weights = rng.standard_normal((25, 3)), rng.standard_normal((25, 2)), rng.random(25) + 1
    logs = rng.normal(-1, 0.5, 4)

    def plainly(logs):
        radii = np.sqrt(3) * cdist(X * np.exp(logs[:-1]), X * np.exp(logs[:-1]))
        C = (1 + radii) * np.exp(-radii) + np.diag(np.exp(logs[-1]) / weights)
        terms = [25 * np.log(y @ np.linalg.solve(C, y)) + np.linalg.slogdet(C)[1] for y in Y.T]
        return (sum(terms) + 3 * np.var(logs[:-1]) / 1.5**2) / 2 / Y.size

    value, gradient = negative_log_posterior(logs, X, Y, weights, 1.5)
    assert_allclose(value, plainly(logs))
    assert_allclose(gradient, approx_fprime(logs, plainly), atol=1e-6)


def test_the_metric_finds_the_inputs_that_matter():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((150, 8))
    Y = np.sin(2 * X[:, [1, 5]]) + 0.1 * rng.standard_normal((150, 2))
    scales, _ = learn_metric([Patch(X, Y, np.ones(150))], Metric(np.full(8, 0.25), 0.1))
    assert scales[[1, 5]].min() > 10 * np.delete(scales, [1, 5]).max()
