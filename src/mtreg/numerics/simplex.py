"""The weights of the best convex combination of several predictors."""

import numpy as np
from scipy.optimize import nnls

from mtreg.numerics.arrays import Floats


def simplex_weights(error_products: Floats) -> Floats:
    """Minimise wᵀGw over w ≥ 0 with Σw = 1, where G holds the mean products of errors.

    With G = RᵀR, the non-negative least squares solution of [R; 1ᵀ] v = [0; 1] is a multiple of w.
    """
    values, vectors = np.linalg.eigh(error_products)
    scale = max(float(np.diag(error_products).min()), 1e-12 * values[-1], 1e-300)
    root = (vectors * np.sqrt(np.maximum(values, 0) / scale)).T
    system = np.vstack([root, np.ones(len(root))])
    weights, _ = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(root))
    return weights / weights.sum()
