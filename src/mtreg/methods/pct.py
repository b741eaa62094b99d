"""PCT (Blockeel, De Raedt, Ramon, 1998) and OPCT (Stepišnik, Osojnik, Džeroski, Kocev, 2020)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mtreg.base.params import check_int, check_real
from mtreg.base.storable import storable
from mtreg.data.labels import InputLabel
from mtreg.methods.contract.estimator import MultiTargetRegressor
from mtreg.methods.contract.problem import Fit, Problem
from mtreg.methods.descriptions import constant_text, tree_text
from mtreg.methods.learners.clustering_tree import ClusteringTree, grow_clustering_tree
from mtreg.methods.learners.selection import MOST_ROWS_FOR_FOLDS, best_stage, with_folds
from mtreg.numerics.arrays import Floats
from mtreg.predictors.primitives import Predictor

_SIGNIFICANCES = (1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.125, 0.25)
_TUNING_ROWS = 5000
_TUNING_FOLDS = 5


@storable("pct")
class ClusteringTreeRegressor(MultiTargetRegressor):
    """PCT: one tree whose splits reduce the variance summed over the standardised targets.

    Parameters
    ----------
    significance : float or None
        A split must pass an F-test at this level; 1 passes all. None chooses it on held-out rows.
    leaf_size : int
        The least number of distinct rows in a leaf.
    max_depth : int or None
        The most conditions on the way to a leaf.
    cv : None, int or splitter
        The hold-outs that choose the significance, on at most 5,000 rows. None is 5 folds.

    Attributes
    ----------
    significance_ : float
        The level that was used.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("pct", max_depth=2, random_state=0).fit(X, Y)
    >>> print(model.describe())  # doctest: +ELLIPSIS
    A tree of depth 2 with 4 leaves...
    """

    _standardises_inputs = False
    max_options = 1
    predictor_: ClusteringTree | None

    def __init__(
        self,
        *,
        significance: float | None = None,
        leaf_size: int = 2,
        max_depth: int | None = None,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.significance = significance
        self.leaf_size = leaf_size
        self.max_depth = max_depth
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def describe(self, inputs: Sequence[InputLabel], targets: Sequence[str]) -> str:
        """Return the tree as text, in the original units."""
        if self.predictor_ is None:
            return constant_text(targets, self.target_scaler_)
        return tree_text(self.predictor_, inputs, targets, self.target_scaler_)

    def _check_params(self) -> None:
        check_real("significance", self.significance, high=1, optional=True)
        check_int("leaf_size", self.leaf_size)
        check_int("max_depth", self.max_depth, optional=True)

    def _fit(self, problem: Problem) -> Fit | Predictor:
        level, held_out, rows = self.significance, None, problem.sample_index(_TUNING_ROWS)
        if level is None:
            level, held_out = self._tune(problem.rows(rows))
        self.significance_ = float(level)
        grow = partial(self._grow, significance=self.significance_)
        tree = grow(problem, max_options=self.max_options)
        if problem.n_rows > MOST_ROWS_FOR_FOLDS:  # the sample's trees would be far coarser
            return with_folds(tree, problem, partial(grow, max_options=self.max_options))
        if held_out is None:
            return with_folds(tree, problem, partial(grow, max_options=1))
        return Fit.of_rows(tree, problem, rows, held_out)

    def _grow(self, problem: Problem, significance: float, max_options: int) -> ClusteringTree:
        return grow_clustering_tree(
            problem,
            significance=significance,
            leaf_size=self.leaf_size,
            max_depth=self.max_depth,
            max_options=max_options,
        )

    def _tune(self, problem: Problem) -> tuple[float, Floats]:
        """Return the best significance level, and its held-out predictions.

        One tree per fold serves every level, since a stricter test only stops it sooner.
        """

        def trees(training: Problem) -> list[ClusteringTree]:
            tree = self._grow(training, max(_SIGNIFICANCES), max_options=1)
            return [_stopped(tree, level) for level in _SIGNIFICANCES]

        best, held_out = best_stage(problem, trees, len(_SIGNIFICANCES), _TUNING_FOLDS)
        return _SIGNIFICANCES[best], held_out


@storable("opct")
class OptionTreeRegressor(ClusteringTreeRegressor):
    """OPCT: a clustering tree that keeps nearly equal splits, and averages their subtrees.

    In the top 3 levels, a node keeps the splits on different inputs whose gain is at least
    1 − 0.1·0.9^depth of the best. That can take `max_options`³ times as long as one tree.

    Parameters
    ----------
    max_options : int
        The most splits that a node keeps. With 1 this is `ClusteringTreeRegressor`.
    significance, leaf_size, max_depth, cv
        As for `ClusteringTreeRegressor`. The significance is chosen on trees without options.

    Examples
    --------
    >>> import mtreg
    >>> X, Y = mtreg.read_xy("dataset:demo")
    >>> model = mtreg.make_model("opct", max_depth=1, random_state=0).fit(X, Y[:, :2])
    >>> print(model.describe())  # doctest: +ELLIPSIS
    A tree of depth 1 with 4 leaves. Where there are options, it predicts their mean...
    """

    def __init__(
        self,
        *,
        max_options: int = 5,
        significance: float | None = None,
        leaf_size: int = 2,
        max_depth: int | None = None,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            significance=significance,
            leaf_size=leaf_size,
            max_depth=max_depth,
            cv=cv,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.max_options = max_options

    def _check_params(self) -> None:
        super()._check_params()
        check_int("max_options", self.max_options)


def _stopped(tree: ClusteringTree, significance: float) -> ClusteringTree:
    """Return the tree pruned at each split that fails the test at this significance."""
    sources = np.arange(len(tree.values))
    for split, parent in enumerate(tree.parents):
        if sources[parent] != parent or tree.p_values[split] > significance:
            sources[2 * split + 1 : 2 * split + 3] = sources[parent]
    return replace(tree, values=tree.values[sources])
