"""Target-specific features with stacking (Wang, Chen, Sun, Li and Deng, 2019)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mtreg.base.storable import require, storable
from mtreg.core.params import check_int
from mtreg.core.problem import Fit, Problem
from mtreg.core.threads import parallel_map
from mtreg.learners.base_models import side_by_side
from mtreg.learners.growing import Grower
from mtreg.learners.named import DEFAULT_LEARNER, base_models
from mtreg.models.sst import Stack
from mtreg.models.wrapping import WrapperRegressor, correlations, filled_targets, stand_ins
from mtreg.numerics.arrays import Floats, Ints
from mtreg.predictors.primitives import Predictor
from mtreg.predictors.scaling import Scaler

_TREE_ROWS = 2000
_CANDIDATE_ROWS = 300  # among which the medoids are chosen; each target holds their square
_TREES = 20
_DEPTH = 3
_LEARNING_RATE = 0.3
_SHARPNESS = 5
_MEDOID_ROUNDS = 10


@storable("medoid-distances")
@dataclass(frozen=True)
class MedoidDistances:
    """The distance from x ∘ metric to each medoid ∘ metric."""

    medoids: Floats
    metric: Floats

    def __post_init__(self) -> None:
        require(self.medoids.ndim == 2 and len(self.medoids) > 0, "medoids")
        require(self.metric.shape == self.medoids.shape[1:], "the metric of the medoids")

    def predict(self, X: Floats) -> Floats:
        # Differences, unlike a matrix product, give twins exactly the same distances.
        inputs = X[:, : len(self.metric)]
        return np.column_stack(
            [np.linalg.norm((inputs - medoid) * self.metric, axis=1) for medoid in self.medoids]
        )


@storable("with-features")
@dataclass(frozen=True)
class WithFeatures:
    """A model of its inputs followed by features of them."""

    features: Predictor
    model: Predictor

    def predict(self, X: Floats) -> Floats:
        return self.model.predict(np.hstack([X, self.features.predict(X)]))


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

    def _fit(self, problem: Problem) -> Predictor:
        models = base_models(self.estimator, problem)
        Y = problem.Y
        if not problem.measured.all():
            Y = filled_targets(problem, models.alone(held_out=False).predictor)
        features = _target_features(problem, correlations(Y, problem.weights), self.n_medoids)
        targets = range(problem.n_targets)

        def fit(target: int, others: Floats, *, stage: int, held_out: bool) -> Fit:
            added = np.hstack([others, features[target].predict(problem.X)])
            fit = models.extended(target, added, held_out=held_out, variant=stage)
            return Fit(WithFeatures(features[target], fit.predictor), fit.held_out)

        nothing = np.empty((problem.n_rows, 0))
        if problem.n_targets == 1:
            return fit(0, nothing, stage=0, held_out=False).predictor
        fits = parallel_map(lambda j: fit(j, nothing, stage=0, held_out=True), targets)
        first = side_by_side(list(fits), [np.array([target]) for target in targets])
        guesses = stand_ins("cv", first, problem)
        second = parallel_map(
            lambda j: fit(j, np.delete(guesses, j, axis=1), stage=1, held_out=False), targets
        )
        return Stack(first.predictor, [refit.predictor for refit in second])


def _target_features(problem: Problem, cosines: Floats, n_medoids: int) -> list[MedoidDistances]:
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
        features.append(MedoidDistances(sample.X[candidates[medoids]].astype(np.float64), metric))
    return features


def _leaf_similarity(problem: Problem, rows: Ints) -> Floats:
    """The share of boosted trees in which two rows meet, each tree counting as it cut the error."""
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
    """k-medoids: add the row that helps most, one at a time, then move each within its cluster."""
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
