"""Step 1 of FCA-MTR: placing the centres of one target's basis functions."""

from typing import Any

import numpy as np
from sklearn.base import clone

from mtreg.base.params import check_choice
from mtreg.methods.contract.problem import Problem
from mtreg.methods.learners.basis import BLOCK_ROWS
from mtreg.numerics.arrays import Floats, Ints, fingerprints
from mtreg.numerics.clustering import cluster_means, kmeans_labels

_ROWS_PER_CENTER = 5  # more rows than this hardly move the centres


def check_clusterer(clusterer: Any) -> None:
    if not hasattr(clusterer, "fit_predict"):
        check_choice("clusterer", clusterer, ("kmeans", "random"))


def default_center_count(n_rows: int) -> int:
    """Return the default number of centres: 80% of the rows, up to 300.

    A table that is summed in blocks, where centres cost less, gets 700 to 800.
    """
    if n_rows <= BLOCK_ROWS:
        return max(1, round(min(0.8 * n_rows, 300)))
    return round(np.clip(8 * n_rows**0.4, 700, 800))


def rows_to_cluster(n_centers: int) -> int:
    return max(_ROWS_PER_CENTER * n_centers, 2000)


def place_centers(
    problem: Problem, count: int, *, metric: Floats, clusterer: Any, target_weight: float
) -> Floats:
    """Cluster the rows of [X, y] for a problem's one target, and drop y from the centres."""
    sample = problem.sample(rows_to_cluster(count))
    if len(np.unique(fingerprints(sample.X))) < count:
        count = min(count, len(np.unique(sample.settings)))
    points = np.column_stack([sample.X * metric, target_weight * sample.Y])
    if clusterer == "random":
        distinct = np.unique(sample.settings, return_index=True)[1]
        return sample.X[sample.rng().choice(np.sort(distinct), count, replace=False)]
    if clusterer == "kmeans":
        labels = kmeans_labels(points, sample.weights, count, sample.rng())
    else:
        labels = _foreign_labels(clusterer, points, count, sample.seed)
    return cluster_means(sample.X, sample.weights, labels)


def _foreign_labels(clusterer: Any, points: Floats, count: int, seed: int) -> Ints:
    clusterer = clone(clusterer)
    settings = {"n_clusters": count, "n_components": count, "random_state": seed}
    known = clusterer.get_params()
    clusterer.set_params(**{name: value for name, value in settings.items() if name in known})
    return clusterer.fit_predict(points)
