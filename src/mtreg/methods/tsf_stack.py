"""Target-specific features with stacking (Wang, Chen, Sun, Li and Deng, 2019)."""

from typing import Any

import numpy as np

from mtreg.base.params import check_int
from mtreg.base.storable import storable
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.learners.base_models import BaseModels
from mtreg.methods.learners.growing import Grower
from mtreg.methods.learners.named import DEFAULT_LEARNER, base_models
from mtreg.methods.sst import fit_stack
from mtreg.methods.wrapping import WrapperRegressor, correlations, filled_targets
from mtreg.numerics.arrays import Floats, Ints
from mtreg.predictors.primitives import Distances
from mtreg.predictors.scaling import Scaler
from mtreg.predictors.wiring import with_features

_TREE_ROWS = 2000
_CANDIDATE_ROWS = 300  # the medoids are chosen among this many rows, in a square matrix per target
_TREES = 20
_DEPTH = 3
_LEARNING_RATE = 0.3
_SHARPNESS = 5
_MEDOID_ROUNDS = 10


@storable("tsf-stack")
class FeatureStackRegressor(WrapperRegressor):
    """Two stacked stages, in which each target also sees the distances to its own medoids.

    A target's medoids are central among rows that share the leaves of its boosted trees, and of
    those of similar targets.

    Parameters
    ----------
    estimator : str or regressor
        The learner of both stages, as in `SingleTargetRegressor`.
    n_medoids : int
        Distances added for each target. Fewer are added if the trees tell fewer rows apart.
    cv : None, int or splitter
        The hold-outs. None is a named learner's cheapest, and 10 folds for any other.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("tsf-stack", estimator="ridge", random_state=0).fit(X, Y)
    >>> round(model.score(X, Y), 1)
    0.8
    """

    def __init__(
        self,
        *,
        estimator: Any = DEFAULT_LEARNER,
        n_medoids: int = 10,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_medoids = n_medoids
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        super()._check_params()
        check_int("n_medoids", self.n_medoids)

    def _fit(self, problem: Problem) -> Fit:
        models = base_models(self.estimator, problem)
        Y = problem.Y
        if not problem.measured.all():
            Y = filled_targets(problem, models.alone(held_out=False).predictor)
        features = _target_features(problem, correlations(Y, problem.weights), self.n_medoids)
        return fit_stack(_WithDistances(models, features), "cv")


class _WithDistances(BaseModels):
    def __init__(self, models: BaseModels, distances: list[Distances]) -> None:
        super().__init__(models.problem)
        self._models, self._distances = models, distances

    def extended(self, target: int, added: Floats, *, held_out: bool, variant: int = 0) -> Fit:
        added = np.hstack([added, self._distances[target].predict(self.problem.X)])
        fit = self._models.extended(target, added, held_out=held_out, variant=variant)
        return Fit(with_features(self._distances[target], fit.predictor), fit.held_out)


def _target_features(problem: Problem, cosines: Floats, n_medoids: int) -> list[Distances]:
    sample = problem.sample(_TREE_ROWS)
    candidates = sample.branch(0).sample_index(_CANDIDATE_ROWS)
    similarities = np.array(
        [_leaf_similarity(sample.targets([j]), candidates) for j in range(problem.n_targets)]
    )
    # The distances together then weigh about as much as one standardised input.
    metric = Scaler.fit(sample.X, sample.weights).factor / np.sqrt(n_medoids)
    features = []
    for shares in np.exp(-_SHARPNESS * (1 - cosines)):
        mixed = np.tensordot(shares / shares.sum(), similarities, axes=1)
        medoids = _medoids(mixed, sample.weights[candidates], n_medoids, sample.rng())
        features.append(Distances(sample.X[candidates[medoids]].astype(np.float64), metric))
    return features


def _leaf_similarity(problem: Problem, rows: Ints) -> Floats:
    """Return the share of boosted trees in which two rows share a leaf, weighted by gain."""
    counts = problem.measured[:, 0].astype(np.int32)
    residuals = np.nan_to_num(problem.Y)
    random_state = np.random.RandomState(problem.seed)
    similarity = np.zeros((len(rows), len(rows)))
    for _ in range(_TREES):
        grower = Grower(problem.with_targets(residuals), max_depth=_DEPTH, min_samples_leaf=2)
        tree = grower.grow(counts, random_state)
        step = grower.predict(tree, np.arange(problem.n_rows)) * counts[:, None]
        residuals = residuals - _LEARNING_RATE * step
        leaves = tree.leaves[rows]
        similarity += (problem.weights @ step[:, 0] ** 2 + 1e-12) * (leaves[:, None] == leaves)
    return similarity / similarity[0, 0]


def _medoids(similarity: Floats, weights: Floats, most: int, rng: np.random.Generator) -> Ints:
    """Return k-medoids: add the most helpful row in turn, then move each within its cluster."""
    # Rows that share every leaf tie. The jitter settles that, not the rounding error.
    closeness = weights[:, None] * similarity * (1 - 1e-4 * rng.random(len(weights)))
    medoids = [closeness.sum(axis=0).argmax()]
    while len(medoids) < most:
        reached = closeness[:, medoids].max(axis=1, keepdims=True)
        gains = np.maximum(closeness - reached, 0).sum(axis=0)
        if gains.max() <= 1e-4 * weights.sum():
            break
        medoids.append(gains.argmax())
    for _ in range(_MEDOID_ROUNDS):
        nearest = closeness[:, medoids].argmax(axis=1)
        moved = [closeness[nearest == k].sum(axis=0).argmax() for k in np.unique(nearest)]
        if moved == medoids:
            break
        medoids = moved
    return np.unique(medoids)
