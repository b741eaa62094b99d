import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mtreg.numerics.outliers import Bulk, far_cells, unexplained


def wild(values, *others):
    return unexplained(far_cells(values), values, *others)


def test_the_scale_is_a_normal_samples_own_whatever_a_few_cells_do():
    values = np.random.default_rng(0).normal(5, 2, (2000, 3))
    values[::100, 1] *= 100
    values[::2, 2] = np.nan
    assert_allclose(Bulk.of(values).center, 5, atol=0.2)
    assert_allclose(Bulk.of(values).scale, 2, rtol=0.08)


@pytest.mark.parametrize("n_rows", [50, 300, 5000])
@pytest.mark.parametrize("shape", ["around 0", "around 50", "skewed"])
def test_cells_times_a_hundred_are_found_at_any_size(n_rows, shape):
    n_far = n_found = 0
    for seed in range(3000 // n_rows + 1):
        rng = np.random.default_rng(seed)
        Z = rng.standard_normal((n_rows, 6))
        X = {"around 0": Z, "around 50": 50 + 10 * Z, "skewed": np.exp(0.6 * Z)}[shape]
        is_changed = rng.random(X.shape) < 0.01
        X = np.where(is_changed, 100 * X, X)
        distances = np.abs(X - np.median(X, axis=0))
        is_far = is_changed & (distances > 14.826 * np.median(distances, axis=0))
        n_far += is_far.sum()
        n_found += sum(is_far[rows, column].sum() for column, rows in wild(X).items())
    assert n_found >= 0.93 * n_far > 100


@pytest.mark.parametrize("n_rows", [100, 3000])
def test_heavy_tails_are_seldom_taken_for_slips(n_rows):
    rng = np.random.default_rng(0)
    tails = [
        lambda: rng.standard_t(2, (n_rows, 2)),
        lambda: rng.lognormal(0, 1.5, (n_rows, 2)),
        lambda: rng.pareto(1.5, (n_rows, 2)),
        lambda: rng.poisson(rng.gamma(0.2, 5, (n_rows, 2))).astype(float),
    ]
    assert np.mean([bool(wild(draw())) for draw in tails for _ in range(25)]) <= 0.12


def test_a_far_row_on_the_trend_is_real_and_one_off_it_is_not():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 4))
    X[7, 0] = 40
    y = X[:, :1] + X[:, 1:2] + 0.1 * rng.standard_normal((200, 1))
    assert far_cells(X) and far_cells(y)
    assert not wild(X, y) and not wild(y, X)
    y[7] = 0.3
    assert_array_equal(wild(X, y)[0], [7])


def test_a_rare_state_is_real_and_the_same_values_at_random_are_not():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 5))
    y = rng.standard_normal((2000, 1)) + 80 * ((X[:, :1] > 0.88) & (X[:, 1:2] < 0.12))
    assert far_cells(y) and not wild(y, X)
    assert_array_equal(wild(y, rng.permutation(X))[0], np.flatnonzero(y > 40))
