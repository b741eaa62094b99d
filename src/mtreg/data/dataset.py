"""A training table that has been checked and read once, with all that is known of its rows."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from mtreg.base.findings import Finding
from mtreg.data.cells import Cells
from mtreg.data.censoring import Censored, read_targets
from mtreg.data.folds import Fold
from mtreg.data.held_values import without_held_values
from mtreg.data.levels import Levels, find_levels
from mtreg.data.pasted_predictions import prediction_columns, refuse_predicted_targets
from mtreg.data.schema import Schema
from mtreg.data.splits import Plan, in_order_of_start, plan_folds
from mtreg.io import frames
from mtreg.io.large.other_rows import OutOfCoreRows
from mtreg.io.names import find_column
from mtreg.io.times import as_times
from mtreg.io.validation import as_group_labels, as_weights, check_measured
from mtreg.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Dataset:
    """The rows that a model is fitted to. A fold is `take(rows)`, and reads nothing again."""

    X: Any  # the inputs as they came, a frame or an array, for models of other libraries
    Y: Floats  # (rows, targets), NaN where a value is missing or censored
    targets: list[str]
    y_ndim: int
    has_target_names: bool
    ids: Ints  # each row's position in the user's table; −1 if that is not known
    censored: Censored | None = None  # the cells of Y that lie past a detection limit
    # The levels of pass/fail and graded targets.
    levels: dict[int, Levels] = field(default_factory=dict)
    weights: Floats | None = None
    groups: Ints | None = None  # labels from 0; with a time, in the order in which they begin
    time: Ints | None = None  # the rank of each row's time
    times_as_given: np.ndarray | None = None  # numbers or dates
    # The table's columns of the time, if known.
    time_columns: list[str] = field(default_factory=list)
    # The targets whose held values were taken out of Y.
    held_targets: list[str] = field(default_factory=list)
    cells: Cells | None = None  # the inputs as numbers, once `typed` has read them
    categories: Any = None  # the columns that were declared categories when they were read
    numbers: Any = None  # the columns that were declared numbers
    missing: list[str] = field(default_factory=list)  # the codes that a file used for empty cells
    findings: list[Finding] = field(default_factory=list)  # warnings about how the table was given
    other_rows: OutOfCoreRows | None = None  # the other rows, if the table is too large to hold

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        *,
        levels: Any = None,
    ) -> Self:
        """Check the arguments of `fit`. A `time` that names a column of X takes it out of X."""
        table = frames.as_table(X)
        n_rows = table.shape[0]
        found = find_levels(y, levels)
        Y, targets, censored = read_targets(y, n_rows, found)
        weights = as_weights(sample_weight, n_rows)
        check_measured(Y, weights, targets)
        dataset = cls(
            X=table,
            Y=Y,
            targets=targets,
            y_ndim=1 if frames.is_one_dimensional(y) else 2,
            has_target_names=frames.column_names(y) is not None,
            ids=np.arange(n_rows),
            censored=censored,
            findings=frames.index_order_findings(X, y),
            levels=found,
            weights=None if sample_weight is None else weights,
            groups=None if groups is None else as_group_labels(groups, n_rows),
        )
        return dataset if time is None else dataset._with_time(time)

    def typed(self, categories: Any = None, numbers: Any = None) -> Self:
        """Return the dataset with its inputs read as cells, unless they already are."""
        has_same_categories = np.array_equal(categories, self.categories)
        is_same = has_same_categories and np.array_equal(numbers, self.numbers)
        if self.cells is not None and is_same:
            return self
        refuse_predicted_targets(self.X, self.Y, self.targets)
        schema = Schema.of(self.X, categories, numbers)
        if unused := prediction_columns(schema.names, self.targets):
            pairs = zip(schema.names, schema.kinds, strict=True)
            schema = replace(schema, kinds=["empty" if n in unused else kind for n, kind in pairs])
        cells = Cells.read(self.X, schema)
        return replace(self, cells=cells, categories=categories, numbers=numbers)

    def take(self, rows: Ints) -> Self:
        """Return the dataset of some rows, in the given order."""
        if np.array_equal(rows, np.arange(self.n_rows)):
            return self
        cells = None if self.cells is None else self.cells.take(rows)
        is_own_cells = self.cells is not None and self.cells.values is self.X
        if is_own_cells and cells is not None and cells.values.shape[1] == self.X.shape[1]:
            X = cells.values  # an array of floats is its own cells, and is copied only once
        else:
            X = frames.take_rows(self.X, rows)
        return replace(
            self,
            X=X,
            Y=self.Y[rows],
            ids=self.ids[rows],
            censored=self.censored and self.censored.take(rows),
            weights=frames.take_rows(self.weights, rows),
            groups=None if self.groups is None else _ranks(self.groups[rows]),
            time=None if self.time is None else _ranks(self.time[rows]),
            times_as_given=frames.take_rows(self.times_as_given, rows),
            cells=cells,
            other_rows=self.other_rows and self.other_rows.for_rows(rows),
        )

    @property
    def n_rows(self) -> int:
        return len(self.Y)

    @property
    def row_weights(self) -> Floats:
        """The weight of each row, which is 1 if none was given."""
        return np.ones(self.n_rows) if self.weights is None else self.weights

    @property
    def time_order(self) -> Ints:
        """The rows from the earliest to the latest, or in the table's order if it has no time."""
        if self.time is None:
            return np.arange(self.n_rows)
        return np.argsort(self.time, kind="stable")

    @property
    def counted_rows(self) -> Ints:
        """The rows that a model learns from: those of positive weight, in time order."""
        order = self.time_order
        return order[self.row_weights[order] > 0]

    @property
    def hold_out_labels(self) -> Ints | None:
        """A label shared by the rows that must be held out together: a group, or else a time."""
        return self.time if self.groups is None else self.groups

    @property
    def unit(self) -> str:
        """The word in messages for the independent units: "rows" or "groups"."""
        return "rows" if self.groups is None else "groups"

    def weights_of(self, rows: Ints) -> Floats:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def units_of(self, rows: Ints) -> Ints:
        """Return a label per row, shared by rows that are not independent of each other."""
        return rows if self.groups is None else self.groups[rows]

    def measured_in(self, rows: Ints) -> Bools:
        """Return which targets are measured in one of these rows at least."""
        return self.weights_of(rows) @ ~np.isnan(self.Y[rows]) > 0

    def plan(self, cv: Any, seed: int, *, allow_single: bool = True) -> Plan:
        """Return the folds for `cv`. With a time, a splitter sees the rows in that order."""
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
        order = self.time_order
        X, Y, groups = (frames.take_rows(part, order) for part in (self.X, self.Y, self.groups))
        folds, scheme = plan_folds(cv, self.n_rows, groups=groups, X=X, Y=Y)
        return Plan([Fold(order[train], order[test]) for train, test in folds], scheme)

    def _with_time(self, time: Any) -> Self:
        X = self.X
        if isinstance(time, str):
            names = frames.input_names(X)
            columns = [find_column(time, names)]
            place = names.index(columns[0])
            time = frames.column_values(X, place)
            X = frames.take_columns(X, [other for other in range(len(names)) if other != place])
        else:
            columns = frames.column_names(time) or []
        times = as_times(time, self.n_rows)
        ranks = _ranks(times)
        groups = None if self.groups is None else in_order_of_start(self.groups, ranks)
        dataset = replace(
            self, X=X, groups=groups, time=ranks, times_as_given=times, time_columns=columns
        )
        if groups is not None:  # a value that a whole group shares is not a held value
            return dataset
        Y, is_held = without_held_values(self.Y, ranks)
        return replace(dataset, Y=Y, held_targets=np.compress(is_held, self.targets).tolist())


def _ranks(values: np.ndarray) -> Ints:
    """Number the distinct values from 0, in their order."""
    return np.unique(values, return_inverse=True)[1]
