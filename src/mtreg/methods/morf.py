"""MORF: a random forest of multi-target trees (Kocev, Vens, Struyf, Džeroski, 2007)."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from mtreg.base.params import check_choice, check_int, check_real
from mtreg.base.storable import storable
from mtreg.data.labels import InputLabel
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.descriptions import condition, constant_text
from mtreg.methods.learners.forests import MaxFeatures, random_forest
from mtreg.predictors.forest import Forest
from mtreg.predictors.primitives import SideBySide

_SHOWN_SPLITS = 10
_PRECISION = 1e-3


@storable("morf")
class ForestRegressor(MultiTargetRegressor):
    """MORF: the mean of trees on bootstrap samples, each split chosen for all targets at once.

    Targets share trees if they were measured on the same rows.

    Parameters
    ----------
    n_trees : int
    max_features : int, float, "sqrt", "log2" or None
        How many inputs, drawn at random, a split may choose from: a count, a share, or all.
    leaf_size : int
        The least number of distinct rows in a leaf.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("morf", n_trees=10, random_state=0).fit(X, Y)
    >>> print(model.describe())  # doctest: +ELLIPSIS
    A forest of 10 trees, ...
    """

    _standardises_inputs = False

    def __init__(
        self,
        *,
        n_trees: int = 100,
        max_features: MaxFeatures = 1 / 3,
        leaf_size: int = 2,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_trees = n_trees
        self.max_features = max_features
        self.leaf_size = leaf_size
        self.random_state = random_state
        self.n_jobs = n_jobs

    def describe(self, inputs: Sequence[InputLabel], targets: Sequence[str]) -> str:
        """Return text that gives the forest's size, and the most common first splits."""
        if self.predictor_ is None:
            return constant_text(targets, self.target_scaler_)
        model = self.predictor_
        parts = model.parts if isinstance(model, SideBySide) else [model]
        return "\n".join(_summary([part for part in parts if isinstance(part, Forest)], inputs))

    def _check_params(self) -> None:
        check_int("n_trees", self.n_trees)
        check_int("leaf_size", self.leaf_size)
        if isinstance(self.max_features, str):
            check_choice("max_features", self.max_features, ("sqrt", "log2"))
        elif isinstance(self.max_features, Integral):
            check_int("max_features", self.max_features)
        else:
            check_real("max_features", self.max_features, high=1, optional=True)

    def _fit(self, problem: Problem) -> Fit:
        return random_forest(
            problem, n_trees=self.n_trees, max_features=self.max_features, leaf_size=self.leaf_size
        )


def _summary(forests: Sequence[Forest], labels: Sequence[InputLabel]) -> Iterator[str]:
    n_trees = sum(forest.n_trees for forest in forests)
    n_leaves = n_trees + sum(len(forest.inputs) for forest in forests)
    yield f"A forest of {n_trees:,} trees, with {n_leaves:,} leaves in all."
    inputs = np.concatenate([f.inputs[f.roots[f.roots >= 0]] for f in forests])
    thresholds = np.concatenate([f.thresholds[f.roots[f.roots >= 0]] for f in forests])
    if len(inputs):
        yield "\nThe inputs that trees most often split on first, at the median threshold:"
    for column, count in Counter(inputs.tolist()).most_common(_SHOWN_SPLITS):
        median = statistics.median_low(thresholds[inputs == column])
        test = condition(labels[column], median, abs(median) * _PRECISION, above=True)
        yield f"{count / n_trees:5.0%}  {test}"
