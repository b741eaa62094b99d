"""A few rounds of k-means, for placing many centres quickly."""

import numpy as np
from scipy import sparse

from mtreg.numerics.arrays import Floats, Ints
from mtreg.numerics.kernels import nearest

_ROUNDS = 3
_MOST_POINTS_IN_FLOAT64 = 4000


def kmeans_labels(
    points: Floats, weights: Floats, n_clusters: int, rng: np.random.Generator
) -> Ints:
    """Return cluster labels by Lloyd's algorithm, from a farthest-point start.

    That start leaves no region without a centre.
    """
    # On a grid of values many distances tie. The jitter settles them, not the rounding error.
    points = points + 1e-3 * rng.standard_normal(points.shape)
    if len(points) > _MOST_POINTS_IN_FLOAT64:
        points, weights = points.astype(np.float32), weights.astype(np.float32)
    centers = points[farthest_points(points, n_clusters, rng)]
    for _ in range(_ROUNDS):
        centers = cluster_means(points, weights, nearest(points, centers))
    return nearest(points, centers)


def farthest_points(points: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Return `count` rows chosen one by one, each the farthest from all those before it."""
    half_norms = np.einsum("ij,ij->i", points, points) / 2
    # Where there are few points, one product for all pairs beats one per step.
    products = points @ points.T if len(points) <= 4 * count else None
    by_column = np.asfortranarray(points)  # halves the time of a product with one point
    to_nearest = np.full(len(points), np.inf, points.dtype)
    chosen = np.empty(count, dtype=np.intp)
    newest = rng.integers(len(points))
    for step in range(count):
        chosen[step] = newest
        product = by_column @ points[newest] if products is None else products[newest]
        np.minimum(to_nearest, half_norms - product + half_norms[newest], out=to_nearest)
        newest = to_nearest.argmax()
    return chosen


def cluster_means(points: Floats, weights: Floats, labels: Ints) -> Floats:
    """Return the weighted mean of each cluster that has a row."""
    _, labels = np.unique(labels, return_inverse=True)
    shares = (weights / np.bincount(labels, weights)[labels]).astype(weights.dtype)
    return sparse.csr_array((shares, (labels, np.arange(len(labels))))) @ points
