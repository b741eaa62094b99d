"""OPCT: an option predictive clustering tree (Stepišnik, Osojnik, Džeroski, Kocev, 2020)."""

from typing import Any

from mtreg.base.storable import storable
from mtreg.core.params import check_int
from mtreg.models.pct import ClusteringTreeRegressor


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

    def _max_options(self) -> int:
        return self.max_options
