"""A predictor that predicts nearly as another does, but holds none of its training rows.

Two kinds of primitive hold rows. The centres of a kernel, like medoids, are rows' inputs: they
are replaced by points scattered about them. The small leaves of a forest are rows' targets, and
equal values tell which leaves of different trees enclose the same row: each leaf gets noise of
its own, most of which cancels in the mean over the trees.
"""

import hashlib
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from mtreg.numerics.arrays import Floats, row_blocks
from mtreg.numerics.kernels import kernel_matrix
from mtreg.predictors.forest import Forest
from mtreg.predictors.primitives import (
    Composition,
    Distances,
    KernelExpansion,
    Linear,
    Predictor,
    Readable,
)

_SCATTER = 0.4  # the noise of the new centres about the old, in standard deviations of the old
_POINTS_PER_MEDOID = 30
_MOST_ADDED_CENTERS = 1200  # the refit costs the cube of the number of centres
_FEWEST_FOR_A_COVARIANCE = 5
_LONGEST_DIFFERENCE = 2.0  # as a multiple of the median difference between rows
_FIT_SCATTERS = (0.15, 0.4, 0.7)  # the scatters of the points at which the new kernel is fitted
_RIDGE = 1e-13
_BLOCK_ROWS = 1024
_FEWEST_ROWS_PER_LEAF = 3


def secret_seed(*arrays: np.ndarray) -> int:
    """Return a seed that only the holder of the arrays knows.

    The same model then gives the same graph, and yet nobody can draw the noise again to remove it.
    """
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return int.from_bytes(digest.digest())


def may_hold_rows(part: Any) -> bool:
    """Return whether a predictor has a kernel, medoids or trees anywhere in it."""
    if isinstance(part, Readable):
        return may_hold_rows(part.lowered)
    if isinstance(part, KernelExpansion | Distances | Forest):
        return True
    return any(map(may_hold_rows, part if isinstance(part, list) else _fields(part).values()))


def without_rows(
    predictor: Predictor, inputs: Floats, *, centers_per_row: int, leaf_noise: float, seed: int
) -> Predictor:
    """Replace the centres and the medoids, and add noise to the leaves.

    `inputs` are the training rows, or a sample of them.
    """
    rng = np.random.default_rng(seed)

    def change(part: Any, own_inputs: Floats) -> Any:
        if isinstance(part, KernelExpansion) and len(part.centers):
            return _moved_kernel(part, own_inputs, centers_per_row, seed)
        if isinstance(part, Distances):
            return _moved_medoids(part, own_inputs, centers_per_row, seed)
        if isinstance(part, Forest):
            return _noisy_forest(part, own_inputs, leaf_noise, rng)
        return part

    return _rebuilt(predictor, inputs, change)


def with_noisy_leaves(predictor: Predictor, inputs: Floats, size: float, seed: int) -> Predictor:
    """Add noise to each forest that has a leaf of one or two of the training rows `inputs`.

    The noise moves a forest's output by `size` times the spread among its trees.
    """
    rng = np.random.default_rng(seed)

    def change(part: Any, own_inputs: Floats) -> Any:
        return _noisy_forest(part, own_inputs, size, rng) if isinstance(part, Forest) else part

    return _rebuilt(predictor, inputs, change)


def _rebuilt(part: Any, inputs: Floats, change: Callable[[Any, Floats], Any]) -> Any:
    """Apply `change` to each primitive and the inputs that reach it.

    A part in which nothing changes is returned itself.
    """
    if isinstance(part, Readable):
        rebuilt = _rebuilt(part.lowered, inputs, change)
        return part if rebuilt is part.lowered else rebuilt
    if isinstance(part, list):
        parts = [_rebuilt(each, inputs, change) for each in part]
        return part if _are_same(parts, part) else parts
    if isinstance(part, Composition):
        steps = []
        for step in part.steps:
            steps.append(_rebuilt(step, inputs, change))
            if len(steps) < len(part.steps):
                inputs = step.predict(inputs)
        return part if _are_same(steps, part.steps) else Composition(steps)
    old = _fields(part)
    new = {name: _rebuilt(value, inputs, change) for name, value in old.items()}
    is_same = _are_same(list(new.values()), list(old.values()))
    return change(part, inputs) if is_same else replace(part, **new)


def _fields(part: Any) -> dict[str, Any]:
    """Return the fields of a predictor, among which may be other predictors."""
    if not is_dataclass(part) or not hasattr(part, "predict"):
        return {}
    return {field.name: getattr(part, field.name) for field in fields(part)}


def _are_same(first: list[Any], second: list[Any]) -> bool:
    return all(a is b for a, b in zip(first, second, strict=True))


def _moved_kernel(old: KernelExpansion, inputs: Floats, per_row: int, seed: int) -> KernelExpansion:
    centers = _new_centers(old.whole_centers, old.metric, per_row, seed)

    def features(points: Floats) -> Floats:
        return kernel_matrix(old.kernel, points * old.metric, centers * old.metric)

    points = _fit_points(old.whole_centers, inputs, old.metric, len(centers))
    line = _least_squares(features, old.predict, points)
    return KernelExpansion(old.kernel, centers, old.metric, line.coef, line.intercept)


def _moved_medoids(old: Distances, inputs: Floats, per_row: int, seed: int) -> Composition:
    """Replace each distance by a weighted sum of distances to points scattered about the rows."""
    rows = inputs[:, : len(old.metric)]
    centers = _new_centers(rows, old.metric, per_row, seed)[: _POINTS_PER_MEDOID * len(old.medoids)]

    def features(points: Floats) -> Floats:
        return cdist(points * old.metric, centers * old.metric)

    line = _least_squares(
        features, old.predict, _fit_points(old.medoids, rows, old.metric, len(centers))
    )
    return Composition([Distances(centers, old.metric), line])


def _new_centers(old: Floats, metric: Floats, per_row: int, seed: int) -> Floats:
    """Return new centres, scattered about the old ones.

    Kernels on the same rows get the same points, so that their noise cannot be averaged away.
    """
    count = min(per_row * len(old), len(old) + _MOST_ADDED_CENTERS)
    return _scattered(old, metric, count, _SCATTER, np.random.default_rng([seed, len(old)]))


def _fit_points(centers: Floats, inputs: Floats, metric: Floats, count: int) -> Floats:
    """Return the old centres, the training rows, and `count` points at each distance from them."""
    rng = np.random.default_rng(0)
    around = np.vstack([centers, inputs])
    scattered = [_scattered(around, metric, count, size, rng) for size in _FIT_SCATTERS]
    return np.vstack([around, *scattered])


def _scattered(
    rows: Floats, metric: Floats, count: int, size: float, rng: np.random.Generator
) -> Floats:
    """Return points in a random order, each a row plus normal noise with the rows' covariance.

    The noise is a random sum of differences between rows, so it keeps any linear relation among
    the inputs, such as a fixed total.
    """
    points = rows[rng.permutation(np.arange(count) % len(rows))].astype(np.float64)
    if len(rows) < _FEWEST_FOR_A_COVARIANCE:
        widths = 1 / np.where(metric > 0, metric, 1)
        return points + size * widths * rng.normal(size=points.shape)
    # Each difference between two rows has twice their covariance. The longest are shortened, or a
    # few outliers would scatter all points out of the kernel's reach.
    differences = rows - rows[rng.permutation(len(rows))]
    lengths = np.linalg.norm(differences * metric, axis=1, keepdims=True)
    longest = _LONGEST_DIFFERENCE * np.median(lengths[lengths > 0]) if lengths.any() else 1.0
    root = differences * longest / np.maximum(lengths, longest) / np.sqrt(2 * len(rows))
    for block in row_blocks(count, _BLOCK_ROWS):
        mixing = rng.standard_normal((len(points[block]), len(rows)), dtype=np.float32)
        points[block] += size * (mixing @ root)
    return points


def _least_squares(
    features: Callable[[Floats], Floats], teacher: Callable[[Floats], Floats], points: Floats
) -> Linear:
    """Return the linear map from the features that best gives the teacher's outputs."""
    A, outputs = features(points), teacher(points)
    means = A.mean(axis=0)
    A -= means
    gram = A.T @ A
    gram[np.diag_indices_from(gram)] += _RIDGE * np.trace(gram) + np.finfo(float).tiny
    coef = np.linalg.solve(gram, A.T @ (outputs - outputs.mean(axis=0)))
    return Linear(coef, outputs.mean(axis=0) - means @ coef)


def _noisy_forest(forest: Forest, inputs: Floats, size: float, rng: np.random.Generator) -> Forest:
    # Leaves that hold the same row share one value. First each gets a copy of its own.
    links = np.concatenate([forest.roots, forest.children.ravel()])
    is_leaf = links < 0
    values = forest.values[~links[is_leaf]]
    links[is_leaf] = ~np.arange(len(values))
    roots, children = links[: forest.n_trees], links[forest.n_trees :].reshape(-1, 2)
    unshared = replace(forest, roots=roots, children=children, values=values)

    leaves = unshared.leaves(inputs)
    if np.bincount(leaves.ravel(), minlength=len(values)).min() >= _FEWEST_ROWS_PER_LEAF:
        return forest
    if forest.averaged and forest.n_trees > 1:
        among_trees = np.mean([values[row].var(axis=0) for row in leaves], axis=0)
        spread = np.sqrt(among_trees * forest.n_trees)
    else:
        spread = forest.predict(inputs).std(axis=0) / np.sqrt(forest.n_trees)
    return replace(unshared, values=values + size * spread * rng.normal(size=values.shape))
