import numpy as np
import pytest
from numpy.testing import assert_allclose

from mtreg.numerics.cholesky import inverse_of_factor, lower_factor, lower_half_of_inverse


@pytest.mark.parametrize("size", [1, 2, 7, 130])
@pytest.mark.parametrize("order", ["C", "F"])
def test_factors_and_inverses_equal_numpys(size, order):
    root = np.random.default_rng(size).normal(size=(size, size + 3))
    matrix = root @ root.T + np.eye(size)
    expected = np.linalg.cholesky(matrix)

    factor = lower_factor(matrix.copy(order=order))
    assert_allclose(factor, expected, atol=1e-12)
    assert_allclose(inverse_of_factor(factor), np.linalg.inv(expected), atol=1e-12)
    assert_allclose(lower_half_of_inverse(factor), np.tril(np.linalg.inv(matrix)), atol=1e-12)


def test_an_indefinite_matrix_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        lower_factor(np.array([[1.0, 2.0], [2.0, 1.0]]))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(("row", "column"), [(0, 0), (129, 129), (129, 0), (70, 69)])
def test_a_matrix_that_is_not_finite_is_refused(value, row, column):
    matrix = np.eye(130)
    matrix[row, column] = matrix[column, row] = value
    with pytest.raises(np.linalg.LinAlgError):
        lower_factor(matrix)
