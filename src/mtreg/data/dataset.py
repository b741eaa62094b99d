"""A checked table, with everything that is known of its rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mtreg.data.censoring import Censored, read_targets
from mtreg.data.folds import Fold
from mtreg.data.splits import Plan, as_times, in_order_of_start, plan_folds
from mtreg.io import frames
from mtreg.io.large.remainder import Remainder
from mtreg.io.validation import as_group_labels, as_weights, check_measured
from mtreg.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Dataset:
    """A checked table with everything that is known of its rows."""

    X: Any  # as it came: a frame or an array
    Y: Floats  # (rows, targets), NaN in the gaps
    targets: list[str]
    y_ndim: int
    has_target_names: bool
    weights: Floats | None
    groups: Ints | None  # with a time, numbered in the order in which they begin
    time: Ints | None  # ranks
    remainder: Remainder | None = None  # if these rows are drawn from a table too large to hold
    times_as_given: np.ndarray | None = None
    censored: Censored | None = None  # the gaps of Y that lie past a detection limit

    @classmethod
    def of(
        cls, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        table = frames.as_table(X)
        n_rows = table.shape[0]
        Y, targets, censored = read_targets(y, n_rows)
        frames.check_index_order(X, y)
        weights = as_weights(sample_weight, n_rows)
        check_measured(Y, weights, targets)
        labels = None if groups is None else as_group_labels(groups, n_rows)
        times = None if time is None else as_times(time, n_rows)
        moments = None if times is None else np.unique(times, return_inverse=True)[1]
        if labels is not None and moments is not None:
            labels = in_order_of_start(labels, moments)
        return cls(
            X=table,
            Y=Y,
            targets=targets,
            y_ndim=1 if frames.is_one_dimensional(y) else 2,
            has_target_names=frames.column_names(y) is not None,
            weights=None if sample_weight is None else weights,
            groups=labels,
            time=moments,
            times_as_given=times,
            censored=censored,
        )

    @property
    def n_rows(self) -> int:
        return len(self.Y)

    @property
    def unit(self) -> str:
        """What is independent, for messages."""
        return "rows" if self.groups is None else "groups"

    def weights_of(self, rows: Ints) -> Floats:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def units_of(self, rows: Ints) -> Ints:
        """A label per row, shared by rows that are not independent of each other."""
        return rows if self.groups is None else self.groups[rows]

    def measured_in(self, rows: Ints) -> Bools:
        """Which targets these rows have anything to teach about."""
        return self.weights_of(rows) @ ~np.isnan(self.Y[rows]) > 0

    def plan(self, cv: Any, seed: int, *, allow_single: bool = True) -> Plan:
        """The folds for `cv`. With a time, a splitter sees the rows in that order."""
        if self.time is None or not hasattr(cv, "split"):
            return plan_folds(
                cv,
                self.n_rows,
                groups=self.groups,
                time=self.time,
                seed=seed,
                X=self.X,
                Y=self.Y,
                allow_single=allow_single,
            )
        order = np.argsort(self.time, kind="stable")
        X, Y, groups = (frames.take_rows(part, order) for part in (self.X, self.Y, self.groups))
        folds, scheme = plan_folds(cv, self.n_rows, groups=groups, X=X, Y=Y)
        return Plan([Fold(order[train], order[test]) for train, test in folds], scheme)
