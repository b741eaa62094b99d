import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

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


def test_a_matrix_that_is_read_only_or_of_integers_is_left_as_it_was():
    matrix = np.asfortranarray([[4, 2], [2, 10]])
    frozen = matrix.astype(float)
    frozen.flags.writeable = False
    for given in (matrix, frozen):
        assert_array_equal(lower_factor(given), [[2, 0], [1, 3]])
        assert_array_equal(given, [[4, 2], [2, 10]])


@pytest.mark.parametrize("matrix", [[[1.0, 2.0], [2.0, 1.0]], [[1.0, 0.0]], np.empty((0, 0))])
def test_a_matrix_with_no_factor_is_refused(matrix):
    with pytest.raises(np.linalg.LinAlgError):
        lower_factor(np.array(matrix))
